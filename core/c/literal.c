// The values of numbers, characters and strings.
#include "core/c/tree.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static bool read_float(const kpar_c_token *token, const kpar_c_type **type, kpar_c_value *value) {
  const char *end = token->text + token->length;
  bool is_single = (end[-1] | 32) == 'f';
  char *stop;
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); // the host's may have a decimal comma
  if (!plain) return false;
  value->real = is_single ? strtof_l(token->text, &stop, plain) : strtod_l(token->text, &stop, plain);
  freelocale(plain);
  *type = kpar_c_basic(is_single ? KPAR_C_FLOAT : KPAR_C_DOUBLE);
  return stop == end - is_single;
}

// The first of the types that C allows for its base and suffix, that holds it.
static bool read_integer(const kpar_c_token *token, const kpar_c_type **type, kpar_c_value *value) {
  static const uint64_t limits[] = {INT_MAX, UINT_MAX, INT64_MAX, UINT64_MAX, INT64_MAX, UINT64_MAX};
  const char *end = token->text + token->length;
  bool is_binary = token->length > 2 && token->text[0] == '0' && (token->text[1] | 32) == 'b';
  char *suffix;
  errno = 0;
  uint64_t number = strtoull(token->text + (is_binary ? 2 : 0), &suffix, is_binary ? 2 : 0);
  int unsigneds = 0, longs = 0;
  for (; suffix < end && strchr("uUlL", *suffix); suffix++) *((*suffix | 32) == 'u' ? &unsigneds : &longs) += 1;
  if (errno || suffix != end || unsigneds > 1 || longs > 2) return false;
  value->integer = (int64_t)number;
  for (int k = 2 * longs; k < KPAR_COUNT(limits); k++) {
    if (number > limits[k] || (k % 2 ? !unsigneds && token->text[0] != '0' : unsigneds)) continue;
    *type = kpar_c_basic((kpar_c_type_kind)(KPAR_C_INT + k));
    return true;
  }
  return false;
}

static int digit_value(char c) {
  return c >= '0' && c <= '9' ? c - '0' : (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : 16;
}

// One byte of a quotation, or -1 for a universal character name.
static int read_byte(const char **at) {
  static const char letters[] = "abfnrtve", bytes[] = "\a\b\f\n\r\t\v\033";
  if (*(*at)++ != '\\') return (unsigned char)(*at)[-1];
  int base = **at == 'x' ? 16 : 8;
  unsigned byte = 0;
  if (base == 8 && digit_value(**at) >= 8) {
    char c = *(*at)++;
    return (c | 32) == 'u' ? -1 : strchr(letters, c) ? bytes[strchr(letters, c) - letters] : (unsigned char)c;
  }
  *at += base == 16;
  for (int digits = 0; digit_value(**at) < base && (base == 16 || digits < 3); digits++)
    byte = byte * (unsigned)base + (unsigned)digit_value(*(*at)++);
  return (int)(byte & UCHAR_MAX);
}

bool kpar_c_read_number(const kpar_c_token *token, const kpar_c_type **type, kpar_c_value *value) {
  if (token->kind == KPAR_C_TOKEN_CHARACTER) {
    const char *at = token->text + 1;
    int byte = *token->text == '\'' && token->length > 2 ? read_byte(&at) : -1;
    value->integer = CHAR_MIN < 0 && byte > SCHAR_MAX ? byte - 256 : byte;
    *type = kpar_c_basic(KPAR_C_INT);
    return byte >= 0 && at == token->text + token->length - 1;
  }
  bool is_hexadecimal = token->length > 1 && (token->text[1] | 32) == 'x';
  for (int c = 0; c < token->length; c++)
    if (token->text[c] == '.' || (token->text[c] | 32) == (is_hexadecimal ? 'p' : 'e'))
      return read_float(token, type, value);
  return read_integer(token, type, value);
}

const char *kpar_c_read_string(kpar_c_unit *unit, const kpar_c_node *string, int64_t *length) {
  size_t size = 1;
  for (const kpar_c_token *token = string->first; token <= string->last; token++) size += (size_t)token->length;
  char *bytes = kpar_c_alloc(unit, size);
  *length = 0;
  for (const kpar_c_token *token = string->first; token <= string->last; token++) {
    const char *at = token->text + (strncmp(token->text, "u8", 2) == 0 ? 2 : 0);
    if (*at++ != '"') return NULL;
    while (at < token->text + token->length - 1) {
      int byte = read_byte(&at);
      if (byte < 0) return NULL;
      bytes[(*length)++] = (char)byte;
    }
  }
  return bytes;
}
