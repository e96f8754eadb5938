// What the access records tell of a launch's way through memory. Only speed depends on it, but for `store`, which must
// be sure.
#include "core/plan/planner.h"

static void note_store(const kpar_plan *plan, const kpar_code *code, const kpar_access_record *access,
                       kpar_symbol *view) {
  if (view->access_count != 1 || access->reads || access->is_conditional) return;
  for (int d = 0; d < view->rank; d++)
    if ((view->stored_at[d] = (int8_t)kpar_root_index(plan, kpar_affine_index(&access->indices[d]))) < 0) return;
  view->store = code;
}

static void note_directions(kpar_plan *plan, const kpar_access_record *access) {
  const kpar_symbol *view = access->symbol;
  unsigned along = 0, across = 0;
  for (int d = 0; d < view->rank; d++) *(d == view->unit ? &along : &across) |= access->indices[d].depends;
  for (int d = 0; d < plan->root.rank; d++) {
    if (along & 1U << d) plan->runs_along[d] += access->writes ? 3 : 1;
    if (across & ~along & 1U << d) plan->crossed_by[d] |= along;
  }
}

void kpar_find_access_pattern(kpar_plan *plan) {
  for (const kpar_code *code = plan->codes; code; code = code->next)
    for (const kpar_access_record *access = code->accesses; access; access = access->next) {
      if (access->symbol->kind != KPAR_SYMBOL_VIEW || !access->indices) continue;
      note_directions(plan, access);
      note_store(plan, code, access, plan->locations[access->symbol->location]);
    }
}

// Without a hint from the subscripts, as when helpers take the views, their layouts decide.
bool kpar_prefers_column_major(const kpar_plan *plan) {
  int votes = plan->runs_along[0] - plan->runs_along[plan->rank - 1];
  if (votes) return votes > 0;
  for (const kpar_symbol *view = plan->arguments; view; view = view->next)
    if (view->kind == KPAR_SYMBOL_VIEW && view->rank > 1 && view->unit >= 0)
      votes += (view->unit == 0 ? 1 : -1) * (view->is_written ? 3 : 1);
  return votes > 0;
}
