// NVTX, through which NVIDIA's profilers learn the names of launches on any space.
#pragma once

#include "core/device/runtime.h"

// If a profiler has attached itself to the process, and the toolkit's library is there, makes each launch a range.
bool kpar_nvtx_attach(kpar_runtime *runtime, kpar_error *error);
