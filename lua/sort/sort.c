// kp.sort. The algorithm is sort.lua, which is loaded at the first call.
#include "lua/include/kpar.h"
#include "lua/view/view.h"

#include <inttypes.h>
#include <string.h>

extern const char kpar_sort_source[];

static int64_t check_column(lua_State *L, int index, const char *what) {
  const kpar_view *view = kpar_lua_check_view(L, index);
  if (view->rank != 1) kpar_lua_fail(L, "the %s must have rank 1, not %d", what, view->rank);
  if (view->readonly) kpar_lua_fail(L, "the %s are read-only", what);
  return view->extent[0];
}

static void push_algorithm(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, kpar_sort_source) != LUA_TNIL) return;
  lua_pop(L, 1);
  if (luaL_loadbufferx(L, kpar_sort_source, strlen(kpar_sort_source), "=kp.sort", "t") != LUA_OK) lua_error(L);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_call(L, 1, 1);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, kpar_sort_source);
}

static bool has_gaps(lua_State *L, int index) {
  return !lua_isnil(L, index) && !kpar_view_is_packed(kpar_lua_check_view(L, index), KPAR_LAYOUT_RIGHT);
}

static int sort(lua_State *L) {
  luaL_argcheck(L, lua_isnoneornil(L, 3), 3, "sort takes keys and values alone");
  int views = lua_isnoneornil(L, 2) ? 1 : 2;
  lua_settop(L, 2);
  int64_t keys = check_column(L, 1, "keys"), values = views == 1 ? keys : check_column(L, 2, "values");
  kpar_type type = kpar_lua_check_view(L, 1)->type;
  if (kpar_type_is_complex(type)) kpar_lua_fail(L, "keys of %s have no order", kpar_type_name(type));
  if (keys != values) kpar_lua_fail(L, "there are %" PRId64 " keys but %" PRId64 " values", keys, values);
  bool on_gpu = kpar_lua_space(L, 3)->backend->memory;
  push_algorithm(L);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_pushboolean(L, on_gpu);
  lua_pushboolean(L, has_gaps(L, 1));
  lua_pushboolean(L, has_gaps(L, 2));
  lua_call(L, 5, 0);
  lua_settop(L, views);
  return views;
}

void kpar_lua_open_sort(lua_State *L) {
  static const luaL_Reg functions[] = {{"sort", sort}, {NULL, NULL}};
  kpar_lua_register(L, functions);
}
