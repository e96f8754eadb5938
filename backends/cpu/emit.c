// Generates C. A team is the sequential reading of its block: barriers vanish, and privates are arrays over team_rank.
#include "backends/cpu/loop.h"
#include "core/plan/definition.h"

#include <inttypes.h>

extern const char kpar_prelude_cpu[], kpar_prelude_maths[], kpar_prelude_lanes[], kpar_prelude_stream[],
    kpar_prelude_owned[], kpar_prelude_random[];

size_t kpar_cpu_private_offset(const kpar_plan *plan, const kpar_symbol *symbol) {
  int64_t offset = 0;
  for (const kpar_symbol *each = plan->storage; each != symbol; each = each->next)
    if (each->kind == KPAR_SYMBOL_PRIVATE)
      offset += kpar_round_up(each->fixed[0] * plan->shape.team_size * (int64_t)kpar_type_size(each->type), 64);
  return (size_t)offset;
}

static void emit_step(kpar_emitter *out, const kpar_step *step) {
  if (step->kind != KPAR_STEP_RANGE && step->kind != KPAR_STEP_MAPPED) {
    kpar_emit_step(out, step);
    kpar_emit_count_terms(out, step);
    return;
  }
  kpar_emit_bounds(out, step);
  kpar_cpu_emit_loop(out, step, true);
}

static const char *address_of(kpar_emitter *out, const kpar_symbol *array) {
  if (array->kind != KPAR_SYMBOL_PRIVATE) return kpar_address(out, array);
  return kpar_format(out, "(%s)(kp_regions[%d] + %zu)", kpar_pointer_type(out, array), KPAR_CPU_PRIVATES,
                     kpar_cpu_private_offset(out->plan, array));
}

// Each array is a parameter of its own, since that is where compilers heed `restrict`.
static void list_arrays(kpar_emitter *out, bool as_parameters) {
  bool reaches_host = kpar_plan_reaches_host(out->plan);
  for (int p = 0; p < out->plan->location_count; p++) {
    const kpar_symbol *array = out->plan->locations[p];
    if (array->kind != KPAR_SYMBOL_VIEW && array->kind != KPAR_SYMBOL_SCRATCH && array->kind != KPAR_SYMBOL_PRIVATE)
      continue;
    if (as_parameters)
      kpar_emit_line(out, "    %s%skp_data_%s,", kpar_pointer_type(out, array),
                     array->overlaps || reaches_host ? "" : "restrict ", array->tag);
    else
      kpar_emit_line(out, "    %s,", address_of(out, array));
  }
}

static void declare_scratch(kpar_emitter *out) {
  kpar_emit_line(out, "char *const kp_scratch0 = kp_regions[%d], *const kp_scratch1 = kp_regions[%d];",
                 KPAR_CPU_SCRATCH_0, KPAR_CPU_SCRATCH_1);
}

// Takes up a reducer where the last call left it. An array is updated in place.
static void resume(kpar_emitter *out, const kpar_reduction *reduction) {
  int id = reduction->id;
  const char *pointer = reduction->length ? "*const " : "";
  kpar_emit_line(out, "kp_reduction%d %skp_part%d = kp_out->kp_part%d;", id, pointer, id, id);
  if (!kpar_reduction_sums_f32(reduction)) return;
  kpar_emit_line(out, "%s %skp_carry%d = kp_out->kp_carry%d;\nint kp_terms%d = kp_out->kp_terms%d;",
                 kpar_carry_type(reduction), pointer, id, id, id, id);
}

static void suspend(kpar_emitter *out, const kpar_reduction *reduction) {
  int id = reduction->id;
  if (!reduction->length) kpar_emit_line(out, "kp_out->kp_part%d = kp_part%d;", id, id);
  if (!kpar_reduction_sums_f32(reduction)) return;
  if (!reduction->length) kpar_emit_line(out, "kp_out->kp_carry%d = kp_carry%d;", id, id);
  kpar_emit_line(out, "kp_out->kp_terms%d = kp_terms%d;", id, id);
}

static void emit_body(kpar_emitter *out, bool is_final) {
  const kpar_plan *plan = out->plan;
  if (plan->raw) declare_scratch(out);
  kpar_emit_arguments(out);
  for (int d = 0; d < plan->rank; d++)
    kpar_emit_line(out, "const i64 kp_lo0_%d = kp_box[%d], kp_hi0_%d = kp_box[%d];", d, d, d, KPAR_MAX_INDICES + d);
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next)
    resume(out, reduction);
  kpar_cpu_emit_loop(out, &plan->root, is_final);
  for (const kpar_reduction *reduction = plan->root.reductions; reduction; reduction = reduction->next)
    suspend(out, reduction);
}

static void emit_function(kpar_emitter *out, const char *name, bool is_final) {
  const char *rest =
      kpar_format(out, "const kp_slot *restrict kp_in, const i64 *kp_box, %s *restrict kp_out, char *const *kp_regions",
                  out->plan->root.reductions ? "kp_results" : "void");
  kpar_emit_line(out, "\nstatic void %s_with(", name);
  list_arrays(out, true);
  const kpar_open_name *scope = kpar_scope_open(out, kpar_format(out, "    %s)", rest));
  emit_body(out, is_final);
  kpar_scope_close(out, scope);
  kpar_emit_line(out, "\nKP_EXPORT void %s(%s) {", name, rest);
  if (out->plan->storage) declare_scratch(out);
  kpar_emit_line(out, "%s_with(", name);
  list_arrays(out, false);
  kpar_emit_line(out, "    kp_in, kp_box, kp_out, kp_regions);\n}");
}

static void start_result(kpar_emitter *out, const kpar_reduction *reduction) {
  const char *each = kpar_each_of(out, reduction);
  kpar_emit_line(out, "%skp_a->%s = kp_start%d();", each, kpar_part_of(out, reduction), reduction->id);
  if (kpar_reduction_sums_f32(reduction))
    kpar_emit_line(out, "%skp_a->%s = 0;\nkp_a->kp_terms%d = 0;", each, kpar_carry_of(out, reduction), reduction->id);
}

static void join_result(kpar_emitter *out, const kpar_reduction *reduction) {
  const char *each = kpar_each_of(out, reduction), *part = kpar_part_of(out, reduction),
             *carry = kpar_carry_of(out, reduction);
  if (kpar_reduction_sums_f32(reduction))
    kpar_emit_line(out, "%skp_a->%s += kp_b->%s + kp_b->%s;", each, carry, carry, part);
  else
    kpar_emit_line(out, "%skp_a->%s = kp_join%d(kp_a->%s, kp_b->%s);", each, part, reduction->id, part, part);
}

static void store_result(kpar_emitter *out, const kpar_reduction *reduction, int field, int result) {
  if (kpar_reduction_sums_f32(reduction)) {
    kpar_emit_line(out, "KP_EACH(%d) ((kp_reduction%d *)kp_to[%d])[kp_each] = kp_a->%s + kp_a->%s;",
                   (int)kpar_max(reduction->length, 1), reduction->id, result, kpar_carry_of(out, reduction),
                   kpar_part_of(out, reduction));
    return;
  }
  const char *value = kpar_format(out, "kp_a->kp_part%d%s", reduction->id, kpar_member(out, reduction, field));
  kpar_emit_line(out, "kp_memcpy(kp_to[%d], &%s, sizeof %s);", result, value, value);
}

void kpar_cpu_emit_result_functions(kpar_emitter *out) {
  const kpar_reduction *first = out->plan->root.reductions;
  kpar_emit_line(out, "\nKP_EXPORT const size_t kp_result_bytes = sizeof(kp_results);");
  kpar_emit_line(out, "KP_EXPORT void kp_start(kp_results *kp_a) {");
  for (const kpar_reduction *reduction = first; reduction; reduction = reduction->next) start_result(out, reduction);
  kpar_emit_line(out, "}\nKP_EXPORT void kp_join(kp_results *restrict kp_a, const kp_results *restrict kp_b) {");
  for (const kpar_reduction *reduction = first; reduction; reduction = reduction->next) join_result(out, reduction);
  kpar_emit_line(out, "}\nKP_EXPORT void kp_store(const kp_results *restrict kp_a, void *const *restrict kp_to) {");
  int result = 0;
  for (const kpar_reduction *reduction = first; reduction; reduction = reduction->next)
    for (int f = 0; f < reduction->field_count; f++) store_result(out, reduction, f, result++);
  kpar_emit_line(out, "}");
}

static bool print_node(kpar_printer *printer, const kpar_c_node *node) {
  const kpar_emitter *out = printer->out;
  if (!out->scatters || !out->scatters->is_closed || !kpar_scatter_kind_of(node))
    return kpar_cpu_print_node(printer, node);
  kpar_c_place(&printer->c, node->first);
  kpar_c_put(&printer->c, "kp_owned_%s(%uU, ", kpar_c_callee(node)->name->text,
             kpar_scatter_group(out->scatters, out->plan, node));
  printer->c.brackets++;
  kpar_c_print_part(&printer->c, node, kpar_c_arguments(node)->first, node->last + 1);
  return true;
}

static const char *const preludes[] = {kpar_prelude_cpu,
                                       kpar_prelude_maths,
                                       kpar_prelude_lanes,
                                       kpar_prelude_stream,
                                       kpar_prelude_owned,
                                       kpar_prelude_random,
                                       NULL};
const kpar_dialect kpar_cpu_dialect = {.preludes = preludes, .step = emit_step, .print_node = print_node};

static void emit_start(kpar_emitter *out) {
  if (kpar_cpu_schedule(out)->plain_atomics) {
    out->scatters = kpar_find_scatters(out->plan, &out->arena);
    out->text->failed |= !out->scatters;
  }
  kpar_emit_preamble(out);
  kpar_reductions_open(out, &out->plan->root);
}

void kpar_cpu_emit_in(const kpar_dialect *dialect, const kpar_plan *plan, const kpar_schedule *schedule,
                      kpar_text *source) {
  kpar_cpu_emitter cpu = {{.dialect = dialect, .plan = plan, .text = source}, .schedule = schedule};
  emit_start(&cpu.out);
  if (plan->root.reductions) kpar_cpu_emit_result_functions(&cpu.out);
  emit_function(&cpu.out, "kp_run", true);
  if (plan->kind == KPAR_LAUNCH_SCAN) emit_function(&cpu.out, "kp_upsweep", false);
  kpar_emit_end(&cpu.out);
}

void kpar_cpu_emit(const kpar_plan *plan, kpar_text *source) {
  const kpar_schedule plain = kpar_schedule_plain(plan);
  kpar_cpu_emit_in(&kpar_cpu_dialect, plan, &plain, source);
}

// The optimiser sees constants, but the parser does not, so it finds no fault that the first version was spared.
static void compile_values_in(kpar_emitter *out, const kpar_known *known) {
  kpar_text_puts(out->text, "#undef KP_SLOT\n#define KP_SLOT(number) (");
  for (const struct kpar_known_value *each = known->values; each < known->values + known->count; each++) {
    const char *type = kpar_type_name(each->type);
    kpar_text_printf(out->text, "(number) == %d ? (kp_slot){.kp_%s = (%s)%#" PRIx64 "UL} : ", each->slot, type, type,
                     (uint64_t)each->value);
  }
  kpar_text_puts(out->text, "kp_in[number])\n");
}

void kpar_cpu_emit_version(const kpar_plan *plan, const kpar_schedule *schedule, kpar_text *source) {
  kpar_cpu_emitter cpu = {{.dialect = &kpar_cpu_dialect, .plan = plan, .text = source}, .schedule = schedule};
  emit_start(&cpu.out);
  if (schedule->known) compile_values_in(&cpu.out, schedule->known);
  emit_function(&cpu.out, "kp_run", true);
  kpar_emit_end(&cpu.out);
}

void kpar_cpu_explain_lanes(const kpar_plan *plan, const kpar_schedule *schedule, kpar_text *text) {
  kpar_text source = {0};
  kpar_cpu_emitter cpu = {{.dialect = &kpar_cpu_dialect, .plan = plan, .text = &source}, schedule, text};
  emit_start(&cpu.out);
  emit_function(&cpu.out, "kp_run", true);
  kpar_emit_end(&cpu.out);
  text->failed |= source.failed;
  kpar_text_free(&source);
}
