// Runs a launch's blocks, on the calling thread or on OpenMP's, and joins their results in order.
#include "backends/cpu/blocks.h"
#include "backends/cpu/threads.h"
#include "backends/cpu/tuner/tuner.h"

#include <omp.h>

enum { LINE = 64, PAGE = 4096 };

typedef kpar_cpu_work launch;

static void run_share(launch *l, int64_t first, int thread, int threads) {
  int64_t blocks = l->tiling.blocks, left = blocks - first;
  if (!l->job->policy->dynamic) {
    kpar_cpu_run_blocks(l, first + left * thread / threads, first + left * (thread + 1) / threads, thread);
    return;
  }
  int64_t batch = kpar_min(blocks, kpar_max(1, l->job->policy->chunk / kpar_divide_up(l->job->count, blocks)));
  for (int64_t from; (from = first + atomic_fetch_add_explicit(&l->taken, batch, memory_order_relaxed)) < blocks;)
    kpar_cpu_run_blocks(l, from, kpar_min(from + batch, blocks), thread);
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
    kpar_cpu_reduce_blocks(l, done, end, 0);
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
  kpar_cpu_landing here;
  kpar_cpu_open_landing(&here, l);
  if (!setjmp(here.escape)) done = reduce_while_short(cpu, l);
  kpar_cpu_close_landing(&here, l);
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
  if (copies->groups) l->thread_slots = (const kpar_value **)(l->timings + threads);
}

// The copies are joined after a failure too, so the views hold what the iterations that ran have done.
static void run_share_on_copies(launch *l, const kpar_copies *copies, int64_t first, int thread, int threads) {
  double began = kpar_now();
  if (copies->groups) l->thread_slots[thread] = kpar_copies_start(copies, thread);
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
    kpar_cpu_run_blocks(l, first, l->tiling.blocks, 0);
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
    kpar_cpu_run_blocks(l, 0, l->tiling.blocks, 0);
  else if (done < l->tiling.blocks)
    run_forked(cpu, l, done, threads);
  for (int64_t block = 0; l->program->join && !l->failure && block < l->tiling.blocks; block++)
    kpar_cpu_join(l, kpar_cpu_partial(l, 0), kpar_cpu_partial(l, 1 + block));
}

// In each round every thread upsweeps a block, and then runs it, still in its cache, from the join of all before it.
// A thread has four partial results: its totals in even and odd rounds, all that came before the round, and the block's
// start.
static void scan_share(launch *l, int thread, int threads, int64_t *stop) {
  const kpar_cpu_program *program = l->program;
  char *before = kpar_cpu_partial(l, 3 + 4 * thread), *running = kpar_cpu_partial(l, 4 + 4 * thread);
  program->start(before);
  for (int64_t first = 0, round = 0; first < l->tiling.blocks; first += threads, round++) {
    int64_t block = first + thread, last = l->tiling.blocks - 1;
    char *total = kpar_cpu_partial(l, 1 + 4 * thread + round % 2);
    program->start(total);
    if (block < last) kpar_cpu_run_block(l, program->upsweep, block, total, thread);
    if (thread == 0) stop[round % 2] = l->failure; // all must agree, or some would wait for ever
    if (threads > 1) {
#pragma omp barrier
    }
    if (stop[round % 2]) return;
    for (int other = 0; other < threads; other++) {
      if (other == thread) memcpy(running, before, program->result_bytes);
      kpar_cpu_join(l, before, kpar_cpu_partial(l, 1 + 4 * other + round % 2));
    }
    if (block <= last) kpar_cpu_run_block(l, l->version->run, block, running, thread);
    if (block == last) memcpy(kpar_cpu_partial(l, 0), running, program->result_bytes);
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
  kpar_cpu_lay_out_regions(l, l->job->scratch);
  l->partial_bytes = rounded(l->program->result_bytes, l->job->plan->kind == KPAR_LAUNCH_SCAN ? LINE : 8);
  int64_t partial_count = 1 + (l->job->plan->kind == KPAR_LAUNCH_SCAN ? 4 * (int64_t)threads : l->tiling.blocks);
  size_t timing_bytes = (size_t)threads * sizeof *l->timings + rounded((size_t)threads * sizeof(void *), LINE);
  size_t result_bytes = rounded(timing_bytes + (size_t)partial_count * l->partial_bytes, PAGE);
  size_t bytes = result_bytes + (size_t)threads * l->thread_bytes;
  if (!kpar_cpu_reserve(cpu, bytes, threads, error)) return false;
  l->timings = (kpar_cpu_timing *)cpu->memory;
  l->results = cpu->memory + timing_bytes;
  l->threads = cpu->memory + result_bytes;
  return true;
}

static bool finish(kpar_cpu *cpu, const launch *l, kpar_error *error) {
  int failure = atomic_load_explicit(&l->failure, memory_order_relaxed);
  if (!failure && l->program->store) l->program->store(kpar_cpu_partial(l, 0), l->job->results);
  kpar_cpu_trim(cpu);
  return !failure || kpar_cpu_report(l->job->plan, failure, error);
}

// One call and nothing else: what most small launches come to.
static void run_small(const kpar_cpu_program *program, const kpar_job *job, kpar_cpu_caller *caller) {
  _Alignas(LINE) char results[KPAR_CPU_SMALL_RESULT_BYTES];
  kpar_box box;
  box.lo[0] = job->slots[KPAR_SLOT_LO].i64;
  box.hi[0] = job->slots[KPAR_SLOT_HI].i64;
  own_alone(program->owned, job);
  if (program->start) program->start(results);
  kpar_cpu_call(caller, kpar_cpu_plain(program)->run, job->slots, &box, results, NULL);
  if (program->store) program->store(results, job->results);
}

static bool run_small_guarded(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job, kpar_cpu_caller *caller,
                              kpar_error *error) {
  const atomic_bool *interrupted = &cpu->space.runtime->interrupted;
  kpar_cpu_landing here;
  kpar_cpu_guard_landing(&here, job->plan, kpar_cpu_code_of(program, caller, kpar_cpu_plain(program)->run),
                         interrupted);
  here.failure = *interrupted ? KPAR_CPU_INTERRUPTED : 0;
  if (!here.failure) {
    if (!setjmp(here.escape)) run_small(program, job, caller);
  }
  kpar_guard_close(&here.guard);
  return !here.failure || kpar_cpu_report(job->plan, here.failure, error);
}

// Zeroing the whole record would take a twentieth of a small launch.
static void open_launch(launch *l, kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                        kpar_cpu_caller *caller) {
  l->job = job;
  l->program = program;
  l->caller = caller;
  l->cores = 1;
  l->plan = job->plan;
  l->slots = job->slots;
  l->thread_slots = NULL;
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
  if (kpar_cpu_is_small(program, job) && !kpar_cpu_forces_version(cpu->space.runtime)) {
    if (kpar_cpu_may_run_long(job->plan)) return run_small_guarded(cpu, program, job, caller, error);
    run_small(program, job, caller);
    return true;
  }
  launch l;
  open_launch(&l, cpu, program, job, caller);
  l.version = kpar_cpu_choose_version(cpu, program, job, &l.tiling, error);
  if (!l.version) return false;
  l.code = kpar_cpu_code_of(program, caller, l.version->run);
  l.owned = owned_of(program, l.version);
  own_alone(l.owned, job);
  l.is_brief = kpar_cpu_is_brief(job->plan, job->count, l.version);
  int threads = l.tiling.blocks > 1 ? kpar_cpu_count_threads(&cpu->space) : 1;
  if (!find_memory(cpu, &l, threads, error)) return false;
  double began = program->is_timed ? kpar_now() : 0;
  if (program->start) program->start(kpar_cpu_partial(&l, 0));
  if (program->start && job->plan->kind == KPAR_LAUNCH_SCAN)
    scan(cpu, &l, threads);
  else
    reduce(cpu, &l, threads);
  if (!finish(cpu, &l, error)) return false;
  if (program->is_timed) kpar_tuner_note(program->tuner, job, kpar_now() - began, l.cores);
  return true;
}
