// Divides a launch into tiles and blocks. The number of threads, the schedule and the chunk have no say in it.
#include "backends/cpu/cpu.h"

enum {
  USUAL_BLOCKS = 512,
  MAX_BLOCKS = 4096, // for long launches, so that they divide evenly among many threads
  LIGHT_BLOCK = 1024,
  MATH_BLOCK = 256,
  SQUARE_SIDE = 32,
  LONG_BLOCK = 32768,
  SCAN_BLOCK = 8192, // stays in cache between a scan's two passes
  MAX_IN_TILE = 1024 // minimum blocks; an interrupt is noticed between tiles
};

int64_t kpar_cpu_min_block(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  int64_t min = traits & KPAR_TRAIT_LOOPS                         ? 1
                : traits & (KPAR_TRAIT_MATH | KPAR_TRAIT_LIBRARY) ? MATH_BLOCK
                                                                  : LIGHT_BLOCK;
  // Each block clears and joins its own arrays.
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next)
    if (min > 1) min = kpar_max(min, 16 * reduction->length);
  return min;
}

static int64_t block_size(const kpar_cpu_program *program, const kpar_job *job) {
  int64_t size = kpar_max(program->min_block, kpar_divide_up(job->count, USUAL_BLOCKS));
  if (job->plan->kind == KPAR_LAUNCH_SCAN) return kpar_min(4 * size, SCAN_BLOCK);
  if (size > LONG_BLOCK && program->result_bytes <= 64)
    size = kpar_max(LONG_BLOCK, kpar_divide_up(job->count, MAX_BLOCKS));
  return size >= 256 ? kpar_round_up(size, 64) : size >= 8 ? kpar_round_up(size, 8) : size; // whole vectors
}

static int64_t extent_of(const kpar_tiling *tiling, int d) { return tiling->whole.hi[d] - tiling->whole.lo[d]; }

// Grows a tile to about `volume` iterations, from its innermost dimension out. Returns what it then holds.
static int64_t grow_tile(kpar_tiling *tiling, int64_t volume) {
  int64_t held = 1;
  for (int d = 0; d < tiling->rank; d++) held *= tiling->tile[d];
  for (int n = 0; n < tiling->rank && 2 * held <= volume; n++) {
    int d = tiling->order[n];
    held /= tiling->tile[d];
    tiling->tile[d] = kpar_min(extent_of(tiling, d), volume / held);
    held *= tiling->tile[d];
  }
  return held;
}

// Where a view is crossed, as in a transposition, a square tile uses all of each cache line that it loads.
static bool choose_square(kpar_tiling *tiling, const kpar_plan *plan) {
  int inner = tiling->order[0];
  if (!plan->crossed_by[inner] || tiling->rank == 1) return false;
  for (int d = 0; d < tiling->rank; d++)
    if (d == inner || plan->crossed_by[inner] & 1U << d) tiling->tile[d] = kpar_min(SQUARE_SIDE, extent_of(tiling, d));
  return true;
}

void kpar_tiling_make(kpar_tiling *tiling, const kpar_cpu_program *program, const kpar_job *job) {
  const kpar_plan *plan = job->plan;
  bool is_tiled = false;
  tiling->rank = plan->rank;
  for (int d = 0; d < plan->rank; d++) {
    const kpar_value *slots = job->slots + (ptrdiff_t)d * KPAR_DIMENSION_SLOTS;
    tiling->whole.lo[d] = slots[KPAR_SLOT_LO].i64;
    tiling->whole.hi[d] = slots[KPAR_SLOT_HI].i64;
    tiling->order[d] = kpar_plan_dimension(plan, plan->rank - 1 - d);
    tiling->tile[d] = kpar_max(1, kpar_min(slots[KPAR_SLOT_TILE].i64, extent_of(tiling, d)));
    is_tiled |= slots[KPAR_SLOT_TILE].i64 > 0;
  }
  if (!is_tiled && !(plan->root.effects.traits & KPAR_TRAIT_LOOPS)) is_tiled = choose_square(tiling, plan);
  int64_t block = block_size(program, job);
  int64_t wanted = is_tiled ? program->min_block / 4 : kpar_min(block, program->min_block * MAX_IN_TILE);
  grow_tile(tiling, wanted);
  tiling->tiles = 1;
  for (int d = 0; d < plan->rank; d++)
    tiling->tiles *= tiling->tiles_along[d] = kpar_divide_up(extent_of(tiling, d), tiling->tile[d]);
  tiling->tiles_in_block = kpar_divide_up(tiling->tiles, kpar_divide_up(job->count, block));
  tiling->blocks = kpar_divide_up(tiling->tiles, tiling->tiles_in_block);
}

void kpar_tiling_box(const kpar_tiling *tiling, int64_t tile, kpar_box *box) {
  for (int n = 0; n < tiling->rank; n++) {
    int d = tiling->order[n];
    int64_t along = tile;
    if (n < tiling->rank - 1) {
      along = tile % tiling->tiles_along[d];
      tile /= tiling->tiles_along[d];
    }
    box->lo[d] = tiling->whole.lo[d] + along * tiling->tile[d];
    box->hi[d] = box->lo[d] + kpar_min(tiling->tile[d], tiling->whole.hi[d] - box->lo[d]);
  }
}
