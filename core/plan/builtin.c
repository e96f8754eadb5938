#include "core/plan/source.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
  MATH = KPAR_TRAIT_MATH,
  ATOMIC = KPAR_TRAIT_ORDERED | KPAR_TRAIT_ATOMIC,
  ASSERTS = KPAR_TRAIT_ORDERED | KPAR_TRAIT_ASSERTS,
  PRINTS = KPAR_TRAIT_ORDERED | KPAR_TRAIT_LIBRARY | KPAR_TRAIT_PRINTS
};

#define FUNCTION(traits, signature)                                                                                    \
  { KPAR_BUILTIN_FUNCTION, traits, signature }
#define NATIVE(traits, signature)                                                                                      \
  { KPAR_BUILTIN_NATIVE, traits, signature }

static const struct {
  kpar_builtin builtin;
  const char *names;
} functions[] = {
    {FUNCTION(0, "lSx"), " extent stride "},
    {FUNCTION(0, "tE."), " element "},
    {FUNCTION(0, "ccc"), " min max "},
    {FUNCTION(0, "cc"), " abs "},
    {FUNCTION(0, "ll"), " labs llabs "},
    {FUNCTION(0, "rrr"), " fmin fmax "},
    {FUNCTION(0, "fff"), " fminf fmaxf "},
    {FUNCTION(0, "ix"), " isnan isinf isfinite signbit "},
    {FUNCTION(0, "rr"), " rsqrt "},
    {FUNCTION(0, "ff"), " rsqrtf "},
    {FUNCTION(0, "vWRR"), " philox4x32 "},
    {FUNCTION(0, "dLL"), " random_uniform "},
    {FUNCTION(0, "fLL"), " random_uniform_f32 "},
    {FUNCTION(MATH, "dLL"), " random_normal "},
    {FUNCTION(MATH, "rrW"), " frexp "},
    {FUNCTION(MATH, "ffW"), " frexpf modff "},
    {FUNCTION(MATH, "rri"), " ldexp scalbn "},
    {FUNCTION(MATH, "ffi"), " ldexpf scalbnf "},
    {FUNCTION(MATH, "ddW"), " modf "},
    {FUNCTION(MATH, "dddW"), " remquo "},
    {FUNCTION(MATH, "ix"), " ilogb ilogbf isnormal "},
    {FUNCTION(MATH, "ld"), " lrint llrint lround llround lrintf llrintf lroundf llroundf "},
    {FUNCTION(MATH, "did"), " jn yn "},
    {FUNCTION(MATH, "vdWW"), " sincos "},
    {FUNCTION(MATH, "vfWW"), " sincosf "},
    {FUNCTION(ATOMIC, "tAt"), " atomic_add atomic_min atomic_max atomic_and atomic_or atomic_exchange "},
    {FUNCTION(ATOMIC, "tAtt"), " atomic_cas "},
    {FUNCTION(ATOMIC, "tO"), " atomic_load "},
    {FUNCTION(ATOMIC, "vAt"), " atomic_store "},
    {FUNCTION(ASSERTS, "v."), " assert "},
    {FUNCTION(PRINTS, "iR."), " printf "},
    {FUNCTION(KPAR_TRAIT_LIBRARY, "pWRL"), " memcpy "},
    {FUNCTION(KPAR_TRAIT_LIBRARY, "pWiL"), " memset "},
    {{KPAR_BUILTIN_SCRATCH, 0, "px"}, " team_scratch team_slot thread_scratch thread_slot "},
    {{KPAR_BUILTIN_MATH, 0, "rr"}, " sqrt fabs floor ceil trunc rint nearbyint "},
    {{KPAR_BUILTIN_MATH, 0, "rrr"}, " copysign "},
    {{KPAR_BUILTIN_MATH, 0, "rrrr"}, " fma "},
    {{KPAR_BUILTIN_MATH, MATH, "rr"}, " log2 log10 logb exp2 exp10 cbrt round lgamma tgamma j0 j1 y0 y1 "},
    {{KPAR_BUILTIN_MATH, MATH, "rrr"}, " hypot fmod remainder fdim nextafter "},
    {{KPAR_BUILTIN_MATH, MATH, "rr"},
     " exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc "},
    {{KPAR_BUILTIN_MATH, MATH, "rrr"}, " pow atan2 "},
    {{KPAR_BUILTIN_COMPLEX, 0, "aZ"}, " creal cimag "},
    {{KPAR_BUILTIN_COMPLEX, MATH, "aZ"}, " carg "},
    {{KPAR_BUILTIN_COMPLEX, 0, "ZZ"}, " conj cproj "},
    {{KPAR_BUILTIN_COMPLEX, MATH, "dz"}, " cabs "},
    {{KPAR_BUILTIN_COMPLEX, MATH, "zz"},
     " cexp clog csqrt csin ccos ctan casin cacos catan csinh ccosh ctanh casinh cacosh catanh "},
    {{KPAR_BUILTIN_COMPLEX, MATH, "zzz"}, " cpow "},
    {{KPAR_BUILTIN_COMPLEX, 0, "zdd"}, " CMPLX "},
    {{KPAR_BUILTIN_COMPLEX, 0, "yff"}, " CMPLXF "},
    {NATIVE(0, "ll"), " INT64_C "},
    {NATIVE(0, "LL"), " UINT64_C "},
    {NATIVE(0, "uu"), " UINT32_C "},
    {NATIVE(0, "lll"), " __builtin_expect "},
    {NATIVE(0, "ix"), " __builtin_popcount __builtin_popcountl __builtin_popcountll __builtin_clz __builtin_clzl "
                      "__builtin_clzll __builtin_ctz __builtin_ctzl __builtin_ctzll "},
    // For the statements that the planner writes.
    {NATIVE(0, "ccc"), " kp_min kp_max "},
    {NATIVE(0, "tEx"), " kp_flat "},
    {NATIVE(0, "v=xx"), " kp_copy "},
    {NATIVE(0, "iix"), " kp_require "},
    {NATIVE(0, "v."), " kp_commit kp_wait "},
};

static bool find_listed(const char *name, int length, kpar_builtin *builtin) {
  char padded[24];
  if (snprintf(padded, sizeof padded, " %.*s ", length, name) >= (int)sizeof padded) return false;
  for (int f = 0; f < KPAR_COUNT(functions); f++) {
    *builtin = functions[f].builtin;
    if (strstr(functions[f].names, padded)) return true;
  }
  return false;
}

bool kpar_builtin_find(const char *name, kpar_builtin *builtin) {
  int length = (int)strlen(name);
  if (find_listed(name, length, builtin)) return true;
  if (length < 2 || name[length - 1] != 'f' || !find_listed(name, length - 1, builtin)) return false;
  if (builtin->kind == KPAR_BUILTIN_COMPLEX) {
    builtin->signature = strchr("ad", *builtin->signature) ? "fy" : &"yyy"[3 - strlen(builtin->signature)];
    return *name == 'c';
  }
  if (builtin->kind != KPAR_BUILTIN_MATH) return false;
  builtin->kind = KPAR_BUILTIN_MATH_FLOAT;
  builtin->signature = &"ffff"[4 - strlen(builtin->signature)];
  return true;
}

kpar_complex_name kpar_complex_function(const char *name, const kpar_builtin *builtin) {
  kpar_complex_name function = {""};
  kpar_builtin other;
  int length = (int)strlen(name);
  if (builtin->kind == KPAR_BUILTIN_COMPLEX) {
    snprintf(function.text, sizeof function.text, "%.*s", length - ((name[length - 1] | 32) == 'f'), name);
    return function;
  }
  snprintf(function.text, sizeof function.text, "c%.12s", strcmp(name, "fabs") == 0 ? "abs" : name);
  if (!find_listed(function.text, (int)strlen(function.text), &other) || other.kind != KPAR_BUILTIN_COMPLEX)
    *function.text = 0;
  return function;
}

char kpar_builtin_parameter(const kpar_builtin *builtin, int position) {
  const char *letter = builtin->signature + 1;
  for (; position > 0 && *letter && *letter != '.'; position--) letter++;
  return *letter;
}

bool kpar_calls_builtin(const kpar_c_node *node, const char *name) {
  const kpar_c_entity *callee = node->kind == KPAR_C_CALL ? kpar_c_callee(node) : NULL;
  return kpar_builtin_of(callee) && strcmp(callee->name->text, name) == 0;
}

// The type that the arguments with this letter come to.
static const kpar_c_type *joint_type(const kpar_builtin *builtin, const kpar_c_node *call, char letter) {
  const kpar_c_type *type = NULL;
  int position = 0;
  for (const kpar_c_node *argument = kpar_c_arguments(call); argument; argument = argument->next) {
    if (kpar_builtin_parameter(builtin, position++) != letter) continue;
    const kpar_c_type *own =
        letter != 'c' && kpar_c_is_integer(argument->type) ? kpar_c_basic(KPAR_C_DOUBLE) : argument->type;
    type = kpar_c_common(type ? type : own, own);
  }
  return type ? type : kpar_c_basic(KPAR_C_UNKNOWN);
}

static const kpar_c_type *part_of(const kpar_c_type *type) {
  return kpar_c_is_complex(type) ? kpar_c_basic(type->kind - KPAR_C_COMPLEX_FLOAT + KPAR_C_FLOAT) : type;
}

// NULL for a letter that names no type.
static const kpar_c_type *type_for(kpar_c_unit *unit, const kpar_builtin *builtin, const kpar_c_node *call,
                                   char letter) {
  static const char letters[] = "viulLfdyz";
  static const kpar_c_type_kind kinds[] = {KPAR_C_VOID,   KPAR_C_INT,           KPAR_C_UINT,
                                           KPAR_C_LONG,   KPAR_C_ULONG,         KPAR_C_FLOAT,
                                           KPAR_C_DOUBLE, KPAR_C_COMPLEX_FLOAT, KPAR_C_COMPLEX_DOUBLE};
  const kpar_c_node *first = kpar_c_arguments(call);
  if (strchr(letters, letter)) return kpar_c_basic(kinds[strchr(letters, letter) - letters]);
  if (letter == 'p') return kpar_c_pointer_to(unit, kpar_c_basic(KPAR_C_VOID));
  if (letter == 'r' || letter == 'c') return joint_type(builtin, call, letter);
  if (letter == 'a') return part_of(joint_type(builtin, call, 'Z'));
  if (letter == 'Z') return kpar_c_common(joint_type(builtin, call, 'Z'), kpar_c_basic(KPAR_C_COMPLEX_FLOAT));
  if (letter != 't') return NULL;
  return first && first->type->base ? kpar_c_decayed(unit, first->type->base) : kpar_c_basic(KPAR_C_UNKNOWN);
}

static bool suits(char letter, const kpar_c_node *argument) {
  if (letter == 'S' || letter == 'E') return argument->type->kind == KPAR_C_HANDLE;
  return letter && (!strchr("RWAO", letter) || kpar_c_points(argument->type));
}

// C would drop the imaginary part, and a script that includes complex.h gets that.
static void check_takes_complex(kpar_c_unit *unit, const kpar_builtin *builtin, const kpar_c_node *call, char letter) {
  const char *name = kpar_c_callee(call)->name->text;
  if (letter == '.' || builtin->kind == KPAR_BUILTIN_NATIVE || *kpar_complex_function(name, builtin).text ||
      strcmp(name, "atomic_add") == 0 || (letter != 't' && kpar_c_name_of(unit, "complex", strlen("complex"))->macro))
    return;
  kpar_c_refuse(unit, call->first, "'%s' does not take complex numbers; use creal, cimag or cabs", name);
}

// A call that C would reject keeps the unknown type, and the compiler says why.
void kpar_builtin_type_call(kpar_c_unit *unit, const kpar_builtin *builtin, kpar_c_node *call) {
  int count = 0;
  for (kpar_c_node *argument = kpar_c_arguments(call); argument; argument = argument->next) {
    char letter = kpar_builtin_parameter(builtin, count++);
    if (!suits(letter, argument)) return;
    argument->target = type_for(unit, builtin, call, letter);
    if (kpar_c_is_complex(letter == 't' ? argument->target : argument->type))
      check_takes_complex(unit, builtin, call, letter);
  }
  char next = kpar_builtin_parameter(builtin, count);
  if (next && next != '.') return;
  call->type = type_for(unit, builtin, call, builtin->signature[0]);
  if (kpar_c_is_complex(call->type) && strstr(kpar_c_callee(call)->name->text, "abs")) call->type = part_of(call->type);
  kpar_fold_builtin(builtin, call);
}

const kpar_constant *kpar_constant_find(const char *name) {
#define INTEGER(name, type)                                                                                            \
  {                                                                                                                    \
#name, KPAR_C_##type, { .integer = (int64_t)(name) }                                                               \
  }
#define REAL(name, type)                                                                                               \
  {                                                                                                                    \
#name, KPAR_C_##type, { .real = (name) }                                                                           \
  }
  // clang-format off
  static const kpar_constant constants[] = {
      INTEGER(INT8_MAX, INT), INTEGER(INT8_MIN, INT), INTEGER(UINT8_MAX, INT),
      INTEGER(INT16_MAX, INT), INTEGER(INT16_MIN, INT), INTEGER(UINT16_MAX, INT),
      INTEGER(INT32_MAX, INT), INTEGER(INT32_MIN, INT), INTEGER(UINT32_MAX, UINT),
      INTEGER(INT64_MAX, LONG), INTEGER(INT64_MIN, LONG), INTEGER(UINT64_MAX, ULONG),
      INTEGER(INT_MAX, INT), INTEGER(INT_MIN, INT), INTEGER(UINT_MAX, UINT), INTEGER(CHAR_BIT, INT),
      INTEGER(LONG_MAX, LONG), INTEGER(LONG_MIN, LONG), INTEGER(ULONG_MAX, ULONG),
      INTEGER(LLONG_MAX, LONG), INTEGER(LLONG_MIN, LONG), INTEGER(ULLONG_MAX, ULONG), INTEGER(SIZE_MAX, ULONG),
      REAL(DBL_MAX, DOUBLE), REAL(DBL_MIN, DOUBLE), REAL(DBL_TRUE_MIN, DOUBLE), REAL(DBL_EPSILON, DOUBLE),
      REAL(FLT_MAX, FLOAT), REAL(FLT_MIN, FLOAT), REAL(FLT_TRUE_MIN, FLOAT), REAL(FLT_EPSILON, FLOAT),
      INTEGER(DBL_MANT_DIG, INT), INTEGER(DBL_DIG, INT), INTEGER(FLT_MANT_DIG, INT), INTEGER(FLT_DIG, INT),
      REAL(INFINITY, FLOAT), REAL(NAN, FLOAT), REAL(HUGE_VAL, DOUBLE), REAL(HUGE_VALF, FLOAT),
      REAL(M_E, DOUBLE), REAL(M_LOG2E, DOUBLE), REAL(M_LOG10E, DOUBLE), REAL(M_LN2, DOUBLE), REAL(M_LN10, DOUBLE),
      REAL(M_PI, DOUBLE), REAL(M_PI_2, DOUBLE), REAL(M_PI_4, DOUBLE), REAL(M_1_PI, DOUBLE), REAL(M_2_PI, DOUBLE),
      REAL(M_2_SQRTPI, DOUBLE), REAL(M_SQRT2, DOUBLE), REAL(M_SQRT1_2, DOUBLE)};
  // clang-format on
  for (int c = 0; c < KPAR_COUNT(constants) && *name >= 'A' && *name <= 'Z'; c++)
    if (strcmp(constants[c].name, name) == 0) return &constants[c];
  return NULL;
}

const kpar_c_type *kpar_c_type_of(kpar_type type) {
  if (type == KPAR_BOOL) return kpar_c_basic(KPAR_C_BOOL);
  if (type >= KPAR_C64) return kpar_c_basic(KPAR_C_COMPLEX_FLOAT + (type - KPAR_C64)); // they are in the same order
  if (kpar_type_is_float(type)) return kpar_c_basic(type == KPAR_F32 ? KPAR_C_FLOAT : KPAR_C_DOUBLE);
  return kpar_c_basic(KPAR_C_SCHAR + 2 * __builtin_ctzl(kpar_type_size(type)) + !kpar_type_is_signed(type));
}

const kpar_c_type *kpar_view_type_of(kpar_c_unit *unit, kpar_type type, int rank) {
  enum { SIZE = 16 };
  char *name = kpar_c_alloc(unit, SIZE);
  snprintf(name, SIZE, "view%d_%s", rank, kpar_type_in_c(type));
  return kpar_c_derive(unit, (kpar_c_type){KPAR_C_HANDLE, .base = kpar_c_type_of(type), .length = rank, .name = name});
}

const kpar_c_type *kpar_builtin_type(kpar_c_unit *unit, const char *name) {
  static const struct {
    const char *name;
    kpar_type type;
  } standard[] = {{"int8_t", KPAR_I8},    {"uint8_t", KPAR_U8},    {"int16_t", KPAR_I16},   {"uint16_t", KPAR_U16},
                  {"int32_t", KPAR_I32},  {"uint32_t", KPAR_U32},  {"int64_t", KPAR_I64},   {"uint64_t", KPAR_U64},
                  {"intptr_t", KPAR_I64}, {"uintptr_t", KPAR_U64}, {"ptrdiff_t", KPAR_I64}, {"size_t", KPAR_U64}};
  kpar_type type;
  int rank;
  if (kpar_type_parse(name, &type)) return kpar_c_type_of(type);
  for (int s = 0; s < KPAR_COUNT(standard); s++)
    if (strcmp(standard[s].name, name) == 0) return kpar_c_type_of(standard[s].type);
  return kpar_view_type_parse(name, &type, &rank) ? kpar_view_type_of(unit, type, rank) : NULL;
}
