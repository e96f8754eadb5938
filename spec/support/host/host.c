// A Lua module that does what a host may do round a launch. Most functions take a function, and call it.
#include <fenv.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int in_parallel_region(lua_State *L) {
  int status = LUA_OK;
#pragma omp parallel num_threads(2)
#pragma omp single
  status = lua_pcall(L, 0, 0, 0);
  return status == LUA_OK ? 0 : lua_error(L);
}

// Returns the child's status, which is 0 if the function returned.
static int in_forked_child(lua_State *L) {
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    int failed = lua_pcall(L, 0, 0, 0) != LUA_OK;
    if (failed) puts(lua_tostring(L, -1));
    fflush(NULL);
    _exit(failed);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return luaL_error(L, "cannot run a child");
  lua_pushinteger(L, status);
  return 1;
}

// Takes the seconds until SIGINT before the function, and returns as pcall does. The runner's handler lasts for one
// signal, so it is put back.
static int with_ctrl_c(lua_State *L) {
  struct sigaction handler;
  timer_t timer;
  const struct itimerspec delay = {.it_value.tv_nsec = (long)(luaL_checknumber(L, 1) * 1e9)};
  sigaction(SIGINT, NULL, &handler);
  if (timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT}, &timer))
    return luaL_error(L, "cannot make a timer");
  timer_settime(timer, 0, &delay, NULL);
  lua_pushboolean(L, lua_pcall(L, 0, 1, 0) == LUA_OK);
  lua_insert(L, -2);
  timer_delete(timer);
  sigaction(SIGINT, &handler, NULL);
  return 2;
}

static int round_upward(lua_State *L) {
  (void)L;
  fesetround(FE_UPWARD);
  return 0;
}

static int rounds_upward(lua_State *L) {
  lua_pushboolean(L, fegetround() == FE_UPWARD);
  return 1;
}

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

// Traps floating-point exceptions on this thread, and on OpenMP's if the second argument is true. Returns how many of
// two threads still do so afterwards.
static int with_traps(lua_State *L) {
#pragma omp parallel num_threads(2) if (lua_toboolean(L, 2))
  feenableexcept(TRAPS);
  lua_settop(L, 1);
  lua_call(L, 0, 0);
  int trapping = 0;
#pragma omp parallel num_threads(2) reduction(+ : trapping)
  trapping += fedisableexcept(TRAPS) == TRAPS;
  lua_pushinteger(L, trapping);
  return 1;
}

int luaopen_spec_host(lua_State *L) {
  const luaL_Reg functions[] = {{"in_parallel_region", in_parallel_region},
                                {"in_forked_child", in_forked_child},
                                {"with_traps", with_traps},
                                {"with_ctrl_c", with_ctrl_c},
                                {"round_upward", round_upward},
                                {"rounds_upward", rounds_upward},
                                {0}};
  luaL_newlib(L, functions);
  return 1;
}
