// The types of elements and scalars.
#pragma once

#include "core/base/complex.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Every type is a row here. A row has its constant; a type of the same size on the host; its datatype in MPI and its
// code in DLPack, which only the files that include those headers expand; and then the members of kpar_type_info.
// DLPack before 0.8 has no name for kDLBool, which is 6.
// clang-format off
#define KPAR_TYPES(X) \
  X(KPAR_I8,   int8_t,    MPI_INT8_T,           kDLInt,     "i8",   KPAR_SIGNED,   "i8",      "signed char",    "i1",  0) \
  X(KPAR_U8,   uint8_t,   MPI_UINT8_T,          kDLUInt,    "u8",   KPAR_UNSIGNED, "u8",      "unsigned char",  "u1",  0) \
  X(KPAR_I16,  int16_t,   MPI_INT16_T,          kDLInt,     "i16",  KPAR_SIGNED,   "i16",     "short",          "i2",  0) \
  X(KPAR_U16,  uint16_t,  MPI_UINT16_T,         kDLUInt,    "u16",  KPAR_UNSIGNED, "u16",     "unsigned short", "u2",  0) \
  X(KPAR_I32,  int32_t,   MPI_INT32_T,          kDLInt,     "i32",  KPAR_SIGNED,   "i32",     "int",            "i4",  0) \
  X(KPAR_U32,  uint32_t,  MPI_UINT32_T,         kDLUInt,    "u32",  KPAR_UNSIGNED, "u32",     "unsigned",       "u4",  0) \
  X(KPAR_I64,  int64_t,   MPI_INT64_T,          kDLInt,     "i64",  KPAR_SIGNED,   "i64",     "long",           "i8",  0) \
  X(KPAR_U64,  uint64_t,  MPI_UINT64_T,         kDLUInt,    "u64",  KPAR_UNSIGNED, "u64",     "unsigned long",  "u8",  0) \
  X(KPAR_F32,  float,     MPI_FLOAT,            kDLFloat,   "f32",  KPAR_REAL,     "f32",     "float",          "f4",  7) \
  X(KPAR_F64,  double,    MPI_DOUBLE,           kDLFloat,   "f64",  KPAR_REAL,     "f64",     "double",         "f8",  8) \
  X(KPAR_BOOL, uint8_t,   MPI_C_BOOL,           6,          "bool", KPAR_BOOLEAN,  "bool",    NULL,             "b1",  0) \
  X(KPAR_C64,  float[2],  MPI_C_FLOAT_COMPLEX,  kDLComplex, "c64",  KPAR_COMPLEX,  "kp_c64",  NULL,             "c8",  7) \
  X(KPAR_C128, double[2], MPI_C_DOUBLE_COMPLEX, kDLComplex, "c128", KPAR_COMPLEX,  "kp_c128", NULL,             "c16", 8) \
  X(KPAR_F16,  uint16_t,  MPI_UINT16_T,         kDLFloat,   "f16",  KPAR_REAL,     "kp_f16",  NULL,             "f2",  4) \
  X(KPAR_BF16, uint16_t,  MPI_UINT16_T,         kDLBfloat,  "bf16", KPAR_REAL,     "kp_bf16", NULL,             "",    3)
// clang-format on

#define KPAR_TYPE_CONSTANT(constant, ...) constant,
typedef enum { KPAR_TYPES(KPAR_TYPE_CONSTANT) KPAR_TYPE_COUNT } kpar_type;

typedef struct {
  const char *name; // in Lua and in kernels
  enum { KPAR_SIGNED, KPAR_UNSIGNED, KPAR_REAL, KPAR_BOOLEAN, KPAR_COMPLEX } kind;
  const char *in_c;       // in generated code. Where it is not `name`, a script may use that for something else
  const char *definition; // of the name in a kernel, or NULL if C or a prelude has it
  const char *npy;        // NumPy's code, without the byte order; "" if it has none
  int digits;             // that a printed view shows of a real
  size_t size;
} kpar_type_info;

extern const kpar_type_info kpar_types[KPAR_TYPE_COUNT];

#define KPAR_FOR_EACH_VIEW_TYPE(type) for (kpar_type type = 0; (type) < KPAR_TYPE_COUNT; (type)++)

// A slot of a launch: one value of at most 8 bytes, which starts at the union's first byte. A type needs no member of
// its own.
typedef union {
  uint8_t u8;
  uint16_t u16;
  uint32_t u32;
  int64_t i64;
  uint64_t u64;
  double f64;
  bool boolean;
  void *pointer;
} kpar_value;

// One value of any type, laid out as an element.
typedef union {
  uint64_t words[2]; // first, so that {0} clears all
  kpar_value slots[2];
  uint16_t u16;
  int64_t i64;
  uint64_t u64;
  double f64;
  bool boolean;
} kpar_scalar;

static inline bool kpar_type_is_float(kpar_type type) { return kpar_types[type].kind == KPAR_REAL; }
static inline bool kpar_type_is_half(kpar_type type) { return type == KPAR_F16 || type == KPAR_BF16; }
static inline bool kpar_type_is_complex(kpar_type type) { return kpar_types[type].kind == KPAR_COMPLEX; }
static inline bool kpar_type_is_signed(kpar_type type) { return kpar_types[type].kind == KPAR_SIGNED; }
static inline bool kpar_type_is_integer(kpar_type type) {
  return kpar_type_is_signed(type) || kpar_types[type].kind == KPAR_UNSIGNED;
}
static inline size_t kpar_type_size(kpar_type type) { return kpar_types[type].size; }
static inline const char *kpar_type_name(kpar_type type) { return kpar_types[type].name; }
static inline const char *kpar_type_in_c(kpar_type type) { return kpar_types[type].in_c; }
static inline int kpar_type_slots(kpar_type type) { return kpar_type_size(type) > sizeof(kpar_value) ? 2 : 1; }

// The type of a view that is loaded from an .npy file, or made for an array reducer: scripts count on u8 for bool.
static inline kpar_type kpar_type_in_view(kpar_type type) { return type == KPAR_BOOL ? KPAR_U8 : type; }

bool kpar_type_parse(const char *name, kpar_type *type);

// Whether an integer type holds the value. u64 holds any, wrapped.
bool kpar_type_holds(kpar_type type, int64_t value);

// Reads an element of an integer or boolean type; u64 wraps.
int64_t kpar_element_integer(kpar_type type, const void *element);
// Reads an element of any type; of a complex one, the real part.
double kpar_element_float(kpar_type type, const void *element);
kpar_complex kpar_element_complex(kpar_type type, const void *element);
// Round once to a floating-point type, and to a complex one.
kpar_scalar kpar_value_from_float(kpar_type type, double number);
kpar_scalar kpar_value_from_complex(kpar_type type, kpar_complex number);
