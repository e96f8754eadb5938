#include "backends/cuda/backend.h"

#include "backends/cuda/context.h"

#include <stdlib.h>

void kpar_cuda_unload(kpar_space *space, kpar_program *compiled) {
  kpar_gpu_program *program = (kpar_gpu_program *)compiled;
  if (program->plan->assertions) kpar_gpu_settle((kpar_device *)space);
  kpar_device_unload((kpar_device *)space, program->module);
  free(program);
}

kpar_rounding kpar_cuda_rounding(const kpar_plan *plan) {
  return plan->numerics.fast_math ? KPAR_ROUNDING_FAST
         : plan->numerics.fuses   ? KPAR_ROUNDING_FUSED
                                  : KPAR_ROUNDING_AS_WRITTEN;
}

kpar_program *kpar_cuda_compile(kpar_space *space, const kpar_plan *plan, const char *source, kpar_text *log,
                                kpar_error *error) {
  kpar_device *device = (kpar_device *)space;
  kpar_gpu_program *program = calloc(1, sizeof *program);
  if (!program) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  program->plan = plan;
  program->layout = kpar_gpu_layout_of(plan);
  program->module = kpar_device_compile(device, source, kpar_cuda_rounding(plan), log, error);
  if (program->module && !space->missing[0])
    program->main = kpar_device_function(device, program->module, "kp_main", error);
  if (program->module && (space->missing[0] || program->main)) return (kpar_program *)program;
  kpar_cuda_unload(space, (kpar_program *)program);
  return NULL;
}

void kpar_cuda_close(kpar_space *space) {
  kpar_gpu_close_launcher((kpar_device *)space);
  kpar_device_close(space);
}

bool kpar_cuda_enter(kpar_space *space, kpar_error *error) { return kpar_context_enter(kpar_gpu_of(space), error); }
void kpar_cuda_leave(kpar_space *space) { kpar_context_leave(kpar_gpu_of(space)); }

const kpar_backend kpar_backend_cuda = {.name = "cuda", .alias = "gpu", .open = kpar_device_open, KPAR_CUDA_OPERATIONS};
