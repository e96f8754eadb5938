// A launch has three steps: prepare checks it and fills its job, acquire moves its data, and submit runs it.
#pragma once

#include "core/launch/job.h"
#include "core/launch/kernel.h"

// It lives on the caller's stack, and borrows all that it points to. To run one later, or again, see kept.h.
typedef struct {
  const kpar_policy *policy;
  // From kpar_kernel_find or kpar_kernel_add.
  kpar_variant *variant;
  kpar_shape shape;
  kpar_bindings bindings;

  // With `is_into`, the views that take the results: one for each, or one for all. Otherwise one view without memory
  // for each array reducer, which the launch gives its memory.
  bool is_into;
  int view_count;
  kpar_view *views[KPAR_MAX_RESULTS];

  // What the launch returns, unless it `is_into`.
  int result_count;
  struct kpar_result {
    kpar_type type;
    bool is_array; // it is in the next of the views
    kpar_scalar value;
  } results[KPAR_MAX_RESULTS];

  kpar_job job;
} kpar_launch;

// Does all that stays the same from one run to the next, and makes every refusal. It touches no view's data.
bool kpar_launch_prepare(kpar_launch *launch, kpar_error *error);
// Reads the cells, brings the views to the space, and gives the job their addresses there, which hold until one of them
// moves again.
bool kpar_launch_acquire(kpar_launch *launch, kpar_error *error);
// The part of that which concerns the `into` views.
bool kpar_launch_aim_into(kpar_launch *launch, kpar_error *error);
// Hands the job to the back end, which uses it up.
bool kpar_launch_submit(kpar_launch *launch, kpar_error *error);
// Acquires and submits a prepared launch, as one span of the profile.
bool kpar_launch_run(kpar_launch *launch, kpar_error *error);
