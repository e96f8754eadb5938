// Lays out a team's scratch at each launch: the raw bytes of the policy, then each array in the order of declaration.
#include "core/plan/plan.h"

#include <inttypes.h>

static int64_t take(int64_t *bytes, int64_t more) {
  int64_t offset = kpar_round_up(*bytes, KPAR_SCRATCH_ALIGNMENT);
  if (more > 0) *bytes = offset + more;
  return offset;
}

static void set_region(kpar_value *slots, int region, int level, int64_t offset, int64_t stride) {
  kpar_value *at = slots + (ptrdiff_t)region * KPAR_RAW_SLOTS;
  at[KPAR_RAW_LEVEL].i64 = level;
  at[KPAR_RAW_OFFSET].i64 = offset;
  at[KPAR_RAW_STRIDE].i64 = stride;
}

static bool asks_for_raw(const kpar_policy *policy) {
  return policy->scratch[0][0] | policy->scratch[0][1] | policy->scratch[1][0] | policy->scratch[1][1];
}

static void place_raw(const kpar_policy *policy, int team_size, kpar_value *slots, int64_t bytes[2]) {
  for (int per = KPAR_PER_TEAM; per <= KPAR_PER_THREAD; per++) {
    int64_t offset[2], stride[2];
    for (int level = 0; level < 2; level++) {
      int64_t asked = policy->scratch[level][per];
      stride[level] = per == KPAR_PER_THREAD ? kpar_round_up(asked, 8) : 0;
      offset[level] = take(&bytes[level], per == KPAR_PER_THREAD ? stride[level] * team_size : asked);
    }
    for (int n = 0; slots && n < 2; n++) {
      const kpar_manager_slot *managed = &policy->manager_slots[per][n];
      set_region(slots, 2 * per + n, n, offset[n], stride[n]);
      set_region(slots, 4 + 2 * per + n, managed->level, offset[managed->level] + managed->offset,
                 stride[managed->level]);
    }
  }
}

static bool place_array(const kpar_symbol *array, const kpar_bindings *bindings, const kpar_shape *shape,
                        kpar_value *slots, int64_t bytes[2], kpar_error *error) {
  int64_t size = (int64_t)kpar_type_size(array->type) * (kpar_symbol_is_per_thread(array) ? shape->team_size : 1);
  for (int d = 0; d < array->rank; d++) {
    int64_t extent;
    if (!kpar_size_evaluate(array->extent[d], bindings, shape, &extent, error)) return false;
    if (extent < 0 || __builtin_mul_overflow(size, extent, &size) || size > KPAR_MAX_SCRATCH) {
      kpar_error_set(error, "the scratch '%s' cannot have an extent of %" PRId64 ": %s", array->name->text, extent,
                     extent < 0 ? "it is negative" : "that makes it larger than 2^40 bytes");
      kpar_site_blame(array->node->site, error);
      return false;
    }
    if (slots) slots[array->slot + 1 + d].i64 = extent;
  }
  int64_t offset = take(&bytes[array->node->level], size);
  if (slots) slots[array->slot].i64 = offset;
  return true;
}

bool kpar_plan_scratch(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                       const kpar_shape *shape, kpar_value *slots, int64_t bytes[2], kpar_error *error) {
  bytes[0] = bytes[1] = 0;
  if (plan->raw || asks_for_raw(policy))
    place_raw(policy, shape->team_size, slots && plan->raw ? slots + plan->raw->slot : NULL, bytes);
  for (const kpar_symbol *array = plan->storage; array; array = array->next)
    if (array->kind == KPAR_SYMBOL_SCRATCH && !place_array(array, bindings, shape, slots, bytes, error)) return false;
  return true;
}

bool kpar_scratch_fits(const kpar_space *space, const int64_t bytes[2], kpar_error *error) {
  for (int level = 0; level < 2; level++)
    if (bytes[level] > space->max_scratch[level])
      return kpar_fail(error, "a team needs %" PRId64 " bytes of level-%d scratch, but %s has at most %" PRId64 "%s",
                       bytes[level], level, space->name, space->max_scratch[level],
                       level == 0 ? "; move some to level 1" : "");
  return true;
}
