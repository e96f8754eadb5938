// Runs a launch's blocks, on the calling thread or on OpenMP's, and joins their results in order.
#include "backends/cpu/cpu.h"
#include "backends/cpu/threads.h"
#include "backends/cpu/tuner/tuner.h"

#include <omp.h>
#include <setjmp.h>
#include <stdlib.h>

enum {
  LINE = 64,
  PAGE = 4096,
  KEPT_BYTES = 64 << 20,
  SMALL_RESULT_BYTES = 4 * LINE,
  BRIEF_COUNT = 1 << 16,
  INTERRUPTED = -1,
  OVERFLOWED = -2
};

typedef struct {
  const kpar_job *job;
  kpar_cpu_program *program;
  const kpar_cpu_version *version;
  kpar_cpu_caller *caller;
  const atomic_bool *interrupted;
  kpar_text_segment code;
  int cores;     // that it has run on
  bool is_brief; // the calling thread needs no landing
  kpar_tiling tiling;
  kpar_cpu_timing *timings;
  const kpar_value **slots; // each thread's, or NULL while all have the job's
  unsigned *owned;          // the version's kp_owned, or NULL
  char *results, *threads;  // one partial result for the total, then one for each block; each thread's regions
  size_t partial_bytes, thread_bytes, region_offset[KPAR_CPU_REGIONS];
  atomic_int failure;                // an assertion's number, INTERRUPTED or OVERFLOWED
  _Alignas(LINE) atomic_llong taken; // blocks, under a dynamic schedule
} launch;

// Where a failed assertion, an interruption or a stack overflow lands.
typedef struct {
  kpar_guard guard;
  jmp_buf escape;
  volatile int failure;
} landing;

static _Thread_local landing *asserting;

static _Noreturn void land(landing *at, int failure) {
  at->failure = failure;
  longjmp(at->escape, 1);
}

void kpar_cpu_abandon(int assertion) { land(asserting, assertion); }
static void leave(kpar_guard *guard) { land((landing *)guard, INTERRUPTED); }
static void leave_overflowed(kpar_guard *guard) { land((landing *)guard, OVERFLOWED); }

static bool report(const kpar_plan *plan, int failure, kpar_error *error) {
  if (failure == INTERRUPTED) return kpar_fail(error, "interrupted");
  if (failure == OVERFLOWED) {
    kpar_error_set(error, KPAR_OVERFLOW_MESSAGE);
    if (plan->nest->name) kpar_plan_name_kernel(plan, error);
  } else {
    kpar_plan_report_assertion(plan, failure, error);
  }
  return false;
}

static void open_landing(landing *at, const launch *l) {
  at->guard = kpar_cpu_guard(l->job->plan, l->code, l->interrupted, leave);
  at->guard.leave_overflowed = leave_overflowed;
  at->failure = 0;
  if (l->job->plan->assertions) asserting = at;
  kpar_guard_open(&at->guard);
}

static void close_landing(landing *at, launch *l) {
  kpar_guard_close(&at->guard);
  if (l->job->plan->assertions) asserting = NULL;
  if (at->failure) l->failure = at->failure;
}

// A custom reducer's join may assert too.
static void join_guarded(launch *l, void *results, const void *later) {
  landing here;
  open_landing(&here, l);
  if (!setjmp(here.escape)) l->program->join(results, later);
  close_landing(&here, l);
}

static void join(launch *l, void *results, const void *later) {
  if (l->job->plan->assertions)
    join_guarded(l, results, later);
  else
    l->program->join(results, later);
}

static bool goes_on(launch *l) {
  if (*l->interrupted) l->failure = INTERRUPTED;
  return !atomic_load_explicit(&l->failure, memory_order_relaxed);
}

static void call(kpar_cpu_caller *caller, kpar_cpu_run *run, const kpar_value *slots, const kpar_box *box,
                 void *results, char *const *regions) {
  if (caller)
    caller->call(caller, run, slots, box, results, regions);
  else
    run(slots, box, results, regions);
}

static void run_tiles(launch *l, kpar_cpu_run *run, int64_t block, void *results, int thread) {
  char *regions[KPAR_CPU_REGIONS];
  for (int r = 0; r < KPAR_CPU_REGIONS; r++)
    regions[r] = l->threads + (size_t)thread * l->thread_bytes + l->region_offset[r];
  const kpar_value *slots = l->slots ? l->slots[thread] : l->job->slots;
  int64_t first = block * l->tiling.tiles_in_block, end = kpar_min(first + l->tiling.tiles_in_block, l->tiling.tiles);
  for (int64_t tile = first; tile < end && goes_on(l); tile++) {
    kpar_box box;
    kpar_tiling_box(&l->tiling, tile, &box);
    call(l->caller, run, slots, &box, results, regions);
  }
}

static void run_block(launch *l, kpar_cpu_run *run, int64_t block, void *results, int thread) {
  landing here;
  open_landing(&here, l);
  if (!setjmp(here.escape)) run_tiles(l, run, block, results, thread);
  close_landing(&here, l);
  if (l->version->schedule.strip && run == l->version->run) KPAR_CPU_FINISH_STREAMING();
}

static char *partial(const launch *l, int64_t number) { return l->results + (size_t)number * l->partial_bytes; }

static void reduce_blocks(launch *l, int64_t first, int64_t end, int thread) {
  for (int64_t block = first; block < end; block++) {
    if (l->program->start) l->program->start(partial(l, 1 + block));
    run_tiles(l, l->version->run, block, partial(l, 1 + block), thread);
  }
}

static void run_blocks(launch *l, int64_t first, int64_t end, int thread) {
  if (l->is_brief && thread == 0) {
    reduce_blocks(l, first, end, thread);
    return;
  }
  landing here;
  open_landing(&here, l);
  if (!setjmp(here.escape)) reduce_blocks(l, first, end, thread);
  close_landing(&here, l);
  if (l->version->schedule.strip) KPAR_CPU_FINISH_STREAMING();
}

static void run_share(launch *l, int64_t first, int thread, int threads) {
  int64_t blocks = l->tiling.blocks, left = blocks - first;
  if (!l->job->policy->dynamic) {
    run_blocks(l, first + left * thread / threads, first + left * (thread + 1) / threads, thread);
    return;
  }
  int64_t batch = kpar_min(blocks, kpar_max(1, l->job->policy->chunk / kpar_divide_up(l->job->count, blocks)));
  for (int64_t from; (from = first + atomic_fetch_add_explicit(&l->taken, batch, memory_order_relaxed)) < blocks;)
    run_blocks(l, from, kpar_min(from + batch, blocks), thread);
}

// Notes what some blocks took, on all threads together, and returns what the whole launch would take on one.
static double note_time(const launch *l, double seconds, int64_t blocks) {
  double whole = seconds * (double)l->tiling.blocks / (double)blocks;
  l->program->seconds_for_one = whole / (double)l->job->count;
  return whole;
}

static double fork_threshold(const kpar_cpu *cpu, const launch *l) {
  return kpar_fork_policy_threshold(&cpu->fork_policy, l->version->schedule.fork_seconds);
}

static bool forces_copies(const kpar_cpu *cpu, const launch *l) {
  const char *version = cpu->space.runtime->settings[KPAR_SETTING_TEST_VERSION];
  return l->owned && version && strcmp(version, "auto") != 0;
}

static bool looks_short(const kpar_cpu *cpu, const launch *l) {
  double seconds = l->program->seconds_for_one * (double)l->job->count;
  return seconds >= 0 && seconds < fork_threshold(cpu, l) && !forces_copies(cpu, l);
}

static int64_t reduce_while_short(kpar_cpu *cpu, launch *l) {
  double start = kpar_now(), seconds, max = 4 * fork_threshold(cpu, l);
  int64_t done = 0;
  do {
    int64_t end = kpar_min(8 * done + 1, l->tiling.blocks);
    reduce_blocks(l, done, end, 0);
    done = end;
    seconds = kpar_now() - start;
  } while (note_time(l, seconds, done) < max && done < l->tiling.blocks);
  kpar_fork_policy_note_alone(&cpu->fork_policy, seconds);
  return done;
}

// Runs blocks on this thread while the launch stays short, and returns how many: all of them, after a failure.
static int64_t run_while_short(kpar_cpu *cpu, launch *l) {
  if (l->is_brief) return reduce_while_short(cpu, l);
  volatile int64_t done = l->tiling.blocks;
  landing here;
  open_landing(&here, l);
  if (!setjmp(here.escape)) done = reduce_while_short(cpu, l);
  close_landing(&here, l);
  if (l->version->schedule.strip) KPAR_CPU_FINISH_STREAMING();
  return done;
}

// Until a launch forks, its one thread has all to itself that the host cannot see.
static void own_alone(unsigned *owned, const kpar_job *job) {
  if (owned) *owned = kpar_job_is_unseen(job) ? ~0U : 0;
}

static void open_copies(kpar_cpu *cpu, launch *l, kpar_copies *copies, int threads) {
  kpar_cpu_program *program = l->program;
  *copies = (kpar_copies){l->job, program->scatters, .memory = &cpu->copy_memory};
  if (!l->owned) return;
  if (program->scatters)
    kpar_copies_open(copies, forces_copies(cpu, l) ? NULL : &program->copy_trial, program->seconds_for_one, threads);
  *l->owned = copies->groups;
  if (copies->groups) l->slots = (const kpar_value **)(l->timings + threads);
}

// The copies are joined after a failure too, so the views hold what the iterations that ran have done.
static void run_share_on_copies(launch *l, const kpar_copies *copies, int64_t first, int thread, int threads) {
  double began = kpar_now();
  if (copies->groups) l->slots[thread] = kpar_copies_start(copies, thread);
  run_share(l, first, thread, threads);
  l->timings[thread].seconds = kpar_now() - began;
  if (!copies->groups) return;
#pragma omp barrier
  began = kpar_now();
  kpar_copies_join(copies, thread, threads);
  l->timings[thread].seconds += kpar_now() - began;
}

static void run_forked(kpar_cpu *cpu, launch *l, int64_t first, int threads) {
  kpar_traps traps;
  kpar_traps_restore(&l->job->traps); // a new thread inherits them, and may serve the host later
  int granted = kpar_cpu_secure_threads(cpu->space.runtime, threads);
  if (granted == 1) {
    kpar_traps_mask(&traps);
    run_blocks(l, first, l->tiling.blocks, 0);
    return;
  }
  kpar_copies copies;
  open_copies(cpu, l, &copies, granted);
  double start = kpar_now();
#pragma omp parallel num_threads(granted) private(traps)
  {
    kpar_traps_mask(&traps);
    int thread = omp_get_thread_num();
    run_share_on_copies(l, &copies, first, thread, omp_get_num_threads());
    if (thread == 0) granted = omp_get_num_threads();
    kpar_traps_restore(&traps);
  }
  kpar_traps_mask(&traps);
  double seconds = kpar_now() - start;
  note_time(l, kpar_fork_policy_note_fork(&cpu->fork_policy, seconds, l->timings, granted), l->tiling.blocks - first);
  l->cores = granted;
  kpar_copies_close(&copies, seconds, l->job->count);
}

static void reduce(kpar_cpu *cpu, launch *l, int threads) {
  int64_t done = threads > 1 && looks_short(cpu, l) ? run_while_short(cpu, l) : 0;
  if (threads == 1)
    run_blocks(l, 0, l->tiling.blocks, 0);
  else if (done < l->tiling.blocks)
    run_forked(cpu, l, done, threads);
  for (int64_t block = 0; l->program->join && !l->failure && block < l->tiling.blocks; block++)
    join(l, partial(l, 0), partial(l, 1 + block));
}

// In each round every thread upsweeps a block, and then runs it, still in its cache, from the join of all before it.
// A thread has four partial results: its totals in even and odd rounds, all that came before the round, and the block's
// start.
static void scan_share(launch *l, int thread, int threads, int64_t *stop) {
  const kpar_cpu_program *program = l->program;
  char *before = partial(l, 3 + 4 * thread), *running = partial(l, 4 + 4 * thread);
  program->start(before);
  for (int64_t first = 0, round = 0; first < l->tiling.blocks; first += threads, round++) {
    int64_t block = first + thread, last = l->tiling.blocks - 1;
    char *total = partial(l, 1 + 4 * thread + round % 2);
    program->start(total);
    if (block < last) run_block(l, program->upsweep, block, total, thread);
    if (thread == 0) stop[round % 2] = l->failure; // all must agree, or some would wait for ever
    if (threads > 1) {
#pragma omp barrier
    }
    if (stop[round % 2]) return;
    for (int other = 0; other < threads; other++) {
      if (other == thread) memcpy(running, before, program->result_bytes);
      join(l, before, partial(l, 1 + 4 * other + round % 2));
    }
    if (block <= last) run_block(l, l->version->run, block, running, thread);
    if (block == last) memcpy(partial(l, 0), running, program->result_bytes);
  }
}

static void scan(kpar_cpu *cpu, launch *l, int threads) {
  int64_t stop[2] = {0};
  if (threads == 1) {
    scan_share(l, 0, 1, stop);
    return;
  }
  if (l->owned) *l->owned = 0;
  l->cores = threads;
  kpar_traps_restore(&l->job->traps); // as in run_forked
  kpar_traps traps;
#pragma omp parallel num_threads(kpar_cpu_secure_threads(cpu->space.runtime, threads)) private(traps)
  {
    kpar_traps_mask(&traps);
    scan_share(l, omp_get_thread_num(), omp_get_num_threads(), stop);
    kpar_traps_restore(&traps);
  }
  kpar_traps_mask(&traps);
}

static size_t rounded(size_t bytes, size_t unit) { return (bytes + unit - 1) & ~(unit - 1); }

static bool find_memory(kpar_cpu *cpu, launch *l, int threads, kpar_error *error) {
  const size_t regions[] = {(size_t)l->job->scratch[0], (size_t)l->job->scratch[1], l->program->private_bytes};
  size_t bytes = 0;
  for (int r = 0; r < KPAR_CPU_REGIONS; r++) {
    l->region_offset[r] = bytes;
    bytes += rounded(regions[r], LINE);
  }
  l->thread_bytes = rounded(bytes, PAGE);
  l->partial_bytes = rounded(l->program->result_bytes, l->job->plan->kind == KPAR_LAUNCH_SCAN ? LINE : 8);
  int64_t partial_count = 1 + (l->job->plan->kind == KPAR_LAUNCH_SCAN ? 4 * (int64_t)threads : l->tiling.blocks);
  size_t timing_bytes = (size_t)threads * sizeof *l->timings + rounded((size_t)threads * sizeof(void *), LINE);
  size_t result_bytes = rounded(timing_bytes + (size_t)partial_count * l->partial_bytes, PAGE);
  bytes = result_bytes + (size_t)threads * l->thread_bytes;
  if (bytes > cpu->memory_bytes) {
    free(cpu->memory);
    cpu->memory = aligned_alloc(PAGE, bytes);
    cpu->memory_bytes = cpu->memory ? bytes : 0;
    if (!cpu->memory) return kpar_fail(error, "out of memory: %zu bytes of scratch for %d threads", bytes, threads);
  }
  l->timings = (kpar_cpu_timing *)cpu->memory;
  l->results = cpu->memory + timing_bytes;
  l->threads = cpu->memory + result_bytes;
  return true;
}

static bool finish(kpar_cpu *cpu, const launch *l, kpar_error *error) {
  int failure = atomic_load_explicit(&l->failure, memory_order_relaxed);
  if (!failure && l->program->store) l->program->store(partial(l, 0), l->job->results);
  if (cpu->memory_bytes > KEPT_BYTES) {
    free(cpu->memory);
    cpu->memory = NULL;
    cpu->memory_bytes = 0;
  }
  return !failure || report(l->job->plan, failure, error);
}

// The code that an interruption may jump out of. A caller has a guard of its own.
static kpar_text_segment code_of(kpar_cpu_program *program, const kpar_cpu_caller *caller, kpar_cpu_run *run) {
  if (caller) return (kpar_text_segment){0};
  if (!kpar_segment_holds(program->code, (uintptr_t)run)) program->code = kpar_segment_holding((uintptr_t)run);
  return program->code;
}

static bool is_small(const kpar_cpu_program *program, const kpar_job *job) {
  return job->plan->policy == KPAR_POLICY_RANGE && job->count > 0 &&
         job->count <= kpar_cpu_plain(program)->schedule.blocking.min_block && !job->plan->assertions &&
         program->result_bytes <= SMALL_RESULT_BYTES;
}

// One call and nothing else: what most small launches come to.
static void run_small(const kpar_cpu_program *program, const kpar_job *job, kpar_cpu_caller *caller) {
  _Alignas(LINE) char results[SMALL_RESULT_BYTES];
  kpar_box box;
  box.lo[0] = job->slots[KPAR_SLOT_LO].i64;
  box.hi[0] = job->slots[KPAR_SLOT_HI].i64;
  own_alone(program->owned, job);
  if (program->start) program->start(results);
  call(caller, kpar_cpu_plain(program)->run, job->slots, &box, results, NULL);
  if (program->store) program->store(results, job->results);
}

// A header's function may recurse.
static bool may_run_long(const kpar_plan *plan) {
  return plan->header_count > 0 || plan->root.effects.traits & (KPAR_TRAIT_LOOPS | KPAR_TRAIT_LIBRARY);
}

static bool run_small_guarded(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job, kpar_cpu_caller *caller,
                              kpar_error *error) {
  const atomic_bool *interrupted = &cpu->space.runtime->interrupted;
  landing here;
  here.guard = kpar_cpu_guard(job->plan, code_of(program, caller, kpar_cpu_plain(program)->run), interrupted, leave);
  here.guard.leave_overflowed = leave_overflowed;
  kpar_guard_open(&here.guard);
  here.failure = *interrupted ? INTERRUPTED : 0;
  if (!here.failure) {
    if (!setjmp(here.escape)) run_small(program, job, caller);
  }
  kpar_guard_close(&here.guard);
  return !here.failure || report(job->plan, here.failure, error);
}

// Zeroing the whole record would take a twentieth of a small launch.
static void open_launch(launch *l, kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                        kpar_cpu_caller *caller) {
  l->job = job;
  l->program = program;
  l->caller = caller;
  l->cores = 1;
  l->slots = NULL;
  l->interrupted = &cpu->space.runtime->interrupted;
  l->tiling.blocks = 0; // which an empty launch keeps
  atomic_init(&l->failure, 0);
  atomic_init(&l->taken, 0);
}

static unsigned *owned_of(const kpar_cpu_program *program, const kpar_cpu_version *version) {
  if (version == kpar_cpu_plain(program)) return program->owned;
  return program->owned ? kpar_module_symbol(version->module, "kp_owned") : NULL;
}

bool kpar_cpu_launch(kpar_cpu *cpu, kpar_cpu_program *program, kpar_job *job, kpar_cpu_caller *caller,
                     kpar_error *error) {
  if (is_small(program, job) && !kpar_cpu_forces_version(cpu->space.runtime)) {
    if (may_run_long(job->plan)) return run_small_guarded(cpu, program, job, caller, error);
    run_small(program, job, caller);
    return true;
  }
  launch l;
  open_launch(&l, cpu, program, job, caller);
  l.version = kpar_cpu_choose_version(cpu, program, job, &l.tiling, error);
  if (!l.version) return false;
  l.code = code_of(program, caller, l.version->run);
  l.owned = owned_of(program, l.version);
  own_alone(l.owned, job);
  l.is_brief =
      job->count <= BRIEF_COUNT && !l.version->schedule.strip && !may_run_long(job->plan) && !job->plan->assertions;
  int threads = l.tiling.blocks > 1 ? kpar_cpu_count_threads(&cpu->space) : 1;
  if (!find_memory(cpu, &l, threads, error)) return false;
  double began = program->is_timed ? kpar_now() : 0;
  if (program->start) program->start(partial(&l, 0));
  if (program->start && job->plan->kind == KPAR_LAUNCH_SCAN)
    scan(cpu, &l, threads);
  else
    reduce(cpu, &l, threads);
  if (!finish(cpu, &l, error)) return false;
  if (program->is_timed) kpar_tuner_note(program->tuner, job, kpar_now() - began, l.cores);
  return true;
}
