// Making policies from tables.
#include "lua/policy/policy.h"

#include <string.h>

#define SHARED_OPTIONS "space", "schedule", "chunk", "tag", "index_type"

static const char *const *const options_of[] = {
    [KPAR_POLICY_RANGE] = (const char *const[]){SHARED_OPTIONS, NULL},
    [KPAR_POLICY_MDRANGE] = (const char *const[]){"tile", SHARED_OPTIONS, NULL},
    [KPAR_POLICY_TEAM] = (const char *const[]){"team_size", "vector_length", "scratch", SHARED_OPTIONS, NULL},
    [KPAR_POLICY_GRID] = (const char *const[]){SHARED_OPTIONS, NULL}};

static int64_t integer_item(lua_State *L, int table, int position, const char *what, int64_t min) {
  lua_rawgeti(L, table, position);
  int64_t value = kpar_lua_integer_in(L, -1, what, min, INT64_MAX);
  lua_pop(L, 1);
  return value;
}

static void read_interval(lua_State *L, int table, int count, kpar_policy *policy, int d) {
  policy->lo[d] = count == 2 ? integer_item(L, table, 1, "a bound", INT64_MIN) : 0;
  policy->hi[d] = integer_item(L, table, count, "a bound", INT64_MIN);
}

static void read_box(lua_State *L, int table, int count, kpar_policy *policy) {
  if (count < 2 || count > KPAR_MAX_INDICES)
    kpar_lua_fail(L, "kp.mdrange takes bounds for 2 to %d indices, not %d", KPAR_MAX_INDICES, count);
  if (count != policy->rank) memset(policy->tile, 0, sizeof policy->tile);
  policy->rank = count;
  for (int d = 0; d < count; d++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, table, d + 1) != LUA_TTABLE) {
      policy->lo[d] = 0;
      policy->hi[d] = kpar_lua_integer(L, -1, "a bound");
    } else if (kpar_lua_table(L, -1, "the bounds of an index", NULL) == 2) {
      read_interval(L, lua_gettop(L), 2, policy, d);
    } else {
      kpar_lua_fail(L, "item %d of kp.mdrange must be n or { lo, hi }", d + 1);
    }
  }
}

static void read_bounds(lua_State *L, int table, int count, kpar_policy *policy) {
  switch (policy->kind) {
  case KPAR_POLICY_RANGE:
    if (count < 1 || count > 2) kpar_lua_fail(L, "kp.range takes { n } or { lo, hi }, not %d bounds", count);
    policy->rank = 1;
    read_interval(L, table, count, policy, 0);
    break;
  case KPAR_POLICY_MDRANGE: read_box(L, table, count, policy); break;
  case KPAR_POLICY_TEAM:
    if (count != 1)
      kpar_lua_fail(L, "kp.team takes one number, the league size, not %d; team_size is a named option", count);
    policy->rank = 1;
    policy->hi[0] = integer_item(L, table, 1, "the league size", 0);
    break;
  default:
    if (count > 0) kpar_lua_fail(L, "kp.grid takes no bounds: its shape follows from the mapped loops of the body");
  }
}

static void read_tile(lua_State *L, int tile, kpar_policy *policy) {
  int count = kpar_lua_table(L, tile, "tile", NULL);
  if (count != policy->rank)
    kpar_lua_fail(L, "tile needs an extent for each of the %d indices, not %d", policy->rank, count);
  for (int d = 0; d < count; d++) policy->tile[d] = integer_item(L, tile, d + 1, "a tile's extent", 1);
}

static void read_width(lua_State *L, int table, const char *name, int max, int *width) {
  if (!kpar_lua_field(L, table, name)) return;
  bool is_text = lua_type(L, -1) == LUA_TSTRING;
  if (is_text && strcmp(lua_tostring(L, -1), "auto") != 0)
    kpar_lua_fail(L, "%s must be an integer or \"auto\", not %s", name, kpar_lua_describe(L, -1));
  *width = is_text ? 0 : (int)kpar_lua_integer_in(L, -1, name, 1, max);
}

static void read_scratch_level(lua_State *L, int table, int64_t bytes[2]) {
  static const char *const pers[] = {"team", "thread", NULL};
  kpar_lua_options(L, table, "a level of scratch", pers);
  for (int per = KPAR_PER_TEAM; per <= KPAR_PER_THREAD; per++) {
    if (!kpar_lua_field(L, table, pers[per])) continue;
    bytes[per] = kpar_lua_integer_in(L, -1, "the bytes of scratch", 0, KPAR_MAX_SCRATCH);
    lua_pop(L, 1);
  }
}

static void read_scratch(lua_State *L, int table, kpar_policy *policy) {
  if (!lua_istable(L, table))
    kpar_lua_fail(L, "scratch must be a table such as { [0] = { team = bytes } }, not %s", kpar_lua_describe(L, table));
  if (policy->has_manager_slots)
    kpar_lua_fail(L, "a manager's policy takes its scratch from the slots: use set_scratch_size");
  memset(policy->scratch, 0, sizeof policy->scratch);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
    read_scratch_level(L, lua_gettop(L), policy->scratch[kpar_lua_integer_in(L, -2, "a level of scratch", 0, 1)]);
}

static kpar_space *find_space(lua_State *L, const char *name) {
  kpar_error error;
  kpar_space *space = kpar_runtime_find_space(kpar_lua_runtime(L), name, &error);
  if (!space) kpar_lua_raise(L, &error);
  return space;
}

void kpar_lua_read_space(lua_State *L, int table, kpar_space **space) {
  if (kpar_lua_field(L, table, "space")) *space = find_space(L, kpar_lua_string(L, -1, "space"));
}

kpar_space *kpar_lua_space_or_current(lua_State *L, kpar_space *space) {
  kpar_lua_runtime(L); // spaces end with it
  return space ? space : find_space(L, NULL);
}

// The options stay on the stack, which keeps the tag alive until the policy is pushed.
void kpar_lua_read_policy(lua_State *L, int table, kpar_policy *policy, bool is_new) {
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  int count = kpar_lua_table(L, table, kpar_lua_policy_what(policy->kind), options_of[policy->kind]);
  if (count > 0 || is_new) read_bounds(L, table, count, policy);
  if (is_new) policy->index_type = KPAR_I64;
  kpar_lua_read_space(L, table, &policy->space);
  if (kpar_lua_field(L, table, "schedule"))
    policy->dynamic = kpar_lua_choice(L, -1, "schedule", (const char *[]){"static", "dynamic", NULL});
  if (kpar_lua_field(L, table, "chunk")) policy->chunk = kpar_lua_integer_in(L, -1, "chunk", 1, INT64_MAX);
  if (kpar_lua_field(L, table, "tag")) policy->tag = kpar_lua_string(L, -1, "tag");
  if (kpar_lua_field(L, table, "index_type")) policy->index_type = kpar_lua_element_type(L, -1, "index_type");
  if (!kpar_type_is_integer(policy->index_type))
    kpar_lua_fail(L, "index_type must be an integer type, not %s", kpar_type_name(policy->index_type));
  if (kpar_lua_field(L, table, "tile")) read_tile(L, lua_gettop(L), policy);
  if (kpar_lua_field(L, table, "scratch")) read_scratch(L, lua_gettop(L), policy);
  read_width(L, table, "team_size", KPAR_MAX_TEAM, &policy->team_size);
  read_width(L, table, "vector_length", KPAR_MAX_LANES, &policy->vector_length);
}

int kpar_lua_push_policy(lua_State *L, const kpar_policy *policy) {
  kpar_error error;
  if (!kpar_policy_check(policy, &error)) kpar_lua_raise(L, &error);
  kpar_policy *object = kpar_lua_new(L, KPAR_CLASS_POLICY, sizeof *object, 1);
  *object = *policy;
  object->tag = lua_pushstring(L, policy->tag);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

static int create(lua_State *L) {
  kpar_policy policy = {.kind = (kpar_policy_kind)lua_tointeger(L, lua_upvalueindex(2))};
  if (lua_isnone(L, 1) && policy.kind == KPAR_POLICY_GRID) lua_newtable(L);
  if (!lua_istable(L, 1) || lua_gettop(L) > 1)
    kpar_lua_fail(L, "%s takes one table, as in %s { ... }", kpar_lua_policy_what(policy.kind),
                  kpar_lua_policy_what(policy.kind));
  kpar_lua_read_policy(L, 1, &policy, true);
  return kpar_lua_push_policy(L, &policy);
}

static int with(lua_State *L) {
  kpar_policy policy = *(const kpar_policy *)kpar_lua_check(L, 1, KPAR_CLASS_POLICY);
  luaL_checktype(L, 2, LUA_TTABLE);
  kpar_lua_read_policy(L, 2, &policy, false);
  return kpar_lua_push_policy(L, &policy);
}

static int partition(lua_State *L) {
  const kpar_policy *policy = kpar_lua_check(L, 1, KPAR_CLASS_POLICY);
  if (policy->rank != 1)
    kpar_lua_fail(L, "partition divides a range or a league, not a %s", kpar_lua_policy_what(policy->kind));
  int64_t bounds[2], parts = kpar_lua_integer_in(L, 3, "the number of parts", 1, INT64_MAX);
  int64_t rank = kpar_lua_integer_in(L, 2, "the rank", 0, parts - 1);
  kpar_policy_partition(policy, kpar_lua_policy_chunk(L, policy), rank, parts, bounds);
  lua_pushinteger(L, bounds[0]);
  lua_pushinteger(L, bounds[1]);
  return 2;
}

static int refuse_change(lua_State *L) {
  kpar_lua_fail(L, "a policy is immutable; make a changed copy with policy:with { ... }");
}

void kpar_lua_open_policies(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", kpar_lua_policy_index},
                                         {"__newindex", refuse_change},
                                         {"__tostring", kpar_lua_policy_tostring},
                                         {NULL, NULL}};
  static const luaL_Reg methods[] = {{"with", with}, {"partition", partition}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_POLICY, metamethods, methods);
  for (int kind = KPAR_POLICY_RANGE; kind <= KPAR_POLICY_GRID; kind++)
    kpar_lua_register_numbered(L, kpar_lua_policy_what((kpar_policy_kind)kind) + strlen("kp."), create, kind);
}
