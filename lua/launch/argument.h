// A launch's table of arguments, as core wants it.
#pragma once

#include "core/plan/plan.h"
#include "lua/binding/binding.h"

// Fills `items`, which has room for KPAR_MAX_ARGUMENTS. They borrow from the table, and last only until Lua next
// allocates: a finaliser could then change the table or free a view.
kpar_arguments kpar_lua_arguments(lua_State *L, const kpar_state *state, int table, kpar_argument *items);
// The same for those that a plan depends on, which is quicker. It evaluates no formula. The table has no metatable.
kpar_arguments kpar_lua_planned_arguments(lua_State *L, const kpar_state *state, int table, const kpar_plan *plan,
                                          kpar_argument *items);
// One value, as a launch would take it, but for its name.
kpar_argument kpar_lua_argument(lua_State *L, int index);
