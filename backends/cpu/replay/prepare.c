// Makes a segment's launches the members of passes, and keeps them up to date.
#include "backends/cpu/replay/replay.h"

#include <stddef.h>
#include <stdlib.h>

enum { BLOCK_ITERATIONS = 2048, FORCED_BLOCK_ITERATIONS = 4, LINE = 64 };

static const atomic_bool never;

static bool choose_version(kpar_replay *replay, kpar_pass_member *member, const kpar_job *job, kpar_error *error) {
  kpar_cpu_work *work = &member->work;
  work->version = member->is_small ? kpar_cpu_plain(work->program)
                                   : kpar_cpu_settled_version(replay->cpu, work->program, job, member->cell_count > 0,
                                                              member->is_reused, error);
  return work->version;
}

static void *allocate_aligned(kpar_arena *arena, size_t bytes) {
  char *memory = kpar_arena_alloc(arena, bytes + LINE);
  return memory ? memory + (-(uintptr_t)memory & (LINE - 1)) : NULL;
}

static kpar_pass_member *allocate_member(kpar_arena *arena, const kpar_launch *launch) {
  const kpar_plan *plan = launch->job.plan;
  kpar_pass_member *member = allocate_aligned(arena, sizeof *member);
  if (!member) return NULL;
  for (const kpar_symbol *each = plan->arguments; each; each = each->next)
    member->cell_count += !!kpar_bound_cell(&launch->bindings, each);
  member->slots = allocate_aligned(arena, (size_t)kpar_round_up(plan->slot_count, LINE / 8) * sizeof(kpar_value));
  member->results = (void **)kpar_arena_alloc(arena, (size_t)plan->result_count * sizeof(void *));
  member->cells = kpar_arena_alloc(arena, (size_t)member->cell_count * sizeof *member->cells);
  return member->slots && member->results && member->cells ? member : NULL;
}

static void tile(kpar_pass_member *member, const kpar_job *job) {
  kpar_cpu_work *work = &member->work;
  if (job->count > 0)
    kpar_tiling_make(&work->tiling, &work->version->schedule, job, work->program->result_bytes);
  else
    work->tiling = (kpar_tiling){.rank = 1, .tile = {1}, .tiles_along = {1}, .tiles_in_block = 1};
  member->column_major = work->version->schedule.column_major;
}

static int64_t weight_of(const kpar_pass_member *member) {
  const kpar_graph_node *node = member->node;
  int64_t weight = member->count;
  for (const kpar_footprint *print = node->footprints; print < node->footprints + node->footprint_count; print++)
    if (print->step[kpar_member_dimension(member)] && kpar_cpu_may_run_long(member->work.plan))
      weight = kpar_max(weight, kpar_footprint_count(print));
  return weight;
}

static kpar_pass_member *make_member(kpar_replay *replay, const kpar_graph_node *node, kpar_error *error) {
  kpar_launch launch;
  kpar_launch_recall(&launch, node->launch);
  kpar_pass_member *member = allocate_member(&replay->arena, &launch);
  if (!member) return kpar_error_set(error, "out of memory"), NULL;
  kpar_cpu_work *work = &member->work;
  member->node = node;
  member->count = launch.job.count;
  member->is_reused = true; // until its pass is known, nothing is compiled for it
  work->plan = launch.job.plan;
  work->slots = member->slots;
  work->program = (kpar_cpu_program *)launch.variant->program;
  work->interrupted = replay->copies > 1 ? &never : &replay->cpu->space.runtime->interrupted;
  work->partial_bytes = (size_t)kpar_round_up((int64_t)work->program->result_bytes, 8);
  member->is_small =
      kpar_cpu_is_small(work->program, &launch.job) && !kpar_cpu_forces_version(replay->cpu->space.runtime);
  if (!choose_version(replay, member, &launch.job, error)) return NULL;
  member->is_reused = false;
  tile(member, &launch.job);
  member->weight = weight_of(member);
  kpar_cpu_lay_out_regions(work, launch.job.scratch);
  return member;
}

static bool make_item(kpar_replay *replay, const kpar_graph_node *node, kpar_replay_item *item, kpar_error *error) {
  replay->launches += node->is_counted;
  if (node->kind == KPAR_GRAPH_LAUNCH) return (item->member = make_member(replay, node, error));
  item->calculation = kpar_arena_alloc(&replay->arena, sizeof *item->calculation);
  if (item->calculation) item->calculation->node = node;
  return item->calculation || kpar_fail_memory(error);
}

static void measure(kpar_replay *replay, kpar_pass *pass) {
  size_t bytes = 0;
  if (pass->count) kpar_pass_align(pass, pass->is_forced ? FORCED_BLOCK_ITERATIONS : BLOCK_ITERATIONS);
  for (int m = 0; m < pass->count; m++) {
    kpar_pass_member *member = pass->members[m];
    member->result_offset = bytes;
    bytes += (size_t)kpar_round_up((1 + member->work.tiling.blocks) * (int64_t)member->work.partial_bytes, LINE);
    if (member->work.thread_bytes > replay->thread_bytes) replay->thread_bytes = member->work.thread_bytes;
  }
  if (bytes > replay->result_bytes) replay->result_bytes = bytes;
  pass->is_tiny = true;
  for (int m = 0; m < pass->count; m++) pass->is_tiny &= pass->members[m]->work.tiling.blocks <= 1;
  replay->traversals += pass->traversals;
  replay->forking_passes += !pass->is_tiny;
}

static bool form(kpar_replay *replay, kpar_error *error) {
  kpar_arena_free(&replay->arena);
  memset(&replay->arena, 0, sizeof *replay - offsetof(kpar_replay, arena));
  int count = replay->segment.count * replay->copies;
  kpar_replay_item *items = kpar_arena_alloc(&replay->arena, (size_t)count * sizeof *items);
  if (!items) return kpar_fail_memory(error);
  for (int n = 0; n < count; n++)
    if (!make_item(replay, replay->segment.nodes[n % replay->segment.count], &items[n], error)) return false;
  replay->passes =
      kpar_passes_form(items, count, kpar_replay_is_forced(replay->cpu->space.runtime, "blocks"), &replay->arena);
  for (kpar_pass *pass = replay->passes; pass; pass = pass->next) measure(replay, pass);
  return replay->passes || kpar_fail_memory(error);
}

kpar_replay *kpar_replay_create(kpar_cpu *cpu, kpar_graph_segment segment, int copies, kpar_error *error) {
  kpar_replay *replay = malloc(sizeof *replay);
  if (!replay) return kpar_error_set(error, "out of memory"), NULL;
  *replay = (kpar_replay){cpu, segment, .copies = copies};
  if (form(replay, error)) return replay;
  kpar_replay_release(replay);
  return NULL;
}

void kpar_replay_release(kpar_replay *replay) {
  for (int n = 0; n < KPAR_MAX_COPIES - 1; n++)
    if (replay->unrolled[n]) kpar_replay_release(replay->unrolled[n]);
  kpar_arena_free(&replay->arena);
  free(replay);
}

static bool acquire_member(kpar_replay *replay, kpar_pass_member *member, kpar_error *error) {
  kpar_launch launch; // not zeroed, for speed
  kpar_cpu_work *work = &member->work;
  kpar_launch_recall(&launch, member->node->launch);
  if (!kpar_launch_acquire(&launch, error) || !choose_version(replay, member, &launch.job, error)) return false;
  memcpy(member->slots, launch.job.slots, (size_t)work->plan->slot_count * sizeof(kpar_value));
  memcpy((void *)member->results, (void *)launch.job.results, (size_t)work->plan->result_count * sizeof(void *));
  struct kpar_cell_slot *slot = member->cells;
  for (const kpar_symbol *each = work->plan->arguments; each && member->cell_count; each = each->next) {
    const kpar_view *cell = kpar_bound_cell(&launch.bindings, each);
    if (cell)
      *slot++ = (struct kpar_cell_slot){member->slots + each->slot, cell->buffer->host + cell->offset,
                                        kpar_type_size(cell->type)};
  }
  if (!kpar_segment_holds(work->code, (uintptr_t)work->version->run) || work->version != member->guarded)
    work->code = kpar_cpu_code_of(work->program, NULL, work->version->run);
  member->guarded = work->version;
  work->is_brief = kpar_cpu_is_brief(work->plan, member->count, work->version);
  work->failure = 0;
  // Its tiles are still right for the new version, but follow each other in the slower order.
  if (work->version->schedule.column_major != member->column_major) replay->is_outdated = true;
  return true;
}

bool kpar_replay_acquire(kpar_replay *replay, kpar_error *error) {
  if ((!replay->passes || replay->is_outdated) && !form(replay, error)) return false;
  for (kpar_pass *pass = replay->passes; pass; pass = pass->next) {
    const kpar_graph_node *failed = NULL;
    for (kpar_calculation_step *step = pass->before; step && !failed; step = step->next)
      if (!kpar_graph_acquire_cells(step->node, step->addresses, error)) failed = step->node;
    for (int m = 0; m < pass->count && !failed; m++)
      if (!acquire_member(replay, pass->members[m], error)) failed = pass->members[m]->node;
    if (failed) return kpar_graph_node_blame(failed, error), false;
  }
  return true;
}

static void explain_cause(const kpar_pass *pass, kpar_text *text) {
  kpar_text_printf(text, ", is not fused with the pass before: it %s", pass->cause);
  kpar_graph_node_name_argument(pass->blamed->node, pass->argument, text);
}

static void explain_pass(const kpar_pass *pass, kpar_text *text) {
  bool owes_cause = pass->cause;
  if (pass->count == 1)
    kpar_text_puts(text, "a pass of 1 launch:\n");
  else
    kpar_text_printf(text, "a pass of %d launches, fused %s:\n", pass->count,
                     pass->is_skewed ? "and skewed" : "by blocks");
  for (int m = 0; m < pass->count; m++) {
    kpar_graph_list_launch(pass->members[m]->node, text);
    if (owes_cause && pass->members[m] == pass->blamed) explain_cause(pass, text), owes_cause = false;
    kpar_text_puts(text, "\n");
  }
  if (!owes_cause) return;
  kpar_text_puts(text, "  (");
  kpar_graph_node_describe(pass->blamed->node, text);
  kpar_text_puts(text, ", which has moved to the next pass");
  explain_cause(pass, text);
  kpar_text_puts(text, ")\n");
}

void kpar_replay_explain(const kpar_replay *replay, kpar_text *text) {
  for (const kpar_pass *pass = replay->passes; pass; pass = pass->next)
    if (pass->count) explain_pass(pass, text);
  for (int n = KPAR_MAX_COPIES - 1; n-- > 0 && !replay->never_unrolls;)
    if (replay->unrolled[n]) {
      kpar_text_printf(text, "up to %d replays in a row have shared their passes\n", replay->unrolled[n]->copies);
      break;
    }
  if (replay->trial.prefers_unfused) kpar_text_puts(text, "these now run one by one, which has measured faster\n");
}
