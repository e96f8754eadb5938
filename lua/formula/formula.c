// The names that formulas add to the module and to views, and the class of formulas.
#include "lua/formula/formula.h"

#include <string.h>

// Element by element, by the number of operands, and up to the comparisons in the order of kpar_operator. Each word
// ends with a space.
static const char *const operators[] = {"__unm __bnot ",
                                        "__add __sub __mul __div __idiv __mod __pow __band __bor __bxor __shl __shr "};
static const char comparisons[] = "lt le gt ge eq ne ";
static const char *const functions[] = {
    "abs real imag conj isnan isinf isfinite signbit sqrt rsqrt cbrt fabs floor ceil trunc rint nearbyint round logb "
    "exp "
    "exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc lgamma "
    "tgamma j0 j1 y0 y1 ilogb lrint lround ",
    "minimum maximum pow atan2 hypot fmod remainder fdim fmin fmax copysign nextafter ldexp scalbn jn yn ",
    "where fma "};

// These are functions of init.lua.
static const char module_functions[] = "map argsort nonzero arange linspace uniform normal csr ";
static const char shared_methods[] =
    "astype eval live sum prod mean min max argmin argmax any all cumsum take transpose expand roll ";
static const char shared_metamethods[] = "__lt __le ";
static const char formula_methods[] = "sub get extent totable save ";
static const char formula_metamethods[] = "__view __arguments __record __tostring __newindex ";

static int forward(lua_State *L) {
  if (lua_isnumber(L, lua_upvalueindex(2))) {
    kpar_formula_push_export(L, lua_tostring(L, lua_upvalueindex(3)));
    lua_replace(L, lua_upvalueindex(2));
  }
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

// Its second upvalue becomes the table of the flat formulas' kernels.
static int assign(lua_State *L) {
  lua_settop(L, 2);
  if (lua_type(L, lua_upvalueindex(2)) == LUA_TNUMBER) {
    kpar_formula_push_export(L, "flat_kernels");
    lua_replace(L, lua_upvalueindex(2));
  }
  if (!kpar_formula_assign_again(L, lua_upvalueindex(2))) {
    kpar_formula_push_export(L, "assign");
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_call(L, 2, 0);
  }
  lua_settop(L, 1);
  return 1;
}

// Adds closures to the table on top of the stack, numbered from `number`, and returns the next number.
static int add(lua_State *L, const char *names, lua_CFunction function, int number) {
  for (const char *end; (end = strchr(names, ' ')); names = end + 1, number += KPAR_FUNCTION_UNIT) {
    lua_pushlstring(L, names, (size_t)(end - names));
    lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
    lua_pushinteger(L, number);
    lua_pushvalue(L, -3);
    lua_pushcclosure(L, function, 3);
    lua_rawset(L, -3);
  }
  return number & -KPAR_FUNCTION_UNIT;
}

static int length(lua_State *L) {
  const kpar_formula *self = kpar_lua_check(L, 1, KPAR_CLASS_FORMULA);
  int64_t count = 1;
  for (int d = 0; d < self->rank; d++) count *= self->extent[d];
  lua_pushinteger(L, count);
  return 1;
}

static int look_up(lua_State *L) {
  enum { SHAPE, RANK, TYPE };
  const kpar_formula *self = kpar_lua_check(L, 1, KPAR_CLASS_FORMULA);
  lua_settop(L, 2);
  if (lua_type(L, 2) != LUA_TSTRING) {
    kpar_lua_refuse_ipairs(L);
    kpar_formula_push_export(L, "get");
    lua_insert(L, 1);
    lua_call(L, 2, 1);
    return 1;
  }
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
  switch (kpar_lua_choice(L, 2, "a formula is no view until :eval(), and its field",
                          (const char *[]){"shape", "rank", "type", NULL})) {
  case SHAPE: kpar_lua_push_integers(L, self->rank, self->extent); break;
  case RANK: lua_pushinteger(L, self->rank); break;
  default: lua_pushstring(L, kpar_type_name(self->type)); break;
  }
  return 1;
}

// Returns the next number.
static int extend_class(lua_State *L, const char *class, bool is_array, const char *metamethods, const char *methods,
                        lua_CFunction method) {
  int number = 0;
  luaL_getmetatable(L, class);
  for (int o = 0; o < 2; o++) number = add(L, operators[o], kpar_formula_apply, number + KPAR_IS_METAMETHOD + o + 1);
  add(L, is_array ? shared_metamethods : "", forward, 0);
  add(L, metamethods, forward, 0);
  lua_getfield(L, -1, "__index");
  lua_getupvalue(L, -1, 2);
  add(L, comparisons, kpar_formula_apply, number + 2);
  add(L, is_array ? shared_methods : "astype ", forward, 0);
  add(L, methods, method, 0);
  lua_pop(L, 3);
  return number;
}

void kpar_lua_open_formulas(lua_State *L) {
  kpar_lua_define(L, KPAR_CLASS_FORMULA, (const luaL_Reg[]){{"__index", look_up}, {"__len", length}, {NULL, NULL}},
                  NULL);
  kpar_formula_open_cells(L);
  extend_class(L, "kpar.cell", false, "", "", forward);
  extend_class(L, "kpar.cell_formula", false, "", "", forward);
  extend_class(L, "kpar.view", true, "", "assign ", assign);
  int number = extend_class(L, "kpar.formula", true, formula_metamethods, formula_methods, forward);
  number = add(L, comparisons, kpar_formula_apply, number + 2);
  for (int f = 0; f < 3; f++) number = add(L, functions[f], kpar_formula_apply, number + f + 1);
  add(L, module_functions, forward, 0);
}
