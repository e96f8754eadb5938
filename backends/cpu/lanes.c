// The innermost parallel loop goes to SIMD lanes, each with its own copy of the reducers.
#include "backends/cpu/loop.h"

// 0 if the iterations must run in order, and 1 if they update no reducer.
static int lanes_for(const kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_step *loop = at->loop;
  bool is_team = loop == &out->plan->root && out->plan->policy >= KPAR_POLICY_TEAM;
  if (is_team || kpar_starts_team(out->plan, loop) || kpar_has_cooperation(loop)) return 0;
  if (loop->effects.traits & (KPAR_TRAIT_ORDERED | KPAR_TRAIT_RANK)) return 0;
  int lanes = 1;
  KPAR_FOR_EACH_UPDATED(each, out, loop) {
    const kpar_reduction *reduction = each->reduction;
    bool commutes = !reduction->scans || (!at->is_final && kpar_reduction_commutes(reduction));
    if (reduction->length || kpar_reduction_locates(reduction) || !commutes || loop->has_loops) return 0;
    lanes = (int)kpar_max(lanes, kpar_reduction_lanes(reduction->fields[0].type, loop->effects.traits));
  }
  return lanes;
}

// Under `omp simd` clang would let the lanes share whatever an iteration keeps on the stack. With its own pragma it
// looks for dependences first.
static void mark_independent(kpar_emitter *out) {
  kpar_emit_line(out, "#ifdef __clang__\n#pragma clang loop vectorize(enable)\n#else\n#pragma omp simd\n#endif");
}

// Each of a reducer's variables has an array of lanes to itself: compilers do not vectorise an array of structs.
static const char *lane_of(kpar_emitter *out, const kpar_reduction *reduction, const char *lane) {
  const char *values = "";
  for (int f = 0; f < reduction->field_count; f++)
    values = kpar_format(out, "%s%skp_lanes%d_%d[%s]", values, f ? ", " : "", reduction->id, f, lane);
  return reduction->field_count == 1 ? values : kpar_format(out, "(kp_reduction%d){%s}", reduction->id, values);
}

static void set_lane(kpar_emitter *out, const kpar_reduction *reduction, const char *lane, const char *value) {
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "kp_lanes%d_%d[%s] = %s%s;", reduction->id, f, lane, value, kpar_member(out, reduction, f));
}

static void set_lanes(kpar_emitter *out, const kpar_reduction *reduction, int count, const char *value) {
  kpar_emit_line(out, "KP_EACH(%d) {\nconst kp_reduction%d kp_value = %s;", count, reduction->id, value);
  set_lane(out, reduction, "kp_each", "kp_value");
  kpar_emit_line(out, "}");
}

static void declare_lanes(kpar_emitter *out, const kpar_reduction *reduction, int lanes) {
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "%s kp_lanes%d_%d[%d];", kpar_type_name(reduction->fields[f].type), reduction->id, f, lanes);
  set_lanes(out, reduction, lanes, kpar_format(out, "kp_start%d()", reduction->id));
}

static void emit_rounds(kpar_emitter *out, const kpar_cpu_axis *at, int lanes, const char *end) {
  kpar_emit_line(out, "for (%s kp_round = %s; kp_round < (%s)%s; kp_round += %d) {", at->type, at->lo, at->type, end,
                 lanes);
  mark_independent(out);
  kpar_emit_line(out, "for (int kp_lane = 0; kp_lane < %d; kp_lane++) {", lanes);
  kpar_emit_line(out, "const %s %s = kp_round + kp_lane;", at->type, at->counter);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop)
    kpar_emit_line(out, "kp_reduction%d kp_part%d = %s;", each->reduction->id, each->reduction->id,
                   lane_of(out, each->reduction, "kp_lane"));
  const kpar_open_name *scope = kpar_scope_open(out, "");
  out->in_lanes = true;
  kpar_cpu_emit_iteration(out, at);
  out->in_lanes = false;
  kpar_scope_close(out, scope);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop)
    set_lane(out, each->reduction, "kp_lane", kpar_part_of(out, each->reduction));
  kpar_emit_line(out, "}\n}");
}

static void fold_lanes(kpar_emitter *out, const kpar_reduction *reduction, int lanes) {
  int id = reduction->id;
  for (int half = lanes / 2; half > 0; half /= 2)
    set_lanes(out, reduction, half,
              kpar_format(out, "kp_join%d(%s, %s)", id, lane_of(out, reduction, "kp_each"),
                          lane_of(out, reduction, kpar_format(out, "kp_each + %d", half))));
  kpar_emit_line(out, "kp_part%d = kp_join%d(kp_part%d, %s);", id, id, id, lane_of(out, reduction, "0"));
  if (kpar_reduction_sums_f32(reduction)) kpar_emit_end_of_block(out, reduction);
}

// The iterations that fill a block of a carried sum in every lane, or 0 if there is no such sum.
static int block_of(const kpar_emitter *out, const kpar_step *loop, int lanes) {
  const kpar_numerics *numerics = &out->plan->numerics;
  int rounds = numerics->terms_in_block / kpar_terms_of(numerics, loop->effects.traits);
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (kpar_reduction_sums_f32(each->reduction)) return rounds * lanes;
  return 0;
}

// Whole rounds of lanes, and then the rest in order: a short loop pays for no lanes.
static void emit_lanes(kpar_emitter *out, const kpar_cpu_axis *at, int lanes) {
  int block = block_of(out, at->loop, lanes);
  kpar_cpu_axis rounds = *at, rest = *at;
  rounds.lo = kpar_format(out, "kp_begin%d", at->loop->id);
  rest.lo = kpar_format(out, "kp_rest%d", at->loop->id);
  const char *left = kpar_format(out, "(%s - %s)", at->hi, rest.lo);
  kpar_emit_line(out, "i64 %s = %s;\n%s (%s >= %d) {", rest.lo, at->lo, block ? "while" : "if", left, 2 * lanes);
  kpar_emit_line(out, "const i64 %s = %s;\n%s += %s & -%d;", rounds.lo, rest.lo, rest.lo,
                 block ? kpar_format(out, "kp_min(%s, %d)", left, block) : left, lanes);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) declare_lanes(out, each->reduction, lanes);
  emit_rounds(out, &rounds, lanes, rest.lo);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) fold_lanes(out, each->reduction, lanes);
  kpar_emit_line(out, "}");
  kpar_cpu_emit_plain(out, &rest);
}

// As in a histogram, where counting the iterations is a fair part of the work.
static bool is_light_scatter(const kpar_emitter *out, const kpar_step *loop) {
  if (loop->has_loops || loop->effects.traits & ~(unsigned)KPAR_TRAIT_INDIRECT) return false;
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (each->reduction->length) return true;
  return false;
}

void kpar_cpu_emit_innermost(kpar_emitter *out, const kpar_cpu_axis *at) {
  int lanes = lanes_for(out, at);
  const kpar_schedule *schedule = kpar_cpu_schedule(out);
  if (lanes == 1 && schedule->simd) mark_independent(out);
  if (lanes == 0 && schedule->scatter_unroll && is_light_scatter(out, at->loop))
    kpar_emit_line(out, "#pragma GCC unroll %d", schedule->scatter_unroll);
  if (lanes > 1)
    emit_lanes(out, at, lanes);
  else
    kpar_cpu_emit_plain(out, at);
}
