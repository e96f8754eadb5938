#include "lua/launch/calculate.h"

static void record(lua_State *L, kpar_graph *graph, const kpar_calculation *calculation, const kpar_argument *operands,
                   const kpar_cell *target) {
  lua_Debug caller;
  kpar_error error;
  kpar_graph_node node = kpar_lua_graph_node(L, &caller);
  node.calculation = *calculation;
  node.target = target->memory.view;
  for (int o = 0; o < 2; o++) {
    bool is_given = o < kpar_operator_arity(calculation->operation);
    node.cells[o] = is_given && operands[o].cell ? *operands[o].cell : (kpar_view){0};
    node.constants[o] = is_given ? operands[o].value : (kpar_scalar){0};
  }
  if (!kpar_graph_add_calculation(graph, node, &error)) kpar_lua_raise(L, &error);
}

void kpar_lua_calculate(lua_State *L, kpar_calculation calculation, const kpar_argument *operands, kpar_cell *target,
                        kpar_scalar *value) {
  int last = kpar_operator_arity(calculation.operation) - 1;
  calculation.given[0] = operands[0].type;
  calculation.given[1] = operands[last].type;
  const kpar_recording *recording = kpar_lua_recording(L);
  if (recording) {
    record(L, recording->graph, &calculation, operands, target);
    return;
  }
  const void *addresses[2] = {0};
  for (int o = 0; o <= last; o++)
    addresses[o] = operands[o].cell ? kpar_lua_element(L, operands[o].cell, 0, KPAR_READ) : &operands[o].value;
  kpar_error error;
  kpar_scalar result = {0};
  if (!kpar_calculate(&calculation, addresses, &result, &error)) kpar_lua_raise(L, &error);
  if (target)
    memcpy(kpar_lua_element(L, &target->memory.view, 0, KPAR_OVERWRITE), &result,
           kpar_type_size(target->memory.view.type));
  else
    *value = result;
}

void kpar_lua_store_in_cell(lua_State *L, kpar_cell *target, int index) {
  kpar_type type = target->memory.view.type;
  kpar_lua_settle(L, index, false);
  kpar_argument given = kpar_lua_argument(L, index);
  if (!kpar_argument_is_number(&given))
    kpar_lua_fail(L, "a cell takes a number, a cell or a formula of them, not %s", kpar_lua_describe(L, index));
  if (lua_type(L, index) != LUA_TUSERDATA)
    given = (kpar_argument){.type = type, .value = kpar_lua_value(L, index, type, "the value")};
  if ((given.type == KPAR_BOOL) != (type == KPAR_BOOL) ||
      (kpar_type_is_complex(given.type) && !kpar_type_is_complex(type)))
    kpar_lua_fail(L, "cannot store %s in %s: convert it with astype", kpar_type_name(given.type), kpar_type_name(type));
  kpar_lua_calculate(L, (kpar_calculation){KPAR_OPERATOR_STORE, .type = type}, &given, target, NULL);
}

void kpar_lua_push_result(lua_State *L, int cell) {
  const kpar_cell *own = lua_touserdata(L, cell);
  kpar_type type = own->memory.view.type;
  cell = lua_absindex(L, cell);
  if (!kpar_lua_recording(L))
    kpar_lua_push_element(L, type, kpar_lua_element(L, &own->memory.view, 0, KPAR_READ));
  else if (own->is_result && own->is_weak && type == kpar_type_in_lua(type))
    lua_pushvalue(L, cell);
  else
    kpar_lua_store_in_cell(L, kpar_lua_push_cell(L, kpar_type_in_lua(type), true, true), cell);
}
