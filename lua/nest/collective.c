// The statements in which a whole team takes part: reductions, scans, tiles and asynchronous copies.
#include "lua/nest/nest.h"

#include <string.h>

static void read_contribution(lua_State *L, kpar_node *node) {
  const kpar_reducer **reducers = (const kpar_reducer **)kpar_lua_push_pointers(L, 1);
  reducers[0] = kpar_lua_test(L, 1, KPAR_CLASS_REDUCER);
  if (!reducers[0])
    kpar_lua_fail(L, "%s takes a reducer such as kp.sum \"s\", not %s", node->what, kpar_lua_describe(L, 1));
  lua_pushvalue(L, 1);
  node->reducers = reducers;
  node->reducer_count = 1;
  node->code = kpar_lua_expression(L, 2, "the value");
}

static int team_reduce(lua_State *L) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, KPAR_NODE_TEAM_REDUCE, "kp.team_reduce", 2);
  read_contribution(L, &node);
  return kpar_lua_finish(L, &node, base);
}

static int team_scan(lua_State *L) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, KPAR_NODE_TEAM_SCAN, "kp.team_scan", 3);
  read_contribution(L, &node);
  kpar_lua_options(L, 3, "the options of kp.team_scan", (const char *[]){"total", "global", NULL});
  node.total = kpar_lua_read_option(L, 3, "total", kpar_lua_name);
  node.global = kpar_lua_read_option(L, 3, "global", kpar_lua_text);
  return kpar_lua_finish(L, &node, base);
}

// It may be a table's field, such as A.val.
static const char *read_view_name(lua_State *L, int index) {
  static const char what[] = "the name of the view";
  const char *name = kpar_lua_string(L, index, what);
  size_t plain = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.");
  return strchr(name, '.') && !name[plain] ? kpar_lua_text(L, index, what) : kpar_lua_name(L, index, what);
}

// A statement that moves elements between a tile and a view, and names their destination first.
static int move(lua_State *L, kpar_node_kind kind, const char *what, const char *const *options) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, kind, what, 3);
  bool stores = kind == KPAR_NODE_TILE_STORE;
  node.name = kpar_lua_name(L, 1 + stores, "the name of the tile");
  node.view = read_view_name(L, 2 - stores);
  if (kpar_lua_options(L, 3, lua_pushfstring(L, "the options of %s", what), options) && kpar_lua_field(L, 3, "order"))
    node.striped = kpar_lua_choice(L, -1, "order", (const char *[]){"blocked", "striped", NULL});
  node.offset = kpar_lua_read_option(L, 3, "offset", kpar_lua_whole_expression);
  node.valid = kpar_lua_read_option(L, 3, kind == KPAR_NODE_COPY_ASYNC ? "count" : "valid", kpar_lua_whole_expression);
  node.at = kpar_lua_read_option(L, 3, "at", kpar_lua_whole_expression);
  node.pad = kpar_lua_read_option(L, 3, "pad", kpar_lua_expression);
  return kpar_lua_finish(L, &node, base);
}

static int tile_load(lua_State *L) {
  return move(L, KPAR_NODE_TILE_LOAD, "kp.tile_load", (const char *[]){"offset", "valid", "pad", "order", NULL});
}

static int tile_store(lua_State *L) {
  return move(L, KPAR_NODE_TILE_STORE, "kp.tile_store", (const char *[]){"offset", "valid", "order", NULL});
}

static int scratch_load(lua_State *L) {
  return move(L, KPAR_NODE_SCRATCH_LOAD, "kp.scratch_load", (const char *[]){"offset", "valid", "pad", NULL});
}

static int copy_async(lua_State *L) {
  return move(L, KPAR_NODE_COPY_ASYNC, "kp.copy_async", (const char *[]){"offset", "count", "at", NULL});
}

static int commit(lua_State *L) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, KPAR_NODE_COMMIT, "kp.commit", 1);
  if (!lua_isnil(L, 1)) node.name = kpar_lua_name(L, 1, "the name of the token");
  return kpar_lua_finish(L, &node, base);
}

static int wait_for_phase(lua_State *L) {
  kpar_node node;
  int base = kpar_lua_begin_node(L, &node, KPAR_NODE_WAIT, "kp.wait", 1);
  node.code = kpar_lua_whole_expression(L, 1, "the phase");
  return kpar_lua_finish(L, &node, base);
}

void kpar_lua_open_collectives(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"team_reduce", team_reduce}, {"team_scan", team_scan},       {"tile_load", tile_load},
      {"tile_store", tile_store},   {"scratch_load", scratch_load}, {"copy_async", copy_async},
      {"commit", commit},           {"wait", wait_for_phase},       {NULL, NULL}};
  kpar_lua_register(L, functions);
}
