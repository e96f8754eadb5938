#include "core/plan/general.h"

#include <stdlib.h>

static const kpar_c_node *without_parentheses(const kpar_c_node *node) {
  while (node->kind == KPAR_C_PARENS) node = node->left;
  return node;
}

static bool is_double(const kpar_c_node *node) {
  return node && node->type && (node->type->kind == KPAR_C_DOUBLE || node->type->kind == KPAR_C_COMPLEX_DOUBLE);
}

static bool is_floating(const kpar_c_type *type) { return type && (kpar_c_is_float(type) || kpar_c_is_complex(type)); }

// Whether the node would make the same of an operand that is an integer as of one that is a double.
static bool converts(const kpar_c_node *node, const kpar_c_node *operand) {
  const kpar_c_node *other = operand == node->left ? node->right : node->left;
  switch (node->kind) {
  case KPAR_C_CAST: return is_floating(node->type);
  case KPAR_C_BINARY: return node->operation != ',' && is_double(other);
  case KPAR_C_CHOICE: return operand != node->condition && is_double(other);
  case KPAR_C_ASSIGNMENT: return is_double(node->left) || (!node->operation && is_floating(node->left->type));
  case KPAR_C_DECLARATOR: return is_floating(operand->target);
  case KPAR_C_CALL: return kpar_c_callee(node) && !kpar_c_callee(node)->is_hosts && is_floating(operand->target);
  default: return false;
  }
}

static bool names(const kpar_c_node *node, const kpar_symbol *scalar) {
  return node->kind == KPAR_C_NAME && kpar_symbol_of(node->entity) == scalar;
}

static bool uses_as_integer(const kpar_c_node *node, const kpar_symbol *scalar) {
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (names(without_parentheses(child), scalar) ? !converts(node, child) : uses_as_integer(child, scalar))
      return true;
  return names(node, scalar);
}

static bool size_mentions(const kpar_source *size, const kpar_name *name) {
  const char *key = name->path ? name->path->keys[name->path->count - 1] : name->text;
  for (int t = 0; t < size->c.tokens.count; t++)
    if (kpar_c_token_is(&size->c.tokens.items[t], key)) return true;
  return false;
}

static bool may_be_real(const kpar_plan *plan, const kpar_name *name) {
  if (!name || !name->argument || plan->has_opaque) return false;
  for (const kpar_source *source = plan->sources; source; source = source->next) {
    const kpar_c_node *root = source->parsed.root;
    if (root ? uses_as_integer(root, name->argument) : !source->is_file && size_mentions(source, name)) return false;
  }
  return true;
}

static bool is_integer(const kpar_argument *argument) {
  return argument->kind == KPAR_ARGUMENT_SCALAR && argument->type == KPAR_I64;
}

typedef struct {
  kpar_request request;
  kpar_policy policy;
  const kpar_arguments *given;
  const kpar_plan *exact; // NULL unless the arguments are to be general
  kpar_bindings bindings;
  kpar_argument items[KPAR_MAX_ARGUMENTS];
} pretence;

static void generalise(const kpar_plan *exact, const kpar_name *name, kpar_argument *argument) {
  argument->begin = 0;
  argument->end = UINTPTR_MAX;
  if (is_integer(argument) && may_be_real(exact, name)) argument->type = KPAR_F64;
}

static bool are_same_path(const kpar_field_path *a, const kpar_field_path *b) {
  bool are_same = a->count == b->count;
  for (int k = 0; are_same && k < a->count; k++) are_same = strcmp(a->keys[k], b->keys[k]) == 0;
  return are_same;
}

static void read_field(const kpar_arguments *arguments, const kpar_field_path *path, bool may_raise,
                       kpar_argument *field) {
  const pretence *self = arguments->owner;
  self->given->read_field(self->given, path, may_raise, field);
  for (const kpar_name *name = self->exact ? self->exact->fields : NULL; name; name = name->next_field)
    if (are_same_path(name->path, path)) generalise(self->exact, name, field);
}

static kpar_plan *make_pretending(const kpar_plan *exact, bool has_small_bounds, const kpar_space *space,
                                  const kpar_request *request, kpar_error *error) {
  pretence *self = malloc(sizeof *self);
  if (!self) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  self->given = &request->arguments;
  self->exact = exact;
  self->policy = *request->policy;
  for (int d = 0; d < self->policy.rank; d++) {
    self->policy.lo[d] = 0;
    self->policy.hi[d] = has_small_bounds || self->policy.index_type == KPAR_I32 ? 1 : KPAR_MAX_ITERATIONS;
  }
  self->request = *request;
  self->request.policy = &self->policy;
  self->request.arguments = (kpar_arguments){self->items, self->given->count, .owner = self, .read_field = read_field};
  for (int a = 0; a < self->given->count; a++) {
    self->items[a] = self->given->items[a];
    if (exact) generalise(exact, kpar_name_find(exact, self->items[a].name), &self->items[a]);
  }
  kpar_plan *plan = kpar_plan_make(space, &self->request, &self->bindings, error);
  free(self);
  return plan;
}

// The strides are forgotten only now, since they have a say in the order of a reduction.
kpar_plan *kpar_plan_make_general(const kpar_plan *exact, const kpar_space *space, const kpar_request *request,
                                  kpar_error *error) {
  kpar_plan *plan = make_pretending(exact, false, space, request, error);
  for (kpar_symbol *view = plan ? plan->arguments : NULL; view; view = view->next)
    if (view->kind == KPAR_SYMBOL_VIEW) view->unit = -1;
  return plan;
}

kpar_plan *kpar_plan_make_with_bounds(bool are_small, const kpar_space *space, const kpar_request *request,
                                      kpar_error *error) {
  return make_pretending(NULL, are_small, space, request, error);
}

// The bindings point into the request's items, which are the launch's own to change.
static kpar_argument *widened(const kpar_symbol *symbol, const kpar_bindings *bindings) {
  const kpar_argument *given = kpar_bound(bindings, symbol->name);
  return symbol->type == KPAR_F64 && is_integer(given) ? (kpar_argument *)given : NULL;
}

bool kpar_plan_widen_arguments(const kpar_plan *general, const kpar_bindings *bindings) {
  const int64_t max = INT64_C(1) << 53;
  for (const kpar_symbol *symbol = general->arguments; symbol; symbol = symbol->next) {
    const kpar_argument *given = widened(symbol, bindings);
    if (given && (given->value.slots[0].i64 > max || given->value.slots[0].i64 < -max)) return false;
  }
  for (const kpar_symbol *symbol = general->arguments; symbol; symbol = symbol->next) {
    kpar_argument *given = widened(symbol, bindings);
    if (!given) continue;
    given->type = KPAR_F64;
    given->value.slots[0].f64 = (double)given->value.slots[0].i64;
  }
  return true;
}
