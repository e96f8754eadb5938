// The spaces `serial` and `openmp`. Threads belong to the runtime: a compiled kernel runs one box of iterations.
#pragma once

#include "backends/cpu/fork_policy.h"
#include "core/device/guard.h"
#include "core/emit/emit.h"
#include "core/jit/module.h"
#include "core/launch/job.h"

#ifdef __x86_64__
#define KPAR_CPU_CAN_STREAM true
#define KPAR_CPU_FINISH_STREAMING() __builtin_ia32_sfence()
#else
#define KPAR_CPU_CAN_STREAM false
#define KPAR_CPU_FINISH_STREAMING()
#endif

extern const kpar_backend kpar_backend_serial, kpar_backend_openmp;

typedef struct {
  int64_t lo[KPAR_MAX_INDICES], hi[KPAR_MAX_INDICES];
} kpar_box;

// One thread's memory for the team that it runs.
enum { KPAR_CPU_SCRATCH_0, KPAR_CPU_SCRATCH_1, KPAR_CPU_PRIVATES, KPAR_CPU_REGIONS };

// Joins the box's iterations into `results`. A scan starts from there.
typedef void kpar_cpu_run(const kpar_value *slots, const kpar_box *box, void *results, char *const *regions);

// Makes a launch's calls of its kernel, on whichever threads run them, and guards each against interruption.
typedef struct kpar_cpu_caller {
  void (*call)(struct kpar_cpu_caller *self, kpar_cpu_run *run, const kpar_value *slots, const kpar_box *box,
               void *results, char *const *regions);
} kpar_cpu_caller;

enum { KPAR_CPU_PLAIN, KPAR_CPU_STREAMED, KPAR_CPU_VERSIONS };

// A version of a kernel other than the plain one. {0} is one that the kernel cannot have.
typedef struct {
  bool is_possible;
  kpar_module *module; // NULL until a launch has had `min_count` iterations
  kpar_cpu_run *run;
  int64_t min_count;
} kpar_cpu_alternative;

typedef struct {
  kpar_module *module;
  kpar_cpu_run *run, *upsweep; // `upsweep` is a scan's first pass
  kpar_cpu_alternative versions[KPAR_CPU_VERSIONS];
  // For launches with results.
  void (*start)(void *results);
  void (*join)(void *results, const void *later);
  void (*store)(const void *results, void *const *addresses);
  kpar_text_segment code; // of the version that ran last
  size_t result_bytes, private_bytes;
  int64_t min_block;      // iterations that are worth a call
  double seconds_for_one; // as last measured, or negative
} kpar_cpu_program;

typedef struct {
  kpar_space space;
  char *memory; // kept from one launch to the next
  size_t memory_bytes;
  kpar_fork_policy fork_policy;
  int cores, allowed_cores; // 0 until the default number of threads is first needed
} kpar_cpu;

// How a launch is divided: into tiles, each one call, and runs of those, called blocks, each with its own results.
// It depends on the nest and the bounds alone, and so does the rounding.
typedef struct {
  int rank;
  int order[KPAR_MAX_INDICES]; // the dimensions, from the one whose tiles follow each other
  kpar_box whole;
  int64_t tile[KPAR_MAX_INDICES], tiles_along[KPAR_MAX_INDICES];
  int64_t tiles, tiles_in_block, blocks;
} kpar_tiling;

// backend.c. The first two take from `own` the source, and any flags to follow the usual ones.
kpar_module *kpar_cpu_load(kpar_runtime *runtime, const kpar_plan *plan, const kpar_build *own, kpar_text *log,
                           kpar_error *error);
// The program has only its plain version, and its kp_on_failure is yet to be set.
kpar_cpu_program *kpar_cpu_load_program(kpar_runtime *runtime, const kpar_plan *plan, const kpar_build *own,
                                        kpar_text *log, kpar_error *error);
void kpar_cpu_unload(kpar_space *space, kpar_program *compiled);
void kpar_cpu_on_failure(kpar_module *module, void (*handler)(int assertion)); // if it has assertions
void kpar_cpu_find(kpar_module *module, const char *name, void *function);

// version.c
void kpar_cpu_open_versions(kpar_cpu_program *program, const kpar_plan *plan);
void kpar_cpu_close_versions(kpar_runtime *runtime, kpar_cpu_program *program);
kpar_cpu_run *kpar_cpu_choose_version(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job,
                                      const kpar_tiling *tiling, kpar_error *error);

static inline bool kpar_cpu_forces_version(const kpar_runtime *runtime) {
  return runtime->settings[KPAR_SETTING_TEST_VERSION] != NULL;
}

// stream.c
bool kpar_cpu_can_stream(const kpar_plan *plan);
int64_t kpar_cpu_min_streamed(const kpar_plan *plan); // INT64_MAX if it never pays
bool kpar_cpu_has_long_rows(const kpar_plan *plan, const kpar_tiling *tiling);

// emit.c
extern const kpar_dialect kpar_cpu_dialect;
void kpar_cpu_emit_in(const kpar_dialect *dialect, const kpar_plan *plan, kpar_text *source);
void kpar_cpu_emit_streaming(const kpar_plan *plan, kpar_text *source);
void kpar_cpu_emit(const kpar_plan *plan, kpar_text *source);
void kpar_cpu_emit_result_functions(kpar_emitter *out);
size_t kpar_cpu_private_offset(const kpar_plan *plan, const kpar_symbol *symbol); // NULL gives the end

// loop.c. Writes a parallel loop whose bounds are declared.
void kpar_cpu_emit_loop(kpar_emitter *out, const kpar_step *loop, bool is_final);

// tiling.c
int64_t kpar_cpu_min_block(const kpar_plan *plan);
void kpar_tiling_make(kpar_tiling *tiling, const kpar_cpu_program *program, const kpar_job *job);
void kpar_tiling_box(const kpar_tiling *tiling, int64_t tile, kpar_box *box);

// launch.c. Without a caller, the kernel is called directly.
bool kpar_cpu_launch(kpar_cpu *cpu, kpar_cpu_program *program, kpar_job *job, kpar_cpu_caller *caller,
                     kpar_error *error);
_Noreturn void kpar_cpu_abandon(int assertion);

static inline kpar_guard kpar_cpu_guard(const kpar_plan *plan, kpar_text_segment code, const atomic_bool *interrupted,
                                        void (*leave)(kpar_guard *)) {
  return (kpar_guard){.interrupted = interrupted,
                      .code = code,
                      .has_grace_period = plan->root.effects.traits & KPAR_TRAIT_FOREIGN,
                      .leave = leave};
}

// What a list of the linker's arguments is kept in. Start from {0}; the caller frees both.
typedef struct {
  kpar_text arguments, list;
} kpar_cpu_libraries;

// The libraries of the nest's `link` followed by the usual ones, ending with NULL. NULL on failure.
const char *const *kpar_cpu_link(kpar_cpu_libraries *libraries, const kpar_nest *nest, const char *const *usual,
                                 kpar_error *error);
