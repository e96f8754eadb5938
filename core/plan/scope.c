// What names mean: the declarations in force, and behind them the launch's arguments.
#include "core/plan/planner.h"

static void add_to_bucket(kpar_plan *plan, kpar_name *name) {
  kpar_name **bucket = &plan->buckets[name->key & plan->bucket_mask];
  name->next_in_bucket = *bucket;
  *bucket = name;
}

void kpar_names_rehash(kpar_planner *planner, uint32_t bucket_count) {
  kpar_plan *plan = planner->plan;
  plan->buckets = KPAR_NEW_ARRAY(planner, kpar_name *, bucket_count);
  plan->bucket_mask = bucket_count - 1;
  for (kpar_name *name = plan->names; name; name = name->next) add_to_bucket(plan, name);
}

kpar_name *kpar_name_find(const kpar_plan *plan, const char *text) {
  uint32_t key = kpar_name_key(text, strlen(text));
  kpar_name *name = plan->buckets[key & plan->bucket_mask];
  while (name && (name->key != key || strcmp(name->text, text) != 0)) name = name->next_in_bucket;
  return name;
}

kpar_name *kpar_name_for(kpar_planner *planner, const char *text) {
  kpar_name *name = kpar_name_find(planner->plan, text);
  if (name) return name;
  name = KPAR_NEW(planner, kpar_name);
  *name = (kpar_name){.text = kpar_planner_format(planner, "%s", text), .key = kpar_name_key(text, strlen(text))};
  name->spelling = name->text;
  add_to_bucket(planner->plan, name);
  KPAR_APPEND(planner->last_name, name);
  if (++planner->name_count > planner->plan->bucket_mask) kpar_names_rehash(planner, 4 * planner->name_count);
  return name;
}

static void note_hidden_macro(kpar_planner *planner, kpar_name *name) {
  name->is_macro |= kpar_c_name_of(&planner->unit, name->text, strlen(name->text))->macro != NULL;
}

kpar_symbol *kpar_declare(kpar_planner *planner, kpar_symbol_kind kind, const char *name, const kpar_node *node,
                          int depth) {
  kpar_symbol *symbol = KPAR_NEW(planner, kpar_symbol);
  *symbol = (kpar_symbol){.kind = kind,
                          .name = kpar_name_for(planner, name),
                          .tag = kpar_planner_format(planner, "%d_%s", ++planner->ids, name),
                          .node = node,
                          .previous = planner->scope,
                          .location = -1,
                          .depth = depth};
  symbol->id = planner->ids;
  note_hidden_macro(planner, symbol->name);
  symbol->hidden = symbol->name->symbol;
  return planner->scope = symbol->name->symbol = symbol;
}

void kpar_assign_location(kpar_planner *planner, kpar_symbol *symbol) {
  kpar_plan *plan = planner->plan;
  if (plan->location_count == KPAR_MAX_LOCATIONS)
    kpar_refuse(planner, symbol->node->site, "a nest may have at most %d views, variables, scratch arrays and reducers",
                KPAR_MAX_LOCATIONS);
  symbol->location = plan->location_count++;
  plan->locations[symbol->location] = symbol;
}

void kpar_close_scope(kpar_planner *planner, const kpar_symbol *scope) {
  for (; planner->scope != scope; planner->scope = planner->scope->previous)
    planner->scope->name->symbol = planner->scope->hidden;
}

const kpar_argument *kpar_given(kpar_planner *planner, kpar_name *name) {
  if (strchr(name->text, '.')) return kpar_given_field(planner, name);
  if (name->is_free) return kpar_name_is_given(name) ? kpar_bound(planner->bindings, name) : NULL;
  name->is_free = true;
  const kpar_arguments *arguments = &planner->request->arguments;
  for (const kpar_argument *each = arguments->items; each < arguments->items + arguments->count; each++) {
    if (each->key != name->key || strcmp(each->name, name->text) != 0) continue;
    name->binding = planner->plan->given_count++;
    name->signature = kpar_argument_signature(each);
    return planner->bindings->given[name->binding] = each;
  }
  return NULL;
}

static kpar_symbol_kind kind_of(kpar_planner *planner, const kpar_argument *given) {
  kpar_site site = planner->plan->nest->root.site;
  if (!strchr(given->name, '.') && kpar_name_is_reserved(given->name))
    kpar_refuse(planner, site, "the argument name '%s' is reserved; choose another", given->name);
  switch (given->kind) {
  case KPAR_ARGUMENT_VIEW: return KPAR_SYMBOL_VIEW;
  case KPAR_ARGUMENT_SCALAR: return KPAR_SYMBOL_SCALAR;
  case KPAR_ARGUMENT_CONSTANT: return KPAR_SYMBOL_CONSTANT;
  case KPAR_ARGUMENT_TYPE: return KPAR_SYMBOL_TYPE;
  case KPAR_ARGUMENT_TABLE: kpar_refuse(planner, site, "the argument '%s' is a table; name a field of it", given->name);
  default:
    kpar_refuse(planner, site, "the argument '%s' is a %s; pass a view, a number, a boolean, kp.const or kp.type",
                given->name, given->other);
  }
}

static kpar_symbol *add_argument(kpar_planner *planner, kpar_name *name) {
  const kpar_argument *given = kpar_bound(planner->bindings, name);
  kpar_symbol *symbol = KPAR_NEW(planner, kpar_symbol);
  *symbol = (kpar_symbol){.kind = kind_of(planner, given),
                          .name = name,
                          .tag = name->spelling,
                          .node = &planner->plan->nest->root,
                          .type = given->type,
                          .location = -1};
  if (symbol->kind == KPAR_SYMBOL_CONSTANT) symbol->value = given->value.slots[0];
  if (symbol->kind == KPAR_SYMBOL_VIEW) {
    symbol->rank = given->view->rank;
    symbol->unit = kpar_unit_dimension(given->view);
    symbol->readonly = given->view->readonly;
    kpar_assign_location(planner, symbol);
  }
  note_hidden_macro(planner, name);
  KPAR_APPEND(planner->last_argument, symbol);
  return name->argument = symbol;
}

kpar_symbol *kpar_lookup(kpar_planner *planner, kpar_name *name, bool at_file_scope) {
  // Naming one of the team's figures must not quietly ignore an argument that is called the same.
  bool is_declared = name->symbol && !at_file_scope;
  if (is_declared && (!kpar_name_is_reserved(name->text) || strncmp(name->text, "kp_", 3) == 0)) return name->symbol;
  const kpar_argument *given = kpar_given(planner, name);
  if (!given) return is_declared ? name->symbol : NULL;
  if (at_file_scope && given->kind != KPAR_ARGUMENT_CONSTANT && given->kind != KPAR_ARGUMENT_TYPE) return NULL;
  return name->argument ? name->argument : add_argument(planner, name);
}

kpar_type kpar_resolve_type(kpar_planner *planner, const char *type, kpar_site site) {
  kpar_type resolved;
  bool is_built_in = kpar_type_parse(type, &resolved);
  if (is_built_in && kpar_name_is_reserved(type)) return resolved;
  const kpar_argument *given = kpar_given(planner, kpar_name_for(planner, type));
  if (given && given->kind == KPAR_ARGUMENT_TYPE) return given->type;
  if (is_built_in) return resolved;
  kpar_refuse(
      planner, site,
      "unknown type '%s' (the types are i8 to u64, f16, bf16, f32, f64, c64, c128, bool and arguments made by kp.type)",
      type);
}

bool kpar_name_check(const char *name, kpar_error *error) {
  size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  if (length == 0 || name[length] || (name[0] >= '0' && name[0] <= '9'))
    return kpar_fail(error, "'%.*s' is not a C name", KPAR_MAX_NAME, name);
  if (length > KPAR_MAX_NAME) return kpar_fail(error, "a name may have at most %d characters", KPAR_MAX_NAME);
  return !kpar_name_is_reserved(name) || kpar_fail(error, "the name '%s' is reserved; choose another", name);
}
