// Lines of generated code, and the script's own text among them.
#include "core/emit/emit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void *kpar_emitter_alloc(kpar_emitter *out, size_t bytes) {
  void *memory = kpar_arena_alloc(&out->arena, bytes);
  out->text->failed |= !memory;
  return memory;
}

KPAR_PRINTF(2, 0) static const char *vformat(kpar_emitter *out, const char *format, va_list values) {
  va_list again;
  va_copy(again, values);
  size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
  char *text = kpar_emitter_alloc(out, size);
  if (text) vsnprintf(text, size, format, again);
  va_end(again);
  return text ? text : "";
}

const char *kpar_format(kpar_emitter *out, const char *format, ...) {
  va_list values;
  va_start(values, format);
  const char *text = vformat(out, format, values);
  va_end(values);
  return text;
}

static void indent(kpar_emitter *out) { kpar_text_printf(out->text, "%*s", 2 * (int)kpar_min(out->indent, 40), ""); }

static void emit_indented(kpar_emitter *out, const char *line, size_t length) {
  out->indent -= *line == '}';
  if (length > 0 && *line != '#') indent(out);
  kpar_text_add(out->text, line, length);
  kpar_text_puts(out->text, "\n");
  out->indent += length > 0 && line[length - 1] == '{';
}

void kpar_emit_line(kpar_emitter *out, const char *format, ...) {
  va_list values;
  va_start(values, format);
  const char *text = vformat(out, format, values);
  va_end(values);
  do {
    size_t length = strcspn(text, "\n");
    emit_indented(out, text, length);
    text += length;
  } while (*text++);
}

static void mark_file(kpar_emitter *out, const kpar_source *source, int line) {
  char absolute[PATH_MAX];
  kpar_site site = source->site;
  if (source->is_file)
    site.line = line;
  else if (!source->is_internal)
    kpar_site_find(&site, source->text, line);
  kpar_text_printf(out->text, "#line %d \"", (int)kpar_max(site.line, 1));
  for (const char *c = site.on_disk && realpath(site.file, absolute) ? absolute : site.file; *c; c++)
    kpar_text_printf(out->text, *c > ')' && *c < 0x7f && !strchr("?\\", *c) ? "%c" : "\\%03o", (unsigned char)*c);
  kpar_text_puts(out->text, "\"\n");
}

static void mark(kpar_emitter *out, const kpar_source *source, int line) {
  if (out->plan->names_files)
    mark_file(out, source, line);
  else
    kpar_emit_line(out, "#line %d \"string %d\"", line, source->id);
}

static void paste(kpar_emitter *out, const kpar_source *file) {
  if (file->once) kpar_emit_line(out, "#ifndef KP_ONCE_%d\n#define KP_ONCE_%d", file->id, file->id);
  kpar_emit_source(out, "", file, "");
  if (file->once) kpar_emit_line(out, "#endif");
}

static bool is_in_prelude(const kpar_dialect *dialect, const char *header) {
  for (const char *const *own = dialect->own_headers; own && *own; own++)
    if (strcmp(*own, header) == 0) return true;
  return false;
}

static void include(kpar_emitter *out, const kpar_source *source, const kpar_edit *edit) {
  kpar_text_puts(out->text, "\n");
  if (edit->paste) {
    paste(out, edit->paste);
  } else if (!is_in_prelude(out->dialect, edit->text)) {
    kpar_emit_macros(out, false);
    mark(out, source, edit->line);
    kpar_emit_line(out, "#include <%s>", edit->text);
    kpar_emit_macros(out, true);
  }
  mark(out, source, edit->last_line);
}

static int by_position(const void *a, const void *b) {
  const kpar_edit *left = a, *right = b;
  if (left->at == right->at) return left->length - right->length; // an insertion comes first
  return left->at > right->at ? 1 : -1;
}

static void add_edited(kpar_emitter *out, const kpar_source *source) {
  kpar_edit *edits = kpar_emitter_alloc(out, (size_t)(source->edit_count + 1) * sizeof *edits), *end = edits;
  if (!edits) return;
  for (const kpar_edit *edit = source->edits; edit; edit = edit->next) *end++ = *edit;
  qsort(edits, (size_t)source->edit_count, sizeof *edits, by_position);
  const char *at = source->text + strspn(source->text, " \t");
  for (const kpar_edit *edit = edits; edit < end; edit++) {
    if (edit->at < at) continue;
    kpar_text_add(out->text, at, (size_t)(edit->at - at));
    if (edit->paste || edit->is_system_include)
      include(out, source, edit);
    else
      kpar_text_puts(out->text, edit->text);
    at = edit->at + edit->length;
  }
  if (at < source->end) kpar_text_add(out->text, at, (size_t)(source->end - at));
}

void kpar_emit_source(kpar_emitter *out, const char *before, const kpar_source *source, const char *after) {
  bool is_number = *source->text && !source->text[strspn(source->text, "0123456789")];
  if (!is_number || !*before) mark(out, source, 1);
  indent(out);
  kpar_text_puts(out->text, before);
  add_edited(out, source);
  kpar_text_printf(out->text, "%s\n", after);
  if (out->plan->names_files) kpar_emit_line(out, "#line 1 \"<generated>\"");
}
