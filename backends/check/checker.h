// The state of a fully checked launch. A clock ticks at each iteration, and an access is stamped with the time and its
// site. An earlier access is unordered with the present if it lies in an earlier iteration of a loop that is still
// running, or in a nowait loop that no barrier has followed. So the threads that iterations would get play no part.
#pragma once

#include "backends/check/check.h"
#include "backends/check/prelude/checker.h"

#include <setjmp.h>

enum {
  KPAR_SITE_BITS = 22,
  KPAR_MAX_LOOPS = 10,    // open at once: the launch, six mapped loops, and room for a team's
  KPAR_MAX_UNWAITED = 32, // older nowait loops are forgotten
  KPAR_NOTES = 256
};

// The time, above the site's offset in the module. 0 is no access.
typedef uint64_t kpar_stamp;
static inline uint64_t kpar_time_of(kpar_stamp stamp) { return stamp >> KPAR_SITE_BITS; }

typedef enum { KPAR_OWNER_LAUNCH, KPAR_OWNER_TEAM, KPAR_OWNER_THREAD } kpar_owner;

// Memory that the kernel may touch: views that overlap, one array of scratch or privates, or raw scratch.
typedef struct {
  uintptr_t begin, bytes;
  const kpar_symbol *symbol; // NULL for the launch's own slots and results
  kpar_owner owner;
  bool is_tracked; // something may write it
  bool must_be_set;
  int level;                  // of raw scratch
  uintptr_t share;            // bytes for each thread
  uint64_t born;              // earlier stamps are those of another team
  struct kpar_shadow **pages; // NULL until it is touched
} kpar_region;

// The uses of a region that a string's access records allow, as bits.
typedef struct {
  uint8_t anywhere, by_subscript;
} kpar_permit;

// A parallel loop that is running, or that nothing has waited for.
typedef struct {
  const kpar_step *step;
  int64_t lo[KPAR_MAX_INDICES], hi[KPAR_MAX_INDICES];
  int64_t ordinal;                // of the iteration, in row-major order
  uint64_t start, iteration, end; // times
  int64_t threads;                // 0 unless the loop relies on each thread's iterations running in order
  int depth;
  bool is_leaf, starts_team; // a leaf's iterations take one tick each
  kpar_text starts;          // otherwise: the time and the ordinal of each iteration that has left a stamp
  uint64_t stamps;           // how many there were when the iteration began
} kpar_loop;

// An iteration of some loop.
typedef struct {
  const kpar_loop *loop;
  int64_t ordinal;
} kpar_iteration;

typedef struct {
  kpar_job *job;
  const kpar_plan *plan;
  const atomic_bool *interrupted;
  kpar_arena arena;
  uintptr_t module, module_bytes, stack_top;
  uint64_t now, stamps[2]; // counts of those in views, and of all

  kpar_region *regions;
  int region_count;
  char *memory, **addresses; // of scratch and privates, by location
  kpar_region **region_of;
  kpar_value *slots;
  char *results;

  const kpar_step **steps; // by number
  kpar_loop loops[KPAR_MAX_LOOPS], unwaited[KPAR_MAX_UNWAITED];
  int depth, unwaited_count;
  int64_t rank; // of the thread, or -1
  // A private that is no array lives in a variable during its thread's iteration.
  struct kpar_held {
    void *variable;
    char *home;
    size_t bytes;
  } * held;
  int held_count;

  kpar_text phases; // when each committed phase ended, until it is waited for
  uint64_t landed;  // copies from before this time are complete

  const kp_site *statement, *latest;
  uint64_t statement_count;
  struct kpar_note {
    const void *element;
    const kp_site *site;
    uint64_t statement;
  } notes[KPAR_NOTES];
  // The last element of each subscript, by its site's place in the module: the notes may have lost it to another.
  const void **subscripted;
  size_t first_site, site_count;

  struct kpar_checked_code {
    const kpar_code *code;
    const kpar_permit *permits; // by region; NULL until it first runs
  } * codes;                    // by the number of their source
  const kpar_permit *permits;   // of the one that is running
  uintptr_t last_store;         // 0 unless its last access was one

  int upsweep_depth;
  bool in_dry_run;
  kpar_hash stored; // what a string stored in views in its dry run from the identity
  kpar_text undo;
} kpar_checker;

// launch.c: what a thread knows of the checked launch that it is in.
typedef struct {
  jmp_buf escape;
  struct kpar_check_status {
    const kpar_plan *plan;
    const kpar_cpu_program *program;
    kpar_error *error;
    atomic_bool has_failed;
  } * status;
} kpar_check_frame;

extern _Thread_local kpar_check_frame *kpar_current_frame;
extern _Thread_local kpar_checker *kpar_checking; // NULL if only bounds are checked

// The kernel's calls: kpar_on_stray and so on.
#define KPAR_HANDLER(name, parameters, arguments) void kpar_on_##name parameters;
KP_FAILURES(KPAR_HANDLER)
KP_EVENTS(KPAR_HANDLER)

// region.c
bool kpar_regions_open(kpar_checker *checker, size_t result_bytes);
void kpar_regions_close(kpar_checker *checker);
char *kpar_symbol_data(const kpar_checker *checker, const kpar_symbol *symbol);

// record.c
bool kpar_records_open(kpar_checker *checker);

// order.c
bool kpar_order_open(kpar_checker *checker);
void kpar_order_close(kpar_checker *checker);
// The earlier iteration that a time lies in, if nothing orders it before the present. Otherwise its loop is NULL.
kpar_iteration kpar_unordered(const kpar_checker *checker, uint64_t time, kpar_owner owner, bool needs_ordinal);

static inline kpar_region *kpar_region_at(const kpar_checker *checker, uintptr_t address) {
  for (kpar_region *region = checker->regions; region < checker->regions + checker->region_count; region++)
    if (address - region->begin < region->bytes) return region;
  return NULL;
}

// An access that is being checked.
typedef struct {
  kpar_region *region;
  uintptr_t address;
  size_t bytes;
  kp_use use;
  const kp_site *site;
} kpar_checked_access;

// report.c. Each abandons the launch.
_Noreturn void kpar_abandon_with(const char *message);
_Noreturn void kpar_report_assertion(int id);
_Noreturn void kpar_report_race(const kpar_checked_access *touch, kp_use earlier_use, const kp_site *earlier_site,
                                kpar_iteration earlier);
_Noreturn void kpar_report_copy(const kpar_checked_access *touch, kp_use copy_use, const kp_site *copy_site);
_Noreturn void kpar_report_stored_partial(const kp_site *at);
_Noreturn void kpar_report_unforeseen(const kpar_checked_access *touch);
_Noreturn void kpar_report_unset(const kpar_checked_access *touch);
_Noreturn void kpar_report_outside(const kpar_checked_access *touch);
_Noreturn void kpar_report_unguarded(const kpar_checked_access *touch); // without a region, it is a printf
