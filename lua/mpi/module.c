// Opens kpar.mpi, and holds what its C files share: errors, and the memory of views.
#include "lua/mpi/core.h"

#include <limits.h>
#include <string.h>

extern const char kpar_mpi_calls[], kpar_mpi_domain[];

// The library does not export its table of types.
#define NAME(constant, host, mpi, dlpack, name, ...) name,
#define DATATYPE(constant, host, mpi, ...) mpi,
static const char *const type_names[KPAR_TYPE_COUNT] = {KPAR_TYPES(NAME)};

void kpar_mpi_check(lua_State *L, int result) {
  if (result == MPI_SUCCESS) return;
  char message[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(result, message, &length);
  kpar_extension_fail(L, "MPI failed: %s", message);
}

static int fail(lua_State *L) { kpar_extension_fail(L, "%s", luaL_checkstring(L, 1)); }

static int check_count(lua_State *L, const kpar_array *array) {
  lua_Integer count = 1;
  for (int d = 0; d < array->rank; d++) count *= array->extent[d];
  if (count > INT_MAX) kpar_extension_fail(L, "MPI takes at most %d elements at a time, not %I", INT_MAX, count);
  return (int)count;
}

kpar_mpi_buffer kpar_mpi_check_buffer(lua_State *L, int index, int flags) {
  const MPI_Datatype types[KPAR_TYPE_COUNT] = {KPAR_TYPES(DATATYPE)};
  kpar_array array = kpar_extension_array(L, index, flags);
  size_t t = 0;
  while (t + 1 < KPAR_TYPE_COUNT && strcmp(type_names[t], array.type) != 0) t++;
  return (kpar_mpi_buffer){array.data, check_count(L, &array), types[t]};
}

// locate(view, writes) checks a view. It returns the device that holds the data, if any, and whether the view is
// packed: in row-major order without gaps.
static int locate(lua_State *L) {
  kpar_array array = kpar_extension_array(L, 1, KPAR_GET_IN_PLACE);
  if (array.readonly && lua_toboolean(L, 2)) kpar_extension_fail(L, "the view is read-only");
  lua_pushstring(L, array.space);
  lua_pushboolean(L, kpar_extension_is_packed(&array, true));
  return 2;
}

static void push_type_names(lua_State *L) {
  lua_createtable(L, KPAR_TYPE_COUNT, 0);
  for (int t = 0; t < KPAR_TYPE_COUNT; t++) {
    lua_pushstring(L, type_names[t]);
    lua_rawseti(L, -2, t + 1);
  }
}

static void push_core(lua_State *L) {
  static const luaL_Reg basics[] = {{"fail", fail}, {"locate", locate}, {NULL, NULL}};
  const luaL_Reg *parts[] = {basics, kpar_mpi_collectives, kpar_mpi_messages, kpar_mpi_node, NULL};
  kpar_mpi_open_world(L);
  const kpar_mpi_world *world = lua_touserdata(L, -1);
  lua_newtable(L);
  for (const luaL_Reg **part = parts; *part; part++) {
    lua_pushvalue(L, -2);
    luaL_setfuncs(L, *part, 1);
  }
  int rank;
  MPI_Comm_rank(world->comm, &rank);
  lua_pushinteger(L, rank);
  lua_setfield(L, -2, "rank");
  lua_pushinteger(L, world->size);
  lua_setfield(L, -2, "size");
  push_type_names(L);
  lua_setfield(L, -2, "types");
  lua_remove(L, -2);
}

// Each part of the Lua half is given what is on the stack: kpar, this module's table, the C half and the extension's.
static void run_part(lua_State *L, const char *source) {
  kpar_extension_run(L, source);
  lua_pop(L, 1);
}

KPAR_API int luaopen_kpar_mpi(lua_State *L) {
  luaL_checkversion(L);
  lua_settop(L, 0);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_newtable(L);
  push_core(L);
  kpar_extension_push_native(L, NULL);
  run_part(L, kpar_mpi_calls);
  run_part(L, kpar_mpi_domain);
  lua_settop(L, 2);
  return 1;
}
