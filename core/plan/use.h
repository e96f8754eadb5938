// Finds what C does to the nest's memory. Each expression is visited with what will be done to its result, so a use
// flows back through pointers, variables and helpers to the place where an address was taken.
#pragma once

#include "core/plan/planner.h"

// What is done to an object. Shifted up by KPAR_USE_LEVEL, the same is done through the pointers that it holds.
enum {
  KPAR_USE_READ = 1 << 0,
  KPAR_USE_WRITE = 1 << 1,
  KPAR_USE_ATOMIC = 1 << 2,
  KPAR_USE_RETURNED = 1 << 3, // its address is the result of the helper or the expression
  // Its address escapes:
  KPAR_USE_STORED = 1 << 4,  // into memory
  KPAR_USE_PASSED = 1 << 5,  // to a function whose body is not known
  KPAR_USE_DOUBTED = 1 << 6, // as a pointer to const, as an integer, or into opaque C
  KPAR_USE_CAST = 1 << 7,    // into memory, after a cast that would drop a const
  KPAR_USE_ESCAPES = KPAR_USE_STORED | KPAR_USE_PASSED | KPAR_USE_DOUBTED,
  KPAR_USE_LEVEL = 8
};

// What is known of one of the C's own variables or functions.
typedef struct {
  unsigned use;        // of a variable's pointers
  unsigned traits;     // of a function
  bool is_acyclic;     // a function that is known to reach no cycle of calls
  kpar_affine *affine; // of an integer that keeps its first value
} kpar_summary;

// A pass over one string, expression or helper.
typedef struct {
  kpar_planner *planner;
  kpar_code *code; // NULL in a helper
  kpar_context where;
  unsigned traits;
  bool is_expression;
  bool is_last_pass; // the uses of variables are settled, so mentions count
  bool has_changed, gives_up;
  bool is_evaluated, in_typeof, is_conditional, in_subscript;
  bool may_recurse; // it calls a helper that is not known to be acyclic
} kpar_walk;

// One appearance of a symbol.
typedef struct {
  kpar_symbol *symbol;
  const kpar_c_token *token;
  const kpar_c_node *node; // the element or the name, or NULL where it is not known
  unsigned use;            // 0 for its shape alone
  bool is_addressed;       // the use is through a pointer to it
} kpar_mention;

// use.c
kpar_summary *kpar_summary_of(kpar_planner *planner, const kpar_c_entity *entity);
void kpar_summarise_helpers(kpar_planner *planner);
void kpar_walk_text(kpar_walk *walk, const kpar_c_text *text);

// access.c. Records what a mention does to its symbol, or refuses it.
void kpar_note_mention(kpar_walk *walk, kpar_mention at);
void kpar_note_wild_pointers(kpar_walk *walk);
// In a loop, a string may find a pointer that a later one let go of. This needs the whole nest.
void kpar_note_escapes_in_loops(kpar_planner *planner, kpar_step *step, bool repeats);
void kpar_check_dimension(const kpar_walk *walk, const kpar_c_node *call); // of extent or stride
void kpar_check_sizeof(const kpar_walk *walk, const kpar_c_node *node);

// falsify.c
void kpar_falsify_records(kpar_planner *planner, const char *how);

// affine.c
void kpar_note_initial_value(kpar_planner *planner, const kpar_c_node *declarator);
