// Walks a formula: to count it, to refuse one that is stale, and to describe one that needs no more than a plain loop.
//
// Such a formula is flat. Its signature is 16-bit words: the types of the target and of the formula; then its steps,
// each a view, a scalar, or an operation's number and its operands' steps; and last the step of the result. Step n is
// the argument vn, and the target is the first. No walk lets the collector run, so no finaliser can start another.
#include "lua/formula/formula.h"
#include "lua/launch/argument.h"
#include "lua/launch/kernel.h"

enum { VIEW = -1, SCALAR = -2, MAX_ARGUMENTS = 64, MAX_WORDS = 512 };

typedef struct {
  lua_State *L;
  uint64_t visit; // even; one more marks what was met within a live formula
  bool checks;
  int operations;

  bool is_flat;
  int table; // the place on the stack of one that takes the arguments too, or 0
  const kpar_view *target, *first;
  kpar_argument arguments[MAX_ARGUMENTS];
  char names[MAX_ARGUMENTS][8];
  int argument_steps[MAX_ARGUMENTS], argument_count, steps, length;
  int16_t words[MAX_WORDS];
} walk;

static void begin(walk *w, lua_State *L, bool checks) {
  w->L = L;
  w->visit = kpar_lua_state(L)->walks += 2;
  w->checks = checks;
  w->is_flat = false;
  w->first = NULL;
  w->operations = w->argument_count = w->steps = w->length = 0;
}

static void put(walk *w, int word) {
  if (w->length == MAX_WORDS) w->is_flat = false;
  if (w->is_flat) w->words[w->length++] = (int16_t)word;
}

// Of the value on top of the stack.
static int add_argument(walk *w, int word) {
  if (w->argument_count == MAX_ARGUMENTS) w->is_flat = false;
  if (!w->is_flat) return 0;
  char *end = w->names[w->argument_count] + sizeof *w->names - 1, *name = end;
  *end = '\0';
  for (int rest = ++w->steps; rest > 0; rest /= 10) *--name = (char)('0' + rest % 10);
  *--name = 'v';
  kpar_argument *argument = &w->arguments[w->argument_count];
  *argument = kpar_lua_argument(w->L, -1);
  argument->name = name;
  argument->key = kpar_name_key(name, (size_t)(end - name));
  if (w->table) {
    lua_pushvalue(w->L, -1);
    lua_setfield(w->L, w->table, name);
  }
  put(w, word);
  return w->argument_steps[w->argument_count++] = w->steps;
}

static bool are_same(const kpar_view *a, const kpar_view *b) {
  return a->buffer == b->buffer && a->offset == b->offset && a->stride[0] == b->stride[0] && a->type == b->type;
}

static int add_view(walk *w, const kpar_view *view) {
  if (view->rank != 1 || (w->first && view->extent[0] != w->first->extent[0])) w->is_flat = false;
  for (int a = 0; a < w->argument_count; a++)
    if (w->arguments[a].kind == KPAR_ARGUMENT_VIEW && are_same(view, w->arguments[a].view)) return w->argument_steps[a];
  if (w->first && w->target && kpar_views_may_overlap(view, w->target)) w->is_flat = false;
  if (!w->first) w->first = view;
  return add_argument(w, VIEW);
}

// Of the formula on top of the stack. One from outside a recording must stay fresh in every replay.
static void check_views(lua_State *L, const kpar_formula *self, bool is_live) {
  uint64_t writes = 0, graph = is_live ? 0 : kpar_lua_graph_id(L);
  for (int o = 0; o < self->operand_count; o++) {
    const kpar_operand *operand = &self->operands[o];
    const kpar_view *view = operand->scalar.cell ? &operand->scalar.cell->memory.view : operand->view;
    if (!view) continue;
    if (!view->buffer) kpar_lua_refuse_formula(L, KPAR_FORMULA_MAKER, self->line, "reads a view that has been freed");
    writes += kpar_buffer_writes(view->buffer);
    if (graph && graph != self->graph) kpar_lua_add_premise(L, KPAR_FORMULA_MAKER, self->line, view->buffer);
  }
  if (!is_live && writes != self->writes) kpar_lua_refuse_formula(L, KPAR_FORMULA_MAKER, self->line, NULL);
}

static int visit(walk *w, kpar_operand operand, bool is_live);

static void visit_formula(walk *w, kpar_formula *self, bool is_live) {
  int steps[KPAR_ARITY_MASK] = {0};
  bool is_operation = self->operation != KPAR_OPERATION_LIVE;
  if (self->visit / 2 != w->visit / 2) w->operations += is_operation;
  self->visit = w->visit + is_live;
  is_live |= !is_operation;
  if (self->operation == KPAR_OPERATION_OTHER) w->is_flat = false;
  luaL_checkstack(w->L, LUA_MINSTACK, NULL);
  if (w->checks) check_views(w->L, self, is_live);
  for (int o = 0; o < self->operand_count; o++) {
    lua_getiuservalue(w->L, -1, KPAR_FORMULA_OPERANDS + o);
    steps[o % KPAR_ARITY_MASK] = visit(w, self->operands[o], is_live);
  }
  self->step = is_operation ? ++w->steps : steps[0];
  if (!is_operation || !w->is_flat) return;
  put(w, self->operation);
  for (int o = 0; o < self->operand_count; o++) put(w, steps[o]);
}

// Pops the operand, and returns its step.
static int visit(walk *w, kpar_operand operand, bool is_live) {
  kpar_formula *self = operand.formula;
  int step = 0;
  if (operand.scalar.formula && w->checks && !kpar_cell_formula_is_current(w->L, operand.scalar.formula)) {
    if (!is_live) kpar_lua_check_cell_formula(w->L, -1);
    w->is_flat = false;
  }
  if (self && self->visit != w->visit && self->visit != w->visit + is_live) visit_formula(w, self, is_live);
  if (self)
    step = self->step;
  else if (w->is_flat)
    step = operand.view ? add_view(w, operand.view) : add_argument(w, SCALAR);
  lua_pop(w->L, 1);
  return step;
}

int kpar_formula_count(lua_State *L) {
  walk w;
  begin(&w, L, false);
  lua_pushvalue(L, -1);
  visit(&w, kpar_formula_operand(L, -1), true);
  if (w.operations > KPAR_MAX_OPERATIONS)
    kpar_lua_fail(L,
                  "a formula may have at most %d distinct operations: compute a part of it first, with assign or eval",
                  KPAR_MAX_OPERATIONS);
  return w.operations;
}

int kpar_formula_check(lua_State *L) {
  walk w;
  begin(&w, L, true);
  lua_settop(L, 1);
  visit(&w, kpar_formula_operand(L, 1), false);
  return 0;
}

static bool is_plain_target(const kpar_view *view) { return view->buffer && !view->readonly && view->stride[0]; }

// If the formula is flat, pushes its signature. The target is nil or a view.
static bool flatten(walk *w, lua_State *L, int formula, int target, int table) {
  const kpar_runtime *runtime = kpar_lua_runtime(L);
  // A flat kernel is shared by all the lines that have its form, which would mislead these.
  if (runtime->profile || runtime->check != KPAR_CHECK_NONE) return false;
  begin(w, L, true);
  kpar_operand root = kpar_formula_operand(L, formula);
  w->target = kpar_lua_test(L, target, KPAR_CLASS_VIEW);
  w->table = table;
  w->is_flat = (root.formula || (root.view && root.view->buffer)) &&
               (w->target ? is_plain_target(w->target) : lua_isnil(L, target));
  if (!w->is_flat) return false;
  put(w, w->target ? (int)w->target->type : 0);
  put(w, (int)(root.view ? root.view->type : root.formula->type));
  if (w->target) {
    lua_pushvalue(L, target);
    visit(w, (kpar_operand){.view = w->target}, false);
  }
  lua_pushvalue(L, formula);
  put(w, visit(w, root, false));
  if (!w->is_flat || !w->first) return false;
  lua_pushlstring(L, (const char *)w->words, (size_t)w->length * sizeof *w->words);
  return true;
}

int kpar_formula_flatten(lua_State *L) {
  walk w;
  lua_settop(L, 2);
  lua_createtable(L, 0, 4);
  if (!flatten(&w, L, 1, 2, 3)) return 0;
  lua_pushinteger(L, w.first->extent[0]);
  lua_insert(L, -2);
  return 3;
}

// Pushing the signature may have run a finaliser.
static bool has_its_views(const walk *w) {
  for (int a = 0; a < w->argument_count; a++)
    if (w->arguments[a].kind == KPAR_ARGUMENT_VIEW && !w->arguments[a].view->buffer) return false;
  return true;
}

bool kpar_formula_assign_again(lua_State *L, int kernels) {
  walk w;
  if (!flatten(&w, L, 2, 1, 0) || !w.target || lua_rawget(L, kernels) == LUA_TNIL || !has_its_views(&w)) return false;
  return kpar_lua_launch_again(L, lua_touserdata(L, -1), w.first->extent[0],
                               (kpar_arguments){.items = w.arguments, .count = w.argument_count});
}
