// Divides a graph between its space's replayer and the host, and runs the parts.
#include "core/graph/graph.h"
#include "core/plan/definition.h"

static const char *refusal_of(const kpar_graph *graph, const kpar_graph_node *node) {
  const kpar_replayer *replayer = graph->space->backend->replayer;
  const kpar_variant *variant = node->kind == KPAR_GRAPH_LAUNCH ? kpar_kept_variant(node->launch) : NULL;
  if (node->kind == KPAR_GRAPH_HOST_STEP)
    return node->role == KPAR_STEP_WAITS ? "it waits for messages, after all that does not need them"
                                         : "the host runs it";
  if (variant && variant->plan->check) return "it is checked";
  if (variant && variant->space != graph->space) return "it is on another space";
  if (!replayer) return "this space replays one launch at a time";
  return replayer->refuses(graph->space, node);
}

static bool divide(kpar_graph *graph, kpar_error *error) {
  kpar_graph_segment all = kpar_graph_nodes(graph);
  for (int first = 0, end; first < all.count; first = end) {
    const char *refusal = refusal_of(graph, all.nodes[first]);
    for (end = first + 1; !refusal && end < all.count && !refusal_of(graph, all.nodes[end]);) end++;
    const kpar_graph_part part = {{all.nodes + first, end - first}, NULL, refusal};
    kpar_text_add(&graph->parts, &part, sizeof part);
  }
  if (!graph->parts.failed) return true;
  kpar_text_free(&graph->parts);
  return kpar_fail_memory(error);
}

bool kpar_graph_prepare(kpar_graph *graph, kpar_error *error) {
  if (graph->has_parts) return true;
  if (!graph->parts.length && !divide(graph, error)) return false;
  KPAR_FOR_EACH_IN(kpar_graph_part, part, graph->parts) {
    if (part->refusal || part->replay) continue;
    part->replay = graph->space->backend->replayer->prepare(graph->space, part->segment, error);
    if (!part->replay) return false;
  }
  return graph->has_parts = true;
}

static bool check_definitions(kpar_graph *graph, kpar_error *error) {
  uint64_t serial = kpar_definitions_serial(graph->space->runtime);
  if (graph->defined_at == serial) return true;
  KPAR_FOR_EACH_IN(const kpar_graph_node *, node, graph->own_nodes) {
    if ((*node)->kind == KPAR_GRAPH_LAUNCH && !kpar_variant_is_current(kpar_kept_variant((*node)->launch), error))
      return kpar_graph_node_blame(*node, error), false;
  }
  KPAR_FOR_EACH_IN(kpar_graph *, inner, graph->inner_graphs) {
    if (!check_definitions(*inner, error)) return false;
  }
  graph->defined_at = serial;
  return true;
}

bool kpar_graph_check(kpar_graph *graph, kpar_error *error) {
  KPAR_FOR_EACH_IN(kpar_view_watch *, watch, graph->watches) {
    if ((*watch)->is_freed) return kpar_fail(error, "the graph uses a view that has been freed");
  }
  KPAR_FOR_EACH_IN(kpar_buffer *, buffer, graph->external) {
    if ((*buffer)->is_revoked) return kpar_fail(error, "the graph uses a view, and " KPAR_REVOKED_MESSAGE);
  }
  KPAR_FOR_EACH_IN(kpar_graph_premise, premise, graph->premises) {
    if (kpar_buffer_writes(premise->buffer) != premise->writes)
      return kpar_fail(error,
                       "the formula made at %s:%d, outside the graph, is stale in a replay: memory that it reads is "
                       "written. Where it is made, use :eval() to keep its values, or :live() to read them anew",
                       premise->site.file, premise->site.line);
  }
  return kpar_space_allowed(graph->space, error) && check_definitions(graph, error);
}

// A profile has each launch's own time and counters, which a fused one would not.
static bool goes_node_by_node(const kpar_runtime *runtime) {
  return (runtime->profile && (runtime->profile->is_timing || runtime->profile->listener)) ||
         kpar_replay_is_forced(runtime, "plain");
}

static bool goes_on(const kpar_graph *graph, kpar_error *error) {
  return !graph->space->runtime->interrupted || kpar_fail(error, "interrupted");
}

static bool run_nodes(const kpar_graph *graph, kpar_graph_host *host, kpar_error *error) {
  KPAR_FOR_EACH_IN(const kpar_graph_node *, node, graph->nodes) {
    if (!goes_on(graph, error) || !kpar_graph_node_run(*node, host, error)) return false;
  }
  return true;
}

static bool run_parts(const kpar_graph *graph, kpar_graph_host *host, kpar_error *error) {
  KPAR_FOR_EACH_IN(kpar_graph_part, part, graph->parts) {
    if (!goes_on(graph, error) ||
        !(part->replay ? graph->space->backend->replayer->run(part->replay, &(kpar_repetition){.most = 1}, error)
                       : kpar_graph_node_run(part->segment.nodes[0], host, error)))
      return false;
  }
  return true;
}

// Runs at least one replay.
static bool advance(kpar_graph *graph, kpar_repetition *repetition, kpar_graph_host *host, kpar_error *error) {
  bool is_plain = goes_node_by_node(graph->space->runtime);
  if (!goes_on(graph, error) || (!is_plain && !kpar_graph_prepare(graph, error))) return false;
  const kpar_graph_part *part = (const kpar_graph_part *)graph->parts.data;
  if (!is_plain && graph->parts.length == sizeof *part && part->replay)
    return graph->space->backend->replayer->run(part->replay, repetition, error);
  if (!(is_plain ? run_nodes : run_parts)(graph, host, error)) return false;
  repetition->done++;
  return true;
}

static bool repeat(kpar_graph *graph, kpar_repetition *repetition, kpar_graph_host *host, kpar_error *error) {
  while (repetition->done < repetition->most) {
    void *flag = NULL;
    if (repetition->condition && (!advance(repetition->condition, &(kpar_repetition){.most = 1}, host, error) ||
                                  !kpar_view_acquire(repetition->flag, NULL, KPAR_READ, &flag, error)))
      return false;
    if (flag && !*(const uint8_t *)flag) return true;
    if (!advance(graph, repetition, host, error)) return false;
  }
  return true;
}

bool kpar_graph_replay(kpar_graph *graph, kpar_repetition *repetition, kpar_graph_host *host, kpar_error *error) {
  if (graph->is_running) return kpar_fail(error, "the graph is being replayed already");
  graph->is_running = true;
  bool ran = repeat(graph, repetition, host, error);
  graph->is_running = false;
  return ran;
}

bool kpar_graph_explain(kpar_graph *graph, kpar_text *text, kpar_error *error) {
  if (!kpar_graph_prepare(graph, error)) return false;
  int launches = 0;
  KPAR_FOR_EACH_IN(const kpar_graph_node *, node, graph->nodes) launches += (*node)->kind == KPAR_GRAPH_LAUNCH;
  kpar_text_printf(text, "a graph of %d launch%s on %s\n", launches, launches == 1 ? "" : "es", graph->space->name);
  KPAR_FOR_EACH_IN(kpar_graph_part, part, graph->parts) {
    if (part->replay) {
      graph->space->backend->replayer->explain(part->replay, text);
      continue;
    }
    kpar_graph_node_describe(part->segment.nodes[0], text);
    kpar_text_printf(text, " is not fused: %s\n", part->refusal);
  }
  return !text->failed || kpar_fail_memory(error);
}
