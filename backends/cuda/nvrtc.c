#include "backends/cuda/nvrtc.h"

#include "backends/cuda/toolkit.h"
#include "core/jit/cache.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#if __has_include(<nvrtc.h>)
#include <nvrtc.h>
KPAR_NVRTC_CONSTANTS(KPAR_CU_CHECK_CONSTANT)
KPAR_NVRTC_FUNCTIONS(KPAR_CU_CHECK_FUNCTION)
#endif

typedef struct {
  kpar_nvrtc *nvrtc;
  kpar_runtime *runtime;
  const kpar_cuda_source *source;
  const char *architecture;
  bool is_present;
  const char *option; // with this, the product is the log
} compilation;

// C++20 is for C's designated initialisers.
#define OPTIONS "-std=c++20", "-default-device", "--device-int128", "-lineinfo"

static const char *const rounding_options[] = {[KPAR_ROUNDING_AS_WRITTEN] = "--fmad=false",
                                               [KPAR_ROUNDING_FUSED] = "--fmad=true",
                                               [KPAR_ROUNDING_FAST] = "--use_fast_math"};

bool kpar_nvrtc_find(kpar_nvrtc *nvrtc, kpar_error *error) {
  for (int major = nvrtc->newest; major >= KPAR_NVRTC_OLDEST && !nvrtc->path[0]; major--) {
    char name[32];
    snprintf(name, sizeof name, "libnvrtc.so.%d", major);
    if (!kpar_toolkit_find(name, nvrtc->path)) nvrtc->path[0] = '\0';
  }
  return nvrtc->path[0] ||
         kpar_fail(error, "NVRTC (libnvrtc.so.12%s) was not found; set CUDA_HOME to the CUDA toolkit's folder",
                   nvrtc->newest > KPAR_NVRTC_OLDEST ? " or .13" : "; this driver or GPU is too old for .13");
}

// NVRTC asks the loader for this library by name, and so misses the one beside it unless that is already loaded.
static void load_builtins(const kpar_nvrtc *nvrtc) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(strrchr(nvrtc->path, '/') - nvrtc->path),
           nvrtc->path, nvrtc->major, nvrtc->minor);
  void *library = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
  if (library) dlclose(library);
}

bool kpar_nvrtc_load(kpar_nvrtc *nvrtc, kpar_error *error) {
  static const char *const symbols[] = {KPAR_NVRTC_FUNCTIONS(KPAR_CU_SYMBOL)};
  if (nvrtc->major) return true;
  if (!kpar_nvrtc_find(nvrtc, error)) return false;
  void *library = dlopen(nvrtc->path, RTLD_LAZY | RTLD_NODELETE);
  if (!library) return kpar_fail(error, "cannot load NVRTC: %s", dlerror());
  const char *lacking = kpar_load_symbols(library, symbols, KPAR_COUNT(symbols), &nvrtc->call);
  dlclose(library);
  if (lacking) return kpar_fail(error, "%s lacks %s", nvrtc->path, lacking);
  nvrtc->call.version(&nvrtc->major, &nvrtc->minor);
  load_builtins(nvrtc);
  return true;
}

static bool identify(void *context, kpar_hash *key, kpar_error *error) {
  kpar_nvrtc *nvrtc = ((compilation *)context)->nvrtc;
  if (!kpar_nvrtc_find(nvrtc, error)) return false;
  struct stat file;
  if (stat(nvrtc->path, &file) != 0) return kpar_fail(error, "%s is gone", nvrtc->path);
  const int64_t facts[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
  kpar_hash_add_string(key, nvrtc->path);
  kpar_hash_add(key, facts, sizeof facts);
  return true;
}

// Adds the log, the CUBIN or the PTX, which NVRTC hands over in the same way.
static bool take(kpar_nvrtc_program program, kpar_cu_result (*measure)(kpar_nvrtc_program, size_t *),
                 kpar_cu_result (*read)(kpar_nvrtc_program, char *), kpar_text *text) {
  size_t size = 0;
  if (measure(program, &size) != KPAR_NVRTC_SUCCESS || !size) return false;
  char *bytes = malloc(size);
  bool taken = bytes && read(program, bytes) == KPAR_NVRTC_SUCCESS;
  if (taken) kpar_text_add(text, bytes, size);
  free(bytes);
  return taken && !text->failed;
}

static bool report(const compilation *job, kpar_nvrtc_program program, kpar_cu_result result, kpar_error *error) {
  const kpar_nvrtc *nvrtc = job->nvrtc;
  kpar_text output = {0};
  take(program, nvrtc->call.log_size, nvrtc->call.log, &output);
  const char *text = kpar_text_string(&output);
  if (result == KPAR_NVRTC_ERROR_COMPILATION) kpar_text_puts(job->source->log, text);
  kpar_error_set(error, "NVRTC %d.%d cannot compile for %s (error %u): %s", nvrtc->major, nvrtc->minor,
                 job->architecture, result, text);
  kpar_text_free(&output);
  return false;
}

// NVRTC takes these signals over while it compiles, and puts the host's handlers back without their flags. So they
// are held back meanwhile and restored whole, by one thread at a time.
static kpar_cu_result compile_keeping_signals(const kpar_nvrtc *nvrtc, kpar_nvrtc_program program, int count,
                                              const char *const *options) {
  static const int signals[] = {SIGINT, SIGTERM, SIGXFSZ};
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  struct sigaction actions[KPAR_COUNT(signals)];
  sigset_t held, before;
  sigemptyset(&held);
  pthread_mutex_lock(&lock);
  for (int s = 0; s < KPAR_COUNT(signals); s++) {
    sigaddset(&held, signals[s]);
    sigaction(signals[s], NULL, &actions[s]);
  }
  pthread_sigmask(SIG_BLOCK, &held, &before);
  kpar_cu_result result = nvrtc->call.compile(program, count, options);
  for (int s = 0; s < KPAR_COUNT(signals); s++) sigaction(signals[s], &actions[s], NULL);
  pthread_mutex_unlock(&lock);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return result;
}

kpar_cu_result kpar_nvrtc_compile(const kpar_nvrtc *nvrtc, const kpar_cuda_source *source, const char *architecture,
                                  const char *option, kpar_nvrtc_program *program) {
  char target[48];
  snprintf(target, sizeof target, "-arch=%s", architecture);
  const char *options[10] = {target, OPTIONS};
  int count = 0;
  while (options[count]) count++;
  if (option) options[count++] = option;
  options[count++] = rounding_options[source->rounding];
  // From 12.9 on, NVRTC would start the driver for the sake of a cache of its own.
  if (nvrtc->major * 100 + nvrtc->minor >= 1209) options[count++] = "--no-cache";
  kpar_cu_result result = nvrtc->call.create(program, source->source, "kernel.cu", 0, NULL, NULL);
  return result == KPAR_NVRTC_SUCCESS ? compile_keeping_signals(nvrtc, *program, count, options) : result;
}

// The latest architecture that NVRTC knows, up to the wanted one. Without any, NVRTC is left to refuse that.
static int nearest_architecture(const kpar_nvrtc *nvrtc, int wanted) {
  int known[256], count = 0;
  if (nvrtc->call.architecture_count(&count) || count > KPAR_COUNT(known) || nvrtc->call.architectures(known))
    return wanted;
  while (count > 0 && known[count - 1] > wanted) count--;
  return count > 0 ? known[count - 1] : wanted;
}

static bool build(void *context, kpar_text *image, kpar_error *error) {
  const compilation *job = context;
  kpar_nvrtc *nvrtc = job->nvrtc;
  if (job->runtime->interrupted) return kpar_fail(error, "interrupted");
  if (!kpar_nvrtc_load(nvrtc, error)) return false;
  int wanted = (int)strtol(job->architecture + strlen("sm_"), NULL, 10);
  int nearest = job->is_present ? nearest_architecture(nvrtc, wanted) : wanted;
  bool is_ptx = nearest != wanted;
  char virtual[32];
  snprintf(virtual, sizeof virtual, "compute_%d", nearest);
  kpar_nvrtc_program program = NULL;
  kpar_cu_result result =
      kpar_nvrtc_compile(nvrtc, job->source, is_ptx ? virtual : job->architecture, job->option, &program);
  bool built = result != KPAR_NVRTC_SUCCESS ? report(job, program, result, error)
               : job->option ? take(program, nvrtc->call.log_size, nvrtc->call.log, image) || kpar_fail_memory(error)
               : is_ptx      ? take(program, nvrtc->call.ptx_size, nvrtc->call.ptx, image) || kpar_fail_memory(error)
                        : take(program, nvrtc->call.cubin_size, nvrtc->call.cubin, image) || kpar_fail_memory(error);
  nvrtc->call.destroy(&program);
  return built;
}

static bool fetch(compilation *job, kpar_text *product, kpar_error *error) {
  static const char *const options[] = {OPTIONS};
  kpar_recipe recipe = {.target = job->architecture, .identify = identify, .build = build, .context = job};
  kpar_hash_add_string(&recipe.content, job->source->source);
  kpar_hash_add_string(&recipe.content, rounding_options[job->source->rounding]);
  for (int o = 0; o < KPAR_COUNT(options); o++) kpar_hash_add_string(&recipe.content, options[o]);
  if (job->option) kpar_hash_add_string(&recipe.content, job->option);
  return kpar_cache_fetch(job->runtime, &recipe, product, error);
}

bool kpar_nvrtc_fetch(kpar_nvrtc *nvrtc, kpar_runtime *runtime, const kpar_cuda_source *source,
                      const char *architecture, bool is_present, kpar_text *image, kpar_error *error) {
  return fetch(&(compilation){nvrtc, runtime, source, architecture, is_present, NULL}, image, error);
}

bool kpar_nvrtc_report(kpar_nvrtc *nvrtc, kpar_runtime *runtime, const kpar_cuda_source *source,
                       const char *architecture, kpar_text *report, kpar_error *error) {
  return fetch(&(compilation){nvrtc, runtime, source, architecture, false, "--ptxas-options=-v"}, report, error);
}
