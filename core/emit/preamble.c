// The start of a generated file. Only the built-ins that a nest names are defined, so that its own names hide the rest.
#include "core/emit/definition.h"
#include "core/emit/number.h"

static const char *math_macro(kpar_emitter *out, const kpar_name *name) {
  static const char *const parameters[] = {"x", "x, y", "x, y, z"};
  static const char *const floats[] = {"(f32)(x)", "(f32)(x), (f32)(y)", "(f32)(x), (f32)(y), (f32)(z)"};
  int arity = (int)strlen(name->builtin->signature) - 1;
  bool is_float = name->builtin->kind == KPAR_BUILTIN_MATH_FLOAT;
  return kpar_format(out, "#define %s(%s) KP_CALL%d(kp_%.*s, %s)", name->text, parameters[arity - 1], arity,
                     (int)strlen(name->text) - is_float, name->text,
                     is_float ? floats[arity - 1] : parameters[arity - 1]);
}

static const char *constant_macro(kpar_emitter *out, const kpar_name *name, const kpar_c_type *type,
                                  kpar_c_value value) {
  return kpar_format(out, "#define %s %s", name->spelling, kpar_format_value(out, type, value));
}

const char *kpar_macro_line(kpar_emitter *out, const kpar_name *name) {
  const kpar_symbol *argument = name->argument;
  if (argument && argument->kind == KPAR_SYMBOL_CONSTANT && kpar_type_is_complex(argument->type))
    return kpar_format(out, "#define %s %s", name->spelling,
                       kpar_format_complex(out, kpar_c_type_of(argument->type),
                                           kpar_element_complex(argument->type, name->signature.constant)));
  if (argument && argument->kind == KPAR_SYMBOL_CONSTANT)
    return constant_macro(out, name, kpar_c_promoted(kpar_c_type_of(argument->type)), kpar_constant_value(argument));
  if (name->constant) return constant_macro(out, name, kpar_c_basic(name->constant->type), name->constant->value);
  if (kpar_name_leads_to_host(name)) return kpar_definition_macro(out, name);
  if (!name->builtin || name->builtin->kind == KPAR_BUILTIN_NATIVE) return NULL;
  const char *for_complex = kpar_complex_macro(out, name);
  if (for_complex) return for_complex;
  if (name->builtin->kind == KPAR_BUILTIN_MATH || name->builtin->kind == KPAR_BUILTIN_MATH_FLOAT)
    return math_macro(out, name);
  return kpar_format(out, "#define %s(...) kp_%s(__VA_ARGS__)", name->text, name->text);
}

static const kpar_name **list_macros(kpar_emitter *out) {
  size_t count = 0;
  for (const kpar_name *name = out->plan->names; name; name = name->next) count += name->argument || name->entity;
  const kpar_name **list = (const kpar_name **)kpar_emitter_alloc(out, (count + 1) * sizeof(void *)), **end = list;
  for (const kpar_name *name = out->plan->names; list && name; name = name->next)
    if (kpar_macro_line(out, name)) *end++ = name;
  return list;
}

void kpar_emit_macros(kpar_emitter *out, bool defined) {
  if (!out->macros) out->macros = list_macros(out);
  for (const kpar_name **name = out->macros; name && *name; name++)
    kpar_emit_line(out, "#undef %s%s%s", (*name)->spelling, defined ? "\n" : "",
                   defined ? kpar_macro_line(out, *name) : "");
}

static void define_view_types(kpar_emitter *out) {
  bool is_needed[KPAR_MAX_RANK + 1][KPAR_TYPE_COUNT] = {0};
  const kpar_plan *plan = out->plan;
  for (const kpar_name *name = plan->names; name; name = name->next) {
    kpar_type type;
    int rank;
    if (name->entity && kpar_view_type_parse(name->text, &type, &rank)) is_needed[rank][type] = true;
  }
  for (int p = 0; p < plan->location_count; p++) {
    const kpar_symbol *location = plan->locations[p];
    if (location->kind == KPAR_SYMBOL_VIEW || location->kind == KPAR_SYMBOL_SCRATCH)
      is_needed[location->rank][location->type] |= location->is_bare;
  }
  for (int rank = 1; rank <= KPAR_MAX_RANK; rank++)
    KPAR_FOR_EACH_VIEW_TYPE(type)
      if (is_needed[rank][type]) kpar_emit_line(out, "KP_VIEW(%d, %s)", rank, kpar_type_in_c(type));
}

// The preludes' part of the table of types.
static void list_types(kpar_text *text) {
  kpar_text_puts(text, "#define KP_TYPES(X)");
  for (const kpar_type_info *type = kpar_types; type < kpar_types + KPAR_TYPE_COUNT; type++)
    if (type->definition) kpar_text_printf(text, " X(%s, %s)", type->name, type->definition);
  kpar_text_puts(text, "\n");
}

void kpar_emit_head(kpar_emitter *out) {
  list_types(out->text);
  kpar_emit_prelude(out);
  if (out->dialect->is_gpu) kpar_emit_line(out, "namespace kp_user {");
  out->indent = 0;
}

void kpar_emit_declarations(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  define_view_types(out);
  kpar_emit_number_names(out);
  kpar_emit_definitions(out);
  for (const kpar_symbol *argument = plan->arguments; argument; argument = argument->next)
    if (argument->kind == KPAR_SYMBOL_TYPE)
      kpar_emit_line(out, "typedef %s %s;", kpar_type_in_c(argument->type), argument->name->spelling);
  kpar_emit_macros(out, true);
  for (int h = 0; h < plan->header_count; h++) kpar_emit_source(out, "", plan->header[h], "");
  kpar_emit_reduction_definitions(out);
}

void kpar_emit_preamble(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  if (plan->has_opaque) kpar_emit_line(out, "// Some of this kernel's C is opaque, so it runs as it is written.");
  if (plan->numerics.fuses) kpar_emit_line(out, "#define KP_FMA");
  if (plan->numerics.fast_math) kpar_emit_line(out, "#define KP_FAST_MATH");
  if (plan->header_count) kpar_emit_line(out, "#define KP_HAS_HEADER");
  kpar_emit_head(out);
  kpar_emit_declarations(out);
}
