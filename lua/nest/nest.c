// Reads the parts of nests from Lua values: names, C text and positions in the script.
#include "lua/nest/nest.h"

#include "core/plan/plan.h"

#include <math.h>
#include <string.h>

enum { ROOM = 4 * KPAR_MAX_FIELDS + LUA_MINSTACK }; // a custom reducer has the most parts, blocks aside

int kpar_lua_begin(lua_State *L, int max_arguments, const char *what) {
  if (lua_gettop(L) > max_arguments)
    kpar_lua_fail(L, "%s takes at most %d argument%s, not %d", what, max_arguments, max_arguments == 1 ? "" : "s",
                  lua_gettop(L));
  luaL_checkstack(L, ROOM, NULL);
  lua_settop(L, max_arguments);
  return max_arguments;
}

int kpar_lua_begin_node(lua_State *L, kpar_node *node, kpar_node_kind kind, const char *what, int max_arguments) {
  int base = kpar_lua_begin(L, max_arguments, what);
  *node = (kpar_node){.kind = kind, .what = what, .site = kpar_lua_site(L)};
  return base;
}

void *kpar_lua_keep(lua_State *L, kpar_class kind, size_t size, int base) {
  int count = lua_gettop(L) - base;
  void *object = kpar_lua_new(L, kind, size, count);
  lua_insert(L, base + 1);
  for (; count > 0; count--) lua_setiuservalue(L, base + 1, count);
  return object;
}

void *kpar_lua_push_pointers(lua_State *L, int count) {
  size_t bytes = ((size_t)count + 1) * sizeof(void *);
  return memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
}

void kpar_lua_push_chunks(lua_State *L) {
  if (luaL_getsubtable(L, LUA_REGISTRYINDEX, "kpar.chunks")) return;
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

// Pushes the text of the caller's chunk, or nil. Lua shows that of an unnamed one only as a C string, so it is copied.
static const char *push_chunk(lua_State *L, lua_Debug *caller) {
  kpar_lua_push_chunks(L);
  int chunks = lua_gettop(L);
  lua_getinfo(L, "f", caller);
  if (lua_rawget(L, chunks) == LUA_TNIL && *caller->source != '=') {
    lua_pushstring(L, caller->source);
    lua_getinfo(L, "f", caller);
    lua_pushvalue(L, -2);
    lua_rawset(L, chunks);
  }
  lua_replace(L, chunks);
  lua_settop(L, chunks);
  return lua_tostring(L, chunks);
}

kpar_site kpar_lua_site(lua_State *L) {
  lua_Debug caller;
  for (int level = 1; lua_getstack(L, level, &caller) && lua_getinfo(L, "Sl", &caller); level++) {
    if (caller.currentline <= 0) continue;
    kpar_site site = {.line = caller.currentline, .on_disk = *caller.source == '@'};
    site.file = lua_pushstring(L, site.on_disk ? caller.source + 1 : caller.short_src);
    if (!site.on_disk) site.chunk = push_chunk(L, &caller);
    return site;
  }
  return (kpar_site){.file = "?"};
}

const char *kpar_lua_text(lua_State *L, int index, const char *what) {
  const char *text = kpar_lua_string(L, index, what);
  lua_pushvalue(L, index);
  return text;
}

const char *kpar_lua_name(lua_State *L, int index, const char *what) {
  kpar_error error;
  const char *name = kpar_lua_text(L, index, what);
  if (!kpar_name_check(name, &error)) kpar_lua_raise(L, &error);
  return name;
}

static const char *push_integer(lua_State *L, lua_Integer value) {
  // C has no negative literals, and this one's opposite is too large.
  return value == LUA_MININTEGER ? lua_pushliteral(L, "(-9223372036854775807 - 1)") : lua_pushfstring(L, "%I", value);
}

// The decimal point is written here, because printf's follows the locale.
static const char *push_float(lua_State *L, double value) {
  if (isnan(value)) return lua_pushliteral(L, "(f64)NAN");
  if (isinf(value)) return lua_pushstring(L, value < 0 ? "-(f64)INFINITY" : "(f64)INFINITY");
  char text[48];
  snprintf(text, sizeof text, "%#.17g", value);
  int whole = (int)strspn(text, "-0123456789");
  const char *rest = text + whole + strcspn(text + whole, "0123456789");
  text[whole] = '\0';
  return lua_pushfstring(L, "%s.%s", text, rest);
}

const char *kpar_lua_expression(lua_State *L, int index, const char *what) {
  switch (lua_type(L, index)) {
  case LUA_TSTRING: return kpar_lua_text(L, index, what);
  case LUA_TBOOLEAN: return lua_toboolean(L, index) ? "1" : "0";
  case LUA_TNUMBER:
    return lua_isinteger(L, index) ? push_integer(L, lua_tointeger(L, index)) : push_float(L, lua_tonumber(L, index));
  default: kpar_lua_fail(L, "%s must be a number or a string of C, not %s", what, kpar_lua_describe(L, index));
  }
}

const char *kpar_lua_whole_expression(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) == LUA_TNUMBER) return push_integer(L, kpar_lua_integer(L, index, what));
  if (lua_type(L, index) != LUA_TSTRING)
    kpar_lua_fail(L, "%s must be an integer or a string of C, not %s", what, kpar_lua_describe(L, index));
  return kpar_lua_text(L, index, what);
}

static const char *read_top(lua_State *L, kpar_lua_reader *read, const char *what) {
  int value = lua_gettop(L);
  const char *text = read(L, value, what);
  lua_remove(L, value);
  return text;
}

const char *kpar_lua_read_item(lua_State *L, int table, int position, kpar_lua_reader *read, const char *what) {
  lua_rawgeti(L, table, position);
  return read_top(L, read, what);
}

const char *kpar_lua_read_option(lua_State *L, int table, const char *name, kpar_lua_reader *read) {
  return lua_istable(L, table) && kpar_lua_field(L, table, name) ? read_top(L, read, name) : NULL;
}

bool kpar_lua_flag(lua_State *L, int table, const char *name) {
  if (!lua_istable(L, table) || !kpar_lua_field(L, table, name)) return false;
  bool flag = kpar_lua_boolean(L, -1, name);
  lua_pop(L, 1);
  return flag;
}
