// kpar.h as Lua functions, so that specs can play the host. Addresses are integers, and a failure is a Lua error.
#include "lua/host/dlpack.h"
#include "lua/include/kpar.h"

#include <lauxlib.h>
#include <stdlib.h>

enum { MAX_DIMENSIONS = 9 };

static int releases;

static void count_release(void *context) { ++*(int *)context; }

static void *address(lua_State *L, int index) { return (void *)(uintptr_t)lua_tointeger(L, index); }

static void push_address(lua_State *L, const void *pointer) { lua_pushinteger(L, (lua_Integer)(uintptr_t)pointer); }

// A failed call must have left the stack at its earlier height.
static void check(lua_State *L, int height, const char *message) {
  if (message) luaL_error(L, "%s", lua_gettop(L) == height ? message : "the stack changed");
}

static lua_Integer integer_field(lua_State *L, const char *name, lua_Integer otherwise) {
  lua_Integer value = lua_getfield(L, 1, name) == LUA_TNIL ? otherwise : lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static const char *string_field(lua_State *L, const char *name) {
  lua_getfield(L, 1, name);
  return lua_tostring(L, -1);
}

static int list_field(lua_State *L, const char *name, int64_t *list) {
  int count = 0;
  if (lua_getfield(L, 1, name) == LUA_TTABLE)
    while (count < MAX_DIMENSIONS && lua_geti(L, -1 - count, count + 1) != LUA_TNIL)
      list[count++] = lua_tointeger(L, -1);
  return count;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void set_list(lua_State *L, const char *name, const int64_t *list, int count) {
  lua_newtable(L);
  for (int d = 0; d < count; d++) {
    lua_pushinteger(L, list[d]);
    lua_seti(L, -2, d + 1);
  }
  lua_setfield(L, -2, name);
}

static void push_layout(lua_State *L, const void *data, int rank, const int64_t *extent, const int64_t *stride) {
  lua_newtable(L);
  set_integer(L, "data", (lua_Integer)(uintptr_t)data);
  set_list(L, "extent", extent, rank);
  set_list(L, "stride", stride, rank);
}

// allocate(n) returns the address of n doubles that count from 0, and the object that keeps them.
static int allocate(lua_State *L) {
  lua_Integer count = luaL_checkinteger(L, 1);
  double *numbers = lua_newuserdatauv(L, (size_t)count * sizeof *numbers, 0);
  for (lua_Integer n = 0; n < count; n++) numbers[n] = (double)n;
  push_address(L, numbers);
  lua_insert(L, -2);
  return 2;
}

static int peek(lua_State *L) {
  lua_pushnumber(L, ((double *)address(L, 1))[lua_tointeger(L, 2)]);
  return 1;
}

static int poke(lua_State *L) {
  ((double *)address(L, 1))[lua_tointeger(L, 2)] = lua_tonumber(L, 3);
  return 0;
}

static int count_releases(lua_State *L) {
  lua_pushinteger(L, releases);
  return 1;
}

static int wrap(lua_State *L) {
  int64_t extent[MAX_DIMENSIONS], stride[MAX_DIMENSIONS];
  luaL_checkstack(L, 4 * MAX_DIMENSIONS, NULL);
  kpar_array array = {.data = (void *)(uintptr_t)integer_field(L, "data", 0), .extent = extent};
  array.readonly = (int)integer_field(L, "readonly", 0);
  array.type = string_field(L, "type");
  array.space = string_field(L, "space");
  array.rank = list_field(L, "extent", extent);
  array.stride = list_field(L, "stride", stride) ? stride : NULL;
  int height = lua_gettop(L);
  check(L, height, kpar_wrap(L, &array, count_release, &releases));
  return 1;
}

static int get(lua_State *L) {
  kpar_array array;
  lua_settop(L, 2);
  check(L, 2, kpar_get(L, -2, (int)lua_tointeger(L, 2), &array));
  push_layout(L, array.data, array.rank, array.extent, array.stride);
  set_integer(L, "readonly", array.readonly);
  lua_pushstring(L, array.type);
  lua_setfield(L, -2, "type");
  lua_pushstring(L, array.space);
  lua_setfield(L, -2, "space");
  return 1;
}

static int synchronize(lua_State *L) {
  lua_settop(L, 1);
  check(L, 1, kpar_sync(L, address(L, 1)));
  return 0;
}

static int set_stream(lua_State *L) {
  lua_settop(L, 2);
  check(L, 2, kpar_set_stream(L, lua_tostring(L, 1), address(L, 2)));
  return 0;
}

static int modified(lua_State *L) {
  lua_settop(L, 1);
  check(L, 1, kpar_modified(L, address(L, 1)));
  return 0;
}

static int revoke_memory(lua_State *L) {
  lua_settop(L, 1);
  check(L, 1, kpar_revoke(L, address(L, 1)));
  return 0;
}

// heap(n) is allocate(n) for memory that discard(address) frees, so that the sanitizer sees any later access.
static int allocate_on_heap(lua_State *L) {
  lua_Integer count = luaL_checkinteger(L, 1);
  double *numbers = malloc((size_t)count * sizeof *numbers);
  for (lua_Integer n = 0; numbers && n < count; n++) numbers[n] = (double)n;
  push_address(L, numbers);
  return 1; // NOLINT(clang-analyzer-unix.Malloc): Lua has its address
}

static int discard(lua_State *L) {
  free(address(L, 1));
  return 0;
}

static int set(lua_State *L) {
  lua_settop(L, 2);
  check(L, 2, kpar_set(L, lua_tostring(L, 1), lua_tostring(L, 2)));
  return 0;
}

static void write_line(void *stream, const char *line) { fprintf(stream, "log: %s\n", line); }

static int log_to_output(lua_State *L) {
  check(L, 0, kpar_set_log(L, write_line, stdout));
  return 0;
}

typedef struct {
  DLManagedTensor managed;
  int64_t extent[MAX_DIMENSIONS], stride[MAX_DIMENSIONS];
} foreign_tensor;

static void delete_foreign(DLManagedTensor *tensor) {
  releases++;
  free(tensor);
}

// tensor{...} returns the address of a tensor as another library would make it, by default of doubles on the host.
static int make_tensor(lua_State *L) {
  luaL_checkstack(L, 4 * MAX_DIMENSIONS, NULL);
  foreign_tensor *self = calloc(1, sizeof *self);
  if (!self) return luaL_error(L, "out of memory");
  DLTensor *t = &self->managed.dl_tensor;
  self->managed.deleter = delete_foreign;
  t->data = (void *)(uintptr_t)integer_field(L, "data", 0);
  t->byte_offset = (uint64_t)integer_field(L, "byte_offset", 0);
  t->device.device_type = (DLDeviceType)integer_field(L, "device", kDLCPU);
  t->dtype = (DLDataType){(uint8_t)integer_field(L, "code", kDLFloat), (uint8_t)integer_field(L, "bits", 64), 1};
  t->ndim = list_field(L, "extent", self->extent);
  t->shape = self->extent;
  t->strides = list_field(L, "stride", self->stride) ? self->stride : NULL;
  push_address(L, self);
  return 1;
}

static int wrap_dlpack(lua_State *L) {
  check(L, 1, kpar_wrap_dlpack(L, address(L, 1)));
  return 1;
}

// get_dlpack(view, flags) returns the tensor's address and its fields.
static int get_dlpack(lua_State *L) {
  DLManagedTensor *tensor;
  lua_settop(L, 2);
  check(L, 2, kpar_get_dlpack(L, 1, (int)lua_tointeger(L, 2), &tensor));
  const DLTensor *t = &tensor->dl_tensor;
  push_address(L, tensor);
  push_layout(L, t->data, t->ndim, t->shape, t->strides);
  set_integer(L, "device", t->device.device_type);
  set_integer(L, "code", t->dtype.code);
  set_integer(L, "bits", t->dtype.bits);
  return 2;
}

static int delete_tensor(lua_State *L) {
  DLManagedTensor *tensor = address(L, 1);
  tensor->deleter(tensor);
  return 0;
}

typedef struct DLManagedTensorVersioned versioned_tensor;

static void delete_with_inner(versioned_tensor *tensor) {
  delete_foreign(tensor->manager_ctx);
  free(tensor);
}

// versioned(tensor, major, flags) turns one from tensor{...} into the newer kind.
static int make_versioned(lua_State *L) {
  DLManagedTensor *inner = address(L, 1);
  versioned_tensor *self = malloc(sizeof *self);
  if (!self) return luaL_error(L, "out of memory");
  *self = (versioned_tensor){
      {(uint32_t)lua_tointeger(L, 2), 3}, inner, delete_with_inner, (uint64_t)lua_tointeger(L, 3), inner->dl_tensor};
  push_address(L, self);
  return 1; // NOLINT(clang-analyzer-unix.Malloc): Lua has its address
}

static int wrap_versioned(lua_State *L) {
  check(L, 1, kpar_wrap_dlpack_versioned(L, address(L, 1)));
  return 1;
}

static int get_versioned(lua_State *L) {
  versioned_tensor *tensor;
  lua_settop(L, 2);
  check(L, 2, kpar_get_dlpack_versioned(L, 1, (int)lua_tointeger(L, 2), &tensor));
  const DLTensor *t = &tensor->dl_tensor;
  push_address(L, tensor);
  push_layout(L, t->data, t->ndim, t->shape, t->strides);
  set_integer(L, "major", tensor->version.major);
  set_integer(L, "flags", (lua_Integer)tensor->flags);
  return 2;
}

// Allocates nothing of its own between the two calls, so that a failure injected anywhere loses no tensor.
static int round_trip(lua_State *L) {
  versioned_tensor *tensor;
  check(L, 1, kpar_get_dlpack_versioned(L, 1, 0, &tensor));
  check(L, 1, kpar_wrap_dlpack_versioned(L, tensor));
  return 1;
}

static int delete_versioned(lua_State *L) {
  versioned_tensor *tensor = address(L, 1);
  tensor->deleter(tensor);
  return 0;
}

static int interrupt(lua_State *L) {
  check(L, 0, kpar_interrupt(L));
  return 0;
}

static int take_interrupt(lua_State *L) {
  lua_pushstring(L, kpar_take_interrupt(L));
  return 1;
}

// The library's version, then the header's as a text and as a number.
static int version(lua_State *L) {
  lua_pushstring(L, kpar_version());
  lua_pushfstring(L, "%d.%d.%d", KPAR_VERSION_MAJOR, KPAR_VERSION_MINOR, KPAR_VERSION_PATCH);
  lua_pushinteger(L, KPAR_VERSION_NUMBER);
  return 3;
}

KPAR_API int luaopen_embed_api(lua_State *L) {
  static const luaL_Reg functions[] = {{"allocate", allocate},
                                       {"peek", peek},
                                       {"poke", poke},
                                       {"releases", count_releases},
                                       {"wrap", wrap},
                                       {"get", get},
                                       {"sync", synchronize},
                                       {"set_stream", set_stream},
                                       {"modified", modified},
                                       {"revoke", revoke_memory},
                                       {"heap", allocate_on_heap},
                                       {"discard", discard},
                                       {"set", set},
                                       {"log", log_to_output},
                                       {"tensor", make_tensor},
                                       {"wrap_dlpack", wrap_dlpack},
                                       {"get_dlpack", get_dlpack},
                                       {"delete", delete_tensor},
                                       {"versioned", make_versioned},
                                       {"wrap_versioned", wrap_versioned},
                                       {"get_versioned", get_versioned},
                                       {"delete_versioned", delete_versioned},
                                       {"round_trip", round_trip},
                                       {"interrupt", interrupt},
                                       {"take_interrupt", take_interrupt},
                                       {"version", version},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
