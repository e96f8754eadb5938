// Puts a finding in the script's terms, and abandons the launch.
#include "backends/check/checker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Part of a message. What does not fit is cut.
typedef struct {
  char text[512];
} phrase;

KPAR_PRINTF(2, 3) static void add(phrase *to, const char *format, ...) {
  size_t length = strlen(to->text);
  va_list values;
  va_start(values, format);
  vsnprintf(to->text + length, sizeof to->text - length, format, values);
  va_end(values);
}

// Of several threads that fail, the first one reports.
static kpar_error *claim(void) {
  struct kpar_check_status *status = kpar_current_frame->status;
  if (atomic_exchange(&status->has_failed, true)) longjmp(kpar_current_frame->escape, 1);
  return status->error;
}

void kpar_abandon_with(const char *message) {
  kpar_error_set(claim(), "%s", message);
  longjmp(kpar_current_frame->escape, 1);
}

void kpar_report_assertion(int id) {
  if (!kpar_current_frame) kpar_cpu_abandon(id); // in a join between blocks
  kpar_plan_report_assertion(kpar_current_frame->status->plan, id, claim());
  longjmp(kpar_current_frame->escape, 1);
}

static const kpar_source *source_of(const kp_site *at) {
  const char *number = at ? strchr(at->kp_file, ' ') : NULL;
  long id = number ? strtol(number, NULL, 10) : 0;
  const kpar_source *source = kpar_current_frame->status->plan->sources;
  while (source && source->id != id) source = source->next;
  return source;
}

static phrase position_of(const kp_site *at) {
  const kpar_source *source = source_of(at);
  kpar_site site = source ? source->site : kpar_current_frame->status->plan->nest->root.site;
  if (source && source->is_file) site.line = (int)at->kp_line;
  bool is_exact = !source || source->is_file || kpar_site_find(&site, source->c.text, (int)at->kp_line);
  phrase position = {""};
  add(&position, "%s:%d", site.file, site.line);
  if (!is_exact && strchr(source->c.text, '\n')) add(&position, ", line %d of the string", (int)at->kp_line);
  return position;
}

static void add_indices(phrase *to, kpar_iteration iteration) {
  const kpar_loop *loop = iteration.loop;
  const kpar_step *step = loop->step;
  int64_t index[KPAR_MAX_INDICES];
  if (step->id == 0 && kpar_checking->plan->policy == KPAR_POLICY_GRID) return;
  for (int d = kpar_loop_rank(step) - 1; d >= 0; d--) {
    index[d] = loop->lo[d] + iteration.ordinal % (loop->hi[d] - loop->lo[d]);
    iteration.ordinal /= loop->hi[d] - loop->lo[d];
  }
  for (int d = 0; d < kpar_loop_rank(step) && step->kind != KPAR_STEP_CODE; d++) {
    const char *name = step->rank == 0           ? (step->id ? "team_rank" : "league_rank")
                       : step->node->is_internal ? "element"
                                                 : step->index[d]->name->text;
    add(to, "%s%s = %" PRId64, *to->text ? ", " : "", name, index[d]);
  }
}

// The indices of the running loops down to a depth, then those of an iteration there, if it has a loop.
static phrase iteration_at(int depth, kpar_iteration last) {
  phrase indices = {""}, whole = {""};
  for (const kpar_loop *loop = kpar_checking->loops; loop < kpar_checking->loops + depth; loop++)
    add_indices(&indices, (kpar_iteration){loop, loop->ordinal});
  if (last.loop) add_indices(&indices, last);
  add(&whole, *indices.text ? "iteration %s" : "the string outside the groups", indices.text);
  return whole;
}

static phrase this_iteration(void) { return iteration_at(kpar_checking->depth, (kpar_iteration){0}); }

KPAR_PRINTF(3, 4) _Noreturn static void fail(const kp_site *at, bool names_iteration, const char *format, ...) {
  const kpar_plan *plan = kpar_current_frame->status->plan;
  kpar_error *error = claim();
  va_list values;
  va_start(values, format);
  vsnprintf(error->message, sizeof error->message, format, values);
  va_end(values);
  if (names_iteration && kpar_checking && kpar_checking->depth > 0)
    kpar_error_set(error, "%s\n    in %s", error->message, this_iteration().text);
  kpar_plan_name_kernel(plan, error);
  if (source_of(at))
    kpar_source_blame(source_of(at), (int)at->kp_line, error);
  else
    kpar_site_blame(plan->nest->root.site, error);
  longjmp(kpar_current_frame->escape, 1);
}

void kpar_on_stray(const kp_site *at, const char *name, int rank, const long *indices_and_extents) {
  phrase indices = {""}, extents = {""};
  for (int d = 0; d < rank; d++) {
    add(&indices, "%s%ld", d ? ", " : "", *indices_and_extents++);
    add(&extents, "%s%ld", d ? ", " : "", *indices_and_extents++);
  }
  fail(at, true, "%s(%s) is out of bounds: '%s' has the extent%s%s%s", name, indices.text, name, rank > 1 ? "s {" : " ",
       extents.text, rank > 1 ? "}" : "");
}

void kpar_on_bad_index(const kp_site *at, const char *array_type, long index) {
  fail(at, true, "the index %ld is out of bounds in a C array of the type %s", index, array_type);
}

void kpar_report_stored_partial(const kp_site *at) {
  fail(at, true,
       "what the body stores depends on a reducer's partial result, which differs from space to space; "
       "a running total needs a scan");
}

void kpar_on_bad_division(const kp_site *at) { fail(at, true, "integer division by zero"); }

void kpar_on_bad_term(const kp_site *at, const char *sum, double term) {
  fail(at, true, "the integer sum '%s' would lose the fraction of %.15g: cast the term, or sum in f64", sum, term);
}

void kpar_on_disagree(const kp_site *at, int reduction, kp_disagreement how) {
  static const char *const joins[][2] = {{"kp.sum", "add to it"},
                                         {"kp.prod", "multiply it"},
                                         {"kp.min", "take its minimum with a value"},
                                         {"kp.max", "take its maximum with a value"},
                                         {"kp.land", "apply && to it"},
                                         {"kp.lor", "apply || to it"},
                                         {"kp.band", "apply & to it"},
                                         {"kp.bor", "apply | to it"},
                                         {"kp.minloc", "lower it"},
                                         {"kp.maxloc", "raise it"},
                                         {"kp.reducer", "do to it what 'join' would do with one more value"}};
  const kpar_reduction *found = kpar_checking->plan->reductions;
  while (found->id != reduction) found = found->next_in_plan;
  const char *name = found->reducer->fields[0].name, *const *join = joins[found->reducer->join];
  if (how == KP_NOT_COMMUTING)
    fail(at, true, "the 'join' of the reducer '%s' does not commute, as a reduction's must", name);
  if (how == KP_NOT_STRICT)
    fail(at, true, "under %s a tie goes to the lowest location, so compare with '%s' strictly", join[0], name);
  if (how == KP_UNLIKE_UPSWEEP)
    fail(at, true, "the scan's reducer '%s' must be updated alike whether or not 'final' is true", name);
  fail(at, true, "the body disagrees with the join of the reducer '%s': under %s it may only %s", name, join[0],
       join[1]);
}

static void shape_of(const kpar_symbol *array, kpar_view *shape) {
  int64_t stride = 1;
  *shape = array->kind == KPAR_SYMBOL_VIEW ? *kpar_bound(kpar_checking->job->bindings, array->name)->view
                                           : (kpar_view){.rank = array->rank};
  for (int d = array->rank - 1; d >= 0 && array->kind != KPAR_SYMBOL_VIEW; stride *= shape->extent[d--]) {
    shape->extent[d] =
        array->kind == KPAR_SYMBOL_PRIVATE ? array->fixed[0] : kpar_checking->slots[array->slot + 1 + d].i64;
    shape->stride[d] = stride;
  }
}

// The indices of the element that holds a byte, counted from the first element, or false if none does.
static bool name_element(phrase *to, const kpar_symbol *array, int64_t byte) {
  kpar_view shape;
  shape_of(array, &shape);
  int64_t size = (int64_t)kpar_type_size(array->type), index[KPAR_MAX_RANK] = {0};
  for (int d = 0; d < shape.rank; d++) byte -= kpar_min(shape.stride[d], 0) * (shape.extent[d] - 1) * size;
  for (int round = 0; round < shape.rank && byte >= 0; round++) {
    int widest = 0;
    for (int d = 0; d < shape.rank; d++)
      if (labs(shape.stride[d]) > labs(shape.stride[widest])) widest = d;
    int64_t stride = shape.stride[widest] * size, last = shape.extent[widest] - 1;
    if (stride == 0) break;
    int64_t steps = kpar_min(byte / labs(stride), last);
    byte -= steps * labs(stride);
    index[widest] = stride < 0 ? last - steps : steps;
    shape.stride[widest] = 0;
  }
  if (byte < 0 || byte >= size) return false;
  add(to, "%s", array->name->text);
  for (int d = 0; d < shape.rank; d++)
    add(to, "%s%" PRId64 "%s", d ? ", " : "(", index[d], d + 1 < shape.rank ? "" : ")");
  return true;
}

static phrase name_of(const kpar_region *region) {
  phrase name = {""};
  if (!region->symbol)
    add(&name, "the launch's reducers");
  else if (region->symbol->kind == KPAR_SYMBOL_RAW)
    add(&name, "%s_scratch(%d)", region->owner == KPAR_OWNER_TEAM ? "team" : "thread", region->level);
  else
    add(&name, "'%s'", region->symbol->name->text);
  return name;
}

// From the start of the region, or of this thread's part of it.
static int64_t byte_in_region(const kpar_checked_access *touch) {
  const kpar_region *region = touch->region;
  int64_t rank = region->owner == KPAR_OWNER_THREAD ? kpar_max(kpar_checking->rank, 0) : 0;
  return (int64_t)(touch->address - region->begin) - rank * (int64_t)region->share;
}

static bool name_in_view(phrase *to, uintptr_t address, const char *name) {
  for (const kpar_symbol *view = kpar_checking->plan->arguments; view; view = view->next)
    if (view->kind == KPAR_SYMBOL_VIEW && view->is_accessed && (!name || strcmp(name, view->name->text) == 0) &&
        name_element(to, view, (int64_t)(address - (uintptr_t)kpar_symbol_data(kpar_checking, view))))
      return true;
  return false;
}

// Views may overlap, so the element is named as the site names it.
static phrase element_of(const kpar_checked_access *touch, const kp_site *at) {
  const kpar_symbol *array = touch->region->symbol;
  phrase name = {""};
  bool is_named =
      array->kind == KPAR_SYMBOL_VIEW
          ? name_in_view(&name, touch->address, at ? at->kp_name : NULL) || name_in_view(&name, touch->address, NULL)
          : array->kind != KPAR_SYMBOL_RAW && name_element(&name, array, byte_in_region(touch));
  if (!is_named) add(&name, "byte %" PRId64 " of %s", byte_in_region(touch), name_of(touch->region).text);
  return name;
}

static const char *const verbs[] = {"reads", "atomically uses", "writes", "atomically updates"};

void kpar_report_race(const kpar_checked_access *touch, kp_use earlier_use, const kp_site *earlier_site,
                      kpar_iteration earlier) {
  bool is_over =
      earlier.loop->depth >= kpar_checking->depth || earlier.loop != &kpar_checking->loops[earlier.loop->depth];
  fail(touch->site, false, "race on %s%s\n    %s %s %s, at %s\n    %s %s %s, at %s",
       element_of(touch, touch->site).text, is_over ? ", which nothing waits for after nowait" : "",
       iteration_at(earlier.loop->depth, earlier).text, verbs[earlier_use], element_of(touch, earlier_site).text,
       position_of(earlier_site).text, this_iteration().text, verbs[touch->use], element_of(touch, touch->site).text,
       position_of(touch->site).text);
}

void kpar_report_copy(const kpar_checked_access *touch, kp_use copy_use, const kp_site *copy_site) {
  fail(touch->site, true, "this %s %s before the kp.wait for the asynchronous copy %s it, which starts at %s",
       verbs[touch->use], element_of(touch, touch->site).text, copy_use == KP_COPY_TO ? "to" : "from",
       position_of(copy_site).text);
}

#define ANALYSIS_FAULT "a fault in kparlua's analysis"

void kpar_report_unforeseen(const kpar_checked_access *touch) {
  fail(touch->site, true,
       "this %s %s, which no access record allows: " ANALYSIS_FAULT
       ", unless a pointer has left its array or writes what is read-only here",
       touch->use >= KP_COPY_FROM ? "copies" : verbs[touch->use], element_of(touch, touch->site).text);
}

void kpar_on_unrecorded(const kp_site *at, int location) {
  fail(at, true, "this reads '%s', which no access record allows: " ANALYSIS_FAULT,
       kpar_checking->plan->locations[location]->name->text);
}

void kpar_on_misrecorded(const kp_site *at, int location, long index, long recorded) {
  fail(at, true,
       "an index of '%s' is %ld, and its access record says %ld: " ANALYSIS_FAULT
       ", unless a signed integer has overflowed",
       kpar_checking->plan->locations[location]->name->text, index, recorded);
}

void kpar_report_unset(const kpar_checked_access *touch) {
  fail(touch->site, true, "this %s %s, which is uninitialised: %s", verbs[touch->use],
       element_of(touch, touch->site).text,
       touch->region->symbol->kind == KPAR_SYMBOL_PRIVATE ? "a private starts without a value in each thread"
                                                          : "scratch starts without values in each team");
}

void kpar_report_outside(const kpar_checked_access *touch) {
  const kpar_region *region = touch->region;
  fail(touch->site, true,
       "a pointer is out of bounds: this %s %zu byte%s at offset %" PRId64 " of %s, which has %zu bytes",
       verbs[touch->use], touch->bytes, touch->bytes == 1 ? "" : "s", byte_in_region(touch), name_of(region).text,
       (size_t)(region->owner == KPAR_OWNER_THREAD ? region->share : region->bytes));
}

void kpar_report_unguarded(const kpar_checked_access *touch) {
  fail(touch->site, true, "unguarded %s%s in a scan, whose body may run more than once: put it under 'if (final)'",
       touch->region ? "store to " : "printf", touch->region ? element_of(touch, touch->site).text : "");
}
