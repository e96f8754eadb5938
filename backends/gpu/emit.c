// A launch's one kernel: a loop that strides over the grid, so that any number of blocks will do.
#include "backends/gpu/emit.h"

static const kpar_gpu_group one = {.kind = KPAR_GPU_GROUP_ONE}, team = {.kind = KPAR_GPU_GROUP_TEAM};

static const char *count_slot(kpar_emitter *out) { return kpar_gpu_slot(out, KPAR_GPU_SLOT_COUNT, "i64"); }

static const char *dimension_slot(kpar_emitter *out, int d, int slot) {
  return kpar_format(out, "KP_SLOT(%d).kp_i64", d * KPAR_DIMENSION_SLOTS + slot);
}

static void declare_reporter(kpar_emitter *out) {
  kpar_emit_line(out, "const kp_reporter kp_report = {(unsigned long long *)%s, %s, %s};",
                 kpar_gpu_slot(out, KPAR_GPU_SLOT_RECORD, "pointer"), kpar_gpu_slot(out, KPAR_GPU_SLOT_KERNEL, "u64"),
                 kpar_gpu_slot(out, KPAR_GPU_SLOT_LAUNCH, "u64"));
  if (out->plan->helpers_assert) kpar_emit_line(out, "::kp_report = kp_report;");
}

static const kpar_open_name *open_kernel(kpar_emitter *out) {
  int threads = kpar_gpu_threads(out->plan);
  const kpar_gpu_target *target = kpar_gpu_target_of(out);
  const kpar_open_name *scope = kpar_scope_open(out, kpar_format(out, "\n%s %s(%d) kp_main(const kp_params kp_in)",
                                                                 target->kernel, target->launch_bounds, threads));
  kpar_emit_line(
      out,
      "const int kp_thread = kp_thread_index<%d>(), kp_rank = kp_thread / KP_LANES, kp_lane = kp_thread %% KP_LANES;",
      threads);
  if (out->plan->assertions) declare_reporter(out);
  if (out->plan->root.reductions)
    kpar_emit_line(
        out, "kp_results *const kp_parts = (kp_results *)%s;\nkp_signal *const kp_signals = (kp_signal *)%s;",
        kpar_gpu_slot(out, KPAR_GPU_SLOT_PARTS, "pointer"), kpar_gpu_slot(out, KPAR_GPU_SLOT_SIGNALS, "pointer"));
  return scope;
}

static void declare_memory(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  if (plan->storage || plan->raw)
    kpar_emit_line(out,
                   "char *const kp_scratch0 = (char *)kp_shared + KP_EXCHANGE_BYTES;\n"
                   "char *const kp_scratch1 = (char *)%s + kp_block_index() * %s;",
                   kpar_gpu_slot(out, KPAR_GPU_SLOT_SCRATCH, "pointer"),
                   kpar_gpu_slot(out, KPAR_GPU_SLOT_SCRATCH_BYTES, "i64"));
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->kind != KPAR_SYMBOL_VIEW) continue;
    // To a work item, what its team writes is an alias: restrict would let a load cross a barrier.
    bool is_alone = !view->overlaps && (!view->is_written || plan->policy < KPAR_POLICY_TEAM);
    kpar_emit_line(out, "%s%skp_data_%s = %s;", kpar_pointer_type(out, view), is_alone ? "restrict " : "", view->tag,
                   kpar_address(out, view));
  }
  kpar_emit_arguments(out);
}

static void emit_range(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  // Unrolling starts with a division, which pays only in a reduction: there a work item has many iterations.
  if (!out->plan->root.reductions) kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out,
                 "for (i64 kp_k = kp_block_index() * KP_THREADS + kp_thread; kp_k < %s; "
                 "kp_k += kp_block_count() * KP_THREADS) {",
                 count_slot(out));
  kpar_emit_line(out, "const i64 kp_i0_0 = %s + kp_k;", dimension_slot(out, 0, KPAR_SLOT_LO));
  kpar_gpu_emit_iteration(gpu, &out->plan->root, one, true);
  kpar_emit_line(out, "}");
}

static void open_block_loop(kpar_emitter *out) {
  kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out, "for (i64 kp_block = kp_block_index(); kp_block < %s; kp_block += kp_block_count()) {",
                 count_slot(out));
}

// A block takes a tile, whose extents are powers of two: a tile's slot holds the exponent.
static void emit_mdrange(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  const char *bits = "0", *inside = "true";
  open_block_loop(out);
  kpar_emit_line(out, "i64 kp_rest = kp_block;");
  for (int depth = plan->rank - 1; depth >= 0; depth--) {
    int d = kpar_plan_dimension(plan, depth);
    const char *lo = dimension_slot(out, d, KPAR_SLOT_LO), *hi = dimension_slot(out, d, KPAR_SLOT_HI);
    kpar_emit_line(out, "const int kp_bits%d = (int)%s, kp_below%d = %s;", d, dimension_slot(out, d, KPAR_SLOT_TILE), d,
                   bits);
    kpar_emit_line(out, "const i64 kp_from%d = %s + (%s << kp_bits%d), kp_left%d = %s - kp_from%d;", d, lo,
                   depth ? kpar_format(out, "kp_split(kp_rest, ((%s - %s - 1) >> kp_bits%d) + 1)", hi, lo, d)
                         : "kp_rest",
                   d, d, hi, d);
    bits = kpar_format(out, "kp_below%d + kp_bits%d", d, d);
  }
  kpar_emit_line(out, "for (int kp_e = kp_thread; kp_e < 1 << (%s); kp_e += KP_THREADS) {", bits);
  for (int d = 0; d < plan->rank; d++) {
    kpar_emit_line(out, "const int kp_e%d = kp_e >> kp_below%d & ((1 << kp_bits%d) - 1);", d, d, d);
    inside = kpar_format(out, "%s && kp_e%d < kp_left%d", inside, d, d);
  }
  kpar_emit_line(out, "if (%s) {", inside);
  for (int d = 0; d < plan->rank; d++) kpar_emit_line(out, "const i64 kp_i0_%d = kp_from%d + kp_e%d;", d, d, d);
  kpar_gpu_emit_iteration(gpu, &plan->root, one, true);
  kpar_emit_line(out, "}\n}\n}");
}

static void declare_group(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  kpar_emit_line(out, "i64 kp_rest = kp_block;");
  for (int d = 0, unit = 1; d < 3; unit *= plan->shape.size[d++]) {
    unsigned later = KPAR_GROUP_AXES & ~(2 * KPAR_GROUP_AXIS(d) - 1);
    if (plan->axes & KPAR_GROUP_AXIS(d))
      kpar_emit_line(out, "const i64 kp_group%d = %s;", d,
                     plan->axes & later
                         ? kpar_format(out, "kp_split(kp_rest, %s)", dimension_slot(out, d, KPAR_SLOT_HI))
                         : "kp_rest");
    if (plan->axes & KPAR_LOCAL_AXIS(d))
      kpar_emit_line(out, "const int kp_item%d = kp_thread / %d %% %d;", d, unit, plan->shape.size[d]);
  }
}

static void emit_teams(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  open_block_loop(out);
  if (out->plan->policy == KPAR_POLICY_GRID)
    declare_group(out);
  else
    kpar_emit_line(out, "const i64 kp_i0_0 = kp_block;");
  kpar_gpu_emit_iteration(gpu, &out->plan->root, team, true);
  kpar_emit_line(out, "}");
}

static void emit_loop(kpar_gpu_emitter *gpu) {
  kpar_policy_kind policy = gpu->out.plan->policy;
  kpar_gpu_open_results(gpu);
  (policy == KPAR_POLICY_RANGE ? emit_range : policy == KPAR_POLICY_MDRANGE ? emit_mdrange : emit_teams)(gpu);
  gpu->group = team;
  kpar_gpu_close_results(gpu);
}

static void emit_kernel(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  kpar_emit_line(out, "\nstruct kp_params {\nkp_slot kp_slots[%d];\n};",
                 plan->slot_count + KPAR_GPU_SLOT_RESULTS + plan->result_count);
  kpar_reductions_open(out, &plan->root);
  const kpar_open_name *scope = open_kernel(out);
  declare_memory(out);
  (plan->kind == KPAR_LAUNCH_SCAN ? kpar_gpu_emit_scan : emit_loop)(gpu);
  kpar_scope_close(out, scope);
}

kpar_gpu_layout kpar_gpu_layout_of(const kpar_plan *plan) {
  return (kpar_gpu_layout){kpar_gpu_batch(plan) > 1 ? 8 : 1};
}

void kpar_gpu_emit(const kpar_gpu_target *target, const kpar_plan *plan, kpar_text *source) {
  const kpar_dialect dialect = {.preludes = target->preludes,
                                .is_gpu = true,
                                .step = kpar_gpu_emit_step,
                                .evaluator = kpar_gpu_evaluator,
                                .print_node = kpar_gpu_print_node,
                                .print_token = kpar_gpu_print_token};
  kpar_gpu_emitter gpu = {.out = {.dialect = &dialect, .plan = plan, .text = source}, .target = target};
  kpar_emitter *out = &gpu.out;
  kpar_emit_line(out, "#define KP_THREADS %d\n#define KP_LANES %d\n#define KP_EXCHANGE_BYTES %d",
                 kpar_gpu_threads(plan), plan->kind == KPAR_LAUNCH_SCAN ? target->warp : plan->shape.vector_length,
                 KPAR_GPU_EXCHANGE_BYTES);
  kpar_emit_preamble(out);
  emit_kernel(&gpu);
  kpar_text_puts(source, "} // namespace kp_user\n");
  kpar_emit_end(out);
}
