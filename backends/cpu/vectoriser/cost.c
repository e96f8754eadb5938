// The first guess at whether lanes will pay. Only measuring can tell, which the tuner does.
#include "backends/cpu/vectoriser/vectoriser.h"

enum { OPERATIONS_A_GATHER = 10, OPERATIONS_A_CALL = 20, OPERATIONS_A_DIVISION = 4 };

typedef struct {
  const kpar_vectoriser *v;
  int operations, gathers;
  const kpar_c_token *gather, *division;
} weight;

// Whether neighbouring lanes touch elements that are not neighbours, nor the same.
static bool is_gather(const kpar_vectoriser *v, const kpar_c_node *element) {
  const kpar_symbol *array = kpar_symbol_of(element->left->entity);
  int d = 0;
  for (const kpar_c_node *index = kpar_c_arguments(element); index; index = index->next, d++)
    if (kpar_variation_of(v, index) != KPAR_UNIFORM && (!array || d != array->unit || !kpar_is_linear(v, index)))
      return true;
  return false;
}

static bool is_scalar_division(const kpar_vectoriser *v, const kpar_c_node *node) {
  return (node->operation == '/' || node->operation == '%') && kpar_c_is_integer(node->type) &&
         !node->right->is_constant && !kpar_split_at(v, node, false);
}

static void weigh(weight *in, const kpar_c_node *node) {
  const kpar_vectoriser *v = in->v;
  if (kpar_c_is_expression(node) && kpar_variation_of(v, node) == KPAR_UNIFORM) return;
  bool follows_pointer =
      (node->kind == KPAR_C_SUBSCRIPT || node->kind == KPAR_C_DEREFERENCE) &&
      (!kpar_c_object_of(node) || (node->right && kpar_variation_of(v, node->right) != KPAR_UNIFORM));
  if (follows_pointer || (node->kind == KPAR_C_ELEMENT && is_gather(v, node))) {
    in->gathers++;
    in->gather = node->first;
  }
  if (node->kind == KPAR_C_ELEMENT) return;
  const kpar_builtin *builtin = node->kind == KPAR_C_CALL ? kpar_builtin_of(kpar_c_callee(node)) : NULL;
  if (builtin) in->operations += builtin->traits & KPAR_TRAIT_MATH ? OPERATIONS_A_CALL : OPERATIONS_A_DIVISION;
  if (node->kind == KPAR_C_BINARY || node->kind == KPAR_C_ASSIGNMENT) {
    in->operations += node->operation == '/' ? OPERATIONS_A_DIVISION : node->operation != 0;
    if (is_scalar_division(v, node)) in->division = node->first;
  }
  for (const kpar_c_node *child = node->children; child; child = child->next) weigh(in, child);
}

void kpar_weigh_lanes(kpar_vectoriser *v) {
  weight in = {v, .operations = 0};
  for (const kpar_lane_item *item = v->items; item; item = item->next) {
    if (!kpar_is_inside(item) || (v->has_loops && !item->depth)) continue;
    if (item->node) weigh(&in, item->node);
    if (item->kind == KPAR_ITEM_STEP && item->step->code) weigh(&in, item->step->code->source->parsed.root);
  }
  if (in.division)
    kpar_note_obstacle(v, in.division, "it divides integers, which lanes do one by one; the tuner will try them");
  if (in.gathers * OPERATIONS_A_GATHER > in.operations)
    kpar_note_obstacle(v, in.gather, "lanes would load or store elements that lie apart; the tuner will try them");
  v->seems_slow = v->obstacle != NULL;
}
