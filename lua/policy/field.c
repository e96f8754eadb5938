// Reading a policy back: its fields, and the call that would make it.
#include "lua/policy/policy.h"

#include <inttypes.h>

const char *kpar_lua_policy_what(kpar_policy_kind kind) {
  static const char *const names[] = {"kp.range", "kp.mdrange", "kp.team", "kp.grid"};
  return names[kind];
}

int64_t kpar_lua_policy_chunk(lua_State *L, const kpar_policy *policy) {
  if (policy->chunk) return policy->chunk;
  kpar_error error;
  kpar_space *space = kpar_lua_space_or_current(L, policy->space);
  if (!kpar_space_usable(space, &error)) kpar_lua_raise(L, &error);
  return kpar_policy_chunk(policy, space->backend->concurrency(space));
}

// A number for one index, and a list for more.
static void push_each_index(lua_State *L, const int64_t *values, int rank) {
  if (rank > 1) lua_createtable(L, rank, 0);
  for (int d = 0; d < rank; d++) {
    lua_pushinteger(L, values[d]);
    if (rank > 1) lua_rawseti(L, -2, d + 1);
  }
}

static void push_width(lua_State *L, int width) {
  if (width)
    lua_pushinteger(L, width);
  else
    lua_pushliteral(L, "auto");
}

static void push_scratch(lua_State *L, const kpar_policy *policy) {
  lua_createtable(L, 1, 1);
  for (int level = 0; level < 2; level++) {
    lua_createtable(L, 0, 2);
    lua_pushinteger(L, policy->scratch[level][KPAR_PER_TEAM]);
    lua_setfield(L, -2, "team");
    lua_pushinteger(L, policy->scratch[level][KPAR_PER_THREAD]);
    lua_setfield(L, -2, "thread");
    lua_rawseti(L, -2, level);
  }
}

static const char *space_name(lua_State *L, const kpar_policy *policy) {
  return policy->space ? kpar_lua_space_or_current(L, policy->space)->name : NULL;
}

// A field that the policy's kind lacks is nil.
int kpar_lua_policy_index(lua_State *L) {
  enum { LO, HI, TILE, SPACE, SCHEDULE, CHUNK, TAG, INDEX_TYPE, LEAGUE, TEAM_SIZE, VECTOR_LENGTH, SCRATCH };
  static const char *const names[] = {"lo",         "hi",     "tile",      "space",         "schedule", "chunk", "tag",
                                      "index_type", "league", "team_size", "vector_length", "scratch",  NULL};
  const kpar_policy *policy = kpar_lua_check(L, 1, KPAR_CLASS_POLICY);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
  int field = kpar_lua_choice(L, 2, "a policy's field", names);
  if (field >= LEAGUE && policy->kind != KPAR_POLICY_TEAM) return 0;
  switch (field) {
  case LO: push_each_index(L, policy->lo, policy->rank); break;
  case HI:
  case LEAGUE: push_each_index(L, policy->hi, policy->rank); break;
  case TILE: push_each_index(L, policy->tile, policy->tile[0] ? policy->rank : 0); break;
  case SPACE: lua_pushstring(L, space_name(L, policy)); break;
  case SCHEDULE: lua_pushstring(L, policy->dynamic ? "dynamic" : "static"); break;
  case CHUNK: lua_pushinteger(L, kpar_lua_policy_chunk(L, policy)); break;
  case TAG: lua_pushstring(L, policy->tag); break;
  case INDEX_TYPE: lua_pushstring(L, kpar_type_name(policy->index_type)); break;
  case TEAM_SIZE: push_width(L, policy->team_size); break;
  case VECTOR_LENGTH: push_width(L, policy->vector_length); break;
  default: push_scratch(L, policy); break;
  }
  return 1;
}

KPAR_PRINTF(2, 3) static void add_item(luaL_Buffer *text, const char *format, ...) {
  char item[256];
  va_list values;
  va_start(values, format);
  vsnprintf(item, sizeof item, format, values);
  va_end(values);
  luaL_addstring(text, luaL_buffaddr(text)[luaL_bufflen(text) - 1] == '{' ? " " : ", ");
  luaL_addstring(text, item);
}

static void add_bounds(luaL_Buffer *text, const kpar_policy *policy) {
  for (int d = 0; d < policy->rank; d++) {
    if (!policy->lo[d])
      add_item(text, "%" PRId64, policy->hi[d]);
    else
      add_item(text, policy->rank > 1 ? "{%" PRId64 ", %" PRId64 "}" : "%" PRId64 ", %" PRId64, policy->lo[d],
               policy->hi[d]);
  }
}

static void add_scratch(luaL_Buffer *text, const int64_t bytes[2][2]) {
#define LEVEL(n) "[" #n "] = {team = %" PRId64 ", thread = %" PRId64 "}"
  if (bytes[0][0] || bytes[0][1] || bytes[1][0] || bytes[1][1])
    add_item(text, "scratch = {" LEVEL(0) ", " LEVEL(1) "}", bytes[0][0], bytes[0][1], bytes[1][0], bytes[1][1]);
}

int kpar_lua_policy_tostring(lua_State *L) {
  const kpar_policy *policy = kpar_lua_check(L, 1, KPAR_CLASS_POLICY);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  luaL_addstring(&text, kpar_lua_policy_what(policy->kind));
  luaL_addstring(&text, " {");
  add_bounds(&text, policy);
  if (policy->tile[0]) add_item(&text, "tile = %s", kpar_shape_describe(policy->rank, policy->tile).text);
  if (policy->team_size) add_item(&text, "team_size = %d", policy->team_size);
  if (policy->vector_length) add_item(&text, "vector_length = %d", policy->vector_length);
  add_scratch(&text, policy->scratch);
  if (policy->space) add_item(&text, "space = \"%s\"", space_name(L, policy));
  if (policy->dynamic) add_item(&text, "schedule = \"dynamic\"");
  if (policy->chunk) add_item(&text, "chunk = %" PRId64, policy->chunk);
  if (policy->tag) add_item(&text, "tag = \"%.200s\"", policy->tag);
  if (policy->index_type != KPAR_I64) add_item(&text, "index_type = \"%s\"", kpar_type_name(policy->index_type));
  luaL_addstring(&text, luaL_buffaddr(&text)[luaL_bufflen(&text) - 1] == '{' ? "}" : " }");
  luaL_pushresult(&text);
  return 1;
}
