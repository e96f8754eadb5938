// The functions, constants and types that strings may name without declaring them. The preludes define the functions.
#pragma once

#include "core/base/types.h"
#include "core/c/tree.h"

// What running a piece of code involves.
enum {
  KPAR_TRAIT_ORDERED = 1 << 0,    // atomics, output, assertions, static variables or unknown calls: not for SIMD lanes
  KPAR_TRAIT_LOOPS = 1 << 1,      // one run may take any time
  KPAR_TRAIT_MATH = 1 << 2,       // calls the math library
  KPAR_TRAIT_LIBRARY = 1 << 3,    // calls something else that must be linked
  KPAR_TRAIT_RANK = 1 << 4,       // depends on which thread runs it
  KPAR_TRAIT_ASSERTS = 1 << 5,    // may fail
  KPAR_TRAIT_INDIRECT = 1 << 6,   // indexes one view by another's element
  KPAR_TRAIT_FOREIGN = 1 << 7,    // calls a function that the nest does not define
  KPAR_TRAIT_NAMES_RANK = 1 << 8, // names team_rank itself
  KPAR_TRAIT_OPAQUE = 1 << 9,     // has C that the front end does not understand
  KPAR_TRAIT_STATE = 1 << 10,     // may change a static variable, or uses a volatile one
  KPAR_TRAIT_WILD = 1 << 11,      // follows a pointer that it finds in memory, or makes from an integer
  KPAR_TRAIT_ATOMIC = 1 << 12,
  KPAR_TRAIT_PRINTS = 1 << 13,
  KPAR_TRAIT_RECURSES = 1 << 14,
};

typedef enum {
  KPAR_BUILTIN_FUNCTION,   // the preludes define it with the prefix kp_
  KPAR_BUILTIN_MATH,       // a type-generic math function
  KPAR_BUILTIN_MATH_FLOAT, // the same with the suffix f
  KPAR_BUILTIN_COMPLEX,    // a function of complex.h
  KPAR_BUILTIN_NATIVE,     // the compiler or the preludes define it under its own name
  KPAR_BUILTIN_SCRATCH     // a function that gives raw scratch
} kpar_builtin_kind;

// A signature has a letter for the result, and one for each parameter:
//   v void   i int   u u32   l i64   L u64   f f32   d f64   p void *   x anything   . any further arguments
//   r f32 if all such arguments are, else f64        c their common type    t the type that the first points to
//   R, W a pointer that is read or written through   A, O one that is atomically changed, or only loaded
//   S an array of which only the shape is used       E an array, of which the result is an element
//   y c64   z c128   Z c64 if the first is that or f32, else c128   a the type of the parts of Z
//   = an object that is written
typedef struct {
  kpar_builtin_kind kind;
  unsigned traits;
  const char *signature;
} kpar_builtin;

// Returns whether there is such a function.
bool kpar_builtin_find(const char *name, kpar_builtin *builtin);
// The letter for an argument, counted from 0; or 0 if it is one too many.
char kpar_builtin_parameter(const kpar_builtin *builtin, int position);
void kpar_builtin_type_call(kpar_c_unit *unit, const kpar_builtin *builtin, kpar_c_node *call);
// The function of complex.h that a built-in is, or stands for when given complex numbers, without any suffix; or "".
typedef struct {
  char text[16];
} kpar_complex_name;
kpar_complex_name kpar_complex_function(const char *name, const kpar_builtin *builtin);
// complex_value.c. Returns whether an expression, real or complex, has a constant value.
bool kpar_complex_value(const kpar_c_node *node, kpar_complex *z);
// builtin_value.c. Gives the call its value if its arguments are constants.
void kpar_fold_builtin(const kpar_builtin *builtin, kpar_c_node *call);

// A constant such as M_PI, or NULL.
typedef struct {
  const char *name;
  kpar_c_type_kind type;
  kpar_c_value value;
} kpar_constant;
const kpar_constant *kpar_constant_find(const char *name);

// A type such as f64, size_t or view2_f64, or NULL.
const kpar_c_type *kpar_builtin_type(kpar_c_unit *unit, const char *name);
const kpar_c_type *kpar_c_type_of(kpar_type type);
const kpar_c_type *kpar_view_type_of(kpar_c_unit *unit, kpar_type type, int rank);

// The built-in function that an entity is, or NULL.
static inline const kpar_builtin *kpar_builtin_of(const kpar_c_entity *entity) {
  return entity && entity->kind == KPAR_C_ENTITY_BUILTIN ? entity->note : NULL;
}

// Whether the node is a call of this built-in.
bool kpar_calls_builtin(const kpar_c_node *node, const char *name);
