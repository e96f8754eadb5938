// A fork takes a microsecond on an idle machine. When other processes hold the cores it takes a time slice, while the
// threads that do run spin. So once forks have lost more than an accident explains, launches shorter than a slice
// stay on one thread, and try again when they have run for several times the loss.
#include "backends/cpu/fork_policy.h"

#include <math.h>

static const double FORK_SECONDS = 3e-6, SLICE_SECONDS = 4e-3, ACCIDENT_SECONDS = 20e-3, PATIENCE = 8;

double kpar_pace_least_forked(const kpar_pace *pace) {
  return pace->debt > ACCIDENT_SECONDS ? SLICE_SECONDS : FORK_SECONDS;
}

void kpar_pace_note_alone(kpar_pace *pace, double seconds) {
  if (pace->debt > ACCIDENT_SECONDS) pace->debt -= seconds / PATIENCE;
}

double kpar_pace_note_fork(kpar_pace *pace, double elapsed, const kpar_cpu_timing *timings, int threads) {
  double work = timings[0].seconds * threads;
  // Reading the others' lines costs time too, so it is done only when the first does not explain the wait.
  if (work < elapsed) {
    work = 0;
    for (int t = 0; t < threads; t++) work += timings[t].seconds;
  }
  pace->debt = fmin(fmax(pace->debt + elapsed - work, 0), 2 * ACCIDENT_SECONDS);
  return work;
}
