// Streaming stores: a strip of iterations is computed into a small array, which is sent straight to memory.
#include "backends/cpu/loop.h"

#define FOR_EACH_STREAMED(view, out) KPAR_FOR_EACH_STREAMED(view, (out)->plan, kpar_cpu_schedule(out))

// The address of the view's element at the start of the strip.
static const char *target_of(kpar_emitter *out, const kpar_symbol *view) {
  const char *indices = "";
  for (int d = 0; d < view->rank; d++)
    indices = kpar_format(out, "%s%s%s", indices, d ? ", " : "",
                          d == view->unit ? "kp_from" : kpar_format(out, "kp_i0_%d", view->stored_at[d]));
  return kpar_format(out, "&%s(%s)", view->name->spelling, indices);
}

const kpar_open_name *kpar_cpu_open_strip(kpar_emitter *out, const char *counter, const char *lo, const char *hi) {
  const char *narrowest = NULL;
  int size = INT32_MAX, strip = kpar_cpu_schedule(out)->strip;
  FOR_EACH_STREAMED(view, out) {
    if ((int)kpar_type_size(view->type) >= size) continue;
    narrowest = view->tag;
    size = (int)kpar_type_size(view->type);
  }
  kpar_emit_line(out, "for (i64 kp_from = %s, kp_to; kp_from < %s; kp_from = kp_to) {", lo, hi);
  FOR_EACH_STREAMED(view, out) {
    const char *type = kpar_type_in_c(view->type);
    kpar_emit_line(out, "%s *const kp_target_%s = %s;\n_Alignas(64) %s kp_stage_%s[%d];", type, view->tag,
                   target_of(out, view), type, view->tag, strip);
  }
  kpar_emit_line(out, "kp_to = kp_min(kp_from + %d - (i64)((uintptr_t)kp_target_%s %% 64 / %d), %s);", strip, narrowest,
                 size, hi);
  const kpar_open_name *scope = kpar_scope_open(out, "");
  FOR_EACH_STREAMED(view, out)
    kpar_emit_macro(
        out, view->name,
        kpar_format(out, "#define %s(...) kp_stage_%s[%s - kp_from]", view->name->spelling, view->tag, counter));
  return scope;
}

void kpar_cpu_close_strip(kpar_emitter *out, const kpar_open_name *scope) {
  kpar_scope_close(out, scope);
  FOR_EACH_STREAMED(view, out)
    kpar_emit_line(out, "kp_stream((char *)kp_target_%s, (char *)kp_stage_%s, (kp_to - kp_from) * %zu);", view->tag,
                   view->tag, kpar_type_size(view->type));
  kpar_emit_line(out, "}");
}
