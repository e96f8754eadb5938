// The start of a generated file. Only the built-ins that a nest names are defined, so that its own names hide the rest.
#include "core/emit/emit.h"

#include <inttypes.h>
#include <math.h>

static const char *format_float(kpar_emitter *out, kpar_type type, double value) {
  if (!isfinite(value))
    return kpar_format(out, "(%s(%s)%s)", signbit(value) ? "-" : "", kpar_type_name(type),
                       isnan(value) ? "KP_NAN" : "KP_INFINITY");
  // The decimal point is the host's locale's.
  const char *digits = kpar_format(out, "%#.17g", value), *point = digits + strspn(digits, "-0123456789");
  return kpar_format(out, "(%.*s.%s%s)", (int)(point - digits), digits, point + strcspn(point, "0123456789e"),
                     kpar_types[type].suffix);
}

// Integers have no cast, so that #if can use them.
static const char *format_constant(kpar_emitter *out, const kpar_symbol *constant) {
  kpar_type type = constant->type;
  if (kpar_type_is_float(type)) return format_float(out, type, kpar_element_float(type, &constant->value));
  int64_t value = kpar_element_integer(type, &constant->value);
  const char *suffix = kpar_types[type].suffix;
  if (value >= 0 || !kpar_type_is_signed(type)) return kpar_format(out, "%" PRIu64 "%s", (uint64_t)value, suffix);
  if (value > INT32_MIN) return kpar_format(out, "(%" PRId64 "%s)", value, suffix);
  return kpar_format(out, "(%" PRId64 "%s - 1)", value + 1, suffix);
}

static bool is_math(const kpar_name *name) {
  return name->is_used && (name->builtin.kind == KPAR_BUILTIN_MATH || name->builtin.kind == KPAR_BUILTIN_MATH_FLOAT);
}

const char *kpar_macro_line(kpar_emitter *out, const kpar_name *name) {
  static const char *const parameters[] = {"x", "x, y", "x, y, z"};
  static const char *const floats[] = {"(f32)(x)", "(f32)(x), (f32)(y)", "(f32)(x), (f32)(y), (f32)(z)"};
  const char *text = name->text;
  int arity = name->builtin.arity;
  if (name->argument && name->argument->kind == KPAR_SYMBOL_CONSTANT)
    return kpar_format(out, "#define %s %s", text, format_constant(out, name->argument));
  bool is_float = name->builtin.kind == KPAR_BUILTIN_MATH_FLOAT;
  if (is_math(name))
    return kpar_format(out, "#define %s(%s) KP_CALL%d(kp_%.*s, %s)", text, parameters[arity - 1], arity,
                       (int)strlen(text) - is_float, text, (is_float ? floats : parameters)[arity - 1]);
  bool is_function = name->is_used && name->builtin.kind == KPAR_BUILTIN_FUNCTION;
  return is_function ? kpar_format(out, "#define %s(...) kp_%s(__VA_ARGS__)", text, text) : NULL;
}

static const kpar_name **list_macros(kpar_emitter *out) {
  size_t count = 0;
  for (const kpar_name *name = out->plan->names; name; name = name->next) count += name->argument || name->is_used;
  const kpar_name **list = (const kpar_name **)kpar_emitter_alloc(out, (count + 1) * sizeof(void *)), **end = list;
  for (const kpar_name *name = out->plan->names; list && name; name = name->next)
    if (kpar_macro_line(out, name)) *end++ = name;
  return list;
}

void kpar_emit_macros(kpar_emitter *out, bool defined) {
  if (!out->macros) out->macros = list_macros(out);
  for (const kpar_name **name = out->macros; name && *name; name++)
    kpar_emit_line(out, "#undef %s%s%s", (*name)->text, defined ? "\n" : "",
                   defined ? kpar_macro_line(out, *name) : "");
}

static void define_view_types(kpar_emitter *out) {
  bool is_needed[KPAR_MAX_RANK + 1][KPAR_TYPE_COUNT] = {0};
  const kpar_plan *plan = out->plan;
  for (const kpar_name *name = plan->names; name; name = name->next) {
    kpar_type type;
    if (name->builtin.kind == KPAR_BUILTIN_VIEW_TYPE && kpar_type_parse(name->text + strlen("view1_"), &type))
      is_needed[name->text[strlen("view")] - '0'][type] = true;
  }
  for (int p = 0; p < plan->location_count; p++) {
    const kpar_symbol *location = plan->locations[p];
    if (location->kind == KPAR_SYMBOL_VIEW || location->kind == KPAR_SYMBOL_SCRATCH)
      is_needed[location->rank][location->type] |= location->is_bare;
  }
  for (int rank = 1; rank <= KPAR_MAX_RANK; rank++)
    KPAR_FOR_EACH_VIEW_TYPE(type)
      if (is_needed[rank][type]) kpar_emit_line(out, "KP_VIEW(%d, %s)", rank, kpar_type_name(type));
}

// The preludes' part of the table of types.
static void list_types(kpar_text *text) {
  kpar_text_puts(text, "#define KP_TYPES(X)");
  for (const kpar_type_info *type = kpar_types; type < kpar_types + KPAR_TYPE_COUNT; type++)
    if (type->definition) kpar_text_printf(text, " X(%s, %s)", type->name, type->definition);
  kpar_text_puts(text, "\n");
}

void kpar_emit_preamble(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  if (plan->numerics.fuses) kpar_emit_line(out, "#define KP_FMA");
  if (plan->numerics.fast_math) kpar_emit_line(out, "#define KP_FAST_MATH");
  if (plan->header_count) kpar_emit_line(out, "#define KP_HAS_HEADER");
  list_types(out->text);
  kpar_emit_prelude(out);
  if (out->dialect->is_gpu) kpar_emit_line(out, "namespace kp_user {");
  out->indent = 0;
  define_view_types(out);
  for (const kpar_symbol *argument = plan->arguments; argument; argument = argument->next)
    if (argument->kind == KPAR_SYMBOL_TYPE)
      kpar_emit_line(out, "typedef %s %s;", kpar_type_name(argument->type), argument->name->text);
  kpar_emit_macros(out, true);
  for (int h = 0; h < plan->header_count; h++) kpar_emit_source(out, "", plan->header[h], "");
  kpar_emit_reduction_definitions(out);
}
