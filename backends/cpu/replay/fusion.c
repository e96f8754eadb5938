// Decides which neighbours share a pass, from their footprints.
#include "backends/cpu/replay/pass.h"

#include "core/base/list.h"

#include <stdlib.h>

enum { MAX_DELAYED = 32, MAX_REACH_IN_STEPS = 16 };

typedef struct {
  kpar_arena *arena;
  bool fuses_all, has_failed;
  kpar_pass *pass;
  kpar_calculation_step **last_before;
  // Calculations that need the open pass's results, or change a cell that it reads.
  kpar_calculation_step *delayed, **last_delayed;
  int delayed_count;
} former;

// The addresses that iterations with the outermost index 0 would touch, how far they move with that index, and the
// part of its range in which they are touched.
typedef struct {
  int64_t lo, hi, step, first, end;
} slab;

static slab slab_of(const kpar_pass_member *member, const kpar_footprint *print) {
  const kpar_box *whole = &member->work.tiling.whole;
  int outer = kpar_member_dimension(member);
  slab s = {print->lo, print->hi, print->step[outer], whole->lo[outer], whole->hi[outer]};
  if (print->cut == outer && print->first < print->end) s.first = print->first, s.end = print->end;
  for (int d = 0; d < member->work.tiling.rank; d++) {
    if (d == outer) continue;
    s.lo += kpar_min(print->step[d] * whole->lo[d], print->step[d] * (whole->hi[d] - 1));
    s.hi += kpar_max(print->step[d] * whole->lo[d], print->step[d] * (whole->hi[d] - 1));
  }
  return s;
}

static slab mirrored(slab s) { return (slab){-s.hi, -s.lo, -s.step, s.first, s.end}; }

// As a column is, in a pass along the rows.
static bool is_wide(const kpar_link *link, const kpar_pass_member *later) {
  int outer = kpar_member_dimension(later);
  int64_t steps = (link->behind - link->ahead) / kpar_max(link->earlier_step, link->later_step);
  return steps > MAX_REACH_IN_STEPS &&
         steps > (later->work.tiling.whole.hi[outer] - later->work.tiling.whole.lo[outer]) / 8;
}

// Whether all the iterations that may touch what `a` ever does are at an edge of the range, which then has them.
static bool add_to_edge(const former *f, int earlier, slab a, kpar_pass_member *later, slab b) {
  if (b.step < 0) a = mirrored(a), b = mirrored(b);
  if (b.step) {
    int64_t from = a.step * a.first, to = a.step * (a.end - 1);
    b.first = kpar_max(b.first, kpar_divide_down(a.lo + kpar_min(from, to) - b.hi, b.step) + 1);
    b.end = kpar_min(b.end, kpar_divide_up(a.hi + kpar_max(from, to) - b.lo, b.step));
  }
  if (b.first >= b.end) return true;
  int outer = kpar_member_dimension(later);
  int64_t lo = later->work.tiling.whole.lo[outer], hi = later->work.tiling.whole.hi[outer];
  int64_t margin = (hi - lo) / (f->fuses_all ? 3 : 8);
  if (b.end > lo + margin && b.first < hi - margin) return false;
  if (b.end <= lo + margin)
    later->low_edge = kpar_max(later->low_edge, b.end);
  else
    later->high_edge = kpar_min(later->high_edge, b.first);
  later->edges_need |= 1U << earlier;
  return true;
}

// Returns the link that now covers it, or NULL.
static const kpar_link *add_link(former *f, kpar_pass_member *later, kpar_link link) {
  kpar_link *own = later->links;
  while (own &&
         (own->earlier != link.earlier || own->earlier_step != link.earlier_step || own->later_step != link.later_step))
    own = own->next;
  if (own) {
    own->ahead = kpar_min(own->ahead, link.ahead);
    own->behind = kpar_max(own->behind, link.behind);
    return own;
  }
  own = kpar_arena_alloc(f->arena, sizeof *own);
  f->has_failed |= !own;
  if (!own) return NULL;
  *own = link;
  own->next = later->links;
  return later->links = own;
}

// Returns why the two accesses cannot be in one pass, or NULL.
static const char *link_accesses(former *f, int earlier, const kpar_footprint *first, kpar_pass_member *later,
                                 const kpar_footprint *second) {
  if (second->when == KPAR_TOUCHED_AFTER) return NULL; // results are stored in order, once the pass has ended
  if (first->when == KPAR_TOUCHED_AFTER) return "needs the result of a reduction";
  if (first->when == KPAR_TOUCHED_BEFORE || second->when == KPAR_TOUCHED_BEFORE) return "shares a cell's memory";
  slab a = slab_of(f->pass->members[earlier], first), b = slab_of(later, second);
  if (add_to_edge(f, earlier, a, later, b)) return NULL;
  if (a.step < 0 && b.step < 0) a = mirrored(a), b = mirrored(b);
  const kpar_link *link = a.step > 0 && b.step > 0
                              ? add_link(f, later, (kpar_link){NULL, earlier, a.step, b.step, a.lo - b.hi, a.hi - b.lo})
                              : NULL;
  return link && (f->fuses_all || !is_wide(link, later))
             ? NULL
             : "shares elements with an earlier launch at no bounded distance";
}

static const char *link_members(former *f, int earlier, kpar_pass_member *later, const char **argument) {
  const kpar_graph_node *first = f->pass->members[earlier]->node, *second = later->node;
  for (const kpar_footprint *b = second->footprints; b < second->footprints + second->footprint_count; b++)
    for (const kpar_footprint *a = first->footprints; a < first->footprints + first->footprint_count; a++) {
      const char *cause = kpar_footprints_conflict(a, b) ? link_accesses(f, earlier, a, later, b) : NULL;
      *argument = b->name;
      if (cause) return cause;
    }
  return NULL;
}

static const kpar_footprint *conflict_with_delayed(const former *f, const kpar_graph_node *node) {
  const kpar_footprint *print = NULL;
  for (const kpar_calculation_step *each = f->delayed; each && !print; each = each->next)
    print = kpar_graph_conflict(each->node, node);
  return print;
}

static void open_pass(former *f, const char *cause, const char *argument) {
  kpar_pass *pass = kpar_arena_alloc(f->arena, sizeof *pass);
  f->has_failed |= !pass;
  if (!pass) return;
  *pass = (kpar_pass){.before = f->delayed, .is_forced = f->fuses_all, .cause = cause, .argument = argument};
  if (f->pass) f->pass->next = pass;
  f->pass = pass;
  f->last_before = f->delayed ? f->last_delayed : &pass->before;
  f->delayed = NULL;
  f->last_delayed = &f->delayed;
  f->delayed_count = 0;
}

static const char *link_to_pass(former *f, kpar_pass_member *member, const char **argument) {
  member->links = NULL;
  member->edges_need = 0;
  member->low_edge = INT64_MIN;
  member->high_edge = INT64_MAX;
  const char *cause = NULL;
  for (int m = 0; m < f->pass->count && !cause; m++) cause = link_members(f, m, member, argument);
  return cause;
}

// For a member that is known to fit.
static void append(former *f, kpar_pass_member *member) {
  link_to_pass(f, member, &(const char *){NULL});
  f->pass->members[f->pass->count++] = member;
}

static const char *try_to_join(former *f, kpar_pass_member *member, const char **argument) {
  if (f->pass->count == KPAR_MAX_MEMBERS) return "follows a pass that is full";
  const kpar_footprint *print = conflict_with_delayed(f, member->node);
  if (print) return *argument = print->name, "needs a cell that follows from an earlier reduction";
  return link_to_pass(f, member, argument);
}

static bool share_views(const kpar_graph_node *a, const kpar_graph_node *b) {
  for (const kpar_footprint *own = a->footprints; own < a->footprints + a->footprint_count; own++)
    for (const kpar_footprint *other = b->footprints; other < b->footprints + b->footprint_count; other++)
      if (own->when == KPAR_TOUCHED_DURING && own->view.buffer == other->view.buffer) return true;
  return false;
}

static bool belongs_with(const former *f, kpar_pass_member *member, kpar_pass_member *next) {
  if (member->work.plan->root.reductions || !share_views(member->node, next->node) ||
      conflict_with_delayed(f, member->node))
    return false;
  for (int m = 0; m < f->pass->count; m++) {
    const kpar_graph_node *other = f->pass->members[m]->node;
    if (f->pass->members[m] != member && (share_views(member->node, other) || kpar_graph_conflict(member->node, other)))
      return false;
  }
  former trial = {.arena = f->arena, .fuses_all = f->fuses_all, .pass = &(kpar_pass){.members = {member}, .count = 1}};
  return !link_to_pass(&trial, next, &(const char *){NULL});
}

// Takes out a member that shares nothing with its pass, but does with the launch that starts the next, as x += a * p
// does in conjugate gradients. Returns NULL if there is none.
static kpar_pass_member *take_stray(former *f, kpar_pass_member *next) {
  const kpar_pass old = *f->pass;
  int stray = old.count > 1 ? old.count - 1 : -1;
  while (stray >= 0 && !belongs_with(f, old.members[stray], next)) stray--;
  if (stray < 0) return NULL;
  f->pass->count = stray;
  for (int m = stray + 1; m < old.count; m++) append(f, old.members[m]);
  return old.members[stray];
}

static void add_member(former *f, kpar_pass_member *member) {
  const char *argument = NULL, *cause = try_to_join(f, member, &argument);
  if (!cause) {
    if (!f->pass->count) f->pass->blamed = member;
    f->pass->members[f->pass->count++] = member;
    return;
  }
  kpar_pass_member *stray = take_stray(f, member);
  open_pass(f, cause, argument);
  if (f->has_failed) return;
  if (stray) append(f, stray);
  f->pass->blamed = member;
  append(f, member);
}

static bool have_one_range(const kpar_pass_member *a, const kpar_pass_member *b) {
  const kpar_box *first = &a->work.tiling.whole, *second = &b->work.tiling.whole;
  size_t bytes = (size_t)a->work.tiling.rank * sizeof *first->lo;
  return a->work.tiling.rank == b->work.tiling.rank && !memcmp(first->lo, second->lo, bytes) &&
         !memcmp(first->hi, second->hi, bytes);
}

static void summarise(kpar_pass *pass) {
  for (int n = 0; n < pass->count; n++) {
    const kpar_pass_member *member = pass->members[n];
    bool is_new = !member->links;
    for (int m = 0; m < n; m++) is_new &= !have_one_range(pass->members[m], member);
    for (const kpar_link *link = member->links; link; link = link->next) {
      pass->members[link->earlier]->is_reused = true;
      pass->is_skewed |= link->behind - link->ahead > link->earlier_step + link->later_step;
    }
    pass->traversals += is_new;
    pass->iterations += kpar_min(member->weight, INT32_MAX);
    pass->is_heavy |= kpar_cpu_may_run_long(member->work.plan);
  }
}

static void add_calculation(former *f, kpar_calculation_step *step) {
  bool is_delayed = conflict_with_delayed(f, step->node);
  for (int m = 0; m < f->pass->count; m++) is_delayed |= !!kpar_graph_conflict(f->pass->members[m]->node, step->node);
  if (!is_delayed) {
    KPAR_APPEND(f->last_before, step);
    return;
  }
  KPAR_APPEND(f->last_delayed, step);
  if (++f->delayed_count == MAX_DELAYED) open_pass(f, "follows much arithmetic on cells", NULL);
}

kpar_pass *kpar_passes_form(const kpar_replay_item *items, int count, bool fuses_all, kpar_arena *arena) {
  former f = {.arena = arena, .fuses_all = fuses_all};
  open_pass(&f, NULL, NULL);
  kpar_pass *first = f.pass;
  for (int i = 0; i < count && !f.has_failed; i++) {
    if (items[i].member)
      add_member(&f, items[i].member);
    else
      add_calculation(&f, items[i].calculation);
  }
  if (!f.has_failed && f.pass->count) open_pass(&f, NULL, NULL);
  for (kpar_pass *pass = first; pass; pass = pass->next) summarise(pass);
  return f.has_failed ? NULL : first;
}
