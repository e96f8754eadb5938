// The state of a plan in the making, shared by the files that make it. A refusal jumps straight back to
// kpar_plan_make, which is safe because all that they allocate is in the plan's arena.
#pragma once

#include "core/base/list.h"
#include "core/plan/plan.h"

#include <setjmp.h>

struct kpar_planner {
  kpar_c_unit unit;
  const kpar_space *space;
  const kpar_request *request;
  kpar_plan *plan;
  kpar_bindings *bindings;
  kpar_error *error;
  jmp_buf escape;
  kpar_symbol *scope; // the latest declaration that is still in force
  int ids, source_count, assertion_count;
  uint32_t name_count;
  bool at_file_scope, in_header; // of the text being read
  bool writes_through_integers;  // some text makes a pointer from an integer, and stores through it
  struct kpar_alias *escaped;    // the memory whose address some string has let go of
  // The ends of the plan's lists.
  kpar_name **last_name;
  kpar_symbol **last_argument, **last_storage;
  kpar_reduction **last_reduction;
};

// Where a statement stands.
typedef struct {
  kpar_level level;
  int depth;                    // parallel loops around it
  unsigned axes;                // bound by those
  unsigned idle;                // group axes that an enclosing statement has already narrowed to the first group
  bool sees_thread;             // team_rank, privates and thread scratch
  bool in_local;                // a local loop is around it
  bool is_last;                 // the iteration has nothing to do after it
  bool needs_nowait;            // a group or global loop here would have to be waited for
  bool at_file_scope;           // in a helper function or a custom reducer
  kpar_c_entity *const *locals; // of a custom reducer's join
} kpar_context;

// The steps of a block so far.
typedef struct {
  kpar_step *parent, **end;
} kpar_block;

#define KPAR_NEW_ARRAY(planner, type, count) ((type *)kpar_planner_alloc(planner, (size_t)(count) * sizeof(type)))
#define KPAR_NEW(planner, type) KPAR_NEW_ARRAY(planner, type, 1)

// plan.c
void *kpar_planner_alloc(kpar_planner *planner, size_t bytes);
KPAR_PRINTF(2, 3) char *kpar_planner_format(kpar_planner *planner, const char *format, ...);
_Noreturn void kpar_planner_escape(kpar_planner *planner); // with the error that is set
KPAR_PRINTF(3, 4) _Noreturn void kpar_refuse(kpar_planner *planner, kpar_site site, const char *format, ...);
KPAR_PRINTF(4, 5)
_Noreturn void kpar_refuse_in(kpar_planner *planner, const kpar_source *source, int line, const char *format, ...);
kpar_source *kpar_source_add(kpar_planner *planner, const char *text, kpar_site site, bool is_file);
int kpar_assertion_add(kpar_planner *planner, const kpar_source *source, int line, const char *message);

// scope.c
void kpar_names_rehash(kpar_planner *planner, uint32_t bucket_count);
kpar_name *kpar_name_for(kpar_planner *planner, const char *text);
kpar_symbol *kpar_declare(kpar_planner *planner, kpar_symbol_kind kind, const char *name, const kpar_node *node,
                          int depth);
void kpar_assign_location(kpar_planner *planner, kpar_symbol *symbol);
void kpar_close_scope(kpar_planner *planner, const kpar_symbol *scope);
const kpar_argument *kpar_given(kpar_planner *planner, kpar_name *name); // NULL if absent
// The declaration or argument that a name means, or NULL.
kpar_symbol *kpar_lookup(kpar_planner *planner, kpar_name *name, bool at_file_scope);
kpar_type kpar_resolve_type(kpar_planner *planner, const char *type, kpar_site site);

// table.c. The fields of tables, whose names are such as A.val.
kpar_name *kpar_field_name(kpar_planner *planner, const char *table, const char *key);
const kpar_argument *kpar_given_field(kpar_planner *planner, kpar_name *name); // NULL if absent
// Refuses the name of a table, which stands at a token and is followed by `next`, and not by one of its fields.
_Noreturn void kpar_refuse_table(kpar_planner *planner, const char *table, const kpar_c_token *at,
                                 const kpar_c_token *next);

// environment.c
extern const kpar_c_host kpar_environment;
kpar_c_entity *kpar_entity_of(kpar_planner *planner, kpar_symbol *symbol);

// definition.c. Notes in the name what the host has defined it as.
void kpar_look_up_definition(kpar_planner *planner, kpar_name *name);

// header.c
void kpar_plan_header(kpar_planner *planner);
kpar_c_source *kpar_include(kpar_c_unit *unit, const kpar_c_token *at, const char *name, bool is_quoted);

// code.c
void kpar_parse_source(kpar_planner *planner, kpar_source *source, kpar_c_grammar grammar,
                       kpar_c_entity *const *locals);
kpar_code *kpar_plan_code(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where);
kpar_code *kpar_plan_expression(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where);

// spelling.c. The second needs the whole nest: it renames what the C declares, where a macro has the same name.
void kpar_respell(kpar_planner *planner, const kpar_c_text *text);
void kpar_protect_own_names(kpar_planner *planner);
void kpar_respell_token(const kpar_c_token *token, const char *text);

// format.c. Checks and respells the calls of printf in a tree.
void kpar_fit_formats(kpar_planner *planner, const kpar_c_node *node);

// affine.c
kpar_affine kpar_affine_of(const kpar_plan *plan, const kpar_c_node *node);

// access_pattern.c
void kpar_find_access_pattern(kpar_plan *plan);
bool kpar_prefers_column_major(const kpar_plan *plan);

// size.c. Refuses an expression that is no size, or one that uses `banned`.
const kpar_size *kpar_plan_size(kpar_planner *planner, kpar_site site, const char *text, const char *what,
                                unsigned banned);

// reduction.c
void kpar_open_reductions(kpar_planner *planner, kpar_step *step, const kpar_node *node, kpar_context inside);
void kpar_declare_totals(kpar_planner *planner, const kpar_step *step, kpar_context where);

// update.c. It needs the whole nest.
void kpar_check_updates(kpar_planner *planner);

// statement.c
kpar_step *kpar_plan_statement(kpar_planner *planner, kpar_block *block, const kpar_node *node, kpar_context where);
void kpar_plan_loop_body(kpar_planner *planner, kpar_step *loop, const kpar_node *node, kpar_context inside);

// levels.c
void kpar_check_level(kpar_planner *planner, const kpar_node *node, kpar_context where);

// grid.c
kpar_level kpar_grid_level(const kpar_node *owner, unsigned axes);
void kpar_plan_mapped(kpar_planner *planner, kpar_step *step, kpar_context where);
// Checks a statement that has group or global loops in or beside it, and completes its context. Returns whether every
// group evaluates it in the belief that it gets the same answer.
bool kpar_check_chain(kpar_planner *planner, const kpar_node *owner, int child, kpar_context *where);

// collective.c
void kpar_plan_collective(kpar_planner *planner, kpar_block *block, const kpar_node *node, kpar_context where);

// barrier.c
void kpar_plan_barriers(kpar_planner *planner);
