// Runs the compiler, and tells rejected source from a compiler that does not work.
#include "core/jit/compiler.h"

#include "core/jit/process.h"
#include "core/jit/store.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PRODUCT "module.so"

typedef enum { BUILT, REJECTED, FAILED, HOPELESS } outcome; // what FAILED may work in another folder

typedef struct {
  kpar_compiler *compiler;
  const kpar_runtime *runtime;
  const kpar_build *build;
  const kpar_target *target;
  kpar_process process; // the latest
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
  int shown = (int)strnlen(kpar_text_string(&j->process.output), 1000);
  while (shown > 0 && isspace((unsigned char)j->process.output.data[shown - 1])) shown--;
  kpar_error_set(j->error, "the %s compiler '%s' %s%s (%s chooses it; gcc and clang work)%s%.*s", compiler->language,
                 compiler->name, what, detail, compiler->variable, shown ? ":\n" : "", shown,
                 kpar_text_string(&j->process.output));
}

static bool start(job *j, const char *const *arguments, const char *input, const kpar_workspace *workspace) {
  kpar_text temporaries = {0}, environment = {0};
  kpar_text_printf(&temporaries, "TMPDIR=%s", workspace->path.text);
  add_environment(&environment, temporaries.data);
  kpar_text_free(&j->process.output);
  kpar_command command = {arguments, (const char *const *)environment.data, input};
  int cause = temporaries.failed || environment.failed ? ENOMEM : kpar_process_start(&j->process, &command);
  kpar_text_free(&temporaries);
  kpar_text_free(&environment);
  if (cause) blame_compiler(j, "cannot be started: ", strerror(cause));
  return !cause;
}

// Whether the compiler ran to its end, with any result.
static bool await(job *j) {
  if (!kpar_process_wait(&j->process, &j->runtime->interrupted)) return kpar_fail(j->error, "interrupted");
  return !j->process.output.failed || kpar_fail_memory(j->error);
}

static outcome report_failure(const job *j) {
  if (WIFSIGNALED(j->process.status))
    blame_compiler(j, "was killed: ", strsignal(WTERMSIG(j->process.status)));
  else
    blame_compiler(j, "does not work", "");
  return FAILED;
}

static bool ask_family(job *j, const kpar_workspace *workspace) {
  if (!start(j, ARGUMENTS(j->compiler->path.text, "-dM", "-E", "-x", "c", "-"), "", workspace) || !await(j))
    return false;
  const char *macros = kpar_text_string(&j->process.output);
  if (j->process.status != 0 || !strstr(macros, "#define __")) {
    report_failure(j);
    return false;
  }
  j->compiler->family = strstr(macros, "#define __clang__ ") ? KPAR_FAMILY_CLANG : KPAR_FAMILY_GCC;
  return true;
}

// A library that is named by its soname, and that the host has loaded, is linked from where it lies: the linker would
// not look among the files that a program carries with it. The path stays out of the kernel and of its key.
static void add_library(kpar_text *list, const char *argument) {
  void *library =
      strncmp(argument, "-l:", 3) == 0 ? dlopen(argument + 3, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) : NULL;
  const struct link_map *map = NULL;
  if (library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 && access(map->l_name, R_OK) == 0)
    add_arguments(list, ARGUMENTS("-Xlinker", map->l_name));
  else
    add_argument(list, argument);
  if (library) dlclose(library);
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
  for (const char *const *each = build->libraries; each && *each; each++) add_library(list, *each);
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

static outcome judge(job *j, const kpar_workspace *workspace, kpar_text *object) {
  kpar_error unused;
  kpar_path product;
  if (j->process.status == 0 && kpar_path_format(&product, "%s/" PRODUCT, workspace->path.text) &&
      kpar_text_read_file(object, product.text, KPAR_MAX_OBJECT_BYTES, &unused) && is_whole_library(object))
    return BUILT;
  bool starved = object->failed;
  kpar_text_free(object);
  if (starved) {
    kpar_error_set(j->error, "out of memory");
    return HOPELESS;
  }
  if (WIFSIGNALED(j->process.status) || !blames_source(kpar_text_string(&j->process.output))) return report_failure(j);
  kpar_error_set(j->error, "the %s compiler rejected the source:\n%s", j->compiler->language, j->process.output.data);
  return REJECTED;
}

static bool start_compiling(job *j, const kpar_workspace *workspace) {
  if (j->compiler->family == KPAR_FAMILY_UNKNOWN && !ask_family(j, workspace)) return false;
  kpar_text product = {0}, arguments = {0};
  kpar_text_printf(&product, "%s/" PRODUCT, workspace->path.text);
  add_command_line(&arguments, j, product.data);
  bool started = product.failed || arguments.failed
                     ? kpar_fail_memory(j->error)
                     : start(j, (const char *const *)arguments.data, j->build->source, workspace);
  kpar_text_free(&product);
  kpar_text_free(&arguments);
  return started;
}

// Opens a workspace in the first folder that allows it, from the one numbered `next`. The cache comes first, because
// what a killed process leaves there is cleared away.
static bool open_workspace(kpar_workspace *workspace, const kpar_store *store, int *next) {
  const char *const parents[] = {store->folder.text, getenv("TMPDIR"), "/tmp", "/dev/shm"};
  while (*next < KPAR_COUNT(parents)) {
    const char *parent = parents[(*next)++];
    if (parent && *parent && kpar_workspace_open(workspace, parent)) return true;
  }
  return false;
}

static bool fail_for_folder(kpar_error *error) {
  return kpar_fail(error, "the compiler has no folder to write in: %s (set KPAR_CACHE_DIR or TMPDIR to one)",
                   strerror(errno));
}

// A folder may be full, or be removed meanwhile, so a failure earns one more try elsewhere.
static outcome compile_somewhere(job *j, kpar_text *object) {
  kpar_store store;
  if (!kpar_store_open(&store, j->runtime, j->error)) return HOPELESS;
  kpar_workspace workspace;
  outcome result = FAILED;
  int tries = 0;
  for (int next = 0; result == FAILED && tries < 2 && open_workspace(&workspace, &store, &next); tries++) {
    result = start_compiling(j, &workspace) && await(j) ? judge(j, &workspace, object) : HOPELESS;
    kpar_workspace_close(&workspace);
  }
  if (!tries) fail_for_folder(j->error);
  return result;
}

bool kpar_compiler_build(kpar_compiler *compiler, const kpar_runtime *runtime, const kpar_build *build,
                         const kpar_target *target, kpar_text *object, kpar_text *log, kpar_error *error) {
  job j = {.compiler = compiler, .runtime = runtime, .build = build, .target = target, .error = error};
  outcome result = compile_somewhere(&j, object);
  if (result == REJECTED) kpar_text_add(log, j.process.output.data, j.process.output.length);
  kpar_text_free(&j.process.output);
  return result == BUILT;
}

struct kpar_compilation {
  job job;
  kpar_compiler compiler;
  kpar_hash key;
  kpar_workspace workspace;
  pid_t owner; // a fork leaves the compiler and the workspace to its parent
  double began, ended;
  int place; // among the unfinished
};

// Those of all runtimes, for a process that exits without closing them. Whoever empties a place clears up.
static _Atomic(kpar_compilation *) unfinished[64];

static bool enlist(kpar_compilation *c) {
  for (c->place = 0; c->place < KPAR_COUNT(unfinished); c->place++)
    if (atomic_compare_exchange_strong(&unfinished[c->place], &(kpar_compilation *){NULL}, c)) return true;
  return false;
}

static void clear_up(kpar_compilation *c) {
  if (c->owner == getpid()) {
    kpar_process_kill(&c->job.process);
    kpar_workspace_close(&c->workspace);
  } else {
    kpar_process_disown(&c->job.process);
    close(c->workspace.lock);
  }
}

__attribute__((destructor)) static void clear_up_unfinished(void) {
  for (int place = 0; place < KPAR_COUNT(unfinished); place++) {
    kpar_compilation *c = atomic_exchange(&unfinished[place], NULL);
    if (c) clear_up(c);
  }
}

static void discard(kpar_compilation *c) {
  clear_up(c);
  kpar_text_free(&c->job.process.output);
  free(c);
}

kpar_compilation *kpar_compiler_start(kpar_compiler *compiler, const kpar_runtime *runtime, const kpar_build *build,
                                      const kpar_target *target, kpar_hash key, kpar_error *error) {
  kpar_store store;
  kpar_workspace workspace;
  if (!kpar_store_open(&store, runtime, error)) return NULL;
  if (!open_workspace(&workspace, &store, &(int){0}) && !fail_for_folder(error)) return NULL;
  kpar_compilation *c = malloc(sizeof *c);
  if (!c) {
    kpar_workspace_close(&workspace);
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  *c = (kpar_compilation){.key = key, .workspace = workspace, .owner = getpid(), .began = kpar_now()};
  c->job = (job){compiler, runtime, build, target, {.reader = -1, .lifeline = -1}, error};
  bool started = start_compiling(&c->job, &workspace);
  c->compiler = *compiler;
  c->compiler.name = c->compiler.path.text; // the setting may change meanwhile
  c->job = (job){.compiler = &c->compiler, .runtime = runtime, .process = c->job.process};
  if (started && (enlist(c) || kpar_fail(error, "too many compilers are running"))) return c;
  discard(c);
  return NULL;
}

bool kpar_compilation_has_ended(kpar_compilation *c, bool waits) {
  if (c->ended > 0 || c->owner != getpid()) return true;
  if (waits) kpar_process_wait(&c->job.process, &c->job.runtime->interrupted);
  if (kpar_process_has_ended(&c->job.process)) c->ended = kpar_now();
  return c->ended > 0;
}

double kpar_compilation_seconds(const kpar_compilation *c) {
  if (c->owner != getpid()) return 0;
  if (c->job.process.cpu_seconds > 0) return c->job.process.cpu_seconds;
  return (c->ended > 0 ? c->ended : kpar_now()) - c->began;
}

bool kpar_compilation_is_own(const kpar_compilation *c) { return c->owner == getpid(); }

bool kpar_compilation_collect(kpar_compilation *c, kpar_hash key, kpar_text *object, kpar_error *error) {
  if (!kpar_hash_equal(c->key, key)) return kpar_fail(error, "a setting changed while it was being compiled");
  c->job.error = error;
  return judge(&c->job, &c->workspace, object) == BUILT;
}

void kpar_compilation_free(kpar_compilation *c) {
  if (c && atomic_compare_exchange_strong(&unfinished[c->place], &(kpar_compilation *){c}, NULL)) discard(c);
}
