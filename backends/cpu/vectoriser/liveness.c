// A varying variable that is named outside the block that declares it is kept in an array, with an element for each
// lane.
#include "backends/cpu/vectoriser/vectoriser.h"

typedef struct {
  kpar_vectoriser *v;
  int variable_mark, split_mark;
} marking;

// A split is computed from the first values of the variables in it, and a derived variable is declared again.
static void mark_splits(const marking *in, const kpar_c_node *node, bool is_operand) {
  const kpar_lane_variable *variable = node->kind == KPAR_C_NAME ? kpar_variable_of(in->v, node->entity) : NULL;
  for (kpar_split *split = in->v->split_list; split; split = split->next) {
    if (split->node != node) continue;
    if (split->seen == in->split_mark) return;
    is_operand = true;
  }
  for (kpar_split *split = in->v->split_list; split; split = split->next)
    if (split->node == node) split->seen = in->split_mark;
  if (variable && variable->value && variable->seen_in_split != in->split_mark &&
      (variable->variation == KPAR_DERIVED ||
       (is_operand && !(variable->is_lowered && variable->variation == KPAR_UNIFORM)))) {
    ((kpar_lane_variable *)variable)->seen_in_split = in->split_mark;
    mark_splits(in, variable->value, true);
  }
  for (const kpar_c_node *child = node->children; child; child = child->next) mark_splits(in, child, is_operand);
}

static void mark_tokens(const marking *in, const kpar_c_node *node) {
  for (const kpar_c_token *token = node->first; token <= node->last; token++) {
    kpar_lane_variable *variable = token->name ? kpar_variable_of(in->v, token->entity) : NULL;
    if (!variable || variable->seen == in->variable_mark) continue;
    variable->seen = in->variable_mark;
    if (variable->variation == KPAR_DERIVED) mark_tokens(in, variable->value);
  }
}

static void mark_node(const marking *in, const kpar_c_node *node) {
  mark_tokens(in, node);
  if (in->split_mark) mark_splits(in, node, false);
}

static void mark_code(const marking *in, const kpar_code *code) {
  if (code) mark_node(in, code->source->parsed.root);
}

static void mark_step(const marking *in, const kpar_step *step) {
  mark_code(in, step->code);
  mark_code(in, step->lo[0]);
  mark_code(in, step->hi[0]);
  mark_code(in, step->stride);
  for (const kpar_step *inner = step->body; inner; inner = inner->next) mark_step(in, inner);
  for (const kpar_step *inner = step->otherwise; inner; inner = inner->next) mark_step(in, inner);
}

void kpar_mark_item(kpar_vectoriser *v, const kpar_lane_item *item, int variable_mark, int split_mark) {
  const marking in = {v, variable_mark, split_mark};
  if (item->kind == KPAR_ITEM_STEP) mark_step(&in, item->step);
  if (item->node) mark_node(&in, item->node);
  if (item->specifiers) mark_node(&in, item->specifiers);
  for (kpar_lane_variable *variable = v->variables; variable; variable = variable->next)
    if (variable->declared == item) variable->seen = variable_mark;
}

static bool is_typeof(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_TYPEOF;
}

// Whether it gives the address of something that may last for only one lane loop.
static bool points_into_lane(const kpar_c_node *node, const void *vectoriser) {
  const kpar_vectoriser *v = vectoriser;
  if (node->kind == KPAR_C_COMPOUND_LITERAL) return !node->entity || node->entity->is_addressed;
  if (node->kind != KPAR_C_NAME) return false;
  const kpar_symbol *symbol = kpar_symbol_of(node->entity);
  const kpar_lane_variable *variable = kpar_variable_of(v, node->entity);
  return (variable ? variable->variation != KPAR_UNIFORM : symbol == v->index) &&
         (node->entity->is_addressed || (symbol && (symbol->is_addressed || symbol->rank > 0)));
}

static bool is_any_addressed(const kpar_vectoriser *v, const kpar_step *step) {
  for (; step; step = step->next)
    if ((step->code && kpar_c_any(step->code->source->parsed.root, points_into_lane, v)) ||
        is_any_addressed(v, step->body) || is_any_addressed(v, step->otherwise))
      return true;
  return false;
}

// A kept variable moves between its array and a lane loop's own copy, so a pointer to it would not last.
static void keep(kpar_vectoriser *v, kpar_lane_variable *variable) {
  const kpar_c_entity *entity = variable->entity;
  const kpar_c_type *type = entity->type;
  const kpar_c_token *at = entity->definition ? entity->definition->first : NULL;
  bool is_array = type->kind == KPAR_C_ARRAY || (entity->is_hosts && kpar_symbol_of(entity)->rank > 0);
  while (type->kind == KPAR_C_ARRAY) type = type->base;
  bool is_pointer =
      type->kind == KPAR_C_POINTER && kpar_c_is_arithmetic(type->base) && !is_any_addressed(v, v->at->loop->body);
  if (is_array && (entity->is_hosts || entity->is_addressed ||
                   kpar_c_any(variable->declared->step->code->source->parsed.root, is_typeof, NULL)))
    kpar_note_obstacle(v, at, "an array whose address is taken lives across one of its loops");
  else if (!kpar_c_is_arithmetic(type) && !is_pointer)
    kpar_note_obstacle(v, at, "a struct, or a pointer that may be to a variable, lives across one of its loops");
  variable->is_kept = true;
  v->lane_bytes += kpar_c_size_of(entity->type);
}

// A string starts a location's reducer afresh, so all that it does to one must be in one run, outside its loops.
static void check_locations(kpar_vectoriser *v) {
  const kpar_lane_item *found = NULL;
  int depth = 0;
  for (const kpar_lane_item *item = v->items; item; item = item->next) {
    if (item->kind == KPAR_ITEM_TEXT)
      depth += (strchr(*item->after ? item->after : item->before, '{') != NULL) - (*item->before == '}');
    if (!kpar_is_inside(item) || !item->node) continue;
    for (const kpar_c_token *token = item->node->first; token <= item->node->last; token++) {
      const kpar_symbol *symbol = token->name ? kpar_symbol_of(token->entity) : NULL;
      if (!symbol || symbol->kind != KPAR_SYMBOL_PARTIAL) continue;
      if (symbol->is_addressed) kpar_note_obstacle(v, token, "it takes the address of a reducer's variable");
      if (!kpar_reduction_locates(symbol->reduction)) continue;
      if (depth > 0 || (found && found->step == item->step && found->run != item->run))
        kpar_note_obstacle(v, token, "a location's reducer is updated in one of its loops");
      found = item;
    }
  }
}

void kpar_find_kept_variables(kpar_vectoriser *v) {
  int mark = -1;
  for (const kpar_lane_item *item = v->items, *first = item; item; item = item->next, mark--) {
    if (!kpar_is_inside(item)) first = item->next;
    if (!kpar_is_inside(item)) continue;
    kpar_mark_item(v, item, mark, 0);
    for (kpar_lane_variable *variable = v->variables; variable; variable = variable->next) {
      if (variable->seen != mark || !variable->is_lowered || variable->variation != KPAR_VARYING || variable->is_kept)
        continue;
      // The nest's own names last to the end of the lane loop.
      int run = variable->declared->run;
      if (variable->entity->is_hosts ? run < first->run : run != item->run) keep(v, variable);
    }
  }
  check_locations(v);
  if (v->runs > 1 && v->at->loop->effects.traits & KPAR_TRAIT_WILD && is_any_addressed(v, v->at->loop->body))
    kpar_note_obstacle(v, NULL, "an integer may hold the address of one of its variables");
}
