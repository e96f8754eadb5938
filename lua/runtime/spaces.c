// Choosing spaces, and what belongs to the runtime as a whole: threads, fences, the clock and the counters.
#include "lua/recording/recording.h"

static int space_name(lua_State *L) {
  lua_settop(L, 0);
  lua_pushstring(L, kpar_lua_space(L, 1)->name);
  return 1;
}

static int set_space(lua_State *L) {
  kpar_lua_refuse_recording(L, "kp.set_space", NULL);
  kpar_lua_string(L, 1, "space");
  kpar_error error;
  kpar_space *space = kpar_lua_space(L, 1);
  if (!kpar_space_allowed(space, &error)) kpar_lua_raise(L, &error);
  kpar_lua_runtime(L)->current = space;
  return 0;
}

static int usable_spaces(lua_State *L) {
  kpar_runtime *runtime = kpar_lua_runtime(L);
  lua_newtable(L);
  for (const kpar_backend *const *backend = runtime->backends; *backend; backend++) {
    kpar_error error;
    const kpar_space *space = kpar_runtime_find_space(runtime, (*backend)->name, &error);
    if (!space) kpar_lua_raise(L, &error);
    if (space->missing[0]) continue;
    lua_pushstring(L, space->name);
    lua_rawseti(L, -2, luaL_len(L, -2) + 1);
  }
  return 1;
}

static int concurrency(lua_State *L) {
  kpar_space *space = kpar_lua_space(L, 1);
  lua_pushinteger(L, space->backend->concurrency(space));
  return 1;
}

static int set_threads(lua_State *L) {
  kpar_lua_refuse_recording(L, "kp.set_threads", NULL);
  kpar_runtime *runtime = kpar_lua_runtime(L);
  int threads = (int)kpar_lua_integer_in(L, 1, "the number of threads", 1, KPAR_MAX_THREADS);
  if (runtime->is_locked && threads != runtime->threads) kpar_lua_fail(L, KPAR_LOCKED_MESSAGE, "threads");
  runtime->threads = threads;
  return 0;
}

static int set_check(lua_State *L) {
  kpar_lua_refuse_recording(L, "kp.set_check", NULL);
  if (!lua_isboolean(L, 1)) kpar_lua_fail(L, "kp.set_check takes true or false, not %s", kpar_lua_describe(L, 1));
  kpar_runtime *runtime = kpar_lua_runtime(L);
  kpar_check check = lua_toboolean(L, 1) ? KPAR_CHECK_ALL : KPAR_CHECK_NONE;
  if (runtime->is_locked && check != runtime->check) kpar_lua_fail(L, KPAR_LOCKED_MESSAGE, "check");
  runtime->check = check;
  return 0;
}

static int fence(lua_State *L) {
  kpar_error error;
  if (!kpar_runtime_fence(kpar_lua_runtime(L), &error)) kpar_lua_raise(L, &error);
  return 0;
}

static int fenced_time(lua_State *L) {
  kpar_lua_refuse_recording(L, "kp.time", NULL);
  fence(L);
  lua_pushnumber(L, kpar_now());
  return 1;
}

static void set_count(lua_State *L, const char *name, int64_t count) {
  lua_pushinteger(L, count);
  lua_setfield(L, -2, name);
}

static int stats(lua_State *L) {
  const kpar_stats *counts = &kpar_lua_runtime(L)->stats;
  lua_createtable(L, 0, 5);
  set_count(L, "launches", counts->launches);
  set_count(L, "passes", counts->passes);
  set_count(L, "compiles", counts->compiles);
  set_count(L, "tuned", counts->tuned);
  set_count(L, "disk_hits", counts->disk_hits);
  set_count(L, "bytes_moved", counts->bytes_moved);
  set_count(L, "device_allocations", counts->device_allocations);
  lua_pushstring(L, counts->version[0] ? counts->version : NULL);
  lua_setfield(L, -2, "version");
  return 1;
}

void kpar_lua_open_spaces(lua_State *L) {
  static const luaL_Reg functions[] = {{"space", space_name},
                                       {"set_space", set_space},
                                       {"spaces", usable_spaces},
                                       {"concurrency", concurrency},
                                       {"set_threads", set_threads},
                                       {"set_check", set_check},
                                       {"fence", fence},
                                       {"time", fenced_time},
                                       {"stats", stats},
                                       {NULL, NULL}};
  kpar_lua_register(L, functions);
}
