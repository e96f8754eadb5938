// Opens a runtime with the environment's settings, and closes it with all that the stages have kept in it.
#pragma once

#include "core/device/runtime.h"

kpar_runtime *kpar_runtime_open(const kpar_backend *const *backends, const kpar_backend *checker, kpar_error *error);
// Kernels, and views with memory in one of the runtime's spaces, go first.
void kpar_runtime_close(kpar_runtime *runtime);
