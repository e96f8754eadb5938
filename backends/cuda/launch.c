// Finds a launch's memory, starts its one kernel, and collects its results and failures.
#include "backends/cuda/launch.h"

#include "backends/cuda/context.h"
#include "backends/gpu/emit.h"

#include <stdlib.h>

enum { TOTAL_BYTES = KPAR_MAX_RESULTS * sizeof(kpar_scalar) };

// What kp_fail writes.
typedef struct {
  const kpar_gpu_program *program;
  int64_t assertion, launch;
} failure_record;

typedef struct {
  char *memory;
  size_t bytes;
} region;

// What a kernel needs to itself while it runs. It leaves the signals zero, unless a fault stops it.
typedef struct {
  region plain, signals;
  uint64_t faults; // the context's, when the signals were last cleared
} workspace;

typedef struct kpar_launcher {
  workspace workspace;                      // launches run in order, so one serves them all
  kpar_scalar *results, *results_on_device; // mapped
  void *record;
  uint64_t launches;
  bool may_fail, has_failed; // the record is yet to be read; `failure` is yet to be reported
  kpar_error failure;
} launcher;

static bool read_record(kpar_device *device, kpar_error *error) {
  launcher *state = device->launcher;
  failure_record record;
  state->may_fail = false; // the copy calls the fence
  if (!kpar_device_memory.copy(&device->space, &record, state->record, sizeof record, KPAR_TO_HOST, error))
    return false;
  if (!record.program) return true;
  bool cleared = kpar_device_memory.fill(&device->space, state->record, KPAR_U8, (kpar_value){0}, sizeof record, error);
  if (cleared) kpar_plan_report_assertion(record.program->plan, (int)record.assertion, error);
  return false;
}

bool kpar_gpu_fence(kpar_space *space, kpar_error *error) {
  kpar_device *device = (kpar_device *)space;
  launcher *state = device->launcher;
  if (state && state->has_failed) {
    state->has_failed = false;
    *error = state->failure;
    return false;
  }
  return state && state->may_fail ? read_record(device, error) : kpar_device_synchronize(device, error);
}

void kpar_gpu_settle(kpar_device *device) {
  launcher *state = device->launcher;
  if (!state || !state->may_fail) return;
  bool has_earlier = state->has_failed;
  kpar_error error;
  state->has_failed = false;
  bool failed = !read_record(device, &error);
  if (failed && !has_earlier) state->failure = error;
  state->has_failed = failed || has_earlier;
  // A record that could not be read may name a program that is about to go.
  if (failed)
    kpar_device_memory.fill(&device->space, state->record, KPAR_U8, (kpar_value){0}, sizeof(failure_record), &error);
}

void kpar_gpu_close_launcher(kpar_device *device) {
  launcher *state = device->launcher;
  if (!state) return;
  kpar_device_memory.release(&device->space, state->workspace.plain.memory);
  kpar_device_memory.release(&device->space, state->workspace.signals.memory);
  kpar_device_memory.release(&device->space, state->record);
  kpar_device_unmap(device, state->results);
  free(state);
  device->launcher = NULL;
}

static bool open_launcher(kpar_device *device, kpar_error *error) {
  launcher *state = device->launcher = calloc(1, sizeof *state);
  if (!state) return kpar_fail_memory(error);
  state->results = kpar_device_map(device, TOTAL_BYTES, (void **)&state->results_on_device, error);
  if (state->results) state->record = kpar_device_memory.alloc(&device->space, sizeof(failure_record), error);
  if (state->record &&
      kpar_device_memory.fill(&device->space, state->record, KPAR_U8, (kpar_value){0}, sizeof(failure_record), error))
    return true;
  kpar_gpu_close_launcher(device);
  return false;
}

static bool reserve(kpar_device *device, region *room, size_t bytes, kpar_error *error) {
  if (bytes <= room->bytes) return true;
  kpar_device_memory.release(&device->space, room->memory);
  room->memory = kpar_device_memory.alloc(&device->space, bytes, error);
  room->bytes = room->memory ? bytes : 0;
  return room->memory;
}

static bool ready_signals(kpar_device *device, workspace *room, size_t bytes, kpar_error *error) {
  uint64_t faults = kpar_context_faults(kpar_gpu_of(device));
  if (!bytes || (bytes <= room->signals.bytes && room->faults == faults)) return true;
  room->faults = faults - 1; // until they are clear
  if (!reserve(device, &room->signals, bytes, error) ||
      !kpar_device_memory.fill(&device->space, room->signals.memory, KPAR_U8, (kpar_value){0}, room->signals.bytes,
                               error))
    return false;
  room->faults = faults;
  return true;
}

// Blocks that only own scratch may be fewer, if memory is short. In a reduction that would change the bits.
static bool find_memory(kpar_device *device, workspace *room, kpar_gpu_grid *g, kpar_error *error) {
  while (!reserve(device, &room->plain, (size_t)(g->blocks * (g->scratch_bytes + g->result_bytes)), error)) {
    if (g->result_bytes || !g->scratch_bytes || g->blocks == 1) return false;
    g->blocks /= 2;
  }
  return ready_signals(device, room, (size_t)g->signal_bytes, error);
}

static void fill_slots(launcher *state, const workspace *room, const kpar_gpu_program *program, kpar_job *job,
                       const kpar_gpu_grid *g) {
  kpar_value *slots = job->slots + job->plan->slot_count;
  kpar_gpu_place_workspace(slots, g, room->plain.memory, room->signals.memory);
  slots[KPAR_GPU_SLOT_RECORD].pointer = state->record;
  slots[KPAR_GPU_SLOT_KERNEL].pointer = (void *)program;
  slots[KPAR_GPU_SLOT_LAUNCH].u64 = ++state->launches;
  for (int r = 0; r < job->plan->result_count; r++)
    slots[KPAR_GPU_SLOT_RESULTS + r].pointer = job->into >> r & 1 ? job->results[r] : &state->results_on_device[r];
}

static bool start(kpar_device *device, const kpar_gpu_program *program, const kpar_job *job, const kpar_gpu_grid *g,
                  kpar_error *error) {
  const kpar_gpu_launch all = {
      {(unsigned)g->blocks, 1, 1}, (unsigned)g->threads, (unsigned)g->shared_bytes, job->slots};
  device->launcher->may_fail |= job->plan->assertions != NULL;
  return kpar_device_launch(device, program->main, &all, error);
}

static bool collect(kpar_device *device, const kpar_job *job, kpar_error *error) {
  bool has_waited = false;
  int r = 0;
  for (const kpar_reduction *reduction = job->plan->root.reductions; reduction; reduction = reduction->next)
    for (int f = 0; f < reduction->field_count; f++, r++) {
      size_t bytes = kpar_type_size(reduction->fields[f].type);
      if (job->into >> r & 1) continue;
      if (!has_waited && !kpar_gpu_fence(&device->space, error)) return false;
      has_waited = true;
      memcpy(job->results[r], &device->launcher->results[r], bytes);
    }
  return true;
}

bool kpar_gpu_launch_job(kpar_space *space, kpar_program *compiled, kpar_job *job, kpar_error *error) {
  kpar_device *device = (kpar_device *)space;
  const kpar_gpu_program *program = (kpar_gpu_program *)compiled;
  if (job->count == 0 && job->plan->kind == KPAR_LAUNCH_FOR) return true;
  if (!device->launcher && !open_launcher(device, error)) return false;
  kpar_gpu_grid g = kpar_gpu_choose_grid(device, program, job);
  workspace *room = &device->launcher->workspace;
  if (!find_memory(device, room, &g, error)) return false;
  fill_slots(device->launcher, room, program, job, &g);
  return start(device, program, job, &g, error) && collect(device, job, error);
}
