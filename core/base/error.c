#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void kpar_error_set(kpar_error *error, const char *format, ...) {
  char message[sizeof error->message];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  memcpy(error->message, message, strlen(message) + 1);
  error->located = false;
}
