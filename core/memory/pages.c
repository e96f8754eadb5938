#include "core/memory/pages.h"

#include "core/base/cgroup.h"

#include <math.h>
#include <stdatomic.h>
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
