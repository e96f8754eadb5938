// Declarators, declarations and the definitions of functions.
#include "core/c/parser.h"

static const kpar_c_type *parse_suffixes(kpar_c_parser *p, const kpar_c_type *type, kpar_c_entity ***parameters);

static kpar_c_entity *parse_parameter(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  const kpar_c_type *specified = kpar_c_parse_specifiers(p).type;
  const kpar_c_token *start = p->at;
  const kpar_c_declarator declarator = kpar_c_parse_declarator(p, specified);
  bool decays = declarator.type->kind == KPAR_C_ARRAY || declarator.type->kind == KPAR_C_FUNCTION;
  const kpar_c_entity fields = {KPAR_C_ENTITY_VARIABLE,
                                decays ? kpar_c_decayed(p->unit, declarator.type) : declarator.type,
                                .is_parameter = true};
  kpar_c_entity *entity =
      declarator.name ? kpar_c_declare(p, declarator.name, fields) : kpar_c_new_entity(p->unit, fields);
  if (p->at > start)
    entity->definition =
        kpar_c_finish(p, start, (kpar_c_node){KPAR_C_DECLARATOR, .entity = entity, .type = entity->type});
  kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_DECLARATION});
  return entity;
}

static int count_commas(const kpar_c_token *open) {
  int count = 0;
  for (const kpar_c_token *token = open + 1; token->kind != KPAR_C_END && !kpar_c_closes(token); token++) {
    if (kpar_c_opens(token) && (token = kpar_c_partner(token))->kind == KPAR_C_END) break;
    count += token->mark == ',';
  }
  return count;
}

// parameters = "(" ("void" | parameter ("," parameter)* ("," "...")?)? ")"
static kpar_c_type parse_parameters(kpar_c_parser *p, kpar_c_entity ***entities) {
  size_t room = (size_t)count_commas(p->at++) + 1;
  if (room > KPAR_C_MAX_PARAMETERS)
    kpar_c_refuse(p->unit, p->at, "a function or a macro may have at most %d parameters", KPAR_C_MAX_PARAMETERS);
  const kpar_c_type **types = (const kpar_c_type **)kpar_c_alloc(p->unit, room * sizeof(void *));
  kpar_c_type function = {KPAR_C_FUNCTION, .parameters = types};
  *entities = (kpar_c_entity **)kpar_c_alloc(p->unit, (room + 1) * sizeof(void *));
  if (kpar_c_keyword_at(p->at) == KPAR_C_KEY_VOID && p->at[1].mark == ')') p->at++;
  if (kpar_c_accept(p, ')')) return function;
  const kpar_c_entity *scope = kpar_c_open_scope(p);
  do {
    if ((function.is_variadic = kpar_c_accept(p, KPAR_C_ELLIPSIS))) break;
    (*entities)[function.length] = parse_parameter(p);
    types[function.length] = (*entities)[function.length]->type;
  } while (++function.length < (int64_t)room && kpar_c_accept(p, ','));
  kpar_c_expect(p, ')');
  kpar_c_close_scope(p, scope);
  return function;
}

// bound = "[" ("static" | qualifier)* assignment? "]"
static kpar_c_type parse_bound(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  do kpar_c_parse_qualifiers(p);
  while (kpar_c_accept_keyword(p, KPAR_C_KEY_STATIC));
  kpar_c_node *length = p->at->mark == ']' ? NULL : kpar_c_parse_assignment(p);
  kpar_c_expect(p, ']');
  kpar_c_finish(p, first, (kpar_c_node){KPAR_C_BOUND, .left = length});
  bool is_known = length && length->is_constant && kpar_c_is_integer(length->type) && length->value.integer >= 0;
  return (kpar_c_type){KPAR_C_ARRAY, .length = is_known ? length->value.integer : -1, .is_incomplete = !length};
}

// suffixes = (bound | parameters)*. Gives the parameters of the first, if that is a function's.
static const kpar_c_type *parse_suffixes(kpar_c_parser *p, const kpar_c_type *type, kpar_c_entity ***parameters) {
  if (p->at->mark != '[' && p->at->mark != '(') return type;
  kpar_c_descend(p);
  kpar_c_entity **later;
  kpar_c_type outer = p->at->mark == '[' ? parse_bound(p) : parse_parameters(p, parameters);
  outer.base = parse_suffixes(p, type, &later);
  p->depth--;
  return kpar_c_derive(p->unit, outer);
}

// The type that the inner declarator made of `hole`, made of `filling` instead.
static const kpar_c_type *fill(kpar_c_parser *p, const kpar_c_type *type, const kpar_c_type *hole,
                               const kpar_c_type *filling) {
  if (type == hole || !type->base) return type == hole ? filling : type;
  kpar_c_type copy = *type;
  copy.base = fill(p, type->base, hole, filling);
  return kpar_c_derive(p->unit, copy);
}

static bool starts_inner_declarator(kpar_c_parser *p) {
  kpar_c_token *next = p->at + 1;
  if (p->at->mark != '(') return false;
  return next->mark == '*' || next->mark == '(' || next->mark == '[' || (next->name && !kpar_c_starts_type(p, next));
}

// declarator = ("*" qualifier*)* (identifier | "(" declarator ")")? suffixes attribute*
kpar_c_declarator kpar_c_parse_declarator(kpar_c_parser *p, const kpar_c_type *type) {
  const kpar_c_type hole = {0};
  kpar_c_declarator declarator = {.type = &hole};
  kpar_c_entity **parameters = NULL;
  kpar_c_descend(p);
  while (kpar_c_accept(p, '*'))
    type = kpar_c_derive(p->unit, (kpar_c_type){KPAR_C_POINTER, kpar_c_parse_qualifiers(p), .base = type});
  if (starts_inner_declarator(p)) {
    p->at++;
    declarator = kpar_c_parse_declarator(p, &hole);
    kpar_c_expect(p, ')');
  } else if (p->at->name && !p->at->name->keyword && !p->at->is_macro) {
    declarator.name = p->at++;
  }
  type = parse_suffixes(p, type, &parameters);
  if (declarator.type == &hole) declarator.parameters = parameters;
  declarator.type = fill(p, declarator.type, &hole, type);
  kpar_c_parse_attributes(p);
  p->depth--;
  return declarator;
}

// type-name = specifiers declarator
kpar_c_node *kpar_c_parse_type_name(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  const kpar_c_declarator declarator = kpar_c_parse_declarator(p, kpar_c_parse_specifiers(p).type);
  if (declarator.name) kpar_c_give_up(p);
  p->is_opaque |= !kpar_c_is_known(declarator.type);
  return kpar_c_finish(p, first, (kpar_c_node){KPAR_C_TYPE_NAME, .type = declarator.type});
}

bool kpar_c_starts_declaration(kpar_c_parser *p) {
  kpar_c_token *token = p->at + (kpar_c_keyword_at(p->at) == KPAR_C_KEY_EXTENSION);
  if (kpar_c_keyword_at(token) == KPAR_C_KEY_ATTRIBUTE && token[1].mark == '(' &&
      kpar_c_partner(token + 1)->mark == ')')
    return kpar_c_partner(token + 1)[1].mark != ';';
  return kpar_c_keyword_at(token) == KPAR_C_KEY_STATIC_ASSERT || kpar_c_starts_type(p, token);
}

// All the declarations of one function, or of one variable at file scope, share an entity.
static kpar_c_entity *declare(kpar_c_parser *p, const kpar_c_specifiers *specifiers, kpar_c_declarator declarator) {
  kpar_c_entity_kind kind = specifiers->is_typedef                     ? KPAR_C_ENTITY_TYPE
                            : declarator.type->kind == KPAR_C_FUNCTION ? KPAR_C_ENTITY_FUNCTION
                                                                       : KPAR_C_ENTITY_VARIABLE;
  bool is_external = (specifiers->is_extern || (kind == KPAR_C_ENTITY_FUNCTION && !specifiers->is_static)) &&
                     p->at->mark != '=' && p->at->mark != '{';
  kpar_c_entity *earlier = declarator.name->name->entity;
  if (!earlier || earlier->kind != kind || !earlier->is_global || kind == KPAR_C_ENTITY_TYPE ||
      (p->blocks > 0 && kind == KPAR_C_ENTITY_VARIABLE))
    return kpar_c_declare(p, declarator.name,
                          (kpar_c_entity){kind, declarator.type, .is_static = specifiers->is_static || p->blocks == 0,
                                          .is_external = is_external});
  earlier->is_external &= is_external;
  earlier->is_uncertain |= declarator.name->is_conditional;
  if (!declarator.type->is_incomplete) earlier->type = declarator.type;
  declarator.name->entity = earlier;
  declarator.name->is_own = true;
  return earlier;
}

static kpar_c_node *parse_function_body(kpar_c_parser *p, const kpar_c_token *first, kpar_c_entity *function,
                                        kpar_c_entity **parameters) {
  if (p->blocks > 0 || !parameters || function->kind != KPAR_C_ENTITY_FUNCTION) kpar_c_give_up(p);
  const kpar_c_entity *scope = kpar_c_open_scope(p);
  for (kpar_c_entity **each = parameters; *each; each++)
    if ((*each)->name) kpar_c_enter_entity(p, *each);
  p->result = kpar_c_decayed(p->unit, function->type->base);
  kpar_c_node *body = kpar_c_parse_block(p);
  kpar_c_close_scope(p, scope);
  function->is_uncertain |= function->definition != NULL;
  function->parameters = parameters;
  kpar_c_node *definition = kpar_c_finish(
      p, first, (kpar_c_node){KPAR_C_FUNCTION_DEFINITION, .body = body, .entity = function, .is_opaque = p->is_opaque});
  function->definition = definition;
  return definition;
}

// __auto_type takes the type of its initialiser, in which the name is not yet declared.
static void parse_inferred(kpar_c_parser *p, const kpar_c_specifiers *specifiers) {
  kpar_c_token *name = p->at++;
  if (!name->name) kpar_c_give_up(p);
  kpar_c_expect(p, '=');
  kpar_c_node *value = kpar_c_parse_assignment(p);
  kpar_c_note_value(value);
  const kpar_c_type *type =
      kpar_c_qualified(p->unit, kpar_c_loaded(kpar_c_decayed(p->unit, value->type)), specifiers->type->qualifiers);
  kpar_c_entity *entity = declare(p, specifiers, (kpar_c_declarator){.type = type, .name = name});
  kpar_c_initial *initial = KPAR_C_NEW(p->unit, kpar_c_initial);
  *initial = (kpar_c_initial){type, .value = value};
  entity->initial = initial;
  entity->definition =
      kpar_c_finish(p, name, (kpar_c_node){KPAR_C_DECLARATOR, .right = value, .entity = entity, .type = type});
}

// static-assert = "_Static_assert" "(" conditional ("," string+)? ")" ";"
static kpar_c_node *parse_static_assert(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_expect(p, '(');
  kpar_c_node *condition = kpar_c_parse_conditional(p);
  if (kpar_c_accept(p, ',')) kpar_c_parse_conditional(p);
  kpar_c_expect(p, ')');
  kpar_c_expect(p, ';');
  return kpar_c_finish(p, first, (kpar_c_node){KPAR_C_STATIC_ASSERT, .condition = condition});
}

// Where C++ is compiled, headers wrap their declarations in `extern "C" {` and `}`.
static bool skip_linkage(kpar_c_parser *p) {
  bool opens = kpar_c_keyword_at(p->at) == KPAR_C_KEY_EXTERN && p->at[1].kind == KPAR_C_TOKEN_STRING;
  if (opens) p->at += 2;
  return p->blocks == 0 && (kpar_c_accept(p, opens ? '{' : '}') || kpar_c_accept(p, ';'));
}

// declaration = static-assert | specifiers declarator block
//             | specifiers (declarator ("=" initialiser)? ("," declarator ("=" initialiser)?)*)? ";"
kpar_c_node *kpar_c_parse_declaration(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  if (kpar_c_keyword_at(first) == KPAR_C_KEY_STATIC_ASSERT) return parse_static_assert(p);
  if (skip_linkage(p)) return kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_EXPRESSION});
  int attributes = p->unknown_attributes, layouts = p->layout_changes;
  const kpar_c_specifiers specifiers = kpar_c_parse_specifiers(p);
  if (specifiers.is_inferred) parse_inferred(p, &specifiers);
  for (bool is_first = true; p->at->mark != ';'; is_first = false) {
    if (!is_first) kpar_c_expect(p, ',');
    const kpar_c_token *start = p->at;
    kpar_c_declarator declarator = kpar_c_parse_declarator(p, specifiers.type);
    if (!declarator.name) kpar_c_give_up(p);
    bool is_changed = attributes != p->unknown_attributes ||
                      (layouts != p->layout_changes && specifiers.is_typedef && declarator.type->kind != KPAR_C_RECORD);
    if (is_changed && declarator.type->kind != KPAR_C_FUNCTION) declarator.type = kpar_c_basic(KPAR_C_UNKNOWN);
    if (layouts != p->layout_changes && declarator.type->kind == KPAR_C_RECORD) declarator.type->record->size = -1;
    p->is_opaque |= !kpar_c_is_known(declarator.type);
    kpar_c_entity *entity = declare(p, &specifiers, declarator);
    kpar_c_node *value = kpar_c_accept(p, '=') ? kpar_c_parse_initialiser(p, entity) : NULL;
    const kpar_c_node *node = kpar_c_finish(
        p, start, (kpar_c_node){KPAR_C_DECLARATOR, .right = value, .entity = entity, .type = entity->type});
    if (is_first && !value && p->at->mark == '{') return parse_function_body(p, first, entity, declarator.parameters);
    if (entity->kind != KPAR_C_ENTITY_FUNCTION && (value || !entity->definition)) entity->definition = node;
  }
  p->at++;
  return kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_DECLARATION});
}
