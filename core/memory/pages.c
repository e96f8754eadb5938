#include "core/memory/pages.h"

#include "core/base/cgroup.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum { ALWAYS_BACKED = 128 << 20 }; // a total below this is not worth asking about

static atomic_size_t claimed; // by every runtime, as they draw on one memory

static double backed_bytes(void) {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0) return INFINITY;
  double unit = machine.mem_unit;
  return fmin((double)machine.totalram * unit, kpar_cgroup_bytes()) + (double)machine.totalswap * unit;
}

bool kpar_pages_claim(size_t bytes) {
  size_t total = atomic_fetch_add(&claimed, bytes) + bytes;
  if (total < ALWAYS_BACKED || (double)total <= backed_bytes()) return true;
  kpar_pages_unclaim(bytes);
  return false;
}

void kpar_pages_unclaim(size_t bytes) { atomic_fetch_sub(&claimed, bytes); }

void *kpar_pages_map(size_t bytes) {
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return NULL;
  madvise(pages, bytes, MADV_HUGEPAGE); // a hint, which may be refused
  return pages;
}

void kpar_pages_unmap(void *pages, size_t bytes) { munmap(pages, bytes); }

enum { MAX_SPARES = 8 };

static struct {
  pthread_mutex_t lock;
  struct {
    void *pages;
    size_t bytes;
  } blocks[MAX_SPARES]; // the oldest first
  int count;
  size_t bytes;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *remove_spare(int s) {
  void *pages = spares.blocks[s].pages;
  spares.bytes -= spares.blocks[s].bytes;
  memmove(spares.blocks + s, spares.blocks + s + 1, (size_t)(--spares.count - s) * sizeof *spares.blocks);
  return pages;
}

static void drop_oldest_spare(void) {
  size_t bytes = spares.blocks[0].bytes;
  kpar_pages_unmap(remove_spare(0), bytes);
}

void kpar_pages_set_aside(void *pages, size_t bytes) {
  if (bytes > ALWAYS_BACKED) {
    kpar_pages_unmap(pages, bytes);
    return;
  }
  pthread_mutex_lock(&spares.lock);
  while (spares.count == MAX_SPARES || spares.bytes + bytes > ALWAYS_BACKED) drop_oldest_spare();
  spares.blocks[spares.count].pages = pages;
  spares.blocks[spares.count++].bytes = bytes;
  spares.bytes += bytes;
  pthread_mutex_unlock(&spares.lock);
}

void *kpar_pages_take_spare(size_t bytes) {
  pthread_mutex_lock(&spares.lock);
  int s = spares.count - 1;
  while (s >= 0 && spares.blocks[s].bytes != bytes) s--;
  void *pages = s < 0 ? NULL : remove_spare(s);
  pthread_mutex_unlock(&spares.lock);
  return pages;
}

void kpar_pages_drop_spares(void) {
  pthread_mutex_lock(&spares.lock);
  while (spares.count > 0) drop_oldest_spare();
  pthread_mutex_unlock(&spares.lock);
}
