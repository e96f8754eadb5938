// A schedule is all that decides only a CPU kernel's speed. Every schedule of a plan gives the same bits,
// unless fast_math has left those to the compiler.
#pragma once

#include "core/plan/known.h"

enum { KPAR_PLAIN_SCHEDULE, KPAR_SCHEDULES = 10 };

// A set of those schedules, whose variations of the plain one combine.
typedef uint32_t kpar_variations;
#define KPAR_VARIATION(number) ((kpar_variations)1 << (number) & ~1U)

// How the vectoriser takes a body apart.
typedef struct {
  int width;             // the iterations that run in step, or 0 to leave the body as it is
  bool has_whole_rounds; // which get code of their own, with the width compiled in
  bool splits;           // ranges at wraps and edges
  bool unrolls;          // short loops with known bounds, inside the lanes
  bool is_guess;         // it holds back where lanes seem likely to lose
  int min_blocks;        // a launch's blocks grow to whole rounds while there are this many; 0 if they may not
} kpar_lanes;

typedef struct {
  // What the generator reads.
  bool column_major; // an mdrange's first index runs fastest
  bool simd;         // an innermost loop without reducers is marked as independent
  kpar_lanes lanes;
  int strip;          // the iterations that are computed and then streamed to memory together, or 0
  int scatter_unroll; // of a light loop that updates an array reducer, or 0
  // The largest privates to keep in registers: when a thread has one iteration, and when it may have many.
  int max_copied_once, max_copied_often;
  bool plain_atomics;      // where a launch gives a thread memory to itself, as with a copy of a scatter
  bool has_wide_vectors;   // of 512 bits, which compilers avoid unless they are told
  const kpar_known *known; // the values that are compiled in, or NULL

  // What the launcher reads.
  kpar_blocking blocking;
  double fork_seconds; // the time on one thread from which a launch forks

  // The launches that it is expected to be the fastest for.
  int64_t min_count; // iterations, or INT64_MAX for none
  int64_t min_row;   // iterations along a tile's innermost dimension
} kpar_schedule;

// The first guess, which serves every launch.
kpar_schedule kpar_schedule_plain(const kpar_plan *plan);
// False for a kernel that keeps to its plain version.
bool kpar_plan_has_versions(const kpar_plan *plan);
// Applies variations in the order of their numbers. False if the plan cannot have them, as when they would change the
// bits.
bool kpar_schedule_make(kpar_schedule *schedule, const kpar_plan *plan, kpar_variations chosen);
// Those that are worth a compile, for launches of `count` iterations.
kpar_variations kpar_schedule_promising(const kpar_plan *plan, int64_t count, bool has_wide_vectors);
const char *kpar_schedule_name(int number);
void kpar_schedule_print(const kpar_schedule *schedule, kpar_text *text); // on one line

// Whether a schedule with a strip streams the view.
bool kpar_view_is_streamed(const kpar_plan *plan, const kpar_schedule *schedule, const kpar_symbol *view);
#define KPAR_FOR_EACH_STREAMED(view, plan, schedule)                                                                   \
  for (const kpar_symbol *(view) = (plan)->arguments; view; (view) = (view)->next)                                     \
    if (kpar_view_is_streamed(plan, schedule, view))

// The dimension of a launch that is `depth` loops from the outermost.
static inline int kpar_schedule_dimension(const kpar_plan *plan, const kpar_schedule *schedule, int depth) {
  return schedule->column_major || plan->policy == KPAR_POLICY_GRID ? plan->rank - 1 - depth : depth;
}
