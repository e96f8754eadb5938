#include "lua/binding/binding.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const class_names[KPAR_CLASS_COUNT] = {
    "kpar.view",      "kpar.scalar",       "kpar.policy",   "kpar.manager", "kpar.reducer",
    "kpar.statement", "kpar.kernel",       "kpar.progress", "kpar.complex", "kpar.formula",
    "kpar.cell",      "kpar.cell_formula", "kpar.graph"};

kpar_runtime *kpar_lua_runtime(lua_State *L) {
  kpar_runtime *runtime = kpar_lua_state(L)->runtime;
  if (!runtime) kpar_lua_fail(L, "kpar is closed");
  return runtime;
}

void kpar_lua_register(lua_State *L, const luaL_Reg *functions) {
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  luaL_setfuncs(L, functions, 1);
}

void kpar_lua_register_numbered(lua_State *L, const char *name, lua_CFunction function, int number) {
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  lua_pushinteger(L, number);
  lua_pushcclosure(L, function, 2);
  lua_setfield(L, -2, name);
}

void kpar_lua_define(lua_State *L, kpar_class kind, const luaL_Reg *metamethods, const luaL_Reg *methods) {
  luaL_newmetatable(L, class_names[kind]);
  int metatable = lua_gettop(L);
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  kpar_state *state = lua_touserdata(L, -1);
  state->metatables[kind] = lua_topointer(L, metatable);
  lua_newtable(L);
  if (methods) kpar_lua_register(L, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, metatable, "__index");
  luaL_setfuncs(L, metamethods, 2);
  lua_pop(L, 1);
}

void *kpar_lua_new(lua_State *L, kpar_class kind, size_t size, int user_values) {
  void *object = memset(lua_newuserdatauv(L, size, user_values), 0, size);
  luaL_setmetatable(L, class_names[kind]);
  return object;
}

kpar_class kpar_lua_class_of(lua_State *L, const kpar_state *state, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return KPAR_CLASS_COUNT;
  const void *metatable = lua_topointer(L, -1);
  lua_pop(L, 1);
  int kind = 0;
  while (kind < KPAR_CLASS_COUNT && state->metatables[kind] != metatable) kind++;
  return (kpar_class)kind;
}

void *kpar_lua_test(lua_State *L, int index, kpar_class kind) {
  return kpar_lua_class_of(L, kpar_lua_state(L), index) == kind ? lua_touserdata(L, index) : NULL;
}

void *kpar_lua_check(lua_State *L, int index, kpar_class kind) {
  if (kpar_lua_class_of(L, kpar_lua_state(L), index) != kind) luaL_typeerror(L, index, class_names[kind]);
  return lua_touserdata(L, index);
}

// An interruption is raised once, so that a script which catches it can go on to save its work.
static void spend_interruption(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  const kpar_state *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (state && state->runtime) state->runtime->interrupted = false;
}

bool kpar_lua_is_script(const lua_Debug *frame) {
  return frame->currentline > 0 && strcmp(frame->source, "=kp.sort") != 0;
}

void kpar_lua_raise(lua_State *L, const kpar_error *error) {
  lua_Debug caller;
  int level = 1;
  while (lua_getstack(L, level, &caller) && lua_getinfo(L, "Sl", &caller) && !kpar_lua_is_script(&caller)) level++;
  luaL_checkstack(L, 2, NULL);
  if (strstr(error->message, "interrupted")) spend_interruption(L);
  if (!error->located) luaL_where(L, level);
  lua_pushstring(L, error->message);
  if (!error->located) lua_concat(L, 2);
  lua_error(L);
  __builtin_unreachable();
}

void kpar_lua_fail(lua_State *L, const char *format, ...) {
  kpar_error error = {.located = false};
  va_list values;
  va_start(values, format);
  vsnprintf(error.message, sizeof error.message, format, values);
  va_end(values);
  kpar_lua_raise(L, &error);
}

static int push_text(lua_State *L) {
  const kpar_text *text = lua_touserdata(L, 1);
  lua_pushlstring(L, text->data, text->length);
  return 1;
}

int kpar_lua_return_text(lua_State *L, kpar_text *text, const kpar_error *error) {
  lua_pushcfunction(L, push_text); // protected, so that the text is freed even if Lua runs out of memory
  lua_pushlightuserdata(L, text);
  int status = error ? LUA_OK : lua_pcall(L, 1, 1, 0);
  kpar_text_free(text);
  if (error) kpar_lua_raise(L, error);
  return status == LUA_OK ? 1 : lua_error(L);
}

const char *kpar_lua_describe(lua_State *L, int index) {
  char text[64];
  index = lua_absindex(L, index);
  switch (lua_type(L, index)) {
  case LUA_TNONE:
  case LUA_TNIL: return lua_pushliteral(L, "nil");
  case LUA_TNUMBER:
  case LUA_TBOOLEAN: return luaL_tolstring(L, index, NULL);
  case LUA_TSTRING:
    snprintf(text, sizeof text, "\"%.50s%s\"", lua_tostring(L, index), lua_rawlen(L, index) > 50 ? "..." : "");
    return lua_pushstring(L, text);
  default:
    if (luaL_getmetafield(L, index, "__name") == LUA_TSTRING) return lua_pushfstring(L, "a %s", lua_tostring(L, -1));
    return lua_pushfstring(L, "a %s", luaL_typename(L, index));
  }
}

int64_t kpar_lua_integer(lua_State *L, int index, const char *what) {
  int whole = 0;
  lua_Integer value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (!whole) kpar_lua_fail(L, "%s must be an integer, not %s", what, kpar_lua_describe(L, index));
  return value;
}

int64_t kpar_lua_integer_in(lua_State *L, int index, const char *what, int64_t min, int64_t max) {
  int64_t value = kpar_lua_integer(L, index, what);
  if (value < min) kpar_lua_fail(L, "%s must be at least %" PRId64 ", not %" PRId64, what, min, value);
  if (value > max) kpar_lua_fail(L, "%s must be at most %" PRId64 ", not %" PRId64, what, max, value);
  return value;
}

const char *kpar_lua_string(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING)
    kpar_lua_fail(L, "%s must be a string, not %s", what, kpar_lua_describe(L, index));
  size_t length;
  const char *string = lua_tolstring(L, index, &length);
  if (strlen(string) != length) kpar_lua_fail(L, "%s holds a zero byte", what);
  return string;
}

bool kpar_lua_boolean(lua_State *L, int index, const char *what) {
  if (!lua_isboolean(L, index)) kpar_lua_fail(L, "%s must be true or false, not %s", what, kpar_lua_describe(L, index));
  return lua_toboolean(L, index);
}

static int find_name(const char *const *names, const char *name) {
  for (int n = 0; names && names[n]; n++)
    if (strcmp(names[n], name) == 0) return n;
  return -1;
}

static const char *push_names(lua_State *L, const char *const *names) {
  luaL_Buffer list;
  luaL_buffinit(L, &list);
  for (int n = 0; names[n]; n++) {
    if (n > 0) luaL_addstring(&list, ", ");
    luaL_addstring(&list, names[n]);
  }
  luaL_pushresult(&list);
  return lua_tostring(L, -1);
}

int kpar_lua_choice(lua_State *L, int index, const char *what, const char *const *choices) {
  int choice = lua_type(L, index) == LUA_TSTRING ? find_name(choices, kpar_lua_string(L, index, what)) : -1;
  if (choice >= 0) return choice;
  const char *given = kpar_lua_describe(L, index);
  kpar_lua_fail(L, "%s must be one of %s, not %s", what, push_names(L, choices), given);
}

kpar_type kpar_lua_element_type(lua_State *L, int index, const char *what) {
  const char *names[KPAR_TYPE_COUNT + 1] = {NULL};
  kpar_type types[KPAR_TYPE_COUNT];
  int count = 0;
  KPAR_FOR_EACH_VIEW_TYPE(type) {
    names[count] = kpar_type_name(type);
    types[count++] = type;
  }
  return types[kpar_lua_choice(L, index, what, names)];
}

kpar_space *kpar_lua_space(lua_State *L, int index) {
  const char *name = lua_isnoneornil(L, index) ? NULL : kpar_lua_string(L, index, "space");
  kpar_error error;
  kpar_space *space = kpar_runtime_space(kpar_lua_runtime(L), name, &error);
  if (!space) kpar_lua_raise(L, &error);
  return space;
}

kpar_scalar kpar_lua_value(lua_State *L, int index, kpar_type type, const char *what) {
  kpar_scalar value = {0};
  if (type == KPAR_BOOL) {
    value.boolean = kpar_lua_boolean(L, index, what);
  } else if (kpar_type_is_complex(type)) {
    kpar_complex z;
    if (!kpar_lua_to_complex(L, index, &z))
      kpar_lua_fail(L, "%s must be a number or a kp.complex, not %s", what, kpar_lua_describe(L, index));
    value = kpar_value_from_complex(type, z);
  } else if (kpar_type_is_float(type)) {
    if (lua_type(L, index) != LUA_TNUMBER)
      kpar_lua_fail(L, "%s must be a number, not %s", what, kpar_lua_describe(L, index));
    value = kpar_value_from_float(type, lua_tonumber(L, index));
  } else if (lua_type(L, index) == LUA_TNUMBER && !lua_isinteger(L, index) &&
             isgreaterequal(lua_tonumber(L, index), 0x1p63)) {
    if (type != KPAR_U64 || lua_tonumber(L, index) >= 0x1p64)
      kpar_lua_fail(L, "%s must be an integer that fits %s, not %s", what, kpar_type_name(type),
                    kpar_lua_describe(L, index));
    value.u64 = (uint64_t)lua_tonumber(L, index); // whole, though beyond Lua's integers
  } else {
    int64_t integer = kpar_lua_integer(L, index, what);
    if (!kpar_type_holds(type, integer))
      kpar_lua_fail(L, "%s is %" PRId64 ", which does not fit %s", what, integer, kpar_type_name(type));
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow integer is the first bytes of a wide one");
    memcpy(&value, &integer, kpar_type_size(type));
  }
  return value;
}

void kpar_lua_push_element(lua_State *L, kpar_type type, const void *element) {
  if (kpar_type_is_float(type))
    lua_pushnumber(L, kpar_element_float(type, element));
  else if (kpar_type_is_complex(type))
    kpar_lua_push_complex(L, kpar_element_complex(type, element));
  else if (type == KPAR_BOOL)
    lua_pushboolean(L, kpar_element_integer(type, element) != 0);
  else
    lua_pushinteger(L, kpar_element_integer(type, element));
}

_Noreturn static void unknown_option(lua_State *L, int key, const char *what, const char *const *options) {
  const char *name = kpar_lua_describe(L, key);
  if (!options || !*options) kpar_lua_fail(L, "unknown option %s in %s, which takes none", name, what);
  kpar_lua_fail(L, "unknown option %s in %s (the options are %s)", name, what, push_names(L, options));
}

int kpar_lua_table(lua_State *L, int index, const char *what, const char *const *options) {
  if (!lua_istable(L, index)) kpar_lua_fail(L, "%s must be a table, not %s", what, kpar_lua_describe(L, index));
  index = lua_absindex(L, index);
  lua_Integer count = 0, last = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    lua_Integer position = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (position > 0) {
      count++;
      if (position > last) last = position;
    } else if (lua_type(L, -2) != LUA_TSTRING || find_name(options, lua_tostring(L, -2)) < 0) {
      unknown_option(L, -2, what, options);
    }
  }
  if (count == last && count <= INT_MAX) return (int)count;
  lua_Integer hole = 1;
  for (; lua_rawgeti(L, index, hole) != LUA_TNIL; lua_pop(L, 1)) hole++;
  kpar_lua_fail(L, "item %lld of %s is nil", hole, what);
}

bool kpar_lua_options(lua_State *L, int index, const char *what, const char *const *options) {
  if (lua_isnoneornil(L, index)) return false;
  if (kpar_lua_table(L, index, what, options) > 0)
    kpar_lua_fail(L, "%s takes named options only (%s)", what, push_names(L, options));
  return true;
}

bool kpar_lua_field(lua_State *L, int index, const char *name) {
  index = lua_absindex(L, index);
  lua_pushstring(L, name);
  if (lua_rawget(L, index) != LUA_TNIL) return true;
  lua_pop(L, 1);
  return false;
}
