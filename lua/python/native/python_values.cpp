// Packets to and from Python's objects. What is not a built-in type goes through `simplify` in _values.py.
#include "lua/python/native/state.hpp"

#include <nanobind/ndarray.h>

#include <optional>
#include <unordered_map>

namespace kparlua {
namespace {

// Never destroyed, since a view may outlive the interpreter.
Graveyard<Import> &dropped_imports = *new Graveyard<Import>;

template <class... Values> [[noreturn]] void refuse(PyObject *type, const char *format, Values... values) {
  PyErr_Format(type, format, values...);
  throw nb::python_error();
}

nb::object checked(PyObject *made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

// Packing.

template <class Tensor> Tensor *consume(nb::handle capsule, const char *name, const char *used_name) {
  if (!PyCapsule_IsValid(capsule.ptr(), name)) return nullptr;
  auto *tensor = static_cast<Tensor *>(PyCapsule_GetPointer(capsule.ptr(), name));
  PyCapsule_SetName(capsule.ptr(), used_name);
  return tensor;
}

Arrays role_of(nb::handle source) {
  return source.type().is(ndarray_type)       ? Arrays::NUMPY
         : PyCapsule_CheckExact(source.ptr()) ? Arrays::NEITHER
                                              : Arrays::DLPACK;
}

std::shared_ptr<Import> import_array(nb::handle source, nb::handle capsule) {
  std::shared_ptr<Import> array = dropped_imports.share({});
  array->returns_as = role_of(source);
  array->source = source.inc_ref().ptr();
  array->unversioned = consume<DLManagedTensor>(capsule, "dltensor", "used_dltensor");
  array->versioned = consume<DLManagedTensorVersioned>(capsule, "dltensor_versioned", "used_dltensor_versioned");
  if (array->unversioned) {
    array->lent.version.major = 1;
    array->lent.dl_tensor = array->unversioned->dl_tensor;
  } else if (!array->versioned) {
    fail("the capsule holds no DLPack tensor, or has been consumed already");
  } else if (array->versioned->version.major != 1) {
    fail("the tensor's major version of DLPack must be 1");
  } else {
    array->lent = *array->versioned;
  }
  return array;
}

class Packer {
public:
  Packer(State &own, Packet &filled) : state(own), packet(filled) {}

  Value add(nb::handle given) {
    if (const std::optional<Value> value = scalar(given)) return *value;
    if (const auto found = seen.find(given.ptr()); found != seen.end()) return found->second;
    const bool is_plain = is_table(given) || nb::isinstance<Object>(given) || nb::isinstance<Notice>(given);
    const nb::object simple = is_plain ? nb::borrow(given) : invoke(simplify, nb::make_tuple(given));
    if (const std::optional<Value> value = scalar(simple)) return *value;
    const NodeIndex node{packet.nodes.size()};
    packet.nodes.push_back(node_of(given, simple));
    met.emplace_back(nb::borrow(given), simple);
    return seen[given.ptr()] = node;
  }

  void fill_tables() {
    for (size_t node = 0; node < met.size(); node++) {
      const nb::object table = met[node].second;
      if (!is_table(table)) continue;
      std::vector<Value> items = PyDict_Check(table.ptr()) ? pairs_of(table) : items_of(table);
      std::get<Table>(packet.nodes[node]).items = std::move(items);
    }
  }

private:
  State &state;
  Packet &packet;
  std::unordered_map<PyObject *, NodeIndex> seen;
  std::vector<std::pair<nb::object, nb::object>> met; // for each node, as it was given and simplified

  static bool is_table(nb::handle given) {
    return PyList_Check(given.ptr()) || PyTuple_Check(given.ptr()) || PyDict_Check(given.ptr());
  }

  static int64_t integer_of(nb::handle given) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(given.ptr(), &overflow);
    if (overflow) refuse(PyExc_OverflowError, "%s", "an integer does not fit Lua's 64 bits: pass it as a float");
    return integer;
  }

  std::optional<Value> scalar(nb::handle given) {
    PyObject *object = given.ptr();
    if (given.is_none()) return Value();
    if (PyBool_Check(object)) return object == Py_True;
    if (PyLong_Check(object)) return integer_of(given);
    if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
    if (PyComplex_Check(object))
      return std::complex<double>(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    if (!PyBytes_Check(object) && !PyUnicode_Check(object)) return {};
    const nb::object bytes = PyBytes_Check(object)
                                 ? nb::borrow(given)
                                 : checked(PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape"));
    return packet.keep(PyBytes_AS_STRING(bytes.ptr()), PyBytes_GET_SIZE(bytes.ptr()));
  }

  Node node_of(nb::handle given, nb::handle simple) {
    if (is_table(simple)) return Table{!PyDict_Check(simple.ptr()), {}};
    if (PyCapsule_CheckExact(simple.ptr())) {
      std::shared_ptr<Import> array = import_array(given, simple);
      packet.count_bytes(array->lent.dl_tensor);
      return array;
    }
    if (nb::isinstance<Object>(simple)) {
      const auto &object = nb::cast<const Object &>(simple);
      if (nb::inst_ptr<State>(object.state) == &state) return object.reference;
      if (!object.reference->is_callable) refuse(error_type.ptr(), "%R belongs to another runtime", simple.ptr());
    }
    const bool is_notice = nb::isinstance<Notice>(simple);
    std::shared_ptr<Callable> callable = state.dropped_callables.share({!is_notice});
    state.callables[key_of(*callable)] = is_notice ? nb::handle(nb::cast<const Notice &>(simple).callable) : simple;
    return callable;
  }

  // These go through copies, since simplifying an item runs Python code.
  std::vector<Value> items_of(const nb::object &list) {
    std::vector<Value> items;
    for (const nb::handle item : nb::tuple(list)) {
      if (item.is_none())
        refuse(PyExc_ValueError, "item %zu of a list is None, which a Lua table cannot hold", items.size());
      items.push_back(add(item));
    }
    return items;
  }

  std::vector<Value> pairs_of(const nb::object &dict) {
    std::vector<Value> items;
    for (const nb::handle pair : nb::list(checked(PyDict_Items(dict.ptr())))) {
      const nb::handle key = PyTuple_GET_ITEM(pair.ptr(), 0);
      const Value own = items.emplace_back(add(key));
      if (key.is_none() || std::holds_alternative<std::complex<double>>(own) || PyTuple_Check(key.ptr()))
        refuse(PyExc_TypeError, "a Lua table could not be indexed by the key %R", key.ptr());
      items.push_back(add(PyTuple_GET_ITEM(pair.ptr(), 1)));
    }
    return items;
  }
};

// Unpacking.

template <class... Traits> nb::object share_as(const DLTensor &t, nb::handle owner) {
  const std::vector<size_t> shape(t.shape, t.shape + t.ndim);
  return nb::ndarray<nb::array_api, Traits...>(t.data, shape.size(), shape.data(), owner, t.strides,
                                               {t.dtype.code, t.dtype.bits, t.dtype.lanes}, t.device.device_type,
                                               t.device.device_id)
      .cast();
}

nb::object export_array(Export &view, Arrays arrays) {
  const DLTensor &tensor = view->dl_tensor;
  const bool is_readonly = view->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
  if (arrays == Arrays::NUMPY && tensor.dtype.code == kDLBfloat)
    fail("NumPy has no bf16: convert the view with astype, or ask for it with dlpack=True");
  const nb::capsule owner(view.get(), [](void *held) noexcept {
    DeleteTensor()(static_cast<DLManagedTensorVersioned *>(held));
    return_imports(); // after the runtime's close, nobody else would
  });
  static_cast<void>(view.release());
  const nb::object shared = is_readonly ? share_as<nb::ro>(tensor, owner) : share_as<>(tensor, owner);
  return arrays == Arrays::NUMPY ? invoke(from_dlpack, nb::make_tuple(shared)) : shared;
}

nb::object object_of(State &state, const std::shared_ptr<Reference> &reference) {
  if (state.is_closing) fail("the runtime is closed");
  const Object object{nb::find(state), reference};
  return reference->is_callable ? nb::cast(Function{object}) : nb::cast(object, nb::rv_policy::copy);
}

nb::object make_node(State &state, Node &node, Arrays arrays) {
  return std::visit(
      Match{[](Table &table) { return table.is_list ? nb::object(nb::list()) : nb::object(nb::dict()); },
            [](std::shared_ptr<Import> &array) { return nb::borrow(static_cast<PyObject *>(array->source)); },
            [&](Export &view) { return export_array(view, arrays); },
            [&](std::shared_ptr<Callable> &callable) { return nb::object(state.callables[key_of(*callable)]); },
            [&](std::shared_ptr<Reference> &reference) { return object_of(state, reference); }},
      node);
}

nb::object make_string(std::string_view text) {
  if (PyObject *decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), nullptr))
    return nb::steal(decoded);
  PyErr_Clear();
  return nb::bytes(text.data(), text.size());
}

nb::object make_value(const Value &value, const std::vector<nb::object> &made) {
  return std::visit(Match{[](std::monostate) { return nb::object(nb::none()); },
                          [](bool truth) { return nb::borrow(truth ? Py_True : Py_False); },
                          [](int64_t integer) { return checked(PyLong_FromLongLong(integer)); },
                          [](double number) { return checked(PyFloat_FromDouble(number)); },
                          [](std::complex<double> z) { return checked(PyComplex_FromDoubles(z.real(), z.imag())); },
                          [](std::string_view text) { return make_string(text); },
                          [&](NodeIndex node) { return made[node.index]; }},
                    value);
}

void fill_table(nb::handle filled, const Table &table, const std::vector<nb::object> &made) {
  for (size_t i = 0; i < table.items.size(); i++) {
    const nb::object item = make_value(table.items[i], made);
    if (table.is_list) {
      nb::borrow<nb::list>(filled).append(item);
      continue;
    }
    if (PyObject_Hash(item.ptr()) == -1) {
      PyErr_Clear();
      fail("a table has a table or a view as a key, which a dict cannot");
    }
    if (PyDict_Contains(filled.ptr(), item.ptr()))
      refuse(error_type.ptr(), "two keys of a table are both equal to %R in Python", item.ptr());
    filled[item] = make_value(table.items[++i], made);
  }
}

} // namespace

void pack(State &state, const nb::tuple &values, Packet &packet) {
  Packer packer(state, packet);
  for (const nb::handle value : values) packet.values.push_back(packer.add(value));
  packer.fill_tables();
}

nb::tuple unpack(State &state, Packet &packet) {
  std::vector<nb::object> made;
  made.reserve(packet.nodes.size());
  for (Node &node : packet.nodes) made.push_back(make_node(state, node, packet.arrays));
  for (size_t node = 0; node < made.size(); node++)
    if (const Table *table = std::get_if<Table>(&packet.nodes[node])) fill_table(made[node], *table, made);
  nb::list values;
  for (const Value &value : packet.values) values.append(make_value(value, made));
  return nb::tuple(values);
}

void return_imports() {
  dropped_imports.clear([](const Import &array) {
    const nb::error_scope pending;
    or_sleep([&] {
      if (array.unversioned && array.unversioned->deleter) array.unversioned->deleter(array.unversioned);
      if (array.versioned && array.versioned->deleter) array.versioned->deleter(array.versioned);
      Py_XDECREF(static_cast<PyObject *>(array.source));
    });
  });
}

} // namespace kparlua
