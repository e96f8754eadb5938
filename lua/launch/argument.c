// Arguments in Lua: typed scalars, constants and types, and the table that names them.
#include "lua/launch/calculate.h"

#include <string.h>

typedef struct {
  kpar_argument_kind kind;
  kpar_type type;
  kpar_scalar value;
} scalar;

static void take_scalar(kpar_argument *argument, scalar given) {
  argument->kind = given.kind;
  argument->type = given.type;
  argument->value = given.value;
  argument->cell = NULL;
  argument->is_cell = false;
}

static void take_other(kpar_argument *argument, const char *what) {
  argument->kind = KPAR_ARGUMENT_OTHER;
  argument->type = KPAR_F64;
  argument->other = what;
}

static void take_view(kpar_argument *argument, const kpar_view *view) {
  if (!view->buffer || view->buffer->is_revoked) {
    take_other(argument, view->buffer ? "view whose memory has been revoked by the host" : "view that has been freed");
    return;
  }
  argument->kind = KPAR_ARGUMENT_VIEW;
  argument->type = view->type;
  argument->view = view;
  kpar_view_span(view, &argument->begin, &argument->end);
}

static const char formula[] = "formula";

static void take_cell(kpar_argument *argument, kpar_cell *cell) {
  take_scalar(argument, (scalar){.kind = KPAR_ARGUMENT_SCALAR, cell->memory.view.type});
  argument->cell = &cell->memory.view;
  argument->is_cell = true;
  cell->is_unread = false;
}

static void take_cell_formula(lua_State *L, kpar_argument *argument, kpar_cell_formula *given) {
  if (!kpar_cell_formula_is_current(L, given)) {
    take_other(argument, formula);
  } else if (given->home) {
    take_cell(argument, given->home);
  } else {
    take_scalar(argument, (scalar){KPAR_ARGUMENT_SCALAR, given->type, given->value});
    argument->is_cell = true;
  }
}

static void take_table(lua_State *L, int index, kpar_argument *argument) {
  argument->kind = KPAR_ARGUMENT_TABLE;
  argument->type = KPAR_F64;
  argument->has_metatable = lua_getmetatable(L, index);
}

static void take_plain_value(lua_State *L, int index, kpar_argument *argument) {
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER && lua_isinteger(L, index))
    take_scalar(argument, (scalar){KPAR_ARGUMENT_SCALAR, KPAR_I64, {.words = {(uint64_t)lua_tointeger(L, index)}}});
  else if (type == LUA_TNUMBER)
    take_scalar(argument,
                (scalar){KPAR_ARGUMENT_SCALAR, KPAR_F64, {.slots = {{.f64 = lua_tonumber(L, index)}, {.u64 = 0}}}});
  else if (type == LUA_TBOOLEAN)
    take_scalar(argument, (scalar){KPAR_ARGUMENT_SCALAR, KPAR_BOOL, {.words = {lua_toboolean(L, index) != 0}}});
  else if (type == LUA_TTABLE)
    take_table(L, index, argument);
  else
    take_other(argument, lua_typename(L, type));
}

// This may leave a metatable on the stack.
static inline void take_value(lua_State *L, const kpar_state *state, int index, kpar_argument *argument) {
  void *object = lua_touserdata(L, index);
  const void *metatable = object && lua_getmetatable(L, index) ? lua_topointer(L, -1) : NULL;
  if (metatable && metatable == state->metatables[KPAR_CLASS_VIEW])
    take_view(argument, object);
  else if (metatable && metatable == state->metatables[KPAR_CLASS_SCALAR])
    take_scalar(argument, *(const scalar *)object);
  else if (metatable && metatable == state->metatables[KPAR_CLASS_COMPLEX])
    take_scalar(argument, (scalar){KPAR_ARGUMENT_SCALAR, KPAR_C128,
                                   kpar_value_from_complex(KPAR_C128, *(const kpar_complex *)object)});
  else if (metatable && metatable == state->metatables[KPAR_CLASS_FORMULA])
    take_other(argument, formula);
  else if (metatable && metatable == state->metatables[KPAR_CLASS_CELL])
    take_cell(argument, object);
  else if (metatable && metatable == state->metatables[KPAR_CLASS_CELL_FORMULA])
    take_cell_formula(L, argument, object);
  else
    take_plain_value(L, index, argument);
}

kpar_argument kpar_lua_argument(lua_State *L, int index) {
  kpar_argument argument;
  int top = lua_gettop(L);
  take_value(L, kpar_lua_state(L), index, &argument);
  lua_settop(L, top);
  return argument;
}

// Pushes a table's own field, and runs neither a metamethod nor the collector. So lua_rawget is of no use: pushing its
// key may start a finaliser.
static int push_field(lua_State *L, int table, const char *key, bool may_raise) {
  if (may_raise && !lua_getmetatable(L, table)) return lua_getfield(L, table, key);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
    if (lua_type(L, -2) == LUA_TSTRING && lua_rawlen(L, -2) == strlen(key) && strcmp(lua_tostring(L, -2), key) == 0)
      return lua_type(L, -1);
  lua_pushnil(L);
  return LUA_TNIL;
}

static void read_field(const kpar_arguments *self, const kpar_field_path *path, bool may_raise, kpar_argument *field) {
  lua_State *L = self->owner;
  int value = lua_gettop(L) + 1, type = LUA_TTABLE, depth = 0;
  for (; depth < path->count && type == LUA_TTABLE; depth++) {
    type = push_field(L, depth ? value : self->table, path->keys[depth], may_raise);
    lua_copy(L, -1, value);
    lua_settop(L, value);
  }
  *field = (kpar_argument){.kind = KPAR_ARGUMENT_ABSENT};
  if (depth == path->count && type != LUA_TNIL) take_value(L, kpar_lua_state(L), value, field);
  lua_settop(L, value - 1);
}

// Replaces the table by a copy that has views and cells in place of its formulas.
static kpar_arguments evaluate(lua_State *L, const kpar_state *state, int table, kpar_argument *items) {
  luaL_getmetatable(L, "kpar.formula");
  lua_getfield(L, -1, "__arguments");
  lua_pushvalue(L, table);
  lua_call(L, 1, 1);
  lua_replace(L, table);
  lua_pop(L, 1);
  return kpar_lua_arguments(L, state, table, items);
}

// Calls into Lua are most of the cost of a small launch, so this makes as few as it can.
kpar_arguments kpar_lua_arguments(lua_State *L, const kpar_state *state, int table, kpar_argument *items) {
  int count = 0, key = lua_gettop(L) + 1;
  for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
    if (lua_type(L, key) != LUA_TSTRING) continue;
    if (count == KPAR_MAX_ARGUMENTS) kpar_lua_fail(L, "a launch may have at most %d arguments", KPAR_MAX_ARGUMENTS);
    size_t length;
    kpar_argument *argument = &items[count++];
    argument->name = lua_tolstring(L, key, &length);
    argument->key = kpar_name_key(argument->name, length);
    take_value(L, state, key + 1, argument);
    if (argument->kind != KPAR_ARGUMENT_OTHER || argument->other != formula) continue;
    lua_settop(L, key - 1);
    return evaluate(L, state, table, items);
  }
  return (kpar_arguments){items, count, table, L, read_field, false};
}

kpar_arguments kpar_lua_planned_arguments(lua_State *L, const kpar_state *state, int table, const kpar_plan *plan,
                                          kpar_argument *items) {
  int count = 0, top = lua_gettop(L), sought = 0;
  for (const kpar_name *name = plan->names; name && count < KPAR_MAX_ARGUMENTS; name = name->next) {
    if (!name->is_free) continue;
    if (++sought % (LUA_MINSTACK / 4) == 0) lua_settop(L, top); // each leaves up to two values
    if (lua_getfield(L, table, name->text) == LUA_TNIL) continue;
    items[count].name = name->text;
    items[count].key = name->key;
    take_value(L, state, lua_gettop(L), &items[count++]);
  }
  lua_settop(L, top);
  return (kpar_arguments){items, count, table, L, read_field, true};
}

static int push_scalar(lua_State *L, scalar value) {
  *(scalar *)kpar_lua_new(L, KPAR_CLASS_SCALAR, sizeof value, 0) = value;
  return 1;
}

static int typed(lua_State *L) {
  kpar_type type = (kpar_type)lua_tointeger(L, lua_upvalueindex(2));
  const kpar_cell_operand given = kpar_lua_cell_operand(L, 1);
  if ((given.cell || given.formula) && !kpar_type_is_half(type)) {
    kpar_lua_store_in_cell(L, kpar_lua_push_cell(L, type, false, kpar_lua_recording(L)), 1);
    return 1;
  }
  kpar_scalar value = kpar_lua_value(L, 1, type, "the value");
  if (kpar_type_is_half(type)) { // it would read as f32
    value = kpar_value_from_float(KPAR_F32, kpar_element_float(type, &value));
    type = KPAR_F32;
  }
  return push_scalar(L, (scalar){KPAR_ARGUMENT_SCALAR, type, value});
}

static int constant(lua_State *L) {
  kpar_argument given;
  lua_settop(L, 1);
  take_value(L, kpar_lua_state(L), 1, &given);
  if (!kpar_argument_is_number(&given) || given.is_cell)
    kpar_lua_fail(L, "kp.const takes a number, a boolean or a typed scalar, not %s", kpar_lua_describe(L, 1));
  return push_scalar(L, (scalar){KPAR_ARGUMENT_CONSTANT, given.type, given.value});
}

static int type_argument(lua_State *L) {
  return push_scalar(L, (scalar){.kind = KPAR_ARGUMENT_TYPE, .type = kpar_lua_element_type(L, 1, "the type")});
}

static int to_string(lua_State *L) {
  const scalar *given = kpar_lua_check(L, 1, KPAR_CLASS_SCALAR);
  const char *type = kpar_type_name(given->type);
  if (given->kind == KPAR_ARGUMENT_TYPE) {
    lua_pushfstring(L, "kp.type \"%s\"", type);
    return 1;
  }
  kpar_lua_push_element(L, given->type, &given->value);
  const char *text = luaL_tolstring(L, -1, NULL);
  bool is_plain = given->type == KPAR_I64 || given->type == KPAR_F64 || given->type == KPAR_BOOL;
  if (given->kind == KPAR_ARGUMENT_SCALAR || !is_plain) text = lua_pushfstring(L, "kp.%s(%s)", type, text);
  if (given->kind == KPAR_ARGUMENT_CONSTANT) lua_pushfstring(L, "kp.const(%s)", text);
  return 1;
}

void kpar_lua_open_arguments(lua_State *L) {
  kpar_lua_define(L, KPAR_CLASS_SCALAR, (const luaL_Reg[]){{"__tostring", to_string}, {NULL, NULL}}, NULL);
  kpar_lua_register(L, (const luaL_Reg[]){{"const", constant}, {"type", type_argument}, {NULL, NULL}});
  KPAR_FOR_EACH_VIEW_TYPE(type) kpar_lua_register_numbered(L, kpar_type_name(type), typed, (int)type);
}
