// Runs some of a launch's blocks on the calling thread, so that a failure or an interruption ends them. Launches and
// replays decide which thread runs which.
#pragma once

#include "backends/cpu/cpu.h"

#include <setjmp.h>

enum { KPAR_CPU_INTERRUPTED = -1, KPAR_CPU_OVERFLOWED = -2, KPAR_CPU_SMALL_RESULT_BYTES = 256 };

// A launch in progress. It borrows all that it points to.
typedef struct {
  const kpar_plan *plan;
  const kpar_value *slots;
  kpar_cpu_program *program;
  const kpar_cpu_version *version;
  kpar_cpu_caller *caller;
  const atomic_bool *interrupted;
  kpar_text_segment code;
  bool is_brief; // the calling thread needs no landing
  kpar_tiling tiling;
  const kpar_value **thread_slots; // or NULL while all threads have `slots`
  char *results, *threads;         // one partial result for the total, then one for each block; each thread's regions
  size_t partial_bytes, thread_bytes, region_offset[KPAR_CPU_REGIONS];
  atomic_int failure; // an assertion's number, KPAR_CPU_INTERRUPTED or KPAR_CPU_OVERFLOWED

  // The rest is launch.c's.
  const kpar_job *job;
  int cores; // that it has run on
  kpar_cpu_timing *timings;
  unsigned *owned;                 // the version's kp_owned, or NULL
  _Alignas(64) atomic_llong taken; // blocks, under a dynamic schedule
} kpar_cpu_work;

// Where a failed assertion, an interruption or a stack overflow lands.
typedef struct {
  kpar_guard guard;
  jmp_buf escape;
  volatile int failure;
} kpar_cpu_landing;

void kpar_cpu_open_landing(kpar_cpu_landing *at, const kpar_cpu_work *work);
void kpar_cpu_close_landing(kpar_cpu_landing *at, kpar_cpu_work *work);
// Opens only its guard, for a kernel without assertions.
void kpar_cpu_guard_landing(kpar_cpu_landing *at, const kpar_plan *plan, kpar_text_segment code,
                            const atomic_bool *interrupted);
bool kpar_cpu_report(const kpar_plan *plan, int failure, kpar_error *error); // returns false

// Whole pages for results and regions, which are kept for the next launch unless they are many.
char *kpar_cpu_reserve(kpar_cpu *cpu, size_t bytes, int threads, kpar_error *error);
void kpar_cpu_trim(kpar_cpu *cpu);
void kpar_cpu_lay_out_regions(kpar_cpu_work *work, const int64_t scratch[2]);
// The code that an interruption may jump out of. A caller has a guard of its own.
kpar_text_segment kpar_cpu_code_of(kpar_cpu_program *program, const kpar_cpu_caller *caller, kpar_cpu_run *run);

// These two leave each block's results in its own partial. The first needs a landing, unless the work is brief.
void kpar_cpu_reduce_blocks(kpar_cpu_work *work, int64_t first, int64_t end, int thread);
void kpar_cpu_run_blocks(kpar_cpu_work *work, int64_t first, int64_t end, int thread);
void kpar_cpu_run_block(kpar_cpu_work *work, kpar_cpu_run *run, int64_t block, void *results, int thread);
void kpar_cpu_join(kpar_cpu_work *work, void *results, const void *later);

static inline char *kpar_cpu_partial(const kpar_cpu_work *work, int64_t number) {
  return work->results + (size_t)number * work->partial_bytes;
}

static inline void kpar_cpu_call(kpar_cpu_caller *caller, kpar_cpu_run *run, const kpar_value *slots,
                                 const kpar_box *box, void *results, char *const *regions) {
  if (caller)
    caller->call(caller, run, slots, box, results, regions);
  else
    run(slots, box, results, regions);
}

// A header's function may recurse.
static inline bool kpar_cpu_may_run_long(const kpar_plan *plan) {
  return plan->header_count > 0 || plan->root.effects.traits & (KPAR_TRAIT_LOOPS | KPAR_TRAIT_LIBRARY);
}

static inline bool kpar_cpu_is_brief(const kpar_plan *plan, int64_t count, const kpar_cpu_version *version) {
  return count <= 1 << 16 && !version->schedule.strip && !kpar_cpu_may_run_long(plan) && !plan->assertions;
}

// Such a launch is one call, whose results are stored without a join.
static inline bool kpar_cpu_is_small(const kpar_cpu_program *program, const kpar_job *job) {
  return job->plan->policy == KPAR_POLICY_RANGE && job->count > 0 &&
         job->count <= kpar_cpu_plain(program)->schedule.blocking.min_block && !job->plan->assertions &&
         program->result_bytes <= KPAR_CPU_SMALL_RESULT_BYTES;
}
