// Views: typed, strided windows on shared buffers. Each view holds one reference to its buffer until it is released.
#pragma once

#include "core/memory/buffer.h"

enum { KPAR_MAX_RANK = 8 };
#define KPAR_MAX_VIEW_BYTES (INT64_C(1) << 46)

typedef enum { KPAR_LAYOUT_RIGHT, KPAR_LAYOUT_LEFT } kpar_layout;

typedef struct {
  kpar_buffer *buffer; // NULL once released
  int64_t offset;      // bytes from the buffer's start to the element whose indices are all 0
  kpar_type type;
  int rank;
  kpar_layout layout; // the order of its dimensions in memory, whether or not there are gaps
  bool readonly;
  int64_t extent[KPAR_MAX_RANK], stride[KPAR_MAX_RANK]; // strides count elements, and may be negative or 0
} kpar_view;

// One dimension of a subview: `count` indices `step` apart from `lo`, or `lo` alone with the dimension dropped.
typedef struct {
  int64_t lo, step, count;
  bool drop;
} kpar_slice;

// The bytes that a shape needs. A negative extent, or a size past the limit, is an error.
bool kpar_shape_bytes(kpar_type type, int rank, const int64_t *extent, size_t *bytes, kpar_error *error);

// A shape as a script writes it: "{2, 3}".
typedef struct {
  char text[KPAR_MAX_RANK * 22 + 1];
} kpar_shape_name;
kpar_shape_name kpar_shape_describe(int rank, const int64_t *extent);

// A new zero-filled view.
bool kpar_view_create(kpar_view *view, kpar_quota *quota, kpar_type type, int rank, const int64_t *extent,
                      kpar_layout layout, kpar_error *error);
// A view with any strides (NULL: row-major), and as yet no buffer.
bool kpar_view_shape(kpar_view *view, kpar_type type, int rank, const int64_t *extent, const int64_t *stride,
                     kpar_error *error);
// Does nothing to a view that is already released.
void kpar_view_release(kpar_view *view);

// These make another view of the same memory. A slice must be in bounds, and keep a dimension.
void kpar_view_share(kpar_view *view, const kpar_view *source);
void kpar_view_slice(kpar_view *view, const kpar_view *source, const kpar_slice *slices);
// Any elements of the source, the first of which is `first` elements from the source's. Its layout follows the strides.
void kpar_view_window(kpar_view *view, const kpar_view *source, int64_t first, int rank, const int64_t *extent,
                      const int64_t *stride);
bool kpar_view_reshape(kpar_view *view, const kpar_view *source, int rank, const int64_t *extent, kpar_error *error);

int64_t kpar_view_count(const kpar_view *view);
size_t kpar_view_bytes(const kpar_view *view);
// Whether the elements fill one block, in this layout.
bool kpar_view_is_packed(const kpar_view *view, kpar_layout layout);
// Whether the elements fill one block that starts at the first element, in either layout.
bool kpar_view_is_contiguous(const kpar_view *view);

// Addresses that bound the elements, good only for comparing with another view's. Equal when there are no elements.
void kpar_view_span(const kpar_view *view, uintptr_t *begin, uintptr_t *end);
// The same for a view whose first element is at `data`.
void kpar_view_span_from(const kpar_view *view, const void *data, uintptr_t *begin, uintptr_t *end);

// False only if they have no element in common.
bool kpar_views_may_overlap(const kpar_view *a, const kpar_view *b);

// Whether every element of the buffer belongs to the view. External memory may share copies, so is never whole.
bool kpar_view_is_whole(const kpar_view *view);

// Brings the data to a space (NULL or a CPU space: the host), and gives the first element's address there.
// A write leaves that copy the only valid one. On the path of every launch, so cheap when nothing has to move.
static inline bool kpar_view_acquire(const kpar_view *view, kpar_space *space, kpar_access access, void **data,
                                     kpar_error *error) {
  if (access == KPAR_OVERWRITE && !kpar_view_is_whole(view)) access = KPAR_WRITE;
  char *memory = kpar_buffer_acquire(view->buffer, space && space->backend->memory ? space : NULL, access, error);
  if (!memory) return false;
  *data = memory + view->offset;
  return true;
}

// These work where the data is, if it is contiguous, and otherwise on the host. They leave `readonly` to the caller.
bool kpar_view_fill(const kpar_view *view, kpar_scalar value, kpar_error *error);
// The views must agree in type and shape, and may overlap.
bool kpar_view_copy(const kpar_view *to, const kpar_view *from, kpar_error *error);
// The device on which a kernel could make a copy that would otherwise go through the host; or NULL.
kpar_space *kpar_view_strided_device(const kpar_view *to, const kpar_view *from);
// A new contiguous view with the same elements and layout.
bool kpar_view_clone(kpar_view *view, const kpar_view *source, kpar_error *error);
// Copies the view's elements, and nothing between them, from one image of its buffer on the host to another.
void kpar_view_copy_elements(const kpar_view *view, char *to, const char *from);
