// usage: fault_host KIND SCRIPT [ARGUMENTS]
// Runs a job in a new Lua state for every N: with the Nth call of one kind failing, and then with all from the Nth on.
// The script returns the job, which opens the module; a function that judges how it ended and tries again; and whether
// the cache is warm. With KPAR_TEST_FAULT_STEP, only every so many N are tried.
#include "lua/include/kpar.h"
#include "spec/support/faults/faults.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <limits.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static int word_count;
static char **words;

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
  (void)unused;
  if (size == 0) {
    free(block);
    return NULL;
  }
  if ((!block || size > old_size) && fault_strikes(FAULT_LUA, "lua_Alloc")) return NULL;
  fault_kind kind = faults.kind;
  faults.kind = FAULT_NONE;
  block = realloc(block, size);
  faults.kind = kind;
  return block;
}

static void require(bool holds, const char *complaint) {
  if (holds) return;
  printf("with calls %ld to %ld failing (%s): %s\n", faults.first, faults.last, faults.failed ? faults.failed : "none",
         complaint);
  exit(EXIT_FAILURE);
}

static void call(lua_State *L, int arguments, int results) {
  if (lua_pcall(L, arguments, results, 0) != LUA_OK) require(false, lua_tostring(L, -1));
}

static int set_stream(lua_State *L) {
  const char *problem = kpar_set_stream(L, lua_tostring(L, 1), (void *)(intptr_t)lua_tointeger(L, 2));
  return problem ? luaL_error(L, "%s", problem) : 0;
}

static lua_State *load_script(void) {
  lua_State *L = lua_newstate(allocate, NULL);
  luaL_openlibs(L);
  lua_register(L, "set_stream", set_stream);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_kpar);
  lua_setfield(L, -2, "kpar");
  lua_pop(L, 1);
  require(luaL_loadfile(L, words[2]) == LUA_OK, "the script does not load");
  for (int w = 3; w < word_count; w++) lua_pushstring(L, words[w]);
  call(L, word_count - 3, 3);
  faults.spares_compiler = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return L;
}

static int count_files(void) {
  int count = 0;
  for (int file = 0; file < 64; file++) count += fcntl(file, F_GETFD) >= 0;
  return count;
}

// Returns whether the job raised an error.
static bool try_job(fault_kind kind, long first, long last) {
  int files = count_files();
  faults = (struct faults){.kind = FAULT_NONE, .first = first, .last = last};
  lua_State *L = load_script();
  lua_pushvalue(L, 1);
  faults.kind = kind;
  bool raised = lua_pcall(L, 0, 1, 0) != LUA_OK;
  faults.kind = FAULT_NONE;
  if (raised) require(faults.failed, lua_tostring(L, -1));
  lua_pushboolean(L, raised);
  call(L, 2, 0);
  lua_close(L);
  require(faults.held == 0 || faults.lost_context, "memory or a handle is left");
  require(count_files() == files, "a file is left open");
  require(waitpid(-1, NULL, WNOHANG) < 0, "a child process is left");
  return raised;
}

int main(int argc, char **argv) {
  static const char *const kinds[] = {"lua", "memory", "file", "process", "driver"};
  word_count = argc;
  words = argv;
  fault_kind kind = FAULT_LUA;
  while (kind < FAULT_NONE && (argc < 3 || strcmp(argv[1], kinds[kind]) != 0)) kind++;
  require(kind != FAULT_NONE, "usage: fault_host lua|memory|file|process|driver SCRIPT [ARGUMENTS]");
  fault_wrap_driver();
  try_job(kind, LONG_MAX, LONG_MAX); // fills the cache
  const char *setting = getenv("KPAR_TEST_FAULT_STEP");
  long step = setting ? strtol(setting, NULL, 10) : 1, tries = 0, errors = 0;
  require(step > 0, "KPAR_TEST_FAULT_STEP must be positive");
  do {
    long n = 1 + step * tries++;
    errors += try_job(kind, n, n + (kind == FAULT_LUA)); // Lua collects, and tries once more
    errors += try_job(kind, n, LONG_MAX);
  } while (faults.failed);
  printf("%ld calls, %ld errors\n", tries - 1, errors);
  return 0;
}
