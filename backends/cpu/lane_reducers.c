// A reducer's copies for SIMD lanes. Each of its variables has an array to itself: compilers do not vectorise an array
// of structs.
#include "backends/cpu/loop.h"

static const char *lane_of(kpar_emitter *out, const kpar_reduction *reduction, const char *lane) {
  const char *values = "";
  for (int f = 0; f < reduction->field_count; f++)
    values = kpar_format(out, "%s%skp_lanes%d_%d[%s]", values, f ? ", " : "", reduction->id, f, lane);
  return reduction->field_count == 1 ? values : kpar_format(out, "(kp_reduction%d){%s}", reduction->id, values);
}

static void set_lane(kpar_emitter *out, const kpar_reduction *reduction, const char *lane, const char *value) {
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "kp_lanes%d_%d[%s] = %s%s;", reduction->id, f, lane, value, kpar_member(out, reduction, f));
}

static void set_lanes(kpar_emitter *out, const kpar_reduction *reduction, int count, const char *value) {
  kpar_emit_line(out, "KP_EACH(%d) {\nconst kp_reduction%d kp_value = %s;", count, reduction->id, value);
  set_lane(out, reduction, "kp_each", "kp_value");
  kpar_emit_line(out, "}");
}

void kpar_cpu_declare_lanes(kpar_emitter *out, const kpar_reduction *reduction, int lanes) {
  for (int f = 0; f < reduction->field_count; f++)
    kpar_emit_line(out, "%s kp_lanes%d_%d[%d];", kpar_type_in_c(reduction->fields[f].type), reduction->id, f, lanes);
  set_lanes(out, reduction, lanes, kpar_format(out, "kp_start%d()", reduction->id));
}

void kpar_cpu_load_lane(kpar_emitter *out, const kpar_reduction *reduction) {
  kpar_emit_line(out, "kp_reduction%d kp_part%d = %s;", reduction->id, reduction->id,
                 lane_of(out, reduction, "kp_lane"));
}

void kpar_cpu_store_lane(kpar_emitter *out, const kpar_reduction *reduction) {
  set_lane(out, reduction, "kp_lane", kpar_part_of(out, reduction));
}

void kpar_cpu_fold_lanes(kpar_emitter *out, const kpar_reduction *reduction, int lanes) {
  int id = reduction->id;
  for (int half = lanes / 2; half > 0; half /= 2)
    set_lanes(out, reduction, half,
              kpar_format(out, "kp_join%d(%s, %s)", id, lane_of(out, reduction, "kp_each"),
                          lane_of(out, reduction, kpar_format(out, "kp_each + %d", half))));
  kpar_emit_line(out, "kp_part%d = kp_join%d(kp_part%d, %s);", id, id, id, lane_of(out, reduction, "0"));
  if (kpar_reduction_sums_f32(reduction)) kpar_emit_end_of_block(out, reduction);
}
