#include "core/jit/cache.h"

#include "core/jit/pack.h"
#include "core/jit/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  kpar_text bytes;
  const char *target;
  kpar_path folder; // empty unless an entry holds the bytes
  kpar_hash key;    // that entry's
} fetched;

static void note_hit(kpar_runtime *runtime, const kpar_recipe *recipe, const char *kind, const char *folder) {
  if (recipe->need != KPAR_NEEDED) return;
  runtime->stats.disk_hits++;
  kpar_runtime_log(runtime, "loaded a kernel from the %s %s", kind, folder);
}

static bool from_pack(kpar_runtime *runtime, const kpar_recipe *recipe, fetched *found, kpar_error *miss) {
  if (!kpar_pack_get(runtime->settings[KPAR_SETTING_PACK], recipe, &found->bytes, &found->folder, miss)) {
    if (recipe->need == KPAR_NEEDED) kpar_runtime_log(runtime, "%s", miss->message);
    return false;
  }
  note_hit(runtime, recipe, "pack", found->folder.text);
  found->key = recipe->content;
  found->target = strrchr(found->folder.text, '/') + 1;
  return true;
}

static bool build_and_store(kpar_runtime *runtime, const kpar_recipe *recipe, const kpar_store *store, fetched *found,
                            kpar_error *error) {
  double start = kpar_now();
  if (!recipe->build(recipe->context, &found->bytes, error)) return false;
  if (found->bytes.failed) return kpar_fail_memory(error);
  if (recipe->need == KPAR_NEEDED) {
    runtime->stats.compiles++;
    kpar_runtime_log(runtime, "compiled a kernel for %s in %.0f ms", recipe->target, 1000 * (kpar_now() - start));
  } else {
    runtime->stats.tuned++;
  }
  if (kpar_store_put(store, found->key, &found->bytes)) return true;
  found->folder.text[0] = '\0';
  if (store->folder.text[0])
    kpar_runtime_log(runtime, "the kernel was not kept: the cache %s is read-only or has no room", store->folder.text);
  else
    kpar_runtime_log(runtime, "the kernel was not kept: %s", store->absence.message);
  return true;
}

static bool open_store(kpar_store *store, kpar_hash *key, const kpar_runtime *runtime, const kpar_recipe *recipe,
                       kpar_error *error) {
  *key = recipe->content;
  kpar_hash_add_string(key, recipe->target);
  return recipe->identify(recipe->context, key, error) && kpar_store_open(store, runtime, error);
}

static bool from_cache_or_build(kpar_runtime *runtime, const kpar_recipe *recipe, fetched *found, kpar_error *error) {
  found->target = recipe->target;
  kpar_store store;
  if (!open_store(&store, &found->key, runtime, recipe, error)) return false;
  found->folder = store.folder;
  if (!kpar_store_get(&store, found->key, &found->bytes)) return build_and_store(runtime, recipe, &store, found, error);
  note_hit(runtime, recipe, "cache", store.folder.text);
  return true;
}

static bool find(kpar_runtime *runtime, const kpar_recipe *recipe, fetched *found, kpar_error *error) {
  if (!runtime->settings[KPAR_SETTING_PACK]) return from_cache_or_build(runtime, recipe, found, error);
  kpar_error miss;
  if (from_pack(runtime, recipe, found, &miss) || from_cache_or_build(runtime, recipe, found, error)) return true;
  if (error->located || atomic_load(&runtime->interrupted)) return false;
  return kpar_fail(error, "%s, and compiling failed: %s", miss.message, error->message);
}

// So no version loads or overwrites another's object for the same source, even in a pack that has been upgraded.
static kpar_recipe for_this_version(const kpar_recipe *recipe) {
  kpar_recipe own = *recipe;
  kpar_hash_add_string(&own.content, KPAR_VERSION);
  return own;
}

static bool pack(kpar_runtime *runtime, const kpar_recipe *recipe, const char *target, const kpar_text *bytes,
                 kpar_error *error) {
  return !runtime->settings[KPAR_SETTING_PACK_INTO] || recipe->need == KPAR_OPTIONAL ||
         kpar_pack_put(runtime, target, recipe->content, bytes, error);
}

bool kpar_cache_fetch_file(kpar_runtime *runtime, const kpar_recipe *recipe, kpar_text *object, kpar_origin *origin,
                           kpar_error *error) {
  const kpar_recipe own = for_this_version(recipe);
  fetched found = {0};
  bool done = find(runtime, &own, &found, error) && pack(runtime, &own, found.target, &found.bytes, error);
  if (done) kpar_text_add(object, found.bytes.data, found.bytes.length);
  kpar_text_free(&found.bytes);
  if (!done) return false;
  if (!found.folder.text[0] || !kpar_entry_path(&origin->file, found.folder.text, found.key))
    origin->file.text[0] = '\0';
  snprintf(origin->target, sizeof origin->target, "%s", found.target);
  return !object->failed || kpar_fail_memory(error);
}

bool kpar_cache_fetch(kpar_runtime *runtime, const kpar_recipe *recipe, kpar_text *object, kpar_error *error) {
  kpar_origin unused;
  return kpar_cache_fetch_file(runtime, recipe, object, &unused, error);
}

bool kpar_cache_replace(kpar_runtime *runtime, const kpar_recipe *recipe, const kpar_text *bytes, kpar_error *error) {
  const kpar_recipe own = for_this_version(recipe);
  kpar_store store;
  kpar_hash key;
  if (open_store(&store, &key, runtime, &own, error)) kpar_store_put(&store, key, bytes);
  return pack(runtime, &own, own.target, bytes, error);
}

static bool open_existing(kpar_store *store, const kpar_runtime *runtime, kpar_error *error) {
  return kpar_store_open(store, runtime, error) &&
         (store->folder.text[0] || kpar_fail(error, "%s", store->absence.message));
}

bool kpar_cache_describe(kpar_runtime *runtime, kpar_text *text, kpar_error *error) {
  kpar_store store;
  kpar_usage kept, removed;
  if (!open_existing(&store, runtime, error) || !kpar_store_trim(&store, UINT64_MAX, &kept, &removed, error))
    return false;
  kpar_text_printf(text, "folder: %s\nentries: %" PRIu64 "\nsize: %" PRIu64 " bytes\ncap: %" PRIu64 " bytes\n",
                   store.folder.text, kept.entries, kept.bytes, store.cap);
  return !text->failed || kpar_fail_memory(error);
}

bool kpar_cache_clear(kpar_runtime *runtime, kpar_text *text, kpar_error *error) {
  kpar_store store;
  kpar_usage kept, removed;
  if (!open_existing(&store, runtime, error) || !kpar_store_trim(&store, 0, &kept, &removed, error)) return false;
  kpar_text_printf(text, "removed %" PRIu64 " %s (%" PRIu64 " bytes) from %s\n", removed.entries,
                   removed.entries == 1 ? "entry" : "entries", removed.bytes, store.folder.text);
  return !text->failed || kpar_fail_memory(error);
}
