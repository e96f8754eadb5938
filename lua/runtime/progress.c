// kp.progress: one line on standard error that rewrites itself, and only on a terminal.
#include "lua/recording/recording.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PERIOD_SECONDS 0.2

typedef struct {
  bool is_live;
  int width;          // of what is on the screen
  double total;       // 0 if unknown
  double start, next; // when it was made, and may next be drawn
} progress;

static int columns(void) {
  struct winsize size;
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

// A line that wrapped, or held a control character, could not be rewritten. Counting bytes errs on the short side.
static void draw(progress *p, kpar_text *line) {
  int width = (int)strnlen(line->data, (size_t)columns() - 1);
  while (width > 0 && (line->data[width] & 0xc0) == 0x80) width--;
  for (int c = 0; c < width; c++)
    if ((unsigned char)line->data[c] < ' ' || line->data[c] == '\x7f') line->data[c] = ' ';
  fprintf(stderr, "\r%*s\r%.*s", p->width, "", width, line->data);
  p->width = width;
}

static void add_duration(kpar_text *line, double seconds, const char *words) {
  double whole = round(seconds);
  kpar_text_printf(line, "  %.0f:%02.0f%s", floor(whole / 60), fmod(whole, 60), words);
}

static const char *push_note(lua_State *L) {
  if (lua_isnoneornil(L, 3)) return "";
  if (lua_gettop(L) > 3) {
    lua_getfield(L, 3, "format");
    lua_insert(L, 3);
    lua_call(L, lua_gettop(L) - 3, 1);
  }
  return lua_tostring(L, 3);
}

static int update(lua_State *L) {
  kpar_lua_refuse_recording(L, "a progress line's update", NULL);
  progress *p = kpar_lua_check(L, 1, KPAR_CLASS_PROGRESS);
  for (int a = 2; a <= lua_gettop(L); a++) kpar_lua_read_cell(L, a);
  double done = kpar_lua_value(L, 2, KPAR_F64, "the work done").f64;
  if (!lua_isnoneornil(L, 3)) kpar_lua_string(L, 3, "the note");
  if (!p->is_live || kpar_now() < p->next) return 0;
  const char *note = push_note(L);
  double spent = kpar_now() - p->start;
  p->next = p->start + spent + PERIOD_SECONDS;
  lua_getiuservalue(L, 1, 1);
  kpar_text line = {0};
  kpar_text_printf(&line, "%s  %.15g", lua_tostring(L, -1), done);
  if (p->total > 0) kpar_text_printf(&line, "/%.15g  %.0f%%", p->total, floor(100 * done / p->total));
  if (p->total > 0 && done > 0)
    add_duration(&line, fmax(0, spent * (p->total - done) / done), " left");
  else
    add_duration(&line, spent, "");
  if (note && *note) kpar_text_printf(&line, "  %s", note);
  if (!line.failed) draw(p, &line);
  kpar_text_free(&line);
  return 0;
}

static int erase(lua_State *L) {
  progress *p = kpar_lua_check(L, 1, KPAR_CLASS_PROGRESS);
  if (p->width > 0) fprintf(stderr, "\r%*s\r", p->width, "");
  *p = (progress){.is_live = false};
  return 0;
}

static int create(lua_State *L) {
  kpar_lua_string(L, 1, "the label");
  double total = lua_isnoneornil(L, 2) ? 0 : kpar_lua_value(L, 2, KPAR_F64, "the total").f64, now = kpar_now();
  if (!(total >= 0)) kpar_lua_fail(L, "the total must be at least 0, not %s", kpar_lua_describe(L, 2));
  progress *p = kpar_lua_new(L, KPAR_CLASS_PROGRESS, sizeof *p, 1);
  *p = (progress){.is_live = isatty(STDERR_FILENO), .total = total, .start = now, .next = now + PERIOD_SECONDS};
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

void kpar_lua_open_progress(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__close", erase}, {"__gc", erase}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"update", update}, {"close", erase}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"progress", create}, {NULL, NULL}};
  kpar_lua_define(L, KPAR_CLASS_PROGRESS, metamethods, methods);
  kpar_lua_register(L, functions);
}
