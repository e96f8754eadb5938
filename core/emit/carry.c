// Sums of f32 in blocks. One f32 stops counting at 2^24 and drifts long before, so kp_partN takes only a block of
// terms, and is then emptied into the f64 kp_carryN. The sum so far is the two together.
#include "core/emit/emit.h"

const char *kpar_carry_of(kpar_emitter *out, const kpar_reduction *reduction) {
  return kpar_format(out, "kp_carry%d%s", reduction->id, reduction->length ? "[kp_each]" : "");
}

// Adding -0.0 changes nothing, so a compiler drops the carry of a loop that it can see is short.
void kpar_emit_carry(kpar_emitter *out, const kpar_reduction *reduction) {
  if (!kpar_reduction_sums_f32(reduction)) return;
  kpar_emit_line(out, "int kp_terms%d = 0;\n%s kp_carry%d%s;", reduction->id, kpar_carry_type(reduction), reduction->id,
                 reduction->length ? kpar_format(out, "[%d]", (int)reduction->length) : "");
  kpar_emit_line(out, "%s%s = -0.0;", kpar_each_of(out, reduction), kpar_carry_of(out, reduction));
}

void kpar_emit_end_of_block(kpar_emitter *out, const kpar_reduction *reduction) {
  const char *part = kpar_part_of(out, reduction);
  kpar_emit_line(out, "%s%s += %s, %s = 0;\nkp_terms%d = 0;", kpar_each_of(out, reduction),
                 kpar_carry_of(out, reduction), part, part, reduction->id);
}

void kpar_emit_count_terms(kpar_emitter *out, const kpar_step *step) {
  if (step->kind != KPAR_STEP_CODE) return;
  int terms = kpar_terms_of(&out->plan->numerics, step->effects.traits);
  KPAR_FOR_EACH_UPDATED(each, out, step) {
    const kpar_reduction *reduction = each->reduction;
    if (out->in_lanes || reduction->scans || !kpar_reduction_sums_f32(reduction)) continue;
    kpar_emit_line(out, "if (__builtin_expect((kp_terms%d += %d) >= %d, 0)) {", reduction->id, terms,
                   kpar_terms_in_block(&out->plan->numerics, reduction->length));
    kpar_emit_end_of_block(out, reduction);
    kpar_emit_line(out, "}");
  }
}

void kpar_emit_whole_sums(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_reduction *reduction = loop->reductions; reduction; reduction = reduction->next) {
    if (!kpar_reduction_sums_f32(reduction)) continue;
    const char *part = kpar_part_of(out, reduction), *carry = kpar_carry_of(out, reduction);
    kpar_emit_line(out, "%s%s = %s + %s, %s = -0.0;", kpar_each_of(out, reduction), part, carry, part, carry);
  }
}

#define FOR_EACH_CARRIED_SCAN(id, out, loop)                                                                           \
  for (const kpar_reduction *each = (loop)->reductions; each; each = each->next)                                       \
    if ((id) = each->id,                                                                                               \
        each->scans && kpar_reduction_sums_f32(each) && kpar_locations_have(&(loop)->effects.writes, each->location))

static const char *is_long(kpar_emitter *out, const kpar_step *loop) {
  const char *length = loop == &out->plan->root
                           ? kpar_format(out, "KP_SLOT(%d).kp_u64 - KP_SLOT(%d).kp_u64", KPAR_SLOT_HI, KPAR_SLOT_LO)
                           : kpar_format(out, "(u64)kp_hi%d_0 - (u64)kp_lo%d_0", loop->id, loop->id);
  return kpar_format(out, "%s > %d", length, out->plan->numerics.terms_in_block);
}

// A short scan adds in f32 alone. But even a short launch may have blocks, and gets the earlier ones' sum as its carry.
static void show_prefix(kpar_emitter *out, const kpar_step *loop, int id, const char *if_long) {
  const char *prefix = kpar_format(out, "kp_part%d = kp_carry%d + kp_held%d", id, id, id);
  kpar_emit_line(out, "%s %s;", if_long, prefix);
  if (loop == &out->plan->root && !out->dialect->is_gpu) kpar_emit_line(out, "else %s, kp_carry%d = -0.0;", prefix, id);
}

// A scan's body must see the whole prefix, beside which its own term may round away. So the term is found by a run
// that is not final, from the identity. Compilers share the work of the two runs.
void kpar_emit_carried_iteration(kpar_emitter *out, const kpar_step *loop, kpar_iteration_writer *write,
                                 const void *context, bool is_final) {
  int id, count = 0;
  if (!out->in_lanes) FOR_EACH_CARRIED_SCAN(id, out, loop) count++;
  if (!count) {
    write(out, loop, context, is_final);
    return;
  }
  FOR_EACH_CARRIED_SCAN(id, out, loop)
  kpar_emit_line(out, "kp_reduction%d kp_term%d = 0, kp_held%d = kp_part%d;", id, id, id, id);
  const char *if_long = kpar_format(out, "if (%s)", is_long(out, loop));
  const kpar_open_name *scope = kpar_scope_open(out, if_long);
  KPAR_FOR_EACH_UPDATED(open, out, loop) kpar_emit_partial(out, open->reduction);
  write(out, loop, context, false);
  FOR_EACH_CARRIED_SCAN(id, out, loop) kpar_emit_line(out, "kp_term%d = kp_part%d;", id, id);
  kpar_scope_close(out, scope);
  FOR_EACH_CARRIED_SCAN(id, out, loop)
  show_prefix(out, loop, id, if_long);
  write(out, loop, context, is_final);
  FOR_EACH_CARRIED_SCAN(id, out, loop)
  kpar_emit_line(out, "%s kp_carry%d += kp_term%d, kp_part%d = kp_held%d;", if_long, id, id, id, id);
}
