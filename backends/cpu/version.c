// Chooses among a kernel's versions, which differ only in speed. A launch takes the tuner's if it has one, and
// otherwise the first version: the plain one, unless a schedule is expected to be faster at that size.
//
// For the specs, KPAR_TEST_VERSION names the variations that every launch takes if it can, however small, as in
// "interchanged+values"; or it is "auto" to leave the choice alone. A failure to compile is then an error, and
// kp.stats().version names the version that ran last. tuner/pretence.h has one more form.
#include "backends/cpu/version.h"

#include "backends/cpu/tuner/pretence.h"
#include "backends/cpu/tuner/tuner.h"

void kpar_cpu_open_versions(kpar_cpu_program *program, const kpar_plan *plan) {
  program->has_versions = kpar_plan_has_versions(plan);
  for (int v = KPAR_PLAIN_SCHEDULE + 1; v < KPAR_SCHEDULES; v++) {
    kpar_cpu_version *version = &program->versions[v];
    version->is_possible =
        kpar_schedule_make(&version->schedule, plan, KPAR_VARIATION(v)) && version->schedule.min_count < INT64_MAX;
    if (version->is_possible) program->guesses |= KPAR_VARIATION(v);
  }
}

bool kpar_cpu_pack_versions(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_plan *plan,
                            kpar_error *error) {
  const kpar_stats stats = runtime->stats; // they count what the script's launches need
  bool packed = true;
  for (int v = 0; packed && runtime->settings[KPAR_SETTING_PACK_INTO] && v < KPAR_SCHEDULES; v++)
    if (program->guesses & KPAR_VARIATION(v))
      packed = kpar_cpu_load_version(runtime, &program->versions[v], plan, (kpar_build){0}, error);
  runtime->stats = stats;
  return packed;
}

void kpar_cpu_close_versions(kpar_runtime *runtime, kpar_cpu_program *program) {
  kpar_tuner_close(program->tuner);
  kpar_cpu_drop_candidate(runtime, program, &program->forced);
  for (int v = 0; v < KPAR_SCHEDULES; v++)
    if (program->versions[v].module) kpar_module_release(runtime, program->versions[v].module);
}

static bool suits(const kpar_schedule *schedule, const kpar_cpu_program *program, const kpar_job *job) {
  kpar_tiling tiling;
  if (job->count == 0 || job->count < schedule->min_count) return false;
  kpar_tiling_make(&tiling, schedule, job, program->result_bytes);
  return tiling.tile[tiling.order[0]] >= schedule->min_row;
}

static int guess(const kpar_cpu_program *program, const kpar_job *job) {
  for (kpar_variations left = program->guesses; left;) {
    int v = 31 - __builtin_clz(left);
    if (suits(&program->versions[v].schedule, program, job)) return v;
    left ^= KPAR_VARIATION(v);
  }
  return KPAR_PLAIN_SCHEDULE;
}

// Returns -1 after a failure that is to be reported.
static int load_guess(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job, int v, kpar_error *error) {
  kpar_cpu_version *version = &program->versions[v];
  if (version->module || kpar_cpu_load_version(runtime, version, job->plan, (kpar_build){0}, error)) return v;
  if (kpar_cpu_forces_version(runtime) || runtime->interrupted) return -1;
  kpar_text schedule = {0};
  kpar_schedule_print(&version->schedule, &schedule);
  kpar_runtime_log(runtime, "a kernel runs without its %s version (%s): %s", kpar_schedule_name(v),
                   kpar_text_string(&schedule), error->message);
  kpar_text_free(&schedule);
  program->guesses ^= KPAR_VARIATION(v);
  return load_guess(runtime, program, job, guess(program, job), error);
}

static bool tunes(const kpar_runtime *runtime, const kpar_cpu_program *program, const kpar_job *job) {
  int64_t too_few = kpar_cpu_forces_version(runtime) ? 0 : kpar_cpu_plain(program)->schedule.blocking.min_block;
  return program->has_versions && job->count > too_few && kpar_cpu_may_tune(runtime);
}

const kpar_cpu_version *kpar_cpu_settled_version(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                                 bool has_cells, bool is_reused, kpar_error *error) {
  kpar_runtime *runtime = cpu->space.runtime;
  int v = guess(program, job);
  const kpar_cpu_candidate *tuned =
      tunes(runtime, program, job) ? kpar_tuner_holder(cpu, program, job, KPAR_VARIATION(v)) : NULL;
  if (tuned && !(is_reused && tuned->version.schedule.strip) &&
      !(has_cells && kpar_known_has_scalar(&tuned->choice.known, job->plan)))
    return &tuned->version;
  if (is_reused && program->versions[v].schedule.strip) return kpar_cpu_plain(program);
  v = load_guess(runtime, program, job, v, error);
  return v < 0 ? NULL : &program->versions[v];
}

static const kpar_cpu_version *fastest(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                       kpar_error *error) {
  kpar_runtime *runtime = cpu->space.runtime;
  int v = guess(program, job);
  const char *setting = runtime->settings[KPAR_SETTING_TUNE];
  if (setting && !kpar_runtime_check_switch("KPAR_TUNE", setting, error)) return NULL;
  const kpar_cpu_candidate *tuned =
      tunes(runtime, program, job) ? kpar_tuner_choose(cpu, program, job, KPAR_VARIATION(v)) : NULL;
  if (!tuned && (v = load_guess(runtime, program, job, v, error)) < 0) return NULL;
  if (kpar_cpu_forces_version(runtime))
    kpar_choice_name(tuned ? &tuned->choice : &(kpar_choice){.variations = KPAR_VARIATION(v)}, runtime->stats.version);
  return tuned ? &tuned->version : &program->versions[v];
}

static bool is_word(const char *text, size_t length, const char *word) {
  return strlen(word) == length && strncmp(text, word, length) == 0;
}

// Leaves the choice alone if the kernel cannot have that too. False if there is no such name.
static bool add_named(kpar_choice *choice, const kpar_job *job, const char *name, size_t length) {
  kpar_schedule unused;
  for (int v = 0; v < KPAR_SCHEDULES; v++) {
    if (!is_word(name, length, kpar_schedule_name(v))) continue;
    kpar_variations more = choice->variations | KPAR_VARIATION(v);
    if (kpar_schedule_make(&unused, job->plan, more)) choice->variations = more;
    return true;
  }
  if (!is_word(name, length, "values")) return false;
  kpar_known all = {0};
  if (kpar_plan_has_versions(job->plan)) kpar_known_list(&all, job->plan, job->slots);
  choice->known.count = 0;
  for (int v = 0; v < all.count; v++)
    if (kpar_known_is_safe(&all.values[v])) choice->known.values[choice->known.count++] = all.values[v];
  return true;
}

static const kpar_cpu_version *named(kpar_runtime *runtime, kpar_cpu_program *program, const kpar_job *job,
                                     const char *names, kpar_error *error) {
  kpar_choice choice = {0};
  for (const char *name = names; *name; name += *name == '+') {
    size_t length = strcspn(name, "+");
    if (!add_named(&choice, job, name, length)) {
      kpar_error_set(error, "KPAR_TEST_VERSION names no version of a kernel: '%.*s'", (int)length, name);
      return NULL;
    }
    name += length;
  }
  kpar_choice_name(&choice, runtime->stats.version);
  if (!choice.variations && !choice.known.count) return kpar_cpu_plain(program);
  if (!kpar_cpu_serves(program->forced, job) || program->forced->choice.known.count != choice.known.count) {
    kpar_cpu_drop_candidate(runtime, program, &program->forced);
    program->forced = kpar_cpu_load_choice(runtime, program, job->plan, &choice, (kpar_build){0}, error);
  }
  return program->forced ? &program->forced->version : NULL;
}

const kpar_cpu_version *kpar_cpu_choose_version(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                                kpar_tiling *tiling, kpar_error *error) {
  kpar_runtime *runtime = cpu->space.runtime;
  const char *names = runtime->settings[KPAR_SETTING_TEST_VERSION];
  bool is_named = names && strcmp(names, "auto") != 0 && !kpar_pretence_of(runtime);
  program->is_timed = false;
  const kpar_cpu_version *version =
      is_named ? named(runtime, program, job, names, error) : fastest(cpu, program, job, error);
  if (version && job->count > 0) kpar_tiling_make(tiling, &version->schedule, job, program->result_bytes);
  return version;
}
