#include "backends/cudasim/fiber.h"

#include "backends/cudasim/prelude/cudasim.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

// Twice a stack, so that an aligned one fits. Only the pages that are touched take memory.
#define MAPPING_BYTES (2 * (size_t)KP_SIM_STACK_BYTES)

// There when the host or the library has AddressSanitizer, whose marks outlast frames that never return.
void __asan_unpoison_memory_region(const volatile void *, size_t) __attribute__((weak, visibility("default")));

// The word after the stack that holds `address`.
static void **stack_end(char *address) {
  return (void **)(address + (KP_SIM_STACK_BYTES - (uintptr_t)address % KP_SIM_STACK_BYTES));
}

static void **fiber_end(const kpar_fiber *fiber) { return stack_end(fiber->mapping + KP_SIM_STACK_BYTES - 1); }

#ifdef KPAR_FIBER_OWN_SWITCH

// Unlike longjmp, this is neither checked by _FORTIFY_SOURCE nor intercepted by sanitizers.
__asm__(".pushsection .text\n"
        ".globl kpar_fiber_switch\n"
        ".hidden kpar_fiber_switch\n"
        ".type kpar_fiber_switch, @function\n"
        "kpar_fiber_switch:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov (%rsi), %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        ".popsection\n");

// Lays out what a switch pops, leaving the stack aligned as after a call.
static void prepare(kpar_fiber *fiber, void (*start)(void), void **top) {
  top[-2] = (void *)start;
  fiber->registers = (void *)(top - 8);
}

#else

void kpar_fiber_switch(kpar_fiber *from, kpar_fiber *to) { swapcontext(&from->registers, &to->registers); }

static void prepare(kpar_fiber *fiber, void (*start)(void), void **top) {
  getcontext(&fiber->registers);
  fiber->registers.uc_stack = (stack_t){.ss_sp = fiber->mapping, .ss_size = (size_t)((char *)top - fiber->mapping)};
  makecontext(&fiber->registers, start, 0);
}

#endif

bool kpar_fiber_open(kpar_fiber *fiber, void (*start)(void), void *owner) {
  void *mapping =
      mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) return false;
  madvise(mapping, MAPPING_BYTES, MADV_NOHUGEPAGE);
  fiber->mapping = mapping;
  void **end = fiber_end(fiber);
  end[-1] = owner;
  prepare(fiber, start, end - 2);
  return true;
}

void kpar_fiber_close(kpar_fiber *fiber) {
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(fiber->mapping, MAPPING_BYTES);
  munmap(fiber->mapping, MAPPING_BYTES);
}

void *kpar_fiber_owner(void) { return stack_end(__builtin_frame_address(0))[-1]; }
