// Reducers in Lua. The type of a variable stays a name until a launch, whose arguments may define it.
#include "lua/nest/nest.h"

#include <string.h>

typedef struct {
  kpar_reducer reducer;
  kpar_field fields[];
} reducer_object;

static const struct {
  const char *what, *type;
} builtins[KPAR_JOIN_CUSTOM] = {[KPAR_JOIN_SUM] = {"kp.sum", "f64"},       [KPAR_JOIN_PROD] = {"kp.prod", "f64"},
                                [KPAR_JOIN_MIN] = {"kp.min", "f64"},       [KPAR_JOIN_MAX] = {"kp.max", "f64"},
                                [KPAR_JOIN_LAND] = {"kp.land", "bool"},    [KPAR_JOIN_LOR] = {"kp.lor", "bool"},
                                [KPAR_JOIN_BAND] = {"kp.band", "u64"},     [KPAR_JOIN_BOR] = {"kp.bor", "u64"},
                                [KPAR_JOIN_MINLOC] = {"kp.minloc", "f64"}, [KPAR_JOIN_MAXLOC] = {"kp.maxloc", "f64"}};

static int finish(lua_State *L, const kpar_reducer *reducer, int base) {
  for (int f = 0; f < reducer->field_count; f++)
    for (int earlier = 0; earlier < f; earlier++)
      if (strcmp(reducer->fields[f].name, reducer->fields[earlier].name) == 0)
        kpar_lua_fail(L, "the reducer declares '%s' twice", reducer->fields[f].name);
  size_t bytes = (size_t)reducer->field_count * sizeof(kpar_field);
  reducer_object *object = kpar_lua_keep(L, KPAR_CLASS_REDUCER, sizeof *object + bytes, base);
  object->reducer = *reducer;
  object->reducer.fields = memcpy(object->fields, reducer->fields, bytes);
  return 1;
}

static int builtin(lua_State *L) {
  kpar_join join = (kpar_join)lua_tointeger(L, lua_upvalueindex(2));
  int base = kpar_lua_begin(L, 3, builtins[join].what);
  bool locates = join == KPAR_JOIN_MINLOC || join == KPAR_JOIN_MAXLOC;
  kpar_field fields[2] = {{.name = kpar_lua_name(L, 1, "a reducer's name"), .type = builtins[join].type}};
  kpar_reducer reducer = {.join = join, .site = kpar_lua_site(L), .field_count = 1 + locates, .fields = fields};
  if (locates) fields[1] = (kpar_field){.name = kpar_lua_name(L, 2, "the name of the location"), .type = "i64"};
  if (!lua_isnil(L, 2 + locates)) fields[0].type = kpar_lua_text(L, 2 + locates, "a reducer's type");
  if (!locates && !lua_isnil(L, 3)) reducer.length = kpar_lua_whole_expression(L, 3, "a reducer's length");
  return finish(L, &reducer, base);
}

static kpar_field read_field(lua_State *L, int position) {
  lua_rawgeti(L, 1, position);
  int table = lua_gettop(L);
  if (!lua_istable(L, table) || kpar_lua_table(L, table, "a reducer's variable", NULL) != 3)
    kpar_lua_fail(L, "variable %d of kp.reducer must be { name, type, identity }", position);
  kpar_field field = {.name = kpar_lua_read_item(L, table, 1, kpar_lua_name, "a variable's name")};
  field.type = kpar_lua_read_item(L, table, 2, kpar_lua_text, "a variable's type");
  field.identity = kpar_lua_read_item(L, table, 3, kpar_lua_expression, "a variable's identity");
  if (strcmp(field.name, "other") == 0) kpar_lua_fail(L, "'other' names what a reducer joins in; choose another name");
  lua_remove(L, table);
  return field;
}

static int custom(lua_State *L) {
  int base = kpar_lua_begin(L, 1, "kp.reducer");
  int count = kpar_lua_table(L, 1, "kp.reducer", (const char *[]){"join", NULL});
  if (count < 1 || count > KPAR_MAX_FIELDS)
    kpar_lua_fail(L, "kp.reducer needs 1 to %d variables, not %d", KPAR_MAX_FIELDS, count);
  kpar_field fields[KPAR_MAX_FIELDS];
  kpar_reducer reducer = {.join = KPAR_JOIN_CUSTOM, .site = kpar_lua_site(L), .field_count = count, .fields = fields};
  for (int f = 0; f < count; f++) fields[f] = read_field(L, f + 1);
  reducer.code = kpar_lua_read_option(L, 1, "join", kpar_lua_text);
  if (!reducer.code) kpar_lua_fail(L, "kp.reducer needs 'join': C that folds other.NAME into each variable");
  return finish(L, &reducer, base);
}

static int to_string(lua_State *L) {
  const kpar_reducer *reducer = kpar_lua_check(L, 1, KPAR_CLASS_REDUCER);
  const char *what = reducer->join == KPAR_JOIN_CUSTOM ? "kp.reducer" : builtins[reducer->join].what;
  lua_pushfstring(L, "%s of %s", what, reducer->fields[0].name);
  return 1;
}

void kpar_lua_open_reducers(lua_State *L) {
  kpar_lua_define(L, KPAR_CLASS_REDUCER, (const luaL_Reg[]){{"__tostring", to_string}, {NULL, NULL}}, NULL);
  kpar_lua_register(L, (const luaL_Reg[]){{"reducer", custom}, {NULL, NULL}});
  for (int join = 0; join < KPAR_JOIN_CUSTOM; join++)
    kpar_lua_register_numbered(L, builtins[join].what + strlen("kp."), builtin, join);
}
