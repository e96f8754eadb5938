#include "backends/cpu/replay/team.h"

#include "core/device/runtime.h"

#include <sched.h>
#include <time.h>

enum { SPINS = 400, YIELDS = 2000 };

#ifdef __x86_64__
#define PAUSE() __builtin_ia32_pause()
#else
#define PAUSE() __asm__ volatile("yield")
#endif

// The thread that is awaited may need this core.
static void await(kpar_team *team, int thread, const atomic_int *counter, int value) {
  if (atomic_load_explicit(counter, memory_order_acquire) == value) return;
  double began = kpar_now();
  for (int tries = 0; atomic_load_explicit(counter, memory_order_acquire) != value; tries += tries < SPINS + YIELDS) {
    if (tries < SPINS)
      PAUSE();
    else if (tries < SPINS + YIELDS)
      sched_yield();
    else
      nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
  }
  team->waited[thread].seconds += kpar_now() - began;
}

bool kpar_team_gather(kpar_team *team, int thread, int threads) {
  if (thread == 0) {
    await(team, 0, &team->arrived, threads - 1);
    return true;
  }
  int next = atomic_load_explicit(&team->round, memory_order_relaxed) ^ 1;
  atomic_fetch_add_explicit(&team->arrived, 1, memory_order_acq_rel);
  await(team, thread, &team->round, next);
  return false;
}

void kpar_team_release(kpar_team *team, int thread, int threads) {
  if (thread > 0 || threads == 1) return;
  atomic_store_explicit(&team->arrived, 0, memory_order_relaxed);
  atomic_fetch_xor_explicit(&team->round, 1, memory_order_release);
}
