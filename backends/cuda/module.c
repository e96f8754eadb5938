// A GPU's code: compiling and loading modules, and starting their functions.
#include "core/jit/module.h"
#include "backends/cuda/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct kpar_gpu_module {
  kpar_cu_module handle; // NULL in a missing space
  kpar_text image;       // kept, since a driver that loads lazily may read it later
  kpar_module *native;   // the simulator's code
  kpar_gpu_function *functions;
};

static bool is_architecture(const char *name) {
  if (strncmp(name, "sm_", 3) != 0) return false;
  size_t digits = strspn(name + 3, "0123456789");
  const char *suffix = name + 3 + digits;
  return digits >= 2 && digits <= 3 && (!*suffix || strcmp(suffix, "a") == 0 || strcmp(suffix, "f") == 0);
}

static bool compile_for_others(kpar_gpu *gpu, const kpar_cuda_source *source, kpar_error *error) {
  kpar_architecture each;
  for (const char *list = kpar_architectures(gpu); kpar_architecture_next(&list, each);) {
    if (!is_architecture(each))
      return kpar_fail(error, "KPAR_GPU_ARCHS lists architectures such as sm_75,sm_90, not '%s'", each);
    kpar_text cubin = {0};
    bool compiled = kpar_nvrtc_fetch(&gpu->nvrtc, gpu->device.space.runtime, source, each, false, &cubin, error);
    kpar_text_free(&cubin);
    if (!compiled) return false;
  }
  return true;
}

static bool load(kpar_gpu *gpu, kpar_gpu_module *module, const void *image, kpar_error *error) {
  if (!kpar_context_enter(gpu, error)) return false;
  kpar_cu_module handle = NULL;
  kpar_cu_result result = gpu->driver.module_load(&handle, image);
  if (kpar_context_makes_room(gpu, result)) result = gpu->driver.module_load(&handle, image);
  if (kpar_context_check(gpu, result, "load a kernel", error)) module->handle = handle;
  kpar_context_leave(gpu);
  return module->handle;
}

static bool compile_for_device(kpar_gpu *gpu, kpar_gpu_module *module, const kpar_cuda_source *source,
                               kpar_error *error) {
  kpar_space *space = &gpu->device.space;
  if (!gpu->simulator)
    return !gpu->context ||
           (kpar_nvrtc_fetch(&gpu->nvrtc, space->runtime, source, gpu->architecture, true, &module->image, error) &&
            load(gpu, module, module->image.data, error));
  if (!kpar_space_usable(space, error)) return false;
  module->native = gpu->simulator->compile(space->runtime, source->source, source->rounding == KPAR_ROUNDING_FAST,
                                           source->log, error);
  return module->native && load(gpu, module, module->native, error);
}

kpar_gpu_module *kpar_device_compile(kpar_device *device, const char *source, kpar_rounding rounding, kpar_text *log,
                                     kpar_error *error) {
  kpar_gpu_module *module = calloc(1, sizeof *module);
  if (!module) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  kpar_gpu *gpu = kpar_gpu_of(device);
  const kpar_cuda_source text = {source, rounding, log};
  if (compile_for_device(gpu, module, &text, error) && compile_for_others(gpu, &text, error)) return module;
  kpar_device_unload(device, module);
  return NULL;
}

void kpar_device_unload(kpar_device *device, kpar_gpu_module *module) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!module) return;
  if (module->handle && kpar_context_enter_idle(gpu)) {
    gpu->driver.module_unload(module->handle);
    kpar_context_leave(gpu);
  }
  while (module->functions) {
    kpar_gpu_function *function = module->functions;
    module->functions = function->next;
    free(function);
  }
  if (module->native) kpar_module_release(device->space.runtime, module->native);
  kpar_text_free(&module->image);
  free(module);
}

static kpar_cu_result look_up(const kpar_driver *driver, kpar_cu_module module, const char *name,
                              kpar_gpu_function *function) {
  const struct {
    int *value;
    unsigned attribute;
  } wanted[] = {{&function->max_threads, KPAR_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
                {&function->registers, KPAR_CU_FUNC_ATTRIBUTE_NUM_REGS},
                {&function->local_bytes, KPAR_CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
                {&function->shared_bytes, KPAR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES}};
  kpar_cu_result result = driver->module_function(&function->handle, module, name);
  for (int w = 0; w < KPAR_COUNT(wanted) && !result; w++)
    result = driver->function_attribute(wanted[w].value, wanted[w].attribute, function->handle);
  return result;
}

// A function has one record, so that what it has opted in to is never lowered.
static kpar_gpu_function *remember(kpar_gpu_module *module, const kpar_gpu_function *found, kpar_error *error) {
  for (kpar_gpu_function *known = module->functions; known; known = known->next)
    if (known->handle == found->handle) return known;
  kpar_gpu_function *function = malloc(sizeof *function);
  if (!function) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  *function = *found;
  function->next = module->functions;
  module->functions = function;
  return function;
}

kpar_gpu_function *kpar_device_function(kpar_device *device, kpar_gpu_module *module, const char *name,
                                        kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!kpar_context_enter(gpu, error)) return NULL;
  kpar_gpu_function function = {0};
  kpar_cu_result result = look_up(&gpu->driver, module->handle, name, &function);
  if (kpar_context_makes_room(gpu, result)) result = look_up(&gpu->driver, module->handle, name, &function);
  bool found = kpar_context_check(gpu, result, "find a kernel", error);
  kpar_context_leave(gpu);
  return found ? remember(module, &function, error) : NULL;
}

static bool fits(const kpar_device *device, const kpar_gpu_function *function, const kpar_gpu_launch *launch,
                 kpar_error *error) {
  if (launch->threads > (unsigned)function->max_threads)
    return kpar_fail(error, "a block of %u threads is too large: this kernel allows %d, with %d registers each",
                     launch->threads, function->max_threads, function->registers);
  if (launch->shared_bytes > (unsigned)device->shared_bytes)
    return kpar_fail(error, "a block needs %u bytes of shared memory, and '%s' allows %d", launch->shared_bytes,
                     device->space.name, device->shared_bytes);
  return true;
}

static kpar_cu_result opt_in(const kpar_driver *driver, kpar_gpu_function *function, int shared_bytes) {
  if (shared_bytes <= function->shared_bytes) return KPAR_CUDA_SUCCESS;
  kpar_cu_result result =
      driver->function_set(function->handle, KPAR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes);
  if (!result) function->shared_bytes = shared_bytes;
  return result;
}

bool kpar_device_admit(kpar_device *device, kpar_gpu_function *function, const kpar_gpu_launch *launch,
                       kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!fits(device, function, launch, error) || !kpar_context_enter(gpu, error)) return false;
  bool admitted = kpar_context_check(gpu, opt_in(&gpu->driver, function, (int)launch->shared_bytes),
                                     "give a kernel its shared memory", error);
  kpar_context_leave(gpu);
  return admitted;
}

static kpar_cu_result start(const kpar_gpu *gpu, kpar_gpu_function *function, const kpar_gpu_launch *launch) {
  const kpar_driver *driver = &gpu->driver;
  kpar_cu_result result = opt_in(driver, function, (int)launch->shared_bytes);
  if (result) return result;
  void *parameters[] = {(void *)launch->slots};
  return driver->launch(function->handle, launch->blocks[0], launch->blocks[1], launch->blocks[2], launch->threads, 1,
                        1, launch->shared_bytes, gpu->device.space.stream, parameters, NULL);
}

static void explain(kpar_gpu *gpu, kpar_cu_result result, const kpar_gpu_function *function,
                    const kpar_gpu_launch *launch, kpar_error *error) {
  char action[256];
  snprintf(action, sizeof action,
           "launch %u x %u x %u blocks of %u threads, with %u bytes of shared memory a block, and %d registers and %d "
           "bytes of local memory a thread",
           launch->blocks[0], launch->blocks[1], launch->blocks[2], launch->threads, launch->shared_bytes,
           function->registers, function->local_bytes);
  kpar_context_check(gpu, result, action, error);
}

bool kpar_device_launch(kpar_device *device, kpar_gpu_function *function, const kpar_gpu_launch *launch,
                        kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!fits(device, function, launch, error) || !kpar_context_enter(gpu, error)) return false;
  kpar_cu_result result = start(gpu, function, launch);
  if (kpar_context_makes_room(gpu, result)) result = start(gpu, function, launch);
  if (result) explain(gpu, result, function, launch, error);
  kpar_context_leave(gpu);
  return !result;
}
