// The barrier of the threads that run a replay. OpenMP's own has no place for what one thread does between two passes,
// so each would take two, and it does not tell how long a thread has waited.
#pragma once

#include "backends/cpu/fork_policy.h"

#include <stdatomic.h>
#include <stdbool.h>

// Start from {0}, but for the timings.
typedef struct kpar_team {
  kpar_cpu_timing *waited; // by each thread
  _Alignas(64) atomic_int arrived;
  _Alignas(64) atomic_int round;
} kpar_team;

// Every thread calls both. Between them thread 0, which alone gets true, is the only one that runs.
bool kpar_team_gather(kpar_team *team, int thread, int threads);
void kpar_team_release(kpar_team *team, int thread, int threads);
