// Statements.
#include "core/c/parser.h"

static kpar_c_node *parse_statement(kpar_c_parser *p);

static kpar_c_node *new_node(kpar_c_parser *p, kpar_c_node_kind kind) {
  kpar_c_node *node = KPAR_C_NEW(p->unit, kpar_c_node);
  *node = (kpar_c_node){kind, .id = ++p->unit->statement_count};
  return node;
}

// Reads the closing mark too. NULL if that comes at once.
static kpar_c_node *parse_expression_to(kpar_c_parser *p, int mark) {
  kpar_c_node *node = p->at->mark == mark ? NULL : kpar_c_parse_expression(p);
  if (node) kpar_c_note_value(node);
  kpar_c_expect(p, mark);
  return node;
}

static kpar_c_node *parse_condition(kpar_c_parser *p) {
  kpar_c_expect(p, '(');
  kpar_c_node *condition = parse_expression_to(p, ')');
  if (!condition) kpar_c_give_up(p);
  return condition;
}

static void parse_body(kpar_c_parser *p, kpar_c_node *owner) {
  kpar_c_node *loop = p->loop, *breakable = p->breakable;
  p->breakable = owner;
  if (owner->kind != KPAR_C_SWITCH) p->loop = owner;
  owner->body = parse_statement(p);
  p->loop = loop;
  p->breakable = breakable;
}

// "if" "(" expression ")" statement ("else" statement)?
static void parse_if(kpar_c_parser *p, kpar_c_node *node) {
  node->condition = parse_condition(p);
  node->body = parse_statement(p);
  if (kpar_c_accept_keyword(p, KPAR_C_KEY_ELSE)) node->otherwise = parse_statement(p);
}

// ("while" | "switch") "(" expression ")" statement
static void parse_while(kpar_c_parser *p, kpar_c_node *node) {
  node->condition = parse_condition(p);
  parse_body(p, node);
}

// "do" statement "while" "(" expression ")" ";"
static void parse_do(kpar_c_parser *p, kpar_c_node *node) {
  parse_body(p, node);
  if (!kpar_c_accept_keyword(p, KPAR_C_KEY_WHILE)) kpar_c_give_up(p);
  node->condition = parse_condition(p);
  kpar_c_expect(p, ';');
}

static kpar_c_node *parse_expression_statement(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  kpar_c_node *node = new_node(p, KPAR_C_EXPRESSION);
  kpar_c_parse_attributes(p);
  node->left = parse_expression_to(p, ';');
  return kpar_c_finish_in(p, first, node);
}

// "for" "(" (declaration | expression? ";") expression? ";" expression? ")" statement
static void parse_for(kpar_c_parser *p, kpar_c_node *node) {
  const kpar_c_entity *scope = kpar_c_open_scope(p);
  kpar_c_expect(p, '(');
  node->start = kpar_c_starts_declaration(p) ? kpar_c_parse_declaration(p) : parse_expression_statement(p);
  node->condition = parse_expression_to(p, ';');
  node->step = parse_expression_to(p, ')');
  parse_body(p, node);
  kpar_c_close_scope(p, scope);
}

// ("goto" identifier | "break" | "continue" | "return" expression?) ";"
static void parse_jump(kpar_c_parser *p, kpar_c_node *node) {
  if (node->kind == KPAR_C_GOTO && (!p->at->name || p->at->is_macro)) kpar_c_give_up(p);
  if (node->kind == KPAR_C_GOTO) p->at++->is_own = true;
  if (node->kind == KPAR_C_BREAK) node->condition = p->breakable;
  if (node->kind == KPAR_C_CONTINUE) node->condition = p->loop;
  if (node->kind != KPAR_C_RETURN)
    kpar_c_expect(p, ';');
  else if ((node->left = parse_expression_to(p, ';')))
    node->left->target = p->result;
}

// (identifier | "case" conditional | "default") ":" statement?
static void parse_label(kpar_c_parser *p, kpar_c_node *node) {
  p->at[-1].is_own = !p->at[-1].name->keyword;
  if (kpar_c_keyword_at(p->at - 1) == KPAR_C_KEY_CASE) node->condition = kpar_c_parse_conditional(p);
  kpar_c_expect(p, ':');
  bool is_label = p->at->name && p->at[1].mark == ':';
  if (is_label || (p->at->mark != '}' && p->at->kind != KPAR_C_END && !kpar_c_starts_declaration(p)))
    node->body = parse_statement(p);
}

// A pragma belongs with the statement after it. Where the grammar has room for just one, they make a block.
static kpar_c_node *parse_with_pragma(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  if (first->directive->kind != KPAR_C_PRAGMA) kpar_c_give_up(p);
  kpar_c_parse_item(p, parse_statement);
  parse_statement(p);
  return kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_BLOCK});
}

static kpar_c_node *parse_statement(kpar_c_parser *p) {
  static const struct {
    kpar_c_node_kind kind;
    void (*parse)(kpar_c_parser *, kpar_c_node *);
  } rules[KPAR_C_KEY_RETURN + 1] = {
      [KPAR_C_NO_KEYWORD] = {KPAR_C_LABEL, parse_label},     [KPAR_C_KEY_IF] = {KPAR_C_IF, parse_if},
      [KPAR_C_KEY_SWITCH] = {KPAR_C_SWITCH, parse_while},    [KPAR_C_KEY_CASE] = {KPAR_C_LABEL, parse_label},
      [KPAR_C_KEY_DEFAULT] = {KPAR_C_LABEL, parse_label},    [KPAR_C_KEY_FOR] = {KPAR_C_FOR, parse_for},
      [KPAR_C_KEY_WHILE] = {KPAR_C_WHILE, parse_while},      [KPAR_C_KEY_DO] = {KPAR_C_DO, parse_do},
      [KPAR_C_KEY_GOTO] = {KPAR_C_GOTO, parse_jump},         [KPAR_C_KEY_BREAK] = {KPAR_C_BREAK, parse_jump},
      [KPAR_C_KEY_CONTINUE] = {KPAR_C_CONTINUE, parse_jump}, [KPAR_C_KEY_RETURN] = {KPAR_C_RETURN, parse_jump}};
  const kpar_c_token *first = p->at;
  kpar_c_keyword keyword = kpar_c_keyword_at(first);
  bool has_rule = first->name && !first->is_macro && keyword <= KPAR_C_KEY_RETURN && rules[keyword].parse &&
                  (keyword || first[1].mark == ':');
  kpar_c_node *node;
  kpar_c_descend(p);
  if (has_rule) {
    p->at++;
    rules[keyword].parse(p, node = new_node(p, rules[keyword].kind));
    kpar_c_finish_in(p, first, node);
  } else {
    node = first->mark == '{'                      ? kpar_c_parse_block(p)
           : first->kind == KPAR_C_TOKEN_DIRECTIVE ? parse_with_pragma(p)
                                                   : parse_expression_statement(p);
  }
  p->depth--;
  return node;
}

kpar_c_node *kpar_c_parse_block_item(kpar_c_parser *p) {
  bool is_label = p->at->name && p->at[1].mark == ':';
  return !is_label && kpar_c_starts_declaration(p) ? kpar_c_parse_declaration(p) : parse_statement(p);
}

// block = "{" (declaration | statement)* "}"
kpar_c_node *kpar_c_parse_block(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  const kpar_c_entity *scope = kpar_c_open_scope(p);
  kpar_c_expect(p, '{');
  while (p->at->mark != '}' && p->at->kind != KPAR_C_END) kpar_c_parse_item(p, kpar_c_parse_block_item);
  kpar_c_expect(p, '}');
  kpar_c_close_scope(p, scope);
  return kpar_c_finish(p, first, (kpar_c_node){.kind = KPAR_C_BLOCK});
}
