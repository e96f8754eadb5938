// A GPU simulated on the CPU, behind the driver's function table. Each retained context is a GPU of its own.
#pragma once

#include "backends/cuda/device.h"

kpar_space *kpar_sim_open(kpar_runtime *runtime, int index, kpar_error *error);

// The members of its kpar_simulator.
extern const kpar_driver kpar_sim_driver;
bool kpar_sim_attach(kpar_cu_context context, kpar_runtime *runtime, kpar_error *error);
void kpar_sim_resize(kpar_cu_context context, kpar_cu_stream stream, kpar_cu_address memory, size_t bytes);
uint64_t kpar_sim_count_faults(kpar_cu_context context);
void kpar_sim_describe(kpar_cu_context context, kpar_text *text);
void kpar_sim_destroy(kpar_cu_context context);
kpar_module *kpar_sim_compile(kpar_runtime *runtime, const char *text, bool fast_math, kpar_text *log,
                              kpar_error *error);
