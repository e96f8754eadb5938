#include "core/c/unit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Noreturn static void give_up(kpar_c_unit *unit, const kpar_c_source *source, int line, const char *message) {
  unit->host->refuse(unit, source, line, message);
  __builtin_unreachable();
}

void *kpar_c_alloc(kpar_c_unit *unit, size_t bytes) {
  void *memory = kpar_arena_alloc(unit->arena, bytes);
  if (!memory) give_up(unit, NULL, 0, "out of memory");
  return memory;
}

void kpar_c_refuse(kpar_c_unit *unit, const kpar_c_token *at, const char *format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  give_up(unit, at->source, at->line, message);
}

static void add_to_bucket(kpar_c_unit *unit, kpar_c_name *name) {
  kpar_c_name **bucket = &unit->buckets[name->key & unit->bucket_mask];
  name->next_in_bucket = *bucket;
  *bucket = name;
}

static void grow_buckets(kpar_c_unit *unit) {
  uint32_t count = unit->buckets ? 4 * (unit->bucket_mask + 1) : 64;
  unit->buckets = (kpar_c_name **)kpar_c_alloc(unit, count * sizeof(void *));
  unit->bucket_mask = count - 1;
  for (kpar_c_name *name = unit->names; name; name = name->next) add_to_bucket(unit, name);
}

kpar_c_name *kpar_c_name_of(kpar_c_unit *unit, const char *text, size_t length) {
  uint32_t key = 2166136261; // FNV-1a
  for (size_t c = 0; c < length; c++) key = (key ^ (unsigned char)text[c]) * 16777619;
  if (unit->name_count >= unit->bucket_mask) grow_buckets(unit);
  for (kpar_c_name *name = unit->buckets[key & unit->bucket_mask]; name; name = name->next_in_bucket)
    if (name->key == key && strncmp(name->text, text, length) == 0 && !name->text[length]) return name;
  kpar_c_name *name = KPAR_C_NEW(unit, kpar_c_name);
  const char *copy = memcpy(kpar_c_alloc(unit, length + 1), text, length);
  *name = (kpar_c_name){copy, key, kpar_c_keyword_of(copy), .next = unit->names};
  unit->names = name;
  unit->name_count++;
  add_to_bucket(unit, name);
  return name;
}

void kpar_c_count_tokens(kpar_c_unit *unit, const kpar_c_token *at, int64_t count) {
  unit->token_count += count;
  if (unit->token_count > KPAR_C_MAX_TOKENS)
    kpar_c_refuse(unit, at, "a kernel may have at most %d tokens, with those of the macros that it uses",
                  KPAR_C_MAX_TOKENS);
}

kpar_c_token *kpar_c_add_token(kpar_c_unit *unit, kpar_c_tokens *list, const kpar_c_token *token) {
  if (list->count == list->capacity) {
    list->capacity = 2 * list->capacity + 4;
    kpar_c_token *items = (kpar_c_token *)kpar_c_alloc(unit, (size_t)(list->capacity + 2) * sizeof *items) + 1;
    if (list->count) memcpy(items, list->items, (size_t)list->count * sizeof *items);
    list->items = items;
  }
  list->items[list->count] = *token;
  return &list->items[list->count++];
}

const char *kpar_c_join(kpar_c_unit *unit, const kpar_c_token *first, const kpar_c_token *end) {
  size_t size = 1;
  for (const kpar_c_token *token = first; token < end; token++) size += (size_t)token->length + 1;
  char *text = kpar_c_alloc(unit, size), *at = text;
  for (const kpar_c_token *token = first; token < end; token++) {
    if (token > first && token->has_space) *at++ = ' ';
    at = mempcpy(at, token->text, (size_t)token->length);
  }
  return text;
}

bool kpar_c_token_is(const kpar_c_token *token, const char *text) {
  return token->name && strcmp(token->name->text, text) == 0;
}

const kpar_c_token *kpar_c_partner(const kpar_c_token *open) {
  const kpar_c_token *token = open;
  for (int depth = 1; depth > 0 && (++token)->kind != KPAR_C_END;) depth += kpar_c_opens(token) - kpar_c_closes(token);
  return token;
}
