#include "core/jit/module.h"

#include "core/jit/cache.h"
#include "core/jit/compiler.h"
#include "core/jit/loader.h"

#include <dlfcn.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct kpar_module {
  kpar_hash key; // first, so that a module is compared as its key
  void *handle;
  size_t users;
};

struct kpar_jit {
  void *modules; // a tree of <search.h>
  kpar_target native;
  kpar_compiler compilers[2]; // C, C++
};

typedef struct {
  kpar_runtime *runtime;
  const kpar_build *build;
  kpar_hash content;
  kpar_compiler *compiler;
  kpar_target target;
  kpar_text *log;
} request;

static bool open_jit(kpar_runtime *runtime, kpar_error *error) {
  if (runtime->jit) return true;
  runtime->jit = calloc(1, sizeof *runtime->jit);
  if (!runtime->jit) return kpar_fail_memory(error);
  runtime->jit->native = kpar_target_native();
  return true;
}

static bool choose_target(kpar_runtime *runtime, kpar_target *target, kpar_error *error) {
  return open_jit(runtime, error) &&
         kpar_target_choose(target, &runtime->jit->native, runtime->settings[KPAR_SETTING_CPU], error);
}

static kpar_hash hash_build(const kpar_build *build) {
  kpar_hash hash = {0};
  kpar_hash_add_string(&hash, build->cxx ? "c++" : "c");
  kpar_hash_add_string(&hash, build->source);
  const char *const *lists[] = {build->flags, build->gcc_flags, build->clang_flags, build->libraries};
  for (int l = 0; l < KPAR_COUNT(lists); l++) {
    for (const char *const *argument = lists[l]; argument && *argument; argument++)
      kpar_hash_add_string(&hash, *argument);
    kpar_hash_add_string(&hash, NULL);
  }
  return hash;
}

static bool identify(void *context, kpar_hash *key, kpar_error *error) {
  request *r = context;
  if (!kpar_compiler_find(r->compiler, r->runtime, r->build->cxx, error)) return false;
  kpar_hash_add(key, &r->compiler->identity, sizeof r->compiler->identity);
  kpar_hash_add(key, &r->target.model, sizeof r->target.model);
  return true;
}

static bool compile(void *context, kpar_text *object, kpar_error *error) {
  request *r = context;
  return kpar_compiler_build(r->compiler, r->runtime, r->build, &r->target, object, r->log, error);
}

static bool accepts(void *context, const char *target) {
  return kpar_target_covers(&((const request *)context)->target, target);
}

static bool fetch(request *r, kpar_text *object, kpar_text *path, kpar_error *error) {
  const kpar_recipe recipe = {r->content, r->target.name, identify, compile, r, accepts};
  return kpar_cache_fetch_file(r->runtime, &recipe, object, path, error);
}

// A pack may be made for a level above this CPU's. The run that makes it then goes on with native code.
static bool make_target_runnable(request *r, kpar_error *error) {
  const kpar_target *native = &r->runtime->jit->native;
  if (kpar_target_covers(native, r->target.name)) return true;
  if (!r->runtime->settings[KPAR_SETTING_PACK_INTO])
    return kpar_fail(error, "this CPU cannot run code for %s (set by KPAR_CPU_LEVEL)", r->target.name);
  kpar_text object = {0};
  bool packed = fetch(r, &object, NULL, error);
  kpar_text_free(&object);
  r->target = *native;
  return packed;
}

static void *fetch_and_open(request *r, kpar_error *error) {
  kpar_text object = {0}, path = {0};
  void *handle = NULL;
  if (make_target_runnable(r, error) && fetch(r, &object, &path, error))
    handle = kpar_loader_open(&object, kpar_text_string(&path), error);
  kpar_text_free(&object);
  kpar_text_free(&path);
  return handle;
}

static int compare_keys(const void *a, const void *b) { return memcmp(a, b, sizeof(kpar_hash)); }

static void unload(void *module) {
  dlclose(((kpar_module *)module)->handle);
  free(module);
}

static kpar_module *add_module(request *r, kpar_hash key, kpar_error *error) {
  void *handle = fetch_and_open(r, error);
  if (!handle) return NULL;
  kpar_module *module = malloc(sizeof *module);
  if (module) *module = (kpar_module){key, handle, 1};
  if (module && tsearch(module, &r->runtime->jit->modules, compare_keys)) return module;
  dlclose(handle);
  free(module);
  kpar_error_set(error, "out of memory");
  return NULL;
}

kpar_module *kpar_module_load(kpar_runtime *runtime, const kpar_build *build, kpar_text *log, kpar_error *error) {
  request r = {.runtime = runtime, .build = build, .content = hash_build(build), .log = log};
  if (!choose_target(runtime, &r.target, error)) return NULL;
  if (kpar_wants_debug_info(runtime)) kpar_hash_add_string(&r.content, "-g");
  r.compiler = &runtime->jit->compilers[build->cxx];
  kpar_hash key = r.content;
  kpar_hash_add_string(&key, r.target.name);
  kpar_hash_add_string(&key, runtime->settings[build->cxx ? KPAR_SETTING_CXX : KPAR_SETTING_CC]);
  kpar_hash_add_string(&key, runtime->settings[KPAR_SETTING_PACK_INTO]);
  kpar_module **loaded = (kpar_module **)tfind(&key, &runtime->jit->modules, compare_keys);
  if (!loaded) return add_module(&r, key, error);
  (*loaded)->users++;
  return *loaded;
}

void kpar_module_release(kpar_runtime *runtime, kpar_module *module) {
  if (!module || --module->users > 0) return;
  tdelete(module, &runtime->jit->modules, compare_keys);
  unload(module);
}

void *kpar_module_symbol(kpar_module *module, const char *name) { return dlsym(module->handle, name); }

void kpar_jit_describe(kpar_runtime *runtime, bool cxx, kpar_text *text) {
  kpar_error error;
  kpar_compiler compiler = {0};
  kpar_target target;
  bool found = kpar_compiler_find(&compiler, runtime, cxx, &error);
  kpar_text_printf(text, "compiler: %s\n", found ? compiler.path.text : error.message);
  kpar_text_printf(text, "target: %s\n", choose_target(runtime, &target, &error) ? target.name : error.message);
}

void kpar_jit_close(kpar_runtime *runtime) {
  if (runtime->jit) tdestroy(runtime->jit->modules, unload);
  free(runtime->jit);
  runtime->jit = NULL;
}
