// A translation unit: the C texts of one kernel, with their names, macros and declarations. All of it lives in the
// arena of the host, which embeds the unit and says what the names that C does not declare mean.
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#include <stdint.h>

enum {
  KPAR_C_MAX_TOKENS = 2000000,
  KPAR_C_MAX_NESTING = 200, // of brackets, and of macros
  KPAR_C_MAX_PARAMETERS = 256,
  KPAR_C_MAX_INCLUDED_BYTES = 16 << 20,
  KPAR_C_MAX_INCLUDE_DEPTH = 64
};

typedef struct kpar_c_unit kpar_c_unit;
typedef struct kpar_c_token kpar_c_token;
typedef struct kpar_c_macro kpar_c_macro;
typedef struct kpar_c_entity kpar_c_entity;
typedef struct kpar_c_node kpar_c_node;

// A token of the kind KPAR_C_END lies before the first and after the last.
typedef struct {
  kpar_c_token *items;
  int count, capacity;
} kpar_c_tokens;

// A string or a file. The host sets `text`, and the rest starts as 0.
typedef struct {
  const char *text;
  kpar_c_tokens tokens;            // before preprocessing
  const struct kpar_c_name *guard; // the macro of an #ifndef around all of it
  int number;
  bool is_open, is_once;
  bool is_spent; // it has #pragma once, and has surely been read
} kpar_c_source;

// In the order of the table in lex.c.
typedef enum {
  KPAR_C_NO_KEYWORD,
  KPAR_C_KEY_IF,
  KPAR_C_KEY_ELSE,
  KPAR_C_KEY_SWITCH,
  KPAR_C_KEY_CASE,
  KPAR_C_KEY_DEFAULT,
  KPAR_C_KEY_FOR,
  KPAR_C_KEY_WHILE,
  KPAR_C_KEY_DO,
  KPAR_C_KEY_GOTO,
  KPAR_C_KEY_BREAK,
  KPAR_C_KEY_CONTINUE,
  KPAR_C_KEY_RETURN,
  KPAR_C_KEY_SIZEOF,
  KPAR_C_KEY_ALIGNOF,
  KPAR_C_KEY_GENERIC,
  KPAR_C_KEY_STATIC_ASSERT,
  KPAR_C_KEY_ASM,
  KPAR_C_KEY_EXTENSION,
  // The rest can start a declaration.
  KPAR_C_KEY_VOID,
  KPAR_C_KEY_BOOL,
  KPAR_C_KEY_CHAR,
  KPAR_C_KEY_SHORT,
  KPAR_C_KEY_INT,
  KPAR_C_KEY_LONG,
  KPAR_C_KEY_FLOAT,
  KPAR_C_KEY_DOUBLE,
  KPAR_C_KEY_SIGNED,
  KPAR_C_KEY_UNSIGNED,
  KPAR_C_KEY_OTHER_TYPE, // _Complex, __int128 and their like, which the front end leaves to the compiler
  KPAR_C_KEY_STRUCT,
  KPAR_C_KEY_UNION,
  KPAR_C_KEY_ENUM,
  KPAR_C_KEY_TYPEOF,
  KPAR_C_KEY_AUTO_TYPE,
  KPAR_C_KEY_CONST,
  KPAR_C_KEY_VOLATILE,
  KPAR_C_KEY_RESTRICT,
  KPAR_C_KEY_TYPEDEF,
  KPAR_C_KEY_STATIC,
  KPAR_C_KEY_EXTERN,
  KPAR_C_KEY_AUTO,   // and register
  KPAR_C_KEY_INLINE, // and the other specifiers of functions
  KPAR_C_KEY_ALIGNAS,
  KPAR_C_KEY_ATTRIBUTE
} kpar_c_keyword;

// One for each distinct identifier.
typedef struct kpar_c_name {
  const char *text;
  uint32_t key;
  kpar_c_keyword keyword;
  struct kpar_c_name *next_in_bucket, *next;
  kpar_c_macro *macro;         // the latest definition, which may have been undone
  kpar_c_entity *entity, *tag; // the innermost declarations
  int visit;                   // the last text that reached it through a macro left to the compiler
} kpar_c_name;

typedef enum {
  KPAR_C_END,
  KPAR_C_TOKEN_NAME,
  KPAR_C_TOKEN_NUMBER,
  KPAR_C_TOKEN_CHARACTER,
  KPAR_C_TOKEN_STRING,
  KPAR_C_TOKEN_MARK,
  KPAR_C_TOKEN_STRAY,    // a quotation that is not closed, or a backslash
  KPAR_C_TOKEN_DIRECTIVE // a line that is left to the compiler
} kpar_c_token_kind;

// A mark of one character is that character.
enum {
  KPAR_C_ARROW = 128,
  KPAR_C_PLUS_PLUS,
  KPAR_C_MINUS_MINUS,
  KPAR_C_SHIFT_LEFT,
  KPAR_C_SHIFT_RIGHT,
  KPAR_C_LESS_EQUAL,
  KPAR_C_GREATER_EQUAL,
  KPAR_C_EQUAL,
  KPAR_C_NOT_EQUAL,
  KPAR_C_AND,
  KPAR_C_OR,
  KPAR_C_ELLIPSIS,
  KPAR_C_PASTE,
  KPAR_C_COMPOUND = 256 // added to an operator, its assignment
};

typedef struct {
  enum { KPAR_C_DEFINITION, KPAR_C_CONDITIONAL, KPAR_C_INCLUDE, KPAR_C_STANDARD_INCLUDE, KPAR_C_PRAGMA } kind;
  kpar_c_token *tokens; // from the one after the #
  int count;
  const kpar_c_macro *macro; // that it defines
} kpar_c_directive;

struct kpar_c_token {
  const char *text;
  kpar_c_name *name; // NULL unless it is one
  union {
    const kpar_c_entity *entity; // what a name means, once it is parsed; NULL for a member, a tag or a label
    const kpar_c_directive *directive;
  };
  const kpar_c_source *source; // with `line`, where it stands, or where the macro that gave it was used
  int line, length;
  uint16_t mark;
  uint16_t parameter; // in a macro's body, its position from 1
  uint8_t kind;       // a kpar_c_token_kind
  bool starts_line : 1, has_space : 1;
  bool is_from_macro : 1;
  bool is_painted : 1;     // met within its own macro's expansion, so never expanded
  bool is_expanded : 1;    // has been through the expansion of a macro's argument
  bool is_macro : 1;       // a macro that only the compiler can expand
  bool is_conditional : 1; // only the compiler can tell whether it is there
  bool is_absorbed : 1;    // a dot, a field or a parenthesis, which the entity of the table's name stands for
  bool is_own : 1;         // a name that the C declares itself: a variable, a member, a label and so on
};

struct kpar_c_macro {
  kpar_c_macro *previous; // of the same name
  const kpar_c_source *source;
  kpar_c_token *body;
  int count, parameter_count;
  bool has_parameters, is_variadic;
  bool is_undefined;
  bool is_uncertain; // only the compiler knows which definition holds
  bool is_active;    // being expanded
  bool is_recursive; // its name survives in its expansion, so the compiler must not expand it again
};

typedef enum { KPAR_C_UNDEFINED, KPAR_C_DEFINED, KPAR_C_MAYBE_DEFINED } kpar_c_definedness;

typedef struct {
  // Does not return. The source is NULL when memory has run out.
  void (*refuse)(kpar_c_unit *unit, const kpar_c_source *source, int line, const char *message);
  // The file that an #include at this token names, the same each time, or NULL for one of the system's.
  kpar_c_source *(*include)(kpar_c_unit *unit, const kpar_c_token *at, const char *name, bool is_quoted);
  // Whether the host has a meaning for the name that hides another text's macro.
  bool (*hides_macro)(kpar_c_unit *unit, const kpar_c_name *name);
  // Whether the compiler starts with such a macro. If so `text` is what it stands for, or stays NULL if not known.
  kpar_c_definedness (*predefined)(kpar_c_unit *unit, const kpar_c_name *name, const char **text);
  // What a name that no block declares means, or NULL. `global` is its declaration at file scope, or NULL. It is also
  // asked about a block's prototype or extern declaration, which is then `global`.
  kpar_c_entity *(*resolve)(kpar_c_unit *unit, const kpar_c_token *token, kpar_c_entity *global);
  // What `table.field` means, or NULL if there is no such field.
  kpar_c_entity *(*resolve_field)(kpar_c_unit *unit, const kpar_c_entity *table, const kpar_c_token *field);
  // Gives a call of one of its built-ins a type, its arguments their targets, and perhaps a value.
  void (*type_call)(kpar_c_unit *unit, kpar_c_node *call);
} kpar_c_host;

// The host sets the first two, and the rest starts as 0.
struct kpar_c_unit {
  const kpar_c_host *host;
  kpar_arena *arena;
  kpar_c_name **buckets, *names;
  uint32_t name_count, bucket_mask;
  int64_t token_count, included_bytes;
  int counter, text_count, record_count, entity_count, statement_count;
  kpar_c_tokens withheld; // definitions that the compiler has had no need of so far
  bool has_standard_header, has_foreign_header, has_uncertain_macro;
  bool packs_records; // a pragma may have changed how structs are laid out
  bool has_opaque;    // some text is
};

// unit.c
void *kpar_c_alloc(kpar_c_unit *unit, size_t bytes);
#define KPAR_C_NEW(unit, type) ((type *)kpar_c_alloc(unit, sizeof(type)))
KPAR_PRINTF(3, 4) _Noreturn void kpar_c_refuse(kpar_c_unit *unit, const kpar_c_token *at, const char *format, ...);
kpar_c_name *kpar_c_name_of(kpar_c_unit *unit, const char *text, size_t length);
// Counts tokens towards their limit, which bounds the front end's time and memory.
void kpar_c_count_tokens(kpar_c_unit *unit, const kpar_c_token *at, int64_t count);
kpar_c_token *kpar_c_add_token(kpar_c_unit *unit, kpar_c_tokens *list, const kpar_c_token *token);
// The tokens from `first` up to `end` as one line of text.
const char *kpar_c_join(kpar_c_unit *unit, const kpar_c_token *first, const kpar_c_token *end);

// lex.c
kpar_c_keyword kpar_c_keyword_of(const char *name);
void kpar_c_lex(kpar_c_unit *unit, kpar_c_source *source); // does nothing the second time
// The tokens of a text that takes the place of `at`.
kpar_c_tokens kpar_c_lex_at(kpar_c_unit *unit, const char *text, const kpar_c_token *at);

// preprocess.c. Only a header may include files, and its size counts towards their limit.
kpar_c_tokens kpar_c_preprocess(kpar_c_unit *unit, kpar_c_source *source, bool is_header);

bool kpar_c_token_is(const kpar_c_token *token, const char *text);

static inline kpar_c_keyword kpar_c_keyword_at(const kpar_c_token *token) {
  return token->name ? token->name->keyword : KPAR_C_NO_KEYWORD;
}

static inline bool kpar_c_opens(const kpar_c_token *token) {
  return token->mark == '(' || token->mark == '[' || token->mark == '{';
}

static inline bool kpar_c_closes(const kpar_c_token *token) {
  return token->mark == ')' || token->mark == ']' || token->mark == '}';
}

// The token after a name and its fields.
static inline const kpar_c_token *kpar_c_after_name(const kpar_c_token *name) {
  do name++;
  while (name->is_absorbed);
  return name;
}

// The bracket that closes this one, or else the token after the last.
const kpar_c_token *kpar_c_partner(const kpar_c_token *open);
