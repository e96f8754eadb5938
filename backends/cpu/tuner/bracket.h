// What the tuner's files share. Launches whose counts have the same number of bits are in one bracket, and are tuned
// apart from the rest.
#pragma once

#include "backends/cpu/tuner/budget.h"
#include "backends/cpu/tuner/pretence.h"
#include "backends/cpu/tuner/tuner.h"

enum { KPAR_BRACKETS = 64 };

struct kpar_bracket {
  kpar_tuner *tuner;
  int number;
  int unwatched, skipped;      // launches that are yet to go untimed, and that last did
  kpar_cpu_candidate *best;    // NULL for the first version
  kpar_cpu_candidate *general; // the best without its values, if that was needed and the cache had it
  kpar_cpu_candidate *rival;   // NULL until it has been compiled
  kpar_compilation *compilation;
  bool has_sought_general;
  bool is_halted;              // nothing is compiled or tried in this run
  bool is_settled, is_unsaved; // nothing is left to try; the cache lacks more than that search's work
  double usual;                // seconds for an iteration, as last measured without the rival
  double next_review, saved;   // in the account's work
  double inherited;            // the search's savings at the start of the run
  kpar_account account;
  kpar_search search;
};

struct kpar_tuner {
  kpar_cpu *cpu;
  kpar_runtime *runtime;
  kpar_cpu_program *program;
  const kpar_plan *plan;
  kpar_bracket *timed; // the current launch's
  bool is_turn;        // it is a part of that bracket's duel
  kpar_bracket *brackets[KPAR_BRACKETS];
};

static inline double kpar_tuner_clock(const kpar_tuner *tuner) {
  return kpar_pretence_of(tuner->runtime) ? kpar_pretended_clock() : kpar_budget_clock();
}

static inline kpar_cpu_candidate *kpar_tuner_load(const kpar_tuner *tuner, const kpar_choice *choice, kpar_build how,
                                                  kpar_error *error) {
  return kpar_cpu_load_choice(tuner->runtime, tuner->program, tuner->plan, choice, how, error);
}

static inline void kpar_tuner_drop(const kpar_tuner *tuner, kpar_cpu_candidate **candidate) {
  kpar_cpu_drop_candidate(tuner->runtime, tuner->program, candidate);
}

// memory.c
kpar_cpu_candidate *kpar_tuner_find(const kpar_tuner *tuner, const kpar_choice *choice); // if it has been compiled
void kpar_bracket_recall(kpar_bracket *bracket, const kpar_job *job, kpar_variations first);
void kpar_bracket_save(kpar_bracket *bracket);
void kpar_bracket_pack_best(kpar_bracket *bracket); // if a pack is being made

// rival.c
void kpar_bracket_review(kpar_bracket *bracket, const kpar_job *job); // starts on a rival, if one is due
void kpar_bracket_poll(kpar_bracket *bracket);                        // of the one whose rival is being compiled
void kpar_bracket_stop_compiling(kpar_bracket *bracket);
void kpar_bracket_conclude(kpar_bracket *bracket, kpar_verdict verdict);
