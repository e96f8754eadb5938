// Sizes a launch's grid, finds its memory and starts its one kernel. The grid depends on the GPU and the launch alone,
// so a reduction gives the same bits from run to run.
#include "backends/cuda/launch.h"

#include "backends/cuda/context.h"
#include "backends/gpu/emit.h"

#include <stdlib.h>

enum {
  WAVES = 32,            // of blocks, in a launch whose blocks own no memory: enough to even out their work
  REDUCING_WAVES = 4,    // of teams that leave a part, and of a scan's blocks
  PARTS_PER_THREAD = 32, // that the last block joins, unless one wave has more
  FIRST_SIGNALS = 2,     // the counts of finished blocks and of tickets
  ARRAY_BYTES = 256 << 20,
  ITERATION_BYTES = 32,
  ALIGNMENT = 256,
  TOTAL_BYTES = KPAR_MAX_RESULTS * sizeof(kpar_scalar)
};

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
  uint64_t faults; // the launcher's, when the signals were last cleared
} workspace;

typedef struct kpar_launcher {
  workspace workspace;                      // launches run in order, so one serves them all
  kpar_scalar *results, *results_on_device; // mapped
  void *record;
  uint64_t launches, faults;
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
  if (state && state->may_fail) return read_record(device, error);
  if (kpar_device_synchronize(device, error)) return true;
  if (state) state->faults++;
  return false;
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
  uint64_t faults = device->launcher->faults;
  if (!bytes || (bytes <= room->signals.bytes && room->faults == faults && !kpar_gpu_of(device)->failed)) return true;
  room->faults = faults - 1; // until they are clear
  if (!reserve(device, &room->signals, bytes, error) ||
      !kpar_device_memory.fill(&device->space, room->signals.memory, KPAR_U8, (kpar_value){0}, room->signals.bytes,
                               error))
    return false;
  room->faults = faults;
  return true;
}

typedef struct {
  int threads;
  int64_t blocks, signal_bytes;
  int64_t result_bytes, scratch_bytes; // in the workspace, for each block
} grid;

// No less than the size of kp_results, times how many of those a block needs, and its work items' carries.
static int64_t result_bytes_of(const kpar_plan *plan, int threads) {
  int64_t bytes = 0, carries = 0, copies = 1;
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next) {
    for (int f = 0; f < reduction->field_count; f++)
      bytes += kpar_round_up(kpar_max(reduction->length, 1) * (int64_t)kpar_type_size(reduction->fields[f].type), 8);
    if (!kpar_gpu_is_in_workspace(reduction)) continue;
    copies = 1 + threads;
    if (kpar_reduction_sums_f32(reduction)) carries += kpar_carry_length(reduction) * threads;
  }
  return bytes * copies + carries * (int64_t)sizeof(double);
}

// A node of a scan's tree has a word for each four bytes of a value, which for a sum of f32 is twice as wide.
static int64_t signal_bytes_of(const kpar_plan *plan, int64_t result_bytes, int64_t tiles) {
  if (plan->kind == KPAR_LAUNCH_FOR) return 0;
  int64_t words = plan->kind == KPAR_LAUNCH_SCAN ? result_bytes / 4 : 0;
  KPAR_FOR_EACH_RESULT(reduction, plan) words += reduction->scans && reduction->fields[0].type == KPAR_C64 ? 2 : 0;
  return (FIRST_SIGNALS + kpar_min(tiles + tiles / 31, INT64_C(1) << 48) * words) * (int64_t)sizeof(uint64_t);
}

static grid choose_grid(const kpar_device *device, const kpar_gpu_program *program, const kpar_job *job,
                        int64_t count) {
  const kpar_plan *plan = job->plan;
  grid g = {.threads = kpar_gpu_threads(plan), .scratch_bytes = kpar_round_up(job->scratch[1], ALIGNMENT)};
  g.result_bytes = result_bytes_of(plan, g.threads);
  int64_t max = kpar_gpu_resident_blocks(device, g.threads, program->main->registers, job->scratch[0]);
  if (g.scratch_bytes)
    max = kpar_min(max, (int64_t)(device->memory_bytes / 8) / g.scratch_bytes);
  else if (!g.result_bytes)
    max *= WAVES;
  else if (plan->policy >= KPAR_POLICY_TEAM || plan->kind == KPAR_LAUNCH_SCAN)
    max = kpar_max(max, kpar_min(max * REDUCING_WAVES, (int64_t)g.threads * PARTS_PER_THREAD));
  if (g.result_bytes) max = kpar_min(max, ARRAY_BYTES / g.result_bytes);
  g.signal_bytes = signal_bytes_of(plan, g.result_bytes, count);
  // Each thread clears and joins its own copy of a large array, which must not outweigh its iterations.
  if (plan->policy == KPAR_POLICY_RANGE && g.result_bytes > (int64_t)g.threads * ITERATION_BYTES)
    max = kpar_min(max, kpar_max(device->multiprocessors, count / (g.result_bytes / ITERATION_BYTES)));
  if (plan->policy == KPAR_POLICY_RANGE && plan->kind != KPAR_LAUNCH_SCAN)
    count = kpar_divide_up(count, (int64_t)g.threads * (g.result_bytes ? kpar_gpu_batch(plan) : 1));
  g.blocks = kpar_max(1, kpar_min(count, max));
  return g;
}

// Blocks that only own scratch may be fewer, if memory is short. In a reduction that would change the bits.
static bool find_memory(kpar_device *device, workspace *room, grid *g, kpar_error *error) {
  while (!reserve(device, &room->plain, (size_t)(g->blocks * (g->scratch_bytes + g->result_bytes)), error)) {
    if (g->result_bytes || !g->scratch_bytes || g->blocks == 1) return false;
    g->blocks /= 2;
  }
  return ready_signals(device, room, (size_t)g->signal_bytes, error);
}

static void fill_slots(launcher *state, const workspace *room, const kpar_gpu_program *program, kpar_job *job,
                       const grid *g) {
  kpar_value *slots = job->slots + job->plan->slot_count;
  slots[KPAR_GPU_SLOT_PARTS].pointer = g->result_bytes ? room->plain.memory + g->blocks * g->scratch_bytes : NULL;
  slots[KPAR_GPU_SLOT_SIGNALS].pointer = room->signals.memory;
  slots[KPAR_GPU_SLOT_SCRATCH].pointer = room->plain.memory;
  slots[KPAR_GPU_SLOT_SCRATCH_BYTES].i64 = g->scratch_bytes;
  slots[KPAR_GPU_SLOT_RECORD].pointer = state->record;
  slots[KPAR_GPU_SLOT_KERNEL].pointer = (void *)program;
  slots[KPAR_GPU_SLOT_LAUNCH].u64 = ++state->launches;
  for (int r = 0; r < job->plan->result_count; r++)
    slots[KPAR_GPU_SLOT_RESULTS + r].pointer = job->into >> r & 1 ? job->results[r] : &state->results_on_device[r];
}

static bool start(kpar_device *device, const kpar_gpu_program *program, const kpar_job *job, const grid *g,
                  kpar_error *error) {
  bool shares = job->plan->policy >= KPAR_POLICY_TEAM || job->plan->kind != KPAR_LAUNCH_FOR;
  const kpar_gpu_launch all = {{(unsigned)g->blocks, 1, 1},
                               (unsigned)g->threads,
                               shares ? KPAR_GPU_EXCHANGE_BYTES + (unsigned)job->scratch[0] : 0,
                               job->slots};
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
  int64_t count = job->plan->policy == KPAR_POLICY_MDRANGE ? kpar_gpu_choose_tiles(device, job) : job->count;
  job->slots[job->plan->slot_count + KPAR_GPU_SLOT_COUNT].i64 = count;
  if (job->plan->kind == KPAR_LAUNCH_SCAN)
    count = job->slots[KPAR_SLOT_TILE].i64 = kpar_max(1, kpar_divide_up(count, kpar_gpu_scan_tile(job->plan)));
  grid g = choose_grid(device, program, job, count);
  workspace *room = &device->launcher->workspace;
  if (!find_memory(device, room, &g, error)) return false;
  fill_slots(device->launcher, room, program, job, &g);
  return start(device, program, job, &g, error) && collect(device, job, error);
}
