// The vectoriser runs several iterations of a parallel loop in step, as lanes. Compilers vectorise only an innermost
// loop, so the body's own loops go outside, and the statements between them into short loops over the lanes, which
// are plain C. The iterations are independent by promise, and each still does what it did, in its own order.
//
//   variation.c   which values differ between lanes
//   split.c       the wraps and edges at which a run of lanes is split, so that its indices are linear
//   lower.c       the body as a list of items, each outside the lane loops or in one
//   liveness.c    the variables that outlive a lane loop, and so need an array
//   cost.c        the first guess at whether it pays
//   print.c       the C of one round of lanes
//   vectoriser.c  these in turn, and the loop over rounds
//
// All of it lives in the emitter's arena.
#pragma once

#include "backends/cpu/loop.h"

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

// A place where an index stops being linear in the lane.
typedef struct kpar_split {
  struct kpar_split *next; // those within its operands come first
  enum { KPAR_SPLIT_WRAP, KPAR_SPLIT_NARROWING, KPAR_SPLIT_COMPARISON, KPAR_SPLIT_CLAMP } kind;
  const kpar_c_node *node, *left, *right;
  int id, slope; // of left - right
  bool holds;    // the comparison away from the edges, or that a clamp there gives `left`
  int seen;      // the last lane loop that needs it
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
  bool splits, unrolls;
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
// Whether a statement is taken apart, because it is or holds a loop that goes outside.
bool kpar_is_lowered(const kpar_vectoriser *v, const kpar_c_node *statement);
bool kpar_is_lowered_step(const kpar_vectoriser *v, const kpar_step *step);
bool kpar_is_uniform_update(const kpar_vectoriser *v, const kpar_c_node *expression);
bool kpar_is_stable(const kpar_vectoriser *v, const kpar_c_node *expression); // it would give the same value later on
// Whether a jump in the statement leaves it, or if it is a loop, goes to that.
bool kpar_has_jump(const kpar_c_node *statement, kpar_c_node_kind kind, const kpar_c_node *target);
bool kpar_has_exit(const kpar_c_node *statement);

// split.c
void kpar_find_splits(kpar_vectoriser *v, const kpar_c_node *node, const kpar_c_node *loop);
kpar_split *kpar_split_at(const kpar_vectoriser *v, const kpar_c_node *node, bool may_narrow);
// Whether an index moves by one element a lane, once the splits are made.
bool kpar_is_linear(const kpar_vectoriser *v, const kpar_c_node *index);
bool kpar_may_split(const kpar_c_node *node, const void *unused);
// Cuts kp_lane_to back to the end of the lanes from kp_lane_from on that are on one side of it.
void kpar_emit_split(kpar_vectoriser *v, const kpar_split *split);
bool kpar_print_split(kpar_vectoriser *v, kpar_printer *printer, const kpar_c_node *node);

// lower.c
void kpar_lower(kpar_vectoriser *v);
// The number for which a lane waits after this jump, or 0 if it stays within its item.
int kpar_event_of_jump(const kpar_vectoriser *v, const kpar_c_node *jump);

// liveness.c
void kpar_find_kept_variables(kpar_vectoriser *v);
// Gives `seen` of the variables and the splits that an item needs.
void kpar_mark_item(kpar_vectoriser *v, const kpar_lane_item *item, int variable_mark, int split_mark);

// print.c. One round: the lanes from kp_round on, `count` of them and at most `width`.
void kpar_emit_round(kpar_vectoriser *v, const char *count, int width);
void kpar_emit_tree(kpar_vectoriser *v, const char *before, const kpar_c_node *node, const char *after);

#define KPAR_APPEND(end, item) (*(end) = (item), (end) = &(*(end))->next)

static inline kpar_lane_variable *kpar_variable_of(const kpar_vectoriser *v, const kpar_c_entity *entity) {
  return entity ? v->by_id[entity->id] : NULL;
}

static inline void kpar_note_obstacle(kpar_vectoriser *v, const kpar_c_token *at, const char *what) {
  if (v->obstacle) return;
  v->obstacle = what;
  v->obstacle_at = at;
}

static inline bool kpar_is_c_loop(const kpar_c_node *node) {
  return node->kind >= KPAR_C_FOR && node->kind <= KPAR_C_DO;
}
static inline bool kpar_is_inside(const kpar_lane_item *item) { return item && item->kind >= KPAR_ITEM_STEP; }
