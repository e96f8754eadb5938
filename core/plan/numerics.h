// Numerics is all that decides the bits of a launch's results. It follows from the nest and the machine, and with the
// bounds it fixes every rounding. It is never tuned: what decides only speed is a schedule.
#pragma once

#include "core/device/backend.h"

// How a CPU divides a launch: into tiles, each one call, and runs of those, called blocks, each with its own results.
typedef struct {
  int64_t min_block;   // iterations that are worth a call
  int64_t square_side; // of a tile where a view is crossed, or 0 for none
} kpar_blocking;

typedef enum {
  KPAR_MATH_SCALAR, // the C library's functions, never on vectors
  KPAR_MATH_SLEEF,
  KPAR_MATH_SLEEF_AND_LIBMVEC // glibc has SIMD versions of all functions, some of them much faster
} kpar_math;

typedef struct {
  bool fast_math;
  bool fuses; // a product and a sum may be rounded once
  kpar_math math;
  int terms_in_block; // that a sum of f32 takes before it is carried into an f64
  int terms_of_loop;  // a guess, for a string with a loop of C

  bool fixes_lanes; // an iteration's bits depend on whether it falls in a SIMD lane
  bool fixes_order; // the results depend on the loops' order and on the blocking, so a schedule must keep both
  kpar_blocking blocking;
} kpar_numerics;

kpar_numerics kpar_numerics_of(const kpar_plan *plan);

// The iterations in each block of a launch, whose results take `result_bytes`. The number of threads has no say in it.
int64_t kpar_block_size(const kpar_plan *plan, const kpar_blocking *blocking, int64_t count, size_t result_bytes);
// The iterations in a tile of such a block. A tile that `has_shape`, the script's or a square, is only kept from being
// tiny.
int64_t kpar_tile_size(const kpar_blocking *blocking, int64_t block, bool has_shape);
// How many partial results a loop with these traits keeps of a reducer that may have several.
int kpar_reduction_lanes(kpar_type type, unsigned traits);
// The terms in one block of a carried sum, where `length` is 0 unless it is an array.
int kpar_terms_in_block(const kpar_numerics *numerics, int64_t length);
// The terms that one run of code with these traits counts for.
int kpar_terms_of(const kpar_numerics *numerics, unsigned traits);
