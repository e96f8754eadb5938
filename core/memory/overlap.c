// Whether two views may have an element in common.
#include "core/memory/view.h"

#include <stdlib.h>

// The bytes that a view covers from its lowest address, once steps that are multiples of `period` are left out.
static int64_t reach(const kpar_view *view, int64_t period) {
  int64_t size = (int64_t)kpar_type_size(view->type), bytes = size;
  for (int d = 0; d < view->rank; d++) {
    int64_t step = llabs(view->stride[d]) * size;
    if (step % period) bytes += (view->extent[d] - 1) * step;
  }
  return bytes;
}

// As two columns or two blocks of a matrix do: modulo one of the first's strides, each keeps to its own addresses.
static bool interleave(const kpar_view *a, const kpar_view *b, int64_t distance) {
  for (int d = 0; d < a->rank; d++) {
    int64_t period = llabs(a->stride[d]) * (int64_t)kpar_type_size(a->type);
    if (period == 0) continue;
    int64_t gap = (distance % period + period) % period;
    if (reach(a, period) <= gap && gap + reach(b, period) <= period) return true;
  }
  return false;
}

bool kpar_views_may_overlap(const kpar_view *a, const kpar_view *b) {
  uintptr_t a_begin, a_end, b_begin, b_end;
  kpar_view_span(a, &a_begin, &a_end);
  kpar_view_span(b, &b_begin, &b_end);
  if (a_begin >= b_end || b_begin >= a_end || a_begin == a_end || b_begin == b_end) return false;
  int64_t distance = (int64_t)(b_begin - a_begin);
  return !interleave(a, b, distance) && !interleave(b, a, -distance);
}
