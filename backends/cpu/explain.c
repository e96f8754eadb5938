// A CPU's part of kp.explain.
#include "backends/cpu/version.h"

#include "backends/cpu/tuner/tuner.h"

static void explain_tuning(const kpar_runtime *runtime, const kpar_plan *plan, kpar_text *text) {
  const char *setting = runtime->settings[KPAR_SETTING_TUNE];
  if (plan->has_opaque)
    kpar_text_puts(text, "tuning: none, since some C is opaque\n");
  else if (!kpar_plan_has_versions(plan))
    kpar_text_puts(text, "tuning: none, since a static or volatile variable may change\n");
  else if (setting && *setting == '0')
    kpar_text_puts(text, "tuning: turned off\n");
  else
    kpar_text_puts(text, "tuning: no launch of this size has taken a faster version in this run\n");
}

static void explain_winner(const kpar_plan *plan, const kpar_choice *choice, kpar_text *text) {
  char name[KPAR_VERSION_NAME_BYTES];
  kpar_choice_name(choice, name);
  kpar_text_printf(text, "tuning: the version %s has won%s", name, choice->known.count ? ", for launches with " : "");
  kpar_known_print(&choice->known, plan, text);
  kpar_text_puts(text, "\n");
}

void kpar_cpu_explain(const kpar_space *space, const kpar_plan *plan, const kpar_program *compiled, int64_t count,
                      kpar_text *text) {
  const kpar_cpu_program *program = (const kpar_cpu_program *)compiled;
  const kpar_cpu_candidate *winner = program ? kpar_tuner_winner(program->tuner, count) : NULL;
  const kpar_schedule schedule = winner ? winner->version.schedule : kpar_schedule_plain(plan);
  if (winner)
    explain_winner(plan, &winner->choice, text);
  else
    explain_tuning(space->runtime, plan, text);
  kpar_text_puts(text, "schedule: ");
  kpar_schedule_print(&schedule, text);
  kpar_text_puts(text, "\n");
  kpar_cpu_explain_lanes(plan, &schedule, text);
}
