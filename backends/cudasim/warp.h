// Forms the requests that a warp would make of memory, from what its lanes did one after another, and counts their
// costs. Each lane logs the basic blocks that it enters and its accesses. The logs are then replayed in step: of the
// lanes' next events the deepest in calls goes first, and of those the earliest in the code, with every lane that is at
// the same place. So lanes that part at a branch, or leave a loop early, wait where their paths meet again.
#pragma once

#include "backends/cudasim/heap.h"
#include "core/device/counters.h"

enum { KPAR_SIM_LANES = 32, KPAR_SIM_LOG_EVENTS = 4096, KPAR_SIM_PLACES = 4096 };

#define KPAR_SIM_EACH_LANE(lane, mask)                                                                                 \
  for (unsigned rest = (mask), lane; rest && ((lane) = (unsigned)__builtin_ctz(rest), true); rest &= rest - 1)

typedef struct {
  uint64_t place; // the stack pointer, then the instruction's offset in its module, 32 bits each
  uintptr_t address;
  uint32_t bytes; // 0 on entering a block
  bool is_shared, is_atomic;
} kpar_sim_event;

typedef struct {
  unsigned first, count;
  unsigned starved; // replays in a row that ran atomics and left this log full
  kpar_sim_event events[KPAR_SIM_LOG_EVENTS];
} kpar_sim_log;

// Start from zeros.
typedef struct {
  int64_t counts[KPAR_COUNTERS];
  struct kpar_sim_waste {
    uint32_t instruction;
    int64_t amounts[KPAR_WASTES];
  } wastes[KPAR_SIM_PLACES]; // by a hash of the instruction
  kpar_sim_log logs[KPAR_SIM_LANES];
} kpar_sim_warp;

// Replays the logs until one of the `unfinished` lanes, which have more to log, has nothing left. Returns those of them
// that have room again, which is at least one.
unsigned kpar_sim_warp_replay(kpar_sim_warp *warp, unsigned unfinished);
