// A GPU's memory: copying and filling, in order with its launches.
#include "backends/cuda/context.h"

#include <string.h>

static kpar_cu_result transfer(kpar_space *space, void *to, const void *from, size_t bytes, kpar_direction direction) {
  if (direction == KPAR_TO_DEVICE) return kpar_staging_upload(space, kpar_cu_address_of(to), from, bytes);
  if (direction == KPAR_TO_HOST) return kpar_staging_download(space, to, kpar_cu_address_of(from), bytes);
  return kpar_gpu_of(space)->driver.copy_on_device(kpar_cu_address_of(to), kpar_cu_address_of(from), bytes,
                                                   space->stream);
}

static bool copy(kpar_space *space, void *to, const void *from, size_t bytes, kpar_direction direction,
                 kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (direction == KPAR_TO_HOST && !space->backend->fence(space, error)) return false;
  if (!bytes) return true;
  if (!kpar_context_enter(gpu, error)) return false;
  bool copied = kpar_context_check(gpu, transfer(space, to, from, bytes, direction), "copy GPU memory", error);
  kpar_context_leave(gpu);
  return copied;
}

// The driver fills with at most four bytes, so the first element is set and the filled part doubled.
static kpar_cu_result fill64(const kpar_driver *driver, kpar_cu_stream stream, kpar_cu_address to, kpar_value value,
                             size_t count) {
  uint32_t halves[2];
  memcpy(halves, &value, sizeof halves);
  if (halves[0] == halves[1]) return driver->fill32(to, halves[0], 2 * count, stream);
  kpar_cu_result result = driver->fill32(to, halves[0], 1, stream);
  if (!result) result = driver->fill32(to + 4, halves[1], 1, stream);
  for (size_t done = 1; done < count && !result; done *= 2)
    result = driver->copy_on_device(to + 8 * done, to, 8 * (done < count - done ? done : count - done), stream);
  return result;
}

static kpar_cu_result set(const kpar_driver *driver, kpar_cu_stream stream, kpar_cu_address to, size_t size,
                          kpar_value value, size_t count) {
  switch (size) {
  case 1: return driver->fill8(to, value.u8, count, stream);
  case 2: return driver->fill16(to, value.u16, count, stream);
  case 4: return driver->fill32(to, value.u32, count, stream);
  default: return fill64(driver, stream, to, value, count);
  }
}

static bool fill(kpar_space *space, void *to, kpar_type type, kpar_value value, size_t count, kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (!count) return true;
  if (!kpar_context_enter(gpu, error)) return false;
  kpar_cu_result result = set(&gpu->driver, space->stream, kpar_cu_address_of(to), kpar_type_size(type), value, count);
  bool filled = kpar_context_check(gpu, result, "fill GPU memory", error);
  kpar_context_leave(gpu);
  return filled;
}

const kpar_memory kpar_device_memory = {kpar_pool_alloc, kpar_pool_release, kpar_pool_lend, kpar_pool_trim, copy, fill};

static kpar_cu_result pin(const kpar_driver *driver, size_t bytes, void **memory, kpar_cu_address *address) {
  kpar_cu_result result = driver->host_alloc(memory, bytes, KPAR_CU_MEMHOSTALLOC_DEVICEMAP);
  if (result) return result;
  result = driver->host_address(address, *memory, 0);
  if (result) driver->host_free(*memory);
  return result;
}

void *kpar_device_map(kpar_device *device, size_t bytes, void **on_device, kpar_error *error) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!kpar_context_enter(gpu, error)) return NULL;
  void *memory = NULL;
  kpar_cu_address address = 0;
  bool mapped = kpar_context_check(gpu, pin(&gpu->driver, bytes, &memory, &address), "pin host memory", error);
  kpar_context_leave(gpu);
  if (!mapped) return NULL;
  *on_device = kpar_cu_pointer(address);
  return memset(memory, 0, bytes);
}

void kpar_device_unmap(kpar_device *device, void *memory) {
  kpar_gpu *gpu = kpar_gpu_of(device);
  if (!memory || !kpar_context_enter_idle(gpu)) return;
  gpu->driver.host_free(memory);
  kpar_context_leave(gpu);
}
