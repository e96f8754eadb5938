#include "core/device/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool kpar_runtime_set(kpar_runtime *runtime, kpar_setting setting, const char *value, kpar_error *error) {
  char *copy = NULL;
  if (value && *value) {
    copy = strdup(value);
    if (!copy) return kpar_fail_memory(error);
  }
  free(runtime->settings[setting]);
  runtime->settings[setting] = copy;
  return true;
}

void kpar_runtime_log(const kpar_runtime *runtime, const char *format, ...) {
  if (!runtime->log) return;
  kpar_error line;
  va_list values;
  va_start(values, format);
  vsnprintf(line.message, sizeof line.message, format, values);
  va_end(values);
  runtime->log(runtime->log_context, line.message);
}

static kpar_space *open_space(kpar_runtime *runtime, const kpar_backend *backend, int device, kpar_error *error) {
  for (kpar_space *space = runtime->spaces; space; space = space->next)
    if (space->backend == backend && space->device == device) return space;
  kpar_space *space = backend->open(runtime, device, error);
  if (!space) return NULL;
  space->backend = backend;
  space->runtime = runtime;
  space->device = device;
  snprintf(space->name, sizeof space->name, device ? "%s:%d" : "%s", backend->name, device);
  space->next = runtime->spaces;
  runtime->spaces = space;
  return space;
}

// The device that `name` picks among those called `base`, or -1 if it names something else.
static int device_named(const char *name, const char *base, bool numbered) {
  if (!base || strncmp(name, base, strlen(base)) != 0) return -1;
  const char *rest = name + strlen(base);
  if (!*rest) return 0;
  size_t digits = strspn(rest + 1, "0123456789");
  if (!numbered || *rest != ':' || digits < 1 || digits > 4 || rest[1 + digits]) return -1;
  return (int)strtol(rest + 1, NULL, 10);
}

static kpar_space *named_space(kpar_runtime *runtime, const char *name, kpar_error *error) {
  char known[128] = "";
  for (const kpar_backend *const *each = runtime->backends; *each; each++) {
    const kpar_backend *backend = *each;
    int device = device_named(name, backend->name, backend->memory);
    if (device < 0) device = device_named(name, backend->alias, backend->memory);
    if (device >= 0) return open_space(runtime, backend, device, error);
    snprintf(known + strlen(known), sizeof known - strlen(known), *known ? ", %s" : "%s", backend->name);
  }
  kpar_error_set(error, "unknown space '%s' (the spaces are %s)", name, known);
  return NULL;
}

static kpar_space *default_space(kpar_runtime *runtime, kpar_error *error) {
  const char *name = runtime->settings[KPAR_SETTING_SPACE];
  if (name) return named_space(runtime, name, error);
  kpar_space *space = NULL;
  for (const kpar_backend *const *each = runtime->backends; *each; each++) {
    space = open_space(runtime, *each, 0, error);
    if (!space || !space->missing[0]) break;
  }
  return space;
}

kpar_space *kpar_runtime_find_space(kpar_runtime *runtime, const char *name, kpar_error *error) {
  if (name) return named_space(runtime, name, error);
  if (!runtime->current) runtime->current = default_space(runtime, error);
  return runtime->current;
}

bool kpar_space_usable(const kpar_space *space, kpar_error *error) {
  return !space->missing[0] || kpar_fail(error, "the space '%s' is not available: %s", space->name, space->missing);
}

bool kpar_space_allowed(const kpar_space *space, kpar_error *error) {
  const kpar_space *only = space->runtime->is_locked ? kpar_runtime_find_space(space->runtime, NULL, error) : space;
  return only == space || (only && kpar_fail(error, KPAR_LOCKED_MESSAGE " to \"%s\", so \"%s\" cannot be used", "space",
                                             only->name, space->name));
}

kpar_space *kpar_runtime_space(kpar_runtime *runtime, const char *name, kpar_error *error) {
  kpar_space *space = kpar_runtime_find_space(runtime, name, error);
  return space && kpar_space_usable(space, error) ? space : NULL;
}

bool kpar_runtime_fence(kpar_runtime *runtime, kpar_error *error) {
  for (kpar_space *space = runtime->spaces; space; space = space->next)
    if (space->backend->fence && !space->missing[0] && !space->backend->fence(space, error)) return false;
  return true;
}

double kpar_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
