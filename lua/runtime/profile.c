// The profile as a table.
#include "core/device/profile.h"

#include "lua/binding/binding.h"

static void set_number(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

static void set_integer(lua_State *L, const char *name, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void set_counters(lua_State *L, const kpar_counters *counters) {
  static const char *const names[KPAR_COUNTERS] = {"bytes_used", "bytes_fetched", "bank_conflicts",  "barriers",
                                                   "requests",   "idle_lanes",    "atomic_conflicts"};
  static const char *const wastes[KPAR_WASTES] = {"worst_fetch", "worst_bank_conflict", "worst_atomic"};
  for (int c = 0; c < KPAR_COUNTERS; c++) set_integer(L, names[c], counters->counts[c]);
  for (int w = 0; w < KPAR_WASTES; w++) {
    if (!counters->worst[w].is_placed) continue;
    lua_pushfstring(L, "%s:%d", counters->worst[w].file, counters->worst[w].line);
    lua_setfield(L, -2, wastes[w]);
  }
  if (!counters->registers) return;
  set_integer(L, "registers", counters->registers);
  set_integer(L, "spilled_bytes", counters->spilled_bytes);
}

static void push_row(lua_State *L, const kpar_profile_row *row) {
  lua_createtable(L, 0, 7);
  lua_pushstring(L, row->name);
  lua_setfield(L, -2, "name");
  lua_pushstring(L, row->space->name);
  lua_setfield(L, -2, "space");
  set_integer(L, "calls", row->calls);
  set_integer(L, "bytes_moved", row->bytes_moved);
  if (row->counters) set_counters(L, row->counters);
  set_number(L, "time", row->seconds[KPAR_SPAN_LAUNCH]);
  set_number(L, "compile_time", row->seconds[KPAR_SPAN_COMPILE]);
  set_number(L, "move_time", row->seconds[KPAR_SPAN_MOVE]);
}

static int list_rows(lua_State *L) {
  kpar_error error;
  size_t count;
  if (lua_gettop(L) > 0) kpar_lua_fail(L, "kp.profile takes no arguments");
  kpar_profile *profile = kpar_profile_open(kpar_lua_runtime(L), &error);
  if (!profile) kpar_lua_raise(L, &error);
  // Launches still in flight are no part of the first row.
  if (!profile->is_timing && !kpar_runtime_fence(kpar_lua_runtime(L), &error)) kpar_lua_raise(L, &error);
  kpar_profile_rows(profile, &count);
  if (!profile->is_timing) count = 0;
  profile->is_timing = true;
  lua_createtable(L, (int)count, 0);
  for (size_t r = 0; r < count; r++) {
    push_row(L, ((kpar_profile_row **)profile->rows.data)[r]); // a finaliser that launches may move the list
    lua_rawseti(L, -2, (lua_Integer)r + 1);
  }
  return 1;
}

void kpar_lua_open_profile(lua_State *L) {
  kpar_lua_register(L, (const luaL_Reg[]){{"profile", list_rows}, {NULL, NULL}});
}
