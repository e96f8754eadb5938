#include "core/graph/footprint.h"

#include "core/graph/piece.h"

#include <stdlib.h>

static const int64_t MAX_REACH = INT64_C(1) << 52; // in bytes, so that sums of a few cannot overflow

// One subscript, as a constant plus multiples of the launch's indices.
typedef struct {
  int64_t constant, factor[KPAR_MAX_INDICES];
  int64_t least, most;
} subscript;

kpar_footprint kpar_footprint_of(const kpar_view *view, bool writes, kpar_touch when) {
  uintptr_t begin, end;
  kpar_view_span(view, &begin, &end);
  return (kpar_footprint){*view, writes, when, .lo = (int64_t)begin, .hi = (int64_t)end};
}

static bool multiply(int64_t *product, int64_t factor, int64_t limit) {
  return !__builtin_mul_overflow(*product, factor, product) && *product >= -limit && *product <= limit;
}

static bool multiply_by_scalar(int64_t *product, const kpar_launch *launch, const kpar_symbol *symbol, int64_t limit) {
  int64_t value;
  return kpar_scalar_value(launch, symbol, &value) && multiply(product, value, limit);
}

static bool add_term(subscript *s, const kpar_launch *launch, struct kpar_term term, int64_t limit) {
  int d = kpar_launch_index(launch->job.plan, term.symbol);
  if (!multiply(&term.factor, 1, limit) || (term.scale && !multiply_by_scalar(&term.factor, launch, term.scale, limit)))
    return false;
  if (d < 0 && !multiply_by_scalar(&term.factor, launch, term.symbol, limit)) return false;
  int64_t first = term.factor, last = term.factor;
  if (d >= 0 && (!multiply(&first, launch->policy->lo[d], limit) || !multiply(&last, launch->policy->hi[d] - 1, limit)))
    return false;
  *(d < 0 ? &s->constant : &s->factor[d]) += term.factor;
  s->least += kpar_min(first, last);
  s->most += kpar_max(first, last);
  return true;
}

static bool resolve(subscript *s, const kpar_launch *launch, const kpar_affine *form, int64_t limit) {
  *s = (subscript){form->constant, .least = form->constant, .most = form->constant};
  bool is_known = form->is_known && multiply(&s->constant, 1, limit);
  for (int t = 0; is_known && t < form->count; t++) is_known = add_term(s, launch, form->terms[t], limit);
  return is_known;
}

// The pieces of a view's outermost subscript, along one of the launch's indices.
typedef struct {
  int dimension, index, count;
  kpar_piece pieces[KPAR_MAX_PIECES];
} cutting;

static cutting cut(const kpar_launch *launch, const kpar_view *view, const kpar_access_record *access) {
  const kpar_plan *plan = launch->job.plan;
  cutting c = {0};
  if (!access->indices || access->symbol->is_flat || !view->rank || plan->policy == KPAR_POLICY_GRID) return c;
  const kpar_c_node *outermost = kpar_c_arguments(access->node), *each = outermost;
  for (int d = 0; d < view->rank; d++, each = each->next)
    if (llabs(view->stride[d]) > llabs(view->stride[c.dimension])) c.dimension = d, outermost = each;
  const kpar_affine *form = &access->indices[c.dimension];
  int64_t stride = llabs(view->stride[c.dimension]) * (int64_t)kpar_type_size(view->type);
  if (form->is_known || !form->depends || !stride) return c;
  c.index = plan->column_major ? 31 - __builtin_clz(form->depends) : __builtin_ctz(form->depends);
  c.count = kpar_subscript_pieces(launch, outermost, c.index, c.pieces);
  for (const kpar_piece *p = c.pieces; p < c.pieces + c.count; p++)
    if (llabs(p->slope) * (llabs(p->first) + llabs(p->end)) + llabs(p->lo) + llabs(p->hi) > MAX_REACH / stride)
      c.count = 0;
  return c;
}

static void take_piece(subscript *s, kpar_footprint *print, int index, const kpar_piece *piece, int64_t stride) {
  int64_t first = piece->slope * piece->first, last = piece->slope * (piece->end - 1);
  *s = (subscript){piece->lo, .least = kpar_min(first, last) + piece->lo, .most = kpar_max(first, last) + piece->hi};
  s->factor[index] = piece->slope;
  *(stride < 0 ? &print->lo : &print->hi) += (piece->hi - piece->lo) * stride;
  print->cut = index;
  print->first = piece->first;
  print->end = piece->end;
}

// A subscript that leaves its extent is taken at its word, since it may be under a condition, or reach a parent view.
static kpar_footprint narrow(const kpar_launch *launch, const kpar_view *view, const kpar_affine *indices,
                             const cutting *c, int piece) {
  int64_t size = (int64_t)kpar_type_size(view->type), first = (int64_t)(uintptr_t)view->buffer->host + view->offset;
  kpar_footprint print = {*view, .when = KPAR_TOUCHED_DURING, .lo = first, .hi = first + size};
  for (int d = 0; d < view->rank; d++) {
    int64_t stride = view->stride[d] * size, reach = (view->extent[d] - 1) * stride;
    subscript s;
    bool is_cut = c->count && d == c->dimension;
    if (is_cut) take_piece(&s, &print, c->index, &c->pieces[piece], stride);
    if (is_cut || (indices && stride && resolve(&s, launch, &indices[d], MAX_REACH / llabs(stride)))) {
      print.view.offset += s.least * stride;
      print.view.extent[d] = s.most - s.least + 1;
      print.lo += s.constant * stride;
      print.hi += s.constant * stride;
      for (int i = 0; i < KPAR_MAX_INDICES; i++) print.step[i] += s.factor[i] * stride;
    } else {
      *(reach < 0 ? &print.lo : &print.hi) += reach;
    }
  }
  return print;
}

static bool are_same(const kpar_footprint *a, const kpar_footprint *b) {
  return a->name == b->name && a->view.offset == b->view.offset && a->lo == b->lo && a->hi == b->hi &&
         a->cut == b->cut && a->first == b->first && a->end == b->end &&
         memcmp(a->step, b->step, sizeof a->step) == 0 &&
         memcmp(a->view.extent, b->view.extent, (size_t)a->view.rank * sizeof *a->view.extent) == 0;
}

// With many accesses to one view, a box around it does as well, and keeps the search for conflicts short.
static void add_accesses(kpar_text *footprints, const kpar_launch *launch, const kpar_symbol *symbol) {
  enum { MAX_ACCESSES = 64 };
  kpar_footprint found[MAX_ACCESSES + 1];
  const kpar_view *view = kpar_bound(&launch->bindings, symbol->name)->view;
  int count = 0;
  for (const kpar_code *code = launch->job.plan->codes; code; code = code->next)
    for (const kpar_access_record *access = code->accesses; access && count <= MAX_ACCESSES; access = access->next) {
      if (access->symbol != symbol) continue;
      const cutting c = cut(launch, view, access);
      for (int piece = 0; piece < kpar_max(c.count, 1) && count <= MAX_ACCESSES; piece++) {
        found[count] = narrow(launch, view, symbol->is_flat ? NULL : access->indices, &c, piece);
        found[count].name = symbol->name->text;
        int same = 0;
        while (!are_same(&found[same], &found[count])) same++;
        found[same].writes |= access->writes;
        count += same == count;
      }
    }
  if (count == 0 || count > MAX_ACCESSES) {
    found[0] = kpar_footprint_of(view, symbol->is_written, KPAR_TOUCHED_DURING);
    found[0].name = symbol->name->text;
    count = 1;
  }
  kpar_text_add(footprints, found, (size_t)count * sizeof *found);
}

static void add_whole(kpar_text *footprints, const kpar_view *view, kpar_touch when, const char *name) {
  kpar_footprint print = kpar_footprint_of(view, when == KPAR_TOUCHED_AFTER, when);
  print.name = name;
  kpar_text_add(footprints, &print, sizeof print);
}

void kpar_footprints_add_launch(kpar_text *footprints, const kpar_launch *launch) {
  for (const kpar_symbol *symbol = launch->job.plan->arguments; symbol; symbol = symbol->next) {
    const kpar_argument *given = kpar_bound(&launch->bindings, symbol->name);
    const kpar_view *cell = kpar_bound_cell(&launch->bindings, symbol);
    if (cell) add_whole(footprints, cell, KPAR_TOUCHED_BEFORE, symbol->name->text);
    if (symbol->kind == KPAR_SYMBOL_VIEW && symbol->is_accessed && launch->job.count && kpar_view_count(given->view))
      add_accesses(footprints, launch, symbol);
  }
  for (int v = 0; v < launch->view_count; v++) add_whole(footprints, launch->views[v], KPAR_TOUCHED_AFTER, NULL);
}

int64_t kpar_footprint_count(const kpar_footprint *print) {
  int64_t count = 1, most = (int64_t)(print->view.buffer->bytes / kpar_type_size(print->view.type));
  for (int d = 0; d < print->view.rank; d++)
    if (!multiply(&count, print->view.extent[d], most)) return most;
  return count;
}

static bool share_memory(const kpar_buffer *a, const kpar_buffer *b) {
  return (uintptr_t)a->host < (uintptr_t)b->host + b->bytes && (uintptr_t)b->host < (uintptr_t)a->host + a->bytes;
}

bool kpar_footprints_conflict(const kpar_footprint *a, const kpar_footprint *b) {
  return (a->writes || b->writes) && share_memory(a->view.buffer, b->view.buffer) &&
         kpar_views_may_overlap(&a->view, &b->view);
}
