// Filling and copying views, on the host or where their data lives.
#include "core/memory/view.h"

#include <stdlib.h>
#include <string.h>

enum { STRIP = 32, FILL_BLOCK = 16 << 10 };

// One loop of a copy. The steps are in bytes.
typedef struct {
  int64_t count, to, from;
} loop;

// Inlined with a constant size, so that each element is one move.
static inline void copy_elements(char *to, const char *from, loop row, size_t size) {
  for (int64_t i = 0; i < row.count; i++) memcpy(to + i * row.to, from + i * row.from, size);
}

static void copy_row(char *to, const char *from, loop row, size_t size) {
  if (row.to == (int64_t)size && row.from == row.to) {
    memcpy(to, from, (size_t)row.count * size);
    return;
  }
  switch (size) {
  case 1: copy_elements(to, from, row, 1); break;
  case 2: copy_elements(to, from, row, 2); break;
  case 4: copy_elements(to, from, row, 4); break;
  case 8: copy_elements(to, from, row, 8); break;
  default: copy_elements(to, from, row, 16); break;
  }
}

// The innermost loop comes first.
static void copy_loops(char *to, const char *from, const loop *loops, int depth, size_t size) {
  loop outer = loops[depth - 1];
  if (depth == 1)
    copy_row(to, from, outer, size);
  else
    for (int64_t i = 0; i < outer.count; i++)
      copy_loops(to + i * outer.to, from + i * outer.from, loops, depth - 1, size);
}

// Walks in the destination's order. A transposition goes in strips, to use the source's cache lines while they last.
static void copy_strided(const kpar_view *view, char *to, const char *from, const int64_t *from_stride) {
  int64_t size = (int64_t)kpar_type_size(view->type);
  loop loops[KPAR_MAX_RANK] = {{.count = 1}};
  int depth = 0;
  for (int n = 0; n < view->rank; n++) {
    int d = view->layout == KPAR_LAYOUT_LEFT ? n : view->rank - 1 - n;
    if (view->extent[d] > 1) loops[depth++] = (loop){view->extent[d], view->stride[d] * size, from_stride[d] * size};
  }
  if (depth == 0) depth = 1;
  loop row = loops[0];
  int64_t strip = llabs(loops[depth - 1].from) < llabs(row.from) ? STRIP : row.count;
  for (int64_t i = 0; i < row.count; i += strip) {
    loops[0].count = strip < row.count - i ? strip : row.count - i;
    copy_loops(to + i * row.to, from + i * row.from, loops, depth, (size_t)size);
  }
}

void kpar_view_copy_elements(const kpar_view *view, char *to, const char *from) {
  copy_strided(view, to + view->offset, from + view->offset, view->stride);
}

static void fill_block(char *to, size_t bytes, const kpar_scalar *value, size_t size) {
  memcpy(to, value, size);
  for (size_t done = size, step; done < bytes; done += step) {
    step = done < FILL_BLOCK ? done : FILL_BLOCK;
    memcpy(to + done, to, step < bytes - done ? step : bytes - done);
  }
}

// A device fills with at most 8 bytes, so a wider element is sent once, and the filled part doubled.
static bool fill_device(kpar_space *device, char *to, kpar_type type, kpar_scalar value, size_t count,
                        kpar_error *error) {
  const kpar_memory *memory = device->backend->memory;
  if (kpar_type_slots(type) == 1) return memory->fill(device, to, type, value.slots[0], count, error);
  if (!memory->fill(device, to, KPAR_U64, value.slots[0], 2 * count, error)) return false;
  if (value.words[0] == value.words[1]) return true;
  bool filled = memory->fill(device, to + sizeof(kpar_value), KPAR_U64, value.slots[1], 1, error);
  for (size_t done = sizeof value, bytes = count * done; filled && done < bytes; done *= 2)
    filled = memory->copy(device, to + done, to, done < bytes - done ? done : bytes - done, KPAR_ON_DEVICE, error);
  return filled;
}

bool kpar_view_fill(const kpar_view *view, kpar_scalar value, kpar_error *error) {
  size_t size = kpar_type_size(view->type), count = (size_t)kpar_view_count(view);
  bool zero = memcmp(&value, &(kpar_scalar){0}, size) == 0, contiguous = kpar_view_is_contiguous(view);
  if (count == 0 || (zero && view->buffer->blank)) return true;
  kpar_space *device = contiguous ? kpar_buffer_device(view->buffer) : NULL;
  void *data;
  if (!kpar_view_acquire(view, device, KPAR_OVERWRITE, &data, error)) return false;
  if (device) return fill_device(device, data, view->type, value, count, error);
  if (contiguous)
    fill_block(data, count * size, &value, size);
  else
    copy_strided(view, data, (const char *)&value, (int64_t[KPAR_MAX_RANK]){0});
  return true;
}

// The device (NULL: the host) that receives a block: where the destination lives, or else where the source does if the
// destination has no data to take there.
static kpar_space *receiver(const kpar_view *to, const kpar_view *from) {
  kpar_space *device = kpar_buffer_device(to->buffer);
  if (!device && (to->buffer->blank || kpar_view_is_whole(to))) return kpar_buffer_device(from->buffer);
  return device;
}

static kpar_space *sender(const kpar_view *from, kpar_space *to_device) {
  kpar_space *device = kpar_buffer_device(from->buffer);
  if (to_device) return device == to_device ? device : NULL;
  return kpar_buffer_on_host(from->buffer) ? NULL : device;
}

static bool same_order(const kpar_view *to, const kpar_view *from) {
  for (int d = 0; d < to->rank; d++)
    if (to->extent[d] > 1 && to->stride[d] != from->stride[d]) return false;
  return true;
}

static bool is_block(const kpar_view *to, const kpar_view *from) {
  return kpar_view_is_contiguous(to) && same_order(to, from);
}

kpar_space *kpar_view_strided_device(const kpar_view *to, const kpar_view *from) {
  kpar_space *device = receiver(to, from);
  for (int d = 0; d < to->rank; d++)
    if (to->extent[d] == 0 || (to->extent[d] > 1 && to->stride[d] == 0)) return NULL;
  return device == kpar_buffer_device(from->buffer) && !is_block(to, from) ? device : NULL;
}

static bool copy_apart(const kpar_view *to, const kpar_view *from, kpar_error *error) {
  bool block = is_block(to, from);
  kpar_space *to_device = block ? receiver(to, from) : NULL, *from_device = block ? sender(from, to_device) : NULL;
  void *target, *source;
  if (!kpar_view_acquire(from, from_device, KPAR_READ, &source, error)) return false;
  if (!kpar_view_acquire(to, to_device, KPAR_OVERWRITE, &target, error)) return false;
  size_t bytes = kpar_view_bytes(to);
  if (to_device)
    return kpar_buffer_transfer(to_device, target, source, bytes, from_device ? KPAR_ON_DEVICE : KPAR_TO_DEVICE, error);
  if (from_device) return kpar_buffer_transfer(from_device, target, source, bytes, KPAR_TO_HOST, error);
  if (block)
    memcpy(target, source, bytes);
  else
    copy_strided(to, target, source, from->stride);
  return true;
}

bool kpar_view_clone(kpar_view *view, const kpar_view *source, kpar_error *error) {
  if (!kpar_view_create(view, source->buffer->quota, source->type, source->rank, source->extent, source->layout, error))
    return false;
  if (source->buffer->blank || kpar_view_count(view) == 0 || copy_apart(view, source, error)) return true;
  kpar_view_release(view);
  return false;
}

static bool overlap(const kpar_view *to, const kpar_view *from) {
  uintptr_t to_begin, to_end, from_begin, from_end;
  kpar_view_span(to, &to_begin, &to_end);
  kpar_view_span(from, &from_begin, &from_end);
  return to_begin < from_end && from_begin < to_end;
}

bool kpar_view_copy(const kpar_view *to, const kpar_view *from, kpar_error *error) {
  if (to->type != from->type || to->rank != from->rank ||
      memcmp(to->extent, from->extent, (size_t)to->rank * sizeof *to->extent) != 0)
    return kpar_fail(error, "cannot copy a view of %s %s to one of %s %s: they need the same type and shape",
                     kpar_type_name(from->type), kpar_shape_describe(from->rank, from->extent).text,
                     kpar_type_name(to->type), kpar_shape_describe(to->rank, to->extent).text);
  if (from->buffer->blank || kpar_view_count(to) == 0) return kpar_view_fill(to, (kpar_scalar){0}, error);
  if (!overlap(to, from)) return copy_apart(to, from, error);
  kpar_view staged;
  bool copied = kpar_view_clone(&staged, from, error) && copy_apart(to, &staged, error);
  kpar_view_release(&staged);
  return copied;
}
