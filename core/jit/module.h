// Source text in, loaded native code out, through the host's compiler and the cache. Modules are shared and counted.
#pragma once

#include "core/jit/cache.h"

typedef struct kpar_module kpar_module;
typedef struct kpar_compilation kpar_compilation; // a compiler at work in the background

// The lists end with NULL, and may be NULL. The driver adds what makes a shared object for the target CPU.
typedef struct {
  const char *source;
  bool cxx;
  bool keeps_object; // for kpar_module_object
  const char *const *flags;
  const char *const *gcc_flags, *const *clang_flags; // for that family only, after `flags`
  const char *const *libraries;                      // after the source
  const kpar_module *first; // NULL, or another version of the same code, whose target this must have
  kpar_need need;
  // A KPAR_OPTIONAL build is never waited for, and without this is only looked up. Otherwise a load that finds nothing
  // starts a compilation here, and fails; once that has ended, another load collects it.
  kpar_compilation **compilation;
} kpar_build;

// When the compiler rejects the source, its output (in the C locale, without colour) is left in `log`.
kpar_module *kpar_module_load(kpar_runtime *runtime, const kpar_build *build, kpar_text *log, kpar_error *error);
void kpar_module_release(kpar_runtime *runtime, kpar_module *module);

// NULL if the module has no such symbol.
void *kpar_module_symbol(kpar_module *module, const char *name);

const kpar_text *kpar_module_object(const kpar_module *module); // the shared object's bytes

// A note is bytes that the cache, or a pack, keeps beside a module under some topic.
bool kpar_module_read_note(kpar_runtime *runtime, const kpar_module *module, kpar_hash topic, kpar_text *note);
bool kpar_module_write_note(kpar_runtime *runtime, const kpar_module *module, kpar_hash topic, const kpar_text *note,
                            kpar_need need, kpar_error *error);
bool kpar_module_may_use_wide_vectors(const kpar_runtime *runtime, const kpar_module *module); // of 512 bits

// compiler.c. To a fork, its parent's compilation has ended, and is not its own to collect.
bool kpar_compilation_has_ended(kpar_compilation *compilation, bool waits);
bool kpar_compilation_is_own(const kpar_compilation *compilation);
double kpar_compilation_seconds(const kpar_compilation *compilation); // of CPU time if known, or else since its start
void kpar_compilation_free(kpar_compilation *compilation);            // ends it

// The compiler and target that a build would use, or why there is none, one "key: value" a line.
void kpar_jit_describe(kpar_runtime *runtime, bool cxx, kpar_text *text);
void kpar_jit_close(kpar_runtime *runtime);
