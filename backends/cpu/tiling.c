// Divides a launch into tiles and blocks. The number of threads, `dynamic` and the chunk have no say in it.
#include "backends/cpu/cpu.h"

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
static bool choose_square(kpar_tiling *tiling, const kpar_plan *plan, int64_t side) {
  int inner = tiling->order[0];
  if (!plan->crossed_by[inner] || tiling->rank == 1) return false;
  for (int d = 0; d < tiling->rank; d++)
    if (d == inner || plan->crossed_by[inner] & 1U << d) tiling->tile[d] = kpar_min(side, extent_of(tiling, d));
  return true;
}

// What the divisions below come to for a small launch.
static void make_single(kpar_tiling *tiling) {
  for (int d = 0; d < tiling->rank; d++) {
    tiling->tile[d] = extent_of(tiling, d);
    tiling->tiles_along[d] = 1;
  }
  tiling->tiles = tiling->tiles_in_block = tiling->blocks = 1;
}

// Whole rounds of lanes, unless that would leave threads idle.
static int64_t fill_lanes(const kpar_lanes *lanes, int64_t block, int64_t count) {
  int64_t width = lanes->width;
  while (width > 1 && width * lanes->min_blocks > count) width /= 2;
  return kpar_round_up(block, width);
}

void kpar_tiling_make(kpar_tiling *tiling, const kpar_schedule *schedule, const kpar_job *job, size_t result_bytes) {
  const kpar_blocking *blocking = &schedule->blocking;
  const kpar_plan *plan = job->plan;
  bool is_tiled = false;
  tiling->rank = plan->rank;
  for (int d = 0; d < plan->rank; d++) {
    const kpar_value *slots = job->slots + (ptrdiff_t)d * KPAR_DIMENSION_SLOTS;
    tiling->whole.lo[d] = slots[KPAR_SLOT_LO].i64;
    tiling->whole.hi[d] = slots[KPAR_SLOT_HI].i64;
    tiling->order[d] = kpar_schedule_dimension(plan, schedule, plan->rank - 1 - d);
    tiling->tile[d] = kpar_max(1, kpar_min(slots[KPAR_SLOT_TILE].i64, extent_of(tiling, d)));
    is_tiled |= slots[KPAR_SLOT_TILE].i64 > 0;
  }
  if (!is_tiled && blocking->square_side) is_tiled = choose_square(tiling, plan, blocking->square_side);
  int64_t block = kpar_block_size(plan, blocking, job->count, result_bytes);
  if (schedule->lanes.min_blocks) block = fill_lanes(&schedule->lanes, block, job->count);
  int64_t volume = kpar_tile_size(blocking, block, is_tiled);
  if (!is_tiled && job->count <= volume) {
    make_single(tiling);
    return;
  }
  grow_tile(tiling, volume);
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
