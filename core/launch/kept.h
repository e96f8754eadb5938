// A prepared launch, kept to be run later and any number of times.
#pragma once

#include "core/launch/launch.h"

// It holds the variant, the memory of the views, and copies of the policy and the arguments. The nest and the runtime
// must outlive it.
typedef struct kpar_kept_launch kpar_kept_launch;

// The launch has been prepared, and not yet submitted.
kpar_kept_launch *kpar_launch_keep(const kpar_launch *launch, kpar_error *error);
// Fills a launch, which is then prepared, and borrows from the kept one. It does not allocate.
void kpar_launch_recall(kpar_launch *launch, kpar_kept_launch *kept);
const kpar_variant *kpar_kept_variant(const kpar_kept_launch *kept);
const kpar_policy *kpar_kept_policy(const kpar_kept_launch *kept);
int64_t kpar_kept_count(const kpar_kept_launch *kept); // its job's
void kpar_kept_launch_free(kpar_kept_launch *kept);
