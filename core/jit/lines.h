// Finds the source line of an instruction, in a shared object that was compiled with -gdwarf-4 -ffunction-sections.
#pragma once

#include "core/base/text.h"

#include <stdint.h>

typedef struct {
  const char *file; // without its folder, in the object's bytes; NULL if there is none
  int line;
} kpar_line;

// `address` is from the object's start. Code from a file that `is_skipped` gets the line that precedes it in its
// function, which for inlined code is that of the call.
kpar_line kpar_line_find(const kpar_text *object, uint64_t address, bool (*is_skipped)(const char *file));
