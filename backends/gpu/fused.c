// One kernel for several launches over the same indices. Each is a function in a namespace of its own, which declares
// what it needs, calls the next, and then joins its results. So the kernel's loops, innermost, can call on them all.
#include "backends/gpu/emit.h"

void kpar_gpu_call_members(kpar_gpu_emitter *gpu, const char *call, const char *argument, const char *between) {
  for (int m = 0; m < gpu->recorded->count; m++) {
    if (m && between) kpar_emit_line(&gpu->out, "%s", between);
    kpar_emit_line(&gpu->out, "%s%d(%s);", call, m, argument);
  }
}

// Its own tiles are cut down to the leader's, or several of them make one of those.
static void emit_member(const kpar_gpu_emitter *leader, int m) {
  kpar_kept_launch *launch = leader->recorded->launches[m];
  const kpar_plan *plan = kpar_kept_variant(launch)->plan;
  kpar_gpu_emitter gpu = {.out = {.dialect = leader->out.dialect, .plan = plan, .text = leader->out.text},
                          .target = leader->target,
                          .layout = kpar_gpu_layout_of(plan),
                          .recorded = leader->recorded,
                          .launch = launch};
  kpar_emitter *out = &gpu.out;
  kpar_text_printf(out->text, "\nnamespace kp_launch%d {\n", m);
  if (plan->policy == KPAR_POLICY_RANGE) {
    int items = kpar_gpu_items(&leader->layout);
    while (kpar_gpu_items(&gpu.layout) > items) *(gpu.layout.rounds > 1 ? &gpu.layout.rounds : &gpu.layout.run) /= 2;
    gpu.tiles_in_fused = items > 1 ? items / kpar_gpu_items(&gpu.layout) : 0;
    kpar_gpu_define_tiles(&gpu);
  }
  kpar_emit_declarations(out);
  kpar_gpu_emit_kernel(&gpu);
  kpar_emit_macros(out, false);
  kpar_text_printf(out->text, "} // namespace kp_launch%d\n", m);
  kpar_arena_free(&out->arena);
}

void kpar_gpu_emit_fused(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  int count = gpu->recorded->count, leader = gpu->recorded->leader;
  for (int m = 0; m < count; m++) emit_member(gpu, m);
  kpar_emit_line(out, "\nstruct kp_params {");
  for (int m = 0; m < count; m++) kpar_emit_line(out, "kp_launch%d::kp_params kp_in%d;", m, m);
  kpar_emit_line(out, "};\n\n%s %s(%d) kp_fused(const kp_params kp_all) {\nconst auto &kp_in = kp_all.kp_in%d;",
                 gpu->target->kernel, gpu->target->launch_bounds, KPAR_GPU_BLOCK, leader);
  kpar_gpu_emit_guard(gpu);
  for (int m = 0; m < count; m++)
    kpar_emit_line(out, "kp_launch%d::kp_member(kp_all.kp_in%d, [&](auto kp_tile%d, auto kp_one%d, int%s) {", m, m, m,
                   m, m == leader ? " kp_phase" : "");
  if (out->plan->policy == KPAR_POLICY_RANGE) {
    kpar_gpu_define_tiles(gpu);
    kpar_emit_line(out, "const int kp_thread = kp_thread_index<KP_THREADS>();");
    kpar_gpu_emit_flat(gpu);
  } else {
    kpar_gpu_open_block_loop(out); // a work item has the same cells in every launch
    kpar_gpu_call_members(gpu, "kp_tile", "kp_block", NULL);
    kpar_emit_line(out, "}");
  }
  for (int m = 0; m < count; m++) kpar_emit_line(out, "});");
  kpar_emit_line(out, "}");
}
