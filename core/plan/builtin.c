// The names that the language gives a meaning. The preludes define the functions and macros among them.
#include "core/plan/source.h"

#include "core/base/types.h"

#include <stdio.h>

enum { CALLS = KPAR_TRAIT_ORDERED | KPAR_TRAIT_LIBRARY, MATH = KPAR_TRAIT_MATH };

static const struct {
  kpar_builtin builtin;
  const char *names;
} builtins[] = {
    {{KPAR_BUILTIN_CONTROL, .traits = 0},
     " if else switch case default break continue return sizeof _Alignof _Generic "
     "_Static_assert _Pragma true false "},
    {{KPAR_BUILTIN_CONTROL, .traits = KPAR_TRAIT_LOOPS}, " for while do goto "},
    {{KPAR_BUILTIN_CONTROL, .traits = KPAR_TRAIT_ORDERED}, " asm __asm__ "},
    {{KPAR_BUILTIN_TYPE, .traits = KPAR_TRAIT_ORDERED}, " volatile "},
    {{KPAR_BUILTIN_TYPE, .traits = 0},
     " auto char const double enum extern float inline int long register restrict short signed static struct typedef "
     "typeof union unsigned void _Alignas _Atomic _Bool _Complex _Noreturn _Thread_local "
     "size_t ptrdiff_t intptr_t uintptr_t int8_t uint8_t int16_t uint16_t int32_t uint32_t int64_t "
     "uint64_t "},
    {{KPAR_BUILTIN_RESERVED, .traits = 0},
     " alignas alignof and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield compl "
     "concept const_cast consteval constexpr constinit decltype delete requires "
     "dynamic_cast explicit export friend mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
     "protected public reinterpret_cast static_assert static_cast template this thread_local throw try typeid typename "
     "using virtual wchar_t xor xor_eq final league_rank league_size team_rank team_size vector_length "},
    {{KPAR_BUILTIN_FUNCTION, .traits = 0},
     " extent stride element min max abs labs llabs fmin fmax fminf fmaxf isnan isinf isfinite signbit rsqrt rsqrtf "
     "philox4x32 random_uniform random_uniform_f32 team_scratch team_slot thread_scratch thread_slot "},
    {{KPAR_BUILTIN_FUNCTION, .traits = MATH},
     " random_normal frexp frexpf ldexp ldexpf scalbn scalbnf modf modff remquo "
     "ilogb ilogbf lrint llrint lround llround lrintf llrintf lroundf llroundf isnormal jn yn sincos sincosf "},
    {{KPAR_BUILTIN_FUNCTION, .traits = KPAR_TRAIT_ORDERED},
     " atomic_add atomic_min atomic_max atomic_and atomic_or atomic_exchange atomic_cas atomic_load atomic_store "},
    {{KPAR_BUILTIN_FUNCTION, .traits = KPAR_TRAIT_ORDERED | KPAR_TRAIT_ASSERTS}, " assert "},
    {{KPAR_BUILTIN_FUNCTION, .traits = CALLS}, " printf "},
    {{KPAR_BUILTIN_FUNCTION, .traits = KPAR_TRAIT_LIBRARY}, " memcpy memset "},
    {{KPAR_BUILTIN_MATH, 0, 1}, " sqrt fabs floor ceil trunc rint nearbyint "},
    {{KPAR_BUILTIN_MATH, 0, 2}, " copysign "},
    {{KPAR_BUILTIN_MATH, 0, 3}, " fma "},
    {{KPAR_BUILTIN_MATH, MATH, 1}, " log2 log10 logb exp2 exp10 cbrt round lgamma tgamma j0 j1 y0 y1 "},
    {{KPAR_BUILTIN_MATH, MATH, 2}, " hypot fmod remainder fdim nextafter "},
    {{KPAR_BUILTIN_MATH, MATH, 1},
     " exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc "},
    {{KPAR_BUILTIN_MATH, MATH, 2}, " pow atan2 "},
};

static kpar_builtin listed(const char *name, int length) {
  char padded[24];
  if (snprintf(padded, sizeof padded, " %.*s ", length, name) < (int)sizeof padded)
    for (int w = 0; w < KPAR_COUNT(builtins); w++)
      if (strstr(builtins[w].names, padded)) return builtins[w].builtin;
  return (kpar_builtin){.kind = KPAR_BUILTIN_NONE};
}

static bool is_view_type(const char *name) {
  kpar_type type;
  return strncmp(name, "view", 4) == 0 && name[4] >= '1' && name[4] <= '8' && name[5] == '_' &&
         kpar_type_parse(name + 6, &type) && kpar_types[type].in_views;
}

kpar_builtin kpar_builtin_of(const char *name) {
  int length = (int)strlen(name);
  kpar_type type;
  if (kpar_type_parse(name, &type)) return (kpar_builtin){.kind = KPAR_BUILTIN_TYPE};
  if (is_view_type(name)) return (kpar_builtin){.kind = KPAR_BUILTIN_VIEW_TYPE};
  kpar_builtin builtin = listed(name, length);
  if (builtin.kind != KPAR_BUILTIN_NONE || length < 2 || name[length - 1] != 'f') return builtin;
  kpar_builtin plain = listed(name, length - 1);
  if (plain.kind != KPAR_BUILTIN_MATH) return builtin;
  plain.kind = KPAR_BUILTIN_MATH_FLOAT;
  return plain;
}

bool kpar_name_is_reserved(const char *name) {
  kpar_builtin_kind kind = kpar_builtin_of(name).kind;
  return kind == KPAR_BUILTIN_CONTROL || kind == KPAR_BUILTIN_TYPE || kind == KPAR_BUILTIN_RESERVED ||
         kind == KPAR_BUILTIN_VIEW_TYPE || strcmp(name, "extent") == 0 || strncmp(name, "kp_", 3) == 0 ||
         strncmp(name, "KPAR_", 5) == 0;
}

bool kpar_may_be_prelude_macro(const char *name) {
  static const char *const starts[] = {"M_",     "DBL_",      "FLT_",     "INT",      "UINT",   "LONG_",    "ULONG_",
                                       "LLONG_", "SIZE_",     "CHAR_",    "ULLONG_",  "HUGE_",  "INFINITY", "NAN",
                                       "NULL",   "threadIdx", "blockIdx", "blockDim", "gridDim"};
  for (int s = 0; s < KPAR_COUNT(starts); s++)
    if (strncmp(name, starts[s], strlen(starts[s])) == 0) return true;
  return false;
}
