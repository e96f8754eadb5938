// What names mean: C's own declarations, and behind them the host's.
#include "core/c/parser.h"

static kpar_c_entity **slot_of(const kpar_c_entity *entity) {
  return entity->is_tag ? &entity->name->tag : &entity->name->entity;
}

kpar_c_entity *kpar_c_open_scope(kpar_c_parser *p) {
  p->blocks++;
  return p->scope;
}

void kpar_c_close_scope(kpar_c_parser *p, const kpar_c_entity *scope) {
  for (; p->scope != scope; p->scope = p->scope->previous) *slot_of(p->scope) = p->scope->hidden;
  p->blocks--;
}

void kpar_c_enter_entity(kpar_c_parser *p, kpar_c_entity *entity) {
  entity->hidden = *slot_of(entity);
  entity->is_global = p->blocks == 0;
  entity->block = p->blocks;
  *slot_of(entity) = entity;
  if (entity->is_global) return;
  entity->previous = p->scope;
  p->scope = entity;
}

kpar_c_entity *kpar_c_declare(kpar_c_parser *p, kpar_c_token *name, kpar_c_entity fields) {
  kpar_c_entity *entity = kpar_c_new_entity(p->unit, fields);
  entity->name = name->name;
  entity->is_uncertain = name->is_conditional || name->is_macro;
  name->is_own = true;
  if (!entity->is_tag) name->entity = entity;
  kpar_c_enter_entity(p, entity);
  return entity;
}

static bool can_be_called(const kpar_c_entity *entity) {
  const kpar_c_type *type = entity->type->kind == KPAR_C_POINTER ? entity->type->base : entity->type;
  return entity->kind == KPAR_C_ENTITY_TYPE || type->kind == KPAR_C_FUNCTION;
}

static kpar_c_reach **add_definitions(kpar_c_parser *p, kpar_c_name *name, kpar_c_reach **end) {
  for (const kpar_c_macro *macro = name->visit == p->number ? NULL : name->macro; macro; macro = macro->previous) {
    *end = KPAR_C_NEW(p->unit, kpar_c_reach);
    (*end)->macro = macro;
    end = &(*end)->next;
  }
  name->visit = p->number;
  return end;
}

// What a name means together with the fields after it. `*last` moves on to the last of those.
static kpar_c_entity *follow_fields(kpar_c_unit *unit, kpar_c_entity *entity, kpar_c_token **last) {
  for (kpar_c_token *at = *last; entity && entity->kind == KPAR_C_ENTITY_TABLE; *last = at += 2) {
    while (at[1].is_absorbed && at[1].mark != '.') *last = ++at;
    bool has_key = at[1].mark == '.' && at[2].name && !at[2].parameter;
    kpar_c_entity *field = has_key ? unit->host->resolve_field(unit, entity, at + 2) : NULL;
    if (!field) break;
    entity = field;
    at[1].is_absorbed = at[2].is_absorbed = true;
  }
  return entity;
}

// Whatever the macro may stand for counts as named, wherever the compiler ends up putting it.
static void reach_macros(kpar_c_parser *p, const kpar_c_token *use) {
  kpar_c_reach *first = NULL, **end = add_definitions(p, use->name, &first);
  for (const kpar_c_reach *reach = first; reach; reach = reach->next) {
    const kpar_c_macro *macro = reach->macro;
    kpar_c_count_tokens(p->unit, use, 1 + macro->count);
    for (kpar_c_token *token = macro->body; token < macro->body + macro->count; token++) {
      if (!token->name || token->parameter) continue;
      end = add_definitions(p, token->name, end);
      if (token->name->keyword || token[-1].mark == '.' || token[-1].mark == KPAR_C_ARROW) continue;
      kpar_c_entity *global = token->name->entity && token->name->entity->is_global ? token->name->entity : NULL;
      kpar_c_entity *entity = p->unit->host->resolve(p->unit, token, global);
      if (token->name->entity == global) entity = follow_fields(p->unit, entity, &(kpar_c_token *){token});
      // The host may have noted something in a built-in's.
      if (!token->entity || token->entity->kind != KPAR_C_ENTITY_BUILTIN) token->entity = entity;
    }
  }
  *end = p->text->reached;
  p->text->reached = first;
}

static kpar_c_entity *look_up(kpar_c_parser *p, const kpar_c_token *token) {
  kpar_c_entity *declared = token->name->entity;
  // In `f64 x = x(i)` the second x is still the host's.
  bool is_local = declared && !declared->is_global && (token[1].mark != '(' || can_be_called(declared));
  if (is_local && !declared->is_external) return declared;
  kpar_c_entity *global = declared;
  while (global && !global->is_global) global = global->hidden;
  if (is_local && global && !global->is_external) return declared;
  kpar_c_entity *hosts = p->unit->host->resolve(p->unit, token, is_local ? declared : global);
  return hosts && hosts->is_hosts ? hosts : declared;
}

kpar_c_entity *kpar_c_resolve(kpar_c_parser *p, kpar_c_token *token) {
  if (token->is_macro && !p->in_condition) reach_macros(p, token);
  kpar_c_entity *entity = token->is_macro || p->in_condition ? NULL : look_up(p, token);
  token->is_own = entity && !entity->is_hosts;
  if (!entity || entity->is_uncertain)
    entity = kpar_c_new_entity(p->unit, (kpar_c_entity){.type = kpar_c_basic(KPAR_C_UNKNOWN), .name = token->name});
  token->entity = entity;
  return entity;
}

kpar_c_entity *kpar_c_read_name(kpar_c_parser *p) {
  kpar_c_token *first = p->at, *last = first;
  kpar_c_entity *entity = follow_fields(p->unit, kpar_c_resolve(p, first), &last);
  p->at = last + 1;
  first->entity = entity;
  p->is_opaque |= entity->kind == KPAR_C_ENTITY_UNKNOWN || !kpar_c_is_known(entity->type);
  return entity;
}

// The end of the parentheses around a name and its fields, if another field follows; or NULL.
static kpar_c_token *end_of_owner(kpar_c_token *name, ptrdiff_t open) {
  kpar_c_token *end = name + 1;
  for (; open > 0; end++)
    if (end->mark == ')')
      open--;
    else if (end->mark != '.' || !(++end)->name)
      return NULL;
  return end->mark == '.' ? end : NULL;
}

void kpar_c_unwrap_table(kpar_c_parser *p) {
  kpar_c_token *name = p->at;
  while (name->mark == '(') name++;
  kpar_c_token *end = name > p->at && name->name && !name->name->keyword ? end_of_owner(name, name - p->at) : NULL;
  if (!end || kpar_c_resolve(p, name)->kind != KPAR_C_ENTITY_TABLE) return;
  const kpar_c_token open = *p->at;
  *p->at = *name;
  p->at->has_space = open.has_space;
  *name = open;
  kpar_c_token *field = end;
  for (kpar_c_token *token = end - 1; token > name; token--) {
    const kpar_c_token moved = *token;
    if (moved.mark == ')') continue;
    *token = *--field;
    *field = moved;
  }
  for (kpar_c_token *token = p->at + 1; token < field; token++) token->is_absorbed = true;
}

// The compiler will expand the macros in a pragma or a condition, and the host's may be among them.
static void resolve_directive(kpar_c_parser *p, const kpar_c_directive *directive) {
  if (directive->kind != KPAR_C_CONDITIONAL && directive->kind != KPAR_C_PRAGMA) return;
  for (kpar_c_token *token = directive->tokens + 1; token < directive->tokens + directive->count; token++) {
    if (!token->name || token->name->keyword) continue;
    token->is_macro = directive->kind == KPAR_C_CONDITIONAL && token->name->macro;
    kpar_c_resolve(p, token);
  }
}

void kpar_c_resolve_to(kpar_c_parser *p, const kpar_c_token *end) {
  while (p->at < end) {
    kpar_c_token *token = p->at;
    kpar_c_keyword before = kpar_c_keyword_at(token - 1);
    bool is_other = token[-1].mark == '.' || token[-1].mark == KPAR_C_ARROW || before == KPAR_C_KEY_GOTO ||
                    (before >= KPAR_C_KEY_STRUCT && before <= KPAR_C_KEY_ENUM);
    if (token->kind == KPAR_C_TOKEN_DIRECTIVE) resolve_directive(p, token->directive);
    if (token->is_macro || (token->name && !token->name->keyword && !is_other && !token->is_own)) {
      kpar_c_read_name(p);
      continue;
    }
    token->is_own |= token->name && is_other;
    p->at++;
  }
}
