// Starts the REPL, which is written in Lua, and gives it what Lua cannot do.
#include "lua/nest/nest.h"
#include "lua/runner/runner.h"

#include <signal.h>
#include <string.h>

extern const char kpar_runner_api[], kpar_runner_complete[], kpar_runner_locals[], kpar_runner_manual[],
    kpar_runner_repl[], kpar_runner_show[];

// call(action) returns nothing, or an error's message.
static int call(lua_State *L) { return kpar_runner_pcall(L, 0, KPAR_STOP_ALL) == LUA_OK ? 0 : 1; }

static int watch(lua_State *L) {
  kpar_runner_watch(L);
  return 0;
}

// swap_check([level]) sets how launches are checked, by default not at all, and returns the level before.
static int swap_check(lua_State *L) {
  kpar_runtime *runtime = kpar_runner_runtime(L);
  kpar_check before = runtime->check;
  runtime->check = (kpar_check)luaL_optinteger(L, 1, KPAR_CHECK_NONE);
  lua_pushinteger(L, before);
  return 1;
}

// Pushes what an embedded file returns. It sees a copy of the globals, so that a user's `type = 1` cannot break it.
static void load_part(lua_State *L, const char *source) {
  if (luaL_loadbuffer(L, source, strlen(source), "=(repl)") != LUA_OK) lua_error(L);
  lua_newtable(L);
  lua_pushglobaltable(L);
  for (lua_pushnil(L); lua_next(L, -2); lua_rawset(L, -5)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
  lua_pop(L, 1);
  lua_setupvalue(L, -2, 1);
  lua_call(L, 0, 1);
}

static void push_host(lua_State *L) {
  static const luaL_Reg functions[] = {{"call", call}, {"watch", watch}, {"swap_check", swap_check}, {NULL, NULL}};
  luaL_newlib(L, functions);
  kpar_runner_open_editor(L);
  lua_pushstring(L, kpar_runner_api);
  lua_setfield(L, -2, "api");
  kpar_lua_push_chunks(L);
  lua_setfield(L, -2, "chunks");
  load_part(L, kpar_runner_complete);
  lua_setfield(L, -2, "complete");
  load_part(L, kpar_runner_locals);
  lua_setfield(L, -2, "locals");
  load_part(L, kpar_runner_manual);
  lua_setfield(L, -2, "read_manual");
  load_part(L, kpar_runner_show);
  lua_setfield(L, -2, "show");
}

// Unlike SIG_IGN it makes the line editor's read return.
static void wake(int number) { (void)number; }

void kpar_runner_interact(lua_State *L) {
  kpar_runtime *runtime = kpar_runner_runtime(L);
  if (runtime->check == KPAR_CHECK_NONE) runtime->check = KPAR_CHECK_BOUNDS;
  kpar_runner_define_kp(L);
  struct sigaction at_prompt = {.sa_handler = wake}, before;
  sigaction(SIGINT, &at_prompt, &before);
  load_part(L, kpar_runner_repl);
  push_host(L);
  lua_call(L, 1, 0);
  sigaction(SIGINT, &before, NULL);
}
