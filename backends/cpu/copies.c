// A copy spans all the memory from its view's first element to its last, so that the strides stay the same. It starts
// as the operation's identity, and what is still that at the end is not joined: other memory is never touched.
#include "backends/cpu/copies.h"

#include "core/memory/pages.h"

#include <math.h>

enum {
  LINE = 64,
  PAGE = 4096,
  KEPT_BYTES = 64 << 20,
  MAX_BYTES = 256 << 20, // of all threads together, unless that is less than the next
  MAX_BYTES_A_THREAD = 16 << 20,
  TRIAL_TURN = 2,    // launches, since the first of each kind may have pages to fault in
  TRIAL_PERIOD = 256 // launches, after which the data may have changed
};
static const double SECONDS_A_BYTE = 2e-10;                                          // to start a copy and join it
static const double SURE_SHARE = 1. / 16, LIKELY_SHARE = 1. / 2, POSSIBLE_SHARE = 2; // of the launch's time
// Guesses for a kernel that has not been timed. Its first launch is not judged by less than the last.
static const double SECONDS_AN_ITERATION = 2e-9, SECONDS_A_LOOP = 64e-9, FIRST_SECONDS = 1e-3;

static const kpar_argument *argument_of(const kpar_job *job, const kpar_symbol *view) {
  return kpar_bound(job->bindings, view->name);
}

bool kpar_job_is_unseen(const kpar_job *job) {
  for (const kpar_symbol *view = job->plan->arguments; view; view = view->next)
    if (view->kind == KPAR_SYMBOL_VIEW && view->is_written && argument_of(job, view)->view->buffer->is_external)
      return false;
  return true;
}

// Where a view's elements lie, counted from the one at index 0.
typedef struct {
  int64_t first, count;
} span;

static span span_of(const kpar_job *job, const kpar_symbol *view) {
  const kpar_value *extents = job->slots + view->slot + 1, *strides = extents + view->rank;
  span all = {0, 1};
  for (int d = 0; d < view->rank; d++) {
    if (extents[d].i64 == 0) return (span){0};
    int64_t reach = (extents[d].i64 - 1) * strides[d].i64;
    all.first += kpar_min(reach, 0);
    all.count += kpar_max(reach, -reach);
  }
  return all;
}

// With room to be aligned as the view is.
static size_t room_for(const kpar_job *job, const kpar_symbol *view) {
  return (size_t)kpar_round_up(span_of(job, view).count * (int64_t)kpar_type_size(view->type) + LINE, LINE);
}

#define FOR_EACH_SCATTER(each, copies, wanted)                                                                         \
  for (const kpar_scatter *(each) = (copies)->scatters->items;                                                         \
       (each) < (copies)->scatters->items + (copies)->scatters->count; (each)++)                                       \
    if ((each)->group & (wanted))

static size_t bytes_of(const kpar_copies *copies, unsigned groups) {
  size_t bytes = 0;
  FOR_EACH_SCATTER(each, copies, groups) bytes += room_for(copies->job, each->view);
  return bytes;
}

// Choosing.

static unsigned groups_within(const kpar_copies *copies, unsigned groups, double max_bytes) {
  FOR_EACH_SCATTER(each, copies, ~groups)
  if ((double)bytes_of(copies, groups | each->group) <= max_bytes) groups |= each->group;
  return groups;
}

static double expected_seconds(const kpar_job *job, double seconds, int threads) {
  double share = (double)job->count / threads;
  if (seconds >= 0) return seconds * share;
  bool loops = job->plan->root.effects.traits & KPAR_TRAIT_LOOPS;
  return fmax(share * (loops ? SECONDS_A_LOOP : SECONDS_AN_ITERATION), FIRST_SECONDS);
}

static bool is_near(double a, double b) { return a < 2 * b && b < 2 * a; }

// How often a launch updates a view is not known, nor how often threads collide. So the two ways take turns.
static bool wins_trial(const kpar_copy_trial *trial) {
  if (trial->launches < 2 * TRIAL_TURN) return trial->guess == (trial->launches < TRIAL_TURN);
  return trial->seconds[true] < trial->seconds[false];
}

static unsigned choose(kpar_copies *copies, kpar_copy_trial *trial, double seconds, double max_bytes) {
  double affordable = seconds / SECONDS_A_BYTE;
  unsigned sure = groups_within(copies, 0, fmin(max_bytes, SURE_SHARE * affordable));
  unsigned all = groups_within(copies, sure, max_bytes);
  if (all == sure) return sure;
  int64_t count = copies->job->count;
  size_t bytes = bytes_of(copies, all);
  if (trial->launches >= TRIAL_PERIOD || !is_near((double)count, (double)trial->count) ||
      !is_near((double)bytes, (double)trial->bytes)) {
    if ((double)bytes > POSSIBLE_SHARE * affordable)
      return groups_within(copies, sure, fmin(max_bytes, LIKELY_SHARE * affordable));
    *trial = (kpar_copy_trial){count, bytes, 0, (double)bytes <= LIKELY_SHARE * affordable, {INFINITY, INFINITY}};
  }
  copies->trial = trial;
  copies->tries_copies = wins_trial(trial);
  return copies->tries_copies ? all : sure;
}

void kpar_copy_memory_free(kpar_copy_memory *memory) {
  if (memory->pages) {
    kpar_pages_unmap(memory->pages, memory->bytes);
    kpar_pages_unclaim(memory->bytes);
  }
  *memory = (kpar_copy_memory){0};
}

static bool reserve(kpar_copy_memory *memory, size_t bytes) {
  if (bytes <= memory->bytes) return true;
  kpar_copy_memory_free(memory);
  if (!kpar_pages_claim(bytes)) return false;
  memory->pages = kpar_pages_map(bytes);
  if (memory->pages)
    memory->bytes = bytes;
  else
    kpar_pages_unclaim(bytes);
  return memory->pages;
}

static size_t slot_bytes(const kpar_job *job) {
  return (size_t)kpar_round_up(job->plan->slot_count * (int64_t)sizeof(kpar_value), LINE);
}

void kpar_copies_open(kpar_copies *copies, kpar_copy_trial *trial, double seconds, int threads) {
  copies->first_thread = kpar_job_is_unseen(copies->job);
  int copiers = threads - copies->first_thread;
  double max_bytes = fmax((double)MAX_BYTES / copiers, MAX_BYTES_A_THREAD);
  copies->groups = trial ? choose(copies, trial, expected_seconds(copies->job, seconds, threads), max_bytes)
                         : groups_within(copies, 0, max_bytes);
  if (!copies->groups) return;
  copies->thread_bytes =
      (size_t)kpar_round_up((int64_t)(slot_bytes(copies->job) + bytes_of(copies, copies->groups)), PAGE);
  if (!reserve(copies->memory, (size_t)copiers * copies->thread_bytes)) copies->groups = 0;
}

void kpar_copies_close(const kpar_copies *copies, double seconds, int64_t count) {
  if (copies->memory->bytes > KEPT_BYTES) kpar_copy_memory_free(copies->memory);
  if (!copies->trial) return;
  double *least = &copies->trial->seconds[copies->tries_copies];
  *least = fmin(*least, seconds / (double)count);
  copies->trial->launches++;
}

// Starting and joining.

#define SUM(a, b) ((a) + (b))
#define LESSER(a, b) ((a) <= (b) || (a) != (a) ? (a) : (b))
#define GREATER(a, b) ((a) >= (b) || (a) != (a) ? (a) : (b))
#define BOTH(a, b) ((a) & (b))
#define EITHER(a, b) ((a) | (b))

// Defines the operation for a type T, whose bits are a U.
#define OPERATION(name, T, U, identity, JOIN)                                                                          \
  typedef union {                                                                                                      \
    T value;                                                                                                           \
    U bits;                                                                                                            \
  } name##_cell;                                                                                                       \
  static void start_##name(void *copy, int64_t count) {                                                                \
    for (int64_t e = 0; e < count; e++) ((name##_cell *)copy)[e].value = (identity);                                   \
  }                                                                                                                    \
  static void join_##name(void *view, const void *copy, int64_t count, bool is_seen) {                                 \
    const name##_cell *from = copy, untouched = {identity};                                                            \
    for (name##_cell *to = view, *end = to + count, old, next; to < end; to++, from++) {                               \
      if (from->bits == untouched.bits) continue;                                                                      \
      old.bits = __atomic_load_n(&to->bits, __ATOMIC_RELAXED);                                                         \
      do next.value = JOIN(old.value, from->value);                                                                    \
      while (is_seen && !__atomic_compare_exchange_n(&to->bits, &old.bits, next.bits, false, __ATOMIC_RELAXED,         \
                                                     __ATOMIC_RELAXED));                                               \
      if (!is_seen) *to = next;                                                                                        \
    }                                                                                                                  \
  }

// Sums of integers wrap, so they need no sign. -0 is the one real whose addition changes neither zero.
#define OPERATIONS_OF(X, bits, real, I, U)                                                                             \
  X(add_f##bits, real, U, -0.0F, SUM)                                                                                  \
  X(min_f##bits, real, U, INFINITY, LESSER)                                                                            \
  X(max_f##bits, real, U, -INFINITY, GREATER)                                                                          \
  X(min_i##bits, I, U, INT##bits##_MAX, kpar_min)                                                                      \
  X(max_i##bits, I, U, INT##bits##_MIN, kpar_max)                                                                      \
  X(add_u##bits, U, U, 0, SUM)                                                                                         \
  X(min_u##bits, U, U, UINT##bits##_MAX, LESSER)                                                                       \
  X(max_u##bits, U, U, 0, GREATER)                                                                                     \
  X(and_u##bits, U, U, UINT##bits##_MAX, BOTH)                                                                         \
  X(or_u##bits, U, U, 0, EITHER)
OPERATIONS_OF(OPERATION, 32, float, int32_t, uint32_t)
OPERATIONS_OF(OPERATION, 64, double, int64_t, uint64_t)

typedef struct {
  void (*start)(void *copy, int64_t count);
  void (*join)(void *view, const void *copy, int64_t count, bool is_seen);
} operation;

#define OF(name)                                                                                                       \
  { start_##name, join_##name }
#define ROWS(bits)                                                                                                     \
  [KPAR_F##bits] = {{0}, OF(add_f##bits), OF(min_f##bits), OF(max_f##bits)},                                           \
  [KPAR_I##bits] = {{0}, OF(add_u##bits), OF(min_i##bits), OF(max_i##bits), OF(and_u##bits), OF(or_u##bits)},          \
  [KPAR_U##bits] = {{0}, OF(add_u##bits), OF(min_u##bits), OF(max_u##bits), OF(and_u##bits), OF(or_u##bits)}
static const operation operations[KPAR_TYPE_COUNT][KPAR_SCATTER_OR + 1] = {ROWS(32), ROWS(64)};

static kpar_value *slots_of(const kpar_copies *copies, int thread) {
  return (kpar_value *)(copies->memory->pages + (size_t)(thread - copies->first_thread) * copies->thread_bytes);
}

static char *element(const kpar_value *slots, const kpar_symbol *view, int64_t position) {
  return (char *)slots[view->slot].pointer + position * (int64_t)kpar_type_size(view->type);
}

const kpar_value *kpar_copies_start(const kpar_copies *copies, int thread) {
  const kpar_job *job = copies->job;
  if (!copies->groups || thread < copies->first_thread) return job->slots;
  kpar_value *slots = memcpy(slots_of(copies, thread), job->slots, (size_t)job->plan->slot_count * sizeof *slots);
  char *room = (char *)slots + slot_bytes(job);
  FOR_EACH_SCATTER(each, copies, copies->groups) {
    const kpar_symbol *view = each->view;
    span all = span_of(job, view);
    char *first = room + (uintptr_t)element(job->slots, view, all.first) % LINE;
    slots[view->slot].pointer = first - all.first * (int64_t)kpar_type_size(view->type);
    operations[view->type][each->kind].start(first, all.count);
    room += room_for(job, view);
  }
  return slots;
}

void kpar_copies_join(const kpar_copies *copies, int thread, int threads) {
  FOR_EACH_SCATTER(each, copies, copies->groups) {
    const kpar_symbol *view = each->view;
    span all = span_of(copies->job, view);
    int64_t from = all.first + all.count * thread / threads, to = all.first + all.count * (thread + 1) / threads;
    for (int other = copies->first_thread; other < threads; other++)
      operations[view->type][each->kind].join(element(copies->job->slots, view, from),
                                              element(slots_of(copies, other), view, from), to - from,
                                              !copies->first_thread);
  }
}
