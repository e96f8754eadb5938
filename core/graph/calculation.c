#include "core/graph/calculation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SET(operation) (1U << KPAR_OPERATOR_##operation)

enum {
  ARITHMETIC = SET(NEGATE) | SET(ADD) | SET(SUBTRACT) | SET(MULTIPLY),
  LOGIC = SET(NOT) | SET(AND) | SET(OR) | SET(XOR),
  TESTS = SET(LT) | SET(LE) | SET(GT) | SET(GE) | SET(EQ) | SET(NE) | SET(IS_NAN) | SET(IS_FINITE),
  OF_INTEGERS = ARITHMETIC | LOGIC | TESTS | SET(FLOOR_DIVIDE) | SET(MODULO) | SET(ABS),
  OF_REALS = ARITHMETIC | TESTS | SET(DIVIDE) | SET(MODULO) | SET(POWER) | SET(ABS) | SET(SQRT)
};

bool kpar_calculation_exists(const kpar_calculation *calculation) {
  kpar_type type = calculation->type;
  bool has_u64 = type == KPAR_U64 || calculation->given[0] == KPAR_U64 || calculation->given[1] == KPAR_U64;
  unsigned set = type == KPAR_BOOL          ? LOGIC
                 : type == KPAR_C128        ? ARITHMETIC | SET(DIVIDE) | SET(POWER)
                 : type == KPAR_C64         ? 0
                 : has_u64                  ? ARITHMETIC
                 : kpar_type_is_float(type) ? OF_REALS | (calculation->is_luas ? SET(FLOOR_DIVIDE) : 0)
                 : calculation->is_luas     ? OF_INTEGERS | SET(SHIFT_LEFT) | SET(SHIFT_RIGHT)
                                            : OF_INTEGERS;
  return (set | SET(STORE)) >> calculation->operation & 1;
}

static double real_of(kpar_type type, kpar_type given, const void *operand) {
  double value = kpar_element_float(given, operand);
  return type == KPAR_F32 ? (float)value : value;
}

// It holds every i64 and every double.
static long double exactly(kpar_type type, kpar_type given, const void *operand) {
  if (type == KPAR_F32 || kpar_type_is_float(given)) return real_of(type, given, operand);
  return (long double)kpar_element_integer(given, operand);
}

static bool test(kpar_operator operation, long double a, long double b) {
  switch (operation) {
  case KPAR_OPERATOR_LT: return a < b;
  case KPAR_OPERATOR_LE: return a <= b;
  case KPAR_OPERATOR_GT: return a > b;
  case KPAR_OPERATOR_GE: return a >= b;
  case KPAR_OPERATOR_EQ: return a == b;
  case KPAR_OPERATOR_NE: return a != b;
  case KPAR_OPERATOR_IS_NAN: return isnan(a);
  default: return isfinite(a);
  }
}

static double operate_on_reals(kpar_operator operation, double a, double b) {
  switch (operation) {
  case KPAR_OPERATOR_NEGATE: return -a;
  case KPAR_OPERATOR_ADD: return a + b;
  case KPAR_OPERATOR_SUBTRACT: return a - b;
  case KPAR_OPERATOR_MULTIPLY: return a * b;
  case KPAR_OPERATOR_DIVIDE: return a / b;
  case KPAR_OPERATOR_FLOOR_DIVIDE: return floor(a / b);
  case KPAR_OPERATOR_MODULO: a = fmod(a, b); return (a > 0 && b < 0) || (a < 0 && b > 0) ? a + b : a;
  case KPAR_OPERATOR_POWER: return b == 2 ? a * a : pow(a, b);
  case KPAR_OPERATOR_ABS: return fabs(a);
  case KPAR_OPERATOR_SQRT: return sqrt(a);
  default: return a;
  }
}

static uint64_t shift_left(uint64_t bits, int64_t count) {
  return count <= -64 || count >= 64 ? 0 : count < 0 ? bits >> -count : bits << count;
}

static uint64_t operate_on_integers(kpar_operator operation, int64_t a, int64_t b) {
  uint64_t x = (uint64_t)a, y = (uint64_t)b;
  bool divides = b != 0 && b != -1;
  switch (operation) {
  case KPAR_OPERATOR_NEGATE: return 0 - x;
  case KPAR_OPERATOR_NOT: return ~x;
  case KPAR_OPERATOR_ADD: return x + y;
  case KPAR_OPERATOR_SUBTRACT: return x - y;
  case KPAR_OPERATOR_MULTIPLY: return x * y;
  case KPAR_OPERATOR_FLOOR_DIVIDE: return divides ? (uint64_t)(a / b - (a % b != 0 && (a < 0) != (b < 0))) : x * y;
  case KPAR_OPERATOR_MODULO: return divides ? (uint64_t)(a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0)) : 0;
  case KPAR_OPERATOR_AND: return x & y;
  case KPAR_OPERATOR_OR: return x | y;
  case KPAR_OPERATOR_XOR: return x ^ y;
  case KPAR_OPERATOR_SHIFT_LEFT: return shift_left(x, b);
  case KPAR_OPERATOR_SHIFT_RIGHT: return shift_left(x, (int64_t)(0 - y));
  case KPAR_OPERATOR_ABS: return a < 0 ? 0 - x : x;
  default: return x;
  }
}

static bool to_integer(kpar_type type, kpar_type given, const void *operand, int64_t *value, kpar_error *error) {
  if (kpar_type_is_float(given)) {
    double real = kpar_element_float(given, operand);
    if (!(real >= -0x1p63 && real < 0x1p63 && real == floor(real)))
      return kpar_fail(error, "the value must be an integer that fits %s, not %.14g", kpar_type_name(type), real);
    *value = (int64_t)real;
  } else {
    *value = kpar_element_integer(given, operand);
  }
  return type == KPAR_BOOL || kpar_type_holds(type, *value) ||
         kpar_fail(error, "the value is %" PRId64 ", which does not fit %s", *value, kpar_type_name(type));
}

static bool calculate_integer(const kpar_calculation *c, const void *const operands[2], kpar_scalar *result,
                              kpar_error *error) {
  int64_t values[2] = {0};
  for (int o = 0; o < kpar_operator_arity(c->operation); o++)
    if (!to_integer(c->type, c->given[o], operands[o], &values[o], error)) return false;
  bool divides = c->operation == KPAR_OPERATOR_FLOOR_DIVIDE || c->operation == KPAR_OPERATOR_MODULO;
  if (divides && c->is_luas && !values[1])
    return kpar_fail(error, "attempt to perform 'n%s0'", c->operation == KPAR_OPERATOR_MODULO ? "%" : "//");
  result->u64 = operate_on_integers(c->operation, values[0], values[1]);
  if (c->type == KPAR_BOOL) result->u64 &= 1;
  return true;
}

static kpar_complex calculate_complex(const kpar_calculation *c, const void *const operands[2]) {
  kpar_complex z = kpar_element_complex(c->given[0], operands[0]);
  if (c->operation == KPAR_OPERATOR_STORE) return z;
  if (c->operation == KPAR_OPERATOR_NEGATE) return (kpar_complex){-z.re, -z.im};
  return kpar_complex_operate("+-*/  ^"[c->operation - KPAR_OPERATOR_ADD], z,
                              kpar_element_complex(c->given[1], operands[1]), !kpar_type_is_complex(c->given[0]),
                              !kpar_type_is_complex(c->given[1]));
}

bool kpar_calculate(const kpar_calculation *c, const void *const operands[2], void *result, kpar_error *error) {
  kpar_scalar value = {0};
  int last = kpar_operator_arity(c->operation) - 1;
  if (kpar_operator_tests(c->operation))
    value.boolean = test(c->operation, exactly(c->type, c->given[0], operands[0]),
                         exactly(c->type, c->given[last], operands[last]));
  else if (kpar_type_is_float(c->type))
    value = kpar_value_from_float(c->type, operate_on_reals(c->operation, real_of(c->type, c->given[0], operands[0]),
                                                            real_of(c->type, c->given[last], operands[last])));
  else if (kpar_type_is_complex(c->type))
    value = kpar_value_from_complex(c->type, calculate_complex(c, operands));
  else if (!calculate_integer(c, operands, &value, error))
    return false;
  memcpy(result, &value, kpar_type_size(kpar_calculation_result(c)));
  return true;
}
