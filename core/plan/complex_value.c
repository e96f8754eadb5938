// The values of constant expressions with complex numbers, which the front end does not fold.
#include "core/plan/plan.h"

#include <complex.h>

static bool value_of(const kpar_c_node *node, kpar_complex *z, int *steps);

static bool is_complex(const kpar_c_node *node) { return kpar_c_is_complex(node->type); }

static bool value_of_call(const kpar_c_node *call, kpar_complex *z, int *steps) {
#define ROW(name)                                                                                                      \
  { #name, c##name }
  static const struct {
    const char *name;
    double complex (*function)(double complex);
  } functions[] = {ROW(exp), ROW(log), ROW(sqrt), ROW(sin), ROW(cos), ROW(tan), ROW(sinh), ROW(cosh), ROW(tanh)};
  const kpar_builtin *builtin = kpar_builtin_of(kpar_c_callee(call));
  const kpar_c_node *first = kpar_c_arguments(call);
  kpar_complex w = {0};
  if (!builtin || !first || !value_of(first, z, steps) || (first->next && !value_of(first->next, &w, steps)))
    return false;
  const kpar_complex_name function = kpar_complex_function(kpar_c_callee(call)->name->text, builtin);
  const char *name = function.text;
  double complex x = __builtin_complex(z->re, z->im);
  for (int f = 0; f < KPAR_COUNT(functions); f++)
    if (*name && strcmp(name + 1, functions[f].name) == 0) {
      x = functions[f].function(x);
      return *z = (kpar_complex){creal(x), cimag(x)}, true;
    }
  if (strcmp(name, "cpow") == 0) return *z = kpar_complex_operate('^', *z, w, false, false), true;
  if (strcmp(name, "CMPLX") == 0) return z->im = w.re, true;
  if (strcmp(name, "conj") == 0) return z->im = -z->im, true;
  if (strcmp(name, "cimag") == 0) return z->re = z->im, true;
  if (strcmp(name, "cabs") == 0) return z->re = cabs(x), true;
  if (strcmp(name, "carg") == 0) return z->re = carg(x), true;
  return strcmp(name, "creal") == 0;
}

static bool value_of_name(const kpar_c_node *name, kpar_complex *z) {
  const kpar_symbol *symbol = kpar_symbol_of(name->entity);
  *z = symbol ? kpar_element_complex(symbol->type, symbol->name->signature.constant) : (kpar_complex){0, 1};
  return is_complex(name) && name->entity->kind == KPAR_C_ENTITY_CONSTANT;
}

static bool value_of_operation(const kpar_c_node *node, kpar_complex *z, int *steps) {
  kpar_complex w;
  int operation = node->operation;
  if (operation > '/' || !strchr("+-*/", operation) || !value_of(node->left, z, steps)) return false;
  if (node->kind == KPAR_C_UNARY) return *z = operation == '-' ? (kpar_complex){-z->re, -z->im} : *z, true;
  if (!value_of(node->right, &w, steps)) return false;
  *z = kpar_complex_operate(operation, *z, w, !is_complex(node->left), !is_complex(node->right));
  return true;
}

static bool unrounded(const kpar_c_node *node, kpar_complex *z, int *steps) {
  kpar_c_value real;
  if (kpar_c_value_as(node, kpar_c_basic(KPAR_C_DOUBLE), &real)) return *z = (kpar_complex){real.real, 0}, true;
  if (!is_complex(node) && !kpar_c_is_float(node->type)) return false;
  if (node->initial) return *z = (kpar_complex){0}, !node->initial->value || value_of(node->initial->value, z, steps);
  switch (node->kind) {
  case KPAR_C_NAME: return value_of_name(node, z);
  case KPAR_C_PARENS:
  case KPAR_C_CAST: return value_of(node->left, z, steps);
  case KPAR_C_UNARY:
  case KPAR_C_BINARY: return value_of_operation(node, z, steps);
  default: return node->kind == KPAR_C_CALL && value_of_call(node, z, steps);
  }
}

static bool value_of(const kpar_c_node *node, kpar_complex *z, int *steps) {
  if (--*steps < 0 || !unrounded(node, z, steps)) return false;
  if (node->type->kind == KPAR_C_FLOAT || node->type->kind == KPAR_C_COMPLEX_FLOAT)
    *z = (kpar_complex){(float)z->re, (float)z->im};
  if (!is_complex(node)) z->im = 0;
  return true;
}

// Constants that are made from each other could take any time, and any depth of stack, so the steps are limited.
bool kpar_complex_value(const kpar_c_node *node, kpar_complex *z) { return value_of(node, z, &(int){500}); }
