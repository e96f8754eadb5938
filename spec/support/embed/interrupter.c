// A host that interrupts its scripts, and prints what they return or raise.
//
//   interrupt_host thread|signal|storm CODE
//
// CODE may call soon(), after which the thread or the signal's handler interrupts it once, and watch(), which lets that
// stop Lua's own loops. In a storm a thread interrupts without a pause, while many states open, run CODE and close.
#include "lua/include/kpar.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { DELAY_MICROSECONDS = 30000, STATES = 30 };

static lua_State *_Atomic target;
static atomic_bool is_wanted, has_ended;
static const char *mode;

static bool mode_is(const char *name) { return strcmp(mode, name) == 0; }

static void on_alarm(int number) {
  (void)number;
  kpar_interrupt(target); // NOLINT(bugprone-signal-handler): it is made for this
}

static void *interrupt_on_demand(void *unused) {
  while (!has_ended) {
    bool wanted = atomic_exchange(&is_wanted, false);
    usleep(wanted ? DELAY_MICROSECONDS : mode_is("storm") ? 0 : 1000);
    for (int times = mode_is("storm") ? 1000 : wanted; times > 0; times--) kpar_interrupt(target);
  }
  return unused;
}

static int soon(lua_State *L) {
  (void)L;
  if (mode_is("signal")) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = DELAY_MICROSECONDS}, NULL);
  is_wanted = mode_is("thread");
  return 0;
}

static void raise_interruption(lua_State *L, lua_Debug *where) {
  const char *problem = kpar_take_interrupt(L);
  (void)where;
  if (problem) luaL_error(L, "%s", problem);
}

static int watch(lua_State *L) {
  lua_sethook(L, raise_interruption, LUA_MASKCOUNT, 10000);
  return 0;
}

static void live(const char *code) {
  lua_State *L = luaL_newstate();
  if (!kpar_interrupt(L)) puts("interrupted a state without the module");
  target = L;
  luaL_openlibs(L);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_setglobal(L, "kp");
  lua_register(L, "soon", soon);
  lua_register(L, "watch", watch);
  (void)luaL_dostring(L, code);
  if (lua_isstring(L, -1)) puts(lua_tostring(L, -1));
  lua_close(L);
  if (!kpar_interrupt(L)) puts("interrupted a closed state");
}

int main(int argc, char **argv) {
  pthread_t thread;
  if (argc != 3) return 2;
  mode = argv[1];
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  if (pthread_create(&thread, NULL, interrupt_on_demand, NULL) != 0) return 1;
  for (int s = 0; s < (mode_is("storm") ? STATES : 1); s++) live(argv[2]);
  has_ended = true;
  return pthread_join(thread, NULL);
}
