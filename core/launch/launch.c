#include "core/launch/launch.h"

#include <inttypes.h>

static void set_dimension(kpar_job *job, int d, int64_t lo, int64_t hi, int64_t tile) {
  kpar_value *slots = job->slots + (ptrdiff_t)d * KPAR_DIMENSION_SLOTS;
  slots[KPAR_SLOT_LO].i64 = lo;
  slots[KPAR_SLOT_HI].i64 = hi;
  slots[KPAR_SLOT_TILE].i64 = tile;
}

static bool set_bounds(kpar_job *job, const kpar_shape *shape, kpar_error *error) {
  const kpar_policy *policy = job->policy;
  if (policy->kind != KPAR_POLICY_GRID) {
    for (int d = 0; d < policy->rank; d++) set_dimension(job, d, policy->lo[d], policy->hi[d], policy->tile[d]);
    job->count = kpar_policy_count(policy);
    return true;
  }
  for (int d = 0; d < 3; d++) set_dimension(job, d, 0, shape->groups[d], 0);
  job->count = shape->groups[0] * shape->groups[1] * shape->groups[2];
  for (const kpar_step *loop = job->plan->mapped; loop; loop = loop->next_mapped) {
    int64_t bounds[2];
    if (loop->slot < 0) continue;
    if (!kpar_mapped_bounds(loop, job->bindings, bounds, error)) return false;
    memcpy(job->slots + loop->slot, bounds, sizeof bounds);
  }
  return true;
}

static void set_arguments(kpar_job *job) {
  for (const kpar_symbol *symbol = job->plan->arguments; symbol; symbol = symbol->next) {
    kpar_value *slots = job->slots + symbol->slot;
    const kpar_argument *given = kpar_bound(job->bindings, symbol->name);
    if (symbol->kind == KPAR_SYMBOL_SCALAR) *slots = given->value.slots[0];
    if (symbol->kind == KPAR_SYMBOL_SCALAR && symbol->type == KPAR_C128) slots[1] = given->value.slots[1];
    if (symbol->kind != KPAR_SYMBOL_VIEW) continue;
    const kpar_view *view = given->view;
    slots->pointer = NULL;
    for (int d = 0, rank = view->rank; d < rank; d++) {
      slots[1 + d].i64 = view->extent[d];
      slots[1 + rank + d].i64 = view->stride[d];
    }
  }
}

static bool shares_one_view(const kpar_launch *launch) {
  return launch->view_count == 1 && launch->variant->plan->result_count > 1;
}

static const kpar_view *into_view(const kpar_launch *launch, int result) {
  return launch->views[shares_one_view(launch) ? 0 : result];
}

static bool check_target(const kpar_launch *launch, int result, const kpar_symbol *variable, kpar_error *error) {
  const kpar_view *view = into_view(launch, result);
  const char *name = variable->name->text;
  kpar_type type = variable->type;
  int64_t length = variable->reduction->length;
  int64_t count = shares_one_view(launch) ? launch->variant->plan->result_count : kpar_max(length, 1);
  if (!view->buffer) return kpar_fail(error, "the 'into' view for '%s' has been freed", name);
  if (view->readonly) return kpar_fail(error, "the 'into' view for '%s' is read-only", name);
  if (shares_one_view(launch) && length)
    return kpar_fail(error, "the array '%s' needs a view of its own: give 'into' a list with one for each result",
                     name);
  if (view->type != type && view->type != kpar_type_in_view(type))
    return kpar_fail(error, "the 'into' view for '%s' must have the type %s, not %s", name, kpar_type_name(type),
                     kpar_type_name(view->type));
  if (kpar_view_count(view) != count)
    return kpar_fail(error, "the 'into' view for '%s' must have %" PRId64 " element%s, not %" PRId64, name, count,
                     count == 1 ? "" : "s", kpar_view_count(view));
  if ((length || view->rank > 1) && !kpar_view_is_packed(view, KPAR_LAYOUT_RIGHT))
    return kpar_fail(error, "the 'into' view for '%s' must be contiguous, with the layout \"right\"", name);
  return true;
}

static bool check_into(const kpar_launch *launch, kpar_error *error) {
  const kpar_plan *plan = launch->variant->plan;
  if (launch->view_count != 1 && launch->view_count != plan->result_count)
    return kpar_fail(error, "'into' needs one view for each result: there are %d views and %d results",
                     launch->view_count, plan->result_count);
  int result = 0;
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next)
    for (int f = 0; f < reduction->field_count; f++)
      if (!check_target(launch, result++, reduction->fields[f].partial, error)) return false;
  return true;
}

bool kpar_launch_prepare(kpar_launch *launch, kpar_error *error) {
  kpar_job *job = &launch->job;
  job->plan = launch->variant->plan;
  job->bindings = &launch->bindings;
  job->policy = launch->policy;
  set_arguments(job);
  return kpar_kernel_validate(job->plan, job->bindings, job->policy, launch->variant->space, &launch->shape, job->slots,
                              job->scratch, error) &&
         set_bounds(job, &launch->shape, error) && (!launch->is_into || check_into(launch, error));
}

static bool read_cell(const kpar_view *cell, kpar_value *slots, kpar_error *error) {
  void *data;
  if (!kpar_view_acquire(cell, NULL, KPAR_READ, &data, error)) return false;
  slots->u64 = 0;
  memcpy(slots, data, kpar_type_size(cell->type));
  return true;
}

static bool acquire_arguments(kpar_job *job, kpar_space *space, kpar_error *error) {
  for (const kpar_symbol *symbol = job->plan->arguments; symbol; symbol = symbol->next) {
    const kpar_argument *given = kpar_bound(job->bindings, symbol->name);
    kpar_value *slots = job->slots + symbol->slot;
    if (symbol->kind == KPAR_SYMBOL_VIEW && symbol->is_accessed &&
        !kpar_view_acquire(given->view, space, symbol->is_written ? KPAR_WRITE : KPAR_READ, &slots->pointer, error))
      return false;
    if (symbol->kind == KPAR_SYMBOL_SCALAR && given->cell && !read_cell(given->cell, slots, error)) return false;
  }
  return true;
}

static bool aim_at_view(kpar_job *job, int result, const kpar_view *view, int64_t position, kpar_space *space,
                        kpar_error *error) {
  void *data;
  if (!kpar_view_acquire(view, space, KPAR_WRITE, &data, error)) return false;
  job->results[result] = (char *)data + position * (int64_t)kpar_type_size(view->type);
  job->into |= UINT64_C(1) << result;
  return true;
}

bool kpar_launch_aim_into(kpar_launch *launch, kpar_error *error) {
  kpar_job *job = &launch->job;
  for (int r = 0; r < job->plan->result_count; r++) {
    const kpar_view *view = into_view(launch, r);
    int64_t position = shares_one_view(launch) ? r * (view->rank == 1 ? view->stride[0] : 1) : 0;
    if (!aim_at_view(job, r, view, position, launch->variant->worker, error)) return false;
  }
  return true;
}

static bool aim_at_results(kpar_launch *launch, kpar_job *job, kpar_error *error) {
  kpar_view **array = launch->views;
  for (const kpar_reduction *reduction = job->plan->root.reductions; reduction; reduction = reduction->next)
    for (int f = 0; f < reduction->field_count; f++) {
      int r = launch->result_count++;
      kpar_type type = reduction->fields[f].type;
      launch->results[r] = (struct kpar_result){.type = type, .is_array = reduction->length > 0};
      job->results[r] = &launch->results[r].value;
      if (!reduction->length) continue;
      kpar_view *view = *array++;
      kpar_view_release(view); // an earlier run's, or that of a try that ran out of memory
      if (!kpar_view_create(view, &launch->variant->space->runtime->quota, kpar_type_in_view(type), 1,
                            &reduction->length, KPAR_LAYOUT_RIGHT, error) ||
          !aim_at_view(job, r, view, 0, launch->variant->worker, error))
        return false;
    }
  return true;
}

bool kpar_launch_acquire(kpar_launch *launch, kpar_error *error) {
  kpar_job *job = &launch->job;
  const kpar_space *space = launch->variant->space;
  if (space->runtime->is_locked && !kpar_space_allowed(space, error)) return false;
  job->into = 0;
  launch->result_count = 0;
  return acquire_arguments(job, launch->variant->worker, error) &&
         (launch->is_into ? kpar_launch_aim_into(launch, error) : aim_at_results(launch, job, error));
}

bool kpar_launch_submit(kpar_launch *launch, kpar_error *error) {
  kpar_job *job = &launch->job;
  kpar_space *space = launch->variant->worker;
  if (atomic_load_explicit(&space->runtime->interrupted, memory_order_relaxed)) return kpar_fail(error, "interrupted");
  space->runtime->stats.launches++;
  space->runtime->stats.passes++;
  space->runtime->running = job->plan->nest;
  kpar_traps_mask(&job->traps);
  bool ran = launch->variant->backend->launch(space, launch->variant->program, job, error);
  kpar_traps_restore(&job->traps);
  space->runtime->running = NULL;
  return ran;
}

static bool run(kpar_launch *launch, kpar_error *error) {
  return kpar_launch_acquire(launch, error) && kpar_launch_submit(launch, error);
}

__attribute__((noinline)) static bool run_profiled(kpar_launch *launch, kpar_error *error) {
  kpar_space *space = launch->variant->space;
  kpar_span span;
  if (!kpar_kernel_begin_span(&span, KPAR_SPAN_LAUNCH, space, launch->variant->plan->nest, error)) return false;
  bool waits = space->runtime->profile->is_timing && space->backend->fence;
  bool ran = run(launch, error) && (!waits || space->backend->fence(space, error));
  kpar_span_end(&span);
  if (span.row->counters) kpar_plan_place_worst(launch->variant->plan, span.row->counters);
  return ran;
}

bool kpar_launch_run(kpar_launch *launch, kpar_error *error) {
  return launch->variant->space->runtime->profile ? run_profiled(launch, error) : run(launch, error);
}
