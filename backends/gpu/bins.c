// Histograms in a block's shared memory: array reducers that the launch only adds to, and small views that it only adds
// to atomically. Integers are added at once, by atomics. A real term waits until its iteration is over and the block is
// together again, and is then added in f64, in an order that the work items' numbers fix.
#include "backends/gpu/emit.h"

enum {
  ROOM = 60 << 10, // every GPU can give a block this much beside the exchange
  COPIES_ROOM = 32 << 10,
  FEW_BYTES = 64, // of bins, on which a warp's atomics would mostly collide
  MAX_TERMS = 8   // of one reducer, that an iteration holds
};

// A statement that adds to a bin.
typedef struct kpar_gpu_term {
  const kpar_c_node *update;
  const kpar_gpu_bins *bins;
  int id;
  const struct kpar_gpu_term *next;
} term;

static bool is_real(const kpar_reduction *reduction) { return kpar_type_is_float(reduction->fields[0].type); }
static int bin_size(const kpar_reduction *reduction) {
  return is_real(reduction) || kpar_type_size(reduction->fields[0].type) == 8 ? 8 : 4;
}
static const char *bin_type(const kpar_reduction *reduction) {
  return is_real(reduction) ? "f64" : bin_size(reduction) == 8 ? "u64" : "u32";
}

static bool names(const kpar_c_node *node, const kpar_reduction *reduction) {
  return node->kind == KPAR_C_NAME && kpar_symbol_of(node->entity) == reduction->fields[0].partial;
}

// The `h[k] += x`, or the like, that the statement is; or NULL.
static const kpar_c_node *update_in(const kpar_c_node *statement, const kpar_reduction *reduction) {
  const kpar_c_node *update =
      statement->kind == KPAR_C_EXPRESSION && statement->left ? kpar_c_bare(statement->left) : NULL;
  if (!update || (update->kind != KPAR_C_ASSIGNMENT && update->kind != KPAR_C_INCREMENT)) return NULL;
  const kpar_c_node *element = kpar_c_bare(update->left);
  if ((update->operation != '+' && update->operation != '-') || element->kind != KPAR_C_ELEMENT ||
      !names(element->left, reduction) || !kpar_c_is_integer(kpar_c_arguments(element)->type))
    return NULL;
  const kpar_c_type *type = update->right ? kpar_c_promoted(update->right->type) : NULL;
  return !type || kpar_c_is_integer(type) || (is_real(reduction) && kpar_c_is_float(type)) ? update : NULL;
}

typedef struct {
  const kpar_reduction *reduction;
  int mentions, updates;
} census;

// The last statement of a ({ }) gives a value, so none there counts as an update.
static void count_uses(census *found, const kpar_c_node *node, bool gives_value) {
  found->mentions += names(node, found->reduction);
  found->updates += !gives_value && update_in(node, found->reduction);
  for (const kpar_c_node *child = node->children; child; child = child->next)
    count_uses(found, child, gives_value || node->kind == KPAR_C_BLOCK_VALUE);
}

// A short array whose subscripts may be constants once loops are unrolled is better off in registers.
static bool wants_bins(const kpar_plan *plan, const kpar_reduction *reduction) {
  int64_t bytes = reduction->length * (int64_t)kpar_type_size(reduction->fields[0].type);
  for (const kpar_code *code = plan->codes; code && bytes > FEW_BYTES; code = code->next)
    for (const kpar_access_record *access = code->accesses; access; access = access->next)
      if (access->symbol == reduction->fields[0].partial && access->indices && access->indices->depends) return true;
  return kpar_gpu_is_in_workspace(reduction);
}

static bool can_have_bins(const kpar_plan *plan, const kpar_reduction *reduction) {
  census found = {reduction, .mentions = 0};
  if (reduction->reducer->join != KPAR_JOIN_SUM ||
      !(is_real(reduction) || kpar_type_is_integer(reduction->fields[0].type)))
    return false;
  for (const kpar_code *code = plan->codes; code; code = code->next)
    count_uses(&found, code->source->parsed.root, false);
  bool repeats =
      plan->policy >= KPAR_POLICY_TEAM || plan->root.has_loops || plan->root.effects.traits & KPAR_TRAIT_LOOPS;
  return found.mentions == found.updates && (!is_real(reduction) || (!repeats && found.updates <= MAX_TERMS));
}

static void place_bins(const kpar_reduction *reduction, kpar_gpu_layout *layout) {
  int bytes = (int)kpar_round_up(reduction->length * bin_size(reduction), 8), copies = is_real(reduction) ? 8 : 1;
  while (copies > 1 && layout->bin_bytes + copies * bytes > COPIES_ROOM) copies /= 2;
  if (layout->bin_count == KPAR_GPU_MAX_BINS || layout->bin_bytes + bytes > ROOM) return;
  layout->bins[layout->bin_count++] = (kpar_gpu_bins){reduction, layout->bin_bytes, copies};
  layout->bin_bytes += copies * bytes;
}

static bool may_be_scatter(const kpar_plan *plan, const kpar_symbol *view) {
  if (view->kind != KPAR_SYMBOL_VIEW || !view->is_written || view->rank != 1 || view->unit != 0 ||
      !kpar_type_is_integer(view->type))
    return false;
  for (const kpar_code *code = plan->codes; code; code = code->next)
    for (const kpar_access_record *access = code->accesses; access; access = access->next)
      if (access->symbol == view && !access->is_atomic) return false;
  return true;
}

static bool uses_shared_memory(const kpar_plan *plan) {
  for (const kpar_symbol *array = plan->storage; array; array = array->next)
    if (array->kind == KPAR_SYMBOL_SCRATCH && array->node->level == 0) return true;
  return plan->raw;
}

// A scan runs its body twice, and throws away what the first run adds to other reducers.
void kpar_gpu_find_bins(const kpar_plan *plan, kpar_gpu_layout *layout) {
  for (const kpar_reduction *reduction = plan->reductions; reduction; reduction = reduction->next_in_plan)
    if (reduction->scans) return;
  if (plan->has_opaque || uses_shared_memory(plan)) return;
  KPAR_FOR_EACH_RESULT(reduction, plan)
  if (wants_bins(plan, reduction) && can_have_bins(plan, reduction)) place_bins(reduction, layout);
  if (plan->policy >= KPAR_POLICY_TEAM) return; // a team may add too few terms to repay a view's bins
  for (const kpar_symbol *view = plan->arguments; view && layout->target_count < KPAR_GPU_MAX_BINS; view = view->next)
    if (may_be_scatter(plan, view)) layout->targets[layout->target_count++] = view;
  if (layout->target_count)
    layout->target_room = (int)kpar_max(0, COPIES_ROOM - layout->bin_bytes) / layout->target_count;
}

const kpar_gpu_bins *kpar_gpu_bins_of(const kpar_gpu_layout *layout, const kpar_reduction *reduction) {
  for (int b = 0; b < layout->bin_count; b++)
    if (layout->bins[b].reduction == reduction) return &layout->bins[b];
  return NULL;
}

static void list_terms(kpar_gpu_emitter *gpu, const kpar_gpu_bins *bins, const kpar_c_node *node) {
  const kpar_c_node *update = update_in(node, bins->reduction);
  const term **list = is_real(bins->reduction) ? &gpu->terms : &gpu->counts;
  term *added = update ? kpar_emitter_alloc(&gpu->out, sizeof *added) : NULL;
  if (added) {
    *added = (term){update, bins, *list ? (*list)->id + 1 : 0, *list};
    *list = added;
  }
  for (const kpar_c_node *child = node->children; child; child = child->next) list_terms(gpu, bins, child);
}

static bool is_added_to(const kpar_gpu_emitter *gpu, const kpar_symbol *view) {
  bool is_target = false;
  for (int t = 0; t < gpu->layout.target_count; t++) is_target |= gpu->layout.targets[t] == view;
  for (int s = 0; is_target && gpu->scatters && s < gpu->scatters->count; s++)
    if (gpu->scatters->items[s].view == view) return gpu->scatters->items[s].kind == KPAR_SCATTER_ADD;
  return false;
}

// A view has bins only in the launches where it is small enough.
static void open_target(kpar_gpu_emitter *gpu, const kpar_symbol *view) {
  kpar_emitter *out = &gpu->out;
  const char *tag = view->tag, *extent = kpar_extent_of(out, view, 0);
  kpar_emit_line(out, "const kp_auto kp_target_%s = kp_open_target(kp_data_%s, %s <= %d ? (int)%s : 0, kp_free);", tag,
                 tag, extent, gpu->layout.target_room / (int)kpar_type_size(view->type), extent);
}

static bool has_bins(const kpar_gpu_emitter *gpu) {
  for (int t = 0; t < gpu->layout.target_count; t++)
    if (is_added_to(gpu, gpu->layout.targets[t])) return true;
  return gpu->layout.bin_count;
}

void kpar_gpu_open_bins(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_gpu_layout *layout = &gpu->layout;
  if (layout->target_count) {
    gpu->scatters = kpar_find_scatters(out->plan, &out->arena);
    out->text->failed |= !gpu->scatters;
  }
  if (!has_bins(gpu)) return;
  for (const kpar_gpu_bins *bins = layout->bins; bins < layout->bins + layout->bin_count; bins++) {
    const char *type = bin_type(bins->reduction);
    int id = bins->reduction->id;
    kpar_emit_line(out, "%s *const kp_bins%d = (%s *)(kp_shared + KP_EXCHANGE_BYTES + %d);", type, id, type,
                   bins->offset);
    kpar_emit_line(out, "kp_clear_bins(kp_bins%d, %d);", id, bins->copies * (int)bins->reduction->length);
    kpar_emit_line(out, "kp_reduction%d *const kp_part%d = nullptr;", id, id);
    for (const kpar_code *code = out->plan->codes; code; code = code->next)
      list_terms(gpu, bins, code->source->parsed.root);
  }
  if (layout->target_count) kpar_emit_line(out, "u8 *kp_free = kp_shared + KP_EXCHANGE_BYTES + %d;", layout->bin_bytes);
  for (int t = 0; t < layout->target_count; t++)
    if (is_added_to(gpu, layout->targets[t])) open_target(gpu, layout->targets[t]);
  kpar_emit_line(out, "%s", gpu->target->block_barrier);
}

void kpar_gpu_close_bins(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_gpu_layout *layout = &gpu->layout;
  if (has_bins(gpu)) kpar_emit_line(out, "%s", gpu->target->block_barrier);
  for (const kpar_gpu_bins *bins = layout->bins; bins < layout->bins + layout->bin_count; bins++)
    kpar_emit_line(out, "kp_sum_bins<%d, %d>(kp_parts[kp_block_index()].kp_part%d, kp_bins%d);",
                   (int)bins->reduction->length, bins->copies, bins->reduction->id, bins->reduction->id);
  for (int t = 0; t < layout->target_count; t++)
    if (is_added_to(gpu, layout->targets[t]))
      kpar_emit_line(out, "kp_close_target(kp_target_%s);", layout->targets[t]->tag);
}

void kpar_gpu_declare_terms(kpar_gpu_emitter *gpu) {
  for (const term *each = gpu->terms; each; each = each->next)
    kpar_emit_line(&gpu->out, "int kp_bin%d = -1;\nf64 kp_addend%d = 0;", each->id, each->id);
}

void kpar_gpu_add_terms(kpar_gpu_emitter *gpu) {
  for (const term *each = gpu->terms; each; each = each->next)
    kpar_emit_line(&gpu->out, "kp_add_in_order<%d, %d>(kp_bins%d, kp_bin%d, kp_addend%d);",
                   (int)each->bins->reduction->length, each->bins->copies, each->bins->reduction->id, each->id,
                   each->id);
}

bool kpar_gpu_print_scatter(kpar_printer *printer, const kpar_c_node *call) {
  const kpar_c_node *address = kpar_scatter_kind_of(call) ? kpar_c_bare(kpar_c_arguments(call)) : NULL;
  const kpar_symbol *view =
      address && address->kind == KPAR_C_ADDRESS ? kpar_symbol_of(kpar_c_object_of(address->left)) : NULL;
  if (!view || !is_added_to((kpar_gpu_emitter *)printer->out, view)) return false;
  kpar_c_place(&printer->c, call->first);
  kpar_gpu_print_between(printer, kpar_format(printer->out, "kp_add_to_target(kp_target_%s, ", view->tag), address,
                         ", ");
  kpar_gpu_print_between(printer, "(", kpar_c_arguments(call)->next, "))");
  return true;
}

bool kpar_gpu_print_update(kpar_printer *printer, const kpar_c_node *node) {
  kpar_emitter *out = printer->out;
  const kpar_gpu_emitter *gpu = (kpar_gpu_emitter *)out;
  const term *found = gpu->terms;
  while (found && found->update != node) found = found->next;
  if (!found)
    for (found = gpu->counts; found && found->update != node;) found = found->next;
  if (!found) return false;
  const kpar_reduction *reduction = found->bins->reduction;
  kpar_c_place(&printer->c, node->first);
  kpar_gpu_print_between(printer,
                         is_real(reduction) ? kpar_format(out, "(kp_bin%d = (int)(", found->id)
                                            : kpar_format(out, "kp_add_to_bin(kp_bins%d, %d, (int)(", reduction->id,
                                                          (int)reduction->length),
                         kpar_c_arguments(kpar_c_bare(node->left)),
                         is_real(reduction) ? kpar_format(out, "), kp_addend%d = ", found->id) : "), ");
  kpar_c_put(&printer->c, "%c(%s)", node->operation, bin_type(reduction));
  if (node->right)
    kpar_gpu_print_between(printer, "(", node->right, "))");
  else
    kpar_c_put(&printer->c, "1)");
  return true;
}
