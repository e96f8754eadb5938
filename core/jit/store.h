// The cache's folder: where it is, whether it can be trusted, and how it stays under its cap.
#pragma once

#include "core/device/runtime.h"
#include "core/jit/files.h"

typedef struct {
  kpar_path folder;   // absolute; empty when there is none, and then nothing is found or kept
  kpar_error absence; // why there is none
  uint64_t cap;
} kpar_store;

typedef struct {
  uint64_t entries, bytes;
} kpar_usage;

bool kpar_store_parse_cap(const char *setting, uint64_t *cap, kpar_error *error); // NULL gives the default

// Makes the folder if need be. Fails for a bad setting or a folder that others can write. There is nothing to close.
bool kpar_store_open(kpar_store *store, const kpar_runtime *runtime, kpar_error *error);

bool kpar_store_get(const kpar_store *store, kpar_hash key, kpar_text *object);
bool kpar_store_put(const kpar_store *store, kpar_hash key, const kpar_text *object);

// Removes abandoned workspaces, and the least recently used entries until at most `limit` bytes are left.
bool kpar_store_trim(const kpar_store *store, uint64_t limit, kpar_usage *kept, kpar_usage *removed, kpar_error *error);
