// Ctrl-C. Python's own handler only leaves a note for the interpreter, so another stands in for it during a call.
#include "lua/python/native/lua_side.hpp"

#include <cerrno>
#include <csignal>
#include <pthread.h>

namespace kparlua {
namespace {

std::atomic<CtrlC *> innermost;
std::atomic<pthread_t> watching_thread;
struct sigaction earlier;

// A hook slows Lua down, so the main thread has one only while it stops. A handler cannot tell which coroutine runs.
void hook(lua_State *L, lua_Debug *) {
  LuaSide &lua = LuaSide::of(L);
  lua_sethook(L, L == lua.main ? nullptr : hook, LUA_MASKCOUNT, 1000);
  if (!lua.is_stopping) return;
  lua_sethook(L, hook, LUA_MASKCOUNT, 1);
  lua_pushliteral(L, "interrupted");
  lua_error(L);
}

} // namespace

void stop(LuaSide &lua) {
  lua.is_stopping = true;
  kpar_interrupt(lua.main);
  lua_sethook(lua.main, hook, LUA_MASKCOUNT, 1); // Lua allows this one call in a signal handler
}

int watch_coroutine(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTHREAD);
  lua_sethook(lua_tothread(L, 1), hook, LUA_MASKCOUNT, 1000);
  return 1;
}

void CtrlC::on_signal(int number) {
  const int cause = errno;
  if (!pthread_equal(pthread_self(), watching_thread)) {
    pthread_kill(watching_thread, number);
  } else if (CtrlC *watch = innermost) {
    watch->tell();
    if (--watch->presses_left <= 0) stop(watch->lua);
  }
  errno = cause;
}

CtrlC::CtrlC(LuaSide &watched, int presses, void (*notify)())
    : lua(watched), presses_left(presses), tell(presses ? notify : nullptr) {
  if (!tell) return;
  watching_thread = pthread_self();
  outer = innermost.exchange(this);
  struct sigaction action = {};
  action.sa_handler = on_signal;
  if (!outer) sigaction(SIGINT, &action, &earlier);
}

CtrlC::~CtrlC() {
  if (tell && !outer) {
    struct sigaction latest = {};
    sigaction(SIGINT, &earlier, &latest);
    if (latest.sa_handler != on_signal) sigaction(SIGINT, &latest, nullptr); // a callback has chosen another
  }
  if (tell) innermost = outer;
  if (lua.is_stopping.exchange(false)) kpar_take_interrupt(lua.main);
}

} // namespace kparlua
