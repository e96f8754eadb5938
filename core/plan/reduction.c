// Puts a loop's reducers to work: their types, their variables inside the loop and their totals after it.
#include "core/plan/planner.h"

static void check_reducer(kpar_planner *planner, const kpar_reduction *reduction, kpar_site site) {
  const kpar_reducer *reducer = reduction->reducer;
  const char *name = reducer->fields[0].name;
  kpar_type type = reduction->fields[0].type;
  if ((reducer->join == KPAR_JOIN_BAND || reducer->join == KPAR_JOIN_BOR) && !kpar_type_is_integer(type))
    kpar_refuse(planner, site, "the bitwise reducer '%s' needs an integer type, not %s", name, kpar_type_name(type));
  if (type == KPAR_BOOL && reducer->join != KPAR_JOIN_LAND && reducer->join != KPAR_JOIN_LOR &&
      reducer->join != KPAR_JOIN_CUSTOM)
    kpar_refuse(planner, site, "the reducer '%s' needs a numeric type; kp.land and kp.lor take bool", name);
  bool is_arithmetic = reducer->join == KPAR_JOIN_SUM || reducer->join == KPAR_JOIN_PROD;
  if (kpar_type_is_complex(type) && !is_arithmetic && reducer->join != KPAR_JOIN_CUSTOM)
    kpar_refuse(planner, site, "the reducer '%s' needs a real type; kp.sum and kp.prod take %s", name,
                kpar_type_name(type));
  for (int f = 0; f < reduction->field_count; f++)
    if (kpar_type_is_half(reduction->fields[f].type))
      kpar_refuse(planner, site, "%s is only for storage; give the reducer '%s' the type f32",
                  kpar_type_name(reduction->fields[f].type), reducer->fields[f].name);
  if (reducer->length && reduction->scans) kpar_refuse(planner, site, "the array reducer '%s' cannot scan", name);
}

// The variables of one side under their own names, and those of the other in `other`.
static kpar_c_entity *const *locals_of_join(kpar_planner *planner, const kpar_reduction *reduction) {
  kpar_c_unit *unit = &planner->unit;
  int count = reduction->field_count;
  kpar_c_entity **locals = KPAR_NEW_ARRAY(planner, kpar_c_entity *, count + 2);
  kpar_c_record *other = KPAR_NEW(planner, kpar_c_record);
  *other = (kpar_c_record){
      .is_complete = true, .count = count, .members = KPAR_NEW_ARRAY(planner, kpar_c_member, count), .is_hosts = true};
  for (int f = 0; f < count; f++) {
    const char *text = reduction->reducer->fields[f].name;
    locals[f] =
        kpar_c_new_entity(unit, (kpar_c_entity){KPAR_C_ENTITY_VARIABLE, kpar_c_type_of(reduction->fields[f].type),
                                                kpar_c_name_of(unit, text, strlen(text)), .is_hosts = true});
    other->members[f] = (kpar_c_member){locals[f]->name, locals[f]->type, -1};
  }
  kpar_c_lay_out(other);
  locals[count] = kpar_c_new_entity(
      unit, (kpar_c_entity){KPAR_C_ENTITY_VARIABLE,
                            kpar_c_derive(unit, (kpar_c_type){KPAR_C_RECORD, KPAR_C_CONST, .record = other}),
                            kpar_c_name_of(unit, "other", strlen("other")), .is_hosts = true});
  return locals;
}

// Its identities and its join become functions at file scope, which see constants and types alone.
static void plan_custom(kpar_planner *planner, kpar_reduction *reduction) {
  const kpar_reducer *reducer = reduction->reducer;
  kpar_node *node = KPAR_NEW(planner, kpar_node);
  *node = (kpar_node){.what = "kp.reducer", .site = reducer->site};
  kpar_context where = {.at_file_scope = true};
  const kpar_symbol *scope = planner->scope;
  for (int f = 0; f < reduction->field_count; f++)
    reduction->fields[f].identity = kpar_plan_expression(planner, node, reducer->fields[f].identity, where);
  for (int f = 0; f < reduction->field_count; f++) {
    reduction->fields[f].joined = kpar_declare(planner, KPAR_SYMBOL_VALUE, reducer->fields[f].name, node, 0);
  }
  where.locals = locals_of_join(planner, reduction);
  reduction->join = kpar_plan_code(planner, node, reducer->code, where);
  kpar_close_scope(planner, scope);
}

static kpar_reduction *make_reduction(kpar_planner *planner, const kpar_reducer *reducer, bool scans, kpar_site site) {
  kpar_reduction *reduction = KPAR_NEW(planner, kpar_reduction);
  *reduction =
      (kpar_reduction){.reducer = reducer, .id = ++planner->ids, .field_count = reducer->field_count, .scans = scans};
  reduction->fields = KPAR_NEW_ARRAY(planner, struct kpar_reduction_field, reduction->field_count);
  for (int f = 0; f < reduction->field_count; f++)
    reduction->fields[f].type = kpar_resolve_type(planner, reducer->fields[f].type, site);
  check_reducer(planner, reduction, site);
  if (reducer->length)
    reduction->length_size =
        kpar_plan_size(planner, site, reducer->length, "a reducer's length", KPAR_SIZE_USES_ARGUMENTS);
  if (reducer->join == KPAR_JOIN_CUSTOM) plan_custom(planner, reduction);
  *planner->last_reduction = reduction;
  planner->last_reduction = &reduction->next_in_plan;
  return reduction;
}

static kpar_symbol *declare_field(kpar_planner *planner, kpar_symbol_kind kind, kpar_reduction *reduction, int field,
                                  const kpar_node *node, int depth) {
  const char *name = node->is_internal ? node->name : reduction->reducer->fields[field].name;
  kpar_symbol *symbol = kpar_declare(planner, kind, name, node, depth);
  symbol->type = reduction->fields[field].type;
  symbol->rank = reduction->length_size != NULL;
  symbol->reduction = reduction;
  symbol->field = field;
  return symbol;
}

void kpar_open_reductions(kpar_planner *planner, kpar_step *step, const kpar_node *node, kpar_context inside) {
  kpar_reduction **end = &step->reductions;
  for (int r = 0; r < node->reducer_count; r++) {
    kpar_reduction *reduction =
        make_reduction(planner, node->reducers[r], r >= node->reducer_count - node->scan_count, node->site);
    KPAR_APPEND(end, reduction);
    for (int f = 0; f < reduction->field_count; f++) {
      kpar_symbol *partial = declare_field(planner, KPAR_SYMBOL_PARTIAL, reduction, f, node, inside.depth);
      if (f == 0) kpar_assign_location(planner, partial);
      reduction->location = partial->location = f == 0 ? partial->location : reduction->location;
      reduction->fields[f].partial = partial;
    }
    if (reduction->join) step->effects.traits |= reduction->join->effects.traits & ~(unsigned)KPAR_TRAIT_LOOPS;
  }
  if (node->scan_count == 0) return;
  step->symbol = kpar_declare(planner, KPAR_SYMBOL_VALUE, "final", node, inside.depth);
  step->symbol->type = KPAR_BOOL;
}

void kpar_declare_totals(kpar_planner *planner, const kpar_step *step, kpar_context where) {
  for (kpar_reduction *reduction = step->reductions; reduction; reduction = reduction->next)
    for (int f = 0; f < reduction->field_count; f++)
      reduction->fields[f].total = declare_field(planner, KPAR_SYMBOL_VALUE, reduction, f, step->node, where.depth);
}
