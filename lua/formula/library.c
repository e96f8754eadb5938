// Loads the formulas' Lua at its first use.
//
// It has globals of its own, since a host need not open Lua's libraries and a script may replace them. It is stripped
// of its line numbers, so that every error and kernel names the script's line.
#include "lua/formula/formula.h"
#include "lua/include/kpar.h"

#include <lualib.h>
#include <string.h>

// Each requires only those before it.
#define MODULES(X)                                                                                                     \
  X(types) X(operations) X(rehearsal) X(program) X(store) X(shape) X(reduce) X(create) X(record) X(init)
#define DECLARE(name) extern const char kpar_formula_##name##_source[];
#define LIST(name) {"lua.formula." #name, kpar_formula_##name##_source},
MODULES(DECLARE)
static const struct { const char *name, *source; } modules[] = {MODULES(LIST)};

static int open_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {{"string", luaopen_string}, {"table", luaopen_table}, {"math", luaopen_math}};
  luaopen_base(L);
  for (size_t l = 0; l < sizeof libraries / sizeof *libraries; l++) {
    lua_pushcfunction(L, libraries[l].func);
    lua_call(L, 0, 1);
    lua_setfield(L, -2, libraries[l].name);
  }
  return 0;
}

// Opening the libraries fills the state's globals and sets the strings' metatable, so both are put back.
static void push_globals(lua_State *L) {
  lua_newtable(L);
  lua_pushliteral(L, "");
  if (!lua_getmetatable(L, -1)) lua_pushnil(L);
  lua_pushglobaltable(L);
  lua_pushvalue(L, -4);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  lua_pushcfunction(L, open_libraries);
  int status = lua_pcall(L, 0, 0, 0);
  if (status != LUA_OK) lua_insert(L, -4);
  lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
  if (status != LUA_OK) lua_error(L);
}

static int add_piece(lua_State *L, const void *piece, size_t size, void *buffer) {
  luaL_Buffer *code = buffer;
  if (!code->L) luaL_buffinit(L, code); // lua_dump has taken its function by now
  luaL_addlstring(code, piece, size);
  return 0;
}

static void push_stripped(lua_State *L, const char *source) {
  luaL_Buffer code = {.L = NULL};
  if (luaL_loadbufferx(L, source, strlen(source), "=formula", "t") != LUA_OK) lua_error(L);
  lua_dump(L, add_piece, &code, true);
  luaL_pushresult(&code);
  if (luaL_loadbufferx(L, lua_tostring(L, -1), lua_rawlen(L, -1), "=formula", "b") != LUA_OK) lua_error(L);
  lua_replace(L, -3);
  lua_pop(L, 1);
}

static int require(lua_State *L) {
  lua_rawget(L, lua_upvalueindex(1));
  return 1;
}

static void push_library(lua_State *L) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  push_globals(L);
  int globals = lua_gettop(L), loaded = globals + 1;
  lua_newtable(L);
  lua_pushvalue(L, loaded);
  lua_pushcclosure(L, require, 1);
  lua_setfield(L, globals, "require");
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_setfield(L, loaded, "kpar");
  kpar_formula_push_native(L);
  lua_setfield(L, loaded, "lua.formula.native");
  for (size_t m = 0; m < sizeof modules / sizeof *modules; m++) {
    push_stripped(L, modules[m].source);
    lua_pushvalue(L, globals);
    lua_setupvalue(L, -2, 1);
    lua_call(L, 0, 1);
    lua_setfield(L, loaded, modules[m].name);
  }
  lua_getfield(L, loaded, "lua.formula.init");
  lua_replace(L, globals);
  lua_settop(L, globals);
}

void kpar_formula_push_export(lua_State *L, const char *name) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, modules) == LUA_TNIL) {
    push_library(L);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, modules) == LUA_TNIL) { // unless a finaliser has loaded it meanwhile
      lua_copy(L, -2, -1);
      lua_pushvalue(L, -1);
      lua_rawsetp(L, LUA_REGISTRYINDEX, modules);
    }
    lua_replace(L, -3);
    lua_pop(L, 1);
  }
  lua_getfield(L, -1, name);
  lua_replace(L, -2);
}
