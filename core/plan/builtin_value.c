// The values of built-in functions of constants, from which a header's own constants may be made.
#include "core/plan/builtin.h"

#include <math.h>
#include <string.h>

static double reciprocal_root(double x) { return 1 / sqrt(x); }
static float reciprocal_rootf(float x) { return 1 / sqrtf(x); }

static bool is_called(const kpar_c_node *call, const char *plain) {
  const char *name = kpar_c_callee(call)->name->text;
  size_t length = strlen(plain);
  return strncmp(name, plain, length) == 0 && (!name[length] || strcmp(name + length, "f") == 0);
}

static bool fold_math(kpar_c_node *call, const kpar_c_value *x) {
#define BOTH(name)                                                                                                     \
  { #name, name, name##f }
  // clang-format off
  static const struct { const char *name; double (*wide)(double); float (*narrow)(float); } unary[] = {
      BOTH(sqrt), BOTH(fabs), BOTH(floor), BOTH(ceil), BOTH(trunc), BOTH(rint), BOTH(nearbyint), BOTH(round),
      BOTH(log2), BOTH(log10), BOTH(logb), BOTH(exp2), BOTH(exp10), BOTH(cbrt), BOTH(lgamma), BOTH(tgamma), BOTH(j0),
      BOTH(j1), BOTH(y0), BOTH(y1), BOTH(exp), BOTH(expm1), BOTH(log), BOTH(log1p), BOTH(sin), BOTH(cos), BOTH(tan),
      BOTH(asin), BOTH(acos), BOTH(atan), BOTH(sinh), BOTH(cosh), BOTH(tanh), BOTH(asinh), BOTH(acosh), BOTH(atanh),
      BOTH(erf), BOTH(erfc), {"abs", fabs, fabsf}, {"rsqrt", reciprocal_root, reciprocal_rootf}};
  static const struct { const char *name; double (*wide)(double, double); float (*narrow)(float, float); } binary[] = {
      BOTH(copysign), BOTH(hypot), BOTH(fmod), BOTH(remainder), BOTH(fdim), BOTH(nextafter), BOTH(pow), BOTH(atan2),
      BOTH(fmin), BOTH(fmax)};
  // clang-format on
  bool is_single = call->type->kind == KPAR_C_FLOAT;
  double a = x[0].real, b = x[1].real, *result = &call->value.real;
  for (int f = 0; f < KPAR_COUNT(unary); f++)
    if (is_called(call, unary[f].name)) return *result = is_single ? unary[f].narrow((float)a) : unary[f].wide(a), true;
  for (int f = 0; f < KPAR_COUNT(binary); f++)
    if (is_called(call, binary[f].name))
      return *result = is_single ? binary[f].narrow((float)a, (float)b) : binary[f].wide(a, b), true;
  if (is_called(call, "fma"))
    *result = is_single ? fmaf((float)a, (float)b, (float)x[2].real) : fma(a, b, x[2].real);
  else if (is_called(call, "ldexp") || is_called(call, "scalbn"))
    *result = is_single ? ldexpf((float)a, (int)x[1].integer) : ldexp(a, (int)x[1].integer);
  else
    return false;
  return true;
}

// A NaN wins.
static bool first_wins(const kpar_c_type *type, kpar_c_value a, kpar_c_value b, bool is_min) {
  if (kpar_c_is_float(type)) return isnan(a.real) || (is_min ? a.real < b.real : a.real > b.real);
  return (kpar_c_is_signed(type) ? a.integer < b.integer : (uint64_t)a.integer < (uint64_t)b.integer) == is_min;
}

static bool fold(const kpar_builtin *builtin, kpar_c_node *call, const kpar_c_value *x) {
  const kpar_c_type *type = call->type;
  call->value = x[0];
  if (strcmp(builtin->signature, "ccc") == 0) {
    bool is_min = strstr(kpar_c_callee(call)->name->text, "min");
    call->value = x[!first_wins(type, x[0], x[1], is_min)];
    return true;
  }
  if (kpar_c_is_float(type)) return fold_math(call, x);
  if (builtin->kind == KPAR_BUILTIN_NATIVE) return builtin->signature[0] == builtin->signature[1];
  if (!strstr(kpar_c_callee(call)->name->text, "abs") || x[0].integer == INT64_MIN) return false;
  if (kpar_c_is_signed(type) && x[0].integer < 0) call->value.integer = -x[0].integer;
  return kpar_c_convert(call->value, type, type, &call->value);
}

void kpar_fold_builtin(const kpar_builtin *builtin, kpar_c_node *call) {
  kpar_c_value values[3] = {0};
  int count = 0;
  for (const kpar_c_node *argument = kpar_c_arguments(call); argument; argument = argument->next)
    if (count == KPAR_COUNT(values) || !argument->target ||
        !kpar_c_value_as(argument, argument->target, &values[count++]))
      return;
  call->is_constant = kpar_c_is_arithmetic(call->type) && fold(builtin, call, values);
  call->is_estimate = builtin->traits & KPAR_TRAIT_MATH;
}
