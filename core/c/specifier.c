// What comes before a declarator: storage classes, qualifiers and types, with structs, unions and enumerations.
#include "core/c/parser.h"

#include <limits.h>
#include <string.h>

enum { MAX_MEMBERS = 1023, MAX_RECORD_DEPTH = 32 }; // a search for a member goes through them all

static bool is_plain_name(const kpar_c_token *token) { return token->name && !token->name->keyword; }

// As in `__m256d v`, `FILE *f = ...` and `(FILE *)`. Either way the text is opaque, so a wrong guess costs nothing.
static bool looks_like_type(const kpar_c_token *token) {
  const kpar_c_token *after = token + 1;
  bool is_enclosed = token[-1].mark == '(';
  if (after->name) return is_plain_name(after) || after->name->keyword >= KPAR_C_KEY_VOID;
  if (after->mark == ')' && is_enclosed)
    return is_plain_name(after + 1) || after[1].kind == KPAR_C_TOKEN_NUMBER || after[1].mark == '{';
  if (after->mark != '*') return false;
  while (after->mark == '*' || kpar_c_keyword_at(after) >= KPAR_C_KEY_CONST) after++;
  if (is_enclosed && after->mark == ')') return true;
  return is_plain_name(after) &&
         (after[1].mark == '=' || (!is_enclosed && (after[1].mark == ';' || after[1].mark == ',')));
}

// A field of one of the host's tables may be a type too.
static kpar_c_entity_kind kind_at(kpar_c_parser *p, kpar_c_token *token) {
  kpar_c_token *at = p->at;
  bool was_opaque = p->is_opaque; // an unknown name may be about to be declared
  p->at = token;
  kpar_c_entity_kind kind = kpar_c_read_name(p)->kind;
  p->at = at;
  p->is_opaque = was_opaque;
  return kind;
}

bool kpar_c_starts_type(kpar_c_parser *p, kpar_c_token *token) {
  if (!is_plain_name(token)) return kpar_c_keyword_at(token) >= KPAR_C_KEY_VOID;
  kpar_c_entity_kind kind = kind_at(p, token);
  return kind == KPAR_C_ENTITY_TYPE || (kind == KPAR_C_ENTITY_UNKNOWN && looks_like_type(token));
}

static bool is_among(const char *names, const kpar_c_token *token) {
  const char *name = token->name->text + strspn(token->name->text, "_");
  size_t length = strlen(name);
  while (length > 0 && name[length - 1] == '_') length--;
  for (const char *at = names; *at; at += strcspn(at, " ") + 1)
    if (strncmp(at, name, length) == 0 && at[length] == ' ') return true;
  return false;
}

// attribute = "__attribute__" "((" (word ("(" arguments)? ","?)* "))"
void kpar_c_parse_attributes(kpar_c_parser *p) {
  static const char harmless[] = "always_inline noinline unused used const pure hot cold flatten noreturn nothrow "
                                 "fallthrough may_alias deprecated warn_unused_result aligned packed ";
  while (kpar_c_accept_keyword(p, KPAR_C_KEY_ATTRIBUTE)) {
    kpar_c_expect(p, '(');
    for (kpar_c_expect(p, '('); p->at->name; kpar_c_accept(p, ',')) {
      p->unknown_attributes += !is_among(harmless, p->at);
      p->is_opaque |= !is_among(harmless, p->at);
      p->layout_changes += is_among("aligned packed ", p->at++);
      if (p->at->mark != '(') continue;
      kpar_c_resolve_to(p, kpar_c_partner(p->at));
      kpar_c_expect(p, ')');
    }
    kpar_c_expect(p, ')');
    kpar_c_expect(p, ')');
  }
}

unsigned kpar_c_parse_qualifiers(kpar_c_parser *p) {
  unsigned qualifiers = 0;
  for (kpar_c_parse_attributes(p);; kpar_c_parse_attributes(p)) {
    kpar_c_keyword keyword = kpar_c_keyword_at(p->at);
    if (keyword < KPAR_C_KEY_CONST || keyword > KPAR_C_KEY_RESTRICT) return qualifiers;
    qualifiers |= 1U << (keyword - KPAR_C_KEY_CONST);
    p->at++;
  }
}

static void add_member(kpar_c_parser *p, kpar_c_record *record, kpar_c_member member) {
  const kpar_c_type *held = member.type;
  while (held->kind == KPAR_C_ARRAY) held = held->base;
  if (held->kind == KPAR_C_RECORD && held->record->depth >= record->depth) record->depth = held->record->depth + 1;
  if (record->count == MAX_MEMBERS || record->depth > MAX_RECORD_DEPTH) kpar_c_give_up(p);
  if (held->kind == KPAR_C_RECORD && !held->record->is_complete) kpar_c_give_up(p);
  if ((record->count & (record->count - 1)) == 0) {
    kpar_c_member *members = kpar_c_alloc(p->unit, (2 * (size_t)record->count + 1) * sizeof member);
    record->members = record->count ? memcpy(members, record->members, (size_t)record->count * sizeof member) : members;
  }
  record->members[record->count++] = member;
  record->holds_pointers |= kpar_c_holds_pointers(member.type);
}

// member = declarator (":" conditional)?
static void parse_member(kpar_c_parser *p, kpar_c_record *record, const kpar_c_type *type) {
  const kpar_c_token *first = p->at;
  const kpar_c_declarator declarator = kpar_c_parse_declarator(p, type);
  const kpar_c_node *width = kpar_c_accept(p, ':') ? kpar_c_parse_conditional(p) : NULL;
  if (width ? !width->is_constant || (uint64_t)width->value.integer > 64 : !declarator.name) kpar_c_give_up(p);
  if (declarator.name) declarator.name->is_own = true;
  add_member(p, record,
             (kpar_c_member){declarator.name ? declarator.name->name : NULL, declarator.type,
                             width ? (int)width->value.integer : -1});
  kpar_c_finish(p, first, (kpar_c_node){KPAR_C_DECLARATOR, .type = declarator.type});
}

// members = (specifiers (member ("," member)*)? ";")* "}"
static void parse_members(kpar_c_parser *p, kpar_c_record *record) {
  while (!kpar_c_accept(p, '}')) {
    const kpar_c_token *first = p->at;
    if (kpar_c_keyword_at(first) == KPAR_C_KEY_STATIC_ASSERT) {
      kpar_c_parse_declaration(p);
      continue;
    }
    const kpar_c_type *type = kpar_c_parse_specifiers(p).type;
    if (p->at->mark != ';') {
      do parse_member(p, record, type);
      while (kpar_c_accept(p, ','));
    } else if (type->kind == KPAR_C_RECORD && !type->record->tag && p->at[-1].mark == '}') {
      add_member(p, record, (kpar_c_member){NULL, type, -1});
    }
    kpar_c_expect(p, ';');
    kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_DECLARATION});
  }
  kpar_c_lay_out(record);
}

// enumerators = (identifier ("=" conditional)? ","?)* "}". Returns the type that gcc gives the enumeration.
static kpar_c_type_kind parse_enumerators(kpar_c_parser *p) {
  kpar_c_type_kind kind = KPAR_C_UINT;
  bool is_known = true;
  for (int64_t value = 0; !kpar_c_accept(p, '}'); value++) {
    kpar_c_token *name = p->at++;
    if (!is_plain_name(name)) kpar_c_give_up(p);
    const kpar_c_node *given = kpar_c_accept(p, '=') ? kpar_c_parse_conditional(p) : NULL;
    if (given) is_known = given->is_constant && kpar_c_is_integer(given->type);
    if (given) value = given->value.integer;
    is_known &= value >= INT_MIN && value <= INT_MAX && (value >= 0 || !given || kpar_c_is_signed(given->type));
    if (!is_known) value = 0;
    if (kind != KPAR_C_UNKNOWN) kind = !is_known ? KPAR_C_UNKNOWN : value < 0 ? KPAR_C_INT : kind;
    kpar_c_declare(p, name,
                   (kpar_c_entity){KPAR_C_ENTITY_CONSTANT, kpar_c_basic(is_known ? KPAR_C_INT : KPAR_C_UNKNOWN),
                                   .has_value = is_known, .value = {value}});
    if (p->at->mark != '}') kpar_c_expect(p, ',');
  }
  return kind;
}

static const kpar_c_type *new_tagged_type(kpar_c_parser *p, kpar_c_keyword keyword, kpar_c_token *tag) {
  kpar_c_record *record = KPAR_C_NEW(p->unit, kpar_c_record);
  *record = (kpar_c_record){tag ? tag->name : NULL, ++p->unit->record_count, .is_union = keyword == KPAR_C_KEY_UNION};
  const kpar_c_type *type = kpar_c_derive(
      p->unit, (kpar_c_type){keyword == KPAR_C_KEY_ENUM ? KPAR_C_UNKNOWN : KPAR_C_RECORD, .record = record});
  if (tag) kpar_c_declare(p, tag, (kpar_c_entity){KPAR_C_ENTITY_TYPE, type, .is_tag = true});
  return type;
}

static const kpar_c_type *tagged_type(kpar_c_parser *p, kpar_c_keyword keyword, kpar_c_token *tag) {
  const kpar_c_entity *known = tag ? tag->name->tag : NULL;
  bool declares = p->at->mark == '{' || p->at->mark == ';';
  if (!known || (declares && known->block != p->blocks) || (p->at->mark == '{' && known->type->record->is_complete))
    return new_tagged_type(p, keyword, tag);
  tag->is_own = true;
  if (p->at->mark == '{' && (keyword == KPAR_C_KEY_ENUM) == (known->type->kind == KPAR_C_RECORD)) kpar_c_give_up(p);
  return known->is_uncertain && p->at->mark != '{' ? kpar_c_basic(KPAR_C_UNKNOWN) : known->type;
}

// tagged = ("struct" | "union") identifier? ("{" members)? | "enum" identifier? ("{" enumerators)?
static const kpar_c_type *parse_tagged(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_keyword keyword = kpar_c_keyword_at(first);
  int layouts = p->layout_changes;
  kpar_c_parse_attributes(p);
  kpar_c_token *tag = is_plain_name(p->at) && !p->at->is_macro ? p->at++ : NULL;
  if (!tag && p->at->mark != '{') kpar_c_give_up(p);
  const kpar_c_type *type = tagged_type(p, keyword, tag);
  kpar_c_record *record = kpar_c_accept(p, '{') ? type->record : NULL;
  if (record && record->is_open) kpar_c_give_up(p);
  if (record) record->is_open = true;
  kpar_c_type_kind kind = record && keyword == KPAR_C_KEY_ENUM ? parse_enumerators(p) : KPAR_C_RECORD;
  if (record && kind == KPAR_C_RECORD) parse_members(p, record);
  if (record) kpar_c_parse_attributes(p);
  bool is_plain = layouts == p->layout_changes && !p->unit->packs_records;
  if (record && !is_plain) record->size = record->alignment = -1;
  if (kind != KPAR_C_RECORD)
    type = kpar_c_derive(p->unit, (kpar_c_type){is_plain ? kind : KPAR_C_UNKNOWN, .record = record});
  if (kind != KPAR_C_RECORD && tag) tag->name->tag->type = type;
  const kpar_c_node *node = kpar_c_finish(p, first, (kpar_c_node){KPAR_C_TAGGED, .type = type});
  if (record) record->definition = node;
  if (record) record->is_complete = true;
  return type;
}

// typeof = ("typeof" | "_Alignas") "(" (type-name | expression) ")"
static const kpar_c_type *parse_typeof(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_expect(p, '(');
  kpar_c_node *operand = kpar_c_starts_type(p, p->at) ? kpar_c_parse_type_name(p) : kpar_c_parse_expression(p);
  kpar_c_expect(p, ')');
  if (kpar_c_keyword_at(first) == KPAR_C_KEY_TYPEOF)
    kpar_c_finish(p, first, (kpar_c_node){KPAR_C_TYPEOF, .left = operand, .type = operand->type});
  return operand->type;
}

// `words` counts each keyword from void on.
static const kpar_c_type *basic_type(const int *words, bool is_complex) {
#define COUNT(word) words[KPAR_C_KEY_##word - KPAR_C_KEY_VOID]
  bool is_unsigned = COUNT(UNSIGNED);
  kpar_c_type_kind kind = KPAR_C_INT + 2 * COUNT(LONG) + is_unsigned;
  if (COUNT(SHORT)) kind = KPAR_C_SHORT + is_unsigned;
  if (COUNT(CHAR)) kind = is_unsigned ? KPAR_C_UCHAR : COUNT(SIGNED) ? KPAR_C_SCHAR : KPAR_C_CHAR;
  if (COUNT(BOOL)) kind = KPAR_C_BOOL;
  if (COUNT(VOID)) kind = KPAR_C_VOID;
  if (COUNT(FLOAT) || COUNT(DOUBLE)) kind = COUNT(LONG) ? KPAR_C_UNKNOWN : COUNT(FLOAT) ? KPAR_C_FLOAT : KPAR_C_DOUBLE;
  if (is_complex)
    kind = kind == KPAR_C_FLOAT ? KPAR_C_COMPLEX_FLOAT : kind == KPAR_C_DOUBLE ? KPAR_C_COMPLEX_DOUBLE : KPAR_C_UNKNOWN;
  return kpar_c_basic(COUNT(LONG) > 2 || COUNT(OTHER_TYPE) > is_complex ? KPAR_C_UNKNOWN : kind);
}

// One that only the compiler knows may stand for anything, such as `static inline`, so others may follow it.
static bool parse_type_by_name(kpar_c_parser *p, kpar_c_specifiers *found, bool has_type) {
  if (!is_plain_name(p->at) || has_type) return false;
  kpar_c_entity_kind kind = kind_at(p, p->at);
  if (kind != KPAR_C_ENTITY_TYPE && (kind != KPAR_C_ENTITY_UNKNOWN || (found->type && !looks_like_type(p->at))))
    return false;
  const kpar_c_type *type = kpar_c_read_name(p)->type;
  if (!found->type) found->type = type;
  return true;
}

// specifiers = (storage-class | qualifier | attribute | type)+
kpar_c_specifiers kpar_c_parse_specifiers(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  kpar_c_specifiers found = {0};
  int words[KPAR_C_KEY_OTHER_TYPE - KPAR_C_KEY_VOID + 1] = {0}, word_count = 0;
  unsigned qualifiers = 0;
  bool is_complex = false;
  kpar_c_descend(p);
  for (bool has_type = false;;) {
    qualifiers |= kpar_c_parse_qualifiers(p);
    kpar_c_keyword keyword = kpar_c_keyword_at(p->at);
    if (keyword >= KPAR_C_KEY_STRUCT && keyword <= KPAR_C_KEY_TYPEOF) {
      const kpar_c_type *type = keyword == KPAR_C_KEY_TYPEOF ? parse_typeof(p) : parse_tagged(p);
      if (!found.type) found.type = type;
      has_type = true;
    } else if (keyword == KPAR_C_KEY_ALIGNAS) {
      parse_typeof(p);
      p->layout_changes++;
    } else if (keyword >= KPAR_C_KEY_VOID || keyword == KPAR_C_KEY_EXTENSION) {
      if (keyword >= KPAR_C_KEY_VOID && keyword <= KPAR_C_KEY_OTHER_TYPE)
        words[keyword - KPAR_C_KEY_VOID]++, word_count++;
      has_type |= (keyword >= KPAR_C_KEY_VOID && keyword < KPAR_C_KEY_OTHER_TYPE) || keyword == KPAR_C_KEY_AUTO_TYPE;
      is_complex |= kpar_c_token_is(p->at, "_Complex");
      found.is_typedef |= keyword == KPAR_C_KEY_TYPEDEF;
      found.is_static |= keyword == KPAR_C_KEY_STATIC || keyword == KPAR_C_KEY_EXTERN;
      found.is_extern |= keyword == KPAR_C_KEY_EXTERN;
      found.is_inferred |= keyword == KPAR_C_KEY_AUTO_TYPE;
      p->at++;
    } else if (parse_type_by_name(p, &found,
                                  has_type || (word_count && p->at[1].name == NULL && p->at[1].mark != '*'))) {
      has_type = p->at[-1].entity == NULL || p->at[-1].entity->kind == KPAR_C_ENTITY_TYPE;
    } else {
      break;
    }
  }
  if (!found.type && !word_count && !found.is_inferred) kpar_c_give_up(p);
  if (word_count || found.is_inferred)
    found.type = found.type ? kpar_c_basic(KPAR_C_UNKNOWN) : basic_type(words, is_complex);
  found.type = kpar_c_qualified(p->unit, found.type, qualifiers);
  p->depth--;
  kpar_c_finish(p, first, (kpar_c_node){KPAR_C_SPECIFIERS, .type = found.type});
  return found;
}
