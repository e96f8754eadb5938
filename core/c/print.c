#include "core/c/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_BLANK_LINES = 3, MAX_INDENT = 40 };

static char last_byte(const kpar_c_printer *out) {
  return out->text->length ? out->text->data[out->text->length - 1] : '\n';
}

static void add_newline(kpar_c_printer *out) {
  kpar_text_puts(out->text, "\n");
  out->line++;
}

void kpar_c_end_line(kpar_c_printer *out) {
  if (last_byte(out) != '\n') add_newline(out);
}

static void start_line(kpar_c_printer *out, int more) {
  int depth = out->indent + more;
  if (last_byte(out) == '\n') kpar_text_printf(out->text, "%*s", 2 * (depth < MAX_INDENT ? depth : MAX_INDENT), "");
}

// Within brackets there may be a macro's arguments, where no directive can stand.
static void go_to_line(kpar_c_printer *out, const kpar_c_token *token) {
  bool is_near =
      token->source == out->source && token->line - out->line <= (out->brackets ? INT32_MAX : MAX_BLANK_LINES);
  bool is_behind = token->line < out->line && !token->is_from_macro;
  if ((!is_near || is_behind) && !out->brackets) {
    kpar_c_end_line(out);
    out->mark(out, token->source, token->line);
    out->source = token->source;
    out->line = token->line;
  }
  while (token->source == out->source && out->line < token->line) add_newline(out);
}

static bool is_name_part(char c) {
  return (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$' ||
         (unsigned char)c > 127;
}

static bool would_merge(char a, char b) {
  static const char marks[] = "+-<>&|=*/.#%^!:";
  if (is_name_part(a)) return is_name_part(b) || b == '"' || b == '\'';
  return a && b && strchr(marks, a) && (strchr(marks, b) || (a == '.' && b >= '0' && b <= '9'));
}

void kpar_c_place(kpar_c_printer *out, const kpar_c_token *token) {
  if (out->is_placed) return;
  go_to_line(out, token);
  bool follows_space = strchr("\n (", last_byte(out));
  start_line(out, token->mark == '}' ? -1 : out->brackets > 0);
  if (token->has_space && !follows_space) kpar_text_puts(out->text, " ");
  out->is_placed = true;
}

static void add(kpar_c_printer *out, const char *text, size_t length, bool may_merge) {
  if (!out->is_placed) start_line(out, 0);
  if (may_merge && length && would_merge(last_byte(out), *text)) kpar_text_puts(out->text, " ");
  kpar_text_add(out->text, text, length);
  out->previous = NULL;
}

void kpar_c_put(kpar_c_printer *out, const char *format, ...) {
  kpar_text text = {0};
  va_list values;
  va_start(values, format);
  kpar_text_vprintf(&text, format, values);
  va_end(values);
  out->text->failed |= text.failed;
  add(out, text.data, text.length, true);
  // After an opening bracket the token that was placed is still to come.
  out->is_placed &= !text.length || strchr("( ", text.data[text.length - 1]);
  kpar_text_free(&text);
}

static void print_directive(kpar_c_printer *out, const kpar_c_token *token) {
  const kpar_c_directive *directive = token->directive;
  if (directive->macro && directive->macro->is_recursive) return;
  int brackets = out->brackets;
  bool is_placed = directive->kind != KPAR_C_DEFINITION;
  kpar_c_end_line(out);
  if (is_placed) go_to_line(out, token);
  kpar_text_puts(out->text, "#");
  for (const kpar_c_token *word = directive->tokens; word < directive->tokens + directive->count; word++) {
    if (word->has_space && word > directive->tokens) kpar_text_puts(out->text, " ");
    out->is_placed = true;
    kpar_c_print_token(out, word);
  }
  add_newline(out);
  out->brackets = brackets;
  // The compiler may have skipped a mark.
  if (directive->kind != KPAR_C_PRAGMA) out->source = NULL;
}

void kpar_c_print_token(kpar_c_printer *out, const kpar_c_token *token) {
  if (token->is_absorbed) return;
  if (token->kind == KPAR_C_TOKEN_DIRECTIVE) {
    int indent = out->indent;
    if (!out->token(out, token)) print_directive(out, token);
    out->indent = indent;
    return;
  }
  bool was_adjacent = out->previous && out->previous->text + out->previous->length == token->text;
  bool follows_number = out->previous && out->previous->kind == KPAR_C_TOKEN_NUMBER && !was_adjacent;
  kpar_c_place(out, token);
  if (follows_number && strchr("+-.", *token->text) && last_byte(out) != ' ') kpar_text_puts(out->text, " ");
  if (!out->token(out, token)) {
    add(out, token->text, (size_t)token->length, !was_adjacent);
    out->previous = token;
  }
  out->is_placed = false;
  int *open = token->mark == '{' || token->mark == '}' ? &out->indent : &out->brackets;
  *open += kpar_c_opens(token) - (kpar_c_closes(token) && *open > 0);
}

void kpar_c_print_part(kpar_c_printer *out, const kpar_c_node *node, const kpar_c_token *from,
                       const kpar_c_token *end) {
  const kpar_c_node *child = node->children;
  while (child && child->first < from) child = child->next;
  while (from < end) {
    if (!child || child->first != from) {
      kpar_c_print_token(out, from++);
      continue;
    }
    kpar_c_print(out, child);
    from = child->last + 1;
    child = child->next;
  }
}

void kpar_c_print_plain(kpar_c_printer *out, const kpar_c_node *node) {
  kpar_c_print_part(out, node, node->first, node->last + 1);
}

void kpar_c_print(kpar_c_printer *out, const kpar_c_node *node) {
  if (!out->node(out, node)) kpar_c_print_plain(out, node);
}

const char *kpar_c_basic_name(const kpar_c_type *type) {
  static const char *const names[] = {"",    "void", "bool",   "char",    "i8",     "u8",        "i16",
                                      "u16", "i32",  "u32",    "i64",     "u64",    "long long", "unsigned long long",
                                      "f32", "f64",  "kp_c64", "kp_c128", "kp_f16", "kp_bf16"};
  return names[type->kind];
}

static void put_real(kpar_c_printer *out, const kpar_c_type *type, double real) {
  if (!isfinite(real)) {
    kpar_c_put(out, "(%s(%s)%s)", signbit(real) ? "-" : "", kpar_c_basic_name(type),
               isnan(real) ? "KP_NAN" : "KP_INFINITY");
    return;
  }
  char digits[40];
  snprintf(digits, sizeof digits, "%#.*g", type->kind == KPAR_C_FLOAT ? 9 : 17, real);
  const char *point = digits + strspn(digits, "-0123456789"); // it is the host's locale's
  kpar_c_put(out, "%s%.*s.%s%s%s", signbit(real) ? "(" : "", (int)(point - digits), digits,
             point + strcspn(point, "0123456789e"), type->kind == KPAR_C_FLOAT ? "f" : "", signbit(real) ? ")" : "");
}

// Integers have no cast, so that #if can use them, and so one narrower than int reads back promoted.
void kpar_c_put_value(kpar_c_printer *out, const kpar_c_type *type, kpar_c_value value) {
  static const char *const suffixes[] = {"", "U", "L", "UL", "LL", "ULL"};
  if (kpar_c_is_float(type)) {
    put_real(out, type, value.real);
    return;
  }
  const char *suffix = suffixes[kpar_c_promoted(type)->kind - KPAR_C_INT];
  if (value.integer >= 0 || !kpar_c_is_signed(type))
    kpar_c_put(out, "%" PRIu64 "%s", (uint64_t)value.integer, suffix);
  else if (value.integer > INT32_MIN)
    kpar_c_put(out, "(%" PRId64 "%s)", value.integer, suffix);
  else
    kpar_c_put(out, "(%" PRId64 "%s - 1)", value.integer + 1, suffix);
}
