// Cuts C text into tokens and pairs their brackets.
#include "core/plan/planner.h"

enum { MAX_BRACKET_DEPTH = 200, MAX_TOKENS = 2000000 };

typedef struct {
  kpar_planner *planner;
  kpar_source *source;
  const char *at;
  int line;
} lexer;

typedef struct {
  kpar_token *tokens;
  int count, capacity;
} token_list;

static void add_to_bucket(kpar_plan *plan, kpar_name *name) {
  kpar_name **bucket = &plan->buckets[name->key & plan->bucket_mask];
  name->next_in_bucket = *bucket;
  *bucket = name;
}

void kpar_names_rehash(kpar_planner *planner, uint32_t bucket_count) {
  kpar_plan *plan = planner->plan;
  plan->buckets = KPAR_NEW_ARRAY(planner, kpar_name *, bucket_count);
  plan->bucket_mask = bucket_count - 1;
  for (kpar_name *name = plan->names; name; name = name->next) add_to_bucket(plan, name);
}

kpar_name *kpar_name_of(kpar_planner *planner, const char *text, size_t length) {
  uint32_t key = kpar_name_key(text, length);
  kpar_plan *plan = planner->plan;
  for (kpar_name *name = plan->buckets[key & plan->bucket_mask]; name; name = name->next_in_bucket)
    if (name->key == key && strncmp(name->text, text, length) == 0 && !name->text[length]) return name;
  kpar_name *name = KPAR_NEW(planner, kpar_name);
  name->text = memcpy(kpar_planner_alloc(planner, length + 1), text, length);
  name->key = key;
  name->builtin = kpar_builtin_of(name->text);
  add_to_bucket(plan, name);
  KPAR_APPEND(planner->last_name, name);
  if (++planner->name_count > plan->bucket_mask) kpar_names_rehash(planner, 4 * planner->name_count);
  return name;
}

bool kpar_token_in(const kpar_token *token, const char *texts) {
  char padded[32] = " ";
  if (token->kind == KPAR_TOKEN_END || (size_t)token->length + 3 > sizeof padded) return false;
  memcpy(padded + 1, token->text, (size_t)token->length);
  padded[token->length + 1] = ' ';
  return strstr(texts, padded) != NULL;
}

// Bytes past ASCII belong to names, as in the compilers.
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_name_part(char c) {
  return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$' || (unsigned char)c > 127;
}

static bool skip_splice(lexer *in) {
  if (in->at[0] != '\\') return false;
  const char *newline = in->at + 1 + strspn(in->at + 1, " \t\r");
  if (*newline != '\n') return false;
  in->at = newline + 1;
  in->line++;
  return true;
}

static void skip_block_comment(lexer *in) {
  const char *end = strstr(in->at + 2, "*/");
  if (!end) kpar_refuse_in(in->planner, in->source, in->line, "a comment is not closed");
  for (; in->at < end + 2; in->at++) in->line += *in->at == '\n';
}

// Stops at a token or a newline.
static void skip_blanks(lexer *in) {
  for (;;) {
    in->at += strspn(in->at, " \t\r\f\v");
    if (strncmp(in->at, "/*", 2) == 0) {
      skip_block_comment(in);
    } else if (strncmp(in->at, "//", 2) == 0) {
      while (*in->at && *in->at != '\n')
        if (!skip_splice(in)) in->at++;
    } else if (!skip_splice(in)) {
      return;
    }
  }
}

// The text of an #error may hold a lone quote.
static void skip_quoted(lexer *in, bool lenient) {
  char quote = *in->at++;
  while (*in->at && *in->at != quote && *in->at != '\n')
    if (!skip_splice(in)) in->at += in->at[0] == '\\' && in->at[1] ? 2 : 1;
  if (*in->at == quote)
    in->at++;
  else if (!lenient)
    kpar_refuse_in(in->planner, in->source, in->line, "the closing %c is missing", quote);
}

static void skip_number(lexer *in) {
  while (is_name_part(*in->at) || *in->at == '.' || (*in->at && strchr("+-", *in->at) && strchr("eEpP", in->at[-1])))
    in->at++;
}

static void skip_mark(lexer *in) {
  static const char *const marks[] = {"<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=",
                                      "&&",  "||",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##"};
  if (*in->at == '\\') kpar_refuse_in(in->planner, in->source, in->line, "a stray backslash");
  size_t length = 1;
  for (int m = 0; m < KPAR_COUNT(marks) && length == 1; m++)
    if (*in->at == *marks[m] && strncmp(in->at, marks[m], strlen(marks[m])) == 0) length = strlen(marks[m]);
  in->at += length;
}

void kpar_tokens_count(kpar_planner *planner, const kpar_source *source, int line, int64_t count) {
  planner->token_count += count;
  if (planner->token_count > MAX_TOKENS)
    kpar_refuse_in(planner, source, line, "a kernel may have at most %d tokens, with those of the macros that it uses",
                   MAX_TOKENS);
}

static kpar_token next_token(lexer *in, bool in_directive) {
  kpar_tokens_count(in->planner, in->source, in->line, 1);
  kpar_token token = {.text = in->at, .kind = KPAR_TOKEN_LITERAL, .line = in->line};
  if (is_digit(in->at[0]) || (in->at[0] == '.' && is_digit(in->at[1]))) {
    skip_number(in);
  } else if (is_name_part(*in->at)) {
    while (is_name_part(*in->at)) in->at++;
    token.kind = KPAR_TOKEN_NAME;
    token.name = kpar_name_of(in->planner, token.text, (size_t)(in->at - token.text));
  } else if (*in->at == '"' || *in->at == '\'') {
    skip_quoted(in, in_directive || in->source->is_file);
  } else {
    token.kind = KPAR_TOKEN_MARK;
    skip_mark(in);
  }
  token.length = (int)(in->at - token.text);
  in->source->end = in->at;
  return token;
}

static void add_token(kpar_planner *planner, token_list *list, kpar_token token) {
  if (list->count == list->capacity) {
    list->capacity = 2 * list->capacity + 8;
    kpar_token *tokens = KPAR_NEW_ARRAY(planner, kpar_token, list->capacity + 2) + 1;
    if (list->count) memcpy(tokens, list->tokens, (size_t)list->count * sizeof token);
    list->tokens = tokens;
  }
  list->tokens[list->count++] = token;
}

static bool closes(const kpar_token *close, const kpar_token *open) {
  return open && close->text[0] == (open->text[0] == '(' ? ')' : open->text[0] + 2);
}

// Returns a bracket that has no partner, if there is one. An open one then reaches to the last token.
static const kpar_token *pair_brackets(kpar_token *run, int count) {
  kpar_token *open = NULL;
  const kpar_token *stray = NULL;
  int position = 0, depth = 0;
  for (kpar_token *token = run; token < run + count; token++) {
    bool is_close = kpar_token_in(token, " ) ] } ");
    token->match = token;
    if (is_close && closes(token, open)) {
      token->match = open;
      open->match = token;
      position = open->position;
      open = open->parent;
      depth--;
    } else if (is_close && !stray) {
      stray = token;
    }
    token->parent = open;
    token->position = position;
    position += kpar_token_is(token, ",");
    if (!kpar_token_in(token, " ( [ { ")) continue;
    if (depth == MAX_BRACKET_DEPTH) {
      stray = stray ? stray : token;
      continue;
    }
    token->match = run + count - 1;
    open = token;
    position = 0;
    depth++;
  }
  return stray ? stray : open;
}

kpar_token *kpar_tokens_copy(kpar_planner *planner, const kpar_token *first, int count) {
  kpar_token *run = KPAR_NEW_ARRAY(planner, kpar_token, count + 2) + 1;
  if (count) memcpy(run, first, (size_t)count * sizeof *run);
  pair_brackets(run, count);
  return run;
}

static kpar_directive *read_directive(lexer *in) {
  token_list list = {0};
  for (; *in->at && *in->at != '\n'; skip_blanks(in)) add_token(in->planner, &list, next_token(in, true));
  pair_brackets(list.tokens, list.count);
  kpar_directive *directive = KPAR_NEW(in->planner, kpar_directive);
  *directive = (kpar_directive){.tokens = list.tokens, .count = list.count};
  return directive;
}

void kpar_source_read(kpar_planner *planner, kpar_source *source) {
  lexer in = {planner, source, source->text, 1};
  token_list list = {.tokens = kpar_tokens_copy(planner, NULL, 0)};
  kpar_directive **last = &source->directives;
  source->end = source->text;
  for (bool starts_line = true; skip_blanks(&in), *in.at;) {
    bool is_newline = *in.at == '\n';
    if (is_newline) {
      in.at++;
      in.line++;
    } else if (starts_line && *in.at == '#') {
      KPAR_APPEND(last, read_directive(&in));
    } else {
      add_token(planner, &list, next_token(&in, false));
    }
    starts_line = is_newline;
  }
  source->tokens = list.tokens;
  source->count = list.count;
  const kpar_token *stray = pair_brackets(list.tokens, list.count);
  // A file may open one bracket in each branch of an #if.
  if (stray && !source->is_file)
    kpar_refuse_in(planner, source, stray->line,
                   "unbalanced '%c': each string closes the brackets that it opens, "
                   "at most %d deep",
                   stray->text[0], MAX_BRACKET_DEPTH);
}

kpar_edit *kpar_source_edit(kpar_planner *planner, kpar_source *source, const char *at, int length, const char *text) {
  kpar_edit *edit = KPAR_NEW(planner, kpar_edit);
  *edit = (kpar_edit){.next = source->edits, .at = at, .length = length, .text = text};
  source->edit_count++;
  return source->edits = edit;
}

void kpar_token_replace(kpar_planner *planner, kpar_source *source, kpar_token *token, const char *text) {
  if (!token->is_edited) kpar_source_edit(planner, source, token->text, token->length, text);
  token->is_edited = true;
}

void kpar_source_blame(const kpar_source *source, int line, kpar_error *error) {
  if (source->is_file)
    kpar_site_blame((kpar_site){source->site.file, line, true, NULL}, error);
  else
    kpar_site_blame_string(source->site, source->text, line, error);
}
