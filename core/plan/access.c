// The rules for naming each kind of symbol, and the effects that doing so has.
#include "core/plan/planner.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  kpar_planner *planner;
  kpar_source *source;
  kpar_token *token;
  kpar_symbol *symbol;
  kpar_context where;
} mention;

// The message follows the symbol's name.
KPAR_PRINTF(2, 3) _Noreturn static void refuse(const mention *at, const char *format, ...) {
  char rest[512];
  va_list values;
  va_start(values, format);
  vsnprintf(rest, sizeof rest, format, values);
  va_end(values);
  kpar_refuse_in(at->planner, at->source, at->token->line, "'%s' %s", at->token->name->text, rest);
}

static void check_dimension(const mention *at) {
  const kpar_token *token = at->token, *dimension = token + 2;
  if (!kpar_token_is(token - 1, "(") || !kpar_token_in(token - 2, " extent stride ") || !kpar_token_is(token + 1, ","))
    return;
  if (dimension->kind == KPAR_TOKEN_LITERAL && kpar_token_is(dimension + 1, ")") &&
      strtol(dimension->text, NULL, 0) >= at->symbol->rank)
    refuse(at, "has rank %d, so it has no dimension %.*s", at->symbol->rank, dimension->length, dimension->text);
}

// Such an array is a pointer or a struct in the generated code.
static void check_sizeof(const mention *at) {
  const kpar_symbol *array = at->symbol;
  bool is_enclosed = kpar_token_is(at->token - 1, "(") && kpar_token_is(at->token + 1, ")");
  if (!kpar_token_is(at->token - 1 - is_enclosed, "sizeof")) return;
  if (array->kind != KPAR_SYMBOL_PRIVATE) refuse(at, "is no C array: multiply its length by the sizeof of an element");
  kpar_token_replace(at->planner, at->source, at->token,
                     kpar_planner_format(at->planner, "%s%s[kp_length_%s]%s", is_enclosed ? "" : "(",
                                         kpar_type_name(array->type), array->tag, is_enclosed ? "" : ")"));
}

// Then only the compiler can count the indices.
static bool may_hide_commas(const kpar_token *open) {
  for (const kpar_token *token = open + 1; token < open->match; token = token->match + 1)
    if (kpar_token_is(token, "__VA_ARGS__")) return true;
  return false;
}

static void check_subscripts(const mention *at) {
  kpar_token *open = at->token + 1;
  kpar_symbol *symbol = at->symbol;
  bool is_view = symbol->kind == KPAR_SYMBOL_VIEW || symbol->kind == KPAR_SYMBOL_SCRATCH;
  if (!kpar_token_in(open, " ( [ ")) {
    symbol->is_bare = true;
    check_dimension(at);
    check_sizeof(at);
    return;
  }
  int count = kpar_argument_count(open);
  if (kpar_token_is(open, "[") && symbol->rank > 1)
    refuse(at, "has rank %d: write its indices as %s(i, j), in parentheses", symbol->rank, symbol->name->text);
  if (count > symbol->rank || (count < symbol->rank && !may_hide_commas(open)))
    refuse(at, "has rank %d, but is given %d %s", symbol->rank, count, count == 1 ? "index" : "indices");
  if ((!is_view && !at->planner->plan->check) || !kpar_token_is(open, "[")) return;
  kpar_token_replace(at->planner, at->source, open, "(");
  kpar_token_replace(at->planner, at->source, open->match, ")");
}

static bool belongs_to_thread(const mention *at) {
  return kpar_symbol_is_per_thread(at->symbol) ||
         kpar_token_in(at->token, at->symbol->kind == KPAR_SYMBOL_RAW ? " thread_scratch thread_slot " : " team_rank ");
}

static void check_thread_is_known(const mention *at) {
  if (at->where.sees_thread) return;
  if (at->where.level == KPAR_AT_ITEM)
    refuse(at, "belongs to one work item: every local axis in use must be bound here");
  refuse(at, "belongs to one thread: use it inside kp.per_thread or kp.team_thread_range");
}

// Returns the use that remains possible.
static kpar_use check_write(const mention *at, kpar_use use, bool is_expression) {
  const kpar_symbol *symbol = at->symbol;
  bool is_deeper = at->where.depth > symbol->depth;
  switch (symbol->kind) {
  case KPAR_SYMBOL_VIEW:
    if (!symbol->readonly) return use;
    // An element's address is a pointer to const, and the compiler sees to the rest.
    if (use == KPAR_USE_ESCAPES && kpar_token_in(at->token + 1, " ( [ ")) return KPAR_USE_READ;
    refuse(at, "is read-only, and this %s it", use == KPAR_USE_WRITE ? "writes" : "may write");
  case KPAR_SYMBOL_VARIABLE:
    if (is_deeper)
      refuse(at, "is read-only inside a deeper parallel loop; to collect a result, give that loop a reducer");
    break;
  case KPAR_SYMBOL_PARTIAL:
    if (is_deeper && symbol->reduction->scans)
      refuse(at, "is a scan's variable, read-only inside a deeper parallel loop");
    break;
  case KPAR_SYMBOL_PRIVATE:
    if (use == KPAR_USE_ESCAPES && symbol->rank > 0 && (is_expression || at->where.level == KPAR_AT_VECTOR))
      return KPAR_USE_READ;
    if (at->where.level == KPAR_AT_VECTOR) refuse(at, "is a private, read-only inside a vector loop; use a reducer");
    break;
  default: return use;
  }
  if (is_expression) refuse(at, "is a variable, whose address a let, bound or condition may not take");
  return use;
}

static void bind_partial(const mention *at, kpar_code *code, bool is_expression) {
  kpar_symbol *symbol = at->symbol;
  if (is_expression)
    refuse(at, "holds a partial result inside its loop, so a let, bound or condition may not name it; "
               "the total is there after the loop");
  if (symbol->visit == code->source->id) return;
  symbol->visit = code->source->id;
  struct kpar_binding *binding = KPAR_NEW(at->planner, struct kpar_binding);
  *binding = (struct kpar_binding){symbol, code->partials};
  code->partials = binding;
}

void kpar_plan_access(kpar_planner *planner, kpar_code *code, kpar_source *source, kpar_token *token,
                      kpar_symbol *symbol, kpar_use use, kpar_context where, bool is_expression) {
  const mention at = {planner, source, token, symbol, where};
  if (belongs_to_thread(&at)) {
    check_thread_is_known(&at);
    code->effects.traits |= KPAR_TRAIT_RANK;
  }
  if (planner->plan->check) kpar_note_mention(planner, code, source, token, symbol);
  if (symbol->rank > 0) check_subscripts(&at);
  if (symbol->kind == KPAR_SYMBOL_PARTIAL) bind_partial(&at, code, is_expression);
  if (symbol->aliases) {
    kpar_locations_join(&code->effects.reads, symbol->aliases);
    kpar_locations_join(&code->effects.writes, symbol->aliases);
  }
  if (use >= KPAR_USE_ESCAPES) use = check_write(&at, use, is_expression);
  if (symbol->kind == KPAR_SYMBOL_PARTIAL && !symbol->reduction->scans) use = KPAR_USE_WRITE;
  if (symbol->kind == KPAR_SYMBOL_VIEW && use > KPAR_USE_SHAPE)
    kpar_note_access_pattern(planner->plan, code, source, token, symbol, use);
  symbol->is_accessed |= use > KPAR_USE_SHAPE;
  symbol->is_written |= use > KPAR_USE_READ;
  if (symbol->location < 0) return;
  // A thread's own storage must be brought into scope even for its shape.
  if (use > KPAR_USE_SHAPE || kpar_symbol_is_per_thread(symbol))
    kpar_locations_add(&code->effects.reads, symbol->location);
  if (use > KPAR_USE_READ) kpar_locations_add(&code->effects.writes, symbol->location);
}
