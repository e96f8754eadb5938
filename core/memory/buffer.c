#include "core/memory/buffer.h"

#include "core/device/profile.h"
#include "core/memory/external.h"
#include "core/memory/pages.h"

#include <stdlib.h>

enum {
  ALIGNMENT = 64,
  LARGE = 2 << 20,
  // Arrays that start at one offset in their pages compete for the same cache sets when a loop walks them in step.
  // So large buffers take turns among starts that lie a page and nine cache lines apart.
  STAGGER = 4096 + 9 * ALIGNMENT,
  STARTS = 16,
  SLACK = STARTS * STAGGER
};

static kpar_buffer *create_small(size_t bytes) {
  kpar_buffer *buffer = calloc(1, sizeof *buffer + ALIGNMENT + bytes);
  if (!buffer) return NULL;
  char *after = (char *)(buffer + 1);
  buffer->host = after + ALIGNMENT - (uintptr_t)after % ALIGNMENT;
  return buffer;
}

static kpar_buffer *create_large(size_t bytes) {
  static atomic_size_t turn;
  kpar_buffer *buffer = calloc(1, sizeof *buffer);
  if (buffer) buffer->pages = kpar_pages_map(bytes + SLACK);
  if (!buffer || !buffer->pages) {
    free(buffer);
    return NULL;
  }
  buffer->host = (char *)buffer->pages + atomic_fetch_add(&turn, 1) % STARTS * STAGGER;
  buffer->unclaimed = !kpar_pages_claim(bytes);
  return buffer;
}

static bool refuse(size_t bytes, kpar_error *error) {
  return kpar_fail(error, "out of memory: no room for a view of %zu bytes", bytes);
}

bool kpar_buffer_claim(kpar_buffer *buffer, kpar_error *error) {
  if (buffer->unclaimed && !kpar_pages_claim(buffer->bytes)) return refuse(buffer->bytes, error);
  buffer->unclaimed = false;
  return true;
}

static void unclaim(kpar_buffer *buffer) {
  if (!buffer->pages || buffer->unclaimed) return;
  kpar_pages_unclaim(buffer->bytes);
  buffer->unclaimed = true;
}

static bool has_room(const kpar_quota *quota, size_t bytes, kpar_error *error) {
  return !quota->is_capped || bytes == 0 || quota->used + bytes <= quota->cap ||
         kpar_fail(error,
                   "out of memory: a view of %zu bytes would pass the host's cap of %zu, of which %zu are in use",
                   bytes, quota->cap, quota->used);
}

kpar_buffer *kpar_buffer_create(kpar_quota *quota, size_t bytes, kpar_error *error) {
  if (!has_room(quota, bytes, error)) return NULL;
  kpar_buffer *buffer = bytes < LARGE ? create_small(bytes) : create_large(bytes);
  if (!buffer) {
    refuse(bytes, error);
    return NULL;
  }
  buffer->bytes = bytes;
  buffer->quota = quota;
  quota->used += bytes;
  buffer->host_valid = buffer->blank = true;
  atomic_init(&buffer->references, 1);
  return buffer;
}

void kpar_buffer_recycle(kpar_buffer *buffer) {
  buffer->recycles = buffer->pages;
  char *spare = buffer->recycles ? kpar_pages_take_spare(buffer->bytes + SLACK) : NULL;
  if (!spare) return;
  buffer->host = spare + (buffer->host - (char *)buffer->pages);
  kpar_pages_unmap(buffer->pages, buffer->bytes + SLACK);
  buffer->pages = spare;
  buffer->blank = false;
}

static void leave_device(kpar_buffer *buffer) {
  if (buffer->device) buffer->space->backend->memory->release(buffer->space, buffer->device);
  buffer->device = NULL;
  buffer->space = NULL;
  buffer->device_valid = false;
}

void kpar_buffer_retain(kpar_buffer *buffer) { atomic_fetch_add(&buffer->references, 1); }

void kpar_buffer_release(kpar_buffer *buffer) {
  if (atomic_fetch_sub(&buffer->references, 1) > 1) return;
  if (buffer->is_external) {
    kpar_external_release(buffer);
    return;
  }
  buffer->quota->used -= buffer->bytes;
  leave_device(buffer);
  unclaim(buffer);
  if (buffer->pages) (buffer->recycles ? kpar_pages_set_aside : kpar_pages_unmap)(buffer->pages, buffer->bytes + SLACK);
  free(buffer);
}

uint64_t kpar_buffer_writes(const kpar_buffer *buffer) {
  return buffer->is_external ? kpar_external_writes(buffer) : buffer->writes;
}

kpar_space *kpar_buffer_device(const kpar_buffer *buffer) {
  if (buffer->is_external) return kpar_external_device(buffer);
  return buffer->device_valid ? buffer->space : NULL;
}

bool kpar_buffer_on_host(const kpar_buffer *buffer) {
  return buffer->is_external ? kpar_external_on_host(buffer) : buffer->host_valid;
}

static bool copy(kpar_space *device, void *to, const void *from, size_t bytes, kpar_direction direction,
                 kpar_error *error) {
  kpar_span span;
  bool is_profiled = device->runtime->profile && direction != KPAR_ON_DEVICE;
  if (is_profiled && !kpar_span_begin_move(&span, device, direction, error)) return false;
  bool copied = device->backend->memory->copy(device, to, from, bytes, direction, error);
  span.bytes = copied ? (int64_t)bytes : 0;
  if (is_profiled) kpar_span_end(&span);
  return copied;
}

bool kpar_buffer_transfer(kpar_space *device, void *to, const void *from, size_t bytes, kpar_direction direction,
                          kpar_error *error) {
  if (bytes > 0 && !copy(device, to, from, bytes, direction, error)) return false;
  if (direction != KPAR_ON_DEVICE) device->runtime->stats.bytes_moved += (int64_t)bytes;
  return true;
}

static bool download(kpar_buffer *buffer, kpar_error *error) {
  if (!buffer->host_valid && kpar_buffer_claim(buffer, error))
    buffer->host_valid =
        kpar_buffer_transfer(buffer->space, buffer->host, buffer->device, buffer->bytes, KPAR_TO_HOST, error);
  return buffer->host_valid;
}

static bool upload(kpar_buffer *buffer, kpar_error *error) {
  kpar_space *device = buffer->space;
  if (buffer->blank && buffer->bytes > 0)
    return device->backend->memory->fill(device, buffer->device, KPAR_U8, (kpar_value){.u64 = 0}, buffer->bytes, error);
  return kpar_buffer_transfer(device, buffer->device, buffer->host, buffer->bytes, KPAR_TO_DEVICE, error);
}

// Gives up the memory on any other device, but only once nothing can fail.
static bool enter_device(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error) {
  if (buffer->pins > 0)
    return kpar_fail(error, "the view cannot leave '%s' while a DLPack tensor shares it there", buffer->space->name);
  if (access != KPAR_OVERWRITE && !download(buffer, error)) return false;
  char *memory = device->backend->memory->alloc(device, buffer->bytes > 0 ? buffer->bytes : 1, error);
  if (!memory) return false;
  leave_device(buffer);
  buffer->device = memory;
  buffer->space = device;
  if (buffer->blank) unclaim(buffer);
  return true;
}

static bool validate(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error) {
  if (!device) return kpar_buffer_claim(buffer, error) && (access == KPAR_OVERWRITE || download(buffer, error));
  if (buffer->space != device && !enter_device(buffer, device, access, error)) return false;
  buffer->device_valid = access == KPAR_OVERWRITE || upload(buffer, error);
  return buffer->device_valid;
}

char *kpar_buffer_bring(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error) {
  if (buffer->is_external) return kpar_external_acquire(buffer, device, access, error);
  return validate(buffer, device, access, error) ? kpar_buffer_use(buffer, device, access) : NULL;
}
