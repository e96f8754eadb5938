// Preloaded, this shows a process the control groups that a spec has laid out under the folder SPEC_ROOT.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE *fopen(const char *filename, const char *modes) {
  FILE *(*real)(const char *, const char *) = (FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen");
  if (!strstr(filename, "/cgroup") && !strstr(filename, "/mountinfo")) return real(filename, modes);
  char moved[PATH_MAX];
  snprintf(moved, sizeof moved, "%s%s", getenv("SPEC_ROOT"), filename);
  return real(moved, modes);
}
