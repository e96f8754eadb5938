// The life of kernels: the cache that finds them again, and the freeing of their variants.
//
// The cache is a table of the recent kernels, by hash and by string. Under `false` it has the generation before them,
// and under `true` their number. A kernel that a whole generation does not use is left to the collector.
#include "lua/launch/kernel.h"

#include "lua/nest/nest.h"
#include "lua/view/view.h"

enum { GENERATION = 256, KERNEL_BYTES = 256 << 10 }; // what the collector is told that a kernel's variants weigh

static int push_under_flag(lua_State *L, bool flag) {
  lua_pushboolean(L, flag);
  return lua_rawget(L, KPAR_LUA_CACHE);
}

static void set_under_flag(lua_State *L, bool flag) {
  lua_pushboolean(L, flag);
  lua_insert(L, -2);
  lua_rawset(L, KPAR_LUA_CACHE);
}

// The table is emptied in place, because several functions have it as their upvalue.
static void age_cache(lua_State *L) {
  lua_createtable(L, 0, GENERATION);
  int older = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, KPAR_LUA_CACHE); lua_settop(L, older + 1)) {
    if (lua_isinteger(L, -2)) lua_rawseti(L, older, lua_tointeger(L, -2));
    lua_pushvalue(L, older + 1);
    lua_pushnil(L);
    lua_rawset(L, KPAR_LUA_CACHE);
  }
  set_under_flag(L, false);
}

// Of the kernel on top of the stack.
static void add_to_cache(lua_State *L, const kpar_lua_kernel *kernel) {
  push_under_flag(L, true);
  lua_Integer count = lua_tointeger(L, -1) + 1;
  lua_pop(L, 1);
  if (count > GENERATION) age_cache(L);
  lua_pushinteger(L, count > GENERATION ? 1 : count);
  set_under_flag(L, true);
  lua_pushvalue(L, -1);
  lua_rawseti(L, KPAR_LUA_CACHE, (lua_Integer)kernel->hash.low);
}

void kpar_lua_cache_string(lua_State *L, int index) {
  lua_pushvalue(L, index);
  lua_pushvalue(L, -2);
  lua_rawset(L, KPAR_LUA_CACHE);
}

// Pushes the kernel with this hash in one generation, or else nothing.
static kpar_lua_kernel *push_from(lua_State *L, int generation, kpar_hash hash) {
  lua_rawgeti(L, generation, (lua_Integer)hash.low);
  kpar_lua_kernel *kernel = lua_touserdata(L, -1);
  if (kernel && kpar_hash_equal(kernel->hash, hash)) return kernel;
  lua_pop(L, 1);
  return NULL;
}

static kpar_lua_kernel *push_cached(lua_State *L, kpar_hash hash) {
  kpar_lua_kernel *kernel = push_from(L, KPAR_LUA_CACHE, hash);
  if (kernel) return kernel;
  if (push_under_flag(L, false) == LUA_TTABLE) kernel = push_from(L, -1, hash);
  lua_remove(L, kernel ? -2 : -1);
  if (kernel) add_to_cache(L, kernel);
  return kernel;
}

kpar_lua_kernel *kpar_lua_intern_nest(lua_State *L, const kpar_nest *nest, int base) {
  kpar_hash hash = kpar_nest_hash(nest);
  kpar_lua_kernel *kernel = push_cached(L, hash);
  if (kernel) {
    kpar_kernel_recheck_includes(&kernel->kernel);
    lua_copy(L, -1, base + 1);
    lua_settop(L, base + 1);
    return kernel;
  }
  kpar_lua_charge(L, KERNEL_BYTES);
  kernel = kpar_lua_keep(L, KPAR_CLASS_KERNEL, sizeof *kernel, base);
  kernel->nest = *nest;
  kernel->hash = hash;
  for (int r = 0; r < nest->root.reducer_count; r++) kernel->array_count += nest->root.reducers[r]->length != NULL;
  add_to_cache(L, kernel);
  return kernel;
}

kpar_lua_kernel *kpar_lua_pick_tag(lua_State *L, int tag) {
  const kpar_lua_kernel *kernel = lua_touserdata(L, -1);
  const char *name = lua_tostring(L, tag);
  if (!kernel->has_tags) kpar_lua_fail(L, "the policy has the tag '%s', but the body has no tags", name);
  lua_getiuservalue(L, -1, 1);
  lua_pushvalue(L, tag);
  if (lua_rawget(L, -2) != LUA_TNIL) {
    lua_replace(L, -3);
    lua_pop(L, 1);
    return lua_touserdata(L, -1);
  }
  lua_rawgeti(L, -2, 1);
  if (!name) kpar_lua_fail(L, "the body has tags, so the policy needs a tag: one of %s", lua_tostring(L, -1));
  kpar_lua_fail(L, "the body has no tag '%s' (its tags are %s)", name, lua_tostring(L, -1));
}

// A finaliser may launch a kernel that has been finalised already, and one made while the state closes never is.
void kpar_lua_enlist_kernel(lua_State *L, int index) {
  kpar_lua_kernel *kernel = lua_touserdata(L, index);
  if (kernel->link) return;
  kernel->link = &kpar_lua_state(L)->kernels;
  kernel->next = *kernel->link;
  if (kernel->next) kernel->next->link = &kernel->next;
  *kernel->link = kernel;
  lua_getmetatable(L, index);
  lua_setmetatable(L, index); // marks it to be finalised again
}

static void clear(kpar_lua_kernel *kernel) {
  if (!kernel->link) return;
  *kernel->link = kernel->next;
  if (kernel->next) kernel->next->link = kernel->link;
  kernel->link = NULL;
  kpar_kernel_clear(&kernel->kernel);
}

void kpar_lua_close_kernels(kpar_state *state) {
  while (state->kernels) clear(state->kernels);
}

static int finalise(lua_State *L) {
  clear(kpar_lua_check(L, 1, KPAR_CLASS_KERNEL));
  return 0;
}

static int to_string(lua_State *L) {
  const kpar_lua_kernel *kernel = kpar_lua_check(L, 1, KPAR_CLASS_KERNEL);
  const kpar_nest *nest = &kernel->nest;
  if (kernel->has_tags) {
    lua_getiuservalue(L, 1, 1);
    lua_rawgeti(L, -1, 1);
    lua_pushfstring(L, "kp.kernel with the tags %s", lua_tostring(L, -1));
  } else if (nest->name) {
    lua_pushfstring(L, "kp.kernel '%s'", nest->name);
  } else {
    lua_pushfstring(L, "kp.kernel at %s:%d", nest->root.site.file, nest->root.site.line);
  }
  return 1;
}

void kpar_lua_register_with_cache(lua_State *L, const luaL_Reg *functions) {
  static const luaL_Reg metamethods[] = {{"__gc", finalise}, {"__tostring", to_string}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_KERNEL, metamethods, NULL);
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  lua_newtable(L);
  luaL_setfuncs(L, functions, 2);
}
