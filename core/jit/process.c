#include "core/jit/process.h"

#include "core/jit/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 1 << 20, SHORTEST_WAIT_NS = 50000, LONGEST_WAIT_NS = 20000000, MAX_WAITS = 50 };

// The child gets the first four as its descriptors 0 to 3.
enum { INPUT, OUTPUT, ERRORS, LIFELINE, CHILD_ENDS, OUTPUT_READER = CHILD_ENDS, LIFELINE_HOLDER, ENDS };

static void close_ends(int *ends, int count) {
  for (int e = 0; e < count; e++) {
    if (ends[e] >= 0) close(ends[e]);
    ends[e] = -1;
  }
}

// In a host that has closed its standard streams a new descriptor takes their place, where it would be overwritten.
static bool lift(int *end) {
  if (*end >= CHILD_ENDS) return true;
  int lifted = fcntl(*end, F_DUPFD_CLOEXEC, CHILD_ENDS);
  if (lifted < 0) return false;
  close(*end);
  *end = lifted;
  return true;
}

static bool open_pipe(int *reader, int *writer) {
  int pair[2];
  if (pipe2(pair, O_CLOEXEC) != 0) return false;
  *reader = pair[0];
  *writer = pair[1];
  return lift(reader) && lift(writer);
}

static bool open_ends(int *ends, const char *input) {
  ends[INPUT] = kpar_file_in_memory(input, strlen(input));
  if (ends[INPUT] < 0 || !lift(&ends[INPUT]) || !open_pipe(&ends[OUTPUT_READER], &ends[OUTPUT])) return false;
  ends[ERRORS] = fcntl(ends[OUTPUT], F_DUPFD_CLOEXEC, CHILD_ENDS);
  return ends[ERRORS] >= 0 && open_pipe(&ends[LIFELINE], &ends[LIFELINE_HOLDER]);
}

static int spawn_in_own_group(pid_t *child, const kpar_command *command, const posix_spawn_file_actions_t *actions) {
  posix_spawnattr_t attributes;
  int cause = posix_spawnattr_init(&attributes);
  if (cause) return cause;
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  cause = posix_spawn(child, command->arguments[0], actions, &attributes, (char *const *)command->arguments,
                      (char *const *)command->environment);
  posix_spawnattr_destroy(&attributes);
  return cause;
}

static int spawn(pid_t *child, const kpar_command *command, const int *ends) {
  posix_spawn_file_actions_t actions;
  int cause = posix_spawn_file_actions_init(&actions);
  if (cause) return cause;
  for (int e = 0; e < CHILD_ENDS && !cause; e++) cause = posix_spawn_file_actions_adddup2(&actions, ends[e], e);
  if (!cause) cause = spawn_in_own_group(child, command, &actions);
  posix_spawn_file_actions_destroy(&actions);
  return cause;
}

// A terminal's Ctrl-C does not reach the child's group. Instead the kernel sends that group SIGKILL, as its "input is
// ready" signal, when the other end of this pipe closes, which it does however the host dies.
static void arm_lifeline(int lifeline, pid_t group) {
  fcntl(lifeline, F_SETOWN, -group);
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
}

// Waits for output, and returns whether any came. At its end the reader is closed, and later calls only sleep.
static bool read_some(int *reader, long wait_ns, kpar_text *output) {
  struct pollfd watched = {.fd = *reader, .events = POLLIN};
  if (ppoll(&watched, 1, &(struct timespec){.tv_nsec = wait_ns}, NULL) <= 0) return false;
  char bytes[4096];
  ssize_t got = read(*reader, bytes, sizeof bytes);
  if (got == 0 || (got < 0 && errno != EINTR)) close_ends(reader, 1);
  if (got > 0 && output->length < MAX_OUTPUT_BYTES) kpar_text_add(output, bytes, (size_t)got);
  return got > 0;
}

int kpar_process_start(kpar_process *process, const kpar_command *command) {
  int ends[ENDS];
  for (int e = 0; e < ENDS; e++) ends[e] = -1;
  *process = (kpar_process){.reader = -1, .lifeline = -1};
  pid_t child = 0;
  int cause = open_ends(ends, command->input) ? spawn(&child, command, ends) : errno;
  bool runs = child > 0 && !cause;
  if (runs) {
    arm_lifeline(ends[LIFELINE], child);
    *process = (kpar_process){.id = child, .reader = ends[OUTPUT_READER], .lifeline = ends[LIFELINE_HOLDER]};
  }
  close_ends(ends, runs ? CHILD_ENDS : ENDS);
  return cause;
}

void kpar_process_disown(kpar_process *process) {
  close_ends(&process->reader, 1);
  close_ends(&process->lifeline, 1);
  process->id = 0;
}

static double seconds_of(struct timeval time) { return (double)time.tv_sec + 1e-6 * (double)time.tv_usec; }

bool kpar_process_has_ended(kpar_process *process) {
  if (!process->id) return true;
  struct rusage usage = {0};
  bool has_ended = wait4(process->id, &process->status, WNOHANG, &usage) != 0;
  kpar_text *output = &process->output;
  while (read_some(&process->reader, 0, output) && output->length < MAX_OUTPUT_BYTES && !output->failed) continue;
  if (!has_ended) return false;
  process->cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
  kpar_process_disown(process);
  return true;
}

void kpar_process_kill(kpar_process *process) {
  if (kpar_process_has_ended(process)) return; // if the host has reaped it, the number may be another's
  kill(-process->id, SIGKILL);
  while (waitpid(process->id, &process->status, 0) < 0 && errno == EINTR) continue;
  // Its children cannot be waited for, but they hold the output open for as long as they might make a file.
  for (int w = 0; w < MAX_WAITS && process->reader >= 0; w++)
    read_some(&process->reader, LONGEST_WAIT_NS / 10, &process->output);
  kpar_process_disown(process);
}

bool kpar_process_wait(kpar_process *process, const atomic_bool *interrupted) {
  long pause_ns = SHORTEST_WAIT_NS;
  while (!kpar_process_has_ended(process)) {
    if (atomic_load(interrupted)) {
      kpar_process_kill(process);
      return false;
    }
    read_some(&process->reader, process->reader >= 0 ? LONGEST_WAIT_NS : pause_ns, &process->output);
    if (process->reader < 0 && pause_ns < LONGEST_WAIT_NS) pause_ns += pause_ns / 4;
  }
  return true;
}
