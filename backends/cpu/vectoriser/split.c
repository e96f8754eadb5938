// Range splitting. Away from its edges `(j + 1) % n` is `j + 1`, `j == 0` is false and `min(j + 1, n - 1)` is `j + 1`.
// A lane loop is cut where any of these changes, and the parts in which all are as expected run without them.
#include "backends/cpu/vectoriser/vectoriser.h"

enum {
  MAX_SPLITS = 48,
  MAX_NODES = 64, // in an operand, with the values of its variables
  MIN_PERIOD = 16,
  MAX_MARGIN = 16 // a constant up to this is taken for a lower edge, and all else for an upper one
};

typedef struct {
  const kpar_vectoriser *v;
  const kpar_c_node *loop; // around the expression
  int budget;
  bool names_index; // of any loop of the nest
} reading;

static int slope_of(reading *in, const kpar_c_node *node);

kpar_split *kpar_split_at(const kpar_vectoriser *v, const kpar_c_node *node, bool may_narrow) {
  kpar_split *found = NULL;
  for (kpar_split *split = v->split_list; split; split = split->next)
    if (split->node == node && (may_narrow || split->kind != KPAR_SPLIT_NARROWING)) found = split;
  return found;
}

static bool is_binary_call(const kpar_c_node *node, const char *builtin) {
  return kpar_calls_builtin(node, builtin) && kpar_c_count(node->children) == 3; // with the callee
}

static bool is_clamp(const kpar_c_node *node) { return is_binary_call(node, "min") || is_binary_call(node, "max"); }

bool kpar_may_split(const kpar_c_node *node, const void *unused) {
  (void)unused;
  if (node->is_constant || !kpar_c_is_expression(node)) return false;
  if (node->kind != KPAR_C_BINARY) return is_clamp(node) && kpar_is_index_type(node->type);
  if (!kpar_is_index_type(kpar_c_common(node->left->type, node->right->type))) return false;
  bool is_short = node->right->is_constant && node->right->value.integer < MIN_PERIOD;
  return kpar_c_compares(node->operation) ||
         (node->operation < KPAR_C_ARROW && strchr("%&/", node->operation) && !is_short);
}

// A conversion that could change the value must be a split itself.
static int slope_as(reading *in, const kpar_c_node *node, const kpar_c_type *type) {
  int slope = slope_of(in, node);
  const kpar_split *split = kpar_split_at(in->v, node, true);
  bool fits = kpar_c_size_of(type) >= kpar_c_size_of(node->type) || (split && split->kind <= KPAR_SPLIT_NARROWING);
  return !kpar_c_is_integer(type) || (slope && !(fits && kpar_is_index_type(type))) ? KPAR_NOT_LINEAR : slope;
}

static bool has_first_value(const reading *in, const kpar_lane_variable *variable, const kpar_c_token *use) {
  if (!variable->value || variable->entity->is_addressed || !kpar_is_stable(in->v, variable->value)) return false;
  if (!variable->first_assignment || kpar_is_derived_counter(variable)) return true;
  // A `for` declares its own just once.
  if (variable->loop && variable->value->first < variable->loop->body->first) return false;
  return (use < variable->first_assignment && in->loop == variable->loop);
}

static int slope_of_name(reading *in, const kpar_c_node *name) {
  const kpar_symbol *symbol = kpar_symbol_of(name->entity);
  const kpar_lane_variable *variable = kpar_variable_of(in->v, name->entity);
  in->names_index |= symbol && symbol->kind == KPAR_SYMBOL_VALUE && symbol->node->rank > 0;
  if (!variable)
    return symbol && symbol == in->v->index ? (kpar_is_index_type(name->type) ? 1 : KPAR_NOT_LINEAR)
           : kpar_variation_of(in->v, name) ? KPAR_NOT_LINEAR
                                            : 0;
  if (variable->is_lowered && variable->variation == KPAR_UNIFORM) return 0;
  if (!has_first_value(in, variable, name->first)) return KPAR_NOT_LINEAR;
  const kpar_c_node *loop = in->loop;
  in->loop = variable->loop;
  int slope = slope_as(in, variable->value, name->type);
  in->loop = loop;
  return slope;
}

static bool is_always_defined(const kpar_c_node *node) {
  int64_t right = node->right && node->right->is_constant ? node->right->value.integer : -1;
  if (node->operation == KPAR_C_SHIFT_LEFT || node->operation == KPAR_C_SHIFT_RIGHT)
    return right >= 0 && right < 8 * kpar_c_size_of(node->type);
  return (node->operation != '/' && node->operation != '%') || right > 0;
}

// It is evaluated before any guard, so it must not be able to trap.
static int slope_of_operation(reading *in, const kpar_c_node *node) {
  int a = slope_of(in, node->left), b = node->right ? slope_of(in, node->right) : 0, operation = node->operation;
  if (a == KPAR_NOT_LINEAR || b == KPAR_NOT_LINEAR || operation == ',') return KPAR_NOT_LINEAR;
  if (!a && !b) return is_always_defined(node) ? 0 : KPAR_NOT_LINEAR;
  if (!kpar_is_index_type(node->type) || (operation != '+' && operation != '-') || (a && b)) return KPAR_NOT_LINEAR;
  return operation == '+' ? a + b : node->right ? a - b : -a;
}

// As in `cx[q]`.
static bool is_table_entry(const kpar_vectoriser *v, const kpar_c_node *node) {
  const kpar_c_node *table = node->kind == KPAR_C_SUBSCRIPT ? node->left : NULL;
  if (!table || table->kind != KPAR_C_NAME || table->type->kind != KPAR_C_ARRAY || table->type->length < 1)
    return false;
  const kpar_lane_variable *variable = kpar_variable_of(v, table->entity);
  return variable ? variable->is_lowered && variable->variation == KPAR_UNIFORM : table->entity->is_global;
}

// As in `extent(x, 0)`.
static bool is_shape(const kpar_c_node *node) {
  if (!node->children || (!is_binary_call(node, "extent") && !is_binary_call(node, "stride"))) return false;
  const kpar_c_node *view = kpar_c_arguments(node);
  return view->kind == KPAR_C_NAME && view->entity->is_hosts && view->next->kind == KPAR_C_NUMBER;
}

static const kpar_c_node *branch_taken(const kpar_vectoriser *v, const kpar_c_node *choice) {
  const kpar_split *split = kpar_split_at(v, kpar_c_bare(choice->condition), false);
  return !split || split->kind != KPAR_SPLIT_COMPARISON ? NULL : split->holds ? choice->left : choice->right;
}

static int slope_of(reading *in, const kpar_c_node *node) {
  const kpar_split *split = kpar_split_at(in->v, node, false);
  if (--in->budget < 0 || !kpar_c_is_integer(node->type)) return KPAR_NOT_LINEAR;
  if (split && split->kind == KPAR_SPLIT_CLAMP)
    return slope_as(in, split->holds ? split->left : split->right, node->type);
  in->names_index |= split && !kpar_is_load(split);
  if (split) return split->kind > KPAR_SPLIT_UNIFORM_LOAD ? KPAR_NOT_LINEAR : split->kind == KPAR_SPLIT_WRAP;
  switch (node->kind) {
  case KPAR_C_NUMBER: return 0;
  case KPAR_C_NAME: return slope_of_name(in, node);
  case KPAR_C_PARENS: return slope_of(in, node->left);
  case KPAR_C_CAST: return slope_as(in, node->left, node->type);
  case KPAR_C_UNARY:
  case KPAR_C_BINARY: return slope_of_operation(in, node);
  case KPAR_C_CHOICE:
    return branch_taken(in->v, node) ? slope_as(in, branch_taken(in->v, node), node->type) : KPAR_NOT_LINEAR;
  default: break;
  }
  if (is_table_entry(in->v, node)) return slope_of(in, node->right) ? KPAR_NOT_LINEAR : 0;
  return is_shape(node) && !kpar_variation_of(in->v, node) ? 0 : KPAR_NOT_LINEAR;
}

int kpar_slope_of(const kpar_vectoriser *v, const kpar_c_node *node, const kpar_c_node *loop) {
  return slope_of(&(reading){v, loop, MAX_NODES, false}, node);
}

kpar_split *kpar_add_split(kpar_vectoriser *v, kpar_split fields) {
  kpar_split *split = v->split_count < MAX_SPLITS ? kpar_emitter_alloc(v->out, sizeof *split) : NULL;
  if (!split) return NULL;
  *split = fields;
  split->id = ++v->split_count;
  KPAR_APPEND(v->last_split, split);
  return split;
}

// Whether the side that moves is the greater one away from the edges.
static bool rests_on_floor(const kpar_c_node *fixed) {
  return fixed->is_constant && fixed->value.integer <= MAX_MARGIN;
}

static void consider_operation(kpar_vectoriser *v, const kpar_c_node *node, const kpar_c_node *loop) {
  const kpar_c_node *left = is_clamp(node) ? kpar_c_arguments(node) : node->left;
  const kpar_c_node *right = is_clamp(node) ? left->next : node->right;
  reading first = {v, loop, MAX_NODES, false}, second = first;
  int a = slope_of(&first, left), b = slope_of(&second, right), operation = node->operation;
  kpar_split split = {.node = node, .left = left, .right = right, .slope = a - b};
  if (a == KPAR_NOT_LINEAR || b == KPAR_NOT_LINEAR || a * b < 0) return;
  if (!is_clamp(node) && !kpar_c_compares(operation)) {
    split.kind = operation == '/' ? KPAR_SPLIT_QUOTIENT : KPAR_SPLIT_WRAP;
    if (a == 1 && !b) kpar_add_split(v, split);
    return;
  }
  if (loop && node == loop->condition && !is_clamp(node) && (a || b)) {
    split.kind = KPAR_SPLIT_COMPARISON;
    split.holds = true;
    kpar_add_split(v, split);
    return;
  }
  if (a && b) return;
  bool left_moves = a || (!b && first.names_index);
  if (!a && !b && (first.names_index == second.names_index || is_clamp(node))) return;
  bool is_greater = left_moves == rests_on_floor(left_moves ? right : left);
  split.kind = is_clamp(node) ? KPAR_SPLIT_CLAMP : KPAR_SPLIT_COMPARISON;
  split.holds = is_clamp(node) ? left_moves
                : operation == KPAR_C_EQUAL || operation == KPAR_C_NOT_EQUAL
                    ? operation == KPAR_C_NOT_EQUAL
                    : is_greater == (operation == '>' || operation == KPAR_C_GREATER_EQUAL);
  kpar_add_split(v, split);
}

// A compiler takes `int k = j + 1` to wrap, and then gathers through it.
static void consider_narrowing(kpar_vectoriser *v, const kpar_c_node *node, const kpar_c_type *type,
                               const kpar_c_node *loop) {
  const kpar_split *own = kpar_split_at(v, node, true);
  if (type && type->kind == KPAR_C_INT && kpar_c_size_of(node->type) == 8 &&
      !(own && own->kind <= KPAR_SPLIT_NARROWING) && kpar_slope_of(v, node, loop) == 1)
    kpar_add_split(v, (kpar_split){.kind = KPAR_SPLIT_NARROWING, .node = node, .left = node, .slope = 1});
}

static bool is_guarded(const kpar_vectoriser *v, const kpar_c_node *parent, const kpar_c_node *child) {
  if (parent->kind == KPAR_C_BINARY)
    return (parent->operation == KPAR_C_AND || parent->operation == KPAR_C_OR) && child == parent->right;
  if (kpar_c_is_loop(parent) &&
      (kpar_has_jump(parent, KPAR_C_BREAK, parent) || kpar_has_jump(parent, KPAR_C_CONTINUE, parent)))
    return true;
  if (!parent->condition || (parent->kind >= KPAR_C_LABEL && parent->kind <= KPAR_C_RETURN)) return false;
  if (kpar_c_is_loop(parent))
    return kpar_is_lowered(v, parent) && kpar_variation_of(v, parent->condition) != KPAR_UNIFORM;
  return child != parent->condition && kpar_variation_of(v, parent->condition) != KPAR_UNIFORM;
}

void kpar_find_splits(kpar_vectoriser *v, const kpar_c_node *node, kpar_context at) {
  if (node->kind == KPAR_C_SIZEOF || node->kind == KPAR_C_TYPEOF || node->kind == KPAR_C_ADDRESS ||
      node->kind == KPAR_C_GENERIC)
    return;
  if (kpar_c_is_loop(node)) at.loop = node, at.is_repeated |= kpar_is_lowered(v, node);
  bool may_have_left = false;
  for (const kpar_c_node *child = node->children; child; child = child->next) {
    kpar_context inner = at;
    inner.is_conditional |= may_have_left || is_guarded(v, node, child);
    kpar_find_splits(v, child, inner);
    may_have_left |= node->kind == KPAR_C_BLOCK && kpar_has_exit(child);
  }
  if (node->children && kpar_may_split(node, NULL)) consider_operation(v, node, at.loop);
  if (node->kind == KPAR_C_ELEMENT) kpar_consider_load(v, node, at);
  if (node->kind == KPAR_C_CAST) consider_narrowing(v, node->left, node->type, at.loop);
  if (kpar_c_is_expression(node)) consider_narrowing(v, node, node->target, at.loop);
}

static const char *expectation(kpar_vectoriser *v, const kpar_split *split) {
  const kpar_c_node *node = split->node;
  if (split->kind == KPAR_SPLIT_CLAMP)
    return kpar_calls_builtin(node, "min") == split->holds ? "kp_a <= kp_b" : "kp_a >= kp_b";
  const kpar_c_token *mark = node->left->last + 1;
  return kpar_format(v->out, "%s(kp_a %.*s kp_b)", split->holds ? "" : "!", mark->length, mark->text);
}

void kpar_emit_split(kpar_vectoriser *v, const kpar_split *split) {
  kpar_emitter *out = v->out;
  v->mode = KPAR_AT_FIRST_LANE;
  if (split->kind <= KPAR_SPLIT_QUOTIENT)
    kpar_emit_line(out, "%s kp_first%d;", split->kind == KPAR_SPLIT_QUOTIENT ? "i64" : "int", split->id);
  kpar_emit_line(out, "{");
  v->plain = split->kind == KPAR_SPLIT_NARROWING ? split->left : NULL;
  kpar_emit_tree(v, "const i64 kp_a = ", split->left, ";");
  if (split->right) kpar_emit_tree(v, "const i64 kp_b = ", split->right, ";");
  if (split->kind == KPAR_SPLIT_NARROWING)
    kpar_emit_line(out, "kp_is_usual &= kp_narrows(kp_a, &kp_first%d, &kp_run_length);", split->id);
  else if (split->kind <= KPAR_SPLIT_QUOTIENT)
    kpar_emit_line(out, "kp_is_usual &= %s(kp_a, kp_b, &kp_first%d, &kp_run_length);",
                   split->node->operation == '%'   ? "kp_wraps"
                   : split->node->operation == '&' ? "kp_masks"
                                                   : "kp_divides",
                   split->id);
  else
    kpar_emit_line(out, "kp_is_usual &= %s;\nkp_keep_side(kp_a, kp_b, %d, &kp_run_length);", expectation(v, split),
                   split->slope);
  kpar_emit_line(out, "}");
  v->mode = KPAR_AS_WRITTEN;
}

static void print_as(kpar_printer *printer, const kpar_c_type *type, const kpar_c_node *node) {
  kpar_c_put(&printer->c, "((%s)(", kpar_c_basic_name(type));
  printer->c.brackets++;
  kpar_c_print(&printer->c, node);
  printer->c.brackets--;
  kpar_c_put(&printer->c, "))");
}

// The lane loop's own variables are not yet there, so their values stand in. Nor are its enums and typedefs.
static bool print_at_first_lane(kpar_vectoriser *v, kpar_printer *printer, const kpar_c_node *node) {
  const kpar_lane_variable *variable = node->kind == KPAR_C_NAME ? kpar_variable_of(v, node->entity) : NULL;
  if (node->is_constant && node->kind != KPAR_C_NUMBER) {
    kpar_c_place(&printer->c, node->first);
    kpar_c_put_value(&printer->c, node->type, node->value);
  } else if (node->kind == KPAR_C_CAST) {
    print_as(printer, node->type, node->left);
  } else if (node->kind == KPAR_C_NAME && kpar_symbol_of(node->entity) == v->index) {
    kpar_c_put(&printer->c, "((%s)(kp_round + kp_lane_from))", kpar_c_basic_name(node->type));
  } else if (variable && variable->value && !(variable->is_lowered && variable->variation == KPAR_UNIFORM)) {
    kpar_c_put(&printer->c, "(");
    print_as(printer, node->type, variable->value);
    kpar_c_put(&printer->c, kpar_is_derived_counter(variable) ? " + kp_offset%d)" : ")", node->entity->id);
  } else if (node->kind == KPAR_C_CHOICE) {
    print_as(printer, node->type, branch_taken(v, node));
  } else if (is_table_entry(v, node)) {
    kpar_c_print(&printer->c, node->left);
    kpar_c_put(&printer->c, "[kp_within(");
    kpar_c_print(&printer->c, node->right);
    kpar_c_put(&printer->c, ", %d)]", (int)node->left->type->length);
  } else {
    return false;
  }
  return true;
}

bool kpar_print_split(kpar_vectoriser *v, kpar_printer *printer, const kpar_c_node *node) {
  if (v->mode == KPAR_AS_WRITTEN) return false;
  const kpar_split *split = kpar_split_at(v, node, node != v->plain);
  bool is_addressed = node == v->plain && split && kpar_is_load(split);
  if (node == v->plain) v->plain = NULL;
  if (is_addressed) {
    kpar_c_print_plain(&printer->c, node); // without the conversion of its value
    return true;
  }
  if (!split) return v->mode == KPAR_AT_FIRST_LANE && print_at_first_lane(v, printer, node);
  kpar_c_place(&printer->c, node->first);
  if (split->kind == KPAR_SPLIT_COMPARISON)
    kpar_c_put(&printer->c, "%d", split->holds);
  else if (kpar_is_load(split))
    kpar_c_put(&printer->c, "%skp_load%d)", kpar_cpu_open_conversion(printer, node), split->id);
  else if (split->kind == KPAR_SPLIT_CLAMP)
    print_as(printer, node->type, split->holds ? split->left : split->right);
  else
    kpar_c_put(&printer->c, "((%s)(kp_first%d%s))", kpar_c_basic_name(node->type), split->id,
               v->mode == KPAR_AT_FIRST_LANE || split->kind == KPAR_SPLIT_QUOTIENT ? ""
                                                                                   : " + (kp_lane - kp_lane_from)");
  return true;
}
