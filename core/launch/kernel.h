// A kernel is a nest with the variants that have been compiled from it. It borrows the nest.
#pragma once

#include "core/device/profile.h"
#include "core/plan/plan.h"

enum { KPAR_MAX_VARIANTS = 64 };

// A plan with a fixed shape, compiled for one space.
typedef struct kpar_variant {
  struct kpar_variant *next;
  kpar_space *space;
  kpar_space *worker;          // runs it: `space`, unless that is a GPU and the launch is checked
  const kpar_backend *backend; // the worker's, or the checker
  kpar_plan *exact;            // says which launches it serves
  kpar_plan *plan;             // that runs: the same, unless a pack's general plan stands in for it
  kpar_program *program;
  int references; // the kernel's, and one for each launch that is kept
  bool includes_files;
  uint64_t defined_at;  // the serial of the host's definitions, when they were last as in the plan
  double trusted_until; // when those files are next compared with the plan
} kpar_variant;

// Start from {0}.
typedef struct {
  kpar_variant *variants; // the most recently used first
} kpar_kernel;

// Both give a variant that serves the request, with the bindings and the shape of that launch.
// The first runs on every launch and does not allocate. It returns NULL if no variant serves.
kpar_variant *kpar_kernel_find(kpar_kernel *kernel, kpar_space *space, const kpar_request *request,
                               kpar_bindings *bindings, kpar_shape *shape);
kpar_variant *kpar_kernel_add(kpar_kernel *kernel, kpar_space *space, const kpar_request *request,
                              kpar_bindings *bindings, kpar_shape *shape, kpar_error *error);

// Has each variant's included files read again before its next use.
void kpar_kernel_recheck_includes(kpar_kernel *kernel);
void kpar_kernel_clear(kpar_kernel *kernel);
void kpar_variant_release(kpar_variant *variant);
// Refuses a variant that was kept while the host changed a definition that it uses.
bool kpar_variant_is_current(const kpar_variant *variant, kpar_error *error);
// An error that is the plan's own fault is `located`.
kpar_program *kpar_kernel_compile(kpar_space *space, kpar_plan *plan, kpar_error *error);

// Refuses what a plan cannot run with, of all that compiled code does not depend on. On the way it lays out the
// scratch, as kpar_plan_scratch does.
bool kpar_kernel_validate(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                          const kpar_space *space, const kpar_shape *shape, kpar_value *slots, int64_t scratch[2],
                          kpar_error *error);

// kpar_span_begin, under the kernel's name or else its position in the script.
bool kpar_kernel_begin_span(kpar_span *span, kpar_span_kind kind, const kpar_space *space, const kpar_nest *nest,
                            kpar_error *error);

// These answer without compiling.
bool kpar_kernel_source(const kpar_space *space, const kpar_request *request, kpar_text *source, kpar_error *error);
bool kpar_kernel_explain(kpar_kernel *kernel, kpar_space *space, const kpar_request *request, kpar_text *text,
                         kpar_error *error);
bool kpar_kernel_shape(const kpar_space *space, const kpar_request *request, kpar_shape *shape, kpar_error *error);
bool kpar_kernel_team_sizes(const kpar_space *space, const kpar_request *request, int *max, int *recommended,
                            kpar_error *error);
