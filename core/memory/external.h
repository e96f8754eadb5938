// External memory: the host program's own, behind views. It stays at home, on the host or a device; another space uses
// a mirror, and only the elements of written buffers are copied back. Buffers that overlap share one mirror.
#pragma once

#include "core/memory/view.h"

// One runtime's external buffers. Start from {0}; it holds nothing once they have all been released.
typedef struct {
  void *regions;              // a tree of <search.h>
  struct kpar_region *listed; // the same regions
  bool failed; // a copy home failed where nobody could be told, and kpar_external_sync has yet to report it
  kpar_error failure;
} kpar_external_memory;

typedef struct {
  void *data;
  kpar_space *home; // NULL: the host
  void (*release)(void *context);
  void *context;
  kpar_quota *quota; // for its clones
} kpar_external_descriptor;

// Gives the memory to a view that has a shape, some elements and no buffer. On failure `release` is not called.
bool kpar_external_wrap(kpar_external_memory *external, kpar_view *view, const kpar_external_descriptor *descriptor,
                        kpar_error *error);

// Whether an address lies between the first and the last byte of some external buffer.
bool kpar_external_holds(const kpar_external_memory *external, const void *address);
// These act on the external buffers around an address, or with NULL on all.
bool kpar_external_sync(kpar_external_memory *external, const void *address, kpar_error *error);
bool kpar_external_modified(kpar_external_memory *external, const void *address, kpar_error *error);

typedef struct {
  uintptr_t begin, end;
} kpar_addresses;

// The address and all of the external buffers around it; for NULL, every address.
kpar_addresses kpar_external_around(const kpar_external_memory *external, const void *address);
// Brings the buffers that meet the range home, lets go of their memory for good, and calls the `release` of those that
// are not pinned. All this happens even if it reports that a launch or a copy failed.
bool kpar_external_revoke(kpar_external_memory *external, kpar_addresses range, kpar_error *error);

// For a buffer that `is_external`.
kpar_space *kpar_external_home(const kpar_buffer *buffer);
uint64_t kpar_external_writes(const kpar_buffer *buffer);
bool kpar_external_on_host(const kpar_buffer *buffer);
kpar_space *kpar_external_device(const kpar_buffer *buffer);
char *kpar_external_acquire(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error);
bool kpar_external_meets(const kpar_buffer *buffer, kpar_addresses range);
void kpar_external_unpin(kpar_buffer *buffer);
void kpar_external_release(kpar_buffer *buffer);

// The refusal when the host has written memory whose newest data was elsewhere.
bool kpar_fail_unsynced(kpar_error *error);
