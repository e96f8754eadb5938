// Mapped loops. A work item's place in its group is kp_item0 to kp_item2.
#include "backends/gpu/emit.h"

// The index of the first work item that has the same place along these axes, or NULL if no other has.
static const char *leader_for(kpar_emitter *out, unsigned axes) {
  const int *size = out->plan->shape.size;
  const char *leader = "0";
  bool has_others = false;
  for (int d = 0, unit = 1; d < 3; unit *= size[d++]) {
    if (axes & KPAR_LOCAL_AXIS(d))
      leader = kpar_format(out, "%s + %d * kp_item%d", leader, unit, d);
    else
      has_others |= size[d] > 1;
  }
  return has_others ? leader : NULL;
}

// Opens a block in which the loop's index is declared, though it may be past the end. All work items enter it alike.
static void emit_head(kpar_emitter *out, const kpar_step *loop) {
  int id = loop->id, d = kpar_axis_of(loop->node->axes), size = out->plan->shape.size[d];
  if (loop->node->axes & KPAR_GROUP_AXES) {
    kpar_emit_line(out, "{\nconst i64 kp_i%d_0 = kp_lo%d_0 + kp_group%d * %d + kp_item%d;", id, id, d, size, d);
  } else if (loop->node->direct) {
    kpar_emit_line(out, "{\nconst i64 kp_i%d_0 = kp_lo%d_0 + kp_item%d;", id, id, d);
  } else {
    kpar_emit_line(out, "for (i64 kp_k%d = kp_lo%d_0; kp_k%d < kp_hi%d_0; kp_k%d += %d) {", id, id, id, id, id, size);
    kpar_emit_line(out, "const i64 kp_i%d_0 = kp_k%d + kp_item%d;", id, id, d);
  }
}

static void emit_items(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_emitter *out = &gpu->out;
  int id = loop->id;
  const char *leader = leader_for(out, loop->bound_axes | loop->node->axes);
  const char *active = kpar_format(out, "kp_i%d_0 < kp_hi%d_0", id, id);
  if (gpu->group.kind == KPAR_GPU_GROUP_ITEMS) active = kpar_format(out, "%s && %s", gpu->group.active, active);
  emit_head(out, loop);
  if (leader && kpar_has_cooperation(loop)) {
    kpar_emit_line(out, "const bool kp_active%d = %s;", id, active);
    kpar_gpu_emit_iteration(gpu, loop,
                            (kpar_gpu_group){KPAR_GPU_GROUP_ITEMS, kpar_format(out, "kp_active%d", id), leader}, true);
  } else {
    kpar_emit_line(out, "if (%s%s) {", active, leader ? kpar_format(out, " && kp_thread == %s", leader) : "");
    kpar_gpu_emit_iteration(gpu, loop, (kpar_gpu_group){.kind = KPAR_GPU_GROUP_ONE}, true);
    kpar_emit_line(out, "}");
  }
  kpar_emit_line(out, "}");
}

void kpar_gpu_emit_mapped(kpar_gpu_emitter *gpu, const kpar_step *loop) {
  kpar_emit_bounds(&gpu->out, loop);
  if (loop->node->axes & KPAR_LOCAL_AXES) {
    emit_items(gpu, loop);
    return;
  }
  kpar_emit_line(&gpu->out, "%s {", kpar_emit_group_index(&gpu->out, loop));
  kpar_gpu_emit_iteration(gpu, loop, gpu->group, true);
  kpar_emit_line(&gpu->out, "}");
}
