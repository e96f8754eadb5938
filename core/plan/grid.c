// Mapped loops: the rules of their chain, and the launch shape that they ask for.
#include "core/plan/planner.h"

#include <inttypes.h>

enum { USUAL_GROUP = 256, MAX_GROUPS_YZ = 65535, MAX_LOCAL_Z = 64 };

static unsigned axes_in_block(const kpar_node *owner) {
  unsigned axes = 0;
  for (int c = 0; c < owner->child_count; c++) axes |= owner->children[c]->axes_within;
  return axes;
}

kpar_level kpar_grid_level(const kpar_node *owner, unsigned axes) {
  return axes & KPAR_LOCAL_AXES ? KPAR_AT_ITEM : axes_in_block(owner) & KPAR_GROUP_AXES ? KPAR_AT_GRID : KPAR_AT_TEAM;
}

static bool holds_groups(const kpar_node *node) { return node->axes_within & KPAR_GROUP_AXES; }

static bool has_nowait(const kpar_node *node) {
  for (int c = 0; c < node->child_count; c++)
    if (holds_groups(node->children[c]) && has_nowait(node->children[c])) return true;
  return node->nowait;
}

// Whether the script would count on a barrier between this child's groups and another child.
static bool has_sibling(const kpar_node *owner, int child) {
  for (int c = 0; c < owner->child_count; c++) {
    const kpar_node *other = owner->children[c];
    bool is_same = c == child || (c == child + 1 && other->kind == KPAR_NODE_OTHERWISE);
    if (!is_same && other->kind != KPAR_NODE_LET && (c > child || !holds_groups(other))) return true;
  }
  return false;
}

bool kpar_check_chain(kpar_planner *planner, const kpar_node *owner, int child, kpar_context *where) {
  unsigned below = (owner->axes_within & ~owner->axes) & KPAR_GROUP_AXES;
  const kpar_node *node = owner->children[child];
  if (!below || planner->plan->policy != KPAR_POLICY_GRID) return false;
  if (node->kind == KPAR_NODE_VAR || node->reducer_count > 0)
    kpar_refuse(planner, node->site,
                "groups share no variables: move this %s inside the innermost group or global loop", node->what);
  if (node->kind == KPAR_NODE_LET) return !has_nowait(owner);
  unsigned within = node->axes_within;
  if (child + 1 < owner->child_count && owner->children[child + 1]->kind == KPAR_NODE_OTHERWISE)
    within |= owner->children[child + 1]->axes_within;
  where->idle |= planner->plan->axes & KPAR_GROUP_AXES & ~where->axes & ~within;
  if (!(within & KPAR_GROUP_AXES)) return false;
  where->needs_nowait |= node->kind == KPAR_NODE_SEQ || has_sibling(owner, child);
  return !has_nowait(owner);
}

static void check_mapping(kpar_planner *planner, const kpar_node *node, kpar_context where) {
  if (node->axes & where.axes)
    kpar_refuse(planner, node->site, "an enclosing loop already binds the %s.%c axis (a global loop binds both)",
                node->axes & where.axes & KPAR_GROUP_AXES ? "group" : "local", "xyz"[kpar_axis_of(node->axes)]);
  if (!(node->axes & KPAR_GROUP_AXES)) return;
  if (where.in_local) kpar_refuse(planner, node->site, "a group or global loop cannot stand inside a local loop");
  if (where.needs_nowait && !node->nowait)
    kpar_refuse(planner, node->site,
                "groups cannot wait for each other, so a group or global loop with a sibling or inside a kp.seq needs "
                "nowait = true; if one part depends on another, use separate launches");
}

void kpar_plan_mapped(kpar_planner *planner, kpar_step *step, kpar_context where) {
  static const char bound[] = "the bound of a mapped loop";
  const kpar_node *node = step->node;
  kpar_plan *plan = planner->plan;
  check_mapping(planner, node, where);
  step->from = kpar_plan_size(planner, node->site, node->lo[0] ? node->lo[0] : "0", bound, KPAR_SIZE_USES_SHAPE);
  step->to = kpar_plan_size(planner, node->site, node->hi[0], bound, KPAR_SIZE_USES_SHAPE);
  if (node->size) step->size = kpar_plan_size(planner, node->site, node->size, "a loop's size", KPAR_SIZE_USES_SHAPE);
  step->next_mapped = plan->mapped;
  plan->mapped = step;
  step->is_cooperative = true;
  where.axes |= node->axes;
  where.depth++;
  where.level = kpar_grid_level(node, where.axes);
  where.needs_nowait = false;
  where.in_local |= !(node->axes & KPAR_GROUP_AXES);
  step->starts_thread = (node->axes & KPAR_LOCAL_AXES) && !(plan->axes & KPAR_LOCAL_AXES & ~where.axes);
  where.sees_thread |= step->starts_thread;
  kpar_plan_loop_body(planner, step, node, where);
}

static bool fail_at(const kpar_step *loop, kpar_error *error) {
  kpar_site_blame(loop->node->site, error);
  return false;
}

bool kpar_mapped_bounds(const kpar_step *loop, const kpar_bindings *bindings, int64_t bounds[2], kpar_error *error) {
  if (!kpar_size_evaluate(loop->from, bindings, NULL, &bounds[0], error) ||
      !kpar_size_evaluate(loop->to, bindings, NULL, &bounds[1], error))
    return false;
  bounds[1] = kpar_max(bounds[0], bounds[1]);
  if (bounds[0] > -KPAR_MAX_ITERATIONS / 2 && bounds[1] < KPAR_MAX_ITERATIONS / 2) return true;
  kpar_error_set(error, "the bounds of a mapped loop must lie within 2^61 of 0");
  return fail_at(loop, error);
}

static bool trip_count(const kpar_step *loop, const kpar_bindings *bindings, int64_t *count, kpar_error *error) {
  int64_t bounds[2];
  if (!kpar_mapped_bounds(loop, bindings, bounds, error)) return false;
  *count = bounds[1] - bounds[0];
  return true;
}

// Raises `size` to what the loop demands, or else `wish` to what it could use.
static bool ask_for_items(const kpar_step *loop, const kpar_bindings *bindings, int size[3], int64_t wish[3],
                          kpar_error *error) {
  int axis = kpar_axis_of(loop->node->axes);
  int64_t count, asked = 0;
  if (!trip_count(loop, bindings, &count, error) ||
      (loop->size && !kpar_size_evaluate(loop->size, bindings, NULL, &asked, error)))
    return false;
  if (loop->size && asked < 1) {
    kpar_error_set(error, "a loop's size must be at least 1, not %" PRId64, asked);
    return fail_at(loop, error);
  }
  if (loop->node->direct && !(loop->node->axes & KPAR_GROUP_AXES)) asked = kpar_max(asked, kpar_max(count, 1));
  // A new scalar must not change the shape, which is compiled in, unless the script asks for that.
  wish[axis] = kpar_max(wish[axis], loop->slot < 0 ? kpar_max(count, 1) : USUAL_GROUP);
  size[axis] = (int)kpar_max(size[axis], kpar_min(asked, KPAR_MAX_TEAM + 1));
  if (kpar_max(size[0], 1) * kpar_max(size[1], 1) * kpar_max(size[2], 1) <= KPAR_MAX_TEAM && size[2] <= MAX_LOCAL_Z)
    return true;
  kpar_error_set(error,
                 "this loop needs %" PRId64 " work items along %c, but a group holds at most %d in all, and %d "
                 "along z; use a strided loop with a smaller size in place of a direct one",
                 asked, "xyz"[axis], KPAR_MAX_TEAM, MAX_LOCAL_Z);
  return fail_at(loop, error);
}

// Axes that no loop sizes share what is left of a usual group, with a warp's width along x if there are others.
static void fill_group(int size[3], const int64_t wish[3]) {
  int64_t room = USUAL_GROUP;
  for (int axis = 0; axis < 3; axis++) room /= kpar_max(size[axis], 1);
  for (int axis = 0; axis < 3; axis++) {
    if (size[axis]) continue;
    bool shares = false;
    for (int later = axis + 1; later < 3; later++) shares |= wish[later] && !size[later];
    int64_t max = shares ? (axis == 0 ? 32 : 4) : axis == 2 ? MAX_LOCAL_Z : USUAL_GROUP;
    size[axis] = (int)kpar_max(1, kpar_min(kpar_min(wish[axis], room), max));
    room /= size[axis];
  }
}

static bool ask_for_groups(const kpar_step *loop, const kpar_bindings *bindings, const kpar_space *space,
                           kpar_shape *shape, kpar_error *error) {
  int axis = kpar_axis_of(loop->node->axes);
  int64_t count, max = axis == 0 ? INT32_MAX : MAX_GROUPS_YZ;
  if (!trip_count(loop, bindings, &count, error)) return false;
  if (loop->node->axes & KPAR_LOCAL_AXES) count = kpar_divide_up(count, shape->size[axis]);
  shape->groups[axis] = kpar_max(shape->groups[axis], count);
  int64_t all;
  if (__builtin_mul_overflow(shape->groups[0], shape->groups[1], &all) ||
      __builtin_mul_overflow(all, shape->groups[2], &all) || all > KPAR_MAX_ITERATIONS)
    kpar_error_set(error, "a grid may have at most 2^62 groups");
  else if (loop->node->direct && space->backend->memory && count > max)
    kpar_error_set(error,
                   "this direct loop needs %" PRId64 " groups along %c, but a GPU has at most %" PRId64
                   "; drop 'direct' to make it strided",
                   count, "xyz"[axis], max);
  else
    return true;
  return fail_at(loop, error);
}

bool kpar_grid_shape(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_space *space, kpar_shape *shape,
                     kpar_error *error) {
  int64_t wish[3] = {0};
  *shape = (kpar_shape){.vector_length = 1, .groups = {1, 1, 1}};
  for (const kpar_step *loop = plan->mapped; loop; loop = loop->next_mapped)
    if (loop->node->axes & KPAR_LOCAL_AXES && !ask_for_items(loop, bindings, shape->size, wish, error)) return false;
  fill_group(shape->size, wish);
  shape->team_size = shape->size[0] * shape->size[1] * shape->size[2];
  for (const kpar_step *loop = plan->mapped; loop; loop = loop->next_mapped)
    if (loop->node->axes & KPAR_GROUP_AXES && !ask_for_groups(loop, bindings, space, shape, error)) return false;
  return true;
}
