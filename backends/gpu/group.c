// Statements that several work items reach. All of them follow the control flow and hold a copy of each variable; the
// leader alone runs the strings, and evaluates whatever reads memory that may change.
#include "backends/gpu/emit.h"

#include <inttypes.h>

static const char *group_name(const kpar_gpu_emitter *gpu) {
  return gpu->group.kind == KPAR_GPU_GROUP_LANES ? "lanes" : "team";
}

const char *kpar_gpu_leads(kpar_gpu_emitter *gpu) {
  if (gpu->group.kind == KPAR_GPU_GROUP_ITEMS)
    return kpar_format(&gpu->out, "%s && kp_thread == %s", gpu->group.active, gpu->group.leader);
  return gpu->group.kind == KPAR_GPU_GROUP_TEAM    ? "kp_thread == 0"
         : gpu->group.kind == KPAR_GPU_GROUP_LANES ? "kp_lane == 0"
                                                   : "true";
}

const char *kpar_gpu_evaluator(kpar_emitter *out, const kpar_code *code) {
  const kpar_gpu_emitter *gpu = (kpar_gpu_emitter *)out;
  const kpar_gpu_group *group = &gpu->group;
  if (group->kind == KPAR_GPU_GROUP_ITEMS && code->is_shared)
    return kpar_format(out, "kp_items_evaluate(%s, %s, ", group->active, group->leader);
  if (group->kind == KPAR_GPU_GROUP_ITEMS) return kpar_format(out, "kp_if(%s, ", group->active);
  return group->kind != KPAR_GPU_GROUP_ONE && code->is_shared ? kpar_format(out, "kp_%s_evaluate(", group_name(gpu))
                                                              : NULL;
}

void kpar_gpu_emit_barrier(kpar_gpu_emitter *gpu) {
  if (gpu->group.kind == KPAR_GPU_GROUP_ONE) return;
  bool is_lanes = gpu->group.kind == KPAR_GPU_GROUP_LANES;
  kpar_emit_line(&gpu->out, "%s", is_lanes ? gpu->target->lanes_barrier : gpu->target->block_barrier);
}

static void share(kpar_gpu_emitter *gpu, const char *each, const char *variable) {
  if (gpu->group.kind == KPAR_GPU_GROUP_ITEMS)
    kpar_emit_line(&gpu->out, "%s%s = kp_share_from<KP_THREADS>(%s, %s);", each, variable, gpu->group.leader, variable);
  else
    kpar_emit_line(&gpu->out, "%s%s = kp_%s_share(%s);", each, variable, group_name(gpu), variable);
}

static void share_reduction(kpar_gpu_emitter *gpu, const kpar_reduction *reduction) {
  share(gpu, kpar_each_of(&gpu->out, reduction), kpar_part_of(&gpu->out, reduction));
}

void kpar_gpu_share_changes(kpar_gpu_emitter *gpu, const kpar_step *step) {
  kpar_emitter *out = &gpu->out;
  for (int p = 0; p < out->plan->location_count; p++) {
    const kpar_symbol *location = out->plan->locations[p];
    if (location->id > step->id || !kpar_locations_have(&step->effects.writes, p)) continue;
    if (location->kind == KPAR_SYMBOL_VARIABLE) share(gpu, "", location->name->text);
    if (location->kind == KPAR_SYMBOL_PARTIAL && location->reduction->scans) share_reduction(gpu, location->reduction);
    if (location->kind == KPAR_SYMBOL_PRIVATE)
      share(gpu, location->rank ? kpar_format(out, "kp_unroll KP_EACH(%" PRId64 ") ", location->fixed[0]) : "",
            kpar_format(out, "kp_private_%s%s", location->tag, location->rank ? "[kp_each]" : ""));
  }
}

void kpar_gpu_join_partials(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_whole_sums(out, loop);
  for (const kpar_reduction *reduction = loop->reductions; reduction && gpu->group.kind != KPAR_GPU_GROUP_ONE;
       reduction = reduction->next) {
    if (reduction->scans || kpar_gpu_is_in_workspace(reduction)) continue;
    const char *part = kpar_part_of(out, reduction);
    kpar_emit_line(out, "%s%s = kp_%s_join<kp_join%d>(%s%s);", kpar_each_of(out, reduction), part, group_name(gpu),
                   reduction->id, part,
                   gpu->group.kind == KPAR_GPU_GROUP_LANES ? "" : kpar_format(out, ", kp_start%d()", reduction->id));
  }
}

static void emit_by_leader(kpar_gpu_emitter *gpu, const kpar_step *step) {
  kpar_gpu_group group = gpu->group;
  const kpar_open_name *scope = kpar_scope_open(&gpu->out, kpar_format(&gpu->out, "if (%s)", kpar_gpu_leads(gpu)));
  gpu->group = (kpar_gpu_group){.kind = KPAR_GPU_GROUP_ONE};
  kpar_emit_step(&gpu->out, step);
  gpu->group = group;
  kpar_scope_close(&gpu->out, scope);
  kpar_gpu_share_changes(gpu, step);
  kpar_emit_whole_sums(&gpu->out, step);
  for (const kpar_reduction *reduction = step->reductions; reduction; reduction = reduction->next)
    share_reduction(gpu, reduction);
}

static void enter_thread(kpar_emitter *out, const kpar_step *loop) {
  kpar_emit_thread(out, loop, "kp_rank");
  for (const kpar_symbol *each = out->plan->storage; each; each = each->next)
    if (each->kind == KPAR_SYMBOL_PRIVATE && kpar_effects_touch(&loop->effects, each->location))
      kpar_emit_symbol(out, each, "auto &", kpar_format(out, "kp_private_%s", each->tag));
}

void kpar_gpu_emit_iteration(kpar_gpu_emitter *gpu, const kpar_step *loop, kpar_gpu_group group, bool is_final) {
  kpar_emitter *out = &gpu->out;
  kpar_gpu_group outside = gpu->group;
  gpu->group = group;
  const kpar_open_name *scope = kpar_scope_open(out, "");
  if (loop->starts_thread && loop->effects.traits & KPAR_TRAIT_RANK) enter_thread(out, loop);
  kpar_emit_iteration(out, loop, is_final);
  kpar_scope_close(out, scope);
  // A copy that nothing waited for must not land in the next team's scratch.
  if (out->plan->uses_phases && kpar_starts_team(out->plan, loop)) kpar_emit_line(out, "kp_commit();\nkp_wait(0);");
  if (loop->barrier_after_body && loop->kind != KPAR_STEP_SEQ) kpar_gpu_emit_barrier(gpu);
  gpu->group = outside;
}

static void emit_seq_head(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_gpu_group group = gpu->group;
  if (group.kind == KPAR_GPU_GROUP_ITEMS)
    gpu->group.kind = KPAR_GPU_GROUP_ONE; // the bounds are sizes, and idle groups go round too
  kpar_emit_bounds(&gpu->out, loop);
  gpu->group = group;
  kpar_emit_line(&gpu->out, "%s {", kpar_seq_head(&gpu->out, loop));
  if (!loop->barrier_after_body) return;
  kpar_emit_line(&gpu->out, "if (kp_i%d_0 != kp_lo%d_0) {", loop->id, loop->id);
  kpar_gpu_emit_barrier(gpu);
  kpar_emit_line(&gpu->out, "}");
}

static void emit_while_head(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_line(out, "for (;;) {");
  kpar_emit_value(out, "const bool", kpar_format(out, "kp_again%d", loop->id), loop->code);
  kpar_emit_line(out, "if (!kp_again%d%s) break;", loop->id,
                 out->plan->assertions ? kpar_format(out, " || kp_%s_share(kp_has_failed())", group_name(gpu)) : "");
}

static void emit_loop_together(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  if (loop->kind == KPAR_STEP_SEQ) emit_seq_head(gpu, loop);
  if (loop->kind == KPAR_STEP_WHILE) emit_while_head(gpu, loop);
  kpar_gpu_emit_iteration(gpu, loop, gpu->group, true);
  if (loop->kind != KPAR_STEP_BLOCK) kpar_emit_line(&gpu->out, "}");
  kpar_gpu_join_partials(gpu, loop);
}

// Groups that disagree share a block and its barriers, so each goes through both branches, idle in one.
static void emit_masked_when(kpar_gpu_emitter *gpu, const kpar_step *step) {
  kpar_emitter *out = &gpu->out;
  const char *active = gpu->group.active, *taken = kpar_format(out, "kp_when%d", step->id);
  kpar_emit_value(out, "const bool", taken, step->code);
  gpu->group.active = taken;
  kpar_emit_block(out, "", step->body);
  gpu->group.active = kpar_format(out, "(%s && !%s)", active, taken);
  if (step->otherwise) kpar_emit_block(out, "", step->otherwise);
  gpu->group.active = active;
}

static void emit_storage(kpar_emitter *out, const kpar_symbol *symbol) {
  if (symbol->kind == KPAR_SYMBOL_PRIVATE)
    kpar_emit_line(out, "%s kp_private_%s%s;", kpar_type_in_c(symbol->type), symbol->tag,
                   symbol->rank ? kpar_format(out, "[%" PRId64 "]", symbol->fixed[0]) : "");
  else
    kpar_emit_line(out, "%sconst kp_data_%s = %s;", kpar_pointer_type(out, symbol), symbol->tag,
                   kpar_address(out, symbol));
  kpar_emit_storage(out, symbol);
}

static void emit_together(kpar_gpu_emitter *gpu, const kpar_step *step) {
  bool repeats = step->kind == KPAR_STEP_SEQ || step->kind == KPAR_STEP_WHILE || step->kind == KPAR_STEP_BLOCK;
  if (step->kind == KPAR_STEP_BARRIER)
    kpar_gpu_emit_barrier(gpu);
  else if (repeats)
    emit_loop_together(gpu, step);
  else if (step->kind == KPAR_STEP_WHEN && gpu->group.kind == KPAR_GPU_GROUP_ITEMS)
    emit_masked_when(gpu, step);
  else
    kpar_emit_step(&gpu->out, step);
}

void kpar_gpu_emit_step(kpar_emitter *out, const kpar_step *step) {
  kpar_gpu_emitter *gpu = (kpar_gpu_emitter *)out;
  if (step->barrier_before) kpar_gpu_emit_barrier(gpu);
  if (step->kind == KPAR_STEP_DECLARE)
    emit_storage(out, step->symbol);
  else if (step->kind == KPAR_STEP_RANGE)
    kpar_gpu_emit_range(gpu, step);
  else if (step->kind == KPAR_STEP_MAPPED)
    kpar_gpu_emit_mapped(gpu, step);
  else if (gpu->group.kind == KPAR_GPU_GROUP_ONE || step->kind == KPAR_STEP_LET || step->kind == KPAR_STEP_VAR)
    kpar_emit_step(out, step);
  else if (step->is_cooperative)
    emit_together(gpu, step);
  else
    emit_by_leader(gpu, step);
  kpar_emit_count_terms(out, step);
}
