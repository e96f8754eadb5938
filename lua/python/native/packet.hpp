// Values on their way between the two languages. Python's side fills or empties a packet with the GIL, and Lua's side
// without it, so that neither's errors unwind through the other. A packet is flat: any depth or cycle takes no stack.
#pragma once

#include "lua/host/dlpack.h"

#include <atomic>
#include <complex>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kparlua {

// Shares objects whose last owner may lack the lock that ending them takes. They wait here for one who has it.
template <class T> class Graveyard {
public:
  std::shared_ptr<T> share(T object) {
    return {new Grave{std::move(object), nullptr}, [this](Grave *grave) {
              grave->next = first.load();
              while (!first.compare_exchange_weak(grave->next, grave)) continue;
            }};
  }

  // `end` may itself come here again.
  template <class End> void clear(End end) {
    for (Grave *next = first.load() ? first.exchange(nullptr) : nullptr; next;) {
      const std::unique_ptr<Grave> grave(next);
      next = grave->next;
      end(*grave);
    }
  }

  ~Graveyard() {
    clear([](T &) {});
  }

private:
  struct Grave : T {
    Grave *next;
  };
  std::atomic<Grave *> first = nullptr;
};

// What views become in Python.
enum class Arrays { NUMPY, DLPACK, NEITHER };

// An array of Python's. kparlua gets `lent`, whose deleter needs no GIL, in place of the producer's own tensor.
struct Import {
  DLManagedTensorVersioned lent;
  std::shared_ptr<Import> loan; // itself, until that deleter is called
  void *source;                 // the Python object, owned
  Arrays returns_as;            // where that may stand for its view
  DLManagedTensor *unversioned; // one of these two is the producer's
  DLManagedTensorVersioned *versioned;
};

struct DeleteTensor {
  void operator()(DLManagedTensorVersioned *tensor) const { tensor->deleter(tensor); }
};
// A view of Lua's.
using Export = std::unique_ptr<DLManagedTensorVersioned, DeleteTensor>;

// A Python callable. Its state keeps it in a dict, under this object's address, where Python's collector sees it.
struct Callable {
  bool shares_arrays;
};

// Any other value of Lua's, in the registry.
struct Reference {
  int index;
  bool is_callable;
  std::string kind;
};

struct NodeIndex {
  size_t index;
};
// It has no destructor, so a Lua error may jump over one.
using Value = std::variant<std::monostate, bool, int64_t, double, std::complex<double>, std::string_view, NodeIndex>;

struct Table {
  bool is_list;
  std::vector<Value> items; // otherwise keys and values in turn
};

// What has an identity.
using Node =
    std::variant<Table, std::shared_ptr<Import>, Export, std::shared_ptr<Callable>, std::shared_ptr<Reference>>;

struct Packet {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<std::unique_ptr<std::string>> strings;
  Arrays arrays = Arrays::NUMPY;
  double array_bytes = 0;

  std::string_view keep(const char *text, size_t length) {
    return *strings.emplace_back(std::make_unique<std::string>(text, length));
  }

  void count_bytes(const DLTensor &tensor) {
    double bytes = tensor.dtype.bits / 8.0;
    for (int d = 0; d < tensor.ndim; d++) bytes *= static_cast<double>(tensor.shape[d]);
    array_bytes += bytes;
  }
};

template <class... Cases> struct Match : Cases... { using Cases::operator()...; };
template <class... Cases> Match(Cases...) -> Match<Cases...>;

} // namespace kparlua
