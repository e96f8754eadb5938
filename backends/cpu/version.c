// Compiles a kernel's schedules, and chooses among these versions, which differ only in speed. All but the plain one
// are compiled when a launch first wants them.
//
// For the specs, KPAR_TEST_VERSION names a version that every launch takes if it can, however small, or is "auto" to
// leave the choice alone. A failure to compile is then an error, and kp.stats().version names the one that ran last.
#include "backends/cpu/cpu.h"

void kpar_cpu_open_versions(kpar_cpu_program *program, const kpar_plan *plan) {
  for (int v = KPAR_PLAIN_SCHEDULE + 1; v < KPAR_SCHEDULES; v++)
    program->versions[v].is_possible = kpar_schedule_make(&program->versions[v].schedule, plan, v);
}

void kpar_cpu_close_versions(kpar_runtime *runtime, kpar_cpu_program *program) {
  for (int v = 0; v < KPAR_SCHEDULES; v++)
    if (program->versions[v].module) kpar_module_release(runtime, program->versions[v].module);
}

static bool load(kpar_runtime *runtime, kpar_cpu_version *version, const kpar_plan *plan, kpar_error *error) {
  if (version->module) return true;
  kpar_text source = {0}, log = {0};
  kpar_cpu_emit_version(plan, &version->schedule, &source);
  if (source.failed)
    kpar_error_set(error, "out of memory");
  else
    version->module = kpar_cpu_load(runtime, plan, &(kpar_build){.source = source.data}, &log, error);
  kpar_text_free(&source);
  kpar_text_free(&log);
  if (!version->module) return false;
  kpar_cpu_find(version->module, "kp_run", (void *)&version->run);
  kpar_cpu_on_failure(version->module, kpar_cpu_abandon);
  return true;
}

static bool suits(const kpar_schedule *schedule, const kpar_cpu_program *program, const kpar_job *job) {
  kpar_tiling tiling;
  if (job->count == 0 || job->count < schedule->min_count) return false;
  kpar_tiling_make(&tiling, schedule, job, program->result_bytes);
  return tiling.tile[tiling.order[0]] >= schedule->min_row;
}

static void give_up(kpar_runtime *runtime, kpar_cpu_version *version, const char *name, const kpar_error *error) {
  kpar_text schedule = {0};
  kpar_schedule_print(&version->schedule, &schedule);
  kpar_runtime_log(runtime, "a kernel runs without its %s version (%s): %s", name, kpar_text_string(&schedule),
                   error->message);
  kpar_text_free(&schedule);
  version->is_possible = false;
}

// Returns -1 after a failure that is to be reported.
static int fastest(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job, kpar_error *error) {
  for (int v = KPAR_SCHEDULES - 1; v > KPAR_PLAIN_SCHEDULE; v--) {
    kpar_cpu_version *version = &program->versions[v];
    if (!version->is_possible || !suits(&version->schedule, program, job)) continue;
    if (load(runtime, version, job->plan, error)) return v;
    if (kpar_cpu_forces_version(runtime) || runtime->interrupted) return -1;
    give_up(runtime, version, kpar_schedule_name(v), error);
  }
  return KPAR_PLAIN_SCHEDULE;
}

static int named(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_plan *plan, const char *name,
                 kpar_error *error) {
  for (int v = 0; v < KPAR_SCHEDULES; v++) {
    if (strcmp(name, kpar_schedule_name(v)) != 0) continue;
    if (!program->versions[v].is_possible) return KPAR_PLAIN_SCHEDULE;
    return load(runtime, &program->versions[v], plan, error) ? v : -1;
  }
  kpar_error_set(error, "KPAR_TEST_VERSION names no version of a kernel: '%s'", name);
  return -1;
}

const kpar_cpu_version *kpar_cpu_choose_version(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job,
                                                kpar_tiling *tiling, kpar_error *error) {
  const char *name = runtime->settings[KPAR_SETTING_TEST_VERSION];
  int v = name && strcmp(name, "auto") != 0 ? named(runtime, program, job->plan, name, error)
                                            : fastest(runtime, program, job, error);
  if (v < 0) return NULL;
  if (name) runtime->stats.version = kpar_schedule_name(v);
  if (job->count > 0) kpar_tiling_make(tiling, &program->versions[v].schedule, job, program->result_bytes);
  return &program->versions[v];
}
