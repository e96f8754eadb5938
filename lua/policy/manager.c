// The manager: defaults and scratch slots for many team policies.
#include "lua/policy/policy.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_LEVEL = -1 };

typedef struct {
  kpar_space *space;
  long team_size, vector_length; // from the environment; 0 where it has none
  kpar_manager_slot slots[2][2]; // by kpar_per, then by slot
} manager;

static long read_variable(lua_State *L, const char *name) {
  const char *text = getenv(name);
  if (!text) return 0;
  char *end;
  long value = strtol(text, &end, 10);
  if (end[strspn(end, " \t\r\n")])
    kpar_lua_fail(L, "the environment's %s must be an integer, not \"%.50s\"", name, text);
  return value > 0 ? value : 0;
}

static int create(lua_State *L) {
  manager made = {.team_size = read_variable(L, "THREADS"), .vector_length = read_variable(L, "VECTORLANES")};
  if (kpar_lua_options(L, 1, "kp.manager", (const char *[]){"space", NULL})) kpar_lua_read_space(L, 1, &made.space);
  made.slots[KPAR_PER_TEAM][1].level = made.slots[KPAR_PER_THREAD][1].level = USUAL_LEVEL;
  *(manager *)kpar_lua_new(L, KPAR_CLASS_MANAGER, sizeof made, 0) = made;
  return 1;
}

static int level_of(lua_State *L, const kpar_manager_slot *slot, kpar_space *space) {
  return slot->level != USUAL_LEVEL ? slot->level : kpar_lua_space_or_current(L, space)->backend->memory != NULL;
}

// What a variable of the environment asks for, unless the table has its own option.
static void take_width(lua_State *L, const char *option, const char *variable, long value, int max, int *width) {
  if (kpar_lua_field(L, 2, option)) return;
  if (value > max) kpar_lua_fail(L, "the environment's %s is %ld, but %s is at most %d", variable, value, option, max);
  *width = (int)value;
}

static int team(lua_State *L) {
  const manager *self = kpar_lua_check(L, 1, KPAR_CLASS_MANAGER);
  kpar_policy policy = {.kind = KPAR_POLICY_TEAM, .has_manager_slots = true, .space = self->space};
  luaL_checktype(L, 2, LUA_TTABLE);
  kpar_lua_read_policy(L, 2, &policy, true);
  kpar_error error;
  if (!kpar_policy_check(&policy, &error)) kpar_lua_raise(L, &error);
  take_width(L, "team_size", "THREADS", self->team_size, KPAR_MAX_TEAM, &policy.team_size);
  take_width(L, "vector_length", "VECTORLANES", self->vector_length, KPAR_MAX_LANES, &policy.vector_length);
  if (!kpar_policy_check(&policy, &error))
    kpar_lua_fail(L, "%s (see THREADS and VECTORLANES in the environment)", error.message);
  kpar_manager_slot slots[2][2];
  memcpy(slots, self->slots, sizeof slots);
  for (int per = 0; per < 2; per++) slots[per][1].level = level_of(L, &slots[per][1], policy.space);
  kpar_policy_set_manager_slots(&policy, slots[KPAR_PER_TEAM], slots[KPAR_PER_THREAD]);
  return kpar_lua_push_policy(L, &policy);
}

static kpar_manager_slot *check_slot(lua_State *L) {
  manager *self = kpar_lua_check(L, 1, KPAR_CLASS_MANAGER);
  int per = kpar_lua_choice(L, 2, "per", (const char *[]){"team", "thread", NULL});
  return &self->slots[per][kpar_lua_integer_in(L, 3, "the slot", 0, 1)];
}

static int set_scratch_size(lua_State *L) {
  kpar_manager_slot *slot = check_slot(L);
  slot->bytes = kpar_lua_integer_in(L, 4, "the bytes of a slot", 0, KPAR_MAX_SCRATCH);
  return 0;
}

static int scratch_size(lua_State *L) {
  lua_pushinteger(L, check_slot(L)->bytes);
  return 1;
}

static int set_scratch_level(lua_State *L) {
  kpar_manager_slot *slot = check_slot(L);
  slot->level = (int)kpar_lua_integer_in(L, 4, "the level", 0, 1);
  return 0;
}

static int scratch_level(lua_State *L) {
  const kpar_manager_slot *slot = check_slot(L);
  lua_pushinteger(L, level_of(L, slot, ((const manager *)lua_touserdata(L, 1))->space));
  return 1;
}

static int clear_scratch_sizes(lua_State *L) {
  manager *self = kpar_lua_check(L, 1, KPAR_CLASS_MANAGER);
  for (int per = 0; per < 2; per++) self->slots[per][0].bytes = self->slots[per][1].bytes = 0;
  return 0;
}

void kpar_lua_open_manager(lua_State *L) {
  static const luaL_Reg methods[] = {{"team", team},
                                     {"set_scratch_size", set_scratch_size},
                                     {"scratch_size", scratch_size},
                                     {"set_scratch_level", set_scratch_level},
                                     {"scratch_level", scratch_level},
                                     {"clear_scratch_sizes", clear_scratch_sizes},
                                     {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_MANAGER, (const luaL_Reg[]){{NULL, NULL}}, methods);
  kpar_lua_register(L, (const luaL_Reg[]){{"manager", create}, {NULL, NULL}});
}
