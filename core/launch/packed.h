// Kernels and packs: what a pack needs besides a launch's own variant, and what becomes of a launch that it lacks.
#pragma once

#include "core/launch/kernel.h"

// A launch that has been given a new variant.
typedef struct {
  kpar_variant *variant;
  const kpar_request *request;
  const kpar_bindings *bindings;
} kpar_first_launch;

// Adds to KPAR_SETTING_PACK_INTO the code that the same arguments could need at other sizes, and the kernel's record.
bool kpar_packed_complete(const kpar_first_launch *launch, kpar_error *error);
// Tells the log if KPAR_SETTING_PACK has no record of the kernel with these arguments.
void kpar_packed_log_miss(const kpar_first_launch *launch);
// For a variant that could not be compiled, gives it the pack's general code. Otherwise it adds to the error.
bool kpar_packed_stand_in(const kpar_first_launch *launch, kpar_error *error);
