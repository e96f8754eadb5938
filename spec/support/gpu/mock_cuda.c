// A stand-in for libcuda.so.1 that runs nothing. It refuses calls made without its context, and prints those that
// matter. Environment variables named MOCK_... choose its answers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  INVALID_PTX = 218,
  MULTIPROCESSORS = 108
};

static char primary, foreign, handle;
static _Thread_local void *stack[4];
static _Thread_local int depth;
static int shared_bytes = 48 << 10;
static size_t allocated;
static int fault; // once a kernel has had one, every call returns it

static int setting(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static int answer(int *to, int value) {
  *to = value;
  return 0;
}

static int succeed(void) { return 0; }
static int in_context(void) { return stack[depth] == &primary ? fault : INVALID_CONTEXT; }

// With MOCK_STREAM, work that is not in that stream is refused, and the other streams are another context's.
static int in_stream(long stream) { return stream == setting("MOCK_STREAM", 0) ? in_context() : INVALID_VALUE; }
static int copy_or_fill(long to, long from, size_t bytes, long stream) {
  return (void)from, to && bytes ? in_stream(stream) : INVALID_VALUE;
}

static int hand_out(void **pointer) {
  *pointer = &handle;
  return in_context();
}

#define SAME_AS(function, name) __typeof__(function) name __attribute__((alias(#function))); // NOLINT
SAME_AS(hand_out, cuEventCreate)
SAME_AS(hand_out, cuModuleGetFunction)
SAME_AS(copy_or_fill, cuMemcpyHtoDAsync_v2)
SAME_AS(copy_or_fill, cuMemcpyDtoHAsync_v2)
SAME_AS(copy_or_fill, cuMemcpyDtoDAsync_v2)
SAME_AS(copy_or_fill, cuMemsetD8Async)
SAME_AS(copy_or_fill, cuMemsetD16Async)
SAME_AS(copy_or_fill, cuMemsetD32Async)
SAME_AS(in_context, cuEventSynchronize)
SAME_AS(in_context, cuEventDestroy_v2)
SAME_AS(in_context, cuModuleUnload)
SAME_AS(hand_out, cuGraphCreate)
SAME_AS(hand_out, cuGraphAddKernelNode_v2)
SAME_AS(hand_out, cuGraphInstantiateWithFlags)
SAME_AS(in_context, cuGraphDestroy)
SAME_AS(in_context, cuGraphExecDestroy)
SAME_AS(succeed, cuGetErrorString)

// The host has a context of its own current.
int cuInit(void) {
  stack[0] = &foreign;
  return setting("MOCK_INIT", 0);
}

int cuDriverGetVersion(int *version) { return answer(version, setting("MOCK_VERSION", 13000)); }
int cuDeviceGetCount(int *count) { return answer(count, 2); }
int cuDeviceGet(int *device, int index) { return answer(device, index); }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Mock %d", device) < 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
  int capability = setting("MOCK_CAPABILITY", 80);
  if (attribute == 75 || attribute == 76) return answer(value, attribute == 75 ? capability / 10 : capability % 10);
  return answer(value, attribute == 97 ? 163 << 10 : MULTIPROCESSORS);
}

int cuDevicePrimaryCtxRetain(void **context) {
  *context = &primary;
  return setting("MOCK_RETAIN", 0);
}

int cuDevicePrimaryCtxRelease_v2(void) {
  if (allocated) printf("%zu bytes are left\n", allocated);
  return printf("released with %d contexts pushed\n", depth) < 0;
}

int cuCtxGetCurrent(void **context) {
  *context = stack[depth];
  return 0;
}

int cuCtxPushCurrent_v2(void *context) {
  stack[++depth] = context;
  return 0;
}

int cuCtxPopCurrent_v2(void **context) {
  *context = stack[depth--];
  return 0;
}

int cuCtxSynchronize(void) { return puts("waited for the context") < 0 ? INVALID_VALUE : in_context(); }

int cuStreamSynchronize(long stream) {
  if (stream && getenv("MOCK_WAITS")) puts("waited for the host's stream");
  return in_context();
}

int cuEventRecord(void *event, long stream) { return event ? in_stream(stream) : INVALID_VALUE; }

int cuStreamGetCtx(long stream, void **context) {
  *context = stream == setting("MOCK_STREAM", 0) ? &primary : &foreign;
  return in_context();
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
  *total = (size_t)setting("MOCK_MEMORY", 1 << 30);
  *available = *total - allocated;
  return in_context();
}

// An allocation holds its size, since nothing else is stored there.
int cuMemAlloc_v2(size_t **memory, size_t bytes) {
  if (in_context()) return in_context();
  *memory = allocated + bytes <= (size_t)setting("MOCK_MEMORY", 1 << 30) ? malloc(sizeof bytes + bytes) : NULL;
  if (!*memory) return OUT_OF_MEMORY;
  allocated += **memory = bytes;
  return 0;
}

int cuMemFree_v2(size_t *memory) {
  allocated -= *memory;
  free(memory);
  return in_context();
}

int cuMemHostAlloc(void **memory, size_t bytes) {
  if (in_context()) return in_context();
  *memory = calloc(1, bytes);
  return *memory ? 0 : OUT_OF_MEMORY;
}

int cuMemHostGetDevicePointer_v2(void **address, void *memory) {
  *address = memory;
  return in_context();
}

int cuMemFreeHost(void *memory) {
  free(memory);
  return in_context();
}

// The driver compiles PTX for its own architecture or an earlier one.
int cuModuleLoadData(void **module, const void *image) {
  if (memcmp(image, "\177ELF", 4) == 0) return hand_out(module);
  const char *target = strstr(image, ".target sm_");
  if (!target) return INVALID_IMAGE;
  puts("compiled PTX");
  return strtol(strchr(target, '_') + 1, NULL, 10) <= setting("MOCK_CAPABILITY", 80) ? hand_out(module) : INVALID_PTX;
}

// A kernel of 128 registers.
int cuFuncGetAttribute(int *value, int attribute) {
  const int values[] = {[0] = 512, [4] = 128, [8] = shared_bytes};
  return answer(value, values[attribute]);
}

int cuFuncSetAttribute(void *function, int attribute, int value) {
  printf("opted in to %d\n", value);
  return function && attribute == 8 ? answer(&shared_bytes, value) : INVALID_VALUE;
}

int cuLaunchKernel(void *function, int x, int y, int z, int threads, int height, int deep, int shared, long stream) {
  printf("launched %d x %d x %d of %d x %d x %d\n", x, y, z, threads, height, deep);
  if (allocated + (size_t)setting("MOCK_LOCAL_MEMORY", 0) > (size_t)setting("MOCK_MEMORY", 1 << 30))
    return OUT_OF_MEMORY;
  int result = function && shared <= shared_bytes ? in_stream(stream) : INVALID_VALUE;
  if (!result) fault = setting("MOCK_FAULT", 0);
  return result;
}

int cuGraphLaunch(void *graph, long stream) {
  puts("launched a graph");
  return graph ? in_stream(stream) : INVALID_VALUE;
}
