// Holds the real loads and stores against the plan's access records, so that every checked launch tests the analysis.
// The subscripts themselves are compared with their affine forms in the kernel: see record_test.c.
#include "backends/check/checker.h"

enum {
  LOADS = 1 << KP_READ | 1 << KP_COPY_FROM,
  STORES = 1 << KP_WRITE | 1 << KP_COPY_TO,
  MAY_BE_ATOMIC = KPAR_TRAIT_ATOMIC | KPAR_TRAIT_FOREIGN
};

// A record of a pointer does not tell whether what is done through it is atomic.
static unsigned uses_of(const kpar_code *code, const kpar_access_record *access) {
  unsigned plain = (access->reads ? LOADS : 0) | (access->writes ? STORES : 0);
  unsigned atomic = (unsigned)access->reads << KP_ATOMIC_READ | (unsigned)access->writes << KP_ATOMIC_WRITE;
  if (access->is_atomic) return atomic;
  return !access->indices && code->effects.traits & MAY_BE_ATOMIC ? plain | atomic : plain;
}

static void permit(const kpar_checker *checker, kpar_permit *permits, const kpar_region *region, kpar_permit more) {
  if (!region) return; // the view is empty
  permits[region - checker->regions].anywhere |= more.anywhere;
  permits[region - checker->regions].by_subscript |= more.by_subscript;
}

// Views that overlap are one region, which gets the records of them all.
static void add_record(const kpar_checker *checker, kpar_permit *permits, const kpar_code *code,
                       const kpar_access_record *access) {
  const kpar_symbol *symbol = access->symbol;
  uint8_t uses = (uint8_t)uses_of(code, access);
  bool has_other_ways = symbol->is_addressed || symbol->is_bare;
  const kpar_permit more = {access->indices && has_other_ways ? 0 : uses, uses};
  if (symbol->kind == KPAR_SYMBOL_VIEW)
    permit(checker, permits, kpar_region_at(checker, (uintptr_t)kpar_symbol_data(checker, symbol)), more);
  if (kpar_is_storage(symbol)) permit(checker, permits, checker->region_of[symbol->location], more);
  for (int r = 0; symbol->kind == KPAR_SYMBOL_RAW && r < checker->region_count; r++)
    if (checker->regions[r].symbol == symbol) permit(checker, permits, &checker->regions[r], more);
}

static kpar_permit *permits_of(kpar_checker *checker, const kpar_code *code) {
  kpar_permit *permits = kpar_arena_alloc(&checker->arena, (size_t)checker->region_count * sizeof *permits);
  if (!permits) kpar_abandon_with("out of memory");
  for (int r = 0; r < checker->region_count; r++)
    if (!checker->regions[r].symbol) permits[r].anywhere = UINT8_MAX;
  for (const kpar_access_record *access = code->accesses; access; access = access->next)
    add_record(checker, permits, code, access);
  return permits;
}

bool kpar_records_open(kpar_checker *checker) {
  int64_t last = 0;
  for (const kpar_code *code = checker->plan->codes; code; code = code->next) last = kpar_max(last, code->source->id);
  checker->codes = kpar_arena_alloc(&checker->arena, (size_t)(last + 1) * sizeof *checker->codes);
  for (const kpar_code *code = checker->plan->codes; code && checker->codes; code = code->next)
    checker->codes[code->source->id].code = code;
  return checker->codes != NULL;
}

void kpar_on_begin(int source) {
  kpar_checker *checker = kpar_checking;
  struct kpar_checked_code *running = &checker->codes[source];
  if (!running->permits) running->permits = permits_of(checker, running->code);
  checker->permits = running->permits;
  checker->last_store = 0;
}
