// The calls that all ranks make together.
#include "lua/mpi/core.h"

#include <string.h>

static const char *const joins[] = {"sum", "prod", "min", "max", NULL};

// agree(call [, join, number]) starts every collective call, and returns the joined number.
static int agree(lua_State *L) {
  kpar_mpi_ballot ballot = {.real = lua_tonumber(L, 3),
                            .integer = lua_tointeger(L, 3),
                            .is_real = !lua_isinteger(L, 3),
                            .join = luaL_checkoption(L, 2, "sum", joins)};
  kpar_mpi_check(L, kpar_mpi_vote(kpar_mpi_check_world(L), luaL_checkstring(L, 1), &ballot));
  if (strcmp(ballot.min, ballot.max) != 0)
    kpar_extension_fail(L, "the ranks disagree: one is at %s and another at %s", ballot.min, ballot.max);
  if (ballot.is_real)
    lua_pushnumber(L, ballot.real);
  else
    lua_pushinteger(L, ballot.integer);
  return 1;
}

// broadcast(view, root, receives)
static int broadcast(lua_State *L) {
  kpar_mpi_buffer buffer = kpar_mpi_check_buffer(L, 1, lua_toboolean(L, 3) ? KPAR_GET_WRITE : 0);
  int root = (int)luaL_checkinteger(L, 2);
  const kpar_mpi_world *world = kpar_mpi_check_world(L);
  kpar_mpi_check(L, KPAR_MPI_ON(world->gpu, MPI_Bcast(buffer.data, buffer.count, buffer.type, root, world->comm)));
  return 0;
}

// allreduce(view, join)
static int allreduce(lua_State *L) {
  const kpar_mpi_world *world = kpar_mpi_check_world(L);
  kpar_mpi_buffer buffer = kpar_mpi_check_buffer(L, 1, KPAR_GET_WRITE);
  bool is_real = buffer.type == MPI_FLOAT || buffer.type == MPI_DOUBLE;
  int bytes;
  MPI_Type_size(buffer.type, &bytes);
  MPI_Op operations[] = {bytes < 4 ? world->narrow_sum : MPI_SUM, MPI_PROD, is_real ? world->real_min : MPI_MIN,
                         is_real ? world->real_max : MPI_MAX};
  MPI_Op logical[] = {MPI_LOR, MPI_LAND, MPI_LAND, MPI_LOR};
  MPI_Op join = (buffer.type == MPI_C_BOOL ? logical : operations)[luaL_checkoption(L, 2, NULL, joins)];
  kpar_mpi_check(L, KPAR_MPI_ON(world->gpu, MPI_Allreduce(MPI_IN_PLACE, buffer.data, buffer.count, buffer.type, join,
                                                          world->comm)));
  return 0;
}

// allgather(part, whole), for parts of one size.
static int allgather(lua_State *L) {
  kpar_mpi_buffer part = kpar_mpi_check_buffer(L, 1, 0), whole = kpar_mpi_check_buffer(L, 2, KPAR_GET_WRITE);
  const kpar_mpi_world *world = kpar_mpi_check_world(L);
  kpar_mpi_check(L, KPAR_MPI_ON(world->gpu, MPI_Allgather(part.data, part.count, part.type, whole.data, part.count,
                                                          part.type, world->comm)));
  return 0;
}

// gather(part, whole, counts, starts [, root]). Without a root every rank receives.
static int gather(lua_State *L) {
  kpar_mpi_buffer part = kpar_mpi_check_buffer(L, 1, 0);
  void *whole = lua_toboolean(L, 2) ? kpar_mpi_check_buffer(L, 2, KPAR_GET_WRITE).data : NULL;
  const int *counts = kpar_mpi_check_buffer(L, 3, 0).data, *starts = kpar_mpi_check_buffer(L, 4, 0).data;
  const kpar_mpi_world *world = kpar_mpi_check_world(L);
  int root = (int)luaL_optinteger(L, 5, -1);
  if (root < 0)
    kpar_mpi_check(L, KPAR_MPI_ON(world->gpu, MPI_Allgatherv(part.data, part.count, part.type, whole, counts, starts,
                                                             part.type, world->comm)));
  else
    kpar_mpi_check(L, KPAR_MPI_ON(world->gpu, MPI_Gatherv(part.data, part.count, part.type, whole, counts, starts,
                                                          part.type, root, world->comm)));
  return 0;
}

const luaL_Reg kpar_mpi_collectives[] = {{"agree", agree},         {"broadcast", broadcast}, {"allreduce", allreduce},
                                         {"allgather", allgather}, {"gather", gather},       {NULL, NULL}};
