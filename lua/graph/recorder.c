#include "lua/graph/recorder.h"

#include "lua/cell/cell.h"

static kpar_recording *check_recording(lua_State *L) {
  kpar_recording *recording = kpar_lua_recording(L);
  if (!recording) kpar_lua_fail(L, "no graph is being recorded");
  return recording;
}

static int is_recording(lua_State *L) {
  lua_pushboolean(L, kpar_lua_recording(L) != NULL);
  return 1;
}

static int refuse(lua_State *L) {
  kpar_lua_refuse_recording(L, luaL_checkstring(L, 1), luaL_optstring(L, 2, NULL));
  return 0;
}

static int step(lua_State *L) {
  static const char *const roles[] = {"computes", "communicates", "waits", NULL};
  luaL_checktype(L, 4, LUA_TFUNCTION);
  if (kpar_lua_recording(L))
    kpar_lua_record_step(L, luaL_checkstring(L, 1), lua_gettop(L) - 4, (int)luaL_checkinteger(L, 3),
                         (kpar_step_role)luaL_checkoption(L, 2, NULL, roles));
  else
    lua_call(L, lua_gettop(L) - 4, 0);
  return 0;
}

static int result(lua_State *L) {
  kpar_lua_push_cell(L, kpar_type_in_lua(kpar_lua_element_type(L, 1, "the type")), true, true);
  return 1;
}

static int view(lua_State *L) {
  int64_t extent[KPAR_MAX_RANK];
  kpar_type type = kpar_lua_element_type(L, 1, "the type");
  kpar_lua_new_view(L, type, kpar_lua_check_shape(L, 2, extent), extent);
  return 1;
}

static int locate(lua_State *L) {
  const kpar_space *space = check_recording(L)->graph->space;
  if (!kpar_lua_test(L, 1, KPAR_CLASS_VIEW)) kpar_lua_fail(L, "expected a view, not %s", kpar_lua_describe(L, 1));
  const kpar_view *given = kpar_lua_check_view(L, 1);
  if (given->readonly && lua_toboolean(L, 2)) kpar_lua_fail(L, "the view is read-only");
  bool is_packed = kpar_view_is_packed(given, KPAR_LAYOUT_RIGHT);
  lua_pushstring(L, space->backend->memory ? space->name : NULL);
  lua_pushboolean(L, is_packed);
  return 2;
}

static int begin(lua_State *L) {
  lua_Debug caller;
  kpar_site site = kpar_lua_graph_node(L, &caller).site;
  lua_rawgetp(L, LUA_REGISTRYINDEX, check_recording(L));
  lua_pushvalue(L, 1);
  lua_pushfstring(L, "the %s recorded at %s:%d %s", luaL_checkstring(L, 2), site.file, site.line,
                  luaL_checkstring(L, 3));
  lua_rawset(L, -3);
  return 0;
}

static int finish(lua_State *L) {
  lua_settop(L, 1);
  lua_rawgetp(L, LUA_REGISTRYINDEX, check_recording(L));
  lua_pushvalue(L, 1);
  bool is_own = lua_rawget(L, 2) != LUA_TNIL;
  if (is_own) kpar_lua_anchor(L, 1);
  lua_pushboolean(L, is_own);
  return 1;
}

void kpar_lua_open_recorder(lua_State *L) {
  static const luaL_Reg functions[] = {{"is_recording", is_recording},
                                       {"refuse", refuse},
                                       {"step", step},
                                       {"result", result},
                                       {"view", view},
                                       {"locate", locate},
                                       {"begin", begin},
                                       {"finish", finish},
                                       {NULL, NULL}};
  lua_newtable(L);
  kpar_lua_register(L, functions);
  lua_setfield(L, LUA_REGISTRYINDEX, "kpar.recorder");
}
