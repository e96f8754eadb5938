// Lets `require` find modules in the script's folder. It is a searcher of its own, and the last: an entry in
// package.path would come before package.cpath, and cannot hold a folder with `;` or `?` in its name.
#include "lua/runner/runner.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FOLDER = 1, LOADLIB };

// Each of these leaves the module's loader on top of the stack, or else a message.
static bool load_lua(lua_State *L, const char *path, const char *name) {
  (void)name;
  return luaL_loadfile(L, path) == LUA_OK;
}

static bool load_c(lua_State *L, const char *path, const char *name) {
  const char *stem = luaL_gsub(L, lua_pushlstring(L, name, strcspn(name, "-")), ".", "_");
  lua_pushvalue(L, lua_upvalueindex(LOADLIB));
  lua_pushstring(L, path);
  lua_pushfstring(L, "luaopen_%s", stem);
  lua_call(L, 2, 2);
  if (lua_isnil(L, -2)) return false;
  lua_pop(L, 1);
  return true;
}

static const struct {
  const char *ending;
  bool (*load)(lua_State *L, const char *path, const char *name);
} kinds[] = {{".lua", load_lua}, {"/init.lua", load_lua}, {".so", load_c}};

static int search(lua_State *L) {
  const char *name = luaL_checkstring(L, 1), *relative = luaL_gsub(L, name, ".", "/"), *tried = "";
  for (int k = 0; k < KPAR_COUNT(kinds); k++) {
    const char *path =
        lua_pushfstring(L, "%s/%s%s", lua_tostring(L, lua_upvalueindex(FOLDER)), relative, kinds[k].ending);
    if (access(path, R_OK) == 0) {
      if (!kinds[k].load(L, path, name))
        return luaL_error(L, "error loading module '%s' from file '%s':\n\t%s", name, path, lua_tostring(L, -1));
      lua_pushstring(L, path);
      return 2;
    }
    tried = lua_pushfstring(L, "%s%sno file '%s'", tried, k ? "\n\t" : "", path);
  }
  return 1;
}

void kpar_runner_search_beside(lua_State *L, const char *script) {
  char path[PATH_MAX];
  if (!realpath(script, path)) return; // a pipe has no folder, and a missing script is reported when it is loaded
  lua_getglobal(L, "package");
  lua_getfield(L, -1, "searchers");
  lua_pushlstring(L, path, (size_t)(strrchr(path, '/') - path));
  lua_getfield(L, -3, "loadlib");
  lua_pushcclosure(L, search, 2);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  lua_pop(L, 2);
}
