// A host that is hard on its guest. It prints nothing unless something is wrong.
//
//   embed_host MODE SPACE CODE
//
// CODE gets a view `x` of the host's array, and a number `id`. It must add `id` to each element, and return a view
// whose first element is `id`.
#include "lua/include/kpar.h"

#include <dirent.h>
#include <dlpack/dlpack.h>
#include <lauxlib.h>
#include <lualib.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 1000, THREADS = 4, ROUNDS = 3, STATES = 100 };

static const char *space, *code;

static void require(bool condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "embed_host: %s\n", what);
  exit(EXIT_FAILURE);
}

static void check(const char *message) { require(!message, message); }

static void count_release(void *count) { ++*(int *)count; }

static const char *wrap(lua_State *L, double *cells, int *releases) {
  const int64_t extent = CELLS;
  return kpar_wrap(L, &(kpar_array){.data = cells, .type = "f64", .rank = 1, .extent = &extent}, count_release,
                   releases);
}

// One state's whole life. The result is exported, and outlives it.
static void live(int id) {
  double cells[CELLS] = {0};
  int releases = 0;
  DLManagedTensor *result;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  check(kpar_set(L, "space", space));
  check(kpar_set(L, "threads", "3"));
  if (luaL_loadstring(L, code) != LUA_OK) check(lua_tostring(L, -1));
  check(wrap(L, cells, &releases));
  lua_pushinteger(L, id);
  if (lua_pcall(L, 2, 1, 0) != LUA_OK) check(lua_tostring(L, -1));
  check(kpar_get_dlpack(L, -1, 0, &result));
  lua_close(L);
  require(releases == 1, "the array was not released once");
  for (int c = 0; c < CELLS; c++) require(cells[c] == id, "the array is wrong");
  require(*(double *)result->dl_tensor.data == id, "the result is wrong");
  result->deleter(result);
}

static void *live_in_rounds(void *id) {
  for (int round = 0; round < ROUNDS; round++) live((int)(intptr_t)id + 10 * round);
  return NULL;
}

static void on_threads(void) {
  pthread_t threads[THREADS];
  for (intptr_t t = 0; t < THREADS; t++)
    require(pthread_create(&threads[t], NULL, live_in_rounds, (void *)(t + 1)) == 0, "cannot start a thread");
  for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
}

static void among_openmp(void) {
  omp_set_num_threads(THREADS);
  for (int levels = 1; levels <= 2; levels++) {
    int team = 0;
    omp_set_max_active_levels(levels);
    live(1);
#pragma omp parallel reduction(+ : team)
    {
      live(omp_get_thread_num() + 1);
      team++;
    }
    require(team == THREADS && omp_get_max_active_levels() == levels, "OpenMP's settings changed");
  }
}

static int count_descriptors(void) {
  int count = 0;
  DIR *folder = opendir("/proc/self/fd");
  while (folder && readdir(folder)) count++;
  if (folder) closedir(folder);
  return count;
}

// The leak sanitizer sees neither loaded kernels nor the pages of large views.
static long mapped_kilobytes(void) {
  char line[256] = "";
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status) && strncmp(line, "VmSize:", 7) != 0) continue;
  if (status) fclose(status);
  return strtol(line + 7, NULL, 10);
}

static bool maps_a_kernel(void) {
  char line[4096];
  bool found = false;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (maps && fgets(line, sizeof line, maps)) found = found || strstr(line, ".kpar") || strstr(line, "memfd:");
  if (maps) fclose(maps);
  return found;
}

static void one_after_another(void) {
  live(1);
  live(2); // once glibc has unmapped a large block, it takes the next from the heap, which it then keeps
  long kilobytes = mapped_kilobytes();
  for (int id = 3; id <= STATES; id++) live(id);
  printf("grew by %ld MiB\n", (mapped_kilobytes() - kilobytes) / 1024);
}

static void *allocate(void *allowance, void *block, size_t old_size, size_t size) {
  if (size == 0) {
    free(block);
    return NULL;
  }
  return (!block || size > old_size) && --*(long *)allowance < 0 ? NULL : realloc(block, size);
}

// Lua's memory runs out at each allocation in turn. An error that escaped would end in Lua's panic.
static void starved(void) {
  for (long allowed = 0;; allowed++) {
    double cells[CELLS];
    int releases = 0;
    long allowance = allowed;
    lua_State *L = lua_newstate(allocate, &allowance);
    if (!L) continue;
    const char *message = wrap(L, cells, &releases);
    bool wrapped = !message;
    require(wrapped || strstr(message, "memory"), message);
    require(lua_gettop(L) == wrapped, "the stack changed");
    lua_close(L);
    require(releases == 1, "the array was not released once");
    if (wrapped) return;
  }
}

// Here CODE gets nothing, and returns a view that is on the GPU.
static void outliving_its_stream(void) {
  DLManagedTensor *result;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  check(kpar_set_stream(L, space, (void *)64));
  if (luaL_dostring(L, code) != LUA_OK) check(lua_tostring(L, -1));
  check(kpar_get_dlpack(L, -1, KPAR_GET_IN_PLACE, &result));
  lua_close(L);
  puts("closed");
  result->deleter(result);
}

typedef struct {
  void (*handlers[NSIG])(int);
  bool blocked[NSIG];
} signal_settings;

static void read_signals(signal_settings *settings) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  for (int s = 1; s < NSIG; s++) {
    struct sigaction action = {0};
    sigaction(s, NULL, &action);
    settings->handlers[s] = action.sa_handler;
    settings->blocked[s] = sigismember(&mask, s) == 1;
  }
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } modes[] = {{"threads", on_threads},
               {"openmp", among_openmp},
               {"many", one_after_another},
               {"starved", starved},
               {"stream", outliving_its_stream}};
  require(argc == 4, "usage: embed_host MODE SPACE CODE");
  space = argv[2];
  code = argv[3];
  size_t m = 0;
  while (strcmp(argv[1], modes[m].name) != 0) require(++m < sizeof modes / sizeof *modes, "unknown mode");

  static signal_settings before, after;
  read_signals(&before);
  int descriptors = count_descriptors();
  modes[m].run();
  read_signals(&after);
  for (int s = 1; s < NSIG; s++)
    require(before.handlers[s] == after.handlers[s] && before.blocked[s] == after.blocked[s], strsignal(s));
  require(count_descriptors() == descriptors, "a descriptor stayed open");
  require(!maps_a_kernel(), "a kernel stayed loaded");
  return EXIT_SUCCESS;
}
