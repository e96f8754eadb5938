// view:sub, and the slices that it takes.
#include "lua/view/view.h"

#include <inttypes.h>
#include <stdio.h>

const char kpar_lua_all = 0;

static _Noreturn void refuse_range(lua_State *L, const int64_t range[3], const char *fault, const kpar_view *view,
                                   int d) {
  char step[24] = "";
  if (range[2] != 1) snprintf(step, sizeof step, ", %" PRId64, range[2]);
  kpar_lua_fail(L, "the range {%" PRId64 ", %" PRId64 "%s} is %s in dimension %d of a view of shape %s", range[0],
                range[1], step, fault, d, kpar_shape_describe(view->rank, view->extent).text);
}

static kpar_slice check_range(lua_State *L, int index, int length, const kpar_view *view, int d) {
  static const char *const names[] = {"a range's start", "a range's end", "a range's step"};
  int64_t range[3] = {0, 0, 1};
  for (int r = 0; r < length; r++) {
    lua_rawgeti(L, index, r + 1);
    range[r] = kpar_lua_integer(L, -1, names[r]);
    lua_pop(L, 1);
  }
  int64_t step = range[2], down = step < 0, least = range[down], most = range[!down];
  if (step == 0) kpar_lua_fail(L, "a range's step must not be 0");
  if (most < least) refuse_range(L, range, "reversed", view, d);
  if (least < -down || most > view->extent[d] - down) refuse_range(L, range, "out of bounds", view, d);
  int64_t count = most == least ? 0 : 1 + (down ? least - most + 1 : most - least - 1) / step;
  return (kpar_slice){.lo = range[0], .step = count > 1 ? step : 1, .count = count};
}

static kpar_slice check_slice(lua_State *L, int index, const kpar_view *view, int d) {
  if (lua_touserdata(L, index) == &kpar_lua_all) return (kpar_slice){.step = 1, .count = view->extent[d]};
  if (lua_type(L, index) == LUA_TNUMBER)
    return (kpar_slice){.lo = kpar_lua_check_index(L, index, view, d), .drop = true};
  int length = lua_istable(L, index) ? kpar_lua_table(L, index, "a range", NULL) : 0;
  if (length != 2 && length != 3)
    kpar_lua_fail(L, "sub takes an index, {lo, hi}, {lo, hi, step} or kp.all for dimension %d, not %s", d,
                  kpar_lua_describe(L, index));
  return check_range(L, index, length, view, d);
}

void kpar_lua_check_slices(lua_State *L, const kpar_view *view, kpar_slice *slices) {
  bool scalar = true;
  kpar_lua_check_rank(L, view, lua_gettop(L) - 1);
  for (int d = 0; d < view->rank; d++) {
    slices[d] = check_slice(L, 2 + d, view, d);
    if (!slices[d].drop) scalar = false;
  }
  if (scalar) kpar_lua_fail(L, "sub must keep a dimension: use get for an element, or {i, i + 1} for a view of it");
}

int kpar_lua_view_sub(lua_State *L) {
  kpar_slice slices[KPAR_MAX_RANK];
  kpar_lua_check_slices(L, kpar_lua_check_view(L, 1), slices);
  kpar_view *view = kpar_lua_push_derived(L);
  kpar_view_slice(view, kpar_lua_check_view(L, 1), slices);
  return 1;
}
