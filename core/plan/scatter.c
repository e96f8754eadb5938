// Views, and the pointers and parameters that are made from them, are merged into classes. A class is a group of
// scatters unless one of its members is named in any way but these: as an atomic's address, to make another member, or
// for its shape.
#include "core/plan/scatter.h"

typedef struct kpar_pointer_class {
  struct kpar_pointer_class *merged_into;
  kpar_scatter_kind kind;
  bool is_spoilt;
  unsigned group;
} pointer_class;

typedef struct {
  const kpar_plan *plan;
  pointer_class *classes;     // for each entity, and then for each location
  const kpar_c_node *excused; // a name whose use has been accounted for
  const kpar_c_node *valued;  // the statement's expression that gives ({ ... }) its value
} search;

static pointer_class *representative(pointer_class *member) {
  for (; member->merged_into; member = member->merged_into)
    if (member->merged_into->merged_into) member->merged_into = member->merged_into->merged_into;
  return member;
}

static pointer_class *class_of_array(const search *in, const kpar_symbol *array) {
  return representative(&in->classes[in->plan->entity_count + 1 + array->location]);
}

// NULL unless the entity is an array of the nest, or a local that points to numbers.
static pointer_class *class_of(const search *in, const kpar_c_entity *entity) {
  const kpar_symbol *symbol = kpar_symbol_of(entity);
  if (symbol) {
    bool is_array = symbol->kind == KPAR_SYMBOL_VIEW || symbol->kind == KPAR_SYMBOL_SCRATCH;
    return is_array && symbol->location >= 0 ? class_of_array(in, symbol) : NULL;
  }
  if (!entity || entity->kind != KPAR_C_ENTITY_VARIABLE || entity->is_hosts || entity->is_static) return NULL;
  const kpar_c_type *type = entity->type;
  bool points = (type->kind == KPAR_C_POINTER || type->kind == KPAR_C_HANDLE) && kpar_c_is_arithmetic(type->base);
  return points ? representative(&in->classes[entity->id]) : NULL;
}

static char first_parameter(const kpar_c_node *node) {
  const kpar_builtin *builtin = node->kind == KPAR_C_CALL ? kpar_builtin_of(kpar_c_callee(node)) : NULL;
  return builtin && kpar_c_arguments(node) ? builtin->signature[1] : '\0';
}

// The name that an address is worked out from, or NULL.
static const kpar_c_node *base_of(const kpar_c_node *address) {
  address = kpar_c_bare(address);
  if (address->kind == KPAR_C_NAME) return address;
  if (address->kind == KPAR_C_BINARY && (address->operation == '+' || address->operation == '-'))
    return address->type->kind != KPAR_C_POINTER
               ? NULL
               : base_of(kpar_c_points(address->left->type) ? address->left : address->right);
  if (address->kind != KPAR_C_ADDRESS) return NULL;
  const kpar_c_node *object = kpar_c_bare(address->left);
  if (first_parameter(object) == 'E') return base_of(kpar_c_arguments(object));
  bool is_pointed_to =
      object->kind == KPAR_C_ELEMENT || object->kind == KPAR_C_SUBSCRIPT || object->kind == KPAR_C_DEREFERENCE;
  return is_pointed_to ? base_of(object->left) : NULL;
}

kpar_scatter_kind kpar_scatter_kind_of(const kpar_c_node *node) {
  static const char *const names[] = {NULL, "atomic_add", "atomic_min", "atomic_max", "atomic_and", "atomic_or"};
  if (first_parameter(node) != 'A' || kpar_c_count(kpar_c_arguments(node)) != 2 || kpar_c_is_complex(node->type))
    return KPAR_NO_SCATTER;
  for (int kind = KPAR_SCATTER_ADD; kind < KPAR_COUNT(names); kind++)
    if (kpar_calls_builtin(node, names[kind])) return (kpar_scatter_kind)kind;
  return KPAR_NO_SCATTER;
}

static void note_kind(pointer_class *class, kpar_scatter_kind kind) {
  class->is_spoilt |= kind && class->kind && class->kind != kind;
  if (kind) class->kind = kind;
}

static void visit(search *in, const kpar_c_node *node, bool is_discarded);

// Visits all of an address but its base, whose class it returns, or NULL.
static pointer_class *visit_address(search *in, const kpar_c_node *address) {
  const kpar_c_node *base = base_of(address), *outer = in->excused;
  in->excused = base;
  visit(in, address, false);
  in->excused = outer;
  return base ? class_of(in, base->entity) : NULL;
}

static void visit_initial_value(search *in, const kpar_c_entity *variable, const kpar_c_node *value) {
  if (!variable || !class_of(in, variable)) {
    visit(in, value, false);
    return;
  }
  pointer_class *from = kpar_c_is_expression(value) ? visit_address(in, value) : (visit(in, value, false), NULL);
  pointer_class *to = class_of(in, variable);
  to->is_spoilt |=
      !from || from->is_spoilt || !value->type->base || !kpar_c_same_type(value->type->base, variable->type->base);
  if (!from || from == to) return;
  note_kind(to, from->kind);
  from->merged_into = to;
}

static void visit_call(search *in, const kpar_c_node *call, bool is_discarded) {
  const kpar_c_node *argument = kpar_c_arguments(call);
  const kpar_c_entity *callee = kpar_c_callee(call);
  kpar_scatter_kind kind = is_discarded ? kpar_scatter_kind_of(call) : KPAR_NO_SCATTER;
  if (kind || first_parameter(call) == 'S') {
    pointer_class *target = visit_address(in, argument);
    if (target) note_kind(target, kind);
    argument = argument->next;
  }
  visit(in, call->left, false);
  for (kpar_c_entity *const *parameter = callee ? callee->parameters : NULL; argument; argument = argument->next)
    visit_initial_value(in, parameter && *parameter ? *parameter++ : NULL, argument);
}

static bool discards(const search *in, const kpar_c_node *node, bool is_discarded, const kpar_c_node *child) {
  switch (node->kind) {
  case KPAR_C_EXPRESSION: return child != in->valued;
  case KPAR_C_FOR: return child == node->step;
  case KPAR_C_CAST: return node->type->kind == KPAR_C_VOID;
  case KPAR_C_PARENS: return is_discarded;
  case KPAR_C_CHOICE: return is_discarded && child != node->condition;
  case KPAR_C_BINARY: return node->operation == ',' && (is_discarded || child == node->left);
  default: return false;
  }
}

static void visit(search *in, const kpar_c_node *node, bool is_discarded) {
  if (node->kind == KPAR_C_CALL) {
    visit_call(in, node, is_discarded);
    return;
  }
  pointer_class *named = node->kind == KPAR_C_NAME && node != in->excused ? class_of(in, node->entity) : NULL;
  if (named) named->is_spoilt = true;
  const kpar_c_node *outer = in->valued;
  if (node->kind == KPAR_C_BLOCK_VALUE) in->valued = is_discarded ? NULL : node->right;
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (node->kind == KPAR_C_DECLARATOR && child == node->right)
      visit_initial_value(in, node->entity, child);
    else
      visit(in, child, discards(in, node, is_discarded, child));
  in->valued = outer;
}

static bool is_closed(const kpar_plan *plan) {
  unsigned traits = 0;
  for (const kpar_code *code = plan->codes; code; code = code->next) traits |= code->effects.traits;
  return traits & KPAR_TRAIT_ATOMIC && !plan->has_opaque &&
         !(traits & (KPAR_TRAIT_OPAQUE | KPAR_TRAIT_FOREIGN | KPAR_TRAIT_WILD | KPAR_TRAIT_STATE));
}

static bool is_located_view(const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_VIEW && symbol->location >= 0;
}

static bool has_atomics(kpar_type type) {
  return type == KPAR_I32 || type == KPAR_U32 || type == KPAR_F32 || type == KPAR_I64 || type == KPAR_U64 ||
         type == KPAR_F64;
}

static void list_scatters(const search *in, kpar_scatters *found) {
  int listed = 0;
  for (const kpar_symbol *view = in->plan->arguments; view; view = view->next) {
    if (!is_located_view(view)) continue;
    pointer_class *class = class_of_array(in, view);
    class->is_spoilt |= !class->kind || view->overlaps || !view->is_written || !has_atomics(view->type) ||
                        (!class->is_spoilt && ++listed > KPAR_MAX_SCATTERS);
  }
  for (const kpar_symbol *view = in->plan->arguments; view; view = view->next) {
    pointer_class *class = is_located_view(view) ? class_of_array(in, view) : NULL;
    if (!class || class->is_spoilt) continue;
    if (!class->group) class->group = 2U << found->count;
    found->items[found->count++] = (kpar_scatter){view, class->kind, class->group};
  }
}

const kpar_scatters *kpar_find_scatters(const kpar_plan *plan, kpar_arena *arena) {
  static const kpar_scatters none;
  if (!is_closed(plan)) return &none;
  kpar_scatters *found = kpar_arena_alloc(arena, sizeof *found);
  size_t classes = (size_t)plan->entity_count + 1 + (size_t)plan->location_count;
  search in = {plan, .classes = kpar_arena_alloc(arena, classes * sizeof(pointer_class))};
  if (!found || !in.classes) return NULL;
  for (int h = 0; h < plan->header_count; h++) visit(&in, plan->header[h]->parsed.root, false);
  for (const kpar_code *code = plan->codes; code; code = code->next) visit(&in, code->source->parsed.root, false);
  found->is_closed = true;
  found->classes = in.classes;
  list_scatters(&in, found);
  return found;
}

unsigned kpar_scatter_group(const kpar_scatters *scatters, const kpar_plan *plan, const kpar_c_node *call) {
  const kpar_c_node *base = base_of(kpar_c_arguments(call));
  const kpar_symbol *array = base ? kpar_symbol_of(base->entity) : NULL;
  if (array && array->kind == KPAR_SYMBOL_SCRATCH) return 0;
  const pointer_class *class = base ? class_of(&(search){plan, .classes = scatters->classes}, base->entity) : NULL;
  return class && class->group ? class->group : KPAR_UNGROUPED;
}
