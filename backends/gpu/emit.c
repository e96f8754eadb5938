// The kernels of a launch, each a loop that strides over the grid, so that any number of blocks will do.
#include "backends/gpu/emit.h"

extern const char kpar_prelude_cuda[], kpar_prelude_cuda_team[];

static const kpar_crew one = {.kind = KPAR_CREW_ONE}, team = {.kind = KPAR_CREW_TEAM};

static const char *count_word(kpar_emitter *out) { return kpar_gpu_word(out, KPAR_GPU_WORD_COUNT, "i64"); }

static const char *dimension_word(kpar_emitter *out, int d, int word) {
  return kpar_spell(out, "KP_WORD(%d).kp_i64", d * KPAR_DIMENSION_WORDS + word);
}

static void declare_reporter(kpar_emitter *out) {
  kpar_say(out, "const kp_reporter kp_report = {(unsigned long long *)%s, %s, %s};",
           kpar_gpu_word(out, KPAR_GPU_WORD_RECORD, "pointer"), kpar_gpu_word(out, KPAR_GPU_WORD_KERNEL, "u64"),
           kpar_gpu_word(out, KPAR_GPU_WORD_LAUNCH, "u64"));
  if (out->plan->helpers_assert) kpar_say(out, "::kp_report = kp_report;");
}

static const kpar_open_name *open_kernel(kpar_emitter *out, const char *name, int threads) {
  const kpar_open_name *scope = kpar_scope_open(
      out,
      kpar_spell(out, "\nextern \"C\" __global__ void __launch_bounds__(%d) %s(const kp_params kp_in)", threads, name));
  kpar_say(
      out,
      "const int kp_thread = kp_thread_index<%d>(), kp_rank = kp_thread / KP_LANES, kp_lane = kp_thread %% KP_LANES;",
      threads);
  if (out->plan->assertions) declare_reporter(out);
  if (out->plan->root.tallies)
    kpar_say(out, "kp_results *const kp_parts = (kp_results *)%s;\nconst int kp_part_count = (int)%s;",
             kpar_gpu_word(out, KPAR_GPU_WORD_WORKSPACE, "pointer"), kpar_gpu_word(out, KPAR_GPU_WORD_PARTS, "i64"));
  return scope;
}

static void declare_memory(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  if (plan->storage || plan->raw)
    kpar_say(out,
             "char *const kp_scratch0 = (char *)kp_shared + KP_EXCHANGE_BYTES;\n"
             "char *const kp_scratch1 = (char *)%s + kp_block_index() * %s;",
             kpar_gpu_word(out, KPAR_GPU_WORD_SCRATCH, "pointer"),
             kpar_gpu_word(out, KPAR_GPU_WORD_SCRATCH_BYTES, "i64"));
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->kind != KPAR_SYMBOL_VIEW) continue;
    // To a work item, what its team writes is an alias: restrict would let a load cross a barrier.
    bool is_alone = !view->overlaps && (!view->is_written || plan->policy < KPAR_POLICY_TEAM);
    kpar_say(out, "%s%skp_data_%s = %s;", kpar_pointer_type(out, view), is_alone ? "restrict " : "", view->tag,
             kpar_address(out, view));
  }
  kpar_emit_arguments(out);
}

static void emit_range(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  // Unrolling starts with a division, which pays only in a reduction: there a work item has many iterations.
  if (!out->plan->root.tallies) kpar_say(out, "#pragma unroll 1");
  kpar_say(out,
           "for (i64 kp_k = kp_block_index() * KP_THREADS + kp_thread; kp_k < %s; "
           "kp_k += kp_block_count() * KP_THREADS) {",
           count_word(out));
  kpar_say(out, "const i64 kp_i0_0 = %s + kp_k;", dimension_word(out, 0, KPAR_WORD_LO));
  kpar_gpu_emit_iteration(gpu, &out->plan->root, one, true);
  kpar_say(out, "}");
}

static void open_block_loop(kpar_emitter *out) {
  kpar_say(out, "#pragma unroll 1");
  kpar_say(out, "for (i64 kp_block = kp_block_index(); kp_block < %s; kp_block += kp_block_count()) {",
           count_word(out));
}

// A block takes a tile, whose extents are powers of two: a tile's word holds the exponent.
static void emit_mdrange(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  const char *bits = "0", *inside = "true";
  open_block_loop(out);
  kpar_say(out, "i64 kp_rest = kp_block;");
  for (int depth = plan->rank - 1; depth >= 0; depth--) {
    int d = kpar_plan_dimension(plan, depth);
    const char *lo = dimension_word(out, d, KPAR_WORD_LO), *hi = dimension_word(out, d, KPAR_WORD_HI);
    kpar_say(out, "const int kp_bits%d = (int)%s, kp_below%d = %s;", d, dimension_word(out, d, KPAR_WORD_TILE), d,
             bits);
    kpar_say(out, "const i64 kp_from%d = %s + (%s << kp_bits%d), kp_left%d = %s - kp_from%d;", d, lo,
             depth ? kpar_spell(out, "kp_split(kp_rest, ((%s - %s - 1) >> kp_bits%d) + 1)", hi, lo, d) : "kp_rest", d,
             d, hi, d);
    bits = kpar_spell(out, "kp_below%d + kp_bits%d", d, d);
  }
  kpar_say(out, "for (int kp_e = kp_thread; kp_e < 1 << (%s); kp_e += KP_THREADS) {", bits);
  for (int d = 0; d < plan->rank; d++) {
    kpar_say(out, "const int kp_e%d = kp_e >> kp_below%d & ((1 << kp_bits%d) - 1);", d, d, d);
    inside = kpar_spell(out, "%s && kp_e%d < kp_left%d", inside, d, d);
  }
  kpar_say(out, "if (%s) {", inside);
  for (int d = 0; d < plan->rank; d++) kpar_say(out, "const i64 kp_i0_%d = kp_from%d + kp_e%d;", d, d, d);
  kpar_gpu_emit_iteration(gpu, &plan->root, one, true);
  kpar_say(out, "}\n}\n}");
}

static void declare_group(kpar_emitter *out) {
  const kpar_plan *plan = out->plan;
  kpar_say(out, "i64 kp_rest = kp_block;");
  for (int d = 0, unit = 1; d < 3; unit *= plan->shape.size[d++]) {
    unsigned later = KPAR_GROUP_AXES & ~(2 * KPAR_GROUP_AXIS(d) - 1);
    if (plan->axes & KPAR_GROUP_AXIS(d))
      kpar_say(out, "const i64 kp_group%d = %s;", d,
               plan->axes & later ? kpar_spell(out, "kp_split(kp_rest, %s)", dimension_word(out, d, KPAR_WORD_HI))
                                  : "kp_rest");
    if (plan->axes & KPAR_LOCAL_AXIS(d))
      kpar_say(out, "const int kp_item%d = kp_thread / %d %% %d;", d, unit, plan->shape.size[d]);
  }
}

static void emit_teams(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  open_block_loop(out);
  if (out->plan->policy == KPAR_POLICY_GRID)
    declare_group(out);
  else
    kpar_say(out, "const i64 kp_i0_0 = kp_block;");
  kpar_gpu_emit_iteration(gpu, &out->plan->root, team, true);
  kpar_say(out, "}");
}

static void emit_main(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  kpar_policy_kind policy = out->plan->policy;
  const kpar_open_name *scope = open_kernel(out, "kp_main", kpar_gpu_threads(out->plan));
  declare_memory(out);
  kpar_gpu_open_results(gpu);
  (policy == KPAR_POLICY_RANGE ? emit_range : policy == KPAR_POLICY_MDRANGE ? emit_mdrange : emit_teams)(gpu);
  gpu->crew = team;
  kpar_gpu_close_results(gpu);
  kpar_scope_close(out, scope);
}

// Each warp owns one stretch of a scan. The first kernel finds its total, and the last scans it from what came before.
static void emit_scan(kpar_gpu_emitter *gpu, bool is_final) {
  kpar_emitter *out = &gpu->out;
  const kpar_step *root = &out->plan->root;
  const kpar_gpu_deal deal = {"kp_lane", 32, "kp_lanes_scan", one};
  const kpar_open_name *scope = open_kernel(out, is_final ? "kp_main" : "kp_survey", KPAR_GPU_BLOCK);
  const char *lo = dimension_word(out, 0, KPAR_WORD_LO), *count = count_word(out);
  declare_memory(out);
  kpar_say(out, "const i64 kp_warp = kp_block_index() * (KP_THREADS / 32) + kp_rank, kp_stretch = %s;",
           dimension_word(out, 0, KPAR_WORD_TILE));
  kpar_say(out, "const i64 kp_lo0_0 = %s + kp_min(kp_warp * kp_stretch, %s);", lo, count);
  kpar_say(out, "const i64 kp_hi0_0 = %s + kp_min((kp_warp + 1) * kp_stretch, %s);", lo, count);
  bool commutes = !is_final;
  for (const kpar_tally *tally = root->tallies; tally; tally = tally->next) {
    int id = tally->id;
    kpar_say(out, "kp_tally%d kp_part%d = %s;", id, id,
             is_final ? kpar_spell(out, "kp_parts[kp_warp].kp_part%d", id) : kpar_spell(out, "kp_start%d()", id));
    commutes &= kpar_tally_commutes(tally);
  }
  if (commutes) {
    for (const kpar_tally *tally = root->tallies; tally; tally = tally->next) kpar_emit_carry(out, tally);
    kpar_gpu_emit_strides(gpu, root, &deal, is_final);
    kpar_emit_settle(out, root);
  } else {
    kpar_gpu_emit_rounds(gpu, root, &deal, is_final);
  }
  for (const kpar_tally *tally = root->tallies; tally && !is_final; tally = tally->next) {
    int id = tally->id;
    if (commutes) kpar_say(out, "kp_part%d = kp_lanes_join<kp_join%d>(kp_part%d);", id, id, id);
    kpar_say(out, "if (kp_lane == 0) kp_parts[kp_warp].kp_part%d = kp_part%d;", id, id);
  }
  kpar_scope_close(out, scope);
}

static void emit_kernels(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_plan *plan = out->plan;
  kpar_say(out, "\nstruct kp_params {\nkp_word kp_words[%d];\n};",
           plan->word_count + KPAR_GPU_WORD_RESULTS + plan->result_count);
  kpar_tallies_open(out, &plan->root);
  if (plan->kind == KPAR_LAUNCH_SCAN) {
    emit_scan(gpu, false);
    emit_scan(gpu, true);
  } else {
    emit_main(gpu);
  }
  if (!plan->root.tallies) return;
  const kpar_open_name *scope = open_kernel(out, "kp_finish", KPAR_GPU_BLOCK);
  kpar_gpu_emit_finish(gpu);
  kpar_scope_close(out, scope);
}

void kpar_gpu_emit(const kpar_plan *plan, kpar_text *source) {
  kpar_dialect cuda = {.is_gpu = true, .step = kpar_gpu_emit_step, .evaluator = kpar_gpu_evaluator};
  kpar_gpu_emitter gpu = {.out = {.dialect = &cuda, .plan = plan, .text = source}};
  kpar_emitter *out = &gpu.out;
  cuda.prelude = kpar_spell(out, "%s\n%s", kpar_prelude_cuda, kpar_prelude_cuda_team);
  kpar_say(out, "#define KP_THREADS %d\n#define KP_LANES %d\n#define KP_EXCHANGE_BYTES %d", kpar_gpu_threads(plan),
           plan->kind == KPAR_LAUNCH_SCAN ? 32 : plan->shape.vector_length, KPAR_GPU_EXCHANGE_BYTES);
  if (plan->nest->fast_math) kpar_say(out, "#define KP_FAST_MATH");
  kpar_emit_preamble(out);
  emit_kernels(&gpu);
  kpar_text_puts(source, "} // namespace kp_user\n");
  kpar_arena_free(&out->arena);
}
