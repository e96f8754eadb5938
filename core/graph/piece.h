// Subscripts that are linear in pieces of one index's range, as wraps and clamps are.
#pragma once

#include "core/launch/launch.h"

enum { KPAR_MAX_PIECES = 4 };

// For first <= x < end, the subscript lies from slope * x + lo to slope * x + hi. All fit in 32 bits.
typedef struct {
  int64_t first, end, slope, lo, hi;
} kpar_piece;

// Returns how many pieces cover the range of the launch's index `d`, or 0 if the subscript is not understood.
int kpar_subscript_pieces(const kpar_launch *launch, const kpar_c_node *subscript, int d,
                          kpar_piece pieces[KPAR_MAX_PIECES]);

// Which dimension of the launch's policy the symbol runs over, or -1, as for every index of a grid.
int kpar_launch_index(const kpar_plan *plan, const kpar_symbol *symbol);
// Whether it is a scalar whose value is known, as a cell's is not until the launch runs.
bool kpar_scalar_value(const kpar_launch *launch, const kpar_symbol *symbol, int64_t *value);
