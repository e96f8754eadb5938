// A fork takes a microsecond on an idle machine. When other processes hold the cores it takes a time slice, while the
// threads that do run spin. So once forks have lost more than an accident explains, launches shorter than a slice
// stay on one thread, and try again when they have run for several times the loss.
#include "backends/cpu/fork_policy.h"

#include <math.h>

static const double SLICE_SECONDS = 4e-3, ACCIDENT_SECONDS = 20e-3, PATIENCE = 8;

double kpar_fork_policy_threshold(const kpar_fork_policy *fork_policy, double usual) {
  return fork_policy->debt > ACCIDENT_SECONDS ? SLICE_SECONDS : usual;
}

void kpar_fork_policy_note_alone(kpar_fork_policy *fork_policy, double seconds) {
  if (fork_policy->debt > ACCIDENT_SECONDS) fork_policy->debt -= seconds / PATIENCE;
}

void kpar_fork_policy_note_work(kpar_fork_policy *fork_policy, double elapsed, double work) {
  fork_policy->debt = fmin(fmax(fork_policy->debt + elapsed - work, 0), 2 * ACCIDENT_SECONDS);
}

double kpar_fork_policy_note_fork(kpar_fork_policy *fork_policy, double elapsed, const kpar_cpu_timing *timings,
                                  int threads) {
  double work = timings[0].seconds * threads;
  // Reading the others' lines costs time too, so it is done only when the first does not explain the wait.
  if (work < elapsed) {
    work = 0;
    for (int t = 0; t < threads; t++) work += timings[t].seconds;
  }
  kpar_fork_policy_note_work(fork_policy, elapsed, work);
  return work;
}
