// A launch's reducers. Each block leaves a part in the workspace, and the last to finish joins them in a fixed order.
// Large arrays that have no bins would take gigabytes of local memory, so each work item's lies in the workspace too,
// after the parts. The carries of such sums of f32 come last.
#include "backends/gpu/emit.h"

// `earlier` counts the f64 that each work item carries for other sums.
static void place_carry(kpar_emitter *out, const kpar_reduction *reduction, int earlier) {
  int id = reduction->id;
  kpar_emit_line(
      out, "const size_t kp_after%d = (size_t)(kp_parts + kp_block_count() + kp_block_count() * KP_THREADS);", id);
  kpar_emit_line(
      out,
      "const kp_auto kp_carry%d = (%s *)((f64 *)((kp_after%d + 7) / 8 * 8) + kp_block_count() * KP_THREADS * %d) + "
      "(kp_block_index() * KP_THREADS + kp_thread) * %d;",
      id, kpar_carry_type(reduction), id, earlier, (int)reduction->length);
  kpar_emit_line(out, "int kp_terms%d = 0;\n%s%s = -0.0;", id, kpar_each_of(out, reduction),
                 kpar_carry_of(out, reduction));
}

static const kpar_step *without_bins(kpar_gpu_emitter *gpu) {
  kpar_step *loop = kpar_emitter_alloc(&gpu->out, sizeof *loop);
  if (!loop) return &gpu->out.plan->root;
  kpar_reduction **end = &loop->reductions;
  KPAR_FOR_EACH_RESULT(reduction, gpu->out.plan) {
    if (kpar_gpu_bins_of(&gpu->layout, reduction) || !(*end = kpar_emitter_alloc(&gpu->out, sizeof **end))) continue;
    **end = *reduction;
    end = &(*end)->next;
    *end = NULL;
  }
  return loop;
}

const kpar_step *kpar_gpu_open_results(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_step *unbinned = without_bins(gpu);
  int carried = 0;
  for (const kpar_reduction *reduction = unbinned->reductions; reduction; reduction = reduction->next) {
    int id = reduction->id;
    if (!kpar_gpu_is_in_workspace(reduction)) {
      kpar_emit_partial(out, reduction);
      continue;
    }
    kpar_emit_line(out, "kp_results *const kp_items%d = kp_parts + kp_block_count() + kp_block_index() * KP_THREADS;",
                   id);
    kpar_emit_line(out, "kp_reduction%d *const kp_part%d = kp_items%d[kp_thread].kp_part%d;", id, id, id, id);
    kpar_emit_line(out, "%s%s = kp_start%d();", kpar_each_of(out, reduction), kpar_part_of(out, reduction), id);
    if (!kpar_reduction_sums_f32(reduction)) continue;
    place_carry(out, reduction, carried);
    carried += (int)kpar_carry_length(reduction);
  }
  return unbinned;
}

// The block's work items share out an array's elements, and each joins its own over `count` results, `step` apart.
static void join_arrays(kpar_emitter *out, const kpar_reduction *reduction, const char *from, const char *count,
                        int step, const char *to) {
  int id = reduction->id;
  const char *next = kpar_format(out, "%s[%d * kp_each].kp_part%d[kp_e]", from, step, id);
  kpar_emit_line(out, "for (int kp_e = kp_thread; kp_e < %d; kp_e += KP_THREADS) {", (int)reduction->length);
  if (kpar_reduction_sums_f32(reduction))
    kpar_emit_line(out, "%s kp_all = 0;\nKP_EACH(%s) kp_all += %s;", kpar_carry_type(reduction), count, next);
  else
    kpar_emit_line(out, "kp_reduction%d kp_all = kp_start%d();\nKP_EACH(%s) kp_all = kp_join%d(kp_all, %s);", id, id,
                   count, id, next);
  kpar_emit_line(out, "%s[kp_e] = kp_all;\n}", to);
}

static void leave_parts(kpar_gpu_emitter *gpu, const kpar_step *unbinned) {
  kpar_emitter *out = &gpu->out;
  kpar_gpu_join_partials(gpu, unbinned);
  for (const kpar_reduction *reduction = unbinned->reductions; reduction; reduction = reduction->next) {
    const char *part = kpar_part_of(out, reduction);
    if (!kpar_gpu_is_in_workspace(reduction)) {
      kpar_emit_line(out, "if (kp_thread == 0) %skp_parts[kp_block_index()].%s = %s;", kpar_each_of(out, reduction),
                     part, part);
      continue;
    }
    kpar_emit_line(out, "%s", gpu->target->block_barrier);
    join_arrays(out, reduction, kpar_format(out, "kp_items%d", reduction->id), "KP_THREADS", 1,
                kpar_format(out, "kp_parts[kp_block_index()].kp_part%d", reduction->id));
  }
}

static void reduce_parts(kpar_emitter *out, int id) {
  kpar_emit_line(out, "for (int kp_k = kp_thread; kp_k < (int)kp_block_count(); kp_k += KP_THREADS) {");
  kpar_emit_line(out, "kp_all%d = kp_join%d(kp_all%d, kp_parts[kp_k].kp_part%d);\n}", id, id, id, id);
  kpar_emit_line(out, "kp_all%d = kp_team_join<kp_join%d>(kp_all%d, kp_start%d());", id, id, id, id);
}

static const char *result_at(kpar_emitter *out, const kpar_reduction *reduction, int field) {
  int result = field;
  for (const kpar_reduction *earlier = out->plan->root.reductions; earlier != reduction; earlier = earlier->next)
    result += earlier->field_count;
  return kpar_format(out, "((%s *)%s)", kpar_type_in_c(reduction->fields[field].type),
                     kpar_gpu_slot(out, KPAR_GPU_SLOT_RESULTS + result, "pointer"));
}

void kpar_gpu_store_result(kpar_emitter *out, const kpar_reduction *reduction, const char *value) {
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "if (kp_thread == 0) *%s = %s%s;", result_at(out, reduction, f), value,
                   kpar_member(out, reduction, f));
}

// One block would be long in joining all the arrays. So the last of each squad joins the squad's into its first part.
static void join_squads(kpar_emitter *out) {
  kpar_emit_line(out,
                 "const int kp_squad = (int)kp_block_index() / %d, kp_squads = ((int)kp_block_count() - 1) / %d + 1;",
                 KPAR_GPU_SQUAD, KPAR_GPU_SQUAD);
  kpar_emit_line(out, "const int kp_members = kp_min(%d, (int)kp_block_count() - kp_squad * %d);", KPAR_GPU_SQUAD,
                 KPAR_GPU_SQUAD);
  kpar_emit_line(out, "if (!kp_is_last_block(kp_signals + KP_NODES + kp_squad, kp_members)) return;");
  kpar_emit_line(out, "kp_results *const kp_squads_parts = kp_parts + kp_squad * %d;", KPAR_GPU_SQUAD);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  if (reduction->length)
    join_arrays(out, reduction, "kp_squads_parts", "kp_members", 1,
                kpar_format(out, "kp_squads_parts->kp_part%d", reduction->id));
}

void kpar_gpu_close_results(kpar_gpu_emitter *gpu, const kpar_step *unbinned) {
  kpar_emitter *out = &gpu->out;
  if (!out->plan->root.reductions) return;
  bool has_arrays = false;
  KPAR_FOR_EACH_RESULT(reduction, out->plan) has_arrays |= reduction->length != 0;
  leave_parts(gpu, unbinned);
  if (has_arrays) join_squads(out);
  kpar_emit_line(out, "if (kp_is_last_block(kp_signals + KP_FINISHED, %s)) {",
                 has_arrays ? "kp_squads" : "kp_block_count()");
  KPAR_FOR_EACH_RESULT(reduction, out->plan) {
    if (reduction->length) {
      join_arrays(out, reduction, "kp_parts", "kp_squads", KPAR_GPU_SQUAD, result_at(out, reduction, 0));
      continue;
    }
    kpar_emit_identity(out, reduction, "kp_all");
    reduce_parts(out, reduction->id);
    kpar_gpu_store_result(out, reduction, kpar_format(out, "kp_all%d", reduction->id));
  }
  kpar_emit_line(out, "}");
}
