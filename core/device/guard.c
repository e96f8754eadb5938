#include "core/device/guard.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id // as timer_create(2) calls it
#define sigev_notify_thread_id _sigev_un._tid
#endif

// Programs ignore SIGURG by default, and debuggers pass it on in silence.
enum { STOP_SIGNAL = SIGURG, RETRY_NANOSECONDS = 200000, MAX_THREADS = 2 * KPAR_MAX_THREADS };
static const double PATIENCE_SECONDS = 0.5;

// Others read `id` and `interrupted`. The rest belongs to the thread and its signal handler.
typedef struct kpar_guarded_thread {
  _Alignas(64) atomic_long id; // 0 if the record is free
  const atomic_bool *_Atomic interrupted;
  kpar_guard *volatile guard;
  volatile bool has_timer;
  int timer;
  double first_asked;
} guarded_thread;

static guarded_thread threads[MAX_THREADS];
static atomic_int thread_count;
static _Thread_local guarded_thread *own;
static pthread_key_t own_key;
static struct sigaction earlier;
void (*kpar_on_guarded_thread)(void);

// Segments.

static int find_segment(struct dl_phdr_info *library, size_t size, void *sought) {
  kpar_text_segment *found = sought;
  (void)size;
  for (int h = 0; h < library->dlpi_phnum; h++) {
    const kpar_text_segment each = {library->dlpi_addr + library->dlpi_phdr[h].p_vaddr, library->dlpi_phdr[h].p_memsz};
    if (library->dlpi_phdr[h].p_type != PT_LOAD || !kpar_segment_holds(each, found->start)) continue;
    *found = each;
    return 1;
  }
  return 0;
}

kpar_text_segment kpar_segment_holding(uintptr_t instruction) {
  kpar_text_segment found = {instruction, 0};
  dl_iterate_phdr(find_segment, &found);
  return found;
}

// The threads' records.

static void release_record(void *record) {
  own = NULL;
  ((guarded_thread *)record)->id = 0;
}

static void keep_only_own_record(void) {
  for (guarded_thread *each = threads; each < threads + thread_count; each++)
    if (each == own)
      each->id = syscall(SYS_gettid);
    else
      memset(each, 0, sizeof *each);
}

static bool has_key;
static void prepare_records(void) {
  has_key = pthread_key_create(&own_key, release_record) == 0;
  pthread_atfork(NULL, NULL, keep_only_own_record);
}

// A thread for which there is no record is stopped only between tiles.
static guarded_thread *take_record(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static _Thread_local guarded_thread unlisted;
  pthread_once(&once, prepare_records);
  if (kpar_on_guarded_thread) kpar_on_guarded_thread();
  long id = syscall(SYS_gettid);
  for (int t = 0; has_key && t < MAX_THREADS; t++) {
    if (!atomic_compare_exchange_strong(&threads[t].id, &(long){0}, id)) continue;
    for (int count = thread_count; count <= t && !atomic_compare_exchange_weak(&thread_count, &count, t + 1);) continue;
    pthread_setspecific(own_key, &threads[t]);
    return &threads[t];
  }
  return &unlisted;
}

void kpar_guard_open(kpar_guard *guard) {
  guarded_thread *thread = own;
  if (!thread) thread = own = take_record();
  guard->thread = thread;
  guard->outer = thread->guard;
  atomic_signal_fence(memory_order_seq_cst);
  thread->guard = guard;
  thread->interrupted = guard->interrupted; // either the interrupter sees this, or this thread sees the interruption
}

void kpar_guard_close(kpar_guard *guard) {
  guarded_thread *thread = guard->thread;
  thread->guard = guard->outer;
  atomic_store_explicit(&thread->interrupted, guard->outer ? guard->outer->interrupted : NULL, memory_order_relaxed);
  if (!thread->has_timer || guard->outer) return;
  syscall(SYS_timer_delete, thread->timer);
  thread->has_timer = false;
}

void kpar_guard_poll(void) {
  kpar_guard *guard = own ? own->guard : NULL;
  if (guard && *guard->interrupted) guard->leave(guard);
}

// The signal. Its handler returns into `leave`, as if the kernel had called that. A jump out of the handler would lose
// the thread's floating-point mode.

typedef void exit_function(kpar_guard *guard);

#if defined __x86_64__

static void leave_kernel(kpar_guard *guard, exit_function *leave) {
  __asm__ volatile("emms"); // drops any long doubles
  leave(guard);
}

uintptr_t kpar_signal_stack(const void *context) { return ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RSP]; }

static bool divert(ucontext_t *context, kpar_guard *guard, exit_function *leave, uintptr_t stack) {
  greg_t *registers = context->uc_mcontext.gregs;
  if (!kpar_segment_holds(guard->code, registers[REG_RIP])) return false;
  registers[REG_RSP] = ((greg_t)stack & -16) - 8;
  registers[REG_RDI] = (greg_t)guard;
  registers[REG_RSI] = (greg_t)leave;
  registers[REG_RIP] = (greg_t)leave_kernel;
  return true;
}

#elif defined __aarch64__

uintptr_t kpar_signal_stack(const void *context) { return ((const ucontext_t *)context)->uc_mcontext.sp; }

static bool divert(ucontext_t *context, kpar_guard *guard, exit_function *leave, uintptr_t stack) {
  if (!kpar_segment_holds(guard->code, context->uc_mcontext.pc)) return false;
  context->uc_mcontext.sp = stack & -16;
  context->uc_mcontext.regs[0] = (uintptr_t)guard;
  context->uc_mcontext.pc = (uintptr_t)leave;
  return true;
}

#else

uintptr_t kpar_signal_stack(const void *context) { return (void)context, 0; }

static bool divert(ucontext_t *context, kpar_guard *guard, exit_function *leave, uintptr_t stack) {
  return (void)context, (void)guard, (void)leave, (void)stack, false;
}

#endif

// A handler does not use `own`, as a thread's first use of that may allocate.
static guarded_thread *find_own_record(void) {
  long id = syscall(SYS_gettid);
  for (guarded_thread *each = threads; each < threads + thread_count; each++)
    if (each->id == id) return each;
  return NULL;
}

bool kpar_guard_escape_overflow(void *context, uintptr_t fault) {
  const guarded_thread *thread = find_own_record();
  kpar_guard *guard = thread ? thread->guard : NULL;
  return guard && guard->leave_overflowed && fault < (uintptr_t)guard &&
         divert(context, guard, guard->leave_overflowed, (uintptr_t)__builtin_frame_address(0));
}

// These are system calls, since the C library's timer_create is not for signal handlers.
static void keep_asking(guarded_thread *thread) {
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = STOP_SIGNAL, .sigev_value.sival_ptr = (void *)threads};
  event.sigev_notify_thread_id = (pid_t)thread->id;
  const struct itimerspec often = {{0, RETRY_NANOSECONDS}, {0, RETRY_NANOSECONDS}};
  thread->first_asked = kpar_now();
  thread->has_timer = syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &thread->timer) == 0;
  if (thread->has_timer) syscall(SYS_timer_settime, thread->timer, 0, &often, NULL);
}

static void try_to_stop(guarded_thread *thread, ucontext_t *context) {
  kpar_guard *guard = thread->guard;
  if (!guard || !*guard->interrupted) return;
  if (!thread->has_timer) keep_asking(thread);
  if (!guard->has_grace_period || kpar_now() - thread->first_asked > PATIENCE_SECONDS)
    divert(context, guard, guard->leave, kpar_signal_stack(context));
}

static void pass_on(int number, siginfo_t *info, void *context) {
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) return;
  if (earlier.sa_flags & SA_SIGINFO)
    earlier.sa_sigaction(number, info, context);
  else
    earlier.sa_handler(number);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int cause = errno;
  guarded_thread *thread = find_own_record();
  if (thread) try_to_stop(thread, context);
  bool is_ours = (info->si_code == SI_QUEUE || info->si_code == SI_TIMER) && info->si_value.sival_ptr == threads;
  if (!is_ours) pass_on(number, info, context);
  errno = cause;
}

static void ask_to_stop(long id) {
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  struct sigaction before;
  sigaction(STOP_SIGNAL, NULL, &before);
  if (before.sa_sigaction != on_signal) {
    earlier = before;
    sigaction(STOP_SIGNAL, &action, NULL);
  }
  siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};
  info.si_value.sival_ptr = threads;
  syscall(SYS_rt_tgsigqueueinfo, getpid(), id, STOP_SIGNAL, &info);
}

void kpar_interrupt_runtime(kpar_runtime *runtime) {
  int cause = errno;
  runtime->interrupted = true;
  for (guarded_thread *each = threads; each < threads + thread_count; each++)
    if (each->interrupted == &runtime->interrupted) ask_to_stop(each->id);
  errno = cause;
}
