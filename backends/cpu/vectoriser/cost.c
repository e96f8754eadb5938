// The first guess at whether lanes will pay. Only measuring can tell, which the tuner does.
#include "backends/cpu/vectoriser/vectoriser.h"

// What each costs beside an addition. Lanes pay once the arithmetic outweighs the rest.
enum { GATHER = 20, STRIDED = 1, CALL = 20, DIVISION = 4 };

typedef struct {
  const kpar_vectoriser *v;
  int gain, loss;
  const kpar_c_token *gather, *division;
} weight;

// A short loop's counter is the same in every lane, once the compiler has unrolled it.
static bool differs(const kpar_c_node *node, const void *vectoriser) {
  const kpar_lane_variable *variable = node->kind == KPAR_C_NAME ? kpar_variable_of(vectoriser, node->entity) : NULL;
  bool is_counter = variable && !variable->is_lowered && !variable->is_unstable && variable->value;
  if (is_counter) return kpar_c_any(variable->value, differs, vectoriser);
  return node->kind == KPAR_C_NAME && node->type->kind != KPAR_C_ARRAY &&
         kpar_variation_of(vectoriser, node) != KPAR_UNIFORM;
}

static bool is_linear(const kpar_vectoriser *v, const kpar_c_node *index) {
  index = kpar_c_bare(index);
  const kpar_lane_variable *variable = index->kind == KPAR_C_NAME ? kpar_variable_of(v, index->entity) : NULL;
  if (!kpar_c_any(index, differs, v) || kpar_slope_of(v, index, NULL) != KPAR_NOT_LINEAR) return true;
  if (variable)
    return variable->value && variable->value->last < index->first && !variable->is_unstable &&
           is_linear(v, variable->value);
  bool adds = index->kind == KPAR_C_BINARY && (index->operation == '+' || index->operation == '-');
  return adds && is_linear(v, index->left) && is_linear(v, index->right);
}

static int loss_of(const kpar_vectoriser *v, const kpar_c_node *node) {
  const kpar_symbol *array = node->kind == KPAR_C_ELEMENT ? kpar_symbol_of(node->left->entity) : NULL;
  if (node->kind == KPAR_C_SUBSCRIPT || node->kind == KPAR_C_DEREFERENCE)
    return !kpar_c_object_of(node) || (node->right && kpar_c_any(node->right, differs, v)) ? GATHER : 0;
  int d = 0, loss = 0;
  for (const kpar_c_node *index = array && !kpar_split_at(v, node, false) ? kpar_c_arguments(node) : NULL; index;
       index = index->next, d++)
    if (kpar_c_any(index, differs, v))
      loss = (int)kpar_max(loss, !is_linear(v, index) ? GATHER : d != array->unit ? STRIDED : 0);
  return loss;
}

static bool is_scalar_division(const kpar_vectoriser *v, const kpar_c_node *node) {
  return (node->operation == '/' || node->operation == '%') && kpar_c_is_integer(node->type) &&
         (!node->right->is_constant || kpar_c_size_of(node->type) == 8) && kpar_c_any(node, differs, v) &&
         !kpar_split_at(v, node, false);
}

static void weigh(weight *in, const kpar_c_node *node) {
  const kpar_vectoriser *v = in->v;
  if (kpar_c_is_expression(node) && kpar_variation_of(v, node) == KPAR_UNIFORM) return;
  int loss = loss_of(v, node);
  in->loss += loss;
  if (loss) in->gather = node->first;
  if (node->kind == KPAR_C_ELEMENT) return;
  const kpar_builtin *builtin = node->kind == KPAR_C_CALL ? kpar_builtin_of(kpar_c_callee(node)) : NULL;
  if (builtin) in->gain += builtin->traits & KPAR_TRAIT_MATH ? CALL : DIVISION;
  if (node->kind == KPAR_C_BINARY || node->kind == KPAR_C_ASSIGNMENT) {
    in->gain += node->operation == '/' ? DIVISION : node->operation != 0;
    if (is_scalar_division(v, node)) in->division = node->first;
  }
  for (const kpar_c_node *child = node->children; child; child = child->next) weigh(in, child);
}

void kpar_weigh_lanes(kpar_vectoriser *v) {
  weight in = {v, .gain = 0};
  for (const kpar_lane_item *item = v->items; item; item = item->next) {
    if (!kpar_is_inside(item) || (v->has_loops && !item->depth)) continue;
    if (item->node) weigh(&in, item->node);
    if (item->kind == KPAR_ITEM_STEP && item->step->code) weigh(&in, item->step->code->source->parsed.root);
  }
  if (in.division && v->has_loops)
    kpar_note_obstacle(v, in.division, "it divides integers, which lanes do one by one; the tuner will try them");
  if (in.loss > in.gain)
    kpar_note_obstacle(v, in.gather, "lanes would load or store elements that lie apart; the tuner will try them");
  v->seems_slow = v->obstacle != NULL;
}
