// Opens kpar.files, which is behind kp.save, kp.plot and the part of kp.load that reads several arrays.
#include "core/io/file.h"
#include "lua/extension/extension.h"

extern const char kpar_files_files[], kpar_files_plot[], kpar_files_vti[], kpar_files_xml[];

static bool call_writer(FILE *stream, const char *draft, void *context, kpar_error *error) {
  lua_State *L = context;
  (void)draft;
  lua_pushlightuserdata(L, stream);
  if (lua_pcall(L, 1, 0, 0) == LUA_OK) return true;
  return kpar_fail(error, "%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "a Lua error");
}

static int replace(lua_State *L) {
  kpar_error error;
  lua_settop(L, 2);
  if (!kpar_file_replace(luaL_checkstring(L, 1), call_writer, L, &error)) kpar_extension_fail(L, "%s", error.message);
  return 0;
}

static int put(lua_State *L) {
  size_t bytes;
  const void *data = lua_tolstring(L, 2, &bytes);
  if (!data) {
    kpar_array array = kpar_extension_array(L, 2, 0);
    data = array.data;
    bytes = kpar_extension_bytes(&array);
  }
  fwrite(data, 1, bytes, lua_touserdata(L, 1));
  return 0;
}

static int measure(lua_State *L) {
  kpar_array array = kpar_extension_array(L, 1, KPAR_GET_IN_PLACE);
  lua_pushinteger(L, (lua_Integer)kpar_extension_bytes(&array));
  lua_pushboolean(L, kpar_extension_is_packed(&array, true));
  lua_pushboolean(L, kpar_extension_is_packed(&array, false));
  return 3;
}

KPAR_API int luaopen_kpar_files(lua_State *L) {
  static const luaL_Reg functions[] = {{"replace", replace}, {"put", put}, {"measure", measure}, {NULL, NULL}};
  luaL_checkversion(L);
  lua_settop(L, 0);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  kpar_extension_push_native(L, functions);
  kpar_extension_run(L, kpar_files_xml);
  kpar_extension_run(L, kpar_files_vti);
  kpar_extension_run(L, kpar_files_plot);
  kpar_extension_run(L, kpar_files_files);
  return 1;
}
