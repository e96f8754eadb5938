// Finds kpar.mpi beside the program, in a build folder or an installed tree, so that scripts need no path for it.
#include "lua/runner/runner.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static int load_mpi(lua_State *L) {
  static const char *const places[] = {"kpar/mpi.so", KPAR_MODULES_FROM_PROGRAM "/kpar/mpi.so"};
  char folder[PATH_MAX] = "";
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0) *strrchr(folder, '/') = '\0';
  for (int p = 0; p < KPAR_COUNT(places); p++) {
    const char *path = lua_pushfstring(L, "%s/%s", folder, places[p]);
    if (access(path, F_OK) != 0) continue;
    void *module = dlopen(path, RTLD_NOW);
    lua_CFunction open = module ? (lua_CFunction)dlsym(module, "luaopen_kpar_mpi") : NULL;
    if (!open) kpar_lua_fail(L, "cannot load kpar.mpi: %s", dlerror());
    return open(L);
  }
  kpar_lua_fail(L, "this kparlua has no kpar.mpi: install MPI (on Debian, libopenmpi-dev) and build it again");
}

void kpar_runner_preload_mpi(lua_State *L) {
  lua_pushcfunction(L, load_mpi);
  lua_setfield(L, -2, "kpar.mpi");
}
