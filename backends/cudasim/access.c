// Checks each load, store and asynchronous copy of a simulated thread: its bounds, and races in shared memory.
#include "backends/cudasim/machine.h"

#include <stdlib.h>
#include <string.h>

// The stamp of a write that a copy has yet to make.
#define IN_FLIGHT UINT64_MAX

// An access marks its first byte and every fourth, which finds every overlap of elements of one type.
enum { SHADOW_STEP = 4 };

static const char *const verbs[KP_SIM_USES] = {"reads", "writes", "atomically uses"};

static bool ordered(kpar_sim_machine *machine, uint64_t stamp) {
  uint64_t time = stamp / KPAR_SIM_THREADS;
  unsigned other = stamp % KPAR_SIM_THREADS, self = machine->block.thread.x;
  if (time < machine->barrier_time || other == self) return true;
  return other / KPAR_SIM_LANES == self / KPAR_SIM_LANES &&
         time < machine->threads[self].synced[other % KPAR_SIM_LANES];
}

// Two uses of the same kind never count as a race: threads may well all write the same flag.
static void use_shared(kpar_sim_machine *machine, size_t offset, kp_sim_use use) {
  uint64_t *stamps = machine->shadow[offset].stamps;
  if (stamps[KP_SIM_WRITE] == IN_FLIGHT)
    kpar_sim_fail(&machine->block, "%s byte %zu of shared memory before the wait for an asynchronous copy to it",
                  verbs[use], offset);
  for (unsigned other = 0; other < KP_SIM_USES; other++)
    if (other != use && !ordered(machine, stamps[other]))
      kpar_sim_fail(&machine->block, "%s byte %zu of shared memory, which thread %u %s with no barrier between them",
                    verbs[use], offset, (unsigned)(stamps[other] % KPAR_SIM_THREADS), verbs[other]);
  // Another thread's use is kept while it can still race with this thread's next.
  if (ordered(machine, stamps[use])) stamps[use] = machine->time * KPAR_SIM_THREADS + machine->block.thread.x;
}

static bool in_kernel(const kpar_sim_machine *machine, const void *address, size_t bytes) {
  const kp_sim_kernel *kernel = machine->kernel;
  kpar_sim_range module = {kernel->module_start, (size_t)(kernel->module_end - kernel->module_start)};
  kpar_sim_range parameters = {machine->launch->parameters, (size_t)kernel->parameter_bytes};
  return kpar_sim_range_holds(module, address, bytes) || kpar_sim_range_holds(parameters, address, bytes);
}

static void fail_outside(kpar_sim_machine *machine, const void *address, size_t bytes, kp_sim_use use) {
  kp_sim_block *block = &machine->block;
  kpar_sim_range near = kpar_sim_heap_find(machine->heap, address);
  if (near.start && !near.bytes) kpar_sim_fail(block, "%s %zu bytes of memory that has been freed", verbs[use], bytes);
  if (near.start)
    kpar_sim_fail(block, "%s %zu bytes at offset %td of an allocation of %zu bytes", verbs[use], bytes,
                  (intptr_t)address - (intptr_t)near.start, near.bytes);
  if (kpar_sim_range_holds((kpar_sim_range){machine, sizeof *machine}, address, 0))
    kpar_sim_fail(block, "%s %zu bytes at offset %td of %u bytes of shared memory", verbs[use], bytes,
                  (intptr_t)address - (intptr_t)block->shared, machine->launch->shared_bytes);
  kpar_sim_fail(block, "%s %zu bytes at %p, which is not device memory: a host pointer, or an index far out of range",
                verbs[use], bytes, address);
}

void kpar_sim_access(kp_sim_block *block, const void *address, size_t bytes, size_t alignment, kp_sim_use use) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  kpar_sim_poll(machine);
  if (kpar_sim_in_shared(machine, address, bytes)) {
    size_t offset = (size_t)((const unsigned char *)address - block->shared);
    for (size_t b = 0; b < bytes; b += SHADOW_STEP) use_shared(machine, offset + b, use);
  } else if (!kpar_sim_heap_holds(machine->heap, address, bytes) && !in_kernel(machine, address, bytes) && bytes) {
    fail_outside(machine, address, bytes, use);
  }
  if ((uintptr_t)address & (alignment - 1))
    kpar_sim_fail(block, "%s %zu bytes at an address that is not a multiple of %zu", verbs[use], bytes, alignment);
}

static void stamp_copy(kpar_sim_machine *machine, const kpar_sim_copy *copy, uint64_t stamp) {
  for (int b = 0; b < copy->bytes; b += SHADOW_STEP)
    machine->shadow[copy->to - machine->block.shared + b].stamps[KP_SIM_WRITE] = stamp;
}

static bool make_room(kpar_sim_thread *thread) {
  if (thread->copy_count < thread->copy_room) return true;
  size_t room = 2 * thread->copy_room + 8;
  kpar_sim_copy *copies = realloc(thread->copies, room * sizeof *copies);
  if (!copies) return false;
  thread->copies = copies;
  thread->copy_room = room;
  return true;
}

void kpar_sim_copy_async(kp_sim_block *block, void *shared, const void *global, int bytes) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  kpar_sim_thread *thread = kpar_sim_running(machine);
  size_t size = (size_t)bytes;
  kpar_sim_access(block, global, size, size, KP_SIM_READ);
  kpar_sim_access(block, shared, size, size, KP_SIM_WRITE);
  if (!kpar_sim_in_shared(machine, shared, size) || !kpar_sim_heap_holds(machine->heap, global, size))
    kpar_sim_fail(block, "starts an asynchronous copy that is not from device memory to shared memory");
  if (!make_room(thread)) {
    kpar_sim_fail(block, "cannot start an asynchronous copy: out of memory");
    return;
  }
  kpar_sim_copy *copy = &thread->copies[thread->copy_count++];
  *copy = (kpar_sim_copy){memset(shared, KPAR_SIM_POISON, size), global, bytes, thread->groups};
  stamp_copy(machine, copy, IN_FLIGHT);
}

void kpar_sim_commit(kp_sim_block *block) { kpar_sim_running(kpar_sim_machine_of(block))->groups++; }

void kpar_sim_wait(kp_sim_block *block, int pending) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  kpar_sim_thread *thread = kpar_sim_running(machine);
  size_t landed = 0;
  for (; landed < thread->copy_count && thread->copies[landed].group < thread->groups - pending; landed++) {
    const kpar_sim_copy *copy = &thread->copies[landed];
    memcpy(copy->to, copy->from, (size_t)copy->bytes);
    stamp_copy(machine, copy, machine->time * KPAR_SIM_THREADS + block->thread.x);
  }
  thread->copy_count -= landed;
  if (landed) memmove(thread->copies, thread->copies + landed, thread->copy_count * sizeof *thread->copies);
}
