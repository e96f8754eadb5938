// Builds compressed sparse rows from entries in any order, in linear time.
#pragma once

#include "core/memory/view.h"

typedef enum { KPAR_GENERAL, KPAR_SYMMETRIC, KPAR_SKEW } kpar_symmetry;

// Indices start at 0. Unless the matrix is general, an entry off the diagonal stands for its mirror image too.
typedef struct {
  int64_t rows, columns, count;
  kpar_symmetry symmetry;
  int32_t *row, *column;
  double *value;
} kpar_entries;

// The caller supplies three released views, which stay so after a failure.
typedef struct {
  int64_t rows, columns;
  kpar_view *ptr, *col, *val;
  kpar_quota *quota;
} kpar_csr;

// Sorts each row, and sums duplicates in the order given. The entries are overwritten.
bool kpar_csr_build(kpar_csr *matrix, const kpar_entries *entries, kpar_error *error);

// Makes a view of rank 1 and gives its elements, or NULL.
void *kpar_csr_array(kpar_view *view, kpar_quota *quota, kpar_type type, int64_t count, kpar_error *error);
