// Pictures of rank-2 views, as PNG files.
#pragma once

#include "core/io/file.h"

typedef struct {
  const kpar_view *view;
  double min, max; // the values that get the end colours; NaN for the least and the greatest finite one
  int64_t scale;   // pixels along an element's side
} kpar_heat_map;

// Takes a kpar_heat_map. Row 0 is at the top, and NaN is grey.
kpar_draft_writer kpar_heat_map_write;
