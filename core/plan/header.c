// The C at file scope: its definitions, and the files that it includes. Those are pasted into the generated source, so
// that the cache's key covers them, no compiler needs a search path, and their macros are known.
#include "core/plan/planner.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_PASTED_BYTES = 16 << 20, MAX_INCLUDE_DEPTH = 64, MAX_FILES = 1000, MAX_PARAMETERS = 256 };

static void read_source(kpar_planner *planner, kpar_source *source, int depth);

static void add_definition(kpar_name *name, kpar_definition *definition) {
  definition->next = name->definition;
  name->definition = definition;
  name->in_header = true;
}

static void read_parameters(kpar_planner *planner, kpar_definition *definition, const kpar_token *open) {
  definition->has_parameters = true;
  definition->parameter_count = kpar_argument_count(open);
  if (definition->parameter_count > MAX_PARAMETERS)
    kpar_refuse_in(planner, definition->source, open->line, "a function or a macro may have at most %d parameters",
                   MAX_PARAMETERS);
  definition->parameters = KPAR_NEW_ARRAY(planner, struct kpar_parameter, definition->parameter_count);
  for (int p = 0; p < definition->parameter_count; p++)
    definition->parameters[p].name = kpar_name_for(planner, "__VA_ARGS__");
  for (const kpar_token *token = open + 1; token < open->match; token = token->match + 1) {
    if (!token->name || token->position >= definition->parameter_count) continue;
    struct kpar_parameter *parameter = &definition->parameters[token->position];
    parameter->name = token->name;
    parameter->is_view |= token->name->builtin.kind == KPAR_BUILTIN_VIEW_TYPE;
    parameter->is_const |= kpar_token_is(token, "const") && !kpar_token_is(token - 1, "*");
  }
}

static void define_macro(kpar_planner *planner, kpar_source *source, const kpar_directive *directive) {
  const kpar_token *name = directive->tokens + 2, *body = name + 1;
  kpar_definition *macro = KPAR_NEW(planner, kpar_definition);
  const kpar_token *last = directive->tokens + directive->count - 1;
  *macro = (kpar_definition){.source = source, .is_macro = true, .text = directive->tokens->text};
  macro->length = (int)(last->text + last->length - macro->text);
  if (kpar_token_is(body, "(") && body->text == name->text + name->length) {
    read_parameters(planner, macro, body);
    body = body->match + 1;
  }
  int count = (int)(directive->tokens + directive->count - body);
  macro->first = kpar_tokens_copy(planner, body, count);
  macro->end = macro->first + count;
  kpar_mark_locals(macro->first);
  for (kpar_token *token = macro->first; token < macro->end; token++) {
    macro->loops |= kpar_token_in(token, " for while ");
    for (int p = 0; p < macro->parameter_count; p++)
      if (token->name == macro->parameters[p].name) token->is_local = token->is_parameter = true;
  }
  add_definition(name->name, macro);
}

static void define_function(kpar_planner *planner, kpar_source *source, kpar_token *name) {
  kpar_token *brace = name[1].match + 1;
  kpar_definition *function = KPAR_NEW(planner, kpar_definition);
  *function = (kpar_definition){.source = source, .first = brace + 1, .end = brace->match};
  read_parameters(planner, function, name + 1);
  add_definition(name->name, function);
}

static void find_definitions(kpar_planner *planner, kpar_source *source) {
  kpar_mark_locals(source->tokens);
  for (kpar_token *token = source->tokens; token->kind != KPAR_TOKEN_END; token++) {
    if (!token->name || kpar_name_is_reserved(token->name->text)) continue;
    bool is_enumerator = token->parent && kpar_token_in(token - 1, " { , ") &&
                         (kpar_token_is(token->parent - 1, "enum") ||
                          (token->parent[-1].name && kpar_token_is(token->parent - 2, "enum")));
    if (is_enumerator || (!token->parent && token->is_local)) token->name->in_header = true;
    if (!token->parent && kpar_token_is(token + 1, "(") && kpar_token_is(token[1].match + 1, "{"))
      define_function(planner, source, token);
  }
}

static bool find_file(const kpar_planner *planner, const kpar_source *from, const char *name, bool is_quoted,
                      char found[PATH_MAX]) {
  const kpar_nest *nest = planner->plan->nest;
  if ((is_quoted || *name == '/') && kpar_site_locate(&from->site, ".", name, found)) return true;
  for (const char *const *folder = nest->include; folder && *folder; folder++)
    if (kpar_site_locate(&(kpar_site){.file = ""}, *folder, name, found) ||
        kpar_site_locate(&nest->root.site, *folder, name, found))
      return true;
  return false;
}

static bool read_c(kpar_text *text, const char *path, kpar_error *error) {
  if (!kpar_text_read_file(text, path, MAX_PASTED_BYTES, error)) return false;
  kpar_text_unify_lines(text);
  return strlen(text->data) == text->length ||
         kpar_fail(error, "%s holds a zero byte, as UTF-16 does: save it as ASCII or UTF-8", path);
}

static const char *read_file(kpar_planner *planner, const kpar_source *from, int line, const char *path) {
  kpar_text text = {0};
  bool is_read = read_c(&text, path, planner->error);
  char *copy = is_read ? kpar_arena_alloc(&planner->plan->arena, text.length + 1) : NULL;
  if (copy) memcpy(copy, text.data, text.length);
  if (is_read && !copy) kpar_error_set(planner->error, "out of memory");
  kpar_text_free(&text);
  if (copy) return copy;
  kpar_source_blame(from, line, planner->error);
  kpar_planner_escape(planner);
}

static const char *skip_byte_order_mark(const char *text) { return text + (strncmp(text, "\xEF\xBB\xBF", 3) ? 0 : 3); }

static kpar_source *source_of_file(kpar_planner *planner, const kpar_source *from, int line, const char *path,
                                   int depth) {
  int files = 0;
  for (kpar_source *source = planner->plan->sources; source; source = source->next) {
    if (source->is_file && strcmp(source->site.file, path) == 0) return source;
    files += source->is_file;
  }
  if (depth == MAX_INCLUDE_DEPTH || files == MAX_FILES)
    kpar_refuse_in(planner, from, line, "a kernel may include %d files, %d deep", MAX_FILES, MAX_INCLUDE_DEPTH);
  const char *text = skip_byte_order_mark(read_file(planner, from, line, path));
  kpar_source *source =
      kpar_source_add(planner, text, (kpar_site){kpar_planner_format(planner, "%s", path), 1, true, NULL}, true);
  source->pasted = (int64_t)strlen(text);
  read_source(planner, source, depth + 1);
  return source;
}

static kpar_edit *replace_directive(kpar_planner *planner, kpar_source *source, const kpar_directive *directive) {
  const kpar_token *first = directive->tokens, *last = first + directive->count - 1;
  return kpar_source_edit(planner, source, first->text, (int)(last->text + last->length - first->text), "");
}

static void check_pasted(kpar_planner *planner, const kpar_source *source, int line) {
  if (planner->header_bytes + source->pasted > MAX_PASTED_BYTES)
    kpar_refuse_in(planner, source, line, "a header may hold at most %d bytes, with the files that it includes",
                   MAX_PASTED_BYTES);
}

static int conditions_opened(const kpar_directive *directive) {
  return kpar_token_in(directive->tokens + 1, " if ifdef ifndef ") - kpar_token_is(directive->tokens + 1, "endif");
}

// Whether all of a file lies in `#ifndef NAME`, `#define NAME` and `#endif`.
static bool has_guard(const kpar_source *source) {
  const kpar_directive *first = source->directives, *last = first ? first->next : NULL;
  if (!source->is_file || !last || !kpar_token_is(first->tokens + 1, "ifndef") ||
      !kpar_token_is(last->tokens + 1, "define") || first->tokens[2].name != last->tokens[2].name)
    return false;
  for (int open = 1; last->next && (open += conditions_opened(last)) > 0; last = last->next)
    if (open == 1 && kpar_token_in(last->tokens + 1, " else elif ")) return false;
  return !last->next && (!source->count || (source->tokens->text > first->tokens->text &&
                                            source->tokens[source->count - 1].text < last->tokens->text));
}

static void include(kpar_planner *planner, kpar_source *source, const kpar_directive *directive, int depth) {
  const kpar_token *spelling = directive->tokens + 2;
  int line = directive->tokens->line;
  bool is_quoted = directive->count > 2 && spelling->text[0] == '"';
  size_t length = is_quoted || kpar_token_is(spelling, "<") ? strcspn(spelling->text + 1, "\">\n") : 0;
  if (length == 0) kpar_refuse_in(planner, source, line, "#include needs a \"file\" or a <file>");
  char path[PATH_MAX];
  kpar_edit *edit = replace_directive(planner, source, directive);
  edit->line = line;
  edit->last_line = directive->tokens[directive->count - 1].line;
  const char *name = kpar_planner_format(planner, "%.*s", (int)length, spelling->text + 1);
  if (!find_file(planner, source, name, is_quoted, path)) {
    edit->is_system_include = true; // or missing, which only the compiler can tell: it may stand in a dead #if
    edit->text = name;
    return;
  }
  kpar_source *file = source_of_file(planner, source, line, path, depth);
  if (file->open || file->is_spent) return; // if it includes itself, it relies on its guard
  // Pasting it every time would double the text with each layer of files that share their includes.
  file->is_spent = planner->open_conditions == 0 && (file->once || has_guard(file));
  edit->paste = file;
  source->pasted += file->pasted;
  check_pasted(planner, source, line);
}

// `depth` is negative in a statement's string.
static void read_directives(kpar_planner *planner, kpar_source *source, int depth) {
  bool is_guarded = has_guard(source);
  planner->open_conditions -= is_guarded;
  for (const kpar_directive *directive = source->directives; directive; directive = directive->next) {
    planner->open_conditions += conditions_opened(directive);
    kpar_token *keyword = directive->tokens + 1;
    if (kpar_token_is(keyword, "define") && keyword[1].name) {
      define_macro(planner, source, directive);
    } else if (kpar_token_is(keyword, "include")) {
      if (depth < 0) kpar_refuse_in(planner, source, keyword->line, "#include belongs in the body's 'header'");
      include(planner, source, directive, depth);
    } else if (kpar_token_is(keyword, "pragma") && kpar_token_is(keyword + 1, "once")) {
      replace_directive(planner, source, directive);
      source->once = true;
    } else if (kpar_token_in(keyword, " if elif ifdef ifndef pragma ")) {
      kpar_resolve_file_scope(planner, source, keyword + 1, directive->tokens + directive->count);
    }
  }
  planner->open_conditions += is_guarded;
}

void kpar_plan_directives(kpar_planner *planner, kpar_source *source) { read_directives(planner, source, -1); }

static void read_source(kpar_planner *planner, kpar_source *source, int depth) {
  source->open = true;
  read_directives(planner, source, depth);
  find_definitions(planner, source);
  kpar_resolve_file_scope(planner, source, source->tokens, source->tokens + source->count);
  source->open = false;
}

void kpar_plan_header(kpar_planner *planner) {
  kpar_plan *plan = planner->plan;
  const char *const *texts = plan->nest->header;
  while (texts && texts[plan->header_count]) plan->header_count++;
  plan->header = KPAR_NEW_ARRAY(planner, kpar_source *, plan->header_count);
  for (int h = 0; texts && texts[h]; h++) {
    plan->header[h] = kpar_source_add(planner, texts[h], plan->nest->root.site, false);
    plan->header[h]->pasted = (int64_t)strlen(texts[h]);
    check_pasted(planner, plan->header[h], 1);
    read_source(planner, plan->header[h], 0);
    planner->header_bytes += plan->header[h]->pasted;
  }
}

bool kpar_plan_is_stale(const kpar_plan *plan) {
  bool is_stale = false;
  for (const kpar_source *source = plan->sources; source && plan->header_count && !is_stale; source = source->next) {
    if (!source->is_file) continue;
    kpar_text text = {0};
    kpar_error ignored;
    is_stale =
        !read_c(&text, source->site.file, &ignored) || strcmp(skip_byte_order_mark(text.data), source->text) != 0;
    kpar_text_free(&text);
  }
  return is_stale;
}
