// The geometry of views: shapes, strides and subviews.
#include "core/memory/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

kpar_shape_name kpar_shape_describe(int rank, const int64_t *extent) {
  kpar_shape_name name = {"{"};
  size_t length = 1;
  for (int d = 0; d < rank; d++)
    length += (size_t)snprintf(name.text + length, sizeof name.text - length, "%" PRId64 "%s", extent[d],
                               d + 1 < rank ? ", " : "}");
  return name;
}

bool kpar_shape_bytes(kpar_type type, int rank, const int64_t *extent, size_t *bytes, kpar_error *error) {
  int64_t size = (int64_t)kpar_type_size(type);
  bool empty = false;
  for (int d = 0; d < rank; d++) {
    if (extent[d] < 0) return kpar_fail(error, "an extent must be at least 0, not %" PRId64, extent[d]);
    if (extent[d] > KPAR_MAX_VIEW_BYTES / size)
      return kpar_fail(error, "a view of %s %s is too large: the limit is %" PRId64 " TiB", kpar_type_name(type),
                       kpar_shape_describe(rank, extent).text, KPAR_MAX_VIEW_BYTES >> 40);
    if (extent[d] == 0) empty = true; // the other extents still make strides, which must not overflow
    if (extent[d] > 0) size *= extent[d];
  }
  *bytes = empty ? 0 : (size_t)size;
  return true;
}

// The dimension that varies n-th fastest.
static int dimension(int rank, kpar_layout layout, int n) { return layout == KPAR_LAYOUT_LEFT ? n : rank - 1 - n; }

static void set_shape(kpar_view *view, int rank, const int64_t *extent) {
  int64_t stride = 1;
  view->rank = rank;
  for (int n = 0; n < rank; n++) {
    int d = dimension(rank, view->layout, n);
    view->extent[d] = extent[d];
    view->stride[d] = stride;
    if (extent[d] > 0) stride *= extent[d];
  }
}

bool kpar_view_create(kpar_view *view, kpar_quota *quota, kpar_type type, int rank, const int64_t *extent,
                      kpar_layout layout, kpar_error *error) {
  size_t bytes;
  *view = (kpar_view){.type = type, .layout = layout};
  if (!kpar_shape_bytes(type, rank, extent, &bytes, error)) return false;
  set_shape(view, rank, extent);
  view->buffer = kpar_buffer_create(quota, bytes, error);
  return view->buffer;
}

// The stride of a dimension with one element means nothing, so the row-major one stays.
static bool set_strides(kpar_view *view, const int64_t *stride, kpar_error *error) {
  int64_t room = KPAR_MAX_VIEW_BYTES / (int64_t)kpar_type_size(view->type), first = -1;
  for (int d = 0; d < view->rank; d++) {
    if (view->extent[d] < 2) continue;
    int64_t max = room / (view->extent[d] - 1);
    if (stride[d] > max || stride[d] < -max)
      return kpar_fail(error, "the strides reach too far: the limit is %" PRId64 " TiB", KPAR_MAX_VIEW_BYTES >> 40);
    room -= llabs(stride[d]) * (view->extent[d] - 1);
    view->stride[d] = stride[d];
    if (first < 0) first = llabs(stride[d]);
    view->layout = first < llabs(stride[d]) ? KPAR_LAYOUT_LEFT : KPAR_LAYOUT_RIGHT;
  }
  return true;
}

bool kpar_view_shape(kpar_view *view, kpar_type type, int rank, const int64_t *extent, const int64_t *stride,
                     kpar_error *error) {
  size_t bytes;
  *view = (kpar_view){.type = type};
  if (!kpar_shape_bytes(type, rank, extent, &bytes, error)) return false;
  set_shape(view, rank, extent);
  return !stride || bytes == 0 || set_strides(view, stride, error);
}

void kpar_view_release(kpar_view *view) {
  if (view->buffer) kpar_buffer_release(view->buffer);
  view->buffer = NULL;
}

void kpar_view_share(kpar_view *view, const kpar_view *source) {
  kpar_buffer_retain(source->buffer);
  *view = *source;
}

void kpar_view_window(kpar_view *view, const kpar_view *source, int64_t first, int rank, const int64_t *extent,
                      const int64_t *stride) {
  int64_t outermost = 0;
  kpar_view_share(view, source);
  view->rank = rank;
  for (int d = 0; d < rank; d++) {
    view->extent[d] = extent[d];
    view->stride[d] = stride[d];
    if (extent[d] < 2) continue;
    if (outermost) view->layout = outermost < llabs(stride[d]) ? KPAR_LAYOUT_LEFT : KPAR_LAYOUT_RIGHT;
    if (!outermost) outermost = llabs(stride[d]);
  }
  // An empty view has no first element, and its would-be address may lie outside the buffer.
  if (kpar_view_count(view) > 0) view->offset += first * (int64_t)kpar_type_size(view->type);
}

void kpar_view_slice(kpar_view *view, const kpar_view *source, const kpar_slice *slices) {
  int64_t first = 0, extent[KPAR_MAX_RANK], stride[KPAR_MAX_RANK];
  int rank = 0;
  for (int d = 0; d < source->rank; d++) {
    first += slices[d].lo * source->stride[d];
    if (slices[d].drop) continue;
    extent[rank] = slices[d].count;
    stride[rank++] = slices[d].step * source->stride[d];
  }
  kpar_view_window(view, source, first, rank, extent, stride);
}

bool kpar_view_reshape(kpar_view *view, const kpar_view *source, int rank, const int64_t *extent, kpar_error *error) {
  size_t bytes;
  if (!kpar_shape_bytes(source->type, rank, extent, &bytes, error)) return false;
  if (bytes != kpar_view_bytes(source))
    return kpar_fail(error, "cannot reshape %s to %s: the numbers of elements differ",
                     kpar_shape_describe(source->rank, source->extent).text, kpar_shape_describe(rank, extent).text);
  if (!kpar_view_is_packed(source, source->layout))
    return kpar_fail(error, "reshape needs a contiguous view: clone this one first");
  kpar_view_share(view, source);
  set_shape(view, rank, extent);
  return true;
}

int64_t kpar_view_count(const kpar_view *view) {
  int64_t count = 1;
  for (int d = 0; d < view->rank; d++) count *= view->extent[d];
  return count;
}

size_t kpar_view_bytes(const kpar_view *view) { return (size_t)kpar_view_count(view) * kpar_type_size(view->type); }

bool kpar_view_is_packed(const kpar_view *view, kpar_layout layout) {
  int64_t count = 1;
  bool packed = true;
  for (int n = 0; n < view->rank; n++) {
    int d = dimension(view->rank, layout, n);
    if (view->extent[d] > 1 && view->stride[d] != count) packed = false;
    count *= view->extent[d];
  }
  return packed || count == 0;
}

bool kpar_view_is_contiguous(const kpar_view *view) {
  return kpar_view_is_packed(view, KPAR_LAYOUT_RIGHT) || kpar_view_is_packed(view, KPAR_LAYOUT_LEFT);
}

bool kpar_view_is_whole(const kpar_view *view) {
  return !view->buffer->is_external && kpar_view_bytes(view) == view->buffer->bytes && kpar_view_is_contiguous(view);
}

void kpar_view_span(const kpar_view *view, uintptr_t *begin, uintptr_t *end) {
  kpar_view_span_from(view, view->buffer->host + view->offset, begin, end);
}

void kpar_view_span_from(const kpar_view *view, const void *data, uintptr_t *begin, uintptr_t *end) {
  uintptr_t first = (uintptr_t)data, size = kpar_type_size(view->type);
  int64_t before = 0, after = 1;
  *begin = *end = first;
  for (int d = 0; d < view->rank; d++) {
    if (view->extent[d] == 0) return;
    int64_t reach = (view->extent[d] - 1) * view->stride[d];
    if (reach < 0) before -= reach;
    if (reach > 0) after += reach;
  }
  *begin = first - (uintptr_t)before * size;
  *end = first + (uintptr_t)after * size;
}
