// Memory that is freed all at once. Start from {0}.
#pragma once

#include <stddef.h>

typedef struct {
  struct kpar_chunk *chunks;
  size_t left; // in the newest chunk
} kpar_arena;

// Zeroed and aligned for any type; NULL when memory runs out.
void *kpar_arena_alloc(kpar_arena *arena, size_t bytes);
void kpar_arena_free(kpar_arena *arena);
