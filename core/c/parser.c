// The parser's entry, its nodes, and its way round what it does not understand.
#include "core/c/parser.h"

enum { MAX_RULE_DEPTH = 600 }; // a bracket takes up to three

void kpar_c_give_up(kpar_c_parser *p) { longjmp(*p->recovery, 1); }

bool kpar_c_accept(kpar_c_parser *p, int mark) {
  bool is_next = p->at->mark == mark;
  p->at += is_next;
  return is_next;
}

bool kpar_c_accept_keyword(kpar_c_parser *p, kpar_c_keyword keyword) {
  bool is_next = kpar_c_keyword_at(p->at) == keyword && !p->at->is_macro;
  p->at += is_next;
  return is_next;
}

void kpar_c_expect(kpar_c_parser *p, int mark) {
  if (!kpar_c_accept(p, mark)) kpar_c_give_up(p);
}

void kpar_c_descend(kpar_c_parser *p) {
  if (++p->depth > MAX_RULE_DEPTH) kpar_c_give_up(p);
}

kpar_c_node *kpar_c_finish_in(kpar_c_parser *p, const kpar_c_token *first, kpar_c_node *node) {
  node->first = first;
  node->last = p->at - 1;
  if (!node->type) node->type = kpar_c_basic(kpar_c_is_expression(node) ? KPAR_C_UNKNOWN : KPAR_C_VOID);
  while (p->orphans && p->orphans->first >= first) {
    kpar_c_node *child = p->orphans;
    p->orphans = child->next;
    child->next = node->children;
    node->children = child;
    if (child->depth >= node->depth) node->depth = child->depth + 1;
  }
  // A block is never the one to give up, so that the statement that is too deep is all that stays unparsed.
  if (node->depth > KPAR_C_MAX_TREE_DEPTH && node->kind != KPAR_C_BLOCK) kpar_c_give_up(p);
  node->next = p->orphans;
  return p->orphans = node;
}

kpar_c_node *kpar_c_finish(kpar_c_parser *p, const kpar_c_token *first, kpar_c_node fields) {
  kpar_c_node *node = KPAR_C_NEW(p->unit, kpar_c_node);
  *node = fields;
  return kpar_c_finish_in(p, first, node);
}

// The token after a semicolon or a block, or a block that follows a call, as one does a macro that stands for a loop.
static const kpar_c_token *item_end(const kpar_c_parser *p) {
  const kpar_c_token *token = p->at;
  for (; token->kind != KPAR_C_END && (token == p->at || token->mark != '}'); token++) {
    bool follows_call = token->mark == '{' && token > p->at && token[-1].mark == ')';
    if (token->mark == ';') return token + 1;
    if (follows_call && p->blocks > 0 && p->at->name && p->at[1].mark == '(' && kpar_c_partner(p->at + 1) == token - 1)
      break;
    if (kpar_c_opens(token) && (token = kpar_c_partner(token))->kind == KPAR_C_END) break;
    if (follows_call && p->blocks == 0) return token + 1;
  }
  return token;
}

// What it seems to declare at file scope hides the host's built-ins.
static void declare_unparsed(kpar_c_parser *p, const kpar_c_token *end) {
  for (kpar_c_token *token = p->at + 1; token < end; token++) {
    if (kpar_c_opens(token)) token += kpar_c_partner(token) - token;
    if (token->name && !token->name->keyword && !token->name->entity && !token->is_macro && token[1].mark &&
        token[1].mark != '*' && token[1].mark != '{')
      kpar_c_declare(p, token, (kpar_c_entity){.type = kpar_c_basic(KPAR_C_UNKNOWN)});
  }
}

static kpar_c_node *take_unparsed(kpar_c_parser *p, const kpar_c_token *end) {
  const kpar_c_token *first = p->at;
  p->is_opaque = true;
  if (p->blocks == 0) declare_unparsed(p, end);
  kpar_c_resolve_to(p, end);
  return kpar_c_finish(p, first, (kpar_c_node){KPAR_C_UNPARSED, .type = kpar_c_basic(KPAR_C_UNKNOWN)});
}

static kpar_c_node *try_rule(kpar_c_parser *p, kpar_c_node *(*rule)(kpar_c_parser *)) {
  jmp_buf recovery;
  const kpar_c_parser before = *p;
  p->recovery = &recovery;
  if (setjmp(recovery)) {
    kpar_c_close_scope(p, before.scope);
    *p = before;
    return NULL;
  }
  kpar_c_node *node = rule(p);
  p->recovery = before.recovery;
  return node;
}

static kpar_c_node *take_directive(kpar_c_parser *p) {
  p->is_opaque |= p->at->directive->kind == KPAR_C_CONDITIONAL;
  kpar_c_resolve_to(p, p->at + 1);
  return kpar_c_finish(p, p->at - 1, (kpar_c_node){.kind = KPAR_C_DIRECTIVE});
}

kpar_c_node *kpar_c_parse_item(kpar_c_parser *p, kpar_c_node *(*rule)(kpar_c_parser *)) {
  if (p->at->kind == KPAR_C_TOKEN_DIRECTIVE) return take_directive(p);
  kpar_c_node *node = try_rule(p, rule);
  return node ? node : take_unparsed(p, item_end(p));
}

static kpar_c_node *parse_whole_expression(kpar_c_parser *p) {
  kpar_c_node *node = kpar_c_parse_expression(p);
  kpar_c_note_value(node);
  if (p->at->kind != KPAR_C_END) kpar_c_give_up(p);
  return node;
}

static void parse_items(kpar_c_parser *p, kpar_c_grammar grammar) {
  while (p->at->kind != KPAR_C_END) {
    kpar_c_parse_item(p, grammar == KPAR_C_DECLARATIONS ? kpar_c_parse_declaration : kpar_c_parse_block_item);
    p->text->is_opaque |= p->is_opaque;
    p->is_opaque = false;
  }
  p->text->root = kpar_c_finish(p, p->text->tokens.items, (kpar_c_node){.kind = KPAR_C_BLOCK});
}

kpar_c_text kpar_c_parse(kpar_c_unit *unit, kpar_c_source *source, kpar_c_grammar grammar,
                         kpar_c_entity *const *locals) {
  kpar_c_text text = {.tokens = kpar_c_preprocess(unit, source, grammar == KPAR_C_DECLARATIONS)};
  kpar_c_parser p = {unit, text.tokens.items, &text, .blocks = grammar != KPAR_C_DECLARATIONS,
                     .number = ++unit->text_count};
  for (; locals && *locals; locals++) kpar_c_enter_entity(&p, *locals);
  if (grammar != KPAR_C_ONE_EXPRESSION)
    parse_items(&p, grammar);
  else if (!(text.root = try_rule(&p, parse_whole_expression)))
    text.root = take_unparsed(&p, text.tokens.items + text.tokens.count);
  kpar_c_close_scope(&p, NULL);
  text.is_opaque |= p.is_opaque;
  unit->has_opaque |= text.is_opaque;
  return text;
}

bool kpar_c_evaluate_condition(kpar_c_unit *unit, const kpar_c_tokens *tokens, int64_t *value) {
  kpar_c_parser p = {unit, tokens->items, .in_condition = true};
  const kpar_c_node *node = try_rule(&p, parse_whole_expression);
  if (!node || !node->is_constant || !kpar_c_is_integer(node->type)) return false;
  *value = node->value.integer;
  return true;
}
