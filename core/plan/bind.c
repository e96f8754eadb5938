// Tells whether a plan serves a launch. This runs on every launch: it neither allocates nor hashes.
#include "core/plan/plan.h"

static bool is_same_name(const char *a, const char *b) {
  if (a == b) return true;
  while (*a && *a == *b) a++, b++; // names are too short to pay for a call
  return *a == *b;
}

static const kpar_name *free_name(const kpar_plan *plan, const kpar_argument *argument) {
  const kpar_name *name = plan->buckets[argument->key & plan->bucket_mask];
  while (name && (name->key != argument->key || !is_same_name(name->text, argument->name))) name = name->next_in_bucket;
  return name && name->is_free ? name : NULL;
}

static inline bool suits(const kpar_name *name, const kpar_argument *argument) {
  return kpar_argument_form(argument) == name->signature.form &&
         (argument->kind != KPAR_ARGUMENT_CONSTANT ||
          memcmp(argument->value.words, name->signature.constant, sizeof name->signature.constant) == 0);
}

// Returns how many are there, or -1 if one is not as planned.
static int bind_fields(const kpar_plan *plan, const kpar_arguments *arguments, kpar_bindings *bindings) {
  if (arguments->count + plan->field_count > KPAR_MAX_ARGUMENTS) return -1;
  int found = 0;
  kpar_argument *field = arguments->items + arguments->count;
  for (const kpar_name *name = plan->fields; name; name = name->next_field, field++) {
    arguments->read_field(arguments, name->path, true, field);
    field->name = name->text;
    if (!suits(name, field)) return -1;
    if (!kpar_name_is_given(name)) continue;
    bindings->given[name->binding] = field;
    found++;
  }
  return found;
}

static bool bind_names(const kpar_plan *plan, const kpar_arguments *arguments, kpar_bindings *bindings) {
  int found = 0;
  for (const kpar_argument *each = arguments->items; each < arguments->items + arguments->count; each++) {
    const kpar_name *name = free_name(plan, each);
    if (!name) continue;
    if (!suits(name, each)) return false;
    bindings->given[name->binding] = each;
    found++;
  }
  return found + (plan->fields ? bind_fields(plan, arguments, bindings) : 0) == plan->given_count;
}

static bool is_accessed_view(const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_VIEW && symbol->is_accessed;
}

bool kpar_view_overlaps_others(const kpar_plan *plan, const kpar_bindings *bindings, const kpar_symbol *view) {
  if (!is_accessed_view(view)) return false;
  const kpar_argument *own = kpar_bound(bindings, view->name);
  for (const kpar_symbol *other = plan->arguments; other; other = other->next) {
    if (other == view || !is_accessed_view(other) || !(view->is_written || other->is_written)) continue;
    const kpar_argument *theirs = kpar_bound(bindings, other->name);
    if (own->begin < theirs->end && theirs->begin < own->end) return true;
  }
  return false;
}

// Every overlap involves a written view, so the others need a look only if one of those overlaps.
static bool overlaps_as_planned(const kpar_plan *plan, const kpar_bindings *bindings) {
  bool any = false;
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->is_written && view->overlaps != kpar_view_overlaps_others(plan, bindings, view)) return false;
    any |= view->overlaps;
  }
  for (const kpar_symbol *view = plan->arguments; view && any; view = view->next)
    if (!view->is_written && view->overlaps != kpar_view_overlaps_others(plan, bindings, view)) return false;
  return true;
}

bool kpar_plan_bind(const kpar_plan *plan, const kpar_request *request, kpar_bindings *bindings) {
  const kpar_policy *policy = request->policy;
  if (plan->kind != request->kind || plan->check != request->check || plan->policy != policy->kind ||
      plan->index_type != policy->index_type || (policy->kind == KPAR_POLICY_MDRANGE && plan->rank != policy->rank) ||
      plan->has_small_bounds != kpar_policy_is_small(policy) || !bind_names(plan, &request->arguments, bindings))
    return false;
  return overlaps_as_planned(plan, bindings);
}
