// The host's C or C++ compiler: finding it, telling it from others without starting it, and running it.
#pragma once

#include "core/jit/files.h"
#include "core/jit/module.h"
#include "core/jit/target.h"

#define KPAR_DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin" // for a host without PATH

typedef enum { KPAR_FAMILY_UNKNOWN, KPAR_FAMILY_GCC, KPAR_FAMILY_CLANG } kpar_family;

typedef struct {
  const char *name, *variable, *language; // as in "cc", "KPAR_CC", "C"
  kpar_path path;
  kpar_hash identity;
  kpar_family family; // of a wrapper, unknown until it has been asked
} kpar_compiler;

// `compiler` starts as {0}, and may hold an earlier result, whose family is kept if the compiler is the same.
bool kpar_compiler_find(kpar_compiler *compiler, const kpar_runtime *runtime, bool cxx, kpar_error *error);

// Fills an empty `object` with a shared object, or `log` with the reasons why the source was rejected.
bool kpar_compiler_build(kpar_compiler *compiler, const kpar_runtime *runtime, const kpar_build *build,
                         const kpar_target *target, kpar_text *object, kpar_text *log, kpar_error *error);

// The same in the background. If the process exits first, the compiler is killed and its files are removed.
kpar_compilation *kpar_compiler_start(kpar_compiler *compiler, const kpar_runtime *runtime, const kpar_build *build,
                                      const kpar_target *target, kpar_hash key, kpar_error *error);
// Fills an empty `object` from a compilation that has ended, and was started under the same key.
bool kpar_compilation_collect(kpar_compilation *compilation, kpar_hash key, kpar_text *object, kpar_error *error);
