#include "core/launch/packed.h"

#include "core/jit/index.h"
#include "core/plan/general.h"
#include "core/plan/record.h"

typedef enum { SMALL_BOUNDS, LARGE_BOUNDS, GENERAL, GENERAL_TRANSPOSED, FORMS } form;

static kpar_plan *make_form(const kpar_first_launch *launch, form which, const kpar_shape *shape, kpar_error *error) {
  const kpar_plan *exact = launch->variant->exact;
  const kpar_space *space = launch->variant->space;
  kpar_plan *plan = which >= GENERAL ? kpar_plan_make_general(exact, space, launch->request, error)
                                     : kpar_plan_make_with_bounds(which == SMALL_BOUNDS, space, launch->request, error);
  if (!plan) return NULL;
  plan->names_files = exact->names_files;
  plan->column_major ^= which == GENERAL_TRANSPOSED;
  if (kpar_plan_fix(plan, launch->bindings, shape, error)) return plan;
  kpar_plan_free(plan);
  return NULL;
}

// Code that is refused here would be refused to a launch that needed it too.
static bool pack_shape(const kpar_first_launch *launch, const kpar_shape *shape, kpar_error *error) {
  const kpar_variant *variant = launch->variant;
  form end = variant->plan->policy == KPAR_POLICY_MDRANGE ? FORMS : GENERAL_TRANSPOSED;
  for (form which = SMALL_BOUNDS; which < end; which++) {
    kpar_plan *plan = make_form(launch, which, shape, error);
    kpar_program *program = plan ? kpar_kernel_compile(variant->worker, plan, error) : NULL;
    if (program) variant->backend->unload(variant->worker, program);
    if (plan) kpar_plan_free(plan);
    if (!program && !error->located) return false;
  }
  return true;
}

// The team size that a GPU would choose if scratch took no room, or 0 if scratch has no say.
static int unhindered_team_size(const kpar_first_launch *launch) {
  const kpar_space *space = launch->variant->space;
  kpar_plan plan = *launch->variant->plan;
  kpar_policy policy = *launch->request->policy;
  bool has_scratch = plan.raw;
  for (const kpar_symbol *array = plan.storage; array; array = array->next)
    has_scratch |= array->kind == KPAR_SYMBOL_SCRATCH;
  if (policy.kind != KPAR_POLICY_TEAM || policy.team_size || !space->backend->choose_shape || !has_scratch) return 0;
  plan.storage = plan.raw = NULL;
  memset(policy.scratch, 0, sizeof policy.scratch);
  kpar_shape shape = {.vector_length = policy.vector_length};
  space->backend->choose_shape(space, &plan, launch->bindings, &policy, &shape);
  return shape.team_size;
}

// An automatic team is halved until its scratch fits, and doubled while that leaves the GPU empty.
static bool pack_shapes(const kpar_first_launch *launch, kpar_error *error) {
  const kpar_plan *plan = launch->variant->plan;
  kpar_shape shape = plan->shape;
  int size = unhindered_team_size(launch);
  if (!size) return pack_shape(launch, &shape, error);
  while (2 * size * shape.vector_length <= KPAR_MAX_TEAM && size < plan->widest_threads) size *= 2;
  for (shape.team_size = size; shape.team_size > 0; shape.team_size /= 2)
    if (!pack_shape(launch, &shape, error)) return false;
  return true;
}

static kpar_hash make_record(const kpar_first_launch *launch, kpar_text *record) {
  const kpar_variant *variant = launch->variant;
  return kpar_plan_record(variant->exact, launch->request->policy, variant->space, launch->bindings, record);
}

bool kpar_packed_complete(const kpar_first_launch *launch, kpar_error *error) {
  kpar_runtime *runtime = launch->variant->space->runtime;
  if (launch->variant->plan->is_for_gpu)
    runtime->has_packed_for_gpu = true;
  else if (runtime->settings[KPAR_SETTING_GPU_ARCHS])
    kpar_runtime_log(runtime, "the pack gets no GPU code for a kernel that runs on %s", launch->variant->worker->name);
  const kpar_stats stats = runtime->stats; // they count the script's own kernels
  kpar_text record = {0};
  kpar_hash strings = make_record(launch, &record);
  bool packed =
      pack_shapes(launch, error) && kpar_index_add(runtime->settings[KPAR_SETTING_PACK_INTO], strings, &record, error);
  kpar_text_free(&record);
  runtime->stats = stats;
  return packed;
}

// Returns whether the pack lacks the launch's record. The message names the kernel.
static bool explain_miss(const kpar_first_launch *launch, const char *ending, kpar_error *error) {
  const char *pack = launch->variant->space->runtime->settings[KPAR_SETTING_PACK];
  kpar_text record = {0}, differences = {0};
  kpar_hash strings = make_record(launch, &record);
  bool lacks = !kpar_index_has(pack, strings, &record);
  if (lacks) kpar_index_compare(pack, strings, &record, &differences);
  kpar_error_set(error, "%.1000s%s%s", kpar_text_string(&differences), differences.length ? ": " : "", ending);
  kpar_plan_name_kernel(launch->variant->exact, error);
  kpar_text_free(&record);
  kpar_text_free(&differences);
  return lacks;
}

void kpar_packed_log_miss(const kpar_first_launch *launch) {
  const kpar_runtime *runtime = launch->variant->space->runtime;
  kpar_error miss;
  if (runtime->log && explain_miss(launch, "the pack does not list it", &miss))
    kpar_runtime_log(runtime, "%s", miss.message);
}

bool kpar_packed_stand_in(const kpar_first_launch *launch, kpar_error *error) {
  kpar_variant *variant = launch->variant;
  kpar_runtime *runtime = variant->space->runtime;
  if (error->located || atomic_load(&runtime->interrupted)) return false;
  kpar_error other;
  kpar_plan *general = make_form(launch, GENERAL, &variant->exact->shape, &other);
  if (general) variant->plan = general;
  if (general) variant->program = kpar_kernel_compile(variant->worker, general, &other);
  if (!variant->program || !kpar_plan_widen_arguments(general, launch->bindings)) {
    explain_miss(launch, error->message, error);
    return false;
  }
  kpar_error_set(&other, "the pack's general code runs, which is slower");
  kpar_plan_name_kernel(general, &other);
  kpar_runtime_log(runtime, "%s", other.message);
  return true;
}
