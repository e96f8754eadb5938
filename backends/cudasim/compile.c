// Compiles unchanged CUDA source for the simulator, between the shim and a description of each kernel.
#include "backends/cudasim/cudasim.h"

#include <string.h>

extern const char kpar_prelude_cudasim[];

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
static const char *const gcc_flags[] = {"-Og", "--param=tsan-distinguish-volatile=1",
                                        "-Werror=frame-larger-than=458752", NULL};
static const char *const clang_flags[] = {
    "-O0", "-mllvm", "-tsan-distinguish-volatile", "-Wframe-larger-than=458752", "-Werror=frame-larger-than", NULL};
static const char *const libraries[] = {"-lm", "-lc", "-lgcc", NULL};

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

kpar_module *kpar_sim_compile(kpar_runtime *runtime, const char *source, bool fast_math, kpar_text *log,
                              kpar_error *error) {
  kpar_text text = {0};
  if (fast_math) kpar_text_puts(&text, "#define KP_SIM_FAST_MATH\n");
  kpar_text_printf(&text, "#line 1 \"cudasim.h\"\n%s#line 1 \"kernel.cu\"\n%s\n#line 1 \"cudasim.h\"\n",
                   kpar_prelude_cudasim, source);
  describe_kernels(source, &text);
  const kpar_build build = {.source = text.data,
                            .cxx = true,
                            .flags = flags,
                            .gcc_flags = gcc_flags,
                            .clang_flags = clang_flags,
                            .libraries = libraries};
  if (text.failed) kpar_error_set(error, "out of memory");
  kpar_module *module = text.failed ? NULL : kpar_module_load(runtime, &build, log, error);
  kpar_text_free(&text);
  return module;
}
