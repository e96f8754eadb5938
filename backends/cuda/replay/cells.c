// Calculations, as steps for the kernel of cuda_cells.h.
#include "backends/cuda/replay/replay.h"

enum { CODES, TARGET, NODE, OPERANDS };

const char *kpar_gpu_refuses_calculation(const kpar_graph_node *node) {
  const kpar_calculation *c = &node->calculation;
  if (kpar_type_is_half(c->type) || kpar_type_is_half(c->given[0]) || kpar_type_is_half(c->given[1]))
    return "the host calculates with floats of 16 bits";
  bool squares = kpar_type_is_float(c->type) && !node->cells[1].buffer &&
                 kpar_element_float(c->given[1], &node->constants[1]) == 2;
  return c->operation == KPAR_OPERATOR_POWER && !squares ? "a GPU rounds a power differently from the host" : NULL;
}

void kpar_gpu_write_step(const kpar_graph_node *node, kpar_value *slots) {
  static const char operations[] = "_~+-*/q%p&|^<>lLgGeEnfas=";
  _Static_assert(sizeof operations == KPAR_OPERATORS + 1, "each operator has a letter");
  const kpar_calculation *c = &node->calculation;
  const kpar_type types[] = {c->type, c->given[0], c->given[1]};
  char *codes = (char *)&slots[CODES];
  codes[0] = operations[c->operation];
  codes[1] = (char)((node->cells[0].buffer ? 1 : 0) | (node->cells[1].buffer ? 2 : 0) | c->is_luas << 2);
  for (int t = 0; t < 3; t++)
    codes[2 + 2 * t] = *kpar_type_name(types[t]), codes[3 + 2 * t] = (char)kpar_type_size(types[t]);
  slots[NODE].pointer = (void *)node;
  memcpy(slots + OPERANDS, node->constants, sizeof node->constants);
}

int kpar_gpu_slot_of_cell(int operand) { return operand == 2 ? TARGET : OPERANDS + 2 * operand; }
