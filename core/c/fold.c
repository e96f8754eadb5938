// Constant folding, with C's rounding. What C leaves undefined is not folded.
#include "core/c/tree.h"

#include <math.h>

static int bits_of(const kpar_c_type *type) { return 8 * (int)kpar_c_size_of(type); }

static kpar_c_value wrapped(uint64_t bits, const kpar_c_type *type) {
  int spare = 64 - bits_of(type);
  bits <<= spare;
  return (kpar_c_value){.integer = kpar_c_is_signed(type) ? (int64_t)bits >> spare : (int64_t)(bits >> spare)};
}

static kpar_c_value rounded(double real, const kpar_c_type *type) {
  return (kpar_c_value){.real = type->kind == KPAR_C_FLOAT ? (float)real : real};
}

static bool is_true(kpar_c_value value, const kpar_c_type *type) {
  return kpar_c_is_float(type) ? value.real != 0 : value.integer != 0;
}

static bool truncate_to(double real, const kpar_c_type *type, kpar_c_value *result) {
  double whole = trunc(real), end = ldexp(1, bits_of(type) - kpar_c_is_signed(type));
  if (!(whole >= (kpar_c_is_signed(type) ? -end : 0) && whole < end)) return false;
  result->integer = whole < 0 ? (int64_t)whole : (int64_t)(uint64_t)whole;
  return true;
}

// Straight from the integer, since going through a double would round twice.
static double to_real(int64_t integer, bool is_signed, bool is_single) {
  if (is_single) return is_signed ? (float)integer : (float)(uint64_t)integer;
  return is_signed ? (double)integer : (double)(uint64_t)integer;
}

bool kpar_c_convert(kpar_c_value value, const kpar_c_type *from, const kpar_c_type *to, kpar_c_value *result) {
  if (!kpar_c_is_arithmetic(from) || !kpar_c_is_arithmetic(to)) return false;
  if (to->kind == KPAR_C_BOOL)
    result->integer = is_true(value, from);
  else if (kpar_c_is_float(from) && !kpar_c_is_float(to))
    return truncate_to(value.real, to, result);
  else if (kpar_c_is_float(from))
    *result = rounded(value.real, to);
  else if (kpar_c_is_float(to))
    result->real = to_real(value.integer, kpar_c_is_signed(from), to->kind == KPAR_C_FLOAT);
  else
    *result = wrapped((uint64_t)value.integer, to);
  return true;
}

bool kpar_c_value_as(const kpar_c_node *node, const kpar_c_type *type, kpar_c_value *result) {
  return node->is_constant && kpar_c_convert(node->value, node->type, type, result);
}

static bool fold_unary(kpar_c_node *node) {
  kpar_c_value x;
  if (!kpar_c_value_as(node->left, node->operation == '!' ? kpar_c_basic(KPAR_C_BOOL) : node->type, &x)) return false;
  if (node->operation == '!')
    node->value.integer = !x.integer;
  else if (node->operation == '+')
    node->value = x;
  else if (kpar_c_is_float(node->type))
    node->value.real = -x.real;
  else
    node->value = wrapped(node->operation == '-' ? -(uint64_t)x.integer : ~(uint64_t)x.integer, node->type);
  return true;
}

// A double has over twice a float's digits, so rounding its result again gives the float's own.
static bool combine_reals(int operation, double x, double y, const kpar_c_type *type, kpar_c_value *result) {
  switch (operation) {
  case '+': *result = rounded(x + y, type); return true;
  case '-': *result = rounded(x - y, type); return true;
  case '*': *result = rounded(x * y, type); return true;
  case '/': *result = rounded(x / y, type); return true;
  default: return false;
  }
}

static bool combine_integers(int operation, int64_t x, int64_t y, const kpar_c_type *type, kpar_c_value *result) {
  uint64_t a = (uint64_t)x, b = (uint64_t)y, c;
  bool is_signed = kpar_c_is_signed(type);
  if ((operation == '/' || operation == '%') && (y == 0 || (is_signed && x == INT64_MIN && y == -1))) return false;
  if ((operation == KPAR_C_SHIFT_LEFT || operation == KPAR_C_SHIFT_RIGHT) && b >= (uint64_t)bits_of(type)) return false;
  switch (operation) {
  case '+': c = a + b; break;
  case '-': c = a - b; break;
  case '*': c = a * b; break;
  case '/': c = is_signed ? (uint64_t)(x / y) : a / b; break;
  case '%': c = is_signed ? (uint64_t)(x % y) : a % b; break;
  case '&': c = a & b; break;
  case '|': c = a | b; break;
  case '^': c = a ^ b; break;
  case KPAR_C_SHIFT_LEFT: c = a << b; break;
  case KPAR_C_SHIFT_RIGHT: c = is_signed ? (uint64_t)(x >> b) : a >> b; break;
  default: return false;
  }
  *result = wrapped(c, type);
  return true;
}

static bool is_less(kpar_c_value x, kpar_c_value y, const kpar_c_type *type) {
  if (kpar_c_is_float(type)) return x.real < y.real;
  return kpar_c_is_signed(type) ? x.integer < y.integer : (uint64_t)x.integer < (uint64_t)y.integer;
}

static bool fold_comparison(kpar_c_node *node) {
  const kpar_c_type *type = kpar_c_common(node->left->type, node->right->type);
  kpar_c_value x, y;
  if (!kpar_c_value_as(node->left, type, &x) || !kpar_c_value_as(node->right, type, &y)) return false;
  bool is_equal = kpar_c_is_float(type) ? x.real == y.real : x.integer == y.integer;
  switch (node->operation) {
  case '<': node->value.integer = is_less(x, y, type); break;
  case '>': node->value.integer = is_less(y, x, type); break;
  case KPAR_C_LESS_EQUAL: node->value.integer = is_less(x, y, type) || is_equal; break;
  case KPAR_C_GREATER_EQUAL: node->value.integer = is_less(y, x, type) || is_equal; break;
  default: node->value.integer = is_equal == (node->operation == KPAR_C_EQUAL);
  }
  return true;
}

static bool fold_logical(kpar_c_node *node) {
  if (!kpar_c_value_as(node->left, kpar_c_basic(KPAR_C_BOOL), &node->value)) return false;
  return node->value.integer == (node->operation == KPAR_C_OR) ||
         kpar_c_value_as(node->right, kpar_c_basic(KPAR_C_BOOL), &node->value);
}

static bool fold_binary(kpar_c_node *node) {
  int operation = node->operation;
  if (operation == KPAR_C_AND || operation == KPAR_C_OR) return fold_logical(node);
  if (kpar_c_compares(operation)) return fold_comparison(node);
  bool shifts = operation == KPAR_C_SHIFT_LEFT || operation == KPAR_C_SHIFT_RIGHT;
  kpar_c_value x, y;
  if (!kpar_c_value_as(node->left, node->type, &x) ||
      !kpar_c_value_as(node->right, shifts ? kpar_c_basic(KPAR_C_LONG) : node->type, &y))
    return false;
  return kpar_c_is_float(node->type) ? combine_reals(operation, x.real, y.real, node->type, &node->value)
                                     : combine_integers(operation, x.integer, y.integer, node->type, &node->value);
}

static const kpar_c_initial *part_of(const kpar_c_initial *whole, int64_t position) {
  static const kpar_c_initial zero = {0};
  if (whole && whole->value) whole = whole->value->initial;
  if (!whole || whole->value || position < 0) return NULL;
  if (position < whole->count && whole->parts[position]) return whole->parts[position];
  return whole->type && whole->type->kind == KPAR_C_RECORD && whole->type->record->is_union ? NULL : &zero;
}

static const kpar_c_initial *initial_of_member(const kpar_c_node *node) {
  const kpar_c_initial *initial = node->left->initial;
  const kpar_c_member *member = &(kpar_c_member){.type = node->left->type};
  while (!member->name && member->type->kind == KPAR_C_RECORD) {
    int position = kpar_c_find_member(member->type->record, node->last->name);
    if (position < 0) return NULL;
    member = &member->type->record->members[position];
    initial = member->bits < 0 ? part_of(initial, position) : NULL;
  }
  return member->name ? initial : NULL;
}

static const kpar_c_initial *initial_of(const kpar_c_node *node) {
  if (node->type->qualifiers & KPAR_C_VOLATILE) return NULL;
  if (node->kind == KPAR_C_NAME) return kpar_c_is_const(node->type) ? node->entity->initial : NULL;
  if (node->kind == KPAR_C_MEMBER) return node->operation == '.' ? initial_of_member(node) : NULL;
  const kpar_c_type *array = node->left->type;
  bool is_inside = array->kind == KPAR_C_ARRAY && node->right->is_constant && kpar_c_is_integer(node->right->type) &&
                   node->right->value.integer < array->length;
  return is_inside ? part_of(node->left->initial, node->right->value.integer) : NULL;
}

static bool fold_object(kpar_c_node *node) {
  if (node->kind == KPAR_C_NAME && node->entity->has_value) {
    node->value = node->entity->value;
    node->is_estimate = node->entity->is_estimate;
    return true;
  }
  node->initial = initial_of(node);
  if (!node->initial || !kpar_c_is_arithmetic(node->type)) return false;
  node->is_estimate = node->initial->value && node->initial->value->is_estimate;
  return !node->initial->value || kpar_c_value_as(node->initial->value, node->type, &node->value);
}

static bool fold(kpar_c_node *node) {
  switch (node->kind) {
  case KPAR_C_NAME:
  case KPAR_C_MEMBER:
  case KPAR_C_SUBSCRIPT: return fold_object(node);
  case KPAR_C_PARENS:
  case KPAR_C_GENERIC: node->initial = node->left ? node->left->initial : NULL; // fall through
  case KPAR_C_CAST: return node->left && kpar_c_value_as(node->left, node->type, &node->value);
  case KPAR_C_UNARY: return fold_unary(node);
  case KPAR_C_BINARY: return fold_binary(node);
  case KPAR_C_CHOICE:
    return node->condition->is_constant &&
           kpar_c_value_as(is_true(node->condition->value, node->condition->type) ? node->left : node->right,
                           node->type, &node->value);
  default: return node->is_constant;
  }
}

void kpar_c_fold(kpar_c_node *node) {
  node->is_constant = fold(node);
  for (const kpar_c_node *child = node->children; child; child = child->next) node->is_estimate |= child->is_estimate;
}
