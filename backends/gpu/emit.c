// A launch's one kernel: a loop that strides over the grid, so that any number of blocks will do.
#include "backends/gpu/emit.h"

static const kpar_gpu_group team = {.kind = KPAR_GPU_GROUP_TEAM};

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

// Left to itself, the compiler spills a scan's terms to fit more blocks. Those of a short scan of one number fit three,
// which hide each other's waits.
static const char *least_blocks(const kpar_plan *plan) {
  if (plan->kind != KPAR_LAUNCH_SCAN) return "";
  bool is_light = kpar_gpu_copies_of_body(plan) == KPAR_GPU_MAX_COPIES && plan->result_count == 1 &&
                  !kpar_type_is_complex(plan->root.reductions->fields[0].type) &&
                  !(plan->root.effects.traits & KPAR_TRAIT_INDIRECT);
  return is_light ? ", 3" : ", 1";
}

void kpar_gpu_emit_guard(kpar_gpu_emitter *gpu) {
  if (gpu->recorded->is_guarded)
    kpar_emit_line(&gpu->out, "if (((const u64 *)%s)[3]) return;",
                   kpar_gpu_slot(&gpu->out, KPAR_GPU_SLOT_RECORD, "pointer"));
}

// Replaces each cell's address by its value.
static void read_cells(kpar_emitter *out, kpar_kept_launch *kept) {
  kpar_launch launch;
  kpar_launch_recall(&launch, kept);
  for (const kpar_symbol *symbol = out->plan->arguments; symbol; symbol = symbol->next) {
    const kpar_view *cell = kpar_bound_cell(&launch.bindings, symbol);
    for (int word = cell ? kpar_type_slots(cell->type) : 0; word-- > 0;)
      kpar_emit_line(out, "KP_SLOT(%d).kp_u64 = ((const u%d *)KP_SLOT(%d).kp_pointer)[%d];", symbol->slot + word,
                     8 * (int)kpar_min(8, (int64_t)kpar_type_size(cell->type)), symbol->slot, word);
  }
}

static const kpar_open_name *open_kernel(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  int threads = kpar_gpu_threads(out->plan);
  const kpar_open_name *scope = kpar_scope_open(
      out,
      kpar_gpu_is_fused(gpu)
          ? "\ntemplate <class kp_loops> KP_INLINE void kp_member(kp_params kp_in, kp_loops kp_next)"
          : kpar_format(out, "\n%s %s(%d%s) kp_main(%skp_params kp_in)", gpu->target->kernel,
                        gpu->target->launch_bounds, threads, least_blocks(out->plan), gpu->launch ? "" : "const "));
  if (gpu->launch && !kpar_gpu_is_fused(gpu)) kpar_gpu_emit_guard(gpu);
  if (gpu->launch) read_cells(out, gpu->launch);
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

static void declare_memory(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  if (plan->storage || plan->raw)
    kpar_emit_line(out,
                   "char *const kp_scratch0 = (char *)kp_shared + KP_EXCHANGE_BYTES;\n"
                   "char *const kp_scratch1 = (char *)%s + kp_block_index() * %s;",
                   kpar_gpu_slot(out, KPAR_GPU_SLOT_SCRATCH, "pointer"),
                   kpar_gpu_slot(out, KPAR_GPU_SLOT_SCRATCH_BYTES, "i64"));
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->kind != KPAR_SYMBOL_VIEW) continue;
    // To a work item, what its team writes is an alias: restrict would let a load cross a barrier. So is what a
    // fused launch writes.
    bool is_alone =
        !view->overlaps && (!view->is_written || plan->policy < KPAR_POLICY_TEAM) && !kpar_gpu_is_fused(gpu);
    kpar_emit_line(out, "%s%skp_data_%s = %s;", kpar_pointer_type(out, view), is_alone ? "restrict " : "", view->tag,
                   kpar_address(out, view));
  }
  kpar_gpu_open_bins(gpu);
  kpar_emit_arguments(out);
}

void kpar_gpu_open_block_loop(kpar_emitter *out) {
  kpar_gpu_emit_unroll(out, 1);
  kpar_emit_line(out, "for (i64 kp_block = kp_block_index(); kp_block < %s; kp_block += kp_block_count()) {",
                 count_slot(out));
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
  kpar_gpu_open_block_loop(out);
  if (out->plan->policy == KPAR_POLICY_GRID)
    declare_group(out);
  else
    kpar_emit_line(out, "const i64 kp_i0_0 = kp_block;");
  kpar_gpu_emit_iteration(gpu, &out->plan->root, team, true);
  kpar_emit_line(out, "}");
}

static void emit_loop(kpar_gpu_emitter *gpu) {
  kpar_policy_kind policy = gpu->out.plan->policy;
  const kpar_step *unbinned = kpar_gpu_open_results(gpu);
  kpar_reductions_open(&gpu->out, unbinned);
  (policy == KPAR_POLICY_RANGE     ? kpar_gpu_emit_flat
   : policy == KPAR_POLICY_MDRANGE ? kpar_gpu_emit_box
                                   : emit_teams)(gpu);
  gpu->group = team;
  kpar_gpu_close_bins(gpu);
  kpar_gpu_close_results(gpu, unbinned);
}

void kpar_gpu_emit_kernel(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  kpar_emit_line(out, "\nstruct kp_params {\nkp_slot kp_slots[%d];\n};", kpar_gpu_slot_count(plan));
  const kpar_open_name *scope = open_kernel(gpu);
  declare_memory(gpu);
  (plan->kind == KPAR_LAUNCH_SCAN ? kpar_gpu_emit_scan : emit_loop)(gpu);
  kpar_scope_close(out, scope);
}

kpar_gpu_layout kpar_gpu_layout_of(const kpar_plan *plan) {
  kpar_gpu_layout layout = {.rounds = 1, .run = 1};
  if (plan->policy == KPAR_POLICY_RANGE) kpar_gpu_find_streams(plan, &layout);
  if (plan->policy == KPAR_POLICY_MDRANGE) layout.rounds = (int)kpar_min(kpar_gpu_copies_of_body(plan), 4);
  kpar_gpu_find_bins(plan, &layout);
  return layout;
}

static kpar_dialect dialect_of(const kpar_gpu_target *target) {
  return (kpar_dialect){.preludes = target->preludes,
                        .is_gpu = true,
                        .step = kpar_gpu_emit_step,
                        .evaluator = kpar_gpu_evaluator,
                        .print_node = kpar_gpu_print_node,
                        .print_token = kpar_gpu_print_token};
}

static void define_block(kpar_emitter *out, int threads, int lanes) {
  kpar_emit_line(out, "#define KP_THREADS %d\n#define KP_LANES %d\n#define KP_EXCHANGE_BYTES %d", threads, lanes,
                 KPAR_GPU_EXCHANGE_BYTES);
}

static void end_file(kpar_emitter *out) {
  kpar_text_puts(out->text, "} // namespace kp_user\n");
  kpar_emit_end(out);
}

static void emit_file(const kpar_gpu_target *target, const kpar_plan *plan, const kpar_gpu_recorded *recorded,
                      kpar_text *source) {
  const kpar_dialect dialect = dialect_of(target);
  kpar_gpu_emitter gpu = {.out = {.dialect = &dialect, .plan = plan, .text = source},
                          .target = target,
                          .layout = kpar_gpu_layout_of(plan),
                          .recorded = recorded};
  kpar_emitter *out = &gpu.out;
  define_block(out, kpar_gpu_threads(plan), plan->kind == KPAR_LAUNCH_SCAN ? target->warp : plan->shape.vector_length);
  if (kpar_gpu_is_fused(&gpu)) {
    kpar_emit_head(out);
    kpar_gpu_emit_fused(&gpu);
  } else {
    gpu.launch = recorded ? recorded->launches[0] : NULL;
    if (plan->policy == KPAR_POLICY_RANGE) kpar_gpu_define_tiles(&gpu);
    kpar_emit_preamble(out);
    kpar_gpu_emit_kernel(&gpu);
  }
  end_file(out);
}

void kpar_gpu_emit(const kpar_gpu_target *target, const kpar_plan *plan, kpar_text *source) {
  emit_file(target, plan, NULL, source);
}

void kpar_gpu_emit_recorded(const kpar_gpu_target *target, const kpar_gpu_recorded *recorded, kpar_text *source) {
  emit_file(target, kpar_kept_variant(recorded->launches[recorded->leader])->plan, recorded, source);
}

void kpar_gpu_emit_text(const kpar_gpu_target *target, const char *kernel, kpar_text *source) {
  const kpar_dialect dialect = dialect_of(target);
  kpar_emitter out = {.dialect = &dialect, .text = source};
  define_block(&out, 1, 1);
  kpar_emit_head(&out);
  kpar_text_puts(source, kernel);
  end_file(&out);
}
