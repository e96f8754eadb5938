// The simulated GPU's memory: poisoned allocations, and which one holds an address. Start from {.capacity = bytes}.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Every byte of memory that nothing has written: NaN as a float, -1 as an integer.
enum { KPAR_SIM_POISON = 0xff };

typedef struct {
  const void *start;
  size_t bytes;
} kpar_sim_range;

typedef struct {
  kpar_sim_range usable; // all of it, until it is resized
  size_t bytes;
  bool is_pinned; // the host's memory, which the GPU can reach
  bool is_part;   // cut from the allocation before it
} kpar_sim_allocation;

typedef struct {
  size_t capacity, used;
  kpar_sim_allocation *allocations; // by address
  size_t count, room;
  kpar_sim_range recent[256]; // by bits of the address, to spare most accesses the search
} kpar_sim_heap;

static inline bool kpar_sim_range_holds(kpar_sim_range range, const void *address, size_t bytes) {
  size_t offset = (uintptr_t)address - (uintptr_t)range.start;
  return offset <= range.bytes && bytes <= range.bytes - offset;
}

// Only pinned memory is poisoned now, and the rest when it is resized.
void *kpar_sim_heap_alloc(kpar_sim_heap *heap, size_t bytes, bool is_pinned);
// Leaves only the first bytes of an allocation usable, and poisons them. An address past those of an allocation starts
// a part of it, which counts as one itself. False if there are too many.
bool kpar_sim_heap_resize(kpar_sim_heap *heap, void *memory, size_t bytes);
bool kpar_sim_heap_is_pinned(const kpar_sim_heap *heap, const void *address);
bool kpar_sim_heap_free(kpar_sim_heap *heap, void *memory);
void kpar_sim_heap_close(kpar_sim_heap *heap);

// The usable part of the allocation that the address is in or just beside, or an empty range.
kpar_sim_range kpar_sim_heap_find(const kpar_sim_heap *heap, const void *address);

static inline bool kpar_sim_heap_holds(kpar_sim_heap *heap, const void *address, size_t bytes) {
  kpar_sim_range *recent = &heap->recent[(uint64_t)((uintptr_t)address >> 12) * 0x9e3779b97f4a7c15U >> 56];
  if (kpar_sim_range_holds(*recent, address, bytes)) return true;
  *recent = kpar_sim_heap_find(heap, address);
  return kpar_sim_range_holds(*recent, address, bytes);
}
