// Tables among the arguments. A field is read when some text names it, and is then an argument like any other.
#include "core/plan/planner.h"

kpar_name *kpar_field_name(kpar_planner *planner, const char *table, const char *key) {
  return kpar_name_for(planner, kpar_planner_format(planner, "%s.%s", table, key));
}

// The number keeps a.b_c and a_b.c apart.
static const char *spell(kpar_planner *planner, const kpar_name *field) {
  char *spelling = kpar_planner_format(planner, "kp_%d_%s", planner->plan->field_count, field->text);
  for (char *dot = strchr(spelling, '.'); dot; dot = strchr(dot, '.')) *dot = '_';
  return spelling;
}

static bool is_too_deep(const kpar_name *table) { return table->path && table->path->count > KPAR_MAX_TABLE_DEPTH; }

static const kpar_argument *read_field(kpar_planner *planner, kpar_name *name) {
  kpar_plan *plan = planner->plan;
  const kpar_arguments *arguments = &planner->request->arguments;
  if (arguments->count + plan->field_count == KPAR_MAX_ARGUMENTS)
    kpar_refuse(planner, plan->nest->root.site, "a launch may have at most %d arguments, with the fields that it names",
                KPAR_MAX_ARGUMENTS);
  kpar_argument *field = &arguments->items[arguments->count + plan->field_count++];
  arguments->read_field(arguments, name->path, false, field);
  field->name = name->text;
  name->spelling = spell(planner, name);
  name->signature = kpar_argument_signature(field);
  name->next_field = plan->fields;
  plan->fields = name;
  if (!kpar_name_is_given(name)) return NULL;
  name->binding = plan->given_count++;
  return planner->bindings->given[name->binding] = field;
}

const kpar_argument *kpar_given_field(kpar_planner *planner, kpar_name *name) {
  if (name->path) return kpar_name_is_given(name) ? kpar_bound(planner->bindings, name) : NULL;
  if (strlen(name->text) > (1 + KPAR_MAX_TABLE_DEPTH) * (size_t)(1 + KPAR_MAX_NAME))
    return NULL; // bounds the recursion
  const char *dot = strrchr(name->text, '.');
  kpar_name *table = kpar_name_for(planner, kpar_planner_format(planner, "%.*s", (int)(dot - name->text), name->text));
  const kpar_argument *given = kpar_given(planner, table);
  if (!given || given->kind != KPAR_ARGUMENT_TABLE || is_too_deep(table)) return NULL;
  name->path = KPAR_NEW(planner, kpar_field_path);
  *name->path = table->path ? *table->path : (kpar_field_path){{table->text}, 1};
  name->path->keys[name->path->count++] = dot + 1;
  return read_field(planner, name);
}

void kpar_refuse_table(kpar_planner *planner, const char *table, const kpar_c_token *at, const kpar_c_token *next) {
  kpar_c_unit *unit = &planner->unit;
  kpar_name *name = kpar_name_for(planner, table);
  if (next->mark != '.' || !next[1].name)
    kpar_c_refuse(unit, at,
                  "the argument '%s' is a table, which is no value in C: name a field, as in %s.x, or make a view of a "
                  "list with kp.from",
                  table, table);
  if (is_too_deep(name))
    kpar_c_refuse(unit, at, "tables nest at most %d deep, even if one holds itself, and '%s' is deeper",
                  KPAR_MAX_TABLE_DEPTH, table);
  kpar_c_refuse(unit, at, "the table '%s' has no field '%s'%s", table, next[1].name->text,
                kpar_given(planner, name)->has_metatable ? " of its own, and a launch does not ask its metatable" : "");
}
