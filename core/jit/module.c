#include "core/jit/module.h"

#include "core/jit/compiler.h"
#include "core/jit/loader.h"

#include <dlfcn.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct kpar_module {
  kpar_hash key; // first, so that a module is compared as its key
  void *handle;
  kpar_text object;
  size_t users;
  kpar_hash content;
  char target[sizeof((kpar_origin *)0)->target];
};

struct kpar_jit {
  void *modules; // a tree of <search.h>
  kpar_target native;
  kpar_compiler compilers[2]; // C, C++
};

typedef struct {
  kpar_runtime *runtime;
  const kpar_build *build;
  kpar_hash content, key;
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

static bool compile_in_background(request *r, kpar_text *object, kpar_error *error) {
  kpar_compilation **compilation = r->build->compilation;
  if (!compilation) return kpar_fail(error, "it has not been compiled");
  if (*compilation) return kpar_compilation_collect(*compilation, r->key, object, error);
  *compilation = kpar_compiler_start(r->compiler, r->runtime, r->build, &r->target, r->key, error);
  return *compilation && kpar_fail(error, "it is being compiled");
}

static bool compile(void *context, kpar_text *object, kpar_error *error) {
  request *r = context;
  if (r->build->need == KPAR_OPTIONAL) return compile_in_background(r, object, error);
  return kpar_compiler_build(r->compiler, r->runtime, r->build, &r->target, object, r->log, error);
}

static bool accepts(void *context, const char *target) {
  return kpar_target_covers(&((const request *)context)->target, target);
}

// The maths functions differ from one target to another, and the versions of a kernel must not.
static bool identify_optional(void *context, kpar_hash *key, kpar_error *error) {
  const request *r = context;
  if (strcmp(r->target.name, r->build->first->target) == 0) return identify(context, key, error);
  return kpar_fail(error, "the first version is for %s, not %s", r->build->first->target, r->target.name);
}

static kpar_recipe recipe_for(request *r) {
  const kpar_build *build = r->build;
  if (build->need == KPAR_NEEDED)
    return (kpar_recipe){r->content, r->target.name, identify, compile, r, accepts, KPAR_NEEDED};
  return (kpar_recipe){r->content, build->first->target, identify_optional, compile, r, NULL, build->need};
}

static bool fetch(request *r, kpar_text *object, kpar_origin *origin, kpar_error *error) {
  const kpar_recipe recipe = recipe_for(r);
  return kpar_cache_fetch_file(r->runtime, &recipe, object, origin, error);
}

static bool add_to_pack(request *r, kpar_error *error) {
  kpar_text object = {0};
  kpar_origin unused;
  bool packed = fetch(r, &object, &unused, error);
  kpar_text_free(&object);
  return packed;
}

// A pack may be made for a level above this CPU's. The run that makes it then goes on with native code.
static bool make_target_runnable(request *r, kpar_error *error) {
  const kpar_target *native = &r->runtime->jit->native;
  if (r->build->need != KPAR_NEEDED || kpar_target_covers(native, r->target.name)) return true;
  if (!r->runtime->settings[KPAR_SETTING_PACK_INTO])
    return kpar_fail(error, "this CPU cannot run code for %s (set by KPAR_CPU_LEVEL)", r->target.name);
  bool packed = add_to_pack(r, error);
  r->target = *native;
  return packed;
}

static void *fetch_and_open(request *r, kpar_text *object, kpar_origin *origin, kpar_error *error) {
  void *handle = NULL;
  if (make_target_runnable(r, error) && fetch(r, object, origin, error))
    handle = kpar_loader_open(object, origin->file.text, error);
  if (!handle || !r->build->keeps_object) kpar_text_free(object);
  return handle;
}

static int compare_keys(const void *a, const void *b) { return memcmp(a, b, sizeof(kpar_hash)); }

static void unload(void *module) {
  dlclose(((kpar_module *)module)->handle);
  kpar_text_free(&((kpar_module *)module)->object);
  free(module);
}

static kpar_module *add_module(request *r, kpar_error *error) {
  kpar_origin origin;
  kpar_text object = {0};
  void *handle = fetch_and_open(r, &object, &origin, error);
  if (!handle) return NULL;
  kpar_module *module = malloc(sizeof *module);
  if (module) {
    *module = (kpar_module){.key = r->key, .handle = handle, .object = object, .users = 1, .content = r->content};
    memcpy(module->target, origin.target, sizeof module->target);
  }
  if (module && tsearch(module, &r->runtime->jit->modules, compare_keys)) return module;
  dlclose(handle);
  kpar_text_free(&object);
  free(module);
  kpar_error_set(error, "out of memory");
  return NULL;
}

static bool open_request(request *r, kpar_error *error) {
  if (!choose_target(r->runtime, &r->target, error)) return false;
  r->compiler = &r->runtime->jit->compilers[r->build->cxx];
  return true;
}

kpar_module *kpar_module_load(kpar_runtime *runtime, const kpar_build *build, kpar_text *log, kpar_error *error) {
  request r = {.runtime = runtime, .build = build, .content = hash_build(build), .log = log};
  if (!open_request(&r, error)) return NULL;
  if (kpar_wants_debug_info(runtime)) kpar_hash_add_string(&r.content, "-g");
  r.key = r.content;
  kpar_hash_add_string(&r.key, r.target.name);
  kpar_hash_add_string(&r.key, runtime->settings[build->cxx ? KPAR_SETTING_CXX : KPAR_SETTING_CC]);
  kpar_hash_add_string(&r.key, runtime->settings[KPAR_SETTING_PACK_INTO]);
  kpar_module **loaded = (kpar_module **)tfind(&r.key, &runtime->jit->modules, compare_keys);
  if (!loaded) return add_module(&r, error);
  if (build->need == KPAR_OPTIONAL_PACKED && !add_to_pack(&r, error)) return NULL;
  (*loaded)->users++;
  return *loaded;
}

static bool open_note(request *r, kpar_hash topic, kpar_error *error) {
  r->content = r->build->first->content;
  kpar_hash_add(&r->content, &topic, sizeof topic);
  return open_request(r, error);
}

bool kpar_module_read_note(kpar_runtime *runtime, const kpar_module *module, kpar_hash topic, kpar_text *note) {
  request r = {.runtime = runtime, .build = &(kpar_build){.first = module, .need = KPAR_OPTIONAL}};
  kpar_origin origin;
  kpar_error absence = {.located = false};
  return open_note(&r, topic, &absence) && fetch(&r, note, &origin, &absence);
}

bool kpar_module_write_note(kpar_runtime *runtime, const kpar_module *module, kpar_hash topic, const kpar_text *note,
                            kpar_need need, kpar_error *error) {
  request r = {.runtime = runtime, .build = &(kpar_build){.first = module, .need = need}};
  if (!open_note(&r, topic, error)) return false;
  const kpar_recipe recipe = recipe_for(&r);
  return kpar_cache_replace(runtime, &recipe, note, error);
}

bool kpar_module_may_use_wide_vectors(const kpar_runtime *runtime, const kpar_module *module) {
  kpar_target target;
  kpar_error unused;
  if (!kpar_target_choose(&target, &runtime->jit->native, module->target, &unused)) target = runtime->jit->native;
  return kpar_target_covers(&target, "x86-64-v4");
}

void kpar_module_release(kpar_runtime *runtime, kpar_module *module) {
  if (!module || --module->users > 0) return;
  tdelete(module, &runtime->jit->modules, compare_keys);
  unload(module);
}

void *kpar_module_symbol(kpar_module *module, const char *name) { return dlsym(module->handle, name); }

const kpar_text *kpar_module_object(const kpar_module *module) { return &module->object; }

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
