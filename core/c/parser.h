// What the parser's files share. Each function reads one rule of the grammar. One that cannot go on jumps back to the
// start of the statement or declaration, which is then taken as it stands.
#pragma once

#include "core/c/tree.h"

#include <setjmp.h>

typedef struct {
  kpar_c_unit *unit;
  kpar_c_token *at;
  kpar_c_text *text;
  jmp_buf *recovery;
  kpar_c_node *orphans;                   // finished nodes that have no parent yet, the latest first
  kpar_c_entity *scope;                   // the latest declaration in a block
  int blocks, depth;                      // open scopes; rules in progress
  int number;                             // of the text
  int layout_changes, unknown_attributes; // counts of what may have changed a type's size, or anything about it
  kpar_c_node *loop, *breakable;
  const kpar_c_type *result; // of the function
  bool is_opaque;            // since the start of the text, or of a declaration at file scope
  bool in_condition;         // of an #if
} kpar_c_parser;

// parser.c
_Noreturn void kpar_c_give_up(kpar_c_parser *p);
bool kpar_c_accept(kpar_c_parser *p, int mark);
bool kpar_c_accept_keyword(kpar_c_parser *p, kpar_c_keyword keyword);
void kpar_c_expect(kpar_c_parser *p, int mark);
void kpar_c_descend(kpar_c_parser *p); // the caller then takes 1 from `depth`
// A node for the tokens from `first` to the last one read. Its children are the orphans among them.
kpar_c_node *kpar_c_finish(kpar_c_parser *p, const kpar_c_token *first, kpar_c_node fields);
kpar_c_node *kpar_c_finish_in(kpar_c_parser *p, const kpar_c_token *first, kpar_c_node *node); // a node made earlier
// Reads one statement or declaration by the rule, or else takes its tokens unparsed.
kpar_c_node *kpar_c_parse_item(kpar_c_parser *p, kpar_c_node *(*rule)(kpar_c_parser *));

// scope.c
kpar_c_entity *kpar_c_open_scope(kpar_c_parser *p);
void kpar_c_close_scope(kpar_c_parser *p, const kpar_c_entity *scope);
void kpar_c_enter_entity(kpar_c_parser *p, kpar_c_entity *entity); // brings it into the innermost scope
kpar_c_entity *kpar_c_declare(kpar_c_parser *p, kpar_c_token *name, kpar_c_entity fields);
// What a name means here, which is noted in its token. Never NULL.
kpar_c_entity *kpar_c_resolve(kpar_c_parser *p, kpar_c_token *token);
// Reads a name, with the fields that follow it if it is one of the host's tables.
kpar_c_entity *kpar_c_read_name(kpar_c_parser *p);
// Turns `(table).field`, as macros write it, into `table().field` with the parentheses absorbed.
void kpar_c_unwrap_table(kpar_c_parser *p);
// Reads tokens up to `end` without parsing them, but for what their names mean.
void kpar_c_resolve_to(kpar_c_parser *p, const kpar_c_token *end);

// expression.c
kpar_c_node *kpar_c_parse_expression(kpar_c_parser *p);
kpar_c_node *kpar_c_parse_assignment(kpar_c_parser *p);
kpar_c_node *kpar_c_parse_conditional(kpar_c_parser *p);

// typing.c. Gives an expression its type and its value, from those of its children.
kpar_c_node *kpar_c_add_type(kpar_c_parser *p, kpar_c_node *node);
void kpar_c_note_value(kpar_c_node *node); // its value is used, so an array decays

// specifier.c
typedef struct {
  const kpar_c_type *type;
  bool is_typedef, is_static, is_extern, is_inferred;
} kpar_c_specifiers;
bool kpar_c_starts_type(kpar_c_parser *p, kpar_c_token *token);
kpar_c_specifiers kpar_c_parse_specifiers(kpar_c_parser *p);
void kpar_c_parse_attributes(kpar_c_parser *p);
unsigned kpar_c_parse_qualifiers(kpar_c_parser *p);

// declaration.c
typedef struct {
  const kpar_c_type *type;
  kpar_c_token *name;         // or NULL
  kpar_c_entity **parameters; // if it declares a function
} kpar_c_declarator;
kpar_c_declarator kpar_c_parse_declarator(kpar_c_parser *p, const kpar_c_type *type);
kpar_c_node *kpar_c_parse_type_name(kpar_c_parser *p);
bool kpar_c_starts_declaration(kpar_c_parser *p);
kpar_c_node *kpar_c_parse_declaration(kpar_c_parser *p);

// initialiser.c. Gives the entity its initial value, and completes its type.
kpar_c_node *kpar_c_parse_initialiser(kpar_c_parser *p, kpar_c_entity *entity);

// statement.c
kpar_c_node *kpar_c_parse_block(kpar_c_parser *p);
kpar_c_node *kpar_c_parse_block_item(kpar_c_parser *p);
