// The engine of the CPU spaces and of cudasim.
#include "lua/fft/engine.h"

#include <fftw3.h>
#include <omp.h>
#include <pthread.h>

// A plan is divided among threads by its size alone, so that the bits do not depend on how many there are.
enum { PIECE_ELEMENTS = 1 << 15, MAX_PIECES = 32 };

typedef struct {
  kpar_fft_plan shared;
  void *plan;
} cpu_plan;

typedef struct {
  fftw_iodim64 along[KPAR_MAX_RANK], across[KPAR_MAX_RANK];
  int across_count, pieces;
} layout;

static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER; // of all FFTW's calls, only those that execute need none

static layout lay_out(const kpar_fft_plan *plan) {
  fftw_iodim64 all[KPAR_MAX_RANK];
  int64_t input = 1, output = 1;
  for (int d = plan->rank - 1; d >= 0; d--) {
    int64_t n = plan->extent[d], halved = d == plan->axes[plan->axis_count - 1] ? n / 2 + 1 : n;
    all[d] = (fftw_iodim64){.n = n, .is = input, .os = output};
    input *= plan->kind == KPAR_FFT_TO_REAL ? halved : n;
    output *= plan->kind == KPAR_FFT_FROM_REAL ? halved : n;
  }
  layout result = {.pieces = 1};
  while (result.pieces < MAX_PIECES && input / result.pieces >= 2 * PIECE_ELEMENTS) result.pieces *= 2;
  unsigned taken = 0;
  for (int a = 0; a < plan->axis_count; a++) {
    result.along[a] = all[plan->axes[a]];
    taken |= 1U << plan->axes[a];
  }
  for (int d = 0; d < plan->rank; d++)
    if (!(taken >> d & 1)) result.across[result.across_count++] = all[d];
  return result;
}

// FFTW has each function once for each precision. Estimating looks only at the arrays' alignment, and that they differ.
#define DEFINE_PRECISION(X)                                                                                            \
  static void *plan_##X(const kpar_fft_plan *p, const layout *l) {                                                     \
    _Alignas(64) char arrays[2][64];                                                                                   \
    void *in = arrays[0], *out = arrays[1], *plan;                                                                     \
    int n = p->axis_count, m = l->across_count, sign = p->kind == KPAR_FFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;     \
    unsigned flags = FFTW_ESTIMATE | (p->kind == KPAR_FFT_TO_REAL && n > 1 ? 0 : FFTW_PRESERVE_INPUT);                 \
    if (!X##_init_threads()) return NULL;                                                                              \
    int hosts = X##_planner_nthreads();                                                                                \
    X##_plan_with_nthreads(l->pieces);                                                                                 \
    if (p->kind == KPAR_FFT_FROM_REAL)                                                                                 \
      plan = X##_plan_guru64_dft_r2c(n, l->along, m, l->across, in, out, flags);                                       \
    else if (p->kind == KPAR_FFT_TO_REAL)                                                                              \
      plan = X##_plan_guru64_dft_c2r(n, l->along, m, l->across, in, out, flags);                                       \
    else                                                                                                               \
      plan = X##_plan_guru64_dft(n, l->along, m, l->across, in, out, sign, flags);                                     \
    X##_plan_with_nthreads(hosts);                                                                                     \
    return plan;                                                                                                       \
  }                                                                                                                    \
  static void execute_##X(const cpu_plan *p, void *in, void *out) {                                                    \
    if (p->shared.kind == KPAR_FFT_FROM_REAL)                                                                          \
      X##_execute_dft_r2c(p->plan, in, out);                                                                           \
    else if (p->shared.kind == KPAR_FFT_TO_REAL)                                                                       \
      X##_execute_dft_c2r(p->plan, in, out);                                                                           \
    else                                                                                                               \
      X##_execute_dft(p->plan, in, out);                                                                               \
  }
DEFINE_PRECISION(fftw)
DEFINE_PRECISION(fftwf)

static void prepare(lua_State *L, kpar_fft_plan *shared) {
  cpu_plan *plan = (cpu_plan *)shared;
  layout dimensions = lay_out(shared);
  pthread_mutex_lock(&planner);
  plan->plan = (shared->is_single ? plan_fftwf : plan_fftw)(shared, &dimensions);
  pthread_mutex_unlock(&planner);
  if (!plan->plan) kpar_extension_fail(L, "FFTW cannot plan this transform");
}

static void submit(lua_State *L, kpar_fft_plan *shared, void *input, void *output) {
  kpar_space *space = shared->space;
  int hosts = omp_get_max_threads();
  if (!((cpu_plan *)shared)->plan) kpar_extension_fail(L, "kpar.fft is closed");
  omp_set_num_threads(space->backend->memory ? 1 : space->backend->concurrency(space));
  (shared->is_single ? execute_fftwf : execute_fftw)((cpu_plan *)shared, input, output);
  omp_set_num_threads(hosts);
}

static int release(lua_State *L) {
  cpu_plan *plan = lua_touserdata(L, 1);
  if (!plan->plan) return 0;
  pthread_mutex_lock(&planner);
  if (plan->shared.is_single)
    fftwf_destroy_plan(plan->plan);
  else
    fftw_destroy_plan(plan->plan);
  pthread_mutex_unlock(&planner);
  plan->plan = NULL;
  return 0;
}

KPAR_API int luaopen_kpar_fftw(lua_State *L) {
  static const kpar_fft_engine engine = {"fftw.plan", sizeof(cpu_plan), true, prepare, submit, release};
  return kpar_fft_open(L, &engine);
}
