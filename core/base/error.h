// How core reports a failure: a function returns false (or NULL) and leaves a message in the caller's kpar_error.
#pragma once

#include <stdbool.h>

#define KPAR_PRINTF(pattern, first) __attribute__((format(printf, pattern, first)))
#define KPAR_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef struct {
  bool located; // the message starts with a script's file and line
  char message[2048];
} kpar_error;

// A longer message is cut. The arguments may point into the old message, to wrap it.
KPAR_PRINTF(2, 3) void kpar_error_set(kpar_error *error, const char *format, ...);

// For `return kpar_fail(error, ...)`. A macro, so that analysers see that it is false.
#define kpar_fail(error, ...) (kpar_error_set(error, __VA_ARGS__), false)
#define kpar_fail_memory(error) kpar_fail(error, "out of memory")
