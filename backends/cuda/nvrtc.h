// CUDA source in, a CUBIN or PTX out, through the cache and NVRTC, which is loaded only when something must be
// compiled.
#pragma once

#include "backends/cuda/driver.h"
#include "core/device/runtime.h"

#include <limits.h>

typedef struct _nvrtcProgram *kpar_nvrtc_program;

#define KPAR_NVRTC_CONSTANTS(X)                                                                                        \
  X(NVRTC_SUCCESS, 0)                                                                                                  \
  X(NVRTC_ERROR_COMPILATION, 6)

#define KPAR_NVRTC_FUNCTIONS(X)                                                                                        \
  X(version, nvrtcVersion, int *, int *)                                                                               \
  X(create, nvrtcCreateProgram, kpar_nvrtc_program *, const char *, const char *, int, const char *const *,            \
    const char *const *)                                                                                               \
  X(destroy, nvrtcDestroyProgram, kpar_nvrtc_program *)                                                                \
  X(compile, nvrtcCompileProgram, kpar_nvrtc_program, int, const char *const *)                                        \
  X(log_size, nvrtcGetProgramLogSize, kpar_nvrtc_program, size_t *)                                                    \
  X(log, nvrtcGetProgramLog, kpar_nvrtc_program, char *)                                                               \
  X(architecture_count, nvrtcGetNumSupportedArchs, int *)                                                              \
  X(architectures, nvrtcGetSupportedArchs, int *)                                                                      \
  X(ptx_size, nvrtcGetPTXSize, kpar_nvrtc_program, size_t *)                                                           \
  X(ptx, nvrtcGetPTX, kpar_nvrtc_program, char *)                                                                      \
  X(cubin_size, nvrtcGetCUBINSize, kpar_nvrtc_program, size_t *)                                                       \
  X(cubin, nvrtcGetCUBIN, kpar_nvrtc_program, char *)

enum { KPAR_NVRTC_CONSTANTS(KPAR_CU_CONSTANT) };
enum { KPAR_NVRTC_OLDEST = 12, KPAR_NVRTC_NEWEST = 13 };

// Start from {.newest = ...}. The library stays loaded, so there is nothing to close.
typedef struct {
  int newest;          // the latest major version that suits the driver and the GPU
  char path[PATH_MAX]; // empty until found
  int major, minor;    // 0 until loaded
  struct {
    KPAR_NVRTC_FUNCTIONS(KPAR_CU_FIELD)
  } call;
} kpar_nvrtc;

typedef enum { KPAR_ROUNDING_AS_WRITTEN, KPAR_ROUNDING_FUSED, KPAR_ROUNDING_FAST } kpar_rounding;

typedef struct {
  const char *source;
  kpar_rounding rounding;
  kpar_text *log; // receives the compiler's output if it rejects the source
} kpar_cuda_source;

bool kpar_nvrtc_find(kpar_nvrtc *nvrtc, kpar_error *error);
bool kpar_nvrtc_load(kpar_nvrtc *nvrtc, kpar_error *error);
// For an architecture such as "sm_90", with one more option or NULL. The caller destroys the program.
kpar_cu_result kpar_nvrtc_compile(const kpar_nvrtc *nvrtc, const kpar_cuda_source *source, const char *architecture,
                                  const char *option, kpar_nvrtc_program *program);
// Does all of these, unless the cache has the image. That is a CUBIN; but for the architecture of a GPU that
// `is_present` and that NVRTC does not know, it is PTX for an earlier one, which the driver compiles.
bool kpar_nvrtc_fetch(kpar_nvrtc *nvrtc, kpar_runtime *runtime, const kpar_cuda_source *source,
                      const char *architecture, bool is_present, kpar_text *image, kpar_error *error);
// The same for what ptxas says of each kernel's registers and spills.
bool kpar_nvrtc_report(kpar_nvrtc *nvrtc, kpar_runtime *runtime, const kpar_cuda_source *source,
                       const char *architecture, kpar_text *report, kpar_error *error);
