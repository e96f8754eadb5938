// Launching on a GPU. A launch returns at once, unless the host wants a result.
#pragma once

#include "backends/cuda/device.h"
#include "backends/gpu/emit.h"
#include "core/launch/job.h"

enum { KPAR_CUDA_WARP = 32 };

typedef struct {
  const kpar_plan *plan;
  kpar_gpu_layout layout;
  kpar_gpu_module *module;
  kpar_gpu_function *main; // NULL in a space that is missing
} kpar_gpu_program;

// launch.c
bool kpar_gpu_launch_job(kpar_space *space, kpar_program *program, kpar_job *job, kpar_error *error);
bool kpar_gpu_fence(kpar_space *space, kpar_error *error);
// Collects a failure of a launch still in flight, so that it can be reported once the plan is gone.
void kpar_gpu_settle(kpar_device *device);
void kpar_gpu_close_launcher(kpar_device *device);

typedef struct {
  int threads;
  int64_t blocks, signal_bytes;
  int64_t shared_bytes, result_bytes, scratch_bytes; // for each block; the last two are in the workspace
} kpar_gpu_grid;

// Fills those of the slots after the plan's that tell where a launch's workspace and signals are.
static inline void kpar_gpu_place_workspace(kpar_value *slots, const kpar_gpu_grid *g, char *workspace, void *signals) {
  slots[KPAR_GPU_SLOT_PARTS].pointer = g->result_bytes ? workspace + g->blocks * g->scratch_bytes : NULL;
  slots[KPAR_GPU_SLOT_SIGNALS].pointer = signals;
  slots[KPAR_GPU_SLOT_SCRATCH].pointer = workspace;
  slots[KPAR_GPU_SLOT_SCRATCH_BYTES].i64 = g->scratch_bytes;
}

// grid.c. It also fills the job's slots that count the work and give its tiles.
kpar_gpu_grid kpar_gpu_choose_grid(const kpar_device *device, const kpar_gpu_program *program, kpar_job *job);

// shape.c
void kpar_gpu_choose_shape(const kpar_space *space, const kpar_plan *plan, const kpar_bindings *bindings,
                           const kpar_policy *policy, kpar_shape *shape);
// The blocks that the GPU runs at once. `registers` is a thread's, or 0 where that is not known.
int64_t kpar_gpu_resident_blocks(const kpar_device *device, int threads, int registers, int64_t scratch_bytes);
// Puts the exponents of an mdrange's tile in its slots, and returns the number of tiles.
int64_t kpar_gpu_choose_tiles(const kpar_device *device, const kpar_gpu_layout *layout, kpar_job *job);
