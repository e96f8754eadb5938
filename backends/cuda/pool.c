#include "backends/cuda/pool.h"

#include "backends/cuda/context.h"
#include "core/base/integer.h"
#include "core/jit/store.h"

#include <search.h>
#include <stdlib.h>

// Sizes are rounded up by at most an eighth, or to the least step.
enum { LEAST_STEP_BITS = 9, CLASS_BITS = 3, NOT_KEPT = 0 };
// The arena holds twice the views that bring on a collection. A gap keeps a small overrun out of the next block.
enum { ARENA_BYTES = 64 << 20, SMALL_BYTES = 2 << 20, GAP_BYTES = 512 };

typedef struct kpar_pool_block {
  kpar_cu_address start;
  size_t bytes;
  int size_class;
  bool is_lent, in_arena;
  struct kpar_pool_block *next; // while it is idle
} block;

static block block_for(const kpar_pool *pool, size_t bytes) {
  if (bytes > pool->max_idle_bytes) return (block){.bytes = bytes};
  int shift = (int)kpar_max(LEAST_STEP_BITS, 63 - __builtin_clzll((bytes - 1) | 1) - CLASS_BITS);
  size_t steps = ((bytes - 1) >> shift) + 1;
  if (steps << shift > pool->max_idle_bytes) return (block){.bytes = bytes};
  return (block){.bytes = steps << shift, .size_class = ((shift - LEAST_STEP_BITS) << CLASS_BITS) + (int)steps};
}

// Blocks never overlap, so one that holds an address counts as equal to it.
static int compare_blocks(const void *first, const void *second) {
  const block *a = first, *b = second;
  return (a->start >= b->start + b->bytes) - (a->start + a->bytes <= b->start);
}

static block *block_holding(kpar_pool *pool, const void *address) {
  block **found = tfind(&(block){.start = kpar_cu_address_of(address), .bytes = 1}, &pool->blocks, compare_blocks);
  return found ? *found : NULL;
}

static void mark_used(kpar_gpu *gpu, const block *b, size_t bytes) {
  if (gpu->simulator) gpu->simulator->resize(gpu->context, gpu->device.space.stream, b->start, bytes);
}

// Takes a list. In a context that cannot be entered, only the records can be freed.
static void give_back(kpar_gpu *gpu, block *blocks) {
  bool entered = kpar_context_enter_idle(gpu);
  for (block *each; (each = blocks);) {
    blocks = each->next;
    if (entered && !each->in_arena) gpu->driver.memory_free(each->start);
    tdelete(each, &gpu->pool.blocks, compare_blocks);
    free(each);
  }
  if (entered) kpar_context_leave(gpu);
}

// Moves a list's blocks to another, but for those of the arena unless they are wanted too.
static void gather(block **from, block **to, bool takes_arena) {
  for (block *each; (each = *from);) {
    if (each->in_arena && !takes_arena) {
      from = &each->next;
      continue;
    }
    *from = each->next;
    each->next = *to;
    *to = each;
  }
}

static void close_arena(kpar_gpu *gpu) {
  if (kpar_context_enter_idle(gpu)) {
    gpu->driver.memory_free(gpu->pool.arena.start);
    kpar_context_leave(gpu);
  }
  gpu->pool.arena.start = gpu->pool.arena.used = 0;
}

bool kpar_pool_trim(kpar_space *space) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  kpar_pool *pool = &gpu->pool;
  bool is_arena_idle = pool->arena.start && !pool->arena.live_blocks;
  if (!pool->idle_bytes && !is_arena_idle) return false;
  block *blocks = NULL;
  for (int c = 0; c < KPAR_POOL_CLASSES; c++) gather(&pool->idle[c], &blocks, is_arena_idle);
  give_back(gpu, blocks);
  if (is_arena_idle) close_arena(gpu);
  pool->idle_bytes = 0;
  return true;
}

static bool read_limit(kpar_gpu *gpu, kpar_error *error) {
  const char *setting = gpu->device.space.runtime->settings[KPAR_SETTING_GPU_POOL];
  uint64_t bytes = gpu->device.memory_bytes / 4;
  if (setting && !kpar_store_parse_cap(setting, &bytes, error))
    return kpar_fail(error, "KPAR_GPU_POOL must be a size such as 500M or 0, not '%s'", setting);
  gpu->pool.arena.is_allowed = bytes / 4 >= ARENA_BYTES;
  gpu->pool.max_idle_bytes = gpu->pool.arena.is_allowed ? bytes - ARENA_BYTES : bytes;
  return true;
}

static bool ask_driver(kpar_gpu *gpu, block *b, kpar_error *error) {
  if (!kpar_context_enter(gpu, error)) return false;
  size_t available = 0, total = 0;
  kpar_cu_result result = gpu->driver.memory_alloc(&b->start, b->bytes);
  if (result == KPAR_CUDA_ERROR_OUT_OF_MEMORY && !gpu->driver.memory_info(&available, &total))
    kpar_error_set(error, "out of memory on '%s': %zu bytes are needed, and %zu of %zu are free",
                   gpu->device.space.name, b->bytes, available, total);
  else
    kpar_context_check(gpu, result, "allocate GPU memory", error);
  kpar_context_leave(gpu);
  gpu->device.space.runtime->stats.device_allocations += !result;
  return !result;
}

static bool cut_from_arena(kpar_gpu *gpu, block *b) {
  kpar_pool *pool = &gpu->pool;
  block whole = {.start = pool->arena.start, .bytes = ARENA_BYTES};
  kpar_error ignored;
  if (!pool->arena.is_allowed || b->bytes > SMALL_BYTES || pool->arena.used + b->bytes > ARENA_BYTES ||
      (!whole.start && !ask_driver(gpu, &whole, &ignored)))
    return false;
  pool->arena.start = whole.start;
  b->start = whole.start + pool->arena.used;
  b->in_arena = true;
  pool->arena.used += b->bytes + GAP_BYTES;
  return true;
}

// When memory is short, the idle blocks go, and so does the rounding.
static bool find_room(kpar_gpu *gpu, block *b, size_t bytes, kpar_error *error) {
  *b = block_for(&gpu->pool, bytes);
  if (cut_from_arena(gpu, b) || ask_driver(gpu, b, error)) return true;
  kpar_pool_trim(&gpu->device.space);
  if (b->bytes != bytes) *b = (block){.bytes = bytes};
  return ask_driver(gpu, b, error);
}

static block *new_block(kpar_gpu *gpu, size_t bytes, kpar_error *error) {
  block *b = malloc(sizeof *b);
  if (!b) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  if (!read_limit(gpu, error) || !find_room(gpu, b, bytes, error)) {
    free(b);
    return NULL;
  }
  if (tsearch(b, &gpu->pool.blocks, compare_blocks)) return b;
  give_back(gpu, b);
  kpar_error_set(error, "out of memory");
  return NULL;
}

void *kpar_pool_alloc(kpar_space *space, size_t bytes, kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (!bytes) bytes = 1;
  block **idle = &gpu->pool.idle[block_for(&gpu->pool, bytes).size_class], *b = *idle;
  if (b) {
    *idle = b->next;
    b->next = NULL;
    if (!b->in_arena) gpu->pool.idle_bytes -= b->bytes;
  } else if (!(b = new_block(gpu, bytes, error))) {
    return NULL;
  }
  gpu->pool.arena.live_blocks += b->in_arena;
  mark_used(gpu, b, bytes);
  return kpar_cu_pointer(b->start);
}

void kpar_pool_lend(kpar_space *space, const void *address) {
  block *b = block_holding(&kpar_gpu_of(space)->pool, address);
  if (b) b->is_lent = true;
}

// A borrower may let go while its own kernels, in streams that we do not know, still use the memory.
static bool take_back(kpar_gpu *gpu, block *b) {
  kpar_error ignored;
  if (!b->is_lent) return true;
  if (!kpar_context_enter(gpu, &ignored)) return false;
  b->is_lent = gpu->driver.context_synchronize() != KPAR_CUDA_SUCCESS;
  kpar_context_leave(gpu);
  return !b->is_lent;
}

// A full pool starts afresh, so that sizes which are no longer asked for do not keep out those that are.
void kpar_pool_release(kpar_space *space, void *memory) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  kpar_pool *pool = &gpu->pool;
  block *b = block_holding(pool, memory);
  if (!b) return;
  pool->arena.live_blocks -= b->in_arena;
  if (!take_back(gpu, b) || b->size_class == NOT_KEPT || b->bytes > pool->max_idle_bytes) {
    give_back(gpu, b);
    return;
  }
  if (!b->in_arena && pool->idle_bytes + b->bytes > pool->max_idle_bytes) kpar_pool_trim(space);
  mark_used(gpu, b, 0);
  b->next = pool->idle[b->size_class];
  pool->idle[b->size_class] = b;
  if (!b->in_arena) pool->idle_bytes += b->bytes;
}
