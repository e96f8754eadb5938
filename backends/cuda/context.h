// What stands behind a kpar_device, and how the files that implement it call the driver.
#pragma once

#include "backends/cuda/device.h"
#include "backends/cuda/nvrtc.h"
#include "backends/cuda/pool.h"
#include "backends/cuda/staging.h"

typedef char kpar_architecture[16]; // "sm_90"

typedef struct {
  kpar_device device;
  const kpar_simulator *simulator; // NULL for a real GPU
  kpar_driver driver;
  int handle, driver_version;
  kpar_cu_context context; // NULL without a GPU
  bool pushed;             // whether kpar_context_enter had to make it current
  unsigned forks;          // how many the process had been through when the context was retained
  char name[128];
  kpar_architecture architecture;
  kpar_nvrtc nvrtc;
  kpar_pool pool;
  kpar_staging staging;
  bool failed; // a wait found `failure` and could not report it
  kpar_error failure;
} kpar_gpu;

static inline kpar_gpu *kpar_gpu_of(void *space_or_device) { return space_or_device; }

bool kpar_context_retain(kpar_gpu *gpu, kpar_error *error);
void kpar_context_release(kpar_gpu *gpu);

// Driver calls go between these two, which do not nest. The thread's own current context is left as it was.
bool kpar_context_enter(kpar_gpu *gpu, kpar_error *error);
void kpar_context_leave(kpar_gpu *gpu);
// Waits for the stream. A failure is kept for the next synchronisation.
void kpar_context_wait(kpar_gpu *gpu);
// Enters and waits, before freeing what a launch may still use.
bool kpar_context_enter_idle(kpar_gpu *gpu);

// It rises when a kernel is abandoned, perhaps with its signals set. A real GPU runs nothing after that.
static inline uint64_t kpar_context_faults(const kpar_gpu *gpu) {
  return gpu->simulator ? gpu->simulator->count_faults(gpu->context) : 0;
}

// After a call that needs memory of the driver's own: whether it found none, and the pool has now given some back.
bool kpar_context_makes_room(kpar_gpu *gpu, kpar_cu_result result);

// Whether a call succeeded. If not, the error is "cannot <action>" with the driver's reason, unless that is
// the fault of an earlier kernel.
bool kpar_context_check(kpar_gpu *gpu, kpar_cu_result result, const char *action, kpar_error *error);

// Reads the next of a list such as KPAR_SETTING_GPU_ARCHS, and moves past it. False at the end.
bool kpar_architecture_next(const char **list, kpar_architecture architecture);
// The architectures to compile for besides the GPU's own.
const char *kpar_architectures(const kpar_gpu *gpu);
