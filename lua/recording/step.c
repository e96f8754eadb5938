// The steps of a graph that the host runs: Lua calls, with the memory that they touch.
#include "lua/recording/recording.h"

enum { MAX_ARGUMENTS = 64 };

// The script may free its own name for a view that the graph made.
static const kpar_view *replace_by_alias(lua_State *L, int index) {
  kpar_view *alias = kpar_lua_push_view(L);
  const kpar_view *view = kpar_lua_check_view(L, index);
  kpar_lua_watch_view(L, view);
  kpar_view_share(alias, view);
  lua_replace(L, index);
  return alias;
}

void kpar_lua_record_step(lua_State *L, const char *name, int count, int reads, kpar_step_role role) {
  if (count > MAX_ARGUMENTS) kpar_lua_fail(L, "a graph's step may have at most %d arguments", MAX_ARGUMENTS);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  kpar_footprint footprints[MAX_ARGUMENTS];
  lua_Debug caller;
  kpar_error error;
  kpar_graph_node node = kpar_lua_graph_node(L, &caller);
  int function = lua_gettop(L) - count;
  for (int a = 0; a < count; a++) {
    int index = function + 1 + a;
    const kpar_view *view = kpar_lua_test(L, index, KPAR_CLASS_VIEW) ? replace_by_alias(L, index)
                                                                     : kpar_lua_test(L, index, KPAR_CLASS_CELL);
    if (view) footprints[node.footprint_count++] = kpar_footprint_of(view, a >= reads, KPAR_TOUCHED_DURING);
  }
  node.footprints = footprints;
  node.name = name;
  node.role = role;
  lua_createtable(L, 1 + count, 1);
  lua_insert(L, function);
  for (int a = 1 + count; a > 0; a--) lua_rawseti(L, function, a);
  lua_pushinteger(L, 1 + count);
  lua_rawseti(L, function, 0);
  kpar_recording *recording = kpar_lua_recording(L);
  const kpar_graph_node *added = kpar_graph_add_host_step(recording->graph, node, &error);
  if (!added) kpar_lua_raise(L, &error);
  lua_rawgetp(L, LUA_REGISTRYINDEX, recording);
  lua_insert(L, function);
  lua_rawsetp(L, function, added);
  lua_pop(L, 1);
}

static int call_step(lua_State *L) {
  lua_rawgeti(L, 1, 0);
  int count = (int)lua_tointeger(L, -1);
  luaL_checkstack(L, count, NULL);
  for (int a = 1; a <= count; a++) lua_rawgeti(L, 1, a);
  lua_call(L, count - 1, 0);
  return 0;
}

// The step's launches go to the space that it was recorded for.
static bool run_step(kpar_graph_host *host, const kpar_graph_node *node, kpar_error *error) {
  const kpar_lua_graph_host *self = (kpar_lua_graph_host *)host;
  lua_State *L = self->L;
  kpar_space *current = node->space->runtime->current;
  node->space->runtime->current = node->space;
  lua_pushcfunction(L, call_step);
  lua_rawgetp(L, self->steps, node);
  int status = lua_pcall(L, 1, 0, 0);
  node->space->runtime->current = current;
  if (status == LUA_OK) return true;
  kpar_error_set(error, "%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a Lua error");
  error->located = status == LUA_ERRRUN;
  lua_pop(L, 1);
  return false;
}

kpar_lua_graph_host kpar_lua_host_steps(lua_State *L, int steps) {
  luaL_checkstack(L, 2, NULL);
  return (kpar_lua_graph_host){{run_step}, L, lua_absindex(L, steps)};
}
