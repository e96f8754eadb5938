// Runs a program to its end, without a shell, whatever the host has done to its signals and descriptors.
#pragma once

#include "core/base/text.h"

#include <stdatomic.h>

typedef struct {
  const char *const *arguments; // the program's path first; both lists end with NULL
  const char *const *environment;
  const char *input;
  const atomic_bool *interrupted;
} kpar_command;

// Returns 0 once the program has ended, EINTR if it was killed on interruption, or the errno that kept it from
// starting. `output` gets the first megabyte of its stdout and stderr. `status` is as from waitpid, or 0 in a host that
// ignores SIGCHLD or reaps every child. The program and its children die with the host.
int kpar_process_run(const kpar_command *command, kpar_text *output, int *status);
