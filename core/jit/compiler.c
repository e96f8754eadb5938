// Runs the compiler, and tells rejected source from a compiler that does not work.
#include "core/jit/compiler.h"

#include "core/jit/process.h"
#include "core/jit/store.h"

#include <ctype.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef enum { BUILT, REJECTED, FAILED, HOPELESS } outcome; // what FAILED may work in another folder

typedef struct {
  kpar_compiler *compiler;
  const kpar_runtime *runtime;
  const kpar_build *build;
  const kpar_target *target;
  kpar_text output; // of the latest run
  int status;
  kpar_error *error;
} job;

// A list of arguments is a kpar_text of pointers.
static void add_argument(kpar_text *list, const char *argument) {
  kpar_text_add(list, (const void *)&argument, sizeof argument);
}

static void add_arguments(kpar_text *list, const char *const *arguments) {
  for (; arguments && *arguments; arguments++) add_argument(list, *arguments);
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
  for (; *prefixes; prefixes++)
    if (strncmp(text, *prefixes, strlen(*prefixes)) == 0) return true;
  return false;
}

static void add_environment(kpar_text *list, const char *temporaries) {
  const char *const *dropped =
      ARGUMENTS("LC_ALL=", "LANGUAGE=", "TMPDIR=", "DEPENDENCIES_OUTPUT=", "SUNPRO_DEPENDENCIES=");
  for (char **variable = environ; variable && *variable; variable++)
    if (!starts_with_any(*variable, dropped)) add_argument(list, *variable);
  add_arguments(list, ARGUMENTS("LC_ALL=C", temporaries));
  if (!getenv("PATH")) add_argument(list, "PATH=" KPAR_DEFAULT_PATH);
  add_argument(list, NULL);
}

static void blame_compiler(const job *j, const char *what, const char *detail) {
  const kpar_compiler *compiler = j->compiler;
  int shown = (int)strnlen(kpar_text_string(&j->output), 1000);
  while (shown > 0 && isspace((unsigned char)j->output.data[shown - 1])) shown--;
  kpar_error_set(j->error, "the %s compiler '%s' %s%s (%s chooses it; gcc and clang work)%s%.*s", compiler->language,
                 compiler->name, what, detail, compiler->variable, shown ? ":\n" : "", shown,
                 kpar_text_string(&j->output));
}

// Whether the compiler ran to its end, with any result.
static bool run(job *j, const char *const *arguments, const char *input, const kpar_workspace *workspace) {
  kpar_text temporaries = {0}, environment = {0};
  kpar_text_printf(&temporaries, "TMPDIR=%s", workspace->path.text);
  add_environment(&environment, temporaries.data);
  kpar_text_free(&j->output);
  kpar_command command = {arguments, (const char *const *)environment.data, input, &j->runtime->interrupted};
  int cause = temporaries.failed || environment.failed ? ENOMEM : kpar_process_run(&command, &j->output, &j->status);
  kpar_text_free(&temporaries);
  kpar_text_free(&environment);
  if (cause == EINTR) return kpar_fail(j->error, "interrupted");
  if (cause) blame_compiler(j, "cannot be started: ", strerror(cause));
  return !cause && (!j->output.failed || kpar_fail_memory(j->error));
}

static outcome report_failure(const job *j) {
  if (WIFSIGNALED(j->status))
    blame_compiler(j, "was killed: ", strsignal(WTERMSIG(j->status)));
  else
    blame_compiler(j, "does not work", "");
  return FAILED;
}

static bool ask_family(job *j, const kpar_workspace *workspace) {
  if (!run(j, ARGUMENTS(j->compiler->path.text, "-dM", "-E", "-x", "c", "-"), "", workspace)) return false;
  const char *macros = kpar_text_string(&j->output);
  if (j->status != 0 || !strstr(macros, "#define __")) {
    report_failure(j);
    return false;
  }
  j->compiler->family = strstr(macros, "#define __clang__ ") ? KPAR_FAMILY_CLANG : KPAR_FAMILY_GCC;
  return true;
}

static void add_command_line(kpar_text *list, const job *j, const char *product) {
  const kpar_build *build = j->build;
  bool clang = j->compiler->family == KPAR_FAMILY_CLANG;
  add_arguments(list, ARGUMENTS(j->compiler->path.text, "-shared", "-fPIC", "-pipe", "-fdiagnostics-color=never"));
  // A module's names mean its own definitions, not the host's.
  add_arguments(list, ARGUMENTS("-Wl,-Bsymbolic", j->target->flag));
  if (build->cxx && !clang) add_argument(list, "-fno-gnu-unique"); // such symbols are shared, and prevent unloading
  if (kpar_wants_debug_info(j->runtime)) add_argument(list, "-g");
  add_arguments(list, build->flags);
  add_arguments(list, clang ? build->clang_flags : build->gcc_flags);
  add_arguments(list, ARGUMENTS("-o", product, "-x", build->cxx ? "c++" : "c", "-"));
  add_arguments(list, build->libraries);
  add_argument(list, NULL);
}

// The exit status may be unknown, so the product must speak for itself. Linkers write the section table at its end.
static bool is_whole_library(const kpar_text *object) {
  ElfW(Ehdr) header;
  if (object->length < sizeof header) return false;
  memcpy(&header, object->data, sizeof header);
  return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
         header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize <= object->length;
}

// Whether the output holds an error at some line of the source, or a name or a library that the linker missed.
static bool blames_source(const char *output) {
  if (strstr(output, "No space left on device") || strstr(output, "Disk quota exceeded")) return false;
  for (const char *colon = strchr(output, ':'); colon; colon = strchr(colon + 1, ':')) {
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits &&
        starts_with_any(colon + 1 + digits, ARGUMENTS(": error: ", ": fatal error: ", ": Error: ", ": sorry, ")))
      return true;
  }
  return strstr(output, "undefined reference to") || strstr(output, "undefined symbol") ||
         strstr(output, "cannot find -l") || strstr(output, "unable to find library") ||
         strstr(output, "file format not recognized");
}

static outcome judge(job *j, const char *product, kpar_text *object) {
  kpar_error unused;
  if (j->status == 0 && kpar_text_read_file(object, product, KPAR_MAX_OBJECT_BYTES, &unused) &&
      is_whole_library(object))
    return BUILT;
  bool starved = object->failed;
  kpar_text_free(object);
  if (starved) {
    kpar_error_set(j->error, "out of memory");
    return HOPELESS;
  }
  if (WIFSIGNALED(j->status) || !blames_source(kpar_text_string(&j->output))) return report_failure(j);
  kpar_error_set(j->error, "the %s compiler rejected the source:\n%s", j->compiler->language, j->output.data);
  return REJECTED;
}

static outcome compile(job *j, const kpar_workspace *workspace, kpar_text *object) {
  if (j->compiler->family == KPAR_FAMILY_UNKNOWN && !ask_family(j, workspace)) return HOPELESS;
  kpar_text product = {0}, arguments = {0};
  kpar_text_printf(&product, "%s/module.so", workspace->path.text);
  add_command_line(&arguments, j, product.data);
  outcome result = HOPELESS;
  if (product.failed || arguments.failed)
    kpar_error_set(j->error, "out of memory");
  else if (run(j, (const char *const *)arguments.data, j->build->source, workspace))
    result = judge(j, product.data, object);
  kpar_text_free(&product);
  kpar_text_free(&arguments);
  return result;
}

// The cache comes first, because what a killed process leaves there is cleared away. But it may be read-only or full,
// or be removed meanwhile, so a failure there earns one more try elsewhere.
static outcome compile_somewhere(job *j, kpar_text *object) {
  kpar_store store;
  if (!kpar_store_open(&store, j->runtime, j->error)) return HOPELESS;
  const char *const parents[] = {store.folder.text, getenv("TMPDIR"), "/tmp", "/dev/shm"};
  outcome result = FAILED;
  int tries = 0;
  for (int p = 0; p < KPAR_COUNT(parents) && result == FAILED && tries < 2; p++) {
    kpar_workspace workspace;
    if (!parents[p] || !*parents[p] || !kpar_workspace_open(&workspace, parents[p])) continue;
    result = compile(j, &workspace, object);
    kpar_workspace_close(&workspace);
    tries++;
  }
  if (!tries)
    kpar_error_set(j->error, "the compiler has no folder to write in: %s (set KPAR_CACHE_DIR or TMPDIR to one)",
                   strerror(errno));
  return result;
}

bool kpar_compiler_build(kpar_compiler *compiler, const kpar_runtime *runtime, const kpar_build *build,
                         const kpar_target *target, kpar_text *object, kpar_text *log, kpar_error *error) {
  job j = {.compiler = compiler, .runtime = runtime, .build = build, .target = target, .error = error};
  outcome result = compile_somewhere(&j, object);
  if (result == REJECTED) kpar_text_add(log, j.output.data, j.output.length);
  kpar_text_free(&j.output);
  return result == BUILT;
}
