#include "core/plan/record.h"

#include <inttypes.h>

static int line_length(const char *text) { return (int)strcspn(text, "\r\n"); }

static void add_title(const kpar_nest *nest, kpar_text *record) {
  kpar_text_puts(record, "kernel ");
  if (nest->name) kpar_text_printf(record, "'%.*s' ", line_length(nest->name), nest->name);
  const kpar_site *site = &nest->root.site;
  kpar_text_printf(record, "at %.*s:%d\n", line_length(site->file), site->file, site->line);
}

static void add_figure(kpar_text *record, const char *what, int figure) {
  if (figure) kpar_text_printf(record, "%s: %d\n", what, figure);
  if (!figure) kpar_text_printf(record, "%s: automatic\n", what);
}

static void add_policy(const kpar_plan *plan, const kpar_policy *policy, kpar_text *record) {
  static const char *const launches[] = {"for", "reduce", "scan"};
  static const char *const policies[] = {"range", "mdrange", "team", "grid"};
  const int *size = plan->shape.size;
  kpar_text_printf(record, "the launch: parallel_%s\nthe policy: %s", launches[plan->kind], policies[plan->policy]);
  if (plan->policy == KPAR_POLICY_MDRANGE) kpar_text_printf(record, " of rank %d", plan->rank);
  if (plan->index_type != KPAR_I64) kpar_text_printf(record, " over %s", kpar_type_name(plan->index_type));
  kpar_text_puts(record, "\n");
  if (plan->policy == KPAR_POLICY_GRID)
    kpar_text_printf(record, "the group's size: %d x %d x %d\n", size[0], size[1], size[2]);
  if (plan->policy != KPAR_POLICY_TEAM) return;
  add_figure(record, "team_size", policy->team_size);
  add_figure(record, "vector_length", policy->vector_length);
}

static void add_constant(const kpar_argument *given, kpar_text *record) {
  kpar_text_printf(record, "the %s constant ", kpar_type_name(given->type));
  if (kpar_type_is_complex(given->type))
    kpar_text_printf(record, "with the bits %" PRIx64 " %" PRIx64, given->value.words[0], given->value.words[1]);
  else if (kpar_type_is_float(given->type))
    kpar_text_printf(record, "%.17g", kpar_element_float(given->type, &given->value));
  else
    kpar_text_printf(record, "%" PRId64, kpar_element_integer(given->type, &given->value));
}

static void add_argument(const kpar_name *name, const kpar_argument *given, kpar_text *record) {
  if (given->kind >= KPAR_ARGUMENT_TABLE) return;
  kpar_text_printf(record, "the argument '%s': ", name->text);
  if (given->kind == KPAR_ARGUMENT_VIEW)
    kpar_text_printf(record, "a %sview of %s and rank %d", given->view->readonly ? "read-only " : "",
                     kpar_type_name(given->type), given->view->rank);
  else if (given->kind == KPAR_ARGUMENT_CONSTANT)
    add_constant(given, record);
  else
    kpar_text_printf(record, "%s%s", given->kind == KPAR_ARGUMENT_TYPE ? "the type " : "", kpar_type_name(given->type));
  kpar_text_puts(record, "\n");
}

kpar_hash kpar_plan_record(const kpar_plan *plan, const kpar_policy *policy, const kpar_space *space,
                           const kpar_bindings *bindings, kpar_text *record) {
  static const char *const checks[] = {"none", "bounds", "all"};
  add_title(plan->nest, record);
  kpar_text_printf(record, "the space: a %s\n", space->backend->memory ? "GPU" : "CPU");
  add_policy(plan, policy, record);
  if (plan->check) kpar_text_printf(record, "checking: %s\n", checks[plan->check]);
  if (plan->names_files) kpar_text_puts(record, "debug info: on\n");
  if (plan->numerics.fuses) kpar_text_printf(record, "%s: on\n", plan->numerics.fast_math ? "fast_math" : "fma");
  for (const kpar_name *name = plan->names; name; name = name->next)
    if (kpar_name_is_given(name)) add_argument(name, kpar_bound(bindings, name), record);
  kpar_hash strings = {0};
  for (const kpar_source *source = plan->sources; source; source = source->next)
    if (!source->is_internal) kpar_hash_add_string(&strings, source->c.text);
  return strings;
}
