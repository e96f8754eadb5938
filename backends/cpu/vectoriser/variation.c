// Every variable starts as uniform, and is demoted until nothing changes.
#include "backends/cpu/vectoriser/vectoriser.h"

enum { MAX_UNROLLED_TRIPS = 32, MAX_UNROLLED_TOKENS = 3000, MAX_DERIVED_TOKENS = 48 };

// Where a statement stands.
typedef struct {
  const kpar_c_node *loop;
  int divergence;
  bool is_lowered;
} place;

static kpar_variation widest(kpar_variation a, kpar_variation b) { return a > b ? a : b; }

static kpar_variation of_children(const kpar_vectoriser *v, const kpar_c_node *first) {
  kpar_variation variation = KPAR_UNIFORM;
  for (const kpar_c_node *child = first; child; child = child->next)
    variation = widest(variation, kpar_variation_of(v, child));
  return variation;
}

static kpar_variation of_name(const kpar_vectoriser *v, const kpar_c_entity *entity) {
  const kpar_symbol *symbol = kpar_symbol_of(entity);
  const kpar_lane_variable *variable = kpar_variable_of(v, entity);
  if (variable) return variable->variation;
  return symbol && symbol == v->index                    ? KPAR_DERIVED
         : symbol && symbol->kind == KPAR_SYMBOL_PARTIAL ? KPAR_VARYING
                                                         : KPAR_UNIFORM;
}

// A load is uniform only from memory that the launch leaves alone.
static kpar_variation of_part(const kpar_vectoriser *v, const kpar_c_node *node) {
  const kpar_c_entity *object = kpar_c_object_of(node);
  const kpar_symbol *symbol = kpar_symbol_of(object);
  bool is_fixed =
      symbol ? symbol->kind == KPAR_SYMBOL_VIEW && !symbol->is_written && !symbol->overlaps : object != NULL;
  return is_fixed && of_children(v, node->children) == KPAR_UNIFORM ? KPAR_UNIFORM : KPAR_VARYING;
}

static bool is_pure(const kpar_c_node *call) {
  const kpar_builtin *builtin = kpar_builtin_of(kpar_c_callee(call));
  return builtin && !strpbrk(builtin->signature + 1, "WRAOE=.") && builtin->kind != KPAR_BUILTIN_SCRATCH;
}

kpar_variation kpar_variation_of(const kpar_vectoriser *v, const kpar_c_node *node) {
  const kpar_c_node *element = node->kind == KPAR_C_ADDRESS ? kpar_c_bare(node->left) : NULL;
  switch (node->kind) {
  case KPAR_C_NAME: return of_name(v, node->entity);
  case KPAR_C_ELEMENT:
  case KPAR_C_SUBSCRIPT:
  case KPAR_C_MEMBER:
  case KPAR_C_DEREFERENCE: return of_part(v, node);
  case KPAR_C_ADDRESS: return element->kind == KPAR_C_ELEMENT ? of_children(v, element->children) : KPAR_VARYING;
  case KPAR_C_INCREMENT:
  case KPAR_C_ASSIGNMENT:
  case KPAR_C_COMPOUND_LITERAL:
  case KPAR_C_BLOCK_VALUE: return KPAR_VARYING;
  default: break;
  }
  if (node->kind == KPAR_C_SIZEOF && node->is_constant) return KPAR_UNIFORM;
  if (node->kind == KPAR_C_CALL && !is_pure(node)) return KPAR_VARYING;
  kpar_variation variation = of_children(v, node->children);
  bool divides = (node->operation == '/' || node->operation == '%') && !v->splits;
  bool is_cheap =
      (kpar_c_is_integer(node->type) || node->type->kind == KPAR_C_POINTER) && (!divides || node->right->is_constant);
  return variation == KPAR_DERIVED && !is_cheap ? KPAR_VARYING : variation;
}

static bool names_unstable(const kpar_c_node *node, const void *vectoriser) {
  const kpar_lane_variable *variable = node->kind == KPAR_C_NAME ? kpar_variable_of(vectoriser, node->entity) : NULL;
  return variable && variable->is_unstable;
}

bool kpar_is_stable(const kpar_vectoriser *v, const kpar_c_node *expression) {
  return !kpar_c_any(expression, names_unstable, v);
}

typedef struct {
  kpar_c_node_kind kind;
  const kpar_c_node *target;
} jump;

static bool is_jump(const kpar_c_node *node, const void *wanted) {
  return node->kind == ((const jump *)wanted)->kind && node->condition == ((const jump *)wanted)->target;
}

bool kpar_has_jump(const kpar_c_node *statement, kpar_c_node_kind kind, const kpar_c_node *target) {
  return kpar_c_any(statement, is_jump, &(jump){kind, target});
}

static bool leaves(const kpar_c_node *node, const void *statement) {
  if (node->kind < KPAR_C_BREAK || node->kind > KPAR_C_RETURN) return false;
  return !node->condition || node->condition->first < ((const kpar_c_node *)statement)->first;
}

bool kpar_has_exit(const kpar_c_node *statement) { return kpar_c_any(statement, leaves, statement); }

// Its tokens once its loops are unrolled, or past the limit if one of them cannot be.
static int64_t unrolled_size(const kpar_c_node *node) {
  const kpar_c_entity *counter;
  int64_t size = node->last - node->first + 1;
  bool runs_once = node->kind == KPAR_C_DO && node->condition->is_constant && !node->condition->value.integer;
  int64_t trips = kpar_c_is_loop(node) && !runs_once ? kpar_c_count_trips(node, &counter) : 1;
  if (trips < 0 || trips > MAX_UNROLLED_TRIPS) return MAX_UNROLLED_TOKENS + 1;
  for (const kpar_c_node *child = node->children; child && !kpar_c_is_expression(node); child = child->next)
    if (child->kind >= KPAR_C_BLOCK) size += unrolled_size(child) - (child->last - child->first + 1);
  return kpar_min(size * kpar_max(trips, 1), MAX_UNROLLED_TOKENS + 1);
}

// A short loop with known bounds is left for the compiler to unroll, which keeps its arrays in registers.
static bool stays_in_lanes(const kpar_vectoriser *v, const kpar_c_node *loop) {
  if (loop->kind != KPAR_C_DO && (!v->unrolls || (v->splits && kpar_c_any(loop->body, kpar_may_split, NULL))))
    return false;
  return unrolled_size(loop) <= MAX_UNROLLED_TOKENS && !kpar_has_jump(loop, KPAR_C_BREAK, loop);
}

bool kpar_is_short_loop(const kpar_c_node *node) {
  return node->kind == KPAR_C_FOR && unrolled_size(node) <= MAX_UNROLLED_TOKENS;
}

bool kpar_is_lowered(const kpar_vectoriser *v, const kpar_c_node *statement) {
  if (kpar_c_is_loop(statement)) return !stays_in_lanes(v, statement);
  if (statement->kind != KPAR_C_BLOCK && statement->kind != KPAR_C_IF) return false;
  for (const kpar_c_node *child = statement->children; child; child = child->next)
    if (kpar_is_lowered(v, child)) return true;
  return false;
}

static bool needs_branch(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_ELEMENT || node->kind == KPAR_C_BREAK || node->kind == KPAR_C_CONTINUE;
}

bool kpar_is_lowered_in_loop(const kpar_vectoriser *v, const kpar_c_node *statement) {
  return kpar_is_lowered(v, statement) ||
         (statement->kind == KPAR_C_IF && kpar_variation_of(v, statement->condition) == KPAR_UNIFORM &&
          kpar_c_any(statement, needs_branch, NULL));
}

static const kpar_c_entity *stepped_by(const kpar_vectoriser *v, const kpar_c_node *step) {
  bool adds = (step->kind == KPAR_C_INCREMENT || step->kind == KPAR_C_ASSIGNMENT) &&
              (step->operation == '+' || step->operation == '-');
  if (!adds || step->left->kind != KPAR_C_NAME || !kpar_is_index_type(step->left->type)) return NULL;
  bool is_uniform = step->kind == KPAR_C_INCREMENT ||
                    (kpar_c_is_signed(step->right->type) && kpar_variation_of(v, step->right) == KPAR_UNIFORM);
  return is_uniform ? step->left->entity : NULL;
}

const kpar_lane_variable *kpar_derived_counter(const kpar_vectoriser *v, const kpar_c_node *step) {
  const kpar_lane_variable *variable = kpar_variable_of(v, stepped_by(v, step));
  return variable && kpar_is_derived_counter(variable) ? variable : NULL;
}

static bool is_counter(const kpar_vectoriser *v, const kpar_lane_variable *variable) {
  const kpar_c_node *step = variable->is_lowered && variable->loop ? variable->loop->step : NULL;
  return step && !variable->is_unstable && stepped_by(v, step) == variable->entity;
}

static bool is_uniform_code(const kpar_vectoriser *v, const kpar_code *code) {
  return !code || kpar_variation_of(v, code->source->parsed.root) == KPAR_UNIFORM;
}

// The lanes of a sum of f32 would have no room for its blocks.
static bool has_plain_reducers(const kpar_step *step) {
  for (const kpar_reduction *each = step->reductions; each; each = each->next)
    if (each->length || each->scans || kpar_reduction_locates(each) || kpar_reduction_sums_f32(each)) return false;
  return true;
}

bool kpar_is_lowered_step(const kpar_vectoriser *v, const kpar_step *step) {
  if (step->kind == KPAR_STEP_CODE) return !step->code->labels && kpar_is_lowered(v, step->code->source->parsed.root);
  return step->kind == KPAR_STEP_SEQ && has_plain_reducers(step) && is_uniform_code(v, step->lo[0]) &&
         is_uniform_code(v, step->hi[0]) && is_uniform_code(v, step->stride);
}

bool kpar_is_uniform_update(const kpar_vectoriser *v, const kpar_c_node *expression) {
  expression = kpar_c_bare(expression);
  if (expression->kind == KPAR_C_BINARY && expression->operation == ',')
    return kpar_is_uniform_update(v, expression->left) && kpar_is_uniform_update(v, expression->right);
  if (expression->kind != KPAR_C_ASSIGNMENT && expression->kind != KPAR_C_INCREMENT) return false;
  const kpar_c_node *target = kpar_c_bare(expression->left);
  return target->kind == KPAR_C_NAME && kpar_variable_of(v, target->entity) && !target->entity->is_hosts &&
         of_children(v, expression->children) == KPAR_UNIFORM;
}

static void demote(kpar_vectoriser *v, kpar_lane_variable *variable, kpar_variation variation) {
  v->has_changed |= variation > variable->variation;
  variable->variation = widest(variable->variation, variation);
}

static void make_unstable(kpar_vectoriser *v, kpar_lane_variable *variable) {
  v->has_changed |= !variable->is_unstable;
  variable->is_unstable = true;
}

static void declare(kpar_vectoriser *v, const kpar_c_entity *entity, const kpar_c_node *value, kpar_variation variation,
                    place at) {
  kpar_lane_variable **variable = entity ? &v->by_id[entity->id] : NULL;
  if (!variable || (!*variable && !(*variable = kpar_emitter_alloc(v->out, sizeof **variable)))) return;
  if (!(*variable)->entity) KPAR_APPEND(v->last_variable, *variable);
  (*variable)->entity = entity;
  (*variable)->value = value && kpar_c_is_expression(value) && kpar_c_is_scalar(entity->type) ? value : NULL;
  (*variable)->loop = at.loop;
  (*variable)->divergence = at.divergence;
  (*variable)->is_lowered = at.is_lowered;
  bool is_repeatable = value && (*variable)->value && !kpar_c_is_float(entity->type) &&
                       (!entity->is_assigned || is_counter(v, *variable)) &&
                       value->last - value->first < MAX_DERIVED_TOKENS && kpar_is_stable(v, value);
  bool may_change = entity->is_addressed && !entity->is_hosts && !kpar_c_is_const(entity->type);
  demote(v, *variable, may_change || (variation == KPAR_DERIVED && !is_repeatable) ? KPAR_VARYING : variation);
}

static void note_assignment(kpar_vectoriser *v, const kpar_c_node *node, place at, bool is_uniform) {
  kpar_lane_variable *variable = kpar_variable_of(v, kpar_c_object_of(node->left));
  if (!variable) return;
  const kpar_c_node *step = at.loop && at.loop == variable->loop ? at.loop->step : NULL;
  bool is_step = step && node->first >= step->first && node->last <= step->last && variable->entity->definition &&
                 variable->entity->definition->first < step->first;
  if (!is_step) make_unstable(v, variable);
  if (!variable->first_assignment) variable->first_assignment = node->first;
  if (is_step && variable->variation == KPAR_DERIVED && is_counter(v, variable)) return;
  if (!is_uniform || at.divergence > variable->divergence) demote(v, variable, KPAR_VARYING);
}

static void visit(kpar_vectoriser *v, const kpar_c_node *node, place at);

static void visit_within(kpar_vectoriser *v, const kpar_c_node *node, place at, bool is_uniform) {
  at.is_lowered = false;
  if (kpar_c_is_loop(node)) at.loop = node;
  v->has_unrolled |= node->kind == KPAR_C_FOR && v->unrolls;
  if (node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_INCREMENT) note_assignment(v, node, at, is_uniform);
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (child->kind == KPAR_C_DECLARATION)
      visit(v, child, at);
    else
      visit_within(v, child, at, is_uniform);
}

static bool has_variable_length(const kpar_c_type *type) {
  return (type->kind == KPAR_C_ARRAY && kpar_c_size_of(type) < 0) ||
         (kpar_c_points(type) && has_variable_length(type->base));
}

// In `for (int j = i, end = j + 3; ...; j++)` the value of `end` cannot be found again from `j`.
static void note_first_values(kpar_vectoriser *v, const kpar_c_node *declarator, const kpar_c_node *loop) {
  if (!loop || !loop->start || !declarator->right || declarator->last > loop->start->last) return;
  for (const kpar_c_token *token = declarator->right->first; token <= declarator->last; token++) {
    kpar_lane_variable *variable = token->name ? kpar_variable_of(v, token->entity) : NULL;
    if (variable && variable->loop == loop && variable->entity->is_assigned) make_unstable(v, variable);
  }
}

static void visit_declaration(kpar_vectoriser *v, const kpar_c_node *declaration, place at) {
  const kpar_c_node *specifiers = declaration->children;
  for (const kpar_c_node *tagged = specifiers->children; tagged && at.is_lowered; tagged = tagged->next)
    if (tagged->kind == KPAR_C_TAGGED && tagged->last->mark == '}')
      kpar_note_obstacle(v, tagged->first, "a type is declared beside its loops; move that to the header");
  for (const kpar_c_node *declarator = specifiers->next; declarator; declarator = declarator->next) {
    const kpar_c_entity *entity = declarator->entity;
    visit_within(v, declarator, at, false);
    if (!entity) continue; // a struct's member
    if (at.is_lowered && entity->kind != KPAR_C_ENTITY_VARIABLE)
      kpar_note_obstacle(v, declarator->first, "a type is declared beside its loops; move that to the header");
    if (at.is_lowered && has_variable_length(entity->type))
      kpar_note_obstacle(v, declarator->first, "an array's length is no constant");
    note_first_values(v, declarator, at.loop);
    // One with `typeof(other)` could not be declared again alone.
    kpar_variation variation =
        of_children(v, specifiers->children) ? KPAR_VARYING : of_children(v, declarator->children);
    declare(v, entity, declarator->right, entity->is_static ? KPAR_UNIFORM : variation, at);
  }
}

static void visit_expression(kpar_vectoriser *v, const kpar_c_node *node, place at) {
  if (node) visit_within(v, node, at, kpar_is_uniform_update(v, node));
}

// Lanes that have left a loop still see what was declared before it, and after a `continue` its own counters.
static void visit_loop(kpar_vectoriser *v, const kpar_c_node *loop, place at) {
  bool skips = kpar_has_jump(loop, KPAR_C_CONTINUE, loop);
  place head = {loop, at.divergence, true};
  if (loop->start && loop->start->kind != KPAR_C_DECLARATION) visit(v, loop->start, at);
  head.divergence += kpar_has_jump(loop, KPAR_C_BREAK, loop) || loop->condition == NULL ||
                     kpar_variation_of(v, loop->condition) != KPAR_UNIFORM;
  if (loop->start && loop->start->kind == KPAR_C_DECLARATION) visit(v, loop->start, head);
  if (loop->condition) visit_within(v, loop->condition, head, false);
  visit_expression(v, loop->step, head);
  visit(v, loop->body, (place){loop, head.divergence + skips, true});
}

static void visit(kpar_vectoriser *v, const kpar_c_node *node, place at) {
  if (node->kind == KPAR_C_DECLARATION) {
    if (node->children) visit_declaration(v, node, at);
  } else if (node->kind == KPAR_C_EXPRESSION) {
    visit_expression(v, node->left, at);
  } else if (!(at.loop && at.is_lowered ? kpar_is_lowered_in_loop : kpar_is_lowered)(v, node) &&
             (node->kind != KPAR_C_BLOCK || !at.loop || node != at.loop->body)) {
    if (node->kind == KPAR_C_DIRECTIVE) kpar_note_obstacle(v, node->first, "it has a pragma");
    visit_within(v, node, at, false);
  } else if (kpar_c_is_loop(node)) {
    visit_loop(v, node, at);
  } else {
    if (node->condition) visit_within(v, node->condition, at, false);
    at.divergence += node->condition && kpar_variation_of(v, node->condition) != KPAR_UNIFORM;
    for (const kpar_c_node *child = node->children; child; child = child->next)
      if (child != node->condition) visit(v, child, at);
  }
}

static void declare_symbol(kpar_vectoriser *v, const kpar_symbol *symbol, const kpar_c_node *value) {
  if (kpar_symbol_hides(symbol)) kpar_note_obstacle(v, NULL, "one of its names hides another");
  declare(v, symbol->entity, value, value ? kpar_variation_of(v, value) : KPAR_VARYING, (place){.is_lowered = true});
}

static void visit_steps(kpar_vectoriser *v, const kpar_step *step) {
  for (; step; step = step->next) {
    bool is_lowered = kpar_is_lowered_step(v, step);
    bool has_code = step->kind == KPAR_STEP_CODE || step->kind == KPAR_STEP_LET;
    const kpar_c_node *root = has_code ? step->code->source->parsed.root : NULL;
    if (step->kind == KPAR_STEP_CODE && is_lowered) visit(v, root, (place){.is_lowered = true});
    if (step->kind == KPAR_STEP_CODE && !is_lowered) visit_within(v, root, (place){0}, false);
    if (step->kind == KPAR_STEP_SEQ && is_lowered && kpar_symbol_hides(step->index[0]))
      kpar_note_obstacle(v, NULL, "one of its names hides another");
    if (step->kind == KPAR_STEP_SEQ && is_lowered) visit_steps(v, step->body);
    if (step->kind == KPAR_STEP_LET || step->kind == KPAR_STEP_VAR) declare_symbol(v, step->symbol, root);
    for (const kpar_reduction *each = step->reductions; each; each = each->next)
      for (int f = 0; f < each->field_count; f++) declare_symbol(v, each->fields[f].total, NULL);
  }
}

void kpar_find_variation(kpar_vectoriser *v) {
  do {
    v->has_changed = false;
    visit_steps(v, v->at->loop->body);
  } while (v->has_changed && !v->obstacle);
}
