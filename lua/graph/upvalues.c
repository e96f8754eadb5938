// Every change counts among the function's own upvalues, and the fields of the tables there. Further off, in what those
// lead to, a library may well count or cache something, so there only a view or a cell that was replaced does,
// and a number that has become another float, as a time does.
//
// The notes are a list with four items for each function or table: it, its name, a table of what it held, and whether
// every change counts there.
#include "lua/graph/upvalues.h"

#include <string.h>

enum { OWNER = 1, NAME, VALUES, IS_NEAR, ITEMS = IS_NEAR };
enum { FAR_VALUES = 4096 }; // that are looked at, the nearest first

typedef struct {
  int notes, seen;
  lua_Integer count, near; // of owners: all, and those in which every change counts
  int far_values;
} walk;

static const char *push_name(lua_State *L, int owner, const char *owner_name, int key) {
  if (lua_isfunction(L, owner)) {
    const char *name = lua_getupvalue(L, owner, (int)lua_tointeger(L, key));
    lua_pop(L, 1);
    return lua_pushstring(L, name);
  }
  if (lua_type(L, key) != LUA_TSTRING) return lua_pushfstring(L, "%s[%s]", owner_name, kpar_lua_describe(L, key));
  bool is_global = strcmp(owner_name, "_ENV") == 0;
  return lua_pushfstring(L, "%s%s%s", is_global ? "" : owner_name, is_global ? "" : ".", lua_tostring(L, key));
}

static bool is_new_owner(lua_State *L, const walk *w, int value) {
  if (!lua_istable(L, value) && (!lua_isfunction(L, value) || lua_iscfunction(L, value))) return false;
  bool is_new = lua_rawgetp(L, w->seen, lua_topointer(L, value)) == LUA_TNIL;
  lua_pop(L, 1);
  return is_new;
}

// Its name is on top of the stack.
static void add_owner(lua_State *L, walk *w, int owner) {
  lua_rawseti(L, w->notes, ITEMS * w->count + NAME);
  lua_pushvalue(L, owner);
  lua_rawseti(L, w->notes, ITEMS * w->count++ + OWNER);
  lua_pushboolean(L, true);
  lua_rawsetp(L, w->seen, lua_topointer(L, owner));
}

// As lua_next does, and for a function with the numbers of its upvalues.
static bool next_value(lua_State *L, int owner) {
  if (lua_istable(L, owner)) return lua_next(L, owner);
  int number = (int)lua_tointeger(L, -1) + 1;
  lua_pop(L, 1);
  lua_pushinteger(L, number);
  if (lua_getupvalue(L, owner, number)) return true;
  lua_pop(L, 1);
  return false;
}

static bool counts_far_off(lua_State *L, int value) {
  return lua_type(L, value) == LUA_TNUMBER || kpar_lua_test(L, value, KPAR_CLASS_VIEW) ||
         kpar_lua_test(L, value, KPAR_CLASS_CELL);
}

static void note_values(lua_State *L, walk *w, lua_Integer n) {
  int top = lua_gettop(L), owner = top + 1, name = top + 2, values = top + 3, key = top + 4, value = top + 5;
  lua_rawgeti(L, w->notes, ITEMS * n + OWNER);
  lua_rawgeti(L, w->notes, ITEMS * n + NAME);
  bool is_near = n == 0 || (n < w->near && lua_istable(L, owner));
  lua_newtable(L);
  for (lua_pushnil(L); (is_near || w->far_values++ < FAR_VALUES) && next_value(L, owner); lua_settop(L, key)) {
    if ((n == 0 || w->count < FAR_VALUES) && is_new_owner(L, w, value)) {
      push_name(L, owner, lua_tostring(L, name), key);
      add_owner(L, w, value);
    }
    if (!is_near && !counts_far_off(L, value)) continue;
    lua_pushvalue(L, key);
    lua_pushvalue(L, value);
    lua_rawset(L, values);
  }
  lua_settop(L, values);
  lua_rawseti(L, w->notes, ITEMS * n + VALUES);
  lua_pushboolean(L, is_near);
  lua_rawseti(L, w->notes, ITEMS * n + IS_NEAR);
  lua_settop(L, top);
}

void kpar_lua_note_upvalues(lua_State *L, int function) {
  function = lua_absindex(L, function);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_newtable(L);
  lua_newtable(L);
  walk w = {.notes = lua_gettop(L) - 1, .seen = lua_gettop(L)};
  lua_pushliteral(L, "");
  if (is_new_owner(L, &w, function)) add_owner(L, &w, function);
  for (lua_Integer n = 0; n < w.count; n++) {
    note_values(L, &w, n);
    if (n == 0) w.near = w.count;
  }
  lua_settop(L, w.notes);
}

static bool are_same(lua_State *L, int a, int b) {
  return lua_rawequal(L, a, b) || (!lua_rawequal(L, a, a) && !lua_rawequal(L, b, b)); // or both NaN
}

static bool is_float(lua_State *L, int value) { return lua_type(L, value) == LUA_TNUMBER && !lua_isinteger(L, value); }

void kpar_lua_check_upvalues(lua_State *L, int notes) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L), owner = top + 1, name = top + 2, values = top + 3, key = top + 4, old = top + 5;
  for (lua_Integer at = 0; lua_rawgeti(L, notes, at + OWNER) != LUA_TNIL; at += ITEMS, lua_settop(L, top)) {
    lua_rawgeti(L, notes, at + IS_NEAR);
    bool is_near = lua_toboolean(L, -1);
    lua_pop(L, 1);
    lua_rawgeti(L, notes, at + NAME);
    lua_rawgeti(L, notes, at + VALUES);
    for (lua_pushnil(L); lua_next(L, values); lua_settop(L, key)) {
      lua_pushvalue(L, key);
      if (lua_istable(L, owner))
        lua_rawget(L, owner);
      else
        lua_getupvalue(L, owner, (int)lua_tointeger(L, key));
      if (!are_same(L, old, -1) && (is_near || lua_type(L, old) != LUA_TNUMBER || is_float(L, -1)))
        kpar_lua_fail(L,
                      "the recorded function leaves '%s' changed, and no replay would change it again. Keep a number "
                      "that changes in a cell (kp.cell), change a view with :assign, and record two steps to swap "
                      "views",
                      push_name(L, owner, lua_tostring(L, name), key));
    }
  }
  lua_settop(L, top);
}
