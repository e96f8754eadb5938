// The types of elements and scalars.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Views hold the types before KPAR_BOOL; scalars, variables and reducers may also be boolean.
typedef enum {
  KPAR_I8,
  KPAR_U8,
  KPAR_I16,
  KPAR_U16,
  KPAR_I32,
  KPAR_U32,
  KPAR_I64,
  KPAR_U64,
  KPAR_F32,
  KPAR_F64,
  KPAR_BOOL,
  KPAR_TYPE_COUNT
} kpar_type;

// One value of any type, which starts at the union's first byte.
typedef union {
  int8_t i8;
  uint8_t u8;
  int16_t i16;
  uint16_t u16;
  int32_t i32;
  uint32_t u32;
  int64_t i64;
  uint64_t u64;
  float f32;
  double f64;
  bool boolean;
  void *pointer;
} kpar_value;

static inline bool kpar_type_is_float(kpar_type type) { return type == KPAR_F32 || type == KPAR_F64; }
static inline bool kpar_type_is_integer(kpar_type type) { return type <= KPAR_U64; }
static inline bool kpar_type_is_signed(kpar_type type) { return kpar_type_is_integer(type) && type % 2 == 0; }

static inline size_t kpar_type_size(kpar_type type) {
  static const unsigned char sizes[KPAR_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 1};
  return sizes[type];
}

const char *kpar_type_name(kpar_type type);
bool kpar_type_parse(const char *name, kpar_type *type);

// Whether an integer type holds the value. u64 holds any, wrapped.
bool kpar_type_holds(kpar_type type, int64_t value);

// Reads an element of an integer or boolean type; u64 wraps.
int64_t kpar_element_integer(kpar_type type, const void *element);
// Reads an element of a floating-point type.
double kpar_element_float(kpar_type type, const void *element);
