// Opens a GPU and learns its limits, or says why there is none.
#include "backends/cuda/context.h"
#include "backends/gpu/emit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Level-1 scratch is device memory. Its limit is the same on every GPU, so that a script's meaning is too.
#define LEVEL_1_SCRATCH_BYTES ((int64_t)1 << 30)

bool kpar_architecture_next(const char **list, kpar_architecture architecture) {
  static const char separators[] = ",; \t\r\n";
  *list += strspn(*list, separators);
  size_t length = strcspn(*list, separators);
  snprintf(architecture, sizeof(kpar_architecture), "%.*s", (int)length, *list);
  *list += length;
  return length > 0;
}

const char *kpar_architectures(const kpar_gpu *gpu) {
  const char *list = gpu->device.space.runtime->settings[KPAR_SETTING_GPU_ARCHS];
  if (list) return list;
  return gpu->context ? "" : "sm_75";
}

static long min_architecture(const kpar_gpu *gpu) {
  long min = LONG_MAX;
  kpar_architecture each;
  for (const char *list = kpar_architectures(gpu); kpar_architecture_next(&list, each);) {
    long number = strtol(each + strcspn(each, "0123456789"), NULL, 10);
    if (number < min) min = number;
  }
  return min;
}

static void assume_limits(kpar_gpu *gpu) {
  static const struct {
    int from, threads, blocks, resident_kib, block_kib;
  } known[] = {{0, 2048, 32, 64, 48},   {70, 2048, 32, 96, 96},   {75, 1024, 16, 64, 64},  {80, 2048, 32, 164, 163},
               {86, 1536, 16, 100, 99}, {90, 2048, 32, 228, 227}, {120, 1536, 24, 100, 99}};
  int k = KPAR_COUNT(known) - 1;
  for (long min = min_architecture(gpu); known[k].from > min;) k--;
  kpar_device *device = &gpu->device;
  device->multiprocessors = 1;
  device->resident_threads = known[k].threads;
  device->resident_blocks = known[k].blocks;
  device->resident_shared_bytes = known[k].resident_kib << 10;
  device->shared_bytes = known[k].block_kib << 10;
}

static bool read_limits(kpar_gpu *gpu, kpar_error *error) {
  kpar_device *device = &gpu->device;
  int major = 0, minor = 0;
  const struct {
    int *value;
    unsigned attribute;
  } wanted[] = {{&major, KPAR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
                {&minor, KPAR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
                {&device->multiprocessors, KPAR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
                {&device->resident_threads, KPAR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
                {&device->resident_blocks, KPAR_CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
                {&device->resident_shared_bytes, KPAR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
                {&device->shared_bytes, KPAR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN}};
  kpar_cu_result result = gpu->driver.version(&gpu->driver_version);
  if (!result) result = gpu->driver.device_name(gpu->name, sizeof gpu->name, gpu->handle);
  for (int w = 0; w < KPAR_COUNT(wanted) && !result; w++)
    result = gpu->driver.device_attribute(wanted[w].value, wanted[w].attribute, gpu->handle);
  if (!kpar_context_check(gpu, result, "read the GPU's limits", error)) return false;
  snprintf(gpu->architecture, sizeof gpu->architecture, "sm_%d", major * 10 + minor);
  // Before sm_70 the lanes of a warp cannot wait for each other in separate groups.
  if (major < 7) return kpar_fail(error, "%s is %s, and sm_70 or later is needed", gpu->name, gpu->architecture);
  if (!gpu->simulator && (gpu->driver_version < 13000 || major * 10 + minor < 75))
    gpu->nvrtc.newest = KPAR_NVRTC_OLDEST;
  return true;
}

static bool choose(kpar_gpu *gpu, int index, kpar_error *error) {
  int count = 0;
  if (!kpar_context_check(gpu, gpu->driver.device_count(&count), "count the GPUs", error)) return false;
  if (index >= count) return kpar_fail(error, "there is no GPU number %d (found %d, numbered from 0)", index, count);
  return kpar_context_check(gpu, gpu->driver.device_get(&gpu->handle, index), "use the GPU", error);
}

static bool start(kpar_gpu *gpu, kpar_error *error) {
  if (!kpar_context_retain(gpu, error) || !kpar_context_enter(gpu, error)) return false;
  size_t available = 0;
  kpar_cu_result result = gpu->driver.memory_info(&available, &gpu->device.memory_bytes);
  bool started = kpar_context_check(gpu, result, "measure the GPU's memory", error);
  kpar_context_leave(gpu);
  return started;
}

static bool open_real(kpar_gpu *gpu, int index, kpar_error *error) {
  bool packed = gpu->device.space.runtime->settings[KPAR_SETTING_PACK];
  return kpar_driver_open(&gpu->driver, error) && choose(gpu, index, error) && read_limits(gpu, error) &&
         (packed || kpar_nvrtc_find(&gpu->nvrtc, error)) && start(gpu, error);
}

static bool open_simulated(kpar_gpu *gpu, int index, kpar_error *error) {
  gpu->driver = *gpu->simulator->driver;
  return choose(gpu, index, error) && read_limits(gpu, error) && start(gpu, error) &&
         gpu->simulator->attach(gpu->context, gpu->device.space.runtime, error);
}

static void release(kpar_gpu *gpu) {
  kpar_cu_context context = gpu->context;
  kpar_context_release(gpu);
  if (gpu->simulator && context) gpu->simulator->destroy(context);
}

kpar_space *kpar_device_open_on(const kpar_simulator *simulator, kpar_runtime *runtime, int index, kpar_error *error) {
  kpar_gpu *gpu = calloc(1, sizeof *gpu);
  if (!gpu) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  kpar_space *space = &gpu->device.space;
  space->runtime = runtime;
  gpu->simulator = simulator;
  gpu->nvrtc.newest = KPAR_NVRTC_NEWEST;
  kpar_error why;
  if (!(simulator ? open_simulated : open_real)(gpu, index, &why)) {
    snprintf(space->missing, sizeof space->missing, "%.*s", (int)sizeof space->missing - 1, why.message);
    release(gpu);
    assume_limits(gpu);
  }
  space->max_scratch[0] = gpu->device.shared_bytes - KPAR_GPU_EXCHANGE_BYTES;
  space->max_scratch[1] = LEVEL_1_SCRATCH_BYTES;
  return space;
}

kpar_space *kpar_device_open(kpar_runtime *runtime, int index, kpar_error *error) {
  return kpar_device_open_on(NULL, runtime, index, error);
}

void kpar_device_close(kpar_space *space) {
  kpar_pool_trim(space);
  kpar_staging_close(space);
  release(kpar_gpu_of(space));
  free(space);
}

void kpar_device_describe(kpar_space *space, kpar_text *text) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  const kpar_device *device = &gpu->device;
  if (gpu->context) {
    kpar_text_printf(text, "device: %s (%s, %d multiprocessors)\n", gpu->name, gpu->architecture,
                     device->multiprocessors);
    kpar_text_printf(text, "memory: %zu MiB, and %d KiB shared in a block\n", device->memory_bytes >> 20,
                     device->shared_bytes >> 10);
  }
  if (gpu->simulator) {
    if (gpu->context) gpu->simulator->describe(gpu->context, text);
    return;
  }
  if (gpu->driver_version)
    kpar_text_printf(text, "driver: CUDA %d.%d\n", gpu->driver_version / 1000, gpu->driver_version % 1000 / 10);
  kpar_error why;
  kpar_text_printf(text, "compiler: %s\n", kpar_nvrtc_find(&gpu->nvrtc, &why) ? gpu->nvrtc.path : why.message);
}

int kpar_device_concurrency(kpar_space *space) {
  const kpar_device *device = &kpar_gpu_of(space)->device;
  return device->multiprocessors * device->resident_threads;
}
