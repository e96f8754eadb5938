#include "core/plan/plan.h"

#include <features.h>

#if !defined __x86_64__
#define HOST_MATH KPAR_MATH_SCALAR
#elif !defined __GLIBC__
#define HOST_MATH KPAR_MATH_SLEEF
#else
#define HOST_MATH (__GLIBC_PREREQ(2, 35) ? KPAR_MATH_SLEEF_AND_LIBMVEC : KPAR_MATH_SLEEF)
#endif

// A change to any of these changes results.
enum {
  USUAL_BLOCKS = 512,
  FEWEST_BLOCKS = 48,
  MAX_BLOCKS = 4096, // for long launches, so that they divide evenly among many threads
  LIGHT_BLOCK = 1024,
  MATH_BLOCK = 256,
  LONG_BLOCK = 32768,
  SCAN_BLOCK = 8192,  // stays in cache between a scan's two passes
  MAX_IN_TILE = 1024, // minimum blocks; an interrupt is noticed between tiles
  SQUARE_SIDE = 32,
  LANE_BYTES = 128,
  MAX_LANES = 32,
  MAX_INDIRECT_LANES = 4,
  TERMS_IN_BLOCK = 256,
  TERMS_OF_LOOP = 64
};

static int64_t min_block(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  if (traits & KPAR_TRAIT_LOOPS) return 1;
  int64_t min = traits & (KPAR_TRAIT_MATH | KPAR_TRAIT_LIBRARY) ? MATH_BLOCK : LIGHT_BLOCK;
  // Each block clears and joins its own arrays.
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next)
    min = kpar_max(min, 16 * reduction->length);
  return min;
}

kpar_numerics kpar_numerics_of(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  // Another library's SIMD functions may not round as its scalar ones do.
  bool fixes_lanes = traits & KPAR_TRAIT_LIBRARY;
  return (kpar_numerics){.fast_math = plan->nest->fast_math,
                         .fuses = plan->nest->fma || plan->nest->fast_math,
                         .math = HOST_MATH,
                         .terms_in_block = TERMS_IN_BLOCK,
                         .terms_of_loop = TERMS_OF_LOOP,
                         .fixes_lanes = fixes_lanes,
                         .fixes_order = fixes_lanes || plan->root.reductions || traits & KPAR_TRAIT_ORDERED,
                         .blocking = {min_block(plan), traits & KPAR_TRAIT_LOOPS ? 0 : SQUARE_SIDE}};
}

int64_t kpar_block_size(const kpar_plan *plan, const kpar_blocking *blocking, int64_t count, size_t result_bytes) {
  int64_t size = kpar_max(blocking->min_block, kpar_divide_up(count, USUAL_BLOCKS));
  if (plan->kind == KPAR_LAUNCH_SCAN) return kpar_min(4 * size, SCAN_BLOCK);
  // Heavy iterations too reach SIMD lanes only in blocks of two rounds.
  if (plan->kind == KPAR_LAUNCH_REDUCE && plan->policy < KPAR_POLICY_TEAM && count >= FEWEST_BLOCKS * MAX_LANES)
    size = kpar_max(size, count >= 2 * FEWEST_BLOCKS * MAX_LANES ? 2 * MAX_LANES : MAX_LANES);
  if (size > LONG_BLOCK && result_bytes <= 64) size = kpar_max(LONG_BLOCK, kpar_divide_up(count, MAX_BLOCKS));
  return size >= 256 ? kpar_round_up(size, 64) : size >= 8 ? kpar_round_up(size, 8) : size; // whole vectors
}

int64_t kpar_tile_size(const kpar_blocking *blocking, int64_t block, bool has_shape) {
  return has_shape ? blocking->min_block / 4 : kpar_min(block, blocking->min_block * MAX_IN_TILE);
}

int kpar_reduction_lanes(kpar_type type, unsigned traits) {
  return (int)kpar_min(LANE_BYTES / (int64_t)kpar_type_size(type),
                       traits & KPAR_TRAIT_INDIRECT ? MAX_INDIRECT_LANES : MAX_LANES);
}

// An array's block is long enough to repay going through its elements.
int kpar_terms_in_block(const kpar_numerics *numerics, int64_t length) {
  return (int)kpar_max(numerics->terms_in_block, 4 * length);
}

int kpar_terms_of(const kpar_numerics *numerics, unsigned traits) {
  return traits & KPAR_TRAIT_LOOPS ? numerics->terms_of_loop : 1;
}
