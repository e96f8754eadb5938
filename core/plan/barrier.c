// Decides where work items must wait for each other: before each statement that conflicts with an access made since
// the last barrier. A team's barrier orders its threads; inside a thread's block, the barrier is among its lanes.
#include "core/plan/planner.h"

typedef struct {
  kpar_planner *planner;
  kpar_locations memory;   // views and scratch that something writes
  kpar_locations overlaps; // views that may be one another
} analysis;

// Accesses that no barrier has covered yet.
typedef struct {
  kpar_effects by_many;
  kpar_effects by_leader; // the one work item that runs strings needs no barrier to see its own work
  kpar_effects unwaited;  // of nowait loops, until a statement that implies a barrier has passed
} pending;

static void order_block(const analysis *in, kpar_step *step, pending *open);

static kpar_locations in_memory(const analysis *in, kpar_locations set) {
  if (kpar_locations_meet(&set, &in->overlaps)) kpar_locations_join(&set, &in->overlaps);
  for (int w = 0; w < KPAR_COUNT(set.bits); w++) set.bits[w] &= in->memory.bits[w];
  return set;
}

static kpar_effects on_memory(const analysis *in, const kpar_effects *effects) {
  return (kpar_effects){in_memory(in, effects->reads), in_memory(in, effects->writes),
                        effects->traits & KPAR_TRAIT_PRINTS};
}

// Output has an order too.
static bool conflict(const kpar_effects *a, const kpar_effects *b) {
  return kpar_locations_meet(&a->writes, &b->writes) || kpar_locations_meet(&a->writes, &b->reads) ||
         kpar_locations_meet(&a->reads, &b->writes) || a->traits & b->traits & KPAR_TRAIT_PRINTS;
}

static void join(pending *open, const pending *other) {
  kpar_effects_join(&open->by_many, &other->by_many);
  kpar_effects_join(&open->by_leader, &other->by_leader);
  kpar_effects_join(&open->unwaited, &other->unwaited);
}

static kpar_effects all_of(const pending *open) {
  kpar_effects all = open->by_many;
  kpar_effects_join(&all, &open->by_leader);
  kpar_effects_join(&all, &open->unwaited);
  return all;
}

static void wait_if_needed(kpar_step *step, const kpar_effects *effects, bool by_leader, pending *open) {
  if (!conflict(&open->by_many, effects) && (by_leader || !conflict(&open->by_leader, effects))) return;
  step->barrier_before = true;
  *open = (pending){0};
}

static void imply_barrier(pending *open) {
  kpar_effects_join(&open->by_many, &open->unwaited);
  open->unwaited = (kpar_effects){0};
}

// Opaque C is never refused for being so.
static bool is_surely_changing(const analysis *in, const kpar_symbol *symbol) {
  return kpar_locations_have(&in->memory, symbol->location) &&
         (symbol->kind != KPAR_SYMBOL_VIEW || symbol->is_surely_written || symbol->overlaps);
}

// The leader evaluates an expression that reads changing memory, so that everyone takes the same path.
static void order_expression(const analysis *in, kpar_step *step, kpar_code *code, kpar_effects *reads) {
  if (!code) return;
  kpar_locations read = in_memory(in, code->effects.reads);
  code->is_shared = kpar_locations_meet(&read, &read);
  kpar_locations_join(&reads->reads, &read);
  kpar_locations written = in_memory(in, code->effects.writes); // by a helper
  kpar_locations_join(&reads->writes, &written);
  const kpar_access_record *access = step->among_groups ? code->accesses : NULL;
  while (access && (access->is_wild || !is_surely_changing(in, access->symbol))) access = access->next;
  if (!access) return;
  kpar_refuse(in->planner, step->node->site,
              "this %s reads '%s', which the launch may write, and groups cannot wait for each other; move it inside "
              "the innermost group or global loop, or read a copy",
              step->node->what, access->symbol->name->text);
}

static void order_expressions(const analysis *in, kpar_step *step, pending *open) {
  kpar_effects reads = {0};
  order_expression(in, step, step->code, &reads);
  order_expression(in, step, step->stride, &reads);
  for (int d = 0; d < step->rank; d++) {
    order_expression(in, step, step->lo[d], &reads);
    order_expression(in, step, step->hi[d], &reads);
  }
  wait_if_needed(step, &reads, true, open);
  kpar_effects_join(&open->by_leader, &reads);
}

// Whether an iteration can meet what the one before it left, before it comes to a barrier of its own.
static bool overtakes(const analysis *in, const kpar_step *loop, const kpar_effects *left) {
  kpar_effects early = loop->kind == KPAR_STEP_WHILE ? loop->code->effects : (kpar_effects){0};
  for (const kpar_step *step = loop->body; step && !step->barrier_before && step->kind != KPAR_STEP_BARRIER;
       step = step->next)
    kpar_effects_join(&early, &step->effects);
  early = on_memory(in, &early);
  return conflict(left, &early);
}

// The body may run again, or not at all. A kp.seq waits only between its iterations, so the last is left uncovered.
static void order_repeated(const analysis *in, kpar_step *step, pending *open) {
  pending after = *open;
  order_block(in, step->body, &after);
  kpar_effects left = all_of(&after), body = on_memory(in, &step->effects);
  if (conflict(&left, &body)) imply_barrier(&after);
  step->barrier_after_body = overtakes(in, step, &left);
  if (!step->barrier_after_body || step->kind == KPAR_STEP_SEQ) join(open, &after);
  if (step->kind == KPAR_STEP_WHILE) kpar_locations_join(&open->by_leader.reads, &step->code->effects.reads);
}

// Iterations are independent, but one thread's may share what is the thread's own, or what they reach by its rank.
static bool has_ordered_rounds(const kpar_step *loop) {
  return !loop->node->direct && loop->effects.traits & KPAR_TRAIT_RANK;
}

static bool touches_memory(const kpar_effects *effects) {
  return kpar_locations_meet(&effects->reads, &effects->reads) ||
         kpar_locations_meet(&effects->writes, &effects->writes);
}

// A loop over the threads or the work items of one team.
static void order_rounds(const analysis *in, kpar_step *loop) {
  pending left = {0};
  order_repeated(in, loop, &left);
  // Nothing waits after a nowait loop, so the barriers of the loops inside it cannot be put off until then.
  if (loop->node->nowait)
    loop->barrier_after_body |= touches_memory(&left.by_many) || touches_memory(&left.by_leader);
  else
    loop->barrier_after_body &= has_ordered_rounds(loop);
  loop->barrier_after_body &= kpar_has_cooperation(loop); // without it, a work item has nobody to wait for
}

// Returns what the loop leaves uncovered, of all its `effects`. A whole block passes the barriers in a group loop.
static kpar_effects order_groups(const analysis *in, kpar_step *loop, const kpar_effects *effects) {
  pending left = {0};
  order_block(in, loop->body, &left);
  return loop->node->axes & KPAR_LOCAL_AXES || in->planner->plan->uses_phases ? *effects : all_of(&left);
}

static void order_parallel(const analysis *in, kpar_step *step, pending *open) {
  kpar_effects effects = on_memory(in, &step->effects);
  wait_if_needed(step, &effects, false, open);
  if (step->node->axes & KPAR_GROUP_AXES)
    effects = order_groups(in, step, &effects);
  else if (step->over == KPAR_OVER_THREADS || step->kind == KPAR_STEP_MAPPED)
    order_rounds(in, step);
  if (step->node->is_async) return;
  if (!step->node->nowait) imply_barrier(open);
  kpar_effects_join(step->node->nowait ? &open->unwaited : &open->by_many, &effects);
}

static void order_alone(const analysis *in, kpar_step *step, pending *open) {
  kpar_effects effects = on_memory(in, &step->effects);
  wait_if_needed(step, &effects, true, open);
  imply_barrier(open);
  kpar_effects_join(&open->by_leader, &effects);
}

static void order_step(const analysis *in, kpar_step *step, pending *open) {
  bool declares = step->kind == KPAR_STEP_LET || step->kind == KPAR_STEP_VAR || step->kind == KPAR_STEP_DECLARE;
  if (!step->is_cooperative && !declares) {
    order_alone(in, step, open);
    return;
  }
  if (step->kind != KPAR_STEP_CODE) order_expressions(in, step, open);
  pending other = *open;
  switch (step->kind) {
  case KPAR_STEP_BARRIER: *open = (pending){0}; break;
  case KPAR_STEP_BLOCK: order_block(in, step->body, open); break;
  case KPAR_STEP_SEQ:
  case KPAR_STEP_WHILE: order_repeated(in, step, open); break;
  case KPAR_STEP_RANGE:
  case KPAR_STEP_MAPPED: order_parallel(in, step, open); break;
  case KPAR_STEP_WHEN:
    order_block(in, step->body, open);
    order_block(in, step->otherwise, &other);
    join(open, &other);
    break;
  default: break;
  }
}

static void order_block(const analysis *in, kpar_step *step, pending *open) {
  for (; step; step = step->next) order_step(in, step, open);
}

void kpar_plan_barriers(kpar_planner *planner) {
  kpar_plan *plan = planner->plan;
  analysis in = {.planner = planner};
  kpar_locations scratch = {0};
  for (int p = 0; p < plan->location_count; p++) {
    const kpar_symbol *location = plan->locations[p];
    bool is_scratch = location->kind == KPAR_SYMBOL_SCRATCH || location->kind == KPAR_SYMBOL_RAW;
    if (location->overlaps) kpar_locations_add(&in.overlaps, p);
    if (location->overlaps || is_scratch || (location->kind == KPAR_SYMBOL_VIEW && location->is_written))
      kpar_locations_add(&in.memory, p);
    if (is_scratch) kpar_locations_add(&scratch, p);
  }
  if (plan->root.level == KPAR_AT_VECTOR) return;
  pending open = {0};
  order_block(&in, plan->root.body, &open);
  // The next team to use the scratch must not overtake this one, or a copy that it never waited for.
  const kpar_effects left = all_of(&open);
  plan->root.barrier_after_body =
      kpar_locations_meet(&left.reads, &scratch) || kpar_locations_meet(&left.writes, &scratch) || plan->uses_phases;
}
