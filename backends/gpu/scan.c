// A launch's scan, in one pass. A block takes a tile at a time, of which each warp has a stretch, in rounds of one
// iteration for each lane. It finds the tile's terms, learns what came before the tile, and makes the final run.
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
    end = kpar_format(out, "kp_tree%d + kp_tree_words<%s>(kp_tiles)", reduction->id, wide_type(out, reduction));
  }
  return end;
}

static void open_rounds(kpar_emitter *out, int rounds) {
  kpar_emit_line(out, "kp_unroll for (int kp_u = 0; kp_u < %d; kp_u++) {", rounds);
}

static void emit_run(kpar_gpu_emitter *gpu, bool is_final) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_line(out, "if (kp_u * KP_LANES < kp_left) {");
  kpar_emit_line(out, "const i64 kp_i0_0 = KP_SLOT(%d).kp_i64 + kp_first + kp_u * KP_LANES;", KPAR_SLOT_LO);
  KPAR_FOR_EACH_RESULT(reduction, out->plan) {
    int id = reduction->id;
    if (is_final)
      kpar_emit_line(out, "kp_reduction%d kp_part%d = kp_join%d(kp_before%d, kp_own%d[kp_u]);", id, id, id, id, id);
    else
      kpar_emit_identity(out, reduction, "kp_part");
  }
  kpar_gpu_emit_iteration(gpu, &out->plan->root, one, is_final);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  if (!is_final) kpar_emit_line(out, "kp_own%d[kp_u] = kp_part%d;", reduction->id, reduction->id);
  kpar_emit_line(out, "}");
}

// Turns the terms into prefixes within the warp's stretch, and finds what comes before that. A sum of f32 passes from
// warp to warp in f64.
static void scan_terms(kpar_emitter *out, const kpar_reduction *reduction, int rounds) {
  int id = reduction->id;
  const char *wide = wide_type(out, reduction);
  kpar_emit_identity(out, reduction, "kp_before");
  open_rounds(out, rounds);
  kpar_emit_line(out, "kp_own%d[kp_u] = kp_lanes_scan<kp_join%d>(kp_own%d[kp_u], kp_start%d(), kp_before%d);\n}", id,
                 id, id, id, id);
  const char *join =
      kpar_reduction_sums_f32(reduction) ? kpar_format(out, "kp_add<%s>", wide) : kpar_format(out, "kp_join%d", id);
  kpar_emit_line(
      out,
      "kp_before%d = (kp_reduction%d)kp_scan_tiles<%s, %s>(kp_tree%d, kp_tile, kp_tiles, kp_before%d, kp_start%d(), "
      "&kp_parts->kp_part%d);",
      id, id, join, wide, id, id, id, id);
}

static void emit_tile(kpar_gpu_emitter *gpu, int rounds) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_line(out, "const i64 kp_tile = kp_draw_ticket(kp_signals);");
  kpar_emit_line(out, "const i64 kp_first = (kp_tile * KP_THREADS + kp_rank * KP_LANES) * %d + kp_lane;", rounds);
  kpar_emit_line(out, "const int kp_left = (int)kp_min(%s - kp_first, %d * KP_LANES);",
                 kpar_gpu_slot(out, KPAR_GPU_SLOT_COUNT, "i64"), rounds);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  kpar_emit_line(out, "kp_reduction%d kp_own%d[%d];", reduction->id, reduction->id, rounds);
  open_rounds(out, rounds);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  kpar_emit_line(out, "kp_own%d[kp_u] = kp_start%d();", reduction->id, reduction->id);
  emit_run(gpu, false);
  kpar_emit_line(out, "}");
  KPAR_FOR_EACH_RESULT(reduction, out->plan) scan_terms(out, reduction, rounds);
  open_rounds(out, rounds);
  emit_run(gpu, true);
  kpar_emit_line(out, "}");
}

// The totals are stored last, since the body may read the view that they go into.
void kpar_gpu_emit_scan(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_line(out, "const i64 kp_tiles = KP_SLOT(%d).kp_i64;", KPAR_SLOT_TILE);
  const char *end = place_trees(out);
  kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out, "for (i64 kp_turn = kp_block_index(); kp_turn < kp_tiles; kp_turn += kp_block_count()) {");
  emit_tile(gpu, kpar_gpu_layout_of(out->plan).rounds);
  kpar_emit_line(out, "}");
  kpar_gpu_open_finish(out);
  kpar_emit_line(out, "kp_clear_signals(kp_signals, %s);", end);
  KPAR_FOR_EACH_RESULT(reduction, out->plan)
  kpar_gpu_store_result(out, reduction, kpar_format(out, "kp_parts->kp_part%d", reduction->id));
  kpar_emit_line(out, "}");
}
