#include "core/jit/pack.h"

#include "core/jit/index.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MANIFEST "kparlua-pack.txt"
#define FORMAT "1"
enum { MAX_MANIFEST_BYTES = 1 << 16 };

typedef struct {
  kpar_text text;
  char version[32];
  int version_end; // an offset in the text
} manifest;

static bool parse_manifest(const char *pack, manifest *m, kpar_error *error) {
  char format[16];
  int fields = sscanf(kpar_text_string(&m->text), " format %15s kparlua %31s%n", format, m->version, &m->version_end);
  if (fields >= 1 && strcmp(format, FORMAT) != 0)
    return kpar_fail(error, "the pack %s has format %s, and this kparlua reads format " FORMAT, pack, format);
  return fields == 2 || kpar_fail(error, "the pack %s has a damaged " MANIFEST, pack);
}

// The caller frees the text, even after a failure.
static bool read_manifest(const char *pack, manifest *m, kpar_error *error) {
  kpar_path path;
  if (kpar_path_format(&path, "%s/" MANIFEST, pack) &&
      kpar_text_read_file(&m->text, path.text, MAX_MANIFEST_BYTES, error))
    return parse_manifest(pack, m, error);
  return kpar_fail(error, "%s is not a pack (" MANIFEST ": %s)", pack, strerror(errno));
}

static bool is_current(const manifest *m) { return strcmp(m->version, KPAR_VERSION) == 0; }

static bool check_manifest(const char *pack, kpar_error *error) {
  manifest m = {0};
  bool read = read_manifest(pack, &m, error);
  kpar_text_free(&m.text);
  if (!read || is_current(&m)) return read;
  return kpar_fail(error, "the pack %s was made by kparlua %s, and this is " KPAR_VERSION " (--pack upgrades it)", pack,
                   m.version);
}

typedef struct {
  const char *pack;
  const kpar_recipe *recipe;
  kpar_text *object;
  kpar_path *folder;
  int cause;        // why an entry that is there could not be read
  kpar_text others; // the unsuitable targets that have the object
} search;

static bool read_target(search *s, const char *target) {
  if (kpar_path_format(s->folder, "%s/%s", s->pack, target) &&
      kpar_entry_read(s->folder->text, s->recipe->content, s->object))
    return true;
  if (errno != ENOENT && errno != ENOTDIR) s->cause = errno;
  return false;
}

static bool try_target(search *s, const char *target) {
  if (s->recipe->accepts && s->recipe->accepts(s->recipe->context, target)) return read_target(s, target);
  kpar_path path;
  if (kpar_path_format(s->folder, "%s/%s", s->pack, target) &&
      kpar_entry_path(&path, s->folder->text, s->recipe->content) && access(path.text, F_OK) == 0)
    kpar_text_printf(&s->others, s->others.length ? ", %s" : "%s", target);
  return false;
}

// Later names first, which puts higher levels before lower ones.
static bool try_other_targets(search *s) {
  struct dirent **names = NULL;
  bool found = false;
  int count = scandir(s->pack, &names, NULL, versionsort);
  if (count < 0) s->cause = errno;
  while (count-- > 0) {
    found = found || try_target(s, names[count]->d_name);
    free(names[count]);
  }
  free((void *)names);
  return found;
}

static void explain_miss(const search *s, kpar_error *miss) {
  if (s->cause == EBADMSG)
    kpar_error_set(miss, "this kernel's file in the pack %s is damaged", s->pack);
  else if (s->cause)
    kpar_error_set(miss, "this kernel cannot be read from the pack %s (%s)", s->pack, strerror(s->cause));
  else if (s->others.length)
    kpar_error_set(miss, "the pack %s has this kernel only for another processor (%s, not %s)", s->pack, s->others.data,
                   s->recipe->target);
  else
    kpar_error_set(miss, "this kernel is not in the pack %s", s->pack);
}

bool kpar_pack_get(const char *pack, const kpar_recipe *recipe, kpar_text *object, kpar_path *folder,
                   kpar_error *miss) {
  if (!check_manifest(pack, miss)) return false;
  search s = {.pack = pack, .recipe = recipe, .object = object, .folder = folder};
  bool found = read_target(&s, recipe->target) || try_other_targets(&s);
  if (!found) explain_miss(&s, miss);
  kpar_text_free(&s.others);
  return found;
}

static bool fail_to_write(const char *pack, kpar_error *error) {
  return kpar_fail(error, "cannot write the pack %s: %s", pack, strerror(errno));
}

// Keeps the lines that follow the version, which are the user's.
static bool write_manifest(const char *pack, const char *rest, kpar_error *error) {
  kpar_text text = {0};
  kpar_text_printf(&text, "format " FORMAT "\nkparlua " KPAR_VERSION "%s", rest);
  bool written =
      (kpar_folder_make(pack, 0777) && kpar_file_publish(pack, MANIFEST, &text)) || fail_to_write(pack, error);
  kpar_text_free(&text);
  return written;
}

static bool start_pack(const char *pack, bool *outdated, kpar_error *error) {
  kpar_path path;
  if (!kpar_path_format(&path, "%s/" MANIFEST, pack)) return fail_to_write(pack, error);
  if (access(path.text, F_OK) != 0) return write_manifest(pack, "\n", error);
  manifest m = {0};
  bool read = read_manifest(pack, &m, error);
  kpar_text_free(&m.text);
  *outdated = read && !is_current(&m);
  return read || kpar_fail(error, "%s: pack into a new folder", error->message);
}

bool kpar_pack_put(kpar_runtime *runtime, const char *target, kpar_hash content, const kpar_text *object,
                   kpar_error *error) {
  const char *pack = runtime->settings[KPAR_SETTING_PACK_INTO];
  bool outdated = false;
  if (!start_pack(pack, &outdated, error)) return false;
  kpar_path folder;
  if (!kpar_path_format(&folder, "%s/%s", pack, target) || !kpar_folder_make(folder.text, 0777) ||
      !kpar_entry_write(folder.text, content, object))
    return fail_to_write(pack, error);
  runtime->pack_awaits_upgrade = outdated;
  return runtime->defers_pack_upgrade || kpar_pack_upgrade(runtime, error);
}

bool kpar_pack_upgrade(kpar_runtime *runtime, kpar_error *error) {
  const char *pack = runtime->settings[KPAR_SETTING_PACK_INTO];
  if (!pack || !runtime->pack_awaits_upgrade) return true;
  runtime->pack_awaits_upgrade = false;
  manifest m = {0};
  bool done = read_manifest(pack, &m, error) && write_manifest(pack, m.text.data + m.version_end, error);
  kpar_text_free(&m.text);
  if (done) kpar_runtime_log(runtime, "upgraded the pack %s from kparlua %s to " KPAR_VERSION, pack, m.version);
  return done;
}

static int count_entries(const char *pack, const char *target) {
  kpar_path path;
  DIR *folder = kpar_path_format(&path, "%s/%s", pack, target) ? opendir(path.text) : NULL;
  if (!folder) return 0;
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(folder));) count += kpar_entry_is_name(entry->d_name);
  closedir(folder);
  return count;
}

static void list_targets(const char *pack, kpar_text *text) {
  struct dirent **names = NULL;
  int count = scandir(pack, &names, NULL, versionsort);
  for (int n = 0; n < count; n++) {
    int entries = names[n]->d_name[0] == '.' ? 0 : count_entries(pack, names[n]->d_name);
    if (entries) kpar_text_printf(text, "target %s: %d file%s\n", names[n]->d_name, entries, entries == 1 ? "" : "s");
    free(names[n]);
  }
  free((void *)names);
}

bool kpar_pack_list(const char *pack, kpar_text *text, kpar_error *error) {
  manifest m = {0};
  bool read = read_manifest(pack, &m, error);
  kpar_text_free(&m.text);
  if (!read) return false;
  kpar_text_printf(text, "made by kparlua %s%s\n", m.version,
                   is_current(&m) ? "" : ", so it does not serve " KPAR_VERSION " (--pack upgrades it)");
  list_targets(pack, text);
  kpar_index_list(pack, m.version, text);
  return !text->failed || kpar_fail_memory(error);
}
