// Views as text, laid out as NumPy prints arrays.
#include "lua/view/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MAX_SHOWN = 1000, EDGE = 3, COLUMNS = 80 };

typedef struct {
  lua_State *L;
  const kpar_view *view;
  int64_t edge; // a dimension shows this many items at each end
  int width;    // of the widest element so far
  luaL_Buffer text;
} printer;

static int64_t count_shown(const kpar_view *view, int64_t edge) {
  int64_t count = 1;
  for (int d = 0; d < view->rank; d++) count *= view->extent[d] < 2 * edge ? view->extent[d] : 2 * edge;
  return count;
}

static int64_t choose_edge(const kpar_view *view) {
  if (kpar_view_count(view) <= MAX_SHOWN) return MAX_SHOWN;
  int64_t edge = EDGE;
  while (count_shown(view, edge) > MAX_SHOWN) edge--;
  return edge;
}

static void add_element(printer *out, int64_t position) {
  kpar_type type = out->view->type;
  const void *element = kpar_lua_element(out->L, out->view, position, KPAR_READ);
  char text[KPAR_COMPLEX_TEXT];
  if (kpar_type_is_float(type)) {
    double value = kpar_element_float(type, element);
    out->width = snprintf(text, sizeof text, "%*.*g", out->width, kpar_types[type].digits, isnan(value) ? NAN : value);
  } else if (kpar_type_is_complex(type)) {
    char bare[KPAR_COMPLEX_TEXT];
    kpar_lua_format_complex(bare, kpar_element_complex(type, element), kpar_types[type].digits);
    out->width = snprintf(text, sizeof text, "%*s", out->width, bare);
  } else if (type == KPAR_BOOL) {
    out->width = snprintf(text, sizeof text, "%*s", out->width, kpar_element_integer(type, element) ? "true" : "false");
  } else {
    out->width = snprintf(text, sizeof text, kpar_type_is_signed(type) ? "%*" PRId64 : "%*" PRIu64, out->width,
                          kpar_element_integer(type, element));
  }
  luaL_addstring(&out->text, text);
}

// What goes before the n-th item shown of dimension d.
static void add_gap(printer *out, int d, int n) {
  int rank = out->view->rank, breaks = rank - 1 - d;
  if (n == 0) return;
  if (breaks == 0 && n % ((COLUMNS - 2 * rank + 1) / (out->width + 1)) == 0) breaks = 1;
  for (int line = 0; line < breaks; line++) luaL_addchar(&out->text, '\n');
  for (int column = 0; column < (breaks ? d + 1 : 1); column++) luaL_addchar(&out->text, ' ');
}

static void add_list(printer *out, int d, int64_t position) {
  int64_t extent = out->view->extent[d], stride = out->view->stride[d];
  int shown = 0;
  luaL_addchar(&out->text, '[');
  for (int64_t i = 0; i < extent; i++) {
    add_gap(out, d, shown++);
    if (i == out->edge && extent > 2 * out->edge) {
      luaL_addstring(&out->text, "...");
      i = extent - out->edge - 1;
    } else if (d + 1 < out->view->rank) {
      add_list(out, d + 1, position + i * stride);
    } else {
      add_element(out, position + i * stride);
    }
  }
  luaL_addchar(&out->text, ']');
}

static void push_elements(lua_State *L, const kpar_view *view) {
  printer out = {.L = L, .view = view, .edge = choose_edge(view)};
  luaL_buffinit(L, &out.text);
  add_list(&out, 0, 0); // only to find the width
  luaL_buffsub(&out.text, luaL_bufflen(&out.text));
  add_list(&out, 0, 0);
  luaL_pushresult(&out.text);
}

int kpar_lua_view_tostring(lua_State *L) {
  kpar_lua_refuse_recording(L, "printing a view", NULL);
  const kpar_view *view = kpar_lua_check(L, 1, KPAR_CLASS_VIEW);
  lua_settop(L, 1);
  const char *label =
      lua_getiuservalue(L, 1, 1) == LUA_TSTRING ? lua_pushfstring(L, " \"%s\"", lua_tostring(L, 2)) : "";
  lua_pushfstring(L, "view%s %s %s", label, kpar_type_name(view->type),
                  kpar_shape_describe(view->rank, view->extent).text);
  if (!view->buffer || view->buffer->is_revoked || kpar_view_count(view) == 0) {
    lua_pushstring(L, !view->buffer ? " (freed)" : view->buffer->is_revoked ? " (revoked)" : "\n[]");
    lua_concat(L, 2);
  } else {
    lua_pushliteral(L, "\n");
    push_elements(L, view);
    lua_concat(L, 3);
  }
  return 1;
}
