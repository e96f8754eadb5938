// What the binding files share. Every function that they register has the kpar_state as its first upvalue.
#pragma once

#include "core/device/runtime.h"
#include "core/memory/view.h"

#include <lauxlib.h>
#include <lua.h>

#if LUA_VERSION_NUM != 504
#error "kparlua needs Lua 5.4, and this lua.h is another version's: set LUA_INCLUDE_DIR and LUA_LIBRARY to those of 5.4"
#endif

typedef enum {
  KPAR_CLASS_VIEW, // the userdata starts with a kpar_view
  KPAR_CLASS_SCALAR,
  KPAR_CLASS_POLICY,
  KPAR_CLASS_MANAGER,
  KPAR_CLASS_REDUCER,
  KPAR_CLASS_STATEMENT,
  KPAR_CLASS_KERNEL,
  KPAR_CLASS_PROGRESS,
  KPAR_CLASS_COMPLEX,
  KPAR_CLASS_FORMULA,
  KPAR_CLASS_CELL, // this too starts with a kpar_view
  KPAR_CLASS_CELL_FORMULA,
  KPAR_CLASS_GRAPH,
  KPAR_CLASS_COUNT
} kpar_class;

// One for each Lua state, in its registry. It is made before every other object, and so finalised after them.
typedef struct {
  kpar_runtime *runtime; // NULL once finalised
  const void *metatables[KPAR_CLASS_COUNT];
  size_t view_debt;                 // bytes of views made since they last caused a collection
  struct kpar_host *host;           // NULL until the host calls a function of kpar.h
  kpar_error host_error;            // the last message that one of those returned
  struct kpar_lua_kernel *kernels;  // those that may have variants
  uint64_t walks;                   // numbers the walks of formulas
  struct kpar_recording *recording; // NULL unless kp.graph is calling its function
  struct kpar_lua_graph *graphs;
} kpar_state;

#define KPAR_STATE_KEY "kpar.state"

static inline kpar_state *kpar_lua_state(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }
kpar_runtime *kpar_lua_runtime(lua_State *L);

// Adds functions to the table on top of the stack.
void kpar_lua_register(lua_State *L, const luaL_Reg *functions);
// Adds one of a family of functions, which has its number as its second upvalue.
void kpar_lua_register_numbered(lua_State *L, const char *name, lua_CFunction function, int number);
// Makes a class's metatable. Without an __index among the metamethods, `methods` is it; otherwise that function has
// the table of methods as its second upvalue. `methods` may be NULL.
void kpar_lua_define(lua_State *L, kpar_class kind, const luaL_Reg *metamethods, const luaL_Reg *methods);

// Pushes a zeroed object. Make it before the resource that it will own, so that an error cannot leak that.
void *kpar_lua_new(lua_State *L, kpar_class kind, size_t size, int user_values);
// The class of the value at an index, or KPAR_CLASS_COUNT.
kpar_class kpar_lua_class_of(lua_State *L, const kpar_state *state, int index);
void *kpar_lua_test(lua_State *L, int index, kpar_class kind);
void *kpar_lua_check(lua_State *L, int index, kpar_class kind);

// Whether a frame, read with "Sl", is a script's. C and the library's own Lua have no lines, but for kp.sort's.
bool kpar_lua_is_script(const lua_Debug *frame);
// Both raise a Lua error at the calling script's line; the format is printf's.
_Noreturn void kpar_lua_raise(lua_State *L, const kpar_error *error);
KPAR_PRINTF(2, 3) _Noreturn void kpar_lua_fail(lua_State *L, const char *format, ...);

// Frees a text, and returns it to Lua, or raises the error unless that is NULL.
int kpar_lua_return_text(lua_State *L, kpar_text *text, const kpar_error *error);

// A short account of a value for a message: 2.5, "abc", nil, a table. It stays valid as it is pushed on the stack.
const char *kpar_lua_describe(lua_State *L, int index);

// These raise an error that names `what` and the value. None converts between strings and numbers.
int64_t kpar_lua_integer(lua_State *L, int index, const char *what);
int64_t kpar_lua_integer_in(lua_State *L, int index, const char *what, int64_t min, int64_t max);
const char *kpar_lua_string(lua_State *L, int index, const char *what); // with no zero byte inside
bool kpar_lua_boolean(lua_State *L, int index, const char *what);
int kpar_lua_choice(lua_State *L, int index, const char *what, const char *const *choices);
kpar_type kpar_lua_element_type(lua_State *L, int index, const char *what);
kpar_space *kpar_lua_space(lua_State *L, int index); // usable; none or nil is the current one

// Converts between Lua values and elements. A value that an integer type cannot hold exactly is an error.
kpar_scalar kpar_lua_value(lua_State *L, int index, kpar_type type, const char *what);
void kpar_lua_push_element(lua_State *L, kpar_type type, const void *element);

// complex.c. The first also takes a Lua number, and returns whether the value is either.
bool kpar_lua_to_complex(lua_State *L, int index, kpar_complex *z);
void kpar_lua_push_complex(lua_State *L, kpar_complex z);
enum { KPAR_COMPLEX_TEXT = 64 };
void kpar_lua_format_complex(char text[KPAR_COMPLEX_TEXT], kpar_complex z, int digits);

// Checks that a table's keys are 1 to n, without holes, and the given option names (ending with NULL). Returns n.
int kpar_lua_table(lua_State *L, int index, const char *what, const char *const *options);
// The same for a table of options alone, which may be absent. Returns whether it is there.
bool kpar_lua_options(lua_State *L, int index, const char *what, const char *const *options);
// Pushes a table's field and returns true, or pushes nothing if that is nil.
bool kpar_lua_field(lua_State *L, int index, const char *name);

// Views, for the other bindings. The first replaces a formula by a read-only view of its elements, and so may run Lua.
kpar_view *kpar_lua_check_view(lua_State *L, int index); // not freed
// Pushes a view that has no memory yet. This may run finalisers, which may free other views: check those afterwards.
kpar_view *kpar_lua_push_view(lua_State *L);
kpar_view *kpar_lua_new_view(lua_State *L, kpar_type type, int rank, const int64_t *extent);

// Each adds its part to the module's table, which is on top of the stack.
void kpar_lua_open_spaces(lua_State *L);
void kpar_lua_open_views(lua_State *L);
void kpar_lua_open_complex(lua_State *L);
void kpar_lua_open_io(lua_State *L);
void kpar_lua_open_arguments(lua_State *L);
void kpar_lua_open_policies(lua_State *L);
void kpar_lua_open_manager(lua_State *L);
void kpar_lua_open_reducers(lua_State *L);
void kpar_lua_open_statements(lua_State *L);
void kpar_lua_open_collectives(lua_State *L);
void kpar_lua_open_launches(lua_State *L);
void kpar_lua_open_profile(lua_State *L);
void kpar_lua_open_sort(lua_State *L);
void kpar_lua_open_formulas(lua_State *L);
void kpar_lua_open_graphs(lua_State *L);
void kpar_lua_open_progress(lua_State *L);

// These free what no finaliser has, as must happen before the runtime closes.
void kpar_lua_close_graphs(kpar_state *state);
void kpar_lua_close_views(lua_State *L);
void kpar_lua_close_kernels(kpar_state *state);
