// The REPL's line editor and its saved history, on libedit, as functions for repl.lua.
#include "lua/runner/paste.h"
#include "lua/runner/runner.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HISTORY_SIZE = 1000 };

typedef struct {
  EditLine *line;
  History *history;
  lua_State *L; // while a line is read, with the arguments of read_line
} line_editor;

static lua_State *reading_state(EditLine *line) {
  line_editor *editor;
  el_get(line, EL_CLIENTDATA, &editor);
  return editor->L;
}

static const char *prompt(EditLine *line) { return lua_tostring(reading_state(line), 1); }

// Lua's completer takes the text before the cursor, and returns what to insert and perhaps a list to show.
static unsigned char complete(EditLine *line, int key) {
  (void)key;
  lua_State *L = reading_state(line);
  const LineInfo *typed = el_line(line);
  lua_settop(L, 2);
  lua_pushvalue(L, 2);
  lua_pushlstring(L, typed->buffer, (size_t)(typed->cursor - typed->buffer));
  if (lua_pcall(L, 1, 2, 0) != LUA_OK) return CC_ERROR;
  if (lua_isstring(L, -1)) {
    printf("\n%s\n", lua_tostring(L, -1));
    return CC_REDISPLAY;
  }
  return el_insertstr(line, lua_tostring(L, -2)) == 0 ? CC_REFRESH : CC_ERROR;
}

// read_line(prompt, completer) returns a line, false after Ctrl-C, or nil at the end of the input.
static int read_line(lua_State *L) {
  line_editor *editor = lua_touserdata(L, lua_upvalueindex(1));
  editor->L = L;
  fflush(stdout);
  int count;
  const char *text = el_gets(editor->line, &count);
  bool interrupted = count < 0 && errno == EINTR;
  kpar_paste_pause();
  size_t length = text ? strlen(text) : 0;
  if (text)
    lua_pushlstring(L, text, length - (length > 0 && text[length - 1] == '\n'));
  else if (interrupted)
    lua_pushboolean(L, false);
  else
    lua_pushnil(L);
  if (!text && isatty(STDIN_FILENO)) putchar('\n');
  return 1;
}

static History *open_history(const char *path) {
  History *entries = history_init();
  if (!entries) return NULL;
  HistEvent event;
  history(entries, &event, H_SETSIZE, HISTORY_SIZE);
  history(entries, &event, H_SETUNIQUE, 1);
  if (path) history(entries, &event, H_LOAD, path);
  return entries;
}

static void make_parent_folders(lua_State *L, const char *path) {
  for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    mkdir(lua_pushlstring(L, path, (size_t)(slash - path)), S_IRWXU);
    lua_pop(L, 1);
  }
}

// remember(text) adds to the history. The file is read afresh, to keep what other REPLs have added; one that cannot be
// written is no reason to stop working.
static int remember(lua_State *L) {
  const line_editor *editor = lua_touserdata(L, lua_upvalueindex(1));
  const char *text = luaL_checkstring(L, 1), *path = lua_tostring(L, lua_upvalueindex(2));
  HistEvent event;
  history(editor->history, &event, H_ENTER, text);
  if (!path) return 0;
  make_parent_folders(L, path);
  History *saved = open_history(path);
  if (!saved) kpar_lua_fail(L, "out of memory");
  history(saved, &event, H_ENTER, text);
  history(saved, &event, H_SAVE, path);
  history_end(saved);
  return 0;
}

// Pushes nil when the input is not typed, or there is no folder for the file.
static const char *push_history_path(lua_State *L) {
  const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
  bool typed = isatty(STDIN_FILENO);
  if (typed && state && *state == '/') return lua_pushfstring(L, "%s/kparlua/history", state);
  if (typed && home && *home == '/') return lua_pushfstring(L, "%s/.local/state/kparlua/history", home);
  lua_pushnil(L);
  return NULL;
}

static int close_editor(lua_State *L) {
  const line_editor *editor = lua_touserdata(L, 1);
  if (editor->line) el_end(editor->line);
  if (editor->history) history_end(editor->history);
  return 0;
}

static void configure(line_editor *editor) {
  EditLine *line = editor->line;
  el_set(line, EL_CLIENTDATA, editor);
  el_set(line, EL_EDITOR, "emacs");
  el_set(line, EL_SIGNAL, 1);
  el_set(line, EL_PROMPT, prompt);
  el_set(line, EL_HIST, history, editor->history);
  el_set(line, EL_ADDFN, "complete", "Complete a name", complete);
  el_set(line, EL_BIND, "^I", "complete", NULL);
  el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
  el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
  el_set(line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
  kpar_paste_start(line);
  el_source(line, NULL);
}

void kpar_runner_open_editor(lua_State *L) {
  line_editor *editor = lua_newuserdatauv(L, sizeof *editor, 0);
  *editor = (line_editor){0};
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_editor);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  setlocale(LC_CTYPE, "C.UTF-8"); // in the C locale libedit drops every byte beyond ASCII
  editor->history = open_history(push_history_path(L));
  editor->line = el_init("kparlua", stdin, stdout, stderr);
  if (!editor->history || !editor->line) kpar_lua_fail(L, "cannot start the line editor");
  configure(editor);
  static const luaL_Reg functions[] = {{"read_line", read_line}, {"remember", remember}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 2);
}
