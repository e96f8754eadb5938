// The innermost parallel loop goes to SIMD lanes, each with its own copy of the reducers.
#include "backends/cpu/vectoriser/vectoriser.h"

enum { SEARCH_LANES = 32 };

typedef struct {
  const kpar_cpu_axis *at;
  const char *obstacle;        // why the iterations run one by one, or NULL
  kpar_vectoriser *vectoriser; // NULL, or what it found
  int count;                   // of the reducers' copies, or 0 if there are none
  bool is_search;              // all that it changes is reducers that give a location
} lanes;

static const char *obstacle_in_traits(unsigned traits) {
  if (traits & KPAR_TRAIT_OPAQUE) return "some of its C is opaque";
  if (traits & KPAR_TRAIT_FOREIGN) return "it calls a function that the nest does not define";
  if (traits & KPAR_TRAIT_ORDERED) return "it has an atomic, an assert, a printf or a static variable";
  return traits & KPAR_TRAIT_RANK ? "it uses team_rank, a private or thread scratch" : NULL;
}

// Running an iteration twice must then do no harm.
static bool is_search(const kpar_emitter *out, const kpar_step *loop) {
  kpar_locations others = loop->effects.writes;
  bool locates = false;
  KPAR_FOR_EACH_UPDATED(each, out, loop) {
    int location = each->reduction->location;
    if (!kpar_reduction_locates(each->reduction) || each->reduction->scans || each->reduction->length) return false;
    others.bits[location / 64] &= ~(UINT64_C(1) << location % 64);
    locates = true;
  }
  for (int p = 0; p < out->plan->location_count; p++)
    if (kpar_locations_have(&others, p) && out->plan->locations[p]->id < loop->id + (loop->id == 0)) return false;
  return locates && !(loop->effects.traits & KPAR_TRAIT_WILD);
}

// The number of copies decides the rounding, so the schedule has no say in it.
static const char *count_copies(const kpar_emitter *out, lanes *in) {
  const kpar_step *loop = in->at->loop;
  KPAR_FOR_EACH_UPDATED(each, out, loop) {
    const kpar_reduction *reduction = each->reduction;
    if (reduction->scans && (in->at->is_final || !kpar_reduction_commutes(reduction))) return "it is a scan";
    if (reduction->length) return "it updates an array reducer";
    if (kpar_reduction_locates(reduction)) return "it finds a location, and changes something else too";
    if (loop->has_loops) return "it has both a reducer and a loop statement; a loop of C would do";
    in->count = (int)kpar_max(in->count, kpar_reduction_lanes(reduction->fields[0].type, loop->effects.traits));
  }
  return NULL;
}

static bool has_inner_loop(const kpar_emitter *out, const kpar_step *loop) {
  bool is_team = loop == &out->plan->root && out->plan->policy >= KPAR_POLICY_TEAM;
  return is_team || kpar_starts_team(out->plan, loop) || kpar_has_cooperation(loop);
}

static lanes choose_lanes(kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_schedule *schedule = kpar_cpu_schedule(out);
  lanes in = {at, has_inner_loop(out, at->loop) ? "" : obstacle_in_traits(at->loop->effects.traits), .count = 0};
  if (in.obstacle) return in;
  in.is_search = schedule->lanes.width && is_search(out, at->loop);
  in.count = in.is_search ? SEARCH_LANES : 0;
  if (!in.is_search) in.obstacle = count_copies(out, &in);
  if (!in.obstacle && schedule->lanes.width && !schedule->strip && at->index && !at->loop->symbol)
    in.vectoriser = kpar_vectorise(out, at);
  return in;
}

static bool is_taken_apart(const lanes *in) {
  return in->vectoriser && in->vectoriser->is_useful && kpar_fits_width(in->vectoriser, in->count);
}

static void mark_independent(kpar_emitter *out, const lanes *in) {
  if (kpar_cpu_schedule(out)->simd && !(in->vectoriser && in->vectoriser->seems_slow))
    kpar_emit_line(out, "KP_INDEPENDENT");
}

static void emit_round(kpar_emitter *out, const lanes *in) {
  const kpar_cpu_axis *at = in->at;
  if (is_taken_apart(in)) {
    kpar_emit_round(in->vectoriser, NULL, in->count);
    return;
  }
  mark_independent(out, in);
  kpar_emit_line(out, "for (int kp_lane = 0; kp_lane < %d; kp_lane++) {", in->count);
  kpar_emit_line(out, "const %s %s = kp_round + kp_lane;", at->type, at->counter);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) kpar_cpu_load_lane(out, each->reduction);
  const kpar_open_name *scope = kpar_scope_open(out, "");
  kpar_cpu_emit_iteration(out, at);
  kpar_scope_close(out, scope);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) kpar_cpu_store_lane(out, each->reduction);
  kpar_emit_line(out, "}");
}

static void open_rounds(kpar_emitter *out, const lanes *in) {
  int id = in->at->loop->id;
  kpar_emit_line(out, "for (%s kp_round = kp_begin%d; kp_round < (%s)kp_rest%d; kp_round += %d) {", in->at->type, id,
                 in->at->type, id, in->count);
}

static void emit_rounds(kpar_emitter *out, const lanes *in) {
  open_rounds(out, in);
  out->in_lanes = !in->is_search;
  emit_round(out, in);
  out->in_lanes = false;
  kpar_emit_line(out, "}");
}

// The lanes look only for the extreme, which takes one instruction. Those that have it then run again, for its
// location.
static void emit_search(kpar_emitter *out, const lanes *in) {
  const kpar_cpu_axis *at = in->at;
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) {
    const char *value = kpar_member(out, each->reduction, 0);
    kpar_emit_line(out, "#define kp_join%d(a, b) (kp_reduction%d){(b)%s %c (a)%s ? (b)%s : (a)%s}", each->reduction->id,
                   each->reduction->id, value, each->reduction->reducer->join == KPAR_JOIN_MINLOC ? '<' : '>', value,
                   value, value);
  }
  emit_rounds(out, in);
  kpar_emit_line(out, "u32 kp_found = 0;");
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) {
    int id = each->reduction->id;
    kpar_emit_line(out, "kp_reduction%d kp_best%d = kp_part%d;", id, id, id);
    kpar_emit_line(out, "KP_EACH(%d) kp_best%d = kp_join%d(kp_best%d, (kp_reduction%d){kp_lanes%d_0[kp_each]});",
                   in->count, id, id, id, id, id);
    kpar_emit_line(out,
                   "KP_EACH(%d) kp_found |= (u32)(kp_lanes%d_0[kp_each] == kp_best%d%s) << kp_each;\n#undef kp_join%d",
                   in->count, id, id, kpar_member(out, each->reduction, 0), id);
  }
  open_rounds(out, in);
  const kpar_open_name *scope = kpar_scope_open(out, "for (u32 kp_left = kp_found; kp_left; kp_left &= kp_left - 1)");
  kpar_emit_line(out, "const %s %s = kp_round + __builtin_ctz(kp_left);", at->type, at->counter);
  kpar_cpu_emit_iteration(out, at);
  kpar_scope_close(out, scope);
  kpar_emit_line(out, "}");
}

// The iterations that fill a block of a carried sum in every lane, or 0 if there is no such sum.
static int block_of(const kpar_emitter *out, const kpar_step *loop, int count) {
  const kpar_numerics *numerics = &out->plan->numerics;
  int rounds = numerics->terms_in_block / kpar_terms_of(numerics, loop->effects.traits);
  KPAR_FOR_EACH_UPDATED(each, out, loop)
    if (kpar_reduction_sums_f32(each->reduction)) return rounds * count;
  return 0;
}

// Whole rounds of lanes, and then the rest in order: a short loop pays for no lanes.
static void emit_with_reducers(kpar_emitter *out, const lanes *in) {
  const kpar_cpu_axis *at = in->at;
  int block = block_of(out, at->loop, in->count);
  kpar_cpu_axis rest = *at;
  rest.lo = kpar_format(out, "kp_rest%d", at->loop->id);
  const char *left = kpar_format(out, "(%s - %s)", at->hi, rest.lo);
  kpar_emit_line(out, "i64 %s = %s;\n%s (%s >= %d) {", rest.lo, at->lo, block ? "while" : "if", left, 2 * in->count);
  kpar_emit_line(out, "const i64 kp_begin%d = %s;\n%s += %s & -%d;", at->loop->id, rest.lo, rest.lo,
                 block ? kpar_format(out, "kp_min(%s, %d)", left, block) : left, in->count);
  KPAR_FOR_EACH_UPDATED(each, out, at->loop) kpar_cpu_declare_lanes(out, each->reduction, in->count);
  if (in->is_search) {
    emit_search(out, in);
  } else {
    emit_rounds(out, in);
    KPAR_FOR_EACH_UPDATED(each, out, at->loop) kpar_cpu_fold_lanes(out, each->reduction, in->count);
  }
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

static const char *reason_for_none(const kpar_emitter *out, const lanes *in) {
  bool has_loops = in->at->loop->effects.traits & KPAR_TRAIT_LOOPS;
  if (in->obstacle || is_taken_apart(in)) return in->obstacle;
  if (in->vectoriser && in->vectoriser->obstacle && (has_loops || in->vectoriser->seems_slow))
    return in->vectoriser->obstacle;
  if (!in->vectoriser && (has_loops || !kpar_cpu_schedule(out)->simd))
    return "this schedule leaves them to the C compiler";
  return has_loops ? "a loop in a helper, a switch or a string with a goto stays as it is written" : NULL;
}

static void report(kpar_emitter *out, const lanes *in, kpar_text *text) {
  const kpar_vectoriser *v = in->vectoriser;
  const char *reason = reason_for_none(out, in);
  kpar_error line;
  if (reason)
    kpar_error_set(&line, "no lanes over '%s': %s", in->at->index ? in->at->index->name->text : "team_rank", reason);
  else
    kpar_error_set(&line, "lanes over '%s'%s%s", in->at->index ? in->at->index->name->text : "team_rank",
                   is_taken_apart(in) && v->has_loops ? ", inside the body's loops" : "",
                   is_taken_apart(in) && v->split_list ? ", split at wraps and edges" : "");
  if (reason && v && reason == v->obstacle && v->obstacle_at)
    kpar_source_blame(kpar_source_of(v->obstacle_at->source), v->obstacle_at->line, &line);
  else
    kpar_site_blame(in->at->loop->node->site, &line);
  kpar_text_printf(text, "%s\n", line.message);
}

void kpar_cpu_emit_innermost(kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_cpu_emitter *cpu = (const kpar_cpu_emitter *)out;
  const lanes in = choose_lanes(out, at);
  if (cpu->report && !has_inner_loop(out, at->loop)) report(out, &in, cpu->report);
  if (!in.obstacle && in.count) {
    emit_with_reducers(out, &in);
  } else if (is_taken_apart(&in)) {
    kpar_emit_vectorised(in.vectoriser);
  } else {
    if (!in.obstacle) mark_independent(out, &in);
    if (in.obstacle && cpu->schedule->scatter_unroll && is_light_scatter(out, at->loop))
      kpar_emit_line(out, "#pragma GCC unroll %d", cpu->schedule->scatter_unroll);
    kpar_cpu_emit_plain(out, at);
  }
}
