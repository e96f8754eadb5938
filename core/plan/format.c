// The formats of printf. One that cannot print its values is refused, and one for integers is fitted to their width:
// a GPU packs the values by their sizes, and knows no %z.
#include "core/plan/planner.h"

typedef struct {
  kpar_planner *planner;
  const kpar_c_node *value; // the next to be printed, or NULL
  const char *from, *to;    // the conversion that is being read, from its % to its letter
  char *end;                // of the fitted format
} fitting;

static void surround(kpar_planner *planner, const kpar_c_token *token, const char *before, const char *after) {
  kpar_respell_token(token, kpar_planner_format(planner, "%s%.*s%s", before, token->length, token->text, after));
}

// A value stands between commas or parentheses, which take the cast.
static void cast(const fitting *in, const kpar_c_node *value, const char *type) {
  surround(in->planner, value->first - 1, "", kpar_planner_format(in->planner, " (%s)(", type));
  surround(in->planner, value->last + 1, ")", "");
}

_Noreturn static void refuse(const fitting *in, const kpar_c_node *value, const char *wanted) {
  const kpar_c_type *type = value->type;
  const char *is = kpar_c_is_float(type) ? "a float" : kpar_c_is_integer(type) ? "an integer" : "no number";
  const char *remedy = kpar_c_is_float(type)     ? "print it with %g, or cast it"
                       : kpar_c_is_integer(type) ? "print it with %d, or cast it"
                                                 : "print its elements one by one";
  kpar_c_refuse(&in->planner->unit, value->first, "printf's %.*s takes %s, but '%.100s' is %s; %s",
                (int)(in->to + 1 - in->from), in->from, wanted,
                kpar_c_join(&in->planner->unit, value->first, value->last + 1), is, remedy);
}

static const kpar_c_node *take_value(fitting *in, const kpar_c_node *call) {
  const kpar_c_node *value = in->value;
  if (!value)
    kpar_c_refuse(&in->planner->unit, call->first, "printf has no value for its %.*s; pass one, or write %%%% for a %%",
                  (int)(in->to + 1 - in->from), in->from);
  in->value = value->next;
  return value;
}

static void check(const fitting *in, const kpar_c_node *value, bool suits, const char *wanted) {
  if (!suits && value->type->kind != KPAR_C_UNKNOWN) refuse(in, value, wanted);
}

static void put(fitting *in, const char *from, const char *to) {
  memcpy(in->end, from, (size_t)(to - from));
  in->end += to - from;
}

static void fit_int(const fitting *in, const kpar_c_node *value) {
  check(in, value, kpar_c_is_integer(value->type), "an integer");
  if (kpar_c_is_integer(value->type)) cast(in, value, "int");
}

// A negative int keeps its 32 bits under %x, as in C.
static void fit_integer(fitting *in, const kpar_c_node *value, const char *length) {
  const kpar_c_type *type = value->type;
  check(in, value, kpar_c_is_integer(type) || kpar_c_points(type), "an integer");
  bool is_signed = *in->to == 'd' || *in->to == 'i', is_wide = kpar_c_size_of(type) == 8;
  if (!kpar_c_is_integer(type) || *length == 'h' || (!is_signed && !is_wide && length == in->to)) {
    if (kpar_c_is_integer(type)) cast(in, value, "int");
    put(in, length, in->to + 1);
    return;
  }
  bool shows_sign = memchr(in->from, '+', (size_t)(length - in->from));
  bool is_huge = is_signed && is_wide && !kpar_c_is_signed(type) && !shows_sign;
  cast(in, value, is_signed && !is_huge ? "long long" : "unsigned long long");
  const char fitted[] = {'l', 'l', (char)(is_huge ? 'u' : *in->to)};
  put(in, fitted, fitted + sizeof fitted);
}

// Returns false at what it does not know, such as %1$d.
static bool fit_conversion(fitting *in, const kpar_c_node *call) {
  const char *length = in->from + 1 + strspn(in->from + 1, "-+ #'0123456789.*");
  in->to = length + strspn(length, "hlLjztq");
  char letter = *in->to;
  if (!letter || !strchr("%diouxXcfFeEgGaAsp", letter)) return false;
  for (const char *c = in->from; c < length; c++)
    if (*c == '*') fit_int(in, take_value(in, call));
  put(in, in->from, length);
  if (letter == '%') {
    put(in, length, in->to + 1);
    return true;
  }
  const kpar_c_node *value = take_value(in, call);
  if (strchr("diouxX", letter)) {
    fit_integer(in, value, length);
    return true;
  }
  if (letter == 'c') fit_int(in, value);
  if (letter == 's') check(in, value, kpar_c_points(value->type), "a string");
  if (letter == 'p') check(in, value, !kpar_c_is_float(value->type), "a pointer");
  bool is_real = strchr("fFeEgGaA", letter);
  if (is_real) check(in, value, kpar_c_is_float(value->type), "a float");
  put(in, is_real && kpar_c_is_float(value->type) ? in->to : length, in->to + 1);
  return true;
}

static const char *quote(kpar_planner *planner, const char *bytes) {
  char *quoted = kpar_planner_alloc(planner, 4 * strlen(bytes) + 3), *end = quoted;
  *end++ = '"';
  for (const unsigned char *c = (const unsigned char *)bytes; *c; c++) {
    bool is_plain = *c >= ' ' && *c < 0x7f && !strchr("\"\\?", *c);
    if (!is_plain) *end++ = '\\';
    if (is_plain || *c == '\n')
      *end++ = (char)(is_plain ? *c : 'n');
    else
      for (int shift = 6; shift >= 0; shift -= 3) *end++ = (char)('0' + (*c >> shift & 7));
  }
  *end = '"';
  return quoted;
}

static void fit_call(kpar_planner *planner, const kpar_c_node *call) {
  for (const kpar_c_token *token = call->first; token <= call->last; token++)
    if (token->is_macro || token->is_conditional) return; // only the compiler can count the values
  const kpar_c_node *format = kpar_c_arguments(call) ? kpar_c_bare(kpar_c_arguments(call)) : NULL;
  int64_t size;
  const char *text = format && format->kind == KPAR_C_STRING ? kpar_c_read_string(&planner->unit, format, &size) : NULL;
  if (!text) return;
  char *fitted = kpar_planner_alloc(planner, 2 * (size_t)size + 1);
  fitting in = {planner, kpar_c_arguments(call)->next, .end = fitted};
  const char *rest = text;
  for (; (in.from = strchr(rest, '%')); rest = in.to + 1) {
    put(&in, rest, in.from);
    rest = in.from;
    if (!fit_conversion(&in, call)) break;
  }
  put(&in, rest, rest + strlen(rest));
  if (strcmp(fitted, text) == 0) return;
  for (const kpar_c_token *token = format->first; token <= format->last; token++)
    kpar_respell_token(token, token == format->first ? quote(planner, fitted) : "\"\"");
}

// A generic kernel may have a branch for each type.
static bool is_dead(const kpar_c_node *node, const kpar_c_node *child) {
  if (node->kind == KPAR_C_GENERIC) return child != node->left;
  bool chooses = node->kind == KPAR_C_IF || node->kind == KPAR_C_CHOICE;
  if (node->kind == KPAR_C_SWITCH) return node->condition->is_constant;
  kpar_c_value holds;
  return chooses && kpar_c_value_as(node->condition, kpar_c_basic(KPAR_C_BOOL), &holds) &&
         child == (holds.integer ? node->right : node->left);
}

void kpar_fit_formats(kpar_planner *planner, const kpar_c_node *node) {
  if (kpar_calls_builtin(node, "printf")) fit_call(planner, node);
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (!is_dead(node, child)) kpar_fit_formats(planner, child);
}
