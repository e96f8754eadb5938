#include "core/plan/known.h"

#include <inttypes.h>

static void add(kpar_known *known, int slot, kpar_type type, const kpar_value *slots) {
  if (known->count == KPAR_MAX_KNOWN) return;
  struct kpar_known_value *each = &known->values[known->count++];
  *each = (struct kpar_known_value){.slot = slot, .type = type};
  each->value = kpar_known_read(each, slots);
}

void kpar_known_list(kpar_known *known, const kpar_plan *plan, const kpar_value *slots) {
  *known = (kpar_known){0};
  // The compiler would work out a call of another library's function itself, with other rounding.
  if (plan->numerics.fixes_lanes) return;
  for (const kpar_symbol *each = plan->arguments; each; each = each->next)
    if (each->kind == KPAR_SYMBOL_SCALAR && (kpar_type_is_integer(each->type) || each->type == KPAR_BOOL))
      add(known, each->slot, each->type, slots);
  for (const kpar_symbol *view = plan->arguments; view; view = view->next)
    for (int d = 0; view->kind == KPAR_SYMBOL_VIEW && view->is_accessed && d < view->rank; d++)
      if (d != view->unit) add(known, view->slot + 1 + view->rank + d, KPAR_I64, slots);
  for (const kpar_symbol *view = plan->arguments; view; view = view->next)
    for (int d = 0; view->kind == KPAR_SYMBOL_VIEW && view->is_bare && d < view->rank; d++)
      add(known, view->slot + 1 + d, KPAR_I64, slots);
}

// A compiler takes code that divides by 0 to be unreachable, where the first version would trap.
bool kpar_known_is_safe(const struct kpar_known_value *each) { return each->value != 0 || each->type == KPAR_BOOL; }

bool kpar_known_slot(const kpar_known *known, int slot, int64_t *value) {
  for (int v = 0; known && v < known->count; v++) {
    if (known->values[v].slot != slot) continue;
    *value = known->values[v].value;
    return true;
  }
  return false;
}

bool kpar_known_includes(const kpar_known *known, const kpar_known *part) {
  int64_t value;
  for (int v = 0; v < part->count; v++)
    if (!kpar_known_slot(known, part->values[v].slot, &value) || value != part->values[v].value) return false;
  return true;
}

bool kpar_known_has_scalar(const kpar_known *known, const kpar_plan *plan) {
  int64_t unused;
  for (const kpar_symbol *each = plan->arguments; each; each = each->next)
    if (kpar_known_scalar(known, each, &unused)) return true;
  return false;
}

void kpar_known_print(const kpar_known *known, const kpar_plan *plan, kpar_text *text) {
  int count = 0;
  int64_t value;
  for (const kpar_symbol *each = plan->arguments; each; each = each->next) {
    const char *name = each->name->text;
    if (kpar_known_scalar(known, each, &value))
      kpar_text_printf(text, "%s%s = %" PRId64, count++ ? ", " : "", name, value);
    for (int d = 0; d < each->rank; d++) {
      if (kpar_known_extent(known, each, d, &value))
        kpar_text_printf(text, "%sextent(%s, %d) = %" PRId64, count++ ? ", " : "", name, d, value);
      if (kpar_known_stride(known, each, d, &value))
        kpar_text_printf(text, "%sstride(%s, %d) = %" PRId64, count++ ? ", " : "", name, d, value);
    }
  }
}
