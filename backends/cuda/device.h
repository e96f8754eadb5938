// One GPU, real or simulated, behind the driver's function table: its limits, memory, modules and one ordered stream.
#pragma once

#include "backends/cuda/driver.h"
#include "backends/cuda/nvrtc.h"
#include "core/jit/module.h"

typedef struct kpar_gpu_module kpar_gpu_module;

// It lives as long as its module.
typedef struct kpar_gpu_function {
  struct kpar_gpu_function *next;
  kpar_cu_function handle;
  int max_threads, registers, local_bytes;
  int shared_bytes; // what a launch may ask for without opting in to more
} kpar_gpu_function;

// Without a GPU the limits are those of the least architecture that the space compiles for.
typedef struct {
  kpar_space space;
  int multiprocessors;
  int resident_threads, resident_blocks, resident_shared_bytes; // the most on one multiprocessor
  int shared_bytes;                                             // the most for one block, after opting in
  size_t memory_bytes;
  struct kpar_launcher *launcher; // launch.c's own state
} kpar_device;

// What stands in for the installed driver and for NVRTC, on a GPU that is simulated.
typedef struct {
  const kpar_driver *driver; // its `module_load` takes what `compile` returns, which must outlive the loaded module
  // Readies a context for launches, or says why it cannot run any.
  bool (*attach)(kpar_cu_context context, kpar_runtime *runtime, kpar_error *error);
  // In the stream's order, poisons an allocation and leaves only its first bytes usable, as the pool hands it on.
  void (*resize)(kpar_cu_context context, kpar_cu_stream stream, kpar_cu_address memory, size_t bytes);
  uint64_t (*count_faults)(kpar_cu_context context); // see kpar_context_faults
  void (*describe)(kpar_cu_context context, kpar_text *text);
  // The driver's own release names only a device, which does not tell simulated contexts apart.
  void (*destroy)(kpar_cu_context context);
  kpar_module *(*compile)(kpar_runtime *runtime, const char *source, bool fast_math, kpar_text *log, kpar_error *error);
} kpar_simulator;

// kpar_device_open on a simulator, or with NULL on the installed driver.
kpar_space *kpar_device_open_on(const kpar_simulator *simulator, kpar_runtime *runtime, int index, kpar_error *error);

// These are the operations of the same names in kpar_backend.
kpar_space *kpar_device_open(kpar_runtime *runtime, int index, kpar_error *error);
void kpar_device_close(kpar_space *space);
void kpar_device_describe(kpar_space *space, kpar_text *text);
int kpar_device_concurrency(kpar_space *space);
bool kpar_device_set_stream(kpar_space *space, void *stream, kpar_error *error);
extern const kpar_memory kpar_device_memory; // its copy to the host calls the back end's `fence` first

// Compiles through the cache, for this GPU and for each of KPAR_SETTING_GPU_ARCHS, and loads the result unless the
// space is missing. When the compiler rejects the source its output is left in `log`.
kpar_gpu_module *kpar_device_compile(kpar_device *device, const char *source, kpar_rounding rounding, kpar_text *log,
                                     kpar_error *error);
void kpar_device_unload(kpar_device *device, kpar_gpu_module *module); // launches may still be in flight
kpar_gpu_function *kpar_device_function(kpar_device *device, kpar_gpu_module *module, const char *name,
                                        kpar_error *error);

// Every kernel takes one struct of 8-byte slots by value, and has one-dimensional blocks.
typedef struct {
  unsigned blocks[3], threads, shared_bytes;
  const kpar_value *slots;
} kpar_gpu_launch;

// Returns without waiting. A launch that does not fit is an error with the threads, registers and bytes involved.
bool kpar_device_launch(kpar_device *device, kpar_gpu_function *function, const kpar_gpu_launch *launch,
                        kpar_error *error);
// Readies a function for such a launch in a graph, or refuses it likewise.
bool kpar_device_admit(kpar_device *device, kpar_gpu_function *function, const kpar_gpu_launch *launch,
                       kpar_error *error);
bool kpar_device_synchronize(kpar_device *device, kpar_error *error);

// Zeroed, pinned host memory that kernels may use through `*on_device`; their writes show after a synchronisation.
void *kpar_device_map(kpar_device *device, size_t bytes, void **on_device, kpar_error *error);
void kpar_device_unmap(kpar_device *device, void *memory);
