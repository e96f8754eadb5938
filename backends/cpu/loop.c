// Parallel loops as C loops.
#include "backends/cpu/loop.h"

static const char *head_of(kpar_emitter *out, const kpar_cpu_axis *at) {
  return kpar_format(out, "for (%s %s = %s; %s < (%s)%s; %s++)", at->type, at->counter, at->lo, at->counter, at->type,
                     at->hi, at->counter);
}

void kpar_cpu_emit_plain(kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_open_name *scope = kpar_scope_open(out, head_of(out, at));
  kpar_cpu_emit_iteration(out, at);
  kpar_scope_close(out, scope);
}

static void emit_streamed(kpar_emitter *out, kpar_cpu_axis at) {
  const kpar_open_name *scope = kpar_cpu_open_strip(out, at.counter, at.lo, at.hi);
  at.lo = "kp_from";
  at.hi = "kp_to";
  kpar_cpu_emit_innermost(out, &at);
  kpar_cpu_close_strip(out, scope);
}

// AVX2 can turn 32-bit integers into floats, but not 64-bit ones, so an index is widened from 32 bits where it fits.
static kpar_type counter_type(const kpar_plan *plan) {
  bool narrows = plan->index_type == KPAR_I64 && plan->has_small_bounds && plan->policy != KPAR_POLICY_TEAM;
  return narrows ? KPAR_I32 : plan->index_type;
}

static kpar_cpu_axis axis_of(kpar_emitter *out, const kpar_step *loop, int d, bool is_final) {
  const kpar_plan *plan = out->plan;
  bool is_root = loop == &plan->root, is_grid = is_root && plan->policy == KPAR_POLICY_GRID;
  return (kpar_cpu_axis){loop,
                         is_final,
                         kpar_type_name(is_root && !is_grid ? counter_type(plan) : KPAR_I64),
                         is_grid ? kpar_format(out, "kp_group%d", d) : kpar_format(out, "kp_i%d_%d", loop->id, d),
                         kpar_format(out, "kp_lo%d_%d", loop->id, d),
                         kpar_format(out, "kp_hi%d_%d", loop->id, d),
                         loop->index[d]};
}

// This group's part of a group or global loop.
static void emit_share(kpar_emitter *out, const kpar_step *loop) {
  kpar_cpu_axis at = axis_of(out, loop, 0, true);
  if (!(loop->node->axes & KPAR_LOCAL_AXES)) {
    const kpar_open_name *scope = kpar_scope_open(out, kpar_emit_group_index(out, loop));
    kpar_cpu_emit_iteration(out, &at);
    kpar_scope_close(out, scope);
    return;
  }
  int id = loop->id, d = kpar_axis_of(loop->node->axes), size = out->plan->shape.size[d];
  kpar_emit_line(out, "const i64 kp_from%d = %s + kp_group%d * %d, kp_to%d = kp_min(kp_from%d + %d, %s);", id, at.lo, d,
                 size, id, id, size, at.hi);
  at.lo = kpar_format(out, "kp_from%d", id);
  at.hi = kpar_format(out, "kp_to%d", id);
  kpar_cpu_emit_innermost(out, &at);
}

void kpar_cpu_emit_loop(kpar_emitter *out, const kpar_step *loop, bool is_final) {
  if (loop->node->axes & KPAR_GROUP_AXES) {
    emit_share(out, loop);
    return;
  }
  const kpar_schedule *schedule = kpar_cpu_schedule(out);
  bool is_root = loop == &out->plan->root;
  int rank = is_root ? out->plan->rank : (int)kpar_max(loop->rank, 1);
  for (int depth = 0; depth < rank; depth++) {
    const kpar_cpu_axis at =
        axis_of(out, loop, is_root ? kpar_schedule_dimension(out->plan, schedule, depth) : depth, is_final);
    if (depth < rank - 1)
      kpar_emit_line(out, "%s {", head_of(out, &at));
    else if (schedule->strip)
      emit_streamed(out, at);
    else
      kpar_cpu_emit_innermost(out, &at);
  }
  for (int depth = 1; depth < rank; depth++) kpar_emit_line(out, "}");
}
