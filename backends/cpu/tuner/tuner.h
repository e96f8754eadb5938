// The tuner: once a kernel has run long enough to repay it, other versions compile in the background and take turns on
// the script's own launches. Nothing that goes wrong here fails a launch.
#pragma once

#include "backends/cpu/version.h"

// The version for a launch, or NULL for the first one, which has the variations `first`. If this sets the program's
// `is_timed`, the launch reports its time.
const kpar_cpu_candidate *kpar_tuner_choose(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                            kpar_variations first);
void kpar_tuner_note(kpar_tuner *tuner, const kpar_job *job, double seconds, int threads);
// The same for a launch that takes no turn, and is not timed.
const kpar_cpu_candidate *kpar_tuner_holder(kpar_cpu *cpu, kpar_cpu_program *program, const kpar_job *job,
                                            kpar_variations first);
// Has the next launch of this size timed, and counted for so many such launches too. Returns whether a rival waits for
// its turns.
bool kpar_tuner_catch_up(kpar_tuner *tuner, int64_t count, int64_t launches);
// These two take a tuner that may be NULL.
const kpar_cpu_candidate *kpar_tuner_winner(const kpar_tuner *tuner, int64_t count); // NULL if there is none yet
void kpar_tuner_close(kpar_tuner *tuner);
