// Builds a graph, node by node, and frees it.
#include "core/graph/dependency.h"
#include "core/graph/graph.h"
#include "core/plan/definition.h"

#include <stdlib.h>

enum { MAX_COPIED_NODES = 256 }; // of an inner graph's replays, which can then be fused with their neighbours

kpar_graph *kpar_graph_create(kpar_space *space, kpar_error *error) {
  kpar_graph *graph = malloc(sizeof *graph);
  if (graph)
    *graph = (kpar_graph){.space = space, .id = ++space->runtime->graphs, .references = 1};
  else
    kpar_error_set(error, "out of memory");
  return graph;
}

void kpar_view_watch_release(kpar_view_watch *watch) {
  if (watch && --watch->references == 0) free(watch);
}

static void release_node(const kpar_graph_node *node) {
  for (int f = 0; f < node->footprint_count; f++) kpar_buffer_release(node->footprints[f].view.buffer);
  if (node->kind == KPAR_GRAPH_LAUNCH) kpar_kept_launch_free(node->launch);
}

void kpar_graph_release(kpar_graph *graph) {
  if (--graph->references > 0) return;
  KPAR_FOR_EACH_IN(kpar_graph_part, part, graph->parts) {
    if (part->replay) graph->space->backend->replayer->release(part->replay);
  }
  KPAR_FOR_EACH_IN(const kpar_graph_node *, node, graph->own_nodes) release_node(*node);
  KPAR_FOR_EACH_IN(kpar_graph *, inner, graph->inner_graphs) kpar_graph_release(*inner);
  KPAR_FOR_EACH_IN(kpar_view_watch *, watch, graph->watches) kpar_view_watch_release(*watch);
  KPAR_FOR_EACH_IN(kpar_graph_premise, premise, graph->premises) kpar_buffer_release(premise->buffer);
  kpar_text *arrays[] = {&graph->nodes,    &graph->own_nodes,    &graph->written,
                         &graph->external, &graph->inner_graphs, &graph->watches,
                         &graph->premises, &graph->parts,        NULL};
  for (kpar_text **each = arrays; *each; each++) kpar_text_free(*each);
  kpar_arena_free(&graph->arena);
  free(graph);
}

static bool add_pointer(kpar_text *array, const void *pointer, kpar_error *error) {
  kpar_text_add(array, (const void *)&pointer, sizeof pointer);
  return !array->failed || kpar_fail_memory(error);
}

static void *copy(kpar_graph *graph, const void *bytes, size_t length) {
  void *own = kpar_arena_alloc(&graph->arena, length + 1);
  return own && length ? memcpy(own, bytes, length) : own;
}

static bool keep_site(kpar_graph *graph, kpar_site *site) {
  if (!graph->last_site.file || strcmp(graph->last_site.file, site->file) != 0)
    graph->last_site.file = copy(graph, site->file, strlen(site->file));
  *site = (kpar_site){.file = graph->last_site.file, .line = site->line};
  return site->file;
}

static bool note_write(kpar_graph *graph, kpar_buffer *buffer, kpar_error *error) {
  buffer->writes++;
  return add_pointer(&graph->written, buffer, error);
}

static bool append(kpar_graph *graph, const kpar_graph_node *node, kpar_error *error) {
  if (kpar_graph_nodes(graph).count < KPAR_MAX_GRAPH_NODES) return add_pointer(&graph->nodes, node, error);
  return kpar_fail(error, "a graph may have at most %d launches and other steps: record one round, and run(times)",
                   KPAR_MAX_GRAPH_NODES);
}

// The graph owns the node's launch from the start.
static const kpar_graph_node *add(kpar_graph *graph, kpar_graph_node node, kpar_error *error) {
  node.footprints = copy(graph, node.footprints, (size_t)node.footprint_count * sizeof *node.footprints);
  if (node.name) node.name = copy(graph, node.name, strlen(node.name));
  const kpar_graph_node *own = node.footprints && keep_site(graph, &node.site) ? copy(graph, &node, sizeof node) : NULL;
  if (!own || !add_pointer(&graph->own_nodes, own, error)) {
    if (node.kind == KPAR_GRAPH_LAUNCH) kpar_kept_launch_free(node.launch);
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  for (int f = 0; f < node.footprint_count; f++) kpar_buffer_retain(node.footprints[f].view.buffer);
  for (int f = 0; f < node.footprint_count; f++) {
    kpar_buffer *buffer = node.footprints[f].view.buffer;
    if (node.footprints[f].writes && !note_write(graph, buffer, error)) return NULL;
    if (buffer->is_external && !add_pointer(&graph->external, buffer, error)) return NULL;
  }
  return append(graph, own, error) ? own : NULL;
}

// After a launch that asserts, the next may count on what it has checked.
static const char *barrier_of(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  if (plan->has_opaque || traits & KPAR_TRAIT_OPAQUE) return "some of its C is opaque";
  if (kpar_plan_reaches_host(plan)) return "it uses a function or a pointer of the host's";
  if (traits & KPAR_TRAIT_FOREIGN) return "it calls a function that the nest does not define";
  if (traits & KPAR_TRAIT_STATE) return "it has a static or volatile variable";
  if (traits & KPAR_TRAIT_WILD) return "it follows a pointer that it finds in memory";
  if (traits & KPAR_TRAIT_PRINTS) return "it prints";
  return plan->assertions && plan->check == KPAR_CHECK_NONE ? "it asserts" : NULL;
}

// For the specs, which must notice a graph that has lost the dependencies of its reads.
static void drop_reads(kpar_text *footprints) {
  KPAR_FOR_EACH_IN(kpar_footprint, print, *footprints) {
    if (!print->writes && print->when == KPAR_TOUCHED_DURING) print->view.extent[0] = 0;
  }
}

bool kpar_graph_add_launch(kpar_graph *graph, kpar_graph_node node, const kpar_launch *prepared, kpar_error *error) {
  kpar_text footprints = {0};
  kpar_footprints_add_launch(&footprints, prepared);
  if (kpar_replay_is_forced(graph->space->runtime, "mutant")) drop_reads(&footprints);
  node.kind = KPAR_GRAPH_LAUNCH;
  node.barrier = barrier_of(prepared->job.plan);
  node.footprints = (const kpar_footprint *)footprints.data;
  node.footprint_count = (int)(footprints.length / sizeof *node.footprints);
  bool added = (!footprints.failed || kpar_fail_memory(error)) && (node.launch = kpar_launch_keep(prepared, error)) &&
               add(graph, node, error);
  kpar_text_free(&footprints);
  return added;
}

bool kpar_graph_add_calculation(kpar_graph *graph, kpar_graph_node node, kpar_error *error) {
  kpar_footprint prints[3] = {kpar_footprint_of(&node.target, true, KPAR_TOUCHED_AFTER)};
  node.kind = KPAR_GRAPH_CALCULATION;
  node.footprints = prints;
  node.footprint_count = 1;
  for (int o = 0; o < 2; o++)
    if (node.cells[o].buffer)
      prints[node.footprint_count++] = kpar_footprint_of(&node.cells[o], false, KPAR_TOUCHED_BEFORE);
  return add(graph, node, error);
}

const kpar_graph_node *kpar_graph_add_host_step(kpar_graph *graph, kpar_graph_node node, kpar_error *error) {
  node.kind = KPAR_GRAPH_HOST_STEP;
  node.space = graph->space;
  return add(graph, node, error);
}

bool kpar_graph_watch(kpar_graph *graph, kpar_view_watch **watch, kpar_error *error) {
  if (!*watch && (*watch = calloc(1, sizeof **watch))) (*watch)->references = 1;
  if (!*watch) return kpar_fail_memory(error);
  if ((*watch)->last_graph == graph->id) return true;
  if (!add_pointer(&graph->watches, *watch, error)) return false;
  (*watch)->last_graph = graph->id;
  (*watch)->references++;
  return true;
}

bool kpar_graph_add_premise(kpar_graph *graph, kpar_graph_premise premise, kpar_error *error) {
  if (!keep_site(graph, &premise.site)) return kpar_fail_memory(error);
  kpar_text_add(&graph->premises, &premise, sizeof premise);
  if (graph->premises.failed) return kpar_fail_memory(error);
  kpar_buffer_retain(premise.buffer);
  return true;
}

static bool adopt(kpar_graph *graph, kpar_graph *inner, kpar_error *error) {
  if (inner->depth == KPAR_MAX_GRAPH_DEPTH)
    return kpar_fail(error, "graphs may replay each other at most %d deep", KPAR_MAX_GRAPH_DEPTH);
  if (!kpar_graph_check(inner, error)) return false;
  graph->depth = (int)kpar_max(graph->depth, inner->depth + 1);
  KPAR_FOR_EACH_IN(kpar_buffer *, buffer, inner->written) { (*buffer)->writes++; }
  if (inner->last_outer == graph->id) return true;
  if (!add_pointer(&graph->inner_graphs, inner, error)) return false;
  inner->references++;
  inner->last_outer = graph->id;
  kpar_text_add(&graph->written, inner->written.data, inner->written.length);
  kpar_text_add(&graph->external, inner->external.data, inner->external.length);
  KPAR_FOR_EACH_IN(kpar_view_watch *, watch, inner->watches) {
    if (!kpar_graph_watch(graph, watch, error)) return false;
  }
  KPAR_FOR_EACH_IN(kpar_graph_premise, premise, inner->premises) {
    if (!kpar_graph_add_premise(graph, *premise, error)) return false;
  }
  return true;
}

static bool copy_nodes(kpar_graph *graph, kpar_graph_segment inner, int64_t times, kpar_error *error) {
  for (int64_t n = 0; n < times * inner.count; n++)
    if (!append(graph, inner.nodes[n % inner.count], error)) return false;
  return true;
}

bool kpar_graph_add_loop(kpar_graph *graph, kpar_graph_node node, kpar_error *error) {
  kpar_graph *condition = node.repetition.condition;
  kpar_graph_segment inner = kpar_graph_nodes(node.body);
  if (!adopt(graph, node.body, error) || (condition && !adopt(graph, condition, error))) return false;
  if (!condition && node.body->space == graph->space &&
      node.repetition.most <= MAX_COPIED_NODES / kpar_max(inner.count, 1))
    return copy_nodes(graph, inner, node.repetition.most, error);
  kpar_footprint prints[2];
  node.kind = KPAR_GRAPH_LOOP;
  node.barrier = "it replays another graph";
  node.footprints = prints;
  if (condition) {
    prints[node.footprint_count++] = kpar_footprint_of(node.repetition.flag, false, KPAR_TOUCHED_DURING);
    prints[node.footprint_count++] = kpar_footprint_of(&node.count, true, KPAR_TOUCHED_AFTER);
    node.repetition.flag = copy(graph, node.repetition.flag, sizeof(kpar_view));
    if (!node.repetition.flag) return kpar_fail_memory(error);
  }
  return add(graph, node, error);
}

static int compare_pointers(const void *first, const void *second) { return memcmp(first, second, sizeof(void *)); }

static void drop_repeats(kpar_text *array) {
  void **items = (void **)array->data;
  size_t count = array->length / sizeof *items, kept = 0;
  if (count) qsort((void *)items, count, sizeof *items, compare_pointers);
  for (size_t i = 0; i < count; i++)
    if (!kept || items[i] != items[kept - 1]) items[kept++] = items[i];
  array->length = kept * sizeof *items;
}

bool kpar_graph_finish(kpar_graph *graph, kpar_error *error) {
  if (graph->nodes.failed || graph->own_nodes.failed || graph->written.failed || graph->external.failed)
    return kpar_fail_memory(error);
  kpar_graph_segment all = kpar_graph_nodes(graph);
  bool waits = false;
  for (int n = 0; n < all.count; n++) waits |= all.nodes[n]->role == KPAR_STEP_WAITS;
  drop_repeats(&graph->written);
  drop_repeats(&graph->external);
  return kpar_graph_check(graph, error) &&
         (!waits || kpar_graph_delay_waits((const kpar_graph_node **)graph->nodes.data, all.count, error));
}
