// Refuses a reducer that is updated by another operation than the one that joins it. Only what is plainly wrong is
// refused: whatever these patterns do not recognise, or a program might get right, is accepted.
#include "core/plan/planner.h"

enum { MAX_LOOKS = 2000 }; // at nodes, to answer one question; then the answer is the one that accepts

// The joins that have an operator, and after them what no built-in reducer does.
typedef enum { SUM, PROD, MIN, MAX, LAND, LOR, BAND, BOR, XOR, OVERWRITE, UNKNOWN } operation;
_Static_assert((int)BOR == (int)KPAR_JOIN_BOR, "in the order of the joins");

static const struct {
  const char *reducer, *noun, *update; // in the last, @ is the variable
} words[] = {[SUM] = {"kp.sum", "a sum", "@ += x"},
             [PROD] = {"kp.prod", "a product", "@ *= x"},
             [MIN] = {"kp.min", "a minimum", "@ = min(@, x)"},
             [MAX] = {"kp.max", "a maximum", "@ = max(@, x)"},
             [LAND] = {"kp.land", "a logical and", "@ = @ && x"},
             [LOR] = {"kp.lor", "a logical or", "@ = @ || x"},
             [BAND] = {"kp.band", "a bitwise and", "@ &= x"},
             [BOR] = {"kp.bor", "a bitwise or", "@ |= x"},
             [XOR] = {"kp.reducer", "an exclusive or", NULL}};

// What surrounds an update.
typedef struct {
  kpar_planner *planner;
  kpar_locations *excused;  // the reducers whose updates may be right together
  const kpar_c_node *guard; // the condition of the `if` whose first branch it is in, or NULL
  bool is_conditional;
  bool is_rare; // it may run in one iteration alone, or in none of a launch that has this reducer
  int depth;    // the parallel loops around it
} place;

// One operation on the way from a reducer's old value to its new one.
typedef struct {
  operation kind;
  const kpar_c_node *old, *term;
} stage;

static const kpar_c_node *uncast(const kpar_c_node *node) {
  for (node = kpar_c_bare(node); node->kind == KPAR_C_CAST;) node = kpar_c_bare(node->left);
  return node;
}

// The first value of a let or of one of the C's own variables, or NULL.
static const kpar_c_node *first_value(const kpar_c_entity *entity) {
  if (kpar_symbol_of(entity)) return kpar_symbol_of(entity)->value_tree;
  return entity->kind == KPAR_C_ENTITY_VARIABLE && entity->definition ? entity->definition->right : NULL;
}

static bool keeps_value(const kpar_c_entity *entity) { return !entity->is_assigned && !entity->is_addressed; }

static bool may_vary(const kpar_c_entity *entity) {
  const kpar_symbol *symbol = kpar_symbol_of(entity);
  return symbol ? symbol->kind >= KPAR_SYMBOL_VALUE : entity->kind == KPAR_C_ENTITY_VARIABLE;
}

// Whether it may be the same in every iteration, as an option of a generic kernel is.
static bool may_be_uniform(const kpar_c_node *node, int *looks) {
  if (++*looks > MAX_LOOKS) return true;
  if (node->kind == KPAR_C_NAME) {
    const kpar_c_node *value = keeps_value(node->entity) ? first_value(node->entity) : NULL;
    return value ? may_be_uniform(value, looks) : !may_vary(node->entity);
  }
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (!may_be_uniform(child, looks)) return false;
  return true;
}

// Whether it may be different in every iteration, as an index is.
static bool may_be_unique(const kpar_c_node *node, int *looks) {
  if (++*looks > MAX_LOOKS) return true;
  node = uncast(node);
  if (node->kind == KPAR_C_BINARY && (node->operation == '+' || node->operation == '-' || node->operation == '*'))
    return may_be_unique(node->left, looks) || may_be_unique(node->right, looks);
  if (node->kind != KPAR_C_NAME) return false;
  if (first_value(node->entity)) return may_be_unique(first_value(node->entity), looks);
  return kpar_symbol_of(node->entity) && kpar_symbol_of(node->entity)->kind == KPAR_SYMBOL_VALUE;
}

// Whether it may hold something of the reducer's old value, which a temporary or a pointer has brought.
static bool may_carry(const kpar_c_node *node, int *looks) {
  if (++*looks > MAX_LOOKS) return true;
  if (node->kind == KPAR_C_NAME) {
    const kpar_symbol *symbol = kpar_symbol_of(node->entity);
    const kpar_c_node *value = keeps_value(node->entity) ? first_value(node->entity) : NULL;
    if (value) return may_carry(value, looks);
    return symbol ? symbol->is_written : node->entity->kind == KPAR_C_ENTITY_VARIABLE;
  }
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (may_carry(child, looks)) return true;
  return false;
}

static bool is_uniform(const kpar_c_node *node) { return may_be_uniform(node, &(int){0}); }
static bool is_unique(const kpar_c_node *node) { return may_be_unique(node, &(int){0}); }

static bool picks_iteration(const kpar_c_node *node, const void *unused) {
  (void)unused;
  if (node->kind == KPAR_C_UNARY && node->operation == '!') return is_unique(node->left);
  if (node->kind != KPAR_C_BINARY) return false;
  if (node->operation == KPAR_C_AND) return is_uniform(node->left) || is_uniform(node->right);
  return (node->operation == KPAR_C_EQUAL || node->operation == KPAR_C_NOT_EQUAL) &&
         ((is_unique(node->left) && is_uniform(node->right)) || (is_unique(node->right) && is_uniform(node->left)));
}

static place under(place at, const kpar_c_node *condition) {
  at.is_conditional = true;
  at.is_rare |= condition && (is_uniform(condition) || kpar_c_any(condition, picks_iteration, NULL));
  return at;
}

static operation operation_of(int mark) {
  switch (mark) {
  case '+':
  case '-': return SUM;
  case '*':
  case '/': return PROD;
  case KPAR_C_AND: return LAND;
  case KPAR_C_OR: return LOR;
  case '&': return BAND;
  case '|': return BOR;
  case '^': return XOR;
  default: return UNKNOWN;
  }
}

// What it is to take `taken` where the condition holds, and else `kept`.
static operation choice_of(const kpar_c_node *condition, const kpar_c_node *taken, const kpar_c_node *kept) {
  condition = kpar_c_bare(condition);
  int mark = condition->kind == KPAR_C_BINARY ? condition->operation : 0;
  if (mark == KPAR_C_AND) {
    operation left = choice_of(condition->left, taken, kept);
    return left != UNKNOWN ? left : choice_of(condition->right, taken, kept);
  }
  bool is_less = mark == '<' || mark == KPAR_C_LESS_EQUAL;
  if (!is_less && mark != '>' && mark != KPAR_C_GREATER_EQUAL) return UNKNOWN;
  if (kpar_c_same_expression(condition->left, taken) && kpar_c_same_expression(condition->right, kept))
    return is_less ? MIN : MAX;
  if (kpar_c_same_expression(condition->left, kept) && kpar_c_same_expression(condition->right, taken))
    return is_less ? MAX : MIN;
  return UNKNOWN;
}

static stage sort_operands(operation kind, const kpar_c_node *a, const kpar_c_node *b, const kpar_c_entity *reducer) {
  bool in_a = kpar_c_any(a, kpar_c_names, reducer), in_b = kpar_c_any(b, kpar_c_names, reducer);
  return (stage){in_a == in_b ? UNKNOWN : kind, in_a ? a : b, in_a ? b : a};
}

static stage stage_of_call(const kpar_c_node *call, const kpar_c_entity *reducer) {
  const kpar_c_node *a = kpar_c_arguments(call);
  const char *name = kpar_builtin_of(kpar_c_callee(call)) ? kpar_c_callee(call)->name->text : "";
  int count = kpar_c_count(a);
  if (count == 3 && strncmp(name, "fma", 3) == 0) {
    const kpar_c_node *addend = a->next->next;
    if (!kpar_c_any(addend, kpar_c_names, reducer)) return sort_operands(PROD, a, a->next, reducer);
    return kpar_c_any(a, kpar_c_names, reducer) ? (stage){.kind = UNKNOWN}
                                                : sort_operands(SUM, addend, a->next, reducer);
  }
  name += *name == 'f';
  operation kind = strncmp(name, "min", 3) == 0 ? MIN : strncmp(name, "max", 3) == 0 ? MAX : UNKNOWN;
  return count == 2 ? sort_operands(kind, a, a->next, reducer) : (stage){.kind = UNKNOWN};
}

// The last operation of a value that is made from the reducer's old one.
static stage stage_of(const kpar_c_node *value, const kpar_c_entity *reducer) {
  if (value->kind == KPAR_C_CALL) return stage_of_call(value, reducer);
  if (value->kind == KPAR_C_CHOICE && value->left)
    return sort_operands(choice_of(value->condition, value->left, value->right), value->left, value->right, reducer);
  if (value->kind != KPAR_C_BINARY) return (stage){.kind = UNKNOWN};
  stage found = sort_operands(operation_of(value->operation), value->left, value->right, reducer);
  if (found.old == value->right && (value->operation == '-' || value->operation == '/')) found.kind = UNKNOWN;
  return found;
}

static operation join_of(const kpar_symbol *reducer) {
  kpar_join join = reducer->reduction->reducer->join;
  return join == KPAR_JOIN_MINLOC ? MIN : join == KPAR_JOIN_MAXLOC ? MAX : (operation)join;
}

static bool is_among(operation a, operation b, unsigned family) { return family >> a & family >> b & 1; }

static bool may_shift(const kpar_c_node *node, const void *unused) {
  (void)unused;
  if (node->kind == KPAR_C_CALL) return !kpar_builtin_of(kpar_c_callee(node));
  return node->kind == KPAR_C_BINARY && node->operation == KPAR_C_SHIFT_LEFT;
}

static bool is_identity(const kpar_c_node *value, operation kind) {
  kpar_c_value constant;
  return kind <= PROD && kpar_c_value_as(value, kpar_c_basic(KPAR_C_DOUBLE), &constant) &&
         constant.real == (kind == PROD);
}

// Other operations than the join agree with it on flags, on distinct bits, and as a fixed cap or mask.
static bool may_agree(const kpar_symbol *reducer, stage update) {
  operation join = join_of(reducer), kind = update.kind;
  if (kind == join || kind == UNKNOWN || (kind == SUM && join == LOR)) return true;
  if (!update.term) return false;
  if (is_identity(update.term, kind)) return true;
  if (reducer->access_count > 2 - !update.old && may_carry(update.term, &(int){0})) return true;
  if (kind >= MIN && kind <= BOR && is_uniform(update.term)) return true;
  if (is_among(kind, join, 1 << SUM | 1 << BOR | 1 << XOR)) return kpar_c_any(update.term, may_shift, NULL);
  bool may_be_flag = !kpar_c_is_float(update.term->type) || kind == LAND || kind == LOR || join == LAND || join == LOR;
  return may_be_flag && (is_among(kind, join, 1 << PROD | 1 << MIN | 1 << LAND | 1 << BAND) ||
                         is_among(kind, join, 1 << MAX | 1 << LOR | 1 << BOR));
}

// Two foreign operations might undo each other.
static operation fault_in_value(const kpar_symbol *reducer, const kpar_c_node *update) {
  operation fault = UNKNOWN;
  for (const kpar_c_node *value = uncast(update->right); !kpar_c_same_expression(value, update->left);) {
    stage last = stage_of(value, reducer->entity);
    if (last.kind == UNKNOWN) return UNKNOWN;
    if (!may_agree(reducer, last)) {
      if (fault != UNKNOWN) return UNKNOWN;
      fault = last.kind;
    }
    value = uncast(last.old);
  }
  return fault;
}

static bool is_varying_element(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_ELEMENT && !is_uniform(node);
}

// The other joins do not mind the same value twice, or one that only grows.
static bool overwrites(const kpar_symbol *reducer, const kpar_c_node *update) {
  const kpar_c_node *value = update->right, *target = kpar_c_bare(update->left);
  operation join = join_of(reducer);
  if (reducer->reduction->field_count > 1 || (reducer->rank && !is_uniform(kpar_c_arguments(target)))) return false;
  if (reducer->access_count > 1 && may_carry(value, &(int){0})) return false;
  if (join > PROD) return kpar_c_any(value, is_varying_element, NULL);
  return reducer->access_count > 1 || !is_identity(value, join);
}

// The operation that an update wrongly uses, or UNKNOWN.
static operation fault_in(const place *at, const kpar_symbol *reducer, const kpar_c_node *update) {
  bool names_old = update->right && kpar_c_any(update->right, kpar_c_names, reducer->entity);
  if (!update->operation && names_old) return fault_in_value(reducer, update);
  if (!update->operation && !at->is_conditional) return overwrites(reducer, update) ? OVERWRITE : UNKNOWN;
  stage only = {operation_of(update->operation), .term = update->right};
  if (!update->operation && at->guard)
    only = (stage){choice_of(at->guard, update->right, update->left), update->left, update->right};
  else if (names_old || (at->guard && kpar_c_any(at->guard, kpar_c_names, reducer->entity)))
    return UNKNOWN;
  return may_agree(reducer, only) ? UNKNOWN : only.kind;
}

static bool is_update(const kpar_c_node *node, const kpar_symbol *reducer) {
  return node->kind == KPAR_C_ASSIGNMENT && node->right && kpar_c_any(node->left, kpar_c_names, reducer->entity);
}

static bool is_carrier(const kpar_c_node *node, const void *reducer) {
  if (node->kind != KPAR_C_NAME || node->entity == ((const kpar_symbol *)reducer)->entity) return false;
  return may_carry(node, &(int){0});
}

// What all of a nest's strings do with one reducer.
typedef struct {
  bool saves, restores; // its value is copied elsewhere; an update may bring that back
  int scalings;
} handling;

static void note_handling(handling *found, const kpar_symbol *reducer, const kpar_c_node *node) {
  if (is_update(node, reducer)) {
    found->restores |= kpar_c_any(node->right, is_carrier, reducer);
    found->scalings += (node->operation ? operation_of(node->operation) : fault_in_value(reducer, node)) == PROD;
  } else if (node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_DECLARATOR) {
    found->saves |= node->right && kpar_c_any(node->right, kpar_c_names, reducer->entity);
  } else {
    for (const kpar_c_node *child = node->children; child; child = child->next) note_handling(found, reducer, child);
  }
}

// Updates that are wrong one by one may be right together: the reducer serves as a temporary, or is scaled and back.
static bool is_excused(const place *at, const kpar_symbol *reducer) {
  if (kpar_locations_have(at->excused, reducer->reduction->location)) return true;
  handling found = {0};
  for (const kpar_code *code = at->planner->plan->codes; code; code = code->next)
    if (code->partials) note_handling(&found, reducer, code->source->parsed.root);
  if (!(found.saves && found.restores) && (found.scalings < 2 || join_of(reducer) == PROD)) return false;
  kpar_locations_add(at->excused, reducer->reduction->location);
  return true;
}

static const char *own_update(kpar_planner *planner, const kpar_symbol *reducer) {
  const char *text = "";
  for (const char *c = words[join_of(reducer)].update; *c; c++)
    text = *c == '@' ? kpar_planner_format(planner, "%s%s%s", text, reducer->name->text, reducer->rank ? "[k]" : "")
                     : kpar_planner_format(planner, "%s%c", text, *c);
  return text;
}

static const char *explain(kpar_planner *planner, const kpar_symbol *reducer, operation fault) {
  const char *name = reducer->name->text, *update = own_update(planner, reducer);
  bool locates = reducer->reduction->field_count > 1;
  const char *is = kpar_planner_format(planner, "the reducer '%s' is a %s%s", name, words[join_of(reducer)].reducer,
                                       locates ? "loc" : "");
  if (fault == OVERWRITE)
    return kpar_planner_format(planner, "%s, but this overwrites what other iterations gave it; write %s", is, update);
  const char *remedy = kpar_planner_format(planner, "%s \"%s\"", words[fault].reducer, name);
  if (fault == XOR) remedy = "a kp.reducer that joins with ^";
  if (locates && (fault == MIN || fault == MAX)) remedy = fault == MIN ? "kp.minloc" : "kp.maxloc";
  return kpar_planner_format(planner, "%s, but this updates it as %s; declare %s = %s, or write %s", is,
                             words[fault].noun, reducer->reduction->scans ? "scan" : "reduce", remedy, update);
}

static void check_update(const place *at, const kpar_c_node *update) {
  const kpar_c_node *target = kpar_c_bare(update->left);
  const kpar_symbol *reducer = kpar_symbol_of(target->kind == KPAR_C_ELEMENT ? target->left->entity
                                              : target->kind == KPAR_C_NAME  ? target->entity
                                                                             : NULL);
  if (!reducer || reducer->kind != KPAR_SYMBOL_PARTIAL || reducer->field || reducer->reduction->join) return;
  if (reducer->rank && (target->kind != KPAR_C_ELEMENT || is_unique(kpar_c_arguments(target)))) return;
  bool is_direct = at->depth == reducer->depth;
  if (is_direct && reducer->node->kind == KPAR_NODE_SEQ) return;
  operation fault = fault_in(at, reducer, update);
  kpar_planner *planner = at->planner;
  bool is_refused_now = !is_direct || !reducer->reduction->is_outermost;
  if (fault == UNKNOWN || (!is_refused_now && planner->plan->foreign_update) || is_excused(at, reducer)) return;
  const char *message = explain(planner, reducer, fault);
  if (is_refused_now) kpar_c_refuse(&planner->unit, update->first, "%s", message);
  planner->plan->foreign_update =
      kpar_assertion_add(planner, kpar_source_of(update->first->source), update->first->line, message);
}

static bool jumps(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind >= KPAR_C_GOTO && node->kind <= KPAR_C_RETURN;
}

static void check_tree(place at, const kpar_c_node *node) {
  if (at.is_rare || node->kind == KPAR_C_SIZEOF || node->kind == KPAR_C_TYPEOF || node->kind == KPAR_C_GENERIC) return;
  if (node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_INCREMENT) check_update(&at, node);
  bool is_logical = node->kind == KPAR_C_BINARY && (node->operation == KPAR_C_AND || node->operation == KPAR_C_OR);
  if (node->kind == KPAR_C_IF || node->kind == KPAR_C_SWITCH || node->kind == KPAR_C_CHOICE)
    at = under(at, node->condition);
  else if (is_logical || (node->kind >= KPAR_C_FOR && node->kind <= KPAR_C_DO))
    at = under(at, is_logical ? node->left : NULL);
  for (const kpar_c_node *child = node->children; child; child = child->next) {
    if (node->kind == KPAR_C_IF) at.guard = child == node->body ? node->condition : NULL;
    check_tree(at, child);
    if (node->kind == KPAR_C_BLOCK && kpar_c_any(child, jumps, NULL))
      at = under(at, child->kind == KPAR_C_IF ? child->condition : NULL);
  }
}

static void check_steps(place at, const kpar_step *step) {
  for (; step; step = step->next) {
    const kpar_source *source = step->code ? step->code->source : NULL;
    bool is_known = source && !source->parsed.is_opaque && !source->is_internal;
    if (step->kind == KPAR_STEP_CODE && is_known && step->code->partials) check_tree(at, source->parsed.root);
    place inside = at;
    if (step->kind == KPAR_STEP_WHEN || step->kind == KPAR_STEP_WHILE || step->kind == KPAR_STEP_SEQ)
      inside = under(at, step->kind == KPAR_STEP_WHEN && is_known ? source->parsed.root : NULL);
    inside.depth += step->kind == KPAR_STEP_RANGE || step->kind == KPAR_STEP_MAPPED;
    check_steps(inside, step->body);
    check_steps(inside, step->otherwise);
  }
}

void kpar_check_updates(kpar_planner *planner) {
  if (planner->plan->reductions)
    check_steps((place){.planner = planner, .excused = &(kpar_locations){{0}}}, planner->plan->root.body);
}
