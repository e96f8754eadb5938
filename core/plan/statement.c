// Turns the statements of a nest into steps.
#include "core/plan/planner.h"

static kpar_step *plan_block(kpar_planner *planner, kpar_step *parent, const kpar_node *owner, kpar_context where);

static kpar_code *add_expression(kpar_planner *planner, kpar_step *step, const char *text, kpar_context where) {
  if (!text) return NULL;
  kpar_code *code = kpar_plan_expression(planner, step->node, text, where);
  kpar_effects_join(&step->effects, &code->effects);
  return code;
}

static void check_distinct(kpar_planner *planner, const kpar_symbol *scope, const kpar_node *node) {
  for (const kpar_symbol *symbol = planner->scope; symbol != scope; symbol = symbol->previous)
    if (symbol->name->symbol != symbol)
      kpar_refuse(planner, node->site, "%s declares '%s' twice", node->what, symbol->name->text);
}

void kpar_plan_loop_body(kpar_planner *planner, kpar_step *loop, const kpar_node *node, kpar_context inside) {
  const kpar_symbol *scope = planner->scope;
  loop->rank = node->rank;
  kpar_open_reductions(planner, loop, node, inside);
  for (int d = 0; d < node->rank; d++) {
    loop->index[d] = kpar_declare(planner, KPAR_SYMBOL_VALUE, node->index[d], node, inside.depth);
    loop->index[d]->type = loop == &planner->plan->root ? planner->plan->index_type : KPAR_I64;
  }
  check_distinct(planner, scope, node);
  inside.is_last |= loop->kind != KPAR_STEP_BLOCK || loop == &planner->plan->root;
  loop->body = plan_block(planner, loop, node, inside);
  kpar_close_scope(planner, scope);
}

static void plan_bounds(kpar_planner *planner, kpar_step *step, kpar_context where) {
  for (int d = 0; d < step->node->rank; d++) {
    step->lo[d] = add_expression(planner, step, step->node->lo[d], where);
    step->hi[d] = add_expression(planner, step, step->node->hi[d], where);
  }
}

// 0 where there is no expression.
static bool constant_of(const kpar_code *code, int64_t *value) {
  const kpar_c_node *root = code ? code->source->parsed.root : NULL;
  *value = root ? root->value.integer : 0;
  return !root || (root->is_constant && kpar_c_is_integer(root->type));
}

static void plan_seq(kpar_planner *planner, kpar_step *step, kpar_context where) {
  const kpar_node *node = step->node;
  if (where.level == KPAR_AT_ITEM && node->axes_within) {
    // Masked work items go round with the others to reach their barriers.
    const char *const bounds[] = {node->lo[0], node->hi[0], node->step};
    for (int b = 0; b < KPAR_COUNT(bounds); b++)
      if (bounds[b]) kpar_plan_size(planner, node->site, bounds[b], "the bound of a kp.seq round mapped loops", 0);
    if (node->reducer_count)
      kpar_refuse(planner, node->site, "in a local or global loop, a kp.seq round mapped loops takes no reducer");
  }
  plan_bounds(planner, step, where);
  step->stride = add_expression(planner, step, node->step, where);
  int64_t stride;
  if (step->stride && (!constant_of(step->stride, &stride) || stride == 0)) {
    step->assertion = kpar_assertion_add(planner, step->stride->source, 1, "the step of kp.seq is 0");
    step->effects.traits |= KPAR_TRAIT_ASSERTS | KPAR_TRAIT_ORDERED;
  }
  kpar_plan_loop_body(planner, step, node, where);
}

// What an automatic team size and vector length go by.
static void note_width(kpar_planner *planner, kpar_step *step) {
  kpar_plan *plan = planner->plan;
  int64_t width = 1, lo, hi;
  for (int d = 0; d < step->node->rank; d++)
    if (!constant_of(step->lo[d], &lo) || !constant_of(step->hi[d], &hi) || __builtin_sub_overflow(hi, lo, &hi) ||
        __builtin_mul_overflow(width, kpar_max(hi, 1), &width))
      width = INT64_MAX;
  if (step->node->kind == KPAR_NODE_PER_THREAD) width = INT64_MAX;
  int64_t *widest = step->over & KPAR_OVER_THREADS ? &plan->widest_threads : &plan->widest_lanes;
  step->width = width;
  *widest = kpar_max(*widest, width);
  if (step->over == KPAR_OVER_LANES)
    plan->ragged_lanes |= kpar_locations_meet(&step->effects.reads, &step->effects.reads);
}

static void plan_range(kpar_planner *planner, kpar_step *step, unsigned over, kpar_context where) {
  const kpar_node *node = step->node;
  if (node->nowait && (node->reducer_count > 0 || where.level != KPAR_AT_TEAM))
    kpar_refuse(planner, node->site, "nowait is for a team-level or mapped loop that has no reducer");
  step->over = over;
  step->is_cooperative = true;
  step->starts_thread = over == KPAR_OVER_THREADS;
  plan_bounds(planner, step, where);
  note_width(planner, step);
  where.level = step->starts_thread ? KPAR_AT_THREAD : KPAR_AT_VECTOR;
  where.sees_thread |= step->starts_thread;
  where.depth++;
  kpar_plan_loop_body(planner, step, node, where);
}

static void plan_while(kpar_planner *planner, kpar_step *step, kpar_context where) {
  const kpar_node *node = step->node;
  if (node->axes_within && where.level != KPAR_AT_TEAM)
    kpar_refuse(planner, node->site,
                "kp.repeat_while can hold mapped loops only in the innermost group block; "
                "use kp.seq with sizes as its bounds");
  step->code = add_expression(planner, step, node->code, where);
  kpar_plan_loop_body(planner, step, node, where);
}

static void describe_let(kpar_planner *planner, kpar_symbol *let, const kpar_code *code) {
  const kpar_c_node *root = code->source->parsed.root;
  kpar_affine *form = KPAR_NEW(planner, kpar_affine);
  *form = kpar_affine_of(planner->plan, root);
  let->affine = form;
  let->value_tree = root;
  let->aliases = code->aliases;
}

static void plan_value(kpar_planner *planner, kpar_step *step, kpar_context where) {
  const kpar_node *node = step->node;
  bool is_variable = node->kind == KPAR_NODE_VAR;
  step->code = add_expression(planner, step, node->code, where);
  step->symbol =
      kpar_declare(planner, is_variable ? KPAR_SYMBOL_VARIABLE : KPAR_SYMBOL_VALUE, node->name, node, where.depth);
  if (node->type) step->symbol->type = kpar_resolve_type(planner, node->type, node->site);
  if (node->type) step->code->source->parsed.root->target = kpar_c_type_of(step->symbol->type);
  if (!node->type) describe_let(planner, step->symbol, step->code);
  if (!is_variable) return;
  kpar_assign_location(planner, step->symbol);
}

static void plan_storage(kpar_planner *planner, kpar_step *step, kpar_context where) {
  const kpar_node *node = step->node;
  bool is_private = node->kind == KPAR_NODE_PRIVATE;
  const kpar_size *extent[KPAR_MAX_RANK] = {0};
  for (int d = 0; d < node->rank; d++)
    extent[d] = is_private
                    ? kpar_plan_size(planner, node->site, node->hi[d], "a private's length", KPAR_SIZE_USES_ARGUMENTS)
                    : kpar_plan_size(planner, node->site, node->hi[d], "the shape of scratch", 0);
  kpar_type type = kpar_resolve_type(planner, node->type, node->site);
  kpar_symbol *symbol =
      kpar_declare(planner, is_private ? KPAR_SYMBOL_PRIVATE : KPAR_SYMBOL_SCRATCH, node->name, node, where.depth);
  symbol->type = type;
  symbol->rank = node->rank;
  symbol->unit = node->rank - 1;
  symbol->is_written = true;
  memcpy(symbol->extent, extent, sizeof extent);
  kpar_assign_location(planner, symbol);
  KPAR_APPEND(planner->last_storage, symbol);
  step->symbol = symbol;
}

static kpar_step_kind plan_step(kpar_planner *planner, kpar_step *step, kpar_context where) {
  const kpar_node *node = step->node;
  switch (node->kind) {
  case KPAR_NODE_CODE:
    step->code = kpar_plan_code(planner, node, node->code, where);
    step->effects = step->code->effects;
    step->is_cooperative = node->by_everyone;
    return KPAR_STEP_CODE;
  case KPAR_NODE_LET: plan_value(planner, step, where); return KPAR_STEP_LET;
  case KPAR_NODE_VAR: plan_value(planner, step, where); return KPAR_STEP_VAR;
  case KPAR_NODE_SEQ: plan_seq(planner, step, where); return KPAR_STEP_SEQ;
  case KPAR_NODE_WHILE: plan_while(planner, step, where); return KPAR_STEP_WHILE;
  case KPAR_NODE_RANGE: plan_range(planner, step, node->over, where); return KPAR_STEP_RANGE;
  case KPAR_NODE_MAPPED: kpar_plan_mapped(planner, step, where); return KPAR_STEP_MAPPED;
  case KPAR_NODE_BARRIER: step->is_cooperative = true; return KPAR_STEP_BARRIER;
  case KPAR_NODE_SCRATCH:
  case KPAR_NODE_PRIVATE: plan_storage(planner, step, where); return KPAR_STEP_DECLARE;
  case KPAR_NODE_WHEN:
    step->code = add_expression(planner, step, node->code, where);
    step->body = plan_block(planner, step, node, where);
    return KPAR_STEP_WHEN;
  default:
    if (node->kind == KPAR_NODE_PER_THREAD && where.level == KPAR_AT_TEAM) {
      plan_range(planner, step, KPAR_OVER_THREADS, where);
      return KPAR_STEP_RANGE;
    }
    if (node->nowait) kpar_refuse(planner, node->site, "nowait is for a team-level or mapped loop that has no reducer");
    step->kind = KPAR_STEP_BLOCK;
    kpar_plan_loop_body(planner, step, node, where);
    return KPAR_STEP_BLOCK;
  }
}

static void add_to_parent(kpar_step *parent, kpar_step *step) {
  bool is_loop = step->kind == KPAR_STEP_SEQ || step->kind == KPAR_STEP_WHILE || step->kind == KPAR_STEP_RANGE ||
                 step->kind == KPAR_STEP_MAPPED;
  kpar_effects_join(&parent->effects, &step->effects);
  if (is_loop) parent->effects.traits |= KPAR_TRAIT_LOOPS;
  parent->has_loops |= is_loop || step->has_loops;
  parent->is_cooperative |= step->is_cooperative;
}

kpar_step *kpar_plan_statement(kpar_planner *planner, kpar_block *block, const kpar_node *node, kpar_context where) {
  kpar_check_level(planner, node, where);
  if (node->kind >= KPAR_NODE_TEAM_REDUCE) {
    kpar_plan_collective(planner, block, node, where);
    return NULL;
  }
  kpar_step *step = KPAR_NEW(planner, kpar_step);
  *step = (kpar_step){.level = where.level, .node = node, .id = ++planner->ids, .bound_axes = where.axes};
  step->kind = plan_step(planner, step, where);
  kpar_declare_totals(planner, step, where);
  KPAR_APPEND(block->end, step);
  add_to_parent(block->parent, step);
  return step;
}

static bool is_otherwise(const kpar_node *owner, int child) {
  return child < owner->child_count && owner->children[child]->kind == KPAR_NODE_OTHERWISE;
}

static kpar_step *plan_block(kpar_planner *planner, kpar_step *parent, const kpar_node *owner, kpar_context where) {
  const kpar_symbol *scope = planner->scope;
  kpar_step *first = NULL;
  kpar_block block = {parent, &first};
  for (int c = 0; c < owner->child_count; c++) {
    const kpar_node *node = owner->children[c];
    if (is_otherwise(owner, c)) kpar_refuse(planner, node->site, "kp.otherwise must come straight after a kp.when");
    bool has_otherwise = node->kind == KPAR_NODE_WHEN && is_otherwise(owner, c + 1);
    kpar_context here = where;
    here.is_last &= c + 1 + has_otherwise == owner->child_count;
    bool among_groups = kpar_check_chain(planner, owner, c, &here);
    kpar_step *step = kpar_plan_statement(planner, &block, node, here);
    if (!step) continue;
    step->idle_groups = here.idle & ~where.idle;
    step->among_groups = among_groups;
    if (!has_otherwise) continue;
    step->otherwise = plan_block(planner, step, owner->children[++c], here);
    add_to_parent(parent, step);
  }
  kpar_close_scope(planner, scope);
  return first;
}
