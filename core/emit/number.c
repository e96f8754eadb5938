#include "core/emit/number.h"

static const char *name_of(const kpar_c_type *type) { return kpar_c_basic_name(type) + strlen("kp_"); }

const char *kpar_format_complex(kpar_emitter *out, const kpar_c_type *type, kpar_complex z) {
  const kpar_c_type *part = kpar_c_basic(type->kind == KPAR_C_COMPLEX_FLOAT ? KPAR_C_FLOAT : KPAR_C_DOUBLE);
  return kpar_format(out, "KP_COMPLEX(%s, %s, %s)", kpar_c_basic_name(part),
                     kpar_format_value(out, part, (kpar_c_value){.real = z.re}),
                     kpar_format_value(out, part, (kpar_c_value){.real = z.im}));
}

static bool has_complex(const kpar_plan *plan) {
  for (const kpar_source *source = plan->sources; source; source = source->next)
    for (int t = 0; t < source->parsed.tokens.count; t++) {
      const kpar_c_token *token = &source->parsed.tokens.items[t];
      const kpar_c_type *type = token->name && token->entity ? token->entity->type : NULL;
      if (kpar_c_token_is(token, "_Complex") || (type && kpar_c_is_complex(type->base ? type->base : type)))
        return true;
    }
  // A macro that is left to the compiler may name an argument.
  for (const kpar_symbol *argument = plan->arguments; argument; argument = argument->next)
    if (kpar_type_is_complex(argument->type)) return true;
  return false;
}

const char *kpar_complex_macro(kpar_emitter *out, const kpar_name *name) {
  const kpar_builtin *builtin = name->builtin;
  const kpar_complex_name function = kpar_complex_function(name->text, builtin);
  bool is_own = builtin->kind == KPAR_BUILTIN_COMPLEX, has_two = builtin->signature[2];
  if (!*function.text || !(is_own || has_complex(out->plan))) return NULL;
  const char *head = kpar_format(out, "#define %s(x%s)", name->text, has_two ? ", y" : "");
  const char *signature = builtin->signature, *operand = signature[1] == 'y' ? "kp_c64" : "kp_c128";
  if (*function.text == 'C')
    return kpar_format(out, "%s KP_COMPLEX(%s, x, y)", head, *signature == 'y' ? "f32" : "f64");
  if (is_own && signature[1] != 'Z')
    return kpar_format(out, "%s ((%s)kp_%s((%s)(x)%s))", head,
                       *signature == 'f'   ? "f32"
                       : *signature == 'd' ? "f64"
                                           : operand,
                       function.text, operand, has_two ? kpar_format(out, ", (%s)(y)", operand) : "");
  const char *of_real = is_own ? "0"
                        : builtin->kind == KPAR_BUILTIN_FUNCTION
                            ? "kp_abs(KP_RE(kp_z))"
                            : kpar_format(out, "KP_CALL%d(kp_%s, KP_RE(kp_z)%s)", 1 + has_two, name->text,
                                          has_two ? ", KP_RE(kp_w)" : "");
  bool gives_real = *signature == 'a' || strcmp(function.text, "cabs") == 0;
  return kpar_format(out, "%s KP_GENERIC(x, %s, %d, %s, kp_%s(kp_z%s), %s)", head, has_two ? "y" : "0.f", is_own,
                     gives_real ? "0" : "(kp_c64)0", function.text, has_two ? ", kp_w" : "", of_real);
}

// As declarations at file scope they are hidden by any of the script's, even one that the front end has not understood.
void kpar_emit_number_names(kpar_emitter *out) {
  for (const kpar_name *name = out->plan->names; name; name = name->next) {
    const kpar_c_entity *entity = name->entity;
    if (!entity || entity->name->entity) continue;
    const kpar_c_type *type = entity->type;
    if (entity->kind == KPAR_C_ENTITY_CONSTANT && kpar_c_is_complex(type))
      kpar_emit_line(out, "static const kp_c64 %s = KP_COMPLEX(f32, 0, 1);", name->text);
    if (entity->kind != KPAR_C_ENTITY_TYPE) continue;
    if (kpar_c_is_complex(type) || kpar_c_is_half(type))
      kpar_emit_line(out, "typedef %s %s;", kpar_c_basic_name(type), name->text);
    else if (type->kind == KPAR_C_HANDLE && strcmp(type->name, name->text) != 0)
      kpar_emit_line(out, "typedef %s %s;", type->name, name->text);
  }
}

// Whether the parent takes the node as it is stored.
static bool stays_stored(const kpar_c_node *node, const kpar_c_node *parent) {
  if (!parent) return false;
  switch (parent->kind) {
  case KPAR_C_PARENS:
  case KPAR_C_GENERIC:
  case KPAR_C_ADDRESS:
  case KPAR_C_SIZEOF:
  case KPAR_C_TYPEOF:
  case KPAR_C_INCREMENT:
  case KPAR_C_ASSIGNMENT: return node == parent->left;
  default: return kpar_calls_builtin(parent, "kp_copy");
  }
}

// What comes before a value of one type, in parentheses, to make it another; the caller closes all that it opens.
static const char *conversion(kpar_emitter *out, const kpar_c_type *from, const kpar_c_type *to) {
  if (kpar_c_is_half(to))
    return kpar_format(out, "kp_to_%s(%s(", name_of(to),
                       kpar_c_promoted(from)->kind == KPAR_C_FLOAT ? "" : "kp_to_odd((f64)");
  return kpar_format(out, "((%s)(", kpar_c_basic_name(to));
}

static int count_open(const char *text) {
  int open = 0;
  for (; *text; text++) open += (*text == '(') - (*text == ')');
  return open;
}

static const char *closing(int open) { return &"))))))"[6 - open]; }

static bool is_constant_half(const kpar_printer *printer, const kpar_c_node *node) {
  return node->target && kpar_c_is_half(node->target) && node->is_constant && kpar_must_be_constant(printer);
}

int kpar_open_conversion(kpar_printer *printer, const kpar_c_node *node) {
  if (!kpar_c_is_expression(node) || is_constant_half(printer, node)) return 0;
  const kpar_c_node *parent = printer->ancestors->outer ? printer->ancestors->outer->node : NULL;
  if (parent == node) return 0; // a back end prints it again, within these
  const kpar_c_type *from = node->type, *to = node->target;
  // C++ can choose between two types only if just one converts to the other.
  bool is_branch =
      parent && parent->kind == KPAR_C_CHOICE && node != parent->condition && kpar_c_is_complex(parent->type);
  if (is_branch || (parent && parent->kind == KPAR_C_CAST && kpar_c_is_half(parent->type))) to = parent->type;
  if (to && to->kind == from->kind) return 0;
  bool converts = to && (is_branch || kpar_c_is_half(to) || (kpar_c_is_complex(from) && kpar_c_is_arithmetic(to)));
  bool loads = kpar_c_is_half(from) && !stays_stored(node, parent);
  if (!converts && !loads) return 0;
  const char *text = kpar_format(printer->out, "%s%s", converts ? conversion(printer->out, from, to) : "",
                                 loads ? kpar_format(printer->out, "kp_from_%s(", name_of(from)) : "");
  kpar_c_place(&printer->c, node->first);
  kpar_c_put(&printer->c, "%s", text);
  printer->c.brackets++;
  return count_open(text);
}

void kpar_close_conversion(kpar_printer *printer, int open) {
  if (!open) return;
  printer->c.brackets--;
  kpar_c_put(&printer->c, "%s", closing(open));
}

// Prints a pattern in which @ stands for the node's left operand, and # for its right one.
static void print_pattern(kpar_printer *printer, const kpar_c_node *node, const char *pattern) {
  kpar_c_printer *c = &printer->c;
  kpar_c_place(c, node->first);
  c->brackets++;
  while (*pattern) {
    int length = (int)strcspn(pattern, "@#");
    kpar_c_put(c, "%.*s", length, pattern);
    pattern += length;
    if (*pattern) kpar_c_print(c, *pattern++ == '@' ? node->left : node->right);
  }
  c->brackets--;
}

static bool has_complex_operand(const kpar_c_node *node) {
  return node->right && (kpar_c_is_complex(node->left->type) || kpar_c_is_complex(node->right->type));
}

static bool is_product_or_quotient(const kpar_c_node *node) { return node->operation == '*' || node->operation == '/'; }

static const char *operation_on(kpar_emitter *out, const kpar_c_node *node, const char *left, const char *right) {
  if (has_complex_operand(node) && is_product_or_quotient(node))
    return kpar_format(out, "KP_%s((%s), (%s))", node->operation == '*' ? "TIMES" : "OVER", left, right);
  return kpar_format(out, "%s %c (%s)", left, node->operation, right);
}

static bool has_effect(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_INCREMENT || node->kind == KPAR_C_CALL ||
         node->kind == KPAR_C_BLOCK_VALUE || node->first->is_macro;
}

// A variable whose address is taken may lose its SIMD lanes, so the target is named twice where that is harmless.
static void print_update(kpar_printer *printer, const kpar_c_node *node) {
  kpar_emitter *out = printer->out;
  const kpar_c_type *type = node->left->type, *by = node->right ? node->right->type : kpar_c_basic(KPAR_C_INT);
  bool is_postfix = !node->right && node->first == node->left->first;
  bool is_simple = !is_postfix && !kpar_c_any(node->left, has_effect, NULL);
  const char *old = is_simple ? "@" : "kp_was", *operand = node->right ? "#" : "1";
  if (kpar_c_is_half(type)) old = kpar_format(out, "kp_from_%s(%s)", name_of(type), old);
  const char *open = conversion(out, kpar_c_common(type, by), type);
  const char *value = kpar_format(out, "%s%s%s", open, operation_on(out, node, old, is_simple ? operand : "kp_by"),
                                  closing(count_open(open)));
  print_pattern(printer, node,
                is_simple ? kpar_format(out, "(@ = %s)", value)
                          : kpar_format(out, "KP_MODIFY((@), (%s), *kp_at = %s%s)", operand, value,
                                        is_postfix ? ", kp_was" : ""));
}

static bool is_special_update(const kpar_c_node *node) {
  if ((node->kind != KPAR_C_ASSIGNMENT && node->kind != KPAR_C_INCREMENT) || !node->operation ||
      !kpar_c_is_number(node->type))
    return false;
  if (!kpar_c_is_complex(node->type)) return kpar_c_is_half(node->type) || has_complex_operand(node);
  return is_product_or_quotient(node) || !node->right;
}

static bool print_constant(kpar_printer *printer, const kpar_c_node *node) {
  kpar_complex z;
  const kpar_c_node *first = node->kind == KPAR_C_CALL ? kpar_c_arguments(node) : NULL;
  bool is_half = is_constant_half(printer, node), is_complex = kpar_c_is_complex(node->type);
  if (!(is_half || is_complex || (first && kpar_c_is_complex(first->type))) || !kpar_must_be_constant(printer) ||
      !kpar_complex_value(node, &z))
    return false;
  kpar_c_place(&printer->c, node->first);
  if (is_half)
    kpar_c_put(&printer->c,
               printer->ancestors->outer->node->kind == KPAR_C_LIST && !printer->out->dialect->is_gpu ? "%d" : "{%d}",
               kpar_value_from_float(node->target->kind == KPAR_C_HALF ? KPAR_F16 : KPAR_BF16, z.re).u16);
  else if (is_complex)
    kpar_c_put(&printer->c, "%s", kpar_format_complex(printer->out, node->type, z));
  else
    kpar_c_put_value(&printer->c, node->type, (kpar_c_value){.real = z.re});
  return true;
}

// `double _Complex` is one word to C++.
static void print_specifiers(kpar_printer *printer, const kpar_c_node *node) {
  for (const kpar_c_token *token = node->first; token <= node->last; token++) {
    kpar_c_keyword keyword = kpar_c_keyword_at(token);
    if (keyword == KPAR_C_KEY_OTHER_TYPE) {
      kpar_c_place(&printer->c, token);
      kpar_c_put(&printer->c, "%s", kpar_c_basic_name(node->type));
    } else if (keyword != KPAR_C_KEY_FLOAT && keyword != KPAR_C_KEY_DOUBLE) {
      kpar_c_print_token(&printer->c, token);
    }
  }
}

bool kpar_print_number(kpar_printer *printer, const kpar_c_node *node) {
  if (kpar_c_is_expression(node) && print_constant(printer, node)) return true;
  if (is_special_update(node)) {
    print_update(printer, node);
  } else if (node->kind == KPAR_C_BINARY && is_product_or_quotient(node) && has_complex_operand(node) &&
             !kpar_must_be_constant(printer)) {
    print_pattern(printer, node, operation_on(printer->out, node, "@", "#"));
  } else if (kpar_calls_builtin(node, "atomic_add") && kpar_c_is_complex(node->type)) {
    kpar_c_place(&printer->c, node->first);
    kpar_c_put(&printer->c, "kp_atomic_add_%s", name_of(node->type));
    kpar_c_print_part(&printer->c, node, node->left->last + 1, node->last + 1);
  } else if (node->kind == KPAR_C_SPECIFIERS && kpar_c_is_complex(node->type) && !node->children &&
             printer->out->dialect->is_gpu) {
    print_specifiers(printer, node);
  } else {
    return false;
  }
  return true;
}
