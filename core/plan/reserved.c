// The names that a script may not declare.
#include "core/plan/source.h"

#include <stdio.h>

static bool is_listed(const char *names, const char *name) {
  char padded[24];
  return snprintf(padded, sizeof padded, " %s ", name) < (int)sizeof padded && strstr(names, padded);
}

bool kpar_view_type_parse(const char *name, kpar_type *type, int *rank) {
  if (strncmp(name, "view", 4) != 0 || name[4] < '1' || name[4] > '0' + KPAR_MAX_RANK || name[5] != '_') return false;
  *rank = name[4] - '0';
  return kpar_type_parse(name + 6, type);
}

bool kpar_is_cxx_keyword(const char *name) {
  static const char names[] =
      " and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield compl concept "
      "const_cast consteval constexpr constinit decltype delete requires dynamic_cast explicit export friend mutable "
      "namespace new noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast "
      "static_cast template this thread_local throw try typeid typename using virtual wchar_t xor xor_eq ";
  return is_listed(names, name);
}

bool kpar_name_is_reserved(const char *name) {
  static const char names[] =
      " _Pragma true false size_t ptrdiff_t intptr_t uintptr_t int8_t uint8_t int16_t uint16_t int32_t uint32_t "
      "int64_t uint64_t "
      // the language's own
      "extent final league_rank league_size team_rank team_size vector_length ";
  kpar_type type;
  int rank;
  return kpar_c_keyword_of(name) || kpar_is_cxx_keyword(name) || is_listed(names, name) ||
         (kpar_type_parse(name, &type) && type <= KPAR_BOOL) ||
         (kpar_view_type_parse(name, &type, &rank) && type < KPAR_BOOL) || strncmp(name, "kp_", 3) == 0 ||
         strncmp(name, "KPAR_", 5) == 0;
}

// threadIdx and its kin are macros on cudasim alone.
bool kpar_may_be_prelude_macro(const char *name) {
  return is_listed(" NULL INT64_C UINT64_C UINT32_C threadIdx blockIdx blockDim gridDim ", name);
}
