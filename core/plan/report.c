// Puts compilers' messages, failed assertions and wasteful accesses in the script's terms.
#include "core/plan/definition.h"

#include <stdio.h>
#include <stdlib.h>

static const char mention[] = "string "; // generated code names its sources "string 7"

typedef struct {
  const kpar_source *source;
  int line;
} position;

void kpar_plan_name_kernel(const kpar_plan *plan, kpar_error *error) {
  const kpar_nest *nest = plan->nest;
  if (nest->name)
    kpar_error_set(error, "in kernel '%s': %s", nest->name, error->message);
  else
    kpar_error_set(error, "in the kernel at %s:%d: %s", nest->root.site.file, nest->root.site.line, error->message);
}

void kpar_plan_report_assertion(const kpar_plan *plan, int id, kpar_error *error) {
  const kpar_assertion *assertion = plan->assertions;
  while (assertion->id != id) assertion = assertion->next;
  kpar_error_set(error, "%s", assertion->message);
  if (plan->nest->name) kpar_plan_name_kernel(plan, error);
  kpar_source_blame(assertion->source, assertion->line, error);
}

static const char *line_end(const char *text) { return text + strcspn(text, "\n"); }

// Reads "string 7:2" as C compilers write it, or "string 7(2)" as NVRTC does.
static position position_at(const kpar_plan *plan, const char *text) {
  char *end;
  long id = strtol(text + strlen(mention), &end, 10);
  const kpar_source *source = plan->sources;
  while (source && source->id != id) source = source->next;
  long line = *end == ':' || *end == '(' ? strtol(end + 1, NULL, 10) : 0;
  return (position){line > 0 ? source : NULL, (int)line};
}

static position first_position(const kpar_plan *plan, const char *text) {
  for (const char *at = strstr(text, mention); at; at = strstr(at + 1, mention)) {
    position found = position_at(plan, at);
    if (found.source) return found;
  }
  return (position){0};
}

// Moves a position in the generated code after a string to that string's last line, and returns the line's text.
static const char *settle(position *at) {
  const char *text = at->source->c.text;
  const kpar_c_tokens *tokens = &at->source->c.tokens;
  int last = tokens->count ? tokens->items[tokens->count - 1].line : 1;
  int line = 1;
  for (; line < at->line && line < last && *line_end(text); line++) text = line_end(text) + 1;
  at->line = line;
  return text + strspn(text, " \t");
}

// What generated code does after a string has that string's name, and a line beyond its end.
static kpar_site site_of_access(const kpar_plan *plan, const char *file, int line) {
  char text[64];
  snprintf(text, sizeof text, "%.32s:%d", file, line);
  position at = first_position(plan, text);
  if (at.source) settle(&at);
  if (!at.source || (at.line != line && !at.source->is_internal)) return plan->nest->root.site;
  kpar_site site = at.source->site;
  if (at.source->is_file)
    site.line = line;
  else if (!at.source->is_internal)
    kpar_site_find(&site, at.source->c.text, line);
  return site;
}

void kpar_plan_place_worst(const kpar_plan *plan, kpar_counters *counters) {
  for (kpar_worst *worst = counters->worst; worst < counters->worst + KPAR_WASTES; worst++) {
    if (worst->is_placed || !worst->amount) continue;
    worst->is_placed = true;
    if (plan->names_files && *worst->file && *worst->file != '<') continue;
    kpar_site site = site_of_access(plan, worst->file, worst->line);
    size_t length = strlen(site.file);
    snprintf(worst->file, sizeof worst->file, "%s",
             site.file + (length < sizeof worst->file ? 0 : length + 1 - sizeof worst->file));
    worst->line = site.line;
  }
}

static const kpar_name *quoted_name(const kpar_plan *plan, const char *message) {
  const char *start = message + strcspn(message, "'\"");
  if (!*start++) return NULL;
  size_t length = strcspn(start, "'\"");
  for (const kpar_name *name = plan->names; name; name = name->next)
    if (strlen(name->text) == length && strncmp(name->text, start, length) == 0) return name;
  return NULL;
}

// A compiler knows the fields of tables by their spellings, which are the longer.
static void name_fields(const kpar_plan *plan, char *message) {
  for (const kpar_name *field = plan->fields; field; field = field->next_field) {
    size_t spelt = strlen(field->spelling), length = strlen(field->text);
    for (char *at = strstr(message, field->spelling); at; at = strstr(at + length, field->spelling)) {
      memmove(at + length, at + spelt, strlen(at + spelt) + 1);
      memcpy(at, field->text, length);
    }
  }
}

static const char *hint(const kpar_plan *plan, const char *message) {
  if (strstr(message, "undeclared") || strstr(message, "is undefined") || strstr(message, "not declared") ||
      strstr(message, "implicit declaration")) {
    const kpar_name *name = quoted_name(plan, message);
    if (name && name->is_local_anywhere)
      return "; a name declared in one string ends with that string, so share it with kp.let or kp.var";
    if (name && (uint8_t)name->signature.form == KPAR_ARGUMENT_TABLE)
      return "; it is a table, so write one of its fields straight after it";
    if (name && kpar_name_is_given(name))
      return "; a header's functions and a custom reducer see only the constants and types among the arguments";
    return "; it is neither an argument nor declared in the nest";
  }
  if (strstr(message, "read-only variable") || strstr(message, "const-qualified") ||
      strstr(message, "modifiable lvalue"))
    return "; scalars, lets, indices and totals are constants, so use kp.var or a reducer";
  if (strstr(message, "called object")) return "; a helper reads a view that it was passed with element(v, i)";
  if (strstr(message, "subscripted value")) return "; through a macro or in a helper, a view does not take [i]";
  if (strstr(message, "kp_extents")) return "; extent() takes a view or a scratch array";
  if (strstr(message, "kp_rank_")) return "; element() takes as many indices as the view's rank";
  if (strstr(message, "No such file") || strstr(message, "file not found") || strstr(message, "open source file"))
    return "; headers are sought beside the script and in the body's 'include' folders";
  return "";
}

static void remove_all(char *text, const char *word) {
  size_t length = strlen(word);
  for (char *at = strstr(text, word); at; at = strstr(at, word)) memmove(at, at + length, strlen(at + length) + 1);
}

void kpar_plan_report_log(const kpar_plan *plan, const char *log, kpar_error *error) {
  const char *marker = strstr(log, "error: "), *start = marker;
  if (!marker) marker = start = strstr(log, "error #"); // NVRTC numbers some of its errors
  while (start && start > log && start[-1] != '\n') start--;
  position at = start ? first_position(plan, start) : (position){0};
  if (start && !at.source) at = first_position(plan, log);
  if (!at.source) {
    kpar_error_set(error, "the compiler failed:\n%s", log);
    kpar_plan_name_kernel(plan, error);
    kpar_site_blame(plan->nest->root.site, error);
    return;
  }
  char message[512];
  const char *text = marker + strcspn(marker, ":\n"), *line = settle(&at);
  text += strspn(text, ": ");
  snprintf(message, sizeof message, "%.*s", (int)(line_end(text) - text), text);
  remove_all(message, KPAR_HELPER_PREFIX);
  remove_all(message, KPAR_DEFINED_PREFIX);
  char *aside = strstr(message, " (first use in this function)");
  if (!aside) aside = strstr(message, " [-W");
  if (aside) *aside = '\0';
  name_fields(plan, message);
  int shown = at.source->is_internal ? 0 : (int)kpar_min(line_end(line) - line, 200);
  kpar_error_set(error, "%s%s%s%.*s", message, hint(plan, message), shown ? "\n    " : "", shown, line);
  if (plan->nest->name) kpar_plan_name_kernel(plan, error);
  kpar_source_blame(at.source, at.line, error);
}
