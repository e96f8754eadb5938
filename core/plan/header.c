// The C at file scope, and the files that it includes. Those become part of the generated source, so that the cache's
// key covers them, and no compiler needs a search path.
#include "core/plan/use.h"

#include <limits.h>

enum { MAX_FILES = 1000 };

static bool find_file(const kpar_nest *nest, const kpar_source *from, const char *name, bool is_quoted,
                      char found[PATH_MAX]) {
  if ((is_quoted || *name == '/') && kpar_site_locate(&from->site, ".", name, found)) return true;
  for (const char *const *folder = nest->include; folder && *folder; folder++)
    if (kpar_site_locate(&(kpar_site){.file = ""}, *folder, name, found) ||
        kpar_site_locate(&nest->root.site, *folder, name, found))
      return true;
  return false;
}

static bool read_c(kpar_text *text, const char *path, kpar_error *error) {
  if (!kpar_text_read_file(text, path, KPAR_C_MAX_INCLUDED_BYTES, error)) return false;
  kpar_text_unify_lines(text);
  return strlen(text->data) == text->length ||
         kpar_fail(error, "%s holds a zero byte, as UTF-16 does: save it as ASCII or UTF-8", path);
}

static const char *read_file(kpar_planner *planner, const kpar_c_token *at, const char *path) {
  kpar_text text = {0};
  bool is_read = read_c(&text, path, planner->error);
  char *copy = is_read ? kpar_arena_alloc(&planner->plan->arena, text.length + 1) : NULL;
  if (copy) memcpy(copy, text.data, text.length);
  if (is_read && !copy) kpar_error_set(planner->error, "out of memory");
  kpar_text_free(&text);
  if (copy) return copy;
  kpar_source_blame(kpar_source_of(at->source), at->line, planner->error);
  kpar_planner_escape(planner);
}

static const char *skip_byte_order_mark(const char *text) { return text + (strncmp(text, "\xEF\xBB\xBF", 3) ? 0 : 3); }

kpar_c_source *kpar_include(kpar_c_unit *unit, const kpar_c_token *at, const char *name, bool is_quoted) {
  kpar_planner *planner = (kpar_planner *)unit;
  char path[PATH_MAX];
  int files = 0;
  if (!find_file(planner->plan->nest, kpar_source_of(at->source), name, is_quoted, path)) return NULL;
  for (kpar_source *source = planner->plan->sources; source; source = source->next) {
    if (source->is_file && strcmp(source->site.file, path) == 0) return &source->c;
    files += source->is_file;
  }
  if (files == MAX_FILES) kpar_c_refuse(unit, at, "a kernel may include at most %d files", MAX_FILES);
  const kpar_site site = {.file = kpar_planner_format(planner, "%s", path), .line = 1, .on_disk = true};
  return &kpar_source_add(planner, skip_byte_order_mark(read_file(planner, at, path)), site, true)->c;
}

void kpar_plan_header(kpar_planner *planner) {
  kpar_plan *plan = planner->plan;
  const char *const *texts = plan->nest->header;
  if (!texts) return;
  while (texts[plan->header_count]) plan->header_count++;
  plan->header = KPAR_NEW_ARRAY(planner, kpar_source *, plan->header_count);
  planner->at_file_scope = planner->in_header = true;
  for (int h = 0; h < plan->header_count; h++) {
    plan->header[h] = kpar_source_add(planner, texts[h], plan->nest->root.site, false);
    kpar_parse_source(planner, plan->header[h], KPAR_C_DECLARATIONS, NULL);
  }
  planner->at_file_scope = planner->in_header = false;
  kpar_summarise_helpers(planner);
}

bool kpar_plan_is_stale(const kpar_plan *plan) {
  bool is_stale = false;
  for (const kpar_source *source = plan->sources; source && plan->header_count && !is_stale; source = source->next) {
    if (!source->is_file) continue;
    kpar_text text = {0};
    kpar_error ignored;
    is_stale =
        !read_c(&text, source->site.file, &ignored) || strcmp(skip_byte_order_mark(text.data), source->c.text) != 0;
    kpar_text_free(&text);
  }
  return is_stale;
}
