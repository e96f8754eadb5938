// Ranges over a team's threads and lanes. Iterations are distributed cyclically, so that neighbours touch neighbours.
// They are counted from 0, since an index that steps past the end of its range may overflow.
#include "backends/gpu/emit.h"

// How a range is distributed: this work item's position, the positions in all, and the scan across them.
typedef struct {
  const char *position;
  int width;
  const char *scan;
  kpar_gpu_group inside;
} kpar_gpu_distribution;

static const char *length_of(kpar_emitter *out, const kpar_step *loop, int d) {
  return kpar_format(out, "kp_length(kp_lo%d_%d, kp_hi%d_%d)", loop->id, d, loop->id, d);
}

// The lanes of a thread that starts no vector loop have nothing to do, and nothing to be told on the way.
static bool uses_one_lane(const kpar_step *loop, const kpar_gpu_distribution *distribution) {
  return distribution->inside.kind == KPAR_GPU_GROUP_LANES && !kpar_has_cooperation(loop);
}

static void emit_distributed(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_distribution *distribution,
                             bool is_final) {
  if (!uses_one_lane(loop, distribution)) {
    kpar_gpu_emit_iteration(gpu, loop, distribution->inside, is_final);
    return;
  }
  kpar_emit_line(&gpu->out, "if (kp_lane == 0) {");
  kpar_gpu_emit_iteration(gpu, loop, (kpar_gpu_group){.kind = KPAR_GPU_GROUP_ONE}, is_final);
  kpar_emit_line(&gpu->out, "}");
}

static void emit_run(kpar_emitter *out, const kpar_step *loop, const void *distribution, bool is_final) {
  emit_distributed((kpar_gpu_emitter *)out, loop, distribution, is_final);
}

// Left alone, the compiler unrolls such a loop 16 times, and spills registers for rounds that short rows never reach.
static bool is_light_and_ragged(const kpar_plan *plan, const kpar_step *loop) {
  if (!plan->ragged_lanes || loop->over != KPAR_OVER_LANES || loop->width < INT64_MAX) return false;
  for (const kpar_step *inner = loop->body; inner; inner = inner->next)
    if (inner->effects.traits & (KPAR_TRAIT_LOOPS | KPAR_TRAIT_MATH | KPAR_TRAIT_ORDERED)) return false;
  return true;
}

// Opens a block in which `number` takes this work item's values. Where the number of rounds is known, the loop shows
// it: the compiler would otherwise spend registers and branches on finding it out.
static void emit_head(kpar_emitter *out, const kpar_step *loop, const kpar_gpu_distribution *distribution,
                      const char *number, const char *count) {
  bool is_known = loop->width < INT64_MAX;
  if (is_light_and_ragged(out->plan, loop)) kpar_gpu_emit_unroll(out, 4);
  if ((is_known && loop->width <= distribution->width) || loop->node->is_async)
    kpar_emit_line(out, "if (const i64 %s = %s; %s < %s) {", number, distribution->position, number, count);
  else if (is_known && loop->width % distribution->width == 0)
    kpar_emit_line(out, "for (i64 kp_round = 0; kp_round < %s; kp_round += %d) {\nconst i64 %s = kp_round + %s;", count,
                   distribution->width, number, distribution->position);
  else
    kpar_emit_line(out, "for (i64 %s = %s; %s < %s; %s += %d) {", number, distribution->position, number, count, number,
                   distribution->width);
}

static void open_strides(kpar_emitter *out, const kpar_step *loop, const kpar_gpu_distribution *distribution) {
  int id = loop->id;
  const char *count = length_of(out, loop, 0), *number = kpar_format(out, "kp_k%d", id);
  for (int d = 1; d < loop->rank; d++) count = kpar_format(out, "%s * %s", count, length_of(out, loop, d));
  emit_head(out, loop, distribution, number, count);
  if (loop->rank > 1) kpar_emit_line(out, "i64 kp_rest = %s;", number);
  for (int d = loop->rank - 1; d > 0; d--)
    kpar_emit_line(out, "const i64 kp_i%d_%d = kp_lo%d_%d + kp_split(kp_rest, %s);", id, d, id, d,
                   length_of(out, loop, d));
  kpar_emit_line(out, "const i64 kp_i%d_0 = kp_lo%d_0 + %s;", id, id, loop->rank > 1 ? "kp_rest" : number);
}

static void emit_strides(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_distribution *distribution) {
  kpar_emitter *out = &gpu->out;
  if (loop->rank == 0)
    kpar_emit_line(out, "{");
  else
    open_strides(out, loop, distribution);
  kpar_emit_carried_iteration(out, loop, emit_run, distribution, true);
  kpar_emit_line(out, "}");
}

#define FOR_EACH_SCAN(reduction, loop)                                                                                 \
  for (const kpar_reduction *(reduction) = (loop)->reductions; reduction; (reduction) = (reduction)->next)             \
    if ((reduction)->scans)

// The first run of an iteration finds what it adds to the scan. What it adds to other reducers is thrown away.
static void emit_upsweep(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_distribution *distribution) {
  kpar_emitter *out = &gpu->out;
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (!each->reduction->scans) kpar_emit_partial(out, each->reduction);
  FOR_EACH_SCAN(reduction, loop) kpar_emit_identity(out, reduction, "kp_part");
  emit_distributed(gpu, loop, distribution, false);
  FOR_EACH_SCAN(reduction, loop) kpar_emit_line(out, "kp_own%d = kp_part%d;", reduction->id, reduction->id);
}

// Opens a block for this work item's iteration of the round, if it has one.
static void open_turn(kpar_emitter *out, const kpar_step *loop, const kpar_gpu_distribution *distribution) {
  int id = loop->id;
  kpar_emit_line(out, "if (const i64 kp_turn = kp_k%d + %s; kp_turn < %s) {", id, distribution->position,
                 length_of(out, loop, 0));
  kpar_emit_line(out, "const i64 kp_i%d_0 = kp_lo%d_0 + kp_turn;", id, id);
}

// Turns each work item's term into its prefix. A sum of f32 runs from round to round in f64, so that it cannot stall.
static void scan_round(kpar_emitter *out, const kpar_reduction *reduction, const kpar_gpu_distribution *distribution) {
  int t = reduction->id;
  const char *own = kpar_format(out, "kp_own%d", t);
  if (kpar_reduction_sums_f32(reduction)) kpar_emit_line(out, "kp_part%d = 0;", t);
  kpar_emit_line(out, "%s = %s<kp_join%d>(%s, kp_start%d(), kp_part%d);", own, distribution->scan, t, own, t, t);
  if (kpar_reduction_sums_f32(reduction))
    kpar_emit_line(out, "%s += (kp_reduction%d)kp_wide%d;\nkp_wide%d += kp_part%d;", own, t, t, t, t);
}

// Scans in rounds, from what kp_partN holds.
static void emit_rounds(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_distribution *distribution) {
  kpar_emitter *out = &gpu->out;
  int id = loop->id;
  FOR_EACH_SCAN(reduction, loop)
    if (kpar_reduction_sums_f32(reduction))
      kpar_emit_line(out, "%s kp_wide%d = kp_part%d;", kpar_carry_type(reduction), reduction->id, reduction->id);
  kpar_emit_line(out, "for (i64 kp_k%d = 0; kp_k%d < %s; kp_k%d += %d) {", id, id, length_of(out, loop, 0), id,
                 distribution->width);
  FOR_EACH_SCAN(reduction, loop) kpar_emit_identity(out, reduction, "kp_own");
  open_turn(out, loop, distribution);
  emit_upsweep(gpu, loop, distribution);
  kpar_emit_line(out, "}");
  FOR_EACH_SCAN(reduction, loop) scan_round(out, reduction, distribution);
  open_turn(out, loop, distribution);
  FOR_EACH_SCAN(reduction, loop)
    kpar_emit_line(out, "kp_reduction%d kp_part%d = kp_own%d;", reduction->id, reduction->id, reduction->id);
  emit_distributed(gpu, loop, distribution, true);
  kpar_emit_line(out, "}\n}");
  FOR_EACH_SCAN(reduction, loop)
    if (kpar_reduction_sums_f32(reduction)) kpar_emit_line(out, "kp_part%d = kp_wide%d;", reduction->id, reduction->id);
}

static kpar_gpu_distribution distribution_of(const kpar_plan *plan, const kpar_step *loop) {
  int threads = plan->shape.team_size, lanes = plan->shape.vector_length;
  const kpar_gpu_group one = {.kind = KPAR_GPU_GROUP_ONE};
  if (loop->over == KPAR_OVER_LANES) return (kpar_gpu_distribution){"kp_lane", lanes, "kp_lanes_scan", one};
  if (loop->over & KPAR_OVER_LANES || lanes == 1)
    return (kpar_gpu_distribution){"kp_thread", threads * lanes, "kp_team_scan", one};
  return (kpar_gpu_distribution){"kp_rank", threads, "kp_threads_scan", {.kind = KPAR_GPU_GROUP_LANES}};
}

void kpar_gpu_emit_range(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  const kpar_gpu_distribution distribution = distribution_of(gpu->out.plan, loop);
  kpar_emit_bounds(&gpu->out, loop);
  if (loop->node->scan_count > 0 && distribution.width > 1)
    emit_rounds(gpu, loop, &distribution);
  else
    emit_strides(gpu, loop, &distribution);
  if (uses_one_lane(loop, &distribution)) {
    kpar_gpu_group team = gpu->group;
    gpu->group = distribution.inside;
    kpar_gpu_share_changes(gpu, loop);
    kpar_emit_whole_sums(&gpu->out, loop);
    if (distribution.width == 1)
      FOR_EACH_SCAN(reduction, loop)
        kpar_emit_line(&gpu->out, "kp_part%d = kp_lanes_share(kp_part%d);", reduction->id, reduction->id);
    gpu->group = team;
  }
  kpar_gpu_join_partials(gpu, loop);
}
