#include "backends/cuda/toolkit.h"

#include "core/base/text.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool in_folder(const char *folder, const char *below, const char *name, char *path) {
  char candidate[PATH_MAX];
  return folder && *folder && snprintf(candidate, sizeof candidate, "%s%s/%s", folder, below, name) < PATH_MAX &&
         realpath(candidate, path);
}

static bool already_loaded(const char *name, char *path) {
  void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return false;
  struct link_map *map = NULL;
  bool found = dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 && realpath(map->l_name, path);
  dlclose(library);
  return found;
}

#ifdef __GLIBC__
static bool in_search_list(void *program, const char *name, char *path) {
  Dl_serinfo size;
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return false;
  Dl_serinfo *list = malloc(size.dls_size);
  if (!list) return false;
  list->dls_size = size.dls_size;
  list->dls_cnt = size.dls_cnt;
  bool found = false;
  if (dlinfo(program, RTLD_DI_SERINFO, list) == 0)
    for (unsigned d = 0; d < list->dls_cnt && !found; d++)
      found = in_folder(list->dls_serpath[d].dls_name, "", name, path);
  free(list);
  return found;
}
#else // only glibc tells where its loader looks, and NVIDIA's libraries load with no other
#define in_search_list(program, name, path) false
#endif

// The program's run path, LD_LIBRARY_PATH and the system's folders.
static bool on_search_path(const char *name, char *path) {
  void *program = dlopen(NULL, RTLD_LAZY);
  if (!program) return false;
  bool found = in_search_list(program, name, path);
  dlclose(program);
  return found;
}

// Every format of the loader's cache holds full paths as strings that end with a zero byte.
static bool in_loader_cache(const char *name, char *path) {
  kpar_text cache = {0};
  kpar_error ignored;
  bool found = false;
  if (kpar_text_read_file(&cache, "/etc/ld.so.cache", (size_t)1 << 26, &ignored))
    for (size_t at = 0; at < cache.length && !found; at += strlen(cache.data + at) + 1) {
      const char *entry = cache.data + at;
      found = *entry == '/' && strcmp(basename(entry), name) == 0 && realpath(entry, path);
    }
  kpar_text_free(&cache);
  return found;
}

bool kpar_toolkit_find(const char *name, char path[PATH_MAX]) {
  if (already_loaded(name, path) || on_search_path(name, path) || in_loader_cache(name, path)) return true;
  const char *const homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
  for (int h = 0; h < KPAR_COUNT(homes); h++)
    if (in_folder(homes[h], "/lib64", name, path) || in_folder(homes[h], "/lib", name, path)) return true;
  return false;
}
