// A launch's reducers. Each block leaves a part in the workspace, and a second kernel joins the parts in a fixed order.
// Large arrays would take gigabytes of local memory, so each work item's lies in the workspace too, after the parts.
// The carries of such sums of f32 come last.
#include "backends/gpu/emit.h"

#define FOR_EACH_RESULT(reduction, out)                                                                                \
  for (const kpar_reduction *(reduction) = (out)->plan->root.reductions; reduction; (reduction) = (reduction)->next)

// `earlier` counts the f64 that each work item carries for other sums.
static void place_carry(kpar_emitter *out, const kpar_reduction *reduction, int earlier) {
  int id = reduction->id;
  kpar_emit_line(out, "const size_t kp_after%d = (size_t)(kp_parts + kp_part_count + kp_block_count() * KP_THREADS);",
                 id);
  kpar_emit_line(
      out,
      "const kp_auto kp_carry%d = (%s *)((f64 *)((kp_after%d + 7) / 8 * 8) + kp_block_count() * KP_THREADS * %d) + "
      "(kp_block_index() * KP_THREADS + kp_thread) * %d;",
      id, kpar_carry_type(reduction), id, earlier, (int)reduction->length);
  kpar_emit_line(out, "int kp_terms%d = 0;\n%s%s = -0.0;", id, kpar_each_of(out, reduction),
                 kpar_carry_of(out, reduction));
}

void kpar_gpu_open_results(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  int carried = 0;
  FOR_EACH_RESULT(reduction, out) {
    int id = reduction->id;
    if (!kpar_gpu_is_in_workspace(reduction)) {
      kpar_emit_partial(out, reduction);
      continue;
    }
    kpar_emit_line(out, "kp_results *const kp_items%d = kp_parts + kp_part_count + kp_block_index() * KP_THREADS;", id);
    kpar_emit_line(out, "kp_reduction%d *const kp_part%d = kp_items%d[kp_thread].kp_part%d;", id, id, id, id);
    kpar_emit_line(out, "%s%s = kp_start%d();", kpar_each_of(out, reduction), kpar_part_of(out, reduction), id);
    if (!kpar_reduction_sums_f32(reduction)) continue;
    place_carry(out, reduction, carried);
    carried += (int)kpar_carry_length(reduction);
  }
}

// The block's work items share out an array's elements, and each joins its own over `count` results.
static void join_arrays(kpar_emitter *out, const kpar_reduction *reduction, const char *from, const char *count,
                        int threads, const char *to) {
  int id = reduction->id;
  const char *next = kpar_format(out, "%s[kp_each].kp_part%d[kp_e]", from, id);
  kpar_emit_line(out, "for (int kp_e = kp_thread; kp_e < %d; kp_e += %d) {", (int)reduction->length, threads);
  if (kpar_reduction_sums_f32(reduction))
    kpar_emit_line(out, "%s kp_all = 0;\nKP_EACH(%s) kp_all += %s;", kpar_carry_type(reduction), count, next);
  else
    kpar_emit_line(out, "kp_reduction%d kp_all = kp_start%d();\nKP_EACH(%s) kp_all = kp_join%d(kp_all, %s);", id, id,
                   count, id, next);
  kpar_emit_line(out, "%s[kp_e] = kp_all;\n}", to);
}

void kpar_gpu_close_results(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  kpar_gpu_join_partials(gpu, &out->plan->root);
  FOR_EACH_RESULT(reduction, out) {
    const char *part = kpar_part_of(out, reduction);
    if (!kpar_gpu_is_in_workspace(reduction)) {
      kpar_emit_line(out, "if (kp_thread == 0) %skp_parts[kp_block_index()].%s = %s;", kpar_each_of(out, reduction),
                     part, part);
      continue;
    }
    kpar_emit_line(out, "%s", gpu->target->block_barrier);
    join_arrays(out, reduction, kpar_format(out, "kp_items%d", reduction->id), "KP_THREADS",
                kpar_gpu_threads(out->plan), kpar_format(out, "kp_parts[kp_block_index()].kp_part%d", reduction->id));
  }
}

static void reduce_parts(kpar_emitter *out, int id) {
  kpar_emit_line(out, "for (int kp_k = kp_thread; kp_k < kp_part_count; kp_k += %d) {", KPAR_GPU_BLOCK);
  kpar_emit_line(out, "kp_part%d = kp_join%d(kp_part%d, kp_parts[kp_k].kp_part%d);\n}", id, id, id, id);
  kpar_emit_line(out, "kp_part%d = kp_team_join<kp_join%d, %d>(kp_part%d, kp_start%d());", id, id, KPAR_GPU_BLOCK, id,
                 id);
}

// Each part becomes the join of those before it. A work item takes a run of them, so that the block scans only once.
static void scan_parts(kpar_emitter *out, int id) {
  const char *each = "for (int kp_k = kp_first; kp_k < kp_end; kp_k++)";
  kpar_emit_line(out, "{\nconst int kp_run = (kp_part_count - 1) / KP_THREADS + 1, kp_first = kp_thread * kp_run;");
  kpar_emit_line(out,
                 "const int kp_end = kp_min(kp_first + kp_run, kp_part_count);\nkp_reduction%d kp_own = kp_start%d();",
                 id, id);
  kpar_emit_line(out, "%s kp_own = kp_join%d(kp_own, kp_parts[kp_k].kp_part%d);", each, id, id);
  kpar_emit_line(out, "kp_own = kp_team_scan<kp_join%d>(kp_own, kp_start%d(), kp_part%d);", id, id, id);
  kpar_emit_line(out, "%s {\nconst kp_reduction%d kp_next = kp_parts[kp_k].kp_part%d;", each, id, id);
  kpar_emit_line(out, "kp_parts[kp_k].kp_part%d = kp_own;\nkp_own = kp_join%d(kp_own, kp_next);\n}\n}", id, id);
}

static const char *result_at(kpar_emitter *out, const kpar_reduction *reduction, int field, int result) {
  return kpar_format(out, "((%s *)%s)", kpar_type_in_c(reduction->fields[field].type),
                     kpar_gpu_slot(out, KPAR_GPU_SLOT_RESULTS + result + field, "pointer"));
}

void kpar_gpu_emit_finish(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  int result = 0;
  FOR_EACH_RESULT(reduction, out) {
    if (reduction->length) {
      join_arrays(out, reduction, "kp_parts", "kp_part_count", KPAR_GPU_BLOCK, result_at(out, reduction, 0, result));
    } else {
      kpar_emit_identity(out, reduction, "kp_part");
      (reduction->scans ? scan_parts : reduce_parts)(out, reduction->id);
      for (int f = 0; f < reduction->field_count; f++)
        kpar_emit_line(out, "if (kp_thread == 0) *%s = kp_part%d%s;", result_at(out, reduction, f, result),
                       reduction->id, kpar_member(out, reduction, f));
    }
    result += reduction->field_count;
  }
}
