// The vectoriser runs several iterations of a parallel loop in step, as lanes. Compilers vectorise only an innermost
// loop, so the body's own loops go outside, and the statements between them into short loops over the lanes, which
// are plain C. The iterations are independent by promise, and each still does what it did, in its own order.
//
//   variation.c   which values differ between lanes
//   split.c       the wraps and edges at which a run of lanes is split, so that its indices are linear
//   load.c        the loads that are made ahead of a mask or a loop
//   lower.c        the body as a list of items, each outside the lane loops or in one
//   liveness.c    the variables that outlive a lane loop, and so need an array
//   cost.c        the first guess at whether it pays
//   print.c       the C of one round of lanes
//   vectoriser.c  these in turn, and the loop over rounds
//
// All of it lives in the emitter's arena.
#pragma once

#include "backends/cpu/loop.h"
#include "core/base/list.h"

typedef enum {
  KPAR_UNIFORM, // the same in every lane that is on
  KPAR_DERIVED, // integer arithmetic on the lane's index and on uniform values, cheaper to repeat than to keep
  KPAR_VARYING
} kpar_variation;

// A variable, a let or a total that the body declares.
typedef struct kpar_lane_variable {
  const kpar_c_entity *entity;
  struct kpar_lane_variable *next; // in order of declaration
  kpar_variation variation;
  const kpar_c_node *value;              // its initialiser, if it is a scalar
  const kpar_c_node *loop;               // the innermost one around it
  const kpar_c_token *first_assignment;  // NULL if there is none
  int divergence;                        // the branches and loops around it at which lanes may part
  bool is_lowered;                       // its declaration is an item, and not within one
  bool is_unstable;                      // it changes other than by the step of the loop that declares it
  const struct kpar_lane_item *declared; // by this item
  bool is_kept;                          // in an array
  int seen, seen_in_split;               // the last marks that it was given
} kpar_lane_variable;

// Something that is simpler in the usual run of lanes, which a test ahead of the lane loop finds.
typedef struct kpar_split {
  struct kpar_split *next; // those within its operands come first
  enum {
    KPAR_SPLIT_WRAP,
    KPAR_SPLIT_NARROWING,
    KPAR_SPLIT_QUOTIENT,
    KPAR_SPLIT_COMPARISON,
    KPAR_SPLIT_CLAMP,
    // A load from a view that the launch leaves alone is safe wherever it is within the extents, so it can be made
    // early.
    KPAR_SPLIT_UNIFORM_LOAD, // before the lane loop
    KPAR_SPLIT_LINEAR_LOAD,  // at the start of each lane, and so under no mask
    KPAR_SPLIT_ROUND_LOAD    // before the body's loops, into an array
  } kind;
  const kpar_c_node *node, *left, *right;
  unsigned moving; // a load's dimensions along which the lanes move, as bits
  int id, slope;   // of left - right
  bool holds;      // the comparison away from the edges, or that a clamp there gives `left`
  int seen;        // the last lane loop that needs it
} kpar_split;

typedef struct kpar_lane_item {
  struct kpar_lane_item *next;
  enum {
    // Outside the lane loops.
    KPAR_ITEM_TEXT, // `before`, any node, `after`
    KPAR_ITEM_OPEN_SEQ,
    KPAR_ITEM_CLOSE_SEQ,
    KPAR_ITEM_UNIFORM_STEP,
    KPAR_ITEM_UNIFORM_DECLARATOR,
    // Inside them.
    KPAR_ITEM_STEP,
    KPAR_ITEM_TOTALS,
    KPAR_ITEM_DECLARATOR,
    KPAR_ITEM_STATEMENT, // or an expression
    KPAR_ITEM_TEST,      // a lane for which the node is false waits for `event`
    KPAR_ITEM_MASK       // `before` changes what the lanes wait for
  } kind;
  const kpar_step *step;
  const kpar_c_node *node, *specifiers;
  const char *before, *after;
  int event;
  int run;        // inside items with one number share a C block
  int depth;      // the loops that are taken apart round it
  bool is_masked; // some lanes may be off when it starts
  bool finds_any; // its lane loop, of which it is the last, tells whether any lane is on
} kpar_lane_item;

typedef struct {
  kpar_dialect dialect; // the emitter's while it prints, so that the hooks can find the rest
  kpar_emitter *out;
  const kpar_dialect *scalar;
  const kpar_cpu_axis *at;
  const kpar_symbol *index; // that differs between lanes
  bool splits, unrolls, is_guess;
  const char *obstacle; // why there can be no lanes, or NULL
  const kpar_c_token *obstacle_at;
  bool seems_slow; // the obstacle is only a guess

  kpar_lane_variable **by_id, *variables, **last_variable;
  kpar_split *split_list, **last_split;
  kpar_lane_item *items;
  int split_count, runs;
  int64_t lane_bytes; // in arrays
  bool has_changed, has_masks;
  bool has_loops, has_unrolled; // some loop of the body goes outside the lane loops, or stays within one
  bool is_useful;               // and there is no obstacle

  // While printing.
  enum { KPAR_AS_WRITTEN, KPAR_AWAY_FROM_EDGES, KPAR_AT_FIRST_LANE } mode;
  const kpar_lane_item *item;
  const kpar_c_node *plain; // printed as written once, though it is a split
  int skip_label;
  bool is_whole; // the round has a known number of lanes
} kpar_vectoriser;

// vectoriser.c. NULL if memory has run out.
kpar_vectoriser *kpar_vectorise(kpar_emitter *out, const kpar_cpu_axis *at);
bool kpar_fits_width(const kpar_vectoriser *v, int width);
void kpar_emit_vectorised(kpar_vectoriser *v); // a loop that updates no reducer

// cost.c. Notes an obstacle if lanes seem likely to lose.
void kpar_weigh_lanes(kpar_vectoriser *v);

// variation.c
void kpar_find_variation(kpar_vectoriser *v);
kpar_variation kpar_variation_of(const kpar_vectoriser *v, const kpar_c_node *node);
bool kpar_is_short_loop(const kpar_c_node *node); // enough to unroll, with the loops in it
// Whether a statement is taken apart, because it is or holds a loop that goes outside.
bool kpar_is_lowered(const kpar_vectoriser *v, const kpar_c_node *statement);
// The same for a statement of such a loop's body, where a uniform `if` is decided once for all lanes.
bool kpar_is_lowered_in_loop(const kpar_vectoriser *v, const kpar_c_node *statement);
// The counter that a loop's step moves in every lane alike, if it is derived; or NULL.
const kpar_lane_variable *kpar_derived_counter(const kpar_vectoriser *v, const kpar_c_node *step);
bool kpar_is_lowered_step(const kpar_vectoriser *v, const kpar_step *step);
bool kpar_is_uniform_update(const kpar_vectoriser *v, const kpar_c_node *expression);
bool kpar_is_stable(const kpar_vectoriser *v, const kpar_c_node *expression); // it would give the same value later on
// Whether a jump in the statement leaves it, or if it is a loop, goes to that.
bool kpar_has_jump(const kpar_c_node *statement, kpar_c_node_kind kind, const kpar_c_node *target);
bool kpar_has_exit(const kpar_c_node *statement);

// split.c
enum { KPAR_NOT_LINEAR = 2 };
// Where an expression stands.
typedef struct {
  const kpar_c_node *loop;
  bool is_repeated; // by that, or by a loop statement
  bool is_conditional;
} kpar_context;
void kpar_find_splits(kpar_vectoriser *v, const kpar_c_node *node, kpar_context at);
// How much an integer rises from one lane to the next, if that can be known ahead of any guard.
int kpar_slope_of(const kpar_vectoriser *v, const kpar_c_node *node, const kpar_c_node *loop);
kpar_split *kpar_add_split(kpar_vectoriser *v, kpar_split fields); // NULL if there are too many
kpar_split *kpar_split_at(const kpar_vectoriser *v, const kpar_c_node *node, bool may_narrow);
bool kpar_may_split(const kpar_c_node *node, const void *unused);
// Cuts kp_lane_to back to the end of the lanes from kp_lane_from on that are on one side of it.
void kpar_emit_split(kpar_vectoriser *v, const kpar_split *split);
bool kpar_print_split(kpar_vectoriser *v, kpar_printer *printer, const kpar_c_node *node);

// load.c
void kpar_consider_load(kpar_vectoriser *v, const kpar_c_node *element, kpar_context at);
void kpar_emit_load_test(kpar_vectoriser *v, const kpar_split *load); // as kpar_emit_split
void kpar_emit_round_loads(kpar_vectoriser *v, const char *count);
void kpar_emit_lane_load(kpar_vectoriser *v, const kpar_split *load); // declares kp_loadN, unless it is uniform

// lower.c
void kpar_lower(kpar_vectoriser *v);
// The number for which a lane waits after this jump, or 0 if it stays within its item.
int kpar_event_of_jump(const kpar_vectoriser *v, const kpar_c_node *jump);

// liveness.c
void kpar_find_kept_variables(kpar_vectoriser *v);
// Gives `seen` of the variables and the splits that an item needs.
void kpar_mark_item(kpar_vectoriser *v, const kpar_lane_item *item, int variable_mark, int split_mark);

// print.c. One round: the lanes from kp_round on, `width` of them, or `count` unless that is NULL.
void kpar_emit_round(kpar_vectoriser *v, const char *count, int width);
void kpar_emit_tree(kpar_vectoriser *v, const char *before, const kpar_c_node *node, const char *after);

static inline kpar_lane_variable *kpar_variable_of(const kpar_vectoriser *v, const kpar_c_entity *entity) {
  return entity ? v->by_id[entity->id] : NULL;
}

// It is then its first value plus kp_offsetID, which is the same in every lane.
static inline bool kpar_is_derived_counter(const kpar_lane_variable *variable) {
  return variable->variation == KPAR_DERIVED && variable->entity->is_assigned;
}

static inline void kpar_note_obstacle(kpar_vectoriser *v, const kpar_c_token *at, const char *what) {
  if (v->obstacle) return;
  v->obstacle = what;
  v->obstacle_at = at;
}

static inline bool kpar_is_load(const kpar_split *split) { return split->kind >= KPAR_SPLIT_UNIFORM_LOAD; }
static inline bool kpar_is_index_type(const kpar_c_type *type) {
  return kpar_c_is_signed(type) && kpar_c_size_of(type) >= 4;
}
static inline bool kpar_is_inside(const kpar_lane_item *item) { return item && item->kind >= KPAR_ITEM_STEP; }
