// Stops a kernel in the middle of an iteration, without slowing its loops. A thread runs compiled code under a guard.
// An interruption sends it a signal, again and again until that finds it in the kernel's own code, which holds no lock
// or memory of the runtime's or the C library's. There the thread leaves the kernel, as after a failed assertion.
#pragma once

#include "core/device/runtime.h"

#include <stdint.h>

// The instructions of one module.
typedef struct {
  uintptr_t start, bytes;
} kpar_text_segment;

// It searches every loaded library, so keep the answer.
kpar_text_segment kpar_segment_holding(uintptr_t instruction);

static inline bool kpar_segment_holds(kpar_text_segment segment, uintptr_t instruction) {
  return instruction - segment.start < segment.bytes;
}

#define KPAR_OVERFLOW_MESSAGE                                                                                          \
  "a stack overflow: put large arrays in scratch and limit recursion, or raise `ulimit -s` and OMP_STACKSIZE"

typedef struct kpar_guard kpar_guard;
struct kpar_guard {
  const atomic_bool *interrupted;
  kpar_text_segment code;
  bool has_grace_period;            // the kernel may hold something of a foreign library's, so it gets time to finish
  void (*leave)(kpar_guard *guard); // called on the kernel's stack; never returns
  // The same after a stack overflow, and on the handler's stack. NULL if there is no way out of one.
  void (*leave_overflowed)(kpar_guard *guard);

  kpar_guard *outer;
  struct kpar_guarded_thread *thread;
};

// Guards nest. After opening one, look at `interrupted` before running the kernel: an earlier interruption sends
// nothing.
void kpar_guard_open(kpar_guard *guard);
void kpar_guard_close(kpar_guard *guard);
// Leaves the kernel now, if this thread's guard has been interrupted.
void kpar_guard_poll(void);

// Sets the runtime's `interrupted`, and stops its kernels. Any thread or signal handler may call it. The first call
// that finds a kernel running installs a handler of SIGURG, which passes other such signals on.
void kpar_interrupt_runtime(kpar_runtime *runtime);

// For a program that handles crashes: called on each thread before its first guard. It may be NULL.
extern void (*kpar_on_guarded_thread)(void);
// The stack pointer in a signal handler's context, or 0 on an unknown processor.
uintptr_t kpar_signal_stack(const void *context);
// For that program's handler of a stack overflow, which runs on a stack of its own. True if the thread will leave its
// kernel once the handler returns: it was in the kernel's own code, and `fault` lies beyond the guard's frame.
bool kpar_guard_escape_overflow(void *context, uintptr_t fault);
