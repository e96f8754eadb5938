// Makes a formula's nodes. Lua decides what an operation gives for each kind of operands, and is asked only once.
#include "lua/formula/formula.h"
#include "lua/launch/argument.h"

#include <string.h>

enum { MAX_OPERANDS = 128 };

// All that the choice of an operation may depend on: a type, or one of these for Lua's own scalars.
enum { WEAK = KPAR_WEAK, WEAK_TWO = 2 * WEAK, WEAK_HALF, WEAK_FLOAT_TWO, WEAK_INTEGER, WEAK_CELL = 3 * WEAK };

static const char answers; // its address is the key of a table in the registry

kpar_operand kpar_formula_operand(lua_State *L, int index) {
  kpar_class class = kpar_lua_class_of(L, kpar_lua_state(L), index);
  if (class == KPAR_CLASS_FORMULA) return (kpar_operand){.formula = lua_touserdata(L, index)};
  if (class == KPAR_CLASS_CELL) return (kpar_operand){.scalar.cell = lua_touserdata(L, index)};
  if (class == KPAR_CLASS_CELL_FORMULA) return (kpar_operand){.scalar.formula = lua_touserdata(L, index)};
  return (kpar_operand){.view = class == KPAR_CLASS_VIEW ? lua_touserdata(L, index) : NULL};
}

static int integer_kind(lua_Integer value) {
  static const lua_Integer starts[] = {INT32_MIN, INT16_MIN, INT8_MIN, 0,         1 << 7,
                                       1 << 8,    1 << 15,   1 << 16,  1LL << 31, 1LL << 32};
  size_t range = 0;
  while (range < sizeof starts / sizeof *starts && value >= starts[range]) range++;
  return value == 2 ? WEAK_TWO : WEAK_INTEGER + (int)range;
}

// A type, plus WEAK for one of Lua's own scalars; or -1 for what cannot be an operand.
static int type_of(lua_State *L, int index, kpar_operand operand) {
  if (operand.formula) return (int)operand.formula->type;
  if (operand.view) return (int)operand.view->type;
  const kpar_cell_operand scalar = operand.scalar;
  if (scalar.cell) return (int)scalar.cell->memory.view.type + (scalar.cell->is_weak ? WEAK : 0);
  if (scalar.formula) return (int)scalar.formula->type + (scalar.formula->is_weak ? WEAK : 0);
  if (lua_type(L, index) == LUA_TNUMBER) return WEAK + (lua_isinteger(L, index) ? KPAR_I64 : KPAR_F64);
  kpar_argument given = kpar_lua_argument(L, index);
  if (!kpar_argument_is_number(&given)) return -1;
  return (int)given.type + (kpar_lua_test(L, index, KPAR_CLASS_SCALAR) ? 0 : WEAK);
}

int kpar_formula_scalar_type(lua_State *L, int index, kpar_cell_operand scalar) {
  return type_of(L, index, (kpar_operand){.scalar = scalar});
}

static bool is_cell(kpar_operand operand) { return operand.scalar.cell || operand.scalar.formula; }

static int kind_of(lua_State *L, int index, kpar_operand operand) {
  if (operand.view || operand.formula || lua_type(L, index) != LUA_TNUMBER) {
    int type = type_of(L, index, operand);
    return is_cell(operand) && type >= WEAK ? WEAK_CELL + type - WEAK : type;
  }
  if (lua_isinteger(L, index)) return integer_kind(lua_tointeger(L, index));
  lua_Number value = lua_tonumber(L, index);
  return value == 2 ? WEAK_FLOAT_TWO : value == 0.5 ? WEAK_HALF : WEAK + KPAR_F64;
}

int kpar_formula_type_of(lua_State *L) {
  lua_settop(L, 1);
  kpar_operand operand = kpar_formula_operand(L, 1);
  int type = type_of(L, 1, operand);
  if (type < 0) return 0;
  lua_pushstring(L, kpar_type_name((kpar_type)(type % WEAK)));
  lua_pushstring(L, operand.view ? "view" : operand.formula ? "formula" : type < WEAK ? "scalar" : "weak");
  if (!is_cell(operand)) return 2;
  const kpar_cell *cell = operand.scalar.cell;
  lua_pushstring(L, cell && cell->is_result && cell->memory.graph == kpar_lua_graph_id(L) ? "result" : "variable");
  return 3;
}

static void broadcast(lua_State *L, kpar_formula *self, int rank, const int64_t *extent) {
  if (self->rank == rank &&
      (rank == 1 ? *self->extent == *extent : !memcmp(self->extent, extent, rank * sizeof *extent)))
    return;
  int64_t joint[KPAR_MAX_RANK] = {0};
  int most = self->rank > rank ? self->rank : rank;
  for (int back = 1; back <= most; back++) {
    int64_t own = back <= self->rank ? self->extent[self->rank - back] : 1,
            other = back <= rank ? extent[rank - back] : 1;
    if (own != other && own != 1 && other != 1)
      kpar_lua_fail(L, "the shapes %s and %s do not broadcast together",
                    kpar_shape_describe(self->rank, self->extent).text, kpar_shape_describe(rank, extent).text);
    joint[most - back] = own == 1 ? other : own;
  }
  size_t bytes;
  kpar_error error;
  if (self->rank > 0 && !kpar_shape_bytes(self->type, most, joint, &bytes, &error)) kpar_lua_raise(L, &error);
  self->rank = most;
  for (int d = 0; d < most; d++) self->extent[d] = joint[d];
}

static void add_operand(lua_State *L, kpar_formula *self, kpar_operand operand, bool broadcasts) {
  self->operands[self->operand_count++] = operand;
  if (operand.formula) {
    self->size += operand.formula->size;
    if (broadcasts) broadcast(L, self, operand.formula->rank, operand.formula->extent);
  } else if (operand.view) {
    if (!operand.view->buffer) kpar_lua_fail(L, "the view has been freed");
    self->writes += kpar_buffer_writes(operand.view->buffer);
    if (broadcasts) broadcast(L, self, operand.view->rank, operand.view->extent);
  } else if (operand.scalar.cell) {
    self->writes += operand.scalar.cell->memory.view.buffer->writes;
  }
}

// An operation's number and type, as one integer.
static lua_Integer summarise(lua_State *L, int operation) {
  lua_getfield(L, operation, "number");
  lua_getfield(L, operation, "type");
  lua_Integer summary = (lua_tointeger(L, -2) + 1) * WEAK + kpar_lua_element_type(L, -1, "the type");
  lua_pop(L, 2);
  return summary;
}

// The operands are the first values on the stack, and the operation's table is on top.
static kpar_formula *push_node(lua_State *L, lua_Integer summary, const kpar_operand *operands, int count,
                               bool broadcasts) {
  kpar_formula *self =
      kpar_lua_new(L, KPAR_CLASS_FORMULA, sizeof *self + count * sizeof *operands, KPAR_FORMULA_MAKER + count);
  self->type = (kpar_type)(summary % WEAK);
  self->operation = (int)(summary / WEAK) - 1;
  self->size = self->operation != KPAR_OPERATION_LIVE;
  lua_pushvalue(L, -2);
  lua_setiuservalue(L, -2, KPAR_FORMULA_OPERATION);
  self->line = kpar_lua_note_maker(L, KPAR_FORMULA_MAKER);
  self->graph = kpar_lua_graph_id(L);
  for (int o = 0; o < count; o++) {
    add_operand(L, self, operands[o], broadcasts);
    lua_pushvalue(L, 1 + o);
    lua_setiuservalue(L, -2, KPAR_FORMULA_OPERANDS + o);
  }
  if (self->size > KPAR_MAX_OPERATIONS) self->size = kpar_formula_count(L);
  return self;
}

static void ask(lua_State *L, const char *function, int count) {
  kpar_formula_push_export(L, function);
  lua_pushvalue(L, lua_upvalueindex(3));
  for (int o = 1; o <= count; o++) lua_pushvalue(L, o);
  lua_call(L, 1 + count, 1);
}

// Pushes the operation for a key, and returns its summary, which the table has under the key's negative.
static lua_Integer push_operation(lua_State *L, lua_Integer key, int count) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &answers) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &answers);
  }
  if (lua_rawgeti(L, -1, -key) != LUA_TNIL) {
    lua_rawgeti(L, -2, key);
    return lua_tointeger(L, -2);
  }
  int table = lua_gettop(L) - 1;
  ask(L, "choose", count);
  lua_Integer summary = summarise(L, table + 2);
  lua_pushvalue(L, -1);
  lua_rawseti(L, table, key);
  lua_pushinteger(L, summary);
  lua_rawseti(L, table, -key);
  return summary;
}

kpar_type kpar_formula_result_type(lua_State *L, lua_Integer key, int count) {
  return (kpar_type)(push_operation(L, key, count) % WEAK);
}

int kpar_formula_apply(lua_State *L) {
  lua_Integer key = lua_tointeger(L, lua_upvalueindex(2));
  int count = (int)(key & KPAR_ARITY_MASK);
  if (key & KPAR_IS_METAMETHOD ? lua_gettop(L) < count : lua_gettop(L) != count)
    kpar_lua_fail(L, "%s takes %d operand%s, not %d", lua_tostring(L, lua_upvalueindex(3)), count,
                  count == 1 ? "" : "s", lua_gettop(L));
  kpar_operand operands[KPAR_ARITY_MASK];
  bool has_array = false, has_cell = false;
  for (int o = 0; o < KPAR_ARITY_MASK; o++) {
    key <<= 8;
    if (o >= count) continue;
    operands[o] = kpar_formula_operand(L, 1 + o);
    has_array |= operands[o].view || operands[o].formula;
    has_cell |= is_cell(operands[o]);
    key |= kind_of(L, 1 + o, operands[o]) & 0xff; // Lua refuses a wrong one, so that key never has an answer
  }
  if (has_array)
    push_node(L, push_operation(L, key, count), operands, count, true);
  else if (!has_cell || !kpar_formula_calculate(L, key, operands, count))
    ask(L, "calculate", count);
  return 1;
}

int kpar_formula_make(lua_State *L) {
  kpar_operand operands[MAX_OPERANDS];
  int count = lua_gettop(L) - 1;
  if (count > MAX_OPERANDS) kpar_lua_fail(L, "an operation may have at most %d operands", MAX_OPERANDS);
  lua_rotate(L, 1, -1);
  for (int o = 0; o < count; o++) operands[o] = kpar_formula_operand(L, 1 + o);
  bool has_shape = kpar_lua_field(L, -1, "shape");
  lua_pushvalue(L, count + 1);
  kpar_formula *self = push_node(L, summarise(L, count + 1), operands, count, !has_shape);
  if (has_shape) self->rank = kpar_lua_check_shape(L, count + 2, self->extent);
  return 1;
}

int kpar_formula_inspect(lua_State *L) {
  const kpar_formula *self = kpar_lua_check(L, 1, KPAR_CLASS_FORMULA);
  lua_getiuservalue(L, 1, KPAR_FORMULA_OPERATION);
  lua_createtable(L, self->operand_count, 0);
  for (int o = 0; o < self->operand_count; o++) {
    lua_getiuservalue(L, 1, KPAR_FORMULA_OPERANDS + o);
    lua_rawseti(L, -2, 1 + o);
  }
  return 2;
}
