// What the front end asks of a nest: the meaning of the names that the C does not declare.
#include "core/plan/planner.h"

#include <fnmatch.h>
#include <inttypes.h>

static kpar_planner *planner_of(kpar_c_unit *unit) { return (kpar_planner *)unit; }

static void refuse(kpar_c_unit *unit, const kpar_c_source *source, int line, const char *message) {
  if (source) kpar_refuse_in(planner_of(unit), kpar_source_of(source), line, "%s", message);
  kpar_error_set(planner_of(unit)->error, "%s", message);
  kpar_planner_escape(planner_of(unit));
}

static kpar_c_entity *new_entity(kpar_planner *planner, const kpar_name *name, kpar_c_entity fields) {
  kpar_c_entity *entity = kpar_c_new_entity(&planner->unit, fields);
  entity->name = kpar_c_name_of(&planner->unit, name->text, strlen(name->text));
  entity->is_hosts = true;
  if (!entity->type) entity->type = kpar_c_basic(KPAR_C_VOID);
  return entity;
}

kpar_c_value kpar_constant_value(const kpar_symbol *constant) {
  kpar_type type = constant->type;
  if (kpar_type_is_float(type)) return (kpar_c_value){.real = kpar_element_float(type, &constant->value)};
  return (kpar_c_value){.integer = kpar_element_integer(type, &constant->value)};
}

static kpar_c_entity array_entity(kpar_c_unit *unit, const kpar_symbol *array, const kpar_c_type *element) {
  kpar_c_entity entity = {KPAR_C_ENTITY_ARRAY, .rank = array->rank};
  if (array->kind == KPAR_SYMBOL_VIEW || array->kind == KPAR_SYMBOL_SCRATCH)
    entity.type = kpar_view_type_of(unit, array->type, array->rank);
  else
    entity.type = kpar_c_derive(unit, (kpar_c_type){KPAR_C_ARRAY, .base = element, .length = -1});
  return entity;
}

static kpar_c_entity describe(kpar_c_unit *unit, const kpar_symbol *symbol) {
  const kpar_c_node *value = symbol->value_tree;
  const kpar_c_type *type = value ? kpar_c_loaded(kpar_c_decayed(unit, value->type)) : kpar_c_type_of(symbol->type);
  if (symbol->kind == KPAR_SYMBOL_TYPE) return (kpar_c_entity){KPAR_C_ENTITY_TYPE, .type = type};
  // As a literal, a narrow constant is an int.
  if (symbol->kind == KPAR_SYMBOL_CONSTANT)
    return (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, kpar_c_promoted(type), .has_value = !kpar_c_is_complex(type),
                           .value = kpar_constant_value(symbol)};
  if (symbol->kind == KPAR_SYMBOL_SCALAR || symbol->kind == KPAR_SYMBOL_VALUE)
    type = kpar_c_qualified(unit, type, KPAR_C_CONST);
  if (symbol->rank > 0) return array_entity(unit, symbol, type);
  kpar_c_entity entity = {KPAR_C_ENTITY_VARIABLE, type, .has_value = value && value->is_constant};
  if (entity.has_value) entity.value = value->value;
  entity.is_estimate = value && value->is_estimate;
  return entity;
}

kpar_c_entity *kpar_entity_of(kpar_planner *planner, kpar_symbol *symbol) {
  if (symbol->entity) return symbol->entity;
  symbol->entity = new_entity(planner, symbol->name, describe(&planner->unit, symbol));
  symbol->entity->note = symbol;
  return symbol->entity;
}

static void open_raw_scratch(kpar_planner *planner, const kpar_c_token *token) {
  kpar_plan *plan = planner->plan;
  if (plan->policy != KPAR_POLICY_TEAM || planner->at_file_scope)
    kpar_c_refuse(&planner->unit, token, "'%s' exists only in the strings of a kp.team launch", token->name->text);
  plan->uses_manager_slots |= strstr(token->name->text, "slot") != NULL;
  if (plan->raw) return;
  plan->raw = KPAR_NEW(planner, kpar_symbol);
  *plan->raw = (kpar_symbol){.kind = KPAR_SYMBOL_RAW, .node = &plan->nest->root, .is_written = true};
  kpar_assign_location(planner, plan->raw);
}

// The names that the preludes and the generators define under their own spelling.
static kpar_c_entity native_entity(kpar_c_unit *unit, const char *name, bool is_internal) {
  const kpar_c_type *type = kpar_builtin_type(unit, name), *i64 = kpar_c_type_of(KPAR_I64);
  if (type) return (kpar_c_entity){KPAR_C_ENTITY_TYPE, .type = type};
  if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0)
    return (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, kpar_c_basic(KPAR_C_INT), .has_value = true,
                           .value = {*name == 't'}};
  if (strcmp(name, "I") == 0 || strcmp(name, "_Complex_I") == 0)
    return (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, .type = kpar_c_basic(KPAR_C_COMPLEX_FLOAT)};
  if (strcmp(name, "NULL") == 0)
    return (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, .type = kpar_c_pointer_to(unit, kpar_c_basic(KPAR_C_VOID))};
  if (is_internal && (strcmp(name, "kp_phase") == 0 || fnmatch("kp_length_*", name, 0) == 0))
    return (kpar_c_entity){KPAR_C_ENTITY_VARIABLE, .type = i64};
  return (kpar_c_entity){.kind = KPAR_C_ENTITY_UNKNOWN};
}

static const kpar_constant *find_constant(kpar_planner *planner, kpar_name *name) {
  kpar_look_up_definition(planner, name);
  return name->hosts_number ? name->hosts_number : kpar_constant_find(name->text);
}

static kpar_c_entity hosts_entity(kpar_planner *planner, const kpar_name *name, const kpar_c_token *token) {
  if (planner->space->backend->memory)
    kpar_c_refuse(&planner->unit, token,
                  "a GPU cannot use the host's %s '%s': launch this body on \"cpu\", not on \"%s\"",
                  name->hosts_type->kind == KPAR_C_FUNCTION ? "function" : "pointer", name->text, planner->space->name);
  return (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, name->hosts_type, .is_static = true};
}

static kpar_c_entity *builtin_entity(kpar_planner *planner, kpar_name *name, const kpar_c_token *token) {
  kpar_builtin builtin;
  kpar_c_entity fields = {.kind = KPAR_C_ENTITY_BUILTIN};
  if (kpar_builtin_find(name->text, &builtin)) {
    name->builtin = fields.note = memcpy(KPAR_NEW(planner, kpar_builtin), &builtin, sizeof builtin);
  } else if ((name->constant = find_constant(planner, name))) {
    fields = (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, kpar_c_basic(name->constant->type), .has_value = true,
                             .value = name->constant->value};
  } else if (name->hosts_type) {
    fields = hosts_entity(planner, name, token);
  } else {
    fields = native_entity(&planner->unit, name->text, kpar_source_of(token->source)->is_internal);
  }
  return fields.kind == KPAR_C_ENTITY_UNKNOWN ? NULL : new_entity(planner, name, fields);
}

static void check_not_misplaced(kpar_planner *planner, const kpar_c_token *token) {
  static const char *const figures[] = {"league_rank", "league_size", "team_rank", "team_size", "vector_length"};
  if (kpar_c_token_is(token, "final") && !planner->at_file_scope)
    kpar_c_refuse(&planner->unit, token, "'final' exists only inside a scan");
  for (int f = 0; f < KPAR_COUNT(figures); f++)
    if (kpar_c_token_is(token, figures[f]))
      kpar_c_refuse(&planner->unit, token, "'%s' exists only in the strings of a kp.team launch", figures[f]);
}

// It has no symbol, and is known by its name.
static kpar_c_entity *table_entity(kpar_planner *planner, const kpar_name *name) {
  return new_entity(planner, name, (kpar_c_entity){.kind = KPAR_C_ENTITY_TABLE});
}

// At file scope a table hides nothing.
static bool names_table(kpar_planner *planner, kpar_name *name, const kpar_c_token *token, bool is_global) {
  if (planner->at_file_scope ? is_global || token[1].mark != '.' : name->symbol != NULL) return false;
  const kpar_argument *given = kpar_given(planner, name);
  return given && given->kind == KPAR_ARGUMENT_TABLE && !kpar_name_is_reserved(name->text);
}

// A header or a string may well declare what the host has defined. In a block that also hides a name of the script's.
static bool declares_hosts(kpar_planner *planner, const kpar_c_entity *declared) {
  if (!declared || !declared->is_external) return false;
  kpar_name *name = kpar_name_for(planner, declared->name->text);
  kpar_look_up_definition(planner, name);
  if (!name->hosts_number && !name->hosts_type) return false;
  if (!declared->is_global && (name->symbol || kpar_given(planner, name))) return false;
  return name->is_declared_hosts = true;
}

// The header's own names come first in the header, and after the script's in a string.
static kpar_c_entity *resolve(kpar_c_unit *unit, const kpar_c_token *token, kpar_c_entity *global) {
  kpar_planner *planner = planner_of(unit);
  if (declares_hosts(planner, global)) global = NULL;
  if (global && (planner->in_header || !global->is_global)) return global;
  kpar_name *name = kpar_name_for(planner, token->name->text);
  if (names_table(planner, name, token, global != NULL)) return table_entity(planner, name);
  kpar_symbol *symbol = kpar_lookup(planner, name, planner->at_file_scope);
  name->in_header |= global != NULL;
  if (symbol) return kpar_entity_of(planner, symbol);
  if (global) return global;
  check_not_misplaced(planner, token);
  if (!name->entity) name->entity = builtin_entity(planner, name, token);
  if (name->builtin && name->builtin->kind == KPAR_BUILTIN_SCRATCH) open_raw_scratch(planner, token);
  // Unless it is called, it is a system header's function, or a name whose declaration was not understood.
  return name->builtin && name->builtin->kind == KPAR_BUILTIN_COMPLEX && token[1].mark != '(' ? NULL : name->entity;
}

static kpar_c_entity *resolve_field(kpar_c_unit *unit, const kpar_c_entity *table, const kpar_c_token *field) {
  kpar_planner *planner = planner_of(unit);
  kpar_name *name = kpar_field_name(planner, table->name->text, field->name->text);
  const kpar_argument *given = kpar_given(planner, name);
  if (!given) return NULL;
  if (given->kind == KPAR_ARGUMENT_TABLE) return table_entity(planner, name);
  if (given->kind == KPAR_ARGUMENT_OTHER)
    kpar_c_refuse(unit, field, "the argument '%s' is a %s; pass a view, a number, a boolean, kp.const or kp.type",
                  name->text, given->other);
  kpar_symbol *symbol = kpar_lookup(planner, name, planner->at_file_scope);
  if (symbol) return kpar_entity_of(planner, symbol);
  kpar_c_refuse(unit, field,
                "a header's functions and a custom reducer see only the constants and types among the arguments, and "
                "'%s' is neither",
                name->text);
}

static bool hides_macro(kpar_c_unit *unit, const kpar_c_name *macro) {
  kpar_planner *planner = planner_of(unit);
  if (planner->at_file_scope) return false;
  kpar_name *name = kpar_name_for(planner, macro->text);
  const kpar_argument *given = name->symbol ? NULL : kpar_given(planner, name);
  return name->symbol || (given && given->kind != KPAR_ARGUMENT_CONSTANT && given->kind < KPAR_ARGUMENT_TABLE);
}

static const char *integer_text(kpar_planner *planner, const kpar_c_entity *constant) {
  if (!constant->has_value || !kpar_c_is_integer(constant->type)) return NULL;
  int64_t value = constant->value.integer;
  if (value < 0 && kpar_c_is_signed(constant->type))
    return kpar_planner_format(planner, "(%" PRId64 " - 1)", value + 1);
  return kpar_planner_format(planner, "%" PRIu64 "%s", (uint64_t)value, kpar_c_is_signed(constant->type) ? "" : "U");
}

static bool is_in(const char *names, const char *name) {
  const char *found = strstr(names, name);
  while (found && (found[-1] != ' ' || found[strlen(name)] != ' ')) found = strstr(found + 1, name);
  return found;
}

// What a header may ask in order to tell C from CUDA, or one system from another.
static kpar_c_definedness compilers_macro(bool is_gpu, const char *name, const char **text) {
  static const char never[] = " _MSC_VER _WIN32 _WIN64 __HIPCC__ __HIP_DEVICE_COMPILE__ __OPENCL_VERSION__ __APPLE__ ";
  static const char on_gpu[] = " __cplusplus __CUDACC__ __CUDACC_RTC__ __CUDA_ARCH__ ";
  if (is_in(" KPAR_CPU KPAR_GPU ", name)) {
    *text = is_in(" KPAR_GPU ", name) == is_gpu ? "1" : NULL;
    return *text ? KPAR_C_DEFINED : KPAR_C_UNDEFINED;
  }
  if (is_in(on_gpu, name)) return is_gpu ? KPAR_C_DEFINED : KPAR_C_UNDEFINED;
  if (is_in(" __device__ __host__ ", name) || (!is_gpu && is_in(" bool NULL ", name))) return KPAR_C_DEFINED;
  bool is_compilers = fnmatch("_[A-Z_]*", name, 0) == 0 && fnmatch("*_H*", name, 0) != 0 && !is_in(never, name);
  return is_compilers || is_in(" restrict register bool NULL ", name) ? KPAR_C_MAYBE_DEFINED : KPAR_C_UNDEFINED;
}

static kpar_c_definedness predefined(kpar_c_unit *unit, const kpar_c_name *macro, const char **text) {
  kpar_planner *planner = planner_of(unit);
  kpar_name *name = kpar_name_for(planner, macro->text);
  kpar_symbol *symbol = name->symbol ? NULL : kpar_lookup(planner, name, true);
  const kpar_constant *constant = name->symbol || symbol ? NULL : find_constant(planner, name);
  kpar_c_entity entity = native_entity(unit, name->text, false);
  if (constant)
    entity = (kpar_c_entity){.type = kpar_c_basic(constant->type), .has_value = true, .value = constant->value};
  if (symbol) entity = *kpar_entity_of(planner, symbol);
  if (!entity.has_value && !symbol && !name->symbol && name->hosts_type) return KPAR_C_DEFINED;
  if (!entity.has_value) return compilers_macro(planner->plan->is_for_gpu, name->text, text);
  *text = integer_text(planner, &entity);
  return KPAR_C_DEFINED;
}

static void type_call(kpar_c_unit *unit, kpar_c_node *call) {
  kpar_builtin_type_call(unit, kpar_builtin_of(kpar_c_callee(call)), call);
}

const kpar_c_host kpar_environment = {refuse, kpar_include, hides_macro, predefined, resolve, resolve_field, type_call};
