// Marks the rows of register tiles: in a nest of C loops, an innermost one such as
//   for (int j = 0; j < 8; j++) sum[i * 8 + j] += a(i, k) * b(k, j);
// gcc unrolls so short a loop before it looks for vectors, and then takes three times as long. The mark promises that
// the iterations are independent, so what is not plainly so stays unmarked.
#include "core/plan/planner.h"

#include <stdlib.h>

enum { LONGEST_ROW = 16, MAX_UNROLLED = 64, MAX_DEPTH = 8, HEAD_TOKENS = 11 };

static const kpar_symbol *symbol_of(const kpar_token *token) {
  const kpar_name *name = token->name;
  if (!name || name->definition || (token->is_local && !kpar_token_is(token + 1, "("))) return NULL;
  return name->symbol ? name->symbol : name->argument;
}

// The N of `for (T v = 0; v < N; v++)`, or 0 if the loop has another form or N is no small constant.
static int count_trips(const kpar_token *loop) {
  const kpar_token *v = loop + 3, *bound = loop + 9;
  if (loop[1].match != loop + 2 + HEAD_TOKENS || !v->name || !v->is_local || !kpar_token_is(v + 1, "=") ||
      !kpar_token_is(v + 2, "0") || v[4].name != v->name || !kpar_token_is(v + 5, "<") ||
      !((v[8].name == v->name && kpar_token_is(v + 9, "++")) || (kpar_token_is(v + 8, "++") && v[9].name == v->name)))
    return 0;
  const kpar_symbol *constant = symbol_of(bound);
  int64_t trips = 0;
  if (strspn(bound->text, "0123456789") == (size_t)bound->length) trips = strtol(bound->text, NULL, 0);
  if (constant && constant->kind == KPAR_SYMBOL_CONSTANT && constant->type == KPAR_I64) trips = constant->value.i64;
  return trips > 0 && trips <= MAX_UNROLLED ? (int)trips : 0;
}

// The last token of an element of a private or of the string's own array, which nothing else can overlap; or NULL.
static const kpar_token *own_element_end(const kpar_token *array) {
  const kpar_symbol *symbol = symbol_of(array);
  int rank = symbol && symbol->kind == KPAR_SYMBOL_PRIVATE ? symbol->rank : 0;
  if (array->name && array->is_local && array->name->local_rank > 0) rank = array->name->local_rank;
  const kpar_token *end = array;
  for (; rank > 0 && kpar_token_is(end + 1, "["); rank--) end = end[1].match;
  return rank == 0 && end > array ? end : NULL;
}

// A name alone in parentheses could be a cast.
static bool ends_operand(const kpar_token *token) {
  if (kpar_token_is(token, ")")) return token->match != token - 2 || token[-3].name;
  return token->kind != KPAR_TOKEN_MARK || kpar_token_is(token, "]");
}

static bool is_plain_name(const kpar_token *token) {
  const kpar_symbol *symbol = symbol_of(token);
  if (symbol && (symbol->kind == KPAR_SYMBOL_VIEW || symbol->kind == KPAR_SYMBOL_SCRATCH))
    return kpar_token_is(token + 1, "(") || (kpar_token_is(token + 1, "[") && !kpar_token_is(token[1].match + 1, "["));
  const kpar_token *end = own_element_end(token);
  if (!end && !token->is_local && (!symbol || symbol->kind == KPAR_SYMBOL_TYPE)) return false;
  return !kpar_token_in((end ? end : token) + 1, " ( [ ");
}

// Whether the tokens are arithmetic that has no effect, follows no pointer and does not name `written`.
static bool is_plain(const kpar_token *first, const kpar_token *end, const kpar_name *written) {
  for (const kpar_token *token = first; token < end; token++) {
    if (token->name && (token->name == written || !is_plain_name(token))) return false;
    if (token->kind == KPAR_TOKEN_MARK && !kpar_token_in(token, " + - * / % ( ) [ ] , ")) return false;
    if (kpar_token_is(token, "*") && !ends_operand(token - 1)) return false;
    if (kpar_token_in(token, " [ ( ") && (kpar_token_is(token - 1, ")") || token[-1].kind == KPAR_TOKEN_LITERAL))
      return false;
  }
  return true;
}

// Whether the statement updates array[... + v], a different element in each iteration, from anything else.
static bool updates_row(const kpar_token *array, const kpar_token *last, const kpar_name *v) {
  if (kpar_token_is(array, "{") && array->match == last) array++, last--;
  const kpar_token *close = own_element_end(array);
  if (!close || close[-1].name != v || !kpar_token_in(close - 2, " [ + ") || !kpar_token_is(last, ";")) return false;
  if (kpar_token_is(close - 2, "+") && !ends_operand(close - 3)) return false;
  for (const kpar_token *token = array; token < close - 1; token++)
    if (token->name == v) return false;
  return kpar_token_in(close + 1, " += -= ") && is_plain(array + 1, close, array->name) &&
         is_plain(close + 2, last, array->name);
}

// Not after a _Pragma, nor after a macro that could be one.
static bool takes_mark(const kpar_token *loop) {
  const kpar_token *before = loop - 1;
  if (kpar_token_is(before, ")")) return kpar_token_is(before->match - 1, "for");
  return before->kind == KPAR_TOKEN_END || kpar_token_in(before, " ; { } ");
}

// `around` is how often the enclosing loops run these tokens. A nest that is unrolled whole is best left alone.
static void mark(kpar_planner *planner, kpar_source *source, kpar_token *token, const kpar_token *last, int depth,
                 int around) {
  for (; token <= last; token++) {
    if (kpar_token_is(token, "(")) token = token->match;
    if (!kpar_token_is(token, "for") || !kpar_token_is(token + 1, "(") || token[1].match >= last) continue;
    kpar_token *body = token[1].match + 1;
    const kpar_token *end = kpar_statement_end(body);
    int trips = count_trips(token), total = trips && around <= MAX_UNROLLED ? around * trips : MAX_UNROLLED + 1;
    if (end < body) continue;
    if (depth >= 2 && total > MAX_UNROLLED && trips && trips % 4 == 0 && trips <= LONGEST_ROW && takes_mark(token) &&
        updates_row(body, end, token[3].name))
      kpar_token_replace(planner, source, token, "kp_row for");
    else if (depth < MAX_DEPTH)
      mark(planner, source, body, end, depth + 1, total);
    token += end - token;
  }
}

void kpar_mark_rows(kpar_planner *planner, kpar_source *source) {
  if (!source->directives) mark(planner, source, source->tokens, source->tokens + source->count - 1, 0, 1);
}
