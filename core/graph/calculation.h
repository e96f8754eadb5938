// Arithmetic on cells. The host does it without a launch, and a GPU's replay must give the same bits.
#pragma once

#include "core/base/error.h"
#include "core/base/types.h"

// Those up to KPAR_OPERATOR_NE are in the order of lua/formula/formula.c.
typedef enum {
  KPAR_OPERATOR_NEGATE,
  KPAR_OPERATOR_NOT,
  KPAR_OPERATOR_ADD,
  KPAR_OPERATOR_SUBTRACT,
  KPAR_OPERATOR_MULTIPLY,
  KPAR_OPERATOR_DIVIDE,
  KPAR_OPERATOR_FLOOR_DIVIDE,
  KPAR_OPERATOR_MODULO,
  KPAR_OPERATOR_POWER,
  KPAR_OPERATOR_AND,
  KPAR_OPERATOR_OR,
  KPAR_OPERATOR_XOR,
  KPAR_OPERATOR_SHIFT_LEFT,
  KPAR_OPERATOR_SHIFT_RIGHT,
  KPAR_OPERATOR_LT,
  KPAR_OPERATOR_LE,
  KPAR_OPERATOR_GT,
  KPAR_OPERATOR_GE,
  KPAR_OPERATOR_EQ,
  KPAR_OPERATOR_NE,
  KPAR_OPERATOR_IS_NAN,
  KPAR_OPERATOR_IS_FINITE,
  KPAR_OPERATOR_ABS,
  KPAR_OPERATOR_SQRT,
  KPAR_OPERATOR_STORE, // only converts
  KPAR_OPERATORS
} kpar_operator;

// The operands are converted to `type` as when Lua stores them in an element, so one that an integer type does not hold
// is an error. The operation is Lua's on the widest type of that kind, and its result is rounded or wrapped to `type`.
// A comparison gives a bool, and converts only to f32: otherwise it is exact.
typedef struct {
  kpar_operator operation;
  kpar_type type, given[2];
  bool is_luas; // an integer divisor of 0 is an error; otherwise the result is 0, as in a formula
} kpar_calculation;

static inline int kpar_operator_arity(kpar_operator operation) {
  return operation >= KPAR_OPERATOR_ADD && operation <= KPAR_OPERATOR_NE ? 2 : 1;
}

static inline bool kpar_operator_tests(kpar_operator operation) {
  return operation >= KPAR_OPERATOR_LT && operation <= KPAR_OPERATOR_IS_FINITE;
}

static inline kpar_type kpar_calculation_result(const kpar_calculation *calculation) {
  return kpar_operator_tests(calculation->operation) ? KPAR_BOOL : calculation->type;
}

// Whether kpar_calculate has the operation for the type.
bool kpar_calculation_exists(const kpar_calculation *calculation);
// The operands and the result are elements, and the result may be one of them.
bool kpar_calculate(const kpar_calculation *calculation, const void *const operands[2], void *result,
                    kpar_error *error);
