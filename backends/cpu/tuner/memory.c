// Keeps a bracket's search from one run to the next, as a note beside the kernel in the cache or a pack.
#include "backends/cpu/tuner/bracket.h"

#include <math.h>

// With all that gives the note's bytes their meaning.
static kpar_hash topic_of(const kpar_bracket *bracket) {
  kpar_hash topic = {0};
  const size_t facts[] = {(size_t)bracket->number, sizeof bracket->search};
  kpar_hash_add(&topic, facts, sizeof facts);
  for (int v = 0; v < KPAR_SCHEDULES; v++) kpar_hash_add_string(&topic, kpar_schedule_name(v));
  return topic;
}

kpar_cpu_candidate *kpar_tuner_find(const kpar_tuner *tuner, const kpar_choice *choice) {
  kpar_error absence = {.located = false};
  return kpar_tuner_load(tuner, choice, (kpar_build){.need = KPAR_OPTIONAL}, &absence);
}

// Two kernels can have the same first version and yet differ in what else they are given.
static bool has_same_slots(const kpar_known *a, const kpar_known *b) {
  bool same = a->count == b->count;
  for (int v = 0; same && v < a->count; v++)
    same = a->values[v].slot == b->values[v].slot && a->values[v].type == b->values[v].type;
  return same;
}

static bool read_search(const kpar_bracket *bracket, kpar_search *search) {
  const kpar_tuner *tuner = bracket->tuner;
  kpar_text note = {0};
  bool found =
      kpar_module_read_note(tuner->runtime, kpar_cpu_plain(tuner->program)->module, topic_of(bracket), &note) &&
      note.length == sizeof *search;
  if (found) memcpy(search, note.data, sizeof *search);
  kpar_text_free(&note);
  return found && has_same_slots(&search->latest, &bracket->search.latest);
}

void kpar_bracket_recall(kpar_bracket *bracket, const kpar_job *job, kpar_variations first) {
  const kpar_tuner *tuner = bracket->tuner;
  char *const *settings = tuner->runtime->settings;
  bracket->is_halted = settings[KPAR_SETTING_PACK] && !settings[KPAR_SETTING_PACK_INTO];
  kpar_search_open(&bracket->search, tuner->plan, job->slots, first);
  kpar_search kept;
  if (!read_search(bracket, &kept)) return;
  if (kept.has_winner && !(bracket->best = kpar_tuner_find(tuner, &kept.best))) return; // evicted, so it starts again
  if (kept.has_rival && !bracket->is_halted) bracket->rival = kpar_tuner_find(tuner, &kept.rival);
  kept.has_rival = bracket->rival;
  bracket->search = kept;
  bracket->inherited = kept.savings;
  kpar_bracket_pack_best(bracket);
}

static bool write_search(const kpar_bracket *bracket, kpar_need need, kpar_error *error) {
  const kpar_tuner *tuner = bracket->tuner;
  const kpar_text note = {.data = (char *)&bracket->search, .length = sizeof bracket->search};
  return kpar_module_write_note(tuner->runtime, kpar_cpu_plain(tuner->program)->module, topic_of(bracket), &note, need,
                                error);
}

void kpar_bracket_save(kpar_bracket *bracket) {
  kpar_search *search = &bracket->search;
  bracket->saved = bracket->account.work;
  if (bracket->is_halted || (bracket->is_settled && !bracket->is_unsaved)) return;
  double savings = bracket->inherited + kpar_account_savings(&bracket->account, kpar_tuner_clock(bracket->tuner));
  search->savings = fmax(-search->compile_seconds, fmin(savings, search->compile_seconds));
  kpar_error unused;
  write_search(bracket, KPAR_OPTIONAL, &unused);
  bracket->is_unsaved = false;
}

void kpar_bracket_pack_best(kpar_bracket *bracket) {
  const kpar_tuner *tuner = bracket->tuner;
  if (!bracket->best || !tuner->runtime->settings[KPAR_SETTING_PACK_INTO]) return;
  kpar_error error = {.located = false};
  kpar_cpu_candidate *packed =
      kpar_tuner_load(tuner, &bracket->best->choice, (kpar_build){.need = KPAR_OPTIONAL_PACKED}, &error);
  if (!packed || !write_search(bracket, KPAR_OPTIONAL_PACKED, &error))
    kpar_runtime_log(tuner->runtime, "the pack lacks a kernel's tuned version: %s", error.message);
  kpar_tuner_drop(tuner, &packed);
}
