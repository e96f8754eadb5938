// Compiles and loads the versions of a kernel other than the plain one.
#include "backends/cpu/version.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const wide_flags[] = {"-mprefer-vector-width=512", NULL};

bool kpar_cpu_load_version(kpar_runtime *runtime, kpar_cpu_version *version, const kpar_plan *plan, kpar_build how,
                           kpar_error *error) {
  kpar_text source = {0}, log = {0};
  kpar_cpu_emit_version(plan, &version->schedule, &source);
  how.source = source.data;
  how.flags = version->schedule.has_wide_vectors ? wide_flags : NULL;
  if (source.failed)
    kpar_error_set(error, "out of memory");
  else
    version->module = kpar_cpu_load(runtime, plan, &how, &log, error);
  kpar_text_free(&source);
  kpar_text_free(&log);
  if (!version->module) return false;
  kpar_cpu_find(version->module, "kp_run", (void *)&version->run);
  kpar_cpu_on_failure(version->module, kpar_cpu_abandon);
  return true;
}

static bool make_schedule(kpar_schedule *schedule, const kpar_plan *plan, const kpar_choice *choice) {
  bool is_possible = kpar_schedule_make(schedule, plan, choice->variations);
  schedule->known = choice->known.count ? &choice->known : NULL;
  return is_possible;
}

kpar_cpu_candidate *kpar_cpu_load_choice(kpar_runtime *runtime, const kpar_cpu_program *program, const kpar_plan *plan,
                                         const kpar_choice *choice, kpar_build how, kpar_error *error) {
  kpar_cpu_candidate *candidate = malloc(sizeof *candidate);
  if (!candidate) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  *candidate = (kpar_cpu_candidate){.version.is_possible = true, .choice = *choice};
  how.first = kpar_cpu_plain(program)->module;
  if (!make_schedule(&candidate->version.schedule, plan, &candidate->choice))
    kpar_error_set(error, "the kernel cannot have it");
  else if (kpar_cpu_load_version(runtime, &candidate->version, plan, how, error))
    return candidate;
  free(candidate);
  return NULL;
}

void kpar_cpu_drop_candidate(kpar_runtime *runtime, kpar_cpu_program *program, kpar_cpu_candidate **candidate) {
  if (!*candidate) return;
  kpar_module_release(runtime, (*candidate)->version.module);
  program->code = (kpar_text_segment){0}; // another module may be loaded where this one was
  free(*candidate);
  *candidate = NULL;
}

static kpar_hash hash_code(const kpar_plan *plan, const kpar_choice *choice) {
  kpar_schedule schedule;
  kpar_text source = {0};
  kpar_hash hash = {0};
  if (make_schedule(&schedule, plan, choice)) kpar_cpu_emit_version(plan, &schedule, &source);
  kpar_hash_add_string(&hash, source.data);
  kpar_hash_add(&hash, &schedule.has_wide_vectors, sizeof schedule.has_wide_vectors);
  kpar_text_free(&source);
  return hash;
}

bool kpar_cpu_choices_agree(const kpar_plan *plan, const kpar_choice *a, const kpar_choice *b) {
  return kpar_hash_equal(hash_code(plan, a), hash_code(plan, b));
}

static void append(char name[KPAR_VERSION_NAME_BYTES], const char *part) {
  size_t length = strlen(name);
  snprintf(name + length, KPAR_VERSION_NAME_BYTES - length, length ? "+%s" : "%s", part);
}

void kpar_choice_name(const kpar_choice *choice, char name[KPAR_VERSION_NAME_BYTES]) {
  name[0] = '\0';
  for (int v = 0; v < KPAR_SCHEDULES; v++)
    if (choice->variations & KPAR_VARIATION(v)) append(name, kpar_schedule_name(v));
  if (choice->known.count) append(name, "values");
  if (!name[0]) append(name, kpar_schedule_name(KPAR_PLAIN_SCHEDULE));
}
