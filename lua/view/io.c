// Loading and saving views.
#include "core/io/heat_map.h"
#include "core/io/mtx.h"
#include "core/io/npy.h"
#include "lua/view/view.h"

#include <math.h>
#include <string.h>
#include <strings.h>

// Calls a function of the module kpar.files with what is on the stack, of which the first is a path.
static int call_module(lua_State *L, const char *name) {
  int count = lua_gettop(L);
  kpar_lua_refuse_recording(L, *name == 'p' ? "kp.plot" : "kp.save", NULL);
  kpar_lua_string(L, 1, "the path");
  lua_getglobal(L, "require");
  lua_pushliteral(L, "kpar.files");
  if (lua_pcall(L, 1, 1, 0) != LUA_OK)
    kpar_lua_fail(L, "kp.%s needs kpar.files: %s", name, luaL_tolstring(L, -1, NULL));
  lua_getfield(L, -1, name);
  lua_insert(L, 1);
  lua_pop(L, 1);
  lua_call(L, count, LUA_MULTRET);
  return lua_gettop(L);
}

static int save(lua_State *L) { return call_module(L, "save"); }
static int plot(lua_State *L) { return call_module(L, "plot"); }

static bool ends_in(const char *path, const char *ending) {
  const char *own = strrchr(path, '.');
  return own && strcasecmp(own, ending) == 0;
}

// The format of a file of several arrays, or NULL. An HDF5 file may start with a block of its user's.
static const char *recognise(const kpar_input *input) {
  char start[4] = "";
  bool is_long = fread(start, sizeof start, 1, input->stream) == 1;
  rewind(input->stream);
  if (!is_long || memcmp(start, "\x93NUM", 4) == 0) return NULL;
  if (memcmp(start, "\x89HDF", 4) == 0) return "hdf5";
  if (memcmp(start, "PK", 2) == 0 || ends_in(input->name, ".npz")) return "npz";
  return ends_in(input->name, ".h5") || ends_in(input->name, ".hdf5") ? "hdf5" : NULL;
}

// For the module: reads a kpar_input that is a member of an archive.
static int read_member(lua_State *L) {
  kpar_error error;
  void *data;
  const kpar_input *input = lua_touserdata(L, 1);
  kpar_view *view = kpar_lua_push_view(L);
  kpar_quota *quota = &kpar_lua_runtime(L)->quota;
  kpar_lua_charge(L, input->size);
  if (quota->is_capped && quota->used + input->size > quota->cap) lua_gc(L, LUA_GCCOLLECT); // there is no second try
  if (!kpar_npy_read(input, quota, view, &error) || !kpar_view_acquire(view, NULL, KPAR_WRITE, &data, &error))
    kpar_lua_raise(L, &error);
  uint8_t *flags = data;
  for (int64_t i = view->type == KPAR_BOOL ? kpar_view_count(view) : 0; i-- > 0;) flags[i] = flags[i] != 0;
  return 1;
}

static bool read_npy(const char *path, kpar_quota *quota, kpar_view *view, const char **other_format,
                     kpar_error *error) {
  kpar_input input;
  if (!kpar_input_open(&input, path, error)) return false;
  bool loaded = (*other_format = recognise(&input)) || kpar_npy_read(&input, quota, view, error);
  fclose(input.stream);
  return loaded;
}

static int load(lua_State *L) {
  kpar_lua_refuse_recording(L, "kp.load", NULL);
  kpar_error error;
  const char *path = kpar_lua_string(L, 1, "the path"), *format = NULL;
  lua_settop(L, 2);
  kpar_view *view = kpar_lua_push_view(L);
  kpar_quota *quota = &kpar_lua_runtime(L)->quota;
  for (int tries = 0; !read_npy(path, quota, view, &format, &error); tries++) kpar_lua_recover(L, tries, &error);
  if (format) {
    lua_settop(L, 2);
    lua_pushstring(L, format);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, read_member, 1);
    return call_module(L, "load");
  }
  view->type = kpar_type_in_view(view->type);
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
  kpar_lua_refuse_recording(L, "kp.load_mtx", NULL);
  kpar_error error;
  const char *path = kpar_lua_string(L, 1, "the path");
  lua_createtable(L, 0, 5);
  kpar_csr matrix = {.ptr = add_view(L, "ptr"),
                     .col = add_view(L, "col"),
                     .val = add_view(L, "val"),
                     .quota = &kpar_lua_runtime(L)->quota};
  for (int tries = 0; !read_mtx(path, &matrix, &error); tries++) kpar_lua_recover(L, tries, &error);
  kpar_lua_charge(L, kpar_view_bytes(matrix.ptr) + kpar_view_bytes(matrix.col) + kpar_view_bytes(matrix.val));
  lua_pushinteger(L, matrix.rows);
  lua_setfield(L, -2, "rows");
  lua_pushinteger(L, matrix.columns);
  lua_setfield(L, -2, "cols");
  return 1;
}

static double read_bound(lua_State *L, int options, const char *name) {
  if (!kpar_lua_field(L, options, name)) return NAN;
  double bound = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
  if (!isfinite(bound)) kpar_lua_fail(L, "%s must be a finite number, not %s", name, kpar_lua_describe(L, -1));
  return bound;
}

static kpar_heat_map read_picture(lua_State *L, int options) {
  kpar_heat_map map = {.min = NAN, .max = NAN, .scale = 1};
  if (!kpar_lua_options(L, options, "a picture's options", (const char *[]){"min", "max", "scale", NULL})) return map;
  map.min = read_bound(L, options, "min");
  map.max = read_bound(L, options, "max");
  if (isgreater(map.min, map.max)) kpar_lua_fail(L, "min is %g, which is more than max, %g", map.min, map.max);
  if (kpar_lua_field(L, options, "scale")) map.scale = kpar_lua_integer_in(L, -1, "scale", 1, 1 << 15);
  return map;
}

int kpar_lua_view_save(lua_State *L) {
  kpar_lua_refuse_recording(L, "save", NULL);
  kpar_error error;
  kpar_lua_check_view(L, 1);
  const char *path = kpar_lua_string(L, 2, "the path");
  bool is_picture = ends_in(path, ".png");
  if (!is_picture && !ends_in(path, ".npy"))
    kpar_lua_fail(L, "cannot save %s: the name must end in .npy or .png; kp.save writes .npz, .h5 and .vti", path);
  luaL_argcheck(L, is_picture || lua_isnoneornil(L, 3), 3, "save takes a path alone");
  kpar_heat_map map = read_picture(L, 3);
  for (int tries = 0;; tries++) {
    map.view = kpar_lua_check_view(L, 1);
    if (is_picture ? kpar_file_replace(path, kpar_heat_map_write, &map, &error)
                   : kpar_file_save(path, kpar_npy_write, map.view, &error))
      return 0;
    kpar_lua_recover(L, tries, &error);
  }
}

void kpar_lua_open_io(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"load", load}, {"load_mtx", load_mtx}, {"save", save}, {"plot", plot}, {NULL, NULL}};
  kpar_lua_register(L, functions);
}
