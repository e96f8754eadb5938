#include "backends/cpu/tuner/search.h"

static const double FIRST_COMPILE_SECONDS = 0.1; // a guess, until one has been measured
static const double REPAYS = 20;                 // a value must be likely to hold for this many compiles' time

void kpar_search_open(kpar_search *search, const kpar_plan *plan, const kpar_value *slots, kpar_variations first) {
  memset(search, 0, sizeof *search);
  search->best.variations = first;
  search->compile_seconds = FIRST_COMPILE_SECONDS;
  kpar_known_list(&search->latest, plan, slots);
}

bool kpar_search_watch(kpar_search *search, const kpar_value *slots) {
  bool has_changed = false;
  search->sightings++;
  for (int v = 0; v < search->latest.count; v++) {
    int64_t value = kpar_known_read(&search->latest.values[v], slots);
    if (value == search->latest.values[v].value) continue;
    search->latest.values[v].value = value;
    search->history[v].changes++;
    search->history[v].lasted = search->work - search->history[v].since;
    search->history[v].since = search->work;
    has_changed = true;
  }
  return has_changed;
}

// A value that has changed, as a radius may between runs, is trusted again sooner than a step's number would be.
static bool is_steady(const kpar_search *search, int v) {
  double held = search->work - search->history[v].since, enough = REPAYS * search->compile_seconds;
  if (search->history[v].changes == 0 || held >= enough) return true;
  return (search->history[v].changes == 1 || search->history[v].lasted >= enough) && held >= enough / 8;
}

static void list_steady(kpar_known *steady, const kpar_search *search) {
  memset(steady, 0, sizeof *steady);
  for (int v = 0; v < search->latest.count; v++)
    if (is_steady(search, v) && kpar_known_is_safe(&search->latest.values[v]))
      steady->values[steady->count++] = search->latest.values[v];
}

static kpar_hash hash_choice(const kpar_choice *choice) {
  kpar_hash hash = {0};
  kpar_hash_add(&hash, &choice->variations, sizeof choice->variations);
  kpar_hash_add(&hash, choice->known.values, (size_t)choice->known.count * sizeof *choice->known.values);
  return hash;
}

// Whether the rival's values are worth a try in the best's variations.
static bool has_new_values(const kpar_search *search) {
  const kpar_known *had = &search->best.known;
  if (kpar_known_includes(&search->latest, had) && kpar_known_includes(had, &search->rival.known)) return false;
  return !kpar_hash_equal(hash_choice(&search->rival), search->tried_values);
}

static kpar_variations next_variation(const kpar_search *search, const kpar_plan *plan, kpar_variations promising) {
  kpar_schedule unused;
  for (int v = 0; v < KPAR_SCHEDULES; v++) {
    kpar_variations one = KPAR_VARIATION(v);
    if (one & promising & ~search->tried && kpar_schedule_make(&unused, plan, search->best.variations ^ one))
      return one;
  }
  return 0;
}

// A scalar may be a loop's bound or a divisor, and is then worth more than any variation, some of which pay only
// together with it. Strides alone seldom gain much, and wait until the end.
bool kpar_search_propose(kpar_search *search, const kpar_plan *plan, kpar_variations promising) {
  kpar_choice *rival = &search->rival;
  rival->variations = search->best.variations;
  list_steady(&rival->known, search);
  bool values_lead = search->best.known.count > 0 || kpar_known_has_scalar(&rival->known, plan);
  bool are_values_new = has_new_values(search);
  search->trying = values_lead && are_values_new ? 0 : next_variation(search, plan, promising);
  if (!search->trying && !are_values_new) return false;
  rival->variations ^= search->trying;
  if (search->trying && (!values_lead || search->values_hurt)) memset(&rival->known, 0, sizeof rival->known);
  search->duel = (kpar_duel){0};
  return true;
}

void kpar_search_conclude(kpar_search *search, kpar_verdict verdict) {
  search->tried |= search->trying;
  if (!search->trying) {
    search->tried_values = hash_choice(&search->rival);
    search->values_hurt = verdict == KPAR_DUEL_LOST && search->best.known.count == 0;
  }
  if (verdict == KPAR_DUEL_WON) search->best = search->rival;
  search->has_winner |= verdict == KPAR_DUEL_WON;
  search->has_rival = false;
}
