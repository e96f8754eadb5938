// How the modules that are loaded on first use record their calls. recorder.lua describes it.
#pragma once

#include <lua.h>

void kpar_lua_open_recorder(lua_State *L);
