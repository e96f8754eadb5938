// The memory behind views: a host copy, at most one device copy, and which of them are current. The count of references
// is atomic; all else belongs to one thread at a time.
#pragma once

#include "core/device/runtime.h"

#include <stdatomic.h>

typedef enum {
  KPAR_READ,
  KPAR_WRITE,    // may be partial, so it reads too
  KPAR_OVERWRITE // writes everything and reads nothing
} kpar_access;

typedef struct kpar_buffer {
  char *host, *device; // `host` is always there; `device` is NULL or memory of `space`
  kpar_space *space;
  bool host_valid, device_valid; // at least one is true
  bool blank;                    // never written, so all zeros
  bool unclaimed;                // `host` is untouched, and does not count against the host's memory
  bool recycles;                 // its pages are set aside when it goes
  bool is_external;              // external.h keeps its copies, and both are marked invalid here
  bool is_revoked;               // it is external, and the host has taken it back: acquiring it fails
  size_t pins;                   // users of `device` or of external memory outside the runtime, which keep it in place
  uint64_t writes;               // how often it has been acquired for writing
  size_t bytes;
  kpar_quota *quota; // that it counts against, unless it is external, and that copies of it do
  atomic_size_t references;
  void *pages; // what holds `host`, unless that lies in the buffer's own allocation
} kpar_buffer;

// Zero-filled, with one reference. It is left unclaimed if the host has no room, since a device may have.
kpar_buffer *kpar_buffer_create(kpar_quota *quota, size_t bytes, kpar_error *error);
// Makes the host's copy count against its memory, as any use of that copy does.
bool kpar_buffer_claim(kpar_buffer *buffer, kpar_error *error);
// For a new buffer, all of which is about to be written on the host: it may take the pages of an earlier such one.
void kpar_buffer_recycle(kpar_buffer *buffer);
void kpar_buffer_retain(kpar_buffer *buffer);
void kpar_buffer_release(kpar_buffer *buffer);

#define KPAR_REVOKED_MESSAGE "the view's memory has been revoked by the host"

// A count that rises whenever the memory may have been written.
uint64_t kpar_buffer_writes(const kpar_buffer *buffer);

// The space whose device holds current data, or NULL.
kpar_space *kpar_buffer_device(const kpar_buffer *buffer);
bool kpar_buffer_on_host(const kpar_buffer *buffer);

// Gives the address of a copy that is valid, and after a write leaves it the only one.
static inline char *kpar_buffer_use(kpar_buffer *buffer, kpar_space *device, kpar_access access) {
  if (access != KPAR_READ) {
    buffer->host_valid = !device;
    buffer->device_valid = device;
    buffer->blank = false;
    buffer->writes++;
  }
  return device ? buffer->device : buffer->host;
}

// The slow half of kpar_buffer_acquire, for a copy that is stale or missing.
char *kpar_buffer_bring(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error);

// Makes the copy on a device (NULL: the host) valid, and after a write the only valid one. Gives its address, or NULL.
static inline char *kpar_buffer_acquire(kpar_buffer *buffer, kpar_space *device, kpar_access access,
                                        kpar_error *error) {
  bool valid = device ? buffer->device_valid && buffer->space == device : buffer->host_valid && !buffer->unclaimed;
  return valid ? kpar_buffer_use(buffer, device, access) : kpar_buffer_bring(buffer, device, access, error);
}

// A space's `copy`, counted in the runtime's statistics.
bool kpar_buffer_transfer(kpar_space *device, void *to, const void *from, size_t bytes, kpar_direction direction,
                          kpar_error *error);
