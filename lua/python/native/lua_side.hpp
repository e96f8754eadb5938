// The half of a runtime that works without the GIL, on the thread whose turn it is. It knows nothing of Python.
#pragma once

#include "lua/python/native/packet.hpp"

#include <lua.hpp>

#include "lua/include/kpar.h"

namespace kparlua {

class LuaSide {
public:
  lua_State *main = nullptr;
  std::atomic<bool> is_stopping = false; // while it is, Lua's own code fails too, so that no pcall can go on
  Graveyard<Reference> references;

  static LuaSide &of(lua_State *L) { return **static_cast<LuaSide **>(lua_getextraspace(L)); }

  // For a script's call on the coroutine `L`. On failure it says why.
  virtual bool call_python(lua_State *L, const Callable &callable, Packet &given, Packet &results,
                           std::string &failure) noexcept = 0;

protected:
  ~LuaSide() = default;
};

// lua_pcall for `int work(lua_State *)`, which must hold nothing with a destructor while it calls Lua.
template <class Work> bool protect(lua_State *L, int arguments, int handler, Work work) {
  lua_pushcfunction(L, [](lua_State *inner) {
    Work &inner_work = *static_cast<Work *>(lua_touserdata(inner, -1));
    lua_pop(inner, 1);
    try {
      return inner_work(inner);
    } catch (const std::bad_alloc &) { // Lua must not jump out of a handler
    }
    return luaL_error(inner, "out of memory");
  });
  lua_insert(L, -1 - arguments);
  lua_pushlightuserdata(L, &work);
  return lua_pcall(L, arguments + 1, LUA_MULTRET, handler) == LUA_OK;
}

// lua_values.cpp. These raise Lua errors.

void open_values(lua_State *L);
// Tells kparlua that Python may have written any array, and pushes the packet's values.
void push_values(lua_State *L, const Packet &packet, bool shares_arrays);
// Fills the packet with all that is on the stack.
void read_values(lua_State *L, Packet &packet);
// Makes the node a Reference to the value at a positive index.
void refer(lua_State *L, int index, Node &node);

// interrupt.cpp

// Ends what the state is running. Only for its own thread, or a signal handler there.
void stop(LuaSide &lua);
// watch(coroutine) lets `stop` end a coroutine's loops.
int watch_coroutine(lua_State *L);

// While it lives, so many presses of Ctrl-C stop the state, and `notify` hears of each. With 0 it only clears up after
// `stop`; any other number is for the main thread alone.
class CtrlC {
public:
  CtrlC(LuaSide &watched, int presses, void (*notify)());
  CtrlC(const CtrlC &) = delete;
  ~CtrlC();

private:
  static void on_signal(int number);

  LuaSide &lua;
  std::atomic<int> presses_left;
  void (*const tell)();
  CtrlC *outer = nullptr;
};

} // namespace kparlua
