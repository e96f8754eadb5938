#include "core/base/cgroup.h"

#include "core/base/path.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef double limit_reader(const char *folder);

// The number at `position` in a file's first line. A missing file, "max" and -1 all give infinity.
static double number_in(const char *folder, const char *name, int position) {
  kpar_path path;
  char line[64] = "", *next = line;
  FILE *file = kpar_path_format(&path, "%s/%s", folder, name) ? fopen(path.text, "re") : NULL;
  if (!file) return INFINITY;
  if (!fgets(line, sizeof line, file)) *line = '\0';
  fclose(file);
  long long number = 0;
  for (int n = 0; n <= position; n++) number = strtoll(next, &next, 10);
  return number > 0 ? (double)number : INFINITY;
}

static double bytes_of(const char *folder) {
  return fmin(number_in(folder, "memory.max", 0), number_in(folder, "memory.limit_in_bytes", 0));
}

static double share(double quota, double period) { return isinf(period) ? INFINITY : quota / period; }

static double cores_of(const char *folder) {
  return fmin(share(number_in(folder, "cpu.max", 0), number_in(folder, "cpu.max", 1)),
              share(number_in(folder, "cpu.cfs_quota_us", 0), number_in(folder, "cpu.cfs_period_us", 0)));
}

// Whether a list with commas holds the word. Version 2 has no list of controllers, and goes by the empty word.
static bool lists(const char *list, const char *word) {
  for (size_t length;; list += length + 1) {
    length = strcspn(list, ",");
    if (length == strlen(word) && strncmp(list, word, length) == 0) return true;
    if (!list[length]) return false;
  }
}

// Its lines are "number:controllers:group".
static bool find_group(const char *controller, kpar_path *group) {
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return false;
  bool found = false;
  for (kpar_path line; !found && fgets(line.text, sizeof line.text, file);) {
    char *rest = line.text;
    strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    found = rest && lists(controllers, controller) && kpar_path_format(group, "%s", strsep(&rest, "\n"));
  }
  fclose(file);
  return found;
}

// The table of mounts writes a space or a backslash as three octal digits.
static char *unescaped(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
    *to = (char)(is_escape ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
    from += is_escape ? 4 : 1;
  }
  *to = '\0';
  return path;
}

// A mount shows the part of a hierarchy under `root`, which in a container is often the group itself.
static double min_under(const char *mount, const char *root, const char *group, limit_reader *limit_of) {
  size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
  kpar_path folder;
  if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/') ||
      !kpar_path_format(&folder, "%s%s", mount, group + hidden))
    return INFINITY;
  double min = limit_of(folder.text);
  for (char *slash; (slash = strrchr(folder.text + strlen(mount), '/'));) {
    *slash = '\0';
    min = fmin(min, limit_of(folder.text));
  }
  return min;
}

// The line is "id parent device root mount ... - type source options".
static double min_in_mount(char *line, const char *controller, limit_reader *limit_of) {
  char *tail = strstr(line, " - "), *head[5], *last[3];
  if (!tail) return INFINITY;
  *tail = '\0';
  tail += strlen(" - ");
  for (int f = 0; f < 5; f++) head[f] = strsep(&line, " ");
  for (int f = 0; f < 3; f++) last[f] = strsep(&tail, " \n");
  if (!head[4] || !last[2]) return INFINITY;
  bool is_unified = strcmp(last[0], "cgroup2") == 0;
  if (!is_unified && (strcmp(last[0], "cgroup") != 0 || !lists(last[2], controller))) return INFINITY;
  kpar_path group;
  if (!find_group(is_unified ? "" : controller, &group)) return INFINITY;
  return min_under(unescaped(head[4]), unescaped(head[3]), group.text, limit_of);
}

static double min_limit(const char *controller, limit_reader *limit_of) {
  FILE *mounts = fopen("/proc/self/mountinfo", "re");
  if (!mounts) return INFINITY;
  double min = INFINITY;
  for (kpar_path line; fgets(line.text, sizeof line.text, mounts);)
    min = fmin(min, min_in_mount(line.text, controller, limit_of));
  fclose(mounts);
  return min;
}

double kpar_cgroup_bytes(void) { return min_limit("memory", bytes_of); }
double kpar_cgroup_cores(void) { return min_limit("cpu", cores_of); }
