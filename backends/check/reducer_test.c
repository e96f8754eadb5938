// Generates the tests of reducers. A body agrees with its join if running it from any state gives the join of that
// state and of what it gives from the identity. So a string first has a dry run from the identity, and that is undone.
// While the state is still the identity, as it stays under `acc *= x` in a sum, two made-up states are tested too.
// A string that ties with a location found earlier also has a dry run from that one, which it must keep.
#include "backends/check/check.h"

enum { EAGER_TESTS = 256 }; // after so many runs of a string, the costlier tests thin out or stop

static kpar_join join_of(const kpar_reduction *reduction) { return reduction->reducer->join; }

static const char *field_differs(kpar_emitter *out, const kpar_reduction *reduction, int field) {
  const char *member = kpar_member(out, reduction, field);
  kpar_type type = reduction->fields[field].type;
  kpar_join join = join_of(reduction);
  if (join == KPAR_JOIN_LAND || join == KPAR_JOIN_LOR) return "!kp_a != !kp_b";
  if (kpar_type_is_complex(type))
    return kpar_format(out,
                       "kp_are_apart(KP_RE(kp_a%s), KP_RE(kp_b%s), kp_scale, %d) || kp_are_apart(KP_IM(kp_a%s), "
                       "KP_IM(kp_b%s), kp_scale, %d)",
                       member, member, type == KPAR_C64, member, member, type == KPAR_C64);
  if (kpar_type_is_float(type) && (join == KPAR_JOIN_SUM || join == KPAR_JOIN_PROD || join == KPAR_JOIN_CUSTOM))
    return kpar_format(out, "kp_are_apart(kp_a%s, kp_b%s, kp_scale, %d)", member, member, type == KPAR_F32);
  return kpar_format(out, "kp_a%s < kp_b%s || kp_a%s > kp_b%s", member, member, member, member);
}

static void define_comparison(kpar_emitter *out, const kpar_reduction *reduction) {
  int id = reduction->id, fields = kpar_reduction_locates(reduction) ? 1 : reduction->field_count;
  const char *size = "0", *differs = "false";
  for (int f = 0; f < fields; f++) {
    const char *member = kpar_member(out, reduction, f);
    bool is_complex = kpar_type_is_complex(reduction->fields[f].type);
    if (is_complex || kpar_type_is_float(reduction->fields[f].type))
      size = kpar_format(out, "%s + __builtin_fabs(kp_a%s)", size, member);
    if (is_complex) size = kpar_format(out, "%s + __builtin_fabs(KP_IM(kp_a%s))", size, member);
    differs = kpar_format(out, "%s || %s", differs, field_differs(out, reduction, f));
  }
  const char *type = kpar_format(out, "kp_reduction%d", id);
  kpar_emit_line(out, "static inline f64 kp_size%d(%s kp_a) { return %s; }", id, type, size);
  kpar_emit_line(out, "static inline bool kp_differ%d(%s kp_a, %s kp_b, f64 kp_scale) { return %s; }", id, type, type,
                 differs);
  kpar_emit_line(out, "#define kp_is_start%d(a) !kp_differ%d(a, kp_start%d(), 0)", id, id, id);
  kpar_emit_line(out, "static inline bool kp_agree%d(%s kp_a, %s kp_b, %s kp_c) {", id, type, type, type);
  kpar_emit_line(out, "const f64 kp_scale = kp_size%d(kp_a) + %d * kp_size%d(kp_b) + kp_size%d(kp_c);", id,
                 join_of(reduction) != KPAR_JOIN_PROD, id, id);
  kpar_emit_line(out, "return !kp_differ%d(kp_join%d(kp_a, kp_b), kp_c, kp_scale);\n}", id, id);
}

// Only the script knows which states a custom reducer may be in, and an integer scan's may serve as indices.
static void define_probe(kpar_emitter *out, const kpar_reduction *reduction) {
  kpar_type type = reduction->fields[0].type;
  kpar_join join = join_of(reduction);
  bool is_max = join == KPAR_JOIN_MAX || join == KPAR_JOIN_MAXLOC;
  bool is_signed = kpar_type_is_float(type) || kpar_type_is_signed(type);
  const char *value = kpar_format(out, "kp_run == 1 ? 3 : %s", is_max ? "1000003" : is_signed ? "-1000003" : "1");
  if (join == KPAR_JOIN_LAND || join == KPAR_JOIN_LOR) value = join == KPAR_JOIN_LOR ? "1" : "0";
  kpar_emit_line(out, "static inline kp_reduction%d kp_probe%d(int kp_run) {\nkp_reduction%d kp_a = kp_start%d();",
                 reduction->id, reduction->id, reduction->id, reduction->id);
  bool is_free = !reduction->join && (!reduction->scans || kpar_type_is_float(type));
  if (is_free)
    kpar_emit_line(out, "if (kp_run == 1 || kp_run == 2) kp_a%s = %s;", kpar_member(out, reduction, 0), value);
  kpar_emit_line(out, "return kp_a;\n}");
}

void kpar_emit_test_definitions(kpar_emitter *out) {
  for (const kpar_reduction *reduction = out->plan->reductions; reduction; reduction = reduction->next_in_plan) {
    define_comparison(out, reduction);
    define_probe(out, reduction);
  }
}

void kpar_emit_test_counters(kpar_emitter *out, const kpar_step *first) {
  for (const kpar_step *step = first; step; step = step->next) {
    if (step->kind == KPAR_STEP_CODE && step->code->partials) kpar_emit_line(out, "u64 kp_runs%d = 0;", step->id);
    kpar_emit_test_counters(out, step->body);
    kpar_emit_test_counters(out, step->otherwise);
  }
}

static bool updates(const kpar_step *step, const kpar_reduction *reduction) {
  return kpar_locations_have(&step->effects.writes, reduction->location);
}

static int count_updates(const kpar_step *first, const kpar_reduction *reduction) {
  int count = 0;
  for (const kpar_step *step = first; step; step = step->next)
    if (updates(step, reduction))
      count += (step->kind == KPAR_STEP_CODE) + count_updates(step->body, reduction) +
               count_updates(step->otherwise, reduction);
  return count;
}

static bool is_among(const kpar_reduction *reduction, const kpar_reduction *first) {
  while (first && first != reduction) first = first->next;
  return first != NULL;
}

// A scan's final run may rely on the true prefix, and between two strings a custom reducer may be half updated.
static bool is_tested(const kpar_check_emitter *checked, const kpar_step *string, const kpar_reduction *reduction) {
  bool is_its_turn = checked->upsweep_loop ? reduction->scans && is_among(reduction, checked->upsweep_loop->reductions)
                                           : !reduction->scans;
  return is_its_turn && (!reduction->join || count_updates(checked->out.plan->root.body, reduction) == 1) &&
         !string->node->is_internal;
}

// Goes through the reducers that a step updates, as `reduction`.
#define FOR_EACH_UPDATED(out, step)                                                                                    \
  for (const kpar_reduction *reduction = (out)->plan->reductions; reduction; reduction = reduction->next_in_plan)      \
    if (updates(step, reduction))

static const char *site_of(kpar_emitter *out, const kpar_step *string, const kpar_reduction *reduction) {
  const kpar_source *source = string->code->source;
  int line = kpar_first_line(source);
  for (const kpar_access_record *access = string->code->accesses; access; access = access->next)
    if (access->symbol == reduction->fields[0].partial) line = access->token->line;
  return kpar_format(out, "\"string %d\", %d", source->id, line);
}

// Declares kp_first, the run to start with: 0 from the identity, -1 from a tie, 1 and 2 from made-up states, 3 the real
// one.
static void open_test(kpar_check_emitter *checked, const kpar_step *string) {
  kpar_emitter *out = &checked->out;
  int longest = 1;
  FOR_EACH_UPDATED(out, string) longest = (int)kpar_max(longest, reduction->length);
  kpar_emit_line(out, "const bool kp_is_eager = kp_runs%d++ < %d;", string->id, EAGER_TESTS);
  kpar_emit_line(out, "bool kp_is_tied = false;");
  kpar_emit_line(out, "const int kp_first = kp_is_eager || kp_runs%d %% %d == 0 ? 0 : 3;", string->id, longest);
  FOR_EACH_UPDATED(out, string) {
    int id = reduction->id;
    const char *size = reduction->length ? kpar_format(out, "[%d]", (int)reduction->length) : "",
               *e = kpar_each_element(reduction);
    kpar_emit_line(out, "kp_reduction%d kp_before%d%s, kp_alone%d%s;\nint kp_odd%d = -1;", id, id, size, id, size, id);
    kpar_emit_line(out, "if (kp_first == 0) KP_EACH(%d) kp_before%d%s = kp_part%d%s;", kpar_element_count(reduction),
                   id, e, id, e);
  }
}

static void start_run(kpar_check_emitter *checked, const kpar_step *string, const kpar_reduction *reduction) {
  kpar_emitter *out = &checked->out;
  int id = reduction->id;
  const char *e = kpar_each_element(reduction), *before = kpar_format(out, "kp_before%d%s", id, e);
  const char *state = is_tested(checked, string, reduction) ? kpar_format(out, "kp_probe%d(kp_run)", id) : before;
  // A string that contributes a location starts afresh each time, from whatever kp_start gives.
  bool contributes = kpar_reduction_locates(reduction) && !reduction->scans && state != before;
  kpar_emit_line(out, "if (kp_first == 0) KP_EACH(%d) kp_part%d%s = kp_run == 3 ? %s : %s;",
                 kpar_element_count(reduction), id, e, before,
                 contributes ? kpar_format(out, "kp_start%d()", id) : state);
  if (contributes) kpar_emit_line(out, "#define kp_start%d() (kp_run < 0 ? %s : %s)", id, before, state);
}

static void refuse_if(kpar_emitter *out, const char *condition, const kpar_step *string,
                      const kpar_reduction *reduction, const char *how) {
  kpar_emit_line(out, "if (%s) KP_MARK(%s, kp_disagree(&kp_this_site, %d, %s));", condition,
                 site_of(out, string, reduction), reduction->id, how);
}

// Whether kp_partN has the value of the earlier state, at a higher location.
static const char *moves_up(kpar_emitter *out, const kpar_reduction *reduction) {
  int id = reduction->id;
  const char *value = kpar_member(out, reduction, 0), *where = kpar_member(out, reduction, 1);
  return kpar_format(out, "kp_part%d%s == kp_before%d%s && kp_part%d%s > kp_before%d%s && kp_before%d%s >= 0", id,
                     value, id, value, id, where, id, where, id, where);
}

// A scan's real run starts from the earlier state, so it needs no dry run from there.
static void judge_tie(kpar_emitter *out, const kpar_step *string, const kpar_reduction *reduction) {
  const char *moved = moves_up(out, reduction);
  if (!reduction->scans) kpar_emit_line(out, "kp_is_tied |= kp_run == 0 && %s;", moved);
  refuse_if(out, kpar_format(out, "kp_run == %d && %s", reduction->scans ? 3 : -1, moved), string, reduction,
            "KP_NOT_STRICT");
}

static void compare_run(kpar_emitter *out, const kpar_step *string, const kpar_reduction *reduction) {
  int id = reduction->id;
  const char *e = kpar_each_element(reduction), *part = kpar_format(out, "kp_part%d%s", id, e);
  const char *before = kpar_format(out, "kp_before%d%s", id, e), *alone = kpar_format(out, "kp_alone%d%s", id, e);
  kpar_emit_line(out, "#undef kp_start%d\nif (kp_first == 0) KP_EACH(%d) {", id, kpar_element_count(reduction));
  kpar_emit_line(out, "if (kp_run == 0) %s = %s;", alone, part);
  if (kpar_reduction_locates(reduction)) judge_tie(out, string, reduction);
  kpar_emit_line(
      out,
      "if (kp_run == 1 || kp_run == 2) kp_odd%d = kp_is_start%d(%s) && !kp_agree%d(kp_probe%d(kp_run), %s, %s) ? "
      "kp_each : "
      "kp_odd%d;",
      id, id, alone, id, id, alone, part, id);
  kpar_emit_line(out, "if (kp_run < 3) continue;");
  const char *unlike = kpar_format(out, "!kp_agree%d(%s, %s, %s)", id, before, alone, part);
  const char *unlike_reversed = kpar_format(out, "!kp_agree%d(%s, %s, %s)", id, alone, before, part);
  bool must_commute = reduction->join && !reduction->scans;
  refuse_if(out, kpar_format(out, "kp_odd%d >= 0 || (%s && %s)", id, unlike, must_commute ? unlike_reversed : "true"),
            string, reduction, "KP_UNLIKE_JOIN");
  if (must_commute)
    refuse_if(out, kpar_format(out, "%s || %s", unlike, unlike_reversed), string, reduction, "KP_NOT_COMMUTING");
  kpar_emit_line(out, "}");
}

// The variables are on the stack, whose changes the checker does not record.
static void emit_dry_run(kpar_emitter *out, const kpar_step *string) {
  kpar_emit_line(out, "if (kp_run < 3) {\nkp_dry_run();");
  for (int p = 0; p < out->plan->location_count; p++) {
    const kpar_symbol *location = out->plan->locations[p];
    if (location->kind == KPAR_SYMBOL_VARIABLE && kpar_locations_have(&string->effects.writes, p))
      kpar_emit_line(out, "kp_keep(&%s, sizeof %s);", location->name->text, location->name->text);
  }
  kpar_emit_line(out, "}");
}

void kpar_emit_tested_string(kpar_check_emitter *checked, const kpar_step *string) {
  kpar_emitter *out = &checked->out;
  const kpar_reduction *tested = NULL;
  FOR_EACH_UPDATED(out, string) if (is_tested(checked, string, reduction)) tested = reduction;
  // What a foreign function does cannot be undone.
  if (!tested || string->effects.traits & KPAR_TRAIT_FOREIGN || kpar_only_adds(string->code)) {
    kpar_emit_step(out, string);
    return;
  }
  const kpar_open_name *scope = kpar_scope_open(out, "");
  open_test(checked, string);
  const char *probes =
      string->effects.traits & KPAR_TRAIT_ASSERTS ? "false" : "kp_is_eager"; // a made-up state may fail
  kpar_emit_line(out,
                 "for (int kp_run = kp_first; kp_run <= 3; "
                 "kp_run = kp_run > 0 ? kp_run + 1 : kp_run == 0 && kp_is_tied ? -1 : %s ? 1 : 3) {",
                 probes);
  FOR_EACH_UPDATED(out, string) start_run(checked, string, reduction);
  emit_dry_run(out, string);
  kpar_emit_step(out, string);
  FOR_EACH_UPDATED(out, string) if (is_tested(checked, string, reduction)) compare_run(out, string, reduction);
  kpar_emit_line(out, "if (kp_run < 3) KP_MARK(%s, kp_undo(&kp_this_site, kp_run));\n}", site_of(out, string, tested));
  kpar_scope_close(out, scope);
}

// The upsweep works on copies of the reducers that are open, of which the arrays are never read.
static void hide_reducers(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_open_reduction *open = out->reductions; open; open = open->next) {
    int id = open->reduction->id;
    if (!updates(loop, open->reduction)) continue;
    kpar_emit_carry(out, open->reduction);
    if (open->reduction->length)
      kpar_emit_line(out, "kp_reduction%d kp_part%d[%d];", id, id, (int)open->reduction->length);
    else
      kpar_emit_line(out, "kp_reduction%d kp_part%d = kp_upswept%d_%d;", id, id, loop->id, id);
  }
}

static const kpar_step *last_update(const kpar_step *first, const kpar_reduction *reduction) {
  const kpar_step *last = NULL;
  for (const kpar_step *step = first; step; step = step->next)
    if (updates(step, reduction)) last = step;
  if (!last || last->kind == KPAR_STEP_CODE) return last;
  const kpar_step *inner = last_update(last->otherwise, reduction);
  return inner ? inner : last_update(last->body, reduction);
}

void kpar_emit_upsweep(kpar_check_emitter *checked, const kpar_step *loop) {
  const kpar_step *outer = checked->upsweep_loop;
  kpar_emit_line(&checked->out, "kp_count_upsweeps(1);");
  checked->upsweep_loop = loop;
  kpar_emit_iteration(&checked->out, loop, false);
  checked->upsweep_loop = outer;
  kpar_emit_line(&checked->out, "kp_count_upsweeps(-1);");
}

void kpar_emit_scan_iteration(kpar_check_emitter *checked, const kpar_step *loop) {
  kpar_emitter *out = &checked->out;
  for (const kpar_open_reduction *open = out->reductions; open; open = open->next)
    if (!open->reduction->length)
      kpar_emit_line(out, "kp_reduction%d kp_upswept%d_%d = kp_part%d;", open->reduction->id, loop->id,
                     open->reduction->id, open->reduction->id);
  const kpar_open_name *scope = kpar_scope_open(out, "");
  hide_reducers(out, loop);
  kpar_emit_upsweep(checked, loop);
  for (const kpar_reduction *reduction = loop->reductions; reduction; reduction = reduction->next)
    if (reduction->scans) kpar_emit_line(out, "kp_upswept%d_%d = kp_part%d;", loop->id, reduction->id, reduction->id);
  kpar_scope_close(out, scope);

  scope = kpar_scope_open(out, "");
  kpar_emit_iteration(out, loop, true);
  kpar_scope_close(out, scope);
  for (const kpar_reduction *reduction = loop->reductions; reduction; reduction = reduction->next) {
    const kpar_step *string = reduction->scans ? last_update(loop->body, reduction) : NULL;
    int id = reduction->id;
    if (string)
      refuse_if(out,
                kpar_format(out, "kp_differ%d(kp_upswept%d_%d, kp_part%d, kp_size%d(kp_part%d))", id, loop->id, id, id,
                            id, id),
                string, reduction, "KP_UNLIKE_UPSWEEP");
  }
}
