// Initialisers. The list is parsed as it is written, and then matched with the parts of the object.
#include "core/c/parser.h"

#include <string.h>

// The children of a list that are still to be placed.
typedef struct {
  kpar_c_parser *p;
  kpar_c_node *item;
  bool has_failed;
} cursor;

static void place_item(cursor *at, kpar_c_initial *object);

static kpar_c_node *parse_value(kpar_c_parser *p);

// designator = ("." identifier | "[" conditional "]") "="?
static bool parse_designator(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  kpar_c_node *index = kpar_c_accept(p, '[') ? kpar_c_parse_conditional(p) : NULL;
  if (index) kpar_c_expect(p, ']');
  if (!index && (first->mark != '.' || !first[1].name)) return false;
  if (!index) p->at[1].is_own = true, p->at += 2;
  int ends = kpar_c_accept(p, '=');
  kpar_c_finish(p, first, (kpar_c_node){KPAR_C_DESIGNATOR, ends, .left = index});
  return !ends;
}

// list = "{" (designator* (assignment | list) ","?)* "}"
static kpar_c_node *parse_list(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_descend(p);
  while (!kpar_c_accept(p, '}')) {
    while (parse_designator(p)) continue;
    parse_value(p);
    if (p->at->mark != '}') kpar_c_expect(p, ',');
  }
  p->depth--;
  return kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_LIST});
}

static kpar_c_node *parse_value(kpar_c_parser *p) {
  return p->at->mark == '{' ? parse_list(p) : kpar_c_parse_assignment(p);
}

static bool has_parts(const kpar_c_type *type) { return type->kind == KPAR_C_ARRAY || type->kind == KPAR_C_RECORD; }

static int64_t count_parts(const kpar_c_type *type) {
  if (type->kind == KPAR_C_RECORD) return type->record->count;
  return type->is_incomplete ? KPAR_C_MAX_TOKENS : type->length;
}

// NULL, after noting the failure, if the object has no such part.
static kpar_c_initial *part_of(cursor *at, kpar_c_initial *object, int64_t position) {
  const kpar_c_type *type = object->type;
  at->has_failed |= !has_parts(type) || object->value || position < 0 || position >= count_parts(type) ||
                    position - object->count > KPAR_C_MAX_TOKENS - at->p->unit->token_count;
  if (at->has_failed) return NULL;
  if (position >= object->capacity) {
    kpar_c_count_tokens(at->p->unit, at->item->first, position - object->count);
    object->capacity = 2 * (int)position + 2;
    void *parts = kpar_c_alloc(at->p->unit, (size_t)object->capacity * sizeof(void *));
    if (object->count) memcpy(parts, (void *)object->parts, (size_t)object->count * sizeof(void *));
    object->parts = (kpar_c_initial **)parts;
  }
  if (position >= object->count) object->count = (int)position + 1;
  for (int m = 0; type->kind == KPAR_C_RECORD && type->record->is_union && m < object->count; m++)
    if (m != position) object->parts[m] = NULL;
  kpar_c_initial **part = &object->parts[position];
  if (*part) return *part;
  *part = KPAR_C_NEW(at->p->unit, kpar_c_initial);
  (*part)->type = type->kind == KPAR_C_ARRAY ? type->base : type->record->members[position].type;
  return *part;
}

static bool is_padding(const kpar_c_type *type, int64_t position) {
  return type->kind == KPAR_C_RECORD && !type->record->members[position].name &&
         type->record->members[position].bits >= 0;
}

// Fills the parts from `position` on, until they run out or a designator comes.
static void place_rest(cursor *at, kpar_c_initial *object, int64_t position) {
  const kpar_c_type *type = object->type;
  int64_t end = type->kind == KPAR_C_RECORD && type->record->is_union ? 1 : count_parts(type);
  for (; position < end && at->item && at->item->kind != KPAR_C_DESIGNATOR && !at->has_failed; position++) {
    kpar_c_initial *part = is_padding(type, position) ? NULL : part_of(at, object, position);
    if (part) place_item(at, part);
  }
}

static void place_designated(cursor *at, kpar_c_initial *object) {
  const kpar_c_node *designator = at->item, *index = designator->left;
  const kpar_c_type *type = object->type;
  int64_t position = -1;
  if (index && type->kind == KPAR_C_ARRAY && index->is_constant && kpar_c_is_integer(index->type))
    position = index->value.integer;
  if (!index && type->kind == KPAR_C_RECORD) position = kpar_c_find_member(type->record, designator->first[1].name);
  kpar_c_initial *part = part_of(at, object, position);
  if (!part) return;
  bool is_anonymous = !index && !type->record->members[position].name;
  if (!is_anonymous) at->item = at->item->next;
  if (at->item->kind == KPAR_C_DESIGNATOR)
    place_designated(at, part);
  else
    place_item(at, part);
  place_rest(at, object, position + 1);
}

static bool is_whole(const kpar_c_node *value, const kpar_c_type *type) {
  if (type->kind == KPAR_C_ARRAY)
    return kpar_c_bare(value)->kind == KPAR_C_STRING && kpar_c_size_of(type->base) == 1 &&
           kpar_c_is_integer(type->base);
  return type->kind != KPAR_C_RECORD || (value->type->kind == KPAR_C_RECORD && value->type->record == type->record);
}

static void place_list(cursor *outer, kpar_c_initial *object) {
  kpar_c_node *list = outer->item;
  cursor at = {outer->p, list->children, false};
  *object = (kpar_c_initial){.type = object->type};
  list->type = object->type;
  list->initial = object;
  // Braces may stand around a scalar, and around the string for an array.
  bool is_wrapped = at.item && at.item->kind != KPAR_C_DESIGNATOR && object->type->kind != KPAR_C_RECORD &&
                    is_whole(at.item, object->type);
  if (is_wrapped) place_item(&at, object);
  if (!is_wrapped && has_parts(object->type)) place_rest(&at, object, 0);
  while (at.item && at.item->kind == KPAR_C_DESIGNATOR && !at.has_failed) place_designated(&at, object);
  outer->has_failed |= at.has_failed || at.item || object->type->kind == KPAR_C_HANDLE;
  outer->item = list->next;
}

static void place_item(cursor *at, kpar_c_initial *object) {
  kpar_c_node *item = at->item;
  at->has_failed |= object->type->kind == KPAR_C_UNKNOWN || item->type->kind == KPAR_C_UNKNOWN;
  if (item->kind == KPAR_C_LIST) {
    place_list(at, object);
  } else if (is_whole(item, object->type)) {
    *object = (kpar_c_initial){object->type, .value = item};
    item->target = object->type;
    if (object->type->kind != KPAR_C_ARRAY) kpar_c_note_value(item);
    at->item = item->next;
  } else {
    place_rest(at, object, 0);
    at->has_failed |= at->item == item;
  }
}

// initialiser = assignment | list
kpar_c_node *kpar_c_parse_initialiser(kpar_c_parser *p, kpar_c_entity *entity) {
  kpar_c_node *value = parse_value(p), *earlier = value->next;
  kpar_c_initial *initial = KPAR_C_NEW(p->unit, kpar_c_initial);
  cursor at = {p, value, value->kind != KPAR_C_LIST && !is_whole(value, entity->type)};
  initial->type = entity->type;
  value->next = NULL; // it still leads to the other orphans
  if (!at.has_failed) place_item(&at, initial);
  value->next = earlier;
  p->is_opaque |= at.has_failed;
  if (at.has_failed) return value;
  if (entity->type->is_incomplete) {
    int64_t length = initial->value ? initial->value->type->length : initial->count;
    entity->type = kpar_c_derive(p->unit, (kpar_c_type){KPAR_C_ARRAY, .base = entity->type->base, .length = length});
    initial->type = entity->type;
  }
  entity->initial = initial;
  return value;
}
