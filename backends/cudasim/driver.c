// The driver's functions, simulated: an H100's limits, and work that waits in a queue for as long as it may.
#include "backends/cudasim/cudasim.h"
#include "backends/cudasim/graph.h"
#include "core/jit/compiler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With five multiprocessors a scan has more parts than a block has work items, as it has on real GPUs.
enum { MULTIPROCESSORS = 5, PLAIN_SHARED_BYTES = 48 << 10 };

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
  uint64_t seed, past_faults;
  kpar_sim_heap heap;
  kpar_sim_stream stream;
};

struct CUevent_st {
  uint64_t position;
};

// As in CUDA, each thread of the host has its own.
static _Thread_local kpar_cu_context current;

static kpar_cu_result valid_if(bool condition) { return condition ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_INVALID_VALUE; }

// The device and its contexts.

static kpar_cu_result init(unsigned flags) { return valid_if(!flags); }

static kpar_cu_result version(int *number) {
  *number = 13000;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result error_string(kpar_cu_result result, const char **text) {
  switch (result) {
  case KPAR_CUDA_ERROR_LAUNCH_FAILED: *text = current->stream.failure.message; break;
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
  (*context)->stream.heap = &(*context)->heap;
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
  context->stream.failed = true;
  kpar_sim_stream_drain(&context->stream);
  kpar_sim_machine_close(context->stream.machine);
  kpar_sim_heap_close(&context->heap);
  free(context);
}

// Memory.

static kpar_cu_result memory_info(size_t *available, size_t *total) {
  *available = current->heap.capacity - current->heap.used;
  *total = current->heap.capacity;
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result allocate(void **memory, size_t bytes, bool is_pinned) {
  if (!bytes) return KPAR_CUDA_ERROR_INVALID_VALUE;
  *memory = kpar_sim_heap_alloc(&current->heap, bytes, is_pinned);
  return *memory ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_OUT_OF_MEMORY;
}

static kpar_cu_result host_alloc(void **memory, size_t bytes, unsigned flags) {
  return flags & ~KPAR_CU_MEMHOSTALLOC_DEVICEMAP ? KPAR_CUDA_ERROR_INVALID_VALUE : allocate(memory, bytes, true);
}

static kpar_cu_result host_address(kpar_cu_address *address, void *memory, unsigned flags) {
  *address = kpar_cu_address_of(memory);
  return valid_if(!flags && kpar_sim_heap_is_pinned(&current->heap, memory));
}

// Freeing does not wait, which CUDA does not promise.
static kpar_cu_result host_free(void *memory) { return valid_if(kpar_sim_heap_free(&current->heap, memory)); }

static kpar_cu_result memory_alloc(kpar_cu_address *address, size_t bytes) {
  void *memory = NULL;
  kpar_cu_result result = allocate(&memory, bytes, false);
  *address = kpar_cu_address_of(memory);
  return result;
}

static kpar_cu_result memory_free(kpar_cu_address address) { return host_free(kpar_cu_pointer(address)); }

void kpar_sim_resize(kpar_cu_context context, kpar_cu_stream stream, kpar_cu_address memory, size_t bytes) {
  const kpar_sim_work work = {KPAR_SIM_RESIZE, .to = kpar_cu_pointer(memory), .bytes = bytes};
  kpar_sim_stream_submit(&context->stream, stream, &work);
}

uint64_t kpar_sim_count_faults(kpar_cu_context context) { return context->past_faults + context->stream.failed; }

// The launches that were queued behind a fault are dropped first.
static void forget_fault(void) {
  kpar_sim_stream_drain(&current->stream);
  current->stream.failed = false;
  current->past_faults++;
}

// An interruption that has ended a queued launch may since have been raised by another call, and is raised only once.
static void forget_spent_interruption(void) {
  const kpar_sim_stream *stream = &current->stream;
  if (stream->failed && !current->runtime->interrupted && strcmp(stream->failure.message, "interrupted") == 0)
    forget_fault();
}

static kpar_cu_result submit(kpar_cu_stream stream, kpar_sim_work work) {
  forget_spent_interruption();
  kpar_sim_stream_submit(&current->stream, stream, &work);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result copy_to_device(kpar_cu_address to, const void *from, size_t bytes, kpar_cu_stream stream) {
  return submit(stream, (kpar_sim_work){KPAR_SIM_COPY, NULL, kpar_cu_pointer(to), from, bytes, .from_host = true});
}

static kpar_cu_result copy_to_host(void *to, kpar_cu_address from, size_t bytes, kpar_cu_stream stream) {
  return submit(stream, (kpar_sim_work){KPAR_SIM_COPY, NULL, to, kpar_cu_pointer(from), bytes, .to_host = true});
}

static kpar_cu_result copy_on_device(kpar_cu_address to, kpar_cu_address from, size_t bytes, kpar_cu_stream stream) {
  if (to + bytes > from && from + bytes > to) return KPAR_CUDA_ERROR_INVALID_VALUE;
  return submit(stream,
                (kpar_sim_work){KPAR_SIM_COPY, NULL, kpar_cu_pointer(to), kpar_cu_pointer(from), .bytes = bytes});
}

static kpar_cu_result fill(kpar_cu_address to, uint32_t value, uint32_t size, size_t count, kpar_cu_stream stream) {
  if (to % size) return KPAR_CUDA_ERROR_INVALID_VALUE;
  return submit(stream, (kpar_sim_work){KPAR_SIM_FILL, .to = kpar_cu_pointer(to), .bytes = size * count, .value = value,
                                        .value_bytes = size});
}

static kpar_cu_result fill8(kpar_cu_address to, unsigned char value, size_t count, kpar_cu_stream stream) {
  return fill(to, value, 1, count, stream);
}

static kpar_cu_result fill16(kpar_cu_address to, unsigned short value, size_t count, kpar_cu_stream stream) {
  return fill(to, value, 2, count, stream);
}

static kpar_cu_result fill32(kpar_cu_address to, unsigned value, size_t count, kpar_cu_stream stream) {
  return fill(to, value, 4, count, stream);
}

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

static bool between(unsigned min, unsigned value, int max) { return min <= value && value <= (unsigned)max; }

kpar_cu_result kpar_sim_launch_create(kpar_sim_launch **launch, const kpar_cu_kernel_node *wanted) {
  kpar_cu_function function = wanted->function;
  const unsigned *blocks = wanted->blocks, *threads = wanted->threads;
  if (!between(1, blocks[0], INT32_MAX) || !between(1, blocks[1], UINT16_MAX) || !between(1, blocks[2], UINT16_MAX) ||
      !between(1, threads[0], max_threads(function)) || !between(0, wanted->shared_bytes, function->shared_bytes) ||
      threads[1] != 1 || threads[2] != 1 || wanted->extra)
    return KPAR_CUDA_ERROR_INVALID_VALUE;
  if (!current->stream.machine)
    current->stream.machine = kpar_sim_machine_open(&current->heap, &current->runtime->interrupted, current->seed);
  size_t bytes = (size_t)function->kernel->parameter_bytes;
  *launch = current->stream.machine ? malloc(sizeof **launch + bytes) : NULL;
  if (!*launch) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;
  **launch = (kpar_sim_launch){function->kernel, {blocks[0], blocks[1], blocks[2]}, threads[0], wanted->shared_bytes,
                               function->code,   .nest = current->runtime->running};
  memcpy((*launch)->parameters, wanted->parameters[0], bytes);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result launch(kpar_cu_function function, unsigned x, unsigned y, unsigned z, unsigned threads,
                             unsigned height, unsigned depth, unsigned shared_bytes, kpar_cu_stream stream,
                             void **parameters, void **extra) {
  const kpar_cu_kernel_node wanted = {function,     {x, y, z},  {threads, height, depth},
                                      shared_bytes, parameters, .extra = extra};
  kpar_sim_work work = {.kind = KPAR_SIM_LAUNCH};
  kpar_cu_result result = kpar_sim_launch_create(&work.launch, &wanted);
  return result ? result : submit(stream, work);
}

kpar_cu_result kpar_sim_graph_launch(kpar_cu_executable executable, kpar_cu_stream stream) {
  return submit(stream, (kpar_sim_work){KPAR_SIM_GRAPH, .graph = kpar_sim_graph_retain(executable)});
}

// Streams and events. A wait runs no more than it must, and only a stream's reports a failure.

static kpar_cu_result stream_context(kpar_cu_stream stream, kpar_cu_context *context) {
  (void)stream;
  return context_current(context);
}

static kpar_cu_result synchronize(kpar_cu_stream stream) {
  forget_spent_interruption();
  if (stream == current->stream.handle) kpar_sim_stream_drain(&current->stream);
  if (!current->stream.failed) return KPAR_CUDA_SUCCESS;
  forget_fault();
  return KPAR_CUDA_ERROR_LAUNCH_FAILED;
}

static kpar_cu_result context_synchronize(void) {
  kpar_sim_stream_drain(&current->stream);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result event_create(kpar_cu_event *event, unsigned flags) {
  if (flags != KPAR_CU_EVENT_DISABLE_TIMING) return KPAR_CUDA_ERROR_INVALID_VALUE;
  *event = calloc(1, sizeof **event);
  return *event ? KPAR_CUDA_SUCCESS : KPAR_CUDA_ERROR_OUT_OF_MEMORY;
}

static kpar_cu_result event_record(kpar_cu_event event, kpar_cu_stream stream) {
  event->position = kpar_sim_stream_position(&current->stream, stream);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result event_wait(kpar_cu_event event) {
  kpar_sim_stream_run_to(&current->stream, event->position);
  return KPAR_CUDA_SUCCESS;
}

static kpar_cu_result event_destroy(kpar_cu_event event) {
  free(event);
  return KPAR_CUDA_SUCCESS;
}

#define ENTRY(field, ...) field,
#define GRAPH_ENTRY(field, ...) kpar_sim_##field,
const kpar_driver kpar_sim_driver = {KPAR_DRIVER_FUNCTIONS(ENTRY) KPAR_GRAPH_FUNCTIONS(GRAPH_ENTRY)
                                         KPAR_CONDITIONAL_FUNCTIONS(GRAPH_ENTRY)};
