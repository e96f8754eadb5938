// 128-bit hashes, for finding things by their content.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t low, high;
} kpar_hash;

// Folds more bytes into a hash, which starts as {0}. Where one addition ends and the next starts counts.
void kpar_hash_add(kpar_hash *hash, const void *bytes, size_t length);
void kpar_hash_add_string(kpar_hash *hash, const char *string); // NULL differs from ""

static inline bool kpar_hash_equal(kpar_hash a, kpar_hash b) { return a.low == b.low && a.high == b.high; }
