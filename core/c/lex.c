// Cuts C text into tokens.
#include "core/c/unit.h"

#include <string.h>

typedef struct {
  kpar_c_unit *unit;
  const char *at;
  kpar_c_token next; // its position and spacing so far
} lexer;

kpar_c_keyword kpar_c_keyword_of(const char *name) {
  // Each keyword's spellings, with a space before and after each.
  static const char *const spellings[] = {
      "",
      " if ",
      " else ",
      " switch ",
      " case ",
      " default ",
      " for ",
      " while ",
      " do ",
      " goto ",
      " break ",
      " continue ",
      " return ",
      " sizeof ",
      " _Alignof __alignof__ __alignof alignof ",
      " _Generic ",
      " _Static_assert static_assert ",
      " asm __asm__ __asm ",
      " __extension__ ",
      " void ",
      " _Bool bool ",
      " char ",
      " short ",
      " int ",
      " long ",
      " float ",
      " double ",
      " signed __signed__ ",
      " unsigned ",
      " _Complex __complex__ _Atomic _Thread_local __thread __int128 _Float16 __float128 __shared__ ",
      " struct ",
      " union ",
      " enum ",
      " typeof __typeof__ __typeof ",
      " __auto_type ",
      " const __const ",
      " volatile __volatile__ ",
      " restrict __restrict__ __restrict ",
      " typedef ",
      " static ",
      " extern ",
      " auto register ",
      " inline __inline__ __inline _Noreturn __device__ __host__ __forceinline__ __constant__ ",
      " _Alignas alignas ",
      " __attribute__ __attribute "};
  _Static_assert(KPAR_COUNT(spellings) == KPAR_C_KEY_ATTRIBUTE + 1, "one for each keyword");
  char padded[20] = " ";
  size_t length = strlen(name);
  if (length < 2 || length + 3 > sizeof padded) return KPAR_C_NO_KEYWORD;
  *(char *)mempcpy(padded + 1, name, length) = ' ';
  for (int k = 1; k < KPAR_COUNT(spellings); k++)
    if (strstr(spellings[k], padded)) return (kpar_c_keyword)k;
  return KPAR_C_NO_KEYWORD;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Bytes past ASCII belong to names, as in the compilers.
static bool is_name_part(char c) {
  return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$' || (unsigned char)c > 127;
}

static size_t newline_length(const char *at) { return *at == '\r' ? 1 + (at[1] == '\n') : *at == '\n'; }

// Makes every line end in LF, and joins those that end in a backslash. Empty lines follow, so that the count holds.
static const char *join_lines(kpar_c_unit *unit, const char *text) {
  if (!strpbrk(text, "\\\r")) return text;
  char *joined = kpar_c_alloc(unit, strlen(text) + 1), *to = joined;
  for (size_t owed = 0; *text;) {
    const char *after = *text == '\\' ? text + 1 + strspn(text + 1, " \t") : text;
    size_t newline = newline_length(after);
    if (!newline) {
      *to++ = *text++;
      continue;
    }
    owed++;
    for (; after == text && owed > 0; owed--) *to++ = '\n';
    text = after + newline;
  }
  return joined;
}

static void skip_comment(lexer *in) {
  const char *end = strstr(in->at + 2, "*/");
  if (!end) kpar_c_refuse(in->unit, &in->next, "a comment is not closed");
  for (; in->at < end + 2; in->at++) in->next.line += *in->at == '\n';
}

static void skip_blanks(lexer *in) {
  for (;; in->next.has_space = true) {
    if (*in->at == '\n') {
      in->at++;
      in->next.line++;
      in->next.starts_line = true;
    } else if (*in->at && strchr(" \t\f\v", *in->at)) {
      in->at++;
    } else if (in->at[0] == '/' && in->at[1] == '*') {
      skip_comment(in);
    } else if (in->at[0] == '/' && in->at[1] == '/') {
      in->at += strcspn(in->at, "\n");
    } else {
      return;
    }
  }
}

static kpar_c_token_kind skip_quoted(lexer *in) {
  char quote = *in->at++;
  while (*in->at && *in->at != quote && *in->at != '\n') in->at += in->at[0] == '\\' && in->at[1] ? 2 : 1;
  if (*in->at != quote) return KPAR_C_TOKEN_STRAY;
  in->at++;
  return quote == '"' ? KPAR_C_TOKEN_STRING : KPAR_C_TOKEN_CHARACTER;
}

static void skip_number(lexer *in) {
  while (is_name_part(*in->at) || *in->at == '.' || (*in->at && strchr("+-", *in->at) && strchr("eEpP", in->at[-1])))
    in->at++;
}

static uint16_t read_mark(lexer *in) {
  // clang-format off
  static const struct { char text[5]; uint16_t mark; } marks[] = {
      {"<<=", KPAR_C_COMPOUND + KPAR_C_SHIFT_LEFT}, {">>=", KPAR_C_COMPOUND + KPAR_C_SHIFT_RIGHT},
      {"...", KPAR_C_ELLIPSIS}, {"->", KPAR_C_ARROW}, {"++", KPAR_C_PLUS_PLUS}, {"--", KPAR_C_MINUS_MINUS},
      {"<<", KPAR_C_SHIFT_LEFT}, {">>", KPAR_C_SHIFT_RIGHT}, {"<=", KPAR_C_LESS_EQUAL}, {">=", KPAR_C_GREATER_EQUAL},
      {"==", KPAR_C_EQUAL}, {"!=", KPAR_C_NOT_EQUAL}, {"&&", KPAR_C_AND}, {"||", KPAR_C_OR}, {"##", KPAR_C_PASTE},
      {"%:%:", KPAR_C_PASTE}, {"%:", '#'}, {"<:", '['}, {":>", ']'}, {"<%", '{'}, {"%>", '}'}};
  // clang-format on
  for (int m = 0; m < KPAR_COUNT(marks); m++) {
    if (*in->at != *marks[m].text || strncmp(in->at, marks[m].text, strlen(marks[m].text)) != 0) continue;
    in->at += strlen(marks[m].text);
    return marks[m].mark;
  }
  char first = *in->at++;
  bool assigns = *in->at == '=' && strchr("+-*/%&|^", first);
  in->at += assigns;
  return (uint16_t)((unsigned char)first + (assigns ? KPAR_C_COMPOUND : 0));
}

// The length of the L, u, U or u8 before a quotation, or -1 if none starts here.
static int quote_prefix(const char *at) {
  int length = *at == 'u' && at[1] == '8' ? 2 : *at == 'u' || *at == 'U' || *at == 'L';
  return at[length] == '"' || at[length] == '\'' ? length : -1;
}

static kpar_c_token read_token(lexer *in) {
  kpar_c_token token = in->next;
  token.text = in->at;
  if (is_digit(in->at[0]) || (in->at[0] == '.' && is_digit(in->at[1]))) {
    token.kind = KPAR_C_TOKEN_NUMBER;
    skip_number(in);
  } else if (quote_prefix(in->at) >= 0) {
    in->at += quote_prefix(in->at);
    token.kind = skip_quoted(in);
  } else if (is_name_part(*in->at)) {
    while (is_name_part(*in->at)) in->at++;
    token.kind = KPAR_C_TOKEN_NAME;
    token.name = kpar_c_name_of(in->unit, token.text, (size_t)(in->at - token.text));
  } else {
    token.kind = *in->at == '\\' ? KPAR_C_TOKEN_STRAY : KPAR_C_TOKEN_MARK;
    token.mark = read_mark(in);
  }
  token.length = (int)(in->at - token.text);
  in->next.starts_line = in->next.has_space = false;
  return token;
}

static kpar_c_tokens read_all(lexer *in) {
  static kpar_c_token ends[2];
  kpar_c_tokens list = {.items = ends + 1};
  while (skip_blanks(in), *in->at) {
    const kpar_c_token token = read_token(in);
    kpar_c_count_tokens(in->unit, &token, 1);
    kpar_c_add_token(in->unit, &list, &token);
  }
  return list;
}

void kpar_c_lex(kpar_c_unit *unit, kpar_c_source *source) {
  if (source->tokens.items) return;
  lexer in = {unit, join_lines(unit, source->text), {.source = source, .line = 1, .starts_line = true}};
  source->tokens = read_all(&in);
}

kpar_c_tokens kpar_c_lex_at(kpar_c_unit *unit, const char *text, const kpar_c_token *at) {
  return read_all(&(lexer){
      unit, text, {.source = at->source, .line = at->line, .has_space = at->has_space, .is_from_macro = true}});
}
