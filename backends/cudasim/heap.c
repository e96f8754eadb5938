#include "backends/cudasim/heap.h"

#include <stdlib.h>
#include <string.h>

// A GPU's alignment, and the gap on each side that keeps a small overrun out of the next allocation.
enum { MARGIN = 256 };
// The pool cuts fewer. They have their room in advance, since a block would be left unusable if a cut failed.
enum { MAX_PARTS = 1 << 17 };

// How many allocations have their margin start at or before the address.
static size_t rank(const kpar_sim_heap *heap, const void *address) {
  size_t low = 0, high = heap->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((uintptr_t)heap->allocations[middle].usable.start - MARGIN <= (uintptr_t)address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static kpar_sim_allocation *around(const kpar_sim_heap *heap, const void *address) {
  size_t before = rank(heap, address);
  kpar_sim_allocation *found = before ? &heap->allocations[before - 1] : NULL;
  return found && (uintptr_t)address < (uintptr_t)found->usable.start + found->bytes + MARGIN ? found : NULL;
}

kpar_sim_range kpar_sim_heap_find(const kpar_sim_heap *heap, const void *address) {
  const kpar_sim_allocation *found = around(heap, address);
  return found ? found->usable : (kpar_sim_range){0};
}

bool kpar_sim_heap_is_pinned(const kpar_sim_heap *heap, const void *address) {
  const kpar_sim_allocation *found = around(heap, address);
  return found && found->is_pinned && kpar_sim_range_holds(found->usable, address, 1);
}

static bool make_room(kpar_sim_heap *heap) {
  if (heap->count + MAX_PARTS < heap->room) return true;
  size_t room = 2 * heap->count + MAX_PARTS + 16;
  kpar_sim_allocation *allocations = realloc(heap->allocations, room * sizeof *allocations);
  if (!allocations) return false;
  heap->allocations = allocations;
  heap->room = room;
  return true;
}

static kpar_sim_allocation *insert(kpar_sim_heap *heap, kpar_sim_allocation allocation) {
  size_t at = rank(heap, allocation.usable.start);
  memmove(heap->allocations + at + 1, heap->allocations + at, (heap->count++ - at) * sizeof allocation);
  heap->allocations[at] = allocation;
  return &heap->allocations[at];
}

void *kpar_sim_heap_alloc(kpar_sim_heap *heap, size_t bytes, bool is_pinned) {
  if (bytes > heap->capacity - heap->used || !make_room(heap)) return NULL;
  char *block = aligned_alloc(MARGIN, (bytes / MARGIN + 3) * MARGIN);
  if (!block) return NULL;
  if (is_pinned) memset(block + MARGIN, KPAR_SIM_POISON, bytes);
  insert(heap, (kpar_sim_allocation){{block + MARGIN, bytes}, bytes, .is_pinned = is_pinned});
  heap->used += bytes;
  return block + MARGIN;
}

bool kpar_sim_heap_resize(kpar_sim_heap *heap, void *memory, size_t bytes) {
  const kpar_sim_allocation *whole = around(heap, memory);
  if (!whole || whole->is_pinned ||
      !kpar_sim_range_holds((kpar_sim_range){whole->usable.start, whole->bytes}, memory, bytes))
    return true;
  size_t offset = (uintptr_t)memory - (uintptr_t)whole->usable.start, rest = whole->bytes - offset;
  if (offset && offset < whole->usable.bytes + MARGIN) return true;
  if (offset && heap->count == heap->room) return false;
  kpar_sim_allocation *found = around(heap, memory);
  if (offset) {
    found->bytes = offset;
    found = insert(heap, (kpar_sim_allocation){{memory, 0}, rest, .is_part = true});
  }
  found->usable.bytes = bytes;
  memset(memory, KPAR_SIM_POISON, bytes);
  memset(heap->recent, 0, sizeof heap->recent);
  return true;
}

bool kpar_sim_heap_free(kpar_sim_heap *heap, void *memory) {
  kpar_sim_allocation *first = around(heap, memory), *after = first;
  if (!first || first->usable.start != memory || first->is_part) return false;
  const kpar_sim_allocation *end = heap->allocations + heap->count;
  do heap->used -= after++->bytes;
  while (after < end && after->is_part);
  memmove(first, after, (size_t)(end - after) * sizeof *first);
  heap->count -= (size_t)(after - first);
  memset(heap->recent, 0, sizeof heap->recent);
  free((char *)memory - MARGIN);
  return true;
}

void kpar_sim_heap_close(kpar_sim_heap *heap) {
  for (size_t r = 0; r < heap->count; r++)
    if (!heap->allocations[r].is_part) free((char *)heap->allocations[r].usable.start - MARGIN);
  free(heap->allocations);
}
