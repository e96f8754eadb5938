// A graph's nodes. Once recorded a node never changes. It belongs to its graph, and the graphs that replay that one
// borrow it.
#pragma once

#include "core/graph/calculation.h"
#include "core/graph/footprint.h"
#include "core/launch/kept.h"

typedef struct kpar_graph kpar_graph;
typedef struct kpar_graph_node kpar_graph_node;

// So many replays, or fewer if a condition, tested before each, ends them.
typedef struct {
  kpar_graph *condition; // or NULL. A replay of it leaves its answer in `flag`, a bool
  const kpar_view *flag;
  int64_t most, done;
} kpar_repetition;

// Whoever recorded the host's steps runs them.
typedef struct kpar_graph_host {
  bool (*run)(struct kpar_graph_host *self, const kpar_graph_node *node, kpar_error *error);
} kpar_graph_host;

typedef enum {
  KPAR_GRAPH_LAUNCH,
  KPAR_GRAPH_CALCULATION,
  KPAR_GRAPH_HOST_STEP,
  KPAR_GRAPH_LOOP // replays another graph
} kpar_graph_node_kind;

typedef enum {
  KPAR_STEP_COMPUTES,
  KPAR_STEP_COMMUNICATES, // with other processes, which count on the order of such steps
  KPAR_STEP_WAITS         // for messages in flight, so all that does not need them goes first
} kpar_step_role;

struct kpar_graph_node {
  kpar_graph_node_kind kind;
  kpar_site site;   // of the script's call
  const char *name; // for people, or NULL
  // Why it keeps its place among all the other nodes, whatever the footprints say; or NULL.
  const char *barrier;
  bool is_counted;     // in the statistics, as a launch: the same call would be one
  bool is_generated;   // a launch of the library's, whose arguments' names mean nothing to the script
  kpar_step_role role; // of a host step
  int footprint_count;
  const kpar_footprint *footprints;
  union {
    kpar_kept_launch *launch; // its results all go into views
    struct {
      kpar_calculation calculation;
      kpar_view target, cells[2]; // an operand without a buffer is a constant
      kpar_scalar constants[2];
    };
    kpar_space *space; // a host step's graph's
    struct {
      kpar_graph *body;
      kpar_repetition repetition;
      kpar_view count; // an i64 that takes the number of replays, if it has a buffer
    };
  };
};

// Neighbouring nodes, in the order in which they run.
typedef struct {
  const kpar_graph_node *const *nodes;
  int count;
} kpar_graph_segment;

// The first footprint of `later` that conflicts with one of `earlier`, or NULL.
const kpar_footprint *kpar_graph_conflict(const kpar_graph_node *earlier, const kpar_graph_node *later);

// Runs one node as the script's call would. A failure names it.
bool kpar_graph_node_run(const kpar_graph_node *node, kpar_graph_host *host, kpar_error *error);
// Gives a calculation's operands and then its target, on the host.
bool kpar_graph_acquire_cells(const kpar_graph_node *node, void *addresses[3], kpar_error *error);
// Whether some values of its cells would make a calculation fail.
bool kpar_graph_calculation_may_fail(const kpar_graph_node *node);
void kpar_graph_node_blame(const kpar_graph_node *node, kpar_error *error);
// As in "the launch 'axpy' at cg.lua:12".
void kpar_graph_node_describe(const kpar_graph_node *node, kpar_text *text);
// Starts a launch's line in an explanation: the same, indented, and then ", of 9 iterations".
void kpar_graph_list_launch(const kpar_graph_node *node, kpar_text *text);
// Adds " ('x')", if there is an argument and the script has named it.
void kpar_graph_node_name_argument(const kpar_graph_node *node, const char *argument, kpar_text *text);
