#include "core/io/mtx.h"

#include "core/io/decimal.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  BLOCK = 1 << 20,       // also the longest line
  SPARE_ROWS = 100000000 // an empty row takes memory but no bytes of the file, so there is a limit to them
};

typedef enum { FIELD_REAL, FIELD_DOUBLE, FIELD_INTEGER, FIELD_UNSIGNED, FIELD_PATTERN, FIELD_COMPLEX } field_kind;

typedef struct {
  const kpar_input *input;
  kpar_error *error;
  locale_t plain;
  // The block holds whole lines up to `whole`, so a newline ends every scan, and then part of one up to `end`.
  char *block, *next, *whole, *end;
  int64_t line;
  bool dense, above, below; // the last two: a symmetric matrix has entries on that side of the diagonal
  field_kind field;
  int64_t promised;
  kpar_entries entries;
  double *imaginary; // of each entry, or NULL
  bool is_hermitian;
} reader;

static bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }
static bool ends_word(char letter) { return is_blank(letter) || letter == '\n'; }

static void skip_blanks(reader *in) {
  while (is_blank(*in->next)) in->next++;
}

static int word_length(const reader *in) {
  int length = 0;
  while (!ends_word(in->next[length])) length++;
  return length;
}

static bool fail_expecting(reader *in, const char *wanted) {
  enum { SHOWN = 40 };
  char word[4 * SHOWN + 1] = "";
  for (int n = 0; n < SHOWN && !ends_word(in->next[n]); n++) {
    unsigned char byte = in->next[n];
    snprintf(word + strlen(word), sizeof "\\x00", byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
  }
  if (!*word) return kpar_fail(in->error, "expected %s, but the line ends", wanted);
  return kpar_fail(in->error, "expected %s, not '%s'", wanted, word);
}

// Leaves `next` at `whole` only at the end of the file.
static bool refill(reader *in) {
  size_t length = (size_t)(in->end - in->whole);
  memmove(in->block, in->whole, length);
  length += fread(in->block + length, 1, BLOCK - length, in->input->stream);
  if (ferror(in->input->stream)) return kpar_fail(in->error, "%s", strerror(errno));
  if (length > 0 && length < BLOCK && in->block[length - 1] != '\n') in->block[length++] = '\n';
  char *last = memrchr(in->block, '\n', length);
  in->next = in->block;
  in->whole = last ? last + 1 : in->block;
  in->end = in->block + length;
  return last || length == 0 || kpar_fail(in->error, "the line is longer than %d bytes", BLOCK);
}

static bool at_end(const reader *in) { return in->next == in->whole; }

static char *line_end(const reader *in) { return memchr(in->next, '\n', (size_t)(in->whole - in->next)); }

// From the start of a line, moves to the next word that is no comment (or is one, if `comments`), or to the file's end.
static bool find_line(reader *in, bool comments) {
  for (;; in->next = line_end(in) + 1) {
    in->line++;
    if (at_end(in) && !refill(in)) return false;
    if (at_end(in)) {
      in->line -= in->line > 1;
      return true;
    }
    skip_blanks(in);
    if (*in->next != '\n' && (comments || *in->next != '%')) return true;
  }
}

static bool end_line(reader *in) {
  skip_blanks(in);
  if (*in->next == '%') in->next = line_end(in);
  if (*in->next != '\n') return fail_expecting(in, "the end of the line");
  in->next++;
  return true;
}

// The position of the next word among the choices, or -1.
static int read_choice(reader *in, const char *wanted, const char *const *choices) {
  skip_blanks(in);
  size_t length = (size_t)word_length(in);
  for (int n = 0; choices[n]; n++) {
    if (strlen(choices[n]) != length || strncasecmp_l(in->next, choices[n], length, in->plain) != 0) continue;
    in->next += length;
    return n;
  }
  fail_expecting(in, wanted);
  return -1;
}

static bool read_kind(reader *in) {
  static const char *const fields[] = {"real", "double", "integer", "unsigned-integer", "pattern", "complex", NULL};
  static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian", NULL};
  int format = read_choice(in, "coordinate or array", (const char *[]){"coordinate", "array", NULL});
  int field = format < 0 ? -1 : read_choice(in, "real, complex, integer or pattern", fields);
  int symmetry = field < 0 ? -1 : read_choice(in, "general, symmetric, skew-symmetric or hermitian", symmetries);
  if (symmetry < 0) return false;
  in->dense = format == 1;
  in->field = (field_kind)field;
  in->is_hermitian = symmetry > KPAR_SKEW;
  in->entries.symmetry = in->is_hermitian ? KPAR_SYMMETRIC : (kpar_symmetry)symmetry;
  return !in->dense || field != FIELD_PATTERN || kpar_fail(in->error, "an array cannot be a pattern");
}

static bool skip_prefix(reader *in, const char *bytes) {
  bool there = strncmp(in->next, bytes, strlen(bytes)) == 0;
  if (there) in->next += strlen(bytes);
  return there;
}

static bool read_banner(reader *in) {
  if (!find_line(in, true)) return false;
  if (at_end(in)) return kpar_fail(in->error, "the file is empty");
  if (skip_prefix(in, "\x1f\x8b")) return kpar_fail(in->error, "the file is compressed: gunzip it first");
  if (skip_prefix(in, "\xff\xfe") || skip_prefix(in, "\xfe\xff"))
    return kpar_fail(in->error, "the file is in UTF-16: save it as ASCII or UTF-8");
  const char *cr = memchr(in->next, '\r', (size_t)(line_end(in) - in->next));
  if (cr && !ends_word(cr[1])) return kpar_fail(in->error, "lines end in CR alone: save the file with LF or CRLF");
  skip_prefix(in, "\xef\xbb\xbf");
  return read_choice(in, "%%MatrixMarket", (const char *[]){"%%MatrixMarket", "%MatrixMarket", NULL}) >= 0 &&
         read_choice(in, "matrix", (const char *[]){"matrix", NULL}) >= 0 && read_kind(in) && end_line(in);
}

static bool fail_integer(reader *in, const char *what, int64_t min, int64_t max) {
  char wanted[96];
  snprintf(wanted, sizeof wanted, "%s from %" PRId64 " to %" PRId64, what, min, max);
  return fail_expecting(in, wanted);
}

// Digits alone, as nearly all are. Otherwise any spelling of a whole number will do: NumPy's savetxt writes 1.0e+00.
static bool read_integer(reader *in, const char *what, int64_t min, int64_t max, int64_t *integer) {
  skip_blanks(in);
  char *end = in->next;
  int64_t sum = 0;
  for (; *end >= '0' && *end <= '9' && sum <= max; end++) sum = sum * 10 + (*end - '0');
  if (!ends_word(*end)) {
    double value;
    end = kpar_decimal_parse(in->next, in->plain, &value);
    sum = end && ends_word(*end) && fabs(value) <= (double)max && value == floor(value) ? (int64_t)value : -1;
  }
  if (end == in->next || sum < min || sum > max) return fail_integer(in, what, min, max);
  in->next = end;
  *integer = sum;
  return true;
}

static bool read_value(reader *in, double *value) {
  *value = 1;
  if (in->field == FIELD_PATTERN) return true;
  skip_blanks(in);
  char *end = kpar_decimal_parse(in->next, in->plain, value);
  if (!end || !ends_word(*end)) return fail_expecting(in, "a number that fits f64");
  if ((in->field == FIELD_INTEGER || in->field == FIELD_UNSIGNED) && *value != floor(*value))
    return fail_expecting(in, "an integer, as the banner says");
  in->next = end;
  return true;
}

// The first row that an array stores of a column.
static int64_t first_stored(const kpar_entries *entries, int64_t column) {
  return entries->symmetry == KPAR_GENERAL ? 0 : column + (entries->symmetry == KPAR_SKEW);
}

static bool check_size(reader *in) {
  int64_t rows = in->entries.rows, columns = in->entries.columns, bytes = (int64_t)in->input->size;
  int words = (in->dense ? 1 : in->field == FIELD_PATTERN ? 2 : 3) + (in->field == FIELD_COMPLEX);
  if (in->entries.symmetry != KPAR_GENERAL && rows != columns)
    return kpar_fail(in->error, "a matrix with symmetry must be square, not %" PRId64 " by %" PRId64, rows, columns);
  if (in->promised > bytes / (2 * words))
    return kpar_fail(in->error, "the file is truncated: its %" PRId64 " bytes cannot hold %" PRId64 " entries", bytes,
                     in->promised);
  return rows <= bytes + SPARE_ROWS ||
         kpar_fail(in->error, "%" PRId64 " rows are too many: the limit is %d more than the file has bytes", rows,
                   SPARE_ROWS);
}

static bool read_size(reader *in) {
  kpar_entries *entries = &in->entries;
  if (!find_line(in, false)) return false;
  if (at_end(in)) return kpar_fail(in->error, "the file is truncated: it ends before the matrix's size");
  if (!read_integer(in, "a number of rows", 0, INT32_MAX, &entries->rows) ||
      !read_integer(in, "a number of columns", 0, INT32_MAX, &entries->columns))
    return false;
  int64_t side = entries->rows - first_stored(entries, 0);
  in->promised = entries->symmetry == KPAR_GENERAL ? entries->rows * entries->columns : side * (side + 1) / 2;
  if (!in->dense && !read_integer(in, "a number of entries", 0, INT64_C(1) << 53, &in->promised)) return false;
  return end_line(in) && check_size(in);
}

// Mirroring a file that holds both triangles would silently double them.
static bool read_place(reader *in, int64_t *row, int64_t *column) {
  if (!read_integer(in, "a row", 1, in->entries.rows, row) ||
      !read_integer(in, "a column", 1, in->entries.columns, column))
    return false;
  --*row;
  --*column;
  if (in->entries.symmetry == KPAR_GENERAL) return true;
  in->above |= *row < *column;
  in->below |= *row > *column;
  return !in->above || !in->below ||
         kpar_fail(in->error, "there are entries on both sides of the diagonal: store one triangle, or say general");
}

static bool read_entries(reader *in) {
  kpar_entries *entries = &in->entries;
  int64_t row = first_stored(entries, 0), column = 0;
  for (int64_t n = 0; n < in->promised; n++) {
    double value, imaginary = 0;
    if (!find_line(in, false)) return false;
    if (at_end(in))
      return kpar_fail(in->error, "the file is truncated: it ends after %" PRId64 " of %" PRId64 " entries", n,
                       in->promised);
    if ((!in->dense && !read_place(in, &row, &column)) || !read_value(in, &value) ||
        (in->imaginary && !read_value(in, &imaginary)) || !end_line(in))
      return false;
    if (in->imaginary) in->imaginary[entries->count] = imaginary;
    entries->row[entries->count] = (int32_t)row;
    entries->column[entries->count] = (int32_t)column;
    entries->value[entries->count] = value;
    entries->count += !in->dense || value != 0 || imaginary != 0;
    if (in->dense && ++row == entries->rows) row = first_stored(entries, ++column);
  }
  if (!find_line(in, false)) return false;
  return at_end(in) || kpar_fail(in->error, "there are more entries than the %" PRId64 " promised", in->promised);
}

static void release_matrix(const kpar_csr *matrix) {
  kpar_view_release(matrix->ptr);
  kpar_view_release(matrix->col);
  kpar_view_release(matrix->val);
}

static bool interleave(kpar_view *whole, const kpar_view parts[2], kpar_error *error) {
  double *to = kpar_csr_array(whole, parts->buffer->quota, KPAR_C128, parts->extent[0], error);
  for (int p = 0; p < 2; p++) {
    void *from;
    if (!to || !kpar_view_acquire(&parts[p], NULL, KPAR_READ, &from, error)) return false;
    for (int64_t k = 0; k < parts->extent[0]; k++) to[2 * k + p] = ((double *)from)[k];
  }
  return true;
}

// The real and the imaginary parts are two matrices of one pattern.
static bool build_complex(reader *in, kpar_csr *matrix) {
  kpar_view ptr = {0}, col = {0}, parts[2] = {0};
  kpar_csr real = {.ptr = matrix->ptr, .col = matrix->col, .val = parts, .quota = matrix->quota},
           imaginary = {.ptr = &ptr, .col = &col, .val = parts + 1, .quota = matrix->quota};
  kpar_entries second = in->entries;
  second.value = in->imaginary;
  second.column = memcpy(in->imaginary + in->promised, second.column, (size_t)second.count * sizeof *second.column);
  if (in->is_hermitian) second.symmetry = KPAR_SKEW;
  bool built = kpar_csr_build(&real, &in->entries, in->error) && kpar_csr_build(&imaginary, &second, in->error) &&
               interleave(matrix->val, parts, in->error);
  release_matrix(&imaginary);
  kpar_view_release(parts);
  if (!built) release_matrix(matrix);
  matrix->rows = real.rows;
  matrix->columns = real.columns;
  return built;
}

static bool read_matrix(reader *in, kpar_csr *matrix) {
  if (!read_banner(in) || !read_size(in)) return false;
  kpar_view memory; // of the values, rows and columns, then any imaginary parts and a copy of the columns
  kpar_entries *entries = &in->entries;
  entries->value =
      kpar_csr_array(&memory, matrix->quota, KPAR_F64, (in->field == FIELD_COMPLEX ? 4 : 2) * in->promised, in->error);
  if (!entries->value) return false;
  entries->row = (int32_t *)(entries->value + in->promised);
  entries->column = entries->row + in->promised;
  if (in->field == FIELD_COMPLEX) in->imaginary = entries->value + 2 * in->promised;
  bool built =
      read_entries(in) && (in->imaginary ? build_complex(in, matrix) : kpar_csr_build(matrix, entries, in->error));
  kpar_view_release(&memory);
  return built;
}

bool kpar_mtx_read(const kpar_input *input, kpar_csr *matrix, kpar_error *error) {
  reader in = {.input = input, .error = error, .plain = newlocale(LC_ALL_MASK, "C", 0), .block = malloc(BLOCK)};
  in.next = in.whole = in.end = in.block;
  bool built = in.plain && in.block ? read_matrix(&in, matrix) : kpar_fail_memory(error);
  if (in.plain) freelocale(in.plain);
  free(in.block);
  return built || kpar_fail(error, "%s:%" PRId64 ": %s", input->name, in.line, error->message);
}
