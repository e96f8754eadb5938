#include "core/c/type.h"

#include <limits.h>

enum { MAX_TYPE_DEPTH = 64 }; // a deeper type is unknown, which bounds every recursion over types

const kpar_c_type *kpar_c_basic(kpar_c_type_kind kind) {
#define BASIC(name) [KPAR_C_##name] = {.kind = KPAR_C_##name }
  static const kpar_c_type types[] = {BASIC(UNKNOWN),       BASIC(VOID),           BASIC(BOOL),  BASIC(CHAR),
                                      BASIC(SCHAR),         BASIC(UCHAR),          BASIC(SHORT), BASIC(USHORT),
                                      BASIC(INT),           BASIC(UINT),           BASIC(LONG),  BASIC(ULONG),
                                      BASIC(LLONG),         BASIC(ULLONG),         BASIC(FLOAT), BASIC(DOUBLE),
                                      BASIC(COMPLEX_FLOAT), BASIC(COMPLEX_DOUBLE), BASIC(HALF),  BASIC(BFLOAT)};
  return &types[kind];
}

const kpar_c_type *kpar_c_derive(kpar_c_unit *unit, kpar_c_type fields) {
  fields.depth = fields.base ? fields.base->depth + 1 : 0;
  // Each parameter counts, so that comparing two types takes a bounded time.
  for (int p = 0; fields.kind == KPAR_C_FUNCTION && p < fields.length; p++)
    fields.depth += fields.parameters[p]->depth / 4;
  if (fields.depth > MAX_TYPE_DEPTH) return kpar_c_basic(KPAR_C_UNKNOWN);
  kpar_c_type *type = KPAR_C_NEW(unit, kpar_c_type);
  *type = fields;
  return type;
}

const kpar_c_type *kpar_c_pointer_to(kpar_c_unit *unit, const kpar_c_type *base) {
  return kpar_c_derive(unit, (kpar_c_type){KPAR_C_POINTER, .base = base});
}

const kpar_c_type *kpar_c_qualified(kpar_c_unit *unit, const kpar_c_type *type, unsigned qualifiers) {
  if (!(qualifiers & ~type->qualifiers)) return type;
  kpar_c_type copy = *type;
  if (type->kind == KPAR_C_ARRAY)
    copy.base = kpar_c_qualified(unit, type->base, qualifiers);
  else
    copy.qualifiers |= qualifiers;
  return kpar_c_derive(unit, copy);
}

const kpar_c_type *kpar_c_decayed(kpar_c_unit *unit, const kpar_c_type *type) {
  if (type->kind == KPAR_C_ARRAY) return kpar_c_pointer_to(unit, type->base);
  if (type->kind == KPAR_C_FUNCTION) return kpar_c_pointer_to(unit, type);
  if (!type->qualifiers) return type;
  kpar_c_type copy = *type;
  copy.qualifiers = 0;
  return type->kind < KPAR_C_POINTER && !type->record ? kpar_c_basic(type->kind) : kpar_c_derive(unit, copy);
}

const kpar_c_type *kpar_c_promoted(const kpar_c_type *type) {
  return kpar_c_basic(!kpar_c_is_number(type)   ? KPAR_C_UNKNOWN
                      : type->kind < KPAR_C_INT ? KPAR_C_INT
                                                : kpar_c_loaded(type)->kind);
}

const kpar_c_type *kpar_c_common(const kpar_c_type *a, const kpar_c_type *b) {
  kpar_c_type_kind x = kpar_c_promoted(a)->kind, y = kpar_c_promoted(b)->kind;
  kpar_c_type_kind low = x < y ? x : y, high = x < y ? y : x;
  if (low == KPAR_C_DOUBLE && high == KPAR_C_COMPLEX_FLOAT) high = KPAR_C_COMPLEX_DOUBLE;
  return kpar_c_basic(low == KPAR_C_UNKNOWN ? low : low == KPAR_C_ULONG && high == KPAR_C_LLONG ? KPAR_C_ULLONG : high);
}

bool kpar_c_is_signed(const kpar_c_type *type) {
  if (type->kind == KPAR_C_CHAR) return CHAR_MIN < 0;
  return type->kind >= KPAR_C_SCHAR && type->kind <= KPAR_C_ULLONG && (type->kind - KPAR_C_SCHAR) % 2 == 0;
}

bool kpar_c_same_type(const kpar_c_type *a, const kpar_c_type *b) {
  if (a == b) return true;
  if (a->kind != b->kind || (a->record && b->record && a->record != b->record)) return false;
  if (a->length != b->length && (a->kind != KPAR_C_ARRAY || (a->length >= 0 && b->length >= 0))) return false;
  for (int p = 0; a->kind == KPAR_C_FUNCTION && p < a->length; p++)
    if (!kpar_c_same_type(a->parameters[p], b->parameters[p])) return false;
  return !a->base || (a->base->qualifiers == b->base->qualifiers && kpar_c_same_type(a->base, b->base));
}

bool kpar_c_is_known(const kpar_c_type *type) {
  while (type->base) type = type->base;
  return type->kind != KPAR_C_UNKNOWN;
}

bool kpar_c_holds_pointers(const kpar_c_type *type) {
  while (type->kind == KPAR_C_ARRAY) type = type->base;
  if (type->kind == KPAR_C_RECORD) return type->record->holds_pointers || !type->record->is_complete;
  return type->kind == KPAR_C_UNKNOWN || type->kind == KPAR_C_POINTER || type->kind == KPAR_C_HANDLE;
}

int64_t kpar_c_size_of(const kpar_c_type *type) {
  static const signed char sizes[] = {-1, -1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 4, 8, 8, 16, 2, 2, 8};
  if (type->kind <= KPAR_C_POINTER) return sizes[type->kind];
  if (type->kind == KPAR_C_RECORD) return type->record->is_complete ? type->record->size : -1;
  int64_t size = type->kind == KPAR_C_ARRAY && type->length >= 0 ? kpar_c_size_of(type->base) : -1;
  return size < 0 || __builtin_mul_overflow(size, type->length, &size) || size > INT64_C(1) << 40 ? -1 : size;
}

int64_t kpar_c_alignment_of(const kpar_c_type *type) {
  while (type->kind == KPAR_C_ARRAY) type = type->base;
  if (kpar_c_is_complex(type)) return kpar_c_size_of(type) / 2;
  return type->kind == KPAR_C_RECORD && kpar_c_size_of(type) >= 0 ? type->record->alignment : kpar_c_size_of(type);
}

static int64_t rounded(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

void kpar_c_lay_out(kpar_c_record *record) {
  int64_t end = 0, widest = 1;
  record->size = record->alignment = -1;
  for (const kpar_c_member *member = record->members; member < record->members + record->count; member++) {
    int64_t size = kpar_c_size_of(member->type), alignment = kpar_c_alignment_of(member->type);
    if (size < 0 || member->bits >= 0 || end > INT64_C(1) << 40) return;
    int64_t offset = record->is_union ? 0 : rounded(end, alignment);
    if (offset + size > end) end = offset + size;
    if (alignment > widest) widest = alignment;
  }
  record->size = rounded(end, widest);
  record->alignment = widest;
}

int kpar_c_find_member(const kpar_c_record *record, const kpar_c_name *name) {
  for (int m = 0; m < record->count; m++) {
    const kpar_c_member *member = &record->members[m];
    if (member->name == name) return m;
    if (!member->name && member->type->kind == KPAR_C_RECORD && kpar_c_find_member(member->type->record, name) >= 0)
      return m;
  }
  return -1;
}
