#include "core/base/path.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

bool kpar_path_format(kpar_path *path, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int length = vsnprintf(path->text, sizeof path->text, format, values);
  va_end(values);
  if ((size_t)length < sizeof path->text) return true;
  errno = ENAMETOOLONG;
  return false;
}
