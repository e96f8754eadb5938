// Decides whether a loop is taken apart, and writes its rounds.
#include "backends/cpu/vectoriser/vectoriser.h"

enum {
  MAX_TOKENS = 6000,          // the analysis takes time in the square of them
  MAX_ARRAY_BYTES = 32 << 10, // on the stack
  MIN_WIDTH = 4,
  LONG_ROUND = 1 << 24 // for lanes that keep nothing
};

// Past the limit if there is a parallel loop among the steps.
static int64_t count_tokens(const kpar_step *step) {
  int64_t count = 0;
  for (; step; step = step->next) {
    if (step->kind == KPAR_STEP_RANGE || step->kind == KPAR_STEP_MAPPED) return MAX_TOKENS + 1;
    count += 1 + (step->code ? step->code->source->parsed.tokens.count : 0);
    count += count_tokens(step->body) + count_tokens(step->otherwise);
  }
  return count;
}

static bool has_moving_split(const kpar_vectoriser *v) {
  for (const kpar_split *split = v->split_list; split; split = split->next)
    if (split->slope && split->kind != KPAR_SPLIT_NARROWING && !kpar_is_load(split) &&
        !kpar_source_of(split->node->first->source)->is_internal)
      return true;
  return false;
}

static void analyse(kpar_vectoriser *v) {
  if (count_tokens(v->at->loop->body) > MAX_TOKENS) {
    kpar_note_obstacle(v, NULL, "its body is too long");
    return;
  }
  kpar_find_variation(v);
  if (!v->obstacle && !v->out->text->failed) kpar_lower(v);
  if (!v->obstacle && !v->out->text->failed) kpar_find_kept_variables(v);
  if (v->lane_bytes * MIN_WIDTH > MAX_ARRAY_BYTES) kpar_note_obstacle(v, NULL, "its arrays are too large");
}

kpar_vectoriser *kpar_vectorise(kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_lanes *lanes = &kpar_cpu_schedule(out)->lanes;
  kpar_vectoriser *v = kpar_emitter_alloc(out, sizeof *v);
  void *by_id = kpar_emitter_alloc(out, ((size_t)out->plan->entity_count + 1) * sizeof(void *));
  if (!v || !by_id) return NULL;
  *v = (kpar_vectoriser){.out = out,
                         .at = at,
                         .index = at->index,
                         .splits = lanes->splits,
                         .unrolls = lanes->unrolls,
                         .is_guess = lanes->is_guess,
                         .by_id = (kpar_lane_variable **)by_id,
                         .last_variable = &v->variables,
                         .last_split = &v->split_list};
  analyse(v);
  if (v->obstacle || out->text->failed) return v;
  if (lanes->is_guess) kpar_weigh_lanes(v);
  v->is_useful = !v->obstacle &&
                 (v->has_loops || (lanes->is_guess ? has_moving_split(v) : v->split_list != NULL) || v->has_unrolled);
  return v;
}

bool kpar_fits_width(const kpar_vectoriser *v, int width) {
  return v->lane_bytes * width <= 4 * (int64_t)MAX_ARRAY_BYTES;
}

static int width_of(const kpar_vectoriser *v) {
  int width = v->has_loops || v->has_masks || v->lane_bytes ? kpar_cpu_schedule(v->out)->lanes.width : LONG_ROUND;
  while (v->lane_bytes * width > MAX_ARRAY_BYTES) width /= 2;
  return width;
}

static void emit_partial_rounds(kpar_vectoriser *v, int width) {
  const kpar_cpu_axis *at = v->at;
  kpar_emit_line(v->out, "for (int kp_lane_count; kp_round < %s; kp_round += kp_lane_count) {", at->hi);
  kpar_emit_line(v->out, "kp_lane_count = kp_min(%s - kp_round, %d);", at->hi, width);
  kpar_emit_round(v, "kp_lane_count", width);
  kpar_emit_line(v->out, "}");
}

static void emit_rest_as_written(kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_open_name *scope = kpar_scope_open(out, kpar_format(out, "for (; kp_round < %s; kp_round++)", at->hi));
  kpar_emit_line(out, "KP_ONE_BY_ONE const %s %s = kp_round;", at->type, at->counter);
  kpar_cpu_emit_iteration(out, at);
  kpar_scope_close(out, scope);
}

// A partial round would double the time that the first version takes to compile.
void kpar_emit_vectorised(kpar_vectoriser *v) {
  kpar_emitter *out = v->out;
  const kpar_cpu_axis *at = v->at;
  int width = width_of(v);
  bool has_whole_rounds = kpar_cpu_schedule(out)->lanes.has_whole_rounds && width != LONG_ROUND;
  kpar_emit_line(out, "{\n%s kp_round = %s;", at->type, at->lo);
  if (has_whole_rounds) {
    kpar_emit_line(out, "for (; %s - kp_round >= %d; kp_round += %d) {", at->hi, width, width);
    kpar_emit_round(v, NULL, width);
    kpar_emit_line(out, "}");
  }
  if (has_whole_rounds && v->is_guess)
    emit_rest_as_written(out, at);
  else
    emit_partial_rounds(v, width);
  kpar_emit_line(out, "}");
}
