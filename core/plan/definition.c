// A definition keeps only its text, which each plan that uses it reads again, so that the plan owns the type.
#include "core/plan/definition.h"

#include "core/plan/planner.h"

#include <stdlib.h>

enum { MAX_DECLARATION = 4096 };

// Reading a declaration. It has a unit to itself, so that no macro or name of a script's can change its meaning.

typedef struct {
  kpar_c_unit unit;
  kpar_c_source source;
  kpar_error *error;
  jmp_buf escape;
} reader;

static void escape(kpar_c_unit *unit, const kpar_c_source *source, int line, const char *message) {
  (void)source, (void)line;
  kpar_error_set(((reader *)unit)->error, "%s", message);
  longjmp(((reader *)unit)->escape, 1);
}

static bool hides_nothing(kpar_c_unit *unit, const kpar_c_name *name) { return (void)unit, (void)name, false; }

static kpar_c_definedness no_macro(kpar_c_unit *unit, const kpar_c_name *name, const char **text) {
  return (void)unit, (void)name, (void)text, KPAR_C_UNDEFINED;
}

static kpar_c_entity *resolve_type(kpar_c_unit *unit, const kpar_c_token *token, kpar_c_entity *global) {
  const kpar_c_type *type = global ? NULL : kpar_builtin_type(unit, token->name->text);
  return type ? kpar_c_new_entity(unit, (kpar_c_entity){KPAR_C_ENTITY_TYPE, type, token->name, .is_hosts = true})
              : global;
}

// Whether kernels and the host's compiler are sure to agree on it.
static bool is_plain(const kpar_c_type *type, bool is_pointed_to) {
  switch (type->kind) {
  case KPAR_C_POINTER: return is_plain(type->base, true);
  case KPAR_C_ARRAY: return is_pointed_to && type->length > 0 && is_plain(type->base, false);
  case KPAR_C_RECORD: return is_pointed_to && type->record->tag;
  case KPAR_C_FUNCTION:
    for (int p = 0; p < type->length; p++)
      if (type->parameters[p]->kind == KPAR_C_VOID || !is_plain(type->parameters[p], false)) return false;
    return type->base->kind != KPAR_C_FUNCTION && (type->length || !type->is_variadic) && is_plain(type->base, false);
  default:
    return (kpar_c_is_number(type) && !type->record && (is_pointed_to || !kpar_c_is_half(type))) ||
           type->kind == KPAR_C_VOID;
  }
}

static bool has_plain_words(const kpar_c_tokens *tokens) {
  for (const kpar_c_token *token = tokens->items; token < tokens->items + tokens->count; token++) {
    kpar_c_keyword keyword = kpar_c_keyword_at(token);
    if (keyword == KPAR_C_KEY_ATTRIBUTE || keyword == KPAR_C_KEY_TYPEDEF || keyword == KPAR_C_KEY_ENUM) return false;
  }
  return true;
}

static const char *fault_of(const kpar_c_text *text, const kpar_c_entity **declared) {
  const kpar_c_node *item = text->root->children;
  if (!item || item->next || item->kind != KPAR_C_DECLARATION || kpar_c_count(item->children) != 2 ||
      !(*declared = item->children->next->entity) || text->is_opaque || !has_plain_words(&text->tokens))
    return "it must declare one name, with no attributes, and no types but C's own and those of kernels";
  const kpar_c_type *type = (*declared)->type;
  if (type->kind != KPAR_C_FUNCTION && type->kind != KPAR_C_POINTER && !kpar_c_is_arithmetic(type))
    return "a constant must be a real number, an integer or a pointer";
  return is_plain(type, false) ? NULL : "parameters and results must be numbers of a size that C has, or pointers";
}

static const kpar_c_entity *parse(reader *in, const char *declaration) {
  if (setjmp(in->escape)) return NULL;
  size_t length = strlen(declaration);
  char *ended = memcpy(kpar_c_alloc(&in->unit, length + 2), declaration, length);
  if (!strchr(declaration, ';')) ended[length] = ';';
  in->source.text = ended;
  const kpar_c_text text = kpar_c_parse(&in->unit, &in->source, KPAR_C_DECLARATIONS, NULL);
  const kpar_c_entity *declared = NULL;
  const char *fault = fault_of(&text, &declared);
  if (fault) escape(&in->unit, NULL, 0, fault);
  return declared;
}

// What it declares, in the arena, or NULL.
static const kpar_c_entity *read_declaration(const char *declaration, kpar_arena *arena, kpar_error *error) {
  static const kpar_c_host host = {escape, .hides_macro = hides_nothing, .predefined = no_macro,
                                   .resolve = resolve_type};
  reader in = {.unit = {.host = &host, .arena = arena}, .error = error};
  return parse(&in, declaration);
}

// The runtime's list.

static bool check_text(const char *declaration, kpar_error *error) {
  size_t length = strspn(declaration, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789 \t\r\n*()[],.;");
  if (length > MAX_DECLARATION) return kpar_fail(error, "a declaration may have at most %d bytes", MAX_DECLARATION);
  return !declaration[length] ||
         kpar_fail(error, "give a declaration alone, with no value, body, comment or directive");
}

// Formulas and collectives are written with the built-ins, so nothing may take their place.
static bool check_name(const char *name, kpar_error *error) {
  kpar_builtin builtin;
  kpar_type type;
  int rank;
  if (!kpar_name_check(name, error)) return false;
  if (kpar_builtin_find(name, &builtin) || kpar_constant_find(name) || kpar_type_parse(name, &type) ||
      kpar_view_type_parse(name, &type, &rank) || kpar_may_be_prelude_macro(name) || strcmp(name, "I") == 0)
    return kpar_fail(error, "the name '%s' is built in; choose another", name);
  return *name != '_' || kpar_fail(error, "the name '%s' is reserved; choose another", name);
}

static kpar_definition **find(kpar_definition **link, const char *name) {
  while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
  return link;
}

static bool store(kpar_runtime *runtime, const kpar_c_entity *declared, const char *declaration, const void *address,
                  kpar_error *error) {
  kpar_value value = {.u64 = 0};
  if (declared->type->kind == KPAR_C_FUNCTION)
    value.pointer = (void *)address;
  else if (address)
    memcpy(&value, address, (size_t)kpar_c_size_of(declared->type));
  kpar_definition **link = find(&runtime->definitions, declared->name->text), *old = *link;
  if (old && old->value.u64 == value.u64 && old->is_removed == !address && strcmp(old->declaration, declaration) == 0)
    return true;
  kpar_definition *fresh = malloc(sizeof *fresh + strlen(declaration) + 1);
  if (!fresh) return kpar_fail_memory(error);
  *fresh = (kpar_definition){.serial = kpar_definitions_serial(runtime) + 1, .value = value, .is_removed = !address};
  stpcpy(fresh->name, declared->name->text);
  stpcpy(fresh->declaration, declaration);
  if (old) *link = old->next;
  free(old);
  fresh->next = runtime->definitions;
  runtime->definitions = fresh;
  return true;
}

bool kpar_definitions_set(kpar_runtime *runtime, const char *declaration, const void *address, kpar_error *error) {
  kpar_arena arena = {0};
  const kpar_c_entity *declared = check_text(declaration, error) ? read_declaration(declaration, &arena, error) : NULL;
  bool is_set =
      declared && check_name(declared->name->text, error) && store(runtime, declared, declaration, address, error);
  kpar_arena_free(&arena);
  return is_set || kpar_fail(error, "cannot define \"%.200s\": %s", declaration, error->message);
}

void kpar_definitions_close(kpar_runtime *runtime) {
  for (kpar_definition *each; (each = runtime->definitions); free(each)) runtime->definitions = each->next;
}

const char *kpar_definitions_changed(const kpar_runtime *runtime, uint64_t serial, const kpar_plan *plan) {
  for (const kpar_definition *each = runtime->definitions; each && each->serial > serial; each = each->next) {
    const kpar_name *name = kpar_name_find(plan, each->name);
    if (name && name->may_be_hosts) return name->text;
  }
  return NULL;
}

// Definitions in a plan.

static kpar_c_value value_of(const kpar_c_type *type, kpar_value stored) {
  kpar_c_value value = {stored.i64};
  if (kpar_c_is_float(type))
    value.real = kpar_element_float(type->kind == KPAR_C_FLOAT ? KPAR_F32 : KPAR_F64, &stored);
  else
    kpar_c_convert(value, kpar_c_basic(KPAR_C_ULONG), type, &value);
  return value;
}

void kpar_look_up_definition(kpar_planner *planner, kpar_name *name) {
  if (name->may_be_hosts) return;
  name->may_be_hosts = true;
  const kpar_definition *found = *find(&planner->space->runtime->definitions, name->text);
  if (!found || found->is_removed) return;
  const kpar_c_entity *declared = read_declaration(found->declaration, &planner->plan->arena, planner->error);
  if (!declared) kpar_planner_escape(planner);
  if (kpar_c_is_arithmetic(declared->type)) {
    kpar_constant *constant = KPAR_NEW(planner, kpar_constant);
    *constant =
        (kpar_constant){name->text, kpar_c_promoted(declared->type)->kind, value_of(declared->type, found->value)};
    name->hosts_number = constant;
  } else {
    name->hosts_type = declared->type;
    name->hosts_address = found->value.pointer;
  }
}

bool kpar_plan_reaches_host(const kpar_plan *plan) {
  const kpar_name *name = plan->names;
  while (name && !kpar_name_leads_to_host(name)) name = name->next;
  return name != NULL;
}
