// Bodies in Lua. Bodies that are written alike share one kernel, through a cache that the functions which take a body
// have as their second upvalue.
#pragma once

#include "core/launch/kernel.h"
#include "lua/binding/binding.h"

#define KPAR_LUA_CACHE lua_upvalueindex(2)

typedef struct kpar_lua_kernel {
  kpar_nest nest;
  kpar_kernel kernel;
  kpar_hash hash;
  int array_count;                      // of the launch's reducers
  bool has_tags;                        // then it has no nest, and its user value maps tags to kernels
  struct kpar_lua_kernel *next, **link; // among the state's kernels; `link` is NULL outside that list
} kpar_lua_kernel;

// body.c. Pushes the kernel of a string or a table, as written at the script's call.
kpar_lua_kernel *kpar_lua_push_body(lua_State *L, int index);

// kernel.c. Replaces the values above `base`, which the nest points into, by its kernel.
kpar_lua_kernel *kpar_lua_intern_nest(lua_State *L, const kpar_nest *nest, int base);
// Lets the string at an index stand for the kernel on top of the stack in the cache, for one raw look-up to find.
void kpar_lua_cache_string(lua_State *L, int index);
// Replaces the kernel on top of the stack by the one that a policy's tag picks. The tag may be nil.
kpar_lua_kernel *kpar_lua_pick_tag(lua_State *L, int tag);
// To be called just before the kernel at an index gains a variant, so that something will free that.
void kpar_lua_enlist_kernel(lua_State *L, int index);

// again.c. A parallel_for over a count on the current space, which spares a caller in C a table of arguments. It does
// nothing, and returns false, where there is a variant to make or memory to collect.
bool kpar_lua_launch_again(lua_State *L, kpar_lua_kernel *kernel, int64_t count, kpar_arguments arguments);

// Adds functions to the table on top of the stack, with a new cache for them to share.
void kpar_lua_register_with_cache(lua_State *L, const luaL_Reg *functions);
