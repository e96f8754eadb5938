// Sizes a launch's grid and its memory. They depend on the GPU and the launch alone, so a reduction gives the same bits
// from run to run.
#include "backends/cuda/context.h"
#include "backends/cuda/launch.h"

enum {
  WAVES = 32,              // of blocks, in a launch whose blocks own no memory: enough to even out their work
  REDUCING_WAVES = 4,      // of teams that leave a part, and of a scan's blocks
  PARTS_PER_THREAD = 32,   // that the last block joins, unless one wave has more
  FIRST_SIGNALS = 3,       // the counts that come before KP_NODES
  MAX_LEAVES = 1 << 18,    // of a scan's tree, which more tiles use in laps
  SIMULATED_LEAVES = 1060, // so that a simulator reaches a second lap
  ARRAY_BYTES = 256 << 20,
  ITERATION_BYTES = 32,
  ALIGNMENT = 256
};

// No less than the size of kp_results, times how many of those a block needs, and its work items' carries.
static int64_t result_bytes_of(const kpar_gpu_program *program, int threads) {
  int64_t bytes = 0, carries = 0, copies = 1;
  KPAR_FOR_EACH_RESULT(reduction, program->plan) {
    for (int f = 0; f < reduction->field_count; f++)
      bytes += kpar_round_up(kpar_max(reduction->length, 1) * (int64_t)kpar_type_size(reduction->fields[f].type), 8);
    if (!kpar_gpu_is_in_workspace(reduction) || kpar_gpu_bins_of(&program->layout, reduction)) continue;
    copies = 1 + threads;
    if (kpar_reduction_sums_f32(reduction)) carries += kpar_carry_length(reduction) * threads;
  }
  return bytes * copies + carries * (int64_t)sizeof(double);
}

// A node of a scan's tree has a word for each four bytes of a value, which for a sum of f32 is twice as wide.
static int64_t signal_words_of(const kpar_plan *plan, const kpar_gpu_grid *g, int64_t leaves) {
  if (plan->kind != KPAR_LAUNCH_SCAN) return FIRST_SIGNALS + kpar_divide_up(g->blocks, KPAR_GPU_SQUAD);
  int64_t words = g->result_bytes / 4;
  KPAR_FOR_EACH_RESULT(reduction, plan) words += reduction->fields[0].type == KPAR_C64 ? 2 : 0;
  return FIRST_SIGNALS + (1 + leaves + leaves / 31) * words;
}

static int64_t bin_bytes_of(const kpar_gpu_layout *layout, const kpar_job *job) {
  int64_t bytes = layout->bin_bytes;
  for (int t = 0; t < layout->target_count; t++) {
    int64_t extent = job->slots[layout->targets[t]->slot + 1].i64,
            size = (int64_t)kpar_type_size(layout->targets[t]->type);
    if (extent <= layout->target_room / size) bytes += kpar_round_up(extent * size, 8);
  }
  return bytes;
}

// The blocks that the launch has work for. A range's work items take what the tiles leave, an index each.
static int64_t divide(const kpar_device *device, const kpar_gpu_layout *layout, kpar_job *job) {
  const kpar_plan *plan = job->plan;
  int64_t count = plan->policy == KPAR_POLICY_MDRANGE ? kpar_gpu_choose_tiles(device, layout, job) : job->count;
  job->slots[plan->slot_count + KPAR_GPU_SLOT_COUNT].i64 = count;
  if (plan->policy != KPAR_POLICY_RANGE) return count;
  int64_t items = (int64_t)layout->rounds * layout->run, tile = items * KPAR_GPU_BLOCK;
  if (plan->kind != KPAR_LAUNCH_SCAN)
    return kpar_max(count / tile, kpar_min(items, kpar_divide_up(count, KPAR_GPU_BLOCK)));
  // Alignment may add a tile.
  int64_t tiles = kpar_divide_up(count, tile);
  job->slots[KPAR_SLOT_TILE].i64 =
      kpar_min(tiles + 1, ((const kpar_gpu *)device)->simulator ? SIMULATED_LEAVES : MAX_LEAVES);
  return tiles;
}

static int64_t max_blocks(const kpar_device *device, const kpar_gpu_program *program, const kpar_job *job,
                          const kpar_gpu_grid *g, int64_t bin_bytes) {
  const kpar_plan *plan = job->plan;
  int64_t max =
      kpar_gpu_resident_blocks(device, g->threads, program->main->registers, kpar_max(job->scratch[0], bin_bytes));
  if (g->scratch_bytes)
    max = kpar_min(max, (int64_t)(device->memory_bytes / 8) / g->scratch_bytes);
  else if (!g->result_bytes && !bin_bytes)
    max *= WAVES;
  else if (plan->policy >= KPAR_POLICY_TEAM || plan->kind == KPAR_LAUNCH_SCAN)
    max = kpar_max(max, kpar_min(max * REDUCING_WAVES, (int64_t)g->threads * PARTS_PER_THREAD));
  if (g->result_bytes) max = kpar_min(max, ARRAY_BYTES / g->result_bytes);
  // A block clears and joins its copies of arrays, which must not outweigh its iterations.
  int64_t copied = kpar_max(g->result_bytes, bin_bytes);
  if (plan->policy < KPAR_POLICY_TEAM && copied > (int64_t)g->threads * ITERATION_BYTES)
    max = kpar_min(max, kpar_max(device->multiprocessors, job->count / (copied / ITERATION_BYTES)));
  return max;
}

kpar_gpu_grid kpar_gpu_choose_grid(const kpar_device *device, const kpar_gpu_program *program, kpar_job *job) {
  const kpar_plan *plan = job->plan;
  int64_t work = divide(device, &program->layout, job), bin_bytes = bin_bytes_of(&program->layout, job);
  kpar_gpu_grid g = {.threads = kpar_gpu_threads(plan), .scratch_bytes = kpar_round_up(job->scratch[1], ALIGNMENT)};
  g.result_bytes = result_bytes_of(program, g.threads);
  if (plan->policy >= KPAR_POLICY_TEAM || g.result_bytes || bin_bytes)
    g.shared_bytes = KPAR_GPU_EXCHANGE_BYTES + kpar_max(job->scratch[0], bin_bytes); // a kernel uses only one
  g.blocks = kpar_max(1, kpar_min(work, max_blocks(device, program, job, &g, bin_bytes)));
  if (g.result_bytes)
    g.signal_bytes = signal_words_of(plan, &g, job->slots[KPAR_SLOT_TILE].i64) * (int64_t)sizeof(uint64_t);
  return g;
}
