// The checker's table, and how it compiles: the compiler's sanitizers call the prelude, which calls the handlers.
#include "backends/check/checker.h"

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Nothing may jump out of a SIMD loop.
#define BOUNDS_FLAGS "-fno-openmp-simd", "-O2", "-fsanitize=integer-divide-by-zero"
#define BOUNDS_GCC_FLAGS "-fsanitize=bounds"
#define BOUNDS_CLANG_FLAGS "-fsanitize=array-bounds"

static const kpar_build builds[] = {
    [KPAR_CHECK_BOUNDS] = {.flags = ARGUMENTS(BOUNDS_FLAGS),
                           .gcc_flags = ARGUMENTS(BOUNDS_GCC_FLAGS),
                           .clang_flags = ARGUMENTS(BOUNDS_CLANG_FLAGS)},
    [KPAR_CHECK_ALL] = {.flags = ARGUMENTS(BOUNDS_FLAGS, "-O1", "-fsanitize=thread", "-fwrapv", "-fno-builtin",
                                           "-fno-strict-aliasing"),
                        .gcc_flags = ARGUMENTS(BOUNDS_GCC_FLAGS, "--param=tsan-instrument-func-entry-exit=0"),
                        .clang_flags = ARGUMENTS(BOUNDS_CLANG_FLAGS, "-mllvm", "-tsan-instrument-func-entry-exit=0",
                                                 "-mllvm", "-tsan-instrument-read-before-write")},
};

#define ENTRY(name, parameters, arguments) kpar_on_##name,
static const kp_checker handlers = {KP_FAILURES(ENTRY) KP_EVENTS(ENTRY)};

static kpar_program *compile(kpar_space *space, const kpar_plan *plan, const char *source, kpar_text *log,
                             kpar_error *error) {
  kpar_build build = builds[plan->check];
  build.source = source;
  kpar_cpu_program *program = kpar_cpu_load_program(space->runtime, plan, &build, log, error);
  if (!program) return NULL;
  *(const kp_checker **)kpar_module_symbol(kpar_cpu_plain(program)->module, "kp_the_checker") = &handlers;
  kpar_cpu_on_failure(kpar_cpu_plain(program)->module, kpar_report_assertion);
  program->code = kpar_segment_holding((uintptr_t)kpar_cpu_plain(program)->run);
  return (kpar_program *)program;
}

const kpar_backend kpar_backend_check = {.name = "check",
                                         .emit = kpar_check_emit,
                                         .compile = compile,
                                         .unload = kpar_cpu_unload,
                                         .launch = kpar_check_launch};
