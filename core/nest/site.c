#include "core/nest/site.h"

#include "core/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SCRIPT_BYTES = 16 << 20 };

static bool is_literal(const char *script, const char *start, size_t length) {
  char after = start[length];
  if (start == script) return false;
  if (after == '"' || after == '\'') return start[-1] == after;
  if (start[-1] == '\n' && start - 1 > script) start--;
  return after == ']' && start[-1] == '[';
}

// The line where the literal nearest to `near` starts, preferring one that does not start before it; 0 if none.
static int literal_line(const char *script, const char *string, int near) {
  int found = 0, line = 1;
  size_t length = strlen(string);
  const char *counted = script;
  for (const char *at = strstr(script, string); at && found < near; at = strstr(at + 1, string)) {
    for (; counted < at; counted++) line += *counted == '\n';
    if (is_literal(script, at, length)) found = line;
  }
  return found;
}

static bool read_script(const kpar_site *site, kpar_text *script) {
  kpar_error ignored;
  if (!site->chunk) return site->on_disk && kpar_text_read_file(script, site->file, MAX_SCRIPT_BYTES, &ignored);
  kpar_text_puts(script, site->chunk);
  return script->data && !script->failed;
}

bool kpar_site_find(kpar_site *site, const char *string, int line) {
  kpar_text script = {0};
  int start = 0;
  if (*string && read_script(site, &script)) {
    kpar_text_unify_lines(&script); // as Lua does inside long strings
    start = literal_line(script.data, string, site->line);
  }
  kpar_text_free(&script);
  if (start) site->line = start + line - 1;
  return start > 0;
}

void kpar_site_blame(kpar_site site, kpar_error *error) {
  kpar_error_set(error, "%s:%d: %s", site.file, site.line, error->message);
  error->located = true;
}

void kpar_site_blame_string(kpar_site site, const char *string, int line, kpar_error *error) {
  if (!kpar_site_find(&site, string, line) && strchr(string, '\n'))
    kpar_error_set(error, "line %d of the string: %s", line, error->message);
  kpar_site_blame(site, error);
}

bool kpar_site_locate(const kpar_site *beside, const char *folder, const char *name, char found[PATH_MAX]) {
  const char *slash = beside->on_disk && *folder != '/' ? strrchr(beside->file, '/') : NULL;
  char path[PATH_MAX];
  int length = *name == '/' ? snprintf(path, sizeof path, "%s", name)
                            : snprintf(path, sizeof path, "%.*s%s/%s", slash ? (int)(slash + 1 - beside->file) : 0,
                                       beside->file, folder, name);
  return length < (int)sizeof path && realpath(path, found);
}
