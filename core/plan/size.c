// Sizes: the integer expressions that the host evaluates before a launch.
#include "core/plan/planner.h"

enum { MAX_SIZE_TOKENS = 256 };

typedef struct {
  kpar_planner *planner;
  const kpar_source *source;
  const kpar_c_token *token; // the next one; after a failure, the one at fault
} parser;

static const kpar_size *parse_sum(parser *in);

static const kpar_size *make(const parser *in, kpar_size size) {
  size.source = in->source;
  if (size.left) size.uses = size.left->uses | size.right->uses;
  kpar_size *copy = KPAR_NEW(in->planner, kpar_size);
  *copy = size;
  return copy;
}

static bool accept(parser *in, int mark) {
  bool is_next = in->token->mark == mark;
  in->token += is_next;
  return is_next;
}

static bool accept_name(parser *in, const char *name) {
  bool is_next = kpar_c_token_is(in->token, name);
  in->token += is_next;
  return is_next;
}

static const kpar_size *parse_number(parser *in) {
  const kpar_c_type *type;
  kpar_c_value value;
  if (in->token->kind != KPAR_C_TOKEN_NUMBER || !kpar_c_read_number(in->token, &type, &value) ||
      !kpar_c_is_integer(type) || value.integer < 0)
    return NULL;
  in->token++;
  return make(in, (kpar_size){'n', .number = value.integer});
}

typedef struct {
  const kpar_argument *given; // NULL if there is none
  kpar_name *name;
  const kpar_c_token *end;
} argument;

// An argument that only sizes name is never passed to the kernel.
static argument next_argument(const parser *in) {
  argument next = {.name = in->token->name ? kpar_name_for(in->planner, in->token->name->text) : NULL, in->token + 1};
  if (next.name && !next.name->symbol) next.given = kpar_given(in->planner, next.name);
  for (; next.given && next.given->kind == KPAR_ARGUMENT_TABLE; next.end += 2) {
    const char *table = next.name->text;
    bool has_key = next.end->mark == '.' && next.end[1].name;
    if (has_key) next.name = kpar_field_name(in->planner, table, next.end[1].name->text);
    next.given = has_key ? kpar_given(in->planner, next.name) : NULL;
    if (!next.given) kpar_refuse_table(in->planner, table, in->token, next.end);
  }
  return next;
}

static const kpar_size *parse_extent(parser *in) {
  if (!accept(in, '(')) return NULL;
  const argument next = next_argument(in);
  const kpar_argument *given = next.given;
  if (!given || given->kind != KPAR_ARGUMENT_VIEW) return NULL;
  const kpar_name *name = next.name;
  in->token = next.end;
  const kpar_c_token *comma = in->token;
  const kpar_size *dimension = accept(in, ',') ? parse_number(in) : NULL;
  if (dimension && dimension->number >= given->view->rank)
    kpar_refuse_in(in->planner, in->source, comma->line, "'%s' has rank %d, so it has no dimension %.*s", name->text,
                   given->view->rank, comma[1].length, comma[1].text);
  if (!dimension || !accept(in, ')')) return NULL;
  return make(in, (kpar_size){'e', KPAR_SIZE_USES_ARGUMENTS, dimension->number, .name = name});
}

static int64_t integer_of(const kpar_argument *given) { return kpar_element_integer(given->type, &given->value); }

static const kpar_size *parse_hosts_integer(parser *in, kpar_name *name) {
  if (name->symbol || name->is_local_anywhere || in->token->name->entity) return NULL; // the script hides it
  kpar_look_up_definition(in->planner, name);
  const kpar_constant *number = name->hosts_number;
  if (!number || !kpar_c_is_integer(kpar_c_basic(number->type))) return NULL;
  in->token++;
  return make(in, (kpar_size){'n', .number = number->value.integer});
}

static const kpar_size *parse_argument(parser *in) {
  const argument next = next_argument(in);
  const kpar_argument *given = next.given;
  if (!given) return parse_hosts_integer(in, next.name);
  if (!kpar_argument_is_number(given)) return NULL;
  if (!kpar_type_is_integer(given->type) && !given->is_cell) return NULL; // a cell is refused by name, once evaluated
  const kpar_name *name = next.name;
  in->token = next.end;
  if (given->kind == KPAR_ARGUMENT_SCALAR) return make(in, (kpar_size){'a', KPAR_SIZE_USES_ARGUMENTS, .name = name});
  return make(in, (kpar_size){'n', .number = integer_of(given)});
}

static const kpar_size *parse_factor(parser *in) {
  if (accept(in, '+')) return parse_factor(in);
  if (accept(in, '-')) {
    const kpar_size *right = parse_factor(in);
    return right ? make(in, (kpar_size){'-', .left = make(in, (kpar_size){.operation = 'n'}), .right = right}) : NULL;
  }
  if (accept(in, '(')) {
    const kpar_size *inner = parse_sum(in);
    return inner && accept(in, ')') ? inner : NULL;
  }
  if (accept_name(in, "extent")) return parse_extent(in);
  if (accept_name(in, "team_size")) return make(in, (kpar_size){'t', .uses = KPAR_SIZE_USES_SHAPE});
  if (accept_name(in, "vector_length")) return make(in, (kpar_size){'v', .uses = KPAR_SIZE_USES_SHAPE});
  return in->token->name ? parse_argument(in) : parse_number(in);
}

static const kpar_size *parse_chain(parser *in, const char *operations, const kpar_size *(*operand)(parser *)) {
  const kpar_size *left = operand(in);
  while (left && in->token->mark && in->token->mark < KPAR_C_ARROW && strchr(operations, in->token->mark)) {
    char operation = in->token++->text[0];
    const kpar_size *right = operand(in);
    left = right ? make(in, (kpar_size){operation, .left = left, .right = right}) : NULL;
  }
  return left;
}

static const kpar_size *parse_product(parser *in) { return parse_chain(in, "*/%", parse_factor); }
static const kpar_size *parse_sum(parser *in) { return parse_chain(in, "+-", parse_product); }

const kpar_size *kpar_plan_size(kpar_planner *planner, kpar_site site, const char *text, const char *what,
                                unsigned banned) {
  kpar_source *source = kpar_source_add(planner, text, site, false);
  const kpar_c_tokens tokens = kpar_c_preprocess(&planner->unit, &source->c, false);
  parser in = {planner, source, tokens.items};
  const kpar_size *size = tokens.count <= MAX_SIZE_TOKENS ? parse_sum(&in) : NULL;
  if (in.token->kind != KPAR_C_END) size = NULL;
  const kpar_argument *stop = size ? NULL : next_argument(&in).given;
  if (stop && kpar_argument_is_number(stop) && kpar_type_is_float(stop->type))
    kpar_refuse(planner, site, "%s must be a size, but '%s' is a float; in Lua, // divides integers", what, stop->name);
  if (!size)
    kpar_refuse(planner, site,
                "%s must be a size, known at launch, but \"%.200s\" is not (at '%.*s'): use + - * / %% over integers, "
                "integer arguments, constants, team_size, vector_length and extent(v, d), in at most %d tokens",
                what, text, in.token->length, in.token->length ? in.token->text : "", MAX_SIZE_TOKENS);
  if (size->uses & banned & KPAR_SIZE_USES_ARGUMENTS)
    kpar_refuse(planner, site, "%s is compiled in, so \"%s\" may not use extent or plain arguments; pass a kp.const",
                what, text);
  if (size->uses & banned) kpar_refuse(planner, site, "%s decides team_size, so \"%s\" may not use it", what, text);
  return size;
}

// Returns what went wrong, or NULL.
static const char *combine(char operation, int64_t left, int64_t right, int64_t *value) {
  static const char overflow[] = "overflows 64 bits";
  switch (operation) {
  case '+': return __builtin_add_overflow(left, right, value) ? overflow : NULL;
  case '-': return __builtin_sub_overflow(left, right, value) ? overflow : NULL;
  case '*': return __builtin_mul_overflow(left, right, value) ? overflow : NULL;
  default:
    if (right == 0) return "divides by zero";
    if (left == INT64_MIN && right == -1) return overflow;
    *value = operation == '/' ? left / right : left % right;
    return NULL;
  }
}

static int64_t leaf_value(const kpar_size *size, const kpar_bindings *bindings, const kpar_shape *shape) {
  switch (size->operation) {
  case 'a': return integer_of(kpar_bound(bindings, size->name));
  case 'e': return kpar_bound(bindings, size->name)->view->extent[size->number];
  case 't': return shape->team_size;
  case 'v': return shape->vector_length;
  default: return size->number;
  }
}

bool kpar_size_evaluate(const kpar_size *size, const kpar_bindings *bindings, const kpar_shape *shape, int64_t *value,
                        kpar_error *error) {
  int64_t left, right;
  if (size->operation == 'a' && kpar_bound(bindings, size->name)->is_cell) {
    kpar_error_set(error, "the size \"%s\" names the cell '%s', but must be known before the launch runs",
                   size->source->c.text, size->name->text);
    kpar_site_blame(size->source->site, error);
    return false;
  }
  if (!size->left) {
    *value = leaf_value(size, bindings, shape);
    return true;
  }
  if (!kpar_size_evaluate(size->left, bindings, shape, &left, error) ||
      !kpar_size_evaluate(size->right, bindings, shape, &right, error))
    return false;
  const char *fault = combine(size->operation, left, right, value);
  if (!fault) return true;
  kpar_error_set(error, "the size \"%s\" %s", size->source->c.text, fault);
  kpar_site_blame(size->source->site, error);
  return false;
}
