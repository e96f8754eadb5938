// The rules for naming each kind of symbol, and the records and effects that doing so leaves.
#include "core/plan/use.h"

#include <stdio.h>

enum { WRITE = KPAR_USE_WRITE, LEAKS = KPAR_USE_STORED | KPAR_USE_PASSED };

// The message follows the symbol's name.
KPAR_PRINTF(3, 4) _Noreturn static void refuse(const kpar_walk *walk, const kpar_mention *at, const char *format, ...) {
  char rest[512];
  va_list values;
  va_start(values, format);
  vsnprintf(rest, sizeof rest, format, values);
  va_end(values);
  kpar_c_refuse(&walk->planner->unit, at->token, "'%s' %s",
                at->symbol->name ? at->symbol->name->text : at->token->name->text, rest);
}

// Such an array is a pointer or a struct in the generated code.
void kpar_check_sizeof(const kpar_walk *walk, const kpar_c_node *node) {
  const kpar_c_node *name = kpar_c_bare(node->left);
  kpar_symbol *array = name->kind == KPAR_C_NAME ? kpar_symbol_of(name->entity) : NULL;
  if (array && array->rank > 0 && array->kind != KPAR_SYMBOL_PRIVATE)
    refuse(walk, &(kpar_mention){array, .token = name->first},
           "is no C array: multiply its length by the sizeof of an element");
}

void kpar_check_dimension(const kpar_walk *walk, const kpar_c_node *call) {
  const kpar_c_node *name = kpar_c_bare(kpar_c_arguments(call)), *dimension = kpar_c_arguments(call)->next;
  kpar_symbol *array = name->kind == KPAR_C_NAME ? kpar_symbol_of(name->entity) : NULL;
  if (array && array->rank > 0 && dimension && dimension->is_constant && kpar_c_is_integer(dimension->type) &&
      (!walk->is_conditional || (dimension->kind == KPAR_C_NUMBER && !dimension->first->is_from_macro)) &&
      (uint64_t)dimension->value.integer >= (uint64_t)array->rank)
    refuse(walk, &(kpar_mention){array, .token = name->first}, "has rank %d, so it has no dimension %lld", array->rank,
           (long long)dimension->value.integer);
}

static bool is_left_to_compiler(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_NAME && node->first->is_macro;
}

static void check_subscripts(const kpar_walk *walk, const kpar_mention *at) {
  const kpar_symbol *symbol = at->symbol;
  int count = kpar_c_count(kpar_c_arguments(at->node));
  if (at->node->operation == '[' && symbol->rank > 1)
    refuse(walk, at, "has rank %d: write its indices as %s(i, j), in parentheses", symbol->rank, symbol->name->text);
  if (count != symbol->rank && !kpar_c_any(at->node, is_left_to_compiler, NULL))
    refuse(walk, at, "has rank %d, but is given %d %s", symbol->rank, count, count == 1 ? "index" : "indices");
}

static bool belongs_to_thread(const kpar_mention *at) {
  if (at->symbol->kind == KPAR_SYMBOL_RAW)
    return strncmp(at->token->name->text, "thread_", strlen("thread_")) == 0 &&
           at->token->entity->kind == KPAR_C_ENTITY_BUILTIN;
  return kpar_symbol_is_per_thread(at->symbol) || strcmp(at->symbol->name->text, "team_rank") == 0;
}

static void check_thread_is_known(const kpar_walk *walk, const kpar_mention *at) {
  if (walk->where.sees_thread) return;
  if (walk->where.level == KPAR_AT_ITEM)
    refuse(walk, at, "belongs to one work item: every local axis in use must be bound here");
  refuse(walk, at, "belongs to one thread: use it inside kp.per_thread or kp.team_thread_range");
}

// Why the symbol cannot be written here, or NULL.
static const char *write_ban(const kpar_walk *walk, const kpar_symbol *symbol) {
  bool is_deeper = walk->where.depth > symbol->depth;
  if (symbol->kind == KPAR_SYMBOL_VARIABLE && is_deeper)
    return "is read-only inside a deeper parallel loop; to collect a result, give that loop a reducer";
  if (symbol->kind == KPAR_SYMBOL_PARTIAL && is_deeper && symbol->reduction->scans)
    return "is a scan's variable, read-only inside a deeper parallel loop";
  if (symbol->kind == KPAR_SYMBOL_PRIVATE && walk->where.level == KPAR_AT_VECTOR)
    return "is a private, read-only inside a vector loop; use a reducer";
  bool is_variable = symbol->kind == KPAR_SYMBOL_VARIABLE || (symbol->kind == KPAR_SYMBOL_PRIVATE && !symbol->rank);
  return is_variable && walk->is_expression ? "is a variable, whose address a let, bound or condition may not take"
                                            : NULL;
}

// The address of a read-only view's element points to const, so the compiler sees to an escape that keeps it so.
static void check_readonly(const kpar_walk *walk, const kpar_mention *at) {
  bool is_handle = at->node && at->node->kind == KPAR_C_NAME;
  if (at->use & WRITE) refuse(walk, at, "is read-only, so its elements are const, and this writes one");
  if (at->use & KPAR_USE_CAST || (is_handle && at->use & LEAKS))
    refuse(walk, at, "is read-only, so its elements are const, and this may write one");
}

// Where a write is not allowed, mere doubt is taken for a read: opaque C is never refused for being so.
static bool may_write(const kpar_walk *walk, const kpar_mention *at) {
  const kpar_symbol *symbol = at->symbol;
  if (symbol->kind == KPAR_SYMBOL_PARTIAL && !symbol->reduction->scans) return true;
  if (symbol->readonly) check_readonly(walk, at);
  if (symbol->readonly || symbol->location < 0) return false;
  const char *ban = write_ban(walk, symbol);
  bool is_returned = at->use & KPAR_USE_RETURNED && at->node && walk->is_expression;
  if (ban && (at->use & WRITE || (!symbol->rank && (at->use & LEAKS || is_returned)))) refuse(walk, at, "%s", ban);
  return !ban && at->use & (WRITE | KPAR_USE_ESCAPES);
}

static void bind_partial(const kpar_walk *walk, const kpar_mention *at) {
  kpar_symbol *symbol = at->symbol;
  kpar_code *code = walk->code;
  if (walk->is_expression)
    refuse(walk, at,
           "holds a partial result inside its loop, so a let, bound or condition may not name it; "
           "the total is there after the loop");
  if (symbol->visit == code->source->id) return;
  symbol->visit = code->source->id;
  struct kpar_binding *partial = KPAR_NEW(walk->planner, struct kpar_binding);
  *partial = (struct kpar_binding){symbol, code->partials};
  code->partials = partial;
}

static void add_alias(kpar_planner *planner, struct kpar_alias **list, kpar_symbol *symbol) {
  for (const struct kpar_alias *alias = *list; alias; alias = alias->next)
    if (alias->symbol == symbol) return;
  struct kpar_alias *alias = KPAR_NEW(planner, struct kpar_alias);
  *alias = (struct kpar_alias){symbol, *list};
  *list = alias;
}

static bool is_visible(const kpar_symbol *symbol) {
  return !symbol || !symbol->name || symbol->name->symbol == symbol || (!symbol->id && !symbol->name->symbol);
}

// A let may be made of names that have since been hidden.
static kpar_affine visible_form(kpar_affine form) {
  for (int t = 0; t < form.count; t++)
    if (!is_visible(form.terms[t].symbol) || !is_visible(form.terms[t].scale))
      return (kpar_affine){.depends = form.depends};
  return form;
}

static const kpar_affine *indices_of(const kpar_walk *walk, const kpar_mention *at) {
  if (!at->node || at->node->kind != KPAR_C_ELEMENT || at->is_addressed || walk->code->source->parsed.is_opaque)
    return NULL;
  kpar_affine *indices = KPAR_NEW_ARRAY(walk->planner, kpar_affine, at->symbol->rank), *form = indices;
  for (const kpar_c_node *index = kpar_c_arguments(at->node); index; index = index->next)
    *form++ = visible_form(kpar_affine_of(walk->planner->plan, index));
  return indices;
}

static void record(const kpar_walk *walk, const kpar_mention *at, bool writes) {
  kpar_symbol *symbol = at->symbol;
  kpar_code *code = walk->code;
  bool reads = at->use & (KPAR_USE_READ | KPAR_USE_ESCAPES);
  symbol->is_accessed |= at->use != 0;
  symbol->is_written |= writes;
  symbol->is_surely_written |= (at->use & (WRITE | LEAKS)) && writes;
  if (symbol->location < 0) return;
  // A thread's own storage must be brought into scope even for its shape.
  if (at->use || writes || kpar_symbol_is_per_thread(symbol))
    kpar_locations_add(&code->effects.reads, symbol->location);
  if (writes) kpar_locations_add(&code->effects.writes, symbol->location);
  if (!reads && !writes) return;
  kpar_access_record *access = KPAR_NEW(walk->planner, kpar_access_record);
  *access = (kpar_access_record){code->accesses,
                                 symbol,
                                 at->token,
                                 at->node,
                                 reads,
                                 writes,
                                 (at->use & ~(unsigned)(KPAR_USE_READ | WRITE)) == KPAR_USE_ATOMIC && !at->is_addressed,
                                 walk->is_conditional,
                                 .indices = indices_of(walk, at)};
  code->accesses = access;
  symbol->access_count++;
}

void kpar_note_mention(kpar_walk *walk, kpar_mention at) {
  kpar_symbol *symbol = at.symbol;
  bool is_element = at.node && at.node->kind == KPAR_C_ELEMENT;
  if (belongs_to_thread(&at)) {
    check_thread_is_known(walk, &at);
    walk->traits |= KPAR_TRAIT_RANK | (symbol->kind == KPAR_SYMBOL_VALUE ? KPAR_TRAIT_NAMES_RANK : 0);
  }
  if (is_element) check_subscripts(walk, &at);
  if (symbol->kind == KPAR_SYMBOL_PARTIAL) bind_partial(walk, &at);
  int after = kpar_c_after_name(at.token)->mark;
  bool is_own_name = at.token->entity == symbol->entity;
  symbol->is_bare |= symbol->rank > 0 && is_own_name && !is_element && (at.node || (after != '(' && after != '['));
  symbol->is_addressed |=
      (at.is_addressed && (is_element || !at.node || !symbol->rank)) || at.use & KPAR_USE_ATOMIC || walk->in_typeof;
  if (at.is_addressed && symbol->location >= 0 && walk->is_expression && at.use & KPAR_USE_RETURNED)
    add_alias(walk->planner, &walk->code->aliases, symbol);
  if (at.use & KPAR_USE_ESCAPES && at.is_addressed && symbol->location >= 0 && symbol->kind != KPAR_SYMBOL_PARTIAL) {
    symbol->escapes = true;
    add_alias(walk->planner, &walk->planner->escaped, symbol);
  }
  record(walk, &at, may_write(walk, &at));
}

// All the work items of a team reach it at one address, whatever has become of its name.
static bool is_shared(const kpar_symbol *symbol) {
  return symbol->kind != KPAR_SYMBOL_VARIABLE && !kpar_symbol_is_per_thread(symbol);
}

struct kpar_standpoint {
  kpar_walk walk;
  const kpar_symbol *scope;
  const struct kpar_alias *escaped; // by then
};

// Whether its name means it there.
static bool is_in_scope(const kpar_symbol *scope, const kpar_symbol *symbol) {
  while (scope && scope->name != symbol->name) scope = scope->previous;
  return scope == symbol;
}

static bool calls_helper(const kpar_c_node *node, const void *unused) {
  (void)unused;
  return node->kind == KPAR_C_CALL && !kpar_builtin_of(kpar_c_callee(node));
}

// On a GPU each work item has a copy of a variable, and only a string shares its changes.
static void check_expression(const kpar_walk *walk, const kpar_mention *at) {
  if (walk->is_expression && at->symbol->kind == KPAR_SYMBOL_VARIABLE && walk->planner->plan->is_for_gpu &&
      walk->where.depth == at->symbol->depth && kpar_c_any(walk->code->source->parsed.root, calls_helper, NULL))
    refuse(walk, at, "has let go of its address, so this call may change it; on a GPU, make the call in a string");
}

static void note_wild_pointer(kpar_walk *walk, const kpar_symbol *scope, kpar_symbol *symbol) {
  if (!is_shared(symbol) && !is_in_scope(scope, symbol)) return;
  if (kpar_symbol_is_per_thread(symbol) && !walk->where.sees_thread) return;
  if (kpar_symbol_is_per_thread(symbol)) walk->traits |= KPAR_TRAIT_RANK;
  const kpar_mention at = {symbol, walk->code->source->parsed.tokens.items, NULL, KPAR_USE_READ, true};
  check_expression(walk, &at);
  record(walk, &at, !symbol->readonly && !write_ban(walk, symbol)); // even an expression may, in a helper
  walk->code->accesses->is_wild = true;
}

// A pointer that was found in memory may be any that has escaped.
void kpar_note_wild_pointers(kpar_walk *walk) {
  kpar_planner *planner = walk->planner;
  for (const struct kpar_alias *alias = planner->escaped; alias; alias = alias->next)
    note_wild_pointer(walk, planner->scope, alias->symbol);
  if (!walk->code) return;
  walk->code->wild = KPAR_NEW(planner, struct kpar_standpoint);
  *walk->code->wild = (struct kpar_standpoint){*walk, planner->scope, planner->escaped};
}

static void note_later_escapes(kpar_planner *planner, kpar_step *step, kpar_code *code) {
  struct kpar_standpoint *at = code ? code->wild : NULL;
  if (!at) return;
  for (const struct kpar_alias *alias = planner->escaped; alias != at->escaped; alias = alias->next)
    if (alias->symbol->id < step->id) note_wild_pointer(&at->walk, at->scope, alias->symbol);
  code->effects.traits |= at->walk.traits;
  kpar_effects_join(&step->effects, &code->effects);
}

void kpar_note_escapes_in_loops(kpar_planner *planner, kpar_step *step, bool repeats) {
  if (repeats || step->kind == KPAR_STEP_WHILE) note_later_escapes(planner, step, step->code);
  if (repeats) note_later_escapes(planner, step, step->stride);
  for (int d = 0; d < step->rank && repeats; d++) {
    note_later_escapes(planner, step, step->lo[d]);
    note_later_escapes(planner, step, step->hi[d]);
  }
  repeats |= step->kind == KPAR_STEP_SEQ || step->kind == KPAR_STEP_WHILE;
  for (int b = 0; b < 2; b++)
    for (kpar_step *inner = b ? step->otherwise : step->body; inner; inner = inner->next) {
      kpar_note_escapes_in_loops(planner, inner, repeats);
      kpar_effects_join(&step->effects, &inner->effects);
    }
}
