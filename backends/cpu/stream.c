// Streaming stores. A view that a launch only fills need not be read into the cache first, which saves a third of the
// traffic of a(i) = b(i) + c(i). A second version of the kernel, compiled when a launch first outgrows the cache,
// computes a strip into a small array and sends that straight to memory.
#include "backends/cpu/loop.h"

#include <omp.h>
#include <unistd.h>

enum {
  MIN_STRIP = 32,
  MIN_STRIP_BYTES = 128,
  MIN_ROW_BYTES = 256,
  MIN_BYTES = 32 << 20,
  MAX_CACHE_BYTES_A_CORE = 16 << 20
};
enum { MAX_MENTIONS = 4 }; // of one view: a wider stencil waits for the cache, not for memory

static bool is_streamed(const kpar_plan *plan, const kpar_symbol *view) {
  const kpar_code *store = view->store;
  if (!store || view->overlaps || view->unit < 0 || store->returns || store->continues || store->labels) return false;
  for (int d = 0; d < view->rank; d++)
    if ((view->stored_at[d] == kpar_plan_dimension(plan, plan->rank - 1)) != (d == view->unit)) return false;
  for (const kpar_step *step = plan->root.body; step; step = step->next)
    if (step->code == store) return true;
  return false;
}

#define FOR_EACH_STREAMED(view, plan)                                                                                  \
  for (const kpar_symbol *(view) = (plan)->arguments; view; (view) = (view)->next)                                     \
    if (is_streamed(plan, view))

static int64_t last_cache_bytes(void) {
#ifdef _SC_LEVEL3_CACHE_SIZE
  return sysconf(_SC_LEVEL3_CACHE_SIZE);
#else
  return INT64_MAX; // musl does not say
#endif
}

bool kpar_cpu_can_stream(const kpar_plan *plan) {
  // Heavy iterations do not wait for memory, and where a strip starts would change how mathematics is rounded.
  unsigned heavy = KPAR_TRAIT_ORDERED | KPAR_TRAIT_LOOPS | KPAR_TRAIT_MATH | KPAR_TRAIT_LIBRARY;
  if (!KPAR_CPU_CAN_STREAM || plan->kind == KPAR_LAUNCH_REDUCE || plan->root.effects.traits & heavy) return false;
  FOR_EACH_STREAMED(view, plan) return true;
  return false;
}

int64_t kpar_cpu_min_streamed(const kpar_plan *plan) {
  int64_t bytes = 0, mentions = 0;
  for (const kpar_symbol *view = plan->arguments; view; view = view->next) {
    if (view->kind == KPAR_SYMBOL_VIEW && view->is_accessed) bytes += (int64_t)kpar_type_size(view->type);
    mentions = kpar_max(mentions, view->mentions);
  }
  if (mentions > MAX_MENTIONS) return INT64_MAX;
  // The C library gives the whole chip's cache, even to a process that has two of its cores.
  int64_t cache = kpar_min(last_cache_bytes(), (int64_t)omp_get_num_procs() * MAX_CACHE_BYTES_A_CORE);
  return kpar_max(2 * cache, MIN_BYTES) / kpar_max(bytes, 1);
}

bool kpar_cpu_has_long_rows(const kpar_plan *plan, const kpar_tiling *tiling) {
  FOR_EACH_STREAMED(view, plan)
    if (tiling->tile[tiling->order[0]] * (int64_t)kpar_type_size(view->type) < MIN_ROW_BYTES) return false;
  return true;
}

// The address of the view's element at the start of the strip.
static const char *target_of(kpar_emitter *out, const kpar_symbol *view) {
  const char *indices = "";
  for (int d = 0; d < view->rank; d++)
    indices = kpar_format(out, "%s%s%s", indices, d ? ", " : "",
                          d == view->unit ? "kp_from" : kpar_format(out, "kp_i0_%d", view->stored_at[d]));
  return kpar_format(out, "&%s(%s)", view->name->text, indices);
}

const kpar_open_name *kpar_cpu_open_strip(kpar_emitter *out, const char *counter, const char *lo, const char *hi) {
  const char *narrowest = NULL;
  int size = MIN_STRIP_BYTES;
  FOR_EACH_STREAMED(view, out->plan) {
    if ((int)kpar_type_size(view->type) >= size) continue;
    narrowest = view->tag;
    size = (int)kpar_type_size(view->type);
  }
  // A strip is cut short to end at a cache line, so it must be longer than one.
  int strip = (int)kpar_max(MIN_STRIP, MIN_STRIP_BYTES / size);
  kpar_emit_line(out, "for (i64 kp_from = %s, kp_to; kp_from < %s; kp_from = kp_to) {", lo, hi);
  FOR_EACH_STREAMED(view, out->plan) {
    const char *type = kpar_type_name(view->type);
    kpar_emit_line(out, "%s *const kp_target_%s = %s;\n_Alignas(64) %s kp_stage_%s[%d];", type, view->tag,
                   target_of(out, view), type, view->tag, strip);
  }
  kpar_emit_line(out, "kp_to = kp_min(kp_from + %d - (i64)((uintptr_t)kp_target_%s %% 64 / %d), %s);", strip, narrowest,
                 size, hi);
  const kpar_open_name *scope = kpar_scope_open(out, "");
  FOR_EACH_STREAMED(view, out->plan)
    kpar_emit_macro(
        out, view->name,
        kpar_format(out, "#define %s(...) kp_stage_%s[%s - kp_from]", view->name->text, view->tag, counter));
  return scope;
}

void kpar_cpu_close_strip(kpar_emitter *out, const kpar_open_name *scope) {
  kpar_scope_close(out, scope);
  FOR_EACH_STREAMED(view, out->plan)
    kpar_emit_line(out, "kp_stream((char *)kp_target_%s, (char *)kp_stage_%s, (kp_to - kp_from) * %zu);", view->tag,
                   view->tag, kpar_type_size(view->type));
  kpar_emit_line(out, "}");
}
