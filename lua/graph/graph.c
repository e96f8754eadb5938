// kp.graph, and the methods of what it returns.
#include "core/base/list.h"
#include "lua/graph/recorder.h"
#include "lua/graph/upvalues.h"
#include "lua/launch/calculate.h"

// A graph's user values: what it keeps alive (recording.h), and the last condition with its graph and its flag.
enum { ANCHORS = 1, CONDITION, TESTS, FLAG, USER_VALUES = FLAG };
enum { GRAPH_BYTES = 32 << 10, NODE_BYTES = 4 << 10 }; // roughly, outside Lua's heap

typedef struct kpar_lua_graph {
  kpar_graph *graph;
  KPAR_LIST_LINKS(struct kpar_lua_graph); // among the state's, since one made while that closes is never finalised
} object;

static void drop(object *self) {
  if (!self->graph) return;
  KPAR_LIST_REMOVE(self);
  kpar_graph_release(self->graph);
  self->graph = NULL;
}

void kpar_lua_close_graphs(kpar_state *state) {
  while (state->graphs) drop(state->graphs);
}

static int finalise(lua_State *L) {
  drop(kpar_lua_check(L, 1, KPAR_CLASS_GRAPH));
  return 0;
}

static kpar_graph *check_graph(lua_State *L) {
  const object *self = kpar_lua_check(L, 1, KPAR_CLASS_GRAPH);
  if (!self->graph) kpar_lua_fail(L, "the graph has been finalised");
  return self->graph;
}

static void refuse_loose_ends(lua_State *L, int anchors) {
  for (lua_pushnil(L); lua_next(L, anchors); lua_pop(L, 1)) {
    if (lua_istable(L, -2) && lua_type(L, -1) == LUA_TSTRING) kpar_lua_fail(L, "%s", lua_tostring(L, -1));
    const kpar_cell *cell = kpar_lua_test(L, -2, KPAR_CLASS_CELL);
    if (cell && cell->is_unread)
      kpar_lua_fail(L,
                    "the comparison recorded at %s gives a cell that the graph never reads. Lua's `if` cannot look "
                    "inside one: use kp.where, or set a cell for repeat_while",
                    lua_tostring(L, -1));
  }
}

// Calls the function at an index with the values on top of the stack, and replaces those by the graph and one result.
static kpar_graph *record(lua_State *L, kpar_space *space, int function, int count) {
  kpar_error error;
  kpar_state *state = kpar_lua_state(L);
  object *self = kpar_lua_new(L, KPAR_CLASS_GRAPH, sizeof *self, USER_VALUES);
  if (!(self->graph = kpar_graph_create(space, &error))) kpar_lua_raise(L, &error);
  KPAR_LIST_ADD(state->graphs, self);
  kpar_recording recording = {self->graph, .is_in_finaliser = lua_gc(L, LUA_GCISRUNNING) < 0};
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, -3, ANCHORS);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &recording);
  lua_pushvalue(L, function);
  lua_rotate(L, -count - 2, 2);

  kpar_recording *outer = state->recording;
  kpar_space *current = space->runtime->current;
  state->recording = &recording;
  space->runtime->current = space;
  int status = lua_pcall(L, count, 1, 0);
  space->runtime->current = current;
  state->recording = outer;

  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &recording);
  if (status == LUA_OK && !recording.has_refused && kpar_graph_finish(self->graph, &error)) return self->graph;
  drop(self);
  if (status != LUA_OK) lua_error(L);
  kpar_lua_raise(L, recording.has_refused ? &recording.refusal : &error);
}

static int create(lua_State *L) {
  if (lua_gettop(L) != 1 || !lua_isfunction(L, 1))
    kpar_lua_fail(L, "kp.graph takes one function, not %s", lua_gettop(L) > 1 ? "more" : kpar_lua_describe(L, 1));
  kpar_lua_refuse_recording(L, "kp.graph", "make the inner graph first, and run it here");
  kpar_space *space = kpar_lua_space(L, 2);
  kpar_lua_note_upvalues(L, 1);
  int nodes = kpar_graph_nodes(record(L, space, 1, 0)).count;
  lua_getiuservalue(L, 3, ANCHORS);
  refuse_loose_ends(L, lua_gettop(L));
  kpar_lua_check_upvalues(L, 2);
  lua_settop(L, 3);
  kpar_lua_charge(L, GRAPH_BYTES + (size_t)nodes * NODE_BYTES);
  return 1;
}

// The recording takes over what the graph at an index keeps alive, with its host steps.
static void adopt(lua_State *L, int graph) {
  int top = lua_gettop(L), own = top + 1, inner = top + 2;
  lua_rawgetp(L, LUA_REGISTRYINDEX, kpar_lua_recording(L));
  lua_getiuservalue(L, graph, ANCHORS);
  lua_pushvalue(L, inner);
  if (lua_rawget(L, own) == LUA_TNIL)
    while (lua_next(L, inner)) {
      lua_pushvalue(L, -2);
      lua_insert(L, -2);
      lua_rawset(L, own);
    }
  kpar_lua_anchor(L, inner);
  lua_settop(L, top);
}

static void record_loop(lua_State *L, kpar_graph *body, kpar_repetition repetition, const kpar_cell *count) {
  lua_Debug caller;
  kpar_error error;
  adopt(L, 1);
  kpar_graph_node node = kpar_lua_graph_node(L, &caller);
  node.body = body;
  node.repetition = repetition;
  node.count = count ? count->memory.view : (kpar_view){0};
  if (!kpar_graph_add_loop(kpar_lua_recording(L)->graph, node, &error)) kpar_lua_raise(L, &error);
}

static int64_t replay(lua_State *L, kpar_graph *graph, kpar_repetition repetition) {
  kpar_error error;
  lua_getiuservalue(L, 1, ANCHORS);
  kpar_lua_graph_host steps = kpar_lua_host_steps(L, -1);
  if (!kpar_graph_check(graph, &error) || !kpar_graph_replay(graph, &repetition, &steps.host, &error))
    kpar_lua_raise(L, &error);
  return repetition.done;
}

static int run(lua_State *L) {
  kpar_graph *graph = check_graph(L);
  luaL_argcheck(L, lua_gettop(L) <= 2, 3, "run takes the number of replays alone");
  const kpar_repetition repetition = {
      .most = lua_isnoneornil(L, 2) ? 1 : kpar_lua_integer_in(L, 2, "the number of replays", 0, INT64_MAX)};
  if (kpar_lua_recording(L))
    record_loop(L, graph, repetition, NULL);
  else
    replay(L, graph, repetition);
  return 0;
}

// Whether two conditions, on top of the stack, are written alike. It gives up on long ones.
static bool are_alike(lua_State *L, int *budget) {
  const kpar_cell_formula *a = kpar_lua_cell_operand(L, -2).formula, *b = kpar_lua_cell_operand(L, -1).formula;
  bool is_zero = lua_type(L, -1) == LUA_TNUMBER && !lua_isinteger(L, -1) && lua_tonumber(L, -1) == 0; // of either sign
  if (!a || !b || a == b)
    return lua_rawequal(L, -2, -1) && lua_isinteger(L, -2) == lua_isinteger(L, -1) &&
           (!is_zero || 1 / lua_tonumber(L, -2) == 1 / lua_tonumber(L, -1));
  bool alike = a->operand_count == b->operand_count && --*budget > 0 && lua_checkstack(L, 4);
  for (int v = KPAR_CELL_FUNCTION; alike && v < KPAR_CELL_OPERANDS + a->operand_count; v++) {
    lua_getiuservalue(L, -2, v);
    lua_getiuservalue(L, -2, v);
    alike = are_alike(L, budget);
    lua_pop(L, 2);
  }
  return alike;
}

static int record_test(lua_State *L) {
  kpar_lua_settle(L, 1, true);
  const kpar_cell_operand answer = kpar_lua_cell_operand(L, 1);
  if (answer.cell) answer.cell->is_unread = false;
  if (answer.formula) lua_getiuservalue(L, 1, KPAR_CELL_HOME);
  return 1;
}

// Pushes the graph of a condition, which is kept for the next call, since a GPU takes long to build one.
static kpar_repetition push_condition(lua_State *L, const kpar_graph *graph, int condition) {
  lua_getiuservalue(L, 1, CONDITION);
  lua_pushvalue(L, condition);
  if (!are_alike(L, &(int){64})) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, record_test, 1);
    lua_pushvalue(L, condition);
    record(L, graph->space, lua_gettop(L) - 1, 1);
    lua_setiuservalue(L, 1, FLAG);
    lua_setiuservalue(L, 1, TESTS);
    lua_pushvalue(L, condition);
    lua_setiuservalue(L, 1, CONDITION);
  }
  lua_getiuservalue(L, 1, FLAG);
  lua_getiuservalue(L, 1, TESTS);
  const object *tests = lua_touserdata(L, -1);
  if (!tests->graph) kpar_lua_fail(L, "the graph has been finalised");
  return (kpar_repetition){tests->graph, .flag = lua_touserdata(L, -2)};
}

static int repeat_while(lua_State *L) {
  kpar_graph *graph = check_graph(L);
  const kpar_cell_operand test = kpar_lua_cell_operand(L, 2);
  if ((!test.cell && !test.formula) || (test.cell ? test.cell->memory.view.type : test.formula->type) != KPAR_BOOL)
    kpar_lua_fail(L, "the condition must be a cell or a formula of cells with the type bool, such as c:gt(0), not %s",
                  test.cell || test.formula ? "a number's" : kpar_lua_describe(L, 2));
  if (test.cell && test.cell->is_result && test.cell->memory.graph == kpar_lua_graph_id(L))
    kpar_lua_fail(L, "this condition stands for a boolean that no replay changes: compare a cell that the graph sets");
  int64_t most = kpar_lua_integer_in(L, 3, "the most replays", 0, INT64_MAX);
  kpar_repetition repetition = push_condition(L, graph, 2);
  repetition.most = most;
  if (kpar_lua_recording(L)) {
    adopt(L, lua_gettop(L));
    record_loop(L, graph, repetition, kpar_lua_push_cell(L, KPAR_I64, true, true));
  } else {
    lua_pushinteger(L, replay(L, graph, repetition));
  }
  return 1;
}

static int explain(lua_State *L) {
  kpar_error error;
  kpar_text text = {0};
  bool is_written = kpar_graph_explain(check_graph(L), &text, &error);
  return kpar_lua_return_text(L, &text, is_written ? NULL : &error);
}

static int to_string(lua_State *L) {
  const kpar_graph *graph = check_graph(L);
  int steps = kpar_graph_nodes(graph).count;
  lua_pushfstring(L, "kp.graph of %d step%s on %s", steps, steps == 1 ? "" : "s", graph->space->name);
  return 1;
}

void kpar_lua_open_graphs(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__gc", finalise}, {"__tostring", to_string}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"run", run}, {"repeat_while", repeat_while}, {"explain", explain}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_GRAPH, metamethods, methods);
  kpar_lua_register(L, (const luaL_Reg[]){{"graph", create}, {NULL, NULL}});
  kpar_lua_open_recorder(L);
}
