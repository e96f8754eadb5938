// Loads that are made early. A compiler may not load what a lane would not, so under a mask it loads slowly or gives up
// on vectors; nor does it move a load out of the body's loop. Where the element is outside the view's extents the lanes
// run as written.
#include "backends/cpu/vectoriser/vectoriser.h"

static const kpar_symbol *view_of(const kpar_c_node *element) { return kpar_symbol_of(element->left->entity); }

static bool changes_in_round(const kpar_c_node *node, const void *vectoriser) {
  const kpar_vectoriser *v = vectoriser;
  const kpar_step *loop = v->at->loop;
  const kpar_symbol *symbol = node->kind == KPAR_C_NAME ? kpar_symbol_of(node->entity) : NULL;
  for (int d = 0; symbol && d < loop->rank; d++)
    if (symbol == loop->index[d]) return false;
  if (symbol) return symbol->id >= kpar_max(loop->id, 1);
  return kpar_split_at(v, node, true) || (node->kind == KPAR_C_NAME && kpar_variable_of(v, node->entity));
}

void kpar_consider_load(kpar_vectoriser *v, const kpar_c_node *element, kpar_context at) {
  const kpar_symbol *view = view_of(element);
  if (!view || view->kind != KPAR_SYMBOL_VIEW || view->is_written || view->overlaps) return;
  if (element->type->kind > KPAR_C_DOUBLE || kpar_c_size_of(element->type) != (int64_t)kpar_type_size(view->type))
    return;
  if (element->target && !kpar_c_is_arithmetic(element->target)) return; // it is printed within its conversion
  kpar_split load = {.node = element};
  int d = 0;
  for (const kpar_c_node *index = kpar_c_arguments(element); index; index = index->next, d++) {
    int slope = kpar_slope_of(v, index, at.loop);
    if (slope != 0 && slope != 1) return;
    load.moving |= (unsigned)slope << d;
  }
  bool is_strided = load.moving && (view->unit < 0 || load.moving != 1U << view->unit);
  bool is_kept = at.is_repeated && is_strided && !kpar_c_any(element, changes_in_round, v);
  if (d != view->rank || (!is_kept && !at.is_conditional)) return;
  load.kind = is_kept ? KPAR_SPLIT_ROUND_LOAD : load.moving ? KPAR_SPLIT_LINEAR_LOAD : KPAR_SPLIT_UNIFORM_LOAD;
  load.slope = load.kind == KPAR_SPLIT_LINEAR_LOAD;
  if (kpar_add_split(v, load) && is_kept) v->lane_bytes += kpar_c_size_of(element->type);
}

// Leaves the first lane's element at kp_atN.
static void emit_address(kpar_vectoriser *v, const kpar_split *load) {
  kpar_emitter *out = v->out;
  const kpar_symbol *view = view_of(load->node);
  int d = 0;
  v->mode = KPAR_AT_FIRST_LANE;
  for (const kpar_c_node *index = kpar_c_arguments(load->node); index; index = index->next, d++)
    kpar_emit_tree(v, "kp_is_usual &= kp_is_inside(", index,
                   kpar_format(out, ", %s, %u, &kp_run_length);", kpar_extent_of(out, view, d), load->moving >> d & 1));
  v->plain = load->node;
  kpar_emit_tree(v, kpar_format(out, "const %s *const kp_at%d = &", kpar_c_basic_name(load->node->type), load->id),
                 load->node, ";");
  v->mode = KPAR_AS_WRITTEN;
}

static const char *element_of_lane(kpar_emitter *out, const kpar_split *load) {
  const kpar_symbol *view = view_of(load->node);
  const char *stride = "0";
  for (int d = 0; d < view->rank; d++)
    if (load->moving >> d & 1) stride = kpar_format(out, "%s + %s", stride, kpar_stride_of(out, view, d));
  return kpar_format(out, "kp_at%d[(kp_lane - kp_lane_from) * (%s)]", load->id, stride);
}

void kpar_emit_load_test(kpar_vectoriser *v, const kpar_split *load) {
  if (load->kind == KPAR_SPLIT_ROUND_LOAD)
    kpar_emit_line(v->out, "kp_is_usual &= kp_has_loads%d;", load->id);
  else
    emit_address(v, load);
  if (load->kind == KPAR_SPLIT_UNIFORM_LOAD)
    kpar_emit_line(v->out, "const %s kp_load%d = kp_is_usual ? *kp_at%d : 0;", kpar_c_basic_name(load->node->type),
                   load->id, load->id);
}

void kpar_emit_round_loads(kpar_vectoriser *v, const char *count) {
  kpar_emitter *out = v->out;
  v->item = v->items;
  for (const kpar_split *load = v->split_list; load; load = load->next) {
    if (load->kind != KPAR_SPLIT_ROUND_LOAD) continue;
    int id = load->id;
    kpar_emit_line(out, "%s kp_loads%d[kp_width];\nbool kp_has_loads%d;\n{", kpar_c_basic_name(load->node->type), id,
                   id);
    kpar_emit_line(out, "int kp_lane_from = 0, kp_run_length = %s;\nbool kp_is_usual = true;", count);
    emit_address(v, load);
    kpar_emit_line(out, "if ((kp_has_loads%d = kp_is_usual && kp_run_length == %s))", id, count);
    kpar_emit_line(out,
                   "  for (int kp_lane = 0; kp_lane < %s; kp_lane++) { KP_ONE_BY_ONE kp_loads%d[kp_lane] = %s; }\n}",
                   count, id, element_of_lane(out, load));
  }
}

void kpar_emit_lane_load(kpar_vectoriser *v, const kpar_split *load) {
  kpar_emitter *out = v->out;
  if (load->kind == KPAR_SPLIT_UNIFORM_LOAD) return;
  kpar_emit_line(out, "const %s kp_load%d = %s;", kpar_c_basic_name(load->node->type), load->id,
                 load->kind == KPAR_SPLIT_ROUND_LOAD ? kpar_format(out, "kp_loads%d[kp_lane]", load->id)
                                                     : element_of_lane(out, load));
}
