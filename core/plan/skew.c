// Spreads scratch over a GPU's banks. Each 128-byte line of an array is rotated, the further the later it comes. To the
// banks that is like padding, but it takes no room. It needs every element to be reached by its subscripts alone.
#include "core/plan/lane_index.h"

enum { BANK_BYTES = 4, MAX_UNROLLED = 16384, MAX_REQUESTS = 256, MAX_PERIODS = 12, SAMPLES = 4 };

typedef struct {
  int32_t elements[KPAR_WARP_LANES];
  const kpar_c_node *access;
  const kpar_c_node *loop; // the innermost `for` around it
  bool may_widen, starts_group;
} request;

typedef struct {
  kpar_plan *plan;
  const kpar_symbol *array;
  int line, word, group; // elements in a line, in a bank's word and in a wide read
  bool is_exposed;
  const kpar_code *code; // that is being visited
  bool may_widen;        // there
  const kpar_node_list *wide_reads, *short_loops;
  const kpar_node_list *still_wide; // those reads whose neighbours the compiler can see through a skew
  int count;
  request requests[MAX_REQUESTS];
} survey;

// Whether the lanes ask for the starts of aligned groups, whatever the launch.
static bool starts_group(const survey *s, const kpar_c_node *access, const kpar_enclosure *loops) {
  bool starts = true;
  for (int sample = KPAR_ODD_SAMPLE; sample <= 0; sample++) {
    int32_t elements[KPAR_WARP_LANES];
    kpar_guess_elements(s->plan, s->array, access, loops, sample, elements);
    for (int l = 0; l < KPAR_WARP_LANES; l++) starts &= elements[l] < 0 ? l > 0 : elements[l] % s->group == 0;
  }
  return starts;
}

static bool comes_after(const int32_t *later, const int32_t *first, int distance) {
  int l = 0;
  while (l < KPAR_WARP_LANES && (first[l] < 0 || later[l] == first[l] + distance)) l++;
  return l == KPAR_WARP_LANES;
}

// Whether the first rounds of a loop take each lane through an aligned group of elements.
static bool walks_group(const survey *s, const kpar_c_node *access, const kpar_enclosure *loops, kpar_enclosure *loop) {
  int32_t first[KPAR_WARP_LANES], later[KPAR_WARP_LANES];
  loop->round = 1;
  bool walks = starts_group(s, access, loops);
  for (int round = 0; round < s->group && walks; round++) {
    loop->round = 1 + round;
    kpar_guess_elements(s->plan, s->array, access, loops, 0, round ? later : first);
    walks = !round || comes_after(later, first, round);
  }
  loop->round = 0;
  return walks;
}

static bool is_listed(const kpar_node_list *list, const kpar_c_node *node) {
  while (list && list->node != node) list = list->next;
  return list;
}

static bool enlist(survey *s, const kpar_node_list **list, const kpar_c_node *node) {
  kpar_node_list *added = is_listed(*list, node) ? NULL : kpar_arena_alloc(&s->plan->arena, sizeof *added);
  if (added) {
    *added = (kpar_node_list){node, *list};
    *list = added;
  }
  return is_listed(*list, node);
}

// The nodes of a tree once its loops are unrolled, or more than the limit if one cannot be.
static int64_t unrolled_size(const kpar_c_node *node) {
  const kpar_c_entity *counter;
  int64_t size = 1, trips = kpar_c_is_loop(node) ? kpar_c_count_trips(node, &counter) : 1;
  for (const kpar_c_node *child = node->children; child; child = child->next) size += unrolled_size(child);
  return trips < 0 || trips > MAX_UNROLLED ? MAX_UNROLLED + 1 : kpar_min(size * trips, MAX_UNROLLED + 1);
}

// The script's own word on unrolling stands.
static bool has_pragma(const survey *s, const kpar_c_node *loop) {
  return loop->first != s->code->source->parsed.tokens.items && loop->first[-1].kind == KPAR_C_TOKEN_DIRECTIVE;
}

// Whether the node is a name whose value is still unknown once these loops are unrolled.
static bool varies(const kpar_c_node *node, const void *unrolled) {
  if (node->kind != KPAR_C_NAME || node->is_constant) return false;
  for (const kpar_node_list *loop = unrolled; loop; loop = loop->next) {
    const kpar_c_entity *counter;
    if (kpar_c_count_trips(loop->node, &counter) >= 0 && counter == node->entity) return false;
  }
  return true;
}

static void note_wide_read(survey *s, const kpar_c_node *access) {
  const kpar_c_node *column = kpar_c_arguments(access);
  while (column->next) column = column->next;
  enlist(s, &s->wide_reads, access);
  if (!kpar_symbol_is_per_thread(s->array) && !kpar_c_any(column, varies, s->short_loops))
    enlist(s, &s->still_wide, access);
}

// Notes the short loops around an access. Returns whether one of them makes it a wide read.
static bool note_loops(survey *s, const kpar_c_node *access, kpar_enclosure *loops) {
  bool is_wide = false;
  for (kpar_enclosure *around = loops; around->loop; around = around->outer) {
    const kpar_c_entity *counter;
    if (has_pragma(s, around->loop) || unrolled_size(around->loop) > MAX_UNROLLED ||
        !enlist(s, &s->short_loops, around->loop))
      break;
    is_wide = is_wide ||
              (s->may_widen && access->kind == KPAR_C_ELEMENT &&
               kpar_c_count_trips(around->loop, &counter) % s->group == 0 && walks_group(s, access, loops, around));
  }
  return is_wide;
}

static void sample(survey *s, const kpar_c_node *access, kpar_enclosure *loops) {
  static const int samples[SAMPLES] = {0, 1, 3, 6};
  if (s->count == MAX_REQUESTS) return;
  if (note_loops(s, access, loops)) note_wide_read(s, access);
  request common = {.access = access, loops->loop, s->may_widen && access->kind == KPAR_C_ELEMENT};
  common.starts_group = common.may_widen && starts_group(s, access, loops);
  for (int n = 0; n < SAMPLES; n++) {
    request *r = &s->requests[s->count++];
    *r = common;
    kpar_guess_elements(s->plan, s->array, access, loops, samples[n], r->elements);
  }
}

// An access, from `r` on, that reads `distance` elements after `first` in every sample; or NULL.
static const kpar_c_node *find_neighbour(const survey *s, const request *r, const request *first, int distance) {
  for (; r < s->requests + s->count; r += SAMPLES) {
    int n = 0;
    while (n < SAMPLES && comes_after(r[n].elements, first[n].elements, distance)) n++;
    if (n == SAMPLES && r->may_widen && r->loop == first->loop) return r->access;
  }
  return NULL;
}

// Notes the groups that one string, whose requests begin at `from`, reads by naming each element.
static void note_named_groups(survey *s, const request *from) {
  for (const request *first = from; first < s->requests + s->count; first += SAMPLES) {
    int named = 0;
    while (first->starts_group && named < s->group && find_neighbour(s, from, first, named)) named++;
    for (int n = 0; named == s->group && n < named; n++) note_wide_read(s, find_neighbour(s, from, first, n));
  }
}

static bool names_array(const kpar_c_node *node, const void *array) {
  return node && node->kind == KPAR_C_NAME && kpar_symbol_of(node->entity) == array;
}

// Whether an element below the node is still a plain value, which every round of the loops between them reads.
static bool passes_reads(const kpar_c_node *node) {
  kpar_c_node_kind kind = node->kind;
  return kind != KPAR_C_ADDRESS && kind != KPAR_C_TYPEOF && kind != KPAR_C_SIZEOF && kind != KPAR_C_CHOICE &&
         kind != KPAR_C_IF && kind != KPAR_C_SWITCH && kind != KPAR_C_WHILE && kind != KPAR_C_DO;
}

// `letter` is the parameter of a built-in that the node is given to, or 0.
static void visit(survey *s, const kpar_c_node *node, char letter, kpar_enclosure *loops) {
  const kpar_builtin *builtin = node->kind == KPAR_C_CALL ? kpar_builtin_of(kpar_c_callee(node)) : NULL;
  const kpar_c_node *array = node->kind == KPAR_C_ELEMENT          ? node->left
                             : kpar_calls_builtin(node, "kp_flat") ? kpar_c_arguments(node)
                                                                   : NULL;
  if (names_array(array, s->array)) sample(s, node, loops);
  if (names_array(node, s->array) && letter != 'S') s->is_exposed = true;
  if (node->kind == KPAR_C_ADDRESS && letter != 'A' && letter != 'O')
    s->is_exposed |= kpar_c_any(node, names_array, s->array);
  kpar_enclosure inside = {loops, .loop = node};
  bool may_widen = s->may_widen;
  s->may_widen &= passes_reads(node);
  int position = -1;
  for (const kpar_c_node *child = node->children; child; child = child->next, position++)
    if (child != array || !names_array(child, s->array))
      visit(s, child, (char)(builtin && position >= 0 ? kpar_builtin_parameter(builtin, position) : 0),
            node->kind == KPAR_C_FOR ? &inside : loops);
  s->may_widen = may_widen;
}

static bool has_wide_groups(const kpar_symbol *array) {
  size_t bytes = kpar_type_size(array->type);
  int64_t last = array->fixed[array->rank - 1];
  return (bytes == 4 || bytes == 8) && !kpar_type_is_complex(array->type) && last > 0 &&
         last * bytes % KPAR_WIDE_BYTES == 0;
}

static void visit_code(survey *s, const kpar_code *code, kpar_enclosure *loops) {
  if (!code) return;
  s->code = code;
  s->may_widen = has_wide_groups(s->array);
  // A store to any scratch would stand between the loads.
  for (const kpar_access_record *access = code->accesses; access; access = access->next)
    s->may_widen &=
        !access->writes || (access->symbol->kind != KPAR_SYMBOL_SCRATCH && access->symbol->kind != KPAR_SYMBOL_RAW);
  s->is_exposed |= code->source->parsed.reached != NULL;
  const request *from = s->requests + s->count;
  visit(s, code->source->parsed.root, 0, loops);
  note_named_groups(s, from);
}

static void visit_steps(survey *s, const kpar_step *step, kpar_enclosure *loops) {
  for (; step; step = step->next) {
    visit_code(s, step->code, loops);
    visit_code(s, step->stride, loops);
    for (int d = 0; d < step->rank; d++) {
      visit_code(s, step->lo[d], loops);
      visit_code(s, step->hi[d], loops);
    }
    kpar_enclosure inside = {loops, .step = step};
    visit_steps(s, step->body, &inside);
    visit_steps(s, step->otherwise, &inside);
  }
}

// The wavefronts beyond the first, for lanes that the banks serve together. They take `unit` elements each.
static int conflicts_among(const survey *s, const int32_t *elements, int unit, const kpar_skew *skew) {
  int32_t units[KPAR_WARP_LANES];
  int asked[KPAR_WARP_LANES] = {0}, count = 0, most = 1;
  for (const int32_t *e = elements; e < elements + s->line / unit; e++) {
    int seen = 0;
    while (seen < count && units[seen] != *e / unit) seen++;
    if (*e < 0 || seen < count) continue;
    units[count++] = *e / unit;
    most = (int)kpar_max(most, ++asked[(*e + (int64_t)(*e / skew->period) * skew->step) % s->line / unit]);
  }
  return most - 1;
}

static int conflicts_with(const survey *s, const kpar_skew *skew) {
  int sum = 0;
  for (const request *r = s->requests; r < s->requests + s->count; r++) {
    int unit = is_listed(skew->wide_reads, r->access) ? s->group : s->word;
    for (int first = 0; first < KPAR_WARP_LANES; first += s->line / unit)
      sum += conflicts_among(s, r->elements + first, unit, skew);
  }
  return sum;
}

// Lanes that are a stride apart come back to a bank after the least multiple of that stride which is whole lines.
static int list_periods(const survey *s, int periods[MAX_PERIODS]) {
  int count = 0;
  for (int distance = 1; distance < KPAR_WARP_LANES; distance *= 2)
    for (int r = 0; r < s->count && count < MAX_PERIODS; r++) {
      int from = s->requests[r].elements[0], to = s->requests[r].elements[distance],
          period = from < to ? to - from : from - to;
      if (from < 0 || to < 0 || period == 0 || period > 1 << 16) continue;
      while (period % s->line) period *= 2;
      int seen = 0;
      while (seen < count && periods[seen] != period) seen++;
      if (seen == count) periods[count++] = period;
    }
  return count;
}

// Of equal skews the best is none, and then the one with the longest step, which keeps most elements together.
static kpar_skew best_skew(const survey *s) {
  kpar_skew best = {.period = s->line};
  int periods[MAX_PERIODS + 1] = {s->line}, count = 1 + list_periods(s, periods + 1), least = conflicts_with(s, &best);
  for (int step = s->line; step >= s->word; step /= 2)
    for (int p = 0; p < count && least; p++) {
      const kpar_node_list *wide = step == s->line ? s->wide_reads : step >= s->group ? s->still_wide : NULL;
      const kpar_skew skew = {periods[p], step % s->line, wide, s->short_loops};
      int conflicts = conflicts_with(s, &skew);
      if (conflicts < least) best = skew, least = conflicts;
    }
  return best;
}

// What opaque C does with an element is not known.
void kpar_plan_skews(kpar_plan *plan) {
  for (kpar_symbol *array = plan->storage; array && plan->is_for_gpu && !plan->has_opaque; array = array->next) {
    if (array->kind != KPAR_SYMBOL_SCRATCH || array->node->level != 0 || array->escapes) continue;
    int bytes = (int)kpar_type_size(array->type);
    survey s = {plan, array, KPAR_BANK_LINE_BYTES / bytes, (int)kpar_divide_up(BANK_BYTES, bytes),
                .group = KPAR_WIDE_BYTES / bytes};
    visit_steps(&s, &plan->root, NULL);
    if (!s.is_exposed) array->skew = best_skew(&s);
  }
}

bool kpar_is_wide_read(const kpar_c_node *node) {
  const kpar_symbol *array = node->kind == KPAR_C_ELEMENT ? kpar_symbol_of(node->left->entity) : NULL;
  return array && is_listed(array->skew.wide_reads, node);
}

bool kpar_is_unrolled_for_skew(const kpar_plan *plan, const kpar_c_node *loop) {
  const kpar_symbol *array = plan->storage;
  while (array && !is_listed(array->skew.short_loops, loop)) array = array->next;
  return array;
}
