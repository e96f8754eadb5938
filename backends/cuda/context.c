#include "backends/cuda/context.h"

#include <pthread.h>

// Written only in a new child, which has one thread. It saves every launch a call of getpid.
static unsigned forks;
static void count_fork(void) { forks++; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

// Once a kernel has one of these faults, every call returns it, whatever that call is for.
static bool is_sticky(kpar_cu_result result) {
  return result == KPAR_CUDA_ERROR_ILLEGAL_ADDRESS || result == KPAR_CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == KPAR_CUDA_ERROR_ASSERT ||
         (result >= KPAR_CUDA_ERROR_HARDWARE_STACK_ERROR && result <= KPAR_CUDA_ERROR_LAUNCH_FAILED);
}

static bool blame_earlier_kernel(kpar_gpu *gpu, kpar_cu_result result, kpar_error *error) {
  return kpar_fail(error,
                   "a kernel failed on the GPU: %s (CUDA error %u). It was an earlier launch, which had not been "
                   "waited for. This process may be unable to use CUDA again; --check or the space 'cudasim' may find "
                   "the cause",
                   kpar_driver_explain(&gpu->driver, result), result);
}

bool kpar_context_check(kpar_gpu *gpu, kpar_cu_result result, const char *action, kpar_error *error) {
  if (result == KPAR_CUDA_SUCCESS) return true;
  if (is_sticky(result) && !gpu->simulator) return blame_earlier_kernel(gpu, result, error);
  return kpar_fail(error, "cannot %s: %s (CUDA error %u)", action, kpar_driver_explain(&gpu->driver, result), result);
}

bool kpar_context_retain(kpar_gpu *gpu, kpar_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  gpu->forks = forks;
  kpar_cu_context context = NULL;
  if (!kpar_context_check(gpu, gpu->driver.context_retain(&context, gpu->handle), "use the GPU", error)) return false;
  gpu->context = context;
  return true;
}

void kpar_context_release(kpar_gpu *gpu) {
  if (kpar_context_enter_idle(gpu)) kpar_context_leave(gpu);
  if (gpu->context && gpu->forks == forks) gpu->driver.context_release(gpu->handle);
  gpu->context = NULL;
}

bool kpar_context_enter(kpar_gpu *gpu, kpar_error *error) {
  if (!gpu->context) return kpar_fail(error, "there is no GPU: %s", gpu->device.space.missing);
  if (gpu->forks != forks)
    return kpar_fail(error, "the space '%s' cannot be used in a process forked after it was opened",
                     gpu->device.space.name);
  kpar_cu_context current = NULL;
  gpu->pushed = gpu->driver.context_current(&current) != KPAR_CUDA_SUCCESS || current != gpu->context;
  return !gpu->pushed || kpar_context_check(gpu, gpu->driver.context_push(gpu->context), "use the GPU", error);
}

void kpar_context_leave(kpar_gpu *gpu) {
  kpar_cu_context popped = NULL;
  if (gpu->pushed) gpu->driver.context_pop(&popped);
}

void kpar_context_wait(kpar_gpu *gpu) {
  kpar_cu_result result = gpu->driver.synchronize(gpu->device.space.stream);
  if (result == KPAR_CUDA_SUCCESS || gpu->failed) return;
  gpu->failed = true;
  if (gpu->simulator)
    kpar_error_set(&gpu->failure, "%s", kpar_driver_explain(&gpu->driver, result));
  else
    blame_earlier_kernel(gpu, result, &gpu->failure);
}

bool kpar_context_enter_idle(kpar_gpu *gpu) {
  kpar_error ignored;
  if (!kpar_context_enter(gpu, &ignored)) return false;
  kpar_context_wait(gpu);
  return true;
}

bool kpar_device_synchronize(kpar_device *device, kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!kpar_context_enter(gpu, error)) return false;
  kpar_context_wait(gpu);
  kpar_context_leave(gpu);
  if (!gpu->failed) return true;
  gpu->failed = false;
  *error = gpu->failure;
  return false;
}

bool kpar_context_makes_room(kpar_gpu *gpu, kpar_cu_result result) {
  if (result != KPAR_CUDA_ERROR_OUT_OF_MEMORY) return false;
  bool pushed = gpu->pushed; // the context is current, so the pool's own entries push nothing
  bool trimmed = kpar_pool_trim(&gpu->device.space);
  gpu->pushed = pushed;
  return trimmed;
}

static bool owns_stream(kpar_gpu *gpu, kpar_cu_stream stream, kpar_error *error) {
  kpar_cu_context owner = NULL;
  if (!kpar_context_enter(gpu, error)) return false;
  bool known = kpar_context_check(gpu, gpu->driver.stream_context(stream, &owner), "use the stream", error);
  kpar_context_leave(gpu);
  return known && (owner == gpu->context ||
                   kpar_fail(error, "the stream is not in the primary context of '%s'", gpu->device.space.name));
}

bool kpar_device_set_stream(kpar_space *space, void *stream, kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (stream == space->stream) return true;
  if (kpar_cu_address_of(stream) == KPAR_CU_STREAM_PER_THREAD)
    return kpar_fail(error, "the per-thread default stream cannot be used, since a Lua state may change threads");
  if (stream && !owns_stream(gpu, stream, error)) return false;
  if (kpar_context_enter_idle(gpu))
    kpar_context_leave(gpu);
  else if (stream)
    return kpar_fail(error, "cannot wait for the work of '%s'", space->name);
  space->stream = stream;
  return true;
}
