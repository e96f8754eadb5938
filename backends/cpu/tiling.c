// Cuts a launch into tiles and blocks. The number of threads, the schedule and the chunk have no say in it.
#include "backends/cpu/cpu.h"

enum {
  USUAL_BLOCKS = 512,
  MOST_BLOCKS = 4096, // for long launches, so that they divide evenly among many threads
  LIGHT_BLOCK = 1024,
  MATH_BLOCK = 256,
  SQUARE_SIDE = 32,
  LONG_BLOCK = 32768,
  SCAN_BLOCK = 8192,  // stays in cache between a scan's two passes
  MOST_IN_TILE = 1024 // least blocks; an interrupt is noticed between tiles
};

int64_t kpar_cpu_least_block(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  int64_t least = traits & KPAR_TRAIT_LOOPS                         ? 1
                  : traits & (KPAR_TRAIT_MATH | KPAR_TRAIT_LIBRARY) ? MATH_BLOCK
                                                                    : LIGHT_BLOCK;
  // Each block clears and joins its own arrays.
  for (const kpar_tally *tally = plan->root.tallies; tally; tally = tally->next)
    if (least > 1) least = kpar_most(least, 16 * tally->length);
  return least;
}

static int64_t block_size(const kpar_cpu_program *program, const kpar_job *job) {
  int64_t size = kpar_most(program->least_block, kpar_divide_up(job->count, USUAL_BLOCKS));
  if (job->plan->kind == KPAR_LAUNCH_SCAN) return kpar_least(4 * size, SCAN_BLOCK);
  if (size > LONG_BLOCK && program->result_bytes <= 64)
    size = kpar_most(LONG_BLOCK, kpar_divide_up(job->count, MOST_BLOCKS));
  return size >= 256 ? kpar_round_up(size, 64) : size >= 8 ? kpar_round_up(size, 8) : size; // whole vectors
}

static int64_t extent_of(const kpar_cut *cut, int d) { return cut->whole.hi[d] - cut->whole.lo[d]; }

// Grows a tile to about `volume` iterations, from its innermost dimension out. Returns what it then holds.
static int64_t grow_tile(kpar_cut *cut, int64_t volume) {
  int64_t held = 1;
  for (int d = 0; d < cut->rank; d++) held *= cut->tile[d];
  for (int n = 0; n < cut->rank && 2 * held <= volume; n++) {
    int d = cut->order[n];
    held /= cut->tile[d];
    cut->tile[d] = kpar_least(extent_of(cut, d), volume / held);
    held *= cut->tile[d];
  }
  return held;
}

// Where a view is crossed, as in a transposition, a square tile uses all of each cache line that it loads.
static bool choose_square(kpar_cut *cut, const kpar_plan *plan) {
  int inner = cut->order[0];
  if (!plan->crossed_by[inner] || cut->rank == 1) return false;
  for (int d = 0; d < cut->rank; d++)
    if (d == inner || plan->crossed_by[inner] & 1U << d) cut->tile[d] = kpar_least(SQUARE_SIDE, extent_of(cut, d));
  return true;
}

void kpar_cut_make(kpar_cut *cut, const kpar_cpu_program *program, const kpar_job *job) {
  const kpar_plan *plan = job->plan;
  bool is_tiled = false;
  cut->rank = plan->rank;
  for (int d = 0; d < plan->rank; d++) {
    const kpar_value *words = job->words + (ptrdiff_t)d * KPAR_DIMENSION_WORDS;
    cut->whole.lo[d] = words[KPAR_WORD_LO].i64;
    cut->whole.hi[d] = words[KPAR_WORD_HI].i64;
    cut->order[d] = kpar_plan_dimension(plan, plan->rank - 1 - d);
    cut->tile[d] = kpar_most(1, kpar_least(words[KPAR_WORD_TILE].i64, extent_of(cut, d)));
    is_tiled |= words[KPAR_WORD_TILE].i64 > 0;
  }
  if (!is_tiled && !(plan->root.effects.traits & KPAR_TRAIT_LOOPS)) is_tiled = choose_square(cut, plan);
  int64_t block = block_size(program, job);
  int64_t wanted = is_tiled ? program->least_block / 4 : kpar_least(block, program->least_block * MOST_IN_TILE);
  grow_tile(cut, wanted);
  cut->tiles = 1;
  for (int d = 0; d < plan->rank; d++)
    cut->tiles *= cut->tiles_along[d] = kpar_divide_up(extent_of(cut, d), cut->tile[d]);
  cut->tiles_in_block = kpar_divide_up(cut->tiles, kpar_divide_up(job->count, block));
  cut->blocks = kpar_divide_up(cut->tiles, cut->tiles_in_block);
}

void kpar_cut_tile(const kpar_cut *cut, int64_t tile, kpar_box *box) {
  for (int n = 0; n < cut->rank; n++) {
    int d = cut->order[n];
    int64_t along = tile;
    if (n < cut->rank - 1) {
      along = tile % cut->tiles_along[d];
      tile /= cut->tiles_along[d];
    }
    box->lo[d] = cut->whole.lo[d] + along * cut->tile[d];
    box->hi[d] = box->lo[d] + kpar_least(cut->tile[d], cut->whole.hi[d] - box->lo[d]);
  }
}
