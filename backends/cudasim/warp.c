#include "backends/cudasim/warp.h"

#include "core/base/integer.h"

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4, WIDEST_ACCESS = 16, PATIENCE = 4 };

// One instruction's accesses to one kind of memory. Each is aligned to its size.
typedef struct {
  uint32_t instruction;
  unsigned lanes, bytes;
  uintptr_t addresses[KPAR_SIM_LANES];
} request;

static void blame(kpar_sim_warp *warp, const request *r, kpar_waste waste, int64_t amount) {
  for (unsigned tried = 0; amount && tried < KPAR_SIM_PLACES; tried++) {
    struct kpar_sim_waste *entry = &warp->wastes[(r->instruction + tried) % KPAR_SIM_PLACES];
    if (entry->instruction && entry->instruction != r->instruction) continue;
    entry->instruction = r->instruction;
    entry->amounts[waste] += amount;
    return;
  }
}

// Lists, in order, the distinct units of memory that some of the lanes ask for.
static int distinct(const request *r, unsigned lanes, unsigned unit_bytes, uintptr_t units[KPAR_SIM_LANES]) {
  int count = 0;
  KPAR_SIM_EACH_LANE(lane, lanes & r->lanes) {
    uintptr_t unit = r->addresses[lane] >> __builtin_ctz(unit_bytes);
    int at = count;
    while (at > 0 && units[at - 1] > unit) at--;
    if (at > 0 && units[at - 1] == unit) continue;
    for (int later = count++; later > at; later--) units[later] = units[later - 1];
    units[at] = unit;
  }
  return count;
}

static void count_sectors(kpar_sim_warp *warp, const request *r) {
  uintptr_t units[KPAR_SIM_LANES];
  int64_t used = (int64_t)distinct(r, ~0U, r->bytes, units) * r->bytes;
  int64_t fetched = (int64_t)distinct(r, ~0U, SECTOR_BYTES, units) * SECTOR_BYTES;
  warp->counts[KPAR_BYTES_USED] += used;
  warp->counts[KPAR_BYTES_FETCHED] += fetched;
  blame(warp, r, KPAR_WASTED_BYTES, fetched - used);
}

// A wavefront takes one word from each bank. So accesses of 8 bytes are served by half-warps, and those of 16 by
// quarters, in which an access covers a whole group of neighbouring banks.
static void count_bank_conflicts(kpar_sim_warp *warp, const request *r) {
  unsigned unit_bytes = r->bytes > BANK_BYTES ? r->bytes : BANK_BYTES, groups = BANKS * BANK_BYTES / unit_bytes;
  for (unsigned first = 0; first < KPAR_SIM_LANES; first += groups) {
    uintptr_t units[KPAR_SIM_LANES];
    unsigned char asked[BANKS] = {0};
    int64_t wavefronts = 1;
    for (int u = distinct(r, ~0U >> (KPAR_SIM_LANES - groups) << first, unit_bytes, units); u > 0; u--)
      wavefronts = kpar_max(wavefronts, ++asked[units[u - 1] & (groups - 1)]);
    warp->counts[KPAR_BANK_CONFLICTS] += wavefronts - 1;
    blame(warp, r, KPAR_WASTED_WAVEFRONTS, wavefronts - 1);
  }
}

static void count_request(kpar_sim_warp *warp, const request *r, bool is_shared, bool is_atomic) {
  int active = __builtin_popcount(r->lanes);
  warp->counts[KPAR_REQUESTS]++;
  warp->counts[KPAR_IDLE_LANES] += KPAR_SIM_LANES - active;
  if (is_shared) count_bank_conflicts(warp, r);
  if (!is_shared && !is_atomic) count_sectors(warp, r);
  if (!is_atomic) return;
  uintptr_t units[KPAR_SIM_LANES];
  int collisions = active - distinct(r, ~0U, r->bytes, units);
  warp->counts[KPAR_ATOMIC_CONFLICTS] += collisions;
  blame(warp, r, KPAR_WASTED_ATOMICS, collisions);
}

static const kpar_sim_event *next_event(const kpar_sim_warp *warp, unsigned lane) {
  return &warp->logs[lane].events[warp->logs[lane].first];
}

// A struct or a memcpy goes in the widest pieces that its size and its addresses allow.
static void count_access(kpar_sim_warp *warp, unsigned lanes) {
  const kpar_sim_event *any = next_event(warp, (unsigned)__builtin_ctz(lanes));
  uintptr_t bits = WIDEST_ACCESS;
  KPAR_SIM_EACH_LANE(lane, lanes) bits |= next_event(warp, lane)->address | next_event(warp, lane)->bytes;
  request r = {.instruction = (uint32_t)any->place, .lanes = lanes, .bytes = (unsigned)(bits & -bits)};
  for (uint64_t offset = 0; r.lanes; offset += r.bytes) {
    KPAR_SIM_EACH_LANE(lane, r.lanes) r.addresses[lane] = next_event(warp, lane)->address + offset;
    count_request(warp, &r, any->is_shared, any->is_atomic);
    KPAR_SIM_EACH_LANE(lane, r.lanes)
    if (next_event(warp, lane)->bytes == offset + r.bytes) r.lanes &= ~(1U << lane);
  }
}

// Those of the lanes that go next.
static unsigned foremost(const kpar_sim_warp *warp, unsigned lanes) {
  uint64_t least = UINT64_MAX;
  unsigned found = 0;
  KPAR_SIM_EACH_LANE(lane, lanes) {
    const kpar_sim_event *event = next_event(warp, lane);
    uint64_t place = event->place << 1 | event->is_shared; // one pointer may lead to either memory
    if (place < least) found = 0;
    if (place <= least) found |= 1U << lane, least = place;
  }
  return found;
}

// Returns whether there was an atomic among the events.
static bool replay(kpar_sim_warp *warp, unsigned lanes, unsigned unfinished) {
  bool has_atomics = false;
  while (lanes && !(unfinished & ~lanes)) {
    unsigned together = foremost(warp, lanes);
    const kpar_sim_event *any = next_event(warp, (unsigned)__builtin_ctz(together));
    has_atomics |= any->is_atomic;
    if (any->bytes) count_access(warp, together);
    KPAR_SIM_EACH_LANE(lane, together) {
      kpar_sim_log *log = &warp->logs[lane];
      log->first = (log->first + 1) % KPAR_SIM_LOG_EVENTS;
      if (--log->count == 0) lanes &= ~(1U << lane);
    }
  }
  return has_atomics;
}

unsigned kpar_sim_warp_replay(kpar_sim_warp *warp, unsigned unfinished) {
  unsigned lanes = 0, with_room = 0, starved = 0;
  KPAR_SIM_EACH_LANE(lane, ~0U) lanes |= (unsigned)(warp->logs[lane].count > 0) << lane;
  bool has_atomics = replay(warp, lanes, unfinished);
  KPAR_SIM_EACH_LANE(lane, unfinished) {
    kpar_sim_log *log = &warp->logs[lane];
    bool is_full = log->count == KPAR_SIM_LOG_EVENTS;
    log->starved = is_full && has_atomics ? log->starved + 1 : 0;
    with_room |= (unsigned)!is_full << lane;
    starved |= (unsigned)(log->starved > PATIENCE) << lane;
  }
  // The others may be spinning on a lock that one of these holds. A GPU, too, lets them go on in the end.
  replay(warp, starved, 0);
  return with_room | starved;
}
