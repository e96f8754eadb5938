// A graph: calls that were recorded in place of being run, to be replayed. It holds the memory that they use and the
// graphs that it replays. The runtime, and the nests of its launches, must outlive it.
#pragma once

#include "core/graph/replayer.h"

enum { KPAR_MAX_GRAPH_NODES = 100000, KPAR_MAX_GRAPH_DEPTH = 32 };

// Tells the graphs that use a view that the script has freed it. The view and each graph hold a reference.
typedef struct {
  int references;
  bool is_freed;
  uint64_t last_graph; // that took one
} kpar_view_watch;

void kpar_view_watch_release(kpar_view_watch *watch); // which may be NULL

// A formula that was made before the recording is stale once this count has risen.
typedef struct {
  kpar_buffer *buffer;
  uint64_t writes;
  kpar_site site;
} kpar_graph_premise;

// A segment that the replayer runs, or one node that it does not.
typedef struct {
  kpar_graph_segment segment;
  kpar_replay *replay;
  const char *refusal;
} kpar_graph_part;

struct kpar_graph {
  kpar_space *space;
  uint64_t id;         // unique in the runtime, and not 0
  uint64_t last_outer; // the last graph to have recorded a replay of it
  uint64_t defined_at; // the serial of the host's definitions, when they were last as its launches have them
  int references, depth;
  bool is_running, has_parts;
  kpar_arena arena;
  // Arrays: of pointers to all its nodes, in order, and to those that it owns; of the buffers that they write and the
  // external ones that they use, without repeats once it is finished; and of the types above.
  kpar_text nodes, own_nodes, written, external, inner_graphs, watches, premises, parts;
  kpar_site last_site;
};

// For the arrays of a graph.
#define KPAR_FOR_EACH_IN(type, each, array)                                                                            \
  for (type *each = (type *)(array).data; each && each < (type *)((array).data + (array).length); each++) // NOLINT

static inline kpar_graph_segment kpar_graph_nodes(const kpar_graph *graph) {
  return (kpar_graph_segment){(const kpar_graph_node *const *)graph->nodes.data,
                              (int)(graph->nodes.length / sizeof(void *))};
}

// record.c. A graph starts with one reference.
kpar_graph *kpar_graph_create(kpar_space *space, kpar_error *error);
void kpar_graph_release(kpar_graph *graph);

// These copy what `node` holds besides its footprints, and share its views. They count the node's writes in its
// buffers, so that formulas go stale as they would if it ran.
bool kpar_graph_add_launch(kpar_graph *graph, kpar_graph_node node, const kpar_launch *prepared, kpar_error *error);
bool kpar_graph_add_calculation(kpar_graph *graph, kpar_graph_node node, kpar_error *error);
const kpar_graph_node *kpar_graph_add_host_step(kpar_graph *graph, kpar_graph_node node, kpar_error *error);
bool kpar_graph_add_loop(kpar_graph *graph, kpar_graph_node node, kpar_error *error);

bool kpar_graph_watch(kpar_graph *graph, kpar_view_watch **watch, kpar_error *error); // makes one for a NULL
bool kpar_graph_add_premise(kpar_graph *graph, kpar_graph_premise premise, kpar_error *error);
// Ends the recording.
bool kpar_graph_finish(kpar_graph *graph, kpar_error *error);

// replay.c. Divides the graph and prepares its segments, unless that has been done.
bool kpar_graph_prepare(kpar_graph *graph, kpar_error *error);
// Refuses a graph with a freed or revoked view or a stale formula, and one whose space the host has locked out or whose
// definitions it has changed.
bool kpar_graph_check(kpar_graph *graph, kpar_error *error);
bool kpar_graph_replay(kpar_graph *graph, kpar_repetition *repetition, kpar_graph_host *host, kpar_error *error);
bool kpar_graph_explain(kpar_graph *graph, kpar_text *text, kpar_error *error);
