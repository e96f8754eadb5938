// Reads a string or an expression, and checks it against the rules for where it stands in the nest.
#include "core/plan/use.h"

typedef struct {
  kpar_planner *planner;
  kpar_code *code;
  kpar_context where;
  bool is_exact; // every loop in the text is in its tree
} reading;

static void add_label(const reading *in, const kpar_c_name *name) {
  if (name->visit == -in->code->source->id) return;
  ((kpar_c_name *)name)->visit = -in->code->source->id;
  struct kpar_label *label = KPAR_NEW(in->planner, struct kpar_label);
  *label = (struct kpar_label){name->text, in->code->labels};
  in->code->labels = label;
}

static void note_exit(const reading *in, const kpar_c_token *token, bool is_sure) {
  bool returns = kpar_c_keyword_at(token) == KPAR_C_KEY_RETURN;
  if (!in->where.is_last && is_sure && !in->where.at_file_scope)
    kpar_c_refuse(&in->planner->unit, token,
                  "'%s' ends the iteration, but statements follow this string; put those under kp.when instead",
                  token->name->text);
  *(returns ? &in->code->returns : &in->code->continues) = true;
}

static void check_jumps(const reading *in, const kpar_c_node *node) {
  kpar_c_unit *unit = &in->planner->unit;
  if (node->kind == KPAR_C_BREAK && !node->condition && in->is_exact)
    kpar_c_refuse(unit, node->first, "'break' can leave only a loop of its own string; use kp.when or kp.repeat_while");
  if (node->kind == KPAR_C_RETURN && node->left)
    kpar_c_refuse(unit, node->first, "a string returns no value; store it, or use a reducer");
  if (node->kind == KPAR_C_RETURN || (node->kind == KPAR_C_CONTINUE && !node->condition))
    note_exit(in, node->first, in->is_exact);
  if (node->kind == KPAR_C_LABEL && !node->first->name->keyword) add_label(in, node->first->name);
  for (const kpar_c_node *child = node->children; child; child = child->next) check_jumps(in, child);
}

static void find_opaque_jumps(const reading *in, const kpar_c_token *first, int count) {
  for (const kpar_c_token *token = first; token < first + count; token++) {
    kpar_c_keyword keyword = kpar_c_keyword_at(token);
    if (keyword == KPAR_C_KEY_GOTO && token[1].name) add_label(in, token[1].name);
    if (keyword == KPAR_C_KEY_RETURN || keyword == KPAR_C_KEY_CONTINUE)
      note_exit(in, token, keyword == KPAR_C_KEY_RETURN);
  }
}

static bool is_unparsed(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_UNPARSED || node->first->is_macro;
}

static void check_no_side_effect(kpar_planner *planner, const kpar_c_token *token) {
  const kpar_builtin *builtin = token->name ? kpar_builtin_of(token->entity) : NULL;
  if (builtin && builtin->traits & KPAR_TRAIT_ORDERED && builtin->signature[1] != 'O')
    kpar_c_refuse(&planner->unit, token,
                  "'%s' has a side effect, which a let, bound or condition may not; use kp.var and a string",
                  token->name->text);
  bool designates =
      token->mark == '=' && token[-1].name && token[-2].mark == '.' && (token[-3].mark == '{' || token[-3].mark == ',');
  if (token->mark == ';' || (token->mark == '=' && !designates) || token->mark >= KPAR_C_COMPOUND ||
      token->mark == KPAR_C_PLUS_PLUS || token->mark == KPAR_C_MINUS_MINUS)
    kpar_c_refuse(&planner->unit, token,
                  "a let, bound or condition is one expression without side effects, so it cannot hold '%.*s'",
                  token->length, token->text);
}

static void note_own_name(kpar_planner *planner, const kpar_c_token *token) {
  const kpar_source *source = kpar_source_of(token->source);
  if (source->is_file || source->is_internal || token->is_from_macro || token->entity->kind == KPAR_C_ENTITY_TYPE)
    return;
  bool is_excused = token->entity->kind == KPAR_C_ENTITY_CONSTANT && kpar_is_cxx_keyword(token->name->text);
  if (kpar_name_is_reserved(token->name->text) && !is_excused)
    kpar_c_refuse(&planner->unit, token, "the name '%s' is reserved; choose another", token->name->text);
  kpar_name_for(planner, token->name->text)->is_local_anywhere |= !planner->at_file_scope;
}

static void check_not_hosts(kpar_planner *planner, const kpar_c_token *token) {
  if (!token->entity->is_global || token->entity->is_external) return;
  const kpar_name *name = kpar_name_find(planner->plan, token->name->text);
  if (name && name->is_declared_hosts)
    kpar_c_refuse(&planner->unit, token, "'%s' is used as the host's before the header defines it; declare it static",
                  name->text);
}

// In opaque C a name after another may be one that is being declared, so there the compiler is the judge.
static void check_not_table(kpar_planner *planner, const kpar_c_token *token, bool is_opaque) {
  if (!token->name || !token->entity || token->entity->kind != KPAR_C_ENTITY_TABLE) return;
  const kpar_c_token *next = kpar_c_after_name(token);
  if (!is_opaque || !token[-1].name || next->mark == '.')
    kpar_refuse_table(planner, token->entity->name->text, token, next);
}

void kpar_parse_source(kpar_planner *planner, kpar_source *source, kpar_c_grammar grammar,
                       kpar_c_entity *const *locals) {
  source->parsed = kpar_c_parse(&planner->unit, &source->c, grammar, locals);
  const kpar_c_tokens *tokens = &source->parsed.tokens;
  for (kpar_c_token *token = tokens->items; token < tokens->items + tokens->count; token++) {
    check_not_table(planner, token, source->parsed.is_opaque);
    if (token->is_own && token->entity) {
      note_own_name(planner, token);
      check_not_hosts(planner, token);
    }
    if (grammar == KPAR_C_ONE_EXPRESSION) check_no_side_effect(planner, token);
  }
  kpar_respell(planner, &source->parsed);
  kpar_fit_formats(planner, source->parsed.root);
}

static kpar_code *plan_text(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where,
                            kpar_c_grammar grammar) {
  kpar_code *code = KPAR_NEW(planner, kpar_code);
  code->source = kpar_source_add(planner, text, node->site, false);
  code->source->is_internal = node->is_internal;
  planner->at_file_scope = where.at_file_scope;
  kpar_parse_source(planner, code->source, grammar, where.locals);
  planner->at_file_scope = false;
  kpar_walk walk = {planner, code, where, .is_expression = grammar == KPAR_C_ONE_EXPRESSION};
  kpar_walk_text(&walk, &code->source->parsed);
  code->effects.traits = walk.traits;
  code->next = planner->plan->codes;
  return planner->plan->codes = code;
}

kpar_code *kpar_plan_code(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where) {
  kpar_code *code = plan_text(planner, node, text, where, KPAR_C_STATEMENTS);
  const kpar_c_text *parsed = &code->source->parsed;
  const reading in = {planner, code, where, !parsed->is_opaque || !kpar_c_any(parsed->root, is_unparsed, NULL)};
  check_jumps(&in, parsed->root);
  if (!in.is_exact) find_opaque_jumps(&in, parsed->tokens.items, parsed->tokens.count);
  for (const kpar_c_reach *reach = parsed->reached; reach; reach = reach->next)
    find_opaque_jumps(&in, reach->macro->body, reach->macro->count);
  return code;
}

kpar_code *kpar_plan_expression(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where) {
  kpar_code *code = plan_text(planner, node, text, where, KPAR_C_ONE_EXPRESSION);
  if (code->source->c.tokens.count == 0 || code->source->c.tokens.items->mark == '#')
    kpar_refuse(planner, node->site, "%s needs a C expression, not \"%s\"", node->what, text);
  return code;
}
