// One launch, as core hands it to a back end. It lives on the caller's stack and is submitted once, so the
// back end may overwrite it.
#pragma once

#include "core/base/traps.h"
#include "core/plan/plan.h"

struct kpar_job {
  const kpar_plan *plan;
  const kpar_bindings *bindings;
  const kpar_policy *policy;
  int64_t count;      // indices, teams or groups. It may be 0, and the results are then the identities
  int64_t scratch[2]; // bytes for one team at each level
  kpar_traps traps;   // the calling thread's, which core has masked

  // One address for each of the plan's results, where the launch stores the value, or an array reducer's values. It is
  // in the space's own memory if the result's bit is set in `into`. Otherwise it is the host's, and the launch waits.
  void *results[KPAR_MAX_RESULTS];
  uint64_t into;

  // What the kernel reads. Core fills the first plan->slot_count:
  //  - for each of the plan's dimensions its bounds (0 and the groups, for a grid), and its tile or 0;
  //  - at a scalar's `slot`, its value;
  //  - at a view's, its address in the space (NULL unless it is accessed), then its extents, then its strides;
  //  - what kpar_plan_scratch fills in;
  //  - at a mapped loop's, its bounds.
  kpar_value slots[KPAR_MAX_SLOTS];
};
