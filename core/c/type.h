// C's types, as gcc has them where a long has 64 bits. They are immutable, and static or in the unit's arena.
#pragma once

#include "core/c/unit.h"

// The arithmetic types are in order of rank.
typedef enum {
  KPAR_C_UNKNOWN, // only the compiler knows it
  KPAR_C_VOID,
  KPAR_C_BOOL,
  KPAR_C_CHAR,
  KPAR_C_SCHAR,
  KPAR_C_UCHAR,
  KPAR_C_SHORT,
  KPAR_C_USHORT,
  KPAR_C_INT,
  KPAR_C_UINT,
  KPAR_C_LONG,
  KPAR_C_ULONG,
  KPAR_C_LLONG,
  KPAR_C_ULLONG,
  KPAR_C_FLOAT,
  KPAR_C_DOUBLE,
  // These are numbers too, but are never folded. The last two are for storage, and are promoted to float.
  KPAR_C_COMPLEX_FLOAT,
  KPAR_C_COMPLEX_DOUBLE,
  KPAR_C_HALF,
  KPAR_C_BFLOAT,
  KPAR_C_POINTER,
  KPAR_C_ARRAY,
  KPAR_C_FUNCTION,
  KPAR_C_RECORD,
  KPAR_C_HANDLE // a type of the host's that refers to elements of `base`, in `length` dimensions
} kpar_c_type_kind;

enum { KPAR_C_CONST = 1, KPAR_C_VOLATILE = 2, KPAR_C_RESTRICT = 4 };

typedef struct kpar_c_type kpar_c_type;

typedef struct {
  const kpar_c_name *name; // NULL for an anonymous struct or union, or for padding
  const kpar_c_type *type;
  int bits; // of a bit-field, or else -1
} kpar_c_member;

// A struct, a union or an enumeration.
typedef struct {
  const kpar_c_name *tag; // or NULL
  int id;
  bool is_union, is_open, is_complete; // the second once its definition has begun
  bool holds_pointers;
  bool is_hosts; // it has no definition in the text
  int count, depth;
  kpar_c_member *members;
  int64_t size, alignment; // -1 where only the compiler knows them
  const kpar_c_node *definition;
} kpar_c_record;

struct kpar_c_type {
  kpar_c_type_kind kind;
  unsigned qualifiers;
  int depth;               // of types within types
  const kpar_c_type *base; // what is pointed to, held or returned
  int64_t length;          // of an array, or -1 if it is no constant; the parameters of a function
  const kpar_c_type *const *parameters;
  bool is_variadic, is_incomplete; // the second of an array whose brackets are empty
  kpar_c_record *record;           // an integer type has one if it is an enumeration
  const char *name;                // of a handle
};

const kpar_c_type *kpar_c_basic(kpar_c_type_kind kind); // before KPAR_C_POINTER
const kpar_c_type *kpar_c_derive(kpar_c_unit *unit, kpar_c_type fields);
const kpar_c_type *kpar_c_pointer_to(kpar_c_unit *unit, const kpar_c_type *base);
const kpar_c_type *kpar_c_qualified(kpar_c_unit *unit, const kpar_c_type *type, unsigned qualifiers); // adds them
// The type of the value that an expression of this type gives: without qualifiers, and a pointer for an array.
const kpar_c_type *kpar_c_decayed(kpar_c_unit *unit, const kpar_c_type *type);
const kpar_c_type *kpar_c_promoted(const kpar_c_type *type);
// The usual arithmetic conversions. Unknown unless both are numbers.
const kpar_c_type *kpar_c_common(const kpar_c_type *a, const kpar_c_type *b);
bool kpar_c_same_type(const kpar_c_type *a, const kpar_c_type *b); // but for the outermost qualifiers
bool kpar_c_is_known(const kpar_c_type *type);                     // and so is all that it is derived from
int64_t kpar_c_size_of(const kpar_c_type *type);                   // -1 if it is not known
int64_t kpar_c_alignment_of(const kpar_c_type *type);
void kpar_c_lay_out(kpar_c_record *record);
// The position of the member that is called so, or of the anonymous one that holds it; or -1.
int kpar_c_find_member(const kpar_c_record *record, const kpar_c_name *name);
bool kpar_c_holds_pointers(const kpar_c_type *type); // or may
bool kpar_c_is_signed(const kpar_c_type *type);

static inline bool kpar_c_is_integer(const kpar_c_type *type) {
  return type->kind >= KPAR_C_BOOL && type->kind <= KPAR_C_ULLONG;
}
static inline bool kpar_c_is_float(const kpar_c_type *type) {
  return type->kind == KPAR_C_FLOAT || type->kind == KPAR_C_DOUBLE;
}
static inline bool kpar_c_is_arithmetic(const kpar_c_type *type) {
  return kpar_c_is_integer(type) || kpar_c_is_float(type);
}
static inline bool kpar_c_is_complex(const kpar_c_type *type) {
  return type->kind == KPAR_C_COMPLEX_FLOAT || type->kind == KPAR_C_COMPLEX_DOUBLE;
}
static inline bool kpar_c_is_half(const kpar_c_type *type) {
  return type->kind == KPAR_C_HALF || type->kind == KPAR_C_BFLOAT;
}
static inline bool kpar_c_is_number(const kpar_c_type *type) {
  return type->kind >= KPAR_C_BOOL && type->kind < KPAR_C_POINTER;
}
// The type of a value once it has been loaded.
static inline const kpar_c_type *kpar_c_loaded(const kpar_c_type *type) {
  return kpar_c_is_half(type) ? kpar_c_basic(KPAR_C_FLOAT) : type;
}
static inline bool kpar_c_is_scalar(const kpar_c_type *type) {
  return kpar_c_is_number(type) || type->kind == KPAR_C_POINTER;
}
// Whether an expression of this type gives a pointer to data.
static inline bool kpar_c_points(const kpar_c_type *type) {
  return type->kind == KPAR_C_POINTER || type->kind == KPAR_C_ARRAY;
}
static inline bool kpar_c_is_const(const kpar_c_type *type) {
  while (type->kind == KPAR_C_ARRAY) type = type->base;
  return type->qualifiers & KPAR_C_CONST;
}
