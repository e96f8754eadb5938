#include "core/base/types.h"

#include <string.h>

#define INFO(constant, host, mpi, dlpack, ...) [constant] = {__VA_ARGS__, sizeof(host)},
const kpar_type_info kpar_types[KPAR_TYPE_COUNT] = {KPAR_TYPES(INFO)};

#define FITS(constant, host, ...) _Static_assert(sizeof(host) <= sizeof(kpar_value), "a slot holds any scalar");
KPAR_TYPES(FITS)

bool kpar_type_parse(const char *name, kpar_type *type) {
  for (int t = 0; t < KPAR_TYPE_COUNT; t++) {
    if (strcmp(name, kpar_types[t].name) != 0) continue;
    *type = (kpar_type)t;
    return true;
  }
  return false;
}

bool kpar_type_holds(kpar_type type, int64_t value) {
  size_t bits = 8 * kpar_type_size(type);
  if (bits == 64) return true;
  int64_t count = INT64_C(1) << bits, min = kpar_type_is_signed(type) ? -count / 2 : 0;
  return value >= min && value < min + count;
}

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-branch-clone): `host` is a type, and two rows may share it
// clang-format off
#define ELEMENT(host) (*(host *)memcpy(&(host){0}, element, sizeof(host)))
#define READ_INTEGER(constant, host, ...) case constant: return (int64_t)ELEMENT(host);
#define READ_FLOAT(constant, host, ...) case constant: return (double)ELEMENT(host);
#define WRITE(constant, host, ...) case constant: memcpy(&value, &(host){(host)number}, sizeof(host)); break;
// clang-format on

int64_t kpar_element_integer(kpar_type type, const void *element) {
  switch (type) {
    KPAR_TYPES(READ_INTEGER)
  default: return 0;
  }
}

double kpar_element_float(kpar_type type, const void *element) {
  switch (type) {
    KPAR_TYPES(READ_FLOAT)
  default: return 0;
  }
}

kpar_value kpar_value_from_float(kpar_type type, double number) {
  kpar_value value = {.u64 = 0};
  switch (type) {
    KPAR_TYPES(WRITE)
  default: break;
  }
  return value;
}
// NOLINTEND(bugprone-macro-parentheses,bugprone-branch-clone)
