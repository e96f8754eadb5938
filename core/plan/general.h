// A general plan assumes nothing that a change of size can change: no stride is 1, bounds may pass 32 bits, and views
// may overlap. It also takes an integer as f64 wherever the C cannot tell. It is slower than the exact plan from which
// it is made, and has that plan's numerics. A pack holds one for each kernel, for the launches that its exact plans
// miss.
#pragma once

#include "core/plan/plan.h"

// Both are yet to be fixed, and take the exact plan's bindings. The second is exact but for the size of its bounds.
kpar_plan *kpar_plan_make_general(const kpar_plan *exact, const kpar_space *space, const kpar_request *request,
                                  kpar_error *error);
kpar_plan *kpar_plan_make_with_bounds(bool are_small, const kpar_space *space, const kpar_request *request,
                                      kpar_error *error);

// Turns the integers that a general plan takes as f64 into that, unless one is too large to keep its value.
bool kpar_plan_widen_arguments(const kpar_plan *general, const kpar_bindings *bindings);
