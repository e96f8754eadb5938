// A segment of a graph, prepared for a CPU: its passes, and whether they beat the launches one by one.
#pragma once

#include "backends/cpu/replay/pass.h"

// Which order is faster. The other gets a turn now and then, which also lets the tuner time the launches.
typedef struct {
  bool prefers_unfused;
  bool is_tuning;    // a rival of one of its kernels waits for turns
  int turns_left;    // of the other order, in a trial
  double seconds[2]; // of a replay, fused and unfused; 0 until measured
  double since_trial;
  int64_t unseen; // fused replays that the tuner has not been told of
} kpar_order_trial;

enum { KPAR_MAX_COPIES = 8 };

struct kpar_replay {
  kpar_cpu *cpu;
  kpar_graph_segment segment;
  int copies; // of the segment, in a row
  // These outlast the passes.
  kpar_replay *unrolled[KPAR_MAX_COPIES - 1]; // with 2 copies and more, each made when it is first needed
  bool never_unrolls;                         // since that saves no pass
  bool has_run;
  double work; // seconds of a replay on one thread, or 0 until measured
  kpar_order_trial trial;

  kpar_arena arena;  // has the rest
  kpar_pass *passes; // NULL if they must be formed anew
  bool is_outdated;  // they should be
  int64_t launches, traversals;
  int forking_passes;
  size_t result_bytes, thread_bytes; // that a pass needs, and that each thread does
  int threads;                       // for which the seams were found
};

// prepare.c
kpar_replay *kpar_replay_create(kpar_cpu *cpu, kpar_graph_segment segment, int copies, kpar_error *error);
void kpar_replay_release(kpar_replay *replay);
// Brings the data to the host, and gives each member its addresses and its version.
bool kpar_replay_acquire(kpar_replay *replay, kpar_error *error);
void kpar_replay_explain(const kpar_replay *replay, kpar_text *text);

// unroll.c. Gives what should run the first of `count` replays: this one, or one of several copies. NULL on failure.
kpar_replay *kpar_replay_unrolled(kpar_replay *replay, int64_t count, kpar_error *error);

// fused.c. Runs all its copies at least once, and at most `most` times.
bool kpar_replay_fused(kpar_replay *replay, kpar_repetition *repetition, int64_t most, kpar_error *error);
