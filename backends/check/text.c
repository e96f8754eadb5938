// What a checked kernel adds within the script's C. The macros are the preludes'.
#include "backends/check/check.h"

static const kpar_symbol *sum_in(const kpar_c_node *lvalue) {
  const kpar_symbol *symbol = kpar_symbol_of(kpar_c_object_of(lvalue));
  return symbol && symbol->kind == KPAR_SYMBOL_PARTIAL && symbol->reduction->reducer->join == KPAR_JOIN_SUM ? symbol
                                                                                                            : NULL;
}

static bool is_additive(const kpar_c_node *node) { return node->operation == '+' || node->operation == '-'; }

// How often statements such as `acc += x`, `h[k]++` and `acc = acc + x` name their sums.
static int count_plain_additions(const kpar_c_node *node) {
  const kpar_c_node *update = node->kind == KPAR_C_EXPRESSION && node->left ? kpar_c_bare(node->left) : NULL;
  if (update && (update->kind == KPAR_C_ASSIGNMENT || update->kind == KPAR_C_INCREMENT) && sum_in(update->left)) {
    if (update->operation) return is_additive(update);
    const kpar_c_node *sum = kpar_c_bare(update->right), *first = sum;
    while (first->kind == KPAR_C_BINARY && is_additive(first)) first = kpar_c_bare(first->left);
    return first != sum && kpar_c_same_expression(first, update->left) ? 2 : 0;
  }
  int count = 0;
  for (const kpar_c_node *child = node->children; child && !kpar_c_is_expression(node); child = child->next)
    count += count_plain_additions(child);
  return count;
}

bool kpar_only_adds(const kpar_code *code) {
  int count = 0;
  for (const kpar_access_record *access = code->accesses; access; access = access->next)
    count += access->symbol->kind == KPAR_SYMBOL_PARTIAL;
  return count == count_plain_additions(code->source->parsed.root);
}

static bool is_element(const kpar_c_node *node) {
  return node->kind == KPAR_C_ELEMENT || kpar_calls_builtin(node, "element");
}

// A row's end may be the array's, so C lets &x(n) be formed. An atomic goes on to use it.
static bool may_be_edge(const kpar_printer *printer, const kpar_c_node *node) {
  const kpar_ancestor *at = printer->ancestors->outer;
  while (at && at->node->kind == KPAR_C_PARENS) at = at->outer;
  if (!is_element(node) || !at || at->node->kind != KPAR_C_ADDRESS) return false;
  for (at = at->outer; at && at->node->kind == KPAR_C_PARENS;) at = at->outer;
  const kpar_builtin *callee = at && at->node->kind == KPAR_C_CALL ? kpar_builtin_of(kpar_c_callee(at->node)) : NULL;
  return !callee || !(callee->traits & KPAR_TRAIT_ATOMIC);
}

bool kpar_bounds_print_node(kpar_printer *printer, const kpar_c_node *node) {
  if (!may_be_edge(printer, node)) return kpar_cpu_print_node(printer, node);
  kpar_print_within(printer, "KP_EDGE(", node, ")");
  return true;
}

// Has what is assigned or added to an integer sum tested for a fraction.
static bool print_term(kpar_printer *printer, const kpar_c_node *update) {
  if (update->kind != KPAR_C_ASSIGNMENT || (update->operation && !is_additive(update))) return false;
  const kpar_symbol *sum = sum_in(update->left);
  if (!sum || !kpar_type_is_integer(sum->type) || kpar_c_is_integer(update->right->type) ||
      kpar_source_of(update->first->source)->is_internal)
    return false;
  kpar_c_print_part(&printer->c, update, update->first, update->right->first);
  kpar_c_put(&printer->c, " ({ const kp_auto kp_term = +(");
  printer->c.brackets++;
  kpar_c_node term = *update->right;
  term.target = NULL; // it is tested before it is converted
  kpar_c_print(&printer->c, &term);
  printer->c.brackets--;
  kpar_c_put(&printer->c, "); KP_WHOLE(%s); kp_term; })", sum->name->text);
  return true;
}

// An access through a pointer is blamed on the line where the last statement of a string began.
static void mark_line(kpar_printer *printer, const kpar_c_node *statement) {
  const kpar_ancestor *at = printer->ancestors->outer;
  const kpar_c_token *first = statement->first;
  if (!at || at->node->kind != KPAR_C_BLOCK || at->node->first->kind == KPAR_C_TOKEN_DIRECTIVE) return;
  if (statement->kind >= KPAR_C_DIRECTIVE || statement->kind == KPAR_C_LABEL || first[-1].line == first->line ||
      !(first[-1].mark == ';' || first[-1].mark == '{' || first[-1].mark == '}'))
    return;
  if (kpar_c_token_is(first, "__label__")) return; // nothing may come before it in its block
  while (at->outer) at = at->outer;
  for (int h = 0; h < printer->out->plan->header_count; h++)
    if (at->node == printer->out->plan->header[h]->parsed.root) return;
  kpar_c_place(&printer->c, first);
  kpar_c_put(&printer->c, "KP_HERE(%d); ", first->line);
}

bool kpar_check_print_node(kpar_printer *printer, const kpar_c_node *node) {
  mark_line(printer, node);
  return kpar_print_record_test(printer, node) || print_term(printer, node) || kpar_bounds_print_node(printer, node);
}
