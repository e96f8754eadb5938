// Footprints: the memory that a graph's node may touch, by address. Dependencies and fusion are decided from these, and
// never from names, since two views may share memory.
#pragma once

#include "core/launch/launch.h"

typedef enum {
  KPAR_TOUCHED_BEFORE, // a launch's iterations: a cell that is an argument
  KPAR_TOUCHED_DURING,
  KPAR_TOUCHED_AFTER // where its results go
} kpar_touch;

typedef struct {
  kpar_view view; // a box around the elements, which may reach outside its buffer. It holds no reference
  bool writes;
  kpar_touch when;
  const char *name; // of the argument, or NULL
  // The iteration with the indices i touches no address outside [lo, hi) + the sum of step[d] * i[d]. The steps are 0
  // where nothing better is known.
  int64_t lo, hi, step[KPAR_MAX_INDICES];
  // One piece of a wrap or a clamp is touched only where first <= i[cut] < end. Otherwise the two are equal.
  int cut;
  int64_t first, end;
} kpar_footprint;

// All of a view.
kpar_footprint kpar_footprint_of(const kpar_view *view, bool writes, kpar_touch when);
// Adds those of a prepared launch, whose results go `into` views, to an array.
void kpar_footprints_add_launch(kpar_text *footprints, const kpar_launch *launch);

// The elements of its box, but no more than its buffer has.
int64_t kpar_footprint_count(const kpar_footprint *print);

// Whether the order of the two may matter.
bool kpar_footprints_conflict(const kpar_footprint *a, const kpar_footprint *b);
