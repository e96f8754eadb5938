// Gathers a segment's nodes into kernels. Calculations go before or after the launches that they lie among, so that
// those can be fused.
#include "backends/cuda/replay/replay.h"

#include "core/base/list.h"

#include <stdlib.h>

enum { MAX_OWN_BYTES = 1 << 20, ALIGNMENT = 256 };

typedef struct {
  kpar_replay *replay;
  kpar_gpu_kernel **end;
  kpar_gpu_kernel *before, *launches, *after; // that are still open, or NULL
  bool has_failed;
} former;

static const kpar_plan *plan_of(const kpar_gpu_member *member) { return member->program->plan; }

// What the preprocessor is told would reach the next launch's code.
static bool leaves_macros(const kpar_plan *plan) {
  for (const kpar_name *name = plan->names; name; name = name->next)
    if (kpar_may_be_prelude_macro(name->text) && !name->entity) return true;
  for (const kpar_source *source = plan->sources; source; source = source->next)
    for (int t = 0; t < source->parsed.tokens.count; t++) {
      const kpar_c_token *token = &source->parsed.tokens.items[t];
      if (token->kind == KPAR_C_TOKEN_DIRECTIVE && token->directive->kind != KPAR_C_PRAGMA &&
          token->directive->kind != KPAR_C_STANDARD_INCLUDE)
        return true;
    }
  return false;
}

static const char *why_alone(const kpar_gpu_member *member) {
  const kpar_plan *plan = plan_of(member);
  if (member->node->barrier) return member->node->barrier;
  if (plan->kind == KPAR_LAUNCH_SCAN) return "it is a scan";
  if (plan->policy >= KPAR_POLICY_TEAM) return "it has teams";
  if (plan->root.effects.traits & KPAR_TRAIT_ATOMIC) return "it scatters with atomics";
  if (plan->numerics.fuses) return "its fma could swallow the rounding of a store";
  KPAR_FOR_EACH_RESULT(reduction, plan)
  if (reduction->length) return "it reduces an array";
  if (member->region == KPAR_GPU_SHARED) return "its workspace is large";
  return leaves_macros(plan) ? "it leaves macros to the compiler" : NULL;
}

// Whether only the same iteration of each can touch the same element: each index steps over all that the finer reach.
static bool meet_at_same_index(const kpar_footprint *a, const kpar_footprint *b, const kpar_policy *policy) {
  int64_t reach = kpar_max(a->hi, b->hi) - kpar_min(a->lo, b->lo);
  unsigned left = 0;
  for (int d = 0; d < policy->rank; d++) left |= (unsigned)(policy->hi[d] - policy->lo[d] > 1) << d;
  while (left) {
    int finest = __builtin_ctz(left);
    for (int d = 0; d < policy->rank; d++)
      if (left >> d & 1 && llabs(a->step[d]) < llabs(a->step[finest])) finest = d;
    if (llabs(a->step[finest]) < reach) return false;
    reach += llabs(a->step[finest]) * (policy->hi[finest] - policy->lo[finest] - 1);
    left ^= 1U << finest;
  }
  return memcmp(a->step, b->step, sizeof a->step) == 0;
}

// A result is stored once every block has left the loops.
static const char *why_parted(const kpar_graph_node *earlier, const kpar_graph_node *later, const char **argument) {
  for (const kpar_footprint *b = later->footprints; b < later->footprints + later->footprint_count; b++)
    for (const kpar_footprint *a = earlier->footprints; a < earlier->footprints + earlier->footprint_count; a++) {
      if (!kpar_footprints_conflict(a, b) || (b->when == KPAR_TOUCHED_AFTER && a->when != KPAR_TOUCHED_AFTER)) continue;
      *argument = b->name;
      if (a->when == KPAR_TOUCHED_AFTER) return "it needs the result of a reduction";
      if (a->when == KPAR_TOUCHED_BEFORE || b->when == KPAR_TOUCHED_BEFORE) return "it shares a cell's memory";
      if (!meet_at_same_index(a, b, kpar_kept_policy(later->launch)))
        return "it shares elements with an earlier launch at other indices";
    }
  *argument = NULL;
  return NULL;
}

static const kpar_footprint *conflict_with(const kpar_gpu_kernel *kernel, const kpar_graph_node *node) {
  const kpar_footprint *print = NULL;
  for (int m = 0; kernel && m < kernel->count && !print; m++)
    print = kpar_graph_conflict(kernel->members[m]->node, node);
  return print;
}

static bool have_same_slots(const kpar_gpu_member *a, const kpar_gpu_member *b, int slot) {
  for (int d = 0; d < plan_of(a)->rank; d++, slot += KPAR_DIMENSION_SLOTS)
    if (a->slots[slot].i64 != b->slots[slot].i64) return false;
  return true;
}

// Whether each work item would have the same iterations of both. A reduction's bits depend on that.
static bool are_divided_alike(const kpar_gpu_member *a, const kpar_gpu_member *b) {
  const kpar_gpu_layout *first = &a->program->layout, *second = &b->program->layout;
  if (a->grid.blocks != b->grid.blocks) return false;
  if (plan_of(a)->policy == KPAR_POLICY_MDRANGE) return have_same_slots(a, b, KPAR_SLOT_TILE);
  return kpar_gpu_items(first) == kpar_gpu_items(second) &&
         kpar_gpu_narrowest_stream(first)->shift == kpar_gpu_narrowest_stream(second)->shift;
}

// A reduction leads, above all one whose order matters; and otherwise the launch with the smallest tiles.
static bool takes_lead(const kpar_gpu_member *member, const kpar_gpu_member *leader) {
  if (plan_of(member)->root.reductions) return !kpar_gpu_fixes_order(plan_of(leader));
  return !plan_of(leader)->root.reductions &&
         kpar_gpu_items(&member->program->layout) < kpar_gpu_items(&leader->program->layout);
}

static const char *why_not_fused(const former *f, const kpar_gpu_member *member, const char **argument) {
  const kpar_gpu_kernel *kernel = f->launches;
  const kpar_gpu_member *leader = kernel->members[kernel->leader];
  const kpar_plan *plan = plan_of(member), *other = plan_of(leader);
  const kpar_footprint *print = conflict_with(f->after, member->node);
  const char *cause = why_alone(member);
  if (cause) return cause;
  if (why_alone(leader)) return "it follows a launch that runs alone";
  if (print) return *argument = print->name, "it needs a cell that follows from an earlier reduction";
  if (plan->policy != other->policy || plan->rank != other->rank || plan->column_major != other->column_major ||
      !have_same_slots(member, leader, KPAR_SLOT_LO) || !have_same_slots(member, leader, KPAR_SLOT_HI))
    return "it has other indices";
  int64_t most = member->grid.blocks, blocks = (takes_lead(member, leader) ? member : leader)->grid.blocks;
  for (int m = 0; m < kernel->count; m++) {
    if ((cause = why_parted(kernel->members[m]->node, member->node, argument))) return cause;
    most = kpar_max(most, kernel->members[m]->grid.blocks);
  }
  if (plan->root.reductions && other->root.reductions && !are_divided_alike(member, leader))
    return "its reduction has another order";
  if (most > 2 * blocks && blocks < 2 * (int64_t)f->replay->gpu->device.multiprocessors)
    return "one of the two would have too few blocks";
  bool is_full = kernel->count == KPAR_GPU_MAX_FUSED || kernel->slot_count + member->slot_count > KPAR_MAX_SLOTS;
  return is_full ? "it follows a kernel that is full" : NULL;
}

static void *allocate(former *f, size_t bytes) {
  void *memory = kpar_arena_alloc(&f->replay->arena, bytes);
  f->has_failed |= !memory;
  return memory;
}

static bool open_kernel(former *f, kpar_gpu_kernel **kernel, bool calculates) {
  if (!*kernel && (*kernel = allocate(f, sizeof **kernel))) (*kernel)->calculates = calculates;
  return *kernel;
}

static void close_launches(former *f) {
  if (f->before) KPAR_APPEND(f->end, f->before);
  if (f->launches) KPAR_APPEND(f->end, f->launches);
  f->before = f->after;
  f->launches = f->after = NULL;
}

static kpar_gpu_member *make_member(former *f, const kpar_graph_node *node, int slot_count) {
  kpar_gpu_member *member = allocate(f, sizeof *member + (size_t)slot_count * sizeof *member->slots);
  if (member) member->node = node, member->slot_count = slot_count;
  return member;
}

static void join(kpar_gpu_kernel *kernel, kpar_gpu_member *member) {
  kernel->members[kernel->count++] = member;
  kernel->slot_count += member->slot_count;
}

static void add_calculation(former *f, const kpar_graph_node *node) {
  bool is_late =
      (f->launches && f->launches->barrier) || conflict_with(f->launches, node) || conflict_with(f->after, node);
  kpar_gpu_kernel **kernel = is_late ? &f->after : &f->before;
  if (*kernel && (*kernel)->count == KPAR_GPU_MAX_STEPS) {
    close_launches(f);
    if (is_late || f->before) close_launches(f);
    kernel = &f->before;
  }
  kpar_gpu_member *member = make_member(f, node, KPAR_GPU_STEP_SLOTS);
  if (!member || !open_kernel(f, kernel, true)) return;
  kpar_gpu_write_step(node, member->slots);
  join(*kernel, member);
  if (kpar_graph_calculation_may_fail(node)) (*kernel)->barrier = "it may fail", f->replay->may_fail = true;
}

static size_t reserve(kpar_replay *replay, int region, int64_t bytes) {
  size_t *total = &replay->regions[region].bytes, start = region == KPAR_GPU_SHARED ? 0 : *total;
  *total = (size_t)kpar_max((int64_t)*total, (int64_t)start + kpar_round_up(bytes, ALIGNMENT));
  return start;
}

// Its grid is that of the launch's own kernel, which gives a reduction the bits of the call.
static kpar_gpu_member *make_launch(former *f, const kpar_graph_node *node) {
  kpar_launch launch;
  kpar_launch_recall(&launch, node->launch);
  const kpar_plan *plan = launch.job.plan;
  kpar_gpu_member *member = make_member(f, node, kpar_gpu_slot_count(plan));
  if (!member) return NULL;
  member->program = (const kpar_gpu_program *)launch.variant->program;
  const kpar_gpu_grid g = member->grid = kpar_gpu_choose_grid(&f->replay->gpu->device, member->program, &launch.job);
  memcpy(member->slots, launch.job.slots, (size_t)(plan->slot_count + KPAR_GPU_SLOT_COUNT + 1) * sizeof(kpar_value));
  int64_t bytes = g.blocks * (g.scratch_bytes + g.result_bytes);
  member->region = bytes > MAX_OWN_BYTES ? KPAR_GPU_SHARED : KPAR_GPU_OWN;
  member->workspace_at = reserve(f->replay, member->region, bytes);
  if (kpar_replay_is_forced(f->replay->gpu->device.space.runtime, "crowded")) member->workspace_at = 0; // a mutant
  member->signals_at = reserve(f->replay, KPAR_GPU_SIGNALS, g.signal_bytes);
  return member;
}

static void add_launch(former *f, const kpar_graph_node *node) {
  f->replay->launches += node->is_counted;
  if (!kpar_kept_count(node->launch) && kpar_kept_variant(node->launch)->plan->kind == KPAR_LAUNCH_FOR) return;
  kpar_gpu_member *member = make_launch(f, node);
  if (!member) return;
  const char *argument = NULL, *cause = f->launches ? why_not_fused(f, member, &argument) : NULL;
  if (cause) close_launches(f);
  if (!open_kernel(f, &f->launches, false)) return;
  kpar_gpu_kernel *kernel = f->launches;
  if (!kernel->count) kernel->cause = cause, kernel->argument = argument, f->replay->passes++;
  if (kernel->count && takes_lead(member, kernel->members[kernel->leader])) kernel->leader = kernel->count;
  join(kernel, member);
  if (node->barrier) kernel->barrier = node->barrier;
  if (member->region == KPAR_GPU_SHARED && !kernel->barrier) kernel->barrier = "its workspace is large";
  if (!plan_of(member)->assertions || !open_kernel(f, &f->after, true)) return;
  f->after->barrier = "it stops the rest after a failure";
  f->replay->may_fail = true;
}

bool kpar_gpu_form_kernels(kpar_replay *replay) {
  former f = {replay, .end = &replay->kernels};
  reserve(replay, KPAR_GPU_SIGNALS, sizeof(kpar_gpu_record));
  for (int n = 0; n < replay->segment.count && !f.has_failed; n++) {
    const kpar_graph_node *node = replay->segment.nodes[n];
    (node->kind == KPAR_GRAPH_LAUNCH ? add_launch : add_calculation)(&f, node);
  }
  close_launches(&f);
  close_launches(&f);
  KPAR_FOR_EACH_KERNEL(kernel, replay) replay->kernel_count++;
  return !f.has_failed;
}
