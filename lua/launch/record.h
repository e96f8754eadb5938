// A launch that is recorded in place of being run.
#pragma once

#include "lua/cell/cell.h"

// Pushes a cell or a view for each result of the launch's variant, makes them its `into`, and returns how many.
int kpar_lua_push_targets(lua_State *L, kpar_launch *launch);
// Prepares the launch, and adds it to the graph.
void kpar_lua_record_launch(lua_State *L, kpar_launch *launch);
