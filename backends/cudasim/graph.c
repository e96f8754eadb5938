// An executable is its graph, which then takes no more nodes. A graph may have one conditional node, a loop.
#include "backends/cudasim/graph.h"

#include "core/base/arena.h"

#include <stdlib.h>

enum { CHOICES = 8 }; // of the nodes that have last become ready

typedef struct edge {
  struct edge *next;
  kpar_cu_node to;
} edge;

struct CUgraphNode_st {
  kpar_cu_node older, next_ready;
  kpar_cu_graph graph;
  kpar_sim_launch *launch; // NULL for the loop
  edge *edges;
  size_t needs, awaits;
};

struct CUgraph_st {
  kpar_arena arena;
  kpar_cu_node newest;
  kpar_cu_graph body; // of the loop
  unsigned condition, first_condition;
  int references;
  bool is_instantiated;
};

kpar_cu_result kpar_sim_graph_create(kpar_cu_graph *graph, unsigned flags) {
  if (flags) return KPAR_CUDA_ERROR_INVALID_VALUE;
  *graph = calloc(1, sizeof **graph);
  if (*graph) (*graph)->references = 1;
  return *graph ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_OUT_OF_MEMORY;
}

kpar_cu_result kpar_sim_graph_destroy(kpar_cu_graph graph) {
  if (--graph->references > 0) return KPAR_CUDA_SUCCESS;
  if (graph->body) kpar_sim_graph_destroy(graph->body);
  for (kpar_cu_node node = graph->newest; node; node = node->older) free(node->launch);
  kpar_arena_free(&graph->arena);
  free(graph);
  return KPAR_CUDA_SUCCESS;
}

// As CUDA does, it refuses a dependency that is given twice, or is another graph's.
static kpar_cu_result add(kpar_cu_node *added, kpar_cu_graph graph, const kpar_cu_node *needs, size_t count) {
  if (graph->is_instantiated) return KPAR_CUDA_ERROR_INVALID_VALUE;
  kpar_cu_node node = *added = kpar_arena_alloc(&graph->arena, sizeof *node + count * sizeof(edge));
  if (!node) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;
  *node = (struct CUgraphNode_st){graph->newest, .graph = graph, .needs = count};
  for (size_t n = 0; n < count; n++) {
    edge *own = (edge *)(node + 1) + n;
    if (needs[n]->graph != graph || (needs[n]->edges && needs[n]->edges->to == node))
      return KPAR_CUDA_ERROR_INVALID_VALUE;
    *own = (edge){needs[n]->edges, node};
    needs[n]->edges = own;
  }
  graph->newest = node;
  return KPAR_CUDA_SUCCESS;
}

kpar_cu_result kpar_sim_graph_add_kernel(kpar_cu_node *node, kpar_cu_graph graph, const kpar_cu_node *needs,
                                         size_t count, const struct CUDA_KERNEL_NODE_PARAMS_v2_st *wanted) {
  kpar_cu_result result = add(node, graph, needs, count);
  return result ? result : kpar_sim_launch_create(&(*node)->launch, (const void *)wanted);
}

kpar_cu_result kpar_sim_condition_create(kpar_cu_condition *handle, kpar_cu_graph graph, kpar_cu_context context,
                                         unsigned value, unsigned flags) {
  graph->first_condition = value;
  *handle = kpar_cu_address_of(&graph->condition);
  return context && flags == KPAR_CU_GRAPH_COND_ASSIGN_DEFAULT ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_INVALID_VALUE;
}

kpar_cu_result kpar_sim_graph_add_node(kpar_cu_node *node, kpar_cu_graph graph, const kpar_cu_node *needs,
                                       const struct CUgraphEdgeData_st *edges, size_t count,
                                       struct CUgraphNodeParams_st *parameters) {
  kpar_cu_conditional_node *wanted = (void *)parameters;
  if (edges || graph->body || wanted->type != KPAR_CU_GRAPH_NODE_TYPE_CONDITIONAL || wanted->body_count != 1 ||
      wanted->kind != KPAR_CU_GRAPH_COND_TYPE_WHILE || wanted->condition != kpar_cu_address_of(&graph->condition) ||
      !wanted->context)
    return KPAR_CUDA_ERROR_INVALID_VALUE;
  wanted->bodies = &graph->body;
  kpar_cu_result result = add(node, graph, needs, count);
  return result ? result : kpar_sim_graph_create(&graph->body, 0);
}

kpar_cu_graph kpar_sim_graph_retain(kpar_cu_executable executable) {
  kpar_cu_graph graph = (kpar_cu_graph)executable;
  graph->references++;
  return graph;
}

kpar_cu_result kpar_sim_graph_instantiate(kpar_cu_executable *executable, kpar_cu_graph graph,
                                          unsigned long long flags) {
  if (flags) return KPAR_CUDA_ERROR_INVALID_VALUE;
  *executable = (kpar_cu_executable)graph;
  kpar_sim_graph_retain(*executable)->is_instantiated = true;
  return KPAR_CUDA_SUCCESS;
}

kpar_cu_result kpar_sim_executable_destroy(kpar_cu_executable executable) {
  return kpar_sim_graph_destroy((kpar_cu_graph)executable);
}

// Runs half of a kernel's blocks if others are ready too. Returns whether the node has ended.
static bool advance(kpar_sim_stream *stream, kpar_cu_node node, bool has_rivals) {
  kpar_sim_launch *launch = node->launch;
  while (!launch && node->graph->condition && !stream->failed) kpar_sim_graph_run(stream, node->graph->body);
  if (!launch) return true;
  launch->pause = has_rivals && !launch->done ? launch->grid.x / 2 : 0;
  stream->failed = !kpar_sim_machine_run(stream->machine, launch, &stream->failure);
  return !launch->pause;
}

// It favours the nodes that were added last, which a missing edge lets start too soon.
void kpar_sim_graph_run(kpar_sim_stream *stream, kpar_cu_graph graph) {
  kpar_cu_node ready = NULL, *link = &ready;
  graph->condition = graph->first_condition;
  for (kpar_cu_node node = graph->newest; node; node = node->older) {
    if (node->launch) node->launch->done = 0;
    node->awaits = node->needs;
    if (!node->needs) *link = node, link = &node->next_ready;
  }
  *link = NULL;
  while (ready && !stream->failed) {
    uint64_t bits = ready->next_ready ? kpar_sim_draw(stream->machine) : 0;
    link = &ready;
    for (uint64_t skips = bits % 2 * (bits / 2 % CHOICES); skips > 0; skips--)
      link = (*link)->next_ready ? &(*link)->next_ready : &ready;
    kpar_cu_node node = *link;
    bool has_ended = advance(stream, node, ready->next_ready);
    *link = node->next_ready;
    if (!has_ended) {
      node->next_ready = ready->next_ready; // a rival goes first
      ready->next_ready = node;
      continue;
    }
    link = &ready;
    for (const edge *each = node->edges; each; each = each->next)
      if (--each->to->awaits == 0) each->to->next_ready = *link, *link = each->to, link = &each->to->next_ready;
  }
}
