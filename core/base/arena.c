#include "core/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 16 << 10 };

struct kpar_chunk {
  struct kpar_chunk *next;
  alignas(max_align_t) char bytes[];
};

void *kpar_arena_alloc(kpar_arena *arena, size_t bytes) {
  bytes += -bytes % alignof(max_align_t);
  if (!arena->chunks || bytes > arena->left) {
    size_t size = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
    struct kpar_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk) return NULL;
    chunk->next = arena->chunks;
    *arena = (kpar_arena){chunk, size};
  }
  arena->left -= bytes;
  return arena->chunks->bytes + arena->left;
}

void kpar_arena_free(kpar_arena *arena) {
  while (arena->chunks) {
    struct kpar_chunk *chunk = arena->chunks;
    arena->chunks = chunk->next;
    free(chunk);
  }
}
