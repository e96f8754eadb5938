// What the formulas' Lua needs of C, as native.lua describes it.
#include "lua/formula/formula.h"

static int fail(lua_State *L) { kpar_lua_fail(L, "%s", lua_tostring(L, 1)); }

static int describe(lua_State *L) {
  kpar_lua_describe(L, 1);
  return 1;
}

static int integer(lua_State *L) {
  lua_pushinteger(L, kpar_lua_integer_in(L, 1, lua_tostring(L, 2), luaL_optinteger(L, 3, LUA_MININTEGER),
                                         luaL_optinteger(L, 4, LUA_MAXINTEGER)));
  return 1;
}

static int element_type(lua_State *L) {
  lua_pushstring(L, kpar_type_name(kpar_lua_element_type(L, 1, "the type")));
  return 1;
}

static int options(lua_State *L) {
  const char *names[] = {lua_tostring(L, 2), lua_tostring(L, 3), NULL};
  if (kpar_lua_options(L, 1, "the options", names))
    lua_pushvalue(L, 1);
  else
    lua_newtable(L);
  return 1;
}

static int on_gpu(lua_State *L) {
  lua_pushboolean(L, kpar_lua_space(L, 1)->backend->memory != NULL);
  return 1;
}

static int packs(lua_State *L) {
  const kpar_runtime *runtime = kpar_lua_runtime(L);
  lua_pushstring(L, runtime->settings[KPAR_SETTING_PACK]);
  lua_pushstring(L, runtime->settings[KPAR_SETTING_PACK_INTO]);
  return 2;
}

static int unfilled(lua_State *L) {
  int64_t extent[KPAR_MAX_RANK];
  kpar_type type = kpar_lua_element_type(L, 1, "the type");
  bool on_host = !kpar_lua_space(L, 3)->backend->memory;
  const kpar_view *view = kpar_lua_new_view(L, type, kpar_lua_check_shape(L, 2, extent), extent);
  if (on_host && !kpar_lua_recording(L)) kpar_buffer_recycle(view->buffer);
  return 1;
}

static int memory(lua_State *L) {
  kpar_view view = *kpar_lua_check_view(L, 1);
  lua_pushinteger(L, (lua_Integer)(uintptr_t)(view.buffer->host + view.offset));
  kpar_lua_push_integers(L, view.rank, view.stride);
  lua_pushboolean(L, view.readonly);
  return 3;
}

static int window(lua_State *L) {
  int64_t extent[KPAR_MAX_RANK], stride[KPAR_MAX_RANK];
  int rank = kpar_lua_check_shape(L, 2, extent);
  kpar_lua_check_shape(L, 3, stride);
  kpar_view *view = kpar_lua_push_derived(L);
  kpar_view_window(view, kpar_lua_check_view(L, 1), lua_tointeger(L, 4), rank, extent, stride);
  return 1;
}

static int may_overlap(lua_State *L) {
  lua_pushboolean(L, kpar_views_may_overlap(kpar_lua_check_view(L, 1), kpar_lua_check_view(L, 2)));
  return 1;
}

static int slices(lua_State *L) {
  const kpar_formula *formula = kpar_lua_check(L, 1, KPAR_CLASS_FORMULA);
  kpar_view shape = {.rank = formula->rank};
  kpar_slice read[KPAR_MAX_RANK];
  for (int d = 0; d < shape.rank; d++) shape.extent[d] = formula->extent[d];
  kpar_lua_check_slices(L, &shape, read);
  lua_createtable(L, shape.rank, 0);
  for (int d = 0; d < shape.rank; d++) {
    kpar_lua_push_integers(L, read[d].drop ? 1 : 3, (const int64_t[]){read[d].lo, read[d].step, read[d].count});
    lua_rawseti(L, -2, d + 1);
  }
  return 1;
}

static int cell(lua_State *L) {
  const kpar_cell *made = kpar_lua_push_cell(L, kpar_lua_element_type(L, 1, "the type"), lua_toboolean(L, 2), false);
  kpar_view_share(kpar_lua_push_view(L), &made->memory.view);
  return 2;
}

static int settle(lua_State *L) {
  kpar_lua_settle(L, 1, lua_toboolean(L, 2));
  lua_settop(L, 1);
  return 1;
}

static int refuse_recording(lua_State *L) {
  kpar_lua_refuse_recording(L, lua_tostring(L, 1), lua_tostring(L, 2));
  return 0;
}

static int unrecorded(lua_State *L) {
  kpar_state *state = kpar_lua_state(L);
  kpar_recording *recording = state->recording;
  state->recording = NULL;
  int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
  state->recording = recording;
  return status == LUA_OK ? 1 : lua_error(L);
}

void kpar_formula_push_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"fail", fail},
                                       {"describe", describe},
                                       {"integer", integer},
                                       {"element_type", element_type},
                                       {"options", options},
                                       {"on_gpu", on_gpu},
                                       {"packs", packs},
                                       {"unfilled", unfilled},
                                       {"memory", memory},
                                       {"window", window},
                                       {"may_overlap", may_overlap},
                                       {"slices", slices},
                                       {"cell", cell},
                                       {"settle", settle},
                                       {"derive", kpar_formula_derive},
                                       {"refuse_recording", refuse_recording},
                                       {"unrecorded", unrecorded},
                                       {"make", kpar_formula_make},
                                       {"inspect", kpar_formula_inspect},
                                       {"type_of", kpar_formula_type_of},
                                       {"check", kpar_formula_check},
                                       {"flatten", kpar_formula_flatten},
                                       {NULL, NULL}};
  lua_newtable(L);
  kpar_lua_register(L, functions);
}
