// The spaces `serial` and `openmp`. Threads belong to the runtime: a compiled kernel runs one box of iterations.
#pragma once

#include "backends/cpu/copies.h"
#include "backends/cpu/fork_policy.h"
#include "core/device/guard.h"
#include "core/emit/emit.h"
#include "core/jit/module.h"
#include "core/launch/job.h"
#include "core/plan/schedule.h"

#ifdef __x86_64__
#define KPAR_CPU_FINISH_STREAMING() __builtin_ia32_sfence()
#else
#define KPAR_CPU_FINISH_STREAMING()
#endif

extern const kpar_backend kpar_backend_serial, kpar_backend_openmp;
extern const kpar_replayer kpar_cpu_replayer;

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

// A schedule, compiled. {0} is one that the kernel cannot have.
typedef struct {
  bool is_possible;
  kpar_schedule schedule;
  kpar_module *module; // NULL until a launch wants it; the plain version's is there from the start
  kpar_cpu_run *run;
} kpar_cpu_version;

typedef struct kpar_cpu_candidate kpar_cpu_candidate;
typedef struct kpar_tuner kpar_tuner;
typedef struct kpar_bracket kpar_bracket;

typedef struct {
  kpar_cpu_version versions[KPAR_SCHEDULES];
  kpar_variations guesses; // those of them that some launches take untuned
  bool has_versions;
  bool is_timed;     // the tuner wants the time of the current launch
  kpar_tuner *tuner; // NULL until a launch needs it
  kpar_cpu_candidate *forced;
  // For launches with results, from the plain version's module. `upsweep` is a scan's first pass.
  kpar_cpu_run *upsweep;
  void (*start)(void *results);
  void (*join)(void *results, const void *later);
  void (*store)(const void *results, void *const *addresses);
  kpar_text_segment code; // of the version that ran last
  size_t result_bytes, private_bytes;
  double seconds_for_one; // as last measured, or negative
  // NULL unless its atomics may be plain.
  const kpar_scatters *scatters;
  unsigned *owned; // the plain version's kp_owned
  kpar_copy_trial copy_trial;
  kpar_arena arena;
} kpar_cpu_program;

typedef struct {
  kpar_space space;
  char *memory; // kept from one launch to the next
  size_t memory_bytes;
  kpar_copy_memory copy_memory;
  kpar_fork_policy fork_policy;
  kpar_bracket *compiling;  // the one for which a compiler is at work, or NULL
  int cores, allowed_cores; // 0 until the default number of threads is first needed
} kpar_cpu;

// How a launch is divided: into tiles, each one call, and runs of those, called blocks, each with its own results.
// Where it decides the rounding, it depends on the numerics and the bounds alone.
typedef struct {
  int rank;
  int order[KPAR_MAX_INDICES]; // the dimensions, from the one whose tiles follow each other
  kpar_box whole;
  int64_t tile[KPAR_MAX_INDICES], tiles_along[KPAR_MAX_INDICES];
  int64_t tiles, tiles_in_block, blocks;
} kpar_tiling;

// backend.c. The first two take from `own` the source, the need, and any flags to follow the usual ones.
kpar_module *kpar_cpu_load(kpar_runtime *runtime, const kpar_plan *plan, const kpar_build *own, kpar_text *log,
                           kpar_error *error);
// The program has only its plain version, and its kp_on_failure is yet to be set.
kpar_cpu_program *kpar_cpu_load_program(kpar_runtime *runtime, const kpar_plan *plan, const kpar_build *own,
                                        kpar_text *log, kpar_error *error);
void kpar_cpu_unload(kpar_space *space, kpar_program *compiled);
void kpar_cpu_on_failure(kpar_module *module, void (*handler)(int assertion)); // if it has assertions
void kpar_cpu_find(kpar_module *module, const char *name, void *function);

// candidate.c. Compiles the version's schedule. Takes `first`, `need` and `compilation` from `how`.
bool kpar_cpu_load_version(kpar_runtime *runtime, kpar_cpu_version *version, const kpar_plan *plan, kpar_build how,
                           kpar_error *error);

// explain.c
void kpar_cpu_explain(const kpar_space *space, const kpar_plan *plan, const kpar_program *compiled, int64_t count,
                      kpar_text *text);

// version.c
void kpar_cpu_open_versions(kpar_cpu_program *program, const kpar_plan *plan);
// Loads the versions that other sizes would take, if a pack is being made.
bool kpar_cpu_pack_versions(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_plan *plan, kpar_error *error);
void kpar_cpu_close_versions(kpar_runtime *runtime, kpar_cpu_program *program);
// Gives the launch its tiling too, unless it is empty.
const kpar_cpu_version *kpar_cpu_choose_version(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                                kpar_tiling *tiling, kpar_error *error);

// The version for a launch that is fused with others, which cannot take turns. It is good until the kernel's next
// launch. `job` holds only for now if it `has_cells`. Data that is `reused` must not be streamed.
const kpar_cpu_version *kpar_cpu_settled_version(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                                 bool has_cells, bool is_reused, kpar_error *error);

static inline const kpar_cpu_version *kpar_cpu_plain(const kpar_cpu_program *program) {
  return &program->versions[KPAR_PLAIN_SCHEDULE];
}

static inline bool kpar_cpu_forces_version(const kpar_runtime *runtime) {
  return runtime->settings[KPAR_SETTING_TEST_VERSION] != NULL;
}

static inline bool kpar_cpu_may_tune(const kpar_runtime *runtime) {
  return !runtime->settings[KPAR_SETTING_TUNE] || *runtime->settings[KPAR_SETTING_TUNE] == '1';
}

// emit.c
extern const kpar_dialect kpar_cpu_dialect;
void kpar_cpu_emit_in(const kpar_dialect *dialect, const kpar_plan *plan, const kpar_schedule *schedule,
                      kpar_text *source);
// The source of a version other than the plain one, which has only kp_run.
void kpar_cpu_emit_version(const kpar_plan *plan, const kpar_schedule *schedule, kpar_text *source);
void kpar_cpu_emit(const kpar_plan *plan, kpar_text *source);
// A line for each innermost parallel loop: where it is, and how it has lanes or why it has none.
void kpar_cpu_explain_lanes(const kpar_plan *plan, const kpar_schedule *schedule, kpar_text *text);
void kpar_cpu_emit_result_functions(kpar_emitter *out);
size_t kpar_cpu_private_offset(const kpar_plan *plan, const kpar_symbol *symbol); // NULL gives the end

// text.c
bool kpar_cpu_print_node(kpar_printer *printer, const kpar_c_node *node);

// loop.c. Writes a parallel loop whose bounds are declared.
void kpar_cpu_emit_loop(kpar_emitter *out, const kpar_step *loop, bool is_final);

// tiling.c
void kpar_tiling_make(kpar_tiling *tiling, const kpar_schedule *schedule, const kpar_job *job, size_t result_bytes);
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
