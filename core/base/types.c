#include "core/base/types.h"

#include <string.h>

static const char *const names[KPAR_TYPE_COUNT] = {"i8",  "u8",  "i16", "u16", "i32", "u32",
                                                   "i64", "u64", "f32", "f64", "bool"};

const char *kpar_type_name(kpar_type type) { return names[type]; }

bool kpar_type_parse(const char *name, kpar_type *type) {
  for (int t = 0; t < KPAR_TYPE_COUNT; t++) {
    if (strcmp(name, names[t]) != 0) continue;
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

int64_t kpar_element_integer(kpar_type type, const void *element) {
  const kpar_value *value = memcpy(&(kpar_value){0}, element, kpar_type_size(type));
  switch (type) {
  case KPAR_I8: return value->i8;
  case KPAR_I16: return value->i16;
  case KPAR_I32: return value->i32;
  case KPAR_U16: return value->u16;
  case KPAR_U32: return value->u32;
  case KPAR_I64:
  case KPAR_U64: return value->i64;
  default: return value->u8;
  }
}

double kpar_element_float(kpar_type type, const void *element) {
  return type == KPAR_F32 ? *(const float *)element : *(const double *)element;
}
