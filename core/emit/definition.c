// The variables through which generated code reaches the host's functions and pointers. They are printed from their
// types, so none of the host's text but the names is in a kernel.
#include "core/emit/definition.h"

#include "core/c/print.h"
#include "core/plan/definition.h"

static const char *record_name(kpar_emitter *out, const kpar_c_record *record) {
  return kpar_format(out, "%s %s", record->is_union ? "union" : "struct", record->tag->text);
}

static void put_type(kpar_emitter *out, kpar_text *text, const kpar_c_type *type);

static void put_parameters(kpar_emitter *out, kpar_text *text, const kpar_c_type *function) {
  for (int p = 0; p < function->length; p++) {
    kpar_text_puts(text, p ? ", " : "(");
    put_type(out, text, function->parameters[p]);
  }
  kpar_text_puts(text, !function->length ? "(void)" : function->is_variadic ? ", ...)" : ")");
}

// Each part of a declarator goes after all of its base, which __typeof__ encloses where C would want it inside out.
static void put_type(kpar_emitter *out, kpar_text *text, const kpar_c_type *type) {
  bool has_suffix = type->kind == KPAR_C_FUNCTION || type->kind == KPAR_C_ARRAY;
  if (has_suffix) kpar_text_puts(text, "__typeof__(");
  if (type->base)
    put_type(out, text, type->base);
  else
    kpar_text_puts(text, type->record ? record_name(out, type->record) : kpar_c_basic_name(type));
  if (type->record) kpar_emit_line(out, "%s;", record_name(out, type->record)); // so that a header's is the same
  if (type->kind == KPAR_C_POINTER) kpar_text_puts(text, " *");
  if (type->kind == KPAR_C_ARRAY) kpar_text_printf(text, "[%lld]", (long long)type->length);
  if (type->kind == KPAR_C_FUNCTION) put_parameters(out, text, type);
  if (has_suffix) kpar_text_puts(text, ")");
  if (type->qualifiers & KPAR_C_CONST) kpar_text_puts(text, " const");
  if (type->qualifiers & KPAR_C_VOLATILE) kpar_text_puts(text, " volatile");
}

void kpar_emit_definitions(kpar_emitter *out) {
  for (const kpar_name *name = out->plan->names; name; name = name->next) {
    if (!kpar_name_leads_to_host(name)) continue;
    kpar_text type = {0};
    put_type(out, &type, name->hosts_type->kind == KPAR_C_POINTER ? name->hosts_type->base : name->hosts_type);
    kpar_emit_line(out, "KP_EXPORT %s *" KPAR_DEFINED_PREFIX "%s;", kpar_text_string(&type), name->text);
    out->text->failed |= type.failed;
    kpar_text_free(&type);
  }
}

// Neither form can be assigned to.
const char *kpar_definition_macro(kpar_emitter *out, const kpar_name *name) {
  return kpar_format(out, "#define %s (%s" KPAR_DEFINED_PREFIX "%s)", name->text,
                     name->hosts_type->kind == KPAR_C_FUNCTION ? "*" : "(void)0, ", name->text);
}
