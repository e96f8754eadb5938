// Stands in for cuFFT, with FFTW, on the simulated GPU's memory. It keeps to cuFFT's limits, and like it spoils the
// input of a transform to real values.
#include <fftw3.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { C2C = 0x29, R2C = 0x2a, C2R = 0x2c, Z2Z = 0x69, D2Z = 0x6a, Z2D = 0x6c };
enum { SUCCESS, INVALID_PLAN, ALLOC_FAILED, INVALID_VALUE = 4, MAX_PLANS = 1000, TOO_LONG = 1009 };

static struct plan { int type, rank, n[3], batch, whole, half; } plans[MAX_PLANS];
static void *streams[MAX_PLANS];
static int created, destroyed;

__attribute__((destructor)) static void report(void) { printf("cuFFT: %d plans left\n", created - destroyed); }

int cufftCreate(int *handle) {
  if (created == MAX_PLANS) return ALLOC_FAILED;
  *handle = created++;
  return SUCCESS;
}

int cufftSetStream(int handle, void *stream) {
  streams[handle] = stream;
  return SUCCESS;
}

int cufftDestroy(int handle) {
  plans[handle].type = 0;
  destroyed++;
  return SUCCESS;
}

int cufftMakePlanMany64(int handle, int rank, const long long *n, const long long *inembed, long long istride,
                        long long idist, const long long *onembed, long long ostride, long long odist, int type,
                        long long batch, size_t *workspace) {
  (void)istride, (void)idist, (void)ostride, (void)odist; // ignored without an embedding
  if (rank < 1 || rank > 3 || inembed || onembed || batch < 1) return INVALID_VALUE;
  if (n[0] == TOO_LONG) return ALLOC_FAILED;
  struct plan *p = &plans[handle];
  *p = (struct plan){.type = type, .rank = rank, .batch = (int)batch, .whole = 1};
  for (int d = 0; d < rank; d++) p->whole *= p->n[d] = (int)n[d];
  p->half = p->whole / p->n[rank - 1] * (p->n[rank - 1] / 2 + 1);
  *workspace = 0;
  return SUCCESS;
}

#define EXECUTE(X, kind, planner, from, to, ...)                                                                       \
  const struct plan *p = &plans[handle];                                                                               \
  if (streams[handle]) printf("cuFFT: in the stream %p\n", streams[handle]);                                           \
  if (p->type != (kind)) return INVALID_PLAN;                                                                          \
  if ((uintptr_t)in % sizeof(X##_complex) || (uintptr_t)out % sizeof(X##_complex)) return INVALID_VALUE;               \
  X##_plan plan = X##_##planner(p->rank, p->n, p->batch, in, NULL, 1, p->from, out, NULL, 1, p->to, __VA_ARGS__);      \
  X##_execute(plan);                                                                                                   \
  X##_destroy_plan(plan);                                                                                              \
  if ((kind) == C2R || (kind) == Z2D) memset(in, 0xff, sizeof(X##_complex) * p->half * p->batch);                      \
  return SUCCESS

int cufftExecC2C(int handle, void *in, void *out, int sign) {
  EXECUTE(fftwf, C2C, plan_many_dft, whole, whole, sign, FFTW_ESTIMATE);
}
int cufftExecZ2Z(int handle, void *in, void *out, int sign) {
  EXECUTE(fftw, Z2Z, plan_many_dft, whole, whole, sign, FFTW_ESTIMATE);
}
int cufftExecR2C(int handle, void *in, void *out) {
  EXECUTE(fftwf, R2C, plan_many_dft_r2c, whole, half, FFTW_ESTIMATE);
}
int cufftExecD2Z(int handle, void *in, void *out) { EXECUTE(fftw, D2Z, plan_many_dft_r2c, whole, half, FFTW_ESTIMATE); }
int cufftExecC2R(int handle, void *in, void *out) {
  EXECUTE(fftwf, C2R, plan_many_dft_c2r, half, whole, FFTW_ESTIMATE);
}
int cufftExecZ2D(int handle, void *in, void *out) { EXECUTE(fftw, Z2D, plan_many_dft_c2r, half, whole, FFTW_ESTIMATE); }
