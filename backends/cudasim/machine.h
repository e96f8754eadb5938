// What executes a simulated launch: one block at a time, and of its threads one at a time, each until it waits.
#pragma once

#include "backends/cudasim/fiber.h"
#include "backends/cudasim/heap.h"
#include "backends/cudasim/prelude/cudasim.h"
#include "backends/cudasim/warp.h"
#include "core/base/error.h"
#include "core/device/guard.h"

#include <stdatomic.h>

enum { KPAR_SIM_THREADS = 1024, KPAR_SIM_SHARED_BYTES = 227 << 10 };

typedef struct kpar_sim_launch {
  const kp_sim_kernel *kernel;
  kp_sim_index grid;
  unsigned threads, shared_bytes;
  kpar_text_segment code;
  const struct kpar_nest *nest; // or NULL. It outlives the launch, as unloading a program waits
  // A run ends early once `pause` blocks are done, unless that is 0, and the next goes on from there.
  uint64_t pause, done, at, step;
  uint64_t parameters[];
} kpar_sim_launch;

typedef struct {
  unsigned char *to;
  const void *from;
  int bytes;
  int64_t group;
} kpar_sim_copy;

typedef struct {
  kpar_fiber *fiber; // NULL until it starts
  const char *site;  // where it waits, or NULL
  unsigned mask;     // the lanes that it waits for, or 0 for the block
  unsigned value;    // what it offers to a shuffle
  unsigned source;   // the lane that it takes from
  unsigned result;
  kpar_sim_copy *copies; // those in flight, oldest first
  size_t copy_count, copy_room;
  int64_t groups;                  // of copies, committed so far
  uint64_t synced[KPAR_SIM_LANES]; // what each lane of its warp did before this time is ordered before it
} kpar_sim_thread;

// For each use of a byte of shared memory, its time multiplied by KPAR_SIM_THREADS, plus the thread.
typedef struct {
  uint64_t stamps[KP_SIM_USES];
} kpar_sim_shadow;

typedef struct {
  kp_sim_block block;
  kpar_sim_heap *heap;
  const atomic_bool *interrupted;
  uint64_t random;
  const kpar_sim_launch *launch;
  const kp_sim_kernel *kernel; // the launch's, or its twin
  kpar_error *error;
  bool failed;

  kpar_runtime *runtime;
  struct kpar_sim_meter *meter; // NULL until a launch is counted
  bool is_counting;
  int64_t barriers;

  uint64_t time, barrier_time; // each synchronisation takes a new time; barrier_time is the block's latest
  unsigned exited, at_barrier;
  unsigned waiting_lanes[KPAR_SIM_THREADS / KPAR_SIM_LANES];
  unsigned ready[KPAR_SIM_THREADS], ready_count;
  kpar_sim_thread threads[KPAR_SIM_THREADS];

  // A fiber whose thread exits takes another, so threads that never wait share one.
  kpar_fiber host, fibers[KPAR_SIM_THREADS], *idle[KPAR_SIM_THREADS];
  unsigned fiber_count, idle_count;

  kpar_sim_shadow shadow[KPAR_SIM_SHARED_BYTES];
  unsigned char shared[KPAR_SIM_SHARED_BYTES + 128]; // block.shared is aligned within it
} kpar_sim_machine;

static inline kpar_sim_machine *kpar_sim_machine_of(kp_sim_block *block) { return (kpar_sim_machine *)block; }
static inline kpar_sim_thread *kpar_sim_running(kpar_sim_machine *machine) {
  return &machine->threads[machine->block.thread.x];
}

static inline bool kpar_sim_in_shared(const kpar_sim_machine *machine, const void *address, size_t bytes) {
  return kpar_sim_range_holds((kpar_sim_range){machine->block.shared, machine->launch->shared_bytes}, address, bytes);
}

// machine.c
kpar_sim_machine *kpar_sim_machine_open(kpar_sim_heap *heap, const atomic_bool *interrupted, uint64_t seed);
void kpar_sim_machine_close(kpar_sim_machine *machine);
bool kpar_sim_machine_run(kpar_sim_machine *machine, kpar_sim_launch *launch, kpar_error *error);
uint64_t kpar_sim_draw(kpar_sim_machine *machine);
// Lets other threads run until this one is made ready.
void kpar_sim_yield(kpar_sim_machine *machine);
// These end the launch, and do not return to the thread. The message follows the thread's name.
KPAR_PRINTF(2, 3) void kpar_sim_fail(kp_sim_block *block, const char *format, ...);
void kpar_sim_interrupt(kpar_sim_machine *machine);

static inline void kpar_sim_poll(kpar_sim_machine *machine) {
  if (atomic_load_explicit(machine->interrupted, memory_order_relaxed)) kpar_sim_interrupt(machine);
}

// barrier.c
int kpar_sim_barrier(kp_sim_block *block, const char *site, int predicate);
void kpar_sim_warp_barrier(kp_sim_block *block, const char *site, unsigned mask);
unsigned kpar_sim_shuffle(kp_sim_block *block, const char *site, kp_sim_shuffle kind, unsigned mask, unsigned value,
                          int operand, int width);
// Says why no thread can run although some have not exited.
void kpar_sim_explain_deadlock(const kpar_sim_machine *machine, kpar_error *error);

// access.c
void kpar_sim_access(kp_sim_block *block, const void *address, size_t bytes, size_t alignment, kp_sim_use use);
void kpar_sim_copy_async(kp_sim_block *block, void *shared, const void *global, int bytes);
void kpar_sim_commit(kp_sim_block *block);
// Lands all but the latest `pending` groups of the thread's copies; -1 lands those not committed too.
void kpar_sim_wait(kp_sim_block *block, int pending);
