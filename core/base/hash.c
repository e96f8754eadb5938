#include "core/base/hash.h"

#include <string.h>

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1
#include <xxhash.h>

void kpar_hash_add(kpar_hash *hash, const void *bytes, size_t length) {
  XXH128_hash_t part = XXH3_128bits(bytes, length);
  const uint64_t chain[] = {hash->low, hash->high, part.low64, part.high64};
  XXH128_hash_t whole = XXH3_128bits(chain, sizeof chain);
  *hash = (kpar_hash){whole.low64, whole.high64};
}

void kpar_hash_add_string(kpar_hash *hash, const char *string) {
  kpar_hash_add(hash, string ? string : "", string ? strlen(string) + 1 : 0);
}
