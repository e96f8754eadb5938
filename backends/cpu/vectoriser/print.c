// Prints the items. Within a lane loop each variable is a plain scalar, so the statements keep their text.
#include "backends/cpu/vectoriser/vectoriser.h"

// One lane loop.
typedef struct {
  kpar_vectoriser *v;
  const kpar_lane_item *first, *last;
  int mark; // of the splits that it needs
} segment;

#define FOR_EACH_ITEM(item, in)                                                                                        \
  for (const kpar_lane_item *(item) = (in)->first; (item) != (in)->last->next; (item) = (item)->next)
#define FOR_EACH_VARIABLE(variable, v)                                                                                 \
  for (kpar_lane_variable * (variable) = (v)->variables; variable; (variable) = (variable)->next)

static kpar_vectoriser *vectoriser_of(const kpar_printer *printer) { return (kpar_vectoriser *)printer->out->dialect; }
static bool is_array(const kpar_lane_variable *variable) { return variable->entity->type->kind == KPAR_C_ARRAY; }

// C's blocks are flattened, so its names get numbers.
static const char *name_of(kpar_emitter *out, const kpar_c_entity *entity) {
  return entity->is_hosts ? entity->name->text : kpar_format(out, "kp_local%d_%s", entity->id, entity->name->text);
}

static const char *lanes_of(kpar_emitter *out, const kpar_c_entity *entity) {
  return kpar_format(out, "kp_kept%d_%s", entity->id, entity->name->text);
}

static const char *type_of(kpar_emitter *out, const kpar_c_type *type) {
  while (type->kind == KPAR_C_ARRAY) type = type->base;
  if (type->kind != KPAR_C_POINTER) return kpar_c_basic_name(type);
  return kpar_format(out, "%s%s *", kpar_c_is_const(type->base) ? "const " : "", kpar_c_basic_name(type->base));
}

static bool print_token(kpar_printer *printer, const kpar_c_token *token) {
  const kpar_vectoriser *v = vectoriser_of(printer);
  const kpar_lane_variable *variable = token->name ? kpar_variable_of(v, token->entity) : NULL;
  if (!variable || !variable->is_lowered || token->entity->is_hosts) return false;
  bool is_declared = v->item->kind == KPAR_ITEM_DECLARATOR && v->item->node->entity == token->entity;
  kpar_c_put(
      &printer->c, "%s",
      (variable->is_kept && is_array(variable) && !is_declared ? lanes_of : name_of)(printer->out, token->entity));
  return true;
}

static bool is_kept_element(const kpar_vectoriser *v, const kpar_c_node *node) {
  if ((node->kind != KPAR_C_SUBSCRIPT && node->kind != KPAR_C_DEREFERENCE) || node->type->kind == KPAR_C_ARRAY)
    return false;
  const kpar_lane_variable *variable = kpar_variable_of(v, kpar_c_object_of(node));
  return variable && variable->is_kept && is_array(variable) && v->item->node->entity != variable->entity;
}

static bool print_node(kpar_printer *printer, const kpar_c_node *node) {
  kpar_vectoriser *v = vectoriser_of(printer);
  int event = kpar_event_of_jump(v, node);
  if (kpar_print_split(v, printer, node)) return true;
  if (event || (node->kind == KPAR_C_SIZEOF && node->is_constant)) {
    kpar_c_place(&printer->c, node->first);
    if (event) kpar_c_put(&printer->c, "{ kp_off = %d; goto kp_skip%d; }", event, v->skip_label);
    if (!event) kpar_c_put_value(&printer->c, node->type, node->value);
  } else if (is_kept_element(v, node)) {
    const char *conversion = kpar_cpu_open_conversion(printer, node);
    kpar_print_within(printer, kpar_format(v->out, "%s(", conversion), node, ")[kp_lane])");
  } else if (v->unrolls && kpar_is_short_loop(node) && node->first[-1].kind != KPAR_C_TOKEN_DIRECTIVE) {
    kpar_c_place(&printer->c, node->first);
    kpar_c_put(&printer->c, "KP_UNROLL_IN_LANES ");
    kpar_c_print_plain(&printer->c, node);
  } else {
    return v->scalar->print_node(printer, node);
  }
  return true;
}

static void emit_trees(kpar_vectoriser *v, const char *before, const kpar_c_node *first, const kpar_c_node *node,
                       const char *after) {
  kpar_printer printer = kpar_printer_open(v->out);
  const kpar_ancestor declaration = {&(kpar_c_node){.kind = KPAR_C_DECLARATION}, NULL};
  printer.ancestors = &declaration;
  kpar_c_place(&printer.c, node->first);
  kpar_c_put(&printer.c, "%s", before);
  printer.c.brackets += kpar_c_is_expression(node);
  if (first) {
    kpar_c_print(&printer.c, first);
    kpar_c_put(&printer.c, " ");
  }
  kpar_c_print(&printer.c, node);
  kpar_c_put(&printer.c, "%s", after);
  kpar_printer_close(&printer);
  v->out->indent += strchr(after, '{') != NULL;
}

void kpar_emit_tree(kpar_vectoriser *v, const char *before, const kpar_c_node *node, const char *after) {
  emit_trees(v, before, NULL, node, after);
}

static void emit_one_step(kpar_emitter *out, const kpar_step *step) {
  kpar_step alone = *step;
  alone.next = NULL;
  kpar_emit_steps(out, &alone);
}

static void emit_declarator(kpar_vectoriser *v, const kpar_lane_item *item) {
  kpar_emitter *out = v->out;
  const kpar_c_entity *entity = item->node->entity;
  const kpar_lane_variable *variable = kpar_variable_of(v, entity);
  const char *name = name_of(out, entity), *type = variable->is_kept ? type_of(out, entity->type) : NULL;
  if (!variable->is_kept) {
    emit_trees(v, "", item->specifiers, item->node, ";");
    if (kpar_is_derived_counter(variable)) kpar_emit_line(out, "%s += kp_offset%d;", name, entity->id);
  } else if (item->node->right && is_array(variable)) {
    int length = (int)(kpar_c_size_of(entity->type) / kpar_c_alignment_of(entity->type));
    emit_trees(v, "", item->specifiers, item->node, ";");
    kpar_emit_line(
        out, "KP_UNROLL_IN_LANES KP_EACH(%d) ((%s(*)[kp_width])%s)[kp_each][kp_lane] = ((%s const *)%s)[kp_each];",
        length, type, lanes_of(out, entity), type, name);
  } else if (item->node->right) {
    kpar_emit_tree(v, kpar_format(out, "%s = (%s){", name, type),
                   entity->initial->value ? entity->initial->value : item->node->right, "};");
  }
}

static void emit_statement(kpar_vectoriser *v, const kpar_lane_item *item) {
  v->item = item;
  if (item->kind == KPAR_ITEM_DECLARATOR)
    emit_declarator(v, item);
  else if (item->kind == KPAR_ITEM_TEST)
    kpar_emit_tree(v, "if (!(", item->node,
                   kpar_format(v->out, ")) { kp_off = %d; goto kp_skip%d; }", item->event, v->skip_label));
  else
    kpar_emit_tree(v, "", item->node, kpar_c_is_expression(item->node) ? ";" : "");
  v->out->indent -= item->kind == KPAR_ITEM_TEST;
}

static int mark(const segment *in, int split_mark) {
  int number = ++in->v->out->labels;
  FOR_EACH_ITEM(item, in) kpar_mark_item(in->v, item, number, split_mark);
  return number;
}

// Declares again the derived variables that were declared before these items, and that they name.
static void derive(const segment *in, bool of_nest) {
  kpar_vectoriser *v = in->v;
  int number = mark(in, 0);
  FOR_EACH_VARIABLE(variable, v) {
    if (variable->seen != number || variable->variation != KPAR_DERIVED || !variable->is_lowered ||
        variable->entity->is_hosts != of_nest || variable->declared->run >= in->first->run)
      continue;
    v->item = variable->declared;
    if (of_nest)
      emit_one_step(v->out, variable->declared->step);
    else
      emit_declarator(v, variable->declared);
  }
}

// The statements of one string that a lane runs from the first to the last, unless it turns off.
static const kpar_lane_item *emit_run(const segment *whole, const kpar_lane_item *first) {
  kpar_vectoriser *v = whole->v;
  kpar_emitter *out = v->out;
  segment run = {v, first, first, 0};
  while (run.last != whole->last && run.last->next->run == first->run) run.last = run.last->next;
  const kpar_open_name *scope = kpar_scope_open(out, "");
  kpar_emit_copy_in(out, first->step);
  kpar_emit_line(out, first->is_masked ? "if (!kp_off) {" : "{");
  v->skip_label = ++out->labels;
  derive(&run, false);
  FOR_EACH_ITEM(item, &run) emit_statement(v, item);
  kpar_emit_line(out, "}\nkp_skip%d:;", v->skip_label);
  kpar_emit_copy_out(out, first->step);
  kpar_scope_close(out, scope);
  return run.last;
}

static void emit_items(const segment *in) {
  kpar_emitter *out = in->v->out;
  FOR_EACH_ITEM(item, in) {
    in->v->item = item;
    if (item->kind == KPAR_ITEM_MASK) kpar_emit_line(out, "%s", item->before);
    if (item->kind == KPAR_ITEM_STEP) emit_one_step(out, item->step);
    for (const kpar_reduction *each = item->step->reductions; each && item->kind == KPAR_ITEM_TOTALS; each = each->next)
      kpar_cpu_load_lane(out, each);
    if (item->kind == KPAR_ITEM_TOTALS) kpar_emit_totals(out, item->step);
    if (item->node) item = emit_run(in, item);
  }
}

static bool updates(const segment *in, const kpar_reduction *reduction) {
  FOR_EACH_ITEM(item, in)
  if (kpar_locations_have(&item->step->effects.writes, reduction->location) && item->kind != KPAR_ITEM_MASK &&
      item->kind != KPAR_ITEM_TOTALS)
    return true;
  return false;
}

static bool uses_mask(const segment *in) {
  bool uses = in->last->finds_any;
  FOR_EACH_ITEM(item, in)
  uses |= item->is_masked || item->kind >= KPAR_ITEM_TEST || (item->node && kpar_has_exit(item->node));
  return uses;
}

static void load_variable(const segment *in, const kpar_lane_variable *variable) {
  kpar_emitter *out = in->v->out;
  const kpar_c_entity *entity = variable->entity;
  const char *type = type_of(out, entity->type), *element = kpar_format(out, "%s[kp_lane]", lanes_of(out, entity));
  bool is_new = variable->declared->run >= in->first->run;
  if (!entity->is_hosts)
    kpar_emit_line(out, "%s %s = %s;", type, name_of(out, entity), is_new ? "0" : element);
  else if (!is_new)
    kpar_emit_symbol(out, kpar_symbol_of(entity), type, element);
}

static void store_variable(const segment *in, const kpar_lane_variable *variable) {
  kpar_emitter *out = in->v->out;
  const kpar_c_entity *entity = variable->entity;
  bool may_change =
      entity->is_assigned || entity->is_addressed || (entity->is_hosts && kpar_symbol_of(entity)->is_written);
  if (may_change || variable->declared->run >= in->first->run)
    kpar_emit_line(out, "%s[kp_lane] = (%s)%s;", lanes_of(out, entity), type_of(out, entity->type),
                   name_of(out, entity));
}

static void for_each_kept(const segment *in, void (*emit)(const segment *, const kpar_lane_variable *)) {
  int number = mark(in, 0);
  FOR_EACH_VARIABLE(variable, in->v)
  if (variable->seen == number && variable->is_kept && !is_array(variable)) emit(in, variable);
}

static void declare_index(kpar_vectoriser *v, const kpar_symbol *index, const char *counter) {
  const kpar_plan *plan = v->out->plan;
  kpar_type type = v->at->loop == &plan->root ? plan->index_type : KPAR_I64;
  kpar_emit_symbol(v->out, index, kpar_format(v->out, "const %s", kpar_type_name(type)), counter);
}

#define FOR_EACH_SPLIT(split, in)                                                                                      \
  for (const kpar_split *(split) = (in)->v->split_list; split; (split) = (split)->next)                                \
    if ((split)->seen == (in)->mark)

// The lanes that are not usual are few, unless a comparison's usual side has been guessed wrongly.
static bool is_rare(const segment *in) {
  bool has_splits = false;
  FOR_EACH_SPLIT(split, in) {
    if (split->kind == KPAR_SPLIT_COMPARISON && !in->v->is_guess) return false;
    has_splits = true;
  }
  return has_splits && in->v->mode == KPAR_AS_WRITTEN;
}

static void emit_lane_loop(const segment *in, const char *from, const char *to) {
  kpar_vectoriser *v = in->v;
  kpar_emitter *out = v->out;
  bool has_mask = uses_mask(in);
  const kpar_open_name *scope =
      kpar_scope_open(out, kpar_format(out, "%s for (int kp_lane = %s; kp_lane < %s; kp_lane++)",
                                       is_rare(in)           ? ""
                                       : in->last->finds_any ? "KP_INDEPENDENT_BUT_ANY"
                                                             : "KP_INDEPENDENT",
                                       from, to));
  if (is_rare(in)) kpar_emit_line(out, "KP_ONE_BY_ONE");
  FOR_EACH_SPLIT(split, in) if (kpar_is_load(split) && v->mode != KPAR_AS_WRITTEN) kpar_emit_lane_load(v, split);
  kpar_emit_line(out, "const %s %s = kp_round + kp_lane;", v->at->type, v->at->counter);
  declare_index(v, v->index, v->at->counter);
  derive(in, true);
  for_each_kept(in, load_variable);
  for (const kpar_open_reduction *open = out->reductions; open; open = open->next)
    if (updates(in, open->reduction)) kpar_cpu_load_lane(out, open->reduction);
  if (has_mask) kpar_emit_line(out, "int kp_off = kp_offs[kp_lane];");
  emit_items(in);
  if (has_mask) kpar_emit_line(out, "kp_offs[kp_lane] = kp_off;");
  if (in->last->finds_any) kpar_emit_line(out, "kp_any |= !kp_off;");
  for (const kpar_open_reduction *open = out->reductions; open; open = open->next)
    if (updates(in, open->reduction)) kpar_cpu_store_lane(out, open->reduction);
  for_each_kept(in, store_variable);
  kpar_scope_close(out, scope);
}

static void emit_both_ways(const segment *in, const char *test, const char *from, const char *to) {
  kpar_vectoriser *v = in->v;
  kpar_emit_line(v->out, "if (%s) {", test);
  v->mode = KPAR_AWAY_FROM_EDGES;
  emit_lane_loop(in, from, to);
  v->mode = KPAR_AS_WRITTEN;
  kpar_emit_line(v->out, "} else {");
  emit_lane_loop(in, from, to);
  kpar_emit_line(v->out, "}");
}

// A whole round is usual or not as one, so that the compiler still knows its length. Any other is cut into runs.
static void emit_segment(const segment *in, const char *count) {
  kpar_vectoriser *v = in->v;
  kpar_emitter *out = v->out;
  bool has_splits = false, has_runs = false;
  mark(in, in->mark);
  FOR_EACH_SPLIT(split, in) has_splits = true, has_runs |= split->slope && !v->is_whole;
  if (in->last->finds_any) kpar_emit_line(out, "kp_any = 0;");
  if (!has_splits) {
    emit_lane_loop(in, "0", count);
    return;
  }
  kpar_emit_line(out, has_runs ? "for (int kp_lane_from = 0; kp_lane_from < %s;) {" : "{\nconst int kp_lane_from = 0;",
                 count);
  kpar_emit_line(out, "int kp_run_length = %s - kp_lane_from;\nbool kp_is_usual = true;", count);
  v->item = in->first;
  FOR_EACH_SPLIT(split, in)(kpar_is_load(split) ? kpar_emit_load_test : kpar_emit_split)(v, split);
  if (has_runs) {
    kpar_emit_line(out, "const int kp_lane_to = kp_lane_from + kp_run_length;");
    emit_both_ways(in, "kp_is_usual", "kp_lane_from", "kp_lane_to");
    kpar_emit_line(out, "kp_lane_from = kp_lane_to;");
  } else {
    emit_both_ways(in, kpar_format(out, "kp_is_usual && kp_run_length == %s", count), "0", count);
  }
  kpar_emit_line(out, "}");
}

static const kpar_lane_item *emit_block(kpar_vectoriser *v, const kpar_lane_item *item, const char *count, int width);

static const kpar_lane_item *emit_seq(kpar_vectoriser *v, const kpar_lane_item *item, const char *count, int width) {
  kpar_emitter *out = v->out;
  const kpar_step *seq = item->step;
  for (const kpar_reduction *each = seq->reductions; each; each = each->next) kpar_cpu_declare_lanes(out, each, width);
  const kpar_open_reduction *reductions = kpar_reductions_open(out, seq);
  kpar_emit_bounds(out, seq);
  const kpar_open_name *scope = kpar_scope_open(out, kpar_seq_head(out, seq));
  kpar_emit_symbol(out, seq->index[0], "const i64", kpar_format(out, "kp_i%d_0", seq->id));
  item = emit_block(v, item->next, count, width);
  kpar_scope_close(out, scope);
  out->reductions = reductions;
  return item;
}

// Returns the item that closes it, if any.
static const kpar_lane_item *emit_block(kpar_vectoriser *v, const kpar_lane_item *item, const char *count, int width) {
  for (; item && item->kind != KPAR_ITEM_CLOSE_SEQ; item = item->next) {
    segment lanes = {v, item, item, ++v->out->labels};
    v->item = item;
    if (item->kind == KPAR_ITEM_TEXT && item->node) kpar_emit_tree(v, item->before, item->node, item->after);
    if (item->kind == KPAR_ITEM_TEXT && !item->node) kpar_emit_line(v->out, "%s", item->before);
    if (item->kind == KPAR_ITEM_UNIFORM_STEP) emit_one_step(v->out, item->step);
    if (item->kind == KPAR_ITEM_UNIFORM_DECLARATOR) emit_declarator(v, item);
    if (item->kind == KPAR_ITEM_OPEN_SEQ) item = emit_seq(v, item, count, width);
    if (!kpar_is_inside(lanes.first)) continue;
    while (kpar_is_inside(lanes.last->next)) lanes.last = lanes.last->next;
    emit_segment(&lanes, count);
    item = lanes.last;
  }
  return item;
}

static void declare_array(kpar_emitter *out, const kpar_c_entity *entity) {
  const char *bounds = "";
  for (const kpar_c_type *type = entity->type; type->kind == KPAR_C_ARRAY; type = type->base)
    bounds = kpar_format(out, "%s[%d]", bounds, (int)type->length);
  kpar_emit_line(out, "%s %s%s[kp_width];", type_of(out, entity->type), lanes_of(out, entity), bounds);
}

void kpar_emit_round(kpar_vectoriser *v, const char *count, int width) {
  kpar_emitter *out = v->out;
  v->is_whole = !count;
  if (!count) count = kpar_format(out, "%d", width);
  v->scalar = out->dialect;
  v->dialect = *out->dialect;
  v->dialect.print_node = print_node;
  v->dialect.print_token = print_token;
  out->dialect = &v->dialect;
  const kpar_open_name *scope = kpar_scope_open(out, "");
  const kpar_step *loop = v->at->loop;
  for (int d = 0; d < loop->rank; d++)
    if (loop->index[d] != v->index) declare_index(v, loop->index[d], kpar_format(out, "kp_i%d_%d", loop->id, d));
  if (v->has_masks || v->lane_bytes) kpar_emit_line(out, "enum { kp_width = %d };", width);
  if (v->has_masks)
    kpar_emit_line(out, "int kp_any, kp_offs[kp_width] = {0};\n#define KP_RESUME(n) kp_resume%d_##n", ++out->labels);
  FOR_EACH_VARIABLE(variable, v)
  if (variable->is_kept) declare_array(out, variable->entity);
  kpar_emit_round_loads(v, count);
  emit_block(v, v->items, count, width);
  if (v->has_masks) kpar_emit_line(out, "#undef KP_RESUME");
  kpar_scope_close(out, scope);
  out->dialect = v->scalar;
}
