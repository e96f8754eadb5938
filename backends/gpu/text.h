// Rewrites the script's C as C++ with the same meaning, in the part of C++ that NVRTC has. What the front end did not
// understand is printed as it stands.
#pragma once

#include "core/emit/emit.h"

// A part of an expression that has been evaluated ahead of its statement.
typedef struct kpar_gpu_hoisted {
  const kpar_c_node *node;
  const char *value;
  const struct kpar_gpu_hoisted *next;
} kpar_gpu_hoisted;

enum { KPAR_GPU_DECLARED = 1, KPAR_GPU_DEFINED = 2, KPAR_GPU_NEVER_FAILS = 4 };

typedef struct {
  const kpar_gpu_hoisted *hoisted;
  const kpar_c_token *last_label; // the latest in the current block that a jump from outside may reach, or NULL
  bool in_lambda;
  unsigned char *marks; // by an entity's id
  int mark_count;
} kpar_gpu_text;

// text.c
bool kpar_gpu_print_node(kpar_printer *printer, const kpar_c_node *node);
bool kpar_gpu_print_token(kpar_printer *printer, const kpar_c_token *token);
kpar_gpu_text *kpar_gpu_text_of(const kpar_printer *printer);
unsigned kpar_gpu_mark(kpar_printer *printer, const kpar_c_entity *entity, unsigned marks); // returns the earlier ones
// Prints the node, rewritten, between two texts.
void kpar_gpu_print_between(kpar_printer *printer, const char *before, const kpar_c_node *node, const char *after);

// text_type.c
bool kpar_gpu_can_spell(const kpar_c_type *type);
// Declares `inner`, which may be empty. A pointer to rows of variable length is spelt as one to void.
const char *kpar_gpu_spell(kpar_printer *printer, const kpar_c_type *type, const char *inner);
// The same without const, so that the object can be given its value later.
const char *kpar_gpu_spell_mutable(kpar_printer *printer, const kpar_c_type *type, const char *inner);
bool kpar_gpu_is_variable_array(const kpar_c_type *type);
bool kpar_gpu_points_to_rows(const kpar_c_type *type); // of variable length
// Whether it has an attribute or the like, which its type does not tell.
bool kpar_gpu_is_annotated(const kpar_c_token *first, const kpar_c_token *last);
const char *kpar_gpu_member_name(kpar_printer *printer, const kpar_c_record *record, int position);
void kpar_gpu_define_tagged(kpar_printer *printer, const kpar_c_node *tagged);
bool kpar_gpu_print_tagged(kpar_printer *printer, const kpar_c_node *tagged);
bool kpar_gpu_print_member(kpar_printer *printer, const kpar_c_node *member);

// text_declaration.c
void kpar_gpu_print_initial(kpar_printer *printer, const kpar_c_initial *initial);
void kpar_gpu_print_filling(kpar_printer *printer, const char *object, const kpar_c_initial *initial);
// Makes a kp_rows of a node's value, or else of `name`. The lengths are among the children of `declarator`.
bool kpar_gpu_print_rows(kpar_printer *printer, const kpar_c_node *declarator, const kpar_c_node *value,
                         const char *name);
bool kpar_gpu_must_split(kpar_printer *printer, const kpar_c_node *declaration);
void kpar_gpu_print_declaration(kpar_printer *printer, const kpar_c_node *declaration);
bool kpar_gpu_print_specifiers(kpar_printer *printer, const kpar_c_node *specifiers);
bool kpar_gpu_print_parameter(kpar_printer *printer, const kpar_c_node *declaration);
void kpar_gpu_print_function(kpar_printer *printer, const kpar_c_node *definition);

// text_hoist.c
bool kpar_gpu_needs_storage(const kpar_c_node *literal);
// Types, and the objects of compound literals, which C++ wants defined before the statement.
bool kpar_gpu_has_definitions(const kpar_c_node *node);
void kpar_gpu_hoist_definitions(kpar_printer *printer, const kpar_c_node *node);
// Steps are the parts of an expression that need statements: a ({ }), an assertion, and a call in which one may fail.
bool kpar_gpu_has_steps(kpar_printer *printer, const kpar_c_node *node);
void kpar_gpu_hoist_steps(kpar_printer *printer, const kpar_c_node *node);
bool kpar_gpu_may_fail(kpar_printer *printer, const kpar_c_node *node);
const char *kpar_gpu_leave(const kpar_printer *printer); // the statement that follows a failed assertion

// text_statement.c
bool kpar_gpu_print_statement(kpar_printer *printer, const kpar_c_node *statement);
bool kpar_gpu_print_lambda(kpar_printer *printer, const kpar_c_node *expression); // if a lone expression needs one
