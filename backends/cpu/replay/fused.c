// Runs a segment's passes, replay after replay, under one fork.
#include "backends/cpu/replay/replay.h"
#include "backends/cpu/replay/team.h"
#include "backends/cpu/threads.h"
#include "core/graph/graph.h"

#include <omp.h>

enum { MAX_TESTS = 16, FORKING_ITERATIONS = 1 << 13, PAGE = 4096 };

// Only thread 0 writes this, while the others wait.
typedef struct {
  kpar_replay *replay;
  const kpar_pass *pass; // that all threads run next, or NULL at the end
  int64_t done, most;
  kpar_calculation_step tests[MAX_TESTS]; // the condition
  int test_count;
  void *flag; // or NULL
  bool has_failed;
  kpar_error *error;
  kpar_team team;
} run;

static bool fail(run *r, const kpar_graph_node *node) {
  kpar_graph_node_blame(node, r->error);
  r->has_failed = true;
  return false;
}

static bool calculate(run *r, const kpar_calculation_step *step) {
  return kpar_calculate(&step->node->calculation, (const void *const *)step->addresses, step->addresses[2], r->error) ||
         fail(r, step->node);
}

static bool begin_pass(run *r, const kpar_pass *pass) {
  for (const kpar_calculation_step *step = pass->before; step; step = step->next)
    if (!calculate(r, step)) return false;
  for (int m = 0; m < pass->count; m++)
    for (const struct kpar_cell_slot *each = pass->members[m]->cells, *end = each + pass->members[m]->cell_count;
         each < end; each++)
      memcpy(each->slot, each->cell, each->bytes);
  kpar_runtime *runtime = r->replay->cpu->space.runtime;
  if (pass->count) runtime->running = pass->members[0]->work.plan->nest;
  runtime->is_running_fused = pass->count > 1;
  return true;
}

static void store_results(const kpar_pass_member *member) {
  const kpar_cpu_work *work = &member->work;
  char *total = kpar_cpu_partial(work, member->is_small);
  if (!member->is_small) work->program->start(total);
  for (int64_t block = 0; !member->is_small && block < work->tiling.blocks; block++)
    work->program->join(total, kpar_cpu_partial(work, 1 + block));
  work->program->store(total, member->results);
}

static bool end_pass(run *r, const kpar_pass *pass) {
  for (int m = 0; m < pass->count; m++) {
    const kpar_pass_member *member = pass->members[m];
    // An interruption may have ended the pass between two blocks.
    int failure = *member->work.interrupted ? KPAR_CPU_INTERRUPTED : member->work.failure;
    if (failure) return kpar_cpu_report(member->work.plan, failure, r->error), fail(r, member->node);
    if (member->work.program->store) store_results(member);
  }
  return true;
}

static bool goes_on(run *r) {
  if (++r->done == r->most || r->replay->cpu->space.runtime->interrupted) return false;
  for (int t = 0; t < r->test_count; t++)
    if (!calculate(r, &r->tests[t])) return false;
  return !r->flag || *(const uint8_t *)r->flag;
}

// Ends a pass, if there is one, and does all that comes before the next that the threads share.
static const kpar_pass *advance(run *r, const kpar_pass *pass, int threads) {
  for (;;) {
    if (pass && (!end_pass(r, pass) || (!pass->next && !goes_on(r)))) return NULL;
    pass = pass && pass->next ? pass->next : r->replay->passes;
    if (!pass) __builtin_unreachable(); // for the analyser: a replay has a pass, if only an empty one
    if (!begin_pass(r, pass)) return NULL;
    if (threads > 1 && !pass->is_tiny) return pass;
    kpar_pass_run(pass, &r->team, 0, 1);
  }
}

static void find_seams(kpar_replay *replay, int threads) {
  for (kpar_pass *pass = replay->passes; pass && replay->threads != threads; pass = pass->next)
    kpar_pass_find_seams(pass, threads);
  replay->threads = threads;
}

static void run_thread(run *r, int thread, int threads) {
  for (const kpar_pass *pass = NULL;;) {
    if (kpar_team_gather(&r->team, thread, threads)) {
      if (!pass) find_seams(r->replay, threads);
      r->pass = advance(r, pass, threads);
    }
    kpar_team_release(&r->team, thread, threads);
    if (!(pass = r->pass)) return;
    kpar_pass_run(pass, &r->team, thread, threads);
  }
}

// Returns the seconds that the threads worked, together.
static double run_forked(run *r, int threads) {
  double start = kpar_now();
#pragma omp parallel num_threads(threads)
  {
    kpar_traps traps;
    kpar_traps_mask(&traps);
    int thread = omp_get_thread_num();
    r->team.waited[thread].seconds = 0;
    double began = kpar_now();
    run_thread(r, thread, omp_get_num_threads());
    r->team.waited[thread].seconds = kpar_now() - began - r->team.waited[thread].seconds;
    kpar_traps_restore(&traps);
  }
  double work = 0;
  for (int t = 0; t < r->replay->threads; t++) work += r->team.waited[t].seconds;
  kpar_fork_policy_note_work(&r->replay->cpu->fork_policy, kpar_now() - start, work);
  return work;
}

static double run_alone(run *r) {
  kpar_traps traps;
  double start = kpar_now();
  kpar_traps_mask(&traps);
  advance(r, NULL, 1);
  kpar_traps_restore(&traps);
  double seconds = kpar_now() - start;
  kpar_fork_policy_note_alone(&r->replay->cpu->fork_policy, seconds);
  return seconds;
}

static bool is_worth_a_fork(const kpar_replay *replay) {
  const kpar_pass *first = NULL;
  bool looks_long = false;
  for (const kpar_pass *pass = replay->passes; pass && (!first || !replay->work); pass = pass->next) {
    if (pass->is_tiny) continue;
    looks_long |= pass->is_heavy || pass->iterations >= FORKING_ITERATIONS;
    first = first ? first : pass;
  }
  if (!first || first->is_forced || !replay->work) return first && (first->is_forced || looks_long);
  double usual = first->members[0]->work.version->schedule.fork_seconds;
  return replay->work >= replay->forking_passes * kpar_fork_policy_threshold(&replay->cpu->fork_policy, usual);
}

static bool find_memory(run *r, int threads, kpar_error *error) {
  const kpar_replay *replay = r->replay;
  size_t timing_bytes = (size_t)threads * sizeof(kpar_cpu_timing);
  size_t shared_bytes = (size_t)kpar_round_up((int64_t)(timing_bytes + replay->result_bytes), PAGE);
  char *memory = kpar_cpu_reserve(replay->cpu, shared_bytes + (size_t)threads * replay->thread_bytes, threads, error);
  r->team.waited = (kpar_cpu_timing *)memory;
  for (const kpar_pass *pass = replay->passes; pass && memory; pass = pass->next)
    for (int m = 0; m < pass->count; m++) {
      kpar_cpu_work *work = &pass->members[m]->work;
      work->results = memory + timing_bytes + pass->members[m]->result_offset;
      work->threads = memory + shared_bytes;
      work->thread_bytes = replay->thread_bytes;
    }
  return memory;
}

// A condition that is more than a little arithmetic is left to core, which tests it before each replay.
static bool take_condition(run *r, const kpar_repetition *repetition, kpar_error *error) {
  kpar_graph_segment tests = kpar_graph_nodes(repetition->condition);
  for (int t = 0; t < tests.count; t++) {
    if (t == MAX_TESTS || tests.nodes[t]->kind != KPAR_GRAPH_CALCULATION) return r->most = 1, true;
    r->tests[t].node = tests.nodes[t];
    if (!kpar_graph_acquire_cells(tests.nodes[t], r->tests[t].addresses, error)) return false;
  }
  r->test_count = tests.count;
  return kpar_view_acquire(repetition->flag, NULL, KPAR_READ, &r->flag, error);
}

bool kpar_replay_fused(kpar_replay *replay, kpar_repetition *repetition, int64_t most, kpar_error *error) {
  kpar_runtime *runtime = replay->cpu->space.runtime;
  run r = {replay, .most = most, .error = error};
  if (!kpar_replay_acquire(replay, error) || (repetition->condition && !take_condition(&r, repetition, error)))
    return false;
  int threads = is_worth_a_fork(replay) ? kpar_cpu_count_threads(&replay->cpu->space) : 1;
  if (threads > 1) threads = kpar_cpu_secure_threads(runtime, threads);
  if (!find_memory(&r, threads, error)) return false;
  double work = threads > 1 ? run_forked(&r, threads) : run_alone(&r);
  kpar_cpu_trim(replay->cpu);
  runtime->running = NULL;
  runtime->is_running_fused = false;
  runtime->stats.launches += r.done * replay->launches;
  runtime->stats.passes += r.done * replay->traversals;
  repetition->done += r.done * replay->copies;
  if (r.done) replay->work = work / (double)r.done;
  return !r.has_failed;
}
