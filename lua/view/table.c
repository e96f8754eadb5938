// Views from and to nested Lua lists.
#include "lua/view/view.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 4 }; // on the stack while recording: a table of the cells in the lists, by their elements' positions

// Where a walk through nested lists stands.
typedef struct {
  const kpar_view *view;
  int item[KPAR_MAX_RANK];
  char name[8 + KPAR_MAX_RANK * 12];
} list_walk;

// "list[2][1]"
static const char *name_item(list_walk *walk, int depth) {
  size_t length = (size_t)snprintf(walk->name, sizeof walk->name, "list");
  for (int d = 0; d < depth; d++)
    length += (size_t)snprintf(walk->name + length, sizeof walk->name - length, "[%d]", walk->item[d]);
  return walk->name;
}

// The length of the list on top of the stack. An item 0 would be lost, and is a likely slip beside views.
static int list_length(lua_State *L, const char *name) {
  if (lua_istable(L, -1)) {
    if (lua_rawgeti(L, -1, 0) != LUA_TNIL) kpar_lua_fail(L, "%s has an item 0, but Lua lists start at 1", name);
    lua_pop(L, 1);
  }
  return kpar_lua_table(L, -1, name, NULL);
}

// The first items give the shape. Returns the rank.
static int measure(lua_State *L, int list, int64_t *extent) {
  int rank = 0;
  lua_pushvalue(L, list);
  do {
    if (rank == KPAR_MAX_RANK) kpar_lua_fail(L, "the list is nested more than %d deep", KPAR_MAX_RANK);
    extent[rank] = list_length(L, rank == 0 ? "list" : "the list's first row");
    rank++;
  } while (lua_rawgeti(L, -1, 1) == LUA_TTABLE);
  lua_pop(L, rank + 1);
  return rank;
}

static void read_element(lua_State *L, list_walk *walk, int64_t position) {
  kpar_type type = walk->view->type;
  if (lua_type(L, -1) == LUA_TUSERDATA && kpar_lua_is_cell(L, -1) && kpar_lua_recording(L)) {
    lua_pushvalue(L, -1);
    lua_rawseti(L, CELLS, position);
    return;
  }
  kpar_lua_read_cell(L, -1);
  bool plain = kpar_type_is_float(type)     ? lua_type(L, -1) == LUA_TNUMBER
               : kpar_type_is_complex(type) ? kpar_lua_to_complex(L, -1, &(kpar_complex){0})
               : type == KPAR_BOOL          ? lua_isboolean(L, -1)
                                            : lua_isinteger(L, -1) && kpar_type_holds(type, lua_tointeger(L, -1));
  // Naming an item takes far longer than reading it, and a plain one cannot be refused.
  kpar_scalar value = kpar_lua_value(L, -1, type, plain ? "" : name_item(walk, walk->view->rank));
  memcpy(kpar_lua_element(L, walk->view, position, KPAR_WRITE), &value, kpar_type_size(type));
}

static void read_list(lua_State *L, list_walk *walk, int d, int64_t position) {
  const kpar_view *view = walk->view;
  int length = list_length(L, name_item(walk, d));
  if (length != view->extent[d])
    kpar_lua_fail(L, "the list is ragged: %s has length %d, not %" PRId64, walk->name, length, view->extent[d]);
  for (int i = 0; i < length; i++, position += view->stride[d]) {
    walk->item[d] = i + 1;
    lua_rawgeti(L, -1, i + 1);
    if (d + 1 < view->rank)
      read_list(L, walk, d + 1, position);
    else
      read_element(L, walk, position);
    lua_pop(L, 1);
  }
}

int kpar_lua_view_from(lua_State *L) {
  int64_t extent[KPAR_MAX_RANK];
  lua_settop(L, 3);
  if (kpar_lua_recording(L)) lua_newtable(L);
  luaL_checkstack(L, LUA_MINSTACK + KPAR_MAX_RANK, NULL);
  kpar_type type = kpar_lua_element_type(L, 1, "the type");
  list_walk walk = {.view = kpar_lua_create_view(L, type, measure(L, 2, extent), extent, 3)};
  lua_pushvalue(L, 2);
  read_list(L, &walk, 0, 0);
  lua_pop(L, 1);
  if (!kpar_lua_recording(L)) return 1;
  lua_pushvalue(L, CELLS);
  kpar_lua_record_call(L, "from", 2);
  return 1;
}

static void push_list(lua_State *L, const kpar_view *view, int d, int64_t position) {
  lua_createtable(L, (int)view->extent[d], 0);
  for (int64_t i = 0; i < view->extent[d]; i++, position += view->stride[d]) {
    if (d + 1 < view->rank)
      push_list(L, view, d + 1, position);
    else
      kpar_lua_push_element(L, view->type, kpar_lua_element(L, view, position, KPAR_READ));
    lua_rawseti(L, -2, i + 1);
  }
}

int kpar_lua_view_totable(lua_State *L) {
  kpar_lua_refuse_recording(L, "totable", NULL);
  const kpar_view *view = kpar_lua_check_view(L, 1);
  int64_t items = 1;
  for (int d = 0; d < view->rank; d++) {
    items *= view->extent[d];
    if (items > INT_MAX) kpar_lua_fail(L, "the view is too large for totable: the limit is %d items", INT_MAX);
  }
  push_list(L, view, 0, 0);
  return 1;
}
