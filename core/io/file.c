#include "core/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

static bool fail_system(kpar_error *error) { return kpar_fail(error, "%s", strerror(errno)); }

static bool check_regular(const struct stat *status, kpar_error *error) {
  return S_ISREG(status->st_mode) ||
         kpar_fail(error, S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a regular file");
}

static bool adopt(kpar_input *input, int file, kpar_error *error) {
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) return fail_system(error);
  if (!check_regular(&status, error)) return false;
  input->size = (size_t)status.st_size;
  input->stream = fdopen(file, "rb");
  return input->stream || fail_system(error);
}

bool kpar_input_open(kpar_input *input, const char *path, kpar_error *error) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a FIFO must not block the open
  input->name = path;
  if (adopt(input, file, error)) return true;
  if (file >= 0) close(file);
  return kpar_fail(error, "cannot read %s: %s", path, error->message);
}

// Puts `name` in the place of the last part of a path, or of all of it if `name` is absolute.
static bool replace_name(char path[PATH_MAX], const char *name, kpar_error *error) {
  const char *slash = *name == '/' ? NULL : strrchr(path, '/');
  size_t kept = slash ? (size_t)(slash + 1 - path) : 0;
  return snprintf(path + kept, PATH_MAX - kept, "%s", name) < (int)(PATH_MAX - kept) ||
         kpar_fail(error, "%s", strerror(ENAMETOOLONG));
}

// Renaming onto a symbolic link would replace the link. Unlike realpath, this follows one to a file not yet made.
static bool follow_links(char path[PATH_MAX], kpar_error *error) {
  for (int n = 0; n < MAX_LINKS; n++) {
    char link[PATH_MAX];
    ssize_t length = readlink(path, link, sizeof link - 1);
    if (length < 0) return true;
    link[length] = '\0';
    if (!replace_name(path, link, error)) return false;
  }
  return kpar_fail(error, "%s", strerror(ELOOP));
}

// The new file takes the old one's owner and permissions, as far as this user and the file system allow.
static void inherit(int file, const struct stat *old) {
  bool grouped = fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
  fchmod(file, old->st_mode & (grouped ? 0777 : 0707));
}

// Closes the file. `old` is NULL if there is none to lose, and then the disk need not be waited for.
static bool write_draft(int file, const char *draft, const struct stat *old, kpar_draft_writer *writer, void *context,
                        kpar_error *error) {
  FILE *stream = fdopen(file, "wb");
  if (!stream) {
    close(file);
    return kpar_fail_memory(error);
  }
  if (old) inherit(file, old);
  bool written = writer(stream, draft, context, error);
  if (ferror(stream) || fflush(stream) != 0 || (written && old && fsync(file) != 0)) written = fail_system(error);
  if (fclose(stream) != 0 && written) written = fail_system(error);
  return written;
}

static bool name_draft(char draft[PATH_MAX], const char target[PATH_MAX], kpar_error *error) {
  uint64_t unique;
  char name[32];
  if (getentropy(&unique, sizeof unique) != 0) return fail_system(error);
  snprintf(name, sizeof name, ".kpar-%016" PRIx64, unique);
  memcpy(draft, target, strlen(target) + 1);
  return replace_name(draft, name, error);
}

static bool replace(const char target[PATH_MAX], kpar_draft_writer *writer, void *context, kpar_error *error) {
  char draft[PATH_MAX];
  struct stat old;
  bool exists = stat(target, &old) == 0;
  if (exists && !check_regular(&old, error)) return false;
  if (exists && faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0) return fail_system(error);
  if (!name_draft(draft, target, error)) return false;
  int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
  if (file < 0) return fail_system(error);
  if (write_draft(file, draft, exists ? &old : NULL, writer, context, error) &&
      (rename(draft, target) == 0 || fail_system(error)))
    return true;
  unlink(draft);
  return false;
}

bool kpar_file_replace(const char *path, kpar_draft_writer *writer, void *context, kpar_error *error) {
  char target[PATH_MAX] = "";
  if (replace_name(target, path, error) && follow_links(target, error) && replace(target, writer, context, error))
    return true;
  return kpar_fail(error, "cannot save %s: %s", path, error->message);
}

typedef struct {
  kpar_writer *writer;
  const kpar_view *view;
} saving;

static bool write_view(FILE *stream, const char *draft, void *context, kpar_error *error) {
  const saving *s = context;
  (void)draft;
  return s->writer(stream, s->view, error);
}

bool kpar_file_save(const char *path, kpar_writer *writer, const kpar_view *view, kpar_error *error) {
  return kpar_file_replace(path, write_view, &(saving){writer, view}, error);
}
