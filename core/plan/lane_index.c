#include "core/plan/lane_index.h"

enum { FUEL = 400, LIMIT = 1 << 30 }; // nodes for one lane; and a value's size, within which nothing overflows
enum { GUESSED_SIZE = 32 };

typedef struct {
  const kpar_plan *plan;
  const kpar_enclosure *loops;
  int thread, sample;
  bool is_odd;
  int fuel; // none is left once something is unknown
} lane;

static int64_t value_of(lane *at, const kpar_c_node *node);

static int64_t unknown(lane *at) { return at->fuel = 0; }

static int64_t apply(lane *at, int operation, int64_t a, int64_t b) {
  if (a <= -LIMIT || a >= LIMIT || b <= -LIMIT || b >= LIMIT) return unknown(at);
  switch (operation) {
  case '+': return a + b;
  case '-': return a - b;
  case '*': return a * b;
  case '/': return b ? a / b : unknown(at);
  case '%': return b ? a % b : unknown(at);
  case '&': return a & b;
  case '|': return a | b;
  case '^': return a ^ b;
  case KPAR_C_SHIFT_LEFT: return a * (INT64_C(1) << (b & 31));
  case KPAR_C_SHIFT_RIGHT: return a >> (b & 31);
  default: return unknown(at);
  }
}

static int64_t bound_of(lane *at, const kpar_code *bound, int64_t otherwise) {
  int fuel = at->fuel;
  int64_t value = bound ? value_of(at, bound->source->parsed.root) : 0;
  if (at->fuel > 0 && value > -LIMIT && value < LIMIT) return value;
  at->fuel = fuel / 2;
  return otherwise + at->is_odd;
}

static int64_t length_of(lane *at, const kpar_step *range, int d) {
  int64_t lo = bound_of(at, range->lo[d], 0);
  return kpar_max(1, bound_of(at, range->hi[d], lo + GUESSED_SIZE) - lo);
}

// A range deals out its iterations in turn, with the last index fastest.
static int64_t range_index(lane *at, const kpar_step *range, int wanted) {
  int lanes = at->plan->shape.vector_length, threads = at->plan->shape.team_size;
  int width = (range->over & KPAR_OVER_LANES ? lanes : 1) * (range->over & KPAR_OVER_THREADS ? threads : 1);
  int64_t count = 1, unit = 1, length = 1;
  for (int d = range->rank - 1; d >= 0; d--) {
    int64_t each = length_of(at, range, d);
    if (d == wanted) unit = count, length = each;
    count = kpar_min(count * each, LIMIT);
  }
  int64_t number = (range->over & KPAR_OVER_LANES ? at->thread % width : at->thread / lanes) +
                   at->sample % kpar_divide_up(count, width) * width;
  return number < count ? bound_of(at, range->lo[wanted], 0) + number / unit % length : unknown(at);
}

static int64_t mapped_index(lane *at, const kpar_step *loop) {
  if (!(loop->node->axes & KPAR_LOCAL_AXES)) return at->sample;
  const int *size = at->plan->shape.size;
  int axis = kpar_axis_of(loop->node->axes), item = at->thread;
  for (int d = 0; d < axis; d++) item /= size[d];
  item %= size[axis];
  if (loop->slot >= 0) return item;
  int64_t length = kpar_max(1, apply(at, '-', loop->bounds[1], loop->bounds[0]));
  int64_t number = item + at->sample % kpar_divide_up(length, size[axis]) * size[axis];
  return number < length ? apply(at, '+', loop->bounds[0], number) : unknown(at);
}

static int64_t index_of(lane *at, const kpar_step *loop, int d) {
  if (loop->kind == KPAR_STEP_RANGE) return range_index(at, loop, d);
  if (loop->kind == KPAR_STEP_MAPPED) return mapped_index(at, loop);
  int64_t stride = loop->stride ? bound_of(at, loop->stride, 1) : 1;
  return bound_of(at, loop->lo[0], 0) + at->sample % length_of(at, loop, 0) * stride;
}

static const kpar_step *declaration_in(const kpar_step *step, const kpar_symbol *symbol) {
  while (step && step->symbol != symbol) step = step->next;
  return step;
}

static int64_t symbol_value(lane *at, const kpar_symbol *symbol) {
  for (const kpar_enclosure *around = at->loops; around; around = around->outer) {
    const kpar_step *step = around->step;
    if (!step) continue;
    for (int d = 0; d < step->rank && step != &at->plan->root; d++)
      if (step->index[d] == symbol) return index_of(at, step, d);
    const kpar_step *let = declaration_in(step->body, symbol);
    if (!let) let = declaration_in(step->otherwise, symbol);
    if (let && let->kind != KPAR_STEP_LET && let->kind != KPAR_STEP_VAR) return unknown(at);
    // What a whole team shares moves every lane alike.
    if (let && let->level <= KPAR_AT_TEAM) return bound_of(at, let->code, 0);
    if (let) return value_of(at, let->code->source->parsed.root);
  }
  const char *name = symbol->name->text;
  if (symbol->kind == KPAR_SYMBOL_SCALAR) return GUESSED_SIZE + at->is_odd;
  if (strcmp(name, "team_rank") == 0) return at->thread / at->plan->shape.vector_length;
  if (strcmp(name, "team_size") == 0) return at->plan->shape.team_size;
  if (strcmp(name, "vector_length") == 0) return at->plan->shape.vector_length;
  return strcmp(name, "league_rank") == 0 ? at->is_odd : unknown(at);
}

// A variable has its first value, or as the counter of a `for` that of a later round.
static int64_t variable_value(lane *at, const kpar_c_entity *variable) {
  if (!variable->initial || !variable->initial->value) return unknown(at);
  int64_t value = value_of(at, variable->initial->value);
  if (!variable->is_assigned) return value;
  for (const kpar_enclosure *around = at->loops; around && around->loop; around = around->outer) {
    const kpar_c_node *step = around->loop->step;
    if (!step || (step->kind != KPAR_C_INCREMENT && step->kind != KPAR_C_ASSIGNMENT) ||
        !kpar_c_names(step->left, variable))
      continue;
    const kpar_c_entity *counter;
    int64_t trips = kpar_c_count_trips(around->loop, &counter), by = step->right ? value_of(at, step->right) : 1;
    int64_t round = around->round ? around->round - 1 : trips > 0 ? at->sample % trips : at->sample;
    while (round-- > 0) value = apply(at, step->operation, value, by);
    return value;
  }
  return unknown(at);
}

static int64_t name_value(lane *at, const kpar_c_entity *entity) {
  static const char length[] = "kp_length_"; // of a private, in a tile statement
  if (kpar_symbol_of(entity)) return symbol_value(at, kpar_symbol_of(entity));
  for (const kpar_symbol *private = at->plan->storage; private && entity->is_hosts; private = private->next)
    if (strncmp(entity->name->text, length, strlen(length)) == 0 &&
        strcmp(entity->name->text + strlen(length), private->tag) == 0)
      return private->fixed[0];
  return entity->kind == KPAR_C_ENTITY_VARIABLE ? variable_value(at, entity) : unknown(at);
}

static int64_t extent_value(lane *at, const kpar_c_node *name) {
  const kpar_symbol *array = kpar_symbol_of(name->entity);
  uint64_t d = name->next ? (uint64_t)value_of(at, name->next) : 0;
  bool is_scratch = array && array->kind == KPAR_SYMBOL_SCRATCH && d < (uint64_t)array->rank;
  return is_scratch ? kpar_guess_extent(at->plan, array, (int)d) : GUESSED_SIZE + at->is_odd;
}

static int64_t value_of(lane *at, const kpar_c_node *node) {
  node = kpar_c_bare(node);
  if (--at->fuel <= 0 || !kpar_c_is_integer(node->type)) return unknown(at);
  if (node->is_constant) return node->value.integer;
  if (node->kind == KPAR_C_NAME) return name_value(at, node->entity);
  if (node->kind == KPAR_C_CAST) return value_of(at, node->left);
  if (node->kind == KPAR_C_UNARY) return apply(at, node->operation, 0, value_of(at, node->left));
  if (kpar_calls_builtin(node, "extent") && kpar_c_arguments(node)) return extent_value(at, kpar_c_arguments(node));
  if (node->kind != KPAR_C_BINARY) return unknown(at);
  int64_t left = value_of(at, node->left);
  return apply(at, node->operation, left, value_of(at, node->right));
}

static int64_t size_value(lane *at, const kpar_size *size) {
  if (size->left) return apply(at, size->operation, size_value(at, size->left), size_value(at, size->right));
  if (size->operation == 'n') return size->number;
  if (size->operation == 't') return at->plan->shape.team_size;
  return size->operation == 'v' ? at->plan->shape.vector_length : GUESSED_SIZE;
}

int64_t kpar_guess_extent(const kpar_plan *plan, const kpar_symbol *array, int d) {
  return kpar_max(1, size_value(&(lane){.plan = plan}, array->extent[d]));
}

static int32_t element_of(lane *at, const kpar_symbol *array, const kpar_c_node *access) {
  const kpar_shape *shape = &at->plan->shape;
  const kpar_c_node *index = kpar_c_arguments(access);
  bool is_own = kpar_symbol_is_per_thread(array), is_flat = access->kind == KPAR_C_CALL;
  int64_t element = is_own ? at->thread / shape->vector_length : 0, count = is_own ? shape->team_size : 1;
  for (int d = 0; d < array->rank; d++) {
    int64_t extent = kpar_guess_extent(at->plan, array, d);
    count = apply(at, '*', count, extent);
    if (is_flat) continue;
    if (!index) return -1; // a macro that only the compiler knows stands for several
    element = apply(at, '+', apply(at, '*', element, extent), value_of(at, index));
    index = index->next;
  }
  if (is_flat) element = value_of(at, index->next);
  // A lane that would leave the array is kept from it by some condition.
  return at->fuel > 0 && element >= 0 && element < kpar_min(count, LIMIT) ? (int32_t)element : -1;
}

void kpar_guess_elements(const kpar_plan *plan, const kpar_symbol *array, const kpar_c_node *access,
                         const kpar_enclosure *loops, int sample, int32_t elements[KPAR_WARP_LANES]) {
  int threads = plan->shape.team_size * plan->shape.vector_length;
  bool is_odd = sample == KPAR_ODD_SAMPLE;
  if (is_odd) sample = 1;
  int first = sample % (int)kpar_divide_up(threads, KPAR_WARP_LANES) * KPAR_WARP_LANES;
  for (int l = 0; l < KPAR_WARP_LANES; l++) {
    lane at = {plan, loops, first + l, sample, is_odd, FUEL};
    elements[l] = at.thread < threads ? element_of(&at, array, access) : -1;
  }
}
