// The tuner's part in a launch.
#include "backends/cpu/tuner/bracket.h"

#include <math.h>
#include <stdlib.h>

enum { UNWATCHED = 60 };                   // short launches between two timed ones: a prime period keeps out of step
static const double SHORT_SECONDS = 50e-6; // reading the clock would show in a shorter launch
static const double TINY_SECONDS = 2e-6;   // a shorter one is mostly the runtime's own work
static const double SAVED_SECONDS = 5e-3;  // less work than this does not repay a note

static int bracket_number(int64_t count) { return 63 - __builtin_clzll((unsigned long long)count); }

static kpar_bracket *open_bracket(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job, int number,
                                  kpar_variations first) {
  if (!program->tuner) {
    program->tuner = malloc(sizeof *program->tuner);
    if (!program->tuner) return NULL;
    *program->tuner = (kpar_tuner){.cpu = cpu, .runtime = cpu->space.runtime, .program = program, .plan = job->plan};
  }
  kpar_bracket *bracket = calloc(1, sizeof *bracket);
  if (!bracket) return NULL;
  bracket->tuner = program->tuner;
  bracket->number = number;
  kpar_bracket_recall(bracket, job, first);
  return program->tuner->brackets[number] = bracket;
}

static const kpar_cpu_candidate *holder_for(kpar_bracket *bracket, const kpar_job *job) {
  if (!bracket->best || kpar_cpu_serves(bracket->best, job)) return bracket->best;
  const kpar_variations variations = bracket->best->choice.variations;
  if (!bracket->has_sought_general && variations)
    bracket->general = kpar_tuner_find(bracket->tuner, &(kpar_choice){.variations = variations});
  bracket->has_sought_general = true;
  return bracket->general;
}

// No turns are taken beside a compiler, which would spoil their times.
static bool prepare_turn(kpar_bracket *bracket, const kpar_job *job) {
  kpar_tuner *tuner = bracket->tuner;
  bracket->is_unsaved |= kpar_search_watch(&bracket->search, job->slots);
  if (tuner->cpu->compiling) kpar_bracket_poll(tuner->cpu->compiling);
  if (bracket->rival && !kpar_cpu_serves(bracket->rival, job)) {
    kpar_tuner_drop(tuner, &bracket->rival);
    bracket->search.has_rival = false;
  }
  if (!bracket->rival && !tuner->cpu->compiling) kpar_bracket_review(bracket, job);
  if (!bracket->rival || tuner->cpu->compiling) return false;
  return kpar_account_bears_loss(&bracket->account) || kpar_budget_allows(kpar_tuner_clock(tuner), 0);
}

static kpar_bracket *bracket_of(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job, kpar_variations first) {
  int number = bracket_number(job->count);
  kpar_bracket *bracket = program->tuner ? program->tuner->brackets[number] : NULL;
  return bracket ? bracket : open_bracket(cpu, program, job, number, first);
}

const kpar_cpu_candidate *kpar_tuner_holder(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                            kpar_variations first) {
  kpar_bracket *bracket = bracket_of(cpu, program, job, first);
  return bracket ? holder_for(bracket, job) : NULL;
}

bool kpar_tuner_catch_up(kpar_tuner *tuner, int64_t count, int64_t launches) {
  kpar_bracket *bracket = tuner && count > 0 ? tuner->brackets[bracket_number(count)] : NULL;
  if (!bracket || bracket->is_halted) return false;
  bracket->skipped = (int)kpar_min(bracket->skipped - bracket->unwatched + launches, INT32_MAX / 2);
  bracket->unwatched = 0;
  return bracket->rival || bracket->compilation;
}

const kpar_cpu_candidate *kpar_tuner_choose(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                            kpar_variations first) {
  kpar_bracket *bracket = bracket_of(cpu, program, job, first);
  if (!bracket) return NULL;
  if (bracket->unwatched > 0) {
    bracket->unwatched--;
  } else if (!bracket->is_halted) {
    kpar_tuner *tuner = bracket->tuner;
    tuner->is_turn = prepare_turn(bracket, job);
    tuner->timed = bracket;
    program->is_timed = true;
    if (tuner->is_turn && kpar_duel_is_rivals_turn(&bracket->search.duel)) return bracket->rival;
  }
  return holder_for(bracket, job);
}

static void note_work(kpar_bracket *bracket, double seconds) {
  seconds *= 1 + bracket->skipped;
  bracket->account.work += seconds;
  bracket->search.work += seconds;
}

void kpar_tuner_note(kpar_tuner *tuner, const kpar_job *job, double seconds, int threads) {
  kpar_bracket *bracket = tuner->timed;
  const char *pretence = kpar_pretence_of(tuner->runtime);
  if (pretence) seconds = kpar_pretend_launch(pretence, tuner->runtime->stats.version);
  double cores = pretence ? 1 : threads, count = (double)job->count, lost = 0;
  if (!tuner->is_turn || !kpar_duel_is_rivals_turn(&bracket->search.duel))
    bracket->usual = seconds / count;
  else if (bracket->usual > 0)
    lost = seconds - bracket->usual * count;
  kpar_budget_charge_turn(&bracket->account, cores * lost);
  if (seconds >= TINY_SECONDS) note_work(bracket, cores * (seconds - fmax(lost, 0)));
  bracket->skipped = bracket->unwatched = seconds < SHORT_SECONDS && !tuner->is_turn ? UNWATCHED : 0;
  kpar_verdict verdict =
      tuner->is_turn ? kpar_duel_note(&bracket->search.duel, seconds, job->count) : KPAR_DUEL_UNDECIDED;
  if (verdict != KPAR_DUEL_UNDECIDED) kpar_bracket_conclude(bracket, verdict);
  // Not only at the end, since a script may exit without closing anything.
  if (verdict != KPAR_DUEL_UNDECIDED || bracket->account.work > fmax(2 * bracket->saved, 4 * SAVED_SECONDS))
    kpar_bracket_save(bracket);
}

const kpar_cpu_candidate *kpar_tuner_winner(const kpar_tuner *tuner, int64_t count) {
  const kpar_bracket *bracket = tuner && count > 0 ? tuner->brackets[bracket_number(count)] : NULL;
  return bracket ? bracket->best : NULL;
}

static void close_bracket(kpar_bracket *bracket) {
  if (bracket->compilation) kpar_bracket_poll(bracket);
  kpar_bracket_stop_compiling(bracket);
  if (bracket->account.work >= SAVED_SECONDS || bracket->rival) kpar_bracket_save(bracket);
  kpar_tuner_drop(bracket->tuner, &bracket->best);
  kpar_tuner_drop(bracket->tuner, &bracket->general);
  kpar_tuner_drop(bracket->tuner, &bracket->rival);
  free(bracket);
}

void kpar_tuner_close(kpar_tuner *tuner) {
  for (int b = 0; tuner && b < KPAR_BRACKETS; b++)
    if (tuner->brackets[b]) close_bracket(tuner->brackets[b]);
  free(tuner);
}
