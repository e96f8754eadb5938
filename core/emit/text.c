// The script's own C in generated code, printed from its trees and marked so that a compiler's messages can be traced.
#include "core/emit/number.h"

#include <limits.h>
#include <stdlib.h>

static void mark_file(kpar_emitter *out, const kpar_source *source, int line) {
  char absolute[PATH_MAX];
  kpar_site site = source->site;
  if (source->is_file)
    site.line = line;
  else if (!source->is_internal)
    kpar_site_find(&site, source->c.text, line);
  kpar_text_printf(out->text, "#line %d \"", (int)kpar_max(site.line, 1));
  for (const char *c = site.on_disk && realpath(site.file, absolute) ? absolute : site.file; *c; c++)
    kpar_text_printf(out->text, *c > ')' && *c < 0x7f && !strchr("?\\", *c) ? "%c" : "\\%03o", (unsigned char)*c);
  kpar_text_puts(out->text, "\"\n");
}

static void mark(kpar_c_printer *c, const kpar_c_source *source, int line) {
  kpar_emitter *out = ((kpar_printer *)c)->out;
  if (out->plan->names_files)
    mark_file(out, kpar_source_of(source), line);
  else
    kpar_emit_line(out, "#line %d \"string %d\"", line, kpar_source_of(source)->id);
}

// The preludes stand in for the standard headers, which NVRTC lacks and which cost compile time.
static void print_include(kpar_printer *printer, const kpar_c_token *token) {
  kpar_emitter *out = printer->out;
  const kpar_c_token *name = &token->directive->tokens[1];
  if (token->directive->kind == KPAR_C_STANDARD_INCLUDE && (out->dialect->is_gpu || !out->plan->has_opaque)) return;
  kpar_c_end_line(&printer->c);
  kpar_emit_macros(out, false);
  mark(&printer->c, token->source, token->line);
  kpar_emit_line(out, "#include %.*s", name->length, name->text);
  kpar_emit_macros(out, true);
  printer->c.source = NULL;
}

// Compilers take a function with a name of the C library for the library's, so the header's get a prefix. Opaque text
// may reach one unseen, by pasting or from a system's header, so beside it only those that hide a built-in do.
static bool is_renamed(const kpar_plan *plan, const kpar_c_entity *function) {
  kpar_builtin builtin;
  return function && function->kind == KPAR_C_ENTITY_FUNCTION && function->definition && !function->is_uncertain &&
         (!plan->has_opaque || kpar_builtin_find(function->name->text, &builtin));
}

static bool print_token(kpar_c_printer *c, const kpar_c_token *token) {
  kpar_printer *printer = (kpar_printer *)c;
  const kpar_dialect *dialect = printer->out->dialect;
  if (dialect->print_token && dialect->print_token(printer, token)) return true;
  if (token->kind == KPAR_C_TOKEN_DIRECTIVE) {
    bool includes = token->directive->kind == KPAR_C_INCLUDE || token->directive->kind == KPAR_C_STANDARD_INCLUDE;
    if (includes) print_include(printer, token);
    return includes;
  }
  if (token->name && is_renamed(printer->out->plan, token->entity)) {
    kpar_c_put(c, KPAR_HELPER_PREFIX "%s", token->name->text);
    return true;
  }
  const kpar_symbol *symbol = token->name ? kpar_symbol_of(token->entity) : NULL;
  if (symbol && kpar_private_stays_in_memory(printer->out, symbol)) {
    kpar_c_put(c, "kp_data_%s[team_rank]", symbol->tag);
    return true;
  }
  // A private is a pointer in generated code, and an array to sizeof.
  if (!symbol || symbol->kind != KPAR_SYMBOL_PRIVATE || !symbol->rank || token[1].mark == '(' || token[1].mark == '[')
    return false;
  kpar_c_put(c, "(*(%s(*)[%d])%s)", kpar_type_in_c(symbol->type), (int)symbol->fixed[0], symbol->name->text);
  return true;
}

bool kpar_must_be_constant(const kpar_printer *printer) {
  for (const kpar_ancestor *at = printer->ancestors; at && at->outer; at = at->outer) {
    const kpar_c_node *node = at->node, *parent = at->outer->node;
    if (parent->kind == KPAR_C_ADDRESS || parent->kind == KPAR_C_BLOCK || parent->kind == KPAR_C_SIZEOF) return false;
    if (parent->kind == KPAR_C_BOUND) return node->is_constant;
    if (parent->kind == KPAR_C_TAGGED || parent->kind == KPAR_C_DESIGNATOR || parent->kind == KPAR_C_STATIC_ASSERT ||
        (parent->kind == KPAR_C_LABEL && node == parent->condition))
      return true;
    if (parent->kind == KPAR_C_DECLARATOR && parent->entity) return parent->entity->is_static;
  }
  return false;
}

static bool is_computed(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_CALL || (node->kind == KPAR_C_NAME && node->entity->kind == KPAR_C_ENTITY_VARIABLE);
}

// Where C wants a constant it takes neither a call nor another constant's name, so their values stand in.
static bool print_folded(kpar_printer *printer, const kpar_c_node *node) {
  bool is_copy = node->kind == KPAR_C_NAME && node->initial && node->type->kind == KPAR_C_RECORD;
  if ((!node->is_constant && !is_copy) || !kpar_must_be_constant(printer) || !kpar_c_any(node, is_computed, NULL))
    return false;
  if (is_copy && !node->target) return false;
  kpar_c_place(&printer->c, node->first);
  if (is_copy)
    kpar_c_print(&printer->c, node->entity->definition->right);
  else
    kpar_c_put_value(&printer->c, node->type, node->value);
  return true;
}

void kpar_print_within(kpar_printer *printer, const char *before, const kpar_c_node *node, const char *after) {
  kpar_c_place(&printer->c, node->first);
  kpar_c_put(&printer->c, "%s", before);
  printer->c.brackets++;
  kpar_c_print_plain(&printer->c, node);
  printer->c.brackets--;
  kpar_c_put(&printer->c, "%s", after);
}

static bool print_common(kpar_printer *printer, const kpar_c_node *node) {
  kpar_c_printer *c = &printer->c;
  if (node->kind == KPAR_C_GENERIC && node->left) {
    kpar_c_place(c, node->first);
    kpar_c_put(c, "(");
    kpar_c_print(c, node->left);
    kpar_c_put(c, ")");
  } else if (kpar_is_wide_read(node)) {
    kpar_print_within(printer, "kp_read_wide(", node, ")");
  } else if (node->kind == KPAR_C_COMPOUND_LITERAL) {
    kpar_print_within(printer, "(", node, ")"); // its commas must not part a macro's arguments
  } else if (node->kind == KPAR_C_FOR && kpar_source_of(node->first->source)->is_internal) {
    kpar_print_within(printer, "kp_unroll ", node, "");
  } else {
    return false;
  }
  return true;
}

static bool print_node(kpar_c_printer *c, const kpar_c_node *node) {
  kpar_printer *printer = (kpar_printer *)c;
  const kpar_dialect *dialect = printer->out->dialect;
  const kpar_ancestor here = {node, printer->ancestors};
  printer->ancestors = &here;
  int open = kpar_open_conversion(printer, node);
  if (!kpar_print_number(printer, node) && !print_folded(printer, node) &&
      !(dialect->print_node && dialect->print_node(printer, node)) && !print_common(printer, node))
    kpar_c_print_plain(c, node);
  kpar_close_conversion(printer, open);
  printer->ancestors = here.outer;
  return true;
}

kpar_printer kpar_printer_open(kpar_emitter *out) {
  return (kpar_printer){{out->text, print_node, print_token, mark, .indent = out->indent}, .out = out};
}

void kpar_printer_close(kpar_printer *printer) {
  kpar_c_end_line(&printer->c);
  if (printer->out->plan->names_files) kpar_emit_line(printer->out, "#line 1 \"<generated>\"");
}

void kpar_emit_source(kpar_emitter *out, const char *before, const kpar_source *source, const char *after) {
  kpar_printer printer = kpar_printer_open(out);
  const kpar_c_node *root = source->parsed.root;
  if (root->kind == KPAR_C_NUMBER) { // it needs no mark
    printer.c.source = root->first->source;
    printer.c.line = root->first->line;
  }
  if (*before) {
    kpar_c_place(&printer.c, root->first);
    kpar_c_put(&printer.c, "%s", before);
    printer.c.brackets++;
  }
  kpar_c_print(&printer.c, root);
  kpar_c_put(&printer.c, "%s", after);
  kpar_printer_close(&printer);
}

const char *kpar_format_value(kpar_emitter *out, const kpar_c_type *type, kpar_c_value value) {
  kpar_text text = {0};
  kpar_c_put_value(&(kpar_c_printer){.text = &text}, type, value);
  out->text->failed |= text.failed;
  const char *copy = kpar_format(out, "%s", kpar_text_string(&text));
  kpar_text_free(&text);
  return copy;
}
