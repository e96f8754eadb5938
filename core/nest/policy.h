// Policies: what a launch iterates over, and where. They are plain values.
#pragma once

#include "core/base/integer.h"
#include "core/device/backend.h"

enum { KPAR_MAX_INDICES = 6, KPAR_MAX_TEAM = 1024, KPAR_MAX_LANES = 32 };
#define KPAR_MAX_ITERATIONS (INT64_C(1) << 62)
#define KPAR_MAX_SCRATCH (INT64_C(1) << 40)

typedef enum { KPAR_POLICY_RANGE, KPAR_POLICY_MDRANGE, KPAR_POLICY_TEAM, KPAR_POLICY_GRID } kpar_policy_kind;
typedef enum { KPAR_PER_TEAM, KPAR_PER_THREAD } kpar_per;

// A manager's slot: a part of the raw scratch at one level.
typedef struct {
  int level;
  int64_t bytes, offset;
} kpar_manager_slot;

struct kpar_policy {
  kpar_policy_kind kind;
  int rank; // a league is a range from 0; a grid has no bounds of its own
  int64_t lo[KPAR_MAX_INDICES], hi[KPAR_MAX_INDICES];
  int64_t tile[KPAR_MAX_INDICES], chunk; // 0 is automatic
  int team_size, vector_length;          // 0 is automatic
  bool dynamic, has_manager_slots;
  kpar_type index_type;
  int64_t scratch[2][2];                 // raw bytes by level, then by kpar_per
  kpar_manager_slot manager_slots[2][2]; // by kpar_per, then by slot
  kpar_space *space;                     // NULL is the current one
  const char *tag;                       // borrowed
};

// Checks what no single field shows: the number of iterations, the index type's range and the size of a team.
bool kpar_policy_check(const kpar_policy *policy, kpar_error *error);

// Lays a manager's slots out in the raw scratch, which they replace.
void kpar_policy_set_manager_slots(kpar_policy *policy, const kpar_manager_slot *team, const kpar_manager_slot *thread);

int64_t kpar_policy_count(const kpar_policy *policy);
int64_t kpar_policy_chunk(const kpar_policy *policy, int workers);
void kpar_policy_partition(const kpar_policy *policy, int64_t chunk, int64_t part, int64_t parts, int64_t bounds[2]);

// Whether every bound fits 32 bits.
static inline bool kpar_policy_is_small(const kpar_policy *policy) {
  bool is_small = true;
  for (int d = 0; d < policy->rank; d++)
    is_small &= policy->lo[d] == (int32_t)policy->lo[d] && policy->hi[d] == (int32_t)policy->hi[d];
  return is_small;
}
