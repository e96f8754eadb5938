// The hooks of the dialect, and expressions whose type or meaning would differ in C++.
#include "backends/gpu/emit.h"

kpar_gpu_text *kpar_gpu_text_of(const kpar_printer *printer) { return &((kpar_gpu_emitter *)printer->out)->text; }

unsigned kpar_gpu_mark(kpar_printer *printer, const kpar_c_entity *entity, unsigned marks) {
  kpar_gpu_text *text = kpar_gpu_text_of(printer);
  if (entity->id >= text->mark_count) {
    unsigned char *more = kpar_emitter_alloc(printer->out, 2 * (size_t)entity->id);
    if (!more) return 0;
    text->marks = text->marks ? memcpy(more, text->marks, (size_t)text->mark_count) : more;
    text->mark_count = 2 * entity->id;
  }
  unsigned earlier = text->marks[entity->id];
  text->marks[entity->id] |= marks;
  return earlier;
}

void kpar_gpu_print_between(kpar_printer *printer, const char *before, const kpar_c_node *node, const char *after) {
  kpar_c_place(&printer->c, node->first);
  kpar_c_put(&printer->c, "%s", before);
  printer->c.brackets++;
  kpar_c_print(&printer->c, node);
  printer->c.brackets--;
  kpar_c_put(&printer->c, "%s", after);
}

static bool print_text(kpar_printer *printer, const kpar_c_node *node, const char *text) {
  kpar_c_place(&printer->c, node->first);
  kpar_c_put(&printer->c, "%s", text);
  return true;
}

static bool print_literal(kpar_printer *printer, const kpar_c_node *literal) {
  const kpar_c_entity *object = literal->entity;
  if (!object->initial || !kpar_gpu_can_spell(object->type)) return false;
  const char *name = kpar_format(printer->out, "kp_literal%d", object->id);
  if (kpar_gpu_needs_storage(literal) && object->is_static) return print_text(printer, literal, name);
  kpar_c_place(&printer->c, literal->first);
  if (kpar_gpu_needs_storage(literal)) {
    kpar_gpu_print_filling(printer, name, object->initial);
    return true;
  }
  bool is_scalar = object->initial->value != NULL;
  kpar_c_put(&printer->c, "(kp_same<%s>%s", kpar_gpu_spell_mutable(printer, object->type, ""), is_scalar ? "(" : "");
  printer->c.brackets++;
  kpar_gpu_print_initial(printer, object->initial);
  printer->c.brackets--;
  kpar_c_put(&printer->c, is_scalar ? "))" : ")");
  return true;
}

// Of a type such as f64[n][m], whose lengths are all written there.
static bool print_array_size(kpar_printer *printer, const kpar_c_node *name) {
  const kpar_c_type *element = name->type;
  for (const kpar_c_node *bound = name->children->next; bound; bound = bound->next, element = element->base)
    if (bound->kind != KPAR_C_BOUND || !bound->left || element->kind != KPAR_C_ARRAY) return false;
  if (!kpar_gpu_can_spell(element)) return false;
  print_text(printer, name, kpar_format(printer->out, "(sizeof(%s)", kpar_gpu_spell(printer, element, "")));
  for (const kpar_c_node *bound = name->children->next; bound; bound = bound->next)
    kpar_gpu_print_between(printer, " * (size_t)(", bound->left, ")");
  kpar_c_put(&printer->c, ")");
  return true;
}

// C++ gives other types to characters, truth values and choices, so the front end's types are measured.
static bool print_sizeof(kpar_printer *printer, const kpar_c_node *node) {
  const kpar_c_node *operand = kpar_c_bare(node->left);
  const char *word = node->operation == KPAR_C_KEY_SIZEOF ? "sizeof" : "alignof";
  if (kpar_gpu_can_spell(operand->type) && !operand->type->is_incomplete)
    return print_text(printer, node,
                      kpar_format(printer->out, "%s(%s)", word, kpar_gpu_spell(printer, operand->type, "")));
  if (kpar_gpu_points_to_rows(operand->type))
    return print_text(printer, node, kpar_format(printer->out, "%s(void *)", word));
  if (operand->kind == KPAR_C_TYPE_NAME)
    return node->operation == KPAR_C_KEY_SIZEOF && print_array_size(printer, operand);
  bool is_row = (operand->kind == KPAR_C_SUBSCRIPT || operand->kind == KPAR_C_DEREFERENCE) &&
                kpar_gpu_is_variable_array(operand->type) && node->operation == KPAR_C_KEY_SIZEOF;
  if (is_row) kpar_gpu_print_between(printer, "kp_row_bytes(", operand->left, ")");
  return is_row;
}

// C++ has no ++ or -- for a bool. The first gives true, and the second the opposite.
static bool print_step_of_bool(kpar_printer *printer, const kpar_c_node *node) {
  const kpar_c_token *after = node->last + 1; // where `;})` would make it the value of a block
  bool is_statement = printer->ancestors->outer && printer->ancestors->outer->node->kind == KPAR_C_EXPRESSION &&
                      !(after[1].mark == '}' && after[2].mark == ')');
  bool gives_old = node->first == node->left->first;
  if (node->operation == '-')
    kpar_gpu_print_between(printer, gives_old ? "!(" : "(", node->left, " -= 1)");
  else if (gives_old && !is_statement) // a bit-field cannot be passed so
    kpar_gpu_print_between(printer, "kp_raise(", node->left, ")");
  else
    kpar_gpu_print_between(printer, "(", node->left, " = true)");
  return true;
}

// A choice counts, or a chain of them would double the text at each link.
static bool is_unrepeatable(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_CALL || node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_INCREMENT ||
         node->kind == KPAR_C_BLOCK_VALUE || node->kind == KPAR_C_CHOICE || node->first->is_macro;
}

// `a ?: b`. A lambda evaluates `a` once, but cannot stand in a constant or under sizeof.
static bool print_short_choice(kpar_printer *printer, const kpar_c_node *choice) {
  if (!choice->condition->is_constant && kpar_c_any(choice->condition, is_unrepeatable, NULL)) {
    kpar_gpu_print_between(printer, "([&] { auto kp_first = (", choice->condition, "); ");
    kpar_gpu_print_between(printer, "return kp_first ? kp_first : (", choice->right, "); }())");
    return true;
  }
  kpar_gpu_print_between(printer, "(", choice->condition, " ? ");
  kpar_gpu_print_between(printer, "", choice->condition, " : ");
  kpar_gpu_print_between(printer, "", choice->right, ")");
  return true;
}

static bool print_expression(kpar_printer *printer, const kpar_c_node *node) {
  for (const kpar_gpu_hoisted *each = kpar_gpu_text_of(printer)->hoisted; each; each = each->next)
    if (each->node == node) return print_text(printer, node, each->value);
  switch (node->kind) {
  case KPAR_C_COMPOUND_LITERAL: return print_literal(printer, node);
  case KPAR_C_SIZEOF: return print_sizeof(printer, node);
  case KPAR_C_MEMBER: return kpar_gpu_print_member(printer, node);
  case KPAR_C_CALL: return kpar_gpu_print_scatter(printer, node);
  case KPAR_C_ASSIGNMENT: return kpar_gpu_print_update(printer, node);
  case KPAR_C_INCREMENT:
    return node->type->kind == KPAR_C_BOOL ? print_step_of_bool(printer, node) : kpar_gpu_print_update(printer, node);
  case KPAR_C_BINARY:
    if (node->operation != '-' || !kpar_gpu_points_to_rows(node->left->type) || !kpar_c_points(node->right->type))
      return false;
    kpar_gpu_print_between(printer, "kp_rows_apart(", node->left, ", ");
    kpar_gpu_print_between(printer, "", node->right, ")");
    return true;
  case KPAR_C_CHOICE: return node->left->kind == KPAR_C_UNPARSED && print_short_choice(printer, node);
  case KPAR_C_CAST: return kpar_gpu_print_rows(printer, node->children, node->left, NULL);
  case KPAR_C_GENERIC:
    if (node->left) kpar_gpu_print_between(printer, "(", node->left, ")");
    return node->left != NULL;
  default: return false;
  }
}

static bool is_void_pointer(const kpar_c_type *type) {
  return type->kind == KPAR_C_POINTER && type->base->kind == KPAR_C_VOID;
}

// Whether C converts the value to this pointer unasked, and C++ might not. There a string's characters are const.
static bool needs_cast(const kpar_c_node *value, const kpar_c_type *to) {
  const kpar_c_type *from = value->type;
  if (to->kind != KPAR_C_POINTER || !kpar_gpu_can_spell(to)) return false;
  if (from->kind == KPAR_C_FUNCTION || (kpar_c_points(from) && from->base->kind == KPAR_C_FUNCTION))
    return is_void_pointer(to);
  if (!kpar_c_points(from)) return value->is_constant && kpar_c_is_integer(from) && value->value.integer == 0;
  if (is_void_pointer(from)) return !is_void_pointer(to) || from->base->qualifiers & ~to->base->qualifiers;
  if (from->base->kind == KPAR_C_CHAR && !kpar_c_is_const(to->base))
    return is_void_pointer(to) || kpar_c_size_of(to->base) == 1;
  if (kpar_c_is_integer(from->base) && kpar_c_is_integer(to->base) && from->base->kind != to->base->kind)
    return kpar_c_size_of(from->base) == kpar_c_size_of(to->base);
  return (is_void_pointer(to) || kpar_c_same_type(from->base, to->base)) &&
         from->base->qualifiers & ~to->base->qualifiers;
}

// NULL, or the type that the node's value must be cast to where it stands.
static const char *conversion_of(kpar_printer *printer, const kpar_c_node *node) {
  const kpar_c_node *parent = printer->ancestors->outer ? printer->ancestors->outer->node : node;
  bool is_operand = parent != node && (node == parent->left || node == parent->right);
  const kpar_c_type *target = is_operand && parent->kind == KPAR_C_CHOICE ? parent->type : node->target;
  if (is_operand && parent->kind == KPAR_C_BINARY && (parent->operation == '+' || parent->operation == '-') &&
      is_void_pointer(node->type))
    return "char *";
  if (is_operand && parent->kind == KPAR_C_BINARY && kpar_c_compares(parent->operation) &&
      (kpar_gpu_points_to_rows(parent->left->type) || kpar_gpu_points_to_rows(parent->right->type)))
    return "const void *";
  return target && needs_cast(node, target) ? kpar_gpu_spell_mutable(printer, target, "") : NULL;
}

static bool print_converted(kpar_printer *printer, const kpar_c_node *node) {
  const char *type = conversion_of(printer, node);
  if (!type) return print_expression(printer, node);
  print_text(printer, node, kpar_format(printer->out, "(%s)(", type));
  printer->c.brackets++;
  if (!print_expression(printer, node)) kpar_c_print_plain(&printer->c, node);
  printer->c.brackets--;
  kpar_c_put(&printer->c, ")");
  return true;
}

static bool print_initialiser(kpar_printer *printer, const kpar_c_node *declarator) {
  const kpar_c_entity *entity = declarator->entity;
  const kpar_c_initial *initial = entity && declarator->right ? entity->initial : NULL;
  if (!initial || (declarator->right->kind != KPAR_C_LIST && initial->type->kind != KPAR_C_ARRAY)) return false;
  kpar_c_print_part(&printer->c, declarator, declarator->first, declarator->right->first);
  kpar_c_place(&printer->c, declarator->right->first);
  kpar_gpu_print_initial(printer, initial);
  return true;
}

static bool print_inferred(kpar_printer *printer, const kpar_c_node *specifiers) {
  const kpar_c_type *type = specifiers->next ? specifiers->next->type : NULL;
  for (const kpar_c_token *token = specifiers->first; token <= specifiers->last && !specifiers->children; token++) {
    if (kpar_c_keyword_at(token) != KPAR_C_KEY_AUTO_TYPE || !type) continue;
    kpar_c_print_part(&printer->c, specifiers, specifiers->first, token);
    kpar_c_place(&printer->c, token);
    kpar_c_put(&printer->c, kpar_gpu_can_spell(type) ? "kp_same<%s>" : "auto",
               kpar_gpu_can_spell(type) ? kpar_gpu_spell(printer, type, "") : "");
    kpar_c_print_part(&printer->c, specifiers, token + 1, specifiers->last + 1);
    return true;
  }
  return false;
}

static bool is_parameter(const kpar_c_node *declaration) { return declaration->last->mark != ';'; }

bool kpar_gpu_print_node(kpar_printer *printer, const kpar_c_node *node) {
  if (kpar_c_is_expression(node))
    return (!printer->ancestors->outer && kpar_gpu_print_lambda(printer, node)) || print_converted(printer, node);
  switch (node->kind) {
  case KPAR_C_SPECIFIERS: return print_inferred(printer, node) || kpar_gpu_print_specifiers(printer, node);
  case KPAR_C_TAGGED: return kpar_gpu_print_tagged(printer, node);
  case KPAR_C_TYPEOF:
    return kpar_gpu_can_spell(node->type) &&
           print_text(printer, node, kpar_format(printer->out, "kp_same<%s>", kpar_gpu_spell(printer, node->type, "")));
  case KPAR_C_DECLARATOR: return print_initialiser(printer, node);
  case KPAR_C_DECLARATION:
    return is_parameter(node) ? kpar_gpu_print_parameter(printer, node) : kpar_gpu_print_statement(printer, node);
  default: return node->kind > KPAR_C_DECLARATION && kpar_gpu_print_statement(printer, node);
  }
}

bool kpar_gpu_print_token(kpar_printer *printer, const kpar_c_token *token) {
  const kpar_c_entity *entity = token->name ? token->entity : NULL;
  if (entity && entity->kind == KPAR_C_ENTITY_TYPE && !entity->is_hosts && !entity->is_uncertain &&
      kpar_name_is_reserved(token->name->text)) { // a typedef may have the name of a keyword of C++
    kpar_c_put(&printer->c, "kp_type_%s", token->name->text);
    return true;
  }
  // In opaque text `auto` may be C++'s.
  bool is_storage = kpar_c_token_is(token, "auto") &&
                    (kpar_c_keyword_at(token + 1) >= KPAR_C_KEY_VOID || !printer->out->plan->has_opaque);
  return is_storage || kpar_c_keyword_at(token) == KPAR_C_KEY_EXTENSION || kpar_c_token_is(token, "_Noreturn");
}
