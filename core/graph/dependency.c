#include "core/graph/dependency.h"

#include <stdlib.h>

enum { MAX_USES = 64 };

typedef struct use {
  struct use *next;
  const kpar_footprint *print; // NULL for all of the region, written
  int node;
} use;

// Buffers that share memory, with the uses that a later node may have to wait for, the latest first.
typedef struct {
  uintptr_t begin, end;
  use *uses;
} region;

typedef struct {
  region *regions;
  size_t region_count;
  use *spare;
  int *followed_by; // for each node, 1 + the last one that is known to depend on it
  kpar_text earlier;
  int node;
} search;

static int compare_starts(const void *first, const void *second) {
  const region *a = first, *b = second;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

static int compare_to_region(const void *address, const void *each) {
  const region *r = each;
  return ((uintptr_t)address >= r->end) - ((uintptr_t)address < r->begin);
}

static void list_regions(search *s, kpar_graph_segment segment) {
  size_t count = 0;
  for (int n = 0; n < segment.count; n++)
    for (int f = 0; f < segment.nodes[n]->footprint_count; f++) {
      const kpar_buffer *buffer = segment.nodes[n]->footprints[f].view.buffer;
      s->regions[count++] = (region){(uintptr_t)buffer->host, (uintptr_t)buffer->host + buffer->bytes, NULL};
    }
  qsort(s->regions, count, sizeof *s->regions, compare_starts);
  for (size_t r = 0; r < count; r++) {
    region *last = s->region_count ? &s->regions[s->region_count - 1] : NULL;
    if (!last || s->regions[r].begin >= last->end)
      s->regions[s->region_count++] = s->regions[r];
    else if (s->regions[r].end > last->end)
      last->end = s->regions[r].end;
  }
}

static void depend(search *s, int on) {
  if (on < 0 || on == s->node || s->followed_by[on] == s->node + 1) return;
  s->followed_by[on] = s->node + 1;
  kpar_text_add(&s->earlier, &on, sizeof on);
}

// Whether all that conflicts with the earlier footprint does so with the later one too.
static bool hides(const kpar_footprint *later, const kpar_footprint *earlier, const region *within) {
  if (!later->writes || !kpar_view_is_contiguous(&later->view)) return false;
  uintptr_t begin, end, other_begin = within->begin, other_end = within->end;
  kpar_view_span(&later->view, &begin, &end);
  if (earlier) kpar_view_span(&earlier->view, &other_begin, &other_end);
  return later->view.buffer->bytes == within->end - within->begin && begin <= other_begin && end >= other_end;
}

// A list that has grown too long gives way to one use that stands for it all.
static void add_use(search *s, const kpar_footprint *print) {
  region *r = bsearch(print->view.buffer->host, s->regions, s->region_count, sizeof *r, compare_to_region);
  if (!r) return; // it has no bytes
  int count = 0;
  for (use **link = &r->uses, *each; (each = *link);) {
    if (!each->print || kpar_footprints_conflict(each->print, print)) depend(s, each->node);
    bool stays = !hides(print, each->print, r);
    if (stays)
      link = &each->next;
    else
      *link = each->next, depend(s, each->node);
    count += stays;
  }
  for (const use *each = r->uses; each && count >= MAX_USES; each = each->next) depend(s, each->node);
  *s->spare = count < MAX_USES ? (use){r->uses, print, s->node} : (use){NULL, NULL, s->node};
  r->uses = s->spare++;
}

static void search_nodes(search *s, kpar_graph_segment segment, int *first) {
  int barrier = -1, message = -1;
  for (; s->node < segment.count; s->node++) {
    const kpar_graph_node *node = segment.nodes[s->node];
    first[s->node] = (int)(s->earlier.length / sizeof(int));
    for (int f = 0; f < node->footprint_count; f++) add_use(s, &node->footprints[f]);
    depend(s, barrier);
    for (int n = barrier + 1; node->barrier && n < s->node; n++)
      if (!s->followed_by[n]) depend(s, n);
    if (node->barrier) barrier = s->node;
    if (node->role == KPAR_STEP_COMPUTES) continue;
    depend(s, message);
    message = s->node;
  }
  first[segment.count] = (int)(s->earlier.length / sizeof(int));
}

bool kpar_dependencies_find(kpar_dependencies *found, kpar_graph_segment segment, kpar_error *error) {
  size_t prints = 1, nodes = (size_t)segment.count + 1;
  for (int n = 0; n < segment.count; n++) prints += (size_t)segment.nodes[n]->footprint_count;
  use *uses = calloc(prints, sizeof *uses);
  search s = {.regions = calloc(prints, sizeof *s.regions), .spare = uses, .followed_by = calloc(nodes, sizeof(int))};
  found->first = calloc(nodes, sizeof(int));
  bool has_room = uses && s.regions && s.followed_by && found->first;
  if (has_room) {
    list_regions(&s, segment);
    search_nodes(&s, segment, found->first);
  }
  free(uses);
  free(s.regions);
  free(s.followed_by);
  found->earlier = (int *)s.earlier.data;
  return (has_room && !s.earlier.failed) || kpar_fail_memory(error);
}

void kpar_dependencies_free(kpar_dependencies *found) {
  free(found->first);
  free(found->earlier);
}

typedef struct {
  const kpar_graph_node *node;
  int waits, place; // `waits` on the longest path to it, its own included
} ranked;

static int compare_ranks(const void *first, const void *second) {
  const ranked *a = first, *b = second;
  return a->waits != b->waits ? a->waits - b->waits : a->place - b->place;
}

bool kpar_graph_delay_waits(const kpar_graph_node **nodes, int count, kpar_error *error) {
  kpar_dependencies found = {0};
  ranked *ranks = calloc((size_t)count + 1, sizeof *ranks);
  bool has_room =
      ranks ? kpar_dependencies_find(&found, (kpar_graph_segment){nodes, count}, error) : kpar_fail_memory(error);
  for (int n = 0; has_room && n < count; n++) {
    int waits = 0;
    for (int e = found.first[n]; e < found.first[n + 1]; e++)
      waits = (int)kpar_max(waits, ranks[found.earlier[e]].waits);
    ranks[n] = (ranked){nodes[n], waits + (nodes[n]->role == KPAR_STEP_WAITS), n};
  }
  if (has_room) qsort(ranks, (size_t)count, sizeof *ranks, compare_ranks);
  for (int n = 0; has_room && n < count; n++) nodes[n] = ranks[n].node;
  kpar_dependencies_free(&found);
  free(ranks);
  return has_room;
}
