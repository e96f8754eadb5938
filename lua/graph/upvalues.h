// Finds the Lua values that a recorded function has changed, which no replay would.
#pragma once

#include "lua/binding/binding.h"

// Pushes what the function at an index can reach.
void kpar_lua_note_upvalues(lua_State *L, int function);
// Raises an error that names one which has changed since, unless that was nil.
void kpar_lua_check_upvalues(lua_State *L, int notes);
