// The driver's functions, simulated: an H100's limits, and launches that wait in a queue for as long as they may.
#include "backends/cudasim/cudasim.h"
#include "backends/cudasim/machine.h"
#include "core/jit/compiler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With five multiprocessors a scan has more parts than a block has work items, as it has on real GPUs.
enum { MULTIPROCESSORS = 5, QUEUE_LENGTH = 1024, PLAIN_SHARED_BYTES = 48 << 10 };

struct CUfunc_st {
  kpar_cu_function next;
  const kp_sim_kernel *kernel;
  kpar_text_segment code;
  int shared_bytes;
};

struct CUmod_st {
  kpar_module *code;
  kpar_cu_function functions;
};

struct CUctx_st {
  kpar_cu_context below; // on the thread's stack of contexts
  kpar_runtime *runtime;
  uint64_t seed;
  kpar_sim_heap heap;
  kpar_sim_machine *machine; // NULL until the first launch
  kpar_sim_launch *first, *last;
  int queued;
  bool failed; // later launches are dropped until a synchronisation has reported `failure`
  kpar_error failure;
};

// As in CUDA, each thread of the host has its own.
static _Thread_local kpar_cu_context current;

static kpar_cu_result valid_if(bool condition) { return condition ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_INVALID_VALUE; }

static void drain(kpar_cu_context context) {
  while (context->first) {
    kpar_sim_launch *launch = context->first;
    context->first = launch->next;
    if (!context->failed) context->failed = !kpar_sim_machine_run(context->machine, launch, &context->failure);
    free(launch);
  }
  context->queued = 0;
}

// The device and its contexts.

static kpar_cu_result init(unsigned flags) { return valid_if(!flags); }

static kpar_cu_result version(int *number) {
  *number = 13000;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result error_string(kpar_cu_result result, const char **text) {
  switch (result) {
  case KPAR_CUDA_ERROR_LAUNCH_FAILED: *text = current->failure.message; break;
  case KPAR_CUDA_ERROR_OUT_OF_MEMORY: *text = "out of memory"; break;
  case KPAR_CUDA_ERROR_NOT_FOUND: *text = "named symbol not found"; break;
  default: *text = "invalid argument";
  }
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result device_count(int *count) {
  *count = 1;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result device_get(int *device, int index) {
  *device = index;
  return valid_if(!index);
}

static kpar_cu_result device_name(char *name, int size, int device) {
  snprintf(name, (size_t)size, "simulated H100");
  return valid_if(!device);
}

static kpar_cu_result device_attribute(int *value, unsigned attribute, int device) {
  switch (attribute) {
  case KPAR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 9; break;
  case KPAR_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
  case KPAR_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = MULTIPROCESSORS; break;
  case KPAR_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = 2048; break;
  case KPAR_CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: *value = 32; break;
  case KPAR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: *value = KPAR_SIM_SHARED_BYTES + 1024; break;
  case KPAR_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = KPAR_SIM_SHARED_BYTES; break;
  default: return KPAR_CUDA_ERROR_INVALID_VALUE;
  }
  return valid_if(!device);
}

// Poisoning touches every page, so the GPU may not promise more memory than the host can spare.
static size_t memory_bytes(void) {
  size_t spare = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)sysconf(_SC_PAGESIZE), h100 = (size_t)80 << 30;
  return spare < h100 ? spare : h100;
}

static kpar_cu_result context_retain(kpar_cu_context *context, int device) {
  *context = calloc(1, sizeof **context);
  if (!*context) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;
  (*context)->heap.capacity = memory_bytes();
  return valid_if(!device);
}

static kpar_cu_result context_release(int device) { return valid_if(!device); }

static kpar_cu_result context_current(kpar_cu_context *context) {
  *context = current;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result context_push(kpar_cu_context context) {
  context->below = current;
  current = context;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result context_pop(kpar_cu_context *context) {
  *context = current;
  current = current->below;
  return KPAR_CUDA_SUCCESS;
}

bool kpar_sim_attach(kpar_cu_context context, kpar_runtime *runtime, kpar_error *error) {
  context->runtime = runtime;
  const char *seed = getenv("KPAR_SIM_SEED");
  if (seed && *seed) {
    char *end = NULL;
    errno = 0;
    context->seed = strtoull(seed, &end, 10);
    if (errno || *end) return kpar_fail(error, "KPAR_SIM_SEED must be a whole number, not '%s'", seed);
  }
  kpar_compiler compiler = {0};
  return kpar_compiler_find(&compiler, runtime, true, error);
}

void kpar_sim_describe(kpar_cu_context context, kpar_text *text) {
  kpar_text_printf(text, "seed: %" PRIu64 "\n", context->seed);
  kpar_jit_describe(context->runtime, true, text);
}

void kpar_sim_destroy(kpar_cu_context context) {
  context->failed = true;
  drain(context);
  kpar_sim_machine_close(context->machine);
  kpar_sim_heap_close(&context->heap);
  free(context);
}

// Memory.

static kpar_cu_result memory_info(size_t *available, size_t *total) {
  *available = current->heap.capacity - current->heap.used;
  *total = current->heap.capacity;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result host_alloc(void **memory, size_t bytes, unsigned flags) {
  if (!bytes || flags != KPAR_CU_MEMHOSTALLOC_DEVICEMAP) return KPAR_CUDA_ERROR_INVALID_VALUE;
  *memory = kpar_sim_heap_alloc(&current->heap, bytes);
  return *memory ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_OUT_OF_MEMORY;
}

static kpar_cu_result host_address(kpar_cu_address *address, void *memory, unsigned flags) {
  *address = kpar_cu_address_of(memory);
  return valid_if(!flags);
}

static kpar_cu_result host_free(void *memory) { return valid_if(kpar_sim_heap_free(&current->heap, memory)); }

static kpar_cu_result memory_alloc(kpar_cu_address *address, size_t bytes) {
  void *memory = NULL;
  kpar_cu_result result = host_alloc(&memory, bytes, KPAR_CU_MEMHOSTALLOC_DEVICEMAP);
  *address = kpar_cu_address_of(memory);
  return result;
}

static kpar_cu_result memory_free(kpar_cu_address address) { return host_free(kpar_cu_pointer(address)); }

static bool on_device(kpar_cu_address address, size_t bytes) {
  return kpar_sim_heap_holds(&current->heap, kpar_cu_pointer(address), bytes);
}

static kpar_cu_result copy_if(bool valid, void *to, const void *from, size_t bytes) {
  drain(current);
  if (valid) memmove(to, from, bytes);
  return valid_if(valid);
}

static kpar_cu_result copy_to_device(kpar_cu_address to, const void *from, size_t bytes) {
  return copy_if(on_device(to, bytes), kpar_cu_pointer(to), from, bytes);
}

static kpar_cu_result copy_to_host(void *to, kpar_cu_address from, size_t bytes) {
  return copy_if(on_device(from, bytes), to, kpar_cu_pointer(from), bytes);
}

static kpar_cu_result copy_on_device(kpar_cu_address to, kpar_cu_address from, size_t bytes) {
  bool apart = to + bytes <= from || from + bytes <= to;
  return copy_if(apart && on_device(to, bytes) && on_device(from, bytes), kpar_cu_pointer(to), kpar_cu_pointer(from),
                 bytes);
}

static inline kpar_cu_result fill(kpar_cu_address to, const void *value, size_t size, size_t count) {
  if (to % size || !on_device(to, size * count)) return KPAR_CUDA_ERROR_INVALID_VALUE;
  drain(current);
  for (size_t e = 0; e < count; e++) memcpy(kpar_cu_pointer(to + e * size), value, size);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result fill8(kpar_cu_address to, unsigned char value, size_t n) { return fill(to, &value, 1, n); }
static kpar_cu_result fill16(kpar_cu_address to, unsigned short value, size_t n) { return fill(to, &value, 2, n); }
static kpar_cu_result fill32(kpar_cu_address to, unsigned value, size_t n) { return fill(to, &value, 4, n); }

// Modules and launches.

static kpar_cu_result module_load(kpar_cu_module *module, const void *image) {
  *module = calloc(1, sizeof **module);
  if (!*module) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;
  (*module)->code = (kpar_module *)image;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result module_unload(kpar_cu_module module) {
  while (module->functions) {
    kpar_cu_function function = module->functions;
    module->functions = function->next;
    free(function);
  }
  free(module);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result module_function(kpar_cu_function *function, kpar_cu_module module, const char *name) {
  char symbol[128];
  snprintf(symbol, sizeof symbol, "kp_sim_%s", name);
  const kp_sim_kernel *kernel = kpar_module_symbol(module->code, symbol);
  if (!kernel) return KPAR_CUDA_ERROR_NOT_FOUND;
  for (*function = module->functions; *function; *function = (*function)->next)
    if ((*function)->kernel == kernel) return KPAR_CUDA_SUCCESS;
  *function = malloc(sizeof **function);
  if (!*function) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;
  **function =
      (struct CUfunc_st){module->functions, kernel, kpar_segment_holding((uintptr_t)kernel->run), PLAIN_SHARED_BYTES};
  module->functions = *function;
  return KPAR_CUDA_SUCCESS;
}

static int max_threads(kpar_cu_function function) {
  return function->kernel->max_threads < KPAR_SIM_THREADS ? function->kernel->max_threads : KPAR_SIM_THREADS;
}

static kpar_cu_result function_attribute(int *value, unsigned attribute, kpar_cu_function function) {
  switch (attribute) {
  case KPAR_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = max_threads(function); break;
  case KPAR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = function->shared_bytes; break;
  default: *value = 0; // registers and local memory are not simulated
  }
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result function_set(kpar_cu_function function, unsigned attribute, int value) {
  bool valid = attribute == KPAR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= KPAR_SIM_SHARED_BYTES;
  if (valid) function->shared_bytes = value;
  return valid_if(valid);
}

static kpar_cu_result enqueue(kpar_cu_context context, const kpar_sim_launch *shape, const void *parameters) {
  if (!context->machine)
    context->machine = kpar_sim_machine_open(&context->heap, &context->runtime->interrupted, context->seed);
  size_t bytes = (size_t)shape->kernel->parameter_bytes;
  kpar_sim_launch *launch = context->machine ? malloc(sizeof *launch + bytes) : NULL;
  if (!launch) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;
  *launch = *shape;
  memcpy(launch->parameters, parameters, bytes);
  if (context->queued == QUEUE_LENGTH) drain(context);
  *(context->queued++ ? &context->last->next : &context->first) = launch;
  context->last = launch;
  return KPAR_CUDA_SUCCESS;
}

static bool between(unsigned min, unsigned value, int max) { return min <= value && value <= (unsigned)max; }

static kpar_cu_result launch(kpar_cu_function function, unsigned x, unsigned y, unsigned z, unsigned threads,
                             unsigned height, unsigned depth, unsigned shared_bytes, kpar_cu_stream stream,
                             void **parameters, void **extra) {
  if (!between(1, x, INT32_MAX) || !between(1, y, UINT16_MAX) || !between(1, z, UINT16_MAX) ||
      !between(1, threads, max_threads(function)) || !between(0, shared_bytes, function->shared_bytes) || height != 1 ||
      depth != 1 || stream || extra)
    return KPAR_CUDA_ERROR_INVALID_VALUE;
  const kpar_sim_launch shape = {NULL,           function->kernel,         {x, y, z}, threads, shared_bytes,
                                 function->code, current->runtime->running};
  return enqueue(current, &shape, parameters[0]);
}

static kpar_cu_result synchronize(kpar_cu_stream stream) {
  drain(current);
  bool failed = current->failed;
  current->failed = false;
  return failed ? KPAR_CUDA_ERROR_LAUNCH_FAILED : valid_if(!stream);
}

#define ENTRY(field, ...) field,
const kpar_driver kpar_sim_driver = {KPAR_DRIVER_FUNCTIONS(ENTRY)};
