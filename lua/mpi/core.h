// The C half of kpar.mpi, which moves packed views. The Lua half checks arguments, packs and decomposes. Every function
// registered here has the Lua state's kpar_mpi_world as its first upvalue.
#pragma once

#include "core/device/backend.h"
#include "lua/extension/extension.h"

#include <lauxlib.h>
#include <lua.h>
#include <mpi.h>
#include <stdbool.h>

typedef enum { KPAR_MPI_SUM, KPAR_MPI_PROD, KPAR_MPI_MIN, KPAR_MPI_MAX } kpar_mpi_join;

// What a rank brings to the start of a collective call. Joining them shows whether the ranks make the same call, and
// reduces a number on the way.
typedef struct {
  char min[64], max[64]; // the calls, first and last in alphabetical order
  double real;
  int64_t integer;
  int32_t is_real, join;
} kpar_mpi_ballot;

typedef struct {
  MPI_Comm comm; // private, so that no message can meet one of the host's
  MPI_Datatype ballot;
  MPI_Op merge_ballots, real_min, real_max, narrow_sum;
  int size;
  bool is_hosted;  // the host started MPI, and so these go with the Lua state and not with the process
  kpar_space *gpu; // whose memory MPI was last given, or NULL
} kpar_mpi_world;

// Pushes the world, starting MPI unless the host has.
void kpar_mpi_open_world(lua_State *L);
// The world of a registered function, while MPI runs.
kpar_mpi_world *kpar_mpi_check_world(lua_State *L);
int kpar_mpi_vote(const kpar_mpi_world *world, const char *call, kpar_mpi_ballot *ballot);

// A CUDA-aware MPI uses the thread's current context, in any call that may move a message on. `gpu` may be NULL.
#define KPAR_MPI_ON(gpu, call) (kpar_mpi_enter(gpu) ? kpar_mpi_leave(gpu, call) : MPI_ERR_OTHER)

static inline bool kpar_mpi_enter(kpar_space *gpu) {
  kpar_error ignored;
  return !gpu || gpu->backend->enter(gpu, &ignored);
}

static inline int kpar_mpi_leave(kpar_space *gpu, int result) {
  if (gpu) gpu->backend->leave(gpu);
  return result;
}

// Raises an error at the script's line, unless the result is MPI_SUCCESS.
void kpar_mpi_check(lua_State *L, int result);

typedef struct {
  void *data;
  int count;
  MPI_Datatype type;
} kpar_mpi_buffer;

// The memory of a packed view. The flags are kpar_get's.
kpar_mpi_buffer kpar_mpi_check_buffer(lua_State *L, int index, int flags);

extern const luaL_Reg kpar_mpi_collectives[], kpar_mpi_messages[], kpar_mpi_node[];
