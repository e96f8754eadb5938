// What subscripts tell of a launch's way through memory. Only speed depends on it, but for `store`, which must be sure.
#include "core/plan/planner.h"

// Which of the launch's own indices a token names, or -1.
static int index_named(const kpar_plan *plan, const kpar_token *token) {
  for (int d = 0; token->name && !token->is_local && d < plan->root.rank; d++)
    if (token->name->symbol == plan->root.index[d]) return d;
  return -1;
}

static bool starts_statement(const kpar_token *token) {
  if (kpar_token_is(token - 1, ")") && kpar_token_is(token - 2, "final") && kpar_token_is(token - 3, "(") &&
      kpar_token_is(token - 4, "if"))
    token -= 4;
  return !token->parent && (token[-1].kind == KPAR_TOKEN_END || kpar_token_in(token - 1, " ; } "));
}

static void note_store(const kpar_plan *plan, const kpar_code *code, const kpar_token *token, kpar_symbol *view) {
  const kpar_token *open = token + 1;
  if (!starts_statement(token) || !kpar_token_is(open->match + 1, "=") ||
      open->match != open + 2 * (ptrdiff_t)view->rank)
    return;
  for (int d = 0; d < view->rank; d++) {
    int index = index_named(plan, open + 1 + 2 * (ptrdiff_t)d);
    if (index < 0) return;
    view->stored_at[d] = (int8_t)index;
  }
  view->store = code;
}

static void note_directions(kpar_plan *plan, const kpar_token *open, const kpar_symbol *view, kpar_use use) {
  unsigned along = 0, across = 0;
  for (const kpar_token *token = open + 1; token < open->match; token++) {
    int index = index_named(plan, token);
    const kpar_token *outer = token;
    while (index >= 0 && outer->parent && outer->parent != open) outer = outer->parent;
    if (index >= 0) *(outer->position == view->unit ? &along : &across) |= 1U << index;
  }
  for (int d = 0; d < plan->root.rank; d++) {
    if (along & 1U << d) plan->runs_along[d] += use == KPAR_USE_WRITE ? 3 : 1;
    if (across & ~along & 1U << d) plan->crossed_by[d] |= along;
  }
}

void kpar_note_access_pattern(kpar_plan *plan, const kpar_code *code, const kpar_source *source,
                              const kpar_token *token, kpar_symbol *view, kpar_use use) {
  bool is_first = !view->is_accessed;
  view->mentions++;
  view->store = NULL;
  if (!kpar_token_in(token + 1, " ( [ ") || token[1].match - token > 256) return;
  note_directions(plan, token + 1, view, use);
  if (is_first && source == code->source && !source->directives) note_store(plan, code, token, view);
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
