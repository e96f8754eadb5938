// Reducers. One with a single variable is a plain number, or an array of them; the others are structs.
#include "core/emit/emit.h"

#include <inttypes.h>

static const char *type_of(const kpar_reduction *reduction, int field) {
  return kpar_type_in_c(reduction->fields[field].type);
}

const char *kpar_member(kpar_emitter *out, const kpar_reduction *reduction, int field) {
  return reduction->field_count == 1 ? "" : kpar_format(out, ".kp_%s", reduction->reducer->fields[field].name);
}

const char *kpar_each_of(kpar_emitter *out, const kpar_reduction *reduction) {
  return reduction->length ? kpar_format(out, "KP_EACH(%d) ", (int)reduction->length) : "";
}

const char *kpar_part_of(kpar_emitter *out, const kpar_reduction *reduction) {
  return kpar_format(out, "kp_part%d%s", reduction->id, reduction->length ? "[kp_each]" : "");
}

static const char *extreme(kpar_emitter *out, kpar_type type, bool is_greatest) {
  if (kpar_type_is_float(type)) return is_greatest ? "KP_INFINITY" : "-KP_INFINITY";
  int unused_bits = 64 - 8 * (int)kpar_type_size(type) + kpar_type_is_signed(type);
  uint64_t max = UINT64_MAX >> unused_bits;
  if (is_greatest) return kpar_format(out, "%" PRIu64 "UL", max);
  return kpar_type_is_signed(type) ? kpar_format(out, "-%" PRIu64 "L - 1", max) : "0";
}

static const char *identity_of(kpar_emitter *out, const kpar_reduction *reduction, int field) {
  kpar_type type = reduction->fields[field].type;
  switch (reduction->reducer->join) {
  case KPAR_JOIN_PROD:
  case KPAR_JOIN_LAND: return "1";
  case KPAR_JOIN_BAND: return "-1";
  case KPAR_JOIN_MIN:
  case KPAR_JOIN_MINLOC: return field ? "-1" : extreme(out, type, true);
  case KPAR_JOIN_MAX:
  case KPAR_JOIN_MAXLOC: return field ? "-1" : extreme(out, type, false);
  default: return "0";
  }
}

static void define_start(kpar_emitter *out, const kpar_reduction *reduction) {
  kpar_emit_line(out, "static inline kp_reduction%d kp_start%d(void) {\nkp_reduction%d kp_a;", reduction->id,
                 reduction->id, reduction->id);
  for (int f = 0; f < reduction->field_count; f++) {
    const char *target = kpar_format(out, "kp_a%s = (%s)(", kpar_member(out, reduction, f), type_of(reduction, f));
    if (reduction->fields[f].identity)
      kpar_emit_source(out, target, reduction->fields[f].identity->source, ");");
    else
      kpar_emit_line(out, "%s%s);", target, identity_of(out, reduction, f));
  }
  kpar_emit_line(out, "return kp_a;\n}");
}

static void emit_custom_join(kpar_emitter *out, const kpar_reduction *reduction) {
  const char *members = "", *values = "";
  const kpar_open_name *scope = kpar_scope_open(out, "");
  for (int f = 0; f < reduction->field_count; f++) {
    const kpar_symbol *field = reduction->fields[f].joined;
    const char *member = kpar_member(out, reduction, f);
    kpar_emit_symbol(out, field, type_of(reduction, f), kpar_format(out, "kp_a%s", member));
    members = kpar_format(out, "%s %s %s;", members, type_of(reduction, f), field->name->text);
    values = kpar_format(out, "%s%skp_b%s", values, f ? ", " : "", member);
  }
  kpar_emit_line(out, "const struct {%s } other = {%s};", members, values);
  kpar_emit_string(out, reduction->join, true);
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "kp_a%s = %s;", kpar_member(out, reduction, f), reduction->fields[f].joined->name->text);
  kpar_scope_close(out, scope);
  kpar_emit_line(out, "return kp_a;");
}

// A new extreme is rare, so one well-predicted branch is all that most iterations pay.
static void emit_location_join(kpar_emitter *out, const kpar_reduction *reduction) {
  const char *value = kpar_member(out, reduction, 0), *where = kpar_member(out, reduction, 1);
  char order = reduction->reducer->join == KPAR_JOIN_MINLOC ? '<' : '>';
  kpar_emit_line(out, "if (__builtin_expect(!(kp_b%s %c= kp_a%s), 1)) return kp_a;", value, order, value);
  kpar_emit_line(out, "return kp_b%s %c kp_a%s || kp_b%s < kp_a%s ? kp_b : kp_a;", value, order, value, where, where);
}

static void define_join(kpar_emitter *out, const kpar_reduction *reduction) {
  static const char *const joins[] = {
      [KPAR_JOIN_SUM] = "kp_a + kp_b",        [KPAR_JOIN_PROD] = "kp_a * kp_b",  [KPAR_JOIN_MIN] = "kp_min(kp_a, kp_b)",
      [KPAR_JOIN_MAX] = "kp_max(kp_a, kp_b)", [KPAR_JOIN_LAND] = "kp_a && kp_b", [KPAR_JOIN_LOR] = "kp_a || kp_b",
      [KPAR_JOIN_BAND] = "kp_a & kp_b",       [KPAR_JOIN_BOR] = "kp_a | kp_b"};
  int id = reduction->id;
  kpar_emit_line(out, "static inline kp_reduction%d kp_join%d(kp_reduction%d kp_a, kp_reduction%d kp_b) {", id, id, id,
                 id);
  if (reduction->join)
    emit_custom_join(out, reduction);
  else if (kpar_reduction_locates(reduction))
    emit_location_join(out, reduction);
  else if (reduction->reducer->join == KPAR_JOIN_PROD && kpar_type_is_complex(reduction->fields[0].type))
    kpar_emit_line(out, "return KP_TIMES(kp_a, kp_b);");
  else
    kpar_emit_line(out, "return %s;", joins[reduction->reducer->join]);
  kpar_emit_line(out, "}");
}

static void define_type(kpar_emitter *out, const kpar_reduction *reduction) {
  if (reduction->field_count == 1) {
    kpar_emit_line(out, "\ntypedef %s kp_reduction%d;", type_of(reduction, 0), reduction->id);
    return;
  }
  kpar_emit_line(out, "\ntypedef struct {");
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "%s kp_%s;", type_of(reduction, f), reduction->reducer->fields[f].name);
  kpar_emit_line(out, "} kp_reduction%d;", reduction->id);
}

void kpar_emit_reduction_definitions(kpar_emitter *out) {
  for (const kpar_reduction *reduction = out->plan->reductions; reduction; reduction = reduction->next_in_plan) {
    define_type(out, reduction);
    define_start(out, reduction);
    define_join(out, reduction);
  }
  if (!out->plan->root.reductions) return;
  kpar_emit_line(out, "\ntypedef struct {");
  for (const kpar_reduction *reduction = out->plan->root.reductions; reduction; reduction = reduction->next) {
    const char *size = reduction->length ? kpar_format(out, "[%" PRId64 "]", reduction->length) : "";
    kpar_emit_line(out, "kp_reduction%d kp_part%d%s;", reduction->id, reduction->id, size);
    if (!out->dialect->is_gpu && kpar_reduction_sums_f32(reduction))
      kpar_emit_line(out, "int kp_terms%d;\n%s kp_carry%d%s;", reduction->id, kpar_carry_type(reduction), reduction->id,
                     size);
  }
  kpar_emit_line(out, "} kp_results;");
}

void kpar_emit_identity(kpar_emitter *out, const kpar_reduction *reduction, const char *stem) {
  int id = reduction->id, length = (int)reduction->length;
  if (length)
    kpar_emit_line(out, "kp_reduction%d %s%d[%d];\nKP_EACH(%d) %s%d[kp_each] = kp_start%d();", id, stem, id, length,
                   length, stem, id, id);
  else
    kpar_emit_line(out, "kp_reduction%d %s%d = kp_start%d();", id, stem, id, id);
}

const kpar_open_reduction *kpar_reductions_open(kpar_emitter *out, const kpar_step *loop) {
  const kpar_open_reduction *before = out->reductions;
  for (const kpar_reduction *reduction = loop->reductions; reduction; reduction = reduction->next) {
    kpar_open_reduction *open = kpar_emitter_alloc(out, sizeof *open);
    if (!open) break;
    *open = (kpar_open_reduction){reduction, out->reductions};
    out->reductions = open;
  }
  return before;
}

void kpar_emit_partial(kpar_emitter *out, const kpar_reduction *reduction) {
  kpar_emit_identity(out, reduction, "kp_part");
  kpar_emit_carry(out, reduction);
}

void kpar_emit_partials(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_reduction *reduction = loop->reductions; reduction; reduction = reduction->next)
    kpar_emit_partial(out, reduction);
}

static void declare_field(kpar_emitter *out, const kpar_symbol *symbol, const char *qualifier, const char *stem) {
  const kpar_reduction *reduction = symbol->reduction;
  kpar_emit_symbol(
      out, symbol,
      kpar_format(out, "%s%s%s", qualifier, kpar_type_in_c(symbol->type), reduction->length ? " *const" : ""),
      kpar_format(out, "%s%d%s", stem, reduction->id, kpar_member(out, reduction, symbol->field)));
}

void kpar_emit_totals(kpar_emitter *out, const kpar_step *loop) {
  kpar_emit_whole_sums(out, loop);
  for (const kpar_reduction *reduction = loop->reductions; reduction; reduction = reduction->next)
    for (int f = 0; f < reduction->field_count; f++)
      declare_field(out, reduction->fields[f].total, "const ", "kp_part");
}

// Such a string starts from the identity, and what it leaves is joined: a tie then goes to the lowest location, in
// whatever order the iterations come.
static bool contributes(const kpar_step *string, const kpar_reduction *reduction) {
  return string->node->contributes || (kpar_reduction_locates(reduction) && !reduction->scans);
}

static bool is_first_of_reduction(const struct kpar_binding *binding) {
  for (const struct kpar_binding *other = binding->next; other; other = other->next)
    if (other->symbol->reduction == binding->symbol->reduction) return false;
  return true;
}

static const char *stem_for(const kpar_step *string, const kpar_reduction *reduction) {
  return contributes(string, reduction) ? "kp_contribution" : "kp_part";
}

void kpar_emit_copy_in(kpar_emitter *out, const kpar_step *string) {
  for (const struct kpar_binding *each = string->code->partials; each; each = each->next)
    if (contributes(string, each->symbol->reduction) && is_first_of_reduction(each))
      kpar_emit_identity(out, each->symbol->reduction, "kp_contribution");
  for (const struct kpar_binding *each = string->code->partials; each; each = each->next)
    declare_field(out, each->symbol, "", stem_for(string, each->symbol->reduction));
}

void kpar_emit_copy_out(kpar_emitter *out, const kpar_step *string) {
  for (const struct kpar_binding *each = string->code->partials; each; each = each->next) {
    const kpar_reduction *reduction = each->symbol->reduction;
    int id = reduction->id;
    if (reduction->length || !kpar_locations_have(&string->effects.writes, reduction->location)) continue;
    kpar_emit_line(out, "%s%d%s = %s;", stem_for(string, reduction), id,
                   kpar_member(out, reduction, each->symbol->field), each->symbol->name->text);
    if (contributes(string, reduction) && is_first_of_reduction(each))
      kpar_emit_line(out, "kp_part%d = kp_join%d(kp_part%d, kp_contribution%d);", id, id, id, id);
  }
}
