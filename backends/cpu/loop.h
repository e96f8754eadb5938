// What the files that write a CPU's parallel loops share.
#pragma once

#include "backends/cpu/cpu.h"

typedef struct {
  kpar_emitter out;
  const kpar_schedule *schedule;
  kpar_text *report; // NULL, or gets a line on each innermost loop's lanes
} kpar_cpu_emitter;

static inline const kpar_schedule *kpar_cpu_schedule(const kpar_emitter *out) {
  return ((const kpar_cpu_emitter *)out)->schedule;
}

// One dimension of a loop, as C text.
typedef struct {
  const kpar_step *loop;
  bool is_final;
  const char *type, *counter, *lo, *hi;
  const kpar_symbol *index; // NULL if the script has no name for it
} kpar_cpu_axis;

// loop.c
void kpar_cpu_emit_plain(kpar_emitter *out, const kpar_cpu_axis *at);

// lanes.c
void kpar_cpu_emit_innermost(kpar_emitter *out, const kpar_cpu_axis *at);

// lane_reducers.c. The two in the middle move kp_partN from and to the copy of kp_lane.
void kpar_cpu_declare_lanes(kpar_emitter *out, const kpar_reduction *reduction, int lanes);
void kpar_cpu_load_lane(kpar_emitter *out, const kpar_reduction *reduction);
void kpar_cpu_store_lane(kpar_emitter *out, const kpar_reduction *reduction);
void kpar_cpu_fold_lanes(kpar_emitter *out, const kpar_reduction *reduction, int lanes);

// text.c. What goes before other text that stands for the node's value; a closing bracket goes after.
const char *kpar_cpu_open_conversion(const kpar_printer *printer, const kpar_c_node *node);

// thread.c
void kpar_cpu_emit_iteration(kpar_emitter *out, const kpar_cpu_axis *at);

// stream.c. Between these two goes the launch's innermost loop, from kp_from to kp_to.
const kpar_open_name *kpar_cpu_open_strip(kpar_emitter *out, const char *counter, const char *lo, const char *hi);
void kpar_cpu_close_strip(kpar_emitter *out, const kpar_open_name *scope);
