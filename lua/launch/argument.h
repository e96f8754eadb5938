// A launch's table of arguments, as core wants it.
#pragma once

#include "core/nest/argument.h"
#include "lua/binding/binding.h"

// Fills `items`, which has room for KPAR_MAX_ARGUMENTS. They borrow from the table, and last only until Lua next
// allocates: a finaliser could then change the table or free a view.
kpar_arguments kpar_lua_arguments(lua_State *L, const kpar_state *state, int table, kpar_argument *items);
// One value, as a launch would take it, but for its name.
kpar_argument kpar_lua_argument(lua_State *L, int index);
