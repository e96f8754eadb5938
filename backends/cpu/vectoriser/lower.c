// Turns the body into items. A lane that takes another path than the statements in hand is off: kp_off holds the event
// that it waits for, such as the end of a loop. Such a lane does nothing at all.
#include "backends/cpu/vectoriser/vectoriser.h"

enum { STRING_ENDS = 1 };

typedef struct {
  kpar_vectoriser *v;
  const kpar_step *step;
  kpar_lane_item **end;
  kpar_lane_item **pending; // the link to the first item of the lane loop that is still open
  kpar_lane_item *last;     // of that loop, or NULL if it is empty
  kpar_lane_item lost;      // stands in for one that memory ran out for
  int depth, c_loops;       // lowered loops round the statement in hand, and those of C among them
  int declared;             // the uniform variables so far

  bool is_masked;   // some lanes may be off
  bool may_be_idle; // all may be, and then nothing may run outside the lane loops
  struct region {
    int label;    // at the end of the statements for which no lane comes back, or 0 until it is needed
    int declared; // before the first jump to that
  } * region;
} lowering;

static void lower(lowering *in, const kpar_c_node *node);

// An `if` has the two events of its `else` and its end, and a loop those of `continue` and its end.
static int end_of(const kpar_c_node *statement) { return 2 * statement->id; }
static int middle_of(const kpar_c_node *statement) { return 2 * statement->id + 1; }

int kpar_event_of_jump(const kpar_vectoriser *v, const kpar_c_node *jump) {
  const kpar_c_node *target = jump->condition, *item = v->item->node;
  if (!item || jump->kind < KPAR_C_BREAK || jump->kind > KPAR_C_RETURN || (target && target->first >= item->first))
    return 0;
  return !target ? STRING_ENDS : jump->kind == KPAR_C_BREAK ? end_of(target) : middle_of(target);
}

static kpar_lane_item *insert(lowering *in, kpar_lane_item **link, kpar_lane_item fields) {
  kpar_lane_item *item = kpar_emitter_alloc(in->v->out, sizeof *item);
  if (!item) return &in->lost;
  *item = fields;
  item->next = *link;
  item->step = in->step;
  item->depth = in->depth;
  if (link == in->end) in->end = &item->next;
  return *link = item;
}

static void add_inside(lowering *in, kpar_lane_item fields) {
  const kpar_lane_item *last = in->last;
  bool continues = last && last->step == in->step && last->node && fields.node;
  fields.run = continues ? last->run : ++in->v->runs;
  fields.is_masked = in->is_masked;
  in->last = insert(in, in->end, fields);
  bool parts = fields.kind == KPAR_ITEM_TEST || (fields.node && kpar_has_exit(fields.node));
  in->is_masked |= parts;
  in->may_be_idle |= parts;
  in->v->has_masks |= parts;
}

static void add_outside(lowering *in, kpar_lane_item fields) {
  insert(in, in->end, fields);
  in->pending = in->end;
  in->last = NULL;
}

static void add_text(lowering *in, const char *before, const kpar_c_node *node, const char *after) {
  add_outside(in, (kpar_lane_item){.kind = KPAR_ITEM_TEXT, .node = node, .before = before, .after = after});
}

// Before the open lane loop, which so stays whole.
static void add_ahead(lowering *in, kpar_lane_item fields) {
  kpar_lane_item *item = insert(in, in->pending, fields);
  if (!in->v->out->text->failed) in->pending = &item->next;
}

static void change_mask(lowering *in, const char *statement) {
  add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_MASK, .before = statement});
}

static void resume(lowering *in, int event, bool stays_masked) {
  change_mask(in, stays_masked ? kpar_format(in->v->out, "kp_off = kp_off == %d ? 0 : kp_off;", event) : "kp_off = 0;");
  in->is_masked = stays_masked;
}

static void leave_if_idle(lowering *in, const char *jump) {
  if (!in->last) change_mask(in, "");
  in->last->finds_any = true;
  add_text(in, kpar_format(in->v->out, "if (!kp_any) %s;", jump), NULL, "");
  in->may_be_idle = false;
}

static void make_sure_of_a_lane(lowering *in) {
  if (!in->may_be_idle) return;
  if (!in->region->label) *in->region = (struct region){++in->v->runs, in->declared};
  leave_if_idle(in, kpar_format(in->v->out, "goto KP_RESUME(%d)", in->region->label));
}

// The open lane loop does nothing if no lane is on, so the label can stand before it, unless its splits may read a
// variable whose declaration was jumped over.
static void lower_region(lowering *in, const kpar_c_node *statement, bool is_opened) {
  struct region region = {0}, *outer = in->region;
  in->region = &region;
  for (const kpar_c_node *item = is_opened ? statement->children : statement; item;
       item = is_opened ? item->next : NULL)
    lower(in, item);
  in->region = outer;
  if (!region.label) return;
  const char *label = kpar_format(in->v->out, "KP_RESUME(%d):;", region.label);
  (in->declared > region.declared ? add_outside : add_ahead)(
      in, (kpar_lane_item){.kind = KPAR_ITEM_TEXT, .before = label, .after = ""});
  in->may_be_idle = true;
}

static void lower_expression(lowering *in, const kpar_c_node *expression) {
  if (!expression) return;
  if (!kpar_is_uniform_update(in->v, expression)) {
    add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_STATEMENT, .node = expression});
    return;
  }
  make_sure_of_a_lane(in);
  add_text(in, "", expression, ";");
}

static void lower_step(lowering *in, const kpar_c_node *step) {
  const kpar_lane_variable *counter = kpar_derived_counter(in->v, step);
  if (in->may_be_idle && (counter || kpar_is_uniform_update(in->v, step))) leave_if_idle(in, "break");
  if (!counter) {
    lower_expression(in, step);
    return;
  }
  const char *update = kpar_format(in->v->out, "kp_offset%d %c= ", counter->entity->id, step->operation);
  if (step->kind == KPAR_C_INCREMENT)
    add_text(in, kpar_format(in->v->out, "%s1;", update), NULL, "");
  else
    add_text(in, update, step->right, ";");
}

static void declare_offset(lowering *in, const kpar_c_entity *counter) {
  const char *text = kpar_format(in->v->out, "%s kp_offset%d = 0;", kpar_c_basic_name(counter->type), counter->id);
  add_ahead(in, (kpar_lane_item){.kind = KPAR_ITEM_TEXT, .before = text, .after = ""});
}

static void lower_declaration(lowering *in, const kpar_c_node *declaration) {
  for (const kpar_c_node *declarator = declaration->children->next; declarator; declarator = declarator->next) {
    kpar_lane_item item = {
        .kind = KPAR_ITEM_UNIFORM_DECLARATOR, .node = declarator, .specifiers = declaration->children};
    kpar_lane_variable *variable = kpar_variable_of(in->v, declarator->entity);
    if (variable->variation == KPAR_UNIFORM) {
      make_sure_of_a_lane(in);
      in->declared++;
      if (in->last && in->last->is_masked)
        add_outside(in, item);
      else
        add_ahead(in, item);
    } else {
      if (kpar_is_derived_counter(variable)) declare_offset(in, variable->entity);
      item.kind = KPAR_ITEM_DECLARATOR;
      add_inside(in, item);
      variable->declared = in->last;
    }
  }
}

static void lower_uniform_if(lowering *in, const kpar_c_node *node) {
  make_sure_of_a_lane(in);
  bool was_masked = in->is_masked;
  add_text(in, "if (", node->condition, ") {");
  lower(in, node->body);
  bool is_masked = in->is_masked, may_be_idle = in->may_be_idle;
  in->is_masked = was_masked;
  in->may_be_idle = false;
  if (node->otherwise) add_text(in, "} else {", NULL, "");
  if (node->otherwise) lower(in, node->otherwise);
  add_text(in, "}", NULL, "");
  in->is_masked |= is_masked;
  in->may_be_idle |= may_be_idle;
}

static void lower_varying_if(lowering *in, const kpar_c_node *node) {
  bool stays_masked = in->is_masked || kpar_has_exit(node), may_be_idle = in->may_be_idle || kpar_has_exit(node);
  add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_TEST,
                                  .node = node->condition,
                                  .event = node->otherwise ? middle_of(node) : end_of(node)});
  lower_region(in, node->body, false);
  if (node->otherwise) {
    change_mask(in, kpar_format(in->v->out, "kp_off = kp_off == %d ? 0 : kp_off ? kp_off : %d;", middle_of(node),
                                end_of(node)));
    in->may_be_idle = true;
    lower_region(in, node->otherwise, false);
  }
  resume(in, end_of(node), stays_masked);
  in->may_be_idle = may_be_idle;
}

static void lower_condition(lowering *in, const kpar_c_node *loop) {
  if (!loop->condition) return;
  if (kpar_variation_of(in->v, loop->condition) != KPAR_UNIFORM) {
    add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_TEST, .node = loop->condition, .event = end_of(loop)});
    return;
  }
  if (in->may_be_idle) leave_if_idle(in, "break");
  add_text(in, "if (!(", loop->condition, ")) break;");
}

static void lower_loop(lowering *in, const kpar_c_node *loop) {
  bool has_exit = kpar_has_exit(loop), stays_masked = in->is_masked || has_exit;
  bool ends_apart = kpar_has_jump(loop, KPAR_C_BREAK, loop) ||
                    (loop->condition && kpar_variation_of(in->v, loop->condition) != KPAR_UNIFORM);
  if (loop->start) lower(in, loop->start);
  make_sure_of_a_lane(in);
  add_text(in, "for (;;) {", NULL, "");
  in->depth++, in->c_loops++;
  in->is_masked = stays_masked || ends_apart;
  if (loop->kind != KPAR_C_DO) lower_condition(in, loop);
  lower_region(in, loop->body, loop->body->kind == KPAR_C_BLOCK);
  if (kpar_has_jump(loop, KPAR_C_CONTINUE, loop)) resume(in, middle_of(loop), stays_masked || ends_apart);
  in->may_be_idle &= has_exit || ends_apart;
  if (loop->step) lower_step(in, loop->step);
  if (loop->kind == KPAR_C_DO) lower_condition(in, loop);
  if (in->may_be_idle) leave_if_idle(in, "break");
  in->depth--, in->c_loops--;
  add_text(in, "}", NULL, "");
  in->is_masked = stays_masked || ends_apart;
  if (ends_apart) resume(in, end_of(loop), stays_masked);
  in->may_be_idle = has_exit;
  in->v->has_loops = true;
}

static void lower(lowering *in, const kpar_c_node *node) {
  if (node->kind == KPAR_C_DECLARATION)
    lower_declaration(in, node);
  else if (node->kind == KPAR_C_EXPRESSION)
    lower_expression(in, node->left);
  else if (!(in->c_loops ? kpar_is_lowered_in_loop : kpar_is_lowered)(in->v, node))
    add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_STATEMENT, .node = node});
  else if (kpar_c_is_loop(node))
    lower_loop(in, node);
  else if (node->kind == KPAR_C_IF)
    (kpar_variation_of(in->v, node->condition) == KPAR_UNIFORM ? lower_uniform_if : lower_varying_if)(in, node);
  else
    for (const kpar_c_node *item = node->children; item; item = item->next) lower(in, item);
}

static void lower_string(lowering *in) {
  lower_region(in, in->step->code->source->parsed.root, true);
  if (in->is_masked) resume(in, STRING_ENDS, false);
  in->may_be_idle = false;
}

static void note_declaration(lowering *in, const kpar_symbol *symbol) {
  kpar_lane_variable *variable = kpar_variable_of(in->v, symbol->entity);
  if (variable) variable->declared = in->last;
}

static bool is_uniform_let(const kpar_vectoriser *v, const kpar_step *step) {
  return step->kind == KPAR_STEP_LET && kpar_variation_of(v, step->code->source->parsed.root) == KPAR_UNIFORM;
}

static void lower_steps(lowering *in, const kpar_step *step) {
  for (; step; step = step->next) {
    in->step = step;
    // After a goto, a variable need not have its first value where it seems to.
    if (in->v->splits && (step->kind == KPAR_STEP_CODE || step->kind == KPAR_STEP_LET) && !step->code->labels)
      kpar_find_splits(in->v, step->code->source->parsed.root, (kpar_context){.is_repeated = in->depth > 0});
    if (is_uniform_let(in->v, step)) {
      add_outside(in, (kpar_lane_item){.kind = KPAR_ITEM_UNIFORM_STEP});
    } else if (!kpar_is_lowered_step(in->v, step)) {
      add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_STEP});
      if (step->kind == KPAR_STEP_LET || step->kind == KPAR_STEP_VAR) note_declaration(in, step->symbol);
    } else if (step->kind == KPAR_STEP_CODE) {
      lower_string(in);
    } else {
      add_outside(in, (kpar_lane_item){.kind = KPAR_ITEM_OPEN_SEQ});
      in->depth++;
      lower_steps(in, step->body);
      in->depth--;
      in->step = step;
      add_outside(in, (kpar_lane_item){.kind = KPAR_ITEM_CLOSE_SEQ});
      if (step->reductions) add_inside(in, (kpar_lane_item){.kind = KPAR_ITEM_TOTALS});
      in->v->has_loops = true;
    }
    for (const kpar_reduction *each = step->reductions; each; each = each->next)
      for (int f = 0; f < each->field_count; f++) note_declaration(in, each->fields[f].total);
  }
}

void kpar_lower(kpar_vectoriser *v) {
  lower_steps(&(lowering){v, .end = &v->items, .pending = &v->items}, v->at->loop->body);
}
