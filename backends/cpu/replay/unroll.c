// Lets replays that follow each other share passes, as if the script had recorded several steps in one graph.
//
// An interruption waits for the end of such a group, so that it leaves no more than one replay unfinished. A group must
// therefore be short, and nothing in it may fail.
#include "backends/cpu/replay/replay.h"

static const double MAX_GROUP_SECONDS = 0.5;
enum { MIN_BYTES = 1 << 20, MAX_WINDOW_BYTES = 4 << 20 }; // for each thread

static int count_passes(const kpar_replay *replay) {
  int count = 0;
  for (const kpar_pass *pass = replay->passes; pass; pass = pass->next) count += pass->count > 0;
  return count;
}

static int64_t bytes_of(const kpar_graph_node *node) {
  int64_t bytes = 0;
  for (const kpar_footprint *print = node->footprints; print < node->footprints + node->footprint_count; print++)
    bytes += kpar_footprint_count(print) * (int64_t)kpar_type_size(print->view.type);
  return bytes;
}

static bool may_fail(kpar_graph_segment segment) {
  for (int n = 0; n < segment.count; n++)
    if (segment.nodes[n]->kind == KPAR_GRAPH_CALCULATION && kpar_graph_calculation_may_fail(segment.nodes[n]))
      return true;
  return false;
}

// Each launch of a skewed pass keeps about one layer of its views in cache.
static int most_copies(const kpar_replay *replay) {
  int64_t members = 0, bytes = 0, window = 1;
  int threads = replay->threads ? replay->threads : 1;
  for (const kpar_pass *pass = replay->passes; pass; pass = pass->next)
    for (int m = 0; m < pass->count; m++, members++) {
      const kpar_pass_member *member = pass->members[m];
      if (pass->is_heavy || members == KPAR_MAX_MEMBERS) return 1;
      int64_t own = bytes_of(member->node);
      bytes = kpar_max(bytes, own);
      window += own / kpar_max(1, member->work.tiling.tiles_along[kpar_member_dimension(member)]);
    }
  int64_t most = kpar_min(KPAR_MAX_COPIES, KPAR_MAX_MEMBERS / kpar_max(members, 1));
  if (replay->passes->is_forced) return (int)most;
  if (bytes < (int64_t)MIN_BYTES * threads || replay->work <= 0) return 1;
  most = kpar_min(most, (int64_t)(MAX_GROUP_SECONDS * threads / replay->work));
  return (int)kpar_min(most, MAX_WINDOW_BYTES / window);
}

kpar_replay *kpar_replay_unrolled(kpar_replay *replay, int64_t count, kpar_error *error) {
  if (count < 2 || replay->never_unrolls || !replay->passes) return replay;
  int most = most_copies(replay);
  if (most < 2 || (replay->never_unrolls = may_fail(replay->segment))) return replay;
  int copies = (int)kpar_divide_up(count, kpar_divide_up(count, most));
  kpar_replay **unrolled = &replay->unrolled[copies - 2];
  if (!*unrolled && !(*unrolled = kpar_replay_create(replay->cpu, replay->segment, copies, error))) return NULL;
  replay->never_unrolls = (*unrolled)->passes && count_passes(*unrolled) >= copies * count_passes(replay);
  return replay->never_unrolls ? replay : *unrolled;
}
