// Arguments and scratch. An array's name is a macro that takes its subscripts and, where it stands bare, a struct.
#include "core/emit/emit.h"

#include <inttypes.h>

// To the script's C, only a read-only view's elements are const, however little it does with a pointer to one.
const char *kpar_pointer_type(kpar_emitter *out, const kpar_symbol *array) {
  bool is_const = !array->is_written && (array->readonly || !array->is_addressed);
  return kpar_format(out, "%s%s *", is_const ? "const " : "", kpar_type_in_c(array->type));
}

const char *kpar_address(kpar_emitter *out, const kpar_symbol *array) {
  const char *type = kpar_pointer_type(out, array);
  if (array->kind == KPAR_SYMBOL_VIEW) return kpar_format(out, "(%s)KP_SLOT(%d).kp_pointer", type, array->slot);
  // The mask changes nothing, but shows the alignment: a GPU then loads 16 bytes at a time.
  return kpar_format(out, "(%s)(kp_scratch%d + (KP_SLOT(%d).kp_i64 & -%d))", type, array->node->level, array->slot,
                     KPAR_SCRATCH_ALIGNMENT);
}

static const char *slot(kpar_emitter *out, int number) { return kpar_format(out, "KP_SLOT(%d).kp_i64", number); }

const char *kpar_extent_of(kpar_emitter *out, const kpar_symbol *array, int d) {
  if (array->kind == KPAR_SYMBOL_SCRATCH && array->fixed[d] >= 0) return kpar_format(out, "%" PRId64, array->fixed[d]);
  return slot(out, array->slot + 1 + d);
}

// The elements of scratch in the dimensions from `first` on.
static const char *volume_of(kpar_emitter *out, const kpar_symbol *array, int first) {
  const char *volume = kpar_format(out, "(i64)%s", kpar_extent_of(out, array, first));
  for (int d = first + 1; d < array->rank; d++)
    volume = kpar_format(out, "%s * %s", volume, kpar_extent_of(out, array, d));
  return volume;
}

const char *kpar_stride_of(kpar_emitter *out, const kpar_symbol *array, int d) {
  return d == array->unit ? "1" : kpar_format(out, "kp_stride%d_%s", d, array->tag);
}

static const char *list_of(kpar_emitter *out, const kpar_symbol *array,
                           const char *(*item)(kpar_emitter *, const kpar_symbol *, int), const char *separator) {
  const char *list = item(out, array, 0);
  for (int d = 1; d < array->rank; d++) list = kpar_format(out, "%s%s%s", list, separator, item(out, array, d));
  return list;
}

static const char *parameter(kpar_emitter *out, const kpar_symbol *array, int d) {
  (void)array;
  return kpar_format(out, "kp_%d", d);
}

static const char *term(kpar_emitter *out, const kpar_symbol *array, int d) {
  if (d == array->unit) return kpar_format(out, "(kp_%d)", d);
  return kpar_format(out, "(kp_%d) * %s", d, kpar_stride_of(out, array, d));
}

const char *kpar_subscript_parameters(kpar_emitter *out, const kpar_symbol *array) {
  return list_of(out, array, parameter, ", ");
}

// Declares what stands for a pointer to skewed scratch. If only a launch knows a row's length, the skew follows it.
static const char *declare_skewed(kpar_emitter *out, const kpar_symbol *array) {
  int last = array->rank - 1;
  bool is_own = kpar_symbol_is_per_thread(array), follows_rows = array->fixed[last] < 0 && (last > 0 || is_own);
  const char *name = kpar_format(out, "kp_skewed_%s", array->tag), *volume = volume_of(out, array, 0);
  kpar_emit_line(out, "const auto %s = kp_skew<%d, %d>(kp_data_%s, %s * %d, %s) + %s * %s;", name,
                 follows_rows ? 0 : array->skew.period, array->skew.step, array->tag, volume,
                 is_own ? out->plan->shape.team_size : 1, kpar_extent_of(out, array, last), is_own ? "team_rank" : "0",
                 volume);
  return name;
}

// Sorts the subscripts' terms by their strides, as kp_skewed takes them. If what is left after whole periods is
// negative it wraps, which only a period that is a power of two survives.
static void name_skewed(kpar_emitter *out, const kpar_symbol *array, const char *data) {
  const char *periods = "0", *groups = "0", *rest = "0";
  int64_t period = array->skew.period, bytes = (int64_t)kpar_type_size(array->type), stride = 1;
  for (int d = array->rank - 1; d >= 0; d--) {
    bool is_periods = stride > 0 && stride % period == 0 && !(period & (period - 1));
    const char **sum = is_periods ? &periods : stride > 0 && stride * bytes % KPAR_WIDE_BYTES == 0 ? &groups : &rest;
    *sum = kpar_format(out, "%s + %s", *sum, term(out, array, d));
    stride *= kpar_max(array->fixed[d], 0);
  }
  kpar_emit_name(out, array,
                 kpar_format(out, "#define %s(%s) %s(%s, %s, %s)", array->name->spelling,
                             kpar_subscript_parameters(out, array), data, periods, groups, rest));
}

static void emit_array(kpar_emitter *out, const kpar_symbol *array, const char *data) {
  const char *name = array->name->spelling, *type = kpar_type_in_c(array->type);
  bool is_skewed = array->skew.step;
  if (is_skewed) data = declare_skewed(out, array);
  for (int d = 0; d < array->rank; d++)
    if (d != array->unit)
      kpar_emit_line(out, "const i64 %s = %s;", kpar_stride_of(out, array, d),
                     array->kind == KPAR_SYMBOL_VIEW ? slot(out, array->slot + 1 + array->rank + d)
                                                     : volume_of(out, array, d + 1));
  const char *extents = list_of(out, array, kpar_extent_of, ", "), *strides = list_of(out, array, kpar_stride_of, ", ");
  if (out->dialect->name_array)
    out->dialect->name_array(out, array, data, extents, strides);
  else if (is_skewed)
    name_skewed(out, array, data);
  else
    kpar_emit_name(out, array,
                   kpar_format(out, "#define %s(%s) %s[%s]", name, kpar_subscript_parameters(out, array), data,
                               list_of(out, array, term, " + ")));
  if (array->is_bare && is_skewed)
    kpar_emit_line(out, "const kp_skewed_view<decltype(%s), %d> %s = {%s, {%s}, {%s}};", data, array->rank, name, data,
                   extents, strides);
  else if (array->is_bare)
    kpar_emit_line(out, "const view%d_%s %s = {(%s *)%s, {%s}, {%s}%s};", array->rank, type, name, type, data, extents,
                   strides, out->dialect->views_have_names ? kpar_format(out, ", \"%s\"", array->name->text) : "");
}

static const char *data_of(kpar_emitter *out, const kpar_symbol *array) {
  return kpar_format(out, "kp_data_%s", array->tag);
}

static bool is_named(const kpar_plan *plan, const char *figure) {
  for (const kpar_name *name = plan->names; name; name = name->next)
    if (strcmp(name->text, figure) == 0) return name->symbol && name->symbol->is_accessed;
  return false;
}

void kpar_emit_arguments(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  // A kernel that never asks is the same text at every team size.
  if (is_named(plan, "team_size")) kpar_emit_line(out, "#define team_size %dL", plan->shape.team_size);
  if (is_named(plan, "vector_length")) kpar_emit_line(out, "#define vector_length %dL", plan->shape.vector_length);
  if (is_named(plan, "league_size")) kpar_emit_line(out, "const i64 league_size = %s;", slot(out, KPAR_SLOT_HI));
  if (plan->raw) kpar_emit_line(out, "#define KP_RAW_SLOT %d", plan->raw->slot);
  for (const kpar_symbol *argument = plan->arguments; argument; argument = argument->next) {
    const char *type = kpar_type_in_c(argument->type);
    if (argument->kind == KPAR_SYMBOL_VIEW) emit_array(out, argument, data_of(out, argument));
    if (argument->kind == KPAR_SYMBOL_SCALAR)
      kpar_emit_symbol(out, argument, kpar_format(out, "const %s", type),
                       kpar_type_is_complex(argument->type)
                           ? kpar_format(out, "KP_SLOT_%s(%d)", kpar_type_name(argument->type), argument->slot)
                           : kpar_format(out, "KP_SLOT(%d).kp_%s", argument->slot, type));
  }
}

void kpar_emit_storage(kpar_emitter *out, const kpar_symbol *symbol) {
  if (symbol->kind == KPAR_SYMBOL_PRIVATE && symbol->rank)
    kpar_emit_line(out, "const i64 kp_length_%s = %" PRId64 ";", symbol->tag, symbol->fixed[0]);
  if (!kpar_symbol_is_per_thread(symbol)) emit_array(out, symbol, data_of(out, symbol));
}

void kpar_emit_thread(kpar_emitter *out, const kpar_step *loop, const char *rank) {
  kpar_emit_line(out, "const i64 team_rank = %s;", rank);
  for (const kpar_symbol *array = out->plan->storage; array; array = array->next) {
    if (array->kind != KPAR_SYMBOL_SCRATCH || !kpar_symbol_is_per_thread(array)) continue;
    if (!kpar_effects_touch(&loop->effects, array->location)) continue;
    const char *mine = kpar_format(out, "kp_mine_%s", array->tag);
    kpar_emit_line(out, "%sconst %s = %s + team_rank * %s;", kpar_pointer_type(out, array), mine, data_of(out, array),
                   volume_of(out, array, 0));
    emit_array(out, array, mine);
  }
}
