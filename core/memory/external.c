#include "core/memory/external.h"

#include "core/base/list.h"

#include <search.h>
#include <stdlib.h>

enum { ALIGNMENT = 16 }; // an element has the same address in the mirror as at home, modulo this

typedef struct external_buffer {
  kpar_buffer buffer; // first, so that a pointer to it leads here. Its `host` is the lowest address at home
  kpar_view view;
  kpar_external_descriptor descriptor;
  struct kpar_region *region; // NULL once revoked
  bool written;               // in the mirror, since it was last copied home
  KPAR_LIST_LINKS(struct external_buffer);
} external_buffer;

// A range of addresses that covers overlapping buffers. It never shrinks, so only the buffers' own parts may be
// touched.
typedef struct kpar_region {
  uintptr_t begin, end;
  kpar_external_memory *external;
  kpar_space *home, *away; // `away` has the mirror; for both, NULL is the host
  char *mirror;
  bool home_valid, mirror_valid; // at least one is true
  uint64_t writes;               // to any of its buffers
  external_buffer *buffers;
  KPAR_LIST_LINKS(struct kpar_region);
} region;

static region *region_of(const kpar_buffer *buffer) { return ((const external_buffer *)buffer)->region; }

static char *mirrored(const external_buffer *each) {
  const region *r = each->region;
  return r->mirror + ((uintptr_t)each->buffer.host - r->begin) + r->begin % ALIGNMENT;
}

// The gaps between a buffer's elements are the host's own, and may have changed since the mirror was made.
static bool return_elements(const external_buffer *each, char *staged, kpar_error *error) {
  const region *r = each->region;
  char *home = each->buffer.host, *mirror = mirrored(each);
  size_t bytes = each->buffer.bytes;
  if (!kpar_buffer_transfer(r->home ? r->home : r->away, staged, r->home ? home : mirror, bytes, KPAR_TO_HOST, error))
    return false;
  kpar_view_copy_elements(&each->view, r->home ? staged : home, r->home ? mirror : staged);
  return !r->home || kpar_buffer_transfer(r->home, home, staged, bytes, KPAR_TO_DEVICE, error);
}

static bool copy_across(const region *r, char *to, const char *from, size_t bytes, bool homeward, kpar_error *error) {
  bool to_device = homeward == (r->home != NULL);
  return kpar_buffer_transfer(r->home ? r->home : r->away, to, from, bytes, to_device ? KPAR_TO_DEVICE : KPAR_TO_HOST,
                              error);
}

static bool return_buffer(const external_buffer *each, kpar_error *error) {
  if (kpar_view_is_contiguous(&each->view))
    return copy_across(each->region, each->buffer.host, mirrored(each), each->buffer.bytes, true, error);
  char *staged = malloc(each->buffer.bytes);
  bool returned = staged ? return_elements(each, staged, error) : kpar_fail_memory(error);
  free(staged);
  return returned;
}

static bool bring_home(region *r, kpar_error *error) {
  if (r->home_valid) return true;
  for (external_buffer *each = r->buffers; each; each = each->next) {
    if (each->written && !return_buffer(each, error)) return false;
    each->written = false;
  }
  r->home_valid = true;
  return true;
}

static void drop_mirror(region *r) {
  if (r->away)
    r->away->backend->memory->release(r->away, r->mirror);
  else
    free(r->mirror);
  r->mirror = NULL;
  r->away = NULL;
  r->mirror_valid = false;
}

static bool place_mirror(region *r, kpar_space *away, kpar_error *error) {
  if (r->mirror && r->away == away) return true;
  if (r->home && away)
    return kpar_fail(error, "the view wraps memory of '%s', and only a clone of it can go to '%s'", r->home->name,
                     away->name);
  if (!bring_home(r, error)) return false;
  drop_mirror(r);
  size_t bytes = r->end - r->begin + r->begin % ALIGNMENT;
  r->mirror = away ? away->backend->memory->alloc(away, bytes, error) : malloc(bytes);
  if (!r->mirror) return away ? false : kpar_fail_memory(error);
  r->away = away;
  return true;
}

static bool lies_within(const kpar_buffer *inner, const kpar_buffer *outer) {
  return inner->host >= outer->host && inner->host + inner->bytes <= outer->host + outer->bytes;
}

// An array that is wrapped anew for each step has many buffers until the collector runs. It is copied once.
static bool bring_away(region *r, kpar_space *away, kpar_error *error) {
  if (!place_mirror(r, away, error)) return false;
  if (r->mirror_valid) return true;
  const external_buffer *copied = NULL;
  for (const external_buffer *each = r->buffers; each; each = each->next) {
    if (copied && lies_within(&each->buffer, &copied->buffer)) continue;
    if (!copy_across(r, mirrored(each), each->buffer.host, each->buffer.bytes, false, error)) return false;
    copied = each;
  }
  r->mirror_valid = true;
  return true;
}

char *kpar_external_acquire(kpar_buffer *buffer, kpar_space *device, kpar_access access, kpar_error *error) {
  external_buffer *self = (external_buffer *)buffer;
  region *r = self->region;
  if (!r) {
    kpar_error_set(error, KPAR_REVOKED_MESSAGE);
    return NULL;
  }
  bool at_home = device == r->home;
  if (!(at_home ? bring_home(r, error) : bring_away(r, device, error))) return NULL;
  if (access != KPAR_READ) {
    r->writes++;
    r->home_valid = at_home;
    r->mirror_valid = self->written = !at_home;
  }
  return at_home ? buffer->host : mirrored(self);
}

kpar_space *kpar_external_home(const kpar_buffer *buffer) { return ((const external_buffer *)buffer)->descriptor.home; }

uint64_t kpar_external_writes(const kpar_buffer *buffer) {
  return buffer->writes + (buffer->is_revoked ? 0 : region_of(buffer)->writes);
}

bool kpar_external_on_host(const kpar_buffer *buffer) {
  const region *r = region_of(buffer);
  return r && (r->home ? r->mirror_valid : r->home_valid);
}

kpar_space *kpar_external_device(const kpar_buffer *buffer) {
  const region *r = region_of(buffer);
  if (!r) return NULL;
  if (r->home) return r->home_valid ? r->home : NULL;
  return r->mirror_valid ? r->away : NULL;
}

// Regions with one home never overlap, so one that overlaps a range counts as equal to it.
static int compare_regions(const void *first, const void *second) {
  const region *a = first, *b = second;
  if (a->home != b->home) return (uintptr_t)a->home < (uintptr_t)b->home ? -1 : 1;
  return (a->begin >= b->end) - (a->end <= b->begin);
}

static void keep_failure(kpar_external_memory *external, const kpar_error *error) {
  if (!external->failed) external->failure = *error;
  external->failed = true;
}

static void wait_for(kpar_external_memory *external, kpar_space *device) {
  kpar_error error;
  if (device && !device->backend->fence(device, &error)) keep_failure(external, &error);
}

// Makes the home current, for a caller that cannot fail. Waiting first keeps a failed launch from stopping the copy.
static void settle(region *r) {
  kpar_error error;
  if (r->home_valid) return;
  wait_for(r->external, r->away);
  if (bring_home(r, &error)) return;
  keep_failure(r->external, &error);
  r->home_valid = true;
  r->mirror_valid = false;
}

static void remove_region(region *r) {
  tdelete(r, &r->external->regions, compare_regions);
  KPAR_LIST_REMOVE(r);
  drop_mirror(r);
  free(r);
}

static void enter_region(external_buffer *each, region *r) {
  each->region = r;
  KPAR_LIST_ADD(r->buffers, each);
}

// Takes in the other regions that overlap a range beside this one, and grows over them and the range.
static void grow(region *r, uintptr_t begin, uintptr_t end) {
  const region range = {.begin = begin, .end = end, .home = r->home};
  drop_mirror(r);
  for (region **found; (found = tfind(&range, &r->external->regions, compare_regions));) {
    region *other = *found;
    settle(other);
    if (other->begin < begin) begin = other->begin;
    if (other->end > end) end = other->end;
    for (external_buffer *each; (each = other->buffers);) {
      KPAR_LIST_REMOVE(each);
      each->buffer.writes += other->writes - r->writes; // so that its count stays the same
      enter_region(each, r);
    }
    remove_region(other);
  }
  if (begin < r->begin) r->begin = begin;
  if (end > r->end) r->end = end;
}

// The region for a new buffer, whose memory is taken to be current at home.
static region *cover(kpar_external_memory *external, kpar_space *home, uintptr_t begin, uintptr_t end) {
  region *fresh = malloc(sizeof *fresh);
  if (!fresh) return NULL;
  *fresh = (region){begin, end, external, home, .home_valid = true};
  region **node = tsearch(fresh, &external->regions, compare_regions), *r = node ? *node : NULL;
  if (r == fresh)
    KPAR_LIST_ADD(external->listed, r);
  else
    free(fresh);
  if (!r) return NULL;
  settle(r);
  r->mirror_valid = false;
  if (begin < r->begin) grow(r, begin, r->begin);
  if (end > r->end) grow(r, r->end, end);
  return r;
}

bool kpar_external_wrap(kpar_external_memory *external, kpar_view *view, const kpar_external_descriptor *descriptor,
                        kpar_error *error) {
  uintptr_t begin, end;
  kpar_view_span_from(view, descriptor->data, &begin, &end);
  if (begin > (uintptr_t)descriptor->data || end < begin)
    return kpar_fail(error, "the strides lead outside all memory");
  external_buffer *self = calloc(1, sizeof *self);
  region *r = self ? cover(external, descriptor->home, begin, end) : NULL;
  if (!r) {
    free(self);
    return kpar_fail_memory(error);
  }
  view->offset = (int64_t)((uintptr_t)descriptor->data - begin);
  view->buffer = &self->buffer;
  self->buffer = (kpar_buffer){
      .host = (char *)begin, .bytes = end - begin, .quota = descriptor->quota, .is_external = true, .references = 1};
  self->view = *view;
  self->descriptor = *descriptor;
  enter_region(self, r);
  return true;
}

static void leave_region(external_buffer *self) {
  region *r = self->region;
  if (self->written) settle(r);
  wait_for(r->external, r->home);
  KPAR_LIST_REMOVE(self);
  if (!r->buffers) remove_region(r);
  self->region = NULL;
}

static void give_back(external_buffer *self) {
  void (*release)(void *context) = self->descriptor.release;
  self->descriptor.release = NULL;
  if (release) release(self->descriptor.context);
}

void kpar_external_release(kpar_buffer *buffer) {
  external_buffer *self = (external_buffer *)buffer;
  if (self->region) leave_region(self);
  give_back(self);
  free(self);
}

void kpar_external_unpin(kpar_buffer *buffer) {
  if (--buffer->pins == 0 && buffer->is_revoked) give_back((external_buffer *)buffer);
}

static kpar_addresses addresses_of(const kpar_buffer *buffer) {
  return (kpar_addresses){(uintptr_t)buffer->host, (uintptr_t)buffer->host + buffer->bytes};
}

bool kpar_external_meets(const kpar_buffer *buffer, kpar_addresses range) {
  return addresses_of(buffer).begin < range.end && range.begin < addresses_of(buffer).end;
}

kpar_addresses kpar_external_around(const kpar_external_memory *external, const void *address) {
  const kpar_addresses point = {(uintptr_t)address, (uintptr_t)address + 1};
  kpar_addresses around = address ? point : (kpar_addresses){0, UINTPTR_MAX};
  for (const region *r = external->listed; r; r = r->next)
    for (const external_buffer *each = r->buffers; each; each = each->next) {
      if (!kpar_external_meets(&each->buffer, point)) continue;
      kpar_addresses own = addresses_of(&each->buffer);
      if (own.begin < around.begin) around.begin = own.begin;
      if (own.end > around.end) around.end = own.end;
    }
  return around;
}

static void revoke_buffer(external_buffer *self) {
  wait_for(self->region->external, self->region->away); // a copy to the mirror may still be reading the memory
  self->buffer.writes = kpar_external_writes(&self->buffer);
  self->buffer.is_revoked = true;
  leave_region(self);
  if (!self->buffer.pins) give_back(self);
}

static bool report_failure(kpar_external_memory *external, kpar_error *error) {
  if (!external->failed) return true;
  external->failed = false;
  *error = external->failure;
  return false;
}

bool kpar_external_revoke(kpar_external_memory *external, kpar_addresses range, kpar_error *error) {
  for (region *r = external->listed, *next_region; r; r = next_region) {
    next_region = r->next;
    for (external_buffer *each = r->buffers, *next; each; each = next) {
      next = each->next;
      if (kpar_external_meets(&each->buffer, range)) revoke_buffer(each);
    }
  }
  return report_failure(external, error);
}

static bool holds(const region *r, uintptr_t address) {
  if (address < r->begin || address >= r->end) return false;
  for (const external_buffer *each = r->buffers; each; each = each->next)
    if (address - (uintptr_t)each->buffer.host < each->buffer.bytes) return true;
  return false;
}

bool kpar_external_holds(const kpar_external_memory *external, const void *address) {
  for (const region *r = external->listed; r; r = r->next)
    if (holds(r, (uintptr_t)address)) return true;
  return false;
}

static bool visit_regions(kpar_external_memory *external, const void *address, bool (*action)(region *, kpar_error *),
                          kpar_error *error) {
  bool succeeded = true;
  for (region *r = external->listed; r; r = r->next)
    if ((!address || holds(r, (uintptr_t)address)) && !action(r, error)) succeeded = false;
  return succeeded;
}

bool kpar_external_sync(kpar_external_memory *external, const void *address, kpar_error *error) {
  return visit_regions(external, address, bring_home, error) && report_failure(external, error);
}

bool kpar_fail_unsynced(kpar_error *error) {
  return kpar_fail(error, "a script has written this memory in another space: call kpar_sync before changing it");
}

static bool outdate_mirror(region *r, kpar_error *error) {
  if (!r->home_valid) return kpar_fail_unsynced(error);
  r->mirror_valid = false;
  r->writes++;
  return true;
}

bool kpar_external_modified(kpar_external_memory *external, const void *address, kpar_error *error) {
  return visit_regions(external, address, outdate_mirror, error);
}
