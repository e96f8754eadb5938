// What scripts do with cells: make, read and set them, and calculate with them.
#include "lua/formula/formula.h"
#include "lua/launch/calculate.h"

#include <string.h>

static kpar_cell_operand check_self(lua_State *L) {
  kpar_cell_operand self = kpar_lua_cell_operand(L, 1);
  if (!self.cell && !self.formula) luaL_typeerror(L, 1, "kpar.cell");
  return self;
}

static kpar_type type_of(kpar_cell_operand of) { return of.cell ? of.cell->memory.view.type : of.formula->type; }
static bool is_weak(kpar_cell_operand of) { return of.cell ? of.cell->is_weak : of.formula->is_weak; }

static bool is_own_result(kpar_cell_operand operand, uint64_t graph) {
  return graph && operand.cell && operand.cell->is_result && operand.cell->memory.graph == graph;
}

static int create(lua_State *L) {
  luaL_argcheck(L, lua_gettop(L) <= 2, 3, "kp.cell takes a value and a type");
  lua_settop(L, 2);
  kpar_lua_settle(L, 1, false);
  const kpar_argument given = kpar_lua_argument(L, 1);
  bool has_type = !lua_isnil(L, 2) || kpar_lua_test(L, 1, KPAR_CLASS_SCALAR);
  kpar_type type = !lua_isnil(L, 2) ? kpar_lua_element_type(L, 2, "the type")
                   : has_type       ? given.type
                                    : kpar_type_in_lua(kpar_type_is_integer(given.type) ? KPAR_F64 : given.type);
  if (kpar_type_is_half(type)) kpar_lua_fail(L, "a cell cannot have the type %s: use f32", kpar_type_name(type));
  kpar_lua_store_in_cell(L, kpar_lua_push_cell(L, type, !has_type, false), 1);
  return 1;
}

static int evaluate(lua_State *L) {
  kpar_cell_operand self = check_self(L);
  lua_settop(L, 1);
  kpar_lua_store_in_cell(L, kpar_lua_push_cell(L, type_of(self), is_weak(self), false), 1);
  return 1;
}

static int get(lua_State *L) {
  check_self(L);
  kpar_lua_refuse_recording(L, "get, which reads a cell", "calculate with the cell itself");
  kpar_lua_settle(L, 1, false);
  const kpar_argument self = kpar_lua_argument(L, 1);
  kpar_lua_push_element(L, self.type, self.cell ? kpar_lua_element(L, self.cell, 0, KPAR_READ) : &self.value);
  return 1;
}

static int set(lua_State *L) {
  kpar_cell_operand self = check_self(L);
  if (!self.cell) kpar_lua_fail(L, "a formula cannot be written: :eval() gives a cell with its value");
  kpar_lua_check_settable(L, self.cell);
  lua_settop(L, 2);
  kpar_lua_store_in_cell(L, self.cell, 2);
  lua_settop(L, 1);
  return 1;
}

static int live(lua_State *L) {
  kpar_cell_operand self = check_self(L);
  lua_settop(L, 1);
  if (self.formula && self.formula->is_live) return 1;
  lua_settop(L, 3);
  kpar_lua_push_cell_formula(L, 1, type_of(self), is_weak(self));
  return 1;
}

static int to_string(lua_State *L) {
  kpar_cell_operand self = check_self(L);
  const char *kind = lua_pushfstring(L, "%s %s", self.cell ? "cell" : "formula", kpar_type_name(type_of(self)));
  if (kpar_lua_recording(L)) return 1;
  get(L);
  lua_pushfstring(L, "%s %s", kind, luaL_tolstring(L, -1, NULL));
  return 1;
}

static int look_up(lua_State *L) {
  kpar_cell_operand self = check_self(L);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
  bool has_parts = kpar_type_is_complex(type_of(self)) && kpar_lua_recording(L); // as what it stands for has
  lua_settop(L, 2);
  if (kpar_lua_choice(L, 2, "a cell has :get() for its value, and its field",
                      (const char *[]){"type", has_parts ? "re" : NULL, "im", NULL}))
    kpar_lua_record_call(L, "part", 2);
  else
    lua_pushstring(L, kpar_type_name(type_of(self)));
  return 1;
}

static int refuse_order(lua_State *L) {
  kpar_lua_fail(L, "Lua's < and > cannot look inside a cell: use c:get(), or c:lt(x), le, gt or ge");
}

// Gives kp.complex its result while recording, and otherwise its parts.
static int make_complex(lua_State *L) {
  if (kpar_lua_recording(L)) return kpar_lua_record_call(L, "complex", 2), 1;
  for (int part = 1; part <= 2; part++) kpar_lua_read_cell(L, part);
  return 2;
}

// Called, the function would compare two numbers.
static int equals(lua_State *L) {
  uint64_t graph = kpar_lua_graph_id(L);
  bool are_numbers = true;
  for (int o = 1; o <= 2; o++)
    are_numbers &= is_own_result(kpar_lua_cell_operand(L, o), graph) || kpar_lua_test(L, o, KPAR_CLASS_COMPLEX);
  if (are_numbers) kpar_lua_refuse_recording(L, "==, which cannot look inside a cell", "use a:eq(b) and kp.where");
  lua_pushboolean(L, false);
  return 1;
}

// What the operands of one call are, together.
typedef struct {
  bool has_variable; // a cell that may change, or a formula of one
  bool has_strong;   // such a one with a type of its own
  bool are_luas;     // all stand for Lua's numbers
  kpar_type widest;  // of those
  int kinds[2];      // of the first two, as kpar_formula_scalar_type gives them
} company;

// The operands may be NULL.
static company survey(lua_State *L, const kpar_operand *operands, int count) {
  company all = {.are_luas = true, .widest = KPAR_I64};
  uint64_t graph = kpar_lua_graph_id(L);
  for (int o = 1; o <= count; o++) {
    kpar_cell_operand each = operands ? operands[o - 1].scalar : kpar_lua_cell_operand(L, o);
    int kind = kpar_formula_scalar_type(L, o, each);
    if (o <= 2) all.kinds[o - 1] = kind;
    bool is_variable = (each.cell || each.formula) && !is_own_result(each, graph);
    all.has_variable |= is_variable;
    all.has_strong |= is_variable && kind < KPAR_WEAK;
    all.are_luas &= kind >= KPAR_WEAK && kind != KPAR_WEAK + KPAR_BOOL;
    if (kind == KPAR_WEAK + KPAR_C128 || (kind == KPAR_WEAK + KPAR_F64 && all.widest == KPAR_I64))
      all.widest = (kpar_type)(kind - KPAR_WEAK);
  }
  return all;
}

// The stack ends with the function and the home. What follows from a recording's results alone is one too.
static kpar_cell_formula *push_outcome(lua_State *L, int count, company all, kpar_type type) {
  if (all.has_variable) return kpar_lua_push_cell_formula(L, count, type, !all.has_strong);
  kpar_cell *home = lua_touserdata(L, -1);
  home->is_result = true;
  if (type == KPAR_BOOL) kpar_lua_expect_read(L, home);
  return NULL;
}

int kpar_formula_derive(lua_State *L) {
  int count = lua_gettop(L) - 2;
  lua_rotate(L, 1, -2);
  const kpar_cell *home = kpar_lua_check(L, -1, KPAR_CLASS_CELL);
  company all = survey(L, NULL, count);
  all.has_strong = !home->is_weak;
  push_outcome(L, count, all, home->memory.view.type);
  return 1;
}

static kpar_operator operator_of(lua_State *L) {
  static const char *const names[] = {"isnan", "isfinite", "abs", "sqrt"};
  lua_Integer place = lua_tointeger(L, lua_upvalueindex(2)) / KPAR_FUNCTION_UNIT;
  if (place <= KPAR_OPERATOR_NE) return (kpar_operator)place;
  for (int n = 0; n < KPAR_COUNT(names); n++)
    if (strcmp(names[n], lua_tostring(L, lua_upvalueindex(3))) == 0) return KPAR_OPERATOR_IS_NAN + n;
  return KPAR_OPERATORS;
}

static kpar_type type_by_lua(kpar_operator operation, kpar_type widest) {
  if (operation == KPAR_OPERATOR_NOT || (operation >= KPAR_OPERATOR_AND && operation <= KPAR_OPERATOR_SHIFT_RIGHT))
    return KPAR_I64;
  bool is_real =
      operation == KPAR_OPERATOR_DIVIDE || operation == KPAR_OPERATOR_POWER || operation == KPAR_OPERATOR_SQRT;
  return is_real && widest == KPAR_I64 ? KPAR_F64 : widest;
}

static kpar_type type_to_compare_in(const int *kinds, int count) {
  bool has_f32 = false, has_wider = false;
  for (int o = 0; o < count; o++) {
    has_f32 |= kinds[o] == KPAR_F32;
    has_wider |= kinds[o] < KPAR_WEAK && kinds[o] != KPAR_F32;
  }
  return has_f32 && !has_wider ? KPAR_F32 : KPAR_F64;
}

static bool choose(lua_State *L, lua_Integer key, int count, company all, kpar_calculation *c) {
  *c = (kpar_calculation){operator_of(L), .is_luas = all.are_luas};
  if (c->operation == KPAR_OPERATORS) return false;
  c->type = all.are_luas ? type_by_lua(c->operation, all.widest) : kpar_formula_result_type(L, key, count);
  if (!all.are_luas && kpar_operator_tests(c->operation)) c->type = type_to_compare_in(all.kinds, count);
  if (!all.are_luas && c->operation == KPAR_OPERATOR_POWER && lua_tonumber(L, 2) == 0.5)
    c->operation = KPAR_OPERATOR_SQRT;
  for (int o = 0; o < count; o++) {
    if (all.kinds[o] < 0) return false;
    c->given[o] = (kpar_type)(all.kinds[o] % KPAR_WEAK);
    if (kpar_type_is_complex(c->given[o]) && !kpar_type_is_complex(c->type)) return false;
  }
  kpar_type type = kpar_calculation_result(c);
  return kpar_calculation_exists(c) && (all.has_strong || type == kpar_type_in_lua(type));
}

bool kpar_formula_calculate(lua_State *L, lua_Integer key, const kpar_operand *given, int count) {
  kpar_calculation calculation;
  lua_settop(L, count);
  company all = survey(L, given, count);
  if (count > 2 || !choose(L, key, count, all, &calculation)) return false;
  lua_settop(L, count);
  kpar_type type = kpar_calculation_result(&calculation);
  for (int o = 0; o < count; o++) {
    lua_pushvalue(L, 1 + o);
    if (given[o].scalar.formula) kpar_lua_settle(L, -1, false);
  }
  lua_Debug self;
  lua_getstack(L, 0, &self);
  lua_getinfo(L, "f", &self);
  kpar_cell *home = kpar_lua_recording(L) ? kpar_lua_push_cell(L, type, !all.has_strong, false) : NULL;
  if (!home) lua_pushnil(L);
  kpar_cell_formula *formula = push_outcome(L, count, all, type);
  kpar_argument operands[2];
  for (int o = 0; o < count; o++) {
    operands[o] = kpar_lua_argument(L, count + 1 + o);
    if (!kpar_argument_is_number(&operands[o])) kpar_lua_fail(L, "a finaliser has changed a cell in this formula");
  }
  kpar_lua_calculate(L, calculation, operands, home, formula ? &formula->value : NULL);
  return true;
}

void kpar_formula_open_cells(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__gc", kpar_lua_view_collect}, {"__index", look_up},   {"__tostring", to_string},
      {"__lt", refuse_order},          {"__le", refuse_order}, {"__eq", equals},
      {"__complex", make_complex},     {"__value", get},       {NULL, NULL}};
  static const luaL_Reg methods[] = {{"get", get}, {"set", set}, {"eval", evaluate}, {"live", live}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_CELL, metamethods, methods);
  kpar_lua_define(L, KPAR_CLASS_CELL_FORMULA, metamethods + 1, methods);
  kpar_lua_register(L, (const luaL_Reg[]){{"cell", create}, {NULL, NULL}});
}
