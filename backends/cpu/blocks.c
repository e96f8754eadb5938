#include "backends/cpu/blocks.h"

#include <stdlib.h>

enum { LINE = 64, PAGE = 4096, KEPT_BYTES = 64 << 20, MAX_MERGED_ITERATIONS = 1024 };

static _Thread_local kpar_cpu_landing *asserting;

static _Noreturn void land(kpar_cpu_landing *at, int failure) {
  at->failure = failure;
  longjmp(at->escape, 1);
}

void kpar_cpu_abandon(int assertion) { land(asserting, assertion); }
static void leave(kpar_guard *guard) { land((kpar_cpu_landing *)guard, KPAR_CPU_INTERRUPTED); }
static void leave_overflowed(kpar_guard *guard) { land((kpar_cpu_landing *)guard, KPAR_CPU_OVERFLOWED); }

bool kpar_cpu_report(const kpar_plan *plan, int failure, kpar_error *error) {
  if (failure == KPAR_CPU_INTERRUPTED) return kpar_fail(error, "interrupted");
  if (failure == KPAR_CPU_OVERFLOWED) {
    kpar_error_set(error, KPAR_OVERFLOW_MESSAGE);
    if (plan->nest->name) kpar_plan_name_kernel(plan, error);
  } else {
    kpar_plan_report_assertion(plan, failure, error);
  }
  return false;
}

void kpar_cpu_guard_landing(kpar_cpu_landing *at, const kpar_plan *plan, kpar_text_segment code,
                            const atomic_bool *interrupted) {
  at->guard = kpar_cpu_guard(plan, code, interrupted, leave);
  at->guard.leave_overflowed = leave_overflowed;
  kpar_guard_open(&at->guard);
}

void kpar_cpu_open_landing(kpar_cpu_landing *at, const kpar_cpu_work *work) {
  at->failure = 0;
  if (work->plan->assertions) asserting = at;
  kpar_cpu_guard_landing(at, work->plan, work->code, work->interrupted);
}

void kpar_cpu_close_landing(kpar_cpu_landing *at, kpar_cpu_work *work) {
  kpar_guard_close(&at->guard);
  if (work->plan->assertions) asserting = NULL;
  if (at->failure) work->failure = at->failure;
}

// A custom reducer's join may assert too.
static void join_guarded(kpar_cpu_work *work, void *results, const void *later) {
  kpar_cpu_landing here;
  kpar_cpu_open_landing(&here, work);
  if (!setjmp(here.escape)) work->program->join(results, later);
  kpar_cpu_close_landing(&here, work);
}

void kpar_cpu_join(kpar_cpu_work *work, void *results, const void *later) {
  if (work->plan->assertions)
    join_guarded(work, results, later);
  else
    work->program->join(results, later);
}

static bool goes_on(kpar_cpu_work *work) {
  if (*work->interrupted) work->failure = KPAR_CPU_INTERRUPTED;
  return !atomic_load_explicit(&work->failure, memory_order_relaxed);
}

// With `blocks` above 1, each is one tile of a range, and they run as one.
static void run_tiles(kpar_cpu_work *work, kpar_cpu_run *run, int64_t block, int64_t blocks, void *results,
                      int thread) {
  char *regions[KPAR_CPU_REGIONS];
  for (int r = 0; r < KPAR_CPU_REGIONS; r++)
    regions[r] = work->threads + (size_t)thread * work->thread_bytes + work->region_offset[r];
  const kpar_value *slots = work->thread_slots ? work->thread_slots[thread] : work->slots;
  int64_t first = block * work->tiling.tiles_in_block,
          end = kpar_min(first + work->tiling.tiles_in_block, work->tiling.tiles);
  for (int64_t tile = first; tile < end && goes_on(work); tile++) {
    kpar_box box;
    kpar_tiling_box(&work->tiling, tile, &box);
    if (blocks > 1)
      box.hi[0] = box.lo[0] + kpar_min(blocks * work->tiling.tile[0], work->tiling.whole.hi[0] - box.lo[0]);
    kpar_cpu_call(work->caller, run, slots, &box, results, regions);
  }
}

void kpar_cpu_run_block(kpar_cpu_work *work, kpar_cpu_run *run, int64_t block, void *results, int thread) {
  kpar_cpu_landing here;
  kpar_cpu_open_landing(&here, work);
  if (!setjmp(here.escape)) run_tiles(work, run, block, 1, results, thread);
  kpar_cpu_close_landing(&here, work);
  if (work->version->schedule.strip && run == work->version->run) KPAR_CPU_FINISH_STREAMING();
}

// A body with a loop has small blocks, since it may be heavy. If it is not, calling it for each would cost the most.
static int64_t blocks_in_a_call(const kpar_cpu_work *work) {
  const kpar_tiling *tiling = &work->tiling;
  bool may_merge = tiling->rank == 1 && tiling->tiles_in_block == 1 && tiling->tile[0] < MAX_MERGED_ITERATIONS &&
                   work->plan->kind == KPAR_LAUNCH_FOR && !work->plan->numerics.fixes_order && !work->plan->check;
  return may_merge ? MAX_MERGED_ITERATIONS / tiling->tile[0] : 1;
}

void kpar_cpu_reduce_blocks(kpar_cpu_work *work, int64_t first, int64_t end, int thread) {
  for (int64_t block = first, most = blocks_in_a_call(work); block < end; block += most) {
    if (work->program->start) work->program->start(kpar_cpu_partial(work, 1 + block));
    run_tiles(work, work->version->run, block, kpar_min(most, end - block), kpar_cpu_partial(work, 1 + block), thread);
  }
}

void kpar_cpu_run_blocks(kpar_cpu_work *work, int64_t first, int64_t end, int thread) {
  if (work->is_brief && thread == 0) {
    kpar_cpu_reduce_blocks(work, first, end, thread);
    return;
  }
  kpar_cpu_landing here;
  kpar_cpu_open_landing(&here, work);
  if (!setjmp(here.escape)) kpar_cpu_reduce_blocks(work, first, end, thread);
  kpar_cpu_close_landing(&here, work);
  if (work->version->schedule.strip) KPAR_CPU_FINISH_STREAMING();
}

static void drop_memory(kpar_cpu *cpu) {
  free(cpu->memory);
  cpu->memory = NULL;
  cpu->memory_bytes = 0;
}

char *kpar_cpu_reserve(kpar_cpu *cpu, size_t bytes, int threads, kpar_error *error) {
  if (bytes <= cpu->memory_bytes) return cpu->memory;
  drop_memory(cpu);
  cpu->memory = aligned_alloc(PAGE, bytes);
  if (cpu->memory)
    cpu->memory_bytes = bytes;
  else
    kpar_error_set(error, "out of memory: %zu bytes of scratch for %d threads", bytes, threads);
  return cpu->memory;
}

void kpar_cpu_trim(kpar_cpu *cpu) {
  if (cpu->memory_bytes > KEPT_BYTES) drop_memory(cpu);
}

void kpar_cpu_lay_out_regions(kpar_cpu_work *work, const int64_t scratch[2]) {
  const int64_t regions[] = {scratch[0], scratch[1], (int64_t)work->program->private_bytes};
  int64_t bytes = 0;
  for (int r = 0; r < KPAR_CPU_REGIONS; r++) {
    work->region_offset[r] = (size_t)bytes;
    bytes += kpar_round_up(regions[r], LINE);
  }
  work->thread_bytes = (size_t)kpar_round_up(bytes, PAGE);
}

kpar_text_segment kpar_cpu_code_of(kpar_cpu_program *program, const kpar_cpu_caller *caller, kpar_cpu_run *run) {
  if (caller) return (kpar_text_segment){0};
  if (!kpar_segment_holds(program->code, (uintptr_t)run)) program->code = kpar_segment_holding((uintptr_t)run);
  return program->code;
}
