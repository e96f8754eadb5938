// C text as tokens, and the names in it. This is no parser: it knows brackets, declarations and assignments, which is
// enough to tell what a string touches. Everything here lives in its plan's arena.
#pragma once

#include "core/nest/argument.h"
#include "core/nest/site.h"

#include <stdint.h>
#include <string.h>

typedef struct kpar_planner kpar_planner;
typedef struct kpar_symbol kpar_symbol;
typedef struct kpar_token kpar_token;
typedef struct kpar_source kpar_source;

// What running a piece of code involves.
enum {
  KPAR_TRAIT_ORDERED = 1 << 0,  // atomics, output, assertions or unknown calls: not for SIMD lanes
  KPAR_TRAIT_LOOPS = 1 << 1,    // one run may take any time
  KPAR_TRAIT_MATH = 1 << 2,     // calls the math library
  KPAR_TRAIT_LIBRARY = 1 << 3,  // calls something else that must be linked
  KPAR_TRAIT_RANK = 1 << 4,     // depends on which thread runs it
  KPAR_TRAIT_ASSERTS = 1 << 5,  // may fail
  KPAR_TRAIT_INDIRECT = 1 << 6, // indexes one view by another's element
  KPAR_TRAIT_FOREIGN = 1 << 7,  // calls a function that the nest does not define
  // Checked launches alone have these.
  KPAR_TRAIT_NAMES_RANK = 1 << 8,     // names team_rank itself
  KPAR_TRAIT_GENERAL_UPDATE = 1 << 9, // uses a reducer's variable in any way but plainly adding to a sum
};

typedef enum {
  KPAR_BUILTIN_NONE,
  KPAR_BUILTIN_CONTROL,    // a C keyword that cannot start a declaration
  KPAR_BUILTIN_TYPE,       // a C keyword or a type name that can
  KPAR_BUILTIN_RESERVED,   // a C++ keyword, or a name that the runtime declares
  KPAR_BUILTIN_FUNCTION,   // a built-in, which the preludes define with the prefix kp_
  KPAR_BUILTIN_MATH,       // a type-generic math function
  KPAR_BUILTIN_MATH_FLOAT, // the same with the suffix f
  KPAR_BUILTIN_VIEW_TYPE   // view2_f64
} kpar_builtin_kind;

// What the language itself means by a name.
typedef struct {
  kpar_builtin_kind kind;
  unsigned traits;
  int arity; // of a math function
} kpar_builtin;

// How an expression is used, from the most harmless up.
typedef enum {
  KPAR_USE_SHAPE,   // only its extents or strides
  KPAR_USE_READ,    //
  KPAR_USE_ESCAPES, // its address goes where tokens cannot follow it
  KPAR_USE_WRITE
} kpar_use;

// A function or macro of the header.
typedef struct kpar_definition {
  struct kpar_definition *next; // of the same name, in another branch of an #if
  kpar_source *source;
  bool is_macro, has_parameters;
  kpar_token *first, *end; // its body
  const char *text;        // a macro's whole directive
  int length;
  int parameter_count;
  struct kpar_parameter {
    struct kpar_name *name;
    bool is_view, is_const;
    uint8_t known[2]; // remembers kpar_token_use's findings
  } * parameters;
  bool loops;      // a macro that holds a loop, so that a block after it may be that loop's
  int visit;       // the last string that reached it
  kpar_use result; // the worst use that this string made of a macro's result
  unsigned traits; // of a function
} kpar_definition;

// One for each distinct identifier of a plan.
typedef struct kpar_name {
  const char *text;
  uint32_t key;
  struct kpar_name *next_in_bucket, *next; // `next` is in order of first appearance
  kpar_builtin builtin;
  kpar_definition *definition;
  bool in_header;         // the header declares it, which hides a built-in
  bool is_used;           // as a built-in
  bool is_local_anywhere; // some string declares it for itself
  kpar_symbol *symbol;    // the innermost statement's declaration, while planning
  kpar_symbol *argument;
  bool is_free;             // the plan depends on what a launch gives under this name, or on its absence
  kpar_signature signature; // of a free name
  int binding;              // where a launch's kpar_bindings have it, unless it is absent
  const kpar_token *local_in, *local_until; // the reach of a C declaration, while marking one run of tokens
  int local_rank; // of the arrays that C declares under this name; -1 if any is no array, or they differ
} kpar_name;

typedef enum { KPAR_TOKEN_END, KPAR_TOKEN_NAME, KPAR_TOKEN_LITERAL, KPAR_TOKEN_MARK } kpar_token_kind;

// Tokens lie in runs, each with a KPAR_TOKEN_END before and after it.
struct kpar_token {
  const char *text;
  kpar_name *name;
  kpar_token *match;  // a bracket's partner
  kpar_token *parent; // the bracket that it stands in
  kpar_token_kind kind;
  int length, line;
  int position;      // the commas before it in its bracket
  bool is_local;     // a member, a parameter, or declared by the C itself
  bool is_parameter; // of a macro
  bool is_edited;
};

typedef struct kpar_directive {
  struct kpar_directive *next;
  kpar_token *tokens; // from the #
  int count;
} kpar_directive;

// A change to the text on its way into generated code.
typedef struct kpar_edit {
  struct kpar_edit *next;
  const char *at;
  int length;
  const char *text;
  kpar_source *paste;     // an included file
  bool is_system_include; // `text` is the header's name
  int line, last_line;    // of an #include
} kpar_edit;

struct kpar_source {
  kpar_source *next;
  int id; // generated code calls it "string ID"
  const char *text;
  kpar_site site;
  bool is_file;       // an included file, not a Lua string
  bool is_internal;   // written by the planner, so it may use kp_ names
  bool once, open;    // of files: it has #pragma once; it is being read
  bool is_spent;      // a file that is guarded, and has been included outside any #if
  int64_t pasted;     // bytes, with those of the files that it includes
  const char *end;    // of its last token
  kpar_token *tokens; // outside directives
  int count;
  kpar_directive *directives;
  kpar_edit *edits;
  int edit_count;
};

// token.c
kpar_name *kpar_name_of(kpar_planner *planner, const char *text, size_t length);
void kpar_source_read(kpar_planner *planner, kpar_source *source); // fills in the tokens of `text`
// Counts tokens towards their limit, which bounds the planner's time and memory.
void kpar_tokens_count(kpar_planner *planner, const kpar_source *source, int line, int64_t count);
void kpar_names_rehash(kpar_planner *planner, uint32_t bucket_count);
kpar_token *kpar_tokens_copy(kpar_planner *planner, const kpar_token *first, int count); // into a run of their own
kpar_edit *kpar_source_edit(kpar_planner *planner, kpar_source *source, const char *at, int length, const char *text);
void kpar_token_replace(kpar_planner *planner, kpar_source *source, kpar_token *token, const char *text);
void kpar_source_blame(const kpar_source *source, int line, kpar_error *error);

// builtin.c
kpar_builtin kpar_builtin_of(const char *name);
bool kpar_may_be_prelude_macro(const char *name);
bool kpar_name_is_reserved(const char *name);

// syntax.c
const kpar_token *kpar_statement_end(const kpar_token *first);
void kpar_mark_locals(kpar_token *run);
int kpar_argument_count(const kpar_token *open);

// use.c: how the name at `token` is used. `is_array` says that it takes subscripts. In a macro's body, `outer` is how
// the macro's result is used.
kpar_use kpar_token_use(const kpar_token *token, bool is_array, kpar_use outer);

static inline bool kpar_token_is(const kpar_token *token, const char *text) {
  return token->kind != KPAR_TOKEN_END && token->text[0] == text[0] && (size_t)token->length == strlen(text) &&
         memcmp(token->text, text, (size_t)token->length) == 0;
}

static inline bool kpar_token_is_macro(const kpar_token *token) {
  return token->name && token->name->definition && token->name->definition->is_macro;
}

// `texts` has a space before and after each.
bool kpar_token_in(const kpar_token *token, const char *texts);

#define KPAR_ASSIGNMENTS " = += -= *= /= %= &= |= ^= <<= >>= ++ -- "
