// Expressions.
#include "core/c/parser.h"

static kpar_c_node *parse_cast(kpar_c_parser *p);

static kpar_c_node *make(kpar_c_parser *p, const kpar_c_token *first, kpar_c_node fields) {
  return kpar_c_add_type(p, kpar_c_finish(p, first, fields));
}

// Out of line, so that the rules that recurse keep small frames.
__attribute__((noinline)) static kpar_c_node *make_operation(kpar_c_parser *p, const kpar_c_token *first,
                                                             kpar_c_node_kind kind, int operation, kpar_c_node *left,
                                                             kpar_c_node *right) {
  return make(p, first, (kpar_c_node){kind, operation, .left = left, .right = right});
}

// arguments = (assignment ("," assignment)*)? close
static void parse_arguments(kpar_c_parser *p, int close) {
  if (kpar_c_accept(p, close)) return;
  do kpar_c_parse_assignment(p);
  while (kpar_c_accept(p, ','));
  kpar_c_expect(p, close);
}

// name = identifier | array "(" arguments | array "[" arguments
static kpar_c_node *parse_name(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  kpar_c_entity *entity = kpar_c_read_name(p);
  if (entity->kind == KPAR_C_ENTITY_TYPE) kpar_c_give_up(p);
  kpar_c_node *name = make(p, first, (kpar_c_node){KPAR_C_NAME, .entity = entity});
  if (entity->kind != KPAR_C_ENTITY_ARRAY || (p->at->mark != '(' && p->at->mark != '[')) return name;
  int open = p->at++->mark;
  parse_arguments(p, open == '(' ? ')' : ']');
  return make_operation(p, first, KPAR_C_ELEMENT, open, name, NULL);
}

// generic = "_Generic" "(" assignment ("," (type-name | "default") ":" assignment)+ ")"
static kpar_c_node *parse_generic(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_expect(p, '(');
  const kpar_c_type *type = kpar_c_decayed(p->unit, kpar_c_parse_assignment(p)->type);
  kpar_c_node *chosen = NULL, *otherwise = NULL;
  bool is_known = kpar_c_is_known(type);
  while (kpar_c_accept(p, ',')) {
    const kpar_c_type *offered = kpar_c_accept_keyword(p, KPAR_C_KEY_DEFAULT) ? NULL : kpar_c_parse_type_name(p)->type;
    kpar_c_expect(p, ':');
    kpar_c_node *value = kpar_c_parse_assignment(p);
    is_known &= !offered || kpar_c_is_known(offered);
    if (!offered) otherwise = value;
    if (offered && !offered->qualifiers && kpar_c_same_type(type, offered)) chosen = value;
  }
  kpar_c_expect(p, ')');
  return make_operation(p, first, KPAR_C_GENERIC, 0, !is_known ? NULL : chosen ? chosen : otherwise, NULL);
}

// block-value = "(" block ")"
static kpar_c_node *parse_block_value(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_node *block = kpar_c_parse_block(p), *last = block->children;
  kpar_c_expect(p, ')');
  while (last && last->next) last = last->next;
  while (last && last->kind == KPAR_C_LABEL) last = last->body;
  return make_operation(p, first, KPAR_C_BLOCK_VALUE, 0, block,
                        last && last->kind == KPAR_C_EXPRESSION ? last->left : NULL);
}

// A system's header may have macros for parts of a string, as for formats.
static kpar_c_node *parse_string(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  while (p->at->kind == KPAR_C_TOKEN_STRING) p->at++;
  return make_operation(p, first, KPAR_C_STRING, 0, NULL, NULL);
}

// primary = number | character | string+ | name | generic | block-value | "(" expression ")"
static kpar_c_node *parse_primary(kpar_c_parser *p) {
  kpar_c_unwrap_table(p);
  const kpar_c_token *first = p->at;
  if (first->kind == KPAR_C_TOKEN_NUMBER || first->kind == KPAR_C_TOKEN_CHARACTER)
    return make_operation(p, p->at++, KPAR_C_NUMBER, 0, NULL, NULL);
  if (first->kind == KPAR_C_TOKEN_STRING) return parse_string(p);
  if (first->name && !first->name->keyword) return parse_name(p);
  if (p->in_condition && first->name) kpar_c_give_up(p);
  if (kpar_c_keyword_at(first) == KPAR_C_KEY_GENERIC) return parse_generic(p);
  if (first->mark == '(' && first[1].mark == '{' && !p->in_condition) return parse_block_value(p);
  kpar_c_expect(p, '(');
  kpar_c_node *inner = kpar_c_parse_expression(p);
  kpar_c_expect(p, ')');
  return make_operation(p, first, KPAR_C_PARENS, 0, inner, NULL);
}

// postfix = operand ("(" arguments | "[" expression "]" | ("." | "->") identifier | "++" | "--")*
static kpar_c_node *parse_postfix(kpar_c_parser *p, kpar_c_node *node) {
  for (;;) {
    int mark = p->at->mark;
    if (kpar_c_accept(p, '(')) {
      parse_arguments(p, ')');
      node = make_operation(p, node->first, KPAR_C_CALL, 0, node, NULL);
    } else if (kpar_c_accept(p, '[')) {
      kpar_c_node *index = kpar_c_parse_expression(p);
      kpar_c_expect(p, ']');
      bool is_swapped = kpar_c_points(index->type);
      node = make_operation(p, node->first, KPAR_C_SUBSCRIPT, 0, is_swapped ? index : node, is_swapped ? node : index);
    } else if ((mark == '.' || mark == KPAR_C_ARROW) && p->at[1].name && !p->at[1].is_macro) {
      p->at += 2;
      node = make_operation(p, node->first, KPAR_C_MEMBER, mark, node, NULL);
      const kpar_c_type *whole = mark == '.' ? node->left->type : node->left->type->base;
      p->at[-1].is_own = whole && whole->kind == KPAR_C_RECORD && !whole->record->is_hosts;
    } else if (kpar_c_accept(p, KPAR_C_PLUS_PLUS) || kpar_c_accept(p, KPAR_C_MINUS_MINUS)) {
      node = make_operation(p, node->first, KPAR_C_INCREMENT, mark == KPAR_C_PLUS_PLUS ? '+' : '-', node, NULL);
    } else {
      return node;
    }
  }
}

static bool starts_cast(kpar_c_parser *p) {
  return p->at->mark == '(' && !p->in_condition && kpar_c_starts_type(p, p->at + 1);
}

static kpar_c_node *parse_enclosed_type(kpar_c_parser *p) {
  kpar_c_expect(p, '(');
  kpar_c_node *name = kpar_c_parse_type_name(p);
  kpar_c_expect(p, ')');
  return name;
}

// compound-literal = "(" type-name ")" list, of which only the list is left to read
static kpar_c_node *parse_compound_literal(kpar_c_parser *p, const kpar_c_node *name) {
  kpar_c_entity *object =
      kpar_c_new_entity(p->unit, (kpar_c_entity){KPAR_C_ENTITY_VARIABLE, name->type, .is_static = p->blocks == 0});
  kpar_c_node *list = kpar_c_parse_initialiser(p, object);
  kpar_c_node *literal =
      make(p, name->first - 1, (kpar_c_node){KPAR_C_COMPOUND_LITERAL, .right = list, .entity = object});
  object->definition = literal;
  return parse_postfix(p, literal);
}

// sizeof = ("sizeof" | "_Alignof") ("(" type-name ")" | unary)
static kpar_c_node *parse_sizeof(kpar_c_parser *p) {
  const kpar_c_token *first = p->at++;
  kpar_c_node *operand = starts_cast(p) ? parse_enclosed_type(p) : parse_cast(p);
  if (operand->kind == KPAR_C_TYPE_NAME && p->at->mark == '{') operand = parse_compound_literal(p, operand);
  return make_operation(p, first, KPAR_C_SIZEOF, kpar_c_keyword_at(first), operand, NULL);
}

// unary = ("+" | "-" | "!" | "~" | "&" | "*" | "++" | "--") cast | sizeof | postfix
static kpar_c_node *parse_unary(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  kpar_c_keyword keyword = p->in_condition ? KPAR_C_NO_KEYWORD : kpar_c_keyword_at(first);
  if (keyword == KPAR_C_KEY_SIZEOF || keyword == KPAR_C_KEY_ALIGNOF) return parse_sizeof(p);
  if (kpar_c_accept_keyword(p, KPAR_C_KEY_EXTENSION))
    return make_operation(p, first, KPAR_C_PARENS, 0, parse_cast(p), NULL);
  kpar_c_node_kind kind = KPAR_C_UNARY;
  int operation = first->mark;
  switch (operation) {
  case '+':
  case '-':
  case '!':
  case '~': break;
  case '&': kind = KPAR_C_ADDRESS; break;
  case '*': kind = KPAR_C_DEREFERENCE; break;
  case KPAR_C_PLUS_PLUS:
  case KPAR_C_MINUS_MINUS:
    kind = KPAR_C_INCREMENT;
    operation = operation == KPAR_C_PLUS_PLUS ? '+' : '-';
    break;
  default: return parse_postfix(p, parse_primary(p));
  }
  p->at++;
  return make_operation(p, first, kind, operation, parse_cast(p), NULL);
}

// cast = "(" type-name ")" cast | compound-literal | unary
static kpar_c_node *parse_cast(kpar_c_parser *p) {
  const kpar_c_token *first = p->at;
  kpar_c_descend(p);
  kpar_c_node *node = starts_cast(p) ? parse_enclosed_type(p) : parse_unary(p);
  if (node->kind == KPAR_C_TYPE_NAME)
    node = p->at->mark == '{' ? parse_compound_literal(p, node)
                              : make_operation(p, first, KPAR_C_CAST, 0, parse_cast(p), NULL);
  p->depth--;
  return node;
}

static int precedence_of(int mark) {
  switch (mark) {
  case KPAR_C_OR: return 1;
  case KPAR_C_AND: return 2;
  case '|': return 3;
  case '^': return 4;
  case '&': return 5;
  case KPAR_C_EQUAL:
  case KPAR_C_NOT_EQUAL: return 6;
  case KPAR_C_SHIFT_LEFT:
  case KPAR_C_SHIFT_RIGHT: return 8;
  case '+':
  case '-': return 9;
  case '*':
  case '/':
  case '%': return 10;
  default: return kpar_c_compares(mark) ? 7 : 0;
  }
}

// binary = cast (operator binary)*, with operators that bind more tightly than `above`
static kpar_c_node *parse_binary(kpar_c_parser *p, int above) {
  kpar_c_descend(p);
  kpar_c_node *left = parse_cast(p);
  while (precedence_of(p->at->mark) > above) {
    int operation = p->at++->mark;
    left = make_operation(p, left->first, KPAR_C_BINARY, operation, left, parse_binary(p, precedence_of(operation)));
  }
  p->depth--;
  return left;
}

// choice = "?" expression? ":" conditional. In gcc's `a ?: b` the "?" stands for the middle, and the value is unknown.
__attribute__((noinline)) static kpar_c_node *parse_choice(kpar_c_parser *p, kpar_c_node *condition) {
  kpar_c_descend(p);
  kpar_c_node *left =
      p->at->mark == ':' && !p->in_condition
          ? kpar_c_finish(p, p->at - 1, (kpar_c_node){KPAR_C_UNPARSED, .type = kpar_c_basic(KPAR_C_UNKNOWN)})
          : kpar_c_parse_expression(p);
  kpar_c_expect(p, ':');
  kpar_c_node *right = kpar_c_parse_conditional(p);
  p->depth--;
  return make(p, condition->first, (kpar_c_node){KPAR_C_CHOICE, .left = left, .right = right, .condition = condition});
}

// conditional = binary choice?
kpar_c_node *kpar_c_parse_conditional(kpar_c_parser *p) {
  kpar_c_node *node = parse_binary(p, 0);
  return kpar_c_accept(p, '?') ? parse_choice(p, node) : node;
}

// assignment = conditional (("=" | "+=" | ...) assignment)?
kpar_c_node *kpar_c_parse_assignment(kpar_c_parser *p) {
  kpar_c_node *left = kpar_c_parse_conditional(p);
  int mark = p->at->mark;
  if (mark != '=' && mark < KPAR_C_COMPOUND) return left;
  p->at++;
  kpar_c_descend(p);
  kpar_c_node *right = kpar_c_parse_assignment(p);
  p->depth--;
  return make_operation(p, left->first, KPAR_C_ASSIGNMENT, mark == '=' ? 0 : mark - KPAR_C_COMPOUND, left, right);
}

// expression = assignment ("," assignment)*
kpar_c_node *kpar_c_parse_expression(kpar_c_parser *p) {
  kpar_c_node *left = kpar_c_parse_assignment(p);
  while (kpar_c_accept(p, ','))
    left = make_operation(p, left->first, KPAR_C_BINARY, ',', left, kpar_c_parse_assignment(p));
  return left;
}
