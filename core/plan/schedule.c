// The schedules of a plan. Each is the plain one with something varied, and a new one is a row of `variations`.
#include "core/plan/schedule.h"

#include <inttypes.h>
#include <omp.h>
#include <unistd.h>

#ifdef __x86_64__
#define IS_X86 true
#else
#define IS_X86 false
#endif

enum {
  USUAL_LANES = 32, // several registers' worth, to hide the latency of a recurrence
  NARROW_LANES = 8,
  WIDE_LANES = 256,
  BLOCKS_A_CORE = 8,
  SCATTER_UNROLL = 8,
  MAX_COPIED_ONCE = 2048,
  MAX_COPIED_OFTEN = 128,
  MIN_STRIP = 32,
  MIN_STRIP_BYTES = 128, // a strip is cut short to end at a cache line, so it must be longer than one
  MIN_STREAMED_ROW_BYTES = 256,
  MIN_STREAMED_BYTES = 32 << 20,
  MAX_STREAMED_MENTIONS = 4, // of one view: a wider stencil waits for the cache, not for memory
  STREAMING_DOUBT = 4,       // the tuner tries it on launches that are this many times smaller
  MAX_CACHE_BYTES_A_CORE = 16 << 20
};
static const double FORK_SECONDS = 3e-6; // a fork takes a microsecond on an idle machine

static kpar_lanes first_lanes(const kpar_plan *plan) {
  if (plan->check != KPAR_CHECK_NONE) return (kpar_lanes){0};
  bool may_grow =
      plan->root.effects.traits & KPAR_TRAIT_LOOPS && plan->policy < KPAR_POLICY_TEAM && !plan->numerics.fixes_order;
  return (kpar_lanes){.width = USUAL_LANES,
                      .has_whole_rounds = true,
                      .splits = true,
                      .unrolls = true,
                      .is_guess = true,
                      .min_blocks = may_grow ? BLOCKS_A_CORE * omp_get_num_procs() : 0};
}

kpar_schedule kpar_schedule_plain(const kpar_plan *plan) {
  bool copies = plan->check == KPAR_CHECK_NONE;
  return (kpar_schedule){.column_major = plan->column_major,
                         .simd = true,
                         .lanes = first_lanes(plan),
                         .scatter_unroll = SCATTER_UNROLL,
                         .max_copied_once = copies ? MAX_COPIED_ONCE : 0,
                         .max_copied_often = copies ? MAX_COPIED_OFTEN : 0,
                         .plain_atomics = plan->check == KPAR_CHECK_NONE,
                         .blocking = plan->numerics.blocking,
                         .fork_seconds = FORK_SECONDS};
}

bool kpar_view_is_streamed(const kpar_plan *plan, const kpar_schedule *schedule, const kpar_symbol *view) {
  const kpar_code *store = view->store;
  if (!store || view->overlaps || view->unit < 0 || store->returns || store->continues || store->labels) return false;
  int innermost = kpar_schedule_dimension(plan, schedule, plan->rank - 1);
  for (int d = 0; d < view->rank; d++)
    if ((view->stored_at[d] == innermost) != (d == view->unit)) return false;
  for (const kpar_step *step = plan->root.body; step; step = step->next)
    if (step->code == store) return true;
  return false;
}

// The C library gives the whole chip's cache, even to a process that has two of its cores.
static int64_t last_cache_bytes(void) {
  int64_t max = (int64_t)omp_get_num_procs() * MAX_CACHE_BYTES_A_CORE;
#ifdef _SC_LEVEL3_CACHE_SIZE
  return kpar_min(sysconf(_SC_LEVEL3_CACHE_SIZE), max);
#else
  return max; // musl does not say
#endif
}

static int64_t min_streamed_count(const kpar_plan *plan) {
  int64_t bytes = 0;
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->access_count > MAX_STREAMED_MENTIONS) return INT64_MAX;
    if (view->kind == KPAR_SYMBOL_VIEW && view->is_accessed) bytes += (int64_t)kpar_type_size(view->type);
  }
  return kpar_max(2 * last_cache_bytes(), MIN_STREAMED_BYTES) / kpar_max(bytes, 1);
}

// A view that a launch only fills need not be read into the cache first, which saves a third of the traffic of
// a(i) = b(i) + c(i) once that outgrows the cache. Heavy iterations do not wait for memory.
static bool stream(kpar_schedule *schedule, const kpar_plan *plan) {
  if (!IS_X86 || plan->kind == KPAR_LAUNCH_REDUCE ||
      plan->root.effects.traits & (KPAR_TRAIT_ORDERED | KPAR_TRAIT_LOOPS))
    return false;
  int64_t narrowest = INT64_MAX;
  KPAR_FOR_EACH_STREAMED(view, plan, schedule) narrowest = kpar_min(narrowest, (int64_t)kpar_type_size(view->type));
  if (narrowest == INT64_MAX) return false;
  schedule->strip = (int)kpar_max(MIN_STRIP, MIN_STRIP_BYTES / narrowest);
  schedule->min_row = MIN_STREAMED_ROW_BYTES / narrowest;
  schedule->min_count = min_streamed_count(plan);
  return true;
}

static bool interchange(kpar_schedule *schedule, const kpar_plan *plan) {
  schedule->column_major = !schedule->column_major;
  return plan->policy == KPAR_POLICY_MDRANGE && plan->rank > 1;
}

static bool force_lanes(kpar_schedule *schedule, const kpar_plan *plan) {
  (void)plan;
  schedule->lanes.is_guess = false;
  return true;
}

// For elements that lie apart, and for lanes that soon part.
static bool narrow(kpar_schedule *schedule, const kpar_plan *plan) {
  schedule->lanes.width = NARROW_LANES;
  return force_lanes(schedule, plan) && plan->root.effects.traits & KPAR_TRAIT_LOOPS;
}

// Each statement then runs along a row of memory.
static bool widen(kpar_schedule *schedule, const kpar_plan *plan) {
  schedule->lanes.width = WIDE_LANES;
  schedule->lanes.has_whole_rounds = schedule->lanes.unrolls = false;
  return force_lanes(schedule, plan) && plan->root.effects.traits & KPAR_TRAIT_LOOPS;
}

// The body as it is written, marked as independent.
static bool keep_body(kpar_schedule *schedule, const kpar_plan *plan) {
  (void)plan;
  schedule->lanes = (kpar_lanes){0};
  return true;
}

// The same, left to the compiler's own judgement: gathers are slow on some chips.
static bool drop_mark(kpar_schedule *schedule, const kpar_plan *plan) {
  schedule->simd = false;
  return keep_body(schedule, plan);
}

// Another library's functions may round otherwise at another width.
static bool use_512_bits(kpar_schedule *schedule, const kpar_plan *plan) {
  schedule->has_wide_vectors = true;
  return IS_X86 && !plan->numerics.fixes_lanes;
}

// Without each optimisation that the numerics lets it drop: what the others are tested against.
static bool simplify(kpar_schedule *schedule, const kpar_plan *plan) {
  schedule->simd = plan->numerics.fixes_lanes;
  schedule->lanes = (kpar_lanes){0};
  schedule->scatter_unroll = 0;
  schedule->plain_atomics = false;
  if (!plan->numerics.fixes_lanes) schedule->max_copied_once = schedule->max_copied_often = 0;
  if (!plan->numerics.fixes_order) schedule->blocking = (kpar_blocking){.min_block = 1};
  return true;
}

// The tuner tries them in this order, each on top of those that have won. So the likeliest come first, and where two
// set the same field the later holds.
static const struct {
  const char *name;
  bool (*vary)(kpar_schedule *schedule, const kpar_plan *plan); // false if it does not apply
} variations[] = {{"plain", NULL},        {"streamed", stream},  {"interchanged", interchange},
                  {"lanes", force_lanes}, {"512", use_512_bits}, {"narrow", narrow},
                  {"wide", widen},        {"simd", keep_body},   {"scalar", drop_mark},
                  {"naive", simplify}};
_Static_assert(KPAR_COUNT(variations) == KPAR_SCHEDULES, "a schedule for each variation");

static bool keeps_numerics(const kpar_schedule *schedule, const kpar_plan *plan) {
  const kpar_numerics *numerics = &plan->numerics;
  // Where a strip starts decides which iterations fall in a lane.
  if (numerics->fixes_lanes && (!schedule->simd || schedule->strip)) return false;
  return !numerics->fixes_order || (schedule->column_major == plan->column_major &&
                                    memcmp(&schedule->blocking, &numerics->blocking, sizeof numerics->blocking) == 0);
}

// Each version would have static variables of its own, and opaque C may hide some.
bool kpar_plan_has_versions(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  for (const kpar_code *code = plan->codes; code; code = code->next) traits |= code->effects.traits;
  return plan->check == KPAR_CHECK_NONE && !plan->has_opaque && !(traits & KPAR_TRAIT_STATE);
}

bool kpar_schedule_make(kpar_schedule *schedule, const kpar_plan *plan, kpar_variations chosen) {
  *schedule = kpar_schedule_plain(plan);
  if (!chosen) return true;
  schedule->min_count = INT64_MAX;
  bool applies = kpar_plan_has_versions(plan);
  for (int v = 0; applies && v < KPAR_SCHEDULES; v++)
    applies = !(chosen & KPAR_VARIATION(v)) || variations[v].vary(schedule, plan);
  return applies && keeps_numerics(schedule, plan);
}

kpar_variations kpar_schedule_promising(const kpar_plan *plan, int64_t count, bool has_wide_vectors) {
  bool is_large = count >= min_streamed_count(plan) / STREAMING_DOUBT;
  bool is_crossed = plan->crossed_by[kpar_plan_dimension(plan, plan->rank - 1)];
  kpar_variations promising = 0;
  for (int v = 0; v < KPAR_SCHEDULES; v++) {
    bool (*vary)(kpar_schedule *, const kpar_plan *) = variations[v].vary;
    if (vary == stream         ? is_large
        : vary == interchange  ? is_crossed
        : vary == use_512_bits ? has_wide_vectors
                               : vary != simplify)
      promising |= KPAR_VARIATION(v);
  }
  return promising;
}

const char *kpar_schedule_name(int number) { return variations[number].name; }

void kpar_schedule_print(const kpar_schedule *schedule, kpar_text *text) {
  kpar_text_printf(text,
                   "order=%s simd=%s lanes=%d strip=%d unroll=%d copies=%d,%d block=%" PRId64 " square=%" PRId64
                   " fork=%.0fns",
                   schedule->column_major ? "left" : "right", schedule->simd ? "yes" : "no", schedule->lanes.width,
                   schedule->strip, schedule->scatter_unroll, schedule->max_copied_once, schedule->max_copied_often,
                   schedule->blocking.min_block, schedule->blocking.square_side, schedule->fork_seconds * 1e9);
}
