#include "core/jit/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORKSPACE_PREFIX "kpar-tmp-"
#define WORKSPACE_PATTERN WORKSPACE_PREFIX "XXXXXX"
#define ENTRY_SUFFIX ".kpar"
enum { KEY_DIGITS = 32 };

static bool fail_with(int cause) {
  errno = cause;
  return false;
}

bool kpar_folder_make(const char *folder, unsigned mode) {
  if (access(folder, F_OK) == 0) return true;
  kpar_path path;
  if (!kpar_path_format(&path, "%s/", folder)) return false;
  for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path.text, mode) != 0 && errno != EEXIST) return false;
    *slash = '/';
  }
  return true;
}

static bool write_all(int file, const char *bytes, size_t length) {
  struct rlimit limit; // a write past it would kill the host with SIGXFSZ
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur) return fail_with(EFBIG);
  for (size_t done = 0; done < length;) {
    ssize_t written = pwrite(file, bytes + done, length - done, (off_t)done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += (size_t)written;
  }
  return true;
}

// Closes the file if that fails.
static bool fill(int file, const char *bytes, size_t length) {
  if (write_all(file, bytes, length)) return true;
  int cause = errno;
  close(file);
  return fail_with(cause);
}

int kpar_file_in_memory(const void *bytes, size_t length) {
  int file = memfd_create("kparlua", MFD_CLOEXEC);
  return file >= 0 && fill(file, bytes, length) ? file : -1;
}

static bool write_new(const char *path, const kpar_text *bytes) {
  int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  return file >= 0 && fill(file, bytes->data, bytes->length) && close(file) == 0;
}

bool kpar_file_publish(const char *folder, const char *name, const kpar_text *bytes) {
  if (bytes->failed) return fail_with(ENOMEM);
  kpar_workspace workspace;
  if (!kpar_workspace_open(&workspace, folder)) return false;
  kpar_path draft, final;
  bool done = kpar_path_format(&draft, "%s/draft", workspace.path.text) &&
              kpar_path_format(&final, "%s/%s", folder, name) && write_new(draft.text, bytes) &&
              rename(draft.text, final.text) == 0;
  int cause = errno;
  kpar_workspace_close(&workspace);
  return done || fail_with(cause);
}

static int open_folder(const char *path) { return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC); }

bool kpar_workspace_open(kpar_workspace *workspace, const char *parent) {
  if (!kpar_path_format(&workspace->path, "%s/" WORKSPACE_PATTERN, parent) || !mkdtemp(workspace->path.text))
    return false;
  workspace->lock = open_folder(workspace->path.text);
  if (workspace->lock >= 0) flock(workspace->lock, LOCK_EX | LOCK_NB);
  return true;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  remove(path);
  return 0;
}

void kpar_workspace_close(kpar_workspace *workspace) {
  if (rmdir(workspace->path.text) != 0) nftw(workspace->path.text, remove_one, 4, FTW_DEPTH | FTW_PHYS);
  if (workspace->lock >= 0) close(workspace->lock);
}

void kpar_workspace_reclaim(const char *parent, const char *name) {
  if (strlen(name) != strlen(WORKSPACE_PATTERN) || strncmp(name, WORKSPACE_PREFIX, strlen(WORKSPACE_PREFIX)) != 0)
    return;
  kpar_workspace workspace;
  workspace.lock = kpar_path_format(&workspace.path, "%s/%s", parent, name) ? open_folder(workspace.path.text) : -1;
  if (workspace.lock < 0) return;
  if (flock(workspace.lock, LOCK_EX | LOCK_NB) == 0)
    kpar_workspace_close(&workspace);
  else
    close(workspace.lock);
}

bool kpar_entry_path(kpar_path *path, const char *folder, kpar_hash key) {
  return kpar_path_format(path, "%s/%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, folder, key.high, key.low);
}

bool kpar_entry_is_name(const char *name) {
  return strspn(name, "0123456789abcdef") == KEY_DIGITS && strcmp(name + KEY_DIGITS, ENTRY_SUFFIX) == 0;
}

static kpar_hash checksum(kpar_hash key, const kpar_text *object) {
  kpar_hash_add(&key, kpar_text_string(object), object->length);
  return key;
}

static bool strip_checksum(kpar_hash key, kpar_text *entry) {
  kpar_hash stored;
  if (entry->length < sizeof stored) return fail_with(EBADMSG);
  entry->length -= sizeof stored;
  memcpy(&stored, entry->data + entry->length, sizeof stored);
  entry->data[entry->length] = '\0';
  return kpar_hash_equal(stored, checksum(key, entry)) || fail_with(EBADMSG);
}

bool kpar_entry_read(const char *folder, kpar_hash key, kpar_text *object) {
  kpar_path path;
  kpar_error unused;
  if (kpar_entry_path(&path, folder, key) &&
      kpar_text_read_file(object, path.text, KPAR_MAX_OBJECT_BYTES + sizeof key, &unused) &&
      strip_checksum(key, object))
    return true;
  int cause = errno;
  kpar_text_free(object);
  return fail_with(cause);
}

bool kpar_entry_write(const char *folder, kpar_hash key, const kpar_text *object) {
  kpar_hash sum = checksum(key, object);
  kpar_text entry = {0};
  kpar_text_add(&entry, object->data, object->length);
  kpar_text_add(&entry, &sum, sizeof sum);
  kpar_path path;
  bool done = kpar_entry_path(&path, folder, key) && kpar_file_publish(folder, strrchr(path.text, '/') + 1, &entry);
  int cause = errno;
  kpar_text_free(&entry);
  return done || fail_with(cause);
}
