#include "lua/extension/extension.h"

#include <string.h>

void kpar_extension_fail(lua_State *L, const char *format, ...) {
  lua_Debug caller;
  int level = 1;
  while (lua_getstack(L, level, &caller) && lua_getinfo(L, "Sl", &caller) && caller.currentline <= 0) level++;
  luaL_where(L, level);
  va_list values;
  va_start(values, format);
  lua_pushvfstring(L, format, values);
  va_end(values);
  lua_concat(L, 2);
  lua_error(L);
  __builtin_unreachable();
}

kpar_array kpar_extension_array(lua_State *L, int index, int flags) {
  kpar_array array;
  const char *failure = kpar_get(L, index, flags, &array);
  if (failure) kpar_extension_fail(L, "%s", failure);
  return array;
}

kpar_type kpar_extension_type(const kpar_array *array) {
  kpar_type type = KPAR_U8;
  kpar_type_parse(array->type, &type);
  return type;
}

size_t kpar_extension_bytes(const kpar_array *array) {
  size_t bytes = kpar_type_size(kpar_extension_type(array));
  for (int d = 0; d < array->rank; d++) bytes *= (size_t)array->extent[d];
  return bytes;
}

bool kpar_extension_is_packed(const kpar_array *array, bool row_major) {
  uint64_t size = 1;
  for (int n = 0; n < array->rank; n++) {
    int d = row_major ? array->rank - 1 - n : n;
    if (array->extent[d] > 1 && (uint64_t)array->stride[d] != size) return false;
    size *= (uint64_t)array->extent[d];
  }
  return true;
}

static int fail(lua_State *L) {
  lua_getfield(L, 1, "format");
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  kpar_extension_fail(L, "%s", lua_tostring(L, -1));
}

static const char *push_description(lua_State *L, int index) {
  int type = lua_type(L, index);
  if (type == LUA_TSTRING) return lua_pushfstring(L, "\"%s\"", lua_tostring(L, index));
  if (type == LUA_TNIL || type == LUA_TNUMBER || type == LUA_TBOOLEAN) return luaL_tolstring(L, index, NULL);
  return lua_pushfstring(
      L, "a %s", luaL_getmetafield(L, index, "__name") == LUA_TSTRING ? lua_tostring(L, -1) : lua_typename(L, type));
}

static int describe(lua_State *L) {
  lua_settop(L, 1);
  push_description(L, 1);
  return 1;
}

static int is_cell(lua_State *L) {
  lua_pushboolean(L, luaL_testudata(L, 1, "kpar.cell") || luaL_testudata(L, 1, "kpar.cell_formula"));
  return 1;
}

static int is_array(lua_State *L) {
  lua_pushboolean(L, luaL_testudata(L, 1, "kpar.view") || luaL_testudata(L, 1, "kpar.formula"));
  return 1;
}

_Noreturn static void refuse_option(lua_State *L, int key, int last) {
  const char *known = last > 1 ? lua_tostring(L, 2) : "none";
  for (int n = 3; n <= last; n++) known = lua_pushfstring(L, "%s, %s", known, lua_tostring(L, n));
  kpar_extension_fail(L, "unknown option %s (the options are %s)", push_description(L, key), known);
}

static int options(lua_State *L) {
  int last = lua_gettop(L);
  if (lua_isnil(L, 1)) {
    lua_newtable(L);
    return 1;
  }
  if (!lua_istable(L, 1)) kpar_extension_fail(L, "the options go in a table, not %s", push_description(L, 1));
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
    int n = 2;
    while (n <= last && !lua_rawequal(L, n, -2)) n++;
    if (n > last) refuse_option(L, last + 1, last);
  }
  lua_settop(L, 1);
  return 1;
}

static int library(lua_State *L) {
  lua_getglobal(L, "require");
  lua_pushvalue(L, 1);
  if (lua_pcall(L, 1, 1, 0) == LUA_OK) return 1;
  kpar_extension_fail(L, "%s is missing: install it (on Debian, the package %s) and build kparlua again\n%s",
                      lua_tostring(L, 2), lua_tostring(L, 3), luaL_tolstring(L, -1, NULL));
}

void kpar_extension_push_native(lua_State *L, const luaL_Reg *functions) {
  static const luaL_Reg shared[] = {{"fail", fail},       {"describe", describe}, {"is_array", is_array},
                                    {"is_cell", is_cell}, {"options", options},   {"library", library},
                                    {NULL, NULL}};
  luaL_newlib(L, shared);
  lua_getfield(L, LUA_REGISTRYINDEX, "kpar.recorder");
  lua_setfield(L, -2, "recorder");
  if (functions) luaL_setfuncs(L, functions, 0);
}

static int add_piece(lua_State *L, const void *piece, size_t size, void *buffer) {
  luaL_Buffer *code = buffer;
  if (!code->L) luaL_buffinit(L, code); // lua_dump has taken its function by now
  luaL_addlstring(code, piece, size);
  return 0;
}

void kpar_extension_run(lua_State *L, const char *source) {
  int count = lua_gettop(L);
  luaL_Buffer code = {.L = NULL};
  if (luaL_loadbufferx(L, source, strlen(source), "=kpar", "t") != LUA_OK) lua_error(L);
  lua_dump(L, add_piece, &code, true);
  luaL_pushresult(&code);
  if (luaL_loadbufferx(L, lua_tostring(L, -1), lua_rawlen(L, -1), "=kpar", "b") != LUA_OK) lua_error(L);
  lua_replace(L, count + 1);
  lua_settop(L, count + 1);
  for (int index = 1; index <= count; index++) lua_pushvalue(L, index);
  lua_call(L, count, 1);
}
