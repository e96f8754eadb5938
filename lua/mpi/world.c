// Starting MPI or joining the host's, and ending the job so that no rank is left waiting.
#include "lua/mpi/core.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOST_KEY "kpar.mpi.communicator"
#define GRACE_SECONDS 1.0

// What is needed after the last Lua state has closed, when this module started MPI.
static struct {
  kpar_mpi_world world;
  MPI_Comm failures;
  pid_t process;
} job;

// A NaN wins, as it does in kernels.
static double join_reals(kpar_mpi_join join, double a, double b) {
  if (join == KPAR_MPI_SUM) return a + b;
  if (join == KPAR_MPI_PROD) return a * b;
  return isnan(a) || (join == KPAR_MPI_MIN ? a < b : a > b) ? a : b;
}

static int64_t join_integers(kpar_mpi_join join, int64_t a, int64_t b) {
  if (join == KPAR_MPI_SUM) return (int64_t)((uint64_t)a + (uint64_t)b);
  if (join == KPAR_MPI_PROD) return (int64_t)((uint64_t)a * (uint64_t)b);
  return (join == KPAR_MPI_MIN) == (a < b) ? a : b;
}

static void merge_ballots(void *from, void *into, int *count, MPI_Datatype *type) {
  (void)type;
  for (int n = 0; n < *count; n++) {
    const kpar_mpi_ballot *a = (kpar_mpi_ballot *)from + n;
    kpar_mpi_ballot *b = (kpar_mpi_ballot *)into + n;
    if (strcmp(a->min, b->min) < 0) memcpy(b->min, a->min, sizeof b->min);
    if (strcmp(a->max, b->max) > 0) memcpy(b->max, a->max, sizeof b->max);
    b->real = join_reals((kpar_mpi_join)b->join, a->real, b->real);
    b->integer = join_integers((kpar_mpi_join)b->join, a->integer, b->integer);
    b->is_real |= a->is_real;
  }
}

static void join_elements(kpar_mpi_join join, const void *from, void *into, int count, MPI_Datatype type) {
  for (int n = 0; n < count; n++) {
    if (type == MPI_FLOAT)
      ((float *)into)[n] = (float)join_reals(join, ((const float *)from)[n], ((float *)into)[n]);
    else
      ((double *)into)[n] = join_reals(join, ((const double *)from)[n], ((double *)into)[n]);
  }
}

static void real_min(void *from, void *into, int *count, MPI_Datatype *type) {
  join_elements(KPAR_MPI_MIN, from, into, *count, *type);
}

static void real_max(void *from, void *into, int *count, MPI_Datatype *type) {
  join_elements(KPAR_MPI_MAX, from, into, *count, *type);
}

// Open MPI's own sum of 8- and 16-bit integers saturates where it uses AVX.
static void narrow_sum(void *from, void *into, int *count, MPI_Datatype *type) {
  int length = *count;
  if (*type == MPI_INT8_T || *type == MPI_UINT8_T)
    for (int n = 0; n < length; n++) ((uint8_t *)into)[n] += ((const uint8_t *)from)[n];
  else
    for (int n = 0; n < length; n++) ((uint16_t *)into)[n] += ((const uint16_t *)from)[n];
}

int kpar_mpi_vote(const kpar_mpi_world *world, const char *call, kpar_mpi_ballot *ballot) {
  strncpy(ballot->min, call, sizeof ballot->min - 1);
  memcpy(ballot->max, ballot->min, sizeof ballot->max);
  return KPAR_MPI_ON(world->gpu,
                     MPI_Allreduce(MPI_IN_PLACE, ballot, 1, world->ballot, world->merge_ballots, world->comm));
}

static void create(lua_State *L, kpar_mpi_world *world, MPI_Comm ranks) {
  kpar_mpi_check(L, MPI_Comm_dup(ranks, &world->comm));
  MPI_Comm_set_errhandler(world->comm, MPI_ERRORS_RETURN);
  MPI_Comm_size(world->comm, &world->size);
  MPI_Type_contiguous(sizeof(kpar_mpi_ballot), MPI_BYTE, &world->ballot);
  MPI_Type_commit(&world->ballot);
  MPI_Op_create(merge_ballots, true, &world->merge_ballots);
  MPI_Op_create(real_min, true, &world->real_min);
  MPI_Op_create(real_max, true, &world->real_max);
  MPI_Op_create(narrow_sum, true, &world->narrow_sum);
}

static bool has_ended(void) {
  int ended;
  MPI_Finalized(&ended);
  return ended;
}

static int close_world(lua_State *L) {
  kpar_mpi_world *world = lua_touserdata(L, 1);
  if (world->is_hosted && !has_ended()) {
    MPI_Op_free(&world->merge_ballots);
    MPI_Op_free(&world->real_min);
    MPI_Op_free(&world->real_max);
    MPI_Op_free(&world->narrow_sum);
    MPI_Type_free(&world->ballot);
    MPI_Comm_free(&world->comm);
  }
  world->comm = MPI_COMM_NULL;
  return 0;
}

// A rank that is still making collective calls meets this one's ballot, and gets an error in place of a hang.
static void wait_for_others(void) {
  kpar_mpi_ballot ballot;
  do ballot = (kpar_mpi_ballot){0};
  while (kpar_mpi_vote(&job.world, "the script's end", &ballot) == MPI_SUCCESS && strcmp(ballot.min, ballot.max) != 0);
}

// Gives the others a moment to fail too, so that an abort does not cut off what they have to say.
static bool all_have_failed(void) {
  MPI_Request request;
  int done = false;
  MPI_Ibarrier(job.failures, &request);
  for (double start = MPI_Wtime(); !done && MPI_Wtime() - start < GRACE_SECONDS; usleep(1000))
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done;
}

// Only the exit status tells an uncaught error from a normal end: the stock interpreter closes its state after both.
static void end_job(int status, void *unused) {
  (void)unused;
  if (getpid() != job.process || has_ended()) return;
  fflush(NULL);
  if (status == 0)
    wait_for_others();
  else if (!all_have_failed())
    MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}

static void start_job(lua_State *L) {
  int granted;
  kpar_mpi_check(L, MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted));
  create(L, &job.world, MPI_COMM_WORLD);
  kpar_mpi_check(L, MPI_Comm_dup(MPI_COMM_WORLD, &job.failures));
  job.process = getpid();
  on_exit(end_job, NULL);
}

static MPI_Comm check_handed_over(lua_State *L, int index, bool started) {
  if (!lua_isinteger(L, index))
    kpar_extension_fail(L, "the registry's \"" HOST_KEY "\" must be a result of MPI_Comm_c2f");
  if (!started) kpar_extension_fail(L, "the host has handed over a communicator, but has not started MPI");
  MPI_Comm ranks = MPI_Comm_f2c((MPI_Fint)lua_tointeger(L, index));
  if (!ranks || ranks == MPI_COMM_NULL) kpar_extension_fail(L, "this process is not in the host's communicator");
  return ranks;
}

void kpar_mpi_open_world(lua_State *L) {
  kpar_mpi_world *world = memset(lua_newuserdatauv(L, sizeof *world, 0), 0, sizeof *world);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_world);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  if (has_ended()) kpar_extension_fail(L, "MPI has been finalised");
  int started;
  MPI_Initialized(&started);
  bool is_handed_over = lua_getfield(L, LUA_REGISTRYINDEX, HOST_KEY) != LUA_TNIL;
  if (is_handed_over || (started && !job.process)) {
    create(L, world, is_handed_over ? check_handed_over(L, -1, started) : MPI_COMM_WORLD);
    world->is_hosted = true;
  } else {
    if (!started) start_job(L);
    *world = job.world;
  }
  lua_pop(L, 1);
}

kpar_mpi_world *kpar_mpi_check_world(lua_State *L) {
  kpar_mpi_world *world = lua_touserdata(L, lua_upvalueindex(1));
  if (world->comm == MPI_COMM_NULL || has_ended()) kpar_extension_fail(L, "MPI has been finalised");
  return world;
}
