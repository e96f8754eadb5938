#include "backends/cudasim/meter.h"

#include "backends/cuda/nvrtc.h"
#include "core/base/integer.h"
#include "core/device/profile.h"
#include "core/jit/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TWINS = 64, WARPS = KPAR_SIM_THREADS / KPAR_SIM_LANES };

typedef struct {
  kpar_hash key;
  kpar_module *module; // NULL if it could not be compiled
  kpar_text report;    // ptxas's, or empty
} twin;

typedef struct kpar_sim_meter {
  twin twins[TWINS]; // the latest used first
  kpar_nvrtc nvrtc;
  kpar_counters *counters;
  unsigned turn, full;   // the warp that is running, and its lanes that wait for room in their logs
  unsigned ready[WARPS]; // of each warp's lanes
  kpar_sim_warp warp;
} meter;

bool kpar_sim_is_counting(const kpar_runtime *runtime) { return runtime->profile && runtime->profile->is_timing; }

static void drop_twin(kpar_runtime *runtime, twin *dropped) {
  kpar_module_release(runtime, dropped->module);
  kpar_text_free(&dropped->report);
  *dropped = (twin){0};
}

static bool make_twin(kpar_sim_machine *machine, kpar_profile_row *row, const kp_sim_source *source, twin *made,
                      kpar_error *error) {
  double start = kpar_now();
  kpar_error absence = {0};
  kpar_text log = {0};
  made->module = kpar_sim_compile_twin(machine->runtime, source, &absence);
  const kpar_cuda_source text = {source->text, (kpar_rounding)source->rounding, &log};
  if (made->module)
    kpar_nvrtc_report(&machine->meter->nvrtc, machine->runtime, &text, "sm_90", &made->report, &absence);
  kpar_text_free(&log);
  double seconds = kpar_now() - start;
  row->seconds[KPAR_SPAN_COMPILE] += seconds;
  row->seconds[KPAR_SPAN_LAUNCH] -= seconds;
  return !*machine->interrupted || kpar_fail(error, "interrupted");
}

// Brings the source's twin to the front.
static bool find_twin(kpar_sim_machine *machine, kpar_profile_row *row, const kp_sim_source *source,
                      kpar_error *error) {
  twin *twins = machine->meter->twins, found = {0};
  kpar_hash_add_string(&found.key, source->text);
  kpar_hash_add(&found.key, &source->rounding, sizeof source->rounding);
  int at = 0;
  while (at < TWINS && memcmp(&twins[at].key, &found.key, sizeof found.key) != 0) at++;
  if (at < TWINS) {
    found = twins[at];
  } else if (make_twin(machine, row, source, &found, error)) {
    drop_twin(machine->runtime, &twins[--at]);
  } else {
    drop_twin(machine->runtime, &found);
    return false;
  }
  memmove(twins + 1, twins, (size_t)at * sizeof *twins);
  twins[0] = found;
  return true;
}

// Raises `most` to the number that stands just before `words`.
static void read_figure(const char *text, const char *words, int *most) {
  const char *at = strstr(text, words);
  while (at && at > text && at[-1] >= '0' && at[-1] <= '9') at--;
  if (at) *most = (int)kpar_max(*most, strtol(at, NULL, 10));
}

static void read_report(const char *report, const char *kernel, kpar_counters *counters) {
  char heading[160];
  snprintf(heading, sizeof heading, "Function properties for %s\n", kernel);
  const char *entry = strstr(report, heading);
  if (!entry) return;
  read_figure(entry, " bytes spill stores", &counters->spilled_bytes);
  read_figure(entry, " registers", &counters->registers);
}

bool kpar_sim_meter_start(kpar_sim_machine *machine, kpar_error *error) {
  const kpar_span *span = kpar_sim_is_counting(machine->runtime) ? machine->runtime->profile->open : NULL;
  while (span && span->kind != KPAR_SPAN_LAUNCH) span = span->outer;
  if (!span) return true;
  if (!machine->meter) machine->meter = calloc(1, sizeof(meter));
  meter *m = machine->meter;
  if (!m) return kpar_fail_memory(error);
  m->nvrtc.newest = KPAR_NVRTC_NEWEST;
  if (!find_twin(machine, span->row, machine->kernel->source, error)) return false;
  if (!m->twins->module) return true;
  if (!span->row->counters) span->row->counters = calloc(1, sizeof(kpar_counters));
  m->counters = span->row->counters;
  if (!m->counters) return kpar_fail_memory(error);
  char symbol[128];
  snprintf(symbol, sizeof symbol, "kp_sim_%s", machine->kernel->name);
  machine->kernel = kpar_module_symbol(m->twins->module, symbol);
  read_report(kpar_text_string(&m->twins->report), machine->kernel->name, m->counters);
  machine->barriers = 0;
  machine->is_counting = true;
  return true;
}

static bool is_prelude(const char *file) { return strcmp(file, "kernel.cu") == 0 || strcmp(file, "cudasim.h") == 0; }

static void find_worst(const meter *m, kpar_waste waste) {
  const struct kpar_sim_waste *most = m->warp.wastes;
  for (const struct kpar_sim_waste *entry = most; entry < m->warp.wastes + KPAR_SIM_PLACES; entry++)
    if (entry->amounts[waste] > most->amounts[waste] ||
        (entry->amounts[waste] == most->amounts[waste] && entry->instruction < most->instruction))
      most = entry;
  kpar_worst *worst = &m->counters->worst[waste];
  if (most->amounts[waste] <= worst->amount) return;
  // What was logged is the address after a call.
  kpar_line found = kpar_line_find(kpar_module_object(m->twins->module), most->instruction - 1, is_prelude);
  *worst = (kpar_worst){.amount = most->amounts[waste], .line = found.line};
  snprintf(worst->file, sizeof worst->file, "%s", found.file ? found.file : "");
}

void kpar_sim_meter_stop(kpar_sim_machine *machine) {
  meter *m = machine->meter;
  if (!machine->is_counting) return;
  machine->is_counting = false;
  m->warp.counts[KPAR_BARRIERS] = machine->barriers;
  for (int c = 0; c < KPAR_COUNTERS; c++) m->counters->counts[c] += m->warp.counts[c];
  for (int w = 0; w < KPAR_WASTES; w++) find_worst(m, (kpar_waste)w);
  // A launch that failed has left its threads anywhere.
  memset(&m->warp, 0, offsetof(kpar_sim_warp, logs));
  memset(m->ready, 0, sizeof m->ready);
  for (int lane = 0; lane < KPAR_SIM_LANES; lane++) m->warp.logs[lane].count = m->warp.logs[lane].starved = 0;
  m->turn = m->full = 0;
}

void kpar_sim_meter_close(kpar_sim_machine *machine) {
  for (int t = 0; machine->meter && t < TWINS; t++) drop_twin(machine->runtime, &machine->meter->twins[t]);
  free(machine->meter);
}

int kpar_sim_meter_pick(kpar_sim_machine *machine) {
  meter *m = machine->meter;
  while (machine->ready_count) {
    unsigned thread = machine->ready[--machine->ready_count];
    m->ready[thread / KPAR_SIM_LANES] |= 1U << thread % KPAR_SIM_LANES;
  }
  if (!m->ready[m->turn]) {
    m->ready[m->turn] = kpar_sim_warp_replay(&m->warp, m->full);
    m->full &= ~m->ready[m->turn];
  }
  if (!m->ready[m->turn]) m->turn = 0;
  while (m->turn < WARPS - 1 && !m->ready[m->turn]) m->turn++;
  unsigned lanes = m->ready[m->turn];
  if (!lanes) m->turn = 0;
  m->ready[m->turn] &= lanes - 1;
  return lanes ? (int)m->turn * KPAR_SIM_LANES + __builtin_ctz(lanes) : -1;
}

void kpar_sim_meter_log(kp_sim_block *block, const void *instruction, const void *frame, const void *address,
                        size_t bytes, int is_atomic) {
  kpar_sim_machine *machine = kpar_sim_machine_of(block);
  if (!machine->is_counting) return;
  bool is_shared = bytes && kpar_sim_in_shared(machine, address, bytes);
  if (bytes && !is_shared && !kpar_sim_heap_holds(machine->heap, address, bytes)) return; // a constant or a parameter
  unsigned lane = block->thread.x % KPAR_SIM_LANES;
  kpar_sim_log *log = &machine->meter->warp.logs[lane];
  if (log->count == KPAR_SIM_LOG_EVENTS) {
    machine->meter->full |= 1U << lane;
    kpar_sim_yield(machine);
  }
  uint64_t offset = (uintptr_t)instruction - (uintptr_t)machine->kernel->module_start;
  log->events[(log->first + log->count++) % KPAR_SIM_LOG_EVENTS] =
      (kpar_sim_event){(uint64_t)((uintptr_t)frame % KP_SIM_STACK_BYTES) << 32 | (uint32_t)offset, (uintptr_t)address,
                       (uint32_t)kpar_min((int64_t)bytes, INT64_C(1) << 31), is_shared, is_atomic};
}
