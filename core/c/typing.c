// The types of expressions. One that C forbids is unknown, like one that rests on a system's header.
#include "core/c/parser.h"

static const kpar_c_type *unknown(void) { return kpar_c_basic(KPAR_C_UNKNOWN); }
static const kpar_c_type *value_type(kpar_c_parser *p, const kpar_c_node *node) {
  return kpar_c_decayed(p->unit, node->type);
}

static const kpar_c_member *member_of(const kpar_c_node *node, unsigned *qualifiers) {
  const kpar_c_type *whole = node->left->type;
  if (node->operation == KPAR_C_ARROW) whole = kpar_c_points(whole) ? whole->base : unknown();
  while (whole->kind == KPAR_C_RECORD) {
    int position = kpar_c_find_member(whole->record, node->last->name);
    if (position < 0) return NULL;
    *qualifiers |= whole->qualifiers;
    if (whole->record->members[position].name) return &whole->record->members[position];
    whole = whole->record->members[position].type;
  }
  return NULL;
}

// A bit-field that an int can hold is promoted to one, and gcc gives a wider one a type of its own.
static const kpar_c_type *type_of_member(kpar_c_parser *p, const kpar_c_node *node) {
  unsigned qualifiers = 0;
  const kpar_c_member *member = member_of(node, &qualifiers);
  if (!member || member->bits > 32) return unknown();
  const kpar_c_type *type = member->type;
  if (member->bits >= 0 && type->kind >= KPAR_C_INT)
    type = kpar_c_basic(member->bits < 32 || kpar_c_is_signed(type) ? KPAR_C_INT : KPAR_C_UINT);
  return kpar_c_qualified(p->unit, type, qualifiers);
}

static const kpar_c_type *type_of_number(kpar_c_parser *p, kpar_c_node *node) {
  const kpar_c_type *type;
  node->is_constant = kpar_c_read_number(node->first, &type, &node->value);
  if (!node->is_constant) return unknown();
  if (!p->in_condition || type->kind >= KPAR_C_LONG) return type;
  bool has_suffix = (node->first->text[node->first->length - 1] | 32) == 'u';
  return kpar_c_basic(has_suffix ? KPAR_C_ULONG : KPAR_C_LONG);
}

static const kpar_c_type *type_of_string(kpar_c_parser *p, const kpar_c_node *node) {
  int64_t length;
  if (!kpar_c_read_string(p->unit, node, &length)) return unknown();
  return kpar_c_derive(p->unit, (kpar_c_type){KPAR_C_ARRAY, .base = kpar_c_basic(KPAR_C_CHAR), .length = length + 1});
}

static const kpar_c_type *type_of_truth(const kpar_c_parser *p) {
  return kpar_c_basic(p->in_condition ? KPAR_C_LONG : KPAR_C_INT);
}

static const kpar_c_type *type_of_operation(kpar_c_parser *p, int operation, const kpar_c_type *a,
                                            const kpar_c_type *b) {
  if (operation == ',') return kpar_c_loaded(b);
  if (operation == KPAR_C_AND || operation == KPAR_C_OR) return type_of_truth(p);
  if (kpar_c_compares(operation)) return kpar_c_is_scalar(a) && kpar_c_is_scalar(b) ? type_of_truth(p) : unknown();
  if (operation == '-' && a->kind == KPAR_C_POINTER && b->kind == KPAR_C_POINTER) return kpar_c_basic(KPAR_C_LONG);
  if ((operation == '+' || operation == '-') && a->kind == KPAR_C_POINTER && kpar_c_is_integer(b)) return a;
  if (operation == '+' && b->kind == KPAR_C_POINTER && kpar_c_is_integer(a)) return b;
  if (operation == '+' || operation == '-' || operation == '*' || operation == '/') return kpar_c_common(a, b);
  if (!kpar_c_is_integer(a) || !kpar_c_is_integer(b)) return unknown();
  return operation == KPAR_C_SHIFT_LEFT || operation == KPAR_C_SHIFT_RIGHT ? kpar_c_promoted(a) : kpar_c_common(a, b);
}

static bool is_null(const kpar_c_node *node) {
  node = kpar_c_bare(node);
  bool is_void_pointer = node->type->kind == KPAR_C_POINTER && node->type->base->kind == KPAR_C_VOID;
  if (is_void_pointer && node->kind == KPAR_C_NAME)
    return node->entity->kind == KPAR_C_ENTITY_CONSTANT && !node->entity->is_static;
  if (is_void_pointer && node->kind == KPAR_C_CAST) node = node->left;
  return node->is_constant && kpar_c_is_integer(node->type) && node->value.integer == 0;
}

static const kpar_c_type *type_of_choice(kpar_c_parser *p, const kpar_c_node *node) {
  const kpar_c_type *a = value_type(p, node->left), *b = value_type(p, node->right);
  if (kpar_c_is_number(a) && kpar_c_is_number(b)) return kpar_c_common(a, b);
  if (a->kind == KPAR_C_VOID || b->kind == KPAR_C_VOID) return kpar_c_basic(KPAR_C_VOID);
  if (a->kind == KPAR_C_POINTER && is_null(node->right)) return a;
  if (b->kind == KPAR_C_POINTER && is_null(node->left)) return b;
  if (a->kind != KPAR_C_POINTER || b->kind != KPAR_C_POINTER) return kpar_c_same_type(a, b) ? a : unknown();
  const kpar_c_type *base = b->base->kind == KPAR_C_VOID ? b->base : a->base;
  return kpar_c_pointer_to(p->unit, kpar_c_qualified(p->unit, base, a->base->qualifiers | b->base->qualifiers));
}

static const kpar_c_type *type_of_call(kpar_c_parser *p, kpar_c_node *call) {
  const kpar_c_entity *callee = kpar_c_callee(call);
  if (callee && callee->kind == KPAR_C_ENTITY_BUILTIN) {
    p->unit->host->type_call(p->unit, call);
    return call->type;
  }
  const kpar_c_type *function = call->left->type->kind == KPAR_C_POINTER ? call->left->type->base : call->left->type;
  if (function->kind != KPAR_C_FUNCTION) return unknown();
  int count = 0;
  for (kpar_c_node *argument = kpar_c_arguments(call); argument; argument = argument->next, count++)
    if (count < function->length) argument->target = function->parameters[count];
  bool fits = count == function->length || (count > function->length && function->is_variadic);
  return fits ? kpar_c_decayed(p->unit, function->base) : unknown();
}

static const kpar_c_type *type_of_element(const kpar_c_node *node) {
  for (const kpar_c_node *index = kpar_c_arguments(node); index; index = index->next)
    if (!kpar_c_is_integer(index->type)) return unknown();
  return node->left->type->base;
}

static const kpar_c_type *type_of_assignment(kpar_c_parser *p, kpar_c_node *node) {
  const kpar_c_type *type = value_type(p, node->left);
  kpar_c_entity *object = kpar_c_object_of(node->left);
  if (object && !object->is_hosts) object->is_assigned = true;
  if (node->right && !node->operation) node->right->target = type;
  if (node->right && node->operation &&
      type_of_operation(p, node->operation, type, value_type(p, node->right))->kind == KPAR_C_UNKNOWN)
    return unknown();
  return kpar_c_is_const(node->left->type) || node->left->type->kind == KPAR_C_ARRAY ? unknown() : type;
}

static const kpar_c_type *type_of_sizeof(kpar_c_node *node) {
  const kpar_c_type *type = node->left->type;
  node->value.integer = node->operation == KPAR_C_KEY_SIZEOF ? kpar_c_size_of(type) : kpar_c_alignment_of(type);
  node->is_constant = node->value.integer >= 0;
  return kpar_c_basic(KPAR_C_ULONG);
}

static const kpar_c_type *type_of_unary(const kpar_c_parser *p, const kpar_c_node *node) {
  if (node->operation == '!') return type_of_truth(p);
  return node->operation == '~' && !kpar_c_is_integer(node->left->type) ? unknown() : kpar_c_promoted(node->left->type);
}

static const kpar_c_type *type_of(kpar_c_parser *p, kpar_c_node *node) {
  const kpar_c_node *left = node->left;
  switch (node->kind) {
  case KPAR_C_NUMBER: return type_of_number(p, node);
  case KPAR_C_STRING: return type_of_string(p, node);
  case KPAR_C_NAME:
  case KPAR_C_COMPOUND_LITERAL: return node->entity->type;
  case KPAR_C_ELEMENT: return type_of_element(node);
  case KPAR_C_CALL: return type_of_call(p, node);
  case KPAR_C_SUBSCRIPT:
    return kpar_c_points(left->type) && kpar_c_is_integer(node->right->type) ? left->type->base : unknown();
  case KPAR_C_MEMBER: return type_of_member(p, node);
  case KPAR_C_UNARY: return type_of_unary(p, node);
  case KPAR_C_ADDRESS: return kpar_c_pointer_to(p->unit, left->type);
  case KPAR_C_DEREFERENCE:
    return kpar_c_points(left->type) ? left->type->base : left->type->kind == KPAR_C_FUNCTION ? left->type : unknown();
  case KPAR_C_INCREMENT:
  case KPAR_C_ASSIGNMENT: return type_of_assignment(p, node);
  case KPAR_C_BINARY: return type_of_operation(p, node->operation, value_type(p, left), value_type(p, node->right));
  case KPAR_C_CHOICE: return type_of_choice(p, node);
  case KPAR_C_CAST: return kpar_c_decayed(p->unit, node->children->type);
  case KPAR_C_SIZEOF: return type_of_sizeof(node);
  case KPAR_C_BLOCK_VALUE: return node->right ? kpar_c_loaded(value_type(p, node->right)) : kpar_c_basic(KPAR_C_VOID);
  default: return left ? left->type : unknown();
  }
}

static void note_address(const kpar_c_node *lvalue) {
  kpar_c_entity *object = kpar_c_object_of(lvalue);
  if (object && !object->is_hosts) object->is_addressed = true;
}

void kpar_c_note_value(kpar_c_node *node) {
  if (kpar_c_is_expression(node) && node->type->kind == KPAR_C_ARRAY) note_address(node);
}

// Whether the operation takes its left operand as an object, or does not evaluate it.
static bool keeps_object(const kpar_c_node *node) {
  kpar_c_node_kind kind = node->kind;
  return kind == KPAR_C_PARENS || kind == KPAR_C_GENERIC || kind == KPAR_C_SUBSCRIPT || kind == KPAR_C_DEREFERENCE ||
         kind == KPAR_C_MEMBER || kind == KPAR_C_SIZEOF;
}

kpar_c_node *kpar_c_add_type(kpar_c_parser *p, kpar_c_node *node) {
  node->type = type_of(p, node);
  p->is_opaque |= !kpar_c_is_known(node->type);
  if (node->kind == KPAR_C_ADDRESS) note_address(node->left);
  for (kpar_c_node *child = node->children; child && !keeps_object(node); child = child->next) kpar_c_note_value(child);
  if (node->kind == KPAR_C_BLOCK_VALUE && node->right) kpar_c_note_value(node->right);
  kpar_c_fold(node);
  return node;
}
