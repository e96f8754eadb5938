// Generates the tests of reducers. A body agrees with its join if running it from any state gives the join of that
// state and of what it gives from the identity. So a string is first rehearsed from the identity, and that is undone.
// While the state is still the identity, as it stays under `acc *= x` in a sum, two made-up states are tried too.
// A string that ties with a location found earlier is also rehearsed from that one, which it must keep.
#include "backends/check/check.h"

enum { EAGER_TRIALS = 256 }; // after so many runs of a string, the costlier trials thin out or stop

static kpar_join join_of(const kpar_tally *tally) { return tally->reducer->join; }

static const char *field_differs(kpar_emitter *out, const kpar_tally *tally, int field) {
  const char *member = kpar_member(out, tally, field);
  kpar_type type = tally->fields[field].type;
  kpar_join join = join_of(tally);
  if (join == KPAR_JOIN_LAND || join == KPAR_JOIN_LOR) return "!kp_a != !kp_b";
  if (kpar_type_is_float(type) && (join == KPAR_JOIN_SUM || join == KPAR_JOIN_PROD || join == KPAR_JOIN_CUSTOM))
    return kpar_spell(out, "kp_are_apart(kp_a%s, kp_b%s, kp_scale, %d)", member, member, type == KPAR_F32);
  return kpar_spell(out, "kp_a%s < kp_b%s || kp_a%s > kp_b%s", member, member, member, member);
}

static void define_comparison(kpar_emitter *out, const kpar_tally *tally) {
  int id = tally->id, fields = kpar_tally_locates(tally) ? 1 : tally->field_count;
  const char *size = "0", *differs = "false";
  for (int f = 0; f < fields; f++) {
    if (kpar_type_is_float(tally->fields[f].type))
      size = kpar_spell(out, "%s + __builtin_fabs(kp_a%s)", size, kpar_member(out, tally, f));
    differs = kpar_spell(out, "%s || %s", differs, field_differs(out, tally, f));
  }
  const char *type = kpar_spell(out, "kp_tally%d", id);
  kpar_say(out, "static inline f64 kp_size%d(%s kp_a) { return %s; }", id, type, size);
  kpar_say(out, "static inline bool kp_differ%d(%s kp_a, %s kp_b, f64 kp_scale) { return %s; }", id, type, type,
           differs);
  kpar_say(out, "#define kp_is_start%d(a) !kp_differ%d(a, kp_start%d(), 0)", id, id, id);
  kpar_say(out, "static inline bool kp_agree%d(%s kp_a, %s kp_b, %s kp_c) {", id, type, type, type);
  kpar_say(out, "const f64 kp_scale = kp_size%d(kp_a) + %d * kp_size%d(kp_b) + kp_size%d(kp_c);", id,
           join_of(tally) != KPAR_JOIN_PROD, id, id);
  kpar_say(out, "return !kp_differ%d(kp_join%d(kp_a, kp_b), kp_c, kp_scale);\n}", id, id);
}

// Only the script knows which states a custom reducer may be in, and an integer scan's may serve as indices.
static void define_probe(kpar_emitter *out, const kpar_tally *tally) {
  kpar_type type = tally->fields[0].type;
  kpar_join join = join_of(tally);
  bool is_most = join == KPAR_JOIN_MAX || join == KPAR_JOIN_MAXLOC;
  bool is_signed = kpar_type_is_float(type) || kpar_type_is_signed(type);
  const char *value = kpar_spell(out, "kp_run == 1 ? 3 : %s", is_most ? "1000003" : is_signed ? "-1000003" : "1");
  if (join == KPAR_JOIN_LAND || join == KPAR_JOIN_LOR) value = join == KPAR_JOIN_LOR ? "1" : "0";
  kpar_say(out, "static inline kp_tally%d kp_probe%d(int kp_run) {\nkp_tally%d kp_a = kp_start%d();", tally->id,
           tally->id, tally->id, tally->id);
  bool is_free = !tally->join && (!tally->scans || kpar_type_is_float(type));
  if (is_free) kpar_say(out, "if (kp_run == 1 || kp_run == 2) kp_a%s = %s;", kpar_member(out, tally, 0), value);
  kpar_say(out, "return kp_a;\n}");
}

void kpar_emit_trial_definitions(kpar_emitter *out) {
  for (const kpar_tally *tally = out->plan->tallies; tally; tally = tally->next_in_plan) {
    define_comparison(out, tally);
    define_probe(out, tally);
  }
}

void kpar_emit_trial_counters(kpar_emitter *out, const kpar_step *first) {
  for (const kpar_step *step = first; step; step = step->next) {
    if (step->kind == KPAR_STEP_CODE && step->code->partials) kpar_say(out, "u64 kp_runs%d = 0;", step->id);
    kpar_emit_trial_counters(out, step->body);
    kpar_emit_trial_counters(out, step->otherwise);
  }
}

static bool updates(const kpar_step *step, const kpar_tally *tally) {
  return kpar_places_have(&step->effects.writes, tally->place);
}

static int count_updates(const kpar_step *first, const kpar_tally *tally) {
  int count = 0;
  for (const kpar_step *step = first; step; step = step->next)
    if (updates(step, tally))
      count +=
          (step->kind == KPAR_STEP_CODE) + count_updates(step->body, tally) + count_updates(step->otherwise, tally);
  return count;
}

static bool is_among(const kpar_tally *tally, const kpar_tally *first) {
  while (first && first != tally) first = first->next;
  return first != NULL;
}

// A scan's final run may rely on the true prefix, and between two strings a custom reducer may be half updated.
static bool is_tried(const kpar_check_emitter *checked, const kpar_step *string, const kpar_tally *tally) {
  bool is_its_turn = checked->surveyed ? tally->scans && is_among(tally, checked->surveyed->tallies) : !tally->scans;
  return is_its_turn && (!tally->join || count_updates(checked->out.plan->root.body, tally) == 1) &&
         !string->node->is_internal;
}

// Goes through the reducers that a step updates, as `tally`.
#define FOR_EACH_UPDATED(out, step)                                                                                    \
  for (const kpar_tally *tally = (out)->plan->tallies; tally; tally = tally->next_in_plan)                             \
    if (updates(step, tally))

static const char *site_of(kpar_emitter *out, const kpar_step *string, const kpar_tally *tally) {
  const kpar_source *source = string->code->source;
  int line = source->tokens->line;
  for (const kpar_token *token = source->tokens + source->count; token-- > source->tokens;)
    if (token->name == tally->fields[0].partial->name) line = token->line;
  return kpar_spell(out, "\"string %d\", %d", source->id, line);
}

// Declares kp_first, the run to start with: 0 from the identity, -1 from a tie, 1 and 2 from made-up states, 3 the real
// one.
static void open_trial(kpar_check_emitter *checked, const kpar_step *string) {
  kpar_emitter *out = &checked->out;
  int longest = 1;
  FOR_EACH_UPDATED(out, string) longest = (int)kpar_most(longest, tally->length);
  kpar_say(out, "const bool kp_is_eager = kp_runs%d++ < %d;", string->id, EAGER_TRIALS);
  kpar_say(out, "bool kp_is_tied = false;");
  kpar_say(out, "const int kp_first = kp_is_eager || kp_runs%d %% %d == 0 ? 0 : 3;", string->id, longest);
  FOR_EACH_UPDATED(out, string) {
    int id = tally->id;
    const char *size = tally->length ? kpar_spell(out, "[%d]", (int)tally->length) : "", *e = kpar_each_element(tally);
    kpar_say(out, "kp_tally%d kp_before%d%s, kp_alone%d%s;\nint kp_odd%d = -1;", id, id, size, id, size, id);
    kpar_say(out, "if (kp_first == 0) KP_EACH(%d) kp_before%d%s = kp_part%d%s;", kpar_element_count(tally), id, e, id,
             e);
  }
}

static void start_run(kpar_check_emitter *checked, const kpar_step *string, const kpar_tally *tally) {
  kpar_emitter *out = &checked->out;
  int id = tally->id;
  const char *e = kpar_each_element(tally), *before = kpar_spell(out, "kp_before%d%s", id, e);
  const char *state = is_tried(checked, string, tally) ? kpar_spell(out, "kp_probe%d(kp_run)", id) : before;
  // A string that offers a location starts afresh each time, from whatever kp_start gives.
  bool offers = kpar_tally_locates(tally) && !tally->scans && state != before;
  kpar_say(out, "if (kp_first == 0) KP_EACH(%d) kp_part%d%s = kp_run == 3 ? %s : %s;", kpar_element_count(tally), id, e,
           before, offers ? kpar_spell(out, "kp_start%d()", id) : state);
  if (offers) kpar_say(out, "#define kp_start%d() (kp_run < 0 ? %s : %s)", id, before, state);
}

static void refuse_if(kpar_emitter *out, const char *condition, const kpar_step *string, const kpar_tally *tally,
                      const char *how) {
  kpar_say(out, "if (%s) KP_MARK(%s, kp_disagree(&kp_this_site, %d, %s));", condition, site_of(out, string, tally),
           tally->id, how);
}

// Whether kp_partN has the value of the earlier state, at a higher location.
static const char *moves_up(kpar_emitter *out, const kpar_tally *tally) {
  int id = tally->id;
  const char *value = kpar_member(out, tally, 0), *where = kpar_member(out, tally, 1);
  return kpar_spell(out, "kp_part%d%s == kp_before%d%s && kp_part%d%s > kp_before%d%s && kp_before%d%s >= 0", id, value,
                    id, value, id, where, id, where, id, where);
}

// A scan's real run starts from the earlier state, so it needs no rehearsal from there.
static void judge_tie(kpar_emitter *out, const kpar_step *string, const kpar_tally *tally) {
  const char *moved = moves_up(out, tally);
  if (!tally->scans) kpar_say(out, "kp_is_tied |= kp_run == 0 && %s;", moved);
  refuse_if(out, kpar_spell(out, "kp_run == %d && %s", tally->scans ? 3 : -1, moved), string, tally, "KP_NOT_STRICT");
}

static void judge_run(kpar_emitter *out, const kpar_step *string, const kpar_tally *tally) {
  int id = tally->id;
  const char *e = kpar_each_element(tally), *part = kpar_spell(out, "kp_part%d%s", id, e);
  const char *before = kpar_spell(out, "kp_before%d%s", id, e), *alone = kpar_spell(out, "kp_alone%d%s", id, e);
  kpar_say(out, "#undef kp_start%d\nif (kp_first == 0) KP_EACH(%d) {", id, kpar_element_count(tally));
  kpar_say(out, "if (kp_run == 0) %s = %s;", alone, part);
  if (kpar_tally_locates(tally)) judge_tie(out, string, tally);
  kpar_say(out,
           "if (kp_run == 1 || kp_run == 2) kp_odd%d = kp_is_start%d(%s) && !kp_agree%d(kp_probe%d(kp_run), %s, %s) ? "
           "kp_each : "
           "kp_odd%d;",
           id, id, alone, id, id, alone, part, id);
  kpar_say(out, "if (kp_run < 3) continue;");
  const char *unlike = kpar_spell(out, "!kp_agree%d(%s, %s, %s)", id, before, alone, part);
  const char *unlike_reversed = kpar_spell(out, "!kp_agree%d(%s, %s, %s)", id, alone, before, part);
  bool must_commute = tally->join && !tally->scans;
  refuse_if(out, kpar_spell(out, "kp_odd%d >= 0 || (%s && %s)", id, unlike, must_commute ? unlike_reversed : "true"),
            string, tally, "KP_UNLIKE_JOIN");
  if (must_commute)
    refuse_if(out, kpar_spell(out, "%s || %s", unlike, unlike_reversed), string, tally, "KP_NOT_COMMUTING");
  kpar_say(out, "}");
}

// The variables are on the stack, whose changes the checker does not record.
static void rehearse(kpar_emitter *out, const kpar_step *string) {
  kpar_say(out, "if (kp_run < 3) {\nkp_rehearse();");
  for (int p = 0; p < out->plan->place_count; p++) {
    const kpar_symbol *place = out->plan->places[p];
    if (place->kind == KPAR_SYMBOL_VARIABLE && kpar_places_have(&string->effects.writes, p))
      kpar_say(out, "kp_keep(&%s, sizeof %s);", place->name->text, place->name->text);
  }
  kpar_say(out, "}");
}

void kpar_emit_tried_string(kpar_check_emitter *checked, const kpar_step *string) {
  kpar_emitter *out = &checked->out;
  const kpar_tally *tried = NULL;
  FOR_EACH_UPDATED(out, string) if (is_tried(checked, string, tally)) tried = tally;
  // What a foreign function does cannot be undone.
  if (!tried || (string->effects.traits & (KPAR_TRAIT_DOUBTFUL | KPAR_TRAIT_FOREIGN)) != KPAR_TRAIT_DOUBTFUL) {
    kpar_emit_step(out, string);
    return;
  }
  const kpar_open_name *scope = kpar_scope_open(out, "");
  open_trial(checked, string);
  const char *probes =
      string->effects.traits & KPAR_TRAIT_ASSERTS ? "false" : "kp_is_eager"; // a made-up state may fail
  kpar_say(out,
           "for (int kp_run = kp_first; kp_run <= 3; "
           "kp_run = kp_run > 0 ? kp_run + 1 : kp_run == 0 && kp_is_tied ? -1 : %s ? 1 : 3) {",
           probes);
  FOR_EACH_UPDATED(out, string) start_run(checked, string, tally);
  rehearse(out, string);
  kpar_emit_step(out, string);
  FOR_EACH_UPDATED(out, string) if (is_tried(checked, string, tally)) judge_run(out, string, tally);
  kpar_say(out, "if (kp_run < 3) KP_MARK(%s, kp_undo(&kp_this_site, kp_run));\n}", site_of(out, string, tried));
  kpar_scope_close(out, scope);
}

// The survey works on copies of the reducers that are open, of which the arrays are never read.
static void hide_reducers(kpar_emitter *out, const kpar_step *loop) {
  for (const kpar_open_tally *open = out->tallies; open; open = open->next) {
    int id = open->tally->id;
    if (!updates(loop, open->tally)) continue;
    kpar_emit_carry(out, open->tally);
    if (open->tally->length)
      kpar_say(out, "kp_tally%d kp_part%d[%d];", id, id, (int)open->tally->length);
    else
      kpar_say(out, "kp_tally%d kp_part%d = kp_surveyed%d_%d;", id, id, loop->id, id);
  }
}

static const kpar_step *last_update(const kpar_step *first, const kpar_tally *tally) {
  const kpar_step *last = NULL;
  for (const kpar_step *step = first; step; step = step->next)
    if (updates(step, tally)) last = step;
  if (!last || last->kind == KPAR_STEP_CODE) return last;
  const kpar_step *inner = last_update(last->otherwise, tally);
  return inner ? inner : last_update(last->body, tally);
}

void kpar_emit_survey(kpar_check_emitter *checked, const kpar_step *loop) {
  const kpar_step *outer = checked->surveyed;
  kpar_say(&checked->out, "kp_surveying(1);");
  checked->surveyed = loop;
  kpar_emit_iteration(&checked->out, loop, false);
  checked->surveyed = outer;
  kpar_say(&checked->out, "kp_surveying(-1);");
}

void kpar_emit_surveyed_iteration(kpar_check_emitter *checked, const kpar_step *loop) {
  kpar_emitter *out = &checked->out;
  for (const kpar_open_tally *open = out->tallies; open; open = open->next)
    if (!open->tally->length)
      kpar_say(out, "kp_tally%d kp_surveyed%d_%d = kp_part%d;", open->tally->id, loop->id, open->tally->id,
               open->tally->id);
  const kpar_open_name *scope = kpar_scope_open(out, "");
  hide_reducers(out, loop);
  kpar_emit_survey(checked, loop);
  for (const kpar_tally *tally = loop->tallies; tally; tally = tally->next)
    if (tally->scans) kpar_say(out, "kp_surveyed%d_%d = kp_part%d;", loop->id, tally->id, tally->id);
  kpar_scope_close(out, scope);

  scope = kpar_scope_open(out, "");
  kpar_emit_iteration(out, loop, true);
  kpar_scope_close(out, scope);
  for (const kpar_tally *tally = loop->tallies; tally; tally = tally->next) {
    const kpar_step *string = tally->scans ? last_update(loop->body, tally) : NULL;
    int id = tally->id;
    if (string)
      refuse_if(out,
                kpar_spell(out, "kp_differ%d(kp_surveyed%d_%d, kp_part%d, kp_size%d(kp_part%d))", id, loop->id, id, id,
                           id, id),
                string, tally, "KP_UNLIKE_SURVEY");
  }
}
