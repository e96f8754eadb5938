// Decides whether a launch is worth waking the threads for, from what doing so has gained lately. Start from {0}.
#pragma once

typedef struct {
  double debt; // seconds that forking has lost, less what it has won since
} kpar_fork_policy;

// How long one thread worked, on a cache line of its own.
typedef struct {
  _Alignas(64) double seconds;
} kpar_cpu_timing;

// The time on one thread from which a launch should fork. `usual` is its schedule's, for an idle machine.
double kpar_fork_policy_threshold(const kpar_fork_policy *fork_policy, double usual);
void kpar_fork_policy_note_alone(kpar_fork_policy *fork_policy, double seconds);
void kpar_fork_policy_note_work(kpar_fork_policy *fork_policy, double elapsed, double work); // of all threads
// Returns the time that the threads worked, together.
double kpar_fork_policy_note_fork(kpar_fork_policy *fork_policy, double elapsed, const kpar_cpu_timing *timings,
                                  int threads);
