// A GPU simulated on the CPU, behind the driver's function table. Each retained context is a GPU of its own.
#pragma once

#include "backends/cuda/driver.h"
#include "core/jit/module.h"

// Its `module_load` takes what kpar_sim_compile returns, which must outlive the loaded module.
extern const kpar_driver kpar_sim_driver;

// Readies a context for launches, or says why it cannot run any.
bool kpar_sim_attach(kpar_cu_context context, kpar_runtime *runtime, kpar_error *error);
void kpar_sim_describe(kpar_cu_context context, kpar_text *text);
// The driver's own release names only a device, which does not tell simulated contexts apart.
void kpar_sim_destroy(kpar_cu_context context);

kpar_module *kpar_sim_compile(kpar_runtime *runtime, const char *source, bool fast_math, kpar_text *log,
                              kpar_error *error);
