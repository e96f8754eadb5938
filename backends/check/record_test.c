// Has a checked kernel announce each string and expression, and compare its subscripts with their access records.
#include "backends/check/check.h"

#include <inttypes.h>

static int position_of(const kpar_code *code, const kpar_c_token *token) {
  return (int)(token - code->source->parsed.tokens.items);
}

static const char *recorded_index(kpar_emitter *out, const kpar_code *code, const kpar_access_record *access, int d) {
  return kpar_format(out, "kp_index%d_%d_%d", code->source->id, position_of(code, access->token), d);
}

static const char *value_of(kpar_emitter *out, const kpar_affine *form) {
  const char *sum = kpar_format(out, "%" PRIu64 "UL", (uint64_t)form->constant);
  for (const struct kpar_term *term = form->terms; term < form->terms + form->count; term++)
    sum = kpar_format(out, "%s + %" PRIu64 "UL * %s * %s", sum, (uint64_t)term->factor, term->symbol->name->spelling,
                      term->scale ? term->scale->name->spelling : "1");
  return sum;
}

// The forms are evaluated first, since the string may go on to hide the names in them.
void kpar_emit_code_start(kpar_emitter *out, const kpar_code *code) {
  kpar_check_emitter *checked = (kpar_check_emitter *)out;
  size_t tokens = (size_t)code->source->parsed.tokens.count + 1;
  checked->records = (const kpar_access_record **)kpar_emitter_alloc(out, tokens * sizeof(void *));
  checked->code = checked->records ? code : NULL;
  if (code->source->parsed.root->is_constant || !checked->code) return;
  kpar_emit_line(out, "if (kp_running != %d) kp_begin(kp_running = %d);", code->source->id, code->source->id);
  for (const kpar_access_record *access = code->accesses; access; access = access->next) {
    if (!access->node || access->node->kind != KPAR_C_ELEMENT) continue;
    const kpar_access_record **entry = &checked->records[position_of(code, access->token)];
    for (int d = 0; !*entry && access->indices && d < access->symbol->rank; d++)
      if (access->indices[d].is_known)
        kpar_emit_line(out, "const i64 %s = %s;", recorded_index(out, code, access, d),
                       value_of(out, &access->indices[d]));
    if (!*entry) *entry = access;
  }
}

static bool is_in_code(const kpar_check_emitter *checked, const kpar_c_node *node) {
  return checked->code && kpar_source_of(node->first->source) == checked->code->source;
}

static const kpar_access_record *record_of(const kpar_check_emitter *checked, const kpar_c_node *element) {
  return checked->records[position_of(checked->code, element->first)];
}

// The node is its own parent while it is printed, which keeps it from being wrapped again.
static void print_wrapped(kpar_printer *printer, const char *start, const kpar_c_node *node) {
  kpar_c_place(&printer->c, node->first);
  kpar_c_put(&printer->c, "%s", start);
  printer->c.brackets++;
  kpar_c_print(&printer->c, node);
  printer->c.brackets--;
  kpar_c_put(&printer->c, ")");
}

static bool print_index(kpar_printer *printer, const kpar_c_node *element, const kpar_c_node *node) {
  kpar_check_emitter *checked = (kpar_check_emitter *)printer->out;
  kpar_emitter *out = printer->out;
  const kpar_access_record *access = record_of(checked, element);
  if (!access || !access->indices || node == element->left) return false;
  int d = access->symbol->rank - kpar_c_count(node);
  if (!access->indices[d].is_known) return false;
  print_wrapped(printer,
                kpar_format(out, "KP_RECORDED(%d, kp_shape_%s.kp_extents[%d], %s, ", access->symbol->location,
                            access->symbol->tag, d, recorded_index(out, checked->code, access, d)),
                node);
  return true;
}

// The checker does not see this load, so it fails here if it is ever evaluated.
static bool print_unrecorded(kpar_printer *printer, const kpar_c_node *element) {
  const kpar_access_record *access = record_of((kpar_check_emitter *)printer->out, element);
  const kpar_symbol *view = kpar_symbol_of(element->left->entity);
  if (!kpar_is_constant_view(view) || (access && access->reads && !access->is_atomic)) return false;
  print_wrapped(printer, kpar_format(printer->out, "KP_UNRECORDED(%d, ", view->location), element);
  return true;
}

bool kpar_print_record_test(kpar_printer *printer, const kpar_c_node *node) {
  const kpar_c_node *parent = printer->ancestors->outer ? printer->ancestors->outer->node : NULL;
  if (parent == node || !is_in_code((kpar_check_emitter *)printer->out, node)) return false;
  if (node->kind == KPAR_C_ELEMENT && print_unrecorded(printer, node)) return true;
  return parent && parent->kind == KPAR_C_ELEMENT && print_index(printer, parent, node);
}
