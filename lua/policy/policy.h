// Policies in Lua. The object is a kpar_policy, and its user value is its tag.
#pragma once

#include "core/nest/policy.h"
#include "lua/binding/binding.h"

// Changes a policy by the bounds and options of a table. A new policy needs its bounds.
void kpar_lua_read_policy(lua_State *L, int table, kpar_policy *policy, bool is_new);
// Checks the policy as a whole, and pushes it. Returns 1, as a Lua function then does.
int kpar_lua_push_policy(lua_State *L, const kpar_policy *policy);

// The `space` of a table, which need not be able to run.
void kpar_lua_read_space(lua_State *L, int table, kpar_space **space);
// That space, or for NULL the current one.
kpar_space *kpar_lua_space_or_current(lua_State *L, kpar_space *space);

// field.c
int kpar_lua_policy_index(lua_State *L);
int kpar_lua_policy_tostring(lua_State *L);
int64_t kpar_lua_policy_chunk(lua_State *L, const kpar_policy *policy);
const char *kpar_lua_policy_what(kpar_policy_kind kind); // "kp.range"
