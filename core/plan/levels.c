// Which statement may stand at which level, and what to write instead.
#include "core/plan/planner.h"

#define AT(level) (1U << KPAR_AT_##level)

static unsigned allowed_levels(const kpar_node *node) {
  switch (node->kind) {
  case KPAR_NODE_CODE:
  case KPAR_NODE_LET:
  case KPAR_NODE_VAR:
  case KPAR_NODE_SEQ:
  case KPAR_NODE_WHEN:
  case KPAR_NODE_OTHERWISE:
  case KPAR_NODE_WHILE: return ~0U;
  case KPAR_NODE_RANGE: return node->over & KPAR_OVER_THREADS ? AT(TEAM) : AT(THREAD);
  case KPAR_NODE_PER_THREAD: return AT(TEAM) | AT(THREAD);
  case KPAR_NODE_MAPPED: return AT(GRID) | AT(TEAM) | AT(ITEM);
  default: return AT(TEAM);
  }
}

static const char *advice(const kpar_node *node, kpar_level level) {
  bool is_range = node->kind == KPAR_NODE_RANGE;
  if (level == KPAR_AT_GRID) return "move it inside the innermost group loop";
  if (level == KPAR_AT_ITEM) return is_range ? "use kp.loop or kp.seq here" : "move it out to a group loop's block";
  if (level == KPAR_AT_TEAM) return "put it inside kp.team_thread_range or kp.per_thread, or use kp.team_vector_range";
  if (!is_range && node->kind != KPAR_NODE_MAPPED) return "move it out of the parallel loop around it";
  return level == KPAR_AT_THREAD ? "use kp.thread_vector_range or kp.seq here" : "use kp.seq here";
}

void kpar_check_level(kpar_planner *planner, const kpar_node *node, kpar_context where) {
  static const char *const level_names[] = {"outside the innermost group loop", "at team level", "at thread level",
                                            "at vector level", "in a local or global loop"};
  kpar_policy_kind policy = planner->plan->policy;
  unsigned allowed = allowed_levels(node);
  if (node->kind == KPAR_NODE_MAPPED && policy != KPAR_POLICY_GRID)
    kpar_refuse(planner, node->site, "%s needs the policy kp.grid {}", node->what);
  if (allowed & 1U << where.level) return;
  if (policy <= KPAR_POLICY_MDRANGE)
    kpar_refuse(planner, node->site, "%s needs a kp.team policy; under a range, use kp.seq", node->what);
  kpar_refuse(planner, node->site, "%s belongs at %s level, but stands %s; %s", node->what,
              allowed == AT(THREAD) ? "thread" : "team", level_names[where.level], advice(node, where.level));
}
