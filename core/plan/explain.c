#include "core/plan/explain.h"

enum { MANY_PRODUCTS = 4 }; // with fewer, and no loop, a kernel waits for memory

static bool is_only_atomic(const kpar_plan *plan, const kpar_symbol *view) {
  bool is_atomic = false;
  for (const kpar_code *code = plan->codes; code; code = code->next)
    for (const kpar_access_record *access = code->accesses; access; access = access->next) {
      if (access->symbol != view || !access->writes) continue;
      if (!access->is_atomic) return false;
      is_atomic = true;
    }
  return is_atomic;
}

static bool is_read(const kpar_plan *plan, const kpar_symbol *view) {
  for (const kpar_code *code = plan->codes; code; code = code->next)
    for (const kpar_access_record *access = code->accesses; access; access = access->next)
      if (access->symbol == view && access->reads) return true;
  return false;
}

static void list_views(const kpar_plan *plan, bool are_written, kpar_text *text) {
  int count = 0;
  kpar_text_puts(text, are_written ? "writes: " : "reads: ");
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->kind != KPAR_SYMBOL_VIEW) continue;
    if (are_written ? !view->is_written : !is_read(plan, view)) continue;
    kpar_text_printf(text, "%s%s", count++ ? ", " : "", view->name->text);
    if (!are_written) continue;
    if (!view->is_surely_written) kpar_text_puts(text, " (perhaps)");
    if (is_only_atomic(plan, view)) kpar_text_puts(text, " (atomically)");
    if (view->overlaps) kpar_text_puts(text, " (which overlaps another view)");
  }
  kpar_text_puts(text, count ? "\n" : "no view\n");
}

static void add_at(kpar_text *text, const char *topic, const kpar_c_token *token, kpar_error *remark) {
  kpar_source_blame(kpar_source_of(token->source), token->line, remark);
  kpar_text_printf(text, "%s: %s\n", topic, remark->message);
}

// The innermost node that the front end does not understand, or NULL.
static const kpar_c_node *find_unknown(const kpar_c_node *node) {
  if (!node || node->kind == KPAR_C_UNPARSED) return node;
  for (const kpar_c_node *child = node->children; child; child = child->next) {
    const kpar_c_node *found = find_unknown(child);
    if (found) return found;
  }
  if (node->kind == KPAR_C_DIRECTIVE) return node->first->directive->kind == KPAR_C_CONDITIONAL ? node : NULL;
  const kpar_c_type *type = kpar_c_is_expression(node) || node->kind == KPAR_C_SPECIFIERS ? node->type : NULL;
  bool is_unknown = node->entity && node->entity->kind == KPAR_C_ENTITY_UNKNOWN;
  return is_unknown || (type && !kpar_c_is_known(type)) ? node : NULL;
}

static void explain_opaque(const kpar_source *source, kpar_text *text) {
  const kpar_c_node *node = find_unknown(source->parsed.root);
  const kpar_c_token *token = node ? node->first : source->parsed.tokens.items;
  kpar_error remark = {0};
  if (!node)
    kpar_error_set(&remark, "this text has an attribute, a declaration or an initialiser that is not understood");
  else if (node->kind == KPAR_C_DIRECTIVE)
    kpar_error_set(&remark, "only the compiler can decide this conditional");
  else if (node->kind == KPAR_C_UNPARSED)
    kpar_error_set(&remark, "the C from '%.*s' on is not understood", token->length, token->text);
  else
    kpar_error_set(&remark, "only the compiler knows what '%.*s' is", token->length, token->text);
  add_at(text, "opaque", token, &remark);
}

static bool is_product(const kpar_c_node *node) {
  node = kpar_c_bare(node);
  return node->kind == KPAR_C_BINARY && node->operation == '*' && kpar_c_is_float(node->type) && !node->is_constant;
}

typedef struct {
  int count;
  const kpar_c_token *first;
} fusions;

static void find_fusions(const kpar_c_node *node, fusions *found) {
  bool adds = (node->kind == KPAR_C_BINARY || node->kind == KPAR_C_ASSIGNMENT) &&
              (node->operation == '+' || node->operation == '-');
  if (adds && (is_product(node->left) || is_product(node->right)) && !found->count++) found->first = node->first;
  for (const kpar_c_node *child = node->children; child; child = child->next) find_fusions(child, found);
}

static void explain_fusion(const kpar_plan *plan, kpar_text *text) {
  fusions found = {0};
  for (const kpar_source *source = plan->sources; source; source = source->next)
    if (source->parsed.root && !source->is_internal) find_fusions(source->parsed.root, &found);
  bool has_loops = plan->root.effects.traits & KPAR_TRAIT_LOOPS || plan->root.has_loops;
  if (found.count < (has_loops ? 1 : MANY_PRODUCTS)) return;
  kpar_error remark = {0};
  kpar_error_set(&remark, "fma = true may help, if the bits may change: %d %s be fused with a sum", found.count,
                 found.count == 1 ? "product could" : "products could each");
  add_at(text, "rounding", found.first, &remark);
}

void kpar_plan_explain(const kpar_plan *plan, kpar_text *text) {
  list_views(plan, false, text);
  list_views(plan, true, text);
  for (const kpar_source *source = plan->sources; source; source = source->next)
    if (source->parsed.is_opaque && source->parsed.tokens.count) explain_opaque(source, text);
  if (!plan->numerics.fuses) explain_fusion(plan, text);
}
