// The state of a plan in the making, shared by the files that make it. A refusal jumps straight back to
// kpar_plan_make, which is safe because all that they allocate is in the plan's arena.
#pragma once

#include "core/plan/plan.h"

#include <setjmp.h>

struct kpar_planner {
  const kpar_request *request;
  kpar_plan *plan;
  kpar_bindings *bindings;
  kpar_error *error;
  jmp_buf escape;
  kpar_symbol *scope; // the latest declaration that is still in force
  int ids, source_count, assertion_count;
  uint32_t name_count;
  int64_t token_count, header_bytes;
  int open_conditions; // the #ifs around the header's line that is being read, but for include guards
  struct kpar_local {
    kpar_source *source;
    kpar_token *token;
    struct kpar_local *next;
  } * locals; // names that C declares for itself, which a constant's macro must not replace
  // The ends of the plan's lists.
  kpar_name **last_name;
  kpar_symbol **last_argument, **last_storage;
  kpar_reduction **last_reduction;
};

// Where a statement stands.
typedef struct {
  kpar_level level;
  int depth;          // parallel loops around it
  unsigned axes;      // bound by those
  unsigned idle;      // group axes that an enclosing statement has already narrowed to the first group
  bool sees_thread;   // team_rank, privates and thread scratch
  bool in_local;      // a local loop is around it
  bool is_last;       // the iteration has nothing to do after it
  bool needs_nowait;  // a group or global loop here would have to be waited for
  bool at_file_scope; // in a helper function or a custom reducer
} kpar_context;

// The steps of a block so far.
typedef struct {
  kpar_step *parent, **end;
} kpar_block;

#define KPAR_NEW_ARRAY(planner, type, count) ((type *)kpar_planner_alloc(planner, (size_t)(count) * sizeof(type)))
#define KPAR_NEW(planner, type) KPAR_NEW_ARRAY(planner, type, 1)
// `end` points at the link that ends a list.
#define KPAR_APPEND(end, item) (*(end) = (item), (end) = &(*(end))->next)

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
kpar_name *kpar_name_for(kpar_planner *planner, const char *text);
kpar_symbol *kpar_declare(kpar_planner *planner, kpar_symbol_kind kind, const char *name, const kpar_node *node,
                          int depth);
void kpar_assign_location(kpar_planner *planner, kpar_symbol *symbol);
void kpar_close_scope(kpar_planner *planner, const kpar_symbol *scope);
const kpar_argument *kpar_given(kpar_planner *planner, kpar_name *name); // NULL if absent
// The declaration or argument that a name means, or NULL.
kpar_symbol *kpar_lookup(kpar_planner *planner, kpar_name *name, bool at_file_scope);
kpar_type kpar_resolve_type(kpar_planner *planner, const char *type, kpar_site site);

// header.c
void kpar_plan_header(kpar_planner *planner);
void kpar_plan_directives(kpar_planner *planner, kpar_source *source);

// code.c
kpar_code *kpar_plan_code(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where);
kpar_code *kpar_plan_expression(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where);
void kpar_resolve_file_scope(kpar_planner *planner, kpar_source *source, kpar_token *first, const kpar_token *end);
void kpar_protect_locals(kpar_planner *planner);

// access.c: records what a token does to the symbol that it names, or refuses it.
void kpar_plan_access(kpar_planner *planner, kpar_code *code, kpar_source *source, kpar_token *token,
                      kpar_symbol *symbol, kpar_use use, kpar_context where, bool is_expression);

// checked.c: what a checked launch needs to know of a string, and adds to it.
void kpar_note_mention(kpar_planner *planner, kpar_code *code, kpar_source *source, kpar_token *token,
                       kpar_symbol *symbol);
void kpar_allow_edge(kpar_planner *planner, kpar_source *source, kpar_token *array);
void kpar_mark_lines(kpar_planner *planner, kpar_source *source);

// access_pattern.c. The first comes before the view is marked as accessed.
void kpar_note_access_pattern(kpar_plan *plan, const kpar_code *code, const kpar_source *source,
                              const kpar_token *token, kpar_symbol *view, kpar_use use);
bool kpar_prefers_column_major(const kpar_plan *plan);

// rows.c
void kpar_mark_rows(kpar_planner *planner, kpar_source *source);

// size.c. The first returns NULL for an expression that is no size; the second refuses it, or one that uses `banned`.
const kpar_size *kpar_try_size(kpar_planner *planner, const kpar_source *source);
const kpar_size *kpar_plan_size(kpar_planner *planner, kpar_site site, const char *text, const char *what,
                                unsigned banned);

// reduction.c
void kpar_open_reductions(kpar_planner *planner, kpar_step *step, const kpar_node *node, kpar_context inside);
void kpar_declare_totals(kpar_planner *planner, const kpar_step *step, kpar_context where);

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
