// What the modules that are loaded on first use share. They reach the library through kpar.h and Lua alone.
#pragma once

#include "core/base/error.h"
#include "core/base/types.h"
#include "lua/include/kpar.h"

#include <lauxlib.h>
#include <lua.h>

// Raises an error at the script's line; the format is lua_pushfstring's.
_Noreturn void kpar_extension_fail(lua_State *L, const char *format, ...);

// kpar_get, raising its failure.
kpar_array kpar_extension_array(lua_State *L, int index, int flags);
kpar_type kpar_extension_type(const kpar_array *array);
size_t kpar_extension_bytes(const kpar_array *array);
// Whether the elements fill one block, in row-major order or else in column-major.
bool kpar_extension_is_packed(const kpar_array *array, bool row_major);

// Pushes a table of the functions that extension.lua describes, and of a module's own, which may be NULL.
void kpar_extension_push_native(lua_State *L, const luaL_Reg *functions);
// Runs Lua source, with all that is on the stack as its arguments, and pushes its result. It loses its line numbers, so
// that an error in any of the library's functions names the script's line.
void kpar_extension_run(lua_State *L, const char *source);
