// What the planner has found, for people to read.
#pragma once

#include "core/plan/plan.h"

// Lines on what is read and written, on C that is opaque, and on products that could be fused.
void kpar_plan_explain(const kpar_plan *plan, kpar_text *text);
