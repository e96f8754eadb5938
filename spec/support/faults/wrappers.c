// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#include "backends/cuda/driver.h"
#include "spec/support/faults/faults.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <search.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct faults faults = {.kind = FAULT_NONE};

bool fault_strikes(fault_kind kind, const char *function) {
  if (kind != faults.kind || ++faults.calls < faults.first || faults.calls > faults.last) return false;
  if (!faults.failed) faults.failed = function;
  errno = kind == FAULT_MEMORY ? ENOMEM : kind == FAULT_PROCESS ? EAGAIN : EIO;
  return true;
}

#define WRAP(name, type, parameters)                                                                                   \
  type __real_##name parameters;                                                                                       \
  type __wrap_##name parameters

// `gain` is what a call that succeeds adds to the things held.
#define FAILS(name, kind, type, failure, gain, parameters, arguments)                                                  \
  WRAP(name, type, parameters) {                                                                                       \
    if (fault_strikes(FAULT_##kind, #name)) return failure;                                                            \
    type result = __real_##name arguments;                                                                             \
    faults.held += (result != failure) * gain;                                                                         \
    return result;                                                                                                     \
  }

// clang-format off
FAILS(malloc, MEMORY, void *, NULL, 1, (size_t a), (a))
FAILS(calloc, MEMORY, void *, NULL, 1, (size_t a, size_t b), (a, b))
FAILS(realloc, MEMORY, void *, NULL, !a, (void *a, size_t b), (a, b))
FAILS(aligned_alloc, MEMORY, void *, NULL, 1, (size_t a, size_t b), (a, b))
FAILS(strdup, MEMORY, char *, NULL, 1, (const char *a), (a))
FAILS(mmap, MEMORY, void *, MAP_FAILED, 1, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
FAILS(newlocale, MEMORY, locale_t, NULL, 0, (int a, const char *b, locale_t c), (a, b, c))
FAILS(tsearch, MEMORY, void *, NULL, 0, (const void *a, void **b, __compar_fn_t c), (a, b, c))
FAILS(open, FILE, int, -1, 0, (const char *a, int b, mode_t c), (a, b, c))
FAILS(read, FILE, ssize_t, -1, 0, (int a, void *b, size_t c), (a, b, c))
FAILS(pwrite, FILE, ssize_t, -1, 0, (int a, const void *b, size_t c, off_t d), (a, b, c, d))
FAILS(fsync, FILE, int, -1, 0, (int a), (a))
FAILS(flock, FILE, int, -1, 0, (int a, int b), (a, b))
FAILS(stat, FILE, int, -1, 0, (const char *a, struct stat *b), (a, b))
FAILS(fstat, FILE, int, -1, 0, (int a, struct stat *b), (a, b))
FAILS(fstatat, FILE, int, -1, 0, (int a, const char *b, struct stat *c, int d), (a, b, c, d))
FAILS(readlink, FILE, ssize_t, -1, 0, (const char *a, char *b, size_t c), (a, b, c))
FAILS(realpath, FILE, char *, NULL, !b, (const char *a, char *b), (a, b))
FAILS(rename, FILE, int, -1, 0, (const char *a, const char *b), (a, b))
FAILS(mkdir, FILE, int, -1, 0, (const char *a, mode_t b), (a, b))
FAILS(mkdtemp, FILE, char *, NULL, 0, (char *a), (a))
FAILS(memfd_create, FILE, int, -1, 0, (const char *a, unsigned b), (a, b))
FAILS(opendir, FILE, DIR *, NULL, 0, (const char *a), (a))
FAILS(fopen, FILE, FILE *, NULL, 0, (const char *a, const char *b), (a, b))
FAILS(fdopen, FILE, FILE *, NULL, 0, (int a, const char *b), (a, b))
FAILS(fflush, FILE, int, EOF, 0, (FILE *a), (a))
FAILS(pipe2, PROCESS, int, -1, 0, (int *a, int b), (a, b))
FAILS(posix_spawnattr_init, PROCESS, int, ENOMEM, 0, (posix_spawnattr_t *a), (a))
FAILS(posix_spawn_file_actions_init, PROCESS, int, ENOMEM, 0, (posix_spawn_file_actions_t *a), (a))
// clang-format on

WRAP(posix_spawn, int, (pid_t * a, char *b, void *c, void *d, char **e, char **f)) {
  bool is_spared = faults.spares_compiler && faults.failed && faults.kind != FAULT_NONE;
  return is_spared || fault_strikes(FAULT_PROCESS, "posix_spawn") ? EAGAIN : __real_posix_spawn(a, b, c, d, e, f);
}

WRAP(free, void, (void *block)) {
  faults.held -= block != NULL;
  __real_free(block);
}

WRAP(munmap, int, (void *pages, size_t bytes)) {
  faults.held--;
  return __real_munmap(pages, bytes);
}

// It fails in earnest, so that dlerror has something to say.
WRAP(dlopen, void *, (const char *path, int flags)) {
  bool fails = !(flags & RTLD_NOLOAD) && fault_strikes(FAULT_FILE, "dlopen");
  void *library = __real_dlopen(fails ? "/dev/null/library" : path, flags);
  faults.held += library != NULL;
  return library;
}

WRAP(dlclose, int, (void *library)) {
  faults.held--;
  return __real_dlclose(library);
}

// Every parameter of the driver is an integer or a pointer, so one shape of function can pass any call on.
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
typedef kpar_cu_result any_call(WORDS);
extern const kpar_driver __real_kpar_sim_driver;
kpar_driver __wrap_kpar_sim_driver;

static bool is_among(const char *list, const char *field) { return strstr(list, field); }

#define PASS_ON(field, symbol, ...)                                                                                    \
  __attribute__((no_sanitize("undefined"))) static kpar_cu_result field##_or_fail(WORDS) {                             \
    bool releases = is_among(" memory_free host_free module_unload event_destroy graph_destroy executable_destroy ",   \
                             " " #field " ");                                                                          \
    bool may_fail = !releases && !is_among(" error_string context_pop context_release ", " " #field " ");              \
    bool fails = may_fail && fault_strikes(FAULT_DRIVER, #symbol);                                                     \
    faults.lost_context |= fails && is_among(" context_push ", " " #field " ");                                        \
    if (fails) return KPAR_CUDA_ERROR_OUT_OF_MEMORY;                                                                   \
    any_call *real = (any_call *)(void (*)(void))__real_kpar_sim_driver.field;                                         \
    kpar_cu_result result = real(a, b, c, d, e, f, g, h, i, j, k);                                                     \
    if (!result)                                                                                                       \
      faults.held += is_among(" memory_alloc host_alloc module_load event_create graph_create graph_instantiate ",     \
                              " " #field " ") -                                                                        \
                     releases;                                                                                         \
    return result;                                                                                                     \
  }
KPAR_ALL_FUNCTIONS(PASS_ON)

#define INSTALL(field, ...) .field = (__typeof__(__real_kpar_sim_driver.field))(void (*)(void))field##_or_fail,
void fault_wrap_driver(void) { __wrap_kpar_sim_driver = (kpar_driver){KPAR_ALL_FUNCTIONS(INSTALL)}; }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
