// The `kparlua` program: the stock interpreter's behaviour, with the module built in.
#include "core/jit/pack.h"
#include "lua/include/kpar.h"
#include "lua/runner/runner.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void report(const char *message) {
  fflush(stdout);
  fprintf(stderr, "kparlua: %s\n", message);
}

static bool finish_pack(kpar_runtime *runtime, kpar_error *error) {
  const char *pack = runtime->settings[KPAR_SETTING_PACK_INTO];
  if (pack && runtime->must_pack_for_gpu && !runtime->has_packed_for_gpu)
    return kpar_fail(error,
                     "the pack %s got no code for %s, since no kernel was compiled for a GPU: add --space cudasim "
                     "or --space cuda, without --check",
                     pack, runtime->settings[KPAR_SETTING_GPU_ARCHS]);
  return kpar_pack_upgrade(runtime, error);
}

// The end of every run. Waits for the launches, since one of them may yet fail.
static bool finish(kpar_runtime *runtime, bool succeeded) {
  kpar_error error;
  if (!runtime) return true;
  bool fenced = kpar_runtime_fence(runtime, &error);
  if (!fenced) report(error.message);
  bool ended = kpar_runner_end_profile(runtime, &error);
  if (!ended) report(error.message);
  bool packed = !succeeded || !fenced || finish_pack(runtime, &error);
  if (!packed) report(error.message);
  return fenced && ended && packed;
}

// Stands in for os.exit, which is its upvalue.
static int finish_and_exit(lua_State *L) {
  lua_settop(L, 2);
  bool success = lua_isboolean(L, 1) ? lua_toboolean(L, 1) : luaL_optinteger(L, 1, 0) == 0;
  if (!finish(kpar_runner_runtime(L), success) && success) {
    lua_pushboolean(L, false);
    lua_replace(L, 1);
  }
  return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static void open_module(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_kpar);
  lua_setfield(L, -2, "kpar");
  kpar_runner_preload_modules(L);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_pop(L, 2);
}

static void open_libraries(lua_State *L) {
  luaL_openlibs(L);
  lua_getglobal(L, "os");
  lua_getfield(L, -1, "exit");
  lua_pushcclosure(L, finish_and_exit, 1);
  lua_setfield(L, -2, "exit");
  lua_pop(L, 1);
}

static void define_arg(lua_State *L, const kpar_runner *runner) {
  int zero = runner->arguments[runner->script] ? runner->script : 0;
  lua_newtable(L);
  for (int w = 0; runner->arguments[w]; w++) {
    lua_pushstring(L, runner->arguments[w]);
    lua_rawseti(L, -2, w - zero);
  }
  lua_setglobal(L, "arg");
}

static void run_init(lua_State *L) {
  bool ignored = lua_getfield(L, LUA_REGISTRYINDEX, "LUA_NOENV") != LUA_TNIL;
  lua_pop(L, 1);
  const char *chunk_name = getenv("LUA_INIT" LUA_VERSUFFIX) ? "=LUA_INIT" LUA_VERSUFFIX : "=LUA_INIT";
  const char *init = getenv(chunk_name + 1);
  if (ignored || !init) return;
  kpar_runner_run(L, *init == '@' ? luaL_loadfile(L, init + 1) : luaL_loadbuffer(L, init, strlen(init), chunk_name));
}

static bool is_stdin(char **name) { return strcmp(name[0], "-") == 0 && strcmp(name[-1], "--") != 0; }

static void run_script(lua_State *L, char **name) {
  if (luaL_loadfile(L, is_stdin(name) ? NULL : *name) != LUA_OK) lua_error(L);
  if (lua_getglobal(L, "arg") != LUA_TTABLE) kpar_lua_fail(L, "'arg' is not a table");
  int arg = lua_gettop(L), count = (int)luaL_len(L, arg);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments to the script");
  for (int a = 1; a <= count; a++) lua_rawgeti(L, arg, a);
  lua_remove(L, arg);
  kpar_runner_call(L, count);
}

static int run(lua_State *L) {
  kpar_runner *runner = lua_touserdata(L, 1);
  open_module(L);
  runner->runtime = kpar_runner_runtime(L);
  kpar_runner_explain_crashes(runner->runtime);
  kpar_runner_options(L, runner, KPAR_OPTION_SETTING);
  kpar_error error;
  if (runner->names_space && !kpar_runtime_space(runner->runtime, NULL, &error)) kpar_lua_raise(L, &error);
  open_libraries(L);
  define_arg(L, runner);
  if (runner->arguments[runner->script] && !is_stdin(runner->arguments + runner->script))
    kpar_runner_search_beside(L, runner->arguments[runner->script]);
  run_init(L);
  kpar_runner_options(L, runner, KPAR_OPTION_ACTION);
  bool has_script = runner->arguments[runner->script], reads_input = !has_script && !runner->has_work;
  if (has_script) run_script(L, runner->arguments + runner->script);
  if (runner->interactive || (reads_input && isatty(STDIN_FILENO))) {
    kpar_runner_print_version();
    kpar_runner_interact(L);
  } else if (reads_input) {
    kpar_runner_run(L, luaL_loadfile(L, NULL));
  }
  return 0;
}

int main(int argc, char **argv) {
  (void)argc;
  lua_State *L = luaL_newstate();
  if (!L) {
    report("out of memory");
    return EXIT_FAILURE;
  }
  kpar_runner runner = {.arguments = argv};
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, &runner);
  bool ran = lua_pcall(L, 1, 0, 0) == LUA_OK;
  if (!ran) report(lua_tostring(L, -1));
  bool finished = finish(runner.runtime, ran);
  kpar_runner_explain_crashes(NULL);
  lua_close(L);
  return ran && finished ? EXIT_SUCCESS : EXIT_FAILURE;
}
