// A GPU's allocations. The driver's own make the host wait, so memory that is released is kept for the next request of
// about its size. That needs no wait, since all work on it is in one stream. Start from {0}.
#pragma once

#include "backends/cuda/driver.h"
#include "core/device/backend.h"

enum { KPAR_POOL_CLASSES = 8 * 64 };

typedef struct {
  void *blocks;                                    // all of them, in a tree of <search.h>
  struct kpar_pool_block *idle[KPAR_POOL_CLASSES]; // by class of size, the latest first
  size_t idle_bytes, max_idle_bytes;               // outside the arena
  // One allocation that small blocks are cut from, since Lua's collector lets hundreds of temporaries pile up.
  struct {
    bool is_allowed;
    kpar_cu_address start; // 0 until it is needed
    size_t used, live_blocks;
  } arena;
} kpar_pool;

// These are the operations of kpar_memory.
void *kpar_pool_alloc(kpar_space *space, size_t bytes, kpar_error *error);
void kpar_pool_release(kpar_space *space, void *memory);
void kpar_pool_lend(kpar_space *space, const void *address);
bool kpar_pool_trim(kpar_space *space);
