// Ranges over a team's threads and lanes. Iterations are dealt out in turn, so that neighbours touch neighbours.
// They are counted from 0, since an index that steps past the end of its range may overflow.
#include "backends/gpu/emit.h"

static const char *length_of(kpar_emitter *out, const kpar_step *loop, int d) {
  return kpar_spell(out, "kp_length(kp_lo%d_%d, kp_hi%d_%d)", loop->id, d, loop->id, d);
}

// The lanes of a thread that starts no vector loop have nothing to do, and nothing to be told on the way.
static bool uses_one_lane(const kpar_step *loop, const kpar_gpu_deal *deal) {
  return deal->inside.kind == KPAR_CREW_LANES && !kpar_has_cooperation(loop);
}

static void emit_dealt(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_deal *deal, bool is_final) {
  if (!uses_one_lane(loop, deal)) {
    kpar_gpu_emit_iteration(gpu, loop, deal->inside, is_final);
    return;
  }
  kpar_say(&gpu->out, "if (kp_lane == 0) {");
  kpar_gpu_emit_iteration(gpu, loop, (kpar_crew){.kind = KPAR_CREW_ONE}, is_final);
  kpar_say(&gpu->out, "}");
}

static void emit_run(kpar_emitter *out, const kpar_step *loop, const void *deal, bool is_final) {
  emit_dealt((kpar_gpu_emitter *)out, loop, deal, is_final);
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
static void emit_head(kpar_emitter *out, const kpar_step *loop, const kpar_gpu_deal *deal, const char *number,
                      const char *count) {
  bool is_known = loop != &out->plan->root && loop->width < INT64_MAX;
  if (is_light_and_ragged(out->plan, loop)) kpar_say(out, "#pragma unroll 4");
  if ((is_known && loop->width <= deal->width) || loop->node->is_async)
    kpar_say(out, "if (const i64 %s = %s; %s < %s) {", number, deal->position, number, count);
  else if (is_known && loop->width % deal->width == 0)
    kpar_say(out, "for (i64 kp_round = 0; kp_round < %s; kp_round += %d) {\nconst i64 %s = kp_round + %s;", count,
             deal->width, number, deal->position);
  else
    kpar_say(out, "for (i64 %s = %s; %s < %s; %s += %d) {", number, deal->position, number, count, number, deal->width);
}

static void open_strides(kpar_emitter *out, const kpar_step *loop, const kpar_gpu_deal *deal) {
  int id = loop->id;
  const char *count = length_of(out, loop, 0), *number = kpar_spell(out, "kp_k%d", id);
  for (int d = 1; d < loop->rank; d++) count = kpar_spell(out, "%s * %s", count, length_of(out, loop, d));
  emit_head(out, loop, deal, number, count);
  if (loop->rank > 1) kpar_say(out, "i64 kp_rest = %s;", number);
  for (int d = loop->rank - 1; d > 0; d--)
    kpar_say(out, "const i64 kp_i%d_%d = kp_lo%d_%d + kp_split(kp_rest, %s);", id, d, id, d, length_of(out, loop, d));
  kpar_say(out, "const i64 kp_i%d_0 = kp_lo%d_0 + %s;", id, id, loop->rank > 1 ? "kp_rest" : number);
}

void kpar_gpu_emit_strides(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_deal *deal, bool is_final) {
  kpar_emitter *out = &gpu->out;
  if (loop->rank == 0)
    kpar_say(out, "{");
  else
    open_strides(out, loop, deal);
  kpar_emit_carried_iteration(out, loop, emit_run, deal, is_final);
  kpar_say(out, "}");
}

#define FOR_EACH_SCAN(tally, loop)                                                                                     \
  for (const kpar_tally *(tally) = (loop)->tallies; tally; (tally) = (tally)->next)                                    \
    if ((tally)->scans)

// The first run of an iteration finds what it adds to the scan. What it adds to other reducers is thrown away.
static void emit_trial(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_deal *deal) {
  kpar_emitter *out = &gpu->out;
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (!each->tally->scans) kpar_emit_partial(out, each->tally);
  FOR_EACH_SCAN(tally, loop) kpar_emit_identity(out, tally, "kp_part");
  emit_dealt(gpu, loop, deal, false);
  FOR_EACH_SCAN(tally, loop) kpar_say(out, "kp_own%d[kp_u%d] = kp_part%d;", tally->id, loop->id, tally->id);
}

static void open_round(kpar_emitter *out, int id, int batch) {
  kpar_say(out, "kp_unroll for (int kp_u%d = 0; kp_u%d < %d; kp_u%d++) {", id, id, batch, id);
}

// Opens a block for this work item's iteration of the round, if it has one.
static void open_turn(kpar_emitter *out, const kpar_step *loop, const kpar_gpu_deal *deal) {
  int id = loop->id;
  kpar_say(out, "if (const i64 kp_turn = kp_k%d + kp_u%d * %d + %s; kp_turn < %s) {", id, id, deal->width,
           deal->position, length_of(out, loop, 0));
  kpar_say(out, "const i64 kp_i%d_0 = kp_lo%d_0 + kp_turn;", id, id);
}

// Turns each work item's term into its prefix. A sum of f32 runs from round to round in f64, so that it cannot stall.
static void scan_round(kpar_emitter *out, const kpar_tally *tally, int loop, const kpar_gpu_deal *deal) {
  int t = tally->id;
  const char *own = kpar_spell(out, "kp_own%d[kp_u%d]", t, loop);
  if (kpar_tally_sums_f32(tally)) kpar_say(out, "kp_part%d = 0;", t);
  kpar_say(out, "%s = %s<kp_join%d>(%s, kp_start%d(), kp_part%d);", own, deal->scan, t, own, t, t);
  if (kpar_tally_sums_f32(tally)) kpar_say(out, "%s += (f32)kp_wide%d;\nkp_wide%d += kp_part%d;", own, t, t, t);
}

// A launch's scan makes the trials of several rounds at once, so that their loads are in flight together.
void kpar_gpu_emit_rounds(kpar_gpu_emitter *gpu, const kpar_step *loop, const kpar_gpu_deal *deal, bool is_final) {
  kpar_emitter *out = &gpu->out;
  int id = loop->id, batch = loop == &out->plan->root ? kpar_gpu_batch(out->plan) : 1;
  FOR_EACH_SCAN(tally, loop)
    if (kpar_tally_sums_f32(tally)) kpar_say(out, "f64 kp_wide%d = kp_part%d;", tally->id, tally->id);
  if (batch > 1) kpar_say(out, "#pragma unroll 1");
  kpar_say(out, "for (i64 kp_k%d = 0; kp_k%d < %s; kp_k%d += %d) {", id, id, length_of(out, loop, 0), id,
           batch * deal->width);
  FOR_EACH_SCAN(tally, loop) kpar_say(out, "kp_tally%d kp_own%d[%d];", tally->id, tally->id, batch);
  open_round(out, id, batch);
  FOR_EACH_SCAN(tally, loop) kpar_say(out, "kp_own%d[kp_u%d] = kp_start%d();", tally->id, id, tally->id);
  open_turn(out, loop, deal);
  emit_trial(gpu, loop, deal);
  kpar_say(out, "}\n}");
  open_round(out, id, batch);
  FOR_EACH_SCAN(tally, loop) scan_round(out, tally, id, deal);
  if (is_final) {
    open_turn(out, loop, deal);
    FOR_EACH_SCAN(tally, loop)
      kpar_say(out, "kp_tally%d kp_part%d = kp_own%d[kp_u%d];", tally->id, tally->id, tally->id, id);
    emit_dealt(gpu, loop, deal, true);
    kpar_say(out, "}");
  }
  kpar_say(out, "}\n}");
  FOR_EACH_SCAN(tally, loop)
    if (kpar_tally_sums_f32(tally)) kpar_say(out, "kp_part%d = (f32)kp_wide%d;", tally->id, tally->id);
}

static kpar_gpu_deal deal_of(const kpar_plan *plan, const kpar_step *loop) {
  int threads = plan->shape.team_size, lanes = plan->shape.vector_length;
  const kpar_crew one = {.kind = KPAR_CREW_ONE};
  if (loop->over == KPAR_OVER_LANES) return (kpar_gpu_deal){"kp_lane", lanes, "kp_lanes_scan", one};
  if (loop->over & KPAR_OVER_LANES || lanes == 1)
    return (kpar_gpu_deal){"kp_thread", threads * lanes, "kp_team_scan", one};
  return (kpar_gpu_deal){"kp_rank", threads, "kp_threads_scan", {.kind = KPAR_CREW_LANES}};
}

void kpar_gpu_emit_range(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  const kpar_gpu_deal deal = deal_of(gpu->out.plan, loop);
  kpar_emit_bounds(&gpu->out, loop);
  if (loop->node->scan_count > 0 && deal.width > 1)
    kpar_gpu_emit_rounds(gpu, loop, &deal, true);
  else
    kpar_gpu_emit_strides(gpu, loop, &deal, true);
  if (uses_one_lane(loop, &deal)) {
    kpar_crew team = gpu->crew;
    gpu->crew = deal.inside;
    kpar_gpu_share_changes(gpu, loop);
    kpar_emit_settle(&gpu->out, loop);
    if (deal.width == 1)
      FOR_EACH_SCAN(tally, loop) kpar_say(&gpu->out, "kp_part%d = kp_lanes_share(kp_part%d);", tally->id, tally->id);
    gpu->crew = team;
  }
  kpar_gpu_join_partials(gpu, loop);
}
