// Views in Lua: their elements, fields, subviews and copies.
#include "lua/view/view.h"

#include <inttypes.h>
#include <string.h>

static void check_live(lua_State *L, const kpar_view *view) {
  if (!view->buffer) kpar_lua_fail(L, "the view has been freed");
  if (view->buffer->is_revoked) kpar_lua_fail(L, KPAR_REVOKED_MESSAGE);
}

static kpar_view *check_other(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (kpar_lua_test(L, index, KPAR_CLASS_FORMULA) && luaL_callmeta(L, index, "__view")) lua_replace(L, index);
  return kpar_lua_check(L, index, KPAR_CLASS_VIEW);
}

kpar_view *kpar_lua_check_view(lua_State *L, int index) {
  kpar_view *view = kpar_lua_test(L, index, KPAR_CLASS_VIEW);
  if (!view) view = check_other(L, index);
  check_live(L, view);
  return view;
}

static kpar_view *check_writable(lua_State *L, int index) {
  kpar_view *view = kpar_lua_check_view(L, index);
  if (view->readonly) kpar_lua_fail(L, "the view is read-only");
  return view;
}

void *kpar_lua_element(lua_State *L, const kpar_view *view, int64_t position, kpar_access access) {
  kpar_error error;
  check_live(L, view);
  char *data = kpar_buffer_acquire(view->buffer, NULL, access, &error);
  if (!data) kpar_lua_raise(L, &error);
  return data + view->offset + position * (int64_t)kpar_type_size(view->type);
}

void kpar_lua_check_rank(lua_State *L, const kpar_view *view, int indices) {
  if (indices != view->rank)
    kpar_lua_fail(L, "a view of rank %d takes %d %s, not %d", view->rank, view->rank,
                  view->rank == 1 ? "index" : "indices", indices);
}

int64_t kpar_lua_check_index(lua_State *L, int index, const kpar_view *view, int d) {
  int64_t i = kpar_lua_integer(L, index, "an index");
  if (i < 0 || i >= view->extent[d])
    kpar_lua_fail(L, "index %" PRId64 " is out of bounds in dimension %d of a view of shape %s (indices start at 0)", i,
                  d, kpar_shape_describe(view->rank, view->extent).text);
  return i;
}

// The position of the element whose indices follow the view on the stack.
static int64_t check_position(lua_State *L, const kpar_view *view, int indices) {
  int64_t position = 0;
  kpar_lua_check_rank(L, view, indices);
  for (int d = 0; d < indices; d++) position += kpar_lua_check_index(L, 2 + d, view, d) * view->stride[d];
  return position;
}

static int get(lua_State *L) {
  kpar_lua_refuse_recording(L, "reading a view's element from Lua", "a reduction gives a cell");
  const kpar_view *view = kpar_lua_check_view(L, 1);
  int64_t position = check_position(L, view, lua_gettop(L) - 1);
  kpar_lua_push_element(L, view->type, kpar_lua_element(L, view, position, KPAR_READ));
  return 1;
}

static int set(lua_State *L) {
  kpar_lua_refuse_recording(L, "writing a view's element from Lua", "fill a sub-view");
  luaL_checkany(L, 1);
  kpar_lua_read_cell(L, -1);
  const kpar_view *view = check_writable(L, 1);
  luaL_checkany(L, 2);
  int64_t position = check_position(L, view, lua_gettop(L) - 2);
  kpar_scalar value = kpar_lua_value(L, -1, view->type, "the value");
  memcpy(kpar_lua_element(L, view, position, KPAR_WRITE), &value, kpar_type_size(view->type));
  return 0;
}

void kpar_lua_push_integers(lua_State *L, int count, const int64_t *values) {
  lua_createtable(L, count, 0);
  for (int v = 0; v < count; v++) {
    lua_pushinteger(L, values[v]);
    lua_rawseti(L, -2, v + 1);
  }
}

static int field(lua_State *L) {
  enum { SHAPE, RANK, TYPE, LAYOUT, LABEL };
  static const char *const names[] = {"shape", "rank", "type", "layout", "label", NULL};
  const kpar_view *view = kpar_lua_check_view(L, 1);
  switch (kpar_lua_choice(L, 2, "a view's field", names)) {
  case SHAPE: kpar_lua_push_integers(L, view->rank, view->extent); break;
  case RANK: lua_pushinteger(L, view->rank); break;
  case TYPE: lua_pushstring(L, kpar_type_name(view->type)); break;
  case LAYOUT: lua_pushstring(L, view->layout == KPAR_LAYOUT_LEFT ? "left" : "right"); break;
  default: lua_getiuservalue(L, 1, 1); break;
  }
  return 1;
}

static int refuse_iteration(lua_State *L) {
  kpar_lua_fail(L,
                "ipairs and pairs do not take a view, whose indices start at 0: use view:totable(), or count from 0");
}

// ipairs has no metamethod. It shows as a loop's iterator, written in C, that asks for element 1.
static bool is_asked_by_ipairs(lua_State *L) {
  lua_Debug caller;
  return lua_tointeger(L, 2) == 1 && lua_getstack(L, 1, &caller) && lua_getinfo(L, "S", &caller) &&
         *caller.what == 'C' && lua_getinfo(L, "n", &caller) && strcmp(caller.namewhat, "for iterator") == 0;
}

void kpar_lua_refuse_ipairs(lua_State *L) {
  if (is_asked_by_ipairs(L)) refuse_iteration(L);
}

static int look_up(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING) return is_asked_by_ipairs(L) ? refuse_iteration(L) : get(L);
  lua_pushvalue(L, 2);
  return lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL ? 1 : field(L);
}

static int length(lua_State *L) {
  lua_pushinteger(L, kpar_view_count(kpar_lua_check_view(L, 1)));
  return 1;
}

static int extent_of(lua_State *L) {
  const kpar_view *view = kpar_lua_check_view(L, 1);
  lua_pushinteger(L, view->extent[kpar_lua_integer_in(L, 2, "the dimension", 0, view->rank - 1)]);
  return 1;
}

int kpar_lua_check_shape(lua_State *L, int index, int64_t *extent) {
  if (!lua_istable(L, index)) {
    extent[0] = kpar_lua_integer(L, index, "an extent");
    return 1;
  }
  int rank = kpar_lua_table(L, index, "the shape", NULL);
  if (rank < 1 || rank > KPAR_MAX_RANK) kpar_lua_fail(L, "a view's rank is 1 to %d, not %d", KPAR_MAX_RANK, rank);
  for (int d = 0; d < rank; d++) {
    lua_rawgeti(L, index, d + 1);
    extent[d] = kpar_lua_integer(L, -1, "an extent");
    lua_pop(L, 1);
  }
  return rank;
}

// kp.view("f64", 2, 3) and v:reshape(2, 3) must not pass for rank 1.
static void refuse_loose_extent(lua_State *L, int index) {
  if (lua_type(L, index) == LUA_TNUMBER) kpar_lua_fail(L, "the extents go in one table, as in {2, 3}");
}

static int create(lua_State *L) {
  int64_t extent[KPAR_MAX_RANK];
  kpar_type type = kpar_lua_element_type(L, 1, "the type");
  refuse_loose_extent(L, 3);
  kpar_lua_create_view(L, type, kpar_lua_check_shape(L, 2, extent), extent, 3);
  if (!kpar_lua_recording(L)) return 1;
  lua_pushvalue(L, -1);
  kpar_lua_record_call(L, "clear", 1);
  lua_pop(L, 1);
  return 1;
}

kpar_view *kpar_lua_push_derived(lua_State *L) {
  const kpar_view *source = kpar_lua_check_view(L, 1);
  if (kpar_lua_recording(L)) kpar_lua_watch_view(L, source);
  kpar_view *view = kpar_lua_push_view(L);
  lua_getiuservalue(L, 1, 1);
  lua_setiuservalue(L, -2, 1);
  return view;
}

static int reshape(lua_State *L) {
  int64_t extent[KPAR_MAX_RANK];
  kpar_error error;
  refuse_loose_extent(L, 3);
  luaL_argcheck(L, lua_isnoneornil(L, 3), 3, "reshape takes a shape alone");
  int rank = kpar_lua_check_shape(L, 2, extent);
  kpar_view *view = kpar_lua_push_derived(L);
  if (!kpar_view_reshape(view, kpar_lua_check_view(L, 1), rank, extent, &error)) kpar_lua_raise(L, &error);
  return 1;
}

static int readonly(lua_State *L) {
  kpar_view *view = kpar_lua_push_derived(L);
  kpar_view_share(view, kpar_lua_check_view(L, 1));
  view->readonly = true;
  return 1;
}

// A kernel keeps elements with gaps between them on their GPU. But a pack may lack it, and it would change the NaNs of
// 16-bit floats.
static bool needs_launch(lua_State *L, const kpar_view *to, const kpar_view *from) {
  const kpar_space *device = kpar_view_strided_device(to, from);
  return device && device == kpar_lua_runtime(L)->current && !device->runtime->settings[KPAR_SETTING_PACK] &&
         to->type != KPAR_F16 && to->type != KPAR_BF16;
}

static bool start_clone(bool by_launch, kpar_view *view, const kpar_view *source, kpar_error *error) {
  if (!by_launch) return kpar_view_clone(view, source, error);
  return kpar_view_create(view, source->buffer->quota, source->type, source->rank, source->extent, source->layout,
                          error);
}

int kpar_lua_view_clone(lua_State *L) {
  kpar_error error;
  kpar_view *view = kpar_lua_push_derived(L);
  kpar_lua_charge(L, kpar_view_bytes(kpar_lua_check_view(L, 1)));
  const kpar_view *source = kpar_lua_check_view(L, 1);
  bool by_launch = kpar_lua_recording(L) || needs_launch(L, source, source);
  for (int tries = 0; !start_clone(by_launch, view, kpar_lua_check_view(L, 1), &error); tries++)
    kpar_lua_recover(L, tries, &error);
  if (!by_launch) return 1;
  lua_pushvalue(L, -1);
  lua_pushvalue(L, 1);
  kpar_lua_record_call(L, "copy", 2);
  lua_pop(L, 1);
  return 1;
}

// Returns the view, the first of two arguments.
static int launch_instead(lua_State *L, const char *name) {
  lua_settop(L, 2);
  lua_pushvalue(L, 1);
  lua_insert(L, 1);
  kpar_lua_record_call(L, name, 2);
  lua_settop(L, 1);
  return 1;
}

static int deep_copy(lua_State *L) {
  kpar_error error;
  check_writable(L, 1);
  if (kpar_lua_recording(L)) return launch_instead(L, "copy"), 0;
  const kpar_view *from = kpar_lua_check_view(L, 2); // first, since evaluating a formula may run finalisers
  if (needs_launch(L, check_writable(L, 1), from)) return launch_instead(L, "copy"), 0;
  for (int tries = 0; !kpar_view_copy(check_writable(L, 1), kpar_lua_check_view(L, 2), &error); tries++)
    kpar_lua_recover(L, tries, &error);
  return 0;
}

static int fill(lua_State *L) {
  kpar_error error;
  check_writable(L, 1);
  if (kpar_lua_recording(L)) return launch_instead(L, "fill");
  kpar_lua_read_cell(L, 2);
  const kpar_view *view = kpar_lua_check_view(L, 1);
  kpar_scalar value = kpar_lua_value(L, 2, view->type, "the value");
  if (needs_launch(L, view, view)) return launch_instead(L, "fill");
  if (!kpar_view_fill(view, value, &error)) kpar_lua_raise(L, &error);
  lua_settop(L, 1);
  return 1;
}

static int move_to(lua_State *L) {
  kpar_error error;
  void *data;
  kpar_space *space = kpar_lua_space(L, 2);
  if (space->backend->memory && !kpar_space_allowed(space, &error)) kpar_lua_raise(L, &error);
  for (int tries = 0; !kpar_view_acquire(kpar_lua_check_view(L, 1), space, KPAR_READ, &data, &error); tries++)
    kpar_lua_recover(L, tries, &error);
  lua_settop(L, 1);
  return 1;
}

static int release(lua_State *L) {
  kpar_lua_view *object = kpar_lua_check(L, 1, KPAR_CLASS_VIEW);
  if (object->view.buffer && object->graph != kpar_lua_graph_id(L))
    kpar_lua_refuse_recording(L, "free, of a view that was made before it", NULL);
  if (object->watch) object->watch->is_freed = true;
  kpar_view_release(&object->view);
  return 0;
}

void kpar_lua_open_views(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", look_up},
                                         {"__newindex", set},
                                         {"__len", length},
                                         {"__close", release},
                                         {"__gc", kpar_lua_view_collect},
                                         {"__tostring", kpar_lua_view_tostring},
                                         {"__pairs", refuse_iteration},
                                         {NULL, NULL}};
  static const luaL_Reg methods[] = {{"get", get},
                                     {"set", set},
                                     {"fill", fill},
                                     {"extent", extent_of},
                                     {"sub", kpar_lua_view_sub},
                                     {"reshape", reshape},
                                     {"clone", kpar_lua_view_clone},
                                     {"to", move_to},
                                     {"free", release},
                                     {"save", kpar_lua_view_save},
                                     {"totable", kpar_lua_view_totable},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"view", create}, {"from", kpar_lua_view_from}, {"readonly", readonly}, {"deep_copy", deep_copy}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_VIEW, metamethods, methods);
  kpar_lua_register(L, functions);
  lua_pushlightuserdata(L, (void *)&kpar_lua_all);
  lua_setfield(L, -2, "all");
}
