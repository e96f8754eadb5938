// kp.sort. The algorithms are cpu.lua and gpu.lua, each of which is loaded when it is first needed.
#include "lua/include/kpar.h"
#include "lua/view/view.h"

#include <inttypes.h>
#include <string.h>

typedef const char *algorithm(void); // gives its source
algorithm kpar_unpack_sort_cpu, kpar_unpack_sort_gpu;

static int64_t check_column(lua_State *L, int index, const char *what) {
  const kpar_view *view = kpar_lua_check_view(L, index);
  if (view->rank != 1) kpar_lua_fail(L, "the %s must have rank 1, not %d", what, view->rank);
  if (view->readonly) kpar_lua_fail(L, "the %s are read-only", what);
  return view->extent[0];
}

static void push_algorithm(lua_State *L, algorithm *unpack) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, (void *)unpack) != LUA_TNIL) return;
  lua_pop(L, 1);
  const char *source = unpack();
  if (luaL_loadbufferx(L, source, strlen(source), "=kp.sort", "t") != LUA_OK) lua_error(L);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_call(L, 1, 1);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, (void *)unpack);
}

static bool has_gaps(lua_State *L, int index) {
  return !lua_isnil(L, index) && !kpar_view_is_packed(kpar_lua_check_view(L, index), KPAR_LAYOUT_RIGHT);
}

static lua_Integer element_bytes(lua_State *L, int index) {
  return lua_isnil(L, index) ? 0 : (lua_Integer)kpar_type_size(kpar_lua_check_view(L, index)->type);
}

static void run(lua_State *L, algorithm *unpack) {
  push_algorithm(L, unpack);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  lua_pushboolean(L, has_gaps(L, 1));
  lua_pushboolean(L, has_gaps(L, 2));
  lua_pushinteger(L, element_bytes(L, 1));
  lua_pushinteger(L, element_bytes(L, 2));
  lua_call(L, 6, 0);
}

static int sort(lua_State *L);

// A CPU's sort chooses its launches by the keys, so the host runs it.
static void record(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushcclosure(L, sort, 1);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  kpar_lua_record_step(L, "kp.sort", 2, 0, KPAR_STEP_COMPUTES);
}

static int sort(lua_State *L) {
  luaL_argcheck(L, lua_isnoneornil(L, 3), 3, "sort takes keys and values alone");
  int views = lua_isnoneornil(L, 2) ? 1 : 2;
  lua_settop(L, 2);
  int64_t keys = check_column(L, 1, "keys"), values = views == 1 ? keys : check_column(L, 2, "values");
  kpar_type type = kpar_lua_check_view(L, 1)->type;
  if (kpar_type_is_complex(type)) kpar_lua_fail(L, "keys of %s have no order", kpar_type_name(type));
  if (keys != values) kpar_lua_fail(L, "there are %" PRId64 " keys but %" PRId64 " values", keys, values);
  algorithm *unpack = kpar_lua_space(L, 3)->backend->memory ? kpar_unpack_sort_gpu : kpar_unpack_sort_cpu;
  if (keys > 1 && unpack == kpar_unpack_sort_cpu && kpar_lua_recording(L))
    record(L);
  else if (keys > 1)
    run(L, unpack);
  lua_settop(L, views);
  return views;
}

void kpar_lua_open_sort(lua_State *L) {
  static const luaL_Reg functions[] = {{"sort", sort}, {NULL, NULL}};
  kpar_lua_register(L, functions);
}
