// Compiles and runs a checked kernel. A finding jumps out of the kernel, to the thread's watch.
#include "backends/check/checker.h"

#include <stdlib.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { MAX_FLAGS = 64 };

_Thread_local kpar_watch *kpar_watching;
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
  build.flags = joined(lists[0], build.flags, WORDS("-fno-openmp-simd", "-O2", "-fsanitize=integer-divide-by-zero"));
  build.gcc_flags = joined(lists[4], build.gcc_flags, WORDS("-fsanitize=bounds"));
  build.clang_flags = joined(lists[5], build.clang_flags, WORDS("-fsanitize=array-bounds"));
  if (plan->check == KPAR_CHECK_ALL) {
    build.flags = joined(lists[1], build.flags,
                         WORDS("-O1", "-fsanitize=thread", "-fwrapv", "-fno-builtin", "-fno-strict-aliasing"));
    build.gcc_flags = joined(lists[2], build.gcc_flags, WORDS("--param=tsan-instrument-func-entry-exit=0"));
    build.clang_flags =
        joined(lists[3], build.clang_flags,
               WORDS("-mllvm", "-tsan-instrument-func-entry-exit=0", "-mllvm", "-tsan-instrument-read-before-write"));
  }
  kpar_module *module = kpar_module_load(runtime, &build, log, error);
  if (!module) return NULL;
  *(const kp_checker **)kpar_module_symbol(module, "kp_the_checker") = &handlers;
  *(void (**)(int))kpar_module_symbol(module, "kp_on_failure") = kpar_report_assertion;
  return module;
}

// A verdict, with what it takes to interrupt the kernel.
typedef struct {
  struct kpar_verdict verdict;
  kpar_guard guard; // each thread opens a copy
} hearing;

static void leave(kpar_guard *guard) {
  (void)guard;
  kpar_abandon_with("interrupted");
}

// A check of bounds leaves the launch to the CPU's own code, with these in place of the kernel's functions. The verdict
// travels in the job's last word, where the kernel does not look.
enum { VERDICT_WORD = KPAR_MAX_WORDS - 1 };

static void call_watched(bool is_survey, const kpar_value *words, const kpar_box *box, void *results,
                         char *const *regions) {
  kpar_watch watch = {.verdict = words[VERDICT_WORD].pointer};
  const kpar_cpu_program *program = watch.verdict->program;
  kpar_guard guard = ((const hearing *)watch.verdict)->guard;
  kpar_watching = &watch;
  kpar_guard_open(&guard);
  if (!setjmp(watch.escape) && !watch.verdict->has_failed) {
    kpar_guard_poll();
    (is_survey ? program->survey : program->run)(words, box, results, regions);
  }
  kpar_guard_close(&guard);
  kpar_watching = NULL;
}

static void run_watched(const kpar_value *words, const kpar_box *box, void *results, char *const *regions) {
  call_watched(false, words, box, results, regions);
}

static void survey_watched(const kpar_value *words, const kpar_box *box, void *results, char *const *regions) {
  call_watched(true, words, box, results, regions);
}

static bool check_bounds(kpar_cpu *cpu, kpar_cpu_program *program, kpar_job *job, struct kpar_verdict *verdict) {
  kpar_cpu_program watched = *program;
  watched.run = run_watched;
  watched.survey = survey_watched;
  job->words[VERDICT_WORD].pointer = verdict;
  bool ran = kpar_cpu_launch(cpu, &watched, job, verdict->error);
  program->seconds_for_one = watched.seconds_for_one;
  return ran && !verdict->has_failed;
}

static void run_whole(kpar_checker *checker, const kpar_cpu_program *program) {
  kpar_box box = {.hi = {1}}; // a grid's loops have their own bounds
  for (int d = 0; d < checker->plan->rank && checker->plan->policy != KPAR_POLICY_GRID; d++) {
    box.lo[d] = checker->words[d * KPAR_DIMENSION_WORDS + KPAR_WORD_LO].i64;
    box.hi[d] = checker->job->count ? checker->words[d * KPAR_DIMENSION_WORDS + KPAR_WORD_HI].i64 : box.lo[d];
  }
  for (size_t r = 0; program->start && r < 2; r++) program->start(checker->results + r * program->result_bytes);
  kpar_guard_poll();
  program->run(checker->words, &box, checker->results, checker->addresses);
  if (program->store) program->store(checker->results, checker->job->results);
}

static void watch_whole(kpar_checker *checker, struct kpar_verdict *verdict) {
  kpar_watch watch = {.verdict = verdict};
  const char *const *module = kpar_module_symbol(verdict->program->module, "kp_module");
  checker->module = (uintptr_t)module[0];
  checker->module_bytes = (uintptr_t)(module[1] - module[0]);
  checker->stack_top = (uintptr_t)__builtin_frame_address(0);
  kpar_watching = &watch;
  kpar_checking = checker;
  kpar_guard *guard = &((hearing *)verdict)->guard;
  kpar_guard_open(guard);
  if (!setjmp(watch.escape)) run_whole(checker, verdict->program);
  kpar_guard_close(guard);
  kpar_watching = NULL;
  kpar_checking = NULL;
}

static bool check_all(kpar_cpu *cpu, kpar_job *job, struct kpar_verdict *verdict) {
  kpar_checker *checker = calloc(1, sizeof *checker);
  if (!checker) return kpar_fail_memory(verdict->error);
  checker->job = job;
  checker->plan = job->plan;
  checker->interrupted = &cpu->space.runtime->interrupted;
  checker->rank = -1;
  bool is_open = kpar_regions_open(checker, verdict->program->result_bytes) && kpar_order_open(checker);
  if (is_open) watch_whole(checker, verdict);
  kpar_regions_close(checker);
  kpar_order_close(checker);
  kpar_text_free(&checker->undo);
  kpar_arena_free(&checker->arena);
  free(checker);
  return is_open ? !verdict->has_failed : kpar_fail_memory(verdict->error);
}

bool kpar_check_launch(kpar_cpu *cpu, kpar_cpu_program *program, kpar_job *job, kpar_error *error) {
  if (!program->code.bytes) program->code = kpar_segment_holding((uintptr_t)program->run);
  hearing all = {{job->plan, program, error, false},
                 kpar_cpu_guard(job->plan, program->code, &cpu->space.runtime->interrupted, leave)};
  return job->plan->check == KPAR_CHECK_ALL ? check_all(cpu, job, &all.verdict)
                                            : check_bounds(cpu, program, job, &all.verdict);
}
