#include "core/launch/lifetime.h"

#include "core/device/profile.h"
#include "core/jit/module.h"
#include "core/plan/definition.h"

#include <stdlib.h>

static const char *const variables[KPAR_SETTING_COUNT] = {
    [KPAR_SETTING_SPACE] = "KPAR_SPACE",
    [KPAR_SETTING_CACHE_DIR] = "KPAR_CACHE_DIR",
    [KPAR_SETTING_CACHE_SIZE] = "KPAR_CACHE_SIZE",
    [KPAR_SETTING_CC] = "KPAR_CC",
    [KPAR_SETTING_CXX] = "KPAR_CXX",
    [KPAR_SETTING_CPU] = "KPAR_CPU_LEVEL",
    [KPAR_SETTING_GPU_ARCHS] = "KPAR_GPU_ARCHS",
    [KPAR_SETTING_GPU_POOL] = "KPAR_GPU_POOL",
    [KPAR_SETTING_PACK] = "KPAR_PACK",
    [KPAR_SETTING_DEBUG_INFO] = "KPAR_DEBUG_INFO",
    [KPAR_SETTING_TUNE] = "KPAR_TUNE",
    [KPAR_SETTING_TEST_VERSION] = "KPAR_TEST_VERSION",
    [KPAR_SETTING_TEST_RECORDS] = "KPAR_TEST_RECORDS",
    [KPAR_SETTING_TEST_REPLAY] = "KPAR_TEST_REPLAY",
};

kpar_runtime *kpar_runtime_open(const kpar_backend *const *backends, const kpar_backend *checker, kpar_error *error) {
  kpar_runtime *runtime = calloc(1, sizeof *runtime);
  if (!runtime) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  runtime->backends = backends;
  runtime->checker = checker;
  for (int s = 0; s < KPAR_SETTING_COUNT; s++) {
    if (!variables[s] || kpar_runtime_set(runtime, (kpar_setting)s, getenv(variables[s]), error)) continue;
    kpar_runtime_close(runtime);
    return NULL;
  }
  return runtime;
}

void kpar_runtime_close(kpar_runtime *runtime) {
  while (runtime->spaces) {
    kpar_space *space = runtime->spaces;
    runtime->spaces = space->next;
    space->backend->close(space);
  }
  kpar_jit_close(runtime);
  kpar_definitions_close(runtime);
  kpar_profile_close(runtime->profile);
  for (int s = 0; s < KPAR_SETTING_COUNT; s++) free(runtime->settings[s]);
  free(runtime);
}
