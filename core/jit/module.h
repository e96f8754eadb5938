// Source text in, loaded native code out, through the host's compiler and the cache. Modules are shared and counted.
#pragma once

#include "core/device/runtime.h"

typedef struct kpar_module kpar_module;

// The lists end with NULL, and may be NULL. The driver adds what makes a shared object for the target CPU.
typedef struct {
  const char *source;
  bool cxx;
  const char *const *flags;
  const char *const *gcc_flags, *const *clang_flags; // for that family only, after `flags`
  const char *const *libraries;                      // after the source
} kpar_build;

// When the compiler rejects the source, its output (in the C locale, without colour) is left in `log`.
kpar_module *kpar_module_load(kpar_runtime *runtime, const kpar_build *build, kpar_text *log, kpar_error *error);
void kpar_module_release(kpar_runtime *runtime, kpar_module *module);

// NULL if the module has no such symbol.
void *kpar_module_symbol(kpar_module *module, const char *name);

// The compiler and target that a build would use, or why there is none, one "key: value" a line.
void kpar_jit_describe(kpar_runtime *runtime, bool cxx, kpar_text *text);
void kpar_jit_close(kpar_runtime *runtime);
