// The search for the fastest version of one kernel, for launches of about one size: what to try next. It is greedy,
// and varies one thing at a time in the best so far. A search holds no pointer, so the cache keeps it as it is.
#pragma once

#include "backends/cpu/tuner/duel.h"
#include "core/base/hash.h"
#include "core/plan/known.h"
#include "core/plan/schedule.h"

// All that tells one version from another.
typedef struct {
  kpar_variations variations;
  kpar_known known;
} kpar_choice;

typedef struct {
  kpar_choice best, rival;
  kpar_variations tried, trying; // `trying` is 0 if the rival differs only in its values
  kpar_hash tried_values;        // with the variations that they were tried in
  bool has_winner;               // the best is not the first version
  bool has_rival, values_hurt;
  kpar_duel duel;

  // Times are seconds of CPU time, over all runs.
  double work;            // of the kernel's launches
  double compile_seconds; // what a version is expected to take
  double savings;         // the part of the tuner's share that earlier runs left

  int64_t sightings;
  kpar_known latest;
  struct {
    int64_t changes;
    double since, lasted; // the work at its last change; how long the value before had held
  } history[KPAR_MAX_KNOWN];
} kpar_search;

void kpar_search_open(kpar_search *search, const kpar_plan *plan, const kpar_value *slots, kpar_variations first);
// Notes a launch's values, and returns whether any has changed.
bool kpar_search_watch(kpar_search *search, const kpar_value *slots);
// Finds a rival that serves the launch which was last watched, and differs by one of the `promising` variations or
// by its values. False if there is none.
bool kpar_search_propose(kpar_search *search, const kpar_plan *plan, kpar_variations promising);
void kpar_search_conclude(kpar_search *search, kpar_verdict verdict);
