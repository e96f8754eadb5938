// Typed syntax trees. A node covers a run of tokens, and its children cover parts of that run, in order. So printing a
// tree gives back its tokens, even where the front end did not understand them. The compiler is the judge of errors.
#pragma once

#include "core/c/type.h"

enum { KPAR_C_MAX_TREE_DEPTH = 500 }; // what is deeper is left unparsed, which bounds every recursion over trees

// An integer is held in `integer`, wrapped to its type, and a float in `real`, rounded to its.
typedef union {
  int64_t integer;
  double real;
} kpar_c_value;

// What an initialiser gives to an object, with its braces and designators resolved.
typedef struct kpar_c_initial {
  const kpar_c_type *type;
  kpar_c_node *value; // of a scalar, a whole struct, or a string for an array; NULL where it has parts
  int count, capacity;
  struct kpar_c_initial **parts; // by element or member; NULL for one that is zero. A union has just one that is not
} kpar_c_initial;

typedef enum {
  KPAR_C_ENTITY_UNKNOWN, // whatever a system's header or the compiler makes of the name
  KPAR_C_ENTITY_VARIABLE,
  KPAR_C_ENTITY_CONSTANT,
  KPAR_C_ENTITY_FUNCTION,
  KPAR_C_ENTITY_TYPE,
  // The host alone has these.
  KPAR_C_ENTITY_ARRAY, // takes `rank` subscripts in parentheses, or one in brackets; `type` is that of its bare name
  KPAR_C_ENTITY_BUILTIN,
  KPAR_C_ENTITY_TABLE // has fields, which are entities of their own
} kpar_c_entity_kind;

struct kpar_c_entity {
  kpar_c_entity_kind kind;
  const kpar_c_type *type;
  kpar_c_name *name;
  int id, rank; // `id` counts the unit's entities, from 1
  bool is_hosts;
  bool is_global;
  bool is_static;   // it outlives a call: declared at file scope, or as static or extern
  bool is_external; // so far there is only a prototype or an extern declaration, which leaves it to the linker
  bool is_parameter;
  bool is_assigned;  // in whole or in part, other than by its initialiser
  bool is_addressed; // by & or, if it holds an array, by letting that decay
  bool has_value, is_estimate;
  kpar_c_value value;
  const kpar_c_node *definition; // its KPAR_C_DECLARATOR, or the KPAR_C_FUNCTION_DEFINITION
  const kpar_c_initial *initial;
  kpar_c_entity **parameters;       // of a function that is defined
  void *note;                       // for the host
  kpar_c_entity *hidden, *previous; // what it hides, and the declaration before it, while it is in scope
  int block;                        // the scopes around it
  bool is_tag;
  bool is_uncertain; // it stands in a conditional that is left to the compiler
};

typedef enum {
  // Expressions.
  KPAR_C_NUMBER, // or a character
  KPAR_C_STRING,
  KPAR_C_NAME,      // entity
  KPAR_C_PARENS,    // (left)
  KPAR_C_ELEMENT,   // of the host's array `left`; the indices follow that child
  KPAR_C_CALL,      // of `left`; the arguments follow that child
  KPAR_C_SUBSCRIPT, // left[right], where `left` is the pointer in whichever order they are written
  KPAR_C_MEMBER,    // left.name, or left->name: `operation` is the mark
  KPAR_C_UNARY,     // + - ! or ~ left
  KPAR_C_ADDRESS,   // &left
  KPAR_C_DEREFERENCE,
  KPAR_C_INCREMENT,        // of `left`, by the operation + or -; before it, unless `first` is the operand's
  KPAR_C_BINARY,           // left operation right, with && || and the comma
  KPAR_C_ASSIGNMENT,       // left = right, or with an operation before the =
  KPAR_C_CHOICE,           // condition ? left : right
  KPAR_C_CAST,             // of `left`
  KPAR_C_SIZEOF,           // or _Alignof: `left` is not evaluated
  KPAR_C_COMPOUND_LITERAL, // `right` is its list, and `entity` stands for its object
  KPAR_C_GENERIC,          // `left` is the chosen expression, or NULL if only the compiler can choose
  KPAR_C_BLOCK_VALUE,      // ({ ... }): `body` is the block, and `right` the expression that gives the value, or NULL
  // Parts of declarations.
  KPAR_C_LIST,       // an initialiser in braces. Its children are designators, expressions and lists
  KPAR_C_DESIGNATOR, // .name or [index], with any = after it
  KPAR_C_SPECIFIERS, // what comes before the declarators
  KPAR_C_TYPE_NAME,  // as in a cast
  KPAR_C_TYPEOF,     // `left` is not evaluated
  KPAR_C_TAGGED,     // struct, union or enum, with its body if it has one
  KPAR_C_DECLARATOR, // of `entity`, or of a member or an unnamed parameter; `right` is its initialiser
  KPAR_C_BOUND,      // an array's brackets, around `left` or nothing
  // Statements.
  KPAR_C_DECLARATION,         // its specifiers, then its declarators
  KPAR_C_FUNCTION_DEFINITION, // entity, body
  KPAR_C_STATIC_ASSERT,
  KPAR_C_BLOCK,
  KPAR_C_EXPRESSION, // left;, or an empty statement
  KPAR_C_IF,         // condition, body, otherwise
  KPAR_C_SWITCH,     // condition, body
  KPAR_C_FOR,        // start (a statement), condition, step, body
  KPAR_C_WHILE,      // condition, body
  KPAR_C_DO,         // condition, body
  KPAR_C_LABEL,      // a name, default, or case with the value `condition`; then `body` or NULL
  KPAR_C_GOTO,
  KPAR_C_BREAK,    // `condition` is the statement that it leaves, or NULL if there is none in the text
  KPAR_C_CONTINUE, // likewise
  KPAR_C_RETURN,   // left, or NULL
  KPAR_C_DIRECTIVE,
  KPAR_C_UNPARSED
} kpar_c_node_kind;

struct kpar_c_node {
  kpar_c_node_kind kind;
  int operation;
  const kpar_c_token *first, *last;
  kpar_c_node *children, *next;
  union {
    kpar_c_node *left, *body;
  };
  union {
    kpar_c_node *right, *otherwise;
  };
  kpar_c_node *condition, *start, *step;
  kpar_c_entity *entity;
  const kpar_c_type *type;
  const kpar_c_type *target;     // what an assignment, an initialiser, a call or a return converts it to, or NULL
  const kpar_c_initial *initial; // of the constant object that it names, or names a part of
  kpar_c_value value;
  bool is_constant;
  bool is_estimate; // its value rests on a maths function, whose last bits may differ when the kernel computes it
  bool is_opaque;   // of a function's definition; see kpar_c_text
  int depth, id;    // a statement's `id` counts those of the unit, from 1
};

typedef enum { KPAR_C_DECLARATIONS, KPAR_C_STATEMENTS, KPAR_C_ONE_EXPRESSION } kpar_c_grammar;

typedef struct kpar_c_reach {
  struct kpar_c_reach *next;
  const kpar_c_macro *macro;
} kpar_c_reach;

typedef struct {
  kpar_c_tokens tokens;
  kpar_c_node *root; // a block without braces, or the expression
  // It names something that only the compiler knows, or a part is unparsed. The tree then shows only some of what it
  // does.
  bool is_opaque;
  kpar_c_reach *reached; // the macros that it leaves to the compiler, whose names now mean what they do in this text
} kpar_c_text;

// parser.c. `locals` are declared for the length of the text, and end with NULL; there may be none.
kpar_c_text kpar_c_parse(kpar_c_unit *unit, kpar_c_source *source, kpar_c_grammar grammar,
                         kpar_c_entity *const *locals);
// For #if, where every integer has 64 bits. Returns whether the value is known.
bool kpar_c_evaluate_condition(kpar_c_unit *unit, const kpar_c_tokens *tokens, int64_t *value);

// literal.c. These return whether the token is understood.
bool kpar_c_read_number(const kpar_c_token *token, const kpar_c_type **type, kpar_c_value *value);
// The bytes of a string's node, followed by a zero; NULL for a wide one.
const char *kpar_c_read_string(kpar_c_unit *unit, const kpar_c_node *string, int64_t *length);

// fold.c. The first two return whether the result is defined.
bool kpar_c_convert(kpar_c_value value, const kpar_c_type *from, const kpar_c_type *to, kpar_c_value *result);
bool kpar_c_value_as(const kpar_c_node *node, const kpar_c_type *type, kpar_c_value *result);
void kpar_c_fold(kpar_c_node *node); // whose children are folded

// tree.c
kpar_c_entity *kpar_c_new_entity(kpar_c_unit *unit, kpar_c_entity fields);
// Without the parentheses and the _Generic around it.
const kpar_c_node *kpar_c_bare(const kpar_c_node *node);
// The variable, the literal or the host's array that an lvalue is, or is a part of; NULL if it lies behind a pointer.
kpar_c_entity *kpar_c_object_of(const kpar_c_node *lvalue);
// The function or the built-in that a call names, or NULL.
const kpar_c_entity *kpar_c_callee(const kpar_c_node *call);
// Whether two expressions have the same tokens, which mean the same.
bool kpar_c_same_expression(const kpar_c_node *a, const kpar_c_node *b);
// How often a loop such as `for (int k = 0; k < 8; k++)` runs its body unless it is left early, or -1.
int64_t kpar_c_count_trips(const kpar_c_node *loop, const kpar_c_entity **counter);
// Whether the test holds of the node or of any below it.
bool kpar_c_any(const kpar_c_node *node, bool (*test)(const kpar_c_node *, const void *), const void *context);
// Such a test: whether the node is the entity's name.
bool kpar_c_names(const kpar_c_node *node, const void *entity);

static inline bool kpar_c_is_expression(const kpar_c_node *node) { return node->kind <= KPAR_C_BLOCK_VALUE; }
static inline bool kpar_c_is_loop(const kpar_c_node *node) {
  return node->kind >= KPAR_C_FOR && node->kind <= KPAR_C_DO;
}

// Whether its value is the integer that the kernel will compute.
static inline bool kpar_c_is_sure_integer(const kpar_c_node *node) {
  return node->is_constant && !node->is_estimate && kpar_c_is_integer(node->type);
}

// The arguments of a call, or the indices of an element.
static inline kpar_c_node *kpar_c_arguments(const kpar_c_node *node) { return node->children->next; }

static inline int kpar_c_count(const kpar_c_node *first) {
  int count = 0;
  for (; first; first = first->next) count++;
  return count;
}

static inline bool kpar_c_compares(int operation) {
  return operation == '<' || operation == '>' || (operation >= KPAR_C_LESS_EQUAL && operation <= KPAR_C_NOT_EQUAL);
}
