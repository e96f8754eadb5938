// The loops of a launch over a range or an mdrange.
#include "backends/gpu/emit.h"

static const char *dimension_slot(kpar_emitter *out, int d, int slot) {
  return kpar_format(out, "KP_SLOT(%d).kp_i64", d * KPAR_DIMENSION_SLOTS + slot);
}

// All of a block come here together. Those for which `condition` holds declare `indices`, and run an iteration.
static void emit_cell(kpar_gpu_emitter *gpu, const char *condition, const char *indices) {
  kpar_emitter *out = &gpu->out;
  kpar_gpu_declare_terms(gpu);
  kpar_emit_line(out, "%s{\n%s", condition ? kpar_format(out, "if (%s) ", condition) : "", indices);
  kpar_gpu_emit_iteration(gpu, &out->plan->root, (kpar_gpu_group){.kind = KPAR_GPU_GROUP_ONE}, true);
  kpar_emit_line(out, "}");
  kpar_gpu_add_terms(gpu);
}

void kpar_gpu_define_tiles(kpar_gpu_emitter *gpu) {
  kpar_emit_line(&gpu->out, "%s#define KP_ROUNDS %d\n#define KP_RUN %d",
                 kpar_gpu_is_fused(gpu) ? "#undef KP_ROUNDS\n#undef KP_RUN\n" : "", gpu->layout.rounds,
                 gpu->layout.run);
}

// Where a stream is not aligned at the start of a tile, neighbouring work items take neighbouring indices, unless the
// order is fixed.
static void declare_width(kpar_gpu_emitter *gpu, const char *start) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_line(out, "const bool kp_is_wide = %s;", kpar_gpu_are_aligned(gpu, start));
  kpar_emit_line(out, "const bool kp_has_runs = %s;", kpar_gpu_fixes_order(out->plan) ? "true" : "kp_is_wide");
}

static void emit_tile(kpar_gpu_emitter *gpu, const char *start) {
  kpar_emit_line(&gpu->out, "const i64 kp_first = %s + kp_thread * (kp_has_runs ? KP_RUN : 1);", start);
  const char *narrow = "KP_THREADS, 0, KP_ROUND";
  kpar_gpu_move_streams(gpu, false, narrow);
  const kpar_open_name *scope = kpar_gpu_open_runs(gpu);
  emit_cell(gpu, NULL, "const i64 kp_i0_0 = kp_first + kp_u * KP_ROUND + kp_v * (kp_has_runs ? 1 : KP_THREADS);");
  kpar_gpu_close_runs(gpu, scope, true);
  kpar_gpu_move_streams(gpu, true, narrow);
}

// Whole tiles, after a short head. Fused launches may share out a tile differently, so barriers part them.
static void emit_tiles(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const char *start = "kp_lo + kp_head + kp_k";
  if (!kpar_gpu_is_fused(gpu)) kpar_gpu_declare_phase(gpu);
  kpar_emit_line(out, "const i64 kp_head = kp_min(-kp_phase & 31, kp_indices);");
  kpar_emit_line(out, "const i64 kp_tiled = (kp_indices - kp_head) & -(KP_ROUNDS * KP_ROUND);");
  if (!kpar_gpu_is_fused(gpu)) declare_width(gpu, "kp_lo + kp_head");
  kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out, "for (i64 kp_k = kp_block_index() * KP_ROUNDS * KP_ROUND; kp_k < kp_tiled; "
                      "kp_k += kp_block_count() * KP_ROUNDS * KP_ROUND) {");
  if (kpar_gpu_is_fused(gpu))
    kpar_gpu_call_members(gpu, "kp_tile", start, gpu->target->block_barrier);
  else
    emit_tile(gpu, start);
  kpar_emit_line(out, "}");
}

// A fused launch gives the kernel's loops a function for a tile, one for a single index, and its phase.
static void offer_range(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  kpar_gpu_declare_phase(gpu);
  kpar_emit_line(out, "const auto kp_tile = [&](i64 kp_start) {");
  if (gpu->tiles_in_fused) {
    declare_width(gpu, "kp_start");
    kpar_gpu_emit_unroll(out, 1);
    kpar_emit_line(out, "for (int kp_k = 0; kp_k < %d * KP_ROUNDS * KP_ROUND; kp_k += KP_ROUNDS * KP_ROUND) {",
                   gpu->tiles_in_fused);
    emit_tile(gpu, "kp_start + kp_k");
    kpar_emit_line(out, "}");
  }
  kpar_emit_line(out, "};\nconst auto kp_one = [&](i64 kp_at) {");
  emit_cell(gpu, NULL, "const i64 kp_i0_0 = kp_at;");
  kpar_emit_line(out, "};\nkp_next(kp_tile, kp_one, kp_phase);");
}

// What the tiles leave is spread over the grid, so that a short range takes one load's time. The head comes last, which
// keeps the rest aligned.
void kpar_gpu_emit_flat(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  bool has_tiles = kpar_gpu_items(&gpu->layout) > 1;
  const char *rest = has_tiles ? "kp_indices - kp_tiled" : "kp_indices";
  const char *index = has_tiles ? "const i64 kp_at = kp_head + kp_tiled + kp_k;\n"
                                  "const i64 kp_i0_0 = kp_lo + (kp_at < kp_indices ? kp_at : kp_at - kp_indices);"
                                : "const i64 kp_i0_0 = kp_lo + kp_k;";
  kpar_emit_line(out, "#define KP_ROUND (KP_THREADS * KP_RUN)\nconst i64 kp_lo = %s, kp_indices = %s;",
                 dimension_slot(out, 0, KPAR_SLOT_LO), kpar_gpu_slot(out, KPAR_GPU_SLOT_COUNT, "i64"));
  if (kpar_gpu_is_fused(gpu) && gpu->launch) {
    offer_range(gpu);
    return;
  }
  if (has_tiles) emit_tiles(gpu);
  kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out,
                 "for (i64 kp_k = kp_block_index() * KP_THREADS + kp_thread; kp_k%s < %s; "
                 "kp_k += kp_block_count() * KP_THREADS) {",
                 gpu->terms ? " - kp_thread" : "", rest);
  if (kpar_gpu_is_fused(gpu)) {
    kpar_emit_line(out, "%s", index);
    kpar_gpu_call_members(gpu, "kp_one", "kp_i0_0", NULL);
  } else {
    emit_cell(gpu, gpu->terms ? kpar_format(out, "kp_k < %s", rest) : NULL, index);
  }
  kpar_emit_line(out, "}");
}

// A work item's place in a sheet, and how far the next sheet is along each dimension.
static void place_in_sheet(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  const char *below = "0", *sheets = "0";
  for (int depth = plan->rank - 1; depth >= 0; depth--) {
    int d = kpar_plan_dimension(plan, depth);
    const char *tile = dimension_slot(out, d, KPAR_SLOT_TILE);
    kpar_emit_line(out, "const int kp_bits%d = (int)%s & 255, kp_piled%d = (int)%s >> 8 & 255;", d, tile, d, tile);
    kpar_emit_line(out, "const int kp_e%d = (kp_thread >> (%s)%s)%s, kp_ahead%d = kp_piled%d ? 1 << kp_bits%d : 0;", d,
                   below, depth ? kpar_format(out, " & ((1 << kp_bits%d) - 1)", d) : "",
                   depth == plan->rank - 1 ? kpar_format(out, " - ((int)%s >> 16)", tile) : "", d, d, d);
    below = kpar_format(out, "%s + kp_bits%d", below, d);
    sheets = kpar_format(out, "%s + kp_piled%d", sheets, d);
  }
  kpar_emit_line(out, "const int kp_sheets = 1 << (%s);", sheets);
}

// Finds the work item's first cell of the tile, and in how many sheets it has one.
static void enter_tile(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  kpar_emit_line(out, "i64 kp_rest = kp_block;\nint kp_cells = kp_sheets;");
  for (int depth = plan->rank - 1; depth >= 0; depth--) {
    int d = kpar_plan_dimension(plan, depth);
    const char *lo = dimension_slot(out, d, KPAR_SLOT_LO), *hi = dimension_slot(out, d, KPAR_SLOT_HI);
    const char *bits = kpar_format(out, "(kp_bits%d + kp_piled%d)", d, d);
    kpar_emit_line(out, "const i64 kp_at%d = (%s << %s) + kp_e%d, kp_left%d = %s - %s - kp_at%d;", d,
                   depth ? kpar_format(out, "kp_split(kp_rest, ((%s - %s - 1) >> %s) + 1)", hi, lo, bits) : "kp_rest",
                   bits, d, d, hi, lo, d);
    kpar_emit_line(out, "if (kp_left%d <= 0 || kp_at%d < 0) kp_cells = 0;", d, d);
    kpar_emit_line(out, "else if (kp_piled%d) kp_cells = (int)kp_min(kp_cells, ((kp_left%d - 1) >> kp_bits%d) + 1);", d,
                   d, d);
    kpar_emit_line(out, "const i64 kp_from%d = (i64)((u64)%s + kp_at%d);", d, lo, d);
  }
}

// The launch's index that every subscript in this dimension is, but for a constant; or -1.
static int index_along(const kpar_plan *plan, const kpar_symbol *view, int d) {
  int found = -1;
  for (const kpar_code *code = plan->codes; code; code = code->next)
    for (const kpar_access_record *access = code->accesses; access; access = access->next) {
      if (access->symbol != view) continue;
      if (!access->indices || !access->indices[d].depends) return -1;
      kpar_affine form = access->indices[d];
      int index = __builtin_ctz(form.depends);
      form.constant = 0;
      if (kpar_affine_index(&form) != plan->root.index[index] || (found >= 0 && found != index)) return -1;
      found = index;
    }
  return found;
}

// Gives the view a pointer that moves with the cell, and subscripts relative to that, whose differences the compiler
// folds. Returns the step to the next cell, after a comma.
static const char *follow_cell(kpar_emitter *out, const kpar_symbol *view) {
  const char *start = "", *step = "0", *offset = "0", *tag = view->tag;
  for (int d = 0; d < view->rank; d++) {
    int index = index_along(out->plan, view, d);
    const char *stride = kpar_stride_of(out, view, d);
    offset = kpar_format(out, "%s + ((kp_%d)%s) * %s", offset, d,
                         index < 0 ? "" : kpar_format(out, " - kp_i0_%d", index), stride);
    if (index < 0) continue;
    start = kpar_format(out, "%s + kp_from%d * %s", start, index, stride);
    step = kpar_format(out, "%s + (i64)kp_ahead%d * %s", step, index, stride);
  }
  if (!*start) return "";
  kpar_emit_line(out, "%skp_cell_%s = kp_data_%s%s;", kpar_pointer_type(out, view), tag, tag, start);
  kpar_emit_macro(out, view->name,
                  kpar_format(out, "#define %s(%s) kp_cell_%s[%s]", view->name->spelling,
                              kpar_subscript_parameters(out, view), tag, offset));
  return kpar_format(out, ", kp_cell_%s += %s", tag, step);
}

// A block takes a tile: a pile of sheets along one dimension, each with a cell for every work item. So from one cell to
// the next each address only takes a step. A tile's slot holds, a byte each, the exponents of the sheet's extent and of
// the pile's, and how far before the box the tiles start.
void kpar_gpu_emit_box(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  const char *indices = "", *steps = "";
  place_in_sheet(out);
  if (kpar_gpu_is_fused(gpu))
    kpar_emit_line(out, "const auto kp_tile = [&](i64 kp_block) {");
  else
    kpar_gpu_open_block_loop(out);
  const kpar_open_name *scope = out->names;
  enter_tile(out);
  for (const kpar_symbol *view = plan->arguments; view; view = view->next)
    if (view->kind == KPAR_SYMBOL_VIEW && plan->index_type == KPAR_I64 && !plan->has_opaque && gpu->layout.rounds > 1)
      steps = kpar_format(out, "%s%s", steps, follow_cell(out, view));
  kpar_gpu_emit_unroll(out, gpu->terms ? 1 : gpu->layout.rounds);
  kpar_emit_line(out, "for (int kp_k = 0; kp_k < %s; kp_k++%s) {", gpu->terms ? "kp_sheets" : "kp_cells", steps);
  for (int d = 0; d < plan->rank; d++)
    indices =
        kpar_format(out, "%s%sconst i64 kp_i0_%d = kp_from%d + kp_k * kp_ahead%d;", indices, d ? "\n" : "", d, d, d);
  emit_cell(gpu, gpu->terms ? "kp_k < kp_cells" : NULL, indices);
  kpar_emit_line(out, "}");
  kpar_scope_close(out, scope);
  if (kpar_gpu_is_fused(gpu)) kpar_emit_line(out, ";\nkp_next(kp_tile, 0, 0);");
}
