// Bracketed paste, which libedit lacks. While the mode is on a terminal puts marks round pasted text, so that its tabs
// are not taken for keys, nor its lines for separate inputs.
#include "lua/runner/paste.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

static const wchar_t end_mark[] = L"\033[201~";

static bool is_on; // of the process's one terminal

static void set_mode(bool on) {
  if (on == is_on) return;
  is_on = on;
  fputs(on ? "\033[?2004h" : "\033[?2004l", stdout);
  fflush(stdout);
}

static bool ends_line(wchar_t key) { return key == '\n' || key == '\r'; }

// The mode lasts from the first key of an input to its last, so its switches stay on the input's own line.
static int read_key(EditLine *line, wchar_t *key) {
  set_mode(true);
  el_wset(line, EL_GETCFN, EL_BUILTIN_GETCFN);
  int count = el_wgetc(line, key);
  el_wset(line, EL_GETCFN, read_key);
  if (count == 1 && ends_line(*key)) set_mode(false);
  return count;
}

// Inserts the text up to the end mark, with CR, LF or a pair of the two as a newline. Returns whether one ended it.
static bool insert_text(EditLine *line) {
  wchar_t key, unpaired = 0;
  bool ended = false;
  for (size_t matched = 0; end_mark[matched] && el_wgetc(line, &key) == 1;) {
    matched = key == end_mark[matched] ? matched + 1 : key == *end_mark;
    if (matched) continue;
    ended = ends_line(key);
    bool pairs = ended && unpaired && key != unpaired;
    unpaired = ended && !pairs ? key : 0;
    if (!pairs) el_winsertstr(line, (wchar_t[]){ended ? '\n' : key, 0});
  }
  return ended;
}

// A paste that ends with a newline is entered, as it would be without the marks.
static unsigned char paste(EditLine *line, int key) {
  (void)key;
  el_rfunc_t reader = NULL;
  el_wget(line, EL_GETCFN, &reader);
  el_wset(line, EL_GETCFN, EL_BUILTIN_GETCFN);
  bool ended = insert_text(line);
  el_wset(line, EL_GETCFN, reader);
  if (ended) {
    set_mode(false);
    el_deletestr(line, 1);
    el_push(line, "\n");
  }
  return CC_REFRESH;
}

void kpar_paste_start(EditLine *line) {
  el_set(line, EL_ADDFN, "paste", "Insert a bracketed paste", paste);
  el_set(line, EL_BIND, "\\e[200~", "paste", NULL);
  const char *terminal = getenv("TERM");
  if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0)
    el_wset(line, EL_GETCFN, read_key);
}

void kpar_paste_pause(void) { set_mode(false); }
