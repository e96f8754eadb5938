#include "core/launch/kernel.h"

#include "core/base/traps.h"
#include "core/launch/packed.h"
#include "core/plan/definition.h"
#include "core/plan/explain.h"
#include "core/plan/general.h"

#include <stdio.h>
#include <stdlib.h>

static const double TRUST_SECONDS = 0.25; // sooner than anyone edits a header, and too seldom to slow a loop

static bool validate_policy(const kpar_plan *plan, const kpar_policy *policy, kpar_error *error) {
  if (plan->uses_manager_slots && !policy->has_manager_slots)
    return kpar_fail(error, "team_slot and thread_slot need a policy from a manager, as in kp.manager():team { n }");
  if (!plan->needs_team_size || policy->kind != KPAR_POLICY_TEAM || policy->team_size) return true;
  kpar_error_set(error, "%s needs a policy with an explicit team_size, since that sets the size of a tile",
                 plan->needs_team_size->what);
  kpar_site_blame(plan->needs_team_size->site, error);
  return false;
}

bool kpar_kernel_validate(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_policy *policy,
                          const kpar_space *space, const kpar_shape *shape, kpar_value *slots, int64_t scratch[2],
                          kpar_error *error) {
  scratch[0] = scratch[1] = 0;
  if (plan->foreign_update && kpar_policy_count(policy) > 1) {
    kpar_plan_report_assertion(plan, plan->foreign_update, error);
    return false;
  }
  if (policy->kind <= KPAR_POLICY_MDRANGE && !plan->raw && !plan->uses_manager_slots) return true;
  for (const kpar_symbol *view = plan->arguments; view; view = view->next)
    if (view->is_flat && !kpar_view_is_contiguous(kpar_bound(bindings, view->name)->view))
      return kpar_fail(error, "the view '%s' is used as a tile, so it must be contiguous: clone it first",
                       view->name->text);
  return validate_policy(plan, policy, error) &&
         kpar_plan_scratch(plan, bindings, policy, shape, slots, scratch, error) &&
         kpar_scratch_fits(space, scratch, error);
}

static bool validate_link(const kpar_space *space, const kpar_nest *nest, kpar_error *error) {
  if (!space->backend->memory || !nest->link || !*nest->link) return true;
  kpar_error_set(error, "a GPU cannot call the libraries of 'link': launch this body on \"cpu\", not on \"%s\"",
                 space->name);
  kpar_site_blame(nest->root.site, error);
  return false;
}

static kpar_plan *make_fixed_plan(const kpar_space *space, const kpar_request *request, kpar_bindings *bindings,
                                  kpar_shape *shape, kpar_error *error) {
  int64_t scratch[2];
  kpar_plan *plan = validate_link(space, request->nest, error) ? kpar_plan_make(space, request, bindings, error) : NULL;
  if (!plan) return NULL;
  plan->names_files = kpar_wants_debug_info(space->runtime) && plan->check == KPAR_CHECK_NONE;
  if (kpar_plan_shape(plan, bindings, request->policy, space, shape, error) &&
      kpar_kernel_validate(plan, bindings, request->policy, space, shape, NULL, scratch, error) &&
      kpar_plan_fix(plan, bindings, shape, error))
    return plan;
  kpar_plan_free(plan);
  return NULL;
}

static const kpar_backend *backend_for(const kpar_space *space, kpar_check check) {
  return check ? space->runtime->checker : space->backend;
}

static bool emit(const kpar_space *space, const kpar_plan *plan, kpar_text *source, kpar_error *error) {
  backend_for(space, plan->check)->emit(plan, source);
  return !source->failed || kpar_fail_memory(error);
}

kpar_program *kpar_kernel_compile(kpar_space *space, kpar_plan *plan, kpar_error *error) {
  kpar_text source = {0}, log = {0};
  kpar_program *program = NULL;
  if (emit(space, plan, &source, error))
    program = backend_for(space, plan->check)->compile(space, plan, source.data, &log, error);
  bool is_rejected = !program && log.length > 0;
  if (is_rejected) kpar_plan_report_log(plan, log.data, error);
  kpar_text_free(&source);
  kpar_text_free(&log);
  if (!is_rejected || !plan->names_files) return program;
  plan->names_files = false; // a message is put in the script's terms by the numbers of its strings
  return kpar_kernel_compile(space, plan, error);
}

void kpar_variant_release(kpar_variant *variant) {
  if (--variant->references > 0) return;
  if (variant->program) variant->backend->unload(variant->worker, variant->program);
  if (variant->plan != variant->exact) kpar_plan_free(variant->plan);
  if (variant->exact) kpar_plan_free(variant->exact);
  free(variant);
}

// Takes the variant at a link out of its list.
static void drop(kpar_variant **link) {
  kpar_variant *variant = *link;
  *link = variant->next;
  kpar_variant_release(variant);
}

static void trim(kpar_kernel *kernel, int max) {
  kpar_variant **link = &kernel->variants;
  for (; *link && max > 0; max--) link = &(*link)->next;
  while (*link) drop(link);
}

void kpar_kernel_clear(kpar_kernel *kernel) { trim(kernel, 0); }

void kpar_kernel_recheck_includes(kpar_kernel *kernel) {
  for (kpar_variant *variant = kernel->variants; variant; variant = variant->next) variant->trusted_until = 0;
}

static bool has_old_definition(kpar_variant *variant) {
  const kpar_runtime *runtime = variant->space->runtime;
  if (variant->defined_at == kpar_definitions_serial(runtime)) return false;
  if (kpar_definitions_changed(runtime, variant->defined_at, variant->plan)) return true;
  variant->defined_at = kpar_definitions_serial(runtime);
  return false;
}

bool kpar_variant_is_current(const kpar_variant *variant, kpar_error *error) {
  const char *name = kpar_definitions_changed(variant->space->runtime, variant->defined_at, variant->plan);
  return !name || kpar_fail(error, "the host has changed its definition of '%s' since the launch was recorded", name);
}

static bool is_stale(kpar_variant *variant) {
  if (has_old_definition(variant)) return true;
  if (!variant->includes_files || kpar_now() < variant->trusted_until) return false;
  variant->trusted_until = kpar_now() + TRUST_SECONDS;
  return kpar_plan_is_stale(variant->plan);
}

static bool serves(const kpar_variant *variant, const kpar_request *request, kpar_bindings *bindings,
                   kpar_shape *shape) {
  kpar_error ignored; // making a variant meets the same failure, and reports it
  const kpar_shape *fixed = &variant->plan->shape;
  return kpar_plan_bind(variant->exact, request, bindings) &&
         kpar_plan_shape(variant->plan, bindings, request->policy, variant->space, shape, &ignored) &&
         shape->team_size == fixed->team_size && shape->vector_length == fixed->vector_length &&
         memcmp(shape->size, fixed->size, sizeof shape->size) == 0 &&
         (variant->plan == variant->exact || kpar_plan_widen_arguments(variant->plan, bindings));
}

kpar_variant *kpar_kernel_find(kpar_kernel *kernel, kpar_space *space, const kpar_request *request,
                               kpar_bindings *bindings, kpar_shape *shape) {
  kpar_variant **link = &kernel->variants;
  for (; *link && ((*link)->space != space || !serves(*link, request, bindings, shape)); link = &(*link)->next)
    if (request->arguments.are_partial) return NULL;
  kpar_variant *variant = *link;
  if (!variant) return NULL;
  if (is_stale(variant)) {
    drop(link);
    kpar_kernel_recheck_includes(kernel);
    return NULL;
  }
  *link = variant->next;
  variant->next = kernel->variants;
  return kernel->variants = variant;
}

static bool give_program(const kpar_first_launch *launch, kpar_error *error) {
  kpar_variant *variant = launch->variant;
  char *const *settings = variant->space->runtime->settings;
  if (settings[KPAR_SETTING_PACK]) kpar_packed_log_miss(launch);
  variant->program = kpar_kernel_compile(variant->worker, variant->plan, error);
  if (!variant->program) return settings[KPAR_SETTING_PACK] && kpar_packed_stand_in(launch, error);
  return !settings[KPAR_SETTING_PACK_INTO] || kpar_packed_complete(launch, error);
}

static kpar_variant *add(kpar_kernel *kernel, kpar_space *space, const kpar_request *request, kpar_bindings *bindings,
                         kpar_shape *shape, kpar_error *error) {
  kpar_variant *variant = malloc(sizeof *variant);
  if (!variant) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  *variant = (kpar_variant){.space = space,
                            .backend = backend_for(space, request->check),
                            .references = 1,
                            .defined_at = kpar_definitions_serial(space->runtime),
                            .plan = make_fixed_plan(space, request, bindings, shape, error)};
  variant->exact = variant->plan;
  bool is_moved = request->check && space->backend->memory;
  if (variant->plan) variant->worker = is_moved ? kpar_runtime_space(space->runtime, "openmp", error) : space;
  if (!variant->worker || !give_program(&(kpar_first_launch){variant, request, bindings}, error)) {
    drop(&variant);
    return NULL;
  }
  for (const kpar_source *source = variant->plan->sources; source; source = source->next)
    variant->includes_files |= source->is_file;
  trim(kernel, KPAR_MAX_VARIANTS - 1);
  variant->next = kernel->variants;
  return kernel->variants = variant;
}

bool kpar_kernel_begin_span(kpar_span *span, kpar_span_kind kind, const kpar_space *space, const kpar_nest *nest,
                            kpar_error *error) {
  char position[4200];
  if (!nest->name) snprintf(position, sizeof position, "%s:%d", nest->root.site.file, nest->root.site.line);
  return kpar_span_begin(span, kind, space, nest->name ? nest->name : position, error);
}

kpar_variant *kpar_kernel_add(kpar_kernel *kernel, kpar_space *space, const kpar_request *request,
                              kpar_bindings *bindings, kpar_shape *shape, kpar_error *error) {
  kpar_span span;
  bool is_profiled = space->runtime->profile;
  if (!kpar_space_allowed(space, error)) return NULL;
  if (is_profiled && !kpar_kernel_begin_span(&span, KPAR_SPAN_COMPILE, space, request->nest, error)) return NULL;
  kpar_traps traps; // a GPU's compiler runs in this process
  kpar_traps_mask(&traps);
  kpar_variant *variant = add(kernel, space, request, bindings, shape, error);
  kpar_traps_restore(&traps);
  if (is_profiled) kpar_span_end(&span);
  return variant;
}

bool kpar_kernel_source(const kpar_space *space, const kpar_request *request, kpar_text *source, kpar_error *error) {
  kpar_bindings bindings;
  kpar_shape shape;
  kpar_plan *plan = make_fixed_plan(space, request, &bindings, &shape, error);
  if (!plan) return false;
  bool emitted = emit(space, plan, source, error);
  kpar_plan_free(plan);
  return emitted;
}

bool kpar_kernel_explain(kpar_kernel *kernel, kpar_space *space, const kpar_request *request, kpar_text *text,
                         kpar_error *error) {
  kpar_bindings bindings;
  kpar_shape shape;
  const kpar_variant *variant = kpar_kernel_find(kernel, space, request, &bindings, &shape);
  kpar_plan *plan = variant ? variant->plan : make_fixed_plan(space, request, &bindings, &shape, error);
  if (!plan) return false;
  int64_t count = plan->policy == KPAR_POLICY_GRID ? shape.groups[0] * shape.groups[1] * shape.groups[2]
                                                   : kpar_policy_count(request->policy);
  kpar_plan_explain(plan, text);
  if (space->backend->explain) space->backend->explain(space, plan, variant ? variant->program : NULL, count, text);
  if (!variant) kpar_plan_free(plan);
  return !text->failed || kpar_fail_memory(error);
}

bool kpar_kernel_shape(const kpar_space *space, const kpar_request *request, kpar_shape *shape, kpar_error *error) {
  kpar_bindings bindings;
  kpar_plan *plan = make_fixed_plan(space, request, &bindings, shape, error);
  if (!plan) return false;
  kpar_plan_free(plan);
  return true;
}

bool kpar_kernel_team_sizes(const kpar_space *space, const kpar_request *request, int *max, int *recommended,
                            kpar_error *error) {
  kpar_policy policy = *request->policy;
  policy.team_size = 0;
  // An automatic vector length gives way to the team size.
  kpar_shape largest = {.vector_length = policy.vector_length ? policy.vector_length : 1}, usual = {0};
  kpar_bindings bindings;
  kpar_plan *plan = kpar_plan_make(space, request, &bindings, error);
  if (!plan) return false;
  bool found = kpar_plan_largest_team(plan, &bindings, &policy, space, &largest, error) &&
               kpar_plan_shape(plan, &bindings, &policy, space, &usual, error);
  kpar_plan_free(plan);
  *max = largest.team_size;
  *recommended = (int)kpar_min(usual.team_size, largest.team_size);
  return found;
}
