// Loading and saving views.
#include "core/io/heat_map.h"
#include "core/io/mtx.h"
#include "core/io/npy.h"
#include "lua/view/view.h"

#include <string.h>
#include <strings.h>

static bool read_npy(const char *path, kpar_view *view, kpar_error *error) {
  kpar_input input;
  if (!kpar_input_open(&input, path, error)) return false;
  bool loaded = kpar_npy_read(&input, view, error);
  fclose(input.stream);
  return loaded;
}

static int load(lua_State *L) {
  kpar_error error;
  const char *path = kpar_lua_string(L, 1, "the path");
  kpar_view *view = kpar_lua_push_view(L);
  for (int tries = 0; !read_npy(path, view, &error); tries++) kpar_lua_recover(L, tries, &error);
  kpar_lua_charge(L, kpar_view_bytes(view));
  return 1;
}

static bool read_mtx(const char *path, kpar_csr *matrix, kpar_error *error) {
  kpar_input input;
  if (!kpar_input_open(&input, path, error)) return false;
  bool loaded = kpar_mtx_read(&input, matrix, error);
  fclose(input.stream);
  return loaded;
}

static kpar_view *add_view(lua_State *L, const char *name) {
  kpar_view *view = kpar_lua_push_view(L);
  lua_setfield(L, -2, name);
  return view;
}

static int load_mtx(lua_State *L) {
  kpar_error error;
  const char *path = kpar_lua_string(L, 1, "the path");
  lua_createtable(L, 0, 5);
  kpar_csr matrix = {.ptr = add_view(L, "ptr"), .col = add_view(L, "col"), .val = add_view(L, "val")};
  for (int tries = 0; !read_mtx(path, &matrix, &error); tries++) kpar_lua_recover(L, tries, &error);
  kpar_lua_charge(L, kpar_view_bytes(matrix.ptr) + kpar_view_bytes(matrix.col) + kpar_view_bytes(matrix.val));
  lua_pushinteger(L, matrix.rows);
  lua_setfield(L, -2, "rows");
  lua_pushinteger(L, matrix.columns);
  lua_setfield(L, -2, "cols");
  return 1;
}

static kpar_writer *choose_writer(lua_State *L, const char *path) {
  const char *ending = strrchr(path, '.');
  if (ending && strcasecmp(ending, ".npy") == 0) return kpar_npy_write;
  if (ending && strcasecmp(ending, ".png") == 0) return kpar_heat_map_write;
  kpar_lua_fail(L, "cannot save %s: the name must end in .npy or .png", path);
}

int kpar_lua_view_save(lua_State *L) {
  kpar_error error;
  kpar_lua_check_view(L, 1);
  const char *path = kpar_lua_string(L, 2, "the path");
  kpar_writer *writer = choose_writer(L, path);
  luaL_argcheck(L, lua_isnoneornil(L, 3), 3, "save takes a path alone");
  for (int tries = 0; !kpar_file_save(path, writer, kpar_lua_check_view(L, 1), &error); tries++)
    kpar_lua_recover(L, tries, &error);
  return 0;
}

void kpar_lua_open_io(lua_State *L) {
  static const luaL_Reg functions[] = {{"load", load}, {"load_mtx", load_mtx}, {NULL, NULL}};
  kpar_lua_register(L, functions);
}
