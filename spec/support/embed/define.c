// kpar_define as a Lua function, with things to define.
#include "lua/include/kpar.h"

#include <complex.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

struct gas {
  int id;
  double ratio;
};

static struct gas air = {7, 1.5};
static atomic_long ticks;

static double twice(double x) { return 2 * x; }
static double thrice(double x) { return 3 * x; }
static float halve(float x) { return x / 2; }
static long tick(void) { return ticks++; }
static double ratio(const struct gas *gas) { return gas->ratio; }
static void put(double *place, double value) { *place = value; }
static double apply(double (*f)(double), const double (*rows)[2]) { return f(rows[1][1]); }
static double complex turn(double complex z) { return z * I; }

static double total(int count, ...) {
  va_list terms;
  double sum = 0;
  va_start(terms, count);
  while (count-- > 0) sum += va_arg(terms, double); // NOLINT(clang-analyzer-valist.Uninitialized): it was started
  va_end(terms);
  return sum;
}

// define(declaration, what): `what` is one of the functions below, the bytes of a constant, or nil.
static int define(lua_State *L) {
  const void *address = lua_isstring(L, 2) ? lua_tostring(L, 2) : lua_touserdata(L, 2);
  const char *problem = kpar_define(L, lua_tostring(L, 1), address);
  return problem ? luaL_error(L, "%s", problem) : 0;
}

// elsewhere(code) runs the code in a state of its own, which has this module as `host`, and returns its number.
KPAR_API int luaopen_embed_define(lua_State *L);
static int elsewhere(lua_State *L) {
  lua_State *other = luaL_newstate();
  luaL_openlibs(other);
  luaL_requiref(other, "kpar", luaopen_kpar, false);
  luaL_requiref(other, "host", luaopen_embed_define, true);
  if (luaL_dostring(other, lua_tostring(L, 1)))
    lua_pushstring(L, lua_tostring(other, -1));
  else
    lua_pushnumber(L, lua_tonumber(other, -1));
  lua_close(other);
  return 1;
}

#define OFFER(name) (lua_pushlightuserdata(L, (void *)(name)), lua_setfield(L, -2, #name))

int luaopen_embed_define(lua_State *L) {
  static const luaL_Reg functions[] = {{"define", define}, {"elsewhere", elsewhere}, {NULL, NULL}};
  luaL_newlib(L, functions);
  OFFER(twice), OFFER(thrice), OFFER(halve), OFFER(tick), OFFER(ratio), OFFER(put), OFFER(apply), OFFER(turn),
      OFFER(total);
  lua_pushinteger(L, (lua_Integer)(uintptr_t)&air);
  lua_setfield(L, -2, "air");
  return 1;
}
