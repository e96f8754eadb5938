#include "core/base/packed.h"

#ifdef KPAR_HAS_ZLIB
#define ZLIB_CONST
#include <pthread.h>
#include <stdalign.h>
#include <zlib.h>

// zlib's memory is static, so that unpacking cannot fail. It needs about 7 KiB, and 32 more with a window.
static alignas(64) char workspace[64 << 10];

static void *take(void *used, unsigned count, unsigned size) {
  size_t start = *(size_t *)used;
  *(size_t *)used += ((size_t)count * size + 63) / 64 * 64;
  return *(size_t *)used <= sizeof workspace ? workspace + start : NULL;
}

static void leave(void *used, void *block) { (void)used, (void)block; }

static void inflate_text(const kpar_packed *packed) {
  z_stream stream = {.next_in = (const Bytef *)packed->deflated,
                     .avail_in = (uInt)packed->deflated_length,
                     .next_out = (Bytef *)packed->text,
                     .avail_out = (uInt)packed->length,
                     .zalloc = take,
                     .zfree = leave,
                     .opaque = &(size_t){0}};
  if (inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK) inflate(&stream, Z_FINISH); // 16 is for gzip
}

const char *kpar_unpack(const kpar_packed *packed) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  if (!*packed->text) inflate_text(packed);
  pthread_mutex_unlock(&lock);
  return packed->text;
}
#endif
