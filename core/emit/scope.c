// Declarations. Constants, built-ins and subscripts are macros, which know no scope, so they are put away and
// brought back by hand: NVRTC ignores #pragma push_macro.
#include "core/emit/emit.h"

struct kpar_open_name {
  const kpar_open_name *next;
  const kpar_name *name;
  const char *macro;  // the line that defines it, or NULL
  const char *hidden; // the same for what it hides
  bool has_brace;
};

const kpar_open_name *kpar_scope_open(kpar_emitter *out, const char *head) {
  kpar_emit_line(out, "%s%s{", head, *head ? " " : "");
  return out->names;
}

void kpar_scope_close(kpar_emitter *out, const kpar_open_name *scope) {
  for (; out->names != scope; out->names = out->names->next) {
    const kpar_open_name *open = out->names;
    if (open->macro) kpar_emit_line(out, "#undef %s", open->name->spelling);
    if (open->hidden) kpar_text_printf(out->text, "%s\n", open->hidden);
    if (open->has_brace) kpar_emit_line(out, "}");
  }
  kpar_emit_line(out, "}");
}

// The line that defines a name as a macro where the emitter stands, or NULL.
static const char *macro_of(kpar_emitter *out, const kpar_name *name) {
  for (const kpar_open_name *open = out->names; open; open = open->next)
    if (open->name == name) return open->macro;
  const char *line = kpar_macro_line(out, name);
  // The C's own macros have been expanded, or else only the compiler knows which definition holds.
  return line ? line : name->is_macro || kpar_may_be_prelude_macro(name->text) ? "" : NULL;
}

bool kpar_symbol_hides(const kpar_symbol *symbol) {
  const kpar_name *name = symbol->name;
  return symbol->hidden || (name->argument && name->argument != symbol) || name->in_header || name->is_macro ||
         name->entity;
}

static void open_name(kpar_emitter *out, kpar_open_name fields) {
  kpar_open_name *open = kpar_emitter_alloc(out, sizeof *open);
  if (!open) return;
  *open = fields;
  out->names = open;
  if (open->has_brace) kpar_emit_line(out, "{");
  if (open->hidden) kpar_emit_line(out, "#undef %s", open->name->spelling);
  if (open->macro) kpar_emit_line(out, "%s", open->macro);
}

void kpar_emit_name(kpar_emitter *out, const kpar_symbol *symbol, const char *macro) {
  const kpar_name *name = symbol->name;
  bool hides = kpar_symbol_hides(symbol);
  const char *hidden = hides || kpar_may_be_prelude_macro(name->text) ? macro_of(out, name) : NULL;
  if (hides || hidden || macro) open_name(out, (kpar_open_name){out->names, name, macro, hidden, hides});
}

void kpar_emit_macro(kpar_emitter *out, const kpar_name *name, const char *macro) {
  open_name(out, (kpar_open_name){out->names, name, macro, macro_of(out, name), false});
}

void kpar_emit_symbol(kpar_emitter *out, const kpar_symbol *symbol, const char *type, const char *value) {
  const char *name = symbol->name->spelling;
  if (out->dialect->name_array && symbol->rank > 0)
    out->dialect->name_array(
        out, symbol, name,
        kpar_format(out, "%d", (int)(symbol->reduction ? symbol->reduction->length : symbol->fixed[0])), "1");
  else
    kpar_emit_name(out, symbol, symbol->rank > 0 ? kpar_format(out, "#define %s(kp_0) %s[kp_0]", name, name) : NULL);
  kpar_emit_line(out, "%s %s = %s;", type, name, value);
}

void kpar_emit_value(kpar_emitter *out, const char *type, const char *name, const kpar_code *code) {
  const char *call = out->dialect->evaluator ? out->dialect->evaluator(out, code) : NULL;
  if (call)
    kpar_emit_source(out, kpar_format(out, "%s %s = %s[&] { return (", type, name, call), code->source, "); });");
  else
    kpar_emit_source(out, kpar_format(out, "%s %s = (", type, name), code->source, ");");
}
