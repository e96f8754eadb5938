#include "lua/cell/cell.h"

kpar_cell_operand kpar_lua_cell_operand(lua_State *L, int index) {
  kpar_class class = kpar_lua_class_of(L, kpar_lua_state(L), index);
  if (class == KPAR_CLASS_CELL_FORMULA) return (kpar_cell_operand){.formula = lua_touserdata(L, index)};
  return (kpar_cell_operand){.cell = class == KPAR_CLASS_CELL ? lua_touserdata(L, index) : NULL};
}

kpar_cell *kpar_lua_push_cell(lua_State *L, kpar_type type, bool is_weak, bool is_result) {
  kpar_error error;
  kpar_cell *cell = kpar_lua_push_memory(L, KPAR_CLASS_CELL, sizeof *cell);
  cell->is_weak = is_weak;
  cell->is_result = is_result;
  kpar_quota *quota = &kpar_lua_runtime(L)->quota;
  for (int tries = 0; !kpar_view_create(&cell->memory.view, quota, type, 1, (int64_t[]){1}, KPAR_LAYOUT_RIGHT, &error);
       tries++)
    kpar_lua_recover(L, tries, &error);
  return cell;
}

void kpar_lua_check_settable(lua_State *L, const kpar_cell *cell) {
  if (cell->is_result && kpar_lua_recording(L))
    kpar_lua_fail(L, "this cell stands for a number that a recorded call returns, and cannot be set: use a kp.cell");
}

void kpar_lua_expect_read(lua_State *L, kpar_cell *cell) {
  lua_Debug caller;
  kpar_site site = kpar_lua_graph_node(L, &caller).site;
  cell->is_unread = true;
  lua_rawgetp(L, LUA_REGISTRYINDEX, kpar_lua_recording(L));
  lua_pushvalue(L, -2);
  lua_pushfstring(L, "%s:%d", site.file, site.line);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

int kpar_lua_note_maker(lua_State *L, int maker) {
  lua_Debug caller;
  for (int level = 1; lua_getstack(L, level, &caller) && lua_getinfo(L, "fl", &caller); level++) {
    if (caller.currentline > 0) {
      lua_setiuservalue(L, -2, maker);
      return caller.currentline;
    }
    lua_pop(L, 1);
  }
  return 0;
}

static lua_Debug maker_of(lua_State *L, int maker) {
  lua_Debug found = {.short_src = "?"};
  if (lua_getiuservalue(L, -1, maker) == LUA_TFUNCTION)
    lua_getinfo(L, ">S", &found);
  else
    lua_pop(L, 1);
  return found;
}

void kpar_lua_refuse_formula(lua_State *L, int maker, int line, const char *reason) {
  const lua_Debug found = maker_of(L, maker);
  kpar_lua_fail(L, "the formula made at %s:%d %s", found.short_src, line,
                reason ? reason
                       : "is stale: memory that it reads has been written since. Where it is made, use :eval() to keep "
                         "its values, or :live() to read them anew at each use");
}

void kpar_lua_add_premise(lua_State *L, int maker, int line, kpar_buffer *buffer) {
  kpar_error error;
  const lua_Debug found = maker_of(L, maker);
  const kpar_graph_premise premise = {buffer, kpar_buffer_writes(buffer), {.file = found.short_src, line}};
  if (!kpar_graph_add_premise(kpar_lua_recording(L)->graph, premise, &error)) kpar_lua_raise(L, &error);
}

// A replay computes its own results and the formulas of them together.
static kpar_buffer *changing_memory(const kpar_cell_formula *formula, int o) {
  const kpar_cell *cell = formula->operands[o].cell;
  return cell && !(cell->is_result && cell->memory.graph == formula->graph) ? cell->memory.view.buffer : NULL;
}

static uint64_t count_writes(const kpar_cell_formula *formula) {
  uint64_t writes = 0;
  for (int o = 0; o < formula->operand_count; o++)
    if (changing_memory(formula, o)) writes += changing_memory(formula, o)->writes;
  return writes;
}

static uint64_t begin_walk(lua_State *L) { return kpar_lua_state(L)->walks += 2; }

static int count_operations(kpar_cell_formula *formula, uint64_t visit) {
  if (!formula || formula->visit == visit) return 0;
  formula->visit = visit;
  int count = 1;
  for (int o = 0; o < formula->operand_count; o++) count += count_operations(formula->operands[o].formula, visit);
  return count;
}

kpar_cell_formula *kpar_lua_push_cell_formula(lua_State *L, int count, kpar_type type, bool is_weak) {
  kpar_cell_formula *self = kpar_lua_new(L, KPAR_CLASS_CELL_FORMULA, sizeof *self + count * sizeof *self->operands,
                                         KPAR_CELL_FUNCTION + count);
  *self = (kpar_cell_formula){type, is_weak, .home = lua_touserdata(L, -2), .graph = kpar_lua_graph_id(L), .size = 1};
  lua_rotate(L, -3, 1);
  lua_setiuservalue(L, -3, KPAR_CELL_HOME);
  self->is_live = self->has_live = lua_isnil(L, -1);
  lua_setiuservalue(L, -2, KPAR_CELL_FUNCTION);
  self->line = kpar_lua_note_maker(L, KPAR_CELL_MAKER);
  for (int o = 0; o < count; o++) {
    const kpar_cell_operand operand = self->operands[self->operand_count++] = kpar_lua_cell_operand(L, 1 + o);
    if (operand.formula) self->has_live |= operand.formula->has_live, self->size += operand.formula->size;
    lua_pushvalue(L, 1 + o);
    lua_setiuservalue(L, -2, KPAR_CELL_OPERANDS + o);
  }
  self->writes = count_writes(self);
  if (self->size > KPAR_MAX_OPERATIONS && (self->size = count_operations(self, begin_walk(L))) > KPAR_MAX_OPERATIONS)
    kpar_lua_fail(L, "a formula may have at most %d distinct operations: compute a part of it first, with set or eval",
                  KPAR_MAX_OPERATIONS);
  return self;
}

static bool is_fresh(kpar_cell_formula *formula, uint64_t visit) {
  if (!formula || formula->visit == visit) return true;
  formula->visit = visit;
  bool fresh = count_writes(formula) == formula->writes;
  for (int o = 0; o < formula->operand_count && fresh; o++) fresh = is_fresh(formula->operands[o].formula, visit);
  return fresh;
}

// One from outside a recording is computed again within it.
bool kpar_cell_formula_is_current(lua_State *L, kpar_cell_formula *formula) {
  uint64_t graph = kpar_lua_graph_id(L);
  return !formula->has_live && (!graph || graph == formula->graph) && is_fresh(formula, begin_walk(L));
}

// Of the value on top of the stack.
static void check(lua_State *L, kpar_cell_formula *formula, uint64_t visit, uint64_t graph) {
  if (!formula || formula->is_live || formula->visit == visit) return;
  formula->visit = visit;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (count_writes(formula) != formula->writes) kpar_lua_refuse_formula(L, KPAR_CELL_MAKER, formula->line, NULL);
  for (int o = 0; o < formula->operand_count; o++) {
    if (graph && graph != formula->graph && formula->operands[o].cell)
      kpar_lua_add_premise(L, KPAR_CELL_MAKER, formula->line, formula->operands[o].cell->memory.view.buffer);
    lua_getiuservalue(L, -1, KPAR_CELL_OPERANDS + o);
    check(L, formula->operands[o].formula, visit, graph);
    lua_pop(L, 1);
  }
}

void kpar_lua_check_cell_formula(lua_State *L, int index) {
  lua_pushvalue(L, index);
  check(L, kpar_lua_cell_operand(L, -1).formula, begin_walk(L), kpar_lua_graph_id(L));
  lua_pop(L, 1);
}

// Of the value on top of the stack. `made` is a table of those that have been computed again already.
static void renew(lua_State *L, int made) {
  kpar_cell_formula *formula = kpar_lua_cell_operand(L, -1).formula;
  if (!formula || kpar_cell_formula_is_current(L, formula)) return;
  luaL_checkstack(L, LUA_MINSTACK + formula->operand_count, NULL);
  int self = lua_gettop(L);
  if (lua_rawgetp(L, made, formula) == LUA_TNIL) {
    lua_getiuservalue(L, self, KPAR_CELL_FUNCTION);
    for (int o = 0; o < formula->operand_count; o++) {
      lua_getiuservalue(L, self, KPAR_CELL_OPERANDS + o);
      renew(L, made);
    }
    if (!formula->is_live) lua_call(L, formula->operand_count, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, made, formula);
  }
  lua_replace(L, self);
  lua_settop(L, self);
}

void kpar_lua_settle(lua_State *L, int index, bool is_live) {
  kpar_cell_formula *formula = kpar_lua_cell_operand(L, index).formula;
  if (!formula || kpar_cell_formula_is_current(L, formula)) return;
  index = lua_absindex(L, index);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (!is_live) kpar_lua_check_cell_formula(L, index);
  lua_newtable(L);
  lua_pushvalue(L, index);
  renew(L, lua_gettop(L) - 1);
  lua_replace(L, index);
  lua_pop(L, 1);
}
