#include "backends/cuda/nvtx.h"

#include "backends/cuda/driver.h"
#include "backends/cuda/toolkit.h"
#include "core/device/profile.h"

#include <dlfcn.h>
#include <stdlib.h>

static bool load(const char *name, kpar_ranges *ranges) {
  static const char *const symbols[] = {"nvtxRangePushA", "nvtxRangePop"};
  char path[PATH_MAX];
  void *library = kpar_toolkit_find(name, path) ? dlopen(path, RTLD_LAZY | RTLD_NODELETE) : NULL;
  if (!library) return false;
  const char *lacking = kpar_load_symbols(library, symbols, KPAR_COUNT(symbols), ranges);
  dlclose(library);
  return !lacking;
}

bool kpar_nvtx_attach(kpar_runtime *runtime, kpar_error *error) {
  kpar_ranges ranges;
  const char *tool = getenv("NVTX_INJECTION64_PATH");
  // Newer toolkits have the first library, and older ones the second.
  if (!tool || !*tool || !(load("libnvtx3interop.so.1", &ranges) || load("libnvToolsExt.so.1", &ranges))) return true;
  kpar_profile *profile = kpar_profile_open(runtime, error);
  if (profile) profile->ranges = ranges;
  return profile;
}
