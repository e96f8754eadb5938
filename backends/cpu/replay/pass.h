// Passes: launches that a replay runs together, block by block, while their data is in cache.
//
// Each launch of a pass advances along its outermost index, as far as the earlier launches allow. A thread first runs
// the blocks that need nothing of another thread's. What is left near the ends of its share, the seams, follows a
// barrier, as do the edges of the range where a wrap or a boundary's launch ties them to distant iterations. A
// reduction keeps its blocks, and they are joined in order, so the bits are those of the launches alone.
#pragma once

#include "backends/cpu/blocks.h"
#include "core/graph/replayer.h"

enum { KPAR_MAX_MEMBERS = 32 };

// Iteration x of a launch may touch what iteration y of an earlier one does only if
// ahead < x * later_step - y * earlier_step < behind. Both steps are positive.
typedef struct kpar_link {
  struct kpar_link *next;
  int earlier; // its place in the pass
  int64_t earlier_step, later_step, ahead, behind;
} kpar_link;

// A launch in a pass.
typedef struct {
  kpar_cpu_work work;
  const kpar_graph_node *node;
  int64_t count;
  int64_t weight; // the same, but an iteration that takes a row of a view counts for each of its elements
  kpar_value *slots;
  void **results;
  struct kpar_cell_slot {
    kpar_value *slot;
    const void *cell;
    size_t bytes;
  } * cells;
  int cell_count;
  bool is_small;                   // its one block is not joined
  bool is_reused;                  // a later member touches what it writes
  bool column_major;               // as the version was for which it was placed
  bool follows_leader;             // the threads' shares end where the leader's do
  const kpar_cpu_version *guarded; // whose code the work has
  size_t result_offset;            // among the pass's partial results
  kpar_link *links;
  // Beyond its links, its iterations below `low_edge`, and from `high_edge` on, need all of these earlier members.
  uint32_t edges_need;
  int64_t low_edge, high_edge;
  bool has_seams, waits; // for this many threads: `waits` if a barrier comes before its seams
} kpar_pass_member;

typedef struct kpar_calculation_step {
  struct kpar_calculation_step *next;
  const kpar_graph_node *node;
  void *addresses[3];
} kpar_calculation_step;

typedef struct kpar_pass {
  struct kpar_pass *next;
  kpar_calculation_step *before; // arithmetic on cells. The last pass has only this
  kpar_pass_member *members[KPAR_MAX_MEMBERS];
  int count, leader;
  int traversals; // of different ranges
  int64_t iterations;
  bool is_heavy; // an iteration may take any time
  bool is_tiny;  // one thread runs it, while the others wait for the next
  bool is_skewed;
  bool is_forced; // for the specs: it has small blocks, and threads however little it does
  // Why the launch that began it is not in the pass before, and the argument at fault or NULL.
  const char *cause, *argument;
  const kpar_pass_member *blamed; // that launch, which may since have moved to the next pass
} kpar_pass;

// The blocks from `first` up to `end`.
typedef struct {
  int64_t first, end;
} kpar_block_range;

// fusion.c. Divides members and calculations, given in order, into passes. NULL if memory runs out.
typedef struct {
  kpar_pass_member *member;
  kpar_calculation_step *calculation; // if there is no member
} kpar_replay_item;
kpar_pass *kpar_passes_form(const kpar_replay_item *items, int count, bool fuses_all, kpar_arena *arena);

// pass.c. Cuts the blocks of the members that have no results, so that they keep step with the others.
void kpar_pass_align(kpar_pass *pass, int64_t block_iterations);
void kpar_pass_find_seams(kpar_pass *pass, int threads);

typedef struct kpar_team kpar_team;
// Runs a thread's share. The caller waits for the others afterwards.
void kpar_pass_run(const kpar_pass *pass, kpar_team *team, int thread, int threads);

static inline int kpar_member_dimension(const kpar_pass_member *member) {
  return member->work.tiling.order[member->work.tiling.rank - 1];
}
