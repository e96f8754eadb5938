// The shape of a team, and the sizes that are compiled in with it.
#include "core/plan/plan.h"

#include <inttypes.h>

enum { MAX_PRIVATE_BYTES = 32 << 10, MAX_LAUNCH_ARRAY_BYTES = 32 << 10, MAX_INNER_ARRAY_BYTES = 512 };
enum { CHECKED_TEAM = 7 }; // a prime, which few distances between iterations are multiples of

bool kpar_plan_shape(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                     const kpar_space *space, kpar_shape *shape, kpar_error *error) {
  if (plan->policy == KPAR_POLICY_GRID) return kpar_grid_shape(plan, bindings, space, shape, error);
  *shape = (kpar_shape){.team_size = policy->team_size, .vector_length = policy->vector_length};
  if (plan->policy == KPAR_POLICY_TEAM && space->backend->choose_shape)
    space->backend->choose_shape(space, plan, bindings, policy, shape);
  // One thread's iterations may share what they reach by team_rank, so in a team of one no race would show.
  if (!shape->team_size && plan->check == KPAR_CHECK_ALL && plan->policy == KPAR_POLICY_TEAM &&
      plan->root.effects.traits & KPAR_TRAIT_NAMES_RANK)
    shape->team_size = CHECKED_TEAM;
  // On a CPU the league is the parallel part, and a team is quickest as one thread.
  if (!shape->team_size) shape->team_size = 1;
  if (!shape->vector_length) shape->vector_length = 1;
  return true;
}

bool kpar_plan_largest_team(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                            const kpar_space *space, kpar_shape *shape, kpar_error *error) {
  int64_t bytes[2];
  for (shape->team_size = KPAR_MAX_TEAM / shape->vector_length; shape->team_size > 0; shape->team_size--)
    if (kpar_plan_scratch(plan, bindings, policy, shape, NULL, bytes, error) && kpar_scratch_fits(space, bytes, error))
      return true;
  return false;
}

static bool fix_length(const kpar_size *size, const kpar_bindings *bindings, const kpar_shape *shape,
                       const kpar_symbol *array, int64_t max_bytes, int64_t *length, kpar_error *error) {
  if (!kpar_size_evaluate(size, bindings, shape, length, error)) return false;
  int64_t max = max_bytes / (int64_t)kpar_type_size(array->type);
  if (*length >= 1 && *length <= max) return true;
  kpar_error_set(error, "the length of '%s' must be from 1 to %" PRId64 " (%" PRId64 " bytes) here, not %" PRId64,
                 array->name->text, max, max_bytes, *length);
  kpar_site_blame(size->source->site, error);
  return false;
}

static bool fix_storage(kpar_symbol *array, const kpar_bindings *bindings, const kpar_shape *shape, kpar_error *error) {
  if (array->kind == KPAR_SYMBOL_PRIVATE) {
    array->fixed[0] = 1;
    return !array->rank || fix_length(array->extent[0], bindings, shape, array, MAX_PRIVATE_BYTES, array->fixed, error);
  }
  for (int d = 0; d < array->rank; d++) {
    array->fixed[d] = -1;
    bool is_known = !(array->extent[d]->uses & KPAR_SIZE_USES_ARGUMENTS);
    if (is_known && !kpar_size_evaluate(array->extent[d], bindings, shape, &array->fixed[d], error)) return false;
  }
  return true;
}

bool kpar_plan_fix(kpar_plan *plan, const kpar_bindings *bindings, const kpar_shape *shape, kpar_error *error) {
  plan->shape = *shape;
  memset(plan->shape.groups, 0, sizeof plan->shape.groups);
  for (kpar_symbol *array = plan->storage; array; array = array->next)
    if (!fix_storage(array, bindings, shape, error)) return false;
  for (kpar_reduction *reduction = plan->reductions; reduction; reduction = reduction->next_in_plan) {
    int64_t max = reduction->is_outermost ? MAX_LAUNCH_ARRAY_BYTES : MAX_INNER_ARRAY_BYTES;
    if (reduction->length_size && !fix_length(reduction->length_size, bindings, shape, reduction->fields[0].partial,
                                              max, &reduction->length, error))
      return false;
  }
  for (kpar_step *loop = plan->mapped; loop; loop = loop->next_mapped)
    if (loop->slot < 0 && !kpar_mapped_bounds(loop, bindings, loop->bounds, error)) return false;
  kpar_plan_skews(plan);
  plan->numerics = kpar_numerics_of(plan);
  return true;
}
