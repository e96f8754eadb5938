// What the generators of C and of CUDA share: lines, scopes, names, reducers and the sequential statements. A back end
// embeds an emitter in its own state, and owns the text. All generated names start with kp_, which scripts cannot use.
#pragma once

#include "core/c/print.h"
#include "core/plan/scatter.h"

typedef struct kpar_emitter kpar_emitter;
typedef struct kpar_printer kpar_printer;

// Where the targets differ.
typedef struct {
  const char *const *preludes; // come before the common one, and end with NULL
  const char *overrides;       // NULL, or comes after it
  bool is_gpu;
  bool views_have_names; // a view's struct has its name after its strides
  void (*step)(kpar_emitter *out, const kpar_step *step);
  // NULL, or gives the start of a call, up to its last argument: a lambda that evaluates the expression.
  const char *(*evaluator)(kpar_emitter *out, const kpar_code *code);
  // NULL for plain subscripts, or calls kpar_emit_name with others. The extents and the strides are lists in C.
  void (*name_array)(kpar_emitter *out, const kpar_symbol *array, const char *data, const char *extents,
                     const char *strides);
  // NULL, or print a part of the script's C their own way and return true.
  bool (*print_node)(kpar_printer *printer, const kpar_c_node *node);
  bool (*print_token)(kpar_printer *printer, const kpar_c_token *token);
} kpar_dialect;

typedef struct kpar_open_name kpar_open_name;

// A reducer whose loop is being written.
typedef struct kpar_open_reduction {
  const kpar_reduction *reduction;
  const struct kpar_open_reduction *next;
} kpar_open_reduction;

struct kpar_emitter {
  const kpar_dialect *dialect;
  const kpar_plan *plan;
  kpar_text *text;
  kpar_arena arena;
  size_t prelude_at; // in the text
  int indent, labels;
  const kpar_open_name *names;
  const kpar_name **macros; // of constants and built-ins, ending with NULL; listed when first needed
  const kpar_open_reduction *reductions;
  const kpar_scatters *scatters; // NULL unless atomics may be plain
  bool in_lanes;                 // kp_partN is one SIMD lane's copy
};

// line.c

// Zeroed memory, or text, that lasts as long as the emitter's arena. When memory runs out they mark the text as
// failed, and give NULL and "".
void *kpar_emitter_alloc(kpar_emitter *out, size_t bytes);
KPAR_PRINTF(2, 3) const char *kpar_format(kpar_emitter *out, const char *format, ...);
// Writes one or more lines, indented by the braces that end and start them.
KPAR_PRINTF(2, 3) void kpar_emit_line(kpar_emitter *out, const char *format, ...);

// text.c

typedef struct kpar_ancestor {
  const kpar_c_node *node;
  const struct kpar_ancestor *outer;
} kpar_ancestor;

struct kpar_printer {
  kpar_c_printer c;
  kpar_emitter *out;
  const kpar_ancestor *ancestors; // from the node being printed outwards
};

kpar_printer kpar_printer_open(kpar_emitter *out);
void kpar_printer_close(kpar_printer *printer);
// Prints the node plainly, between two texts.
void kpar_print_within(kpar_printer *printer, const char *before, const kpar_c_node *node, const char *after);
// Whether the node being printed stands where C wants a constant.
bool kpar_must_be_constant(const kpar_printer *printer);
// Writes a script's text, marked so that a compiler's messages can be traced to it.
void kpar_emit_source(kpar_emitter *out, const char *before, const kpar_source *source, const char *after);
const char *kpar_format_value(kpar_emitter *out, const kpar_c_type *type, kpar_c_value value);

// prelude.c

void kpar_emit_prelude(kpar_emitter *out); // marks its place, and writes the dialect's overrides
// Puts there as much of the preludes as the file needs, and frees the emitter's memory.
void kpar_emit_end(kpar_emitter *out);
const char *kpar_after_prelude(const char *source);

// preamble.c

// All that comes before the kernel: the prelude, constants, types, built-ins, the header and the reducers.
void kpar_emit_preamble(kpar_emitter *out);
// Its two halves, for a file with several plans or none: up to the prelude, and what belongs to the plan.
void kpar_emit_head(kpar_emitter *out);
void kpar_emit_declarations(kpar_emitter *out);
// Defines or undefines the macros for constants and built-ins, which would upset a system's header.
void kpar_emit_macros(kpar_emitter *out, bool defined);
const char *kpar_macro_line(kpar_emitter *out, const kpar_name *name); // of one of those, or NULL

// scope.c. A scope is a C block, and the macros of the names that are declared in it.

const kpar_open_name *kpar_scope_open(kpar_emitter *out, const char *head); // writes "head {"
void kpar_scope_close(kpar_emitter *out, const kpar_open_name *scope);
// Makes way for a declaration of the symbol's name, which hides whatever else has it until the scope closes.
// `macro` is NULL, or the line that defines its subscripts.
void kpar_emit_name(kpar_emitter *out, const kpar_symbol *symbol, const char *macro);
// Gives an array another macro, until the scope closes.
void kpar_emit_macro(kpar_emitter *out, const kpar_name *name, const char *macro);
// kpar_emit_name, with the declaration. `value` must not use the name. An array gets its macro for (k).
void kpar_emit_symbol(kpar_emitter *out, const kpar_symbol *symbol, const char *type, const char *value);
// Declares `name` as the value of an expression.
void kpar_emit_value(kpar_emitter *out, const char *type, const char *name, const kpar_code *code);
// Whether declaring the symbol hides something, which its initial value may still need.
bool kpar_symbol_hides(const kpar_symbol *symbol);

// memory.c. A view's or a scratch array's first element is at kp_data_TAG, and the launch's slots are KP_SLOT(n).

const char *kpar_pointer_type(kpar_emitter *out, const kpar_symbol *array);
const char *kpar_address(kpar_emitter *out, const kpar_symbol *array);              // over kp_scratch0 and kp_scratch1
const char *kpar_subscript_parameters(kpar_emitter *out, const kpar_symbol *array); // of its macro
const char *kpar_extent_of(kpar_emitter *out, const kpar_symbol *array, int d);
const char *kpar_stride_of(kpar_emitter *out, const kpar_symbol *array, int d);
// Declares the arguments and the team's figures. The pointers are in scope.
void kpar_emit_arguments(kpar_emitter *out);
// Team scratch, and a private's length.
void kpar_emit_storage(kpar_emitter *out, const kpar_symbol *symbol);
// Declares team_rank, and the thread scratch that the loop uses.
void kpar_emit_thread(kpar_emitter *out, const kpar_step *loop, const char *rank);

// reduction.c. Reducer N has the type kp_reductionN, the functions kp_startN() and kp_joinN(a, b), and the variable
// kp_partN.

void kpar_emit_reduction_definitions(kpar_emitter *out);
// Declares a variable `stem`N that holds the identity.
void kpar_emit_identity(kpar_emitter *out, const kpar_reduction *reduction, const char *stem);
const char *kpar_member(kpar_emitter *out, const kpar_reduction *reduction, int field); // follows a variable's name
// For a statement on kp_partN or on each of its elements: what comes before the statement, and what it names.
const char *kpar_each_of(kpar_emitter *out, const kpar_reduction *reduction);
const char *kpar_part_of(kpar_emitter *out, const kpar_reduction *reduction);
// Notes that a loop's reducers are open, and returns what to restore.
const kpar_open_reduction *kpar_reductions_open(kpar_emitter *out, const kpar_step *loop);
// Goes through the open reducers that a step updates.
#define KPAR_FOR_EACH_UPDATED(each, out, step)                                                                         \
  for (const kpar_open_reduction *(each) = (out)->reductions; each; (each) = (each)->next)                             \
    if (kpar_locations_have(&(step)->effects.writes, (each)->reduction->location))
void kpar_emit_partial(kpar_emitter *out, const kpar_reduction *reduction); // declares kp_partN, and its carry
void kpar_emit_partials(kpar_emitter *out, const kpar_step *loop);
void kpar_emit_totals(kpar_emitter *out, const kpar_step *loop);
// Gives a string the reducer variables that it names, and takes them back.
void kpar_emit_copy_in(kpar_emitter *out, const kpar_step *string);
void kpar_emit_copy_out(kpar_emitter *out, const kpar_step *string);

// carry.c. A carried sum also has the variables kp_carryN and kp_termsN.

const char *kpar_carry_of(kpar_emitter *out, const kpar_reduction *reduction); // as kpar_part_of
void kpar_emit_carry(kpar_emitter *out, const kpar_reduction *reduction);      // declares them, for a sum of f32
void kpar_emit_end_of_block(kpar_emitter *out, const kpar_reduction *reduction);
void kpar_emit_count_terms(kpar_emitter *out, const kpar_step *step); // after a string: ends each block that is full
void kpar_emit_whole_sums(kpar_emitter *out, const kpar_step *loop);  // leaves each whole sum in kp_partN
// Writes one run of a loop's iteration, in a scope of its own.
typedef void kpar_iteration_writer(kpar_emitter *out, const kpar_step *loop, const void *context, bool is_final);
// An iteration of a loop that runs in order, and may have carried scans.
void kpar_emit_carried_iteration(kpar_emitter *out, const kpar_step *loop, kpar_iteration_writer *write,
                                 const void *context, bool is_final);

// step.c

void kpar_emit_steps(kpar_emitter *out, const kpar_step *first);
void kpar_emit_block(kpar_emitter *out, const char *head, const kpar_step *first);
// The sequential reading of any step but a range or a mapped loop, without its reducers' declarations.
void kpar_emit_step(kpar_emitter *out, const kpar_step *step);
void kpar_emit_string(kpar_emitter *out, const kpar_code *code, bool may_return);
// Declares kp_loID_D and kp_hiID_D for each of a loop's dimensions.
void kpar_emit_bounds(kpar_emitter *out, const kpar_step *loop);
// Declares a loop's indices from kp_iID_D, and a scan's `final`, then writes its body.
void kpar_emit_iteration(kpar_emitter *out, const kpar_step *loop, bool is_final);
// The start of a kp.seq's loop, once its bounds are declared.
const char *kpar_seq_head(kpar_emitter *out, const kpar_step *loop);
// The condition, over kp_group0 to kp_group2, under which a group runs the step, or NULL.
const char *kpar_group_guard(kpar_emitter *out, const kpar_step *step);
// The same for a group loop, which this gives its one iteration.
const char *kpar_emit_group_index(kpar_emitter *out, const kpar_step *loop);

// A CPU otherwise copies a scalar private in and out of each thread-level block, which a pointer would not outlast.
static inline bool kpar_private_stays_in_memory(const kpar_emitter *out, const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_PRIVATE && !symbol->rank && symbol->escapes && !out->dialect->is_gpu &&
         !out->plan->has_opaque;
}

// Whether the loop's body is one team's block.
static inline bool kpar_starts_team(const kpar_plan *plan, const kpar_step *loop) {
  bool is_outer = loop == &plan->root || loop->node->axes & KPAR_GROUP_AXES;
  return is_outer && loop->body && loop->body->level == KPAR_AT_TEAM;
}

// Whether a scan's iterations may be joined in any order when only their total is wanted.
static inline bool kpar_reduction_commutes(const kpar_reduction *reduction) {
  return reduction->reducer->join < KPAR_JOIN_MINLOC;
}

// A c64 is two of them.
static inline bool kpar_reduction_sums_f32(const kpar_reduction *reduction) {
  kpar_type type = reduction->fields[0].type;
  return reduction->reducer->join == KPAR_JOIN_SUM && (type == KPAR_F32 || type == KPAR_C64);
}

static inline const char *kpar_carry_type(const kpar_reduction *reduction) {
  return reduction->fields[0].type == KPAR_C64 ? "kp_c128" : "f64";
}

// Of an array's carries, in f64.
static inline int64_t kpar_carry_length(const kpar_reduction *reduction) {
  return reduction->length * (reduction->fields[0].type == KPAR_C64 ? 2 : 1);
}

static inline bool kpar_reduction_locates(const kpar_reduction *reduction) {
  return reduction->reducer->join == KPAR_JOIN_MINLOC || reduction->reducer->join == KPAR_JOIN_MAXLOC;
}
