// Runs a replay. The host waits only between batches of replays, to look for an interruption, and for a failure where
// there may be one.
#include "backends/cuda/replay/replay.h"

static const double BATCH_SECONDS = 0.01;
enum { GROWTH = 4, MAX_BATCH = 1 << 16, SIMULATED_BATCH = 64 };

// A graph's kernel may be a second copy of the launch's, which must then have no variables of its own.
static const char *refuses(const kpar_space *space, const kpar_graph_node *node) {
  if (space->missing[0]) return "there is no GPU";
  if (node->kind == KPAR_GRAPH_CALCULATION) return kpar_gpu_refuses_calculation(node);
  if (node->kind != KPAR_GRAPH_LAUNCH) return node->barrier;
  const kpar_plan *plan = kpar_kept_variant(node->launch)->plan;
  if (plan->has_opaque || plan->root.effects.traits & (KPAR_TRAIT_OPAQUE | KPAR_TRAIT_STATE)) return node->barrier;
  for (const kpar_footprint *cell = node->footprints; cell < node->footprints + node->footprint_count; cell++)
    for (int f = 0; f < node->footprint_count && cell->when == KPAR_TOUCHED_BEFORE; f++)
      if (node->footprints[f].when == KPAR_TOUCHED_DURING && kpar_footprints_conflict(cell, &node->footprints[f]))
        return "it writes a cell that it reads";
  return NULL;
}

static kpar_space *space_of(const kpar_replay *replay) { return &replay->gpu->device.space; }

static void point(kpar_replay *replay, kpar_value *slot, const void *address) {
  replay->has_moved |= slot->pointer != address;
  slot->pointer = (void *)address;
}

static bool point_at_view(kpar_replay *replay, kpar_value *slot, const kpar_view *view, bool writes,
                          kpar_error *error) {
  void *data;
  if (!kpar_view_acquire(view, space_of(replay), writes ? KPAR_WRITE : KPAR_READ, &data, error)) return false;
  point(replay, slot, data);
  return true;
}

static bool acquire_cells(kpar_replay *replay, kpar_gpu_member *member, kpar_error *error) {
  for (int o = 0; o < 3; o++) {
    const kpar_view *cell = o == 2 ? &member->node->target : &member->node->cells[o];
    if (cell->buffer && !point_at_view(replay, member->slots + kpar_gpu_slot_of_cell(o), cell, o == 2, error))
      return false;
  }
  return true;
}

static bool acquire_launch(kpar_replay *replay, kpar_gpu_member *member, kpar_error *error) {
  kpar_launch launch; // not zeroed, for speed
  kpar_launch_recall(&launch, member->node->launch);
  const kpar_plan *plan = launch.job.plan;
  for (const kpar_symbol *symbol = plan->arguments; symbol; symbol = symbol->next) {
    bool is_view = symbol->kind == KPAR_SYMBOL_VIEW && symbol->is_accessed;
    const kpar_view *view =
        is_view ? kpar_bound(&launch.bindings, symbol->name)->view : kpar_bound_cell(&launch.bindings, symbol);
    if (view && !point_at_view(replay, member->slots + symbol->slot, view, is_view && symbol->is_written, error))
      return false;
  }
  launch.job.into = 0;
  if (!kpar_launch_aim_into(&launch, error)) return false;
  kpar_value *slots = member->slots + plan->slot_count;
  for (int r = 0; r < plan->result_count; r++) point(replay, slots + KPAR_GPU_SLOT_RESULTS + r, launch.job.results[r]);
  char *signals = replay->regions[KPAR_GPU_SIGNALS].memory, *workspace = replay->regions[member->region].memory;
  kpar_gpu_place_workspace(slots, &member->grid, workspace ? workspace + member->workspace_at : NULL,
                           signals + member->signals_at);
  slots[KPAR_GPU_SLOT_RECORD].pointer = signals;
  slots[KPAR_GPU_SLOT_KERNEL].pointer = slots[KPAR_GPU_SLOT_LAUNCH].pointer = (void *)member->node;
  return true;
}

static bool allocate(kpar_replay *replay, kpar_error *error) {
  for (int r = 0; r < KPAR_GPU_REGIONS; r++)
    if (replay->regions[r].bytes && !replay->regions[r].memory &&
        !(replay->regions[r].memory = kpar_device_memory.alloc(space_of(replay), replay->regions[r].bytes, error)))
      return false;
  return true;
}

static bool acquire(kpar_replay *replay, kpar_error *error) {
  KPAR_FOR_EACH_KERNEL(kernel, replay)
  for (int m = 0; m < kernel->count; m++)
    if (!(kernel->calculates ? acquire_cells : acquire_launch)(replay, kernel->members[m], error))
      return kpar_graph_node_blame(kernel->members[m]->node, error), false;
  if (replay->has_moved) kpar_gpu_forget_executables(replay);
  replay->has_moved = false;
  uint64_t faults = kpar_context_faults(replay->gpu);
  if (replay->is_clear && replay->faults == faults) return true;
  replay->faults = faults;
  return replay->is_clear = kpar_device_memory.fill(space_of(replay), replay->regions[KPAR_GPU_SIGNALS].memory, KPAR_U8,
                                                    (kpar_value){0}, replay->regions[KPAR_GPU_SIGNALS].bytes, error);
}

// Arithmetic alone is quickest where its cells are.
static bool is_on_host(const kpar_replay *replay) {
  for (int n = 0; n < replay->segment.count; n++) {
    const kpar_graph_node *node = replay->segment.nodes[n];
    if (node->kind == KPAR_GRAPH_LAUNCH) return !replay->kernels;
    for (int f = 0; f < node->footprint_count; f++)
      if (!kpar_buffer_on_host(node->footprints[f].view.buffer)) return false;
  }
  return true;
}

static bool run_nodes(const kpar_replay *replay, kpar_repetition *repetition, kpar_error *error) {
  for (int n = 0; n < replay->segment.count; n++)
    if (!kpar_graph_node_run(replay->segment.nodes[n], NULL, error)) return false;
  repetition->done++;
  return true;
}

// Whether the GPU can test the condition itself. It tests once more than it must, so that may not fail.
static bool can_loop(const kpar_replay *replay, const kpar_repetition *repetition, kpar_replay **tests) {
  if (!repetition->condition || replay->cannot_loop || !replay->gpu->driver.graph_add_node ||
      kpar_replay_is_forced(space_of(replay)->runtime, "flag"))
    return false;
  const kpar_text *parts = &repetition->condition->parts;
  *tests = parts->length == sizeof(kpar_graph_part) ? ((const kpar_graph_part *)parts->data)->replay : NULL;
  return *tests ? !(*tests)->obstacle && !(*tests)->may_fail : !parts->length;
}

static bool start(kpar_gpu *gpu, kpar_cu_executable executable, int64_t times, kpar_error *error) {
  if (!kpar_context_enter(gpu, error)) return false;
  kpar_cu_result result = KPAR_CUDA_SUCCESS;
  while (times-- > 0 && !result) {
    result = gpu->driver.graph_launch(executable, gpu->device.space.stream);
    if (kpar_context_makes_room(gpu, result)) result = gpu->driver.graph_launch(executable, gpu->device.space.stream);
  }
  bool started = kpar_context_check(gpu, result, "launch a CUDA graph", error);
  kpar_context_leave(gpu);
  return started;
}

// Nothing has run since a calculation failed, so the host meets the same failure, and has the words for it.
static bool read_record(kpar_replay *replay, kpar_gpu_record *record, kpar_error *error) {
  if (!kpar_device_memory.copy(space_of(replay), record, replay->regions[KPAR_GPU_SIGNALS].memory, sizeof *record,
                               KPAR_TO_HOST, error))
    return false;
  const kpar_graph_node *node = record->failed;
  if (!node) return replay->is_clear = true;
  if (node->kind == KPAR_GRAPH_LAUNCH)
    kpar_plan_report_assertion(kpar_kept_variant(node->launch)->plan, (int)record->assertion, error);
  else if (kpar_graph_node_run(node, NULL, error))
    kpar_error_set(error, "a calculation failed on the GPU");
  else
    return false;
  kpar_graph_node_blame(node, error);
  return false;
}

// A simulator notices an interruption by itself, and its order must not depend on a clock.
static void adapt_batch(kpar_replay *replay, double seconds) {
  if (replay->gpu->simulator ? replay->batch < SIMULATED_BATCH : seconds < BATCH_SECONDS && replay->batch < MAX_BATCH)
    replay->batch *= GROWTH;
  else if (!replay->gpu->simulator && seconds > 2 * GROWTH * BATCH_SECONDS)
    replay->batch = kpar_max(1, replay->batch / GROWTH);
}

static void count(const kpar_replay *replay, int64_t times) {
  kpar_stats *stats = &space_of(replay)->runtime->stats;
  stats->launches += times * replay->launches;
  stats->passes += times * replay->passes;
}

static bool run_batch(kpar_replay *replay, kpar_repetition *repetition, bool loops, kpar_error *error) {
  kpar_space *space = space_of(replay);
  int64_t left = repetition->most - repetition->done;
  int64_t times = repetition->condition && !loops ? 1 : kpar_min(left, replay->batch);
  kpar_gpu_record record = {0}, *on_device = (kpar_gpu_record *)replay->regions[KPAR_GPU_SIGNALS].memory;
  bool reads = loops || replay->may_fail, waits = reads || (!repetition->condition && times < left);
  double began = kpar_now();
  replay->is_clear = !reads;
  if (loops && !kpar_device_memory.fill(space, &on_device->rounds_left, KPAR_U32, (kpar_value){.u32 = (uint32_t)times},
                                        1, error))
    return false;
  if (!start(replay->gpu, loops ? replay->loop : replay->once, loops ? 1 : times, error) ||
      (waits && !(reads ? read_record(replay, &record, error) : kpar_gpu_fence(space, error))))
    return false;
  if (loops) times -= record.rounds_left;
  if (waits && times == replay->batch) adapt_batch(replay, kpar_now() - began);
  repetition->done += times;
  count(replay, times);
  if (loops && replay->partner) count(replay->partner, times - 1); // core makes the last test again
  return true;
}

static bool run(kpar_replay *replay, kpar_repetition *repetition, kpar_error *error) {
  if (replay->obstacle || is_on_host(replay)) return run_nodes(replay, repetition, error);
  if (!allocate(replay, error)) return kpar_gpu_replay_fall_back(replay, error) && run_nodes(replay, repetition, error);
  if (!acquire(replay, error)) return false;
  kpar_replay *tests = NULL;
  if (can_loop(replay, repetition, &tests)) {
    void *flag;
    if ((tests && !(allocate(tests, error) && acquire(tests, error))) ||
        !kpar_view_acquire(repetition->flag, space_of(replay), KPAR_READ, &flag, error))
      return false;
    if (kpar_gpu_instantiate_loop(replay, tests, flag, error)) return run_batch(replay, repetition, true, error);
    if (!(replay->cannot_loop = kpar_gpu_replay_gives_way(replay, error))) return false;
  }
  return kpar_gpu_instantiate(replay, error) && run_batch(replay, repetition, false, error);
}

const kpar_replayer kpar_cuda_replayer = {refuses, kpar_gpu_replay_prepare, run, kpar_gpu_replay_explain,
                                          kpar_gpu_replay_release};
