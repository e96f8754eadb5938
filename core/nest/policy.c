#include "core/nest/policy.h"

#include <inttypes.h>

static bool is_empty(const kpar_policy *policy) {
  for (int d = 0; d < policy->rank; d++)
    if (policy->hi[d] <= policy->lo[d]) return true;
  return false;
}

static bool fits_index(const kpar_policy *policy, int64_t bound, kpar_error *error) {
  kpar_type type = policy->index_type;
  if (kpar_type_holds(type, bound) && (bound >= 0 || kpar_type_is_signed(type))) return true;
  return kpar_fail(error, "the bound %" PRId64 " does not fit index_type %s", bound, kpar_type_name(type));
}

bool kpar_policy_check(const kpar_policy *policy, kpar_error *error) {
  if (policy->vector_length & (policy->vector_length - 1))
    return kpar_fail(error, "vector_length must be a power of two, not %d", policy->vector_length);
  if (policy->team_size * policy->vector_length > KPAR_MAX_TEAM)
    return kpar_fail(error, "team_size %d times vector_length %d is more than %d", policy->team_size,
                     policy->vector_length, KPAR_MAX_TEAM);
  if (is_empty(policy)) return true;
  int64_t count = 1;
  for (int d = 0; d < policy->rank; d++) {
    int64_t extent;
    if (__builtin_sub_overflow(policy->hi[d], policy->lo[d], &extent) ||
        __builtin_mul_overflow(count, extent, &count) || count > KPAR_MAX_ITERATIONS)
      return kpar_fail(error, "a policy may have at most 2^62 iterations");
    if (!fits_index(policy, policy->lo[d], error) || !fits_index(policy, policy->hi[d], error)) return false;
  }
  return true;
}

static void place_manager_slots(kpar_policy *policy, kpar_per per, const kpar_manager_slot *slots) {
  policy->scratch[0][per] = policy->scratch[1][per] = 0;
  for (int s = 0; s < 2; s++) {
    kpar_manager_slot *slot = &policy->manager_slots[per][s];
    *slot = slots[s];
    int64_t *total = &policy->scratch[slot->level][per];
    slot->offset = kpar_round_up(*total, 8);
    if (slot->bytes > 0) *total = slot->offset + slot->bytes;
  }
}

void kpar_policy_set_manager_slots(kpar_policy *policy, const kpar_manager_slot *team,
                                   const kpar_manager_slot *thread) {
  policy->has_manager_slots = true;
  place_manager_slots(policy, KPAR_PER_TEAM, team);
  place_manager_slots(policy, KPAR_PER_THREAD, thread);
}

int64_t kpar_policy_count(const kpar_policy *policy) {
  if (is_empty(policy)) return 0;
  int64_t count = 1;
  for (int d = 0; d < policy->rank; d++) count *= policy->hi[d] - policy->lo[d];
  return count;
}

static int64_t power_of_two_from(int64_t min) {
  int64_t power = 1;
  while (power < min) power *= 2;
  return power;
}

// Kokkos's rule: about 100 chunks a worker, or 40 while that keeps them small.
int64_t kpar_policy_chunk(const kpar_policy *policy, int workers) {
  if (policy->chunk) return policy->chunk;
  int64_t count = kpar_policy_count(policy);
  int64_t chunk = power_of_two_from(kpar_divide_up(count, INT64_C(100) * workers));
  return chunk >= 128 ? chunk : kpar_min(128, power_of_two_from(kpar_divide_up(count, INT64_C(40) * workers)));
}

void kpar_policy_partition(const kpar_policy *policy, int64_t chunk, int64_t part, int64_t parts, int64_t bounds[2]) {
  int64_t count = kpar_policy_count(policy);
  bounds[0] = bounds[1] = 0;
  if (count == 0) return;
  int64_t share = kpar_round_up(kpar_divide_up(count, parts), kpar_min(chunk, count));
  for (int end = 0; end < 2; end++)
    bounds[end] = policy->lo[0] + (part + end > count / share ? count : (part + end) * share);
}
