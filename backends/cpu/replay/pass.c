// Which of a pass's blocks a thread runs, and in what order.
#include "backends/cpu/replay/pass.h"

#include "backends/cpu/replay/team.h"

enum { MANY_BLOCKS = 64, ROUND_ITERATIONS = 1024 };

// A member's tiles that start at one value of the outermost index are a layer.
typedef struct {
  int64_t lo, hi, thickness, tiles; // of one layer
  int64_t tiles_in_block, blocks;
} layers;

static layers layers_of(const kpar_pass_member *member) {
  const kpar_tiling *t = &member->work.tiling;
  int d = kpar_member_dimension(member);
  int64_t tiles = 1;
  for (int n = 0; n < t->rank - 1; n++) tiles *= t->tiles_along[t->order[n]];
  return (layers){t->whole.lo[d], t->whole.hi[d], t->tile[d], tiles, t->tiles_in_block, t->blocks};
}

// Most of these divide by 1.
static int64_t divide_down(int64_t a, int64_t b) { return b == 1 ? a : kpar_divide_down(a, b); }
static int64_t divide_up(int64_t a, int64_t b) { return b == 1 ? a : kpar_divide_up(a, b); }

// The index from which all iterations are in this block or later ones; and that below which all are in earlier ones.
static int64_t index_from(const layers *l, int64_t block) {
  return kpar_min(l->hi, l->lo + divide_up(block * l->tiles_in_block, l->tiles) * l->thickness);
}
static int64_t index_below(const layers *l, int64_t block) {
  return l->lo + divide_down(block * l->tiles_in_block, l->tiles) * l->thickness;
}

// The first block with no index below this one; and the end of those that have only such.
static int64_t block_from(const layers *l, int64_t index) {
  if (index <= l->lo || index >= l->hi) return index <= l->lo ? 0 : l->blocks;
  return kpar_min(l->blocks, divide_up(divide_up(index - l->lo, l->thickness) * l->tiles, l->tiles_in_block));
}
static int64_t block_below(const layers *l, int64_t index) {
  if (index <= l->lo || index >= l->hi) return index <= l->lo ? 0 : l->blocks;
  return divide_down(divide_down(index - l->lo, l->thickness) * l->tiles, l->tiles_in_block);
}

// The first of the later member's blocks that needs none of the earlier one's before `first`.
static int64_t first_allowed(const kpar_link *link, const layers *all, int later, int64_t first) {
  if (first == 0) return 0;
  int64_t last_missing = index_from(&all[link->earlier], first) - 1;
  return block_from(&all[later], divide_up(link->behind + last_missing * link->earlier_step, link->later_step));
}

// The end of those that need none from `end` on.
static int64_t end_allowed(const kpar_link *link, const layers *all, int later, int64_t end) {
  if (end == all[link->earlier].blocks) return all[later].blocks;
  int64_t first_missing = index_below(&all[link->earlier], end);
  return block_below(&all[later], divide_down(link->ahead + first_missing * link->earlier_step, link->later_step) + 1);
}

static int64_t share_start(const kpar_pass *pass, const layers *all, int m, int thread, int threads) {
  if (thread == 0 || thread == threads) return thread ? all[m].blocks : 0;
  if (!pass->members[m]->follows_leader) return kpar_divide_up(all[m].blocks * thread, threads);
  const layers *leader = &all[pass->leader];
  return block_from(&all[m], index_from(leader, kpar_divide_up(leader->blocks * thread, threads)));
}

// A thread's blocks of each member, and those of them that need no other thread's.
typedef struct {
  layers all[KPAR_MAX_MEMBERS];
  kpar_block_range own[KPAR_MAX_MEMBERS], inner[KPAR_MAX_MEMBERS];
} share;

static kpar_block_range within(kpar_block_range range, const kpar_link *link, const layers *all, int later,
                               kpar_block_range earlier) {
  return (kpar_block_range){kpar_max(range.first, first_allowed(link, all, later, earlier.first)),
                            kpar_min(range.end, end_allowed(link, all, later, earlier.end))};
}

static void find_share(share *s, const kpar_pass *pass, int thread, int threads) {
  for (int m = 0; m < pass->count; m++) s->all[m] = layers_of(pass->members[m]);
  for (int m = 0; m < pass->count; m++) {
    kpar_block_range inner = s->own[m] = (kpar_block_range){share_start(pass, s->all, m, thread, threads),
                                                            share_start(pass, s->all, m, thread + 1, threads)};
    inner.first = kpar_max(inner.first, block_from(&s->all[m], pass->members[m]->low_edge));
    inner.end = kpar_min(inner.end, block_below(&s->all[m], pass->members[m]->high_edge));
    for (const kpar_link *link = pass->members[m]->links; link; link = link->next)
      inner = within(inner, link, s->all, m, s->inner[link->earlier]);
    s->inner[m] = inner.first < inner.end ? inner : (kpar_block_range){s->own[m].first, s->own[m].first};
  }
}

static bool are_equal(kpar_block_range a, kpar_block_range b) { return a.first == b.first && a.end == b.end; }

void kpar_pass_find_seams(kpar_pass *pass, int threads) {
  uint32_t crossed[KPAR_MAX_MEMBERS] = {0}; // the earlier members of which it needs other threads' blocks
  for (int m = 0; m < pass->count; m++) pass->members[m]->has_seams = false;
  for (int thread = 0; thread < threads; thread++) {
    share s;
    find_share(&s, pass, thread, threads);
    for (int m = 0; m < pass->count; m++) {
      if (are_equal(s.own[m], s.inner[m])) continue;
      pass->members[m]->has_seams = true;
      crossed[m] |= pass->members[m]->edges_need;
      for (const kpar_link *link = pass->members[m]->links; link; link = link->next)
        crossed[m] |= (uint32_t)!are_equal(s.own[m], within(s.own[m], link, s.all, m, s.own[link->earlier]))
                      << link->earlier;
    }
  }
  uint32_t unfinished = ~0U; // those that have run blocks since the last barrier
  for (int m = 0; m < pass->count; m++) {
    pass->members[m]->waits = crossed[m] & unfinished;
    if (pass->members[m]->waits) unfinished = 0;
    unfinished |= (uint32_t)pass->members[m]->has_seams << m;
  }
}

static void run_blocks(kpar_pass_member *member, int64_t first, int64_t end, int thread) {
  if (first < end) kpar_cpu_run_blocks(&member->work, first, end, thread);
}

static int64_t count_rounds(const kpar_pass *pass, const share *s, int threads) {
  int64_t blocks = 1, iterations = 0;
  bool has_links = false;
  for (int m = 0; m < pass->count; m++) {
    blocks = kpar_max(blocks, s->inner[m].end - s->inner[m].first);
    iterations = kpar_max(iterations, pass->members[m]->weight / threads);
    has_links |= pass->members[m]->links != NULL;
  }
  if (!has_links && pass->traversals == pass->count) return 1;
  return pass->is_heavy && !pass->is_forced ? kpar_min(blocks, 1 + iterations / ROUND_ITERATIONS) : blocks;
}

static void run_inner_blocks(const kpar_pass *pass, const share *s, int thread, int threads) {
  int64_t reached[KPAR_MAX_MEMBERS], rounds = count_rounds(pass, s, threads);
  for (int m = 0; m < pass->count; m++) reached[m] = s->inner[m].first;
  for (int64_t round = 1; round <= rounds && !*pass->members[0]->work.interrupted; round++)
    for (int m = 0; m < pass->count; m++) {
      const kpar_block_range *inner = &s->inner[m];
      int64_t end = inner->first + divide_up((inner->end - inner->first) * round, rounds);
      for (const kpar_link *link = pass->members[m]->links; link && round < rounds; link = link->next)
        end = kpar_min(end, end_allowed(link, s->all, m, reached[link->earlier]));
      run_blocks(pass->members[m], reached[m], end, thread);
      reached[m] = kpar_max(reached[m], end);
    }
}

void kpar_pass_run(const kpar_pass *pass, kpar_team *team, int thread, int threads) {
  bool is_short = pass->iterations <= (int64_t)pass->count * ROUND_ITERATIONS && !pass->is_forced;
  if (!pass->count || (threads == 1 && is_short)) {
    for (int m = 0; m < pass->count; m++) run_blocks(pass->members[m], 0, pass->members[m]->work.tiling.blocks, 0);
    return;
  }
  share s;
  find_share(&s, pass, thread, threads);
  run_inner_blocks(pass, &s, thread, threads);
  for (int m = 0; m < pass->count; m++) {
    if (threads > 1 && pass->members[m]->waits) {
      kpar_team_gather(team, thread, threads);
      kpar_team_release(team, thread, threads);
    }
    run_blocks(pass->members[m], s.own[m].first, s.inner[m].first, thread);
    run_blocks(pass->members[m], s.inner[m].end, s.own[m].end, thread);
  }
}

static bool is_free(const kpar_pass_member *member) {
  return !member->work.plan->root.reductions && !member->work.plan->numerics.fixes_order;
}

// Halving keeps the ends of the thicker layers, and whole vectors.
static void cut_layers(kpar_pass_member *member, int64_t thickness, int64_t iterations, int64_t min_thickness) {
  kpar_tiling *t = &member->work.tiling;
  const layers l = layers_of(member);
  int d = kpar_member_dimension(member);
  int64_t across = member->weight / (l.hi - l.lo);
  while (thickness * across > iterations && thickness % (2 * min_thickness) == 0) thickness /= 2;
  if (!member->follows_leader && (t->rank > 1 || min_thickness == 1))
    thickness = kpar_min(thickness, kpar_max(1, iterations / across));
  t->tile[d] = thickness;
  t->tiles_along[d] = kpar_divide_up(l.hi - l.lo, thickness);
  t->tiles = t->tiles_along[d] * l.tiles;
  t->tiles_in_block = kpar_min(t->tiles_in_block, l.tiles);
  t->blocks = kpar_divide_up(t->tiles, t->tiles_in_block);
}

// The leader is the first member whose blocks are fixed.
void kpar_pass_align(kpar_pass *pass, int64_t block_iterations) {
  for (int m = pass->count; m-- > 0;)
    if (!is_free(pass->members[m])) pass->leader = m;
  const layers leader = layers_of(pass->members[pass->leader]);
  bool has_fixed_leader = !is_free(pass->members[pass->leader]);
  for (int m = 0; m < pass->count && pass->count > 1; m++) {
    kpar_pass_member *member = pass->members[m];
    if (member->count == 0) continue;
    const layers own = layers_of(member);
    int64_t slack = (leader.hi - leader.lo) / 16;
    bool is_alike = own.lo >= leader.lo - slack && own.lo <= leader.lo + slack && own.hi >= leader.hi - slack &&
                    own.hi <= leader.hi + slack && (leader.blocks >= MANY_BLOCKS || own.blocks <= 2 * leader.blocks);
    bool takes_thickness = is_alike && own.lo == leader.lo && own.tiles == 1 && leader.tiles == 1;
    member->follows_leader = takes_thickness && has_fixed_leader && !pass->is_forced;
    if (is_free(member) && (own.tiles == 1 || pass->is_forced))
      cut_layers(member, takes_thickness ? leader.thickness * leader.tiles_in_block : own.thickness, block_iterations,
                 member->work.tiling.rank == 1 && !pass->is_forced ? 64 : 1);
    member->follows_leader = is_alike && m != pass->leader;
  }
}
