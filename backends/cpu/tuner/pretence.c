#include "backends/cpu/tuner/pretence.h"

#include <stdio.h>

static _Thread_local double clock_seconds;

double kpar_pretend_launch(const char *pretence, const char *version) {
  double seconds = 0.01, factor;
  char part[32];
  for (const char *word = strchr(pretence, ' '); word; word = strchr(word + 1, ' '))
    if (sscanf(word, " %31[^= ]=%lf", part, &factor) == 2 && strstr(version, part)) // NOLINT(cert-err34-c)
      seconds *= factor;
  clock_seconds += seconds;
  return seconds;
}

double kpar_pretended_clock(void) { return clock_seconds; }
