// Gives a generated file the sections of the preludes that it names, and those that they name in turn.
//
// A section is an unindented line with what continues it, or all from an #if to its #endif. It provides the macros that
// it defines, the kp_ names that stand outside its braces, but for templates in a function's signature, and the names
// of a typedef. One that provides nothing is always kept. Lines of comment are dropped, but one that ends a line stays,
// and so can name what a macro pastes.
#include "core/emit/emit.h"

extern const char kpar_prelude_types[], kpar_prelude_common[], kpar_prelude_numbers[];

static const char boundary[] = "\n// The kernel.\n";

enum { BUCKETS = 1024 };

typedef struct section {
  struct section *next, *next_unread;
  const char *start, *end;
  bool provides, is_public, is_kept; // a public name is one that a script may use
} section;

typedef struct provision {
  struct provision *next; // in its bucket
  const char *name;
  size_t length;
  section *by;
} provision;

typedef struct {
  kpar_emitter *out;
  provision **buckets;
  section *first, *last, *unread; // the last are kept, but their own needs are not yet
  int braces, conditions;         // open where the division stands
} index_of_names;

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static bool is_in_word(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || (c >= '0' && c <= '9') || c == '_'; }

static size_t word_length(const char *word) {
  size_t length = 0;
  while (is_in_word(word[length])) length++;
  return length;
}

static provision **bucket_of(const index_of_names *index, const char *name, size_t length) {
  size_t hash = 0;
  for (size_t c = 0; c < length; c++) hash = hash * 31 + (unsigned char)name[c];
  return &index->buckets[hash % BUCKETS];
}

static void provide(index_of_names *index, const char *name) {
  provision *added = kpar_emitter_alloc(index->out, sizeof *added);
  if (!added) return;
  size_t length = word_length(name);
  provision **bucket = bucket_of(index, name, length);
  *added = (provision){*bucket, name, length, index->last};
  *bucket = added;
  index->last->provides = true;
  index->last->is_public |= !starts_with(name, "kp_") && !starts_with(name, "KP_");
}

static void read_directive(index_of_names *index, const char *line) {
  index->conditions += starts_with(line, "#if") - starts_with(line, "#endif");
  if (starts_with(line, "#define ")) provide(index, line + strlen("#define "));
}

static void read_declarations(index_of_names *index, const char *line, const char *end) {
  bool is_typedef = starts_with(line, "typedef "), is_function = false;
  for (const char *at = line; at < end && !(at[0] == '/' && at[1] == '/');) {
    size_t length = word_length(at);
    index->braces += (*at == '{') - (*at == '}');
    is_function |= starts_with(at, "KP_INLINE");
    bool is_use = is_function && at[length] == '<';
    if (length && !index->braces && !is_use && (starts_with(at, "kp_") || (is_typedef && strchr(",;", at[length]))))
      provide(index, at);
    at += length ? length : 1;
  }
}

// The start of the next line that is not the continuation of this one.
static const char *after_line(const char *line) {
  const char *end = strchr(line, '\n');
  while (end && end > line && end[-1] == '\\') end = strchr(end + 1, '\n');
  return end ? end + 1 : line + strlen(line);
}

static bool is_idle(const char *line) { return *line == '\n' || starts_with(line + strspn(line, " "), "//"); }

static bool starts_section(const index_of_names *index, const char *line) {
  if (!index->last) return true;
  bool follows_template_head = index->last->end[-2] == '>';
  return *line != ' ' && !index->braces && !index->conditions && !follows_template_head;
}

static void divide(index_of_names *index, const char *prelude) {
  for (const char *line = prelude, *end; *line; line = end) {
    end = after_line(line);
    if (is_idle(line)) continue;
    if (starts_section(index, line)) {
      section *added = kpar_emitter_alloc(index->out, sizeof *added);
      if (!added) return;
      added->start = line;
      *(index->last ? &index->last->next : &index->first) = added;
      index->last = added;
    }
    index->last->end = end;
    if (*line == '#')
      read_directive(index, line);
    else
      read_declarations(index, line, end);
  }
}

static void keep(index_of_names *index, section *wanted) {
  if (wanted->is_kept) return;
  wanted->is_kept = true;
  wanted->next_unread = index->unread;
  index->unread = wanted;
}

static void keep_named(index_of_names *index, const char *at, const char *end) {
  while (at < end) {
    size_t length = word_length(at);
    for (const provision *each = length ? *bucket_of(index, at, length) : NULL; each; each = each->next)
      if (each->length == length && memcmp(each->name, at, length) == 0) keep(index, each->by);
    at += length + 1;
  }
}

// Whether the compiler may see a name that the text does not spell: from a header, by pasting or across a line's end.
static bool may_hide_names(const char *text) {
  return strstr(text, "include") || strstr(text, "##") || strstr(text, "%:%:") || strstr(text, "\\\n");
}

static void choose(index_of_names *index, const char *text, size_t length) {
  bool hides = may_hide_names(text);
  for (section *each = index->first; each; each = each->next)
    if (!each->provides || (hides && each->is_public)) keep(index, each);
  keep_named(index, text, text + length);
  while (index->unread) {
    const section *read = index->unread;
    index->unread = read->next_unread;
    for (const char *line = read->start; line < read->end; line = after_line(line))
      if (!is_idle(line)) keep_named(index, line, after_line(line));
  }
}

static void write_kept(const index_of_names *index, kpar_text *text) {
  for (const section *each = index->first; each; each = each->next)
    for (const char *line = each->start; each->is_kept && line < each->end; line = after_line(line))
      if (!is_idle(line)) kpar_text_add(text, line, (size_t)(after_line(line) - line));
}

static void insert_prelude(kpar_emitter *out) {
  index_of_names index = {out, .buckets = (provision **)kpar_emitter_alloc(out, BUCKETS * sizeof(void *))};
  if (out->text->failed) return;
  kpar_text *text = out->text, whole = {0};
  const char *kernel = kpar_text_string(text) + out->prelude_at;
  size_t length = text->length - out->prelude_at;
  divide(&index, kpar_prelude_types);
  for (const char *const *each = out->dialect->preludes; *each; each++) divide(&index, *each);
  divide(&index, kpar_prelude_common);
  divide(&index, kpar_prelude_numbers);
  choose(&index, kernel, length);
  kpar_text_add(&whole, kpar_text_string(text), out->prelude_at);
  write_kept(&index, &whole);
  kpar_text_add(&whole, kernel, length);
  whole.failed |= text->failed;
  kpar_text_free(text);
  *text = whole;
}

void kpar_emit_prelude(kpar_emitter *out) {
  out->prelude_at = out->text->length;
  kpar_text_puts(out->text, boundary);
  if (out->dialect->overrides) kpar_text_printf(out->text, "%s\n", out->dialect->overrides);
}

void kpar_emit_end(kpar_emitter *out) {
  insert_prelude(out);
  kpar_arena_free(&out->arena);
}

const char *kpar_after_prelude(const char *source) { return strstr(source, boundary); }
