#include "core/io/csr.h"

enum { AHEAD = 16, SHORT_ROW = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

// Columns and their values, side by side.
typedef struct {
  int32_t *column;
  double *value;
} pairs;

static void put(pairs to, int64_t at, int32_t column, double value) {
  to.column[at] = column;
  to.value[at] = value;
}

void *kpar_csr_array(kpar_view *view, kpar_quota *quota, kpar_type type, int64_t count, kpar_error *error) {
  void *data;
  bool made = kpar_view_create(view, quota, type, 1, &count, KPAR_LAYOUT_RIGHT, error) &&
              kpar_view_acquire(view, NULL, KPAR_WRITE, &data, error);
  return made ? data : NULL;
}

// Turns counts into the places where each kind starts, and returns their total.
static int64_t accumulate(int64_t *counts, int64_t kinds) {
  int64_t total = 0;
  for (int64_t k = 0; k < kinds; k++) {
    int64_t count = counts[k];
    counts[k] = total;
    total += count;
  }
  return total;
}

static bool is_mirrored(const kpar_entries *entries, int64_t e) {
  return entries->symmetry != KPAR_GENERAL && entries->row[e] != entries->column[e];
}

static int64_t find_starts(const kpar_entries *entries, int64_t *starts) {
  for (int64_t e = 0; e < entries->count; e++) {
    starts[entries->row[e]]++;
    if (is_mirrored(entries, e)) starts[entries->column[e]]++;
  }
  return accumulate(starts, entries->rows);
}

// Leaves each row's end where its start was. Shuffled entries miss the cache at every step, hence the prefetches.
static void scatter(const kpar_entries *entries, int64_t *starts, pairs to) {
  for (int64_t e = 0; e < entries->count; e++) {
    if (e + 2 * AHEAD < entries->count) {
      __builtin_prefetch(&starts[entries->row[e + 2 * AHEAD]]);
      __builtin_prefetch(&to.column[starts[entries->row[e + AHEAD]]]);
      __builtin_prefetch(&to.value[starts[entries->row[e + AHEAD]]]);
    }
    int32_t row = entries->row[e], column = entries->column[e];
    double value = entries->value[e];
    put(to, starts[row]++, column, value);
    if (is_mirrored(entries, e)) put(to, starts[column]++, row, entries->symmetry == KPAR_SKEW ? -value : value);
  }
}

static void insertion_sort(pairs row, int64_t count) {
  for (int64_t next = 1; next < count; next++) {
    int32_t column = row.column[next];
    double value = row.value[next];
    int64_t at = next;
    for (; at > 0 && row.column[at - 1] > column; at--) put(row, at, row.column[at - 1], row.value[at - 1]);
    put(row, at, column, value);
  }
}

static void sort_by_digit(pairs to, pairs from, int64_t count, int shift) {
  int64_t starts[DIGITS] = {0};
  for (int64_t k = 0; k < count; k++) starts[(from.column[k] >> shift) % DIGITS]++;
  accumulate(starts, DIGITS);
  for (int64_t k = 0; k < count; k++)
    put(to, starts[(from.column[k] >> shift) % DIGITS]++, from.column[k], from.value[k]);
}

static bool is_sorted(pairs row, int64_t count) {
  for (int64_t k = 1; k < count; k++)
    if (row.column[k - 1] > row.column[k]) return false;
  return true;
}

// No row is longer than the list of entries, which has been scattered and so is spare.
static void sort_row(pairs row, int64_t count, const kpar_entries *entries) {
  pairs spare = {entries->column, entries->value};
  if (count <= SHORT_ROW) insertion_sort(row, count);
  if (count <= SHORT_ROW || is_sorted(row, count)) return;
  for (int shift = 0; entries->columns >> shift; shift += 2 * DIGIT_BITS) {
    sort_by_digit(spare, row, count, shift);
    sort_by_digit(row, spare, count, shift + DIGIT_BITS);
  }
}

// Sorts the rows and closes them up over their duplicates. `ptr` holds each row's end from its second element on.
static void tidy_rows(const kpar_entries *entries, int64_t *ptr, pairs all) {
  int64_t next = 0, kept = 0;
  for (int64_t r = 0; r < entries->rows; r++) {
    sort_row((pairs){all.column + next, all.value + next}, ptr[r + 1] - next, entries);
    for (; next < ptr[r + 1]; next++) {
      if (kept > ptr[r] && all.column[kept - 1] == all.column[next])
        all.value[kept - 1] += all.value[next];
      else
        put(all, kept++, all.column[next], all.value[next]);
    }
    ptr[r + 1] = kept;
  }
}

bool kpar_csr_build(kpar_csr *matrix, const kpar_entries *entries, kpar_error *error) {
  int64_t *ptr = kpar_csr_array(matrix->ptr, matrix->quota, KPAR_I64, entries->rows + 1, error);
  if (!ptr) return false;
  int64_t count = find_starts(entries, ptr + 1);
  pairs all = {kpar_csr_array(matrix->col, matrix->quota, KPAR_I32, count, error),
               kpar_csr_array(matrix->val, matrix->quota, KPAR_F64, count, error)};
  if (!all.column || !all.value) {
    kpar_view_release(matrix->ptr);
    kpar_view_release(matrix->col);
    kpar_view_release(matrix->val);
    return false;
  }
  scatter(entries, ptr + 1, all);
  tidy_rows(entries, ptr, all);
  matrix->col->extent[0] = matrix->val->extent[0] = ptr[entries->rows];
  matrix->rows = entries->rows;
  matrix->columns = entries->columns;
  return true;
}
