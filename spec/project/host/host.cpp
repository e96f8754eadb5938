// Runs its argument as a script. Lua's headers are included as C++, as they are by a program that compiles Lua so.
#include <kpar.h>
#include <lauxlib.h>
#include <lualib.h>

namespace {
int live_guards;

struct Guard {
  Guard() { live_guards++; }
  ~Guard() { live_guards--; }
};

// guarded(f) calls f. Only an exception, and no longjmp, destroys the guard when f fails.
int guarded(lua_State *L) {
  const Guard guard;
  lua_call(L, 0, 0);
  return 0;
}
} // namespace

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  luaL_requiref(L, "kpar", luaopen_kpar, 0);
  lua_setglobal(L, "kp");
  lua_register(L, "guarded", guarded);
  const bool failed = luaL_dofile(L, argv[1]);
  if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed || live_guards != 0 ? 1 : 0;
}
