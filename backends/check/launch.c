// Runs a checked kernel. A finding jumps out of the kernel, to the thread's frame.
#include "backends/check/checker.h"

#include <stdlib.h>

_Thread_local kpar_check_frame *kpar_current_frame;
_Thread_local kpar_checker *kpar_checking;

// One launch. A check of bounds leaves it to the CPU's launcher, and only makes the calls.
typedef struct {
  kpar_cpu_caller caller;
  struct kpar_check_status status;
  kpar_guard guard; // each thread opens a copy
} checked_launch;

static void leave(kpar_guard *guard) {
  (void)guard;
  kpar_abandon_with("interrupted");
}

static void leave_overflowed(kpar_guard *guard) {
  (void)guard;
  kpar_abandon_with(KPAR_OVERFLOW_MESSAGE);
}

static void call_in_frame(kpar_cpu_caller *self, kpar_cpu_run *run, const kpar_value *slots, const kpar_box *box,
                          void *results, char *const *regions) {
  checked_launch *launch = (checked_launch *)self;
  kpar_check_frame frame = {.status = &launch->status};
  kpar_guard guard = launch->guard;
  kpar_current_frame = &frame;
  kpar_guard_open(&guard);
  if (!setjmp(frame.escape) && !frame.status->has_failed) {
    kpar_guard_poll();
    run(slots, box, results, regions);
  }
  kpar_guard_close(&guard);
  kpar_current_frame = NULL;
}

static void run_whole(kpar_checker *checker, const kpar_cpu_program *program) {
  kpar_box box = {.hi = {1}}; // a grid's loops have their own bounds
  for (int d = 0; d < checker->plan->rank && checker->plan->policy != KPAR_POLICY_GRID; d++) {
    box.lo[d] = checker->slots[d * KPAR_DIMENSION_SLOTS + KPAR_SLOT_LO].i64;
    box.hi[d] = checker->job->count ? checker->slots[d * KPAR_DIMENSION_SLOTS + KPAR_SLOT_HI].i64 : box.lo[d];
  }
  for (size_t r = 0; program->start && r < 2; r++) program->start(checker->results + r * program->result_bytes);
  kpar_guard_poll();
  kpar_cpu_plain(program)->run(checker->slots, &box, checker->results, checker->addresses);
  if (program->store) program->store(checker->results, checker->job->results);
}

static void run_whole_in_frame(kpar_checker *checker, checked_launch *launch) {
  struct kpar_check_status *status = &launch->status;
  kpar_check_frame frame = {.status = status};
  const char *const *module = kpar_module_symbol(kpar_cpu_plain(status->program)->module, "kp_module");
  checker->module = (uintptr_t)module[0];
  checker->module_bytes = (uintptr_t)(module[1] - module[0]);
  checker->stack_top = (uintptr_t)__builtin_frame_address(0);
  kpar_current_frame = &frame;
  kpar_checking = checker;
  kpar_guard_open(&launch->guard);
  if (!setjmp(frame.escape)) run_whole(checker, status->program);
  kpar_guard_close(&launch->guard);
  kpar_current_frame = NULL;
  kpar_checking = NULL;
}

static bool check_all(kpar_cpu *cpu, kpar_job *job, checked_launch *launch) {
  struct kpar_check_status *status = &launch->status;
  kpar_checker *checker = calloc(1, sizeof *checker);
  if (!checker) return kpar_fail_memory(status->error);
  checker->job = job;
  checker->plan = job->plan;
  checker->interrupted = &cpu->space.runtime->interrupted;
  checker->rank = -1;
  bool is_open = kpar_regions_open(checker, status->program->result_bytes) && kpar_order_open(checker) &&
                 kpar_records_open(checker);
  if (is_open) run_whole_in_frame(checker, launch);
  kpar_regions_close(checker);
  kpar_order_close(checker);
  kpar_text_free(&checker->undo);
  kpar_arena_free(&checker->arena);
  free(checker);
  return is_open ? !status->has_failed : kpar_fail_memory(status->error);
}

bool kpar_check_launch(kpar_space *space, kpar_program *compiled, kpar_job *job, kpar_error *error) {
  kpar_cpu *cpu = (kpar_cpu *)space;
  kpar_cpu_program *program = (kpar_cpu_program *)compiled;
  checked_launch launch = {.caller = {call_in_frame},
                           .status = {job->plan, program, error, false},
                           .guard = kpar_cpu_guard(job->plan, program->code, &space->runtime->interrupted, leave)};
  launch.guard.leave_overflowed = leave_overflowed;
  if (job->plan->check == KPAR_CHECK_ALL) return check_all(cpu, job, &launch);
  return kpar_cpu_launch(cpu, program, job, &launch.caller, error) && !launch.status.has_failed;
}
