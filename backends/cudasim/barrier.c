// Where simulated threads wait for each other. Only those at the same call, with the same mask, are released together.
#include "backends/cudasim/machine.h"

#include <string.h>

enum { ALL_LANES = KPAR_SIM_LANES }; // the source of a match

static bool together(const kpar_sim_thread *a, const kpar_sim_thread *b) {
  return a->site == b->site && a->mask == b->mask;
}

static void release(kpar_sim_machine *machine, unsigned thread, unsigned result) {
  machine->threads[thread].site = NULL;
  machine->threads[thread].result = result;
  machine->ready[machine->ready_count++] = thread;
}

static void release_block(kpar_sim_machine *machine) {
  unsigned any = 0;
  for (unsigned t = 0; t < machine->launch->threads; t++) {
    if (!together(&machine->threads[t], machine->threads)) return;
    any |= machine->threads[t].value;
  }
  for (unsigned t = 0; t < machine->launch->threads; t++) release(machine, t, any);
  machine->at_barrier = 0;
  machine->barriers++;
  machine->barrier_time = ++machine->time;
}

int kpar_sim_barrier(kp_sim_block *block, const char *site, int predicate) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  kpar_sim_thread *thread = kpar_sim_running(machine);
  thread->site = site;
  thread->mask = 0;
  thread->value = predicate != 0;
  if (++machine->at_barrier == block->size.x) release_block(machine);
  kpar_sim_yield(machine);
  return (int)thread->result;
}

// As on a GPU, a mask may name lanes beyond the end of a block.
static unsigned existing_lanes(const kp_sim_block *block, unsigned mask) {
  unsigned count = block->size.x - block->thread.x / KPAR_SIM_LANES * KPAR_SIM_LANES;
  return count < KPAR_SIM_LANES ? mask & ((1U << count) - 1) : mask;
}

// Each lane learns of all that any of them has done or learnt of.
static void order_lanes(kpar_sim_machine *machine, kpar_sim_thread *warp, unsigned mask) {
  uint64_t joined[KPAR_SIM_LANES];
  machine->time++;
  KPAR_SIM_EACH_LANE(own, mask) joined[own] = machine->time;
  KPAR_SIM_EACH_LANE(other, ~mask) joined[other] = 0;
  if (~mask) KPAR_SIM_EACH_LANE(lane, mask) {
      for (int l = 0; l < KPAR_SIM_LANES; l++)
        if (warp[lane].synced[l] > joined[l]) joined[l] = warp[lane].synced[l];
    }
  KPAR_SIM_EACH_LANE(lane, mask) memcpy(warp[lane].synced, joined, sizeof joined);
}

static unsigned lanes_like(const kpar_sim_thread *warp, unsigned lane) {
  unsigned alike = 0;
  KPAR_SIM_EACH_LANE(other, warp[lane].mask) alike |= (unsigned)(warp[other].value == warp[lane].value) << other;
  return alike;
}

static void release_lanes(kpar_sim_machine *machine, unsigned first, const kpar_sim_thread *last, bool orders_memory) {
  kpar_sim_thread *warp = &machine->threads[first];
  KPAR_SIM_EACH_LANE(lane, last->mask) if (!together(&warp[lane], last)) return;
  KPAR_SIM_EACH_LANE(lane, last->mask)
  release(machine, first + lane, last->source == ALL_LANES ? lanes_like(warp, lane) : warp[warp[lane].source].value);
  machine->waiting_lanes[first / KPAR_SIM_LANES] &= ~last->mask;
  if (orders_memory && machine->launch->shared_bytes) order_lanes(machine, warp, last->mask);
}

static unsigned meet(kp_sim_block *block, const char *site, unsigned mask, unsigned source, bool orders_memory) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  kpar_sim_thread *thread = kpar_sim_running(machine);
  unsigned lane = block->thread.x % KPAR_SIM_LANES,
           *waiting = &machine->waiting_lanes[block->thread.x / KPAR_SIM_LANES];
  thread->site = site;
  thread->mask = existing_lanes(block, mask);
  thread->source = source;
  if (!(mask >> lane & 1)) kpar_sim_fail(block, "calls %s with the mask 0x%08x, without its lane %u", site, mask, lane);
  if (source != ALL_LANES && !(thread->mask >> source & 1))
    kpar_sim_fail(block, "calls %s for lane %u, which is not among the lanes 0x%08x", site, source, thread->mask);
  *waiting |= 1U << lane;
  if ((*waiting & thread->mask) == thread->mask) release_lanes(machine, block->thread.x - lane, thread, orders_memory);
  kpar_sim_yield(machine);
  return thread->result;
}

void kpar_sim_warp_barrier(kp_sim_block *block, const char *site, unsigned mask) {
  meet(block, site, mask, block->thread.x % KPAR_SIM_LANES, true);
}

// A lane whose source would lie past its group of `width` keeps its own value.
static unsigned source_lane(kp_sim_shuffle kind, unsigned lane, unsigned operand, unsigned width) {
  unsigned first = lane & ~(width - 1), end = first + width;
  switch (kind) {
  case KP_SIM_UP: return lane >= first + operand ? lane - operand : lane;
  case KP_SIM_DOWN: return lane + operand < end ? lane + operand : lane;
  case KP_SIM_MATCH: return ALL_LANES;
  case KP_SIM_XOR: return (lane ^ operand) < end ? lane ^ operand : lane;
  default: return first + (operand & (width - 1));
  }
}

unsigned kpar_sim_shuffle(kp_sim_block *block, const char *site, kp_sim_shuffle kind, unsigned mask, unsigned value,
                          int operand, int width) {
  if (width < 1 || width > KPAR_SIM_LANES || width & (width - 1))
    kpar_sim_fail(block, "calls %s with the width %d, which is not a power of two up to 32", site, width);
  kpar_sim_running(kpar_sim_machine_of(block))->value = value;
  unsigned lane = block->thread.x % KPAR_SIM_LANES;
  return meet(block, site, mask, source_lane(kind, lane, (unsigned)operand % KPAR_SIM_LANES, (unsigned)width), false);
}

static bool awaits(const kpar_sim_thread *threads, unsigned waiter, unsigned other) {
  unsigned mask = threads[waiter].mask;
  return !mask || (waiter / KPAR_SIM_LANES == other / KPAR_SIM_LANES && mask >> other % KPAR_SIM_LANES & 1);
}

// Lanes that wait within a warp are the likelier cause, since they hold up the block's barrier too.
static unsigned first_waiter(const kpar_sim_machine *machine) {
  const kpar_sim_thread *threads = machine->threads;
  unsigned waiter = 0;
  for (unsigned t = 0; t < machine->launch->threads; t++)
    if (threads[t].site && (!threads[waiter].site || (threads[t].mask && !threads[waiter].mask))) waiter = t;
  return waiter;
}

void kpar_sim_explain_deadlock(const kpar_sim_machine *machine, kpar_error *error) {
  const kpar_sim_thread *threads = machine->threads;
  unsigned waiter = first_waiter(machine), other = 0;
  while (!awaits(threads, waiter, other) || together(&threads[waiter], &threads[other])) other++;
  kpar_error_set(error, "thread %u waits at %s for thread %u, which", waiter, threads[waiter].site, other);
  if (!threads[other].site)
    kpar_error_set(error, "%s has exited", error->message);
  else if (threads[other].site != threads[waiter].site)
    kpar_error_set(error, "%s waits at another call, %s", error->message, threads[other].site);
  else
    kpar_error_set(error, "%s gave the mask 0x%08x, not 0x%08x", error->message, threads[other].mask,
                   threads[waiter].mask);
}
