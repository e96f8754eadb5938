// Streams: views that a range touches only at its own index, plus one constant. A work item loads all its elements of
// them before it runs its iterations on registers, and stores them afterwards. So its loads are wide, and in flight
// together.
#include "backends/gpu/emit.h"

#include <inttypes.h>

enum {
  PACK_BYTES = 16,
  HELD_BYTES = 192, // in a work item's registers
  SHORT_BODY = 150, // tokens
  LONG_BODY = 600,
  UNSURE = KPAR_TRAIT_OPAQUE | KPAR_TRAIT_FOREIGN | KPAR_TRAIT_WILD | KPAR_TRAIT_STATE | KPAR_TRAIT_ASSERTS
};

#define FOR_EACH_ACCESS(access, code, view)                                                                            \
  for (const kpar_access_record *(access) = (code)->accesses; access; (access) = (access)->next)                       \
    if ((access)->symbol == (view))

static bool may_jump(const kpar_code *code) { return code->returns || code->continues || code->labels; }

// Whether every iteration makes such an access, which shows too that the element exists.
static bool is_sure(const kpar_plan *plan, const kpar_symbol *view, bool writes) {
  for (const kpar_step *step = plan->root.body; step; step = step->next)
    if (step->code && !may_jump(step->code)) FOR_EACH_ACCESS(access, step->code, view) {
        if (!access->is_conditional && (access->writes || !writes)) return true;
      }
  return false;
}

static bool is_stream(const kpar_plan *plan, const kpar_symbol *view, int64_t *shift) {
  bool is_first = true;
  if (plan->has_opaque || plan->root.effects.traits & UNSURE || view->kind != KPAR_SYMBOL_VIEW || view->rank != 1 ||
      view->unit != 0 || view->overlaps || view->is_addressed)
    return false;
  for (const kpar_code *code = plan->codes; code; code = code->next) FOR_EACH_ACCESS(access, code, view) {
      if (!access->indices) return false;
      kpar_affine form = *access->indices;
      if (!is_first && form.constant != *shift) return false;
      *shift = form.constant;
      form.constant = 0;
      if (kpar_affine_index(&form) != plan->root.index[0]) return false;
      is_first = false;
    }
  return is_sure(plan, view, view->is_written);
}

// Whether the first statement of C to name the view only writes it. In a scan that might be in the final run alone.
static bool is_written_first(const kpar_plan *plan, const kpar_symbol *view) {
  const kpar_step *step = plan->root.body;
  while (!kpar_effects_touch(&step->effects, view->location)) step = step->next;
  if (step->kind != KPAR_STEP_CODE || plan->kind == KPAR_LAUNCH_SCAN) return false;
  for (const kpar_c_node *statement = step->code->source->parsed.root->children; statement;
       statement = statement->next) {
    bool writes = false;
    FOR_EACH_ACCESS(access, step->code, view) {
      if (access->token > statement->last) continue;
      if (access->reads || access->is_conditional) return false;
      writes = true;
    }
    if (writes) return !may_jump(step->code);
  }
  return false;
}

static bool is_loaded(const kpar_plan *plan, const kpar_symbol *view) {
  for (const kpar_code *code = plan->codes; code; code = code->next) FOR_EACH_ACCESS(access, code, view) {
      if (access->reads) return !is_written_first(plan, view);
    }
  return false;
}

// A run puts neighbouring work items' iterations apart, which would spoil any other access that moves with the index.
static bool minds_runs(const kpar_plan *plan, const kpar_symbol *view) {
  for (const kpar_code *code = plan->codes; code; code = code->next) FOR_EACH_ACCESS(access, code, view) {
      for (int d = 0; d < view->rank && !access->is_atomic; d++)
        if (!access->indices || !access->indices[d].is_known || access->indices[d].depends) return true;
    }
  return false;
}

// Each of these calls a subroutine, and the compiler spills what it holds for other copies of the body.
static int long_divisions(const kpar_c_node *node) {
  int count = node->kind == KPAR_C_BINARY && (node->operation == '/' || node->operation == '%') &&
              kpar_c_is_integer(node->type) && node->type->kind >= KPAR_C_LONG && !node->right->is_constant;
  for (const kpar_c_node *child = node->children; child; child = child->next) count += long_divisions(child);
  return count;
}

int kpar_gpu_copies_of_body(const kpar_plan *plan) {
  unsigned traits = plan->root.effects.traits;
  int64_t tokens = 0;
  for (const kpar_source *source = plan->sources; source; source = source->next) tokens += source->parsed.tokens.count;
  if (plan->root.has_loops || traits & (KPAR_TRAIT_LOOPS | KPAR_TRAIT_STATE) || tokens > LONG_BODY) return 1;
  int divisions = 0;
  for (const kpar_code *code = plan->codes; code; code = code->next)
    divisions += long_divisions(code->source->parsed.root);
  if (divisions > 2) return 1; // two are what splitting an index takes
  bool is_long = tokens > SHORT_BODY || traits & (KPAR_TRAIT_MATH | KPAR_TRAIT_ASSERTS | KPAR_TRAIT_PRINTS);
  KPAR_FOR_EACH_RESULT(reduction, plan)
  is_long |= reduction->length && !kpar_type_is_integer(reduction->fields[0].type);
  return is_long ? 4 : tokens > SHORT_BODY / 3 ? 16 : KPAR_GPU_MAX_COPIES;
}

// The bytes of registers that an iteration holds for its scans.
static int term_bytes(const kpar_plan *plan) {
  int bytes = 0;
  KPAR_FOR_EACH_RESULT(reduction, plan)
  for (int f = 0; f < reduction->field_count && reduction->scans; f++)
    bytes += (int)kpar_max(4, (int64_t)kpar_type_size(reduction->fields[f].type));
  return bytes;
}

void kpar_gpu_find_streams(const kpar_plan *plan, kpar_gpu_layout *layout) {
  int copies = kpar_gpu_copies_of_body(plan), bytes = term_bytes(plan), widest = 1;
  bool has_work = plan->kind == KPAR_LAUNCH_SCAN;
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->kind != KPAR_SYMBOL_VIEW || !view->access_count) continue;
    int size = (int)kpar_type_size(view->type);
    int64_t shift = 0;
    has_work = true;
    if (layout->stream_count < KPAR_GPU_MAX_STREAMS && is_stream(plan, view, &shift)) {
      layout->streams[layout->stream_count++] = (kpar_gpu_stream){view, shift, is_loaded(plan, view)};
      widest = (int)kpar_max(widest, size);
      bytes += size;
    } else if (minds_runs(plan, view)) {
      widest = PACK_BYTES;
    }
  }
  if (!has_work) return;
  layout->run = layout->stream_count ? (int)kpar_min(PACK_BYTES / widest, copies) : 1;
  while (layout->run > 1 && layout->run * bytes > HELD_BYTES) layout->run /= 2;
  layout->rounds = (int)kpar_min(layout->run == 1 ? 8 : 4, copies / layout->run);
  while (layout->rounds > 1 && layout->rounds * layout->run * bytes > HELD_BYTES) layout->rounds /= 2;
}

#define FOR_EACH_STREAM(stream, gpu)                                                                                   \
  for (const kpar_gpu_stream *(stream) = (gpu)->layout.streams;                                                        \
       (stream) < (gpu)->layout.streams + (gpu)->layout.stream_count; (stream)++)

static const char *address_of(kpar_emitter *out, const kpar_gpu_stream *stream, const char *index) {
  return stream->shift ? kpar_format(out, "kp_data_%s + (%s + (i64)%" PRIu64 "UL)", stream->view->tag, index,
                                     (uint64_t)stream->shift)
                       : kpar_format(out, "kp_data_%s + %s", stream->view->tag, index);
}

const char *kpar_gpu_are_aligned(kpar_gpu_emitter *gpu, const char *index) {
  const char *all = "";
  bool gains = gpu->layout.run > 1;
  FOR_EACH_STREAM(stream, gpu) {
    all = kpar_format(&gpu->out, "%s%skp_is_aligned<KP_RUN>(%s)", all, *all ? " && " : "",
                      address_of(&gpu->out, stream, index));
    gains |= kpar_type_is_complex(stream->view->type);
  }
  return gains ? all : "false";
}

bool kpar_gpu_fixes_order(const kpar_plan *plan) {
  KPAR_FOR_EACH_RESULT(reduction, plan)
  if (reduction->reducer->join != KPAR_JOIN_SUM || !kpar_type_is_integer(reduction->fields[0].type)) return true;
  return false;
}

const kpar_gpu_stream *kpar_gpu_narrowest_stream(const kpar_gpu_layout *layout) {
  const kpar_gpu_stream *narrowest = layout->streams;
  for (const kpar_gpu_stream *stream = narrowest; stream < layout->streams + layout->stream_count; stream++)
    if (kpar_type_size(stream->view->type) < kpar_type_size(narrowest->view->type)) narrowest = stream;
  return narrowest;
}

// The start of a sector, if all the streams are aligned there. Otherwise the views are taken to start at one.
void kpar_gpu_declare_phase(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_gpu_stream *narrowest = kpar_gpu_narrowest_stream(&gpu->layout);
  const char *phase = kpar_format(out, "((u64)kp_lo + %d) %% 32", (int)(narrowest->shift & 31));
  if (gpu->layout.run > 1 && !kpar_gpu_fixes_order(out->plan)) {
    kpar_emit_line(out, "const int kp_past = kp_place_in_sector(%s);", address_of(out, narrowest, "kp_lo"));
    phase = kpar_format(out, "%s ? kp_past : %s", kpar_gpu_are_aligned(gpu, "kp_lo - kp_past"), phase);
  }
  kpar_emit_line(out, "const int kp_phase = %s;", phase);
}

const kpar_open_name *kpar_gpu_open_rounds(kpar_emitter *out) {
  return kpar_scope_open(out, "kp_unroll for (int kp_u = 0; kp_u < KP_ROUNDS; kp_u++)");
}

// `way` ends the name of the function that moves a run, and `rest` is its last arguments.
static void move_streams(kpar_gpu_emitter *gpu, bool stores, const char *way, const char *rest) {
  kpar_emitter *out = &gpu->out;
  const kpar_open_name *scope = kpar_gpu_open_rounds(out);
  FOR_EACH_STREAM(stream, gpu) {
    const char *tag = stream->view->tag;
    const char *at = address_of(out, stream, "kp_first + kp_u * KP_ROUND");
    if (stores && stream->view->is_written)
      kpar_emit_line(out, "kp_store_%s<KP_RUN>(%s, kp_pack_%s[kp_u]%s);", way, at, tag, rest);
    if (!stores && stream->is_loaded)
      kpar_emit_line(out, "kp_pack_%s[kp_u] = kp_load_%s<KP_RUN>(%s%s);", tag, way, at, rest);
  }
  kpar_scope_close(out, scope);
}

void kpar_gpu_move_streams(kpar_gpu_emitter *gpu, bool stores, const char *narrow) {
  kpar_emitter *out = &gpu->out;
  bool has_any = false;
  FOR_EACH_STREAM(stream, gpu) {
    has_any |= stores ? stream->view->is_written : stream->is_loaded;
    if (!stores)
      kpar_emit_line(out, "kp_pack<%s, KP_RUN> kp_pack_%s[KP_ROUNDS] = {};", kpar_type_in_c(stream->view->type),
                     stream->view->tag);
  }
  if (!has_any) return;
  kpar_emit_line(out, "if (kp_is_wide) {");
  move_streams(gpu, stores, "wide", "");
  if (gpu->layout.run > 1 && kpar_gpu_fixes_order(out->plan)) {
    kpar_emit_line(out, "} else if (kp_has_runs) {");
    move_streams(gpu, stores, "askew", "");
  }
  kpar_emit_line(out, "} else {");
  move_streams(gpu, stores, "narrow", kpar_format(out, ", %s", narrow));
  kpar_emit_line(out, "}");
}

const kpar_open_name *kpar_gpu_open_runs(kpar_gpu_emitter *gpu) {
  kpar_emitter *out = &gpu->out;
  const kpar_open_name *scope = kpar_gpu_open_rounds(out);
  FOR_EACH_STREAM(stream, gpu) {
    const kpar_symbol *view = stream->view;
    kpar_emit_line(out, "kp_auto kp_run_%s = kp_bit_cast<kp_run<%s, KP_RUN>>(kp_pack_%s[kp_u]);", view->tag,
                   kpar_type_in_c(view->type), view->tag);
    kpar_emit_macro(out, view->name,
                    kpar_format(out, "#define %s(kp_0) kp_run_%s.kp_at[kp_v]", view->name->spelling, view->tag));
  }
  kpar_emit_line(out, "kp_unroll for (int kp_v = 0; kp_v < KP_RUN; kp_v++) {");
  return scope;
}

void kpar_gpu_close_runs(kpar_gpu_emitter *gpu, const kpar_open_name *scope, bool is_final) {
  kpar_emitter *out = &gpu->out;
  kpar_emit_line(out, "}");
  FOR_EACH_STREAM(stream, gpu) {
    const kpar_symbol *view = stream->view;
    if (is_final && view->is_written)
      kpar_emit_line(out, "kp_pack_%s[kp_u] = kp_bit_cast<kp_pack<%s, KP_RUN>>(kp_run_%s);", view->tag,
                     kpar_type_in_c(view->type), view->tag);
  }
  kpar_scope_close(out, scope);
}
