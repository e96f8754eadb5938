// For the specs, times that do not depend on the machine. Under KPAR_TEST_VERSION="pretend values=0.5 interchanged=2" a
// launch is taken to last 10 ms, times the factor of each part of its version's name, and a compile 100 ms. The launch
// that starts a compiler waits for it, unless the setting has the word "background".
#pragma once

#include "backends/cpu/version.h"

static inline const char *kpar_pretence_of(const kpar_runtime *runtime) { // NULL if there is none
  const char *setting = runtime->settings[KPAR_SETTING_TEST_VERSION];
  return setting && strncmp(setting, "pretend", strlen("pretend")) == 0 ? setting : NULL;
}

#define KPAR_PRETENDED_COMPILE_SECONDS 0.1
double kpar_pretend_launch(const char *pretence, const char *version); // its seconds, which the clock gains
double kpar_pretended_clock(void);
