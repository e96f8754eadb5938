// Preloaded, this makes MPI claim to be CUDA-aware. Such an MPI calls the driver, wherever it moves a message on, in
// the thread's current context. So while a message is in flight these calls fail unless the mock driver's is current.
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

static int in_flight;

static bool lacks_context(void) {
  typedef int query(size_t *, size_t *);
  query *needs_context = (query *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemGetInfo_v2");
  size_t available, total;
  return in_flight && needs_context(&available, &total) != 0;
}

int MPIX_Query_cuda_support(void) { return puts("MPI is CUDA-aware") >= 0; }

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
  in_flight++;
  return lacks_context() ? MPI_ERR_INTERN : PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request) {
  in_flight++;
  return lacks_context() ? MPI_ERR_INTERN : PMPI_Irecv(data, count, type, from, tag, comm, request);
}

int MPI_Request_get_status(MPI_Request request, int *ready, MPI_Status *status) {
  return lacks_context() ? MPI_ERR_INTERN : PMPI_Request_get_status(request, ready, status);
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op join, MPI_Comm comm) {
  return lacks_context() ? MPI_ERR_INTERN : PMPI_Allreduce(from, to, count, type, join, comm);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  if (lacks_context()) return MPI_ERR_INTERN;
  in_flight--;
  return PMPI_Wait(request, status);
}
