// Compiles unchanged CUDA source for the simulator, between the shim and a description of each kernel.
#include "backends/cudasim/cudasim.h"
#include "backends/cudasim/meter.h"

#include <string.h>

const char *kpar_unpack_cudasim(void);

// The sanitizers' calls are answered by the shim: their libraries are left out.
// Little is optimised, since compiling takes longer than most launches.
static const char *const flags[] = {"-std=gnu++17",
                                    "-fsanitize=thread,integer-divide-by-zero",
                                    "-fno-builtin-memcpy",
                                    "-fno-builtin-memset",
                                    "-fno-exceptions",
                                    "-fno-threadsafe-statics",
                                    "-fno-asynchronous-unwind-tables",
                                    "-fno-stack-protector",
                                    "-fno-math-errno",
                                    "-ffp-contract=off",
                                    "-Werror=vla",
                                    "-nostdlib",
                                    NULL};
#define GCC_FLAGS "-Og", "--param=tsan-distinguish-volatile=1", "-Werror=frame-larger-than=458752"
#define CLANG_FLAGS                                                                                                    \
  "-O0", "-mllvm", "-tsan-distinguish-volatile", "-Wframe-larger-than=458752", "-Werror=frame-larger-than"
// A twin reports each basic block that it enters, keeps those in the source's order, and has a table of lines.
#define TWIN_FLAGS "-DKP_SIM_TWIN", "-gdwarf-4", "-gz=none", "-ffunction-sections"
static const char *const gcc_flags[] = {GCC_FLAGS, NULL}, *const clang_flags[] = {CLANG_FLAGS, NULL};
static const char *const gcc_twin_flags[] = {GCC_FLAGS,
                                             TWIN_FLAGS,
                                             "-g1",
                                             "-gstatement-frontiers",
                                             "-fsanitize-coverage=trace-pc",
                                             "-fno-reorder-blocks",
                                             "-fno-thread-jumps",
                                             "-fno-defer-pop",
                                             NULL};
static const char *const clang_twin_flags[] = {CLANG_FLAGS,
                                               TWIN_FLAGS,
                                               "-gline-tables-only",
                                               "-fsanitize-coverage=bb,no-prune,trace-pc",
                                               "-mllvm",
                                               "-tsan-instrument-read-before-write",
                                               NULL};
// The C library is in every process, and naming it would add a tenth to a compile.
static const char *const libraries[] = {"-lm", "-lgcc", NULL};

static const char *closing_bracket(const char *text) {
  for (int depth = 1; *text; text++) {
    depth += (*text == '(') - (*text == ')');
    if (!depth) break;
  }
  return text;
}

// No macro sees both a kernel's name and its bounds, so they are read from the text.
static void describe_kernels(const char *source, kpar_text *text) {
  static const char opening[] = "__global__ void __launch_bounds__(";
  for (const char *at = strstr(source, opening); at; at = strstr(at, opening)) {
    const char *bounds = at + strlen(opening);
    at = closing_bracket(bounds);
    const char *name = at + strspn(at, ") \n");
    kpar_text_printf(text, "KP_SIM_KERNEL(%.*s, %.*s)\n", (int)strcspn(name, "("), name, (int)(at - bounds), bounds);
  }
}

// A module holds its own source, from which its twin is compiled if a profile starts later.
static void describe_source(const kp_sim_source *source, kpar_text *text) {
  kpar_text_printf(text, "static const kp_sim_source kp_sim_own_source = {%d, \"", source->rounding);
  for (const char *at = source->text; *at; at++) {
    size_t plain = 0;
    while (at[plain] >= ' ' && at[plain] <= '~' && !strchr("\"\\?", at[plain])) plain++;
    kpar_text_add(text, at, plain);
    at += plain;
    if (!*at) break;
    kpar_text_printf(text, "\\%03o", (unsigned char)*at);
  }
  kpar_text_puts(text, "\"};\n");
}

static kpar_module *compile(kpar_runtime *runtime, const kp_sim_source *source, bool is_twin, kpar_text *log,
                            kpar_error *error) {
  kpar_text text = {0};
  if (source->rounding == KPAR_ROUNDING_FAST) kpar_text_puts(&text, "#define KP_SIM_FAST_MATH\n");
  kpar_text_printf(&text, "#line 1 \"cudasim.h\"\n%s", kpar_unpack_cudasim());
  describe_source(source, &text);
  kpar_text_printf(&text, "#line 1 \"kernel.cu\"\n%s\n#line 1 \"cudasim.h\"\n", source->text);
  describe_kernels(source->text, &text);
  const kpar_build build = {.source = text.data,
                            .cxx = true,
                            .keeps_object = is_twin,
                            .flags = flags,
                            .gcc_flags = is_twin ? gcc_twin_flags : gcc_flags,
                            .clang_flags = is_twin ? clang_twin_flags : clang_flags,
                            .libraries = libraries};
  if (text.failed) kpar_error_set(error, "out of memory");
  kpar_module *module = text.failed ? NULL : kpar_module_load(runtime, &build, log, error);
  kpar_text_free(&text);
  return module;
}

kpar_module *kpar_sim_compile_twin(kpar_runtime *runtime, const kp_sim_source *source, kpar_error *error) {
  kpar_text log = {0};
  kpar_module *module = compile(runtime, source, true, &log, error);
  kpar_text_free(&log);
  return module;
}

kpar_module *kpar_sim_compile(kpar_runtime *runtime, const char *text, bool fast_math, kpar_text *log,
                              kpar_error *error) {
  const kp_sim_source source = {fast_math ? KPAR_ROUNDING_FAST : KPAR_ROUNDING_AS_WRITTEN, text};
  // A profile never ends, so only a pack would have a use for the plain kernel.
  bool is_counted = kpar_sim_is_counting(runtime) && !runtime->settings[KPAR_SETTING_PACK_INTO];
  kpar_error absence = {0};
  kpar_module *twin = is_counted ? kpar_sim_compile_twin(runtime, &source, &absence) : NULL;
  return twin ? twin : compile(runtime, &source, false, log, error);
}
