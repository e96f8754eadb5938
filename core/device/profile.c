#include "core/device/profile.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

kpar_profile *kpar_profile_open(kpar_runtime *runtime, kpar_error *error) {
  if (!runtime->profile) runtime->profile = calloc(1, sizeof *runtime->profile);
  if (!runtime->profile) kpar_error_set(error, "out of memory");
  return runtime->profile;
}

static void free_row(void *row) {
  free(((kpar_profile_row *)row)->counters);
  free(row);
}

void kpar_profile_close(kpar_profile *profile) {
  if (!profile) return;
  tdestroy(profile->tree, free_row);
  kpar_text_free(&profile->rows);
  free(profile);
}

static int by_name(const void *a, const void *b) {
  const kpar_profile_row *left = a, *right = b;
  int order = strcmp(left->name, right->name);
  return order ? order : strcmp(left->space->name, right->space->name);
}

static kpar_profile_row *add_row(kpar_profile *profile, const kpar_profile_row *key) {
  size_t size = strlen(key->name) + 1;
  kpar_profile_row *row = malloc(sizeof *row + size);
  if (!row) return NULL;
  *row = (kpar_profile_row){.name = memcpy(row + 1, key->name, size), .space = key->space};
  if (tsearch(row, &profile->tree, by_name)) {
    kpar_text_add(&profile->rows, (const void *)&row, sizeof(void *));
    if (!profile->rows.failed) return row;
    profile->rows.failed = false; // it is still whole, and a later try may succeed
    tdelete(row, &profile->tree, by_name);
  }
  free(row);
  return NULL;
}

static kpar_profile_row *find_row(const kpar_space *space, const char *name) {
  kpar_profile *profile = space->runtime->profile;
  const kpar_profile_row key = {.name = name, .space = space};
  kpar_profile_row **found = (kpar_profile_row **)tfind(&key, &profile->tree, by_name);
  return found ? *found : add_row(profile, &key);
}

static bool begin(kpar_span *span, kpar_span_kind kind, kpar_profile_row *row, const char *name, kpar_error *error) {
  if (!row) return kpar_fail_memory(error);
  kpar_profile *profile = row->space->runtime->profile;
  *span = (kpar_span){kind, name ? name : row->name, row, profile->open, .start = kpar_now()};
  profile->open = span;
  if (profile->ranges.push && kind == KPAR_SPAN_LAUNCH) profile->ranges.push(span->name);
  return true;
}

bool kpar_span_begin(kpar_span *span, kpar_span_kind kind, const kpar_space *space, const char *kernel,
                     kpar_error *error) {
  return begin(span, kind, find_row(space, kernel), NULL, error);
}

bool kpar_span_begin_move(kpar_span *span, const kpar_space *device, kpar_direction direction, kpar_error *error) {
  const kpar_span *launch = device->runtime->profile->open;
  return begin(span, KPAR_SPAN_MOVE, launch ? launch->row : find_row(device, "(outside launches)"),
               direction == KPAR_TO_HOST ? "move to the host" : "move to the device", error);
}

void kpar_span_end(kpar_span *span) {
  kpar_profile_row *row = span->row;
  kpar_profile *profile = row->space->runtime->profile;
  span->seconds = kpar_now() - span->start;
  profile->open = span->outer;
  if (profile->ranges.pop && span->kind == KPAR_SPAN_LAUNCH) profile->ranges.pop();
  if (!profile->is_timing) return;
  row->calls += span->kind == KPAR_SPAN_LAUNCH;
  row->bytes_moved += span->bytes;
  row->seconds[span->kind] += span->seconds;
  if (span->outer) span->outer->row->seconds[span->outer->kind] -= span->seconds;
  if (profile->listener) profile->listener(span);
}

static int longest_first(const void *a, const void *b) {
  const kpar_profile_row *left = *(kpar_profile_row *const *)a, *right = *(kpar_profile_row *const *)b;
  double lead = left->seconds[KPAR_SPAN_LAUNCH] - right->seconds[KPAR_SPAN_LAUNCH];
  return lead > 0 ? -1 : lead < 0 ? 1 : by_name(left, right);
}

kpar_profile_row *const *kpar_profile_rows(kpar_profile *profile, size_t *count) {
  *count = profile->rows.length / sizeof(void *);
  if (*count) qsort(profile->rows.data, *count, sizeof(void *), longest_first);
  return (kpar_profile_row *const *)profile->rows.data;
}
