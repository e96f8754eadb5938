// A file's path, in a buffer of the longest size that the system takes.
#pragma once

#include "core/base/error.h"

#include <limits.h>

typedef struct {
  char text[PATH_MAX];
} kpar_path;

// Fails, and sets errno, if the path is too long.
KPAR_PRINTF(2, 3) bool kpar_path_format(kpar_path *path, const char *format, ...);
