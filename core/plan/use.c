#include "core/plan/use.h"

enum {
  LEVEL = KPAR_USE_LEVEL,
  HERE = (1 << LEVEL) - 1,
  READ = KPAR_USE_READ,
  WRITE = KPAR_USE_WRITE,
  FOREIGN = KPAR_TRAIT_ORDERED | KPAR_TRAIT_LIBRARY | KPAR_TRAIT_LOOPS | KPAR_TRAIT_FOREIGN | KPAR_TRAIT_WILD,
  OPAQUE = FOREIGN | KPAR_TRAIT_OPAQUE,
  MAX_PASSES = 16 // then every pointer is taken to escape, which keeps the time linear
};

// A value's use has two levels: what is done to what it points to, and what is done anywhere beyond. An object's use
// has the object's own before those.
static void visit_value(kpar_walk *walk, const kpar_c_node *node, unsigned use);
static void visit(kpar_walk *walk, const kpar_c_node *node);

kpar_summary *kpar_summary_of(kpar_planner *planner, const kpar_c_entity *entity) {
  if (!entity->note) ((kpar_c_entity *)entity)->note = KPAR_NEW(planner, kpar_summary);
  return entity->note;
}

static unsigned use_of(kpar_walk *walk, const kpar_c_entity *variable) {
  if (variable->is_static || variable->is_hosts || variable->kind != KPAR_C_ENTITY_VARIABLE) return KPAR_USE_STORED;
  return kpar_summary_of(walk->planner, variable)->use | (walk->gives_up ? KPAR_USE_STORED : 0);
}

static void add_use(kpar_walk *walk, const kpar_c_entity *variable, unsigned use) {
  unsigned *known = &kpar_summary_of(walk->planner, variable)->use;
  walk->has_changed |= (use & ~*known) != 0;
  *known |= use;
}

static unsigned anywhere(unsigned use) { return (use | use >> LEVEL | use >> 2 * LEVEL) & HERE; }

static void mention(kpar_walk *walk, kpar_mention found) {
  found.use = walk->is_evaluated ? found.use & HERE : 0;
  if (walk->in_subscript && found.use && found.symbol->rank > 0) walk->traits |= KPAR_TRAIT_INDIRECT;
  if (walk->is_last_pass && walk->code) kpar_note_mention(walk, found);
}

static void visit_children(kpar_walk *walk, const kpar_c_node *node) {
  for (const kpar_c_node *child = node->children; child; child = child->next) visit(walk, child);
}

static void visit_indices(kpar_walk *walk, const kpar_c_node *first) {
  bool was_in_subscript = walk->in_subscript;
  walk->in_subscript = true;
  for (const kpar_c_node *index = first; index; index = index->next) visit_value(walk, index, 0);
  walk->in_subscript = was_in_subscript;
}

static void visit_conditionally(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  bool was_conditional = walk->is_conditional;
  walk->is_conditional = true;
  if (node && kpar_c_is_expression(node)) visit_value(walk, node, use);
  if (node && !kpar_c_is_expression(node)) visit(walk, node);
  walk->is_conditional = was_conditional;
}

static void visit_initialiser(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  if (node->kind != KPAR_C_LIST) {
    visit_value(walk, node, use);
    return;
  }
  for (const kpar_c_node *item = node->children; item; item = item->next)
    if (item->kind == KPAR_C_DESIGNATOR)
      visit(walk, item);
    else
      visit_initialiser(walk, item, use);
}

// Whether the record is a union, or has a nameless one. Another member may then read a pointer as an integer, or set
// it.
static bool overlays(const kpar_c_type *type) {
  if (type->kind != KPAR_C_RECORD) return false;
  bool is_found = type->record->is_union;
  for (int m = 0; m < type->record->count && !is_found; m++)
    is_found = !type->record->members[m].name && overlays(type->record->members[m].type);
  return is_found;
}

static unsigned use_of_overlay(kpar_walk *walk, const kpar_c_node *member, unsigned use) {
  const kpar_c_type *whole = kpar_c_points(member->left->type) ? member->left->type->base : member->left->type;
  if (!kpar_c_holds_pointers(whole) || !overlays(whole)) return 0;
  if (use >> LEVEL) walk->traits |= KPAR_TRAIT_WILD;
  return KPAR_USE_STORED << LEVEL;
}

static void visit_own_variable(kpar_walk *walk, const kpar_c_entity *variable, unsigned use) {
  // Whoever is given its address may change it, and what it points to may be another static.
  unsigned changing = kpar_c_is_const(variable->type) ? 0 : use & (WRITE | KPAR_USE_ESCAPES | KPAR_USE_RETURNED);
  bool reaches_state = kpar_c_holds_pointers(variable->type) && anywhere(use >> LEVEL) & ~(unsigned)READ;
  if (variable->is_static && (changing || reaches_state)) walk->traits |= KPAR_TRAIT_STATE | KPAR_TRAIT_ORDERED;
  if (!kpar_c_holds_pointers(variable->type)) return;
  if (variable->is_static && use >> LEVEL) walk->traits |= KPAR_TRAIT_WILD;
  add_use(walk, variable, use >> LEVEL);
}

static void visit_name(kpar_walk *walk, const kpar_c_node *node, unsigned use, bool is_addressed) {
  const kpar_c_entity *entity = node->entity;
  kpar_symbol *symbol = kpar_symbol_of(entity);
  if (entity->kind == KPAR_C_ENTITY_VARIABLE && !entity->is_hosts) visit_own_variable(walk, entity, use);
  if (entity->kind == KPAR_C_ENTITY_FUNCTION) walk->traits |= kpar_summary_of(walk->planner, entity)->traits;
  if (entity->is_hosts && entity->is_static) walk->traits |= FOREIGN; // the host's function or pointer
  if (!symbol) return;
  // A view's bare name is an object that points to the elements.
  bool is_handle = entity->type->kind == KPAR_C_HANDLE;
  mention(walk, (kpar_mention){symbol, node->first, node, is_handle ? use >> LEVEL : use, is_addressed || is_handle});
  for (const struct kpar_alias *alias = symbol->aliases; alias; alias = alias->next)
    mention(walk, (kpar_mention){alias->symbol, node->first, NULL, anywhere(use >> LEVEL), true});
}

static void visit_through(kpar_walk *walk, const kpar_c_node *pointer, unsigned use) {
  if (use >> LEVEL) walk->traits |= KPAR_TRAIT_WILD;
  visit_value(walk, pointer, (use & HERE) | anywhere(use >> LEVEL) << LEVEL);
}

static bool is_element_call(const kpar_c_node *node) {
  const kpar_builtin *builtin = node->kind == KPAR_C_CALL ? kpar_builtin_of(kpar_c_callee(node)) : NULL;
  return builtin && builtin->signature[1] == 'E' && kpar_c_arguments(node);
}

static bool is_object(const kpar_c_node *node) {
  kpar_c_node_kind kind = node->kind;
  return kind == KPAR_C_NAME || kind == KPAR_C_ELEMENT || kind == KPAR_C_SUBSCRIPT || kind == KPAR_C_MEMBER ||
         kind == KPAR_C_DEREFERENCE || kind == KPAR_C_COMPOUND_LITERAL || is_element_call(node);
}

static void visit_object(kpar_walk *walk, const kpar_c_node *node, unsigned use, bool is_addressed) {
  node = kpar_c_bare(node);
  if (node->type->qualifiers & KPAR_C_VOLATILE) walk->traits |= KPAR_TRAIT_STATE | KPAR_TRAIT_ORDERED;
  if (node->kind == KPAR_C_MEMBER && use & WRITE) use |= READ; // a store to a bit-field loads its neighbours
  if (node->kind == KPAR_C_MEMBER) use |= use_of_overlay(walk, node, use);
  if (!is_object(node)) {
    visit_value(walk, node, use >> LEVEL);
  } else if (node->kind == KPAR_C_NAME) {
    visit_name(walk, node, use, is_addressed);
  } else if (node->kind == KPAR_C_ELEMENT) {
    mention(walk, (kpar_mention){kpar_symbol_of(node->left->entity), node->first, node, use, is_addressed});
    visit_indices(walk, kpar_c_arguments(node));
  } else if (node->kind == KPAR_C_CALL) {
    visit_value(walk, kpar_c_arguments(node), use & HERE);
    visit_indices(walk, kpar_c_arguments(node)->next);
  } else if (node->kind == KPAR_C_COMPOUND_LITERAL) {
    visit(walk, node->children);
    visit_initialiser(walk, node->right, use >> LEVEL);
  } else if (node->operation == '.' || node->left->type->kind == KPAR_C_ARRAY) {
    visit_object(walk, node->left, use, is_addressed);
  } else {
    visit_through(walk, node->left, use);
  }
  if (node->kind == KPAR_C_SUBSCRIPT) visit_value(walk, node->right, 0);
}

// Whoever gets an object's address gets the pointers in it too.
static void visit_address(kpar_walk *walk, const kpar_c_node *object, unsigned use, bool is_addressed) {
  unsigned beyond = use >> LEVEL | (use & KPAR_USE_ESCAPES ? KPAR_USE_STORED : 0);
  visit_object(walk, object, (use & HERE) | beyond << LEVEL | beyond << 2 * LEVEL, is_addressed);
}

static unsigned use_before_conversion(kpar_walk *walk, const kpar_c_type *from, const kpar_c_type *to, unsigned use) {
  if (!kpar_c_points(from) || to->kind == KPAR_C_VOID || to->kind == KPAR_C_BOOL) return use;
  if (kpar_c_is_integer(to))
    return walk->planner->writes_through_integers ? KPAR_USE_STORED | KPAR_USE_CAST : KPAR_USE_DOUBTED;
  if (to->kind != KPAR_C_POINTER) return use;
  // Pointers that are seen as something else may be taken away, or replaced by any.
  if (kpar_c_holds_pointers(from->base) && !kpar_c_same_type(from->base, to->base)) {
    use |= KPAR_USE_STORED << LEVEL;
    walk->traits |= KPAR_TRAIT_WILD;
  }
  bool is_guarded = kpar_c_is_const(to->base) && use & KPAR_USE_ESCAPES && !(use & KPAR_USE_CAST);
  return is_guarded ? (use & ~(unsigned)KPAR_USE_ESCAPES) | KPAR_USE_DOUBTED : use;
}

static void visit_cast(kpar_walk *walk, const kpar_c_node *cast, unsigned use) {
  bool gives_pointer = cast->type->kind == KPAR_C_POINTER;
  if (gives_pointer && use & KPAR_USE_STORED && !kpar_c_is_const(cast->type->base)) use |= KPAR_USE_CAST;
  if (gives_pointer && use && kpar_c_is_integer(cast->left->type) && !cast->left->is_constant) {
    walk->traits |= KPAR_TRAIT_WILD;
    walk->has_changed |= use & WRITE && !walk->planner->writes_through_integers;
    walk->planner->writes_through_integers |= (use & WRITE) != 0;
  }
  visit(walk, cast->children);
  visit_value(walk, cast->left, use_before_conversion(walk, cast->left->type, cast->type, use));
}

static void visit_assignment(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  const kpar_c_entity *object = kpar_c_object_of(node->left);
  visit_object(walk, node->left, node->operation ? READ | WRITE | use << LEVEL : WRITE, false);
  if (node->right) visit_value(walk, node->right, use | (object ? use_of(walk, object) : KPAR_USE_STORED));
}

static void visit_builtin_argument(kpar_walk *walk, const kpar_c_node *argument, char letter, unsigned use) {
  const kpar_c_node *bare = kpar_c_bare(argument);
  bool sets_pointers =
      strchr("WAO", letter) && kpar_c_points(argument->type) && kpar_c_holds_pointers(argument->type->base);
  if (sets_pointers) walk->traits |= KPAR_TRAIT_WILD;
  if (letter == '=') {
    visit_object(walk, argument, WRITE, false);
  } else if (letter == 'A' || letter == 'O') {
    use = KPAR_USE_ATOMIC | READ | (letter == 'A' ? WRITE : 0);
    if (bare->kind == KPAR_C_ADDRESS) visit_address(walk, bare->left, use, false);
    if (bare->kind != KPAR_C_ADDRESS) visit_value(walk, argument, use);
  } else {
    // A copy may move pointers anywhere.
    visit_value(walk, argument,
                letter == 'W'   ? WRITE | use
                : letter == 'R' ? READ | KPAR_USE_STORED << LEVEL
                : letter == 't' ? KPAR_USE_STORED
                : letter == '.' ? READ
                                : 0);
  }
}

static void visit_builtin_call(kpar_walk *walk, const kpar_c_node *call, const kpar_builtin *builtin, unsigned use) {
  int position = 0;
  walk->traits |= builtin->traits;
  if (builtin->signature[1] == 'S' && kpar_c_arguments(call) && walk->is_last_pass) kpar_check_dimension(walk, call);
  if (builtin->kind == KPAR_BUILTIN_SCRATCH)
    mention(walk, (kpar_mention){walk->planner->plan->raw, kpar_c_bare(call->left)->first, NULL, use, true});
  for (const kpar_c_node *argument = kpar_c_arguments(call); argument; argument = argument->next)
    visit_builtin_argument(walk, argument, kpar_builtin_parameter(builtin, position++), use);
}

// A parameter's summary says where the call's own use comes in.
static unsigned use_of_argument(kpar_walk *walk, const kpar_c_entity *parameter, unsigned result) {
  unsigned use = use_of(walk, parameter), returned = use & (KPAR_USE_RETURNED | KPAR_USE_RETURNED << LEVEL);
  return (use & ~returned) | (returned & HERE ? result : 0) | (returned >> LEVEL ? anywhere(result) << LEVEL : 0);
}

static void visit_call(kpar_walk *walk, const kpar_c_node *call, unsigned use) {
  const kpar_c_entity *callee = kpar_c_callee(call);
  if (kpar_builtin_of(callee)) {
    visit_builtin_call(walk, call, kpar_builtin_of(callee), use);
    return;
  }
  kpar_c_entity *const *parameter = callee && !callee->is_uncertain ? callee->parameters : NULL;
  if (!parameter) walk->traits |= FOREIGN;
  walk->may_recurse |= parameter && !kpar_summary_of(walk->planner, callee)->is_acyclic;
  visit_value(walk, call->left, 0);
  // This one gives its argument back without the const.
  unsigned passed =
      KPAR_USE_PASSED | (kpar_c_token_is(call->left->first, "__builtin_assume_aligned") ? use & WRITE : 0);
  for (const kpar_c_node *argument = kpar_c_arguments(call); argument; argument = argument->next)
    visit_value(walk, argument, parameter && *parameter ? use_of_argument(walk, *parameter++, use) : passed);
}

// C evaluates such an operand of sizeof or typeof.
static bool has_variable_length(const kpar_c_node *operand) {
  return operand && kpar_c_is_expression(operand) && kpar_c_bare(operand)->kind != KPAR_C_NAME &&
         operand->type->kind == KPAR_C_ARRAY && kpar_c_size_of(operand->type) < 0;
}

static void visit_unevaluated(kpar_walk *walk, const kpar_c_node *node) {
  if (has_variable_length(node->left)) {
    visit_conditionally(walk, node->left, 0);
    return;
  }
  const kpar_walk before = *walk;
  walk->is_evaluated = false;
  walk->in_typeof |= node->kind == KPAR_C_TYPEOF;
  if (walk->is_last_pass && walk->code && node->kind == KPAR_C_SIZEOF) kpar_check_sizeof(walk, node);
  visit_children(walk, node);
  walk->is_evaluated = before.is_evaluated;
  walk->in_typeof = before.in_typeof;
  walk->traits = before.traits | (walk->traits & (KPAR_TRAIT_RANK | KPAR_TRAIT_NAMES_RANK));
}

static void visit_block_value(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  for (const kpar_c_node *item = node->body->children; item; item = item->next)
    if (node->right && item->kind == KPAR_C_EXPRESSION && item->left == node->right)
      visit_value(walk, node->right, use);
    else if (node->right && !item->next)
      visit_value(walk, node->right, use), visit(walk, item);
    else
      visit(walk, item);
}

static void visit_binary(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  visit_value(walk, node->left, node->operation == ',' ? 0 : use);
  if (node->operation == KPAR_C_AND || node->operation == KPAR_C_OR)
    visit_conditionally(walk, node->right, 0);
  else
    visit_value(walk, node->right, use);
}

static void visit_operation(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  switch (node->kind) {
  case KPAR_C_ADDRESS: visit_address(walk, node->left, use, true); break;
  case KPAR_C_INCREMENT:
  case KPAR_C_ASSIGNMENT: visit_assignment(walk, node, use); break;
  case KPAR_C_CALL: visit_call(walk, node, use); break;
  case KPAR_C_CAST: visit_cast(walk, node, use); break;
  case KPAR_C_BINARY: visit_binary(walk, node, use); break;
  case KPAR_C_SIZEOF: visit_unevaluated(walk, node); break;
  case KPAR_C_BLOCK_VALUE: visit_block_value(walk, node, use); break;
  case KPAR_C_CHOICE:
    visit_value(walk, node->condition, node->left ? 0 : use);
    visit_conditionally(walk, node->left, use);
    visit_conditionally(walk, node->right, use);
    break;
  case KPAR_C_PARENS:
  case KPAR_C_GENERIC:
    if (node->left) visit_value(walk, node->left, use);
    if (!node->left) visit_children(walk, node);
    break;
  default: visit_children(walk, node);
  }
}

static void visit_value(kpar_walk *walk, const kpar_c_node *node, unsigned use) {
  if (node->target) use = use_before_conversion(walk, node->type, node->target, use);
  if (node->type->kind != KPAR_C_ARRAY && !kpar_c_holds_pointers(node->type)) use = 0;
  if (!is_object(node))
    visit_operation(walk, node, use);
  else if (node->type->kind == KPAR_C_ARRAY)
    visit_address(walk, node, use, true);
  else
    visit_object(walk, node, READ | use << LEVEL, false);
}

static bool is_final(const kpar_c_node *condition) {
  condition = kpar_c_bare(condition);
  return condition->kind == KPAR_C_NAME && condition->entity->is_hosts && kpar_c_token_is(condition->first, "final");
}

static void visit_control(kpar_walk *walk, const kpar_c_node *node) {
  bool runs_once = node->kind == KPAR_C_DO && node->condition->is_constant && !node->condition->value.integer;
  if (node->kind >= KPAR_C_FOR && !runs_once) walk->traits |= KPAR_TRAIT_LOOPS;
  for (const kpar_c_node *child = node->children; child; child = child->next) {
    bool is_sure =
        node->kind == KPAR_C_IF && (child == node->condition || (child == node->body && is_final(node->condition)));
    if (is_sure)
      visit(walk, child);
    else
      visit_conditionally(walk, child, 0);
  }
}

static void visit_declarator(kpar_walk *walk, const kpar_c_node *node) {
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (child == node->right)
      visit_initialiser(walk, child, use_of(walk, node->entity));
    else
      visit(walk, child);
  if (walk->is_last_pass && walk->code && node->right) kpar_note_initial_value(walk->planner, node);
}

static void visit(kpar_walk *walk, const kpar_c_node *node) {
  bool was_evaluated = walk->is_evaluated;
  if (kpar_c_is_expression(node)) {
    visit_value(walk, node, 0);
  } else if (node->kind >= KPAR_C_IF && node->kind <= KPAR_C_DO) {
    visit_control(walk, node);
  } else if (node->kind == KPAR_C_RETURN && node->left) {
    visit_value(walk, node->left, KPAR_USE_RETURNED);
  } else if (node->kind == KPAR_C_DECLARATOR) {
    visit_declarator(walk, node);
  } else if (node->kind == KPAR_C_TYPEOF) {
    visit_unevaluated(walk, node);
  } else {
    if (node->kind == KPAR_C_GOTO) walk->traits |= KPAR_TRAIT_LOOPS;
    walk->is_evaluated |= node->kind == KPAR_C_BOUND;
    visit_children(walk, node);
    walk->is_evaluated = was_evaluated;
  }
}

static bool is_assigned(const kpar_c_token *name) {
  const kpar_c_token *after = name + 1;
  if (after->mark == '(' || after->mark == '[') after = kpar_c_partner(after) + 1;
  if (name[-1].mark == '*' || name[-1].name || after[-1].kind == KPAR_C_END) return false;
  return after->mark == '=' || after->mark >= KPAR_C_COMPOUND || after->mark == KPAR_C_PLUS_PLUS ||
         after->mark == KPAR_C_MINUS_MINUS;
}

// Opaque C may do anything to all that it names. An expression has no side effects, so it only reads.
static void doubt_tokens(kpar_walk *walk, const kpar_c_token *token, const kpar_c_token *end, bool is_written_out) {
  unsigned use = READ | (walk->is_expression ? KPAR_USE_RETURNED : KPAR_USE_DOUBTED);
  for (; token < end; token++) {
    const kpar_c_entity *entity = token->name ? token->entity : NULL;
    const kpar_builtin *builtin = kpar_builtin_of(entity);
    kpar_symbol *symbol =
        builtin && builtin->kind == KPAR_BUILTIN_SCRATCH ? walk->planner->plan->raw : kpar_symbol_of(entity);
    if (builtin) walk->traits |= builtin->traits;
    if (entity && entity->kind == KPAR_C_ENTITY_FUNCTION)
      walk->traits |= kpar_summary_of(walk->planner, entity)->traits;
    if (!symbol) continue;
    mention(walk, (kpar_mention){symbol, token, NULL, use | (is_written_out && is_assigned(token) ? WRITE : 0),
                                 symbol->rank > 0 || builtin});
    for (const struct kpar_alias *alias = symbol->aliases; alias; alias = alias->next)
      mention(walk, (kpar_mention){alias->symbol, token, NULL, use, true});
  }
}

static void visit_text(kpar_walk *walk, const kpar_c_node *root) {
  if (kpar_c_is_expression(root))
    visit_value(walk, root, KPAR_USE_RETURNED | KPAR_USE_RETURNED << LEVEL);
  else
    visit(walk, root);
}

void kpar_walk_text(kpar_walk *walk, const kpar_c_text *text) {
  walk->is_evaluated = walk->has_changed = true;
  for (int pass = 0; walk->has_changed && !walk->gives_up; pass++) {
    walk->has_changed = false;
    walk->gives_up = pass == MAX_PASSES;
    visit_text(walk, text->root);
  }
  walk->is_last_pass = true;
  visit_text(walk, text->root);
  if (text->is_opaque) {
    walk->traits |= OPAQUE;
    doubt_tokens(walk, text->tokens.items, text->tokens.items + text->tokens.count, true);
    for (const kpar_c_reach *reach = text->reached; reach; reach = reach->next)
      doubt_tokens(walk, reach->macro->body, reach->macro->body + reach->macro->count, false);
  }
  if (walk->traits & KPAR_TRAIT_WILD) kpar_note_wild_pointers(walk);
}

typedef struct {
  const kpar_c_text *text;
  const kpar_c_node *definition;
} helper;

// Returns whether anything more was learnt.
static bool summarise(kpar_planner *planner, helper given, bool gives_up) {
  const kpar_c_node *definition = given.definition;
  const kpar_c_entity *function = definition->entity;
  kpar_summary *summary = kpar_summary_of(planner, function);
  kpar_walk walk = {planner, .traits = summary->traits, .gives_up = gives_up, .is_evaluated = true};
  visit(&walk, definition->body);
  if (definition->is_opaque) {
    walk.traits |= OPAQUE;
    doubt_tokens(&walk, definition->first, definition->last, false);
    // There may be many helpers, so each takes the traits of any assertion that a macro might hold.
    if (given.text->reached) walk.traits |= KPAR_TRAIT_ASSERTS | KPAR_TRAIT_MATH;
  }
  for (kpar_c_entity **parameter = function->parameters; *parameter && (definition->is_opaque || gives_up); parameter++)
    add_use(&walk, *parameter, READ | KPAR_USE_DOUBTED | KPAR_USE_RETURNED);
  if (gives_up) walk.traits |= OPAQUE | KPAR_TRAIT_ASSERTS | KPAR_TRAIT_MATH;
  bool is_acyclic = summary->is_acyclic || !walk.may_recurse;
  walk.has_changed |= walk.traits != summary->traits || is_acyclic != summary->is_acyclic;
  summary->traits = walk.traits;
  summary->is_acyclic = is_acyclic;
  return walk.has_changed;
}

static int list_helpers(const kpar_plan *plan, helper *helpers) {
  int count = 0;
  for (int h = 0; h < plan->header_count; h++) {
    const kpar_c_text *text = &plan->header[h]->parsed;
    for (const kpar_c_node *node = text->root->children; node; node = node->next) {
      if (node->kind != KPAR_C_FUNCTION_DEFINITION) continue;
      if (helpers) helpers[count] = (helper){text, node};
      count++;
    }
  }
  return count;
}

// The passes go up and down by turns, so that few are needed whether helpers come before their callers or after.
void kpar_summarise_helpers(kpar_planner *planner) {
  int count = list_helpers(planner->plan, NULL);
  helper *helpers = KPAR_NEW_ARRAY(planner, helper, count);
  list_helpers(planner->plan, helpers);
  bool has_changed = true;
  for (int pass = 0; has_changed && pass <= MAX_PASSES; pass++) {
    has_changed = false;
    for (int h = 0; h < count; h++)
      has_changed |= summarise(planner, helpers[pass % 2 ? count - 1 - h : h], pass == MAX_PASSES);
  }
  for (int h = 0; h < count; h++) {
    kpar_summary *summary = kpar_summary_of(planner, helpers[h].definition->entity);
    if (!summary->is_acyclic) summary->traits |= KPAR_TRAIT_RECURSES | KPAR_TRAIT_LOOPS;
  }
}
