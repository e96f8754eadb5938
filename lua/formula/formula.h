// Formulas: immutable trees of operations on views and scalars. C builds and walks them, since a small one must cost
// little more than its launch. What the operations mean, and the kernels that they become, is in this folder's Lua.
#pragma once

#include "lua/cell/cell.h"

// An operation's number is positive if kpar_formula_flatten can describe it.
enum { KPAR_OPERATION_OTHER = 0, KPAR_OPERATION_LIVE = -1 };
// A formula's user values: its operation's table, the function that made it, and then its operands.
enum { KPAR_FORMULA_OPERATION = 1, KPAR_FORMULA_MAKER, KPAR_FORMULA_OPERANDS };

typedef struct kpar_formula kpar_formula;

// A number has none of these.
typedef struct {
  const kpar_view *view;
  kpar_formula *formula;
  kpar_cell_operand scalar;
} kpar_operand;

struct kpar_formula {
  kpar_type type;
  int rank; // 0 only for one of scalars alone, which no script sees
  int64_t extent[KPAR_MAX_RANK];
  int operation, line;
  int size;        // at least the number of its distinct operations
  uint64_t writes; // to the views and cells among its operands, in all, when it was made
  uint64_t graph;  // as in kpar_lua_view
  uint64_t visit;  // the last walk that met it
  int step;        // its number in that walk
  int operand_count;
  kpar_operand operands[];
};

// node.c. The first is the closure behind an operator or function; its further upvalues are a number and its name. The
// number is unique, and its low bits are the count of operands, with a flag for the metamethods that Lua gives two.
enum { KPAR_ARITY_MASK = 3, KPAR_IS_METAMETHOD = 4, KPAR_FUNCTION_UNIT = 8 };
int kpar_formula_apply(lua_State *L);
int kpar_formula_make(lua_State *L);
int kpar_formula_inspect(lua_State *L);
int kpar_formula_type_of(lua_State *L);
kpar_operand kpar_formula_operand(lua_State *L, int index);
// A type, plus KPAR_WEAK for one of Lua's own scalars or a cell like them; or -1 for what is no scalar.
enum { KPAR_WEAK = 64 };
int kpar_formula_scalar_type(lua_State *L, int index, kpar_cell_operand scalar);
// For kpar_formula_apply's operands, whose kinds are in the key.
kpar_type kpar_formula_result_type(lua_State *L, lua_Integer key, int count);

// cell.c. The first is kpar_formula_apply for cells and numbers, and pushes nothing if that needs a launch.
bool kpar_formula_calculate(lua_State *L, lua_Integer key, const kpar_operand *given, int count);
int kpar_formula_derive(lua_State *L);
void kpar_formula_open_cells(lua_State *L);

// walk.c. The first counts the distinct operations of the formula on top of the stack, and refuses too many.
int kpar_formula_count(lua_State *L);
int kpar_formula_check(lua_State *L);
int kpar_formula_flatten(lua_State *L);
// Stores the second argument in the first, if it is flat and a table has a kernel for its signature that serves.
bool kpar_formula_assign_again(lua_State *L, int kernels);

// library.c. Pushes a field of init.lua, which is loaded when it is first needed.
void kpar_formula_push_export(lua_State *L, const char *name);
// native.c. Pushes the table that native.lua describes.
void kpar_formula_push_native(lua_State *L);
