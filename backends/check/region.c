// Finds the memory of a checked launch. Each array of scratch or privates gets its own, with a gap on either side, so
// that a pointer that runs off one does not land in the next.
#include "backends/check/checker.h"

#include <stdlib.h>

enum { GAP = 4096, RAW_PARTS = 4 };

static kpar_region *add_region(kpar_checker *checker, kpar_region region) {
  region.born = 1;
  checker->regions[checker->region_count] = region;
  return &checker->regions[checker->region_count++];
}

char *kpar_symbol_data(const kpar_checker *checker, const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_VIEW ? checker->job->slots[symbol->slot].pointer
                                          : checker->addresses[symbol->location];
}

static int by_address(const void *a, const void *b) {
  uintptr_t left = ((const kpar_region *)a)->begin, right = ((const kpar_region *)b)->begin;
  return (left > right) - (left < right);
}

static void add_views(kpar_checker *checker) {
  for (const kpar_symbol *view = checker->plan->arguments; view; view = view->next) {
    uintptr_t begin, end;
    if (view->kind != KPAR_SYMBOL_VIEW || !view->is_accessed) continue;
    kpar_view_span_from(kpar_bound(checker->job->bindings, view->name)->view, kpar_symbol_data(checker, view), &begin,
                        &end);
    add_region(checker, (kpar_region){begin, end - begin, view, .is_tracked = view->is_written});
  }
  int count = checker->region_count;
  qsort(checker->regions, (size_t)count, sizeof *checker->regions, by_address);
  checker->region_count = 0;
  for (kpar_region *next = checker->regions, *last = NULL; next < checker->regions + count; next++) {
    if (!last || next->begin >= last->begin + last->bytes) {
      last = add_region(checker, *next);
      continue;
    }
    last->bytes = (uintptr_t)kpar_max((int64_t)last->bytes, (int64_t)(next->begin + next->bytes - last->begin));
    last->is_tracked |= next->is_tracked;
  }
}

// Its `begin` is an offset until the memory is there.
static kpar_region *add_own(kpar_checker *checker, const kpar_symbol *symbol, kpar_owner owner, int64_t share,
                            size_t *used) {
  int64_t bytes = share * (owner == KPAR_OWNER_THREAD ? checker->plan->shape.team_size : 1);
  // A foreign function may set memory unseen.
  bool may_escape = !symbol || symbol->is_addressed || symbol->is_bare || symbol->kind == KPAR_SYMBOL_RAW;
  bool must_be_set = !may_escape || !(checker->plan->root.effects.traits & KPAR_TRAIT_FOREIGN);
  kpar_region region = {*used, (uintptr_t)bytes, symbol, owner, symbol != NULL, must_be_set, .share = (uintptr_t)share};
  *used += (size_t)kpar_round_up(bytes, 64) + GAP;
  return add_region(checker, region);
}

static void add_storage(kpar_checker *checker, const kpar_symbol *array, size_t *used) {
  int64_t share = (int64_t)kpar_type_size(array->type);
  for (int d = 0; d < array->rank; d++)
    share *= array->kind == KPAR_SYMBOL_SCRATCH ? checker->job->slots[array->slot + 1 + d].i64 : array->fixed[0];
  kpar_owner owner = kpar_symbol_is_per_thread(array) ? KPAR_OWNER_THREAD : KPAR_OWNER_TEAM;
  checker->region_of[array->location] = add_own(checker, array, owner, share, used);
}

// Moves the offsets in the launch's slots, those of the manager's slots too, to where each part now lies.
static void add_raw(kpar_checker *checker, kpar_per per, int level, size_t *used) {
  const kpar_symbol *raw = checker->plan->raw;
  kpar_value(*slots)[KPAR_RAW_SLOTS] = (void *)(checker->job->slots + raw->slot);
  int64_t shift = (int64_t)*used - slots[2 * per + level][KPAR_RAW_OFFSET].i64;
  for (int r = 0; r < KPAR_RAW_REGIONS; r++)
    if (r / 2 % 2 == (int)per && slots[r][KPAR_RAW_LEVEL].i64 == level) slots[r][KPAR_RAW_OFFSET].i64 += shift;
  bool is_shared = per == KPAR_PER_TEAM;
  int64_t share = is_shared ? checker->job->policy->scratch[level][per] : slots[2 + level][KPAR_RAW_STRIDE].i64;
  add_own(checker, raw, is_shared ? KPAR_OWNER_TEAM : KPAR_OWNER_THREAD, share, used)->level = level;
}

bool kpar_regions_open(kpar_checker *checker, size_t result_bytes) {
  const kpar_plan *plan = checker->plan;
  size_t locations = (size_t)plan->location_count + 1, used = GAP,
         slot_bytes = (size_t)plan->slot_count * sizeof(kpar_value);
  checker->regions = kpar_arena_alloc(&checker->arena, (locations + RAW_PARTS) * sizeof *checker->regions);
  checker->region_of = (kpar_region **)kpar_arena_alloc(&checker->arena, locations * sizeof(void *));
  checker->held = kpar_arena_alloc(&checker->arena, locations * sizeof *checker->held);
  if (!checker->regions || !checker->region_of || !checker->held) return false;
  add_views(checker);
  kpar_region *own = checker->regions + checker->region_count;
  for (const kpar_symbol *array = plan->storage; array; array = array->next) add_storage(checker, array, &used);
  for (int part = 0; plan->raw && part < RAW_PARTS; part++) add_raw(checker, (kpar_per)(part / 2), part % 2, &used);
  size_t rest = used, address_bytes = locations * sizeof(void *);
  add_own(checker, NULL, KPAR_OWNER_LAUNCH, (int64_t)(slot_bytes + address_bytes + 2 * result_bytes), &used);
  checker->memory = calloc(1, used);
  if (!checker->memory) return false;
  checker->slots = memcpy(checker->memory + rest, checker->job->slots, slot_bytes);
  checker->addresses = (char **)(checker->memory + rest + slot_bytes);
  checker->results = checker->memory + rest + slot_bytes + address_bytes;
  for (; own < checker->regions + checker->region_count; own++) {
    if (own->symbol)
      checker->addresses[own->symbol->location] = checker->memory + (own->symbol == plan->raw ? 0 : own->begin);
    own->begin += (uintptr_t)checker->memory;
  }
  return true;
}

void kpar_regions_close(kpar_checker *checker) {
  for (int r = 0; r < checker->region_count; r++) free((void *)checker->regions[r].pages);
  free(checker->memory);
}

void kpar_on_declare(int location) { kpar_checking->region_of[location]->born = ++kpar_checking->now; }

void kpar_on_hold(int location, void *variable) {
  kpar_checker *checker = kpar_checking;
  size_t bytes = checker->region_of[location]->share;
  char *home = checker->addresses[location] + (size_t)checker->rank * bytes;
  checker->held[checker->held_count++] = (struct kpar_held){memcpy(variable, home, bytes), home, bytes};
}

void kpar_on_release(void) {
  kpar_checker *checker = kpar_checking;
  for (const struct kpar_held *held = checker->held; held < checker->held + checker->held_count; held++)
    memcpy(held->home, held->variable, held->bytes);
  checker->held_count = 0;
  checker->rank = -1;
}
