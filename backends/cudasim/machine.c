// Chooses which block and thread run next, from a seed. A launch that is counted runs in order instead, so that its
// counts do not depend on the seed even where its addresses come from atomics.
#include "backends/cudasim/meter.h"

#include "core/base/traps.h"
#include "core/nest/tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// SplitMix64.
uint64_t kpar_sim_draw(kpar_sim_machine *machine) {
  uint64_t bits = machine->random += 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

static void stop(kpar_sim_machine *machine) {
  kpar_fiber abandoned;
  machine->failed = true;
  kpar_fiber_switch(&abandoned, &machine->host);
}

void kpar_sim_fail(kp_sim_block *block, const char *format, ...) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  char what[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(what, sizeof what, format, values);
  va_end(values);
  kpar_error_set(machine->error, "thread %u %s", block->thread.x, what);
  stop(machine);
}

void kpar_sim_interrupt(kpar_sim_machine *machine) {
  kpar_error_set(machine->error, "interrupted");
  stop(machine);
}

// Makes one of the ready threads the running one. NULL if there is none.
static kpar_sim_thread *pick(kpar_sim_machine *machine) {
  if (machine->is_counting) {
    int thread = kpar_sim_meter_pick(machine);
    if (thread >= 0) machine->block.thread.x = (unsigned)thread;
    return thread >= 0 ? kpar_sim_running(machine) : NULL;
  }
  if (!machine->ready_count) return NULL;
  unsigned *chosen = &machine->ready[(kpar_sim_draw(machine) >> 32) * machine->ready_count >> 32];
  machine->block.thread.x = *chosen;
  *chosen = machine->ready[--machine->ready_count];
  return kpar_sim_running(machine);
}

static void work(void);

static kpar_fiber *spare_fiber(kpar_sim_machine *machine) {
  if (machine->idle_count) return machine->idle[--machine->idle_count];
  kpar_fiber *fiber = &machine->fibers[machine->fiber_count];
  if (!kpar_fiber_open(fiber, work, &machine->block)) {
    kpar_error_set(machine->error, "out of memory for the stacks of %u threads", machine->launch->threads);
    machine->failed = true;
    return &machine->host;
  }
  machine->fiber_count++;
  return fiber;
}

// Goes on with another thread, or with the host when none can run.
static void pass_on(kpar_sim_machine *machine, kpar_fiber *from) {
  kpar_sim_thread *next = pick(machine);
  if (next && !next->fiber) next->fiber = spare_fiber(machine);
  kpar_fiber *to = next ? next->fiber : &machine->host;
  if (to != from) kpar_fiber_switch(from, to);
}

void kpar_sim_yield(kpar_sim_machine *machine) {
  kpar_sim_poll(machine);
  pass_on(machine, kpar_sim_running(machine)->fiber);
}

static void work(void) {
  kpar_sim_machine *machine = kpar_fiber_owner();
  for (;;) {
    kpar_sim_thread *thread = kpar_sim_running(machine);
    kpar_sim_poll(machine);
    machine->kernel->run(machine->launch->parameters);
    if (thread->copy_count) kpar_sim_wait(&machine->block, -1);
    machine->exited++;
    machine->idle[machine->idle_count++] = thread->fiber;
    pass_on(machine, thread->fiber);
  }
}

static bool run_block(kpar_sim_machine *machine) {
  const kpar_sim_launch *launch = machine->launch;
  for (unsigned t = 0; t < launch->threads; t++) {
    machine->threads[t].fiber = NULL;
    machine->ready[t] = t;
  }
  machine->ready_count = launch->threads;
  machine->exited = 0;
  machine->barrier_time = ++machine->time;
  memset(machine->block.shared, KPAR_SIM_POISON, launch->shared_bytes);
  pass_on(machine, &machine->host);
  if (!machine->failed && machine->exited == launch->threads) return true;
  if (!machine->failed) kpar_sim_explain_deadlock(machine, machine->error);
  const kp_sim_index *index = &machine->block.index;
  if (!*machine->interrupted)
    kpar_error_set(machine->error, "cudasim: in block (%u, %u, %u), %s", index->x, index->y, index->z,
                   machine->error->message);
  return false;
}

// Forgets the threads of a launch, which may have stopped anywhere.
static void drop_threads(kpar_sim_machine *machine) {
  while (machine->fiber_count) kpar_fiber_close(&machine->fibers[--machine->fiber_count]);
  for (int t = 0; t < KPAR_SIM_THREADS; t++) free(machine->threads[t].copies);
}

static void recover(kpar_sim_machine *machine) {
  drop_threads(machine);
  memset(machine->threads, 0, sizeof machine->threads);
  memset(machine->waiting_lanes, 0, sizeof machine->waiting_lanes);
  memset(machine->shadow, 0, machine->launch->shared_bytes * sizeof *machine->shadow);
  machine->idle_count = machine->at_barrier = 0;
  machine->failed = false;
}

static bool coprime(uint64_t a, uint64_t b) {
  while (b) {
    uint64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a == 1;
}

static bool run_grid(kpar_sim_machine *machine, kpar_sim_launch *launch, kpar_error *error) {
  const kp_sim_index grid = launch->grid;
  machine->launch = launch;
  machine->error = error;
  machine->block.grid = grid;
  machine->block.size = (kp_sim_index){launch->threads, 1, 1};
  // A step with no factor in common with the count visits every block once.
  uint64_t count = (uint64_t)grid.x * grid.y * grid.z;
  if (!launch->done) {
    launch->at = kpar_sim_draw(machine) % count, launch->step = kpar_sim_draw(machine) % count;
    if (machine->is_counting) launch->at = 0, launch->step = 1;
    while (!coprime(launch->step, count)) launch->step++;
  }
  for (; launch->done < (launch->pause ? launch->pause : count); launch->done++) {
    uint64_t at = launch->at;
    launch->at = (at + launch->step) % count;
    machine->block.index = (kp_sim_index){at % grid.x, at / grid.x % grid.y, at / grid.x / grid.y};
    if (run_block(machine)) continue;
    recover(machine);
    return false;
  }
  return true;
}

static void leave(kpar_guard *guard) {
  (void)guard;
  kpar_sim_interrupt(kpar_fiber_owner());
}

bool kpar_sim_machine_run(kpar_sim_machine *machine, kpar_sim_launch *launch, kpar_error *error) {
  kpar_guard guard = {.interrupted = machine->interrupted, .code = launch->code, .leave = leave};
  kpar_traps traps; // the call that queued the launch has returned, and given the host its own back
  kpar_traps_mask(&traps);
  machine->kernel = launch->kernel;
  bool ran = kpar_sim_meter_start(machine, error);
  if (machine->is_counting) guard.code = kpar_segment_holding((uintptr_t)machine->kernel->run);
  kpar_guard_open(&guard);
  ran = ran && run_grid(machine, launch, error);
  kpar_guard_close(&guard);
  kpar_sim_meter_stop(machine);
  kpar_traps_restore(&traps);
  // The failure is reported where the script next waits, which may be many launches later.
  if (!ran && launch->nest && !*machine->interrupted)
    kpar_error_set(error, "in the kernel at %s:%d%s: %s", launch->nest->root.site.file, launch->nest->root.site.line,
                   strcmp(launch->kernel->name, "kp_fused") == 0 ? ", or one that a graph has fused with it" : "",
                   error->message);
  return ran;
}

kpar_sim_machine *kpar_sim_machine_open(kpar_sim_heap *heap, const atomic_bool *interrupted, uint64_t seed) {
  kpar_sim_machine *machine = calloc(1, sizeof *machine);
  if (!machine) return NULL;
  machine->block = (kp_sim_block){.shared = machine->shared + -(uintptr_t)machine->shared % 128,
                                  .access = kpar_sim_access,
                                  .log = kpar_sim_meter_log,
                                  .barrier = kpar_sim_barrier,
                                  .warp_barrier = kpar_sim_warp_barrier,
                                  .shuffle = kpar_sim_shuffle,
                                  .copy = kpar_sim_copy_async,
                                  .commit = kpar_sim_commit,
                                  .wait = kpar_sim_wait,
                                  .fail = kpar_sim_fail,
                                  .move = memmove,
                                  .set = memset};
  machine->heap = heap;
  machine->runtime = (kpar_runtime *)((char *)interrupted - offsetof(kpar_runtime, interrupted));
  machine->interrupted = interrupted;
  machine->random = seed;
  return machine;
}

void kpar_sim_machine_close(kpar_sim_machine *machine) {
  if (!machine) return;
  drop_threads(machine);
  kpar_sim_meter_close(machine);
  free(machine);
}
