// What a pack records of each kernel, so that it can be listed and can explain a miss.
#pragma once

#include "core/base/hash.h"
#include "core/plan/plan.h"

// A line that names the kernel, then a line "what: value" for each thing, sizes aside, that its code depends on.
// Returns a hash of its strings.
kpar_hash kpar_plan_record(const kpar_plan *plan, const kpar_policy *policy, const kpar_space *space,
                           const kpar_bindings *bindings, kpar_text *record);
