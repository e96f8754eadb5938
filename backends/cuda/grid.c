// Sizes a launch's grid and its memory. They depend on the GPU and the launch alone, so a reduction gives the same bits
// from run to run.
#include "backends/cuda/launch.h"

enum {
  WAVES = 32,            // of blocks, in a launch whose blocks own no memory: enough to even out their work
  REDUCING_WAVES = 4,    // of teams that leave a part, and of a scan's blocks
  PARTS_PER_THREAD = 32, // that the last block joins, unless one wave has more
  FIRST_SIGNALS = 2,     // the counts of finished blocks and of tickets
  ARRAY_BYTES = 256 << 20,
  ITERATION_BYTES = 32,
  ALIGNMENT = 256
};

// No less than the size of kp_results, times how many of those a block needs, and its work items' carries.
static int64_t result_bytes_of(const kpar_plan *plan, int threads) {
  int64_t bytes = 0, carries = 0, copies = 1;
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next) {
    for (int f = 0; f < reduction->field_count; f++)
      bytes += kpar_round_up(kpar_max(reduction->length, 1) * (int64_t)kpar_type_size(reduction->fields[f].type), 8);
    if (!kpar_gpu_is_in_workspace(reduction)) continue;
    copies = 1 + threads;
    if (kpar_reduction_sums_f32(reduction)) carries += kpar_carry_length(reduction) * threads;
  }
  return bytes * copies + carries * (int64_t)sizeof(double);
}

// A node of a scan's tree has a word for each four bytes of a value, which for a sum of f32 is twice as wide.
static int64_t signal_bytes_of(const kpar_plan *plan, int64_t result_bytes, int64_t tiles) {
  if (plan->kind == KPAR_LAUNCH_FOR) return 0;
  int64_t words = plan->kind == KPAR_LAUNCH_SCAN ? result_bytes / 4 : 0;
  KPAR_FOR_EACH_RESULT(reduction, plan) words += reduction->scans && reduction->fields[0].type == KPAR_C64 ? 2 : 0;
  return (FIRST_SIGNALS + kpar_min(tiles + tiles / 31, INT64_C(1) << 48) * words) * (int64_t)sizeof(uint64_t);
}

kpar_gpu_grid kpar_gpu_choose_grid(const kpar_device *device, const kpar_gpu_program *program, kpar_job *job) {
  const kpar_plan *plan = job->plan;
  int64_t count = plan->policy == KPAR_POLICY_MDRANGE ? kpar_gpu_choose_tiles(device, job) : job->count;
  job->slots[plan->slot_count + KPAR_GPU_SLOT_COUNT].i64 = count;
  if (plan->kind == KPAR_LAUNCH_SCAN)
    count = job->slots[KPAR_SLOT_TILE].i64 =
        kpar_max(1, kpar_divide_up(count, (int64_t)KPAR_GPU_BLOCK * program->layout.rounds));
  kpar_gpu_grid g = {.threads = kpar_gpu_threads(plan), .scratch_bytes = kpar_round_up(job->scratch[1], ALIGNMENT)};
  if (plan->policy >= KPAR_POLICY_TEAM || plan->kind != KPAR_LAUNCH_FOR)
    g.shared_bytes = KPAR_GPU_EXCHANGE_BYTES + job->scratch[0];
  g.result_bytes = result_bytes_of(plan, g.threads);
  int64_t max = kpar_gpu_resident_blocks(device, g.threads, program->main->registers, job->scratch[0]);
  if (g.scratch_bytes)
    max = kpar_min(max, (int64_t)(device->memory_bytes / 8) / g.scratch_bytes);
  else if (!g.result_bytes)
    max *= WAVES;
  else if (plan->policy >= KPAR_POLICY_TEAM || plan->kind == KPAR_LAUNCH_SCAN)
    max = kpar_max(max, kpar_min(max * REDUCING_WAVES, (int64_t)g.threads * PARTS_PER_THREAD));
  if (g.result_bytes) max = kpar_min(max, ARRAY_BYTES / g.result_bytes);
  g.signal_bytes = signal_bytes_of(plan, g.result_bytes, count);
  // Each thread clears and joins its own copy of a large array, which must not outweigh its iterations.
  if (plan->policy == KPAR_POLICY_RANGE && g.result_bytes > (int64_t)g.threads * ITERATION_BYTES)
    max = kpar_min(max, kpar_max(device->multiprocessors, count / (g.result_bytes / ITERATION_BYTES)));
  if (plan->policy == KPAR_POLICY_RANGE && plan->kind != KPAR_LAUNCH_SCAN)
    count = kpar_divide_up(count, (int64_t)g.threads * (g.result_bytes ? kpar_gpu_batch(plan) : 1));
  g.blocks = kpar_max(1, kpar_min(count, max));
  return g;
}
