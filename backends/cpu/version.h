// Versions of a kernel that combine variations and compiled-in values: the tuner's, and those that the specs force.
#pragma once

#include "backends/cpu/cpu.h"
#include "backends/cpu/tuner/search.h"

struct kpar_cpu_candidate {
  kpar_cpu_version version; // its schedule points into the choice
  kpar_choice choice;
};

// Takes `need` and `compilation` from `how`. NULL if it is not there, or cannot be.
kpar_cpu_candidate *kpar_cpu_load_choice(kpar_runtime *runtime, const kpar_cpu_program *program, const kpar_plan *plan,
                                         const kpar_choice *choice, kpar_build how, kpar_error *error);
// Leaves NULL in its place.
void kpar_cpu_drop_candidate(kpar_runtime *runtime, kpar_cpu_program *program, kpar_cpu_candidate **candidate);
// Whether the two would be compiled to the same code.
bool kpar_cpu_choices_agree(const kpar_plan *plan, const kpar_choice *a, const kpar_choice *b);

// As in "interchanged+values".
void kpar_choice_name(const kpar_choice *choice, char name[KPAR_VERSION_NAME_BYTES]);

static inline bool kpar_cpu_serves(const kpar_cpu_candidate *candidate, const kpar_job *job) {
  return candidate && kpar_known_holds(&candidate->choice.known, job->slots);
}
