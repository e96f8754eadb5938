// Arithmetic on cells, done at once or recorded.
#pragma once

#include "core/graph/calculation.h"
#include "lua/cell/cell.h"
#include "lua/launch/argument.h"

// The operands are scalars, whose types complete the calculation. The result goes to `target`, or if that is NULL,
// which it may not be while recording, to `value`.
void kpar_lua_calculate(lua_State *L, kpar_calculation calculation, const kpar_argument *operands, kpar_cell *target,
                        kpar_scalar *value);
// Stores a number, a cell or a formula of them, as Lua would in an element.
void kpar_lua_store_in_cell(lua_State *L, kpar_cell *target, int index);
// Pushes what a call returns for the number in a cell: the number, or while recording a cell that stands for it.
void kpar_lua_push_result(lua_State *L, int cell);
