// Making views, and keeping the collector in step with the memory behind them.
#include "lua/view/view.h"

#include <string.h>

enum { FREE_BYTES = 32 << 20 }; // of views that may be made between two collections, however small Lua's heap

static int do_nothing(lua_State *L) { return (void)L, 0; }

// Lua drops a finaliser that it has no memory to call, so the room for a call is made beforehand.
static void reserve_call(lua_State *L) {
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  lua_pushcfunction(L, do_nothing);
  lua_call(L, 0, 0);
}

// A step would not do: in generational mode it frees no old object, and only Lua's own heap brings on a major
// collection. A full one takes time in proportion to that heap, so the heap sets the pace.
static void collect(lua_State *L) {
  kpar_lua_state(L)->view_debt = 0;
  reserve_call(L);
  lua_gc(L, LUA_GCCOLLECT);
}

void kpar_lua_charge(lua_State *L, size_t bytes) {
  size_t debt = kpar_lua_state(L)->view_debt += bytes;
  if (debt < FREE_BYTES || lua_gc(L, LUA_GCISRUNNING) != 1) return;
  if (debt >= FREE_BYTES + (size_t)lua_gc(L, LUA_GCCOUNT) * 2048) collect(L);
}

void kpar_lua_recover(lua_State *L, int tries, const kpar_error *error) {
  if (tries > 0 || !strstr(error->message, "out of memory")) kpar_lua_raise(L, error);
  collect(L);
}

// Lua never finalises what a finaliser makes while the state closes, so those views are kept in a weak set. Its key in
// the registry is an address, since making a string could fail just when the state must close.
static const char late_views;

static void note_late_view(lua_State *L) {
  luaL_checkstack(L, 3, NULL);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &late_views) != LUA_TTABLE) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &late_views);
  }
  lua_pushvalue(L, -2);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

static void release(kpar_lua_view *object) {
  kpar_view_release(&object->view);
  kpar_view_watch_release(object->watch);
  object->watch = NULL;
}

int kpar_lua_view_collect(lua_State *L) {
  release(kpar_lua_check(L, 1, kpar_lua_test(L, 1, KPAR_CLASS_VIEW) ? KPAR_CLASS_VIEW : KPAR_CLASS_CELL));
  return 0;
}

void kpar_lua_close_views(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &late_views) != LUA_TTABLE) return;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) release(lua_touserdata(L, -2));
}

void *kpar_lua_push_memory(lua_State *L, kpar_class kind, size_t size) {
  kpar_lua_runtime(L); // once that is closed, nothing would free the memory
  kpar_lua_view *object = kpar_lua_new(L, kind, size, 1);
  object->graph = kpar_lua_graph_id(L);
  if (lua_gc(L, LUA_GCISRUNNING) < 0) note_late_view(L); // as it answers in a finaliser
  return object;
}

kpar_view *kpar_lua_push_view(lua_State *L) { return kpar_lua_push_memory(L, KPAR_CLASS_VIEW, sizeof(kpar_lua_view)); }

// A view that the host has no room for is refused at once, unless launches go to a GPU, where it may spend its life.
static bool has_home(lua_State *L, kpar_view *view, kpar_error *error) {
  if (kpar_buffer_claim(view->buffer, error)) return true;
  kpar_error ignored;
  const kpar_space *space = kpar_runtime_space(kpar_lua_runtime(L), NULL, &ignored);
  if (space && space->backend->memory) return true;
  kpar_view_release(view);
  return false;
}

static void allocate(lua_State *L, kpar_view *view, kpar_type type, int rank, const int64_t *extent,
                     kpar_layout layout) {
  kpar_error error;
  size_t bytes;
  if (!kpar_shape_bytes(type, rank, extent, &bytes, &error)) kpar_lua_raise(L, &error);
  kpar_lua_charge(L, bytes);
  kpar_quota *quota = &kpar_lua_runtime(L)->quota;
  for (int tries = 0; !kpar_view_create(view, quota, type, rank, extent, layout, &error) || !has_home(L, view, &error);
       tries++)
    kpar_lua_recover(L, tries, &error);
}

kpar_view *kpar_lua_new_view(lua_State *L, kpar_type type, int rank, const int64_t *extent) {
  kpar_view *view = kpar_lua_push_view(L);
  allocate(L, view, type, rank, extent, KPAR_LAYOUT_RIGHT);
  return view;
}

kpar_view *kpar_lua_create_view(lua_State *L, kpar_type type, int rank, const int64_t *extent, int options) {
  bool given = kpar_lua_options(L, options, "the view's options", (const char *[]){"layout", "label", NULL});
  kpar_layout layout = KPAR_LAYOUT_RIGHT;
  if (given && kpar_lua_field(L, options, "layout"))
    layout = (kpar_layout)kpar_lua_choice(L, -1, "layout", (const char *[]){"right", "left", NULL});
  kpar_view *view = kpar_lua_push_view(L);
  if (given && kpar_lua_field(L, options, "label")) {
    kpar_lua_string(L, -1, "label");
    lua_setiuservalue(L, -2, 1);
  }
  allocate(L, view, type, rank, extent, layout);
  return view;
}
