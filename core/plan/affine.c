// Subscripts as affine forms. Variables that keep their first value, and lets, are seen through.
#include "core/plan/use.h"

static kpar_affine unknown(unsigned depends) { return (kpar_affine){.depends = depends}; }

static kpar_affine add_term(kpar_affine form, struct kpar_term term) {
  int t = 0;
  while (t < form.count && (form.terms[t].symbol != term.symbol || form.terms[t].scale != term.scale)) t++;
  if (t == KPAR_MAX_TERMS ||
      (t < form.count && __builtin_add_overflow(term.factor, form.terms[t].factor, &term.factor)))
    return unknown(form.depends);
  form.count += t == form.count;
  form.terms[t] = term.factor ? term : form.terms[--form.count];
  return form;
}

// a + factor * scale * b
static kpar_affine combine(kpar_affine a, int64_t factor, const kpar_symbol *scale, kpar_affine b) {
  int64_t constant;
  a.depends |= b.depends;
  if (!a.is_known || !b.is_known || __builtin_mul_overflow(factor, b.constant, &constant) ||
      (!scale && __builtin_add_overflow(a.constant, constant, &a.constant)))
    return unknown(a.depends);
  if (scale && constant) a = add_term(a, (struct kpar_term){constant, scale, NULL});
  for (int t = 0; t < b.count && a.is_known; t++) {
    struct kpar_term term = {0, b.terms[t].symbol, scale ? scale : b.terms[t].scale};
    if ((scale && b.terms[t].scale) || __builtin_mul_overflow(factor, b.terms[t].factor, &term.factor))
      return unknown(a.depends);
    if (term.factor) a = add_term(a, term);
  }
  return a;
}

static bool is_scale(const kpar_affine *form) {
  return form->is_known && form->count == 1 && !form->constant && !form->terms[0].scale &&
         form->terms[0].symbol->kind == KPAR_SYMBOL_SCALAR;
}

static kpar_affine multiply(kpar_affine a, kpar_affine b) {
  const kpar_affine zero = {.is_known = true};
  if (a.is_known && !a.count) return combine(zero, a.constant, NULL, b);
  if (b.is_known && !b.count) return combine(zero, b.constant, NULL, a);
  if (is_scale(&b)) return combine(zero, b.terms[0].factor, b.terms[0].symbol, a);
  if (is_scale(&a)) return combine(zero, a.terms[0].factor, a.terms[0].symbol, b);
  return unknown(a.depends | b.depends);
}

// A narrower type may change the value. A signed sum that overflows is undefined, and one of 64 bits wraps like an
// address.
static kpar_affine convert(const kpar_plan *plan, kpar_affine form, const kpar_c_type *from, const kpar_c_type *to) {
  int64_t size = kpar_c_is_integer(to) && kpar_c_is_integer(from) ? kpar_c_size_of(to) : 0;
  bool is_wider = size == 8 || (size > kpar_c_size_of(from) && (kpar_c_is_signed(to) || !kpar_c_is_signed(from)));
  bool is_launchs_index = kpar_affine_index(&form) && form.depends && kpar_affine_index(&form)->node == plan->root.node;
  bool fits = to->kind == KPAR_C_INT && is_launchs_index && plan->has_small_bounds;
  return size && (is_wider || from->kind == to->kind || fits) ? form : unknown(form.depends);
}

static kpar_affine affine_of_name(const kpar_plan *plan, const kpar_c_entity *entity) {
  const kpar_symbol *symbol = kpar_symbol_of(entity);
  const kpar_summary *summary = entity->is_hosts ? NULL : entity->note;
  if (summary && summary->affine) return *summary->affine;
  if (!symbol) return unknown(0);
  if (symbol->affine && symbol->affine->is_known) return *symbol->affine;
  kpar_affine form = {.depends = symbol->affine ? symbol->affine->depends : 0};
  for (int d = 0; d < plan->root.rank; d++) form.depends |= (unsigned)(symbol == plan->root.index[d]) << d;
  form.is_known =
      (symbol->kind == KPAR_SYMBOL_SCALAR || symbol->kind == KPAR_SYMBOL_VALUE) && kpar_c_is_integer(entity->type);
  return form.is_known ? add_term(form, (struct kpar_term){1, symbol, NULL}) : form;
}

// Out of line, so that the recursion keeps small frames.
__attribute__((noinline)) static void apply(const kpar_plan *plan, const kpar_c_node *node, kpar_affine *left,
                                            const kpar_affine *right) {
  kpar_affine a = convert(plan, *left, node->left->type, node->type);
  int sign = node->operation == '-' ? -1 : 1;
  if (node->kind == KPAR_C_UNARY) a = combine((kpar_affine){.is_known = true}, sign, NULL, a);
  if (node->kind == KPAR_C_BINARY) {
    const kpar_affine b = convert(plan, *right, node->right->type, node->type);
    a = node->operation == '*' ? multiply(a, b) : combine(a, sign, NULL, b);
  }
  *left = node->kind != KPAR_C_CAST && node->type->kind == KPAR_C_UINT ? unknown(a.depends) : a;
}

static void find(const kpar_plan *plan, const kpar_c_node *node, kpar_affine *form) {
  kpar_affine right = {0};
  node = kpar_c_bare(node);
  bool is_linear = node->operation == '+' || node->operation == '-' || node->operation == '*';
  if (kpar_c_is_sure_integer(node)) {
    *form = (kpar_affine){.is_known = true, .constant = node->value.integer};
  } else if (node->kind == KPAR_C_NAME) {
    *form = affine_of_name(plan, node->entity);
  } else if (node->kind == KPAR_C_CAST || ((node->kind == KPAR_C_UNARY || node->kind == KPAR_C_BINARY) && is_linear)) {
    find(plan, node->left, form);
    if (node->right) find(plan, node->right, &right);
    apply(plan, node, form, &right);
  } else {
    *form = right;
    for (const kpar_c_node *child = node->children; child; child = child->next) {
      find(plan, child, &right);
      form->depends |= right.depends;
    }
  }
}

kpar_affine kpar_affine_of(const kpar_plan *plan, const kpar_c_node *node) {
  kpar_affine form;
  find(plan, node, &form);
  return form;
}

void kpar_note_initial_value(kpar_planner *planner, const kpar_c_node *declarator) {
  const kpar_c_entity *variable = declarator->entity;
  const kpar_c_node *value = variable->initial ? variable->initial->value : NULL;
  if (!value || !kpar_c_is_integer(variable->type) || variable->is_static) return;
  kpar_affine *form = KPAR_NEW(planner, kpar_affine);
  *form = convert(planner->plan, kpar_affine_of(planner->plan, value), value->type, variable->type);
  if (variable->is_assigned || variable->is_addressed) *form = unknown(form->depends);
  kpar_summary_of(planner, variable)->affine = form;
}
