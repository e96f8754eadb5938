// Calls in both directions: whose turn it is, the GIL, and what a failure becomes.
#include "lua/python/native/state.hpp"

#include <cstdio>
#include <optional>
#include <pthread.h>
#include <utility>

namespace kparlua {
namespace {

constexpr double LARGE_BYTES = 32 << 20;

nb::handle get_handler, default_handler, sigint;
pthread_t main_thread;
int forks;

class WithoutGil {
public:
  WithoutGil() : thread(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil &) = delete;
  ~WithoutGil() {
    or_sleep([this] { PyEval_RestoreThread(thread); });
  }

private:
  PyThreadState *thread;
};

uint64_t thread_number() {
  static std::atomic<uint64_t> count;
  thread_local const uint64_t number = ++count;
  return number;
}

void check_signals() {
  int status = 0;
  or_sleep([&] { status = PyErr_CheckSignals(); });
  if (status != 0) throw nb::python_error();
}

// A program's own handler may only mean to finish its step first, and a stopped launch cannot go on.
int presses_to_stop() {
  if (!pthread_equal(pthread_self(), main_thread)) return 0;
  const nb::object handler = get_handler(sigint);
  return handler.is(default_handler) ? 1 : PyCallable_Check(handler.ptr()) ? 2 : 0;
}

nb::str decode(const std::string &text) {
  PyObject *decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

struct Failure {
  bool happened = false;
  std::string message, note;

  void read(lua_State *L) {
    happened = true;
    if (lua_istable(L, -1)) { // as `explain` in runtime.lua makes it
      if (lua_rawgeti(L, -1, 2) == LUA_TSTRING) note = lua_tostring(L, -1);
      lua_rawgeti(L, -2, 1);
    }
    message = lua_type(L, -1) == LUA_TSTRING ? std::string(lua_tostring(L, -1), lua_rawlen(L, -1)) : "a Lua error";
  }
};

const char explain_key = 0;

// The registry's "kparlua", for runtime.lua.
void offer_hooks(lua_State *L) {
  const luaL_Reg hooks[] = {{"watch", watch_coroutine},
                            {"explain_with",
                             [](lua_State *inner) {
                               lua_settop(inner, 1);
                               lua_rawsetp(inner, LUA_REGISTRYINDEX, &explain_key);
                               return 0;
                             }},
                            {nullptr, nullptr}};
  lua_newtable(L);
  luaL_setfuncs(L, hooks, 0);
  lua_setfield(L, LUA_REGISTRYINDEX, "kparlua");
}

int open_state(lua_State *L) {
  luaL_openlibs(L);
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_setglobal(L, "kp");
  open_values(L);
  offer_hooks(L);
  return 0;
}

void run(lua_State *L, const Reference &function, const Packet &given, Packet &results, Failure &failure) {
  const int top = lua_gettop(L);
  const int handler = lua_rawgetp(L, LUA_REGISTRYINDEX, &explain_key) == LUA_TNIL ? 0 : top + 1;
  const bool succeeded = protect(L, 0, handler, [&](lua_State *) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, function.index);
    push_values(L, given, true);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    read_values(L, results);
    return 0;
  });
  if (!succeeded) failure.read(L);
  lua_settop(L, top);
}

// Lua's collector knows nothing of an array that Python has dropped, and no call may come to set it going.
void finish(lua_State *L, double array_bytes, Failure &failure) {
  const char *problem = kpar_sync(L, nullptr);
  if (problem && !failure.happened) failure = {true, problem, ""};
  if (array_bytes >= LARGE_BYTES && lua_gc(L, LUA_GCISRUNNING) == 1 && array_bytes >= 2048.0 * lua_gc(L, LUA_GCCOUNT))
    lua_gc(L, LUA_GCCOLLECT);
  fflush(stdout); // for a kernel's printf
}

} // namespace

void prepare_threads() {
  const nb::module_ signal = nb::module_::import_("_signal"); // `signal` takes a microsecond to wrap these in enums
  get_handler = nb::getattr(signal, "getsignal").release();
  default_handler = nb::getattr(signal, "default_int_handler").release();
  sigint = nb::getattr(signal, "SIGINT").release();
  main_thread = nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = pthread_self();
    forks++;
  });
}

void fail(const char *message) {
  PyErr_SetObject(error_type.ptr(), decode(message).ptr());
  throw nb::python_error();
}

class State::Turn {
public:
  lua_State *L = nullptr; // the coroutine that runs
  nb::object raised;      // the latest exception of a callback
  std::string raised_as;  // and the Lua error that it became
  Turn *outer = nullptr;

  explicit Turn(State &wanted) : state(wanted) {
    if (state.owner == thread_number())
      outer = state.turn;
    else
      wait();
    state.owner = thread_number();
    state.owner_forks = forks;
    state.turn = this;
    L = outer ? outer->L : state.main;
  }

  Turn(const Turn &) = delete;

  ~Turn() {
    state.turn = outer;
    if (outer) return;
    state.owner = 0;
    state.lock.unlock();
  }

  void check_open() const {
    if (state.is_closing) fail("the runtime is closed");
  }

  // SystemExit and its kin are no failures of the script.
  bool must_exit() const { return raised && !PyErr_GivenExceptionMatches(raised.ptr(), PyExc_Exception); }

  void raise(const Failure &failure) const {
    nb::object error = raised;
    if (!must_exit()) {
      error = invoke(error_type, nb::make_tuple(decode(failure.message), decode(failure.note)));
      if (raised && failure.message.find(raised_as) != std::string::npos) error.attr("__cause__") = raised;
    }
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
  }

private:
  State &state;

  void wait() {
    for (bool has_lock = state.lock.try_lock(); !has_lock;) {
      if (state.owner_forks != forks) fail("another thread was using the runtime when this process was forked");
      check_signals();
      const WithoutGil released;
      has_lock = state.lock.try_lock_for(std::chrono::milliseconds(20));
      if (has_lock) state.owner_forks = forks;
    }
  }
};

State::State() {
  main = luaL_newstate();
  if (!main) throw std::bad_alloc();
  *static_cast<LuaSide **>(lua_getextraspace(main)) = this;
  if (protect(main, 0, 0, open_state)) return;
  Failure failure;
  failure.read(main);
  lua_close(main);
  fail(failure.message.c_str());
}

// Every call keeps its state alive, so nobody has the turn.
State::~State() {
  const nb::error_scope pending;
  const Turn own(*this);
  close_in_turn();
}

void State::clear_up() {
  dropped_callables.clear([this](Callable &each) {
    const nb::int_ key = key_of(each);
    or_sleep([&] {
      if (PyDict_DelItem(callables.ptr(), key.ptr()) != 0) PyErr_Clear(); // the collector has been there
    });
  });
  return_imports();
}

void State::close_in_turn() {
  if (is_closing) return;
  is_closing = true;
  {
    const WithoutGil released;
    lua_close(main);
    fflush(stdout);
  }
  main = nullptr;
  clear_up();
}

void State::close() {
  const nb::object self = nb::find(this);
  const Turn own(*this);
  if (own.outer && !is_closing) fail("a runtime cannot be closed by a function that it has called");
  close_in_turn();
}

void State::set(const char *name, const char *value) {
  const Turn own(*this);
  own.check_open();
  if (const char *failure = kpar_set(own.L, name, value)) fail(failure);
}

nb::object State::get_load() {
  const Turn own(*this);
  own.check_open();
  Packet packet;
  const bool succeeded = protect(own.L, 0, 0, [&](lua_State *L) {
    lua_getglobal(L, "load");
    read_values(L, packet);
    return 0;
  });
  if (!succeeded) throw std::bad_alloc();
  return unpack(*this, packet)[0];
}

nb::object State::call(const Reference &function, const nb::tuple &arguments, Arrays arrays) {
  const nb::object self = nb::find(this);
  struct ClearUp {
    State &state;
    ~ClearUp() { state.clear_up(); }
  } const at_end{*this};
  Packet results;
  results.arrays = arrays;
  Failure failure;
  Packet given;
  pack(*this, arguments, given);

  const Turn own(*this);
  own.check_open();
  if (!lua_checkstack(own.L, LUA_MINSTACK)) fail("stack overflow");
  {
    std::optional<CtrlC> watch(std::in_place, *this, presses_to_stop(), PyErr_SetInterrupt);
    check_signals();
    const WithoutGil released;
    run(own.L, function, given, results, failure);
    watch.reset();
    finish(own.L, given.array_bytes + results.array_bytes, failure);
  }
  check_signals();
  if (failure.happened || own.must_exit()) own.raise(failure);
  nb::tuple values = unpack(*this, results);
  if (values.size() == 1) return values[0];
  return values.size() == 0 ? nb::none() : nb::object(values);
}

bool State::call_python(lua_State *L, const Callable &callable, Packet &given, Packet &results,
                        std::string &failure) noexcept {
  PyGILState_STATE gil{};
  or_sleep([&] { gil = PyGILState_Ensure(); });
  lua_State *before = std::exchange(turn->L, L);
  bool succeeded = false;
  try {
    try {
      const nb::object function = callables[key_of(callable)];
      const nb::object result = invoke(function, unpack(*this, given));
      pack(*this, PyTuple_CheckExact(result.ptr()) ? nb::borrow<nb::tuple>(result) : nb::make_tuple(result), results);
      succeeded = true;
    } catch (const nb::python_error &error) {
      results = {};
      if (!turn->must_exit()) turn->raised = nb::borrow(error.value());
      if (turn->must_exit() && !is_closing) stop(*this);
      failure = turn->raised_as = nb::bytes(invoke(describe, nb::make_tuple(error.value()))).c_str();
    }
  } catch (const std::exception &) {
    results = {};
    failure = "out of memory";
  }
  clear_up();
  turn->L = before;
  PyGILState_Release(gil);
  return succeeded;
}

} // namespace kparlua
