// The CPU's replayer. It times the fused order against the launches one by one, and keeps to the faster.
#include "backends/cpu/replay/replay.h"

#include "backends/cpu/tuner/tuner.h"

#include <math.h>

static const double BATCH_SECONDS = 1e-3;   // under one fork
static const double WARM_SECONDS = 2e-3;    // a shorter replay is timed on its second turn, with its data in place
static const double TRIAL_SECONDS = 100e-6; // that a trial is taken to cost at least
static const double MARGIN = 0.95;
enum { PATIENCE = 24, TUNING_PATIENCE = 3 }; // the time between trials, over that of one

static const char *refuses(const kpar_space *space, const kpar_graph_node *node) {
  (void)space;
  if (node->barrier || node->kind != KPAR_GRAPH_LAUNCH) return node->barrier;
  const kpar_variant *variant = kpar_kept_variant(node->launch);
  if (variant->plan->kind == KPAR_LAUNCH_SCAN) return "it is a scan";
  if (variant->plan->root.effects.traits & KPAR_TRAIT_ATOMIC || ((kpar_cpu_program *)variant->program)->owned)
    return "it scatters with atomics";
  return kpar_kept_policy(node->launch)->dynamic ? "its schedule is dynamic" : NULL;
}

static kpar_replay *prepare(kpar_space *space, kpar_graph_segment segment, kpar_error *error) {
  return kpar_replay_create((kpar_cpu *)space, segment, 1, error);
}

static bool run_unfused(kpar_replay *replay, kpar_repetition *repetition, kpar_error *error) {
  kpar_order_trial *trial = &replay->trial;
  trial->is_tuning = false;
  for (int n = 0; n < replay->segment.count; n++) {
    const kpar_graph_node *node = replay->segment.nodes[n];
    if (node->kind == KPAR_GRAPH_LAUNCH && trial->unseen)
      trial->is_tuning |= kpar_tuner_catch_up(((kpar_cpu_program *)kpar_kept_variant(node->launch)->program)->tuner,
                                              kpar_kept_count(node->launch), trial->unseen);
    if (!kpar_graph_node_run(node, NULL, error)) return false;
  }
  trial->unseen = 0;
  repetition->done++;
  return true;
}

static int turns_in_trial(const kpar_order_trial *trial) {
  return trial->seconds[trial->prefers_unfused] < WARM_SECONDS ? 2 : 1;
}

static bool is_due(const kpar_order_trial *trial) {
  double cost = fmax(turns_in_trial(trial) * fmax(trial->seconds[0], trial->seconds[1]), TRIAL_SECONDS);
  return trial->since_trial >= cost * (trial->is_tuning ? TUNING_PATIENCE : PATIENCE);
}

// The time of the usual order falls at once and rises slowly, so that one accident does not change it.
static void note_time(kpar_order_trial *trial, bool was_unfused, double seconds, int64_t replays) {
  double each = seconds / (double)replays, *known = &trial->seconds[was_unfused];
  bool is_turn = was_unfused != trial->prefers_unfused;
  *known = is_turn || !*known || each < *known ? each : *known + (each - *known) / 4;
  if (!was_unfused) trial->unseen += replays;
  trial->since_trial = is_turn ? 0 : trial->since_trial + seconds;
  if (is_turn && --trial->turns_left == 0 && each < (was_unfused ? MARGIN : 1) * trial->seconds[!was_unfused])
    trial->prefers_unfused = was_unfused;
  if (!is_turn && is_due(trial)) trial->turns_left = turns_in_trial(trial);
}

static bool run_fused(kpar_replay *replay, kpar_repetition *repetition, kpar_error *error) {
  const kpar_order_trial *trial = &replay->trial;
  int64_t left = repetition->most - repetition->done;
  kpar_replay *chosen = repetition->condition ? replay : kpar_replay_unrolled(replay, left, error);
  double fitting = trial->seconds[0] && !trial->turns_left ? BATCH_SECONDS / trial->seconds[0] : 0;
  if (!chosen ||
      !kpar_replay_fused(chosen, repetition, kpar_max(1, kpar_min(left, 1 + (int64_t)fitting) / chosen->copies), error))
    return false;
  replay->work = chosen->work / chosen->copies;
  return true;
}

static bool run(kpar_replay *replay, kpar_repetition *repetition, kpar_error *error) {
  const kpar_runtime *runtime = replay->cpu->space.runtime;
  kpar_order_trial *trial = &replay->trial;
  bool measures = kpar_cpu_may_tune(runtime) && !runtime->settings[KPAR_SETTING_TEST_REPLAY];
  if (kpar_replay_is_forced(runtime, "turns"))
    trial->prefers_unfused ^= true;
  else if (!measures)
    trial->prefers_unfused = false;
  if (!measures) trial->turns_left = 0;
  bool is_unfused = trial->prefers_unfused != (trial->turns_left > 0);
  int64_t before = repetition->done;
  double start = kpar_now();
  if (!(is_unfused ? run_unfused : run_fused)(replay, repetition, error)) return false;
  // The first replay compiles, and touches pages for the first time.
  if (replay->has_run) note_time(trial, is_unfused, kpar_now() - start, repetition->done - before);
  replay->has_run = true;
  return true;
}

const kpar_replayer kpar_cpu_replayer = {refuses, prepare, run, kpar_replay_explain, kpar_replay_release};
