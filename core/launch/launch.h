// Runs a variant: brings its views to the space, says where its results go, and hands the job to the back end.
#pragma once

#include "core/launch/kernel.h"

// It lives on the caller's stack, and borrows all that it points to.
typedef struct {
  const kpar_variant *variant; // bound to the launch's arguments
  const kpar_policy *policy;
  kpar_shape shape;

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
    kpar_value value;
  } results[KPAR_MAX_RESULTS];
} kpar_launch;

// Every launch passes through here. What it refuses, it refuses before it touches a view.
bool kpar_launch_run(kpar_launch *launch, kpar_error *error);
