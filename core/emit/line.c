// Lines of generated code.
#include "core/emit/emit.h"

#include <stdio.h>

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
