#include "core/launch/kept.h"

#include <stdlib.h>

struct kpar_kept_launch {
  kpar_variant *variant;
  kpar_policy policy;
  kpar_shape shape;
  int64_t count, scratch[2];
  bool is_into;
  int view_count;
  // These follow it in its allocation.
  kpar_argument *arguments;
  kpar_view *views; // those for the results, then one for each argument
  kpar_value *slots;
};

static int count_views(const kpar_kept_launch *kept) { return kept->view_count + kept->variant->plan->given_count; }

static void keep_argument(kpar_argument *own, kpar_view *own_view, const kpar_argument *given) {
  *own = (kpar_argument){.kind = given->kind, .type = given->type};
  if (kpar_argument_is_number(given)) own->value = given->value;
  if (given->kind == KPAR_ARGUMENT_SCALAR && given->cell) {
    kpar_view_share(own_view, given->cell);
    own->cell = own_view;
    own->is_cell = true;
  }
  if (given->kind != KPAR_ARGUMENT_VIEW) return;
  kpar_view_share(own_view, given->view);
  own->view = own_view;
  own->begin = given->begin;
  own->end = given->end;
}

static kpar_kept_launch *allocate(const kpar_plan *plan, int view_count) {
  size_t arguments = (size_t)plan->given_count, views = arguments + (size_t)view_count;
  kpar_kept_launch *kept = calloc(1, sizeof *kept + arguments * sizeof(kpar_argument) + views * sizeof(kpar_view) +
                                         (size_t)plan->slot_count * sizeof(kpar_value));
  if (!kept) return NULL;
  kept->view_count = view_count;
  kept->arguments = (kpar_argument *)(kept + 1);
  kept->views = (kpar_view *)(kept->arguments + arguments);
  kept->slots = (kpar_value *)(kept->views + views);
  return kept;
}

kpar_kept_launch *kpar_launch_keep(const kpar_launch *launch, kpar_error *error) {
  const kpar_job *job = &launch->job;
  kpar_kept_launch *kept = allocate(job->plan, launch->view_count);
  if (!kept) {
    kpar_error_set(error, "out of memory");
    return NULL;
  }
  kept->variant = launch->variant;
  kept->variant->references++;
  kept->policy = *launch->policy;
  kept->policy.tag = NULL; // it was borrowed, and has chosen the nest
  kept->shape = launch->shape;
  kept->count = job->count;
  kept->is_into = launch->is_into;
  memcpy(kept->scratch, job->scratch, sizeof kept->scratch);
  memcpy(kept->slots, job->slots, (size_t)job->plan->slot_count * sizeof(kpar_value));
  for (int v = 0; launch->is_into && v < launch->view_count; v++) kpar_view_share(&kept->views[v], launch->views[v]);
  for (int a = 0; a < job->plan->given_count; a++)
    keep_argument(&kept->arguments[a], &kept->views[kept->view_count + a], launch->bindings.given[a]);
  return kept;
}

void kpar_launch_recall(kpar_launch *launch, kpar_kept_launch *kept) {
  kpar_job *job = &launch->job;
  job->plan = kept->variant->plan;
  job->bindings = &launch->bindings;
  job->policy = launch->policy = &kept->policy;
  job->count = kept->count;
  memcpy(job->scratch, kept->scratch, sizeof job->scratch);
  memcpy(job->slots, kept->slots, (size_t)job->plan->slot_count * sizeof(kpar_value));
  launch->variant = kept->variant;
  launch->shape = kept->shape;
  launch->is_into = kept->is_into;
  launch->view_count = kept->view_count;
  for (int v = 0; v < kept->view_count; v++) launch->views[v] = &kept->views[v];
  for (int a = 0; a < job->plan->given_count; a++) launch->bindings.given[a] = &kept->arguments[a];
}

const kpar_variant *kpar_kept_variant(const kpar_kept_launch *kept) { return kept->variant; }
const kpar_policy *kpar_kept_policy(const kpar_kept_launch *kept) { return &kept->policy; }
int64_t kpar_kept_count(const kpar_kept_launch *kept) { return kept->count; }

void kpar_kept_launch_free(kpar_kept_launch *kept) {
  for (int v = 0; v < count_views(kept); v++) kpar_view_release(&kept->views[v]);
  kpar_variant_release(kept->variant);
  free(kept);
}
