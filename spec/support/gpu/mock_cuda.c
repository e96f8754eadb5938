// A stand-in for libcuda.so.1 that runs nothing. It refuses calls made without its context, and prints those that
// matter. Environment variables named MOCK_... choose its answers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_PTX = 218, MULTIPROCESSORS = 108 };

static char primary, foreign, memory[1 << 16];
static _Thread_local void *stack[4];
static _Thread_local int depth;
static int shared_bytes = 48 << 10;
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

static int hand_out(void **pointer) {
  *pointer = memory;
  return in_context();
}

#define SAME_AS(function, name) __typeof__(function) name __attribute__((alias(#function))); // NOLINT
SAME_AS(hand_out, cuMemAlloc_v2)
SAME_AS(hand_out, cuMemHostAlloc)
SAME_AS(hand_out, cuMemHostGetDevicePointer_v2)
SAME_AS(hand_out, cuModuleGetFunction)
SAME_AS(in_context, cuMemGetInfo_v2)
SAME_AS(in_context, cuMemFree_v2)
SAME_AS(in_context, cuMemFreeHost)
SAME_AS(in_context, cuMemcpyHtoD_v2)
SAME_AS(in_context, cuMemcpyDtoH_v2)
SAME_AS(in_context, cuMemcpyDtoD_v2)
SAME_AS(in_context, cuMemsetD8_v2)
SAME_AS(in_context, cuMemsetD16_v2)
SAME_AS(in_context, cuMemsetD32_v2)
SAME_AS(in_context, cuModuleUnload)
SAME_AS(in_context, cuStreamSynchronize)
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

int cuDevicePrimaryCtxRelease_v2(void) { return printf("released with %d contexts pushed\n", depth) < 0; }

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

int cuLaunchKernel(void *function, int x, int y, int z, int threads, int height, int deep, int shared) {
  printf("launched %d x %d x %d of %d x %d x %d\n", x, y, z, threads, height, deep);
  int result = function && shared <= shared_bytes ? in_context() : INVALID_VALUE;
  if (!result) fault = setting("MOCK_FAULT", 0);
  return result;
}
