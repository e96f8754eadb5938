// A growing string of bytes. Start from {0}; the owner calls kpar_text_free.
#pragma once

#include "core/base/error.h"

#include <stdarg.h>
#include <stddef.h>

typedef struct {
  char *data; // followed by a zero byte; NULL until something is added
  size_t length, capacity;
  bool failed; // an allocation failed and later additions do nothing, so one check at the end is enough
} kpar_text;

void kpar_text_add(kpar_text *text, const void *bytes, size_t length);
void kpar_text_puts(kpar_text *text, const char *string);
KPAR_PRINTF(2, 3) void kpar_text_printf(kpar_text *text, const char *format, ...);
KPAR_PRINTF(2, 0) void kpar_text_vprintf(kpar_text *text, const char *format, va_list values);

// Adds a whole regular file of at most `limit` bytes. On failure errno is set too.
bool kpar_text_read_file(kpar_text *text, const char *path, size_t limit, kpar_error *error);

// Makes every line end in LF, where it had CRLF or CR.
void kpar_text_unify_lines(kpar_text *text);

void kpar_text_free(kpar_text *text);

static inline const char *kpar_text_string(const kpar_text *text) { return text->data ? text->data : ""; }
