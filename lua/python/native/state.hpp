// A Lua state as Python sees it. All that is declared here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "lua/python/native/lua_side.hpp"

#include <mutex>
#include <unistd.h>

namespace kparlua {

namespace nb = nanobind;

class State final : public LuaSide {
public:
  nb::dict callables;
  Graveyard<Callable> dropped_callables;
  bool is_closing = false;

  State();
  State(const State &) = delete;
  ~State();

  void set(const char *name, const char *value);
  nb::object get_load();
  nb::object call(const Reference &function, const nb::tuple &arguments, Arrays arrays);
  void close();

  bool call_python(lua_State *L, const Callable &callable, Packet &given, Packet &results,
                   std::string &failure) noexcept override;

private:
  class Turn;
  void close_in_turn();
  void clear_up();

  // One thread at a time has its turn, and may take it again from a callback. None waits for it with the GIL.
  std::timed_mutex lock;
  std::atomic<uint64_t> owner = 0;  // a number that no other thread ever has
  std::atomic<int> owner_forks = 0; // how many forks had led to the owner's process
  Turn *turn = nullptr;
};

// kparlua.Object. Function only differs in Python.
struct Object {
  nb::object state;
  std::shared_ptr<Reference> reference;
};
struct Function : Object {};

// A callable that touches no array, so that calling it neither waits for launches nor makes formulas stale.
struct Notice {
  nb::object callable;
};

// From _values.py and NumPy, and never released.
inline nb::handle error_type, simplify, describe, ndarray_type, from_dlpack;

inline nb::int_ key_of(const Callable &callable) { return nb::int_(reinterpret_cast<uintptr_t>(&callable)); }

void prepare_threads();
[[noreturn]] void fail(const char *message);

// python_values.cpp

void pack(State &state, const nb::tuple &values, Packet &packet);
nb::tuple unpack(State &state, Packet &packet);
// Gives back the arrays that no view needs any more.
void return_imports();

// When Python exits, it ends any other thread that asks for the GIL by unwinding it, which C++ would not survive. So
// whatever may ask goes through here, and such a thread sleeps instead, as it does by itself from Python 3.14.
template <class Work> [[gnu::noinline]] void or_sleep(Work work) {
  struct Guard {
    bool has_returned = false;
    ~Guard() {
      while (!has_returned) pause();
    }
  } guard;
  work();
  guard.has_returned = true;
}

inline nb::object invoke(nb::handle function, const nb::tuple &arguments) {
  PyObject *result = nullptr;
  or_sleep([&] { result = PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

} // namespace kparlua
