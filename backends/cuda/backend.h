// The operations of the space `cuda`. A simulated GPU has the same, and differs only in the driver that it opens.
#pragma once

#include "backends/cuda/launch.h"
#include "backends/gpu/emit.h"

extern const kpar_gpu_target kpar_cuda_target; // target.c
extern const kpar_replayer kpar_cuda_replayer;

void kpar_cuda_emit(const kpar_plan *plan, kpar_text *source);
kpar_rounding kpar_cuda_rounding(const kpar_plan *plan);
void kpar_cuda_close(kpar_space *space);
kpar_program *kpar_cuda_compile(kpar_space *space, const kpar_plan *plan, const char *source, kpar_text *log,
                                kpar_error *error);
void kpar_cuda_unload(kpar_space *space, kpar_program *compiled);
bool kpar_cuda_enter(kpar_space *space, kpar_error *error);
void kpar_cuda_leave(kpar_space *space);

#define KPAR_CUDA_OPERATIONS                                                                                           \
  .memory = &kpar_device_memory, .close = kpar_cuda_close, .describe = kpar_device_describe,                           \
  .concurrency = kpar_device_concurrency, .choose_shape = kpar_gpu_choose_shape, .emit = kpar_cuda_emit,               \
  .compile = kpar_cuda_compile, .unload = kpar_cuda_unload, .launch = kpar_gpu_launch_job, .fence = kpar_gpu_fence,    \
  .enter = kpar_cuda_enter, .leave = kpar_cuda_leave, .set_stream = kpar_device_set_stream,                            \
  .replayer = &kpar_cuda_replayer
