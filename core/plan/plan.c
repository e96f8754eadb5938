// Makes a plan: the launch's own names, then the header and the statements, then what needs the whole nest.
#include "core/plan/use.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

void kpar_planner_escape(kpar_planner *planner) { longjmp(planner->escape, 1); }

void *kpar_planner_alloc(kpar_planner *planner, size_t bytes) {
  void *memory = kpar_arena_alloc(&planner->plan->arena, bytes);
  if (memory) return memory;
  kpar_error_set(planner->error, "out of memory");
  kpar_planner_escape(planner);
}

char *kpar_planner_format(kpar_planner *planner, const char *format, ...) {
  va_list values;
  va_start(values, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
  va_end(values);
  char *text = kpar_planner_alloc(planner, size);
  va_start(values, format);
  vsnprintf(text, size, format, values);
  va_end(values);
  return text;
}

void kpar_refuse(kpar_planner *planner, kpar_site site, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(planner->error->message, sizeof planner->error->message, format, values);
  va_end(values);
  kpar_site_blame(site, planner->error);
  kpar_planner_escape(planner);
}

void kpar_refuse_in(kpar_planner *planner, const kpar_source *source, int line, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(planner->error->message, sizeof planner->error->message, format, values);
  va_end(values);
  kpar_source_blame(source, line, planner->error);
  kpar_planner_escape(planner);
}

kpar_source *kpar_source_add(kpar_planner *planner, const char *text, kpar_site site, bool is_file) {
  kpar_source *source = KPAR_NEW(planner, kpar_source);
  *source = (kpar_source){.c = {.text = text},
                          .next = planner->plan->sources,
                          .id = ++planner->source_count,
                          .site = site,
                          .is_file = is_file};
  planner->plan->sources = source;
  return source;
}

void kpar_source_blame(const kpar_source *source, int line, kpar_error *error) {
  if (source->is_file)
    kpar_site_blame((kpar_site){.file = source->site.file, .line = line, .on_disk = true}, error);
  else
    kpar_site_blame_string(source->site, source->c.text, line, error);
}

int kpar_assertion_add(kpar_planner *planner, const kpar_source *source, int line, const char *message) {
  kpar_assertion *assertion = KPAR_NEW(planner, kpar_assertion);
  *assertion = (kpar_assertion){planner->plan->assertions, ++planner->assertion_count, line, source, message};
  planner->plan->assertions = assertion;
  return assertion->id;
}

static void check_launch_kind(kpar_planner *planner) {
  const kpar_node *body = &planner->plan->nest->root;
  kpar_launch_kind kind = planner->plan->kind;
  if (kind != KPAR_LAUNCH_SCAN && body->scan_count > 0)
    kpar_refuse(planner, body->site, "a body with 'scan' needs kp.parallel_scan");
  if (kind != KPAR_LAUNCH_REDUCE && body->reducer_count > body->scan_count)
    kpar_refuse(planner, body->site, "a body with 'reduce' needs kp.parallel_reduce");
  if (kind == KPAR_LAUNCH_SCAN && planner->plan->policy != KPAR_POLICY_RANGE)
    kpar_refuse(planner, body->site, "kp.parallel_scan takes a range policy only");
}

static void name_indices(kpar_planner *planner, kpar_node *body) {
  static const char *const usual[] = {"i", "j", "k"};
  int rank = planner->plan->policy <= KPAR_POLICY_MDRANGE ? planner->plan->rank : 0;
  if (body->rank > 0 && rank == 0)
    kpar_refuse(planner, body->site, "'index' names the indices of a range or an mdrange; a team has league_rank");
  if (body->rank > 0 && body->rank != rank)
    kpar_refuse(planner, body->site, "'index' has %d names, but the policy has %d indices", body->rank, rank);
  if (body->rank == 0 && rank > KPAR_COUNT(usual))
    kpar_refuse(planner, body->site, "a policy with %d indices needs their names in the body's 'index'", rank);
  for (int d = body->rank; d < rank; d++) body->index[d] = usual[d];
  body->rank = rank;
}

static void give_default_reducer(kpar_planner *planner, kpar_node *body) {
  static const kpar_field acc = {"acc", "f64", NULL};
  static const kpar_reducer sum = {.join = KPAR_JOIN_SUM, .field_count = 1, .fields = &acc}, *const sums = &sum;
  if (planner->plan->kind == KPAR_LAUNCH_FOR || body->reducer_count > 0) return;
  body->reducers = &sums;
  body->reducer_count = 1;
  body->scan_count = planner->plan->kind == KPAR_LAUNCH_SCAN;
}

static kpar_context enter_launch(kpar_planner *planner, const kpar_node *body) {
  static const char *const figures[] = {"team_rank", "team_size", "vector_length", "league_rank", "league_size"};
  kpar_policy_kind policy = planner->plan->policy;
  int count = policy == KPAR_POLICY_TEAM ? 5 : policy == KPAR_POLICY_GRID ? 3 : 0;
  for (int f = 0; f < count; f++)
    kpar_declare(planner, KPAR_SYMBOL_VALUE, figures[f], body, 0)->type =
        strcmp(figures[f], "league_rank") ? KPAR_I64 : planner->plan->index_type;
  kpar_level level = policy == KPAR_POLICY_GRID ? kpar_grid_level(body, 0) : count ? KPAR_AT_TEAM : KPAR_AT_VECTOR;
  return (kpar_context){.level = level};
}

static void check_not_given(kpar_planner *planner, const kpar_symbol *own, const char *role) {
  if (kpar_given(planner, own->name))
    kpar_refuse(planner, own->node->site, "the argument '%s' has the name of the launch's %s", own->name->text, role);
}

static void plan_body(kpar_planner *planner) {
  kpar_plan *plan = planner->plan;
  kpar_node *body = KPAR_NEW(planner, kpar_node);
  *body = plan->nest->root;
  name_indices(planner, body);
  give_default_reducer(planner, body);
  kpar_context inside = enter_launch(planner, body);
  plan->root = (kpar_step){.kind = KPAR_STEP_BLOCK, .level = inside.level, .node = body};
  kpar_plan_loop_body(planner, &plan->root, body, inside);
  for (int d = 0; d < body->rank; d++) check_not_given(planner, plan->root.index[d], "index");
  for (kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next) {
    reduction->is_outermost = true;
    plan->result_count += reduction->field_count;
    for (int f = 0; f < reduction->field_count; f++) check_not_given(planner, reduction->fields[f].partial, "reducer");
  }
  if (plan->result_count > KPAR_MAX_RESULTS)
    kpar_refuse(planner, body->site, "a launch may have at most %d results", KPAR_MAX_RESULTS);
}

static int take_slots(kpar_plan *plan, int count) { return (plan->slot_count += count) - count; }

static void assign_slots(kpar_planner *planner) {
  kpar_plan *plan = planner->plan;
  take_slots(plan, KPAR_DIMENSION_SLOTS * plan->rank);
  for (kpar_symbol *argument = plan->arguments; argument; argument = argument->next)
    if (argument->kind <= KPAR_SYMBOL_SCALAR)
      argument->slot = take_slots(plan, argument->rank ? 1 + 2 * argument->rank : kpar_type_slots(argument->type));
  for (kpar_symbol *storage = plan->storage; storage; storage = storage->next)
    if (storage->kind == KPAR_SYMBOL_SCRATCH) storage->slot = take_slots(plan, 1 + storage->rank);
  if (plan->raw) plan->raw->slot = take_slots(plan, KPAR_RAW_REGIONS * KPAR_RAW_SLOTS);
  for (kpar_step *loop = plan->mapped; loop; loop = loop->next_mapped)
    loop->slot = loop->from->uses || loop->to->uses ? take_slots(plan, 2) : -1;
  int max = KPAR_MAX_SLOTS - KPAR_BACKEND_SLOTS - plan->result_count;
  if (plan->slot_count > max)
    kpar_refuse(planner, plan->nest->root.site,
                "too many arguments: they take %d slots, and the most is %d (a scalar takes 1, a view 1 + 2 * rank)",
                plan->slot_count, max);
}

static void make(kpar_planner *planner) {
  kpar_plan *plan = planner->plan;
  kpar_names_rehash(planner, 64);
  check_launch_kind(planner);
  kpar_plan_header(planner);
  plan_body(planner);
  if (planner->escaped) kpar_note_escapes_in_loops(planner, &plan->root, false);
  kpar_check_updates(planner);
  kpar_protect_own_names(planner);
  plan->has_opaque = planner->unit.has_opaque;
  plan->entity_count = planner->unit.entity_count;
  kpar_find_access_pattern(plan);
  for (kpar_symbol *view = plan->arguments; view; view = view->next)
    view->overlaps = kpar_view_overlaps_others(plan, planner->bindings, view);
  plan->column_major = plan->policy == KPAR_POLICY_MDRANGE && kpar_prefers_column_major(plan);
  kpar_plan_barriers(planner);
  assign_slots(planner);
}

static bool try_make(kpar_planner *planner, const char *falsification) {
  if (setjmp(planner->escape)) return false;
  make(planner);
  if (falsification && planner->plan->check == KPAR_CHECK_ALL) kpar_falsify_records(planner, falsification);
  return true;
}

kpar_plan *kpar_plan_make(const kpar_space *space, const kpar_request *request, kpar_bindings *bindings,
                          kpar_error *error) {
  const kpar_policy *policy = request->policy;
  kpar_plan *plan = calloc(1, sizeof *plan);
  if (!plan) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  plan->nest = request->nest;
  plan->kind = request->kind;
  plan->check = request->check;
  plan->is_for_gpu = space->backend->memory && !request->check;
  plan->policy = policy->kind;
  plan->index_type = policy->index_type;
  plan->has_small_bounds = kpar_policy_is_small(policy);
  plan->rank = policy->kind == KPAR_POLICY_GRID ? 3 : policy->rank;
  plan->axes = request->nest->root.axes_within;
  kpar_planner planner = {.unit = {.host = &kpar_environment, .arena = &plan->arena},
                          .space = space,
                          .request = request,
                          .plan = plan,
                          .bindings = bindings,
                          .error = error,
                          .last_name = &plan->names,
                          .last_argument = &plan->arguments,
                          .last_storage = &plan->storage,
                          .last_reduction = &plan->reductions};
  fenv_t hosts; // folding constants must neither trap nor round the host's way
  fegetenv(&hosts);
  fesetenv(FE_DFL_ENV);
  bool is_made = try_make(&planner, space->runtime->settings[KPAR_SETTING_TEST_RECORDS]);
  fesetenv(&hosts);
  if (is_made) return plan;
  kpar_plan_free(plan);
  return NULL;
}

void kpar_plan_free(kpar_plan *plan) {
  kpar_arena_free(&plan->arena);
  free(plan);
}
