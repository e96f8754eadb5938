#include "core/graph/graph.h"

#include <inttypes.h>

const kpar_footprint *kpar_graph_conflict(const kpar_graph_node *earlier, const kpar_graph_node *later) {
  for (int l = 0; l < later->footprint_count; l++)
    for (int e = 0; e < earlier->footprint_count; e++)
      if (kpar_footprints_conflict(&earlier->footprints[e], &later->footprints[l])) return &later->footprints[l];
  return NULL;
}

void kpar_graph_node_describe(const kpar_graph_node *node, kpar_text *text) {
  static const char *const kinds[] = {"the launch", "the arithmetic on cells", "the host's step", "the replay"};
  kpar_text_puts(text, kinds[node->kind]);
  if (node->name) kpar_text_printf(text, " '%s'", node->name);
  kpar_text_printf(text, " at %s:%d", node->site.file, node->site.line);
}

void kpar_graph_list_launch(const kpar_graph_node *node, kpar_text *text) {
  int64_t count = kpar_kept_count(node->launch);
  kpar_text_puts(text, "  ");
  kpar_graph_node_describe(node, text);
  kpar_text_printf(text, ", of %" PRId64 " iteration%s", count, count == 1 ? "" : "s");
}

void kpar_graph_node_name_argument(const kpar_graph_node *node, const char *argument, kpar_text *text) {
  if (argument && !node->is_generated) kpar_text_printf(text, " ('%s')", argument);
}

void kpar_graph_node_blame(const kpar_graph_node *node, kpar_error *error) {
  kpar_text text = {0};
  bool is_located = error->located;
  kpar_graph_node_describe(node, &text);
  kpar_error_set(error, "%s\n  in a replay of %s", error->message, kpar_text_string(&text));
  error->located = is_located;
  kpar_text_free(&text);
}

bool kpar_graph_acquire_cells(const kpar_graph_node *node, void *addresses[3], kpar_error *error) {
  for (int o = 0; o < 2; o++) {
    addresses[o] = (void *)&node->constants[o];
    if (node->cells[o].buffer && !kpar_view_acquire(&node->cells[o], NULL, KPAR_READ, &addresses[o], error))
      return false;
  }
  return kpar_view_acquire(&node->target, NULL, KPAR_WRITE, &addresses[2], error);
}

static bool holds_all_of(kpar_type type, kpar_type given) {
  if (!kpar_type_is_integer(given)) return given == KPAR_BOOL;
  return type == given || kpar_type_size(type) == 8 ||
         (kpar_type_size(type) > kpar_type_size(given) && kpar_type_is_signed(type) >= kpar_type_is_signed(given));
}

// A cell is tried with 0, as a divisor, and is otherwise safe if its type is.
bool kpar_graph_calculation_may_fail(const kpar_graph_node *node) {
  const kpar_calculation *c = &node->calculation;
  if (kpar_operator_tests(c->operation) || !kpar_type_is_integer(c->type)) return false;
  kpar_scalar zero = {0}, result;
  const void *operands[2];
  for (int o = 0; o < 2; o++) {
    if (node->cells[o].buffer && !holds_all_of(c->type, c->given[o])) return true;
    operands[o] = node->cells[o].buffer ? &zero : &node->constants[o];
  }
  kpar_error ignored;
  return !kpar_calculate(c, operands, &result, &ignored);
}

static bool calculate(const kpar_graph_node *node, kpar_error *error) {
  void *addresses[3];
  return kpar_graph_acquire_cells(node, addresses, error) &&
         kpar_calculate(&node->calculation, (const void *const *)addresses, addresses[2], error);
}

// A GPU reports a failed assertion late, and nothing may run after one.
__attribute__((noinline)) static bool launch(const kpar_graph_node *node, kpar_error *error) {
  kpar_launch recalled; // not zeroed, for speed
  kpar_launch_recall(&recalled, node->launch);
  kpar_space *space = recalled.variant->worker;
  int64_t before = space->runtime->stats.launches;
  bool ran = kpar_launch_run(&recalled, error);
  if (!node->is_counted) space->runtime->stats.launches = before;
  return ran && (!recalled.job.plan->assertions || !space->backend->fence || space->backend->fence(space, error));
}

static bool loop(const kpar_graph_node *node, kpar_graph_host *host, kpar_error *error) {
  kpar_repetition repetition = node->repetition;
  void *count;
  if (!kpar_graph_replay(node->body, &repetition, host, error)) return false;
  if (!node->count.buffer) return true;
  if (!kpar_view_acquire(&node->count, NULL, KPAR_OVERWRITE, &count, error)) return false;
  *(int64_t *)count = repetition.done;
  return true;
}

bool kpar_graph_node_run(const kpar_graph_node *node, kpar_graph_host *host, kpar_error *error) {
  if (node->kind == KPAR_GRAPH_LAUNCH        ? launch(node, error)
      : node->kind == KPAR_GRAPH_CALCULATION ? calculate(node, error)
      : node->kind == KPAR_GRAPH_HOST_STEP   ? host->run(host, node, error)
                                             : loop(node, host, error))
    return true;
  kpar_graph_node_blame(node, error);
  return false;
}
