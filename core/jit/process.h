// Runs a program without a shell, whatever the host has done to its signals and descriptors.
#pragma once

#include "core/base/text.h"

#include <stdatomic.h>
#include <sys/types.h>

typedef struct {
  const char *const *arguments; // the program's path first; both lists end with NULL
  const char *const *environment;
  const char *input;
} kpar_command;

typedef struct {
  pid_t id; // 0 once it has ended
  int reader, lifeline;
  kpar_text output;   // the first megabyte of its stdout and stderr, which the owner frees
  int status;         // as from waitpid, or 0 in a host that ignores SIGCHLD or reaps every child
  double cpu_seconds; // with its children's; 0 in such a host
} kpar_process;

// Returns 0, or the errno that kept it from starting. The program and its children die with the host.
int kpar_process_start(kpar_process *process, const kpar_command *command);
bool kpar_process_has_ended(kpar_process *process); // does not wait
// False if it was killed on interruption.
bool kpar_process_wait(kpar_process *process, const atomic_bool *interrupted);
void kpar_process_kill(kpar_process *process);
// For a fork of the process that started it, which leaves it running.
void kpar_process_disown(kpar_process *process);
