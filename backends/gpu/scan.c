// A launch's scan, in one pass. A block takes a tile at a time, of which each warp has a stretch, in rounds of one run
// for each lane. It finds the tile's terms, learns what came before the tile, and makes the final run.
#include "backends/gpu/emit.h"

static const kpar_gpu_group one = {.kind = KPAR_GPU_GROUP_ONE};

static const char *wide_type(kpar_emitter *out, const kpar_reduction *reduction) {
  return kpar_reduction_sums_f32(reduction) ? kpar_carry_type(reduction)
                                            : kpar_format(out, "kp_reduction%d", reduction->id);
}

// Each reducer's tree follows the one before. Returns the end of the last.
static const char *place_trees(kpar_emitter *out) {
  const char *end = "kp_signals + KP_NODES";
  KPAR_FOR_EACH_RESULT(reduction, out->plan) {
    kpar_emit_line(out, "kp_signal *const kp_tree%d = %s;", reduction->id, end);
    end = kpar_format(out, "kp_tree%d + kp_tree_words<%s>(kp_leaves)", reduction->id, wide_type(out, reduction));
  }
  return end;
}

static void emit_runs(kpar_gpu_emitter *gpu, bool is_final) {
  kpar_emitter *out = &gpu->out;
  const kpar_open_name *scope = kpar_gpu_open_runs(gpu);
  KPAR_FOR_EACH_RESULT(reduction, out->plan) {
    int id = reduction->id;
    if (is_final)
      kpar_emit_line(out, "kp_reduction%d kp_part%d = kp_join%d(kp_before%d, kp_own%d[kp_u][kp_v]);", id, id, id, id,
                     id);
    else
      kpar_emit_identity(out, reduction, "kp_part");
  }
  kpar_emit_line(
      out,
      "if (const int kp_k = kp_u * KP_ROUND + kp_v * KP_LANES; kp_is_whole || (kp_k >= kp_skip && kp_k < kp_left)) {");
  kpar_emit_line(out, "const i64 kp_i0_0 = kp_first + (kp_has_runs ? kp_u * KP_ROUND + kp_v : kp_k);");
  kpar_gpu_emit_iteration(gpu, &out->plan->root, one, is_final);
  kpar_emit_line(out, "}");
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  if (!is_final) kpar_emit_line(out, "kp_own%d[kp_u][kp_v] = kp_part%d;", reduction->id, reduction->id);
  kpar_gpu_close_runs(gpu, scope, is_final);
}

// Turns the terms into prefixes within the warp's stretch, and finds what comes before that. A sum of f32 passes from
// warp to warp in f64.
static void scan_terms(kpar_emitter *out, const kpar_reduction *reduction) {
  int id = reduction->id;
  const char *wide = wide_type(out, reduction);
  kpar_emit_identity(out, reduction, "kp_before");
  kpar_emit_line(out, "kp_scan_runs<kp_join%d>(kp_own%d, kp_start%d(), kp_before%d, kp_has_runs || kp_to_end <= 0);",
                 id, id, id, id);
  const char *join =
      kpar_reduction_sums_f32(reduction) ? kpar_format(out, "kp_add<%s>", wide) : kpar_format(out, "kp_join%d", id);
  kpar_emit_line(out,
                 "kp_before%d = (kp_reduction%d)kp_scan_tiles<%s, %s>(kp_tree%d, kp_tile, kp_tiles, kp_leaves, "
                 "kp_before%d, kp_start%d(), "
                 "&kp_parts->kp_part%d);",
                 id, id, join, wide, id, id, id, id);
}

// Tiles start a little before the range, so that runs are aligned. In a stretch that has no runs, neighbouring lanes
// take neighbouring indices.
static void emit_tile(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const char *narrow = "KP_LANES, kp_skip - kp_u * KP_ROUND, kp_left - kp_u * KP_ROUND";
  kpar_emit_line(out, "const i64 kp_tile = kp_draw_ticket(kp_signals, kp_leaves);");
  kpar_emit_line(out, "const i64 kp_from = (kp_tile * (KP_THREADS / KP_LANES) + kp_rank) * KP_STRETCH - kp_phase;");
  kpar_emit_line(out, "const i64 kp_to_end = kp_indices - kp_from;");
  kpar_emit_line(out,
                 "const bool kp_is_whole = kp_from >= 0 && kp_to_end >= KP_STRETCH, kp_is_wide = kp_is_whole && %s;",
                 kpar_gpu_are_aligned(gpu, "kp_lo + kp_from"));
  kpar_emit_line(out, "const bool kp_has_runs = %s;", kpar_gpu_fixes_order(out->plan) ? "kp_is_whole" : "kp_is_wide");
  kpar_emit_line(out, "const int kp_place = kp_lane * (kp_has_runs ? KP_RUN : 1);");
  kpar_emit_line(out, "const i64 kp_first = (i64)((u64)kp_lo + kp_from + kp_place);");
  kpar_emit_line(out, "const int kp_skip = (int)-kp_min(kp_from, 0) - kp_place;");
  kpar_emit_line(out, "const int kp_left = (int)kp_min(kp_to_end, KP_STRETCH) - kp_place;");
  kpar_gpu_move_streams(gpu, false, narrow);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  kpar_emit_line(out, "kp_reduction%d kp_own%d[KP_ROUNDS][KP_RUN];", reduction->id, reduction->id);
  emit_runs(gpu, false);
  KPAR_FOR_EACH_RESULT(reduction, out->plan) scan_terms(out, reduction);
  kpar_emit_line(out, "if (kp_tiles > kp_leaves) kp_leave_trees(kp_signals);");
  emit_runs(gpu, true);
  kpar_gpu_move_streams(gpu, true, narrow);
}

// The totals are stored last, since the body may read the view that they go into.
void kpar_gpu_emit_scan(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  kpar_reductions_open(out, &out->plan->root);
  kpar_emit_line(out, "#define KP_ROUND (KP_LANES * KP_RUN)\n#define KP_STRETCH (KP_ROUNDS * KP_ROUND)");
  kpar_emit_line(out, "const i64 kp_lo = KP_SLOT(%d).kp_i64, kp_leaves = KP_SLOT(%d).kp_i64, kp_indices = %s;",
                 KPAR_SLOT_LO, KPAR_SLOT_TILE, kpar_gpu_slot(out, KPAR_GPU_SLOT_COUNT, "i64"));
  kpar_gpu_declare_phase(gpu);
  kpar_emit_line(out, "const i64 kp_tiles = kp_indices ? ((u64)kp_indices + kp_phase - 1) / (KP_THREADS * KP_ROUNDS * "
                      "KP_RUN) + 1 : 1;");
  const char *end = place_trees(out);
  kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out, "for (i64 kp_turn = kp_block_index(); kp_turn < kp_tiles; kp_turn += kp_block_count()) {");
  emit_tile(gpu);
  kpar_emit_line(out, "}");
  kpar_emit_line(
      out, "if (kp_is_last_block(kp_signals + KP_FINISHED, kp_block_count())) {\nkp_clear_signals(kp_signals, %s);",
      end);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  kpar_gpu_store_result(out, reduction, kpar_format(out, "kp_parts->kp_part%d", reduction->id));
  kpar_emit_line(out, "}");
}
