// The CPU that native code is compiled for: this machine's, or a standard level.
#pragma once

#include "core/base/error.h"

#include <stdint.h>

typedef struct {
  char name[40];     // "x86-64-v3", or "x86-64-native-" and the features in hexadecimal
  const char *flag;  // what tells the compiler; NULL for its default
  uint64_t features; // a bit for each instruction set that the code may use
  uint64_t model;    // what it is tuned for; 0 for a level
} kpar_target;

kpar_target kpar_target_native(void);
// `level` is the setting: NULL and "native" mean `native`.
bool kpar_target_choose(kpar_target *target, const kpar_target *native, const char *level, kpar_error *error);
// Whether code for the target called `name` runs wherever code for `target` does.
bool kpar_target_covers(const kpar_target *target, const char *name);
