// Finds kpar's own modules beside the program, in a build folder or an installed tree, so that scripts need no path.
#include "lua/runner/runner.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static int load_module(lua_State *L) {
  static const char *const places[] = {".", KPAR_MODULES_FROM_PROGRAM};
  const char *name = lua_tostring(L, lua_upvalueindex(1));
  char folder[PATH_MAX] = "";
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = '\0';
  for (int p = 0; p < KPAR_COUNT(places); p++) {
    const char *path = lua_pushfstring(L, "%s/%s/kpar/%s.so", folder, places[p], name);
    if (access(path, F_OK) != 0) continue;
    const char *symbol = lua_pushfstring(L, "luaopen_kpar_%s", name);
    void *module = dlopen(path, RTLD_NOW);
    lua_CFunction open = module ? (lua_CFunction)dlsym(module, symbol) : NULL;
    if (!open) kpar_lua_fail(L, "cannot load kpar.%s: %s", name, dlerror());
    return open(L);
  }
  kpar_lua_fail(L, "this kparlua has no kpar.%s%s", name,
                strcmp(name, "mpi") == 0 ? ": install MPI (on Debian, libopenmpi-dev) and build it again" : "");
}

void kpar_runner_preload_modules(lua_State *L) {
  static const char *const names[] = {"mpi", "fft", "fftw", "cufft", "files", "npz", "hdf5"};
  for (int n = 0; n < KPAR_COUNT(names); n++) {
    lua_pushfstring(L, "kpar.%s", names[n]);
    lua_pushstring(L, names[n]);
    lua_pushcclosure(L, load_module, 1);
    lua_settable(L, -3);
  }
}
