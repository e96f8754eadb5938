// Interruption by the host. A signal handler or another thread may not look into a Lua state, so the open states are
// listed here under their addresses. Readers of the list take no lock, and an entry is freed only when there are none.
#include "core/device/guard.h"
#include "lua/host/host.h"

#include <sched.h>
#include <stdlib.h>

typedef struct entry {
  const lua_State *main_thread;
  kpar_runtime *runtime;
  struct entry *_Atomic next;
} entry;

static entry *_Atomic entries;
static atomic_int readers;
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;

// The threads that were reading or writing are not in a forked child.
static void forget_other_threads(void) {
  readers = 0;
  pthread_mutex_init(&writing, NULL);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_other_threads); }

bool kpar_host_enlist(lua_State *L, kpar_runtime *runtime, kpar_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  entry *self = malloc(sizeof *self);
  if (!self) return kpar_fail_memory(error);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  pthread_mutex_lock(&writing);
  *self = (entry){lua_tothread(L, -1), runtime, entries};
  entries = self;
  pthread_mutex_unlock(&writing);
  lua_pop(L, 1);
  return true;
}

void kpar_host_delist(const kpar_runtime *runtime) {
  pthread_mutex_lock(&writing);
  entry *_Atomic *link = &entries, *self;
  while ((self = *link) && self->runtime != runtime) link = &self->next;
  if (self) *link = self->next;
  pthread_mutex_unlock(&writing);
  while (readers > 0) sched_yield();
  free(self);
}

const char *kpar_interrupt(lua_State *L) {
  readers++;
  const entry *each = entries;
  while (each && each->main_thread != L) each = each->next;
  if (each) kpar_interrupt_runtime(each->runtime);
  readers--;
  return each ? NULL : "this is not the main thread of a Lua state in which kpar is open";
}

static bool take(lua_State *L, kpar_host *host, void *arguments, kpar_error *error) {
  (void)L, (void)arguments;
  return !atomic_exchange(&host->runtime->interrupted, false) || kpar_fail(error, "interrupted");
}

const char *kpar_take_interrupt(lua_State *L) { return kpar_host_call(L, 0, 0, take, NULL); }
