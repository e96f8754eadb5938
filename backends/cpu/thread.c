// One iteration of a parallel loop, and the thread of the team that it stands for: its rank and its privates.
#include "backends/cpu/loop.h"

static const char *position(kpar_emitter *out, const kpar_step *loop, int d) {
  return kpar_format(out, "(kp_i%d_%d - kp_lo%d_%d)", loop->id, d, loop->id, d);
}

static const char *rank_in(kpar_emitter *out, const kpar_step *loop) {
  const kpar_shape *shape = &out->plan->shape;
  if (loop->kind == KPAR_STEP_MAPPED) {
    const char *rank = "0";
    for (int d = 0, unit = 1; d < 3; unit *= shape->size[d++])
      if (out->plan->axes & KPAR_LOCAL_AXIS(d)) rank = kpar_format(out, "%s + %d * kp_item%d", rank, unit, d);
    return rank;
  }
  const char *count = position(out, loop, 0);
  for (int d = 1; d < loop->rank; d++)
    count = kpar_format(out, "(%s * (kp_hi%d_%d - kp_lo%d_%d) + %s)", count, loop->id, d, loop->id, d,
                        position(out, loop, d));
  return loop->rank ? kpar_format(out, "(u64)%s %% %d", count, shape->team_size) : count;
}

static bool is_private_of(const kpar_step *loop, const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_PRIVATE && kpar_effects_touch(&loop->effects, symbol->location);
}

// A compiler keeps a local array in registers, which repays copying a private in and out around a loop.
static bool is_copied(const kpar_emitter *out, const kpar_step *loop, const kpar_symbol *private) {
  const kpar_schedule *schedule = kpar_cpu_schedule(out);
  bool runs_once = loop->rank == 0 || loop->node->direct;
  int64_t bytes = private->fixed[0] * (int64_t)kpar_type_size(private->type);
  return loop->effects.traits & KPAR_TRAIT_LOOPS && !private->escapes &&
         bytes <= (runs_once ? schedule->max_copied_once : schedule->max_copied_often);
}

static void enter_array(kpar_emitter *out, const kpar_step *loop, const kpar_symbol *private) {
  const char *type = kpar_type_in_c(private->type), *tag = private->tag;
  int length = (int)private->fixed[0];
  const char *first = kpar_format(out, "kp_data_%s + team_rank * %d", tag, length);
  if (is_copied(out, loop, private)) {
    kpar_emit_line(out, "%s kp_copy_%s[%d];\nKP_EACH(%d) kp_copy_%s[kp_each] = (%s)[kp_each];", type, tag, length,
                   length, tag, first);
    first = kpar_format(out, "kp_copy_%s", tag);
  }
  kpar_emit_symbol(out, private, kpar_format(out, "%s *const", type), first);
}

static void enter_thread(kpar_emitter *out, const kpar_step *loop) {
  kpar_emit_thread(out, loop, rank_in(out, loop));
  for (const kpar_symbol *each = out->plan->storage; each; each = each->next) {
    if (!is_private_of(loop, each)) continue;
    if (each->rank)
      enter_array(out, loop, each);
    else
      kpar_emit_symbol(out, each, kpar_type_in_c(each->type), kpar_format(out, "kp_data_%s[team_rank]", each->tag));
  }
}

static void leave_thread(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_symbol *each = out->plan->storage; each; each = each->next) {
    if (!is_private_of(loop, each) || !kpar_locations_have(&loop->effects.writes, each->location)) continue;
    if (kpar_private_stays_in_memory(out, each)) continue;
    int length = (int)each->fixed[0];
    if (!each->rank)
      kpar_emit_line(out, "kp_data_%s[team_rank] = %s;", each->tag, each->name->text);
    else if (is_copied(out, loop, each))
      kpar_emit_line(out, "KP_EACH(%d) kp_data_%s[team_rank * %d + kp_each] = kp_copy_%s[kp_each];", length, each->tag,
                     length, each->tag);
  }
}

static void declare_item(kpar_emitter *out, const kpar_step *loop) {
  int d = kpar_axis_of(loop->node->axes);
  const char *count = position(out, loop, 0);
  bool wraps = !loop->node->direct || loop->node->axes & KPAR_GROUP_AXES;
  kpar_emit_line(out, "const i64 kp_item%d = %s;", d,
                 wraps ? kpar_format(out, "(u64)%s %% %d", count, out->plan->shape.size[d]) : count);
}

static void emit_run(kpar_emitter *out, const kpar_step *loop, const void *context, bool is_final) {
  (void)context;
  const kpar_open_name *scope = kpar_scope_open(out, "");
  kpar_emit_iteration(out, loop, is_final);
  kpar_scope_close(out, scope);
}

void kpar_cpu_emit_iteration(kpar_emitter *out, const kpar_cpu_axis *at) {
  const kpar_step *loop = at->loop;
  bool needs_rank = loop->effects.traits & KPAR_TRAIT_RANK;
  if (needs_rank && loop->node->axes & KPAR_LOCAL_AXES) declare_item(out, loop);
  bool is_thread = needs_rank && loop->starts_thread;
  if (is_thread) enter_thread(out, loop);
  kpar_emit_carried_iteration(out, loop, emit_run, NULL, at->is_final);
  if (is_thread) leave_thread(out, loop);
}
