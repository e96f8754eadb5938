// Statements that several work items reach. All of them follow the control flow and hold a copy of each variable; the
// leader alone runs the strings, and evaluates whatever reads memory that may change.
#include "backends/gpu/emit.h"

#include <inttypes.h>

static const char *crew_name(const kpar_gpu_emitter *gpu) {
  return gpu->crew.kind == KPAR_CREW_LANES ? "lanes" : "team";
}

const char *kpar_gpu_leads(kpar_gpu_emitter *gpu) {
  if (gpu->crew.kind == KPAR_CREW_ITEMS)
    return kpar_spell(&gpu->out, "%s && kp_thread == %s", gpu->crew.active, gpu->crew.leader);
  return gpu->crew.kind == KPAR_CREW_TEAM    ? "kp_thread == 0"
         : gpu->crew.kind == KPAR_CREW_LANES ? "kp_lane == 0"
                                             : "true";
}

const char *kpar_gpu_evaluator(kpar_emitter *out, const kpar_code *code) {
  const kpar_gpu_emitter *gpu = (kpar_gpu_emitter *)out;
  const kpar_crew *crew = &gpu->crew;
  if (crew->kind == KPAR_CREW_ITEMS && code->is_shared)
    return kpar_spell(out, "kp_items_evaluate(%s, %s, ", crew->active, crew->leader);
  if (crew->kind == KPAR_CREW_ITEMS) return kpar_spell(out, "kp_if(%s, ", crew->active);
  return crew->kind != KPAR_CREW_ONE && code->is_shared ? kpar_spell(out, "kp_%s_evaluate(", crew_name(gpu)) : NULL;
}

void kpar_gpu_emit_barrier(kpar_gpu_emitter *gpu) {
  if (gpu->crew.kind == KPAR_CREW_ONE) return;
  kpar_say(&gpu->out, gpu->crew.kind == KPAR_CREW_LANES ? "__syncwarp(kp_lanes_mask());" : "__syncthreads();");
}

static void share(kpar_gpu_emitter *gpu, const char *each, const char *variable) {
  if (gpu->crew.kind == KPAR_CREW_ITEMS)
    kpar_say(&gpu->out, "%s%s = kp_share_from<KP_THREADS>(%s, %s);", each, variable, gpu->crew.leader, variable);
  else
    kpar_say(&gpu->out, "%s%s = kp_%s_share(%s);", each, variable, crew_name(gpu), variable);
}

static void share_tally(kpar_gpu_emitter *gpu, const kpar_tally *tally) {
  share(gpu, kpar_each_of(&gpu->out, tally), kpar_part_of(&gpu->out, tally));
}

void kpar_gpu_share_changes(kpar_gpu_emitter *gpu, const kpar_step *step) {
  kpar_emitter *out = &gpu->out;
  for (int p = 0; p < out->plan->place_count; p++) {
    const kpar_symbol *place = out->plan->places[p];
    if (place->id > step->id || !kpar_places_have(&step->effects.writes, p)) continue;
    if (place->kind == KPAR_SYMBOL_VARIABLE) share(gpu, "", place->name->text);
    if (place->kind == KPAR_SYMBOL_PARTIAL && place->tally->scans) share_tally(gpu, place->tally);
    if (place->kind == KPAR_SYMBOL_PRIVATE)
      share(gpu, place->rank ? kpar_spell(out, "kp_unroll KP_EACH(%" PRId64 ") ", place->fixed[0]) : "",
            kpar_spell(out, "kp_private_%s%s", place->tag, place->rank ? "[kp_each]" : ""));
  }
}

void kpar_gpu_join_partials(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_settle(out, loop);
  for (const kpar_tally *tally = loop->tallies; tally && gpu->crew.kind != KPAR_CREW_ONE; tally = tally->next) {
    if (tally->scans || kpar_gpu_is_in_workspace(tally)) continue;
    const char *part = kpar_part_of(out, tally);
    kpar_say(out, "%s%s = kp_%s_join<kp_join%d>(%s%s);", kpar_each_of(out, tally), part, crew_name(gpu), tally->id,
             part, gpu->crew.kind == KPAR_CREW_LANES ? "" : kpar_spell(out, ", kp_start%d()", tally->id));
  }
}

static void emit_by_leader(kpar_gpu_emitter *gpu, const kpar_step *step) {
  kpar_crew crew = gpu->crew;
  const kpar_open_name *scope = kpar_scope_open(&gpu->out, kpar_spell(&gpu->out, "if (%s)", kpar_gpu_leads(gpu)));
  gpu->crew = (kpar_crew){.kind = KPAR_CREW_ONE};
  kpar_emit_step(&gpu->out, step);
  gpu->crew = crew;
  kpar_scope_close(&gpu->out, scope);
  kpar_gpu_share_changes(gpu, step);
  kpar_emit_settle(&gpu->out, step);
  for (const kpar_tally *tally = step->tallies; tally; tally = tally->next) share_tally(gpu, tally);
}

static void enter_thread(kpar_emitter *out, const kpar_step *loop) {
  kpar_emit_thread(out, loop, "kp_rank");
  for (const kpar_symbol *each = out->plan->storage; each; each = each->next)
    if (each->kind == KPAR_SYMBOL_PRIVATE && kpar_effects_touch(&loop->effects, each->place))
      kpar_emit_symbol(out, each, "auto &", kpar_spell(out, "kp_private_%s", each->tag));
}

void kpar_gpu_emit_iteration(kpar_gpu_emitter *gpu, const kpar_step *loop, kpar_crew crew, bool is_final) {
  kpar_emitter *out = &gpu->out;
  kpar_crew outside = gpu->crew;
  gpu->crew = crew;
  const kpar_open_name *scope = kpar_scope_open(out, "");
  if (loop->starts_thread && loop->effects.traits & KPAR_TRAIT_RANK) enter_thread(out, loop);
  kpar_emit_iteration(out, loop, is_final);
  kpar_scope_close(out, scope);
  // A copy that nothing waited for must not land in the next team's scratch.
  if (out->plan->uses_phases && kpar_starts_team(out->plan, loop)) kpar_say(out, "kp_commit();\nkp_wait(0);");
  if (loop->barrier_after_body) kpar_gpu_emit_barrier(gpu);
  gpu->crew = outside;
}

static void emit_seq_head(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_crew crew = gpu->crew;
  if (crew.kind == KPAR_CREW_ITEMS) gpu->crew.kind = KPAR_CREW_ONE; // the bounds are sizes, and idle crews go round too
  kpar_emit_bounds(&gpu->out, loop);
  gpu->crew = crew;
  kpar_say(&gpu->out, "%s {", kpar_seq_head(&gpu->out, loop));
}

static void emit_while_head(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_emitter *out = &gpu->out;
  kpar_say(out, "for (;;) {");
  kpar_emit_value(out, "const bool", kpar_spell(out, "kp_again%d", loop->id), loop->code);
  kpar_say(out, "if (!kp_again%d%s) break;", loop->id,
           out->plan->assertions ? kpar_spell(out, " || kp_%s_share(kp_has_failed())", crew_name(gpu)) : "");
}

static void emit_loop_together(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  if (loop->kind == KPAR_STEP_SEQ) emit_seq_head(gpu, loop);
  if (loop->kind == KPAR_STEP_WHILE) emit_while_head(gpu, loop);
  kpar_gpu_emit_iteration(gpu, loop, gpu->crew, true);
  if (loop->kind != KPAR_STEP_BLOCK) kpar_say(&gpu->out, "}");
  kpar_gpu_join_partials(gpu, loop);
}

// Crews that disagree share a block and its barriers, so each goes through both branches, idle in one.
static void emit_masked_when(kpar_gpu_emitter *gpu, const kpar_step *step) {
  kpar_emitter *out = &gpu->out;
  const char *active = gpu->crew.active, *taken = kpar_spell(out, "kp_when%d", step->id);
  kpar_emit_value(out, "const bool", taken, step->code);
  gpu->crew.active = taken;
  kpar_emit_block(out, "", step->body);
  gpu->crew.active = kpar_spell(out, "(%s && !%s)", active, taken);
  if (step->otherwise) kpar_emit_block(out, "", step->otherwise);
  gpu->crew.active = active;
}

static void emit_storage(kpar_emitter *out, const kpar_symbol *symbol) {
  if (symbol->kind == KPAR_SYMBOL_PRIVATE)
    kpar_say(out, "%s kp_private_%s%s;", kpar_type_name(symbol->type), symbol->tag,
             symbol->rank ? kpar_spell(out, "[%" PRId64 "]", symbol->fixed[0]) : "");
  else
    kpar_say(out, "%sconst kp_data_%s = %s;", kpar_pointer_type(out, symbol), symbol->tag, kpar_address(out, symbol));
  kpar_emit_storage(out, symbol);
}

static void emit_together(kpar_gpu_emitter *gpu, const kpar_step *step) {
  bool repeats = step->kind == KPAR_STEP_SEQ || step->kind == KPAR_STEP_WHILE || step->kind == KPAR_STEP_BLOCK;
  if (step->kind == KPAR_STEP_BARRIER)
    kpar_gpu_emit_barrier(gpu);
  else if (repeats)
    emit_loop_together(gpu, step);
  else if (step->kind == KPAR_STEP_WHEN && gpu->crew.kind == KPAR_CREW_ITEMS)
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
  else if (gpu->crew.kind == KPAR_CREW_ONE || step->kind == KPAR_STEP_LET || step->kind == KPAR_STEP_VAR)
    kpar_emit_step(out, step);
  else if (step->is_cooperative)
    emit_together(gpu, step);
  else
    emit_by_leader(gpu, step);
  kpar_emit_count_terms(out, step);
}
