// `gpu_bench SCRIPT [ARGS]` runs a script with a table `cuda`, which calls the driver directly for the baselines.
// It goes through the back end's table of driver functions, so that the baselines run on cudasim as well.
#include "backends/cuda/context.h"
#include "lua/binding/binding.h"
#include "lua/include/kpar.h"

#include <dlfcn.h>
#include <lualib.h>
#include <stdio.h>

enum { MAX_SLOTS = 8 };

static kpar_gpu *current_gpu(lua_State *L) {
  kpar_error error;
  kpar_space *space = kpar_runtime_space(kpar_lua_runtime(L), NULL, &error);
  if (!space) kpar_lua_raise(L, &error);
  if (space->backend->memory != &kpar_device_memory) kpar_lua_fail(L, "the space '%s' is no GPU", space->name);
  return kpar_gpu_of(space);
}

static kpar_gpu *enter(lua_State *L) {
  kpar_gpu *gpu = current_gpu(L);
  kpar_error error;
  if (!kpar_context_enter(gpu, &error)) kpar_lua_raise(L, &error);
  return gpu;
}

static int leave(lua_State *L, kpar_gpu *gpu, kpar_cu_result result) {
  kpar_error error;
  bool succeeded = kpar_context_check(gpu, result, "run a baseline", &error);
  kpar_context_leave(gpu);
  if (!succeeded) kpar_lua_raise(L, &error);
  return 0;
}

static kpar_cu_address slot(lua_State *L, int index) { return (kpar_cu_address)luaL_checkinteger(L, index); }

// cuda.address(view), for a view that is on the GPU.
static int address(lua_State *L) {
  kpar_array array;
  const char *problem = kpar_get(L, 1, KPAR_GET_IN_PLACE | KPAR_GET_WRITE, &array);
  if (problem || !array.space) kpar_lua_fail(L, "%s", problem ? problem : "the view is not on the GPU");
  lua_pushinteger(L, (lua_Integer)kpar_cu_address_of(array.data));
  return 1;
}

// cuda.copy(to, from, bytes)
static int copy(lua_State *L) {
  kpar_cu_address to = slot(L, 1), from = slot(L, 2), bytes = slot(L, 3);
  kpar_gpu *gpu = enter(L);
  return leave(L, gpu, gpu->driver.copy_on_device(to, from, bytes, gpu->device.space.stream));
}

typedef struct {
  kpar_device *device;
  void *memory;
  size_t bytes;
} pinned;

static int unpin(lua_State *L) {
  const pinned *p = lua_touserdata(L, 1);
  kpar_device_unmap(p->device, p->memory);
  return 0;
}

// cuda.pin(from, bytes) is a copy of device memory in pinned memory.
static int pin(lua_State *L) {
  void *from = kpar_cu_pointer(slot(L, 1)), *on_device;
  pinned *p = lua_newuserdatauv(L, sizeof *p, 0);
  *p = (pinned){&current_gpu(L)->device, NULL, slot(L, 2)};
  luaL_setmetatable(L, "pinned");
  kpar_error error;
  p->memory = kpar_device_map(p->device, p->bytes, &on_device, &error);
  if (!p->memory || !kpar_device_memory.copy(&p->device->space, p->memory, from, p->bytes, KPAR_TO_HOST, &error))
    kpar_lua_raise(L, &error);
  return 1;
}

// cuda.upload(times, pinned, to)
static int upload(lua_State *L) {
  const pinned *p = luaL_checkudata(L, 2, "pinned");
  kpar_cu_address times = slot(L, 1), to = slot(L, 3);
  kpar_gpu *gpu = enter(L);
  kpar_cu_result result = KPAR_CUDA_SUCCESS;
  while (times-- && !result) result = gpu->driver.copy_to_device(to, p->memory, p->bytes, gpu->device.space.stream);
  return leave(L, gpu, result);
}

// The library makes no streams, so its table lacks these. The simulator takes any pointer for one.
#define STREAM_FUNCTIONS(X)                                                                                            \
  X(create, cuStreamCreate, kpar_cu_stream *, unsigned) X(destroy, cuStreamDestroy_v2, kpar_cu_stream)
#define STREAM_CONSTANTS(X) X(CU_STREAM_NON_BLOCKING, 1)
enum { STREAM_CONSTANTS(KPAR_CU_CONSTANT) };

#if __has_include(<cuda.h>)
#include <cuda.h>
STREAM_CONSTANTS(KPAR_CU_CHECK_CONSTANT)
STREAM_FUNCTIONS(KPAR_CU_CHECK_FUNCTION)
#endif

typedef struct {
  STREAM_FUNCTIONS(KPAR_CU_FIELD)
  kpar_cu_stream handle;
} stream;

static void give_stream(lua_State *L, void *handle) {
  const char *problem = kpar_set_stream(L, NULL, handle);
  if (problem) kpar_lua_fail(L, "%s", problem);
}

static int close_stream(lua_State *L) {
  const stream *s = lua_touserdata(L, 1);
  give_stream(L, NULL);
  kpar_gpu *gpu = enter(L);
  return leave(L, gpu, s->handle ? s->destroy(s->handle) : KPAR_CUDA_SUCCESS);
}

// cuda.stream() gives the state a new non-blocking stream, until its result is closed.
static int open_stream(lua_State *L) {
  static const char *const symbols[] = {STREAM_FUNCTIONS(KPAR_CU_SYMBOL)};
  stream *s = lua_newuserdatauv(L, sizeof *s, 0);
  *s = (stream){0};
  luaL_setmetatable(L, "stream");
  if (!current_gpu(L)->simulator) {
    const char *lacking = kpar_load_symbols(dlopen("libcuda.so.1", RTLD_NOW), symbols, KPAR_COUNT(symbols), s);
    if (lacking) kpar_lua_fail(L, "the driver lacks %s", lacking);
    kpar_gpu *gpu = enter(L);
    leave(L, gpu, s->create(&s->handle, KPAR_CU_STREAM_NON_BLOCKING));
  }
  give_stream(L, s->handle ? (void *)s->handle : s);
  return 1;
}

typedef struct {
  kpar_device *device;
  kpar_gpu_module *module;
  kpar_gpu_function *function;
} kernel;

static int unload(lua_State *L) {
  const kernel *k = lua_touserdata(L, 1);
  kpar_device_unload(k->device, k->module);
  return 0;
}

// cuda.compile(source, name)
static int compile(lua_State *L) {
  const char *source = luaL_checkstring(L, 1), *name = luaL_checkstring(L, 2);
  kernel *k = lua_newuserdatauv(L, sizeof *k, 0);
  *k = (kernel){.device = &current_gpu(L)->device};
  luaL_setmetatable(L, "kernel");
  kpar_text log = {0};
  kpar_error error;
  k->module = kpar_device_compile(k->device, source, KPAR_ROUNDING_FUSED, &log, &error);
  kpar_text_free(&log);
  if (k->module) k->function = kpar_device_function(k->device, k->module, name, &error);
  if (!k->function) kpar_lua_raise(L, &error);
  return 1;
}

// cuda.launch(times, kernel, blocks, threads, shared_bytes, slots...)
static int launch(lua_State *L) {
  kpar_cu_function function = ((kernel *)luaL_checkudata(L, 2, "kernel"))->function->handle;
  kpar_cu_address times = slot(L, 1), slots[MAX_SLOTS] = {0};
  unsigned blocks = (unsigned)slot(L, 3), threads = (unsigned)slot(L, 4), shared_bytes = (unsigned)slot(L, 5);
  for (int w = 0; w < MAX_SLOTS; w++) slots[w] = (kpar_cu_address)luaL_optinteger(L, 6 + w, 0);
  void *parameters[] = {slots};
  kpar_gpu *gpu = enter(L);
  kpar_cu_result result = KPAR_CUDA_SUCCESS;
  while (times-- && !result)
    result = gpu->driver.launch(function, blocks, 1, 1, threads, 1, 1, shared_bytes, gpu->device.space.stream,
                                parameters, NULL);
  return leave(L, gpu, result);
}

// cuda.call(times, library, name, from, to, count), for a function of cub.cu.
static int call(lua_State *L) {
  kpar_cu_address times = slot(L, 1), from = slot(L, 4), to = slot(L, 5), count = slot(L, 6);
  const char *name = luaL_checkstring(L, 3);
  void *library = dlopen(luaL_checkstring(L, 2), RTLD_NOW);
  const char *(*function)(const void *, void *, int) = NULL;
  if (library) *(void **)&function = dlsym(library, name);
  if (!function) kpar_lua_fail(L, "%s", dlerror());
  kpar_gpu *gpu = enter(L);
  const char *problem = NULL;
  while (times-- && !problem) problem = function(kpar_cu_pointer(from), kpar_cu_pointer(to), (int)count);
  kpar_context_leave(gpu);
  if (problem) kpar_lua_fail(L, "%s: %s", name, problem);
  return 0;
}

static void define_class(lua_State *L, const char *name, const char *event, lua_CFunction end) {
  luaL_newmetatable(L, name);
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  lua_pushcclosure(L, end, 1);
  lua_setfield(L, -2, event);
}

static int run(lua_State *L) {
  static const luaL_Reg functions[] = {{"address", address}, {"copy", copy},          {"compile", compile},
                                       {"launch", launch},   {"call", call},          {"pin", pin},
                                       {"upload", upload},   {"stream", open_stream}, {NULL, NULL}};
  char **arguments = lua_touserdata(L, 1);
  luaL_openlibs(L);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  define_class(L, "kernel", "__gc", unload);
  define_class(L, "pinned", "__gc", unpin);
  define_class(L, "stream", "__close", close_stream);
  lua_newtable(L);
  lua_getfield(L, LUA_REGISTRYINDEX, KPAR_STATE_KEY);
  luaL_setfuncs(L, functions, 1);
  lua_setglobal(L, "cuda");
  lua_newtable(L);
  for (int a = 0; arguments[a]; a++) {
    lua_pushstring(L, arguments[a]);
    lua_rawseti(L, -2, a);
  }
  lua_setglobal(L, "arg");
  if (luaL_loadfile(L, arguments[0]) != LUA_OK) lua_error(L);
  lua_call(L, 0, 0);
  return 0;
}

int main(int count, char **arguments) {
  lua_State *L = count > 1 ? luaL_newstate() : NULL;
  if (!L) {
    fputs("usage: gpu_bench scripts/bench/gpu/run.lua [--help]\n", stderr);
    return 2;
  }
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, (void *)(arguments + 1));
  bool failed = lua_pcall(L, 1, 0, 0) != LUA_OK;
  if (failed) fprintf(stderr, "gpu_bench: %s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
