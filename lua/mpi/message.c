// Messages between two ranks. Each is a transfer, a userdata that keeps its view alive.
#include "lua/binding/binding.h"
#include "lua/mpi/core.h"

#include <string.h>

#define TRANSFER "kpar.mpi.transfer"

typedef struct {
  MPI_Request request;
  kpar_mpi_buffer buffer;
  kpar_space *gpu; // that holds the buffer, or NULL
  bool receives;
} transfer;

// Open MPI and MPICH have this; others may not.
int MPIX_Query_cuda_support(void) __attribute__((weak));

// The GPU on which MPI can be given the view, or NULL. The simulator's memory is no GPU's.
static kpar_space *reachable_gpu(lua_State *L, int view) {
  kpar_array array;
  if (!MPIX_Query_cuda_support || !MPIX_Query_cuda_support() || kpar_get(L, view, KPAR_GET_IN_PLACE, &array) ||
      !array.space || strncmp(array.space, "cudasim", strlen("cudasim")) == 0)
    return NULL;
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  kpar_space *space = ((kpar_state *)lua_touserdata(L, -1))->runtime->spaces;
  lua_pop(L, 1);
  while (strcmp(space->name, array.space) != 0) space = space->next;
  return space;
}

static bool cancel(transfer *t) {
  int is_over;
  if (t->receives) MPI_Cancel(&t->request);
  MPI_Test(&t->request, &is_over, MPI_STATUS_IGNORE);
  if (!is_over) MPI_Request_free(&t->request);
  return is_over;
}

// An error or a closing Lua state drops a transfer in flight. Waiting could hang, and MPI may yet touch the memory, so
// a tensor that is never deleted keeps that.
static int abandon(lua_State *L) {
  transfer *t = lua_touserdata(L, 1);
  struct DLManagedTensor *keeper;
  int is_over = t->request == MPI_REQUEST_NULL;
  if (!is_over) MPI_Finalized(&is_over);
  if (is_over || (kpar_mpi_enter(t->gpu) && kpar_mpi_leave(t->gpu, cancel(t)))) return 0;
  lua_getiuservalue(L, 1, 1);
  kpar_get_dlpack(L, -1, KPAR_GET_IN_PLACE, &keeper);
  return 0;
}

static transfer *push_transfer(lua_State *L, bool receives) {
  transfer *t = lua_newuserdatauv(L, sizeof *t, 1);
  *t = (transfer){.request = MPI_REQUEST_NULL, .receives = receives};
  if (luaL_newmetatable(L, TRANSFER)) {
    lua_pushcfunction(L, abandon);
    lua_setfield(L, -2, "__gc");
  }
  lua_setmetatable(L, -2);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  t->gpu = reachable_gpu(L, 1);
  t->buffer = kpar_mpi_check_buffer(L, 1, (receives ? KPAR_GET_WRITE : 0) | (t->gpu ? KPAR_GET_IN_PLACE : 0));
  return t;
}

// start(view, rank, tag, receives). The rank -1 is any.
static int start(lua_State *L) {
  kpar_mpi_world *world = kpar_mpi_check_world(L);
  int rank = (int)luaL_checkinteger(L, 2), tag = (int)luaL_checkinteger(L, 3);
  transfer *t = push_transfer(L, lua_toboolean(L, 4));
  kpar_mpi_buffer b = t->buffer;
  if (t->gpu) world->gpu = t->gpu;
  if (rank < 0) rank = MPI_ANY_SOURCE;
  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): `finish` waits
  int result =
      KPAR_MPI_ON(world->gpu, t->receives ? MPI_Irecv(b.data, b.count, b.type, rank, tag, world->comm, &t->request)
                                          : MPI_Isend(b.data, b.count, b.type, rank, tag, world->comm, &t->request));
  kpar_mpi_check(L, result);
  return 1;
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
}

static void check_length(lua_State *L, const transfer *t, int result, const MPI_Status *status) {
  int kind, count = 0;
  MPI_Error_class(result, &kind);
  if (kind != MPI_ERR_TRUNCATE) {
    kpar_mpi_check(L, result);
    MPI_Get_count(status, t->buffer.type, &count);
    if (count == t->buffer.count) return;
  }
  kpar_extension_fail(L, "the message from rank %d is %s than the view of %d elements that receives it",
                      status->MPI_SOURCE, kind == MPI_ERR_TRUNCATE ? "longer" : "shorter", t->buffer.count);
}

// A transfer of the host's memory may still move others on.
static kpar_space *gpu_for(lua_State *L, const transfer *t) {
  const kpar_mpi_world *world = kpar_mpi_check_world(L);
  return t->gpu ? t->gpu : world->gpu;
}

// finish(transfer) waits, and returns the sender of what was received.
static int finish(lua_State *L) {
  transfer *t = luaL_checkudata(L, 1, TRANSFER);
  MPI_Status status = {0};
  kpar_space *gpu = gpu_for(L, t);
  // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): `start` began it
  int result = KPAR_MPI_ON(gpu, MPI_Wait(&t->request, &status));
  if (!t->receives) {
    kpar_mpi_check(L, result);
    return 0;
  }
  check_length(L, t, result, &status);
  lua_pushinteger(L, status.MPI_SOURCE);
  return 1;
}

static int is_ready(lua_State *L) {
  const transfer *t = luaL_checkudata(L, 1, TRANSFER);
  int ready = false;
  kpar_space *gpu = gpu_for(L, t);
  kpar_mpi_check(L, KPAR_MPI_ON(gpu, MPI_Request_get_status(t->request, &ready, MPI_STATUS_IGNORE)));
  lua_pushboolean(L, ready);
  return 1;
}

const luaL_Reg kpar_mpi_messages[] = {{"start", start}, {"finish", finish}, {"is_ready", is_ready}, {NULL, NULL}};
