// What a checked launch needs to know of a string, and the marks that it adds. The checker's preludes have the macros.
#include "core/plan/planner.h"

static bool may_be_addressed(const kpar_source *source, const kpar_token *token) {
  if ((uintptr_t)token - (uintptr_t)source->tokens >= (size_t)source->count * sizeof *token) return true; // in a macro
  for (const kpar_token *open = token->parent; open; open = open->parent)
    if (kpar_token_is_macro(open - 1)) return true;
  while (kpar_token_is(token - 1, "(")) token--;
  return kpar_token_is(token - 1, "&");
}

static bool starts_statement(const kpar_token *token) {
  return token[-1].kind == KPAR_TOKEN_END || kpar_token_in(token - 1, " ; { } ) else ");
}

// As in `acc += x`, `h[k]++` and either half of `acc = acc + x`.
static bool adds_to_sum(const kpar_token *token, const kpar_symbol *partial) {
  if (partial->reduction->reducer->join != KPAR_JOIN_SUM) return false;
  if (kpar_token_is(token - 1, "=") && token[-2].name == token->name) token -= 2;
  const kpar_token *after = partial->rank && kpar_token_in(token + 1, " ( [ ") ? token[1].match + 1 : token + 1;
  if (!starts_statement(token)) return false;
  return kpar_token_in(after, " += -= ++ -- ") ||
         (kpar_token_is(after, "=") && after[1].name == token->name && kpar_token_in(after + 2, " + - "));
}

// Has what is assigned or added to an integer sum tested for a fraction.
static void check_term(kpar_planner *planner, kpar_source *source, kpar_token *token, const kpar_symbol *partial) {
  if (partial->reduction->reducer->join != KPAR_JOIN_SUM || !kpar_type_is_integer(partial->type)) return;
  kpar_token *sign = partial->rank && kpar_token_in(token + 1, " ( [ ") ? token[1].match + 1 : token + 1;
  if (!kpar_token_in(sign, " = += -= ") || sign->is_edited) return;
  const kpar_token *last = sign;
  for (int choices = 0; last[1].kind != KPAR_TOKEN_END && last[1].match > last; last = last[1].match) {
    choices += kpar_token_is(last + 1, "?") - kpar_token_is(last + 1, ":");
    if (choices < 0 || kpar_token_is(last + 1, ";") || (!choices && kpar_token_is(last + 1, ","))) break;
  }
  if (last == sign || (last[1].kind == KPAR_TOKEN_END && (last->is_parameter || kpar_token_is_macro(last)))) return;
  kpar_token_replace(planner, source, sign,
                     kpar_planner_format(planner, "%.*s ({ const kp_auto kp_term = +(", sign->length, sign->text));
  kpar_source_edit(planner, source, last->text + last->length, 0,
                   kpar_planner_format(planner, "); KP_WHOLE(%s); kp_term; })", token->name->text));
}

// A row's end may be the array's, so C lets &x(n) be formed. An atomic goes on to use it.
void kpar_allow_edge(kpar_planner *planner, kpar_source *source, kpar_token *array) {
  kpar_token *mark = array - 1, *open = array + 1;
  if (!kpar_token_is(mark, "&") || !kpar_token_in(open, " ( [ ") || open->match == open) return;
  bool follows_cast = kpar_token_is(mark - 1, ")") && kpar_token_is(mark - 2, "*");
  if (!follows_cast && !kpar_token_in(mark - 1, " ( , = ? : { - < > <= >= == != return ")) return;
  if (kpar_token_is(mark - 1, "(") && mark[-2].name && strncmp(mark[-2].name->text, "atomic_", 7) == 0) return;
  kpar_token_replace(planner, source, mark, "&KP_EDGE(");
  kpar_token_replace(planner, source, open->match, "))");
}

void kpar_note_mention(kpar_planner *planner, kpar_code *code, kpar_source *source, kpar_token *token,
                       kpar_symbol *symbol) {
  if (kpar_token_is(token, "team_rank")) code->effects.traits |= KPAR_TRAIT_NAMES_RANK;
  if (symbol->kind == KPAR_SYMBOL_PARTIAL && !adds_to_sum(token, symbol))
    code->effects.traits |= KPAR_TRAIT_GENERAL_UPDATE;
  if (symbol->kind == KPAR_SYMBOL_PARTIAL && planner->plan->check == KPAR_CHECK_ALL && !source->is_internal)
    check_term(planner, source, token, symbol);
  symbol->is_addressed |= may_be_addressed(source, token);
  if (symbol->rank > 0) kpar_allow_edge(planner, source, token);
}

// Whether statements stand in the bracket, and not members or values.
static bool is_block(const kpar_token *open) {
  if (!open) return true;
  if (!is_block(open->parent)) return false;
  if (!kpar_token_is(open, "{") || !starts_statement(open)) return kpar_token_is(open - 1, "do");
  const kpar_token *head = open[-1].match;
  return !kpar_token_is(open - 1, ")") || kpar_token_in(head - 1, " if for while ") || kpar_token_is_macro(head - 1);
}

static bool has_directive_between(const kpar_token *token) {
  return memchr(token->text, '#', (size_t)(token[1].text - token->text)) != NULL;
}

// An access through a pointer is blamed on the line where the last statement began.
void kpar_mark_lines(kpar_planner *planner, kpar_source *source) {
  int line = source->tokens->line;
  for (kpar_token *token = source->tokens; token + 1 < source->tokens + source->count; token++) {
    const kpar_token *next = token + 1;
    if (next->line == line || !kpar_token_in(token, " ; { } ") || !is_block(next->parent)) continue;
    if (kpar_token_is(token, "}") && !is_block(token->match)) continue;
    if (kpar_token_in(next, " else while } ; ") || kpar_token_is_macro(next) || has_directive_between(token)) continue;
    line = next->line;
    kpar_token_replace(planner, source, token, kpar_planner_format(planner, "%c KP_HERE(%d);", *token->text, line));
  }
}
