// The files that views are read from and saved to.
#pragma once

#include "core/memory/view.h"

#include <stdio.h>

// What a parser reads. For bytes in memory, fill it in with a stream from fmemopen.
typedef struct {
  FILE *stream;
  size_t size; // lets a parser refuse a header that claims more than there is
  const char *name;
} kpar_input;

// Opens a regular file. The caller closes the stream.
bool kpar_input_open(kpar_input *input, const char *path, kpar_error *error);

// A file format's writer. It need not name the file in its message, nor check the stream for errors.
typedef bool kpar_writer(FILE *stream, const kpar_view *view, kpar_error *error);

// The same for any content. `draft` is the stream's path, for a library that opens its files itself.
typedef bool kpar_draft_writer(FILE *stream, const char *draft, void *context, kpar_error *error);

// These write beside the file that `path` leads to and then rename, so that a failure leaves the old file whole.
bool kpar_file_replace(const char *path, kpar_draft_writer *writer, void *context, kpar_error *error);
bool kpar_file_save(const char *path, kpar_writer *writer, const kpar_view *view, kpar_error *error);
