#include "lua/recording/recording.h"

void kpar_lua_refuse_recording(lua_State *L, const char *what, const char *advice) {
  kpar_recording *recording = kpar_lua_recording(L);
  if (!recording) return;
  lua_Debug caller;
  kpar_error error;
  kpar_error_set(&error, "a graph cannot record %s%s%s", what, advice ? ": " : "", advice ? advice : "");
  kpar_site_blame(kpar_lua_graph_node(L, &caller).site, &error);
  if (!recording->has_refused) recording->refusal = error;
  recording->has_refused = true;
  kpar_lua_raise(L, &error);
}

void kpar_lua_read_cell(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_type(L, index) == LUA_TUSERDATA && luaL_callmeta(L, index, "__value")) lua_replace(L, index);
}

kpar_graph_node kpar_lua_graph_node(lua_State *L, lua_Debug *caller) {
  kpar_graph_node node = {.site = {.file = "?"}};
  for (int level = 1; lua_getstack(L, level, caller) && lua_getinfo(L, "Sl", caller); level++) {
    node.is_generated |= !kpar_lua_is_script(caller) && *caller->what != 'C';
    if (!kpar_lua_is_script(caller)) continue;
    node.site =
        (kpar_site){.file = *caller->source == '@' ? caller->source + 1 : caller->short_src, caller->currentline};
    break;
  }
  return node;
}

void kpar_lua_anchor(lua_State *L, int index) {
  index = lua_absindex(L, index);
  luaL_checkstack(L, 3, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, kpar_lua_recording(L));
  lua_pushvalue(L, index);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

void kpar_lua_watch_view(lua_State *L, const kpar_view *view) {
  kpar_error error;
  kpar_lua_view *object = (kpar_lua_view *)view;
  kpar_graph *graph = kpar_lua_recording(L)->graph;
  if (object->graph != graph->id && !kpar_graph_watch(graph, &object->watch, &error)) kpar_lua_raise(L, &error);
}

void kpar_lua_record_call(lua_State *L, const char *name, int count) {
  kpar_recording *recording = kpar_lua_recording(L);
  luaL_checkstack(L, 3, NULL);
  luaL_getmetatable(L, "kpar.formula");
  lua_getfield(L, -1, "__record");
  lua_replace(L, -2);
  lua_pushstring(L, name);
  lua_rotate(L, -count - 2, 2);
  if (!recording) {
    lua_call(L, count + 1, 1);
    return;
  }
  bool was_uncounted = recording->is_uncounted;
  recording->is_uncounted = true;
  int status = lua_pcall(L, count + 1, 1, 0);
  recording->is_uncounted = was_uncounted;
  if (status != LUA_OK) lua_error(L);
}
