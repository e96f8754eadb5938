// Blocks: the statements and the reducers of a table, gathered into a node.
#include "lua/nest/nest.h"

enum { MAX_LIST_DEPTH = 1000, MAX_ITEMS = 20 * KPAR_MAX_STATEMENTS, ROOM = 2 * LUA_MINSTACK + KPAR_MAX_REDUCERS };

typedef struct {
  const kpar_node *owner;
  int statements, items; // so far; lists and `false` are items too
} gathering;

// A list that is being spliced in, and those around it.
typedef struct open_list {
  const void *table;
  const struct open_list *outer;
  int depth;
} open_list;

void kpar_lua_seal(lua_State *L, kpar_node *node) {
  kpar_error error;
  if (!kpar_node_seal(node, &error)) kpar_lua_raise(L, &error);
}

int kpar_lua_finish(lua_State *L, kpar_node *node, int base) {
  kpar_lua_seal(L, node);
  kpar_statement *statement = kpar_lua_keep(L, KPAR_CLASS_STATEMENT, sizeof *statement, base);
  statement->node = *node;
  return 1;
}

_Noreturn static void refuse_item(lua_State *L, const gathering *block) {
  const kpar_statement *statement = kpar_lua_test(L, -1, KPAR_CLASS_STATEMENT);
  if (statement) {
    kpar_error error;
    kpar_error_set(&error, "%s lacks its block, which follows it as in %s(...) { ... }", statement->node.what,
                   statement->node.what);
    kpar_site_blame(statement->node.site, &error);
    kpar_lua_raise(L, &error);
  }
  const char *hint = kpar_lua_test(L, -1, KPAR_CLASS_REDUCER) ? "; a reducer goes in 'reduce' or 'scan'"
                     : lua_isfunction(L, -1) ? "; call it, and give a statement such as kp.per_team its block"
                                             : "";
  kpar_lua_fail(L, "%s holds %s where a string of C or a statement belongs%s", block->owner->what,
                kpar_lua_describe(L, -1), hint);
}

// Turns the value on top of the stack into a statement, in its place.
static void add_statement(lua_State *L, gathering *block) {
  if (++block->statements > KPAR_MAX_STATEMENTS)
    kpar_lua_fail(L, "a nest may hold at most %d statements", KPAR_MAX_STATEMENTS);
  if (lua_type(L, -1) == LUA_TSTRING) {
    // Only its owner holds this node, and that keeps the site's file alive.
    kpar_node code = {KPAR_NODE_CODE, "a string", block->owner->site, .code = kpar_lua_string(L, -1, "a string of C")};
    kpar_lua_finish(L, &code, lua_gettop(L) - 1);
    return;
  }
  const kpar_statement *statement = kpar_lua_test(L, -1, KPAR_CLASS_STATEMENT);
  if (!statement || statement->options) refuse_item(L, block);
}

static open_list open_inner_list(lua_State *L, int index, const open_list *outer) {
  const open_list list = {lua_topointer(L, index), outer, outer ? outer->depth + 1 : 0};
  for (; outer; outer = outer->outer)
    if (outer->table == list.table) kpar_lua_fail(L, "a list of statements contains itself");
  if (list.depth > MAX_LIST_DEPTH) kpar_lua_fail(L, "lists of statements may be nested %d deep", MAX_LIST_DEPTH);
  return list;
}

// Pushes the statements of a list.
static void splice(lua_State *L, int index, int count, gathering *block, const open_list *outer) {
  const open_list list = open_inner_list(L, index, outer);
  for (int item = 1; item <= count; item++) {
    if (++block->items > MAX_ITEMS) kpar_lua_fail(L, "a block may hold at most %d items, lists included", MAX_ITEMS);
    luaL_checkstack(L, ROOM, NULL);
    int type = lua_rawgeti(L, index, item), top = lua_gettop(L);
    if (type == LUA_TTABLE) splice(L, top, kpar_lua_table(L, top, "a list of statements", NULL), block, &list);
    if (type == LUA_TTABLE || !lua_toboolean(L, top))
      lua_remove(L, top);
    else
      add_statement(L, block);
  }
}

// The addresses of the objects on top of the stack, each of which starts with its node or its reducer.
static void *list_objects(lua_State *L, int count) {
  const void **objects = kpar_lua_push_pointers(L, count);
  for (int o = 0; o < count; o++) objects[o] = lua_touserdata(L, o - count - 1);
  return (void *)objects;
}

void kpar_lua_read_block(lua_State *L, int index, kpar_node *node, const char *const *options) {
  gathering block = {.owner = node};
  if (lua_type(L, index) == LUA_TSTRING) {
    lua_pushvalue(L, index);
    add_statement(L, &block);
  } else if (lua_istable(L, index)) {
    splice(L, index, kpar_lua_table(L, index, node->what, options), &block, NULL);
  } else {
    kpar_lua_fail(L, "the block of %s must be a table or a string, not %s", node->what, kpar_lua_describe(L, index));
  }
  node->child_count = block.statements;
  node->children = (const kpar_node *const *)list_objects(L, block.statements);
}

// Pushes the reducers of an option, and returns how many they are.
static int push_reducers(lua_State *L, int table, const char *option, int room) {
  if (!kpar_lua_field(L, table, option)) return 0;
  int given = lua_gettop(L), count = lua_istable(L, given) ? kpar_lua_table(L, given, option, NULL) : 1;
  if (count > room) kpar_lua_fail(L, "a loop may have at most %d reducers", KPAR_MAX_REDUCERS);
  for (int r = 1; r <= count; r++) {
    if (lua_istable(L, given))
      lua_rawgeti(L, given, r);
    else
      lua_pushvalue(L, given);
    if (!kpar_lua_test(L, -1, KPAR_CLASS_REDUCER))
      kpar_lua_fail(L, "%s takes a reducer such as kp.sum \"s\", or a list of them, not %s", option,
                    kpar_lua_describe(L, -1));
  }
  lua_remove(L, given);
  return count;
}

void kpar_lua_read_reducers(lua_State *L, int table, kpar_node *node) {
  if (!lua_istable(L, table)) return;
  luaL_checkstack(L, ROOM, NULL);
  int reductions = push_reducers(L, table, "reduce", KPAR_MAX_REDUCERS);
  node->scan_count = push_reducers(L, table, "scan", KPAR_MAX_REDUCERS - reductions);
  node->reducer_count = reductions + node->scan_count;
  if (node->reducer_count > 0) node->reducers = (const kpar_reducer *const *)list_objects(L, node->reducer_count);
}
