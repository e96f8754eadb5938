// Checks each access against the stamps that earlier ones have left. A page of memory gets stamps for a use when it is
// first used so, one for each grain: the finest unit in which the page has been touched.
#include "backends/check/checker.h"

#include <stdlib.h>

enum { PAGE_SHIFT = 10, PAGE = 1 << PAGE_SHIFT, COARSEST = 3, NEAR = 1 << 20 };

typedef struct kpar_shadow {
  unsigned grain; // a shift
  unsigned uses;  // that have stamps
  kpar_stamp *stamps[KP_USES];
} shadow;

#define USE(name) (1U << KP_##name)
static const unsigned races_with[KP_USES] = {[KP_READ] = USE(WRITE) | USE(ATOMIC_WRITE),
                                             [KP_ATOMIC_READ] = USE(WRITE),
                                             [KP_WRITE] = USE(READ) | USE(ATOMIC_READ) | USE(WRITE) | USE(ATOMIC_WRITE),
                                             [KP_ATOMIC_WRITE] = USE(READ) | USE(WRITE)};

static bool is_store(kp_use use) { return use == KP_WRITE || use == KP_ATOMIC_WRITE; }

static kpar_stamp stamp_of(const kpar_checker *checker, const kp_site *site) {
  uintptr_t offset = ((uintptr_t)site - checker->module) / sizeof(long);
  return checker->now << KPAR_SITE_BITS | (offset >> KPAR_SITE_BITS ? 0 : offset);
}

static const kp_site *site_of(const kpar_checker *checker, kpar_stamp stamp) {
  uintptr_t offset = stamp % (1U << KPAR_SITE_BITS) * sizeof(long);
  return offset ? (const kp_site *)(checker->module + offset) : NULL; // NOLINT(performance-no-int-to-ptr)
}

void kpar_on_here(const kp_site *at) {
  kpar_checking->statement = at;
  kpar_checking->statement_count++;
}

static struct kpar_note *note_for(kpar_checker *checker, const volatile void *element) {
  return &checker->notes[((uintptr_t)element * UINT64_C(0x9E3779B97F4A7C15) >> 56) % KPAR_NOTES];
}

static void *allocated(void *memory) {
  if (!memory) kpar_abandon_with("out of memory");
  return memory;
}

// With room to spare on both sides, so that it is seldom called.
__attribute__((noinline)) static void make_room_for_site(kpar_checker *checker, size_t site) {
  size_t first = checker->site_count ? checker->first_site : site, count = checker->site_count;
  size_t margin = (site < first ? first - site : site - first) + count + 1, below = margin < first ? margin : first;
  const void **wider = (const void **)allocated(kpar_arena_alloc(&checker->arena, (below + margin) * sizeof *wider));
  for (size_t s = 0; s < count; s++) wider[below + s] = checker->subscripted[s];
  checker->subscripted = wider;
  checker->first_site = first - below;
  checker->site_count = below + margin;
}

// A subscript is evaluated some time before its element is loaded or stored.
void kpar_on_note(const void *element, const kp_site *at) {
  kpar_checker *checker = kpar_checking;
  size_t site = ((uintptr_t)at - checker->module) / 16; // no two sites lie closer
  if (site - checker->first_site >= checker->site_count) make_room_for_site(checker, site);
  checker->subscripted[site - checker->first_site] = element;
  *note_for(checker, element) = (struct kpar_note){element, at, checker->statement_count};
  checker->latest = at;
}

static const kp_site *site_for(kpar_checker *checker, const volatile void *address) {
  const struct kpar_note *note = note_for(checker, address);
  if (note->element == address && note->statement == checker->statement_count) return note->site;
  return checker->statement ? checker->statement : checker->latest;
}

static bool was_subscripted(kpar_checker *checker, const volatile void *address) {
  bool is_found = note_for(checker, address)->element == address;
  for (size_t s = 0; s < checker->site_count && !is_found; s++) is_found = checker->subscripted[s] == address;
  return is_found;
}

// The two parts of a complex element may be touched one at a time.
static uintptr_t element_of(const kpar_checked_access *touch) {
  const kpar_symbol *symbol = touch->region->symbol;
  if (!symbol || !kpar_type_is_complex(symbol->type)) return touch->address;
  return touch->address - (touch->address - touch->region->begin) % kpar_type_size(symbol->type);
}

static inline bool is_recorded(kpar_checker *checker, const kpar_checked_access *touch) {
  if (!checker->permits) return true;
  const kpar_permit *permit = &checker->permits[touch->region - checker->regions];
  uintptr_t element = element_of(touch);
  // The value of an assignment may be loaded back.
  bool is_reload = touch->use == KP_READ && element == checker->last_store;
  checker->last_store = touch->use == KP_WRITE || is_reload ? element : 0;
  return permit->anywhere >> touch->use & 1 || is_reload ||
         (permit->by_subscript >> touch->use & 1 && was_subscripted(checker, (const void *)element));
}

static kpar_stamp *new_stamps(kpar_checker *checker, unsigned grain) {
  return allocated(kpar_arena_alloc(&checker->arena, (PAGE >> grain) * sizeof(kpar_stamp)));
}

static void refine(kpar_checker *checker, shadow *page, unsigned grain) {
  for (int use = 0; use < KP_USES; use++) {
    const kpar_stamp *coarse = page->stamps[use];
    if (coarse) page->stamps[use] = new_stamps(checker, grain);
    for (int g = 0; coarse && g < PAGE >> grain; g++) page->stamps[use][g] = coarse[g >> (page->grain - grain)];
  }
  page->grain = grain;
}

__attribute__((noinline)) static shadow *prepare_page(kpar_checker *checker, const kpar_checked_access *touch,
                                                      size_t offset) {
  kpar_region *region = touch->region;
  if (!region->pages) region->pages = (shadow **)allocated(calloc(region->bytes / PAGE + 1, sizeof(void *)));
  shadow **page = &region->pages[offset / PAGE];
  unsigned grain = (unsigned)__builtin_ctzl((touch->address - region->begin) | touch->bytes | 1U << COARSEST);
  if (!*page) {
    *page = allocated(kpar_arena_alloc(&checker->arena, sizeof **page));
    (*page)->grain = grain;
  }
  if (grain < (*page)->grain) refine(checker, *page, grain);
  if (!(*page)->stamps[touch->use]) (*page)->stamps[touch->use] = new_stamps(checker, (*page)->grain);
  (*page)->uses |= 1U << touch->use;
  return *page;
}

static inline shadow *page_for(kpar_checker *checker, const kpar_checked_access *touch, size_t offset) {
  shadow *page = touch->region->pages ? touch->region->pages[offset / PAGE] : NULL;
  bool is_ready = page && page->stamps[touch->use] && !((offset | touch->bytes) & ((1U << page->grain) - 1));
  return is_ready ? page : prepare_page(checker, touch, offset);
}

static inline uint64_t time_at(const shadow *page, kp_use use, size_t grain) {
  return page->stamps[use] ? kpar_time_of(page->stamps[use][grain]) : 0;
}

static void check_copies(const kpar_checker *checker, const kpar_checked_access *touch, const shadow *page,
                         size_t grain) {
  for (kp_use copy = is_store(touch->use) ? KP_COPY_FROM : KP_COPY_TO; copy <= KP_COPY_TO; copy++)
    if (time_at(page, copy, grain) >= checker->landed)
      kpar_report_copy(touch, copy, site_of(checker, page->stamps[copy][grain]));
}

// Most stamps are from the present iteration, or from before there was any.
static inline bool may_be_unordered(const kpar_checker *checker, const kpar_region *region, uint64_t time) {
  return time >= region->born &&
         time < checker->loops[checker->depth - 1].iteration + (checker->unwaited_count ? checker->now : 0);
}

static inline void check_grain(kpar_checker *checker, const kpar_checked_access *touch, shadow *page, size_t grain) {
  const kpar_region *region = touch->region;
  if (page->uses >= USE(COPY_FROM) && touch->use < KP_COPY_FROM) check_copies(checker, touch, page, grain);
  for (unsigned uses = page->uses & races_with[touch->use]; uses; uses &= uses - 1) {
    kp_use other = (kp_use)__builtin_ctz(uses);
    kpar_stamp stamp = page->stamps[other][grain];
    if (!may_be_unordered(checker, region, kpar_time_of(stamp))) continue;
    kpar_iteration earlier = kpar_unordered(checker, kpar_time_of(stamp), region->owner, true);
    if (earlier.loop) kpar_report_race(touch, other, site_of(checker, stamp), earlier);
  }
  // A copy of a whole struct may include its padding.
  if (region->must_be_set && touch->use <= KP_ATOMIC_READ && touch->bytes <= sizeof(long) &&
      time_at(page, KP_WRITE, grain) < region->born && time_at(page, KP_ATOMIC_WRITE, grain) < region->born)
    kpar_report_unset(touch);
  // Whatever is unordered with this access later on is so with an earlier one that is unordered now, which stays.
  kpar_stamp *own = &page->stamps[touch->use][grain];
  if (touch->use != KP_WRITE && touch->use < KP_COPY_FROM && may_be_unordered(checker, region, kpar_time_of(*own)) &&
      kpar_unordered(checker, kpar_time_of(*own), region->owner, false).loop)
    return;
  *own = stamp_of(checker, touch->site);
  checker->stamps[0] += region->owner == KPAR_OWNER_LAUNCH;
  checker->stamps[1] += region->owner != KPAR_OWNER_THREAD;
}

static bool is_within(const kpar_checker *checker, const kpar_checked_access *touch) {
  const kpar_region *region = touch->region;
  uintptr_t offset = touch->address - region->begin, bytes = region->bytes;
  if (region->owner == KPAR_OWNER_THREAD && checker->rank >= 0) {
    offset -= (uintptr_t)checker->rank * region->share;
    bytes = region->share;
  }
  return offset < bytes && touch->bytes <= bytes - offset;
}

// A kernel also has its stack, its tables, and whatever foreign functions give it.
__attribute__((noinline)) static void check_stray(kpar_checker *checker, kpar_checked_access touch) {
  uintptr_t min = NEAR;
  if (checker->plan->root.effects.traits & KPAR_TRAIT_FOREIGN) return;
  for (kpar_region *region = checker->regions; region < checker->regions + checker->region_count; region++) {
    uintptr_t distance =
        touch.address < region->begin ? region->begin - touch.address : touch.address - region->begin - region->bytes;
    if (!region->symbol || distance >= min) continue;
    min = distance;
    touch.region = region;
  }
  if (touch.region) kpar_report_outside(&touch);
}

// The home of a private that is held at this address of the stack, or 0.
static uintptr_t home_of(const kpar_checker *checker, uintptr_t address) {
  for (const struct kpar_held *held = checker->held; held < checker->held + checker->held_count; held++)
    if (address - (uintptr_t)held->variable < held->bytes)
      return (uintptr_t)held->home + address - (uintptr_t)held->variable;
  return 0;
}

void kpar_on_touch(const volatile void *address, unsigned long bytes, kp_use use) {
  kpar_checker *checker = kpar_checking;
  uintptr_t at = (uintptr_t)address;
  if (at >= (uintptr_t)__builtin_frame_address(0) && at < checker->stack_top) at = home_of(checker, at);
  if (!at || !bytes || !checker->depth) return; // outside the launch's loop, only results are set
  kpar_checked_access touch = {kpar_region_at(checker, at), at, bytes, use, NULL};
  bool is_inside = touch.region && is_within(checker, &touch);
  if (is_inside ? touch.region->is_tracked : at - checker->module >= checker->module_bytes) {
    touch.site = site_for(checker, address);
    if (!touch.region) check_stray(checker, touch);
    if (touch.region && !is_inside) kpar_report_outside(&touch);
    if (touch.region && checker->upsweep_depth && is_store(use)) kpar_report_unguarded(&touch);
  }
  if (is_inside && !is_recorded(checker, &touch)) {
    touch.site = site_for(checker, address);
    kpar_report_unforeseen(&touch);
  }
  if (checker->in_dry_run && is_store(use)) kpar_on_keep((void *)address, bytes);
  if (!is_inside || !touch.region->is_tracked) return;
  for (size_t offset = at - touch.region->begin, end = offset + bytes; offset < end;) {
    shadow *page = page_for(checker, &touch, offset);
    check_grain(checker, &touch, page, offset % PAGE >> page->grain);
    offset += 1U << page->grain;
    if (offset % PAGE == 0) kpar_guard_poll(); // one memset may take minutes here
  }
}

void kpar_on_move(void *to, const void *from, unsigned long bytes) {
  kpar_guard_poll();
  kpar_on_touch(from, bytes, KP_READ);
  kpar_on_touch(to, bytes, KP_WRITE);
  memmove(to, from, bytes);
}

void kpar_on_clear(void *to, int byte, unsigned long bytes) {
  kpar_guard_poll();
  kpar_on_touch(to, bytes, KP_WRITE);
  memset(to, byte, bytes);
}
