// The disk cache of compiled code, for every back end.
#pragma once

#include "core/base/hash.h"
#include "core/base/path.h"
#include "core/device/runtime.h"

// What is optional, as the tuner's work is, stays out of the log and counts only in the stats' `tuned`. It goes into a
// pack only when asked.
typedef enum { KPAR_NEEDED, KPAR_OPTIONAL, KPAR_OPTIONAL_PACKED } kpar_need;

// How to make one compiled object.
typedef struct {
  kpar_hash content;  // the source and its options
  const char *target; // what it runs on, as a plain word: "x86-64-v3", "sm_90"
  // Adds what else decides the bytes, such as the compiler's identity. Not called for an object found in a pack.
  bool (*identify)(void *context, kpar_hash *key, kpar_error *error);
  bool (*build)(void *context, kpar_text *object, kpar_error *error);
  void *context;
  // Whether a pack's object for another target will do. NULL if none will.
  bool (*accepts)(void *context, const char *target);
  kpar_need need;
} kpar_recipe;

// Adds the object's verified bytes to `object`, from a pack, the cache or a new build, and counts which in the stats.
bool kpar_cache_fetch(kpar_runtime *runtime, const kpar_recipe *recipe, kpar_text *object, kpar_error *error);

typedef struct {
  kpar_path file;  // starts with the object's bytes; empty if there is none
  char target[40]; // a pack may have served another than the recipe's
} kpar_origin;

// The same, and says where they came from.
bool kpar_cache_fetch_file(kpar_runtime *runtime, const kpar_recipe *recipe, kpar_text *object, kpar_origin *origin,
                           kpar_error *error);
// Puts bytes in place of whatever the recipe had, which need not be able to build. Only a pack can make it fail.
bool kpar_cache_replace(kpar_runtime *runtime, const kpar_recipe *recipe, const kpar_text *bytes, kpar_error *error);

// Adds the cache's folder, number of entries, size and cap, one "key: value" a line.
bool kpar_cache_describe(kpar_runtime *runtime, kpar_text *text, kpar_error *error);
// Removes every entry and nothing else, and adds a line that says how much went.
bool kpar_cache_clear(kpar_runtime *runtime, kpar_text *text, kpar_error *error);
