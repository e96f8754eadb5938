// Follows a checked kernel through its loops, barriers and phases, to tell which accesses are ordered.
#include "backends/check/checker.h"

typedef struct {
  uint64_t time;
  int64_t ordinal;
} start;

// Returns the greatest number. `steps` may be NULL.
static int list_steps(const kpar_step *first, const kpar_step **steps) {
  int64_t max = 0;
  for (const kpar_step *step = first; step; step = step->next) {
    if (steps) steps[step->id] = step;
    max =
        kpar_max(kpar_max(max, step->id), kpar_max(list_steps(step->body, steps), list_steps(step->otherwise, steps)));
  }
  return (int)max;
}

bool kpar_order_open(kpar_checker *checker) {
  size_t count = 1 + (size_t)list_steps(&checker->plan->root, NULL);
  checker->steps = (const kpar_step **)kpar_arena_alloc(&checker->arena, count * sizeof(void *));
  if (checker->steps) list_steps(&checker->plan->root, checker->steps);
  return checker->steps != NULL;
}

void kpar_order_close(kpar_checker *checker) {
  for (int l = 0; l < KPAR_MAX_LOOPS; l++) kpar_text_free(&checker->loops[l].starts);
  for (int l = 0; l < checker->unwaited_count; l++) kpar_text_free(&checker->unwaited[l].starts);
  kpar_text_free(&checker->phases);
}

static bool spans_groups(const kpar_step *step) {
  return step->kind == KPAR_STEP_CODE || step->node->axes & KPAR_GROUP_AXES;
}

// Forgets the nowait loops from a depth down. No barrier reaches across groups.
static void settle(kpar_checker *checker, int depth, bool is_barrier) {
  int kept = 0;
  for (kpar_loop *loop = checker->unwaited; loop < checker->unwaited + checker->unwaited_count; loop++) {
    if (loop->depth < depth || (is_barrier && spans_groups(loop->step)))
      checker->unwaited[kept++] = *loop;
    else
      kpar_text_free(&loop->starts);
  }
  checker->unwaited_count = kept;
}

void kpar_on_barrier(void) { settle(kpar_checking, kpar_checking->depth, true); }

static int64_t threads_of(const kpar_plan *plan, const kpar_step *step) {
  if (step->kind == KPAR_STEP_RANGE) return step->over == KPAR_OVER_THREADS ? plan->shape.team_size : 0;
  return step->node->axes & KPAR_LOCAL_AXES ? plan->shape.size[kpar_axis_of(step->node->axes)] : 0;
}

void kpar_on_enter(int loop, const long *bounds) {
  kpar_checker *checker = kpar_checking;
  kpar_loop *open = &checker->loops[checker->depth];
  const kpar_step *step = checker->steps[loop];
  for (int d = 0; d < kpar_loop_rank(step); d++) {
    open->lo[d] = *bounds++;
    open->hi[d] = *bounds++;
  }
  bool knows_thread = step->effects.traits & KPAR_TRAIT_NAMES_RANK || step->node->kind == KPAR_NODE_PER_THREAD;
  open->step = step;
  open->ordinal = -1;
  open->start = open->iteration = checker->now + 1;
  open->threads = knows_thread && !spans_groups(step) ? threads_of(checker->plan, step) : 0;
  open->depth = checker->depth++;
  open->starts_team = kpar_starts_team(checker->plan, step);
  open->is_leaf = !open->starts_team && !step->has_loops;
  open->starts.length = 0;
}

static void start_team(kpar_checker *checker) {
  checker->landed = checker->now;
  checker->phases.length = 0;
  for (int r = 0; checker->plan->raw && r < checker->region_count; r++)
    if (checker->regions[r].symbol == checker->plan->raw) checker->regions[r].born = checker->now;
}

// An iteration that has left no stamp is never asked for, so the list grows only with the data.
static void record_start(kpar_checker *checker, kpar_loop *loop) {
  uint64_t stamps = checker->stamps[loop->depth > 0 && !spans_groups(loop->step)];
  if (loop->ordinal > 0 && stamps == loop->stamps) loop->starts.length -= sizeof(start);
  loop->stamps = stamps;
  kpar_text_add(&loop->starts, &(start){checker->now, loop->ordinal}, sizeof(start));
  if (loop->starts.failed) kpar_abandon_with("out of memory");
}

void kpar_on_next(void) {
  kpar_checker *checker = kpar_checking;
  kpar_loop *loop = &checker->loops[checker->depth - 1];
  if (atomic_load_explicit(checker->interrupted, memory_order_relaxed)) kpar_abandon_with("interrupted");
  loop->iteration = ++checker->now;
  loop->ordinal++;
  if (loop->is_leaf) return;
  settle(checker, checker->depth, false);
  record_start(checker, loop);
  if (loop->starts_team) start_team(checker);
}

static void leave_unwaited(kpar_checker *checker, kpar_loop *loop) {
  if (checker->unwaited_count == KPAR_MAX_UNWAITED) {
    kpar_text_free(&checker->unwaited[0].starts);
    memmove(checker->unwaited, checker->unwaited + 1, (size_t)--checker->unwaited_count * sizeof *loop);
  }
  checker->unwaited[checker->unwaited_count++] = *loop;
  loop->starts = (kpar_text){0};
}

void kpar_on_leave(void) {
  kpar_checker *checker = kpar_checking;
  settle(checker, checker->depth, false);
  kpar_loop *loop = &checker->loops[--checker->depth];
  loop->end = ++checker->now;
  if (loop->step->node->nowait || loop->step->kind == KPAR_STEP_CODE)
    leave_unwaited(checker, loop);
  else if (!loop->step->node->is_async)
    kpar_on_barrier();
}

void kpar_on_thread(long *rank) {
  kpar_checker *checker = kpar_checking;
  const int *size = checker->plan->shape.size;
  *rank = 0;
  for (const kpar_loop *loop = checker->loops + 1; loop < checker->loops + checker->depth; loop++) {
    int64_t threads = threads_of(checker->plan, loop->step), unit = 1;
    for (int d = 0; loop->step->node->axes && d < kpar_axis_of(loop->step->node->axes); d++) unit *= size[d];
    if (threads) *rank += unit * (loop->ordinal % threads);
  }
  checker->rank = *rank;
}

void kpar_on_close_phase(void) {
  kpar_checker *checker = kpar_checking;
  checker->now++;
  kpar_text_add(&checker->phases, &checker->now, sizeof checker->now);
  if (checker->phases.failed) kpar_abandon_with("out of memory");
}

void kpar_on_await(long later) {
  kpar_checker *checker = kpar_checking;
  size_t kept = (size_t)later * sizeof checker->now;
  if (kept >= checker->phases.length) return;
  const char *rest = checker->phases.data + checker->phases.length - kept;
  memcpy(&checker->landed, rest - sizeof checker->now, sizeof checker->now);
  memmove(checker->phases.data, rest, kept);
  checker->phases.length = kept;
}

static int64_t ordinal_at(const kpar_loop *loop, uint64_t time) {
  if (loop->is_leaf) return (int64_t)(time - loop->start);
  const start *first = (const void *)loop->starts.data;
  for (size_t count = loop->starts.length / sizeof *first; count > 1; count -= count / 2)
    if (first[count / 2].time <= time) first += count / 2;
  return first->ordinal;
}

// Loops that are spread alike give an ordinal to the same work item, at any size of team.
static bool is_same_item(const kpar_checker *checker, kpar_iteration earlier) {
  const kpar_step *step = earlier.loop->step;
  for (const kpar_loop *loop = checker->loops + earlier.loop->depth; loop < checker->loops + checker->depth; loop++) {
    if (loop->step->over != step->over || loop->step->node->axes != step->node->axes) continue;
    int64_t threads = kpar_max(loop->threads, earlier.loop->threads), distance = loop->ordinal - earlier.ordinal;
    return (threads ? distance % threads : distance) == 0;
  }
  return false;
}

static kpar_iteration among_unwaited(const kpar_checker *checker, uint64_t time) {
  for (const kpar_loop *loop = checker->unwaited; loop < checker->unwaited + checker->unwaited_count; loop++) {
    if (time < loop->start || time >= loop->end) continue;
    kpar_iteration earlier = {loop, ordinal_at(loop, time)};
    if (!is_same_item(checker, earlier)) return earlier;
  }
  return (kpar_iteration){0};
}

kpar_iteration kpar_unordered(const kpar_checker *checker, uint64_t time, kpar_owner owner, bool needs_ordinal) {
  const kpar_loop *loop = &checker->loops[checker->depth - 1];
  while (time < loop->start) loop--; // the launch's own loop is the start of time
  if (owner == KPAR_OWNER_THREAD && (time >= loop->iteration || loop->step->over != KPAR_OVER_LANES))
    return (kpar_iteration){0};
  if (time >= loop->iteration) return among_unwaited(checker, time);
  kpar_iteration earlier = {loop, needs_ordinal || loop->threads ? ordinal_at(loop, time) : 0};
  return loop->threads && (loop->ordinal - earlier.ordinal) % loop->threads == 0 ? (kpar_iteration){0} : earlier;
}
