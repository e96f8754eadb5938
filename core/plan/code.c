// Resolves the names of a string or an expression, through the macros and functions that it reaches.
#include "core/plan/planner.h"

enum { MAX_EXPANSION_DEPTH = 200 };

typedef struct {
  kpar_planner *planner;
  kpar_code *code;
  kpar_context where;
  bool is_expression;
  kpar_source *source; // of the tokens, which in a macro is not the code's
  kpar_use result;     // how the macro being read is used
  int depth;
  bool in_loop, in_switch; // around the macro being read
  const kpar_token *loop_end, *switch_end, *subscript_end;
} walk;

static void resolve_run(walk *at, kpar_token *first, const kpar_token *end);

static bool is_within(const kpar_token *token, const kpar_token *end) { return end && token <= end; }

static void reach_to(const kpar_token **end, const kpar_token *token) {
  if (!is_within(token, *end)) *end = kpar_statement_end(token);
}

static void resolve_jump(walk *at, const kpar_token *token) {
  bool in_loop = at->in_loop || is_within(token, at->loop_end);
  if (kpar_token_in(token, " for while do ")) reach_to(&at->loop_end, token);
  if (kpar_token_is(token, "switch")) reach_to(&at->switch_end, token);
  if (at->where.at_file_scope) return;
  if (kpar_token_is(token, "break") && !in_loop && !at->in_switch && !is_within(token, at->switch_end))
    kpar_refuse_in(at->planner, at->source, token->line,
                   "'break' can leave only a loop of its own string; use kp.when or kp.repeat_while");
  if (kpar_token_is(token, "goto") && token[1].name) {
    struct kpar_label *label = KPAR_NEW(at->planner, struct kpar_label);
    *label = (struct kpar_label){token[1].name, at->code->labels};
    at->code->labels = label;
  }
  bool returns = kpar_token_is(token, "return"), continues = kpar_token_is(token, "continue") && !in_loop;
  if (returns && token[1].kind != KPAR_TOKEN_END && !kpar_token_is(token + 1, ";"))
    kpar_refuse_in(at->planner, at->source, token->line, "a string returns no value; store it, or use a reducer");
  if ((returns || continues) && !at->where.is_last)
    kpar_refuse_in(at->planner, at->source, token->line,
                   "'%s' ends the iteration, but statements follow this string; put those under kp.when instead",
                   token->name->text);
  at->code->returns |= returns;
  at->code->continues |= continues;
}

static void resolve_macro(walk *at, const kpar_token *token, kpar_definition *macro) {
  kpar_use result = kpar_token_use(token, macro->has_parameters, at->result);
  if (macro->has_parameters && !kpar_token_is(token + 1, "(")) result = KPAR_USE_ESCAPES;
  int visit = at->where.at_file_scope ? -at->code->source->id : at->code->source->id;
  if (macro->loops) reach_to(&at->loop_end, token);
  if (macro->visit == visit && result <= macro->result) {
    at->code->effects.traits |= macro->traits;
    return;
  }
  if (at->depth == MAX_EXPANSION_DEPTH)
    kpar_refuse_in(at->planner, at->source, token->line, "macros may nest at most %d deep", MAX_EXPANSION_DEPTH);
  macro->visit = visit;
  macro->result = result;
  walk inside = {at->planner,
                 at->code,
                 at->where,
                 at->is_expression,
                 macro->source,
                 result,
                 at->depth + 1,
                 .in_loop = at->in_loop || is_within(token, at->loop_end),
                 .in_switch = at->in_switch || is_within(token, at->switch_end)};
  kpar_tokens_count(at->planner, at->source, token->line, macro->end - macro->first);
  resolve_run(&inside, macro->first, macro->end);
  macro->traits = at->code->effects.traits;
}

static unsigned traits_of_function(const walk *at, kpar_definition *function) {
  if (at->depth == MAX_EXPANSION_DEPTH) return ~(unsigned)KPAR_TRAIT_RANK;
  if (function->visit) return function->traits;
  function->visit = 1;
  kpar_code code = {.source = function->source};
  walk inside = {at->planner, &code, {.at_file_scope = true}, .source = function->source, .depth = at->depth + 1};
  resolve_run(&inside, function->first, function->end);
  return function->traits = code.effects.traits;
}

static void number_assertion(const walk *at, kpar_token *open) {
  at->planner->plan->helpers_assert |= at->where.at_file_scope;
  if (!kpar_token_is(open, "(") || open->is_edited || open->match == open) return;
  const char *message = kpar_planner_format(at->planner, "assertion failed: %.*s",
                                            (int)(open->match->text - open->text - 1), open->text + 1);
  int id = kpar_assertion_add(at->planner, at->source, open->line, message);
  kpar_token_replace(at->planner, at->source, open, kpar_planner_format(at->planner, "(%d, ", id));
}

static void resolve_raw_scratch(const walk *at, kpar_token *token) {
  kpar_planner *planner = at->planner;
  kpar_plan *plan = planner->plan;
  const char *name = token->name->text;
  if (plan->policy != KPAR_POLICY_TEAM || at->where.at_file_scope)
    kpar_refuse_in(planner, at->source, token->line, "'%s' exists only in the strings of a kp.team launch", name);
  if (!plan->raw) {
    plan->raw = KPAR_NEW(planner, kpar_symbol);
    *plan->raw = (kpar_symbol){.kind = KPAR_SYMBOL_RAW, .node = &plan->nest->root, .is_written = true};
    kpar_assign_location(planner, plan->raw);
  }
  plan->uses_manager_slots |= strstr(name, "slot") != NULL;
  kpar_plan_access(planner, at->code, at->source, token, plan->raw, KPAR_USE_ESCAPES, at->where, false);
}

static void resolve_builtin(walk *at, kpar_token *token) {
  kpar_name *name = token->name;
  bool is_effect = (name->builtin.traits & KPAR_TRAIT_ORDERED) && name->builtin.kind == KPAR_BUILTIN_FUNCTION &&
                   !kpar_token_is(token, "atomic_load");
  if (at->is_expression && is_effect)
    kpar_refuse_in(at->planner, at->source, token->line,
                   "'%s' has a side effect, which a let, bound or condition may not; use kp.var and a string",
                   name->text);
  if (kpar_token_is(token, "final") && !at->where.at_file_scope)
    kpar_refuse_in(at->planner, at->source, token->line, "'final' exists only inside a scan");
  if (kpar_token_in(token, " league_rank league_size team_rank team_size vector_length "))
    kpar_refuse_in(at->planner, at->source, token->line, "'%s' exists only in the strings of a kp.team launch",
                   name->text);
  if (kpar_token_in(token, " team_scratch thread_scratch team_slot thread_slot ")) resolve_raw_scratch(at, token);
  if (kpar_token_is(token, "assert")) number_assertion(at, token + 1);
  if (at->planner->plan->check && kpar_token_is(token, "element")) kpar_allow_edge(at->planner, at->source, token);
  if (name->builtin.kind == KPAR_BUILTIN_CONTROL) resolve_jump(at, token);
  name->is_used = true;
  at->code->effects.traits |= name->builtin.traits;
}

static void resolve_symbol(walk *at, kpar_token *token, kpar_symbol *symbol) {
  kpar_use use = kpar_token_use(token, symbol->rank > 0, at->result);
  kpar_plan_access(at->planner, at->code, at->source, token, symbol, use, at->where, at->is_expression);
  if (symbol->rank == 0 || !kpar_token_in(token + 1, " ( [ ")) return;
  if (is_within(token, at->subscript_end))
    at->code->effects.traits |= KPAR_TRAIT_INDIRECT;
  else
    at->subscript_end = token[1].match;
}

// Returns whether the token is no more than C's own name. In `f64 x = x(i)` the second x is still the view.
static bool resolve_local(const walk *at, kpar_token *token) {
  kpar_name *name = token->name;
  bool is_member = kpar_token_in(token - 1, " . -> ");
  if (token->is_parameter) return true;
  if (!is_member && kpar_token_is(token + 1, "(")) return false;
  if (!is_member && !at->source->is_file && !at->source->is_internal && kpar_name_is_reserved(name->text))
    kpar_refuse_in(at->planner, at->source, token->line, "the name '%s' is reserved; choose another", name->text);
  name->is_local_anywhere |= !is_member && !at->where.at_file_scope;
  if (name->symbol) return true;
  struct kpar_local *local = KPAR_NEW(at->planner, struct kpar_local);
  *local = (struct kpar_local){at->source, token, at->planner->locals};
  at->planner->locals = local;
  return true;
}

static void resolve_name(walk *at, kpar_token *token) {
  kpar_name *name = token->name;
  if (token->is_local && resolve_local(at, token)) return;
  bool is_keyword = name->builtin.kind == KPAR_BUILTIN_CONTROL;
  kpar_symbol *symbol = is_keyword ? NULL : kpar_lookup(at->planner, name, at->where.at_file_scope);
  if (symbol) {
    resolve_symbol(at, token, symbol);
  } else if (name->definition) {
    for (kpar_definition *each = name->definition; each; each = each->next) {
      kpar_tokens_count(at->planner, at->source, token->line, each != name->definition);
      if (each->is_macro)
        resolve_macro(at, token, each);
      else
        at->code->effects.traits |= traits_of_function(at, each);
    }
  } else if (name->builtin.kind != KPAR_BUILTIN_NONE && !name->in_header) {
    resolve_builtin(at, token);
  } else if (kpar_token_is(token + 1, "(") && !at->source->is_internal) {
    at->code->effects.traits |= KPAR_TRAIT_ORDERED | KPAR_TRAIT_LIBRARY | KPAR_TRAIT_LOOPS | KPAR_TRAIT_FOREIGN;
  }
}

static void resolve_run(walk *at, kpar_token *first, const kpar_token *end) {
  for (kpar_token *token = first; token < end; token++) {
    if (token->name) resolve_name(at, token);
    if (at->is_expression && (kpar_token_in(token, KPAR_ASSIGNMENTS) || kpar_token_is(token, ";")))
      kpar_refuse_in(at->planner, at->source, token->line,
                     "a let, bound or condition is one expression without side effects, so it cannot hold '%.*s'",
                     token->length, token->text);
  }
}

static kpar_code *plan_text(walk at, const kpar_node *node, const char *text) {
  kpar_source *source = kpar_source_add(at.planner, text, node->site, false);
  source->is_internal = node->is_internal;
  if (at.is_expression && (source->count == 0 || source->directives))
    kpar_refuse(at.planner, node->site, "%s needs a C expression, not \"%s\"", node->what, text);
  at.source = source;
  at.code = KPAR_NEW(at.planner, kpar_code);
  at.code->source = source;
  kpar_plan_directives(at.planner, source);
  kpar_mark_locals(source->tokens);
  resolve_run(&at, source->tokens, source->tokens + source->count);
  if (at.planner->plan->check == KPAR_CHECK_ALL && !at.where.at_file_scope) kpar_mark_lines(at.planner, source);
  if (!at.planner->plan->check && !at.where.at_file_scope) kpar_mark_rows(at.planner, source);
  return at.code;
}

kpar_code *kpar_plan_code(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where) {
  return plan_text((walk){planner, .where = where}, node, text);
}

kpar_code *kpar_plan_expression(kpar_planner *planner, const kpar_node *node, const char *text, kpar_context where) {
  return plan_text((walk){planner, .where = where, .is_expression = true, .result = KPAR_USE_READ}, node, text);
}

void kpar_resolve_file_scope(kpar_planner *planner, kpar_source *source, kpar_token *first, const kpar_token *end) {
  kpar_code code = {.source = source};
  resolve_run(&(walk){planner, &code, {.at_file_scope = true}, .source = source}, first, end);
}

// A constant is a macro, so that #if and array sizes can use it. C's own names that are spelt alike step aside.
void kpar_protect_locals(kpar_planner *planner) {
  for (const struct kpar_local *local = planner->locals; local; local = local->next) {
    const kpar_name *name = local->token->name;
    bool is_macro =
        name->argument ? name->argument->kind == KPAR_SYMBOL_CONSTANT : kpar_may_be_prelude_macro(name->text);
    if (is_macro)
      kpar_token_replace(planner, local->source, local->token, kpar_planner_format(planner, "kp_own_%s", name->text));
  }
}
