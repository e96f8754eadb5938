#include "backends/cuda/staging.h"

#include "backends/cuda/context.h"
#include "core/base/integer.h"

#include <string.h>

// Pinning takes time, so a stage stays small until a copy needs more.
enum { SMALL_STAGE = 64 << 10, STAGE = 1 << 20, ALIGNMENT = 256 };

// A part of a copy, and its place in a stage.
typedef struct {
  kpar_stage *stage;
  char *memory;
  size_t bytes;
} piece;

static kpar_cu_result enlarge(const kpar_driver *driver, kpar_stage *stage, size_t bytes) {
  void *memory = NULL;
  kpar_cu_result result = driver->host_alloc(&memory, bytes, 0);
  if (result) return result;
  if (stage->memory) driver->host_free(stage->memory);
  stage->memory = memory;
  stage->bytes = bytes;
  return result;
}

static kpar_cu_result empty(const kpar_driver *driver, kpar_stage *stage, size_t bytes) {
  kpar_cu_event done = stage->done;
  kpar_cu_result result = done ? driver->event_wait(done) : driver->event_create(&done, KPAR_CU_EVENT_DISABLE_TIMING);
  if (result) return result;
  stage->done = done;
  stage->used = 0;
  return stage->bytes < bytes ? enlarge(driver, stage, bytes > SMALL_STAGE ? STAGE : SMALL_STAGE) : result;
}

// Small pieces follow each other in one stage, so that they wait for no kernel.
static kpar_cu_result take(kpar_gpu *gpu, size_t wanted, piece *taken) {
  kpar_staging *staging = &gpu->staging;
  kpar_stage *stage = &staging->stages[staging->turn];
  size_t bytes = wanted < STAGE ? wanted : STAGE;
  if (bytes > stage->bytes - stage->used) {
    stage = &staging->stages[staging->turn ^= 1];
    kpar_cu_result result = empty(&gpu->driver, stage, bytes);
    if (result) return result;
  }
  *taken = (piece){stage, stage->memory + stage->used, bytes};
  stage->used += (size_t)kpar_round_up((int64_t)bytes, ALIGNMENT);
  return KPAR_CUDA_SUCCESS;
}

// A copy that no event follows is waited for now, or its stage could be reused too soon.
static kpar_cu_result record(kpar_gpu *gpu, const piece *p) {
  kpar_cu_result result = gpu->driver.event_record(p->stage->done, gpu->device.space.stream);
  if (result) kpar_context_wait(gpu);
  return result;
}

// Memory that the host program has pinned needs no stage.
static bool goes_directly(kpar_gpu *gpu, const char *memory, size_t bytes) {
  kpar_cu_address address;
  return bytes > STAGE && !gpu->driver.host_address(&address, (void *)memory, 0) &&
         !gpu->driver.host_address(&address, (void *)(memory + bytes - 1), 0);
}

kpar_cu_result kpar_staging_upload(kpar_space *space, kpar_cu_address to, const char *from, size_t bytes) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (goes_directly(gpu, from, bytes) && !gpu->driver.copy_to_device(to, from, bytes, space->stream))
    return gpu->driver.synchronize(space->stream);
  kpar_cu_result result = KPAR_CUDA_SUCCESS;
  piece p = {0};
  for (size_t done = 0; done < bytes && !result; done += p.bytes) {
    result = take(gpu, bytes - done, &p);
    if (!result)
      result = gpu->driver.copy_to_device(to + done, memcpy(p.memory, from + done, p.bytes), p.bytes, space->stream);
    if (!result) result = record(gpu, &p);
  }
  return result;
}

static kpar_cu_result fetch(kpar_gpu *gpu, kpar_cu_address from, size_t wanted, piece *p) {
  kpar_cu_result result = take(gpu, wanted, p);
  if (!result) result = gpu->driver.copy_to_host(p->memory, from, p->bytes, gpu->device.space.stream);
  return result ? result : record(gpu, p);
}

// Every piece but the last fills its stage, so the next is always in the other one.
kpar_cu_result kpar_staging_download(kpar_space *space, char *to, kpar_cu_address from, size_t bytes) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (goes_directly(gpu, to, bytes) && !gpu->driver.copy_to_host(to, from, bytes, space->stream))
    return gpu->driver.synchronize(space->stream);
  piece next = {0};
  kpar_cu_result result = fetch(gpu, from, bytes, &next);
  for (size_t done = 0; done < bytes && !result;) {
    piece p = next;
    size_t end = done + p.bytes;
    if (end < bytes) result = fetch(gpu, from + end, bytes - end, &next);
    if (!result) result = gpu->driver.event_wait(p.stage->done);
    if (!result) memcpy(to + done, p.memory, p.bytes);
    done = end;
  }
  return result;
}

void kpar_staging_close(kpar_space *space) {
  kpar_gpu *gpu = kpar_gpu_of(space);
  if (!kpar_context_enter_idle(gpu)) return;
  for (int s = 0; s < KPAR_COUNT(gpu->staging.stages); s++) {
    const kpar_stage *stage = &gpu->staging.stages[s];
    if (stage->memory) gpu->driver.host_free(stage->memory);
    if (stage->done) gpu->driver.event_destroy(stage->done);
  }
  kpar_context_leave(gpu);
}
