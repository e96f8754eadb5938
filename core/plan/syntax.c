// The little that must be known of C's statements: where they end, and which names they declare.
#include "core/plan/source.h"

enum { MAX_STATEMENT_DEPTH = 200, MAX_TYPE_NAMES = 32 };

static bool ends_list(const kpar_token *token) { return token->kind == KPAR_TOKEN_END || token->match < token; }

// The last token of what starts at `token` and runs to a semicolon. A block ends it too, as after a macro that loops.
static const kpar_token *simple_end(const kpar_token *token) {
  for (; !ends_list(token); token = token->match + 1)
    if (kpar_token_is(token, ";") || (kpar_token_is(token, "{") && !kpar_token_is(token - 1, "="))) return token->match;
  return token - 1;
}

static const kpar_token *statement_end(const kpar_token *token, int depth) {
  if (depth == MAX_STATEMENT_DEPTH) return token - 1;
  while (kpar_token_in(token, " if for while switch ") && kpar_token_is(token + 1, "(")) {
    const kpar_token *end = statement_end(token[1].match + 1, depth + 1);
    if (!kpar_token_is(token, "if") || !kpar_token_is(end + 1, "else")) return end;
    token = end + 2;
  }
  if (kpar_token_is(token, "do")) token = statement_end(token + 1, depth + 1) + 1;
  return simple_end(token);
}

const kpar_token *kpar_statement_end(const kpar_token *first) { return statement_end(first, 0); }

int kpar_argument_count(const kpar_token *open) { return open->match > open + 1 ? open->match[-1].position + 1 : 0; }

static bool is_plain_name(const kpar_token *token) {
  return token->name && token->name->builtin.kind != KPAR_BUILTIN_CONTROL &&
         token->name->builtin.kind != KPAR_BUILTIN_TYPE;
}

// The last of the names and stars that start at `token`, if it can be the name in a declarator.
static kpar_token *declared_name(kpar_token *token) {
  while ((token->name && token->name->builtin.kind != KPAR_BUILTIN_CONTROL) || kpar_token_is(token, "*")) token++;
  return is_plain_name(token - 1) && kpar_token_in(token, " = ; , [ ) ") ? token - 1 : NULL;
}

// A macro may if it stands for nothing but names and stars, as in `#define REAL double`.
static bool may_be_type(const kpar_token *token, int *budget) {
  if (!token->name || token->name->builtin.kind == KPAR_BUILTIN_CONTROL || --*budget < 0) return false;
  for (const kpar_definition *macro = token->name->definition; kpar_token_is_macro(token) && macro;
       macro = macro->next) {
    if (!macro->is_macro || macro->has_parameters || !macro->first || macro->first == macro->end) return false;
    for (const kpar_token *each = macro->first; each < macro->end; each++)
      if (!(each > macro->first && kpar_token_is(each, "*")) && !may_be_type(each, budget)) return false;
  }
  return true;
}

// As in `f64 (*rows)[8]`. After any other name the parentheses could be a call's.
static kpar_token *name_in_parentheses(kpar_token *type) {
  kpar_token *open = type;
  while (open->name && (open->name->builtin.kind == KPAR_BUILTIN_TYPE || kpar_token_is_macro(open))) open++;
  if (open == type || !kpar_token_is(open, "(") || !kpar_token_is(open + 1, "*")) return NULL;
  return !kpar_token_is_macro(open - 1) || kpar_token_is(open->match + 1, "[") ? declared_name(open + 1) : NULL;
}

// The name in the first declarator, where a type must come first.
static kpar_token *first_declared_name(kpar_token *token) {
  if (!may_be_type(token, &(int){MAX_TYPE_NAMES})) return NULL;
  bool is_typeof = kpar_token_in(token, " typeof __typeof__ ") && kpar_token_is(token + 1, "(");
  kpar_token *name = declared_name(is_typeof ? token[1].match + 1 : token);
  if (!name && !is_typeof) name = name_in_parentheses(token);
  return name && name > token ? name : NULL;
}

static void declare(kpar_token *token, const kpar_token *run, const kpar_token *until) {
  kpar_name *name = token->name;
  token->is_local = true;
  int rank = 0;
  for (const kpar_token *open = token + 1; kpar_token_is(open, "[") && open->match > open; open = open->match + 1)
    rank++;
  name->local_rank = rank > 0 && (!name->local_rank || name->local_rank == rank) ? rank : -1;
  if (name->local_in == run && name->local_until > until) return;
  name->local_in = run;
  name->local_until = until;
}

static bool opens_parameters(const kpar_token *open) {
  return kpar_token_is(open, "(") && !open->parent && is_plain_name(open - 1) &&
         (kpar_token_is(open - 2, "*") || (open[-2].name && open[-2].name->builtin.kind != KPAR_BUILTIN_CONTROL));
}

static void declare_parameter(kpar_token *first, const kpar_token *run) {
  kpar_token *name = first_declared_name(first);
  const kpar_token *close = first->parent->match;
  if (name) declare(name, run, kpar_token_is(close + 1, "{") ? close[1].match : close);
}

static void declare_variables(kpar_token *first, const kpar_token *run, const kpar_token *last) {
  kpar_token *name = first_declared_name(first);
  if (!name) return;
  kpar_token *rest = name->parent == first->parent ? name : name->parent;
  const kpar_token *end = rest, *open = first->parent;
  while (!ends_list(end) && !kpar_token_is(end, ";") && !(end > name && end->name && kpar_token_is(end - 1, "}")))
    end = end->match + 1;
  if (!kpar_token_is(end, ";")) return; // an initialiser such as {a * b, c}
  const kpar_token *until = !open ? last : kpar_token_is(open, "(") ? kpar_statement_end(open - 1) : open->match;
  declare(name, run, until);
  for (kpar_token *token = rest; token < end; token = token->match + 1) {
    kpar_token *next = kpar_token_is(token, ",") ? declared_name(token + 1) : NULL;
    if (next) declare(next, run, until);
  }
}

static bool starts_statement(const kpar_token *token) {
  const kpar_token *before = token - 1;
  if (token->parent && !kpar_token_is(token->parent, "{"))
    return kpar_token_is(before, "(") && kpar_token_is(before - 1, "for");
  return before->kind == KPAR_TOKEN_END || kpar_token_in(before, " ; { } ");
}

void kpar_mark_locals(kpar_token *run) {
  const kpar_token *last = run - 1;
  while (last[1].kind != KPAR_TOKEN_END) last++;
  for (kpar_token *token = run; token <= last; token++) {
    if (!token->name) continue;
    if (starts_statement(token))
      declare_variables(token, run, last);
    else if (token->parent && kpar_token_in(token - 1, " ( , ") && opens_parameters(token->parent))
      declare_parameter(token, run);
    if (kpar_token_in(token - 1, " . -> goto ") || (token->name->local_in == run && token <= token->name->local_until))
      token->is_local = true;
  }
}
