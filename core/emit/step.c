// Statements, as one work item reads them.
#include "core/emit/emit.h"

#include <inttypes.h>

void kpar_emit_steps(kpar_emitter *out, const kpar_step *first) {
  for (const kpar_step *step = first; step; step = step->next) {
    kpar_emit_partials(out, step);
    const kpar_open_reduction *reductions = kpar_reductions_open(out, step);
    const char *guard = kpar_group_guard(out, step);
    const kpar_open_name *scope = guard ? kpar_scope_open(out, guard) : NULL;
    out->dialect->step(out, step);
    if (guard) kpar_scope_close(out, scope);
    out->reductions = reductions;
    kpar_emit_totals(out, step);
  }
}

void kpar_emit_block(kpar_emitter *out, const char *head, const kpar_step *first) {
  const kpar_open_name *scope = kpar_scope_open(out, head);
  kpar_emit_steps(out, first);
  kpar_scope_close(out, scope);
}

// A string may be written more than once in a function, so its labels get new names each time.
static void rename_labels(kpar_emitter *out, const kpar_code *code, int copy, bool defined) {
  for (const struct kpar_label *label = code->labels; label; label = label->next) {
    const char *name = label->name;
    if (defined)
      kpar_emit_line(out, "#define %s kp_label%d_%s", name, copy, name);
    else
      kpar_emit_line(out, "#undef %s", name);
  }
}

void kpar_emit_string(kpar_emitter *out, const kpar_code *code, bool may_return) {
  int copy = ++out->labels;
  bool may_fail = out->dialect->is_gpu && code->effects.traits & KPAR_TRAIT_ASSERTS; // a CPU abandons the launch
  if (may_return) kpar_emit_line(out, "#define return goto kp_end%d", copy);
  if (may_fail) kpar_emit_line(out, "#undef KP_LEAVE\n#define KP_LEAVE goto kp_end%d", copy);
  rename_labels(out, code, copy, true);
  kpar_emit_line(out, code->continues ? "do {" : "{");
  kpar_emit_source(out, "", code->source, "");
  kpar_emit_line(out, code->continues ? "} while (0);" : "}");
  rename_labels(out, code, copy, false);
  if (may_return) kpar_emit_line(out, "#undef return");
  if (may_fail) kpar_emit_line(out, "#undef KP_LEAVE\n#define KP_LEAVE");
  if (may_return || may_fail) kpar_emit_line(out, "kp_end%d:;", copy);
}

static void emit_code(kpar_emitter *out, const kpar_step *step) {
  const kpar_code *code = step->code;
  const kpar_open_name *scope = code->partials ? kpar_scope_open(out, "") : NULL;
  kpar_emit_copy_in(out, step);
  kpar_emit_string(out, code, code->returns);
  kpar_emit_copy_out(out, step);
  if (code->partials) kpar_scope_close(out, scope);
}

static void emit_declaration(kpar_emitter *out, const kpar_step *step) {
  const kpar_symbol *symbol = step->symbol;
  const char *type = step->kind == KPAR_STEP_VAR ? kpar_type_in_c(symbol->type)
                     : step->node->type          ? kpar_format(out, "const %s", kpar_type_in_c(symbol->type))
                                                 : "const kp_auto";
  if (!kpar_symbol_hides(symbol) && !kpar_may_be_prelude_macro(symbol->name->text)) {
    kpar_emit_value(out, type, symbol->name->text, step->code);
    return;
  }
  const char *value = kpar_format(out, "kp_new%d", step->id);
  kpar_emit_value(out, type, value, step->code);
  kpar_emit_symbol(out, symbol, type, value);
}

static void emit_mapped_bounds(kpar_emitter *out, const kpar_step *loop) {
  if (loop->slot < 0)
    kpar_emit_line(out, "const i64 kp_lo%d_0 = %" PRId64 ", kp_hi%d_0 = %" PRId64 ";", loop->id, loop->bounds[0],
                   loop->id, loop->bounds[1]);
  else
    kpar_emit_line(out, "const i64 kp_lo%d_0 = KP_SLOT(%d).kp_i64, kp_hi%d_0 = KP_SLOT(%d).kp_i64;", loop->id,
                   loop->slot, loop->id, loop->slot + 1);
}

// A loop runs while its index is short of the end, which may have a fraction.
static void emit_end(kpar_emitter *out, const kpar_step *loop, int d) {
  const char *end = kpar_format(out, "kp_end%d_%d", loop->id, d);
  const char *step = loop->stride ? kpar_format(out, "kp_step%d", loop->id) : "1";
  kpar_emit_value(out, "const kp_auto", end, loop->hi[d]);
  if (loop->stride) kpar_emit_value(out, "const i64", step, loop->stride);
  const char *hi = kpar_format(out, "KP_END(%s, %s)", end, step);
  // The length of an empty range must not overflow.
  if (loop->kind == KPAR_STEP_RANGE && loop->lo[d]) hi = kpar_format(out, "kp_max(kp_lo%d_%d, %s)", loop->id, d, hi);
  kpar_emit_line(out, "const i64 kp_hi%d_%d = %s;", loop->id, d, hi);
}

void kpar_emit_bounds(kpar_emitter *out, const kpar_step *loop) {
  int id = loop->id;
  if (loop->kind == KPAR_STEP_MAPPED) {
    emit_mapped_bounds(out, loop);
    return;
  }
  if (loop->rank == 0)
    kpar_emit_line(out, "const i64 kp_lo%d_0 = 0, kp_hi%d_0 = %d;", id, id, out->plan->shape.team_size);
  for (int d = 0; d < loop->rank; d++) {
    if (loop->lo[d])
      kpar_emit_value(out, "const i64", kpar_format(out, "kp_lo%d_%d", id, d), loop->lo[d]);
    else
      kpar_emit_line(out, "const i64 kp_lo%d_%d = 0;", id, d);
    emit_end(out, loop, d);
  }
}

void kpar_emit_iteration(kpar_emitter *out, const kpar_step *loop, bool is_final) {
  const kpar_plan *plan = out->plan;
  const char *type = kpar_format(out, "const %s", kpar_type_in_c(loop == &plan->root ? plan->index_type : KPAR_I64));
  if (loop == &plan->root && plan->policy == KPAR_POLICY_TEAM) kpar_emit_line(out, "%s league_rank = kp_i0_0;", type);
  if (plan->uses_phases && kpar_starts_team(plan, loop)) kpar_emit_line(out, "i64 kp_phase = 0;");
  for (int d = 0; d < loop->rank; d++)
    kpar_emit_symbol(out, loop->index[d], type, kpar_format(out, "kp_i%d_%d", loop->id, d));
  // Inside another scan, a run is final only if that one's is.
  if (loop->symbol && !(is_final && loop->symbol->hidden))
    kpar_emit_symbol(out, loop->symbol, "const bool", is_final ? "true" : "false");
  if (!out->dialect->is_gpu && loop->effects.traits & KPAR_TRAIT_FOREIGN) kpar_emit_line(out, "kp_poll();");
  kpar_emit_steps(out, loop->body);
}

// The steps of a size from `lo` up to `hi`, which may be 2^64 - 1 apart.
static const char *steps_between(kpar_emitter *out, const char *lo, const char *hi, const char *size) {
  return kpar_format(out, "(%s < %s ? ((u64)%s - (u64)%s - 1) / %s + 1 : 0)", lo, hi, hi, lo, size);
}

// A loop with a step counts its iterations, since the step after the last may overflow.
const char *kpar_seq_head(kpar_emitter *out, const kpar_step *loop) {
  int id = loop->id;
  const char *i = kpar_format(out, "kp_i%d_0", id), *hi = kpar_format(out, "kp_hi%d_0", id);
  if (!loop->stride) return kpar_format(out, "for (i64 %s = kp_lo%d_0; %s < %s; %s++)", i, id, i, hi, i);
  const char *step = kpar_format(out, "kp_step%d", id);
  const char *lo = kpar_format(out, "kp_lo%d_0", id), *left = kpar_format(out, "kp_steps%d", id);
  const char *count =
      kpar_format(out, "%s > 0 ? %s : %s", step, steps_between(out, lo, hi, kpar_format(out, "(u64)%s", step)),
                  steps_between(out, hi, lo, kpar_format(out, "-(u64)%s", step)));
  return kpar_format(out, "%sfor (i64 %s = %s, %s = %s; %s; %s = (u64)%s - 1, %s = (u64)%s + %s)",
                     loop->assertion ? kpar_format(out, "if (kp_require(%d, %s != 0)) ", loop->assertion, step) : "", i,
                     lo, left, count, left, left, left, i, i, step);
}

static void emit_loop(kpar_emitter *out, const kpar_step *loop) {
  if (loop->kind == KPAR_STEP_SEQ) kpar_emit_bounds(out, loop);
  const kpar_open_name *scope = kpar_scope_open(out, loop->kind == KPAR_STEP_SEQ     ? kpar_seq_head(out, loop)
                                                     : loop->kind == KPAR_STEP_WHILE ? "for (;;)"
                                                                                     : "");
  if (loop->kind == KPAR_STEP_WHILE) {
    kpar_emit_value(out, "const bool", kpar_format(out, "kp_again%d", loop->id), loop->code);
    kpar_emit_line(out, "if (!kp_again%d%s) break;", loop->id, out->plan->assertions ? " || kp_has_failed()" : "");
  }
  kpar_emit_iteration(out, loop, true);
  kpar_scope_close(out, scope);
}

static void emit_when(kpar_emitter *out, const kpar_step *step) {
  kpar_emit_value(out, "const bool", kpar_format(out, "kp_when%d", step->id), step->code);
  kpar_emit_block(out, kpar_format(out, "if (kp_when%d)", step->id), step->body);
  if (step->otherwise) kpar_emit_block(out, "else", step->otherwise);
}

void kpar_emit_step(kpar_emitter *out, const kpar_step *step) {
  switch (step->kind) {
  case KPAR_STEP_CODE: emit_code(out, step); break;
  case KPAR_STEP_LET:
  case KPAR_STEP_VAR: emit_declaration(out, step); break;
  case KPAR_STEP_WHEN: emit_when(out, step); break;
  case KPAR_STEP_DECLARE: kpar_emit_storage(out, step->symbol); break;
  case KPAR_STEP_SEQ:
  case KPAR_STEP_WHILE:
  case KPAR_STEP_BLOCK: emit_loop(out, step); break;
  default: break;
  }
}

const char *kpar_group_guard(kpar_emitter *out, const kpar_step *step) {
  const char *all = NULL;
  for (int axis = 0; axis < 3; axis++)
    if (step->idle_groups & KPAR_GROUP_AXIS(axis))
      all = kpar_format(out, "%s%skp_group%d == 0", all ? all : "", all ? " && " : "", axis);
  return all ? kpar_format(out, "if (%s)", all) : NULL;
}

const char *kpar_emit_group_index(kpar_emitter *out, const kpar_step *loop) {
  int id = loop->id;
  kpar_emit_line(out, "const i64 kp_i%d_0 = kp_lo%d_0 + kp_group%d;", id, id, kpar_axis_of(loop->node->axes));
  return kpar_format(out, "if (kp_i%d_0 < kp_hi%d_0)", id, id);
}
