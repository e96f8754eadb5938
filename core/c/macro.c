// Macros. One is switched off while its expansion is being read, and a name met meanwhile is painted for good.
#include "core/c/preprocessor.h"

#include <stdio.h>
#include <string.h>

// A use of a macro.
typedef struct {
  kpar_c_preprocessor *pp;
  kpar_c_macro *macro;
  const kpar_c_token *name;
  kpar_c_tokens given; // from ( to )
  int count;
  struct argument {
    int first, end; // in `given`
    kpar_c_tokens expanded;
  } * arguments;
  kpar_c_tokens result;
  bool owes_space; // that came before an operand with no tokens
} use;

// Returns the token after the list, or NULL if it is malformed.
static kpar_c_token *read_parameters(kpar_c_unit *unit, kpar_c_macro *macro, kpar_c_token *token,
                                     const kpar_c_token *end, const kpar_c_name **names) {
  macro->has_parameters = true;
  if (token < end && token->mark == ')') return token + 1;
  for (; token < end && (token->name || token->mark == KPAR_C_ELLIPSIS); token++) {
    if (macro->parameter_count == KPAR_C_MAX_PARAMETERS)
      kpar_c_refuse(unit, token, "a function or a macro may have at most %d parameters", KPAR_C_MAX_PARAMETERS);
    names[macro->parameter_count++] =
        token->name ? token++->name : kpar_c_name_of(unit, "__VA_ARGS__", strlen("__VA_ARGS__"));
    macro->is_variadic = token < end && token->mark == KPAR_C_ELLIPSIS;
    token += macro->is_variadic;
    if (token < end && token->mark == ')') return token + 1;
    if (token == end || token->mark != ',' || macro->is_variadic) break;
  }
  return NULL;
}

static bool is_well_formed(const kpar_c_macro *macro) {
  const kpar_c_token *last = macro->body + macro->count - 1;
  for (const kpar_c_token *token = macro->body; token <= last; token++) {
    if (token->mark == KPAR_C_PASTE && (token == macro->body || token == last)) return false;
    if (token->mark == '#' && macro->has_parameters && (token == last || !token[1].parameter)) return false;
    if (kpar_c_token_is(token, "__VA_OPT__") &&
        (token == last || token[1].mark != '(' || kpar_c_partner(token + 1) > last))
      return false;
  }
  return true;
}

kpar_c_macro *kpar_c_define(kpar_c_preprocessor *pp, kpar_c_token *name, const kpar_c_token *end) {
  const kpar_c_name *names[KPAR_C_MAX_PARAMETERS];
  kpar_c_macro *macro = KPAR_C_NEW(pp->unit, kpar_c_macro);
  *macro = (kpar_c_macro){name->name->macro, pp->text, .body = name + 1};
  if (name + 1 < end && name[1].mark == '(' && !name[1].has_space)
    macro->body = read_parameters(pp->unit, macro, name + 2, end, names);
  bool is_malformed = !macro->body;
  if (is_malformed) macro->body = name + (end - name);
  macro->count = (int)(end - macro->body);
  for (int t = 0; t < macro->count; t++)
    for (int p = 0; p < macro->parameter_count; p++)
      if (macro->body[t].name == names[p]) macro->body[t].parameter = (uint16_t)(p + 1);
  macro->is_uncertain = is_malformed || !is_well_formed(macro);
  return name->name->macro = macro;
}

static void enter(kpar_c_preprocessor *pp, const kpar_c_token *at) {
  if (++pp->macro_depth > KPAR_C_MAX_NESTING)
    kpar_c_refuse(pp->unit, at, "macros may nest at most %d deep", KPAR_C_MAX_NESTING);
}

// The next token, or NULL at the end.
static const kpar_c_token *peek(kpar_c_preprocessor *pp, kpar_c_input **in) {
  for (; (*in)->at == (*in)->end && (*in)->macro; *in = (*in)->outer) {
    (*in)->macro->is_active = false;
    pp->macro_depth--;
  }
  return (*in)->at < (*in)->end ? (*in)->at : NULL;
}

// Directives on the way are carried out, and what they leave goes to `out`.
static bool take(kpar_c_preprocessor *pp, kpar_c_input **in, kpar_c_tokens *out, kpar_c_token *token) {
  while (peek(pp, in) && (*in)->file && kpar_c_starts_directive((*in)->at)) kpar_c_run_directive(pp, *in, out);
  if (!peek(pp, in)) return false;
  *token = *(*in)->at++;
  token->is_conditional |= pp->open_conditionals > 0;
  token->has_space |= pp->owes_space;
  pp->owes_space = false;
  kpar_c_macro *macro = token->name ? token->name->macro : NULL;
  if (macro && macro->is_active) token->is_painted = macro->is_recursive = true;
  return true;
}

static bool is_next(kpar_c_preprocessor *pp, kpar_c_input **in, int mark) {
  return peek(pp, in) && (*in)->at->mark == mark;
}

// Returns whether they suit the macro.
static bool read_arguments(use *call, kpar_c_input **in) {
  const kpar_c_macro *macro = call->macro;
  int wanted = macro->parameter_count ? macro->parameter_count : 1, depth = 0, first = 1;
  call->arguments = kpar_c_alloc(call->pp->unit, (size_t)wanted * sizeof *call->arguments);
  for (kpar_c_token token; take(call->pp, in, &call->given, &token);) {
    kpar_c_count_tokens(call->pp->unit, call->name, 1);
    kpar_c_add_token(call->pp->unit, &call->given, &token);
    depth += (token.mark == '(') - (token.mark == ')');
    if (depth > 1 || (depth == 1 && (token.mark != ',' || (macro->is_variadic && call->count == wanted - 1)))) continue;
    if (call->count < wanted) call->arguments[call->count] = (struct argument){first, call->given.count - 1, {0}};
    call->count++;
    first = call->given.count;
    if (depth > 0) continue;
    return macro->parameter_count ? call->count == wanted || (macro->is_variadic && call->count == wanted - 1)
                                  : call->given.count == 2;
  }
  return false;
}

static kpar_c_tokens written(const use *call, int parameter) {
  const struct argument *argument = &call->arguments[parameter - 1];
  return (kpar_c_tokens){call->given.items + argument->first, argument->end - argument->first, 0};
}

static kpar_c_tokens expanded(const use *call, int parameter) {
  kpar_c_tokens *list = &call->arguments[parameter - 1].expanded, given = written(call, parameter);
  if (list->items) return *list;
  enter(call->pp, call->name);
  *list = kpar_c_expanded(call->pp, given.items, given.items + given.count);
  call->pp->macro_depth--;
  for (int t = 0; t < list->count; t++) list->items[t].is_expanded = true;
  return *list;
}

static bool is_capitals(const char *name) { return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")]; }

// Notes an operand of # or ## that the compiler might have expanded on its way here.
static void check_operand(kpar_c_preprocessor *pp, const kpar_c_token *token) {
  const char *text = NULL;
  if (!token->name || !token->is_expanded || token->is_painted) return;
  pp->is_in_doubt |= token->is_macro || (pp->unit->has_foreign_header && is_capitals(token->name->text)) ||
                     pp->unit->host->predefined(pp->unit, token->name, &text) != KPAR_C_UNDEFINED;
}

static kpar_c_tokens quoted(const use *call, kpar_c_tokens given) {
  size_t size = 3;
  for (int t = 0; t < given.count; t++) size += 2 * (size_t)given.items[t].length + 1;
  char *text = kpar_c_alloc(call->pp->unit, size), *at = text;
  *at++ = '"';
  for (const kpar_c_token *token = given.items; token < given.items + given.count; token++) {
    check_operand(call->pp, token);
    bool escapes = token->kind == KPAR_C_TOKEN_STRING || token->kind == KPAR_C_TOKEN_CHARACTER;
    if (token > given.items && token->has_space) *at++ = ' ';
    for (int c = 0; c < token->length; c++) {
      if (escapes && strchr("\"\\", token->text[c])) *at++ = '\\';
      *at++ = token->text[c];
    }
  }
  *at = '"';
  kpar_c_count_tokens(call->pp->unit, call->name, (at - text) / 8); // repeated quoting doubles a token's length
  return kpar_c_lex_at(call->pp->unit, text, call->name);
}

static void paste(use *call, const kpar_c_token *right) {
  kpar_c_unit *unit = call->pp->unit;
  kpar_c_token *left = &call->result.items[call->result.count - 1], pair[] = {*left, *right};
  check_operand(call->pp, left);
  check_operand(call->pp, right);
  kpar_c_count_tokens(unit, call->name, (left->length + right->length) / 8);
  pair[1].has_space = false;
  const kpar_c_tokens pasted = kpar_c_lex_at(unit, kpar_c_join(unit, pair, pair + 2), left);
  if (pasted.count == 1) *left = *pasted.items;
  call->pp->is_in_doubt |= pasted.count != 1;
}

// The tokens stand for `origin` of the body. Returns whether there were any.
static bool append(use *call, const kpar_c_token *origin, kpar_c_tokens tokens, bool pastes) {
  kpar_c_count_tokens(call->pp->unit, call->name, tokens.count);
  if (pastes && tokens.count) paste(call, tokens.items);
  bool has_space = call->owes_space || (origin->has_space && origin[-1].mark != KPAR_C_PASTE);
  call->owes_space = has_space && !tokens.count;
  for (int t = pastes; t < tokens.count; t++) {
    kpar_c_token *token = kpar_c_add_token(call->pp->unit, &call->result, &tokens.items[t]);
    if (t == 0) token->has_space = has_space;
    token->is_from_macro = true;
    token->parameter = 0;
    if (origin->parameter) continue;
    token->source = call->name->source;
    token->line = call->name->line;
  }
  return tokens.count > 0;
}

// Returns whether the last operand left a token for a ## to take, as `has_left` says of the one before the first.
static bool substitute(use *call, kpar_c_token *token, const kpar_c_token *end, bool has_left) {
  const kpar_c_macro *macro = call->macro;
  for (bool pastes = false; token < end; token++, pastes = false) {
    for (; token->mark == KPAR_C_PASTE; token++) pastes = true;
    const kpar_c_token *origin = token;
    kpar_c_tokens tokens = {token, 1, 0};
    if (macro->is_variadic && kpar_c_token_is(token, "__VA_OPT__")) {
      call->owes_space |= token->has_space;
      token += kpar_c_partner(token + 1) - token;
      call->pp->is_in_doubt |= pastes || token[-1].mark == KPAR_C_PASTE;
      has_left = !call->pp->is_in_doubt && expanded(call, macro->parameter_count).count &&
                 substitute(call, token - (token - origin - 2), token, false);
      continue;
    }
    if (token->mark == '#' && macro->has_parameters) {
      tokens = quoted(call, written(call, (++token)->parameter));
    } else if (token->parameter && macro->has_parameters) {
      bool is_operand = pastes || (token + 1 < end && token[1].mark == KPAR_C_PASTE);
      tokens = is_operand ? written(call, token->parameter) : expanded(call, token->parameter);
    }
    // In GNU's `, ## __VA_ARGS__` the comma goes if the argument is left out, and stays before an empty one.
    if (pastes && macro->is_variadic && origin->parameter == macro->parameter_count && origin[-2].mark == ',') {
      if (!tokens.count && (call->count == 1 || call->count < macro->parameter_count))
        call->result.items[--call->result.count] = (kpar_c_token){0};
      pastes = false;
    }
    has_left = append(call, origin, tokens, pastes && has_left) || (pastes && has_left);
  }
  return has_left;
}

static void leave_to_compiler(kpar_c_preprocessor *pp, const kpar_c_token *first, const kpar_c_token *end,
                              kpar_c_tokens *out) {
  kpar_c_release_definitions(pp, out);
  for (const kpar_c_token *token = first; token < end; token++) {
    kpar_c_token *copy = kpar_c_add_token(pp->unit, out, token);
    copy->is_macro = token->name && token->name->macro && !token->name->macro->is_undefined;
    copy->is_conditional |= pp->open_conditionals > 0;
  }
}

static void expand_macro(kpar_c_preprocessor *pp, kpar_c_input **in, const kpar_c_token *name, kpar_c_tokens *out) {
  use call = {pp, name->name->macro, name, .count = 0};
  if (call.macro->has_parameters && !read_arguments(&call, in)) {
    leave_to_compiler(pp, name, name + 1, out);
    leave_to_compiler(pp, call.given.items, call.given.items + call.given.count, out);
    return;
  }
  substitute(&call, call.macro->body, call.macro->body + call.macro->count, false);
  pp->owes_space = !call.result.count && name->has_space;
  if (!call.result.count) return;
  call.result.items->has_space = name->has_space;
  enter(pp, name);
  kpar_c_input *inner = KPAR_C_NEW(pp->unit, kpar_c_input);
  *inner = (kpar_c_input){*in, call.result.items, call.result.items + call.result.count, call.macro, NULL};
  call.macro->is_active = true;
  *in = inner;
}

static void add_number(kpar_c_preprocessor *pp, int number, const kpar_c_token *at, kpar_c_tokens *out) {
  char *text = kpar_c_alloc(pp->unit, 12);
  snprintf(text, 12, "%d", number);
  kpar_c_add_token(pp->unit, out, kpar_c_lex_at(pp->unit, text, at).items);
}

// What cannot be decided becomes a name that only the compiler knows.
static void evaluate_defined(kpar_c_preprocessor *pp, kpar_c_input **in, kpar_c_token word, kpar_c_tokens *out) {
  kpar_c_token name, bracket;
  const char *text = NULL;
  bool is_enclosed = is_next(pp, in, '(') && take(pp, in, out, &bracket);
  bool is_whole =
      take(pp, in, out, &name) && name.name && (!is_enclosed || (is_next(pp, in, ')') && take(pp, in, out, &bracket)));
  kpar_c_definedness answer = is_whole ? kpar_c_is_defined(pp, name.name, &text) : KPAR_C_MAYBE_DEFINED;
  word.is_macro = true;
  if (answer == KPAR_C_MAYBE_DEFINED)
    kpar_c_add_token(pp->unit, out, &word);
  else
    add_number(pp, answer == KPAR_C_DEFINED, &word, out);
}

// _Pragma("text") is #pragma text.
static void read_pragma(kpar_c_preprocessor *pp, kpar_c_input **in, const kpar_c_token *word, kpar_c_tokens *out) {
  kpar_c_macro one_parameter = {.parameter_count = 1};
  use call = {pp, &one_parameter, word, .count = 0};
  const kpar_c_tokens given = read_arguments(&call, in) ? expanded(&call, 1) : (kpar_c_tokens){0};
  if (given.count != 1 || given.items->kind != KPAR_C_TOKEN_STRING || *given.items->text != '"')
    kpar_c_refuse(pp->unit, word, "_Pragma takes one string");
  char *text = kpar_c_alloc(pp->unit, (size_t)given.items->length + sizeof "pragma "), *to = stpcpy(text, "pragma ");
  for (const char *from = given.items->text + 1; *from != '"'; from++) {
    from += from[0] == '\\' && (from[1] == '"' || from[1] == '\\');
    *to++ = *from;
  }
  const kpar_c_tokens words = kpar_c_lex_at(pp->unit, text, word);
  kpar_c_pass_pragma(pp, &words, out);
}

static bool expand_special(kpar_c_preprocessor *pp, kpar_c_input **in, const kpar_c_token *token, kpar_c_tokens *out) {
  if (pp->in_condition && kpar_c_token_is(token, "defined"))
    evaluate_defined(pp, in, *token, out);
  else if (kpar_c_token_is(token, "__LINE__"))
    add_number(pp, token->line, token, out);
  else if (kpar_c_token_is(token, "__COUNTER__"))
    add_number(pp, pp->unit->counter++, token, out);
  else if (kpar_c_token_is(token, "_Pragma") && is_next(pp, in, '('))
    read_pragma(pp, in, token, out);
  else
    return false;
  return true;
}

static const kpar_c_macro *macro_of(kpar_c_preprocessor *pp, const kpar_c_token *token) {
  const kpar_c_macro *macro = token->name && !token->is_painted && !token->is_macro ? token->name->macro : NULL;
  if (!macro || (macro->is_undefined && !macro->is_uncertain)) return NULL;
  return macro->source != pp->text && pp->unit->host->hides_macro(pp->unit, token->name) ? NULL : macro;
}

static void expand_token(kpar_c_preprocessor *pp, kpar_c_input **in, kpar_c_token *token, kpar_c_tokens *out) {
  const kpar_c_macro *macro = macro_of(pp, token);
  if (token->is_macro || (macro && macro->is_uncertain)) {
    kpar_c_release_definitions(pp, out);
    kpar_c_add_token(pp->unit, out, token)->is_macro = true;
  } else if (macro && (!macro->has_parameters || is_next(pp, in, '('))) {
    expand_macro(pp, in, token, out);
  } else if (macro || !token->name || !expand_special(pp, in, token, out)) {
    kpar_c_add_token(pp->unit, out, token);
  }
}

void kpar_c_expand(kpar_c_preprocessor *pp, kpar_c_input *file, kpar_c_tokens *out) {
  kpar_c_input *in = file;
  for (kpar_c_token token; take(pp, &in, out, &token);) {
    const kpar_c_token *start = file->at - 1;
    int count = out->count;
    expand_token(pp, &in, &token, out);
    while (peek(pp, &in) && in != file && take(pp, &in, out, &token)) expand_token(pp, &in, &token, out);
    if (!pp->is_in_doubt || !file->file) continue;
    // The whole use is handed over as it was written.
    pp->is_in_doubt = false;
    int kept = count;
    for (int t = count; t < out->count; t++)
      if (out->items[t].kind == KPAR_C_TOKEN_DIRECTIVE && out->items[t].directive->kind == KPAR_C_DEFINITION)
        out->items[kept++] = out->items[t];
    while (out->count > kept) out->items[--out->count] = (kpar_c_token){0};
    leave_to_compiler(pp, start, file->at, out);
  }
}

kpar_c_tokens kpar_c_expanded(kpar_c_preprocessor *pp, const kpar_c_token *first, const kpar_c_token *end) {
  kpar_c_tokens out = kpar_c_lex_at(pp->unit, "", first);
  kpar_c_expand(pp, &(kpar_c_input){.at = first, .end = end}, &out);
  return out;
}
