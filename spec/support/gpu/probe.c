// Drives one device, below the emitter: `gpu_probe SPACE STEP...`. A step that fails prints its error,
// and the next one runs. Kernels get a buffer of 4096 ints in slot 0, a host pointer in slot 1 and mapped memory in 2.
#include "backends/cuda/context.h"
#include "backends/cudasim/cudasim.h"
#include "core/launch/lifetime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ELEMENTS = 4096 };

typedef struct {
  kpar_space *space;
  kpar_device *device;
  kpar_gpu_module *module;
  kpar_value slots[512];
  int *mapped, host[ELEMENTS];
  bool dangles;
  char **arguments;
  kpar_error error;
} probe;

static const char *slot(probe *p) { return *p->arguments ? *p->arguments++ : ""; }
static long long number(probe *p) { return strtoll(slot(p), NULL, 0); }

static bool describe(probe *p) {
  kpar_text text = {0};
  kpar_device_describe(p->space, &text);
  printf("%smissing: %s\nscratch: %lld\n", kpar_text_string(&text), p->space->missing,
         (long long)p->space->max_scratch[0]);
  kpar_text_free(&text);
  return true;
}

static bool compile(probe *p) {
  kpar_text source = {0}, log = {0};
  kpar_device_unload(p->device, p->module);
  p->module = NULL;
  if (kpar_text_read_file(&source, slot(p), 1 << 20, &p->error))
    p->module = kpar_device_compile(p->device, source.data, KPAR_ROUNDING_AS_WRITTEN, &log, &p->error);
  if (log.length) printf("log: %s", log.data);
  kpar_text_free(&source);
  kpar_text_free(&log);
  return p->module;
}

static bool stats(probe *p) {
  bool loaded = dlopen("libnvrtc.so.13", RTLD_LAZY | RTLD_NOLOAD) || dlopen("libnvrtc.so.12", RTLD_LAZY | RTLD_NOLOAD);
  printf("%d compiles, NVRTC %s\n", (int)p->space->runtime->stats.compiles, loaded ? "loaded" : "not loaded");
  return true;
}

// launch NAME X Y Z THREADS SHARED_BYTES
static bool launch(probe *p) {
  const char *name = slot(p);
  kpar_gpu_launch shape = {.slots = p->slots};
  for (int d = 0; d < 3; d++) shape.blocks[d] = (unsigned)number(p);
  shape.threads = (unsigned)number(p);
  shape.shared_bytes = (unsigned)number(p);
  if (!p->module) return kpar_fail(&p->error, "nothing is compiled");
  kpar_gpu_function *function = kpar_device_function(p->device, p->module, name, &p->error);
  return function && kpar_device_launch(p->device, function, &shape, &p->error);
}

static bool synchronize(probe *p) { return kpar_device_synchronize(p->device, &p->error); }

static bool print(probe *p) {
  long long count = number(p);
  if (!kpar_device_memory.copy(p->space, p->host, p->slots[0].pointer, sizeof p->host, KPAR_TO_HOST, &p->error))
    return false;
  for (int e = 0; e < count; e++) printf("%d%c", p->host[e], e + 1 < count ? ' ' : '\n');
  return true;
}

static bool print_mapped(probe *p) { return printf("%d\n", *p->mapped) > 0; }

// fill TYPE VALUE COUNT
static bool fill(probe *p) {
  kpar_type type = KPAR_I32;
  kpar_type_parse(slot(p), &type);
  kpar_value value = {.i64 = number(p)};
  return kpar_device_memory.fill(p->space, p->slots[0].pointer, type, value, (size_t)number(p), &p->error);
}

static bool allocate(probe *p) {
  void *memory = kpar_device_memory.alloc(p->space, (size_t)number(p), &p->error);
  kpar_device_memory.release(p->space, memory);
  return memory;
}

// Gives slot 0 new memory, as many bytes as the argument says, or with 0 leaves it dangling.
static bool renew(probe *p) {
  size_t bytes = (size_t)number(p);
  if (!p->dangles) kpar_device_memory.release(p->space, p->slots[0].pointer);
  p->dangles = !bytes;
  if (bytes) p->slots[0].pointer = kpar_device_memory.alloc(p->space, bytes, &p->error);
  return p->slots[0].pointer;
}

static bool lend(probe *p) {
  kpar_device_memory.lend(p->space, (char *)p->slots[0].pointer + number(p));
  return true;
}

static bool print_pool(probe *p) {
  size_t idle = kpar_gpu_of(p->space)->pool.idle_bytes;
  return printf("%d allocations, %zu bytes idle\n", (int)p->space->runtime->stats.device_allocations, idle) > 0;
}

// Copies `host` to slot 0, and then spoils it.
static bool upload(probe *p) {
  for (int e = 0, first = (int)number(p); e < ELEMENTS; e++) p->host[e] = first + e;
  bool copied =
      kpar_device_memory.copy(p->space, p->slots[0].pointer, p->host, sizeof p->host, KPAR_TO_DEVICE, &p->error);
  memset(p->host, 0, sizeof p->host);
  return copied;
}

// Sends that many bytes of pinned memory to the device and back, and prints the last and the size of a stage.
static bool round_trip(probe *p) {
  size_t bytes = (size_t)number(p);
  void *ignored, *far = kpar_device_memory.alloc(p->space, bytes, &p->error);
  char *near = kpar_device_map(p->device, bytes, &ignored, &p->error);
  bool copied = far && near &&
                kpar_device_memory.copy(p->space, far, memset(near, 7, bytes), bytes, KPAR_TO_DEVICE, &p->error) &&
                kpar_device_memory.copy(p->space, memset(near, 0, bytes), far, bytes, KPAR_TO_HOST, &p->error);
  if (copied) printf("%d, staged %zu\n", near[bytes - 1], kpar_gpu_of(p->space)->staging.stages[1].bytes);
  kpar_device_unmap(p->device, near);
  kpar_device_memory.release(p->space, far);
  return copied;
}

static bool set_stream(probe *p) { return kpar_device_set_stream(p->space, kpar_cu_pointer(number(p)), &p->error); }

// Changes the stream without the wait.
static bool stray(probe *p) {
  p->space->stream = kpar_cu_pointer(number(p));
  return true;
}

static bool interrupt(probe *p) {
  p->space->runtime->interrupted = number(p) != 0;
  return true;
}

static bool print_signal_flags(probe *p) {
  struct sigaction action;
  if (sigaction(SIGINT, NULL, &action) != 0) return kpar_fail(&p->error, "no handler");
  return printf("%d\n", action.sa_flags & (SA_RESTART | SA_SIGINFO)) > 0;
}

static void *step(void *context);

// These two take the next step in another thread, or in a child and then here.
static bool in_thread(probe *p) {
  pthread_t thread;
  return pthread_create(&thread, NULL, step, p) == 0 && pthread_join(thread, NULL) == 0;
}

static bool in_child(probe *p) {
  pid_t child = fork();
  if (child) return waitpid(child, NULL, 0) == child;
  step(p);
  _exit(0);
}

static void *step(void *context) {
  static const struct {
    const char *name;
    bool (*run)(probe *);
  } steps[] = {{"describe", describe},
               {"compile", compile},
               {"stats", stats},
               {"launch", launch},
               {"sync", synchronize},
               {"print", print},
               {"mapped", print_mapped},
               {"fill", fill},
               {"alloc", allocate},
               {"interrupt", interrupt},
               {"thread", in_thread},
               {"fork", in_child},
               {"signal", print_signal_flags},
               {"renew", renew},
               {"lend", lend},
               {"pool", print_pool},
               {"upload", upload},
               {"pinned", round_trip},
               {"stream", set_stream},
               {"stray", stray}};
  probe *p = context;
  const char *name = slot(p);
  int s = 0;
  while (s < KPAR_COUNT(steps) && strcmp(steps[s].name, name) != 0) s++;
  if (s == KPAR_COUNT(steps))
    printf("unknown step '%s'\n", name);
  else if (!steps[s].run(p))
    printf("error: %s\n", p->error.message);
  fflush(stdout);
  return NULL;
}

static bool fence(kpar_space *space, kpar_error *error) { return kpar_device_synchronize((kpar_device *)space, error); }

static void run(probe *p) {
  p->device = (kpar_device *)p->space;
  p->slots[0].pointer = kpar_device_memory.alloc(p->space, sizeof p->host, &p->error);
  p->slots[1].pointer = p->host;
  p->mapped = kpar_device_map(p->device, sizeof *p->mapped, &p->slots[2].pointer, &p->error);
  while (*p->arguments) step(p);
  kpar_device_unload(p->device, p->module);
  kpar_device_unmap(p->device, p->mapped);
  if (!p->dangles) kpar_device_memory.release(p->space, p->slots[0].pointer);
}

int main(int count, char **arguments) {
  static const kpar_backend real = {"cuda",        NULL, &kpar_device_memory, kpar_device_open, kpar_device_close,
                                    .fence = fence},
                            simulated = {"cudasim",         NULL,          &kpar_device_memory, kpar_sim_open,
                                         kpar_device_close, .fence = fence};
  static const kpar_backend *const backends[] = {&real, &simulated, NULL};
  probe p = {.arguments = arguments + (count > 0)};
  kpar_runtime *runtime = kpar_runtime_open(backends, NULL, &p.error);
  p.space = runtime ? kpar_runtime_find_space(runtime, slot(&p), &p.error) : NULL;
  if (p.space) run(&p);
  if (runtime) kpar_runtime_close(runtime);
  return !p.space;
}
