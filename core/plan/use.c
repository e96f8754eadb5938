// Tells reads from writes by the tokens around a name, following it into the header's functions and macros.
// A doubt counts as an escape. What is taken for read-only is const in generated code, so a miss cannot pass in
// silence.
#include "core/plan/source.h"

enum { MAX_CALL_DEPTH = 64 };

// A use, and whether it is also left to whoever uses the macro whose whole body the expression is.
typedef struct {
  kpar_use use;
  bool is_result;
} finding;

// An expression, as it grows outwards from a name.
typedef struct {
  const kpar_token *first, *last;
  bool is_array;   // no element has been picked yet
  bool is_address; // it follows an &
} span;

static finding find_use(span at, int depth);

static finding only(kpar_use use) { return (finding){use, false}; }

static finding worse(finding a, finding b) {
  return (finding){a.use > b.use ? a.use : b.use, a.is_result || b.is_result};
}

static bool is_type_name(const kpar_token *token) {
  return token->name && token->name->builtin.kind == KPAR_BUILTIN_TYPE;
}

static bool is_cast(const kpar_token *close) {
  return kpar_token_is(close, ")") && (kpar_token_is(close - 1, "*") || is_type_name(close - 1)) &&
         !kpar_token_is(close->match - 1, "sizeof");
}

static bool ends_operand(const kpar_token *token) {
  if (token->name) return !kpar_token_in(token, " return else do case sizeof ");
  if (kpar_token_is(token, ")")) return !is_cast(token) && !kpar_token_in(token->match - 1, " if for while ");
  return token->kind == KPAR_TOKEN_LITERAL || kpar_token_in(token, " ] ++ -- ");
}

static bool is_prefix(const kpar_token *token, const char *mark) {
  return kpar_token_is(token, mark) && !ends_operand(token - 1);
}

// Takes in one subscript, pair of parentheses, & or *.
static bool grow(span *at) {
  const kpar_token *before = at->first - 1, *after = at->last + 1;
  if (at->is_array && kpar_token_in(after, " ( [ "))
    *at = (span){at->first, after->match, false, false};
  else if (kpar_token_is(before, "(") && before->match == after && !ends_operand(before - 1))
    *at = (span){before, after, at->is_array, at->is_address};
  else if (!at->is_address && is_prefix(before, "&"))
    *at = (span){before, at->last, true, true};
  else if (at->is_array && is_prefix(before, "*") && !kpar_token_in(after, " ++ -- "))
    *at = (span){before, at->last, false, false};
  else
    return false;
  return true;
}

static finding use_of_parameter(const kpar_definition *callee, int position, bool is_array, int depth) {
  struct kpar_parameter *parameter = &callee->parameters[position];
  uint8_t *known = &parameter->known[is_array];
  if (!*known) {
    *known = 1; // a recursive call adds nothing
    finding found = only(KPAR_USE_SHAPE);
    for (const kpar_token *token = callee->first; token < callee->end; token++)
      if (token->name == parameter->name) found = worse(found, find_use((span){token, token, is_array, false}, depth));
    *known = (uint8_t)(1 | found.is_result << 1 | found.use << 2);
  }
  return (finding){*known >> 2, *known >> 1 & 1};
}

static finding use_by_callee(span at, const kpar_definition *callee, int depth) {
  const kpar_token *open = at.first->parent;
  int position = at.first->position, last = callee->parameter_count - 1;
  if (!callee->is_macro && !at.is_array) return only(KPAR_USE_READ);
  if (callee->is_macro && position > last) position = last; // a variadic one
  if (position < 0 || position > last || depth > MAX_CALL_DEPTH)
    return only(at.is_array || depth > MAX_CALL_DEPTH ? KPAR_USE_ESCAPES : KPAR_USE_READ);
  const struct kpar_parameter *parameter = &callee->parameters[position];
  if (!callee->is_macro && !parameter->is_view) return only(parameter->is_const ? KPAR_USE_READ : KPAR_USE_ESCAPES);
  if (at.is_address) return only(KPAR_USE_ESCAPES);
  finding inside = use_of_parameter(callee, position, at.is_array, depth + 1);
  if (!inside.is_result) return inside;
  return worse(only(inside.use), find_use((span){open - 1, open->match, false, false}, depth + 1));
}

// The expression is one whole argument of a call.
static finding use_as_argument(span at, int depth) {
  const kpar_token *open = at.first->parent, *callee = open - 1;
  bool is_first = at.first->position == 0;
  if (callee->name->definition) {
    finding found = only(KPAR_USE_SHAPE);
    for (const kpar_definition *each = callee->name->definition; each; each = each->next)
      found = worse(found, use_by_callee(at, each, depth));
    return found;
  }
  if (is_first && kpar_token_is(callee, "kp_copy")) return only(KPAR_USE_WRITE);
  if (!at.is_array || kpar_token_is(callee, "atomic_load")) return only(KPAR_USE_READ);
  if (!is_first) return only(kpar_token_in(callee, " memcpy philox4x32 ") ? KPAR_USE_READ : KPAR_USE_ESCAPES);
  if (kpar_token_in(callee, " extent stride ")) return only(KPAR_USE_SHAPE);
  if (kpar_token_in(callee, " element kp_flat ")) return find_use((span){callee, open->match, false, false}, depth + 1);
  return only(strncmp(callee->name->text, "atomic_", 7) == 0 ? KPAR_USE_WRITE : KPAR_USE_ESCAPES);
}

// As in `const f64 *p = &a(0)`.
static bool initialises_const_pointer(const kpar_token *first) {
  if (!kpar_token_is(first - 1, "=")) return false;
  const kpar_token *token = first - 2;
  bool is_pointer = false;
  for (; token->name || kpar_token_is(token, "*"); token--) is_pointer |= !token->name;
  return is_pointer && kpar_token_is(token + 1, "const");
}

static finding find_use(span at, int depth) {
  while (grow(&at)) continue;
  const kpar_token *before = at.first - 1, *after = at.last + 1, *open = at.first->parent;
  if (!at.is_array && (kpar_token_in(after, KPAR_ASSIGNMENTS) || kpar_token_in(before, " ++ -- ")))
    return only(KPAR_USE_WRITE);
  if (before->kind == KPAR_TOKEN_END && after->kind == KPAR_TOKEN_END)
    return (finding){at.is_array ? KPAR_USE_ESCAPES : KPAR_USE_READ, true};
  if (open && kpar_token_is(open, "(") && open[-1].name && kpar_token_in(before, " ( , ") &&
      kpar_token_in(after, " ) , "))
    return use_as_argument(at, depth);
  return only(at.is_array && !initialises_const_pointer(at.first) ? KPAR_USE_ESCAPES : KPAR_USE_READ);
}

kpar_use kpar_token_use(const kpar_token *token, bool is_array, kpar_use outer) {
  finding found = find_use((span){token, token, is_array, false}, 0);
  return found.is_result && outer > found.use ? outer : found.use;
}
