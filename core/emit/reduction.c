// Reducers. One with a single variable is a plain number, or an array of them; the others are structs.
#include "core/emit/emit.h"

#include <inttypes.h>

static const char *type_of(const kpar_tally *tally, int field) { return kpar_type_name(tally->fields[field].type); }

const char *kpar_member(kpar_emitter *out, const kpar_tally *tally, int field) {
  return tally->field_count == 1 ? "" : kpar_spell(out, ".kp_%s", tally->reducer->fields[field].name);
}

const char *kpar_each_of(kpar_emitter *out, const kpar_tally *tally) {
  return tally->length ? kpar_spell(out, "KP_EACH(%d) ", (int)tally->length) : "";
}

const char *kpar_part_of(kpar_emitter *out, const kpar_tally *tally) {
  return kpar_spell(out, "kp_part%d%s", tally->id, tally->length ? "[kp_each]" : "");
}

static const char *extreme(kpar_emitter *out, kpar_type type, bool is_greatest) {
  if (kpar_type_is_float(type)) return is_greatest ? "KP_INFINITY" : "-KP_INFINITY";
  int unused_bits = 64 - 8 * (int)kpar_type_size(type) + kpar_type_is_signed(type);
  uint64_t most = UINT64_MAX >> unused_bits;
  if (is_greatest) return kpar_spell(out, "%" PRIu64 "UL", most);
  return kpar_type_is_signed(type) ? kpar_spell(out, "-%" PRIu64 "L - 1", most) : "0";
}

static const char *identity_of(kpar_emitter *out, const kpar_tally *tally, int field) {
  kpar_type type = tally->fields[field].type;
  switch (tally->reducer->join) {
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

static void define_start(kpar_emitter *out, const kpar_tally *tally) {
  kpar_say(out, "static inline kp_tally%d kp_start%d(void) {\nkp_tally%d kp_a;", tally->id, tally->id, tally->id);
  for (int f = 0; f < tally->field_count; f++) {
    const char *target = kpar_spell(out, "kp_a%s = (%s)(", kpar_member(out, tally, f), type_of(tally, f));
    if (tally->fields[f].identity)
      kpar_emit_source(out, target, tally->fields[f].identity->source, ");");
    else
      kpar_say(out, "%s%s);", target, identity_of(out, tally, f));
  }
  kpar_say(out, "return kp_a;\n}");
}

static void emit_custom_join(kpar_emitter *out, const kpar_tally *tally) {
  const char *members = "", *values = "";
  const kpar_open_name *scope = kpar_scope_open(out, "");
  for (int f = 0; f < tally->field_count; f++) {
    const kpar_symbol *field = tally->fields[f].joined;
    const char *member = kpar_member(out, tally, f);
    kpar_emit_symbol(out, field, type_of(tally, f), kpar_spell(out, "kp_a%s", member));
    members = kpar_spell(out, "%s %s %s;", members, type_of(tally, f), field->name->text);
    values = kpar_spell(out, "%s%skp_b%s", values, f ? ", " : "", member);
  }
  kpar_say(out, "const struct {%s } other = {%s};", members, values);
  kpar_emit_string(out, tally->join, true);
  for (int f = 0; f < tally->field_count; f++)
    kpar_say(out, "kp_a%s = %s;", kpar_member(out, tally, f), tally->fields[f].joined->name->text);
  kpar_scope_close(out, scope);
  kpar_say(out, "return kp_a;");
}

// A new extreme is rare, so one well-predicted branch is all that most iterations pay.
static void emit_location_join(kpar_emitter *out, const kpar_tally *tally) {
  const char *value = kpar_member(out, tally, 0), *where = kpar_member(out, tally, 1);
  char order = tally->reducer->join == KPAR_JOIN_MINLOC ? '<' : '>';
  kpar_say(out, "if (__builtin_expect(!(kp_b%s %c= kp_a%s), 1)) return kp_a;", value, order, value);
  kpar_say(out, "return kp_b%s %c kp_a%s || kp_b%s < kp_a%s ? kp_b : kp_a;", value, order, value, where, where);
}

static void define_join(kpar_emitter *out, const kpar_tally *tally) {
  static const char *const joins[] = {
      [KPAR_JOIN_SUM] = "kp_a + kp_b",        [KPAR_JOIN_PROD] = "kp_a * kp_b",  [KPAR_JOIN_MIN] = "kp_min(kp_a, kp_b)",
      [KPAR_JOIN_MAX] = "kp_max(kp_a, kp_b)", [KPAR_JOIN_LAND] = "kp_a && kp_b", [KPAR_JOIN_LOR] = "kp_a || kp_b",
      [KPAR_JOIN_BAND] = "kp_a & kp_b",       [KPAR_JOIN_BOR] = "kp_a | kp_b"};
  int id = tally->id;
  kpar_say(out, "static inline kp_tally%d kp_join%d(kp_tally%d kp_a, kp_tally%d kp_b) {", id, id, id, id);
  if (tally->join)
    emit_custom_join(out, tally);
  else if (kpar_tally_locates(tally))
    emit_location_join(out, tally);
  else
    kpar_say(out, "return %s;", joins[tally->reducer->join]);
  kpar_say(out, "}");
}

static void define_type(kpar_emitter *out, const kpar_tally *tally) {
  if (tally->field_count == 1) {
    kpar_say(out, "\ntypedef %s kp_tally%d;", type_of(tally, 0), tally->id);
    return;
  }
  kpar_say(out, "\ntypedef struct {");
  for (int f = 0; f < tally->field_count; f++)
    kpar_say(out, "%s kp_%s;", type_of(tally, f), tally->reducer->fields[f].name);
  kpar_say(out, "} kp_tally%d;", tally->id);
}

void kpar_emit_tally_definitions(kpar_emitter *out) {
  for (const kpar_tally *tally = out->plan->tallies; tally; tally = tally->next_in_plan) {
    define_type(out, tally);
    define_start(out, tally);
    define_join(out, tally);
  }
  if (!out->plan->root.tallies) return;
  kpar_say(out, "\ntypedef struct {");
  for (const kpar_tally *tally = out->plan->root.tallies; tally; tally = tally->next) {
    const char *size = tally->length ? kpar_spell(out, "[%" PRId64 "]", tally->length) : "";
    kpar_say(out, "kp_tally%d kp_part%d%s;", tally->id, tally->id, size);
    if (!out->dialect->is_gpu && kpar_tally_sums_f32(tally))
      kpar_say(out, "int kp_terms%d;\nf64 kp_carry%d%s;", tally->id, tally->id, size);
  }
  kpar_say(out, "} kp_results;");
}

void kpar_emit_identity(kpar_emitter *out, const kpar_tally *tally, const char *stem) {
  int id = tally->id, length = (int)tally->length;
  if (length)
    kpar_say(out, "kp_tally%d %s%d[%d];\nKP_EACH(%d) %s%d[kp_each] = kp_start%d();", id, stem, id, length, length, stem,
             id, id);
  else
    kpar_say(out, "kp_tally%d %s%d = kp_start%d();", id, stem, id, id);
}

const kpar_open_tally *kpar_tallies_open(kpar_emitter *out, const kpar_step *loop) {
  const kpar_open_tally *before = out->tallies;
  for (const kpar_tally *tally = loop->tallies; tally; tally = tally->next) {
    kpar_open_tally *open = kpar_emitter_alloc(out, sizeof *open);
    if (!open) break;
    *open = (kpar_open_tally){tally, out->tallies};
    out->tallies = open;
  }
  return before;
}

void kpar_emit_partial(kpar_emitter *out, const kpar_tally *tally) {
  kpar_emit_identity(out, tally, "kp_part");
  kpar_emit_carry(out, tally);
}

void kpar_emit_partials(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_tally *tally = loop->tallies; tally; tally = tally->next) kpar_emit_partial(out, tally);
}

static void declare_field(kpar_emitter *out, const kpar_symbol *symbol, const char *qualifier, const char *stem) {
  const kpar_tally *tally = symbol->tally;
  kpar_emit_symbol(out, symbol,
                   kpar_spell(out, "%s%s%s", qualifier, kpar_type_name(symbol->type), tally->length ? " *const" : ""),
                   kpar_spell(out, "%s%d%s", stem, tally->id, kpar_member(out, tally, symbol->field)));
}

void kpar_emit_totals(kpar_emitter *out, const kpar_step *loop) {
  kpar_emit_settle(out, loop);
  for (const kpar_tally *tally = loop->tallies; tally; tally = tally->next)
    for (int f = 0; f < tally->field_count; f++) declare_field(out, tally->fields[f].total, "const ", "kp_part");
}

// Such a string starts from the identity, and what it leaves is joined: a tie then goes to the lowest location, in
// whatever order the iterations come.
static bool offers(const kpar_step *string, const kpar_tally *tally) {
  return string->node->contributes || (kpar_tally_locates(tally) && !tally->scans);
}

static bool is_first_of_tally(const struct kpar_binding *binding) {
  for (const struct kpar_binding *other = binding->next; other; other = other->next)
    if (other->symbol->tally == binding->symbol->tally) return false;
  return true;
}

static const char *stem_for(const kpar_step *string, const kpar_tally *tally) {
  return offers(string, tally) ? "kp_offer" : "kp_part";
}

void kpar_emit_lend(kpar_emitter *out, const kpar_step *string) {
  for (const struct kpar_binding *each = string->code->partials; each; each = each->next)
    if (offers(string, each->symbol->tally) && is_first_of_tally(each))
      kpar_emit_identity(out, each->symbol->tally, "kp_offer");
  for (const struct kpar_binding *each = string->code->partials; each; each = each->next)
    declare_field(out, each->symbol, "", stem_for(string, each->symbol->tally));
}

void kpar_emit_collect(kpar_emitter *out, const kpar_step *string) {
  for (const struct kpar_binding *each = string->code->partials; each; each = each->next) {
    const kpar_tally *tally = each->symbol->tally;
    int id = tally->id;
    if (tally->length || !kpar_places_have(&string->effects.writes, tally->place)) continue;
    kpar_say(out, "%s%d%s = %s;", stem_for(string, tally), id, kpar_member(out, tally, each->symbol->field),
             each->symbol->name->text);
    if (offers(string, tally) && is_first_of_tally(each))
      kpar_say(out, "kp_part%d = kp_join%d(kp_part%d, kp_offer%d);", id, id, id, id);
  }
}
