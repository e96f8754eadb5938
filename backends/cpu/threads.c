#include "backends/cpu/threads.h"

#include "backends/cpu/cpu.h"
#include "core/base/cgroup.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// Forks. OpenMP's threads do not survive one, though it believes that they do.

enum { STAT_FLAGS = 9, STAT_THREADS = 20, FORKED_WITHOUT_EXEC = 0x40 };

static bool has_lost_threads;
static _Thread_local bool forks_alone;

// A field of /proc/self/stat, numbered as in proc(5), or 0. A signal handler may fork, so this uses no stdio.
static long process_status(int field) {
  char line[512] = "";
  int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const char *at = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
  close(file);
  for (int f = 2; at && f < field; f++) at = strchr(at + 1, ' ');
  return at ? strtol(at, NULL, 10) : 0;
}

static void before_fork(void) { forks_alone = process_status(STAT_THREADS) == 1; }
static void after_fork(void) { has_lost_threads |= !forks_alone; }

// Goes through the libraries in the order of their loading, and gives 1 or 2 for the first of two that it meets.
static int first_loaded(struct dl_phdr_info *library, size_t size, void *two) {
  const Dl_info *pair = two;
  (void)size;
  for (int n = 0; n < 2; n++)
    if (strcmp(library->dlpi_name, pair[n].dli_fname) == 0) return 1 + n;
  return 0;
}

static bool had_openmp_before_us(void) {
  Dl_info pair[2];
  return dladdr((void *)omp_get_max_threads, &pair[0]) && dladdr(&has_lost_threads, &pair[1]) &&
         dl_iterate_phdr(first_loaded, pair) == 1;
}

// The host may use OpenMP and fork before any launch, or even before it loads this library.
__attribute__((constructor)) static void watch_forks(void) {
  has_lost_threads = process_status(STAT_FLAGS) & FORKED_WITHOUT_EXEC && had_openmp_before_us();
  pthread_atfork(before_fork, NULL, after_fork);
}

// The default.

// Threads beyond a quota spend it early in each period, and then all of them wait. A number that the user or the host
// has given to OpenMP stands.
static int default_threads(kpar_cpu *cpu) {
  if (!cpu->cores) {
    const char *chosen = getenv("OMP_NUM_THREADS");
    cpu->cores = omp_get_num_procs();
    cpu->allowed_cores = chosen && *chosen ? cpu->cores : (int)fmin(cpu->cores, ceil(kpar_cgroup_cores()));
  }
  int threads = omp_get_max_threads();
  return (int)kpar_min(threads == cpu->cores ? cpu->allowed_cores : threads, KPAR_MAX_THREADS);
}

int kpar_cpu_count_threads(kpar_space *space) {
  if (space->backend == &kpar_backend_serial || has_lost_threads) return 1;
  return space->runtime->threads ? space->runtime->threads : default_threads((kpar_cpu *)space);
}

// Trying threads out, where a failure is only a status.

// The size of OpenMP's stacks, or 0 for the system's: a number and a unit, by default K.
static size_t stack_bytes(void) {
  static const char units[] = "BKMG";
  const char *text = getenv("OMP_STACKSIZE");
  if (!text) text = getenv("GOMP_STACKSIZE");
  if (!text) return 0;
  char *end;
  size_t number = strtoull(text, &end, 10);
  end += strspn(end, " \t");
  const char *unit = strchr(units, *end ? toupper((unsigned char)*end) : 'K');
  return unit ? number << 10 * (unit - units) : 0;
}

typedef struct {
  pthread_t thread;
  pthread_mutex_t *gate;
  long id;
} probe;

static void *wait_at_gate(void *own) {
  probe *self = own;
  self->id = syscall(SYS_gettid);
  pthread_mutex_lock(self->gate);
  pthread_mutex_unlock(self->gate);
  return NULL;
}

// A joined thread counts against the limits until the system has disposed of it, which a debugger may put off.
static void end_probe(const probe *each, double deadline) {
  pthread_join(each->thread, NULL);
  while (syscall(SYS_tgkill, getpid(), each->id, 0) == 0 && kpar_now() < deadline) sched_yield();
}

// How many of `count` more threads can exist at once.
static int try_threads(int count) {
  probe *probes = calloc((size_t)count, sizeof *probes);
  if (!probes) return 0;
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes()); // refuses 0
  pthread_mutex_lock(&gate);
  int made = 0;
  for (; made < count; made++) {
    probes[made].gate = &gate;
    if (pthread_create(&probes[made].thread, &attributes, wait_at_gate, &probes[made]) != 0) break;
  }
  pthread_mutex_unlock(&gate);
  double deadline = kpar_now() + 1;
  for (int t = 0; t < made; t++) end_probe(&probes[t], deadline);
  pthread_attr_destroy(&attributes);
  free(probes);
  return made;
}

// At a limit, half of the room is left to the host and the compiler.
static int grow_team(const kpar_runtime *runtime, int size, int wanted) {
  int more = wanted - size, made = try_threads(more + 1);
  if (made > more) return wanted;
  kpar_runtime_log(runtime, "using %d of %d threads, as the system has no room for more", size + made / 2, wanted);
  return size + made / 2;
}

int kpar_cpu_secure_threads(const kpar_runtime *runtime, int wanted) {
  // OpenMP keeps the team of each thread's latest outermost region, and makes a nested region's anew.
  static _Thread_local struct { int wanted, size; } kept = {1, 1};
  if (omp_get_level() > 0)
    return omp_get_active_level() < omp_get_max_active_levels() ? grow_team(runtime, 1, wanted) : 1;
  if (wanted != kept.wanted) kept.size = wanted > kept.size ? grow_team(runtime, kept.size, wanted) : wanted;
  kept.wanted = wanted;
  return kept.size;
}
