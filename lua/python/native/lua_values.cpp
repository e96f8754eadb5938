// Packets to and from Lua's stack, and Python's callables as Lua functions.
#include "lua/python/native/lua_side.hpp"

#include <climits>
#include <new>

namespace kparlua {
namespace {

constexpr const char *CALLABLE = "kparlua.callable";
const char imports = 0; // its address is the registry's key of a weak table, from views to the Imports that they wrap

void check(lua_State *L, const char *failure) {
  if (failure) luaL_error(L, "%s", failure);
}

// Callables.

std::shared_ptr<Callable> &callable_at(lua_State *L, int index) {
  return *static_cast<std::shared_ptr<Callable> *>(luaL_checkudata(L, index, CALLABLE));
}

int drop_callable(lua_State *L) {
  callable_at(L, 1).reset();
  return 0;
}

// Leaves the results or an error on the stack.
bool exchange(lua_State *L, const Callable &callable) {
  Packet given, results;
  std::string failure;
  const bool is_read = protect(L, lua_gettop(L), 0, [&](lua_State *) {
    read_values(L, given);
    if (callable.shares_arrays) check(L, kpar_sync(L, nullptr));
    return 0;
  });
  if (!is_read) return false;
  const bool succeeded = LuaSide::of(L).call_python(L, callable, given, results, failure);
  return protect(L, 0, 0, [&](lua_State *) {
    push_values(L, results, callable.shares_arrays); // it may have written before it failed
    if (!succeeded) check(L, failure.c_str());
    return lua_gettop(L);
  });
}

int call_back(lua_State *L) {
  const Callable *callable = callable_at(L, lua_upvalueindex(1)).get();
  if (!callable) return luaL_error(L, "the Python function has been collected");
  return exchange(L, *callable) ? lua_gettop(L) : lua_error(L);
}

// Pushing. `made` is a table of the nodes' values.

void push_import(lua_State *L, const std::shared_ptr<Import> &array) {
  array->loan = array;
  array->lent.manager_ctx = array.get();
  array->lent.deleter = [](DLManagedTensorVersioned *lent) { static_cast<Import *>(lent->manager_ctx)->loan.reset(); };
  check(L, kpar_wrap_dlpack_versioned(L, &array->lent));
  if (!array->loan) return; // the view does without it
  lua_rawgetp(L, LUA_REGISTRYINDEX, &imports);
  lua_pushvalue(L, -2);
  lua_pushlightuserdata(L, array.get());
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

void push_callable(lua_State *L, const std::shared_ptr<Callable> &callable) {
  new (lua_newuserdatauv(L, sizeof callable, 0)) std::shared_ptr<Callable>();
  luaL_setmetatable(L, CALLABLE);
  callable_at(L, -1) = callable;
  lua_pushcclosure(L, call_back, 1);
}

void push_node(lua_State *L, const Node &node) {
  std::visit(Match{[L](const Table &table) {
                     const int count = static_cast<int>(std::min<size_t>(table.items.size(), INT_MAX));
                     lua_createtable(L, table.is_list ? count : 0, table.is_list ? 0 : count / 2);
                   },
                   [L](const std::shared_ptr<Import> &array) { push_import(L, array); },
                   [L](const Export &) { lua_pushnil(L); }, // Python makes none
                   [L](const std::shared_ptr<Callable> &callable) { push_callable(L, callable); },
                   [L](const std::shared_ptr<Reference> &own) { lua_rawgeti(L, LUA_REGISTRYINDEX, own->index); }},
             node);
}

void push_complex(lua_State *L, std::complex<double> z) {
  luaL_requiref(L, "kpar", luaopen_kpar, false);
  lua_getfield(L, -1, "complex");
  lua_replace(L, -2);
  lua_pushnumber(L, z.real());
  lua_pushnumber(L, z.imag());
  lua_call(L, 2, 1);
}

lua_Integer position(size_t index) { return static_cast<lua_Integer>(index) + 1; }

void push_value(lua_State *L, int made, const Value &value) {
  std::visit(Match{[L](std::monostate) { lua_pushnil(L); }, [L](bool truth) { lua_pushboolean(L, truth); },
                   [L](int64_t integer) { lua_pushinteger(L, integer); },
                   [L](double number) { lua_pushnumber(L, number); },
                   [L](std::complex<double> z) { push_complex(L, z); },
                   [L](std::string_view text) { lua_pushlstring(L, text.data(), text.size()); },
                   [L, made](NodeIndex node) { lua_rawgeti(L, made, position(node.index)); }},
             value);
}

void fill_table(lua_State *L, int made, const Table &table) {
  for (size_t i = 0; i < table.items.size(); i++) {
    if (table.is_list) {
      lua_pushinteger(L, position(i));
    } else {
      push_value(L, made, table.items[i++]);
      lua_pushvalue(L, -1);
      if (lua_rawget(L, -3) != LUA_TNIL)
        luaL_error(L, "two keys of a dict are both %s in Lua", luaL_tolstring(L, -2, nullptr));
      lua_pop(L, 1);
    }
    push_value(L, made, table.items[i]);
    lua_rawset(L, -3);
  }
}

// Reading.

struct Reader {
  lua_State *L;
  Packet &packet;
  int seen, met; // tables from values to their nodes, and the other way round

  void call_method(const char *name) const {
    lua_getfield(L, -1, name);
    lua_insert(L, -2);
    lua_call(L, 1, 1);
  }

  double part(const char *name) const {
    lua_getfield(L, -1, name);
    const double number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
  }

  NodeIndex node_of_top() const {
    lua_pushvalue(L, -1);
    if (lua_rawget(L, seen) != LUA_TNIL) return {static_cast<size_t>(lua_tointeger(L, -1)) - 1};
    const size_t index = packet.nodes.size();
    packet.nodes.emplace_back();
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, met, position(index));
    lua_pushinteger(L, position(index));
    lua_rawset(L, seen);
    return {index};
  }

  Value value_of_top() const {
    if (luaL_testudata(L, -1, "kpar.formula")) call_method("eval");
    if (luaL_testudata(L, -1, "kpar.cell") || luaL_testudata(L, -1, "kpar.cell_formula")) call_method("get");
    if (luaL_testudata(L, -1, "kpar.complex")) return std::complex<double>(part("re"), part("im"));
    switch (lua_type(L, -1)) {
    case LUA_TNIL: return {};
    case LUA_TBOOLEAN: return lua_toboolean(L, -1) != 0;
    case LUA_TNUMBER: return lua_isinteger(L, -1) ? Value(int64_t{lua_tointeger(L, -1)}) : lua_tonumber(L, -1);
    case LUA_TSTRING: return packet.keep(lua_tostring(L, -1), lua_rawlen(L, -1));
    default: return node_of_top();
    }
  }

  Value value_at(int index) const {
    const int top = lua_gettop(L);
    lua_pushvalue(L, index);
    const Value value = value_of_top();
    lua_settop(L, top);
    return value;
  }

  void add_item(size_t node, int index) const {
    const Value value = value_at(index); // first, since it may move the nodes
    std::get<Table>(packet.nodes[node]).items.push_back(value);
  }

  bool is_list(int table, lua_Integer length) const {
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), count++)
      if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 1 || lua_tointeger(L, -2) > length) return false;
    return count == length;
  }

  void read_table(size_t node, int table) const {
    const auto length = static_cast<lua_Integer>(lua_rawlen(L, table));
    if ((std::get<Table>(packet.nodes[node]).is_list = is_list(table, length))) {
      for (lua_Integer i = 1; i <= length; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, table, i);
        add_item(node, -1);
      }
      return;
    }
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
      add_item(node, -2);
      add_item(node, -1);
    }
  }

  void read_view(Node &node, int view) const {
    kpar_array unused;
    check(L, kpar_get(L, view, KPAR_GET_IN_PLACE, &unused)); // a freed view's Import may be gone
    lua_rawgetp(L, LUA_REGISTRYINDEX, &imports);
    lua_pushvalue(L, view);
    const auto *array = lua_rawget(L, -2) == LUA_TNIL ? nullptr : static_cast<Import *>(lua_touserdata(L, -1));
    if (array && array->returns_as == packet.arrays) {
      node = array->loan;
      return;
    }
    DLManagedTensorVersioned *tensor = nullptr;
    check(L, kpar_get_dlpack_versioned(L, view, packet.arrays == Arrays::DLPACK ? KPAR_GET_IN_PLACE : 0, &tensor));
    node = Export(tensor);
    packet.count_bytes(tensor->dl_tensor);
  }

  void read_other(size_t node, int value) const {
    if (lua_istable(L, value) && !lua_getmetatable(L, value))
      read_table(node, value);
    else if (lua_tocfunction(L, value) == call_back && lua_getupvalue(L, value, 1))
      packet.nodes[node] = callable_at(L, -1);
    else
      refer(L, value, packet.nodes[node]);
  }

  // Views come last, since sharing one counts as a write, and would make the formulas over it stale.
  void read_nodes() const {
    const int value = lua_gettop(L) + 1;
    for (const bool wants_views : {false, true}) {
      for (size_t node = 0; node < packet.nodes.size(); node++, lua_settop(L, value - 1)) {
        lua_rawgeti(L, met, position(node));
        if ((luaL_testudata(L, value, "kpar.view") != nullptr) != wants_views) continue;
        if (wants_views)
          read_view(packet.nodes[node], value);
        else
          read_other(node, value);
      }
    }
  }
};

} // namespace

void refer(lua_State *L, int index, Node &node) {
  const bool is_callable = lua_isfunction(L, index) || luaL_getmetafield(L, index, "__call") != LUA_TNIL;
  const char *kind =
      luaL_getmetafield(L, index, "__name") == LUA_TSTRING ? lua_tostring(L, -1) : luaL_typename(L, index);
  node = LuaSide::of(L).references.share({LUA_NOREF, is_callable, kind});
  lua_pushvalue(L, index);
  std::get<std::shared_ptr<Reference>>(node)->index = luaL_ref(L, LUA_REGISTRYINDEX);
}

void open_values(lua_State *L) {
  luaL_newmetatable(L, CALLABLE);
  lua_pushcfunction(L, drop_callable);
  lua_setfield(L, -2, "__gc");
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &imports);
}

void push_values(lua_State *L, const Packet &packet, bool shares_arrays) {
  LuaSide::of(L).references.clear([L](const Reference &each) { luaL_unref(L, LUA_REGISTRYINDEX, each.index); });
  if (const char *failure = shares_arrays ? kpar_modified(L, nullptr) : nullptr)
    luaL_error(L, "Python holds one view's memory both on the host and on a GPU, and must drop either (%s)", failure);
  const size_t count = packet.nodes.size();
  luaL_checkstack(L, static_cast<int>(std::min<size_t>(packet.values.size(), INT_MAX / 2)) + LUA_MINSTACK,
                  "too many values");
  const int made = lua_gettop(L) + 1;
  if (count > 0) lua_newtable(L);
  for (size_t node = 0; node < count; node++) {
    push_node(L, packet.nodes[node]);
    lua_rawseti(L, made, position(node));
  }
  for (size_t node = 0; node < count; node++, lua_settop(L, made)) {
    lua_rawgeti(L, made, position(node));
    if (const Table *table = std::get_if<Table>(&packet.nodes[node])) fill_table(L, made, *table);
  }
  for (const Value &value : packet.values) push_value(L, made, value);
  if (count > 0) lua_remove(L, made);
}

void read_values(lua_State *L, Packet &packet) {
  const int count = lua_gettop(L);
  if (count == 0) return;
  luaL_checkstack(L, LUA_MINSTACK, "too many values");
  lua_newtable(L);
  lua_newtable(L);
  const Reader reader{L, packet, count + 1, count + 2};
  for (int index = 1; index <= count; index++) packet.values.push_back(reader.value_at(index));
  reader.read_nodes();
}

} // namespace kparlua
