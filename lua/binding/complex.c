// kp.complex: the value of a complex element.
#include "lua/binding/binding.h"

#include <math.h>
#include <stdio.h>

void kpar_lua_push_complex(lua_State *L, kpar_complex z) {
  *(kpar_complex *)kpar_lua_new(L, KPAR_CLASS_COMPLEX, sizeof z, 0) = z;
}

bool kpar_lua_to_complex(lua_State *L, int index, kpar_complex *z) {
  const kpar_complex *given = kpar_lua_test(L, index, KPAR_CLASS_COMPLEX);
  *z = given ? *given : (kpar_complex){lua_tonumber(L, index), 0};
  return given || lua_type(L, index) == LUA_TNUMBER;
}

// A cell has its own way.
static int create(lua_State *L) {
  lua_settop(L, 2);
  if (luaL_getmetafield(L, 1, "__complex") != LUA_TNIL || luaL_getmetafield(L, 2, "__complex") != LUA_TNIL) {
    lua_insert(L, 1);
    lua_call(L, 2, LUA_MULTRET);
    if (lua_gettop(L) == 1) return 1;
  }
  double re = kpar_lua_value(L, 1, KPAR_F64, "the real part").f64;
  double im = lua_isnoneornil(L, 2) ? 0 : kpar_lua_value(L, 2, KPAR_F64, "the imaginary part").f64;
  kpar_lua_push_complex(L, (kpar_complex){re, im});
  return 1;
}

// Lua asks the left operand first, so one on the right that has its own arithmetic, such as a view, is asked here.
static int operate(lua_State *L, int operation, const char *event) {
  kpar_complex z, w;
  bool has_left = kpar_lua_to_complex(L, 1, &z), has_right = kpar_lua_to_complex(L, 2, &w);
  if (has_left && has_right) {
    kpar_lua_push_complex(L, kpar_complex_operate(operation, z, w, lua_isnumber(L, 1), lua_isnumber(L, 2)));
    return 1;
  }
  if (has_right || lua_isstring(L, 2) || luaL_getmetafield(L, 2, event) == LUA_TNIL)
    kpar_lua_fail(L, "attempt to perform arithmetic on a complex number and %s", kpar_lua_describe(L, 1 + has_left));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

static int add(lua_State *L) { return operate(L, '+', "__add"); }
static int subtract(lua_State *L) { return operate(L, '-', "__sub"); }
static int multiply(lua_State *L) { return operate(L, '*', "__mul"); }
static int divide(lua_State *L) { return operate(L, '/', "__div"); }
static int raise_to(lua_State *L) { return operate(L, '^', "__pow"); }

static kpar_complex self(lua_State *L) { return *(kpar_complex *)kpar_lua_check(L, 1, KPAR_CLASS_COMPLEX); }

static int negate(lua_State *L) {
  kpar_complex z = self(L);
  kpar_lua_push_complex(L, (kpar_complex){-z.re, -z.im});
  return 1;
}

static int equals(lua_State *L) {
  kpar_complex z, w;
  lua_pushboolean(L, kpar_lua_to_complex(L, 1, &z) && kpar_lua_to_complex(L, 2, &w) && z.re == w.re && z.im == w.im);
  return 1;
}

static int part(lua_State *L) {
  kpar_complex z = self(L);
  lua_pushnumber(L,
                 kpar_lua_choice(L, 2, "a complex number's field", (const char *[]){"re", "im", NULL}) ? z.im : z.re);
  return 1;
}

void kpar_lua_format_complex(char text[KPAR_COMPLEX_TEXT], kpar_complex z, int digits) {
  snprintf(text, KPAR_COMPLEX_TEXT, "%.*g%+.*gi", digits, isnan(z.re) ? NAN : z.re, digits, isnan(z.im) ? NAN : z.im);
}

static int to_string(lua_State *L) {
  char text[KPAR_COMPLEX_TEXT];
  kpar_lua_format_complex(text, self(L), 14);
  lua_pushstring(L, text);
  return 1;
}

void kpar_lua_open_complex(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__add", add},    {"__sub", subtract}, {"__mul", multiply}, {"__div", divide},         {"__pow", raise_to},
      {"__unm", negate}, {"__eq", equals},    {"__index", part},   {"__tostring", to_string}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_COMPLEX, metamethods, NULL);
  kpar_lua_register(L, (const luaL_Reg[]){{"complex", create}, {NULL, NULL}});
}
