// Generates C++ for a GPU. A team is a block, whose work items are the team's threads times their lanes.
#pragma once

#include "backends/gpu/target.h"
#include "backends/gpu/text.h"
#include "core/launch/kept.h"

enum {
  KPAR_GPU_BLOCK = 256,         // work items, where no team decides it
  KPAR_GPU_SQUAD = 32,          // blocks whose arrays are joined by the last of them
  KPAR_GPU_MAX_OWN_ARRAY = 512, // bytes of an array reducer that a work item holds itself, not in the workspace
};

// Kept on every GPU out of a block's shared memory, for team collectives; the rest is level-0 scratch.
enum { KPAR_GPU_EXCHANGE_BYTES = 2048 };

// The slots that follow the plan's.
enum {
  KPAR_GPU_SLOT_COUNT,   // of indices, tiles, teams or groups
  KPAR_GPU_SLOT_PARTS,   // room for the blocks' results, which may hold anything at the start
  KPAR_GPU_SLOT_SIGNALS, // words that are zero at the start, and that the kernel leaves so
  KPAR_GPU_SLOT_SCRATCH,
  KPAR_GPU_SLOT_SCRATCH_BYTES,
  KPAR_GPU_SLOT_RECORD,
  KPAR_GPU_SLOT_KERNEL,
  KPAR_GPU_SLOT_LAUNCH,
  KPAR_GPU_SLOT_RESULTS
};
_Static_assert((int)KPAR_GPU_SLOT_RESULTS <= (int)KPAR_BACKEND_SLOTS, "the plan leaves room for them");

// The work items that reach the code being written: a cooperative group in CUDA's sense, which need not be a grid's
// group. One of them, the leader, runs its strings.
typedef struct {
  enum {
    KPAR_GPU_GROUP_ONE,
    KPAR_GPU_GROUP_LANES,
    KPAR_GPU_GROUP_TEAM,
    KPAR_GPU_GROUP_ITEMS // the whole block, as groups that differ along the local axes still unbound
  } kind;
  const char *active, *leader; // of items: whether this group has an iteration, and its leader's index
} kpar_gpu_group;

enum { KPAR_GPU_MAX_STREAMS = 24, KPAR_GPU_MAX_BINS = 8, KPAR_GPU_MAX_COPIES = 32 };

typedef struct {
  const kpar_symbol *view;
  int64_t shift; // of its subscript from the index
  bool is_loaded;
} kpar_gpu_stream;

// An array reducer in shared memory, after the exchange.
typedef struct {
  const kpar_reduction *reduction;
  int offset, copies;
} kpar_gpu_bins;

// How a kernel divides its work and its shared memory. It follows from the plan, and the launcher needs it too.
typedef struct {
  // In a tile of a range, a work item has a run of neighbouring indices in each round. An mdrange unrolls its rounds.
  int rounds, run;
  int stream_count, bin_count, bin_bytes;
  kpar_gpu_stream streams[KPAR_GPU_MAX_STREAMS];
  kpar_gpu_bins bins[KPAR_GPU_MAX_BINS];
  // Views that only atomics touch. One of at most `target_room` bytes gets as many after the bins, in whole words of 8.
  int target_count, target_room;
  const kpar_symbol *targets[KPAR_GPU_MAX_BINS];
} kpar_gpu_layout;

enum { KPAR_GPU_MAX_FUSED = 8 };

// A graph's kernel. It takes the slots of each of its launches in turn, and a cell's slot holds its address.
typedef struct {
  kpar_kept_launch *launches[KPAR_GPU_MAX_FUSED];
  int count, leader; // the launches have one range or box, which is divided as the leader's alone would be
  bool is_guarded;   // it does nothing once the fourth word of the failure record is set
} kpar_gpu_recorded;

typedef struct {
  kpar_emitter out;
  const kpar_gpu_target *target;
  kpar_gpu_group group;
  kpar_gpu_text text;
  kpar_gpu_layout layout;
  const kpar_scatters *scatters;
  const struct kpar_gpu_term *terms, *counts; // the updates of bins of reals, and of integers
  const kpar_gpu_recorded *recorded;          // or NULL
  kpar_kept_launch *launch;                   // the one of those that is being written; NULL for a fused kernel's loops
  int tiles_in_fused;                         // of that launch's own; 0 if the fused kernel has none
} kpar_gpu_emitter;

// emit.c
void kpar_gpu_emit(const kpar_gpu_target *target, const kpar_plan *plan, kpar_text *source);
void kpar_gpu_emit_recorded(const kpar_gpu_target *target, const kpar_gpu_recorded *recorded, kpar_text *source);
// A kernel that is written by hand, with what it needs of the preludes.
void kpar_gpu_emit_text(const kpar_gpu_target *target, const char *kernel, kpar_text *source);

kpar_gpu_layout kpar_gpu_layout_of(const kpar_plan *plan);
void kpar_gpu_emit_kernel(kpar_gpu_emitter *gpu); // or its part of a fused one
void kpar_gpu_emit_guard(kpar_gpu_emitter *gpu);
void kpar_gpu_open_block_loop(kpar_emitter *out); // over kp_block

// fused.c
// Writes all of kp_fused but the head of the file. `gpu` is the leader's emitter.
void kpar_gpu_emit_fused(kpar_gpu_emitter *gpu);
// Has each launch do its part of the loops: `call` is kp_tile or kp_one.
void kpar_gpu_call_members(kpar_gpu_emitter *gpu, const char *call, const char *argument, const char *between);

// flat.c
void kpar_gpu_define_tiles(kpar_gpu_emitter *gpu); // KP_ROUNDS and KP_RUN
void kpar_gpu_emit_flat(kpar_gpu_emitter *gpu);
void kpar_gpu_emit_box(kpar_gpu_emitter *gpu);

// stream.c. Its code needs kp_first, a work item's first index; KP_ROUND, the step to its next round; kp_has_runs,
// unless its indices in a round lie apart; and kp_is_wide, if its runs are aligned too.
int kpar_gpu_copies_of_body(const kpar_plan *plan); // that unrolling may make
void kpar_gpu_find_streams(const kpar_plan *plan, kpar_gpu_layout *layout);
const char *kpar_gpu_are_aligned(kpar_gpu_emitter *gpu, const char *index); // a condition
// Whether results might change with the order of iterations, which addresses must then not decide.
bool kpar_gpu_fixes_order(const kpar_plan *plan);
const kpar_gpu_stream *kpar_gpu_narrowest_stream(const kpar_gpu_layout *layout); // whose shift decides the phase
// Declares kp_phase, under 32: how far kp_lo is past an index at which a warp's accesses had best start.
void kpar_gpu_declare_phase(kpar_gpu_emitter *gpu);
// Declares and loads the streams, or stores them. `narrow` is the last arguments of kp_load_narrow.
void kpar_gpu_move_streams(kpar_gpu_emitter *gpu, bool stores, const char *narrow);
const kpar_open_name *kpar_gpu_open_rounds(kpar_emitter *out); // a scope, over kp_u
// That loop and one over the run, kp_v, in which the streams' names stand for registers.
const kpar_open_name *kpar_gpu_open_runs(kpar_gpu_emitter *gpu);
void kpar_gpu_close_runs(kpar_gpu_emitter *gpu, const kpar_open_name *scope, bool is_final);

// bins.c
void kpar_gpu_find_bins(const kpar_plan *plan, kpar_gpu_layout *layout);
const kpar_gpu_bins *kpar_gpu_bins_of(const kpar_gpu_layout *layout, const kpar_reduction *reduction); // or NULL
void kpar_gpu_open_bins(kpar_gpu_emitter *gpu);
void kpar_gpu_close_bins(kpar_gpu_emitter *gpu);
// These go before and after each iteration, where all of the block must come.
void kpar_gpu_declare_terms(kpar_gpu_emitter *gpu);
void kpar_gpu_add_terms(kpar_gpu_emitter *gpu);
bool kpar_gpu_print_scatter(kpar_printer *printer, const kpar_c_node *call); // if it adds to a target
bool kpar_gpu_print_update(kpar_printer *printer, const kpar_c_node *node);  // if it is one of a bin

// group.c
void kpar_gpu_emit_step(kpar_emitter *out, const kpar_step *step);
const char *kpar_gpu_evaluator(kpar_emitter *out, const kpar_code *code);
void kpar_gpu_emit_barrier(kpar_gpu_emitter *gpu);
const char *kpar_gpu_leads(kpar_gpu_emitter *gpu); // a condition
// Gives the group what its leader has changed in running the step.
void kpar_gpu_share_changes(kpar_gpu_emitter *gpu, const kpar_step *step);
// Leaves a loop's reductions with all of the group.
void kpar_gpu_join_partials(kpar_gpu_emitter *gpu, const kpar_step *loop);
// One iteration, by the given group.
void kpar_gpu_emit_iteration(kpar_gpu_emitter *gpu, const kpar_step *loop, kpar_gpu_group group, bool is_final);

// range.c
void kpar_gpu_emit_range(kpar_gpu_emitter *gpu, const kpar_step *loop);

// scan.c
void kpar_gpu_emit_scan(kpar_gpu_emitter *gpu);

// mapped.c
void kpar_gpu_emit_mapped(kpar_gpu_emitter *gpu, const kpar_step *loop);

// results.c
// Declares the launch's reducers that have no bins, and returns a loop that has those alone.
const kpar_step *kpar_gpu_open_results(kpar_gpu_emitter *gpu);
void kpar_gpu_close_results(kpar_gpu_emitter *gpu, const kpar_step *unbinned);
void kpar_gpu_store_result(kpar_emitter *out, const kpar_reduction *reduction, const char *value);

static inline const kpar_gpu_target *kpar_gpu_target_of(const kpar_emitter *out) {
  return ((const kpar_gpu_emitter *)out)->target;
}

static inline void kpar_gpu_emit_unroll(kpar_emitter *out, int factor) {
  kpar_emit_line(out, "%s %d", kpar_gpu_target_of(out)->unroll, factor);
}

static inline bool kpar_gpu_is_fused(const kpar_gpu_emitter *gpu) { return gpu->recorded && gpu->recorded->count > 1; }

// The indices that a work item has in a tile of a range.
static inline int kpar_gpu_items(const kpar_gpu_layout *layout) { return layout->rounds * layout->run; }

static inline int kpar_gpu_slot_count(const kpar_plan *plan) {
  return plan->slot_count + KPAR_GPU_SLOT_RESULTS + plan->result_count;
}

static inline int kpar_gpu_threads(const kpar_plan *plan) {
  return plan->policy >= KPAR_POLICY_TEAM ? plan->shape.team_size * plan->shape.vector_length : KPAR_GPU_BLOCK;
}

static inline bool kpar_gpu_is_in_workspace(const kpar_reduction *reduction) {
  return reduction->length * (int64_t)kpar_type_size(reduction->fields[0].type) > KPAR_GPU_MAX_OWN_ARRAY;
}

#define KPAR_FOR_EACH_RESULT(reduction, plan)                                                                          \
  for (const kpar_reduction *(reduction) = (plan)->root.reductions; reduction; (reduction) = (reduction)->next)

static inline const char *kpar_gpu_slot(kpar_emitter *out, int slot, const char *member) {
  return kpar_format(out, "KP_SLOT(%d).kp_%s", out->plan->slot_count + slot, member);
}
