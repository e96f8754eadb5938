// The innermost parallel loop goes to SIMD lanes, each with its own copy of the reducers.
#include "backends/cpu/loop.h"

enum { LANE_BYTES = 128, MOST_LANES = 32 };

// 0 if the iterations must run in order, and 1 if they update no reducer.
static int lanes_for(const kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_step *loop = at->loop;
  bool is_team = loop == &out->plan->root && out->plan->policy >= KPAR_POLICY_TEAM;
  if (is_team || kpar_starts_team(out->plan, loop) || kpar_has_cooperation(loop)) return 0;
  if (loop->effects.traits & (KPAR_TRAIT_ORDERED | KPAR_TRAIT_RANK)) return 0;
  int lanes = 1;
  KPAR_FOR_EACH_UPDATED(each, out, loop) {
    const kpar_tally *tally = each->tally;
    bool commutes = !tally->scans || (!at->is_final && kpar_tally_commutes(tally));
    if (tally->length || kpar_tally_locates(tally) || !commutes || loop->has_loops) return 0;
    lanes = (int)kpar_most(lanes, kpar_least(LANE_BYTES / (int64_t)kpar_type_size(tally->fields[0].type), MOST_LANES));
  }
  return lanes > 4 && loop->effects.traits & KPAR_TRAIT_INDIRECT ? 4 : lanes;
}

// Under `omp simd` clang would let the lanes share whatever an iteration keeps on the stack. With its own pragma it
// looks for dependences first.
static void mark_independent(kpar_emitter *out) {
  kpar_say(out, "#ifdef __clang__\n#pragma clang loop vectorize(enable)\n#else\n#pragma omp simd\n#endif");
}

// Each of a reducer's variables has an array of lanes to itself: compilers do not vectorise an array of structs.
static const char *lane_of(kpar_emitter *out, const kpar_tally *tally, const char *lane) {
  const char *values = "";
  for (int f = 0; f < tally->field_count; f++)
    values = kpar_spell(out, "%s%skp_lanes%d_%d[%s]", values, f ? ", " : "", tally->id, f, lane);
  return tally->field_count == 1 ? values : kpar_spell(out, "(kp_tally%d){%s}", tally->id, values);
}

static void set_lane(kpar_emitter *out, const kpar_tally *tally, const char *lane, const char *value) {
  for (int f = 0; f < tally->field_count; f++)
    kpar_say(out, "kp_lanes%d_%d[%s] = %s%s;", tally->id, f, lane, value, kpar_member(out, tally, f));
}

static void set_lanes(kpar_emitter *out, const kpar_tally *tally, int count, const char *value) {
  kpar_say(out, "KP_EACH(%d) {\nconst kp_tally%d kp_value = %s;", count, tally->id, value);
  set_lane(out, tally, "kp_each", "kp_value");
  kpar_say(out, "}");
}

static void declare_lanes(kpar_emitter *out, const kpar_tally *tally, int lanes) {
  for (int f = 0; f < tally->field_count; f++)
    kpar_say(out, "%s kp_lanes%d_%d[%d];", kpar_type_name(tally->fields[f].type), tally->id, f, lanes);
  set_lanes(out, tally, lanes, kpar_spell(out, "kp_start%d()", tally->id));
}

static void emit_rounds(kpar_emitter *out, const kpar_cpu_axis *at, int lanes, const char *end) {
  kpar_say(out, "for (%s kp_round = %s; kp_round < (%s)%s; kp_round += %d) {", at->type, at->lo, at->type, end, lanes);
  mark_independent(out);
  kpar_say(out, "for (int kp_lane = 0; kp_lane < %d; kp_lane++) {", lanes);
  kpar_say(out, "const %s %s = kp_round + kp_lane;", at->type, at->counter);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop)
    kpar_say(out, "kp_tally%d kp_part%d = %s;", each->tally->id, each->tally->id, lane_of(out, each->tally, "kp_lane"));
  const kpar_open_name *scope = kpar_scope_open(out, "");
  out->in_lanes = true;
  kpar_cpu_emit_iteration(out, at);
  out->in_lanes = false;
  kpar_scope_close(out, scope);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) set_lane(out, each->tally, "kp_lane", kpar_part_of(out, each->tally));
  kpar_say(out, "}\n}");
}

static void fold_lanes(kpar_emitter *out, const kpar_tally *tally, int lanes) {
  int id = tally->id;
  for (int half = lanes / 2; half > 0; half /= 2)
    set_lanes(out, tally, half,
              kpar_spell(out, "kp_join%d(%s, %s)", id, lane_of(out, tally, "kp_each"),
                         lane_of(out, tally, kpar_spell(out, "kp_each + %d", half))));
  kpar_say(out, "kp_part%d = kp_join%d(kp_part%d, %s);", id, id, id, lane_of(out, tally, "0"));
  if (kpar_tally_sums_f32(tally)) kpar_emit_end_of_block(out, tally);
}

// The iterations that fill a block of a carried sum in every lane, or 0 if there is no such sum.
static int block_of(const kpar_emitter *out, const kpar_step *loop, int lanes) {
  int rounds = KPAR_TERMS_IN_BLOCK / (loop->effects.traits & KPAR_TRAIT_LOOPS ? KPAR_TERMS_OF_LOOP : 1);
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (kpar_tally_sums_f32(each->tally)) return rounds * lanes;
  return 0;
}

// Whole rounds of lanes, and then the rest in order: a short loop pays for no lanes.
static void emit_lanes(kpar_emitter *out, const kpar_cpu_axis *at, int lanes) {
  int block = block_of(out, at->loop, lanes);
  kpar_cpu_axis rounds = *at, rest = *at;
  rounds.lo = kpar_spell(out, "kp_begin%d", at->loop->id);
  rest.lo = kpar_spell(out, "kp_rest%d", at->loop->id);
  const char *left = kpar_spell(out, "(%s - %s)", at->hi, rest.lo);
  kpar_say(out, "i64 %s = %s;\n%s (%s >= %d) {", rest.lo, at->lo, block ? "while" : "if", left, 2 * lanes);
  kpar_say(out, "const i64 %s = %s;\n%s += %s & -%d;", rounds.lo, rest.lo, rest.lo,
           block ? kpar_spell(out, "kp_min(%s, %d)", left, block) : left, lanes);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) declare_lanes(out, each->tally, lanes);
  emit_rounds(out, &rounds, lanes, rest.lo);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) fold_lanes(out, each->tally, lanes);
  kpar_say(out, "}");
  kpar_cpu_emit_plain(out, &rest);
}

// As in a histogram, where counting the iterations is a fair part of the work.
static bool is_light_scatter(const kpar_emitter *out, const kpar_step *loop) {
  if (loop->has_loops || loop->effects.traits & ~(unsigned)KPAR_TRAIT_INDIRECT) return false;
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (each->tally->length) return true;
  return false;
}

void kpar_cpu_emit_innermost(kpar_emitter *out, const kpar_cpu_axis *at) {
  int lanes = lanes_for(out, at);
  if (lanes == 1) mark_independent(out);
  if (lanes == 0 && is_light_scatter(out, at->loop)) kpar_say(out, "#pragma GCC unroll 8");
  if (lanes > 1)
    emit_lanes(out, at, lanes);
  else
    kpar_cpu_emit_plain(out, at);
}
