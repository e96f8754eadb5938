// Turns a body, with its options and tags, into a kernel.
#include "lua/launch/kernel.h"
#include "lua/nest/nest.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LISTED = 1000 }; // headers, folders, libraries or tags

#define OPTIONS "name", "index", "reduce", "scan", "header", "include", "link", "fast_math", "fma"
static const char *const body_options[] = {OPTIONS, "tags", NULL}, *const tag_options[] = {OPTIONS, NULL};

// A body, and the one that it inherits its options from. Without tags they are the same.
typedef struct {
  int own, outer;
} body;

static bool has_option(lua_State *L, int table, const char *name) {
  if (!lua_istable(L, table) || !kpar_lua_field(L, table, name)) return false;
  lua_pop(L, 1);
  return true;
}

static int table_with(lua_State *L, body from, const char *name) {
  return from.own == from.outer || has_option(L, from.own, name) ? from.own : from.outer;
}

// Reads an option that is one value or a list of them. The result ends with NULL, or is NULL.
static const char *const *read_list(lua_State *L, body from, const char *name, kpar_lua_reader *read, int max) {
  int table = table_with(L, from, name);
  if (!lua_istable(L, table) || !kpar_lua_field(L, table, name)) return NULL;
  int given = lua_gettop(L), count = lua_istable(L, given) ? kpar_lua_table(L, given, name, NULL) : 1;
  if (count > max) kpar_lua_fail(L, "%s may list at most %d items, not %d", name, max, count);
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  const char **texts = (const char **)kpar_lua_push_pointers(L, count);
  for (int t = 0; t < count; t++)
    texts[t] = lua_istable(L, given) ? kpar_lua_read_item(L, given, t + 1, read, name) : read(L, given, name);
  lua_remove(L, given);
  return texts;
}

static void read_options(lua_State *L, body from, kpar_nest *nest) {
  kpar_node *root = &nest->root;
  const char *const *indices = read_list(L, from, "index", kpar_lua_name, KPAR_MAX_INDICES);
  for (; indices && indices[root->rank]; root->rank++) root->index[root->rank] = indices[root->rank];
  kpar_lua_read_reducers(L, has_option(L, from.own, "scan") ? from.own : table_with(L, from, "reduce"), root);
  nest->name = kpar_lua_read_option(L, table_with(L, from, "name"), "name", kpar_lua_text);
  nest->fast_math = kpar_lua_flag(L, table_with(L, from, "fast_math"), "fast_math");
  nest->fma = kpar_lua_flag(L, table_with(L, from, "fma"), "fma");
  nest->header = read_list(L, from, "header", kpar_lua_text, MAX_LISTED);
  nest->include = read_list(L, from, "include", kpar_lua_text, MAX_LISTED);
  nest->link = read_list(L, from, "link", kpar_lua_text, MAX_LISTED);
}

static kpar_lua_kernel *push_kernel(lua_State *L, body from) {
  int base = lua_gettop(L);
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  kpar_nest nest = {.root = {KPAR_NODE_RANGE, "the body", .site = kpar_lua_site(L)}};
  kpar_lua_read_block(L, from.own, &nest.root, from.own == from.outer ? body_options : tag_options);
  read_options(L, from, &nest);
  kpar_lua_seal(L, &nest.root);
  return kpar_lua_intern_nest(L, &nest, base);
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// For messages, and sorted, since the order of a table's keys changes from run to run.
static void push_tag_names(lua_State *L, const char **names, int count) {
  luaL_Buffer list;
  qsort((void *)names, (size_t)count, sizeof *names, compare_names);
  luaL_buffinit(L, &list);
  for (int n = 0; n < count; n++) {
    if (n > 0) luaL_addstring(&list, ", ");
    luaL_addstring(&list, names[n]);
  }
  luaL_pushresult(&list);
}

// Its user value maps each tag to a kernel, and 1 to the names of the tags.
static kpar_lua_kernel *push_tagged(lua_State *L, int outer) {
  const char *names[MAX_LISTED];
  int count = 0, base = lua_gettop(L), kernels = base + 1, tags = base + 2;
  if (kpar_lua_table(L, outer, "the body", body_options) > 0)
    kpar_lua_fail(L, "a body with tags has no statements of its own; put them under a tag");
  lua_newtable(L);
  if (!kpar_lua_field(L, outer, "tags") || !lua_istable(L, tags))
    kpar_lua_fail(L, "tags must be a table of bodies, as in { init = body, step = body }");
  for (lua_pushnil(L); lua_next(L, tags); lua_pop(L, 1)) {
    if (count == MAX_LISTED) kpar_lua_fail(L, "a body may have at most %d tags", MAX_LISTED);
    names[count++] = kpar_lua_string(L, -2, "the name of a tag");
    lua_pushvalue(L, -2);
    push_kernel(L, (body){tags + 2, outer});
    lua_rawset(L, kernels);
  }
  if (count == 0) kpar_lua_fail(L, "tags must hold at least one body");
  push_tag_names(L, names, count);
  lua_rawseti(L, kernels, 1);
  lua_settop(L, kernels);
  kpar_lua_kernel *kernel = kpar_lua_keep(L, KPAR_CLASS_KERNEL, sizeof *kernel, base);
  kernel->has_tags = true;
  return kernel;
}

kpar_lua_kernel *kpar_lua_push_body(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING && !lua_istable(L, index))
    kpar_lua_fail(L, "the body must be a string of C, a table of statements or a kernel, not %s",
                  kpar_lua_describe(L, index));
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  return has_option(L, index, "tags") ? push_tagged(L, index) : push_kernel(L, (body){index, index});
}
