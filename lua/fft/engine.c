#include "lua/fft/engine.h"

#include "lua/binding/binding.h"

#include <string.h>

enum { ALIGNMENT = 16 }; // what FFTW's vector code and cuFFT's complex numbers ask for

static kpar_space *check_space(lua_State *L, int index) {
  const char *name = luaL_checkstring(L, index);
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  const kpar_state *state = lua_touserdata(L, -1);
  for (kpar_space *space = state && state->runtime ? state->runtime->spaces : NULL; space; space = space->next)
    if (strcmp(space->name, name) == 0) return space;
  kpar_extension_fail(L, "the space %s is not open", name);
}

static int64_t item(lua_State *L, int list, int position) {
  lua_rawgeti(L, list, position + 1);
  int64_t value = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static int prepare(lua_State *L) {
  static const char *const kinds[] = {"forward", "inverse", "from real", "to real", NULL};
  const kpar_fft_engine *engine = lua_touserdata(L, lua_upvalueindex(1));
  kpar_fft_plan *plan = memset(lua_newuserdatauv(L, engine->plan_size, 0), 0, engine->plan_size);
  luaL_setmetatable(L, engine->name);
  plan->kind = (kpar_fft_kind)luaL_checkoption(L, 2, NULL, kinds);
  plan->is_single = lua_toboolean(L, 3);
  plan->rank = (int)luaL_len(L, 4);
  plan->axis_count = (int)luaL_len(L, 5);
  luaL_argcheck(L, plan->rank <= KPAR_MAX_RANK && plan->axis_count >= 1 && plan->axis_count <= plan->rank, 5, "axes");
  for (int d = 0; d < plan->rank; d++) plan->extent[d] = item(L, 4, d);
  for (int a = 0; a < plan->axis_count; a++) plan->axes[a] = (int)item(L, 5, a) - 1;
  plan->space = check_space(L, 1);
  engine->prepare(L, plan);
  lua_settop(L, 6);
  return 1;
}

static bool is_fit(const kpar_fft_plan *plan, const kpar_array *array) {
  bool is_there = !plan->space->backend->memory || (array->space && strcmp(array->space, plan->space->name) == 0);
  return is_there && (uintptr_t)array->data % ALIGNMENT == 0 && kpar_extension_is_packed(array, true);
}

static bool overlap(const kpar_array *a, const kpar_array *b) {
  uintptr_t x = (uintptr_t)a->data, y = (uintptr_t)b->data;
  return x < y + kpar_extension_bytes(b) && y < x + kpar_extension_bytes(a);
}

static int submit(lua_State *L) {
  const kpar_fft_engine *engine = lua_touserdata(L, lua_upvalueindex(1));
  kpar_fft_plan *plan = luaL_checkudata(L, 1, engine->name);
  int place = plan->space->backend->memory ? KPAR_GET_IN_PLACE : 0;
  kpar_array input = kpar_extension_array(L, 2, place), output = kpar_extension_array(L, 3, place | KPAR_GET_WRITE);
  const char *unfit = !is_fit(plan, &output) ? "output" : NULL;
  if (!unfit && (!is_fit(plan, &input) || overlap(&input, &output))) unfit = "input";
  if (!unfit) engine->submit(L, plan, input.data, output.data);
  lua_pushstring(L, unfit);
  return 1;
}

int kpar_fft_open(lua_State *L, const kpar_fft_engine *engine) {
  static const luaL_Reg functions[] = {{"prepare", prepare}, {"submit", submit}, {NULL, NULL}};
  luaL_checkversion(L);
  luaL_newmetatable(L, engine->name);
  lua_pushcfunction(L, engine->release);
  lua_setfield(L, -2, "__gc");
  lua_newtable(L);
  lua_pushlightuserdata(L, (void *)engine);
  luaL_setfuncs(L, functions, 1);
  lua_pushboolean(L, engine->takes_any_axes);
  lua_setfield(L, -2, "takes_any_axes");
  return 1;
}
