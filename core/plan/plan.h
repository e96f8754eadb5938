// A plan is a nest, checked and resolved for one kind of launch: its names, levels, effects, barriers and memory.
// Both emitters read it. It owns all that it points to, but for the nest. Once made it never changes, and it holds
// nothing of any one launch.
#pragma once

#include "core/base/arena.h"
#include "core/device/counters.h"
#include "core/device/runtime.h"
#include "core/nest/tree.h"
#include "core/plan/access.h"
#include "core/plan/numerics.h"
#include "core/plan/source.h"

enum {
  KPAR_MAX_LOCATIONS = 1024,
  KPAR_MAX_SLOTS = 512,   // CUDA passes 4096 bytes to a kernel
  KPAR_BACKEND_SLOTS = 8, // a back end may append these, and one for each result
  KPAR_SCRATCH_ALIGNMENT = 16,
  KPAR_WIDE_BYTES = 16,      // a GPU's widest load
  KPAR_BANK_LINE_BYTES = 128 // one word from each bank of a GPU's shared memory
};

typedef enum { KPAR_LAUNCH_FOR, KPAR_LAUNCH_REDUCE, KPAR_LAUNCH_SCAN } kpar_launch_kind;

typedef enum {
  KPAR_AT_GRID, // among group loops, outside the innermost one
  KPAR_AT_TEAM,
  KPAR_AT_THREAD,
  KPAR_AT_VECTOR, // also the body of a range or an mdrange
  KPAR_AT_ITEM    // in a local or global loop
} kpar_level;

// A location is whatever can be written: a view, scratch, a variable, a private or a reducer.
typedef struct {
  uint64_t bits[KPAR_MAX_LOCATIONS / 64];
} kpar_locations;

typedef struct {
  kpar_locations reads, writes;
  unsigned traits;
} kpar_effects;

// An expression whose value is known at launch.
enum { KPAR_SIZE_USES_ARGUMENTS = 1, KPAR_SIZE_USES_SHAPE = 2 };
typedef struct kpar_size {
  char operation; // + - * / %, or n(umber), a(rgument), e(xtent), t(eam size), v(ector length)
  unsigned uses;
  int64_t number; // also an extent's dimension
  const kpar_name *name;
  const struct kpar_size *left, *right;
  const kpar_source *source;
} kpar_size;

typedef enum {
  KPAR_SYMBOL_VIEW,
  KPAR_SYMBOL_SCALAR,
  KPAR_SYMBOL_CONSTANT,
  KPAR_SYMBOL_TYPE,
  KPAR_SYMBOL_VALUE, // a let, an index, a total, `final`, or one of the team's figures
  KPAR_SYMBOL_VARIABLE,
  KPAR_SYMBOL_PARTIAL, // a reducer's variable, inside its loop
  KPAR_SYMBOL_SCRATCH,
  KPAR_SYMBOL_PRIVATE,
  KPAR_SYMBOL_RAW // all raw scratch, as one location
} kpar_symbol_kind;

typedef struct kpar_node_list {
  const kpar_c_node *node;
  const struct kpar_node_list *next;
} kpar_node_list;

// Each line of an array's elements is rotated by `step` more for every `period` elements before it. A step may be 0.
typedef struct {
  int period, step;
  // Reads that a thread makes of neighbours, in one string. The compiler makes one load of each 16 bytes.
  const kpar_node_list *wide_reads;
  const kpar_node_list *short_loops; // around its elements, which are told to unroll so that both of these pay
} kpar_skew;

struct kpar_symbol {
  kpar_symbol_kind kind;
  kpar_name *name;
  const char *tag; // unique, for generated names
  const kpar_node *node;
  kpar_symbol *next;              // among the plan's arguments, or its scratch and privates
  kpar_symbol *hidden, *previous; // what it hides; the declaration before it
  kpar_type type;
  int id;       // counts up through the nest, with those of the steps; 0 for an argument
  int rank;     // 0 unless it takes subscripts
  int location; // -1 if it has none
  int depth;    // the parallel loops around it
  int slot;     // the first of its launch slots
  int visit;    // the last string that used it
  kpar_value value;
  int unit; // the dimension whose stride is 1, or -1
  bool readonly;
  bool is_accessed, is_written;
  bool is_surely_written; // and not only for doubt
  int access_count;       // its records
  bool is_bare;           // named without subscripts, so it needs its struct
  bool is_flat;           // a tile statement counts its elements in memory order
  bool is_addressed;      // the address of the variable, or of an element, is taken
  bool escapes;           // and may outlast its string
  bool overlaps;          // with another view, and one of the two is written
  const kpar_size *extent[KPAR_MAX_RANK];
  int64_t fixed[KPAR_MAX_RANK];     // an extent that is compiled in, or -1
  kpar_skew skew;                   // of scratch on a GPU
  kpar_c_entity *entity;            // what it is to the front end, once some text names it
  const kpar_c_node *value_tree;    // of a let, unless that has a type of its own
  const kpar_affine *affine;        // the same as a form
  const struct kpar_alias *aliases; // what a value may point into
  // Set if a view's one access is a store that this string always makes, or makes `if (final)`, at these of the
  // launch's indices.
  const struct kpar_code *store;
  int8_t stored_at[KPAR_MAX_RANK];
  struct kpar_reduction *reduction;
  int field;
};

struct kpar_alias {
  kpar_symbol *symbol;
  struct kpar_alias *next;
};

// A string or an expression.
typedef struct kpar_code {
  struct kpar_code *next; // in the plan
  kpar_source *source;
  kpar_access_record *accesses; // the last first
  kpar_effects effects;         // their sum
  struct kpar_alias *aliases;   // what an expression's value may point into
  struct kpar_binding {
    const kpar_symbol *symbol;
    struct kpar_binding *next;
  } * partials; // the reducer variables that it names
  struct kpar_label {
    const char *name;
    struct kpar_label *next;
  } * labels;
  struct kpar_standpoint *wild; // where it stands, if it follows a pointer that it finds in memory
  bool returns, continues;
  bool is_shared; // it reads memory that changes, so one work item evaluates it for all
} kpar_code;

// A reducer at work on one loop.
typedef struct kpar_reduction {
  struct kpar_reduction *next;         // on the same loop
  struct kpar_reduction *next_in_plan; //
  const kpar_reducer *reducer;
  int id, location, field_count;
  bool scans, is_outermost;
  const kpar_size *length_size;
  int64_t length; // 0 unless it is an array
  struct kpar_reduction_field {
    kpar_type type;
    kpar_symbol *partial, *total, *joined; // its name inside the loop, after it, and in a custom join
    kpar_code *identity;
  } * fields;
  kpar_code *join;
} kpar_reduction;

typedef enum {
  KPAR_STEP_CODE,
  KPAR_STEP_LET,
  KPAR_STEP_VAR,
  KPAR_STEP_SEQ,
  KPAR_STEP_WHEN,
  KPAR_STEP_WHILE,
  KPAR_STEP_BLOCK,
  KPAR_STEP_RANGE,
  KPAR_STEP_MAPPED,
  KPAR_STEP_BARRIER,
  KPAR_STEP_DECLARE // scratch or a private
} kpar_step_kind;

typedef struct kpar_step {
  kpar_step_kind kind;
  kpar_level level;
  const kpar_node *node;
  struct kpar_step *next, *body, *otherwise;
  struct kpar_step *next_mapped;
  int id;
  kpar_code *code;
  kpar_symbol *symbol; // that it declares; a scan's `final`

  int rank;
  kpar_symbol *index[KPAR_MAX_INDICES];                            // NULL in a team's per_thread
  kpar_code *lo[KPAR_MAX_INDICES], *hi[KPAR_MAX_INDICES], *stride; // `lo` and `stride` may be NULL
  int assertion;                                                   // that the stride is not 0
  const kpar_size *from, *to, *size;                               // of a mapped loop
  int slot;                                                        // its two bounds, or -1 where they are compiled in
  int64_t bounds[2];                                               //
  int64_t width;        // a range's iterations, at least 1; INT64_MAX unless they are compiled in
  unsigned over;        // of a range
  unsigned bound_axes;  // around it
  unsigned idle_groups; // axes along which only the first group runs it
  kpar_reduction *reductions;

  kpar_effects effects; // with those of its blocks
  bool has_loops;       // its blocks hold loop statements
  bool is_cooperative;  // every work item of its level must take part; otherwise one runs it alone
  bool starts_thread;   // its body is the first to see privates and thread scratch
  bool among_groups;    // it steers group or global loops
  // A kp.seq has no barrier after its last iteration.
  bool barrier_before, barrier_after_body;
} kpar_step;

static inline bool kpar_has_cooperation(const kpar_step *loop) {
  for (const kpar_step *inner = loop->body; inner; inner = inner->next)
    if (inner->is_cooperative) return true;
  return false;
}

struct kpar_shape {
  int team_size, vector_length;
  int size[3];       // of a grid's group
  int64_t groups[3]; // not compiled in
};

typedef struct kpar_assertion {
  struct kpar_assertion *next;
  int id, line;
  const kpar_source *source;
  const char *message;
} kpar_assertion;

// What a plan is made for.
typedef struct {
  const kpar_nest *nest;
  kpar_launch_kind kind;
  const kpar_policy *policy;
  kpar_arguments arguments;
  kpar_check check;
} kpar_request;

// One launch's arguments, in the order in which a plan first asked for them. It borrows them from the request.
struct kpar_bindings {
  const kpar_argument *given[KPAR_MAX_ARGUMENTS]; // the first plan->given_count
};

struct kpar_plan {
  kpar_arena arena;
  const kpar_nest *nest;
  kpar_launch_kind kind;
  kpar_policy_kind policy;
  kpar_type index_type;
  kpar_check check;
  int rank; // the dimensions that a launch counts through: 1 for a league, 3 for a grid
  kpar_shape shape;
  kpar_numerics numerics;

  kpar_name **buckets, *names;
  uint32_t bucket_mask; // a name is in the bucket `key & bucket_mask`
  int given_count;      // of the free names and the fields
  kpar_name *fields;    // that were looked for in tables
  int field_count;
  kpar_source *sources, **header;
  int header_count;
  kpar_code *codes;
  int entity_count;
  bool is_for_gpu; // its C was read with a GPU's macros defined
  bool has_opaque; // some of that C is
  kpar_assertion *assertions;
  bool helpers_assert; // some are in a header's function or a reducer's join
  int foreign_update;  // the one that fails a launch of more than one iteration, for how it updates a reducer; or 0
  kpar_symbol *arguments, *storage, *raw;
  kpar_symbol *locations[KPAR_MAX_LOCATIONS];
  kpar_reduction *reductions;
  int location_count, result_count, slot_count;

  kpar_step root;
  kpar_step *mapped;
  unsigned axes;     // that mapped loops bind
  bool column_major; // an mdrange's first index should run fastest
  // For each of the launch's indices: how many accesses step through memory with it, and the indices that do so in
  // the accesses where it jumps.
  int runs_along[KPAR_MAX_INDICES];
  unsigned crossed_by[KPAR_MAX_INDICES];
  bool has_small_bounds;
  bool uses_manager_slots, uses_phases;
  const kpar_node *needs_team_size;
  // The most iterations of a range over threads and of one over lanes alone: 0 without one, INT64_MAX if unknown.
  int64_t widest_threads, widest_lanes;
  bool ragged_lanes; // some lane range has bounds from memory
  bool names_files;  // generated code gives the script's files and lines, for debuggers, and not "string N"
};

// A slot is one of the 8-byte values that a launch passes to its kernel.
// The slots start with three for each of the plan's dimensions.
enum { KPAR_SLOT_LO, KPAR_SLOT_HI, KPAR_SLOT_TILE, KPAR_DIMENSION_SLOTS };

// Raw scratch is reached through eight regions, numbered [manager's slot, not level][per thread][0 or 1].
enum { KPAR_RAW_LEVEL, KPAR_RAW_OFFSET, KPAR_RAW_STRIDE, KPAR_RAW_SLOTS, KPAR_RAW_REGIONS = 8 };

// plan.c. Making a plan binds the request's arguments too. It is finished by kpar_plan_fix, which gives it its shape
// and its numerics.
kpar_plan *kpar_plan_make(const kpar_space *space, const kpar_request *request, kpar_bindings *bindings,
                          kpar_error *error);
void kpar_plan_free(kpar_plan *plan);

// scope.c: whether a script may declare this name.
bool kpar_name_check(const char *name, kpar_error *error);

// scope.c
kpar_name *kpar_name_find(const kpar_plan *plan, const char *text); // NULL if nothing has looked it up

// environment.c
kpar_c_value kpar_constant_value(const kpar_symbol *constant);

// header.c: whether a file that the plan includes has changed since.
bool kpar_plan_is_stale(const kpar_plan *plan);

// bind.c: whether the plan serves a request. If so it fills the bindings, which the functions below need.
bool kpar_plan_bind(const kpar_plan *plan, const kpar_request *request, kpar_bindings *bindings);
bool kpar_view_overlaps_others(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_symbol *view);

// size.c. `bindings` and `shape` may be NULL for a size that does not use them.
bool kpar_size_evaluate(const kpar_size *size, const kpar_bindings *bindings, const kpar_shape *shape, int64_t *value,
                        kpar_error *error);

// shape.c
bool kpar_plan_shape(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                     const kpar_space *space, kpar_shape *shape, kpar_error *error);
bool kpar_plan_fix(kpar_plan *plan, const kpar_bindings *bindings, const kpar_shape *shape, kpar_error *error);
// The largest team, with the shape's vector length, whose scratch fits the space.
bool kpar_plan_largest_team(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                            const kpar_space *space, kpar_shape *shape, kpar_error *error);

// grid.c
bool kpar_grid_shape(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_space *space, kpar_shape *shape,
                     kpar_error *error);
bool kpar_mapped_bounds(const kpar_step *loop, const kpar_bindings *bindings, int64_t bounds[2], kpar_error *error);

// scratch.c: lays out one team's scratch. Fills the launch's slots, unless they are NULL, and the bytes at each level.
bool kpar_plan_scratch(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                       const kpar_shape *shape, kpar_value *slots, int64_t bytes[2], kpar_error *error);
bool kpar_scratch_fits(const kpar_space *space, const int64_t bytes[2], kpar_error *error);

// skew.c
void kpar_plan_skews(kpar_plan *plan);
bool kpar_is_wide_read(const kpar_c_node *node);
bool kpar_is_unrolled_for_skew(const kpar_plan *plan, const kpar_c_node *loop);

// report.c. These put an error in the script's terms.
void kpar_plan_report_log(const kpar_plan *plan, const char *log, kpar_error *error);
void kpar_plan_report_assertion(const kpar_plan *plan, int id, kpar_error *error);
// Puts the worst accesses that a launch has just left in the script's terms.
void kpar_plan_place_worst(const kpar_plan *plan, kpar_counters *counters);
void kpar_plan_name_kernel(const kpar_plan *plan, kpar_error *error); // in the message that is there

static inline bool kpar_name_is_given(const kpar_name *name) { return name->signature.form != KPAR_ARGUMENT_ABSENT; }

// The argument under a name that is given.
static inline const kpar_argument *kpar_bound(const kpar_bindings *bindings, const kpar_name *name) {
  return bindings->given[name->binding];
}

// The cell that a symbol is read from when the launch runs, or NULL.
static inline const kpar_view *kpar_bound_cell(const kpar_bindings *bindings, const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_SCALAR ? kpar_bound(bindings, symbol->name)->cell : NULL;
}

// Which of the launch's own indices the symbol is, or -1.
static inline int kpar_root_index(const kpar_plan *plan, const kpar_symbol *symbol) {
  for (int d = 0; d < plan->root.rank; d++)
    if (plan->root.index[d] == symbol) return d;
  return -1;
}

static inline bool kpar_locations_have(const kpar_locations *set, int location) {
  return set->bits[location / 64] >> location % 64 & 1;
}
static inline void kpar_locations_add(kpar_locations *set, int location) {
  set->bits[location / 64] |= UINT64_C(1) << location % 64;
}

static inline void kpar_locations_join(kpar_locations *set, const kpar_locations *other) {
  for (int w = 0; w < KPAR_COUNT(set->bits); w++) set->bits[w] |= other->bits[w];
}

static inline bool kpar_locations_meet(const kpar_locations *a, const kpar_locations *b) {
  uint64_t common = 0;
  for (int w = 0; w < KPAR_COUNT(a->bits); w++) common |= a->bits[w] & b->bits[w];
  return common != 0;
}

static inline void kpar_effects_join(kpar_effects *effects, const kpar_effects *other) {
  kpar_locations_join(&effects->reads, &other->reads);
  kpar_locations_join(&effects->writes, &other->writes);
  effects->traits |= other->traits;
}

static inline bool kpar_effects_touch(const kpar_effects *effects, int location) {
  return kpar_locations_have(&effects->reads, location) || kpar_locations_have(&effects->writes, location);
}

static inline bool kpar_symbol_is_per_thread(const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_PRIVATE ||
         (symbol->kind == KPAR_SYMBOL_SCRATCH && symbol->node->per == KPAR_PER_THREAD);
}

// Which of x, y and z a mapped loop's axes lie along.
static inline int kpar_axis_of(unsigned axes) { return __builtin_ctz(axes) % 3; }

// The dimension of a launch that is `depth` loops from the outermost.
static inline int kpar_plan_dimension(const kpar_plan *plan, int depth) {
  return plan->column_major || plan->policy == KPAR_POLICY_GRID ? plan->rank - 1 - depth : depth;
}
