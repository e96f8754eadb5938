#include "core/io/decimal.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 19, MAX_POWER = 27 }; // what 64 bits hold, of digits and of fives

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
static int is_sign(char letter) { return (letter == '-') | (letter == '+'); } // no branch: signs are unpredictable

static char *add_digits(char *text, uint64_t *number) {
  uint64_t sum = *number;
  for (; is_digit(*text); text++) sum = sum * 10 + (uint64_t)(*text - '0');
  *number = sum;
  return text;
}

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(1023 + exponent) << 52;
  double power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

static uint64_t power_of_five(int exponent) {
  static const uint64_t low[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
  static const uint64_t high[] = {1, 390625, 152587890625, 59604644775390625};
  return high[exponent / 8] * low[exponent % 8];
}

// digits * 10^exponent, in integers, so that the only rounding is in the conversion to double.
static double scale(uint64_t digits, int exponent) {
  if (digits == 0 || exponent == 0) return (double)digits;
  uint64_t fives = power_of_five(abs(exponent));
  if (exponent > 0) return (double)((__uint128_t)digits * fives) * power_of_two(exponent);
  int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(fives); // for a quotient of 62 or 63 bits
  __uint128_t dividend = (__uint128_t)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / fives), inexact = (__uint128_t)quotient * fives != dividend;
  return (double)(int64_t)(quotient | inexact) * power_of_two(exponent - shift);
}

// Returns `text` if no exponent stands there. A long one only has to come out too large for `scale`.
static char *add_exponent(char *text, int64_t *exponent) {
  if (*text != 'e' && *text != 'E' && *text != 'd' && *text != 'D') return text;
  char *first = text + 1 + is_sign(text[1]);
  uint64_t size = 0;
  char *end = add_digits(first, &size);
  if (end == first) return text;
  if (end - first > 9) size = INT32_MAX;
  *exponent += text[1] == '-' ? -(int64_t)size : (int64_t)size;
  if (*text == 'd' || *text == 'D') *text = 'E';
  return end;
}

static int64_t count_significant(const char *first, int64_t count) {
  for (; count > MAX_DIGITS && (*first == '0' || *first == '.'); first++) count -= *first == '0';
  return count;
}

char *kpar_decimal_parse(char *text, locale_t plain, double *value) {
  uint64_t digits = 0;
  char *first = text + is_sign(*text), *point = add_digits(first, &digits);
  char *end = *point == '.' ? add_digits(point + 1, &digits) : point;
  int64_t count = end - first - (*point == '.'), exponent = point - first - count;
  if (count == 0) { // but it may be inf or nan
    if (!*first || !strchr("iInN", *first)) return NULL;
    *value = strtod_l(text, &end, plain);
    return end > text ? end : NULL;
  }
  end = add_exponent(end, &exponent);
  if (count_significant(first, count) <= MAX_DIGITS && llabs(exponent) <= MAX_POWER)
    *value = scale(digits, (int)exponent) * (1 - 2 * (*text == '-'));
  else
    *value = strtod_l(text, NULL, plain);
  return isinf(*value) ? NULL : end;
}
