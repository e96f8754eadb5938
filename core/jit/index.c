#include "core/jit/index.h"

#include "core/jit/files.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "%s/kernels-%s"
enum { MAX_RECORD_BYTES = 1 << 20, KEY_DIGITS = 16 };

typedef struct {
  char text[sizeof "0123456789abcdef-0123456789abcdef.txt"];
} file_name;

static int line_length(const char *line) { return (int)strcspn(line, "\n"); }

static const char *next_line(const char *line) { return line + line_length(line) + (line[line_length(line)] != '\0'); }

// The title is left out, so that a kernel which has moved replaces its record.
static file_name name_record(kpar_hash strings, const kpar_text *record) {
  kpar_hash rest = {0};
  kpar_hash_add_string(&rest, next_line(kpar_text_string(record)));
  file_name name;
  snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%016" PRIx64 ".txt", strings.low, rest.low);
  return name;
}

bool kpar_index_add(const char *pack, kpar_hash strings, const kpar_text *record, kpar_error *error) {
  kpar_path folder;
  return (kpar_path_format(&folder, FOLDER, pack, KPAR_VERSION) && kpar_folder_make(folder.text, 0777) &&
          kpar_file_publish(folder.text, name_record(strings, record).text, record)) ||
         kpar_fail(error, "cannot write the pack %s: %s", pack, strerror(errno));
}

bool kpar_index_has(const char *pack, kpar_hash strings, const kpar_text *record) {
  kpar_path path;
  return kpar_path_format(&path, FOLDER "/%s", pack, KPAR_VERSION, name_record(strings, record).text) &&
         access(path.text, F_OK) == 0;
}

typedef struct {
  kpar_text text;
  char key[KEY_DIGITS];
} stored_record;

static int is_record(const struct dirent *entry) {
  return strlen(entry->d_name) + 1 == sizeof(file_name) && strcmp(entry->d_name + sizeof(file_name) - 5, ".txt") == 0;
}

static int compare_records(const void *a, const void *b) {
  return strverscmp(kpar_text_string(&((const stored_record *)a)->text),
                    kpar_text_string(&((const stored_record *)b)->text));
}

// One that cannot be read is empty.
static stored_record *read_records(const char *pack, const char *version, int *count) {
  kpar_path path;
  kpar_error unused;
  struct dirent **names = NULL;
  int found = kpar_path_format(&path, FOLDER, pack, version) ? scandir(path.text, &names, is_record, NULL) : 0;
  stored_record *records = found > 0 ? calloc((size_t)found, sizeof *records) : NULL;
  for (int r = 0; r < found; r++) {
    if (records && kpar_path_format(&path, FOLDER "/%s", pack, version, names[r]->d_name) &&
        kpar_text_read_file(&records[r].text, path.text, MAX_RECORD_BYTES, &unused)) {
      kpar_text_unify_lines(&records[r].text);
      memcpy(records[r].key, names[r]->d_name, KEY_DIGITS);
    }
    free(names[r]);
  }
  free((void *)names);
  *count = records ? found : 0;
  if (records) qsort(records, (size_t)found, sizeof *records, compare_records);
  return records;
}

static void free_records(stored_record *records, int count) {
  for (int r = 0; r < count; r++) kpar_text_free(&records[r].text);
  free(records);
}

static const char *value_of(const char *record, const char *what, int length) {
  for (const char *line = next_line(record); *line; line = next_line(line))
    if (strncmp(line, what, (size_t)length) == 0 && strncmp(line + length, ": ", 2) == 0) return line + length + 2;
  return "absent";
}

static bool are_same_line(const char *a, const char *b) {
  return line_length(a) == line_length(b) && strncmp(a, b, (size_t)line_length(a)) == 0;
}

// Returns their number.
static int add_differences(const char *own, const char *packed, kpar_text *text) {
  int count = 0;
  for (int side = 0; side < 2; side++)
    for (const char *line = next_line(side ? packed : own); *line; line = next_line(line)) {
      int length = (int)strcspn(line, ":\n");
      const char *here = value_of(own, line, length), *there = value_of(packed, line, length);
      if (are_same_line(here, there) || (side && !are_same_line(here, "absent"))) continue;
      kpar_text_printf(text, "%s%.*s is %.*s, and was packed as %.*s", count++ ? "; " : "", length, line,
                       line_length(here), here, line_length(there), there);
    }
  return count;
}

void kpar_index_compare(const char *pack, kpar_hash strings, const kpar_text *record, kpar_text *differences) {
  enum { OTHER_STRINGS = 1 << 16 };
  const char *own = kpar_text_string(record), *nearest = NULL;
  const file_name name = name_record(strings, record);
  int count, least = INT_MAX;
  stored_record *records = read_records(pack, KPAR_VERSION, &count);
  for (int r = 0; r < count; r++) {
    const char *packed = kpar_text_string(&records[r].text);
    bool has_strings = memcmp(records[r].key, name.text, KEY_DIGITS) == 0;
    if (!has_strings && !are_same_line(own, packed)) continue;
    kpar_text unused = {0};
    int distance = add_differences(own, packed, &unused) + (has_strings ? 0 : OTHER_STRINGS);
    kpar_text_free(&unused);
    if (distance < least) least = distance, nearest = packed;
  }
  if (nearest && least >= OTHER_STRINGS)
    kpar_text_printf(differences, "this line was packed with other C%s", least > OTHER_STRINGS ? "; " : "");
  if (nearest) add_differences(own, nearest, differences);
  free_records(records, count);
}

void kpar_index_list(const char *pack, const char *version, kpar_text *text) {
  int count;
  stored_record *records = read_records(pack, version, &count);
  for (int r = 0; r < count; r++) {
    const char *title = kpar_text_string(&records[r].text);
    for (const char *line = title; *line; line = next_line(line))
      kpar_text_printf(text, "%s%.*s\n", line == title ? "" : "  ", line_length(line), line);
  }
  free_records(records, count);
}
