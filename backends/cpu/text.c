// What the CPU's compilers need to be told within the script's C.
#include "backends/cpu/loop.h"

enum { LONGEST_ROW = 16, MAX_UNROLLED = 64 };

static bool has_side_effect(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_ASSIGNMENT || node->kind == KPAR_C_INCREMENT || node->kind == KPAR_C_CALL ||
         node->kind == KPAR_C_BLOCK_VALUE;
}

static bool follows_pointer(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return kpar_c_is_expression(node) && node->type->kind == KPAR_C_POINTER;
}

// Whether the index is the counter, or something else plus the counter.
static bool steps_with(const kpar_c_node *index, const kpar_c_entity *counter) {
  index = kpar_c_bare(index);
  if (index->kind != KPAR_C_BINARY || index->operation != '+' || kpar_c_size_of(index->type) < 4)
    return kpar_c_names(index, counter);
  return kpar_c_any(index->left, kpar_c_names, counter)
             ? !kpar_c_any(index->right, kpar_c_names, counter) && steps_with(index->left, counter)
             : steps_with(index->right, counter);
}

// Whether the statement updates another element in each iteration, of an array that nothing else in it can reach.
static bool updates_row(const kpar_c_node *statement, const kpar_c_entity *counter) {
  while (statement->kind == KPAR_C_BLOCK && kpar_c_count(statement->children) == 1) statement = statement->children;
  const kpar_c_node *update =
      statement->kind == KPAR_C_EXPRESSION && statement->left ? kpar_c_bare(statement->left) : NULL;
  if (!update || update->kind != KPAR_C_ASSIGNMENT || (update->operation != '+' && update->operation != '-'))
    return false;
  const kpar_c_node *element = kpar_c_bare(update->left);
  const kpar_c_entity *array = kpar_c_object_of(element);
  const kpar_symbol *symbol = kpar_symbol_of(array);
  if (!array || (symbol ? element->kind != KPAR_C_ELEMENT || symbol->kind != KPAR_SYMBOL_PRIVATE
                        : element->kind != KPAR_C_SUBSCRIPT))
    return false;
  const kpar_c_node *index = symbol ? kpar_c_arguments(element) : element->right;
  return steps_with(index, counter) && !kpar_c_any(element->left, kpar_c_names, counter) &&
         !kpar_c_any(index, kpar_c_names, array) && !kpar_c_any(update->right, kpar_c_names, array) &&
         !kpar_c_any(update, follows_pointer, NULL) && !kpar_c_any(element, has_side_effect, NULL) &&
         !kpar_c_any(update->right, has_side_effect, NULL);
}

// A row of a register tile: in a nest of C loops, an innermost one such as
//   for (int j = 0; j < 8; j++) sum[i * 8 + j] += a(i, k) * b(k, j);
// gcc unrolls so short a loop before it looks for vectors, and then takes three times as long. The mark promises that
// the iterations are independent. A nest that is unrolled whole is best left alone.
static bool is_row(const kpar_printer *printer, const kpar_c_node *loop) {
  const kpar_c_entity *counter;
  int64_t trips = kpar_c_count_trips(loop, &counter), total = trips;
  if (trips <= 0 || trips % 4 || trips > LONGEST_ROW || !updates_row(loop->body, counter)) return false;
  if (loop->first[-1].kind == KPAR_C_TOKEN_DIRECTIVE || loop->condition->operation != '<' ||
      printer->out->plan->has_opaque)
    return false;
  int depth = 0;
  for (const kpar_ancestor *at = printer->ancestors->outer; at; at = at->outer) {
    if (at->node->kind != KPAR_C_FOR) continue;
    trips = kpar_c_count_trips(at->node, &counter);
    total = trips > 0 && trips <= MAX_UNROLLED && total <= MAX_UNROLLED ? total * trips : MAX_UNROLLED + 1;
    depth++;
  }
  return depth >= 2 && total > MAX_UNROLLED;
}

// `a op= b` as `a = WRAPPER(a op (b))`, where `opening` is the wrapper up to its operand.
static void print_update(kpar_printer *printer, const kpar_c_node *update, const char *opening) {
  kpar_c_printer *c = &printer->c;
  bool is_simple = !kpar_c_any(update->left, has_side_effect, NULL);
  kpar_c_place(c, update->first);
  c->brackets++;
  kpar_c_put(c, is_simple ? "" : "({ const kp_auto kp_at = &(");
  kpar_c_print(c, update->left);
  kpar_c_put(c, is_simple ? " = %s" : "); *kp_at = %s*kp_at", opening);
  if (is_simple) kpar_c_print(c, update->left);
  kpar_c_put(c, " %c (", update->operation);
  kpar_c_print(c, update->right);
  kpar_c_put(c, is_simple ? "))" : ")); })");
  c->brackets--;
}

static bool truncates(const kpar_printer *printer, const kpar_c_node *from, const kpar_c_type *to) {
  return kpar_c_is_float(from->type) && to && kpar_c_is_integer(to) && to->kind != KPAR_C_BOOL &&
         !kpar_must_be_constant(printer);
}

static const char *truncation_to(const kpar_printer *printer, const kpar_c_type *type) {
  return kpar_format(printer->out, "KP_TRUNCATED(%s, ", kpar_c_basic_name(type));
}

static bool print_operation(kpar_printer *printer, const kpar_c_node *node) {
  bool rounds = node->operation == '*' && kpar_c_is_float(node->type) && (!node->is_constant || node->is_estimate) &&
                !printer->out->plan->numerics.fuses && !kpar_must_be_constant(printer);
  // A member may be a bit-field, which has no address.
  bool is_update = node->kind == KPAR_C_ASSIGNMENT && node->operation &&
                   (kpar_c_is_float(node->type) || kpar_c_bare(node->left)->kind != KPAR_C_MEMBER ||
                    !kpar_c_any(node->left, has_side_effect, NULL));
  if (rounds && node->kind == KPAR_C_BINARY)
    kpar_print_within(printer, "KP_ROUNDED(", node, ")");
  else if (rounds && is_update)
    print_update(printer, node, "KP_ROUNDED(");
  else if (is_update && truncates(printer, node->right, node->type))
    print_update(printer, node, truncation_to(printer, node->type));
  else if (node->kind == KPAR_C_CAST && (!node->is_constant || node->is_estimate) &&
           truncates(printer, node->left, node->type))
    kpar_print_within(printer, truncation_to(printer, node->type), node, ")");
  else if (node->kind == KPAR_C_FOR && !printer->out->dialect->name_array && is_row(printer, node))
    kpar_print_within(printer, "kp_row ", node, "");
  else
    return false;
  return true;
}

const char *kpar_cpu_open_conversion(const kpar_printer *printer, const kpar_c_node *node) {
  return truncates(printer, node, node->target) ? truncation_to(printer, node->target) : "(";
}

bool kpar_cpu_print_node(kpar_printer *printer, const kpar_c_node *node) {
  if (node->is_constant || !truncates(printer, node, node->target)) return print_operation(printer, node);
  kpar_c_printer *c = &printer->c;
  kpar_c_place(c, node->first);
  kpar_c_put(c, "%s", truncation_to(printer, node->target));
  c->brackets++;
  if (!print_operation(printer, node)) kpar_c_print_plain(c, node);
  c->brackets--;
  kpar_c_put(c, ")");
  return true;
}
