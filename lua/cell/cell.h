// Cells, and formulas of cells and numbers alone. Such a formula is computed, or recorded, when it is made, and keeps
// its operands only to tell when it is stale and to be computed anew.
#pragma once

#include "lua/view/view.h"

typedef struct {
  kpar_lua_view memory; // of one element
  bool is_weak;         // as Lua's numbers are in formulas
  bool is_result;       // it stands for the value that a recorded call would return, so that recording never changes it
  bool is_unread;       // it stands for a boolean, which Lua's `if` would take for true, and nothing has read it yet
} kpar_cell;

typedef struct kpar_cell_formula kpar_cell_formula;

// A number has neither.
typedef struct {
  kpar_cell *cell;
  kpar_cell_formula *formula;
} kpar_cell_operand;

// Its user values. The function takes the operands, and makes the formula again; `live` has none.
enum { KPAR_CELL_HOME = 1, KPAR_CELL_MAKER, KPAR_CELL_FUNCTION, KPAR_CELL_OPERANDS };

struct kpar_cell_formula {
  kpar_type type;
  bool is_weak, is_live, has_live; // the last if it, or a formula within, is live
  kpar_scalar value;
  kpar_cell *home; // where the value is, unless it is in `value`
  uint64_t graph;  // as in kpar_lua_view
  uint64_t writes, visit;
  int line, size; // as in kpar_formula
  int operand_count;
  kpar_cell_operand operands[];
};

enum { KPAR_MAX_OPERATIONS = 256 };

kpar_cell_operand kpar_lua_cell_operand(lua_State *L, int index);
// It holds zero. While recording, nothing resets it.
kpar_cell *kpar_lua_push_cell(lua_State *L, kpar_type type, bool is_weak, bool is_result);

void kpar_lua_check_settable(lua_State *L, const kpar_cell *cell);
// Of a boolean result on top of the stack: the recording fails unless something reads it.
void kpar_lua_expect_read(lua_State *L, kpar_cell *cell);

// Pushes a formula of the first `count` values on the stack, which ends with its function and its home or nil.
kpar_cell_formula *kpar_lua_push_cell_formula(lua_State *L, int count, kpar_type type, bool is_weak);
// Whether its value may be used as it is. It neither allocates nor raises.
bool kpar_cell_formula_is_current(lua_State *L, kpar_cell_formula *formula);
// Refuses the value at an index if it is a stale formula.
void kpar_lua_check_cell_formula(lua_State *L, int index);
// Replaces a formula that is not current by one that is, or by a cell. If it is stale that is an error, unless
// `is_live`.
void kpar_lua_settle(lua_State *L, int index, bool is_live);

// For both kinds of formula, on top of the stack, whose user value `maker` is the function that made it.
int kpar_lua_note_maker(lua_State *L, int maker);                                              // returns the line
_Noreturn void kpar_lua_refuse_formula(lua_State *L, int maker, int line, const char *reason); // NULL: it is stale
// While recording, has replays fail once the memory has been written.
void kpar_lua_add_premise(lua_State *L, int maker, int line, kpar_buffer *buffer);

// The type in which Lua holds an element.
static inline kpar_type kpar_type_in_lua(kpar_type type) {
  return type == KPAR_BOOL            ? type
         : kpar_type_is_complex(type) ? KPAR_C128
         : kpar_type_is_float(type)   ? KPAR_F64
                                      : KPAR_I64;
}
