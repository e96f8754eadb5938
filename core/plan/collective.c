// Team collectives and tile statements, lowered to the simpler statements that both emitters know.
#include "core/plan/planner.h"

typedef struct {
  kpar_planner *planner;
  kpar_block *block;
  const kpar_node *origin;
  kpar_context where;
} lowering;

#define FORMAT(out, ...) kpar_planner_format((out)->planner, __VA_ARGS__)

static kpar_node *derive(const lowering *out, kpar_node fields) {
  kpar_node *node = KPAR_NEW(out->planner, kpar_node);
  *node = fields;
  node->what = out->origin->what;
  node->site = out->origin->site;
  node->is_internal = true;
  return node;
}

static kpar_step *add(const lowering *out, kpar_node fields) {
  return kpar_plan_statement(out->planner, out->block, derive(out, fields), out->where);
}

static void let(const lowering *out, const char *name, const char *code) {
  add(out, (kpar_node){KPAR_NODE_LET, .name = name, .code = code});
}

static kpar_node string(const char *code) { return (kpar_node){KPAR_NODE_CODE, .code = code}; }

static void add_loop(const lowering *out, kpar_node loop, const kpar_node *children, int count) {
  const kpar_node **block = KPAR_NEW_ARRAY(out->planner, const kpar_node *, count);
  for (int c = 0; c < count; c++) block[c] = derive(out, children[c]);
  loop.children = block;
  loop.child_count = count;
  add(out, loop);
}

static void each_thread(const lowering *out, const char *code) {
  add_loop(out, (kpar_node){.kind = KPAR_NODE_PER_THREAD}, (kpar_node[]){string(code)}, 1);
}

static void each_element(const lowering *out, const char *count, const char *code) {
  const kpar_node loop = {KPAR_NODE_RANGE, .over = KPAR_OVER_THREADS | KPAR_OVER_LANES,
                          .rank = 1,       .index = {"kp_e"},
                          .hi = {count},   .is_async = out->origin->kind == KPAR_NODE_COPY_ASYNC};
  add_loop(out, loop, (kpar_node[]){string(code)}, 1);
}

// Declares `name` as `value` where `condition` holds. Otherwise it is 0, and the launch fails with the message.
static void let_if(const lowering *out, const char *name, const char *value, const char *condition,
                   const char *message) {
  const kpar_source *source = kpar_source_add(out->planner, "", out->origin->site, false);
  int id = kpar_assertion_add(out->planner, source, 1, FORMAT(out, "%s: %s", out->origin->what, message));
  let(out, name, FORMAT(out, "kp_require(%d, %s) ? %s : 0", id, condition, value));
  out->block->parent->effects.traits |= KPAR_TRAIT_ASSERTS | KPAR_TRAIT_ORDERED;
}

static void let_integer(const lowering *out, const char *name, const char *code, const char *otherwise) {
  add(out, (kpar_node){KPAR_NODE_LET, .name = name, .type = "i64", .code = code ? code : otherwise});
}

static const kpar_field *only_field(const lowering *out) {
  const kpar_reducer *reducer = out->origin->reducers[0];
  if (reducer->field_count != 1 || reducer->length)
    kpar_refuse(out->planner, out->origin->site, "%s takes a reducer of one variable that is no array",
                out->origin->what);
  return reducer->fields;
}

// Leaves the total in kp_joined, and for a scan each thread's prefix in kp_prefix.
static void join_over_threads(const lowering *out, bool scans) {
  const kpar_node loop = {KPAR_NODE_PER_THREAD, .name = "kp_joined", .reducers = out->origin->reducers,
                          .reducer_count = 1, .scan_count = scans};
  const kpar_node block[] = {string("if (final) kp_prefix = kp_joined;"),
                             {KPAR_NODE_LET, .name = "kp_given", .code = out->origin->code},
                             {KPAR_NODE_CODE, .code = "kp_joined = kp_given;", .contributes = true}};
  add_loop(out, loop, block + !scans, KPAR_COUNT(block) - !scans);
}

static void lower_team_reduce(const lowering *out) {
  const char *name = only_field(out)->name;
  join_over_threads(out, false);
  let(out, name, "kp_joined");
}

static void lower_team_scan(const lowering *out) {
  const kpar_node *node = out->origin;
  const kpar_field *field = only_field(out);
  if (node->global && node->reducers[0]->join != KPAR_JOIN_SUM)
    kpar_refuse(out->planner, node->site, "kp.team_scan with 'global' needs the reducer kp.sum");
  add(out, (kpar_node){KPAR_NODE_PRIVATE, .name = "kp_prefix", .type = field->type});
  join_over_threads(out, true);
  if (node->global) {
    add(out, (kpar_node){KPAR_NODE_VAR, .name = "kp_base", .type = field->type, .code = "0"});
    add(out, string(FORMAT(out, "kp_base = atomic_add(&%s, kp_joined);", node->global)));
  }
  add(out, (kpar_node){KPAR_NODE_PRIVATE, .name = field->name, .type = field->type});
  each_thread(out, FORMAT(out, "%s = kp_prefix%s;", field->name, node->global ? " + kp_base" : ""));
  if (node->total) let(out, node->total, "kp_joined");
}

static kpar_symbol *find(const lowering *out, const char *name, bool (*fits)(const kpar_symbol *), const char *what) {
  kpar_symbol *symbol = kpar_lookup(out->planner, kpar_name_for(out->planner, name), false);
  if (!symbol || !fits(symbol))
    kpar_refuse(out->planner, out->origin->site, "%s needs %s, and '%s' is not one", out->origin->what, what, name);
  symbol->is_flat = true;
  return symbol;
}

static bool is_private(const kpar_symbol *symbol) { return symbol->kind == KPAR_SYMBOL_PRIVATE; }
static bool is_view(const kpar_symbol *symbol) { return symbol->kind == KPAR_SYMBOL_VIEW; }
static bool is_team_scratch(const kpar_symbol *symbol) {
  return symbol->kind == KPAR_SYMBOL_SCRATCH && !kpar_symbol_is_per_thread(symbol);
}
static bool is_memory(const kpar_symbol *symbol) { return is_view(symbol) || is_team_scratch(symbol); }

static const char *count_of(const lowering *out, const kpar_symbol *array) {
  const char *count = FORMAT(out, "extent(%s, 0)", array->name->text);
  for (int d = 1; d < array->rank; d++) count = FORMAT(out, "%s * extent(%s, %d)", count, array->name->text, d);
  return count;
}

static const char *fits_in(const lowering *out, const char *start, const char *count, const kpar_symbol *array) {
  return FORMAT(out, "(%s >= 0 && %s <= %s - %s)", start, start, count_of(out, array), count);
}

// Declares kp_offset, kp_pad, and kp_count: the valid elements of a tile.
static void declare_window(const lowering *out, const kpar_symbol *view, const char *tile) {
  const kpar_node *node = out->origin;
  let_integer(out, "kp_offset", node->offset, "0");
  let_integer(out, "kp_asked", node->valid, tile);
  let(out, "kp_pad", node->pad ? node->pad : "0");
  let(out, "kp_valid", FORMAT(out, "kp_max(kp_min(kp_asked, %s), 0)", tile));
  let_if(out, "kp_count", "kp_valid", FORMAT(out, "kp_valid == 0 || %s", fits_in(out, "kp_offset", "kp_valid", view)),
         FORMAT(out, "the valid elements from 'offset' on do not fit in '%s'", view->name->text));
}

static const char *padded_element(const lowering *out, const char *target, const kpar_symbol *view) {
  return FORMAT(out, "if (kp_e < kp_count) %s = kp_flat(%s, kp_offset + kp_e); else %s = kp_pad;", target,
                view->name->text, target);
}

static void lower_tile(const lowering *out) {
  const kpar_node *node = out->origin;
  const kpar_symbol *tile = find(out, node->name, is_private, "a private");
  const kpar_symbol *view = find(out, node->view, is_memory, "a view or team scratch");
  const char *length = tile->rank ? FORMAT(out, "kp_length_%s", tile->tag) : "1";
  const char *item = tile->rank ? FORMAT(out, "%s[kp_k]", node->name) : node->name;
  out->planner->plan->needs_team_size = node;
  declare_window(out, view, FORMAT(out, "%s * team_size", length));
  const char *element = node->striped ? "kp_k * team_size + team_rank" : FORMAT(out, "team_rank * %s + kp_k", length);
  const char *move = node->kind == KPAR_NODE_TILE_LOAD
                         ? padded_element(out, item, view)
                         : FORMAT(out, "if (kp_e < kp_count) kp_flat(%s, kp_offset + kp_e) = %s;", node->view, item);
  each_thread(out,
              FORMAT(out, "for (i64 kp_k = 0; kp_k < %s; kp_k++) { const i64 kp_e = %s; %s }", length, element, move));
}

static void lower_scratch_load(const lowering *out) {
  const kpar_symbol *tile = find(out, out->origin->name, is_team_scratch, "team scratch");
  const kpar_symbol *view = find(out, out->origin->view, is_memory, "a view or team scratch");
  if (tile == view) kpar_refuse(out->planner, out->origin->site, "kp.scratch_load cannot load a tile from itself");
  const char *count = count_of(out, tile);
  declare_window(out, view, count);
  each_element(out, count, padded_element(out, FORMAT(out, "kp_flat(%s, kp_e)", tile->name->text), view));
}

static void lower_copy(const lowering *out) {
  const kpar_node *node = out->origin;
  const kpar_symbol *tile = find(out, node->name, is_team_scratch, "team scratch");
  const kpar_symbol *view = find(out, node->view, is_view, "a view argument");
  if (tile->type != view->type)
    kpar_refuse(out->planner, node->site, "kp.copy_async converts nothing, but '%s' is %s and '%s' is %s", node->name,
                kpar_type_name(tile->type), node->view, kpar_type_name(view->type));
  out->planner->plan->uses_phases = true;
  let_integer(out, "kp_offset", node->offset, "0");
  let_integer(out, "kp_at", node->at, "0");
  let_integer(out, "kp_asked", node->valid, FORMAT(out, "%s - kp_at", count_of(out, tile)));
  let_if(out, "kp_count", "kp_asked",
         FORMAT(out, "kp_asked == 0 || (kp_asked > 0 && %s && %s)", fits_in(out, "kp_offset", "kp_asked", view),
                fits_in(out, "kp_at", "kp_asked", tile)),
         FORMAT(out, "the copy does not fit in '%s' or in '%s'", node->view, node->name));
  each_element(out, "kp_count",
               FORMAT(out, "kp_copy(kp_flat(%s, kp_at + kp_e), kp_flat(%s, kp_offset + kp_e), %d);", node->name,
                      node->view, tile->node->level));
}

static void lower_phase(const lowering *out) {
  const kpar_node *node = out->origin;
  out->planner->plan->uses_phases = true;
  if (node->kind == KPAR_NODE_COMMIT) {
    if (node->name) let(out, node->name, "kp_phase");
    add(out, (kpar_node){KPAR_NODE_CODE, .code = "kp_commit(); kp_phase++;", .by_everyone = true});
    return;
  }
  let_integer(out, "kp_token", node->code, NULL);
  let_if(out, "kp_later", "kp_phase - 1 - kp_token", "kp_token >= 0 && kp_token < kp_phase",
         "that phase has not been committed");
  add(out, (kpar_node){KPAR_NODE_CODE, .code = "kp_wait(kp_later);", .by_everyone = true});
  add(out, (kpar_node){.kind = KPAR_NODE_BARRIER});
}

void kpar_plan_collective(kpar_planner *planner, kpar_block *block, const kpar_node *node, kpar_context where) {
  const lowering out = {planner, block, node, where};
  switch (node->kind) {
  case KPAR_NODE_TEAM_REDUCE: lower_team_reduce(&out); break;
  case KPAR_NODE_TEAM_SCAN: lower_team_scan(&out); break;
  case KPAR_NODE_TILE_LOAD:
  case KPAR_NODE_TILE_STORE: lower_tile(&out); break;
  case KPAR_NODE_SCRATCH_LOAD: lower_scratch_load(&out); break;
  case KPAR_NODE_COPY_ASYNC: lower_copy(&out); break;
  default: lower_phase(&out); break;
  }
}
