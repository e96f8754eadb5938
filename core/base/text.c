#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool reserve(kpar_text *text, size_t more) {
  if (text->failed) return false;
  size_t needed = text->length + more + 1;
  if (text->data && needed <= text->capacity) return true;
  size_t capacity = needed > 2 * text->capacity ? needed + 256 : 2 * text->capacity;
  char *data = realloc(text->data, capacity);
  text->failed = !data;
  if (!data) return false;
  data[text->length] = '\0';
  text->data = data;
  text->capacity = capacity;
  return true;
}

void kpar_text_add(kpar_text *text, const void *bytes, size_t length) {
  if (!reserve(text, length)) return;
  if (length) memcpy(text->data + text->length, bytes, length);
  text->length += length;
  text->data[text->length] = '\0';
}

void kpar_text_puts(kpar_text *text, const char *string) { kpar_text_add(text, string, strlen(string)); }

void kpar_text_vprintf(kpar_text *text, const char *format, va_list values) {
  va_list again;
  va_copy(again, values);
  size_t length = (size_t)vsnprintf(NULL, 0, format, again);
  va_end(again);
  if (!reserve(text, length)) return;
  vsnprintf(text->data + text->length, length + 1, format, values);
  text->length += length;
}

void kpar_text_printf(kpar_text *text, const char *format, ...) {
  va_list values;
  va_start(values, format);
  kpar_text_vprintf(text, format, values);
  va_end(values);
}

// Returns 0 or an errno value.
static int read_all(kpar_text *text, int file, size_t limit) {
  struct stat status;
  if (fstat(file, &status) != 0) return errno;
  if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  size_t left = (size_t)status.st_size;
  if (left > limit) return EFBIG;
  if (!reserve(text, left)) return ENOMEM;
  while (left > 0) {
    ssize_t got = read(file, text->data + text->length, left);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return got < 0 ? errno : 0;
    left -= (size_t)got;
    text->length += (size_t)got;
    text->data[text->length] = '\0';
  }
  return 0;
}

bool kpar_text_read_file(kpar_text *text, const char *path, size_t limit, kpar_error *error) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a FIFO must not block the open
  int cause = file < 0 ? errno : read_all(text, file, limit);
  if (file >= 0) close(file);
  if (cause) kpar_error_set(error, "cannot read %s: %s", path, strerror(cause));
  errno = cause;
  return cause == 0;
}

void kpar_text_unify_lines(kpar_text *text) {
  size_t kept = 0;
  for (size_t c = 0; c < text->length; c++) {
    bool is_return = text->data[c] == '\r';
    if (!is_return)
      text->data[kept++] = text->data[c];
    else if (text->data[c + 1] != '\n')
      text->data[kept++] = '\n';
  }
  text->length = kept;
  if (text->data) text->data[kept] = '\0';
}

void kpar_text_free(kpar_text *text) {
  free(text->data);
  *text = (kpar_text){0};
}
