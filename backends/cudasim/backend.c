// The space `cudasim`: the CUDA back end, on the simulator.
#include "backends/cuda/backend.h"
#include "backends/cudasim/cudasim.h"

kpar_space *kpar_sim_open(kpar_runtime *runtime, int index, kpar_error *error) {
  static const kpar_simulator simulator = {.driver = &kpar_sim_driver,
                                           .attach = kpar_sim_attach,
                                           .resize = kpar_sim_resize,
                                           .count_faults = kpar_sim_count_faults,
                                           .describe = kpar_sim_describe,
                                           .destroy = kpar_sim_destroy,
                                           .compile = kpar_sim_compile};
  return kpar_device_open_on(&simulator, runtime, index, error);
}

const kpar_backend kpar_backend_cudasim = {.name = "cudasim", .open = kpar_sim_open, KPAR_CUDA_OPERATIONS};
