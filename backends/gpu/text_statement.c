// Statements, each after what has been hoisted out of its expressions.
#include "backends/gpu/text.h"

static bool needs_room(kpar_printer *printer, const kpar_c_node *expression) {
  return kpar_gpu_has_definitions(expression) || kpar_gpu_has_steps(printer, expression);
}

static void hoist(kpar_printer *printer, const kpar_c_node *expression) {
  kpar_gpu_hoist_definitions(printer, expression);
  kpar_gpu_hoist_steps(printer, expression);
}

static const kpar_c_token *last_label_in(const kpar_c_node *node, bool counts_cases) {
  const kpar_c_token *last = node->kind == KPAR_C_LABEL && (counts_cases || node->first->is_own) ? node->first : NULL;
  for (const kpar_c_node *child = node->children; child; child = child->next) {
    const kpar_c_token *label =
        child->kind > KPAR_C_DECLARATION ? last_label_in(child, counts_cases && node->kind != KPAR_C_SWITCH) : NULL;
    if (label) last = label;
  }
  return last;
}

static void print_test(kpar_printer *printer, const kpar_c_node *condition) {
  kpar_gpu_hoist_steps(printer, condition);
  if (condition) kpar_gpu_print_between(printer, "if (!(", condition, ")) break; ");
}

// The step and the test move to the top of the body, which is where a continue leads.
static void print_open_loop(kpar_printer *printer, const kpar_c_node *loop) {
  kpar_c_printer *c = &printer->c;
  int id = ++printer->out->labels;
  kpar_c_put(c, "bool kp_later%d; for (kp_later%d = false;; kp_later%d = true) { if (kp_later%d) { ", id, id, id, id);
  kpar_gpu_hoist_steps(printer, loop->step);
  if (loop->step) kpar_gpu_print_between(printer, "(void)(", loop->step, "); ");
  if (loop->kind == KPAR_C_DO) print_test(printer, loop->condition);
  kpar_c_put(c, "} ");
  if (loop->kind != KPAR_C_DO) print_test(printer, loop->condition);
  kpar_c_print(c, loop->body);
  kpar_c_put(c, " }");
}

static bool print_loop(kpar_printer *printer, const kpar_c_node *loop) {
  kpar_c_printer *c = &printer->c;
  const kpar_c_node *start = loop->start;
  bool moves_start = start && (needs_room(printer, start) ||
                               (start->kind == KPAR_C_DECLARATION && kpar_gpu_must_split(printer, start)));
  bool has_room = needs_room(printer, loop->condition) || needs_room(printer, loop->step);
  // In C++ the body may not declare a name of the loop's head again, so it gets a scope of its own.
  bool hides = false;
  for (const kpar_c_node *item = loop->body->kind == KPAR_C_BLOCK ? loop->body->children : NULL; item;
       item = item->next)
    for (const kpar_c_node *each = item->kind == KPAR_C_DECLARATION ? item->children : NULL; each; each = each->next)
      hides |= start && each->entity && each->entity->hidden && each->entity->hidden->block == each->entity->block - 1;
  if (!moves_start && !has_room && !hides) return false;
  kpar_c_place(c, loop->first);
  kpar_c_put(c, "{ ");
  if (start) kpar_c_print(c, start);
  kpar_gpu_hoist_definitions(printer, loop->condition);
  kpar_gpu_hoist_definitions(printer, loop->step);
  print_open_loop(printer, loop);
  kpar_c_put(c, " }");
  return true;
}

static void print_plain_loop(kpar_printer *printer, const kpar_c_node *loop) {
  if (kpar_is_unrolled_for_skew(printer->out->plan, loop)) {
    kpar_c_place(&printer->c, loop->first);
    kpar_c_put(&printer->c, "kp_unroll ");
  }
  kpar_c_print_plain(&printer->c, loop);
}

// The variable that takes the value of a ({ }), if this is its last statement.
static const char *result_of(const kpar_printer *printer, const kpar_c_node *statement) {
  const kpar_gpu_hoisted *owner = kpar_gpu_text_of(printer)->hoisted;
  bool is_last = owner && statement->kind == KPAR_C_EXPRESSION && owner->node->kind == KPAR_C_BLOCK_VALUE &&
                 owner->node->right == statement->left && owner->node->type->kind != KPAR_C_VOID;
  return is_last ? owner->value : NULL;
}

static bool print_simple(kpar_printer *printer, const kpar_c_node *statement, const kpar_c_node *expression) {
  const char *result = result_of(printer, statement);
  if (!result && !needs_room(printer, expression)) return false;
  // Within a block, braces would end the life of a literal or the scope of a type.
  const kpar_ancestor *at = printer->ancestors->outer;
  while (at->node->kind == KPAR_C_LABEL) at = at->outer;
  bool is_alone = (at->node->kind != KPAR_C_BLOCK && at->node->start != statement) ||
                  (at->node->first->kind == KPAR_C_TOKEN_DIRECTIVE && at->outer);
  kpar_c_place(&printer->c, statement->first);
  if (is_alone) kpar_c_put(&printer->c, "{ ");
  hoist(printer, expression);
  if (result) {
    kpar_c_put(&printer->c, "%s = ", result);
    if (kpar_c_points(expression->type)) kpar_c_put(&printer->c, "(decltype(%s))", result);
    kpar_gpu_print_between(printer, "(", expression, ");");
  } else {
    kpar_c_print_plain(&printer->c, statement);
  }
  if (is_alone) kpar_c_put(&printer->c, " }");
  return true;
}

// C converts a case's value to the type of the switch, where C++ refuses to narrow it.
static bool print_case(kpar_printer *printer, const kpar_c_node *label) {
  const kpar_ancestor *at = printer->ancestors;
  while (at && at->node->kind != KPAR_C_SWITCH) at = at->outer;
  const kpar_c_type *type = at ? kpar_c_promoted(at->node->condition->type) : NULL;
  kpar_c_value value;
  if (!type || !label->condition || !kpar_c_is_integer(type) || !kpar_c_is_integer(label->condition->type) ||
      !kpar_c_value_as(label->condition, type, &value))
    return false;
  kpar_c_place(&printer->c, label->first);
  kpar_c_put(&printer->c, "case %s", kpar_format_value(printer->out, type, value));
  kpar_c_print_part(&printer->c, label, label->condition->last + 1, label->last + 1);
  return true;
}

static bool print_by_kind(kpar_printer *printer, const kpar_c_node *node) {
  switch (node->kind) {
  case KPAR_C_BLOCK: kpar_c_print_plain(&printer->c, node); return true;
  case KPAR_C_FUNCTION_DEFINITION: kpar_gpu_print_function(printer, node); return true;
  case KPAR_C_DECLARATION: kpar_gpu_print_declaration(printer, node); return true;
  case KPAR_C_STATIC_ASSERT: kpar_gpu_hoist_definitions(printer, node); return false;
  case KPAR_C_EXPRESSION:
  case KPAR_C_RETURN: return print_simple(printer, node, node->left);
  case KPAR_C_IF:
  case KPAR_C_SWITCH: return print_simple(printer, node, node->condition);
  case KPAR_C_FOR:
  case KPAR_C_WHILE:
  case KPAR_C_DO:
    if (!print_loop(printer, node)) print_plain_loop(printer, node); // here, while `last_label` is the loop's
    return true;
  case KPAR_C_LABEL:
    if (!print_case(printer, node)) kpar_c_print_plain(&printer->c, node);
    if (!node->body) kpar_c_put(&printer->c, ";");
    return true;
  default: return false;
  }
}

static bool is_unknown(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_UNPARSED || (node->kind == KPAR_C_CALL && node->type->kind == KPAR_C_UNKNOWN) ||
         (node->kind == KPAR_C_NAME && node->first->is_macro);
}

// Opaque text may call a helper unseen, so the whole statement is followed by a test, where it surely is a whole one.
static bool may_fail_unseen(const kpar_printer *printer, const kpar_c_node *statement) {
  const kpar_plan *plan = printer->out->plan;
  const kpar_ancestor *parent = printer->ancestors->outer;
  if (!plan->helpers_assert || !plan->has_opaque || !parent || parent->node->kind != KPAR_C_BLOCK) return false;
  for (int h = 0; h < plan->header_count; h++)
    if (parent->node == plan->header[h]->parsed.root) return false;
  if (!statement->next || kpar_c_keyword_at(statement->next->first) == KPAR_C_KEY_ELSE ||
      statement->next->kind == KPAR_C_UNPARSED)
    return false;
  return (statement->kind == KPAR_C_EXPRESSION || statement->kind == KPAR_C_DECLARATION) &&
         kpar_c_any(statement, is_unknown, NULL);
}

bool kpar_gpu_print_statement(kpar_printer *printer, const kpar_c_node *statement) {
  kpar_gpu_text *text = kpar_gpu_text_of(printer);
  const kpar_gpu_hoisted *hoisted = text->hoisted;
  const kpar_c_token *last_label = text->last_label;
  if (statement->kind == KPAR_C_BLOCK || statement->kind == KPAR_C_FOR)
    text->last_label = last_label_in(statement, true);
  bool is_printed = print_by_kind(printer, statement);
  if (may_fail_unseen(printer, statement)) {
    if (!is_printed) kpar_c_print_plain(&printer->c, statement);
    kpar_c_put(&printer->c, " if (kp_has_failed()) %s", kpar_gpu_leave(printer));
    is_printed = true;
  }
  text->hoisted = hoisted;
  text->last_label = last_label;
  return is_printed;
}

bool kpar_gpu_print_lambda(kpar_printer *printer, const kpar_c_node *expression) {
  kpar_gpu_text *text = kpar_gpu_text_of(printer);
  const kpar_c_type *type = expression->type;
  if (!needs_room(printer, expression) || !kpar_gpu_can_spell(type) || type->kind == KPAR_C_ARRAY) return false;
  kpar_c_place(&printer->c, expression->first);
  kpar_c_put(&printer->c, "[&]() -> %s { ", kpar_gpu_spell_mutable(printer, type, ""));
  text->in_lambda = true;
  hoist(printer, expression);
  kpar_gpu_print_between(printer, "return (", expression, "); }()");
  text->in_lambda = false;
  text->hoisted = NULL;
  return true;
}
