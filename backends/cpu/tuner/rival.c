// A rival's life: it is proposed, compiled, and at last kept or dropped. A space compiles one at a time.
#include "backends/cpu/tuner/bracket.h"

#include <math.h>

static const double REVIEW_SECONDS = 0.02; // of work, between two looks for a rival
static const double CAUTION = 1.2;         // the next compile may take this much longer than the last

static void log_failure(const kpar_bracket *bracket, const char *why) {
  char name[KPAR_VERSION_NAME_BYTES];
  kpar_choice_name(&bracket->search.rival, name);
  kpar_runtime_log(bracket->tuner->runtime, "a kernel runs without its %s version: %s", name, why);
}

void kpar_bracket_conclude(kpar_bracket *bracket, kpar_verdict verdict) {
  const kpar_tuner *tuner = bracket->tuner;
  kpar_search_conclude(&bracket->search, verdict);
  bracket->next_review = 0;
  bracket->is_unsaved = true;
  if (verdict != KPAR_DUEL_WON) {
    kpar_tuner_drop(tuner, &bracket->rival);
    return;
  }
  kpar_tuner_drop(tuner, &bracket->best);
  kpar_tuner_drop(tuner, &bracket->general);
  bracket->best = bracket->rival;
  bracket->rival = NULL;
  bracket->has_sought_general = false;
  char name[KPAR_VERSION_NAME_BYTES];
  kpar_choice_name(&bracket->best->choice, name);
  kpar_runtime_log(tuner->runtime, "a kernel's %s version is %.2f times as fast, and stays", name,
                   1 / kpar_duel_ratio(&bracket->search.duel));
  kpar_bracket_pack_best(bracket);
}

static double seconds_compiling(const kpar_bracket *bracket) {
  bool pretends = kpar_pretence_of(bracket->tuner->runtime);
  return pretends ? KPAR_PRETENDED_COMPILE_SECONDS : kpar_compilation_seconds(bracket->compilation);
}

void kpar_bracket_stop_compiling(kpar_bracket *bracket) {
  kpar_cpu *cpu = bracket->tuner->cpu;
  if (!bracket->compilation) return;
  kpar_budget_charge_compile(&bracket->account, seconds_compiling(bracket));
  kpar_compilation_free(bracket->compilation);
  bracket->compilation = NULL;
  bracket->search.has_rival = bracket->rival;
  cpu->compiling = NULL;
  cpu->fork_policy.debt = 0; // the core that forks were waiting for is free again
}

static kpar_cpu_candidate *fetch_rival(kpar_bracket *bracket, kpar_error *error) {
  const kpar_build how = {.need = KPAR_OPTIONAL, .compilation = &bracket->compilation};
  return kpar_tuner_load(bracket->tuner, &bracket->search.rival, how, error);
}

static void collect(kpar_bracket *bracket) {
  kpar_error error = {.located = false};
  bool is_whole = kpar_compilation_is_own(bracket->compilation) && !bracket->tuner->runtime->interrupted;
  if (is_whole) bracket->rival = fetch_rival(bracket, &error);
  if (bracket->rival) bracket->search.compile_seconds = CAUTION * seconds_compiling(bracket);
  kpar_bracket_stop_compiling(bracket);
  if (bracket->rival || !is_whole) return;
  log_failure(bracket, error.message);
  kpar_bracket_conclude(bracket, KPAR_DUEL_LOST);
}

void kpar_bracket_poll(kpar_bracket *bracket) {
  if (kpar_compilation_has_ended(bracket->compilation, false)) {
    collect(bracket);
    return;
  }
  double elapsed = seconds_compiling(bracket);
  kpar_search *search = &bracket->search;
  if (!kpar_budget_is_overrun(kpar_tuner_clock(bracket->tuner), elapsed - 3 * search->compile_seconds)) return;
  log_failure(bracket, "compiling it takes longer than this run repays");
  search->compile_seconds = fmax(2 * search->compile_seconds, elapsed);
  kpar_bracket_stop_compiling(bracket);
}

static void start_compiling(kpar_bracket *bracket, bool waits) {
  const char *pretence = kpar_pretence_of(bracket->tuner->runtime);
  kpar_error error = {.located = false};
  bracket->rival = fetch_rival(bracket, &error);
  bracket->search.has_rival = bracket->rival || bracket->compilation;
  if (!bracket->search.has_rival) {
    log_failure(bracket, error.message);
    bracket->is_halted = true; // without a compiler, no other would fare better
  }
  if (!bracket->compilation) return;
  bracket->tuner->cpu->compiling = bracket;
  if (kpar_compilation_has_ended(bracket->compilation, waits || (pretence && !strstr(pretence, "background"))))
    collect(bracket);
}

// Whether the variation changes nothing in this kernel.
static bool is_idle(const kpar_bracket *bracket) {
  const kpar_search *search = &bracket->search;
  kpar_choice without = search->rival;
  without.variations ^= search->trying;
  return search->trying && kpar_cpu_choices_agree(bracket->tuner->plan, &search->rival, &without);
}

static bool propose(kpar_bracket *bracket, const kpar_job *job) {
  const kpar_tuner *tuner = bracket->tuner;
  bool has_wide_vectors = kpar_module_may_use_wide_vectors(tuner->runtime, kpar_cpu_plain(tuner->program)->module);
  kpar_variations promising = kpar_schedule_promising(tuner->plan, job->count, has_wide_vectors);
  bracket->is_settled = !kpar_search_propose(&bracket->search, tuner->plan, promising);
  return !bracket->is_settled;
}

// A run that lives on savings may end before a compiler in the background would, so it waits.
void kpar_bracket_review(kpar_bracket *bracket, const kpar_job *job) {
  const kpar_search *search = &bracket->search;
  if (search->sightings < 2 || bracket->account.work < bracket->next_review) return;
  bracket->next_review = bracket->account.work + REVIEW_SECONDS;
  if (!propose(bracket, job)) return;
  bool has_earned = kpar_account_repays(&bracket->account, search->compile_seconds) &&
                    kpar_budget_allows(kpar_tuner_clock(bracket->tuner), search->compile_seconds);
  if (!has_earned && (bracket->inherited < search->compile_seconds || !kpar_budget_allows_savings())) return;
  while (is_idle(bracket)) {
    kpar_bracket_conclude(bracket, KPAR_DUEL_TIED);
    if (!propose(bracket, job)) return;
  }
  start_compiling(bracket, !has_earned);
}
