// Directives: definitions, conditionals and included files.
#include "core/c/preprocessor.h"
#include "core/c/tree.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

typedef enum { FALSE_HERE, TRUE_HERE, UNDECIDED } verdict;

typedef struct conditional {
  struct conditional *outer;
  const kpar_c_token *start;
  bool is_taken; // one of its branches has been
  bool is_passed, has_else;
} conditional;

typedef struct kpar_c_file {
  kpar_c_source *source;
  conditional *open;
  bool is_guarded; // by an #ifndef that stands for its #pragma once
} file;

// One directive, from the word after its #.
typedef struct {
  kpar_c_preprocessor *pp;
  kpar_c_input *in;
  kpar_c_tokens *out;
  kpar_c_token *word, *end;
} line;

static void read_file(kpar_c_preprocessor *pp, kpar_c_source *source, kpar_c_tokens *out);

static const kpar_c_token *line_end(const kpar_c_token *hash) {
  for (hash++; hash->kind != KPAR_C_END && !hash->starts_line;) hash++;
  return hash;
}

static bool is_directive(const kpar_c_token *token, const char *word) {
  return kpar_c_starts_directive(token) && !token[1].starts_line && kpar_c_token_is(token + 1, word);
}

static bool opens_conditional(const kpar_c_token *token) {
  return is_directive(token, "if") || is_directive(token, "ifdef") || is_directive(token, "ifndef");
}

// The # of the #elif, #else or #endif that ends the branch, or the token after the last.
static const kpar_c_token *branch_end(const kpar_c_token *token) {
  for (int depth = 0; token->kind != KPAR_C_END; token++) {
    if (!kpar_c_starts_directive(token)) continue;
    if (depth == 0 && (is_directive(token, "elif") || is_directive(token, "else"))) break;
    depth += opens_conditional(token) - is_directive(token, "endif");
    if (depth < 0) break;
  }
  return token;
}

static kpar_c_directive *pass(kpar_c_preprocessor *pp, kpar_c_directive fields, kpar_c_tokens *out) {
  kpar_c_directive *directive = KPAR_C_NEW(pp->unit, kpar_c_directive);
  *directive = fields;
  const kpar_c_token *word = fields.tokens, token = {"", .directive = directive, .source = word->source, word->line,
                                                     .kind = KPAR_C_TOKEN_DIRECTIVE};
  kpar_c_count_tokens(pp->unit, word, 1);
  kpar_c_add_token(pp->unit, out, &token);
  return directive;
}

void kpar_c_release_definitions(kpar_c_preprocessor *pp, kpar_c_tokens *out) {
  kpar_c_tokens *withheld = &pp->unit->withheld;
  // In a condition or a macro's argument they could be lost, and whatever holds those is passed on later.
  if (out != pp->output || !withheld->count) return;
  for (const kpar_c_token *token = withheld->items; token < withheld->items + withheld->count; token++) {
    const kpar_c_directive *directive = token->directive;
    if (directive->macro->source == pp->text || !pp->unit->host->hides_macro(pp->unit, directive->tokens[1].name))
      kpar_c_add_token(pp->unit, out, token);
  }
  withheld->count = 0;
}

static kpar_c_directive *pass_line(const line *at, int kind) {
  kpar_c_release_definitions(at->pp, at->out);
  return pass(at->pp, (kpar_c_directive){kind, at->word, (int)(at->end - at->word), NULL}, at->out);
}

void kpar_c_pass_pragma(kpar_c_preprocessor *pp, const kpar_c_tokens *words, kpar_c_tokens *out) {
  kpar_c_tokens expanded = {0};
  pp->unit->packs_records |= words->count > 1 && kpar_c_token_is(words->items + 1, "pack");
  // Its first two words say what it is, and a macro that is called `unroll` must not change that.
  int kept = words->count > 2 && (kpar_c_token_is(words->items + 1, "GCC") || kpar_c_token_is(words->items + 1, "omp"));
  for (kept += words->count > 1 ? 2 : 1; expanded.count < kept;)
    kpar_c_add_token(pp->unit, &expanded, &words->items[expanded.count]);
  kpar_c_expand(pp, &(kpar_c_input){.at = words->items + kept, .end = words->items + words->count}, &expanded);
  pass(pp, (kpar_c_directive){KPAR_C_PRAGMA, expanded.items, expanded.count, NULL}, out);
}

// Whether one of the standard headers may define such a macro.
static bool may_be_standard(const char *name) {
  static const char *const patterns[] = {
      "[!A-Z]*",   "*_M[AI][XN]", "*_ENDIAN", "*_WIDTH",     "*INT*_C",        "*DBL_*",     "FLT_*",
      "M_*",       "FP_*",        "FD_*",     "MATH_*",      "HUGE*",          "PRI*",       "SCN*",
      "EXIT_*",    "SEEK_*",      "EOF",      "BUFSIZ",      "[LP]_*",         "BYTE_ORDER", "MAXFLOAT",
      "MAX_CANON", "MAX_INPUT",   "PIPE_BUF", "DECIMAL_DIG", "W[CEINSTU]????*"};
  if (strcmp(name, "min") == 0 || strcmp(name, "max") == 0) return false;
  for (int p = 0; p < KPAR_COUNT(patterns); p++)
    if (fnmatch(patterns[p], name, 0) == 0) return true;
  return false;
}

kpar_c_definedness kpar_c_is_defined(kpar_c_preprocessor *pp, const kpar_c_name *name, const char **text) {
  const kpar_c_macro *macro = name->macro;
  if (macro)
    return macro->is_uncertain ? KPAR_C_MAYBE_DEFINED : macro->is_undefined ? KPAR_C_UNDEFINED : KPAR_C_DEFINED;
  kpar_c_definedness answer = pp->unit->host->predefined(pp->unit, name, text);
  bool is_anyones = name->text[0] != '_' && strncmp(name->text, "KPAR_", strlen("KPAR_")) != 0;
  bool may_be_included = pp->unit->has_foreign_header || (pp->unit->has_standard_header && may_be_standard(name->text));
  return answer == KPAR_C_UNDEFINED && is_anyones && may_be_included ? KPAR_C_MAYBE_DEFINED : answer;
}

// Replaces each name that is left by the value that it has in an #if, where that is known.
static kpar_c_tokens without_names(kpar_c_preprocessor *pp, kpar_c_tokens tokens) {
  kpar_c_tokens numbers = kpar_c_lex_at(pp->unit, "", tokens.items);
  for (kpar_c_token *token = tokens.items; token < tokens.items + tokens.count; token++) {
    const char *text = NULL;
    if (token->name && !token->is_macro && token[1].mark != '(' &&
        (kpar_c_is_defined(pp, token->name, &text) == KPAR_C_UNDEFINED || token->name->macro))
      text = "0";
    const kpar_c_tokens value = text ? kpar_c_lex_at(pp->unit, text, token) : (kpar_c_tokens){token, 1, 0};
    for (int t = 0; t < value.count; t++) kpar_c_add_token(pp->unit, &numbers, &value.items[t]);
  }
  return numbers;
}

static verdict evaluate(const line *at) {
  kpar_c_preprocessor *pp = at->pp;
  int64_t value;
  pp->in_condition = true;
  const kpar_c_tokens tokens = without_names(pp, kpar_c_expanded(pp, at->word + 1, at->end));
  bool is_known = !pp->is_in_doubt && kpar_c_evaluate_condition(pp->unit, &tokens, &value);
  pp->in_condition = pp->is_in_doubt = false;
  return !is_known ? UNDECIDED : value ? TRUE_HERE : FALSE_HERE;
}

// The name of `#ifndef NAME` and `#define NAME` with nothing after either, or NULL.
static const kpar_c_name *guard_at(const kpar_c_token *hash) {
  if (!is_directive(hash, "ifndef") || line_end(hash) != hash + 3 || !is_directive(hash + 3, "define")) return NULL;
  return line_end(hash + 3) == hash + 6 && hash[2].name == hash[5].name ? hash[2].name : NULL;
}

static verdict decide(const line *at) {
  if (kpar_c_token_is(at->word, "else")) return TRUE_HERE;
  if (kpar_c_token_is(at->word, "if") || kpar_c_token_is(at->word, "elif")) return evaluate(at);
  const kpar_c_name *name = at->word + 1 < at->end ? at->word[1].name : NULL;
  const char *text = NULL;
  if (!name) return UNDECIDED;
  kpar_c_definedness answer = kpar_c_is_defined(at->pp, name, &text);
  // A file's guard is its own, whatever the system's headers define.
  bool is_guard = at->pp->include_depth > 0 && at->word - 1 == at->in->file->source->tokens.items;
  if (answer == KPAR_C_MAYBE_DEFINED && is_guard && !name->macro && guard_at(at->word - 1)) return TRUE_HERE;
  if (answer == KPAR_C_MAYBE_DEFINED) return UNDECIDED;
  return (answer == KPAR_C_DEFINED) == kpar_c_token_is(at->word, "ifdef") ? TRUE_HERE : FALSE_HERE;
}

// The branches before this one were all false, so to the compiler it is the first.
static void start_passing(const line *at, conditional *open) {
  kpar_c_directive *directive = pass_line(at, KPAR_C_CONDITIONAL);
  open->is_passed = true;
  at->pp->open_conditionals++;
  if (!kpar_c_token_is(at->word, "elif")) return;
  kpar_c_tokens renamed = kpar_c_lex_at(at->pp->unit, "if", at->word);
  for (const kpar_c_token *token = at->word + 1; token < at->end; token++)
    kpar_c_add_token(at->pp->unit, &renamed, token);
  directive->tokens = renamed.items;
}

static void start_branch(const line *at, conditional *open) {
  if (open->has_else) kpar_c_refuse(at->pp->unit, at->word, "#%s comes after #else", at->word->name->text);
  open->has_else = kpar_c_token_is(at->word, "else");
  if (open->is_passed) {
    pass_line(at, KPAR_C_CONDITIONAL);
    return;
  }
  verdict answer = open->is_taken ? FALSE_HERE : decide(at);
  open->is_taken |= answer == TRUE_HERE;
  if (answer == UNDECIDED) start_passing(at, open);
  if (answer == FALSE_HERE) at->in->at = branch_end(at->end);
}

static void run_conditional(const line *at) {
  conditional **open = &at->in->file->open;
  if (opens_conditional(at->word - 1)) {
    conditional *inner = KPAR_C_NEW(at->pp->unit, conditional);
    *inner = (conditional){.outer = *open, .start = at->word};
    *open = inner;
  }
  if (!*open) kpar_c_refuse(at->pp->unit, at->word, "#%s has no #if before it in this text", at->word->name->text);
  if (!kpar_c_token_is(at->word, "endif")) {
    start_branch(at, *open);
    return;
  }
  if ((*open)->is_passed) pass_line(at, KPAR_C_CONDITIONAL);
  at->pp->open_conditionals -= (*open)->is_passed;
  *open = (*open)->outer;
}

static void define(const line *at) {
  kpar_c_preprocessor *pp = at->pp;
  bool undefines = kpar_c_token_is(at->word, "undef");
  kpar_c_macro *macro = kpar_c_define(pp, at->word + 1, undefines ? at->word + 2 : at->end);
  const kpar_c_directive directive = {KPAR_C_DEFINITION, at->word, (int)(at->end - at->word), macro};
  macro->is_undefined = undefines;
  macro->is_uncertain |= pp->open_conditionals > 0;
  pp->unit->has_uncertain_macro |= macro->is_uncertain;
  if (macro->is_uncertain) kpar_c_release_definitions(pp, at->out);
  pass(pp, directive, macro->is_uncertain ? at->out : &pp->unit->withheld);
}

static bool is_standard(const char *header) {
  static const char *const known[] = {"assert.h",  "float.h",  "inttypes.h", "limits.h", "math.h",
                                      "stdbool.h", "stddef.h", "stdint.h",   "stdio.h",  "stdlib.h",
                                      "string.h",  "tgmath.h", "complex.h"};
  for (int k = 0; k < KPAR_COUNT(known); k++)
    if (strcmp(known[k], header) == 0) return true;
  return false;
}

static void define_complex(const line *at) {
  const kpar_c_tokens words = kpar_c_lex_at(at->pp->unit, "complex _Complex", at->word);
  kpar_c_define(at->pp, words.items, words.items + words.count)->is_uncertain |= at->pp->open_conditionals > 0;
}

// It may be missing, which only the compiler can tell. In angle brackets, it cannot be a file of the working folder.
static void pass_include(const line *at, const char *name) {
  kpar_c_unit *unit = at->pp->unit;
  kpar_c_directive *directive = pass_line(at, is_standard(name) ? KPAR_C_STANDARD_INCLUDE : KPAR_C_INCLUDE);
  *(is_standard(name) ? &unit->has_standard_header : &unit->has_foreign_header) = true;
  char *text = kpar_c_alloc(unit, strlen(name) + sizeof "<>");
  *stpcpy(stpcpy(text, "<"), name) = '>';
  kpar_c_tokens words = kpar_c_lex_at(unit, "include", at->word);
  kpar_c_add_token(unit, &words,
                   &(kpar_c_token){text, .length = (int)strlen(text), .kind = KPAR_C_TOKEN_STRING, .has_space = true});
  directive->tokens = words.items;
  directive->count = words.count;
  if (strcmp(name, "complex.h") == 0) define_complex(at);
}

// The name that guards all of a file, or NULL.
static const kpar_c_name *guard_of(const kpar_c_source *source) {
  const kpar_c_token *first = source->tokens.items;
  if (!is_directive(first, "ifndef") || line_end(first) != first + 3) return NULL;
  const kpar_c_token *last = branch_end(first + 3);
  return is_directive(last, "endif") && line_end(last)->kind == KPAR_C_END ? first[2].name : NULL;
}

static void charge(kpar_c_preprocessor *pp, const kpar_c_source *source, const kpar_c_token *at) {
  pp->unit->included_bytes += (int64_t)strlen(source->text);
  if (pp->unit->included_bytes > KPAR_C_MAX_INCLUDED_BYTES)
    kpar_c_refuse(pp->unit, at, "a header may hold at most %d bytes, with the files that it includes",
                  KPAR_C_MAX_INCLUDED_BYTES);
}

static bool adds_nothing(const kpar_c_source *source) {
  const kpar_c_macro *guard = source->guard ? source->guard->macro : NULL;
  if (guard && !guard->is_undefined && (!guard->is_uncertain || source->is_open)) return true;
  return source->is_spent || (source->is_once && source->is_open);
}

static void include_file(const line *at, kpar_c_source *source) {
  kpar_c_preprocessor *pp = at->pp;
  if (adds_nothing(source)) return;
  if (pp->include_depth == KPAR_C_MAX_INCLUDE_DEPTH)
    kpar_c_refuse(pp->unit, at->word, "files may be included at most %d deep", KPAR_C_MAX_INCLUDE_DEPTH);
  charge(pp, source, at->word);
  pp->repeated_tokens += source->tokens.count;
  if (!source->tokens.items) {
    kpar_c_lex(pp->unit, source);
    source->guard = guard_of(source);
  }
  pp->include_depth++;
  read_file(pp, source, at->out);
  pp->include_depth--;
}

static void include(const line *at) {
  kpar_c_unit *unit = at->pp->unit;
  if (!at->pp->is_header) kpar_c_refuse(unit, at->word, "#include belongs in the body's 'header'");
  kpar_c_tokens given = {at->word + 1, (int)(at->end - at->word - 1), 0};
  if (given.count && given.items->name) given = kpar_c_expanded(at->pp, given.items, at->end);
  const char *spelling = kpar_c_join(unit, given.items, given.items + given.count);
  size_t length = *spelling == '"' || *spelling == '<' ? strcspn(spelling + 1, "\">") : 0;
  if (length == 0) kpar_c_refuse(unit, at->word, "#include needs a \"file\" or a <file>");
  const char *name = memcpy(kpar_c_alloc(unit, length + 1), spelling + 1, length);
  kpar_c_source *source = unit->host->include(unit, at->word, name, *spelling == '"');
  if (source)
    include_file(at, source);
  else
    pass_include(at, name);
}

static void pass_text(kpar_c_preprocessor *pp, const char *text, const kpar_c_token *at, kpar_c_tokens *out) {
  const kpar_c_tokens words = kpar_c_lex_at(pp->unit, text, at);
  pass(pp, (kpar_c_directive){KPAR_C_CONDITIONAL, words.items, words.count, NULL}, out);
}

// Where only the compiler knows whether the file has been read before, the rest of it gets a guard.
static void read_once(const line *at) {
  kpar_c_preprocessor *pp = at->pp;
  kpar_c_source *source = at->in->file->source;
  if (at->in->file->is_guarded) return;
  bool is_certain = pp->open_conditionals == 0;
  source->is_spent = is_certain;
  if (!is_certain || source->is_once) {
    enum { SIZE = 32 };
    if (!source->number) source->number = ++pp->unit->text_count;
    char *test = kpar_c_alloc(pp->unit, 2 * (size_t)SIZE), *definition = test + SIZE;
    snprintf(test, SIZE, "ifndef KP_ONCE_%d", source->number);
    snprintf(definition, SIZE, "define KP_ONCE_%d", source->number);
    kpar_c_release_definitions(pp, at->out);
    pass_text(pp, test, at->word, at->out);
    pass_text(pp, definition, at->word, at->out);
    at->in->file->is_guarded = true;
    pp->open_conditionals++;
  }
  source->is_once = true;
}

// These change macros behind the front end's back.
static void doubt_macro(const line *at) {
  const kpar_c_token *string = at->word + 3;
  if (string >= at->end || string->kind != KPAR_C_TOKEN_STRING) return;
  kpar_c_name *name = kpar_c_name_of(at->pp->unit, string->text + 1, (size_t)string->length - 2);
  if (name->macro) name->macro->is_uncertain = at->pp->unit->has_uncertain_macro = true;
}

static void run_pragma(const line *at) {
  const kpar_c_token *kind = at->word + 1 < at->end ? at->word + 1 : at->word;
  if (kpar_c_token_is(kind, "once")) {
    read_once(at);
  } else if (kpar_c_token_is(kind, "push_macro") || kpar_c_token_is(kind, "pop_macro")) {
    pass_line(at, KPAR_C_DEFINITION);
    if (kpar_c_token_is(kind, "pop_macro")) doubt_macro(at);
  } else {
    kpar_c_pass_pragma(at->pp, &(kpar_c_tokens){at->word, (int)(at->end - at->word), 0}, at->out);
  }
}

void kpar_c_run_directive(kpar_c_preprocessor *pp, kpar_c_input *in, kpar_c_tokens *out) {
  kpar_c_token *tokens = in->file->source->tokens.items, *hash = tokens + (in->at - tokens);
  const line at = {pp, in, out, hash + 1, hash + (line_end(hash) - hash)};
  in->at = at.end;
  if (at.word == at.end || is_directive(hash, "line")) return; // messages go by the script's own lines
  if (opens_conditional(hash) || is_directive(hash, "elif") || is_directive(hash, "else") ||
      is_directive(hash, "endif"))
    run_conditional(&at);
  else if ((is_directive(hash, "define") || is_directive(hash, "undef")) && at.word + 1 < at.end && at.word[1].name)
    define(&at);
  else if (is_directive(hash, "include"))
    include(&at);
  else if (is_directive(hash, "pragma"))
    run_pragma(&at);
  else
    pass_line(&at, KPAR_C_CONDITIONAL);
}

static void read_file(kpar_c_preprocessor *pp, kpar_c_source *source, kpar_c_tokens *out) {
  file state = {.source = source};
  const kpar_c_tokens *tokens = &source->tokens;
  bool was_open = source->is_open;
  source->is_open = true;
  kpar_c_expand(pp, &(kpar_c_input){.at = tokens->items, .end = tokens->items + tokens->count, .file = &state}, out);
  source->is_open = was_open;
  if (state.open) kpar_c_refuse(pp->unit, state.open->start, "#%s has no #endif", state.open->start->name->text);
  if (state.is_guarded) pass_text(pp, "endif", tokens->items + tokens->count - 1, out);
  pp->open_conditionals -= state.is_guarded;
}

static void check_strays(kpar_c_unit *unit, const kpar_c_token *token) {
  for (; token->kind != KPAR_C_END; token++) {
    if (token->kind != KPAR_C_TOKEN_STRAY || token->is_conditional) continue;
    if (token->mark) kpar_c_refuse(unit, token, "a stray backslash");
    kpar_c_refuse(unit, token, "the closing %c is missing", token->text[strcspn(token->text, "\"'")]);
  }
}

// Macros may take the brackets deeper, and each branch of a conditional may open the same one.
static void check_brackets(kpar_c_unit *unit, const kpar_c_tokens *tokens) {
  int *open = kpar_c_alloc(unit, ((size_t)tokens->count + 1) * sizeof *open), depth = 0, written = 0, stray = -1;
  for (int t = 0; t < tokens->count; t++) {
    const kpar_c_token *token = &tokens->items[t];
    if (token->is_conditional || token->is_macro) return;
    if (stray >= 0 || (!kpar_c_opens(token) && !kpar_c_closes(token))) continue;
    int last = depth ? tokens->items[open[depth - 1]].mark : 0;
    if (kpar_c_opens(token)) open[depth++] = t;
    if (kpar_c_closes(token) && (depth-- == 0 || token->mark != (last == '(' ? ')' : last + 2))) stray = t;
    written += token->is_from_macro ? 0 : kpar_c_opens(token) ? 1 : -1;
    if (written > KPAR_C_MAX_NESTING) stray = t;
  }
  if (stray < 0 && depth > 0) stray = open[depth - 1];
  if (stray >= 0)
    kpar_c_refuse(unit, &tokens->items[stray],
                  "unbalanced '%c': each string closes the brackets that it opens, at most %d deep",
                  tokens->items[stray].mark, KPAR_C_MAX_NESTING);
}

kpar_c_tokens kpar_c_preprocess(kpar_c_unit *unit, kpar_c_source *source, bool is_header) {
  const kpar_c_token start = {.source = source, .line = 1};
  kpar_c_tokens out = kpar_c_lex_at(unit, "", &start);
  kpar_c_preprocessor pp = {.unit = unit, .text = source, .output = &out, .is_header = is_header};
  if (is_header) charge(&pp, source, &start);
  kpar_c_lex(unit, source);
  read_file(&pp, source, &out);
  if (is_header && (unit->has_foreign_header || unit->has_uncertain_macro)) kpar_c_release_definitions(&pp, &out);
  kpar_c_count_tokens(unit, &start, pp.repeated_tokens);
  check_strays(unit, out.items);
  check_brackets(unit, &out);
  return out;
}
