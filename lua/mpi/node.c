// What a rank shares with the others on its machine, and what the user has left for it to choose.
#include "lua/binding/binding.h"
#include "lua/mpi/core.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

// A core that k ranks may run on counts for 1/k, so a rank that was bound to cores of its own keeps them all.
static double share_of_cores(MPI_Comm node) {
  cpu_set_t mine;
  int users[CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof mine, &mine) != 0) memset(&mine, 0xff, sizeof mine);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) users[cpu] = CPU_ISSET(cpu, &mine) != 0;
  MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  double cores = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &mine)) cores += 1.0 / users[cpu];
  return cores / CPU_COUNT(&mine);
}

// Asks the driver, since opening the space would put a context for every rank on the first GPU.
static int count_gpus(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return 0;
  int (*start)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
  int (*ask)(int *) = (int (*)(int *))dlsym(driver, "cuDeviceGetCount");
  int count = 0;
  return start && ask && start(0) == 0 && ask(&count) == 0 ? count : 0;
}

static bool wants_any_gpu(const kpar_runtime *runtime) {
  const char *name = runtime->settings[KPAR_SETTING_SPACE];
  if (name && strcmp(name, "cuda") != 0 && strcmp(name, "gpu") != 0) return false;
  return !runtime->current || strcmp(runtime->current->name, "cuda") == 0;
}

// Returns the rank's share of its threads and the number of its GPU, each false if the user has chosen.
static int place(lua_State *L) {
  MPI_Comm node;
  int rank;
  kpar_mpi_check(L, MPI_Comm_split_type(kpar_mpi_check_world(L)->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  MPI_Comm_rank(node, &rank);
  double share = share_of_cores(node);
  MPI_Comm_free(&node);
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  const kpar_runtime *runtime = ((kpar_state *)lua_touserdata(L, -1))->runtime;
  if (!runtime->is_locked && runtime->threads == 0 && !getenv("OMP_NUM_THREADS"))
    lua_pushnumber(L, share);
  else
    lua_pushboolean(L, false);
  int gpus = !runtime->is_locked && wants_any_gpu(runtime) ? count_gpus() : 0;
  if (gpus > 1)
    lua_pushinteger(L, rank % gpus);
  else
    lua_pushboolean(L, false);
  return 2;
}

const luaL_Reg kpar_mpi_node[] = {{"place", place}, {NULL, NULL}};
