// How many threads a launch may have: what was asked for, what the process is allowed, and what it can really make.
#pragma once

#include "core/device/backend.h"

// The threads of `serial` or `openmp`.
int kpar_cpu_count_threads(kpar_space *space);

// OpenMP ends the process if it cannot make a thread. So a parallel region asks for this many, at most `wanted`.
int kpar_cpu_secure_threads(const kpar_runtime *runtime, int wanted);
