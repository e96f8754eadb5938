// The part of the CUDA driver's interface that is used, as a table that the real driver or the simulator fills.
#pragma once

#include "core/base/error.h"

#include <stddef.h>

// These are compatible with the types of cuda.h, which is not needed to build.
typedef unsigned kpar_cu_result;
typedef unsigned long long kpar_cu_address;
typedef struct CUctx_st *kpar_cu_context;
typedef struct CUmod_st *kpar_cu_module;
typedef struct CUfunc_st *kpar_cu_function;
typedef struct CUstream_st *kpar_cu_stream;
typedef struct CUevent_st *kpar_cu_event;
typedef struct CUgraph_st *kpar_cu_graph;
typedef struct CUgraphNode_st *kpar_cu_node;
typedef struct CUgraphExec_st *kpar_cu_executable;
typedef unsigned long kpar_cu_condition;

// The first two have the layouts below.
struct CUDA_KERNEL_NODE_PARAMS_v2_st;
struct CUgraphNodeParams_st;
struct CUgraphEdgeData_st;

typedef struct {
  kpar_cu_function function;
  unsigned blocks[3], threads[3], shared_bytes;
  void **parameters, **extra, *unused[2];
} kpar_cu_kernel_node;

typedef struct {
  unsigned type, unused[3];
  kpar_cu_condition condition;
  unsigned kind, body_count;
  kpar_cu_graph *bodies; // the driver's answer
  kpar_cu_context context;
  long long zeros[26];
} kpar_cu_conditional_node;

#define KPAR_DRIVER_CONSTANTS(X)                                                                                       \
  X(CUDA_SUCCESS, 0)                                                                                                   \
  X(CUDA_ERROR_INVALID_VALUE, 1)                                                                                       \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                                       \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                                                     \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                                       \
  X(CUDA_ERROR_NO_DEVICE, 100)                                                                                         \
  X(CUDA_ERROR_NOT_FOUND, 500)                                                                                         \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                                                   \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                                                    \
  X(CUDA_ERROR_ASSERT, 710)                                                                                            \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                                              \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                                                     \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                                      \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                                                            \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                                                  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                                                  \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81)                                                      \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 106)                                                            \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                                        \
  X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                                                             \
  X(CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                                                                     \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                                                \
  X(CU_EVENT_DISABLE_TIMING, 2)                                                                                        \
  X(CU_MEMHOSTALLOC_DEVICEMAP, 2)

// A symbol's suffix picks its ABI: the plain name is often an older one, and the highest suffix a different one.
// These take the null stream as the legacy default stream.
#define KPAR_DRIVER_FUNCTIONS(X)                                                                                       \
  X(init, cuInit, unsigned)                                                                                            \
  X(version, cuDriverGetVersion, int *)                                                                                \
  X(error_string, cuGetErrorString, kpar_cu_result, const char **)                                                     \
  X(device_count, cuDeviceGetCount, int *)                                                                             \
  X(device_get, cuDeviceGet, int *, int)                                                                               \
  X(device_name, cuDeviceGetName, char *, int, int)                                                                    \
  X(device_attribute, cuDeviceGetAttribute, int *, unsigned, int)                                                      \
  X(context_retain, cuDevicePrimaryCtxRetain, kpar_cu_context *, int)                                                  \
  X(context_release, cuDevicePrimaryCtxRelease_v2, int)                                                                \
  X(context_current, cuCtxGetCurrent, kpar_cu_context *)                                                               \
  X(context_push, cuCtxPushCurrent_v2, kpar_cu_context)                                                                \
  X(context_pop, cuCtxPopCurrent_v2, kpar_cu_context *)                                                                \
  X(context_synchronize, cuCtxSynchronize, void)                                                                       \
  X(stream_context, cuStreamGetCtx, kpar_cu_stream, kpar_cu_context *)                                                 \
  X(event_create, cuEventCreate, kpar_cu_event *, unsigned)                                                            \
  X(event_record, cuEventRecord, kpar_cu_event, kpar_cu_stream)                                                        \
  X(event_wait, cuEventSynchronize, kpar_cu_event)                                                                     \
  X(event_destroy, cuEventDestroy_v2, kpar_cu_event)                                                                   \
  X(memory_info, cuMemGetInfo_v2, size_t *, size_t *)                                                                  \
  X(memory_alloc, cuMemAlloc_v2, kpar_cu_address *, size_t)                                                            \
  X(memory_free, cuMemFree_v2, kpar_cu_address)                                                                        \
  X(host_alloc, cuMemHostAlloc, void **, size_t, unsigned)                                                             \
  X(host_address, cuMemHostGetDevicePointer_v2, kpar_cu_address *, void *, unsigned)                                   \
  X(host_free, cuMemFreeHost, void *)                                                                                  \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, kpar_cu_address, const void *, size_t, kpar_cu_stream)                       \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, void *, kpar_cu_address, size_t, kpar_cu_stream)                               \
  X(copy_on_device, cuMemcpyDtoDAsync_v2, kpar_cu_address, kpar_cu_address, size_t, kpar_cu_stream)                    \
  X(fill8, cuMemsetD8Async, kpar_cu_address, unsigned char, size_t, kpar_cu_stream)                                    \
  X(fill16, cuMemsetD16Async, kpar_cu_address, unsigned short, size_t, kpar_cu_stream)                                 \
  X(fill32, cuMemsetD32Async, kpar_cu_address, unsigned, size_t, kpar_cu_stream)                                       \
  X(module_load, cuModuleLoadData, kpar_cu_module *, const void *)                                                     \
  X(module_unload, cuModuleUnload, kpar_cu_module)                                                                     \
  X(module_function, cuModuleGetFunction, kpar_cu_function *, kpar_cu_module, const char *)                            \
  X(function_attribute, cuFuncGetAttribute, int *, unsigned, kpar_cu_function)                                         \
  X(function_set, cuFuncSetAttribute, kpar_cu_function, unsigned, int)                                                 \
  X(launch, cuLaunchKernel, kpar_cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
    kpar_cu_stream, void **, void **)                                                                                  \
  X(synchronize, cuStreamSynchronize, kpar_cu_stream)

#define KPAR_GRAPH_FUNCTIONS(X)                                                                                        \
  X(graph_create, cuGraphCreate, kpar_cu_graph *, unsigned)                                                            \
  X(graph_destroy, cuGraphDestroy, kpar_cu_graph)                                                                      \
  X(graph_add_kernel, cuGraphAddKernelNode_v2, kpar_cu_node *, kpar_cu_graph, const kpar_cu_node *, size_t,            \
    const struct CUDA_KERNEL_NODE_PARAMS_v2_st *)                                                                      \
  X(graph_instantiate, cuGraphInstantiateWithFlags, kpar_cu_executable *, kpar_cu_graph, unsigned long long)           \
  X(graph_launch, cuGraphLaunch, kpar_cu_executable, kpar_cu_stream)                                                   \
  X(executable_destroy, cuGraphExecDestroy, kpar_cu_executable)

// Conditional nodes. `graph_add_node` is NULL before CUDA 12.4.
#define KPAR_CONDITIONAL_CONSTANTS(X)                                                                                  \
  X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)                                                                                \
  X(CU_GRAPH_COND_TYPE_WHILE, 1)                                                                                       \
  X(CU_GRAPH_COND_ASSIGN_DEFAULT, 1)
#define KPAR_CONDITIONAL_FUNCTIONS(X)                                                                                  \
  X(condition_create, cuGraphConditionalHandleCreate, kpar_cu_condition *, kpar_cu_graph, kpar_cu_context, unsigned,   \
    unsigned)                                                                                                          \
  X(graph_add_node, cuGraphAddNode_v2, kpar_cu_node *, kpar_cu_graph, const kpar_cu_node *,                            \
    const struct CUgraphEdgeData_st *, size_t, struct CUgraphNodeParams_st *)

#define KPAR_ALL_FUNCTIONS(X) KPAR_DRIVER_FUNCTIONS(X) KPAR_GRAPH_FUNCTIONS(X) KPAR_CONDITIONAL_FUNCTIONS(X)

#define KPAR_CU_CONSTANT(name, value) KPAR_##name = (value),
#define KPAR_CU_FIELD(field, symbol, ...) kpar_cu_result (*field)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
#define KPAR_CU_SYMBOL(field, symbol, ...) #symbol,

// For comparing a list with the toolkit's header, whose macros rename a symbol that has been superseded.
#define KPAR_CU_SPELLING(symbol) #symbol
#define KPAR_CU_CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name " has another value");
#define KPAR_CU_CHECK_FUNCTION(field, symbol, ...)                                                                     \
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), kpar_cu_result(__VA_ARGS__)) &&                      \
                     sizeof #symbol == sizeof KPAR_CU_SPELLING(symbol),                                                \
                 #symbol " has another prototype or name");

enum { KPAR_DRIVER_CONSTANTS(KPAR_CU_CONSTANT) KPAR_CONDITIONAL_CONSTANTS(KPAR_CU_CONSTANT) };
enum { KPAR_CU_STREAM_PER_THREAD = 2 }; // a pointer in cuda.h, which cannot be compared at compile time

typedef struct {
  KPAR_ALL_FUNCTIONS(KPAR_CU_FIELD)
} kpar_driver;

// Opens and starts the installed driver, which then stays loaded, or says why there is no GPU to use.
bool kpar_driver_open(kpar_driver *driver, kpar_error *error);
const char *kpar_driver_explain(const kpar_driver *driver, kpar_cu_result result);

// Fills a table of function pointers from an open library. Returns the first symbol that it lacks, or NULL.
const char *kpar_load_symbols(void *library, const char *const *symbols, int count, void *table);

static inline kpar_cu_address kpar_cu_address_of(const void *pointer) { return (size_t)pointer; }
static inline void *kpar_cu_pointer(kpar_cu_address address) { return (void *)(size_t)address; }
