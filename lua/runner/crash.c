// Names the kernel that a fatal signal came from, and then lets the signal take its course. A stack overflow
// becomes the launch's error instead, wherever the kernel can be left.
#include "core/device/guard.h"
#include "core/nest/tree.h"
#include "lua/runner/runner.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIGNAL_STACK_BYTES = 64 << 10, PROBE_BYTES = 64 << 10 };

static const struct {
  int number;
  const char *cause;
} faults[] = {{SIGSEGV, "a bad address"},         {SIGBUS, "a bad address"}, {SIGFPE, "an integer division by zero"},
              {SIGILL, "an illegal instruction"}, {SIGTRAP, "a trap"},       {SIGABRT, "an abort"}};

static struct sigaction earlier[KPAR_COUNT(faults)];
static const kpar_runtime *watched;

// A handler may not call printf.
static void print_text(const char *text) { (void)!write(STDERR_FILENO, text, strlen(text)); }

static void print_number(int number) {
  char digits[16] = "", *first = digits + sizeof digits - 1;
  for (; number > 0; number /= 10) *--first = (char)('0' + number % 10);
  print_text(first);
}

static void explain(const kpar_nest *nest, const char *cause, const char *advice) {
  // The script's own output comes first, unless a thread is in the middle of printing.
  if (ftrylockfile(stdout) == 0) fflush_unlocked(stdout);
  print_text("kparlua: ");
  print_text(nest->root.site.file);
  print_text(":");
  print_number(nest->root.site.line);
  print_text(nest->name ? ": the kernel '" : ": this kernel");
  print_text(nest->name ? nest->name : "");
  print_text(nest->name ? "'" : "");
  print_text(watched->is_running_fused ? ", or a later one that a graph has fused with it, crashed: " : " crashed: ");
  print_text(cause);
  print_text("\n");
  print_text(advice);
}

// Kernels touch a growing frame at short steps, so a full stack faults next to the stack pointer.
static bool is_overflow(const siginfo_t *info, const void *context) {
  return info->si_signo == SIGSEGV && info->si_code > 0 &&
         (uintptr_t)info->si_addr - kpar_signal_stack(context) + PROBE_BYTES < 2 * (uintptr_t)PROBE_BYTES;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  static atomic_flag is_told = ATOMIC_FLAG_INIT;
  if (is_overflow(info, context) && kpar_guard_escape_overflow(context, (uintptr_t)info->si_addr)) return;
  int f = 0;
  while (faults[f].number != number) f++;
  if (atomic_flag_test_and_set(&is_told))
    sleep(1); // another thread has crashed too, and ends the process once it has explained
  else if (watched && watched->running && is_overflow(info, context))
    explain(watched->running, KPAR_OVERFLOW_MESSAGE, "");
  else if (watched && watched->running)
    explain(watched->running, faults[f].cause,
            watched->check == KPAR_CHECK_ALL ? "" : "Run the script with --check to find the cause.\n");
  sigaction(number, &earlier[f], NULL);
  raise(number);
}

static pthread_key_t stack_key;

static void drop_signal_stack(void *stack) {
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  free(stack);
}

// A thread whose stack is full can run a handler only on another.
static void add_signal_stack(void) {
  stack_t own;
  if (sigaltstack(NULL, &own) != 0 || !(own.ss_flags & SS_DISABLE)) return;
  void *stack = malloc(SIGNAL_STACK_BYTES);
  if (!stack) return;
  pthread_setspecific(stack_key, stack);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

void kpar_runner_explain_crashes(const kpar_runtime *runtime) {
  watched = runtime;
  if (runtime && pthread_key_create(&stack_key, drop_signal_stack) == 0) {
    kpar_on_guarded_thread = add_signal_stack;
    add_signal_stack();
  }
  const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (int f = 0; runtime && f < KPAR_COUNT(faults); f++) sigaction(faults[f].number, &action, &earlier[f]);
}
