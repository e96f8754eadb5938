// What the preprocessor's two files share. It decides what it can. The rest (a condition on the compiler's own macros,
// a system's header, a pragma) stays among the tokens as a directive, after the definitions that it may need.
#pragma once

#include "core/c/unit.h"

typedef struct {
  kpar_c_unit *unit;
  const kpar_c_source *text; // the string being read, whose own macros nothing hides
  const kpar_c_tokens *output;
  bool is_header;
  int64_t repeated_tokens; // of files that are included again
  int include_depth, macro_depth;
  int open_conditionals; // that are left to the compiler
  bool in_condition;     // of an #if, where `defined` is an operator
  bool owes_space;       // that came before a macro which stood for nothing
  bool is_in_doubt;      // the expansion under way has pasted or quoted what may be one of the compiler's macros
} kpar_c_preprocessor;

// Tokens to be read: a file's, or those that a macro stands for.
typedef struct kpar_c_input {
  struct kpar_c_input *outer;
  const kpar_c_token *at, *end;
  kpar_c_macro *macro;
  struct kpar_c_file *file; // NULL unless directives count here
} kpar_c_input;

// preprocess.c. Carries out the directive at the start of a file's input.
void kpar_c_run_directive(kpar_c_preprocessor *pp, kpar_c_input *in, kpar_c_tokens *out);
void kpar_c_pass_pragma(kpar_c_preprocessor *pp, const kpar_c_tokens *words, kpar_c_tokens *out);
void kpar_c_release_definitions(kpar_c_preprocessor *pp, kpar_c_tokens *out);
// `text` is as for the host's `predefined`.
kpar_c_definedness kpar_c_is_defined(kpar_c_preprocessor *pp, const kpar_c_name *name, const char **text);

// macro.c
kpar_c_macro *kpar_c_define(kpar_c_preprocessor *pp, kpar_c_token *name, const kpar_c_token *end);
void kpar_c_expand(kpar_c_preprocessor *pp, kpar_c_input *file, kpar_c_tokens *out);
kpar_c_tokens kpar_c_expanded(kpar_c_preprocessor *pp, const kpar_c_token *first, const kpar_c_token *end);

static inline bool kpar_c_starts_directive(const kpar_c_token *token) {
  return token->starts_line && token->mark == '#';
}
