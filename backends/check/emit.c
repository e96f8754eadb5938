// Generates checked kernels. A full check has plain loops over whole ranges, which announce each iteration, and its
// kp_regions has the address of each location that is scratch or a private.
#include "backends/check/check.h"

const char *kpar_unpack_checker(void), *kpar_unpack_bounds(void), *kpar_unpack_accesses(void);

enum { FOLD = 2048 }; // iterations in one partial result, so that it rounds no worse than it does unchecked

static void hold_privates(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_symbol *own = out->plan->storage; own; own = own->next) {
    if (own->kind != KPAR_SYMBOL_PRIVATE || !kpar_effects_touch(&loop->effects, own->location)) continue;
    const char *type = kpar_format(out, "%s%s", kpar_type_in_c(own->type), own->rank ? " *const" : "");
    if (own->rank) {
      kpar_emit_symbol(out, own, type, kpar_format(out, "kp_data_%s + %d * team_rank", own->tag, (int)own->fixed[0]));
    } else {
      kpar_emit_symbol(out, own, type, "{0}");
      kpar_emit_line(out, "kp_hold(%d, &%s);", own->location, own->name->text);
    }
  }
}

static void fold_results(kpar_emitter *out) { kpar_emit_line(out, "if (++kp_unfolded %% %d == 0) kp_fold();", FOLD); }

static void emit_run(kpar_emitter *out, const kpar_step *loop, const void *context, bool is_final) {
  kpar_check_emitter *checked = (kpar_check_emitter *)out;
  (void)context;
  const kpar_open_name *scope = kpar_scope_open(out, "");
  if (!is_final)
    kpar_emit_upsweep(checked, loop);
  else if (loop->node->scan_count)
    kpar_emit_scan_iteration(checked, loop);
  else
    kpar_emit_iteration(out, loop, true);
  kpar_scope_close(out, scope);
}

static void emit_iteration(kpar_check_emitter *checked, const kpar_step *loop) {
  kpar_emitter *out = &checked->out;
  bool has_thread = loop->starts_thread && loop->effects.traits & KPAR_TRAIT_RANK;
  kpar_emit_line(out, "kp_next();");
  if (has_thread) {
    kpar_emit_line(out, "i64 kp_rank;\nkp_thread(&kp_rank);");
    kpar_emit_thread(out, loop, "kp_rank");
    hold_privates(out, loop);
  }
  kpar_emit_carried_iteration(out, loop, emit_run, NULL, true);
  if (has_thread) kpar_emit_line(out, "kp_release();");
  bool is_outer = loop == &out->plan->root || loop->node->axes & KPAR_GROUP_AXES;
  if (is_outer && out->plan->kind == KPAR_LAUNCH_REDUCE) fold_results(out);
}

static void emit_loop(kpar_check_emitter *checked, const kpar_step *loop) {
  kpar_emitter *out = &checked->out;
  const char *bounds = "", *heads = "";
  for (int d = 0; d < kpar_loop_rank(loop); d++) {
    const char *tag = kpar_format(out, "%d_%d", loop->id, d);
    bounds = kpar_format(out, "%skp_lo%s, kp_hi%s, ", bounds, tag, tag);
    heads =
        kpar_format(out, "%sfor (i64 kp_i%s = kp_lo%s; kp_i%s < kp_hi%s; kp_i%s++) ", heads, tag, tag, tag, tag, tag);
  }
  kpar_emit_line(out, "kp_enter(%d, (const i64[]){%s});", loop->id, bounds);
  const kpar_open_name *scope = kpar_scope_open(out, heads);
  emit_iteration(checked, loop);
  kpar_scope_close(out, scope);
  kpar_emit_line(out, "kp_leave();");
}

static void mark_start(kpar_emitter *out, const kpar_step *step) {
  const kpar_code *code = step->code ? step->code : step->rank ? step->hi[0] : NULL;
  if (code) kpar_emit_line(out, "KP_HERE_IN(\"string %d\", %d);", code->source->id, kpar_first_line(code->source));
}

static void emit_string(kpar_check_emitter *checked, const kpar_step *string) {
  // Beside group loops it is one more thing that nobody waits for.
  bool is_among_groups = string->level == KPAR_AT_GRID || string->idle_groups;
  if (is_among_groups) kpar_emit_line(&checked->out, "kp_enter(%d, (const i64[]){0, 1});\nkp_next();", string->id);
  kpar_emit_code_start(&checked->out, string->code);
  kpar_emit_tested_string(checked, string);
  if (is_among_groups) kpar_emit_line(&checked->out, "kp_leave();");
}

// An expression needs no call around it.
static const char *start_expression(kpar_emitter *out, const kpar_code *code) {
  kpar_emit_code_start(out, code);
  return NULL;
}

// As in core/plan/barrier.c, a barrier follows whatever one work item runs for its team.
static bool implies_barrier(const kpar_step *step) {
  bool declares = step->kind == KPAR_STEP_LET || step->kind == KPAR_STEP_VAR || step->kind == KPAR_STEP_DECLARE;
  bool is_shared = step->level == KPAR_AT_TEAM || step->level == KPAR_AT_ITEM;
  return step->kind == KPAR_STEP_BARRIER || (is_shared && !declares && !step->is_cooperative);
}

static void emit_step(kpar_emitter *out, const kpar_step *step) {
  kpar_check_emitter *checked = (kpar_check_emitter *)out;
  bool synchronises = !checked->is_alone && implies_barrier(step);
  checked->is_alone |= synchronises;
  mark_start(out, step);
  if (step->kind == KPAR_STEP_RANGE || step->kind == KPAR_STEP_MAPPED) {
    kpar_emit_bounds(out, step);
    emit_loop(checked, step);
  } else if (step->kind == KPAR_STEP_CODE) {
    emit_string(checked, step);
    kpar_emit_count_terms(out, step);
  } else {
    kpar_emit_step(out, step);
  }
  if (step->kind == KPAR_STEP_DECLARE) kpar_emit_line(out, "kp_declare(%d);", step->symbol->location);
  if (synchronises) kpar_emit_line(out, "kp_barrier();");
  checked->is_alone &= !synchronises;
}

static void declare_memory(kpar_emitter *out) {
  for (int p = 0; p < out->plan->location_count; p++) {
    const kpar_symbol *array = out->plan->locations[p];
    if (array == out->plan->raw)
      kpar_emit_line(out, "char *const kp_scratch0 = kp_regions[%d], *const kp_scratch1 = kp_scratch0;", p);
    if (array->kind != KPAR_SYMBOL_VIEW && !kpar_is_storage(array)) continue;
    kpar_emit_line(out, "%sconst kp_data_%s = %s;", kpar_pointer_type(out, array), array->tag,
                   kpar_is_storage(array) ? kpar_format(out, "(void *)kp_regions[%d]", p) : kpar_address(out, array));
  }
}

// A carried sum has its own blocks, and a location is kept whole so that every tie with it is seen.
static bool is_folded(const kpar_reduction *reduction) {
  return !kpar_reduction_sums_f32(reduction) && !kpar_reduction_locates(reduction);
}

static void finish_results(kpar_emitter *out) {
  kpar_emit_line(out, "kp_fold();");
  kpar_emit_whole_sums(out, &out->plan->root);
  for (const kpar_reduction *reduction = out->plan->root.reductions; reduction; reduction = reduction->next) {
    const char *part = kpar_part_of(out, reduction);
    if (!is_folded(reduction)) kpar_emit_line(out, "%skp_out->%s = %s;", kpar_each_of(out, reduction), part, part);
  }
}

// kp_out[0] gets the results, and kp_out[1] is where arrays are updated.
static void declare_results(kpar_emitter *out) {
  const char *fold = "";
  for (const kpar_reduction *reduction = out->plan->root.reductions; reduction; reduction = reduction->next) {
    int id = reduction->id;
    const char *part = kpar_format(out, "kp_part%d%s", id, kpar_each_element(reduction));
    kpar_emit_line(out, "kp_reduction%d %skp_part%d = kp_out[1].kp_part%d;", id, reduction->length ? "*const " : "", id,
                   id);
    kpar_emit_carry(out, reduction);
    if (is_folded(reduction))
      fold = kpar_format(out, "%s KP_EACH(%d) kp_out->%s = kp_join%d(kp_out->%s, %s), %s = kp_start%d();", fold,
                         kpar_element_count(reduction), part, id, part, part, part, id);
  }
  kpar_emit_line(out, "u64 kp_unfolded = 0;\n#define kp_fold() ({%s })", fold);
}

static void emit_function(kpar_check_emitter *checked) {
  kpar_emitter *out = &checked->out;
  const kpar_plan *plan = out->plan;
  const kpar_open_name *scope = kpar_scope_open(
      out,
      kpar_format(
          out, "\nKP_EXPORT void kp_run(const kp_slot *kp_in, const i64 *kp_box, %s *kp_out, char *const *kp_regions)",
          plan->root.reductions ? "kp_results" : "void"));
  declare_memory(out);
  kpar_emit_arguments(out);
  declare_results(out);
  kpar_emit_test_counters(out, plan->root.body);
  kpar_emit_line(out, "const i64 kp_group0 = 0, kp_group1 = 0, kp_group2 = 0;\nint kp_running = -1;");
  for (int d = 0; d < kpar_loop_rank(&plan->root); d++)
    kpar_emit_line(out, "const i64 kp_lo0_%d = kp_box[%d], kp_hi0_%d = kp_box[%d];", d, d, d, KPAR_MAX_INDICES + d);
  emit_loop(checked, &plan->root);
  finish_results(out);
  kpar_scope_close(out, scope);
}

// Whether memory may be reached other than by a subscript, which brings its own line.
static bool has_pointers(const kpar_plan *plan) {
  bool has = plan->raw != NULL;
  for (int p = 0; p < plan->location_count; p++)
    has |= plan->locations[p]->is_addressed || plan->locations[p]->kind == KPAR_SYMBOL_PRIVATE ||
           (plan->locations[p]->reduction && plan->locations[p]->is_bare);
  return has || plan->header_count > 0;
}

static void name_array(kpar_emitter *out, const kpar_symbol *array, const char *data, const char *extents,
                       const char *strides) {
  const char *name = array->name->spelling, *parameters = kpar_subscript_parameters(out, array);
  bool is_constant = kpar_is_constant_view(array) && kpar_types[array->type].definition; // a plain number
  kpar_emit_name(out, array,
                 kpar_format(out, "#define %s(%s) %s(\"%s\", %s, kp_shape_%s, %d, %s)", name, parameters,
                             is_constant ? "KP_VALUE_IN" : "KP_ELEMENT_IN", array->name->text, data, array->tag,
                             array->rank, parameters));
  kpar_emit_line(out, "const KP_SHAPE(%d) kp_shape_%s = {{%s}, {%s}};", array->rank, array->tag, extents, strides);
}

static void emit_full_check(kpar_check_emitter *checked) {
  kpar_emitter *out = &checked->out;
  const kpar_plan *plan = out->plan;
  kpar_emit_line(out, "#define KP_HAS_POINTERS %d\n#define KP_HAS_ATOMICS %d", has_pointers(plan),
                 plan->header_count > 0 || plan->root.effects.traits & KPAR_TRAIT_ORDERED);
  kpar_emit_preamble(out);
  kpar_emit_test_definitions(out);
  kpar_reductions_open(out, &plan->root);
  if (plan->root.reductions) kpar_cpu_emit_result_functions(out);
  emit_function(checked);
}

void kpar_check_emit(const kpar_plan *plan, kpar_text *source) {
  const kpar_schedule plain = kpar_schedule_plain(plan);
  kpar_dialect dialect = kpar_cpu_dialect;
  kpar_check_emitter checked = {.out = {.dialect = &dialect, .plan = plan, .text = source}};
  kpar_emitter *out = &checked.out;
  dialect.overrides = kpar_format(out, "%s\n%s", kpar_unpack_checker(), kpar_unpack_bounds());
  dialect.views_have_names = true;
  dialect.name_array = name_array;
  dialect.print_node = plan->check == KPAR_CHECK_ALL ? kpar_check_print_node : kpar_bounds_print_node;
  if (plan->check == KPAR_CHECK_ALL) {
    dialect.overrides = kpar_format(out, "%s\n%s", dialect.overrides, kpar_unpack_accesses());
    dialect.step = emit_step;
    dialect.evaluator = start_expression;
    emit_full_check(&checked);
    kpar_emit_end(out);
  } else {
    kpar_cpu_emit_in(&dialect, plan, &plain, source);
    kpar_arena_free(&out->arena);
  }
}
