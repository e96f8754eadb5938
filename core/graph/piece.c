#include "core/graph/piece.h"

#include "core/plan/builtin.h"

#include <stdlib.h>

enum { MAX_NODES = 128, MAX_CUTS = 12, EITHER_SIGN = 2 };

typedef struct {
  int64_t slope, lo, hi;
} line;

// A subscript is read from `first` on, and each operation brings `end` down to where its result changes form.
typedef struct {
  const kpar_launch *launch;
  int d, budget;
  int64_t first, end;
} reading;

int kpar_launch_index(const kpar_plan *plan, const kpar_symbol *symbol) {
  return plan->policy == KPAR_POLICY_GRID ? -1 : kpar_root_index(plan, symbol);
}

bool kpar_scalar_value(const kpar_launch *launch, const kpar_symbol *symbol, int64_t *value) {
  const kpar_argument *given = symbol->kind == KPAR_SYMBOL_SCALAR ? kpar_bound(&launch->bindings, symbol->name) : NULL;
  if (given && !given->cell) *value = kpar_element_integer(given->type, &given->value);
  return given && !given->cell;
}

static bool read_line(reading *in, const kpar_c_node *node, line *result);

static line constant(int64_t value) { return (line){0, value, value}; }
static bool is_constant(line a) { return !a.slope && a.lo == a.hi; }
static bool fits(int64_t value) { return value >= -INT32_MAX && value <= INT32_MAX; }
static line minus(line a, line b) { return (line){a.slope - b.slope, a.lo - b.hi, a.hi - b.lo}; }

static line times(line a, int64_t factor) {
  return (line){a.slope * factor, (factor < 0 ? a.hi : a.lo) * factor, (factor < 0 ? a.lo : a.hi) * factor};
}

static bool join(line a, line b, line *result) {
  *result = (line){a.slope, kpar_min(a.lo, b.lo), kpar_max(a.hi, b.hi)};
  return a.slope == b.slope;
}

static int sign_of(reading *in, line a) {
  if (!a.slope) return a.lo > 0 ? 1 : a.hi < 0 ? -1 : a.lo == a.hi ? 0 : EITHER_SIGN;
  if (a.lo != a.hi) return EITHER_SIGN;
  int64_t value = a.slope * in->first + a.lo;
  if (!value || (value < 0) != (a.slope < 0))
    in->end = kpar_min(in->end, in->first + kpar_max(1, kpar_divide_up(llabs(value), llabs(a.slope))));
  return (value > 0) - (value < 0);
}

static line compare(int operation, int sign) {
  if (sign == EITHER_SIGN) return (line){0, 0, 1};
  if (operation == KPAR_C_NOT_EQUAL) return constant(sign != 0);
  if (sign == 0) return constant(operation != '<' && operation != '>');
  if (operation == KPAR_C_EQUAL) return constant(0);
  return constant((sign < 0) == (operation == '<' || operation == KPAR_C_LESS_EQUAL));
}

// A mask rounds its quotient down, and % towards 0.
static bool wrap(reading *in, line a, int64_t period, bool is_mask, line *result) {
  if (period < 1 || (is_mask && period & (period - 1)) || a.slope < 0) return false;
  if (a.lo != a.hi) {
    *result = (line){0, is_mask || a.lo >= 0 ? 0 : 1 - period, period - 1};
    return !a.slope;
  }
  int64_t value = a.slope * in->first + a.lo, quotient = is_mask ? kpar_divide_down(value, period) : value / period;
  int64_t next = (quotient + 1) * period - value;
  if (!is_mask && quotient < 0) next = quotient * period + 1 - value;
  if (a.slope) in->end = kpar_min(in->end, in->first + kpar_divide_up(next, a.slope));
  *result = minus(a, constant(quotient * period));
  return true;
}

static bool read_binary(reading *in, const kpar_c_node *node, line *result) {
  line a, b;
  if (!read_line(in, node->left, &a) || !read_line(in, node->right, &b)) return false;
  switch (node->operation) {
  case '+': return *result = minus(a, times(b, -1)), true;
  case '-': return *result = minus(a, b), true;
  case '*': return *result = is_constant(a) ? times(b, a.lo) : times(a, b.lo), is_constant(a) || is_constant(b);
  case '%': return is_constant(b) && wrap(in, a, b.lo, false, result);
  case '&': return is_constant(b) && wrap(in, a, b.lo + 1, true, result);
  default: break;
  }
  if (kpar_c_compares(node->operation)) *result = compare(node->operation, sign_of(in, minus(a, b)));
  return kpar_c_compares(node->operation);
}

static bool read_choice(reading *in, const kpar_c_node *node, line *result) {
  line a, b;
  int sign = read_line(in, node->condition, &a) ? sign_of(in, a) : EITHER_SIGN;
  if (sign != EITHER_SIGN) return read_line(in, sign ? node->left : node->right, result);
  return read_line(in, node->left, &a) && read_line(in, node->right, &b) && join(a, b, result);
}

static bool read_call(reading *in, const kpar_c_node *node, line *result) {
  const kpar_c_node *first = kpar_c_arguments(node);
  line a, b;
  if (kpar_c_count(first) != 2 || !read_line(in, first->next, &b)) return false;
  if (kpar_calls_builtin(node, "extent")) {
    const kpar_symbol *view = first->kind == KPAR_C_NAME ? kpar_symbol_of(first->entity) : NULL;
    if (!view || view->kind != KPAR_SYMBOL_VIEW || !is_constant(b) || b.lo < 0 || b.lo >= view->rank) return false;
    return *result = constant(kpar_bound(&in->launch->bindings, view->name)->view->extent[b.lo]), true;
  }
  bool is_min = kpar_calls_builtin(node, "min");
  if ((!is_min && !kpar_calls_builtin(node, "max")) || !read_line(in, first, &a)) return false;
  int sign = sign_of(in, minus(a, b));
  if (sign == EITHER_SIGN) return join(a, b, result);
  *result = sign == 0 || (sign < 0) == is_min ? a : b;
  return true;
}

static bool read_name(reading *in, const kpar_c_entity *entity, line *result) {
  const kpar_symbol *symbol = kpar_symbol_of(entity);
  if (!symbol)
    return !entity->is_hosts && !entity->is_static && !entity->is_assigned && !entity->is_addressed &&
           entity->initial && read_line(in, entity->initial->value, result);
  int d = kpar_launch_index(in->launch->job.plan, symbol);
  const kpar_policy *policy = in->launch->policy;
  if (d >= 0) return *result = d == in->d ? (line){1, 0, 0} : (line){0, policy->lo[d], policy->hi[d] - 1}, true;
  int64_t value;
  if (kpar_scalar_value(in->launch, symbol, &value)) return *result = constant(value), true;
  return symbol->kind == KPAR_SYMBOL_VALUE && read_line(in, symbol->value_tree, result);
}

static bool read_unchecked(reading *in, const kpar_c_node *node, line *result) {
  if (kpar_c_is_sure_integer(node)) return *result = constant(node->value.integer), true;
  switch (node->kind) {
  case KPAR_C_NAME: return read_name(in, node->entity, result);
  case KPAR_C_PARENS:
  case KPAR_C_CAST: return read_line(in, node->left, result);
  case KPAR_C_BINARY: return read_binary(in, node, result);
  case KPAR_C_CHOICE: return read_choice(in, node, result);
  case KPAR_C_CALL: return read_call(in, node, result);
  default: return false;
  }
}

// Signed values that fit in an int are the same in every type that is admitted, so no conversion changes them.
static bool read_line(reading *in, const kpar_c_node *node, line *result) {
  if (!node || --in->budget < 0 || !kpar_c_is_integer(node->type) || !kpar_c_is_signed(node->type) ||
      kpar_c_size_of(node->type) < 4 || !read_unchecked(in, node, result))
    return false;
  if (!fits(result->slope) || !fits(result->lo) || !fits(result->hi)) return false;
  int64_t a = result->slope * in->first, b = result->slope * (in->end - 1);
  return fits(kpar_min(a, b) + result->lo) && fits(kpar_max(a, b) + result->hi);
}

int kpar_subscript_pieces(const kpar_launch *launch, const kpar_c_node *subscript, int d,
                          kpar_piece pieces[KPAR_MAX_PIECES]) {
  int64_t first = launch->policy->lo[d], end = launch->policy->hi[d];
  int count = 0;
  for (int cuts = 0; first < end; cuts++) {
    reading in = {launch, d, MAX_NODES, first, end};
    line found;
    if (cuts == MAX_CUTS || !fits(first) || !fits(end) || !read_line(&in, subscript, &found)) return 0;
    const kpar_piece *last = count ? &pieces[count - 1] : NULL;
    if (!last || last->slope != found.slope || last->lo != found.lo || last->hi != found.hi) {
      if (count == KPAR_MAX_PIECES) return 0;
      pieces[count++] = (kpar_piece){first, 0, found.slope, found.lo, found.hi};
    }
    first = pieces[count - 1].end = in.end;
  }
  return count;
}
