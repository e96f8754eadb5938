// Tokens that generated code spells another way. Arrays, constants and built-ins are macros there.
#include "core/plan/planner.h"

void kpar_respell_token(const kpar_c_token *token, const char *text) {
  kpar_c_token *changed = (kpar_c_token *)token;
  changed->text = text;
  changed->length = (int)strlen(text);
}

static void use_parentheses(const kpar_c_token *array, const kpar_c_token *end) {
  const kpar_c_token *open = kpar_c_after_name(array);
  const kpar_c_token *close = open < end && open->mark == '[' ? kpar_c_partner(open) : end;
  if (close >= end) return;
  kpar_respell_token(open, "(");
  kpar_respell_token(close, ")");
}

// Its condition is quoted as the script has it, unless a macro made it.
static void number_assertion(kpar_planner *planner, const kpar_c_token *token, const kpar_c_token *end) {
  const kpar_c_token *open = token + 1, *close = open < end && open->mark == '(' ? kpar_c_partner(open) : end;
  if (close >= end || open->length > 1) return;
  const char *condition =
      token->is_from_macro || close->is_from_macro || token->source != close->source
          ? kpar_c_join(&planner->unit, open + 1, close)
          : kpar_planner_format(planner, "%.*s", (int)(close->text - open->text - 1), open->text + 1);
  int id = kpar_assertion_add(planner, kpar_source_of(token->source), token->line,
                              kpar_planner_format(planner, "assertion failed: %s", condition));
  kpar_respell_token(open, kpar_planner_format(planner, "(%d, ", id));
  planner->plan->helpers_assert |= planner->at_file_scope;
}

static void respell_run(kpar_planner *planner, const kpar_c_token *token, const kpar_c_token *end) {
  for (; token < end; token++) {
    if (!token->name || !token->entity) continue;
    const kpar_symbol *symbol = kpar_symbol_of(token->entity);
    if (symbol && symbol->name->path) kpar_respell_token(token, symbol->name->spelling);
    if (token->entity->kind == KPAR_C_ENTITY_ARRAY) use_parentheses(token, end);
    if (kpar_builtin_of(token->entity) && kpar_c_token_is(token, "assert")) number_assertion(planner, token, end);
  }
}

void kpar_respell(kpar_planner *planner, const kpar_c_text *text) {
  respell_run(planner, text->tokens.items, text->tokens.items + text->tokens.count);
  for (const kpar_c_reach *reach = text->reached; reach; reach = reach->next)
    respell_run(planner, reach->macro->body, reach->macro->body + reach->macro->count);
}

// A header may declare the standard types again, under their own names.
static bool must_step_aside(const kpar_plan *plan, const kpar_c_token *token) {
  const kpar_name *name = kpar_name_find(plan, token->name->text);
  if (name && (name->constant || kpar_name_leads_to_host(name) ||
               (name->argument && name->argument->kind == KPAR_SYMBOL_CONSTANT)))
    return true;
  bool is_type = token->entity && token->entity->kind == KPAR_C_ENTITY_TYPE;
  return kpar_may_be_prelude_macro(token->name->text) ||
         (plan->is_for_gpu && !is_type && strncmp(token->name->text, "kp_", 3) != 0 &&
          kpar_name_is_reserved(token->name->text));
}

void kpar_protect_own_names(kpar_planner *planner) {
  for (const kpar_source *source = planner->plan->sources; source; source = source->next) {
    const kpar_c_tokens *tokens = &source->parsed.tokens;
    for (int t = 0; t < tokens->count; t++)
      if (tokens->items[t].is_own && must_step_aside(planner->plan, &tokens->items[t]))
        kpar_respell_token(&tokens->items[t], kpar_planner_format(planner, "kp_own_%s", tokens->items[t].name->text));
  }
}
