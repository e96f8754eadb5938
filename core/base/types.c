#include "core/base/types.h"

#include <math.h>
#include <string.h>

#define INFO(constant, host, mpi, dlpack, ...) [constant] = {__VA_ARGS__, sizeof(host)},
const kpar_type_info kpar_types[KPAR_TYPE_COUNT] = {KPAR_TYPES(INFO)};

#define FITS(constant, host, ...) _Static_assert(sizeof(host) <= sizeof(kpar_scalar), "a scalar holds any type");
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

#define ELEMENT(host) (*(host *)memcpy(&(host){0}, element, sizeof(host))) // NOLINT(bugprone-macro-parentheses)

int64_t kpar_element_integer(kpar_type type, const void *element) {
  bool is_signed = kpar_type_is_signed(type);
  switch (kpar_type_size(type)) {
  case 1: return is_signed ? ELEMENT(int8_t) : ELEMENT(uint8_t);
  case 2: return is_signed ? ELEMENT(int16_t) : ELEMENT(uint16_t);
  case 4: return is_signed ? (int64_t)ELEMENT(int32_t) : ELEMENT(uint32_t);
  default: return ELEMENT(int64_t);
  }
}

// A float of 16 bits has a sign, an exponent, and this many bits of fraction.
static int fraction_bits(kpar_type type) { return type == KPAR_F16 ? 10 : 7; }
static int least_exponent(kpar_type type) { return type == KPAR_F16 ? -14 : -126; }
static int infinity_code(kpar_type type) { return 0x8000 - (1 << fraction_bits(type)); }

static double from_half(kpar_type type, uint16_t code) {
  int bits = fraction_bits(type), size = code & 0x7fff, steps = size >> bits ? (size >> bits) - 1 : 0;
  double value = size > infinity_code(type)    ? NAN
                 : size == infinity_code(type) ? INFINITY
                                               : ldexp(size - (steps << bits), least_exponent(type) + steps - bits);
  return code == size ? value : -value;
}

static uint16_t to_half(kpar_type type, double number) {
  int bits = fraction_bits(type), least = least_exponent(type), size = infinity_code(type);
  if (isfinite(number)) {
    int exponent = fabs(number) < ldexp(1, least) ? least : ilogb(number);
    size = (int)fmin(size, ((exponent - least) << bits) + rint(ldexp(fabs(number), bits - exponent)));
  }
  return (uint16_t)(size | (isnan(number) ? 1 << (bits - 1) : 0) | (signbit(number) ? 0x8000 : 0));
}

double kpar_element_float(kpar_type type, const void *element) {
  switch (type) {
  case KPAR_F32:
  case KPAR_C64: return ELEMENT(float);
  case KPAR_F64:
  case KPAR_C128: return ELEMENT(double);
  case KPAR_F16:
  case KPAR_BF16: return from_half(type, ELEMENT(uint16_t));
  case KPAR_U64: return (double)ELEMENT(uint64_t);
  default: return (double)kpar_element_integer(type, element);
  }
}

kpar_complex kpar_element_complex(kpar_type type, const void *element) {
  const char *second = (const char *)element + kpar_type_size(type) / 2;
  return (kpar_complex){kpar_element_float(type, element),
                        kpar_type_is_complex(type) ? kpar_element_float(type, second) : 0};
}

kpar_scalar kpar_value_from_float(kpar_type type, double number) {
  kpar_scalar value = {0};
  if (type == KPAR_F64) value.f64 = number;
  if (type == KPAR_F32) memcpy(&value, &(float){(float)number}, sizeof(float));
  if (kpar_type_is_half(type)) value.u16 = to_half(type, number);
  return value;
}

kpar_scalar kpar_value_from_complex(kpar_type type, kpar_complex number) {
  kpar_scalar value = {.slots = {{.f64 = number.re}, {.f64 = number.im}}};
  if (type == KPAR_C64) memcpy(&value, (float[4]){(float)number.re, (float)number.im}, sizeof value);
  return value;
}
