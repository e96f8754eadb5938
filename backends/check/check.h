// The checker, a back end that runs on a CPU's space. A check of bounds is the CPU's code with other subscripts.
// A full check is the sequential reading of the nest, on one thread, reporting all that it does to a checker.
#pragma once

#include "backends/cpu/cpu.h"

// emit.c
void kpar_check_emit(const kpar_plan *plan, kpar_text *source);

// launch.c
bool kpar_check_launch(kpar_space *space, kpar_program *compiled, kpar_job *job, kpar_error *error);

// What the two generating files share.
typedef struct {
  kpar_emitter out;
  const kpar_step *upsweep_loop;      // the innermost scan whose run is not the final one, or NULL
  bool is_alone;                      // one work item runs the statement being written, with no barrier inside
  const kpar_code *code;              // the string or the expression being written
  const kpar_access_record **records; // of its elements, by the position of their first token
} kpar_check_emitter;

// text.c
bool kpar_bounds_print_node(kpar_printer *printer, const kpar_c_node *node);
bool kpar_check_print_node(kpar_printer *printer, const kpar_c_node *node);
bool kpar_only_adds(const kpar_code *code); // to sums, and names no reducer otherwise

// record_test.c: tests of subscripts against their access records.
void kpar_emit_code_start(kpar_emitter *out, const kpar_code *code);
bool kpar_print_record_test(kpar_printer *printer, const kpar_c_node *node);

// reducer_test.c: tests of a reducer's body against its join.
void kpar_emit_test_definitions(kpar_emitter *out);
void kpar_emit_test_counters(kpar_emitter *out, const kpar_step *first);
void kpar_emit_tested_string(kpar_check_emitter *checked, const kpar_step *string);
void kpar_emit_upsweep(kpar_check_emitter *checked, const kpar_step *loop); // a scan's run that is not final
// A scan's iteration: a run that is not final, then the final one.
void kpar_emit_scan_iteration(kpar_check_emitter *checked, const kpar_step *loop);

// Subscripts an array reducer's variable within KP_EACH.
static inline const char *kpar_each_element(const kpar_reduction *reduction) {
  return reduction->length ? "[kp_each]" : "";
}
static inline int kpar_element_count(const kpar_reduction *reduction) { return (int)kpar_max(reduction->length, 1); }

static inline bool kpar_is_storage(const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_SCRATCH || symbol->kind == KPAR_SYMBOL_PRIVATE;
}

// The loads of such a view are not reported, since they cannot race.
static inline bool kpar_is_constant_view(const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_VIEW && !symbol->is_written && !symbol->overlaps && !symbol->is_addressed;
}

static inline int kpar_loop_rank(const kpar_step *loop) { return (int)kpar_max(loop->rank, 1); }
