#include "backends/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
KPAR_DRIVER_CONSTANTS(KPAR_CU_CHECK_CONSTANT)
KPAR_DRIVER_FUNCTIONS(KPAR_CU_CHECK_FUNCTION)
KPAR_GRAPH_FUNCTIONS(KPAR_CU_CHECK_FUNCTION)
#define SAME_PLACE(own, field, cudas, their_field) (offsetof(own, field) == offsetof(cudas, their_field))
#define IN_KERNEL(field, their_field) SAME_PLACE(kpar_cu_kernel_node, field, CUDA_KERNEL_NODE_PARAMS_v2, their_field)
_Static_assert(sizeof(kpar_cu_kernel_node) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2) && IN_KERNEL(function, func) &&
                   IN_KERNEL(blocks, gridDimX) && IN_KERNEL(threads, blockDimX) &&
                   IN_KERNEL(shared_bytes, sharedMemBytes) && IN_KERNEL(parameters, kernelParams),
               "a kernel node has another layout");
#if CUDA_VERSION >= 12040
KPAR_CONDITIONAL_CONSTANTS(KPAR_CU_CHECK_CONSTANT)
KPAR_CONDITIONAL_FUNCTIONS(KPAR_CU_CHECK_FUNCTION)
#define IN_CONDITIONAL(field, their_field)                                                                             \
  SAME_PLACE(kpar_cu_conditional_node, field, CUgraphNodeParams, conditional.their_field)
_Static_assert(sizeof(kpar_cu_conditional_node) == sizeof(CUgraphNodeParams) && IN_CONDITIONAL(condition, handle) &&
                   IN_CONDITIONAL(kind, type) && IN_CONDITIONAL(body_count, size) &&
                   IN_CONDITIONAL(bodies, phGraph_out) && IN_CONDITIONAL(context, ctx),
               "a conditional node has another layout");
#endif
#endif

enum { OLDEST_VERSION = 12000, CONDITIONAL_VERSION = 12040 };

const char *kpar_load_symbols(void *library, const char *const *symbols, int count, void *table) {
  for (int s = 0; s < count; s++) {
    void *function = dlsym(library, symbols[s]);
    if (!function) return symbols[s];
    memcpy((char *)table + s * sizeof function, (const void *)&function, sizeof function);
  }
  return NULL;
}

const char *kpar_driver_explain(const kpar_driver *driver, kpar_cu_result result) {
  const char *text = NULL;
  return driver->error_string(result, &text) == KPAR_CUDA_SUCCESS && text ? text : "unknown error";
}

static bool start(const kpar_driver *driver, kpar_error *error) {
  kpar_cu_result result = driver->init(0);
  switch (result) {
  case KPAR_CUDA_SUCCESS: return true;
  case KPAR_CUDA_ERROR_STUB_LIBRARY: return kpar_fail(error, "libcuda.so.1 is the toolkit's stub, not a driver");
  case KPAR_CUDA_ERROR_NO_DEVICE: return kpar_fail(error, "the NVIDIA driver finds no GPU");
  case KPAR_CUDA_ERROR_NOT_INITIALIZED:
    return kpar_fail(error, "the NVIDIA driver does not start, as happens in a process forked from one that used CUDA");
  default:
    return kpar_fail(error, "the NVIDIA driver does not start: %s (CUDA error %u)", kpar_driver_explain(driver, result),
                     result);
  }
}

bool kpar_driver_open(kpar_driver *driver, kpar_error *error) {
  static const char *const symbols[] = {KPAR_DRIVER_FUNCTIONS(KPAR_CU_SYMBOL) KPAR_GRAPH_FUNCTIONS(KPAR_CU_SYMBOL)};
  static const char *const optional[] = {KPAR_CONDITIONAL_FUNCTIONS(KPAR_CU_SYMBOL)};
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE); // its threads outlive us
  if (!library) return kpar_fail(error, "no NVIDIA driver (%s)", dlerror());
  const char *lacking = kpar_load_symbols(library, symbols, KPAR_COUNT(symbols), driver);
  kpar_load_symbols(library, optional, KPAR_COUNT(optional), (void *)&driver->condition_create);
  dlclose(library);
  int version = 0;
  if (driver->version && driver->version(&version) == KPAR_CUDA_SUCCESS && version < OLDEST_VERSION)
    return kpar_fail(error, "the NVIDIA driver is for CUDA %d.%d, and CUDA 12 (driver 525) or later is needed",
                     version / 1000, version % 1000 / 10);
  if (lacking) return kpar_fail(error, "the NVIDIA driver lacks %s", lacking);
  if (version < CONDITIONAL_VERSION) driver->graph_add_node = NULL;
  return start(driver, error);
}
