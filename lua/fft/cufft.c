// The engine of a GPU. cuFFT is opened at run time, and works in the space's stream, in order with the launches.
#include "lua/fft/engine.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#if __has_include(<cufft.h>)
#include <cufft.h>
#else
typedef unsigned cufftResult, cufftType;
typedef struct float2 cufftComplex;
typedef struct double2 cufftDoubleComplex;
#endif

enum { C2C = 0x29, R2C = 0x2a, C2R = 0x2c, Z2Z = 0x69, D2Z = 0x6a, Z2D = 0x6c };
enum { FORWARD = -1, INVERSE = 1, ALLOC_FAILED = 2 };

#define FUNCTIONS(X)                                                                                                   \
  X(Create, int *)                                                                                                     \
  X(SetStream, int, struct CUstream_st *)                                                                              \
  X(Destroy, int)                                                                                                      \
  X(MakePlanMany64, int, int, long long *, long long *, long long, long long, long long *, long long, long long,       \
    cufftType, long long, size_t *)                                                                                    \
  X(ExecC2C, int, cufftComplex *, cufftComplex *, int)                                                                 \
  X(ExecR2C, int, float *, cufftComplex *)                                                                             \
  X(ExecC2R, int, cufftComplex *, float *)                                                                             \
  X(ExecZ2Z, int, cufftDoubleComplex *, cufftDoubleComplex *, int)                                                     \
  X(ExecD2Z, int, double *, cufftDoubleComplex *)                                                                      \
  X(ExecZ2D, int, cufftDoubleComplex *, double *)

#ifdef CUFFT_VERSION
#define CHECK(name, ...) _Static_assert(_Generic(cufft##name, cufftResult(*)(__VA_ARGS__) : 1, default : 0), #name);
FUNCTIONS(CHECK)
#define SAME(name) ((int)(name) == (int)CUFFT_##name)
_Static_assert(SAME(C2C) && SAME(R2C) && SAME(C2R) && SAME(Z2Z) && SAME(D2Z) && SAME(Z2D) && SAME(FORWARD) &&
                   SAME(INVERSE) && SAME(ALLOC_FAILED),
               "cuFFT's constants");
#endif

#define MEMBER(name, ...) cufftResult (*(name))(__VA_ARGS__);
static struct {
  FUNCTIONS(MEMBER)
  bool is_open;
} cufft;

typedef struct {
  kpar_fft_plan shared;
  int handle;
  bool has_handle;
} gpu_plan;

static void *open_under(const char *root, const char *folder) {
  void *library = NULL;
  for (int version = 12; root && !library && version >= 10; version--) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%slibcufft.so.%d", root, folder, version);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  }
  return library;
}

static void open_library(void) {
  const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
  void *library = open_under("", "");
  for (int r = 0; !library && r < KPAR_COUNT(roots); r++) {
    library = open_under(roots[r], "/lib64/");
    if (!library) library = open_under(roots[r], "/lib/");
  }
#define FIND(name, ...) &&(*(void **)&cufft.name = dlsym(library, "cufft" #name))
  cufft.is_open = library FUNCTIONS(FIND);
}

static void enter(lua_State *L, kpar_space *space) {
  kpar_error error;
  if (!space->backend->enter(space, &error)) kpar_extension_fail(L, "%s", error.message);
}

static void leave(lua_State *L, kpar_space *space, cufftResult result, const char *action) {
  space->backend->leave(space);
  if ((int)result == ALLOC_FAILED) kpar_extension_fail(L, "cuFFT cannot %s the transform: out of memory", action);
  if (result) kpar_extension_fail(L, "cuFFT cannot %s the transform: its error %d", action, (int)result);
}

static int type_of(const kpar_fft_plan *plan) {
  static const int types[][2] = {[KPAR_FFT_FORWARD] = {Z2Z, C2C},
                                 [KPAR_FFT_INVERSE] = {Z2Z, C2C},
                                 [KPAR_FFT_FROM_REAL] = {D2Z, R2C},
                                 [KPAR_FFT_TO_REAL] = {Z2D, C2R}};
  return types[plan->kind][plan->is_single];
}

static cufftResult make_plan(gpu_plan *plan) {
  const kpar_fft_plan *shared = &plan->shared;
  long long lengths[KPAR_MAX_RANK], batch = 1;
  size_t workspace;
  int first = shared->rank - shared->axis_count;
  for (int d = 0; d < first; d++) batch *= shared->extent[d];
  for (int d = first; d < shared->rank; d++) lengths[d - first] = shared->extent[d];
  cufftResult result = cufft.Create(&plan->handle);
  if (result) return result;
  result = cufft.SetStream(plan->handle, shared->space->stream);
  if (!result) // with no embedding, the arrays have no gaps
    result = cufft.MakePlanMany64(plan->handle, shared->axis_count, lengths, NULL, 1, 0, NULL, 1, 0,
                                  (cufftType)type_of(shared), batch, &workspace);
  plan->has_handle = !result;
  if (result) cufft.Destroy(plan->handle);
  return result;
}

static void prepare(lua_State *L, kpar_fft_plan *plan) {
  kpar_space *space = plan->space;
  enter(L, space);
  cufftResult result = make_plan((gpu_plan *)plan);
  if (result) { // it may lack the memory that the pool keeps
    space->backend->leave(space);
    bool has_more_room = space->backend->memory->trim(space);
    enter(L, space);
    if (has_more_room) result = make_plan((gpu_plan *)plan);
  }
  leave(L, space, result, "plan");
}

static cufftResult execute(const gpu_plan *plan, void *input, void *output) {
  int direction = plan->shared.kind == KPAR_FFT_FORWARD ? FORWARD : INVERSE;
  cufftResult result = cufft.SetStream(plan->handle, plan->shared.space->stream); // the host may have changed it
  if (result) return result;
  switch (type_of(&plan->shared)) {
  case C2C: return cufft.ExecC2C(plan->handle, input, output, direction);
  case R2C: return cufft.ExecR2C(plan->handle, input, output);
  case C2R: return cufft.ExecC2R(plan->handle, input, output);
  case Z2Z: return cufft.ExecZ2Z(plan->handle, input, output, direction);
  case D2Z: return cufft.ExecD2Z(plan->handle, input, output);
  default: return cufft.ExecZ2D(plan->handle, input, output);
  }
}

static void submit(lua_State *L, kpar_fft_plan *shared, void *input, void *output) {
  if (!((gpu_plan *)shared)->has_handle) kpar_extension_fail(L, "kpar.fft is closed");
  enter(L, shared->space);
  leave(L, shared->space, execute((gpu_plan *)shared, input, output), "run");
}

static int release(lua_State *L) {
  gpu_plan *plan = lua_touserdata(L, 1);
  kpar_space *space = plan->shared.space;
  kpar_error ignored;
  if (!plan->has_handle) return 0;
  plan->has_handle = false;
  if (!space->backend->enter(space, &ignored)) return 0;
  cufft.SetStream(plan->handle, space->stream); // the one that it last ran in may be gone
  cufft.Destroy(plan->handle);
  space->backend->leave(space);
  return 0;
}

KPAR_API int luaopen_kpar_cufft(lua_State *L) {
  static const kpar_fft_engine engine = {"cufft.plan", sizeof(gpu_plan), false, prepare, submit, release};
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_library);
  if (!cufft.is_open) kpar_extension_fail(L, "libcufft.so is not on the loader's path or under CUDA_HOME");
  return kpar_fft_open(L, &engine);
}
