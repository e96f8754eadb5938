// Compiles and runs a checked kernel. A finding jumps out of the kernel, to the thread's frame.
#include "backends/check/checker.h"

#include <stdlib.h>

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { MAX_FLAGS = 64 };

_Thread_local kpar_check_frame *kpar_current_frame;
_Thread_local kpar_checker *kpar_checking;

static const char *const *joined(const char *list[MAX_FLAGS], const char *const *first, const char *const *second) {
  int count = 0;
  for (; first && *first; first++) list[count++] = *first;
  while ((list[count++] = *second++)) continue;
  return list;
}

kpar_module *kpar_check_load(kpar_runtime *runtime, const kpar_plan *plan, kpar_build build, kpar_text *log,
                             kpar_error *error) {
#define ENTRY(name, parameters, arguments) kpar_on_##name,
  static const kp_checker handlers = {KP_FAILURES(ENTRY) KP_EVENTS(ENTRY)};
  const char *lists[6][MAX_FLAGS];
  // Nothing may jump out of a SIMD loop.
  build.flags =
      joined(lists[0], build.flags, ARGUMENTS("-fno-openmp-simd", "-O2", "-fsanitize=integer-divide-by-zero"));
  build.gcc_flags = joined(lists[4], build.gcc_flags, ARGUMENTS("-fsanitize=bounds"));
  build.clang_flags = joined(lists[5], build.clang_flags, ARGUMENTS("-fsanitize=array-bounds"));
  if (plan->check == KPAR_CHECK_ALL) {
    build.flags = joined(lists[1], build.flags,
                         ARGUMENTS("-O1", "-fsanitize=thread", "-fwrapv", "-fno-builtin", "-fno-strict-aliasing"));
    build.gcc_flags = joined(lists[2], build.gcc_flags, ARGUMENTS("--param=tsan-instrument-func-entry-exit=0"));
    build.clang_flags = joined(
        lists[3], build.clang_flags,
        ARGUMENTS("-mllvm", "-tsan-instrument-func-entry-exit=0", "-mllvm", "-tsan-instrument-read-before-write"));
  }
  kpar_module *module = kpar_module_load(runtime, &build, log, error);
  if (!module) return NULL;
  *(const kp_checker **)kpar_module_symbol(module, "kp_the_checker") = &handlers;
  *(void (**)(int))kpar_module_symbol(module, "kp_on_failure") = kpar_report_assertion;
  return module;
}

// A status, with what it takes to interrupt the kernel.
typedef struct {
  struct kpar_check_status status;
  kpar_guard guard; // each thread opens a copy
} guarded_status;

static void leave(kpar_guard *guard) {
  (void)guard;
  kpar_abandon_with("interrupted");
}

// A check of bounds leaves the launch to the CPU's own code, with these in place of the kernel's functions. The status
// travels in the job's last slot, where the kernel does not look.
enum { STATUS_SLOT = KPAR_MAX_SLOTS - 1 };

static void call_in_frame(bool is_upsweep, const kpar_value *slots, const kpar_box *box, void *results,
                          char *const *regions) {
  kpar_check_frame frame = {.status = slots[STATUS_SLOT].pointer};
  const kpar_cpu_program *program = frame.status->program;
  kpar_guard guard = ((const guarded_status *)frame.status)->guard;
  kpar_current_frame = &frame;
  kpar_guard_open(&guard);
  if (!setjmp(frame.escape) && !frame.status->has_failed) {
    kpar_guard_poll();
    (is_upsweep ? program->upsweep : program->run)(slots, box, results, regions);
  }
  kpar_guard_close(&guard);
  kpar_current_frame = NULL;
}

static void run_in_frame(const kpar_value *slots, const kpar_box *box, void *results, char *const *regions) {
  call_in_frame(false, slots, box, results, regions);
}

static void upsweep_in_frame(const kpar_value *slots, const kpar_box *box, void *results, char *const *regions) {
  call_in_frame(true, slots, box, results, regions);
}

static bool check_bounds(kpar_cpu *cpu, kpar_cpu_program *program, kpar_job *job, struct kpar_check_status *status) {
  kpar_cpu_program wrapped = *program;
  wrapped.run = run_in_frame;
  wrapped.upsweep = upsweep_in_frame;
  job->slots[STATUS_SLOT].pointer = status;
  bool ran = kpar_cpu_launch(cpu, &wrapped, job, status->error);
  program->seconds_for_one = wrapped.seconds_for_one;
  return ran && !status->has_failed;
}

static void run_whole(kpar_checker *checker, const kpar_cpu_program *program) {
  kpar_box box = {.hi = {1}}; // a grid's loops have their own bounds
  for (int d = 0; d < checker->plan->rank && checker->plan->policy != KPAR_POLICY_GRID; d++) {
    box.lo[d] = checker->slots[d * KPAR_DIMENSION_SLOTS + KPAR_SLOT_LO].i64;
    box.hi[d] = checker->job->count ? checker->slots[d * KPAR_DIMENSION_SLOTS + KPAR_SLOT_HI].i64 : box.lo[d];
  }
  for (size_t r = 0; program->start && r < 2; r++) program->start(checker->results + r * program->result_bytes);
  kpar_guard_poll();
  program->run(checker->slots, &box, checker->results, checker->addresses);
  if (program->store) program->store(checker->results, checker->job->results);
}

static void run_whole_in_frame(kpar_checker *checker, struct kpar_check_status *status) {
  kpar_check_frame frame = {.status = status};
  const char *const *module = kpar_module_symbol(status->program->module, "kp_module");
  checker->module = (uintptr_t)module[0];
  checker->module_bytes = (uintptr_t)(module[1] - module[0]);
  checker->stack_top = (uintptr_t)__builtin_frame_address(0);
  kpar_current_frame = &frame;
  kpar_checking = checker;
  kpar_guard *guard = &((guarded_status *)status)->guard;
  kpar_guard_open(guard);
  if (!setjmp(frame.escape)) run_whole(checker, status->program);
  kpar_guard_close(guard);
  kpar_current_frame = NULL;
  kpar_checking = NULL;
}

static bool check_all(kpar_cpu *cpu, kpar_job *job, struct kpar_check_status *status) {
  kpar_checker *checker = calloc(1, sizeof *checker);
  if (!checker) return kpar_fail_memory(status->error);
  checker->job = job;
  checker->plan = job->plan;
  checker->interrupted = &cpu->space.runtime->interrupted;
  checker->rank = -1;
  bool is_open = kpar_regions_open(checker, status->program->result_bytes) && kpar_order_open(checker);
  if (is_open) run_whole_in_frame(checker, status);
  kpar_regions_close(checker);
  kpar_order_close(checker);
  kpar_text_free(&checker->undo);
  kpar_arena_free(&checker->arena);
  free(checker);
  return is_open ? !status->has_failed : kpar_fail_memory(status->error);
}

bool kpar_check_launch(kpar_cpu *cpu, kpar_cpu_program *program, kpar_job *job, kpar_error *error) {
  if (!program->code.bytes) program->code = kpar_segment_holding((uintptr_t)program->run);
  guarded_status all = {{job->plan, program, error, false},
                        kpar_cpu_guard(job->plan, program->code, &cpu->space.runtime->interrupted, leave)};
  return job->plan->check == KPAR_CHECK_ALL ? check_all(cpu, job, &all.status)
                                            : check_bounds(cpu, program, job, &all.status);
}
