// Chooses among the versions of a kernel, which differ only in speed. All but the plain one are compiled when a launch
// first wants them.
//
// For the specs, KPAR_TEST_VERSION names a version that every launch takes if it can, however small, or is "auto" to
// leave the choice alone. A failure to compile is then an error, and kp.stats().version names the one that ran last.
#include "backends/cpu/cpu.h"

static const struct {
  const char *name;
  bool (*is_possible)(const kpar_plan *plan);
  int64_t (*min_count)(const kpar_plan *plan); // of iterations that repay it, or INT64_MAX
  bool (*suits)(const kpar_plan *plan, const kpar_tiling *tiling);
  void (*emit)(const kpar_plan *plan, kpar_text *source);
} versions[KPAR_CPU_VERSIONS] = {
    [KPAR_CPU_PLAIN] = {.name = "plain"},
    [KPAR_CPU_STREAMED] = {"streamed", kpar_cpu_can_stream, kpar_cpu_min_streamed, kpar_cpu_has_long_rows,
                           kpar_cpu_emit_streaming},
};

void kpar_cpu_open_versions(kpar_cpu_program *program, const kpar_plan *plan) {
  for (int v = KPAR_CPU_PLAIN + 1; v < KPAR_CPU_VERSIONS; v++)
    if (versions[v].is_possible(plan))
      program->versions[v] = (kpar_cpu_alternative){.is_possible = true, .min_count = versions[v].min_count(plan)};
}

void kpar_cpu_close_versions(kpar_runtime *runtime, kpar_cpu_program *program) {
  for (int v = KPAR_CPU_PLAIN + 1; v < KPAR_CPU_VERSIONS; v++)
    if (program->versions[v].module) kpar_module_release(runtime, program->versions[v].module);
}

static bool load(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_plan *plan, int v, kpar_error *error) {
  kpar_cpu_alternative *version = &program->versions[v];
  if (version->module) return true;
  kpar_text source = {0}, log = {0};
  versions[v].emit(plan, &source);
  if (source.failed)
    kpar_error_set(error, "out of memory");
  else
    version->module = kpar_cpu_load(runtime, plan, &(kpar_build){.source = source.data}, &log, error);
  kpar_text_free(&source);
  kpar_text_free(&log);
  if (version->module) kpar_cpu_find(version->module, "kp_run", (void *)&version->run);
  return version->module != NULL;
}

// Returns -1 after a failure that is to be reported.
static int fastest(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job, const kpar_tiling *tiling,
                   kpar_error *error) {
  for (int v = KPAR_CPU_VERSIONS - 1; v > KPAR_CPU_PLAIN; v--) {
    if (!program->versions[v].is_possible) continue;
    int64_t *min = &program->versions[v].min_count;
    if (*min == INT64_MAX || job->count < *min || !versions[v].suits(job->plan, tiling)) continue;
    if (load(runtime, program, job->plan, v, error)) return v;
    if (kpar_cpu_forces_version(runtime) || runtime->interrupted) return -1;
    *min = INT64_MAX;
    kpar_runtime_log(runtime, "a kernel runs without its %s version: %s", versions[v].name, error->message);
  }
  return KPAR_CPU_PLAIN;
}

static int named(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_plan *plan, const char *name,
                 kpar_error *error) {
  for (int v = 0; v < KPAR_CPU_VERSIONS; v++) {
    if (strcmp(name, versions[v].name) != 0) continue;
    if (!program->versions[v].is_possible) return KPAR_CPU_PLAIN;
    return load(runtime, program, plan, v, error) ? v : -1;
  }
  kpar_error_set(error, "KPAR_TEST_VERSION names no version of a kernel: '%s'", name);
  return -1;
}

kpar_cpu_run *kpar_cpu_choose_version(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job,
                                      const kpar_tiling *tiling, kpar_error *error) {
  const char *name = runtime->settings[KPAR_SETTING_TEST_VERSION];
  int v = name && strcmp(name, "auto") != 0 ? named(runtime, program, job->plan, name, error)
                                            : fastest(runtime, program, job, tiling, error);
  if (v < 0) return NULL;
  if (name) runtime->stats.version = versions[v].name;
  return v == KPAR_CPU_PLAIN ? program->run : program->versions[v].run;
}
