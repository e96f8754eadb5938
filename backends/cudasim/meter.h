// Counts what the launches of a profile would cost a GPU. Each runs as its kernel's twin, which is compiled from the
// same source to log its every step, so a launch that is not counted pays nothing.
#pragma once

#include "backends/cudasim/machine.h"
#include "core/jit/module.h"

// Whether launches are counted now.
bool kpar_sim_is_counting(const kpar_runtime *runtime);

// Replaces the machine's kernel by its twin, and sets it counting. It does nothing outside a profile, or if the
// compiler cannot make twins. False if the launch must not run.
bool kpar_sim_meter_start(kpar_sim_machine *machine, kpar_error *error);
// Adds the counts to the profile's row.
void kpar_sim_meter_stop(kpar_sim_machine *machine);
void kpar_sim_meter_close(kpar_sim_machine *machine);

// The thread that a counting machine runs next, or -1. Warps take turns, since there are logs for only one.
int kpar_sim_meter_pick(kpar_sim_machine *machine);
void kpar_sim_meter_log(kp_sim_block *block, const void *instruction, const void *frame, const void *address,
                        size_t bytes, int is_atomic);

// compile.c
kpar_module *kpar_sim_compile_twin(kpar_runtime *runtime, const kp_sim_source *source, kpar_error *error);
