// kparlua._native, which _native.pyi describes.
#include "lua/python/native/state.hpp"

namespace kparlua {
namespace {

// A script may hold a callable that holds its runtime. The dict of callables is where the collector breaks the cycle.
template <class Class, auto member> int traverse(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT((nb::inst_ptr<Class>(self)->*member).ptr());
  return 0;
}

template <class Class, auto member> nb::type_slots holding() {
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void *>(traverse<Class, member>)},
                                      {0, nullptr}};
  return slots;
}

nb::object call(const Function &function, const nb::args &arguments, bool dlpack) {
  return nb::inst_ptr<State>(function.state)
      ->call(*function.reference, arguments, dlpack ? Arrays::DLPACK : Arrays::NUMPY);
}

nb::str show(const Object &object) { return nb::str("<Lua {}>").format(object.reference->kind.c_str()); }

} // namespace
} // namespace kparlua

NB_MODULE(_native, module) { // NOLINT(performance-unnecessary-value-param)
  using namespace kparlua;
  using namespace nb::literals;
  nb::set_leak_warnings(false); // a runtime may well be alive at exit
  const nb::module_ values = nb::module_::import_("kparlua._values");
  error_type = nb::getattr(values, "Error").release();
  simplify = nb::getattr(values, "simplify").release();
  describe = nb::getattr(values, "describe").release();
  const nb::module_ numpy = nb::module_::import_("numpy");
  ndarray_type = nb::getattr(numpy, "ndarray").release();
  from_dlpack = nb::getattr(numpy, "from_dlpack").release();
  prepare_threads();

  module.attr("version") = kpar_version();
  nb::class_<Object>(module, "Object", holding<Object, &Object::state>(),
                     "A Lua value that Python can only keep and pass back.")
      .def("__repr__", show);
  nb::class_<Function, Object>(module, "Function", holding<Function, &Object::state>(), "A Lua function.")
      .def("__call__", call, "args"_a, "dlpack"_a = false);
  nb::class_<Notice>(module, "Notice").def(nb::init<nb::object>());
  nb::class_<State>(module, "State", holding<State, &State::callables>())
      .def(nb::init<>())
      .def("set", &State::set)
      .def("get_load", &State::get_load)
      .def("close", &State::close);
}
