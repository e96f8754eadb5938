// Runs that do not count: a scan's upsweep, which must store nothing, and a reducer's dry run, which is undone.
#include "backends/check/checker.h"

// It follows the old bytes in the log.
typedef struct {
  void *address;
  size_t bytes;
} change;

void kpar_on_count_upsweeps(int change_in_depth) { kpar_checking->upsweep_depth += change_in_depth; }

void kpar_on_printing(const kp_site *at, int *is_wanted) {
  if (kpar_checking->upsweep_depth) kpar_report_unguarded(&(kpar_checked_access){.site = at});
  *is_wanted = !kpar_checking->in_dry_run;
}

void kpar_on_dry_run(void) { kpar_checking->in_dry_run = true; }

void kpar_on_keep(void *variable, unsigned long bytes) {
  kpar_text *log = &kpar_checking->undo;
  kpar_text_add(log, variable, bytes);
  kpar_text_add(log, &(change){variable, bytes}, sizeof(change));
  if (log->failed) kpar_abandon_with("out of memory");
}

static void note_if_in_view(kpar_hash *stored, change made) {
  const kpar_region *region = kpar_region_at(kpar_checking, (uintptr_t)made.address);
  if (!region || !region->symbol || region->symbol->kind != KPAR_SYMBOL_VIEW) return;
  kpar_hash_add(stored, &made, sizeof made);
  kpar_hash_add(stored, made.address, made.bytes);
}

// Runs differ only in the state that the reducers start from, so they must all store the same.
void kpar_on_undo(const kp_site *at, int run) {
  kpar_text *log = &kpar_checking->undo;
  kpar_hash stored = {0};
  while (log->length > 0) {
    change last;
    memcpy(&last, log->data + log->length - sizeof last, sizeof last);
    log->length -= sizeof last + last.bytes;
    note_if_in_view(&stored, last);
    memcpy(last.address, log->data + log->length, last.bytes);
  }
  kpar_checking->in_dry_run = false;
  if (run == 0) kpar_checking->stored = stored;
  if (!kpar_hash_equal(stored, kpar_checking->stored)) kpar_report_stored_partial(at);
}
