// Statements in Lua: declarations, control flow and loops. One that takes a block is made in two calls, and between
// them it is a statement that lacks its block.
#include "lua/nest/nest.h"

#include <string.h>

static const char *const no_options[] = {NULL};
static const char *const seq_options[] = {"step", "reduce", "scan", NULL};
static const char *const range_options[] = {"reduce", "scan", "nowait", NULL};
static const char *const scanless_options[] = {"reduce", "nowait", NULL};
static const char *const mapped_options[] = {"map", "direct", "size", "nowait", NULL};

static const struct form {
  const char *what;
  const char *const *options;
  kpar_node_kind kind;
  unsigned over;
} loops[] = {{"kp.seq", seq_options, KPAR_NODE_SEQ, 0},
             {"kp.loop", mapped_options, KPAR_NODE_MAPPED, 0},
             {"kp.team_thread_range", range_options, KPAR_NODE_RANGE, KPAR_OVER_THREADS},
             {"kp.team_vector_range", range_options, KPAR_NODE_RANGE, KPAR_OVER_THREADS | KPAR_OVER_LANES},
             {"kp.thread_vector_range", range_options, KPAR_NODE_RANGE, KPAR_OVER_LANES}},
  boxes[] = {{"kp.team_thread_mdrange", scanless_options, KPAR_NODE_RANGE, KPAR_OVER_THREADS},
             {"kp.team_vector_mdrange", scanless_options, KPAR_NODE_RANGE, KPAR_OVER_THREADS | KPAR_OVER_LANES},
             {"kp.thread_vector_mdrange", scanless_options, KPAR_NODE_RANGE, KPAR_OVER_LANES}},
  conditions[] = {{"kp.when", no_options, KPAR_NODE_WHEN, 0}, {"kp.repeat_while", no_options, KPAR_NODE_WHILE, 0}},
  blocks[] = {{"kp.otherwise", no_options, KPAR_NODE_OTHERWISE, 0},
              {"kp.per_team", no_options, KPAR_NODE_PER_TEAM, 0},
              {"kp.per_thread", scanless_options, KPAR_NODE_PER_THREAD, 0}};

static const struct form *form_among(lua_State *L, const struct form *forms) {
  return forms + lua_tointeger(L, lua_upvalueindex(2));
}

static void read_mapping(lua_State *L, int block, kpar_node *node) {
  enum { GLOBAL, GROUP, LOCAL, SEQ };
  static const char *const maps[] = {"global.x", "global.y", "global.z", "group.x", "group.y", "group.z",
                                     "local.x",  "local.y",  "local.z",  "seq",     NULL};
  if (!lua_istable(L, block) || !kpar_lua_field(L, block, "map"))
    kpar_lua_fail(L, "kp.loop needs 'map' in its block, as in { map = \"global.x\", ... }");
  int map = kpar_lua_choice(L, -1, "map", maps), to = map / 3, axis = map % 3;
  node->direct = kpar_lua_flag(L, block, "direct");
  node->size = kpar_lua_read_option(L, block, "size", kpar_lua_whole_expression);
  if (to == SEQ && (node->direct || node->size || node->nowait))
    kpar_lua_fail(L, "a loop with map = \"seq\" takes none of direct, size and nowait");
  if (to == GROUP && node->size)
    kpar_lua_fail(L, "'size' counts the work items of a group, so it belongs on a local or global loop");
  if (to == SEQ) node->kind = KPAR_NODE_SEQ;
  if (to == GLOBAL || to == GROUP) node->axes |= KPAR_GROUP_AXIS(axis);
  if (to == GLOBAL || to == LOCAL) node->axes |= KPAR_LOCAL_AXIS(axis);
}

static int finish_with_block(lua_State *L, kpar_node *node, int block, const char *const *options, int base) {
  kpar_lua_read_block(L, block, node, options);
  kpar_lua_read_reducers(L, block, node);
  node->nowait = kpar_lua_flag(L, block, "nowait");
  node->step = kpar_lua_read_option(L, block, "step", kpar_lua_whole_expression);
  if (node->step && strcmp(node->step, "0") == 0) kpar_lua_fail(L, "the step of kp.seq must not be 0");
  if (node->kind == KPAR_NODE_MAPPED) read_mapping(L, block, node);
  return kpar_lua_finish(L, node, base);
}

static int await_block(lua_State *L, const kpar_node *node, const struct form *form, int base) {
  kpar_statement *statement = kpar_lua_keep(L, KPAR_CLASS_STATEMENT, sizeof *statement, base);
  *statement = (kpar_statement){*node, form->options};
  statement->node.over = form->over;
  return 1;
}

static int take_block(lua_State *L) {
  const kpar_statement *opener = kpar_lua_check(L, 1, KPAR_CLASS_STATEMENT);
  kpar_node node = opener->node;
  if (!opener->options) kpar_lua_fail(L, "%s takes no further block; is a comma missing after it?", node.what);
  if (lua_gettop(L) != 2) kpar_lua_fail(L, "%s takes one block, a table or a string", node.what);
  int base = kpar_lua_begin(L, 2, node.what);
  lua_pushvalue(L, 1);
  return finish_with_block(L, &node, 2, opener->options, base);
}

static int block_alone(lua_State *L) {
  const struct form *form = form_among(L, blocks);
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, form->kind, form->what, 1);
  return finish_with_block(L, &node, 1, form->options, base);
}

static int condition(lua_State *L) {
  const struct form *form = form_among(L, conditions);
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, form->kind, form->what, 1);
  node.code = kpar_lua_expression(L, 1, "a condition");
  return await_block(L, &node, form, base);
}

static int loop(lua_State *L) {
  const struct form *form = form_among(L, loops);
  bool has_lo = lua_gettop(L) > 2; // a nil in the place of `hi` is a mistake
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, form->kind, form->what, 3);
  node.rank = 1;
  node.index[0] = kpar_lua_name(L, 1, "an index");
  if (has_lo) node.lo[0] = kpar_lua_whole_expression(L, 2, "a bound");
  node.hi[0] = kpar_lua_whole_expression(L, 2 + has_lo, "a bound");
  return await_block(L, &node, form, base);
}

static void read_box_bounds(lua_State *L, kpar_node *node, int d) {
  lua_rawgeti(L, 2, d + 1);
  int bounds = lua_gettop(L);
  if (!lua_istable(L, bounds)) {
    node->hi[d] = kpar_lua_whole_expression(L, bounds, "a bound");
  } else if (kpar_lua_table(L, bounds, "the bounds of an index", NULL) == 2) {
    node->lo[d] = kpar_lua_read_item(L, bounds, 1, kpar_lua_whole_expression, "a bound");
    node->hi[d] = kpar_lua_read_item(L, bounds, 2, kpar_lua_whole_expression, "a bound");
  } else {
    kpar_lua_fail(L, "the bounds of '%s' must be n or { lo, hi }", node->index[d]);
  }
  lua_remove(L, bounds);
}

static int box(lua_State *L) {
  const struct form *form = form_among(L, boxes);
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, form->kind, form->what, 2);
  node.rank = kpar_lua_table(L, 1, "the list of indices", NULL);
  int bounds = kpar_lua_table(L, 2, "the list of bounds", NULL);
  if (node.rank < 2 || node.rank > KPAR_MAX_INDICES)
    kpar_lua_fail(L, "%s takes 2 to %d indices, not %d", node.what, KPAR_MAX_INDICES, node.rank);
  if (bounds != node.rank) kpar_lua_fail(L, "%s has %d indices, but bounds for %d", node.what, node.rank, bounds);
  for (int d = 0; d < node.rank; d++) {
    node.index[d] = kpar_lua_read_item(L, 1, d + 1, kpar_lua_name, "an index");
    read_box_bounds(L, &node, d);
  }
  return await_block(L, &node, form, base);
}

static int let(lua_State *L) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, KPAR_NODE_LET, "kp.let", 2);
  node.name = kpar_lua_name(L, 1, "the name");
  node.code = kpar_lua_expression(L, 2, "the value");
  if (lua_isinteger(L, 2)) node.type = "i64"; // as an argument would be; C would make a small literal an int
  return kpar_lua_finish(L, &node, base);
}

static int begin_declaration(lua_State *L, kpar_node *node, kpar_node_kind kind, const char *what, int max_arguments) {
  int base = kpar_lua_begin_node(L, node, kind, what, max_arguments);
  node->name = kpar_lua_name(L, 1, "the name");
  node->type = kpar_lua_text(L, 2, "the type");
  return base;
}

static int variable(lua_State *L) {
  kpar_node node;
  int base = begin_declaration(L, &node, KPAR_NODE_VAR, "kp.var", 3);
  node.code = kpar_lua_expression(L, 3, "the initial value");
  return kpar_lua_finish(L, &node, base);
}

static int private_variable(lua_State *L) {
  kpar_node node;
  int base = begin_declaration(L, &node, KPAR_NODE_PRIVATE, "kp.private", 3);
  if (!lua_isnil(L, 3)) node.hi[node.rank++] = kpar_lua_whole_expression(L, 3, "the length");
  return kpar_lua_finish(L, &node, base);
}

static int scratch(lua_State *L) {
  kpar_node node;
  int base = begin_declaration(L, &node, KPAR_NODE_SCRATCH, "kp.scratch", 4);
  node.rank = lua_istable(L, 3) ? kpar_lua_table(L, 3, "the shape", NULL) : 1;
  if (node.rank < 1 || node.rank > KPAR_MAX_RANK)
    kpar_lua_fail(L, "the rank of scratch is 1 to %d, not %d", KPAR_MAX_RANK, node.rank);
  for (int d = 0; d < node.rank; d++)
    node.hi[d] = lua_istable(L, 3) ? kpar_lua_read_item(L, 3, d + 1, kpar_lua_whole_expression, "an extent")
                                   : kpar_lua_whole_expression(L, 3, "the shape");
  bool given = kpar_lua_options(L, 4, "the options of kp.scratch", (const char *[]){"level", "per", NULL});
  if (given && kpar_lua_field(L, 4, "level")) node.level = (int)kpar_lua_integer_in(L, -1, "level", 0, 1);
  if (given && kpar_lua_field(L, 4, "per"))
    node.per = (kpar_per)kpar_lua_choice(L, -1, "per", (const char *[]){"team", "thread", NULL});
  return kpar_lua_finish(L, &node, base);
}

static int barrier(lua_State *L) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, KPAR_NODE_BARRIER, "kp.barrier", 0);
  return kpar_lua_finish(L, &node, base);
}

static int to_string(lua_State *L) {
  const kpar_node *node = kpar_lua_check(L, 1, KPAR_CLASS_STATEMENT);
  lua_pushfstring(L, "%s at %s:%d", node->what, node->site.file, node->site.line);
  return 1;
}

static void register_forms(lua_State *L, const struct form *forms, int count, lua_CFunction function) {
  for (int f = 0; f < count; f++) kpar_lua_register_numbered(L, forms[f].what + strlen("kp."), function, f);
}

void kpar_lua_open_statements(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__call", take_block}, {"__tostring", to_string}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"let", let},         {"var", variable},    {"private", private_variable},
                                       {"scratch", scratch}, {"barrier", barrier}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_STATEMENT, metamethods, NULL);
  kpar_lua_register(L, functions);
  register_forms(L, loops, KPAR_COUNT(loops), loop);
  register_forms(L, boxes, KPAR_COUNT(boxes), box);
  register_forms(L, conditions, KPAR_COUNT(conditions), condition);
  register_forms(L, blocks, KPAR_COUNT(blocks), block_alone);
}
