// Access records: what each string does to each view, array and variable. Barriers, data movement, `restrict`, the
// order of loops, streaming and lanes are all decided from these. They live in the plan's arena.
#pragma once

#include "core/c/tree.h"

typedef struct kpar_symbol kpar_symbol;

enum { KPAR_MAX_TERMS = 4 };

// An integer as a constant plus multiples of the nest's indices and of values that a string cannot change. In a
// record, their names are in scope where the string starts.
typedef struct {
  bool is_known;
  unsigned depends; // the launch's own indices that go into it, as bits, whether or not it is known
  int count;
  int64_t constant;
  struct kpar_term {
    int64_t factor;
    const kpar_symbol *symbol;
    const kpar_symbol *scale; // a scalar argument that multiplies it too, or NULL
  } terms[KPAR_MAX_TERMS];
} kpar_affine;

typedef struct kpar_access_record {
  struct kpar_access_record *next; // of the same string
  const kpar_symbol *symbol;
  const kpar_c_token *token;
  const kpar_c_node *node; // its name or its element, or NULL where it is reached in some other way
  bool reads, writes, is_atomic;
  bool is_conditional;        // it is under a branch or in a loop. A jump may skip any access: see kpar_code
  bool is_wild;               // the string does not name it, but follows a pointer that might lead there
  const kpar_affine *indices; // one for each dimension, or NULL if any element may be touched
} kpar_access_record;

// The index that the form is, with nothing added; or NULL.
static inline const kpar_symbol *kpar_affine_index(const kpar_affine *form) {
  bool is_plain = form->is_known && form->count == 1 && !form->constant;
  return is_plain && form->terms[0].factor == 1 && !form->terms[0].scale ? form->terms[0].symbol : NULL;
}
