// Calls the user's Lua code, so that errors carry a traceback and Ctrl-C stops it.
#include "core/device/guard.h"
#include "lua/runner/runner.h"

#include <signal.h>
#include <unistd.h>

// What the signal handler stops.
static lua_State *running_state;
static kpar_runtime *running_runtime;
static kpar_stop running_manner;
static volatile sig_atomic_t is_unwinding; // past every pcall

kpar_runtime *kpar_runner_runtime(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  const kpar_state *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state->runtime;
}

void kpar_runner_define_kp(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_getfield(L, -1, "kpar");
  lua_setglobal(L, "kp");
  lua_pop(L, 1);
}

static void stop(lua_State *L, lua_Debug *where) {
  (void)where;
  bool goes_on = is_unwinding;
  if (!goes_on && !running_runtime->interrupted) return;
  running_runtime->interrupted = goes_on;
  lua_sethook(L, goes_on ? stop : NULL, LUA_MASKCOUNT, 1);
  lua_pushliteral(L, "interrupted");
  lua_error(L);
}

void kpar_runner_watch(lua_State *coroutine) { lua_sethook(coroutine, stop, LUA_MASKCOUNT, 1000); }

static void interrupt(int number) {
  static const char notice[] = "\nwaiting for the iterations that have begun; Ctrl-\\ kills kparlua\n";
  (void)number;
  is_unwinding = running_manner == KPAR_STOP_ALL;
  if (running_runtime->interrupted) (void)!write(STDERR_FILENO, notice, sizeof notice - 1);
  kpar_interrupt_runtime(running_runtime);
  lua_sethook(running_state, stop, LUA_MASKCOUNT, 1); // Lua allows this one call in a signal handler
}

static int add_traceback(lua_State *L) {
  const char *message = lua_tostring(L, 1);
  if (!message && luaL_callmeta(L, 1, "__tostring") && lua_isstring(L, -1)) return 1;
  if (!message) message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
  luaL_traceback(L, L, message, 1);
  return 1;
}

int kpar_runner_pcall(lua_State *L, int arguments, kpar_stop manner) {
  int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, add_traceback);
  lua_insert(L, handler);
  running_state = L;
  running_runtime = kpar_runner_runtime(L);
  running_manner = manner;
  // A second Ctrl-C kills a script that is stuck. In the REPL that would let impatience lose the user's work.
  struct sigaction action = {.sa_handler = interrupt, .sa_flags = manner == KPAR_STOP_ONCE ? SA_RESETHAND : 0}, before;
  sigaction(SIGINT, &action, &before);
  int status = lua_pcall(L, arguments, 1, handler);
  sigaction(SIGINT, &before, NULL);
  running_runtime->interrupted = false;
  is_unwinding = false;
  if (lua_gethook(L) == stop) lua_sethook(L, NULL, 0, 0);
  lua_remove(L, handler);
  return status;
}

void kpar_runner_call(lua_State *L, int arguments) {
  if (kpar_runner_pcall(L, arguments, KPAR_STOP_ONCE) != LUA_OK) lua_error(L);
}

void kpar_runner_run(lua_State *L, int load_status) {
  if (load_status != LUA_OK) lua_error(L);
  kpar_runner_call(L, 0);
  lua_pop(L, 1);
}
