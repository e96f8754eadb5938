// The named values that a launch is given. They borrow their names and views from the caller.
#pragma once

#include "core/memory/view.h"

#include <string.h>

enum { KPAR_MAX_ARGUMENTS = 1024, KPAR_MAX_TABLE_DEPTH = 8 };

typedef enum {
  KPAR_ARGUMENT_ABSENT,
  KPAR_ARGUMENT_VIEW,
  KPAR_ARGUMENT_SCALAR,
  KPAR_ARGUMENT_CONSTANT,
  KPAR_ARGUMENT_TYPE,
  KPAR_ARGUMENT_TABLE, // its fields are arguments
  KPAR_ARGUMENT_OTHER  // an error only if the body names it
} kpar_argument_kind;

typedef struct {
  const char *name;
  uint32_t key; // kpar_name_key(name)
  kpar_argument_kind kind;
  kpar_type type;
  union {
    kpar_scalar value;
    const kpar_view *view;
    const char *other; // what it is instead: "string"
    bool has_metatable;
  };
  union {
    struct {
      uintptr_t begin, end; // a view's kpar_view_span
    };
    struct {
      const kpar_view *cell; // where a scalar is read when the launch runs, or NULL if `value` has it
      bool is_cell;          // or a formula of cells, which no size may name
    };
  };
} kpar_argument;

// The keys that lead to a field, from the name of its outermost table on.
typedef struct {
  const char *keys[1 + KPAR_MAX_TABLE_DEPTH];
  int count;
} kpar_field_path;

typedef struct kpar_arguments kpar_arguments;
struct kpar_arguments {
  kpar_argument *items; // there is room for KPAR_MAX_ARGUMENTS, and fields are put after the first `count`
  int count;
  int table; // with `owner`, for read_field
  void *owner;
  // Fills all of a field but its name. If `may_raise` it is quicker, but might not return when memory runs out.
  void (*read_field)(const kpar_arguments *self, const kpar_field_path *path, bool may_raise, kpar_argument *field);
  bool are_partial; // only the names that the kernel's latest variant depends on were looked for
};

// All that compiled code knows of an argument. Two arguments with equal signatures can share it.
typedef struct {
  uint64_t form, constant[2];
} kpar_signature;

static inline bool kpar_argument_is_number(const kpar_argument *argument) {
  return argument->kind == KPAR_ARGUMENT_SCALAR || argument->kind == KPAR_ARGUMENT_CONSTANT;
}

static inline uint32_t kpar_name_key(const char *name, size_t length) {
  uint32_t key = 0;
  for (size_t c = 0; c < length; c++) key = key * 16777619 + (unsigned char)name[c];
  return key;
}

// The dimension whose stride is 1, or -1. Of several, the last with more than one element.
static inline int kpar_unit_dimension(const kpar_view *view) {
  int unit = -1;
  for (int d = 0; d < view->rank; d++)
    if (view->stride[d] == 1 && (unit < 0 || view->extent[d] > 1 || view->extent[unit] <= 1)) unit = d;
  return unit;
}

static inline uint64_t kpar_argument_form(const kpar_argument *argument) {
  uint64_t form = argument->kind | (uint64_t)argument->type << 8;
  if (argument->kind != KPAR_ARGUMENT_VIEW) return form;
  const kpar_view *view = argument->view;
  return form | (uint64_t)view->rank << 16 | (uint64_t)(kpar_unit_dimension(view) + 1) << 24 |
         (uint64_t)view->readonly << 32;
}

static inline kpar_signature kpar_argument_signature(const kpar_argument *argument) {
  kpar_signature signature = {kpar_argument_form(argument), {0, 0}};
  if (argument->kind == KPAR_ARGUMENT_CONSTANT) memcpy(signature.constant, &argument->value, sizeof argument->value);
  return signature;
}
