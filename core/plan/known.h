// Integers that a launch passes in its slots, and that one version of a kernel has compiled in. That version may run
// only a launch for which they hold.
#pragma once

#include "core/plan/plan.h"

enum { KPAR_MAX_KNOWN = 48 };

typedef struct {
  int64_t count;
  struct kpar_known_value {
    int32_t slot;
    kpar_type type;
    int64_t value;
  } values[KPAR_MAX_KNOWN];
} kpar_known;

// Lists all that a plan could have compiled in, with a launch's values: integer scalars, then strides, then extents.
void kpar_known_list(kpar_known *known, const kpar_plan *plan, const kpar_value *slots);
// Whether a value of that list may be compiled in.
bool kpar_known_is_safe(const struct kpar_known_value *each);

// Whether the value is compiled in, and if so what it is; a u64 wraps. `known` may be NULL.
bool kpar_known_slot(const kpar_known *known, int slot, int64_t *value);

static inline bool kpar_known_scalar(const kpar_known *known, const kpar_symbol *scalar, int64_t *value) {
  return scalar->kind == KPAR_SYMBOL_SCALAR && kpar_known_slot(known, scalar->slot, value);
}

static inline bool kpar_known_extent(const kpar_known *known, const kpar_symbol *view, int d, int64_t *value) {
  return view->kind == KPAR_SYMBOL_VIEW && kpar_known_slot(known, view->slot + 1 + d, value);
}

static inline bool kpar_known_stride(const kpar_known *known, const kpar_symbol *view, int d, int64_t *value) {
  return view->kind == KPAR_SYMBOL_VIEW && kpar_known_slot(known, view->slot + 1 + view->rank + d, value);
}

static inline int64_t kpar_known_read(const struct kpar_known_value *each, const kpar_value *slots) {
  return each->type == KPAR_I64 ? slots[each->slot].i64 : kpar_element_integer(each->type, &slots[each->slot]);
}

static inline bool kpar_known_holds(const kpar_known *known, const kpar_value *slots) {
  for (int v = 0; v < known->count; v++)
    if (kpar_known_read(&known->values[v], slots) != known->values[v].value) return false;
  return true;
}

bool kpar_known_includes(const kpar_known *known, const kpar_known *part);
bool kpar_known_has_scalar(const kpar_known *known, const kpar_plan *plan);
void kpar_known_print(const kpar_known *known, const kpar_plan *plan, kpar_text *text); // "r = 2, stride(a, 0) = 640"
