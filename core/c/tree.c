// Entities, and questions about trees.
#include "core/c/tree.h"

#include <string.h>

kpar_c_entity *kpar_c_new_entity(kpar_c_unit *unit, kpar_c_entity fields) {
  fields.id = ++unit->entity_count;
  return memcpy(KPAR_C_NEW(unit, kpar_c_entity), &fields, sizeof fields);
}

const kpar_c_node *kpar_c_bare(const kpar_c_node *node) {
  while ((node->kind == KPAR_C_PARENS || node->kind == KPAR_C_GENERIC) && node->left) node = node->left;
  return node;
}

kpar_c_entity *kpar_c_object_of(const kpar_c_node *lvalue) {
  for (;; lvalue = lvalue->left) {
    lvalue = kpar_c_bare(lvalue);
    if (lvalue->kind == KPAR_C_NAME || lvalue->kind == KPAR_C_COMPOUND_LITERAL) return lvalue->entity;
    if (lvalue->kind == KPAR_C_ELEMENT) return lvalue->left->entity;
    if (lvalue->kind != KPAR_C_MEMBER && lvalue->kind != KPAR_C_SUBSCRIPT && lvalue->kind != KPAR_C_DEREFERENCE)
      return NULL;
    if (lvalue->operation != '.' && lvalue->left->type->kind != KPAR_C_ARRAY) return NULL;
  }
}

const kpar_c_entity *kpar_c_callee(const kpar_c_node *call) {
  const kpar_c_node *callee = kpar_c_bare(call->left);
  if (callee->kind != KPAR_C_NAME) return NULL;
  kpar_c_entity_kind kind = callee->entity->kind;
  return kind == KPAR_C_ENTITY_FUNCTION || kind == KPAR_C_ENTITY_BUILTIN ? callee->entity : NULL;
}

bool kpar_c_same_expression(const kpar_c_node *a, const kpar_c_node *b) {
  a = kpar_c_bare(a);
  b = kpar_c_bare(b);
  if (a->last - a->first != b->last - b->first) return false;
  for (const kpar_c_token *x = a->first, *y = b->first; x <= a->last; x++, y++)
    if (x->entity != y->entity || x->length != y->length || memcmp(x->text, y->text, (size_t)x->length) != 0)
      return false;
  return true;
}

bool kpar_c_any(const kpar_c_node *node, bool (*test)(const kpar_c_node *, const void *), const void *context) {
  if (test(node, context)) return true;
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (kpar_c_any(child, test, context)) return true;
  return false;
}

static bool changes(const kpar_c_node *node, const void *variable) {
  return (node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_INCREMENT) &&
         kpar_c_object_of(node->left) == variable;
}

static bool small_integer(const kpar_c_node *node, int64_t *value) {
  *value = node ? node->value.integer : 1;
  return !node || (kpar_c_is_sure_integer(node) && *value > -(1 << 30) && *value < 1 << 30);
}

int64_t kpar_c_count_trips(const kpar_c_node *loop, const kpar_c_entity **counter) {
  if (loop->kind != KPAR_C_FOR || loop->start->kind != KPAR_C_DECLARATION || !loop->condition || !loop->step) return -1;
  const kpar_c_node *declarator = loop->start->children->next, *test = loop->condition, *step = loop->step;
  if (!declarator || declarator->next || !declarator->right || test->kind != KPAR_C_BINARY) return -1;
  const kpar_c_entity *variable = *counter = declarator->entity;
  int64_t first, bound, stride;
  if (!kpar_c_is_integer(variable->type) || kpar_c_size_of(variable->type) < 4 || variable->is_addressed ||
      test->left->kind != KPAR_C_NAME || test->left->entity != variable || !changes(step, variable) ||
      !small_integer(declarator->right, &first) || !small_integer(test->right, &bound) ||
      !small_integer(step->right, &stride) || stride < 1)
    return -1;
  bool rises = step->operation == '+', is_strict = test->operation == (rises ? '<' : '>');
  bool is_signed = kpar_c_is_signed(kpar_c_common(variable->type, test->right->type));
  if ((!rises && step->operation != '-') || (!is_signed && (!rises || first < 0 || bound < 0)) ||
      (!is_strict && test->operation != (rises ? KPAR_C_LESS_EQUAL : KPAR_C_GREATER_EQUAL)) ||
      kpar_c_any(loop->body, changes, variable))
    return -1;
  int64_t distance = (rises ? bound - first : first - bound) + !is_strict;
  return distance > 0 ? (distance + stride - 1) / stride : 0;
}

bool kpar_c_names(const kpar_c_node *node, const void *entity) {
  return node->kind == KPAR_C_NAME && node->entity == entity;
}
