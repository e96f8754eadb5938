// C's types in C++. An enumeration is its integer type. Every struct has a name, and is defined outside any other.
#include "backends/gpu/text.h"

#include <inttypes.h>

bool kpar_gpu_is_variable_array(const kpar_c_type *type) {
  for (; type->kind == KPAR_C_ARRAY; type = type->base)
    if (type->length < 0 && !type->is_incomplete) return true;
  return false;
}

bool kpar_gpu_points_to_rows(const kpar_c_type *type) {
  return type->kind == KPAR_C_POINTER && kpar_gpu_is_variable_array(type->base);
}

bool kpar_gpu_can_spell(const kpar_c_type *type) {
  for (int p = 0; type->kind == KPAR_C_FUNCTION && p < type->length; p++)
    if (!kpar_gpu_points_to_rows(type->parameters[p]) && !kpar_gpu_can_spell(type->parameters[p])) return false;
  if (type->kind == KPAR_C_UNKNOWN || kpar_gpu_is_variable_array(type)) return false;
  return type->base ? kpar_gpu_can_spell(type->base) : type->kind != KPAR_C_RECORD || !type->record->is_hosts;
}

bool kpar_gpu_is_annotated(const kpar_c_token *first, const kpar_c_token *last) {
  for (const kpar_c_token *token = first; token <= last; token++) {
    kpar_c_keyword keyword = kpar_c_keyword_at(token);
    if (keyword >= KPAR_C_KEY_ALIGNAS || keyword == KPAR_C_KEY_STATIC_ASSERT || token->is_macro ||
        (keyword == KPAR_C_KEY_INLINE && *token->text == '_'))
      return true;
  }
  return false;
}

// Opaque text may use a tag or an anonymous member unseen, so beside it they stay as they are written.
static bool keeps_names(const kpar_printer *printer) { return printer->out->plan->has_opaque; }

static const char *spelling_in(kpar_printer *printer, const kpar_c_node *node, const kpar_c_name *name) {
  for (const kpar_c_token *token = node ? node->first : NULL; token && token <= node->last; token++)
    if (token->name == name && token->is_own && !token->entity)
      return kpar_format(printer->out, "%.*s", token->length, token->text);
  return name->text;
}

// In C++ a tag would hide a variable, and clash with a typedef.
static const char *tag_of(kpar_printer *printer, const kpar_c_record *record) {
  if (record->tag && keeps_names(printer)) return spelling_in(printer, record->definition, record->tag);
  return kpar_format(printer->out, "kp_tag%d_%s", record->id, record->tag ? record->tag->text : "");
}

static const char *spell_parameters(kpar_printer *printer, const kpar_c_type *function) {
  const char *list = "";
  for (int p = 0; p < function->length; p++)
    list =
        kpar_format(printer->out, "%s%s%s", list, p ? ", " : "", kpar_gpu_spell(printer, function->parameters[p], ""));
  return kpar_format(printer->out, "%s%s", list, function->is_variadic ? ", ..." : "");
}

static const char *spell(kpar_printer *printer, const kpar_c_type *type, const char *inner, unsigned kept) {
  kpar_emitter *out = printer->out;
  unsigned qualifiers = type->qualifiers & kept;
  const char *words =
      kpar_format(out, "%s%s%s", qualifiers & KPAR_C_CONST ? "const " : "",
                  qualifiers & KPAR_C_VOLATILE ? "volatile " : "", qualifiers & KPAR_C_RESTRICT ? "restrict " : "");
  if (kpar_gpu_points_to_rows(type)) return kpar_format(out, "const void *%s", inner);
  if (type->kind == KPAR_C_POINTER) {
    bool binds = type->base->kind == KPAR_C_ARRAY || type->base->kind == KPAR_C_FUNCTION;
    return spell(printer, type->base, kpar_format(out, binds ? "(*%s%s)" : "*%s%s", words, inner), ~0U);
  }
  if (type->kind == KPAR_C_ARRAY) {
    const char *length = type->length < 0 ? "" : kpar_format(out, "%" PRId64, type->length);
    return spell(printer, type->base, kpar_format(out, "%s[%s]", inner, length), kept);
  }
  if (type->kind == KPAR_C_FUNCTION)
    return spell(printer, type->base, kpar_format(out, "%s(%s)", inner, spell_parameters(printer, type)), ~0U);
  const char *name =
      type->kind == KPAR_C_HANDLE ? type->name
      : type->kind != KPAR_C_RECORD
          ? kpar_c_basic_name(type)
          : kpar_format(out, "%s %s", type->record->is_union ? "union" : "struct", tag_of(printer, type->record));
  return kpar_format(out, "%s%s%s%s", words, name, *inner ? " " : "", inner);
}

const char *kpar_gpu_spell(kpar_printer *printer, const kpar_c_type *type, const char *inner) {
  return spell(printer, type, inner, ~0U);
}

const char *kpar_gpu_spell_mutable(kpar_printer *printer, const kpar_c_type *type, const char *inner) {
  return spell(printer, type, inner, ~(unsigned)KPAR_C_CONST);
}

// NULL for an anonymous member that stays so.
const char *kpar_gpu_member_name(kpar_printer *printer, const kpar_c_record *record, int position) {
  const kpar_c_member *member = &record->members[position];
  if (member->name) return spelling_in(printer, record->definition, member->name);
  if (member->bits >= 0) return "";
  return keeps_names(printer) ? NULL : kpar_format(printer->out, "kp_member%d", member->type->record->id);
}

static const kpar_c_node *anonymous_member_in(const kpar_c_node *declaration) {
  const kpar_c_node *specifiers = declaration->kind == KPAR_C_DECLARATION ? declaration->children : NULL;
  const kpar_c_node *tagged = specifiers && !specifiers->next ? specifiers->children : NULL;
  return tagged && tagged->kind == KPAR_C_TAGGED && tagged->type->kind == KPAR_C_RECORD && !tagged->type->record->tag
             ? tagged
             : NULL;
}

// NVRTC has no flexible array member, so a function gives its address. Returns the struct's alignment, or 0 if it has
// no such function.
static int64_t flexible_alignment(const kpar_printer *printer, const kpar_c_record *record) {
  if (record->count < 2 || keeps_names(printer)) return 0;
  const kpar_c_member *last = &record->members[record->count - 1];
  if (!last->type->is_incomplete || last[-1].bits >= 0 ||
      kpar_gpu_is_annotated(record->definition->first, record->definition->last))
    return 0;
  int64_t widest = 0;
  for (const kpar_c_member *member = record->members; member <= last; member++) {
    int64_t alignment = kpar_c_alignment_of(member->type);
    if (alignment < 0) return 0;
    widest = kpar_max(widest, alignment);
  }
  return widest;
}

// A const member would forbid the struct's assignment, and one named as a typedef would change that name's meaning.
static void print_members(kpar_printer *printer, const kpar_c_node *declaration, const kpar_c_record *record,
                          int *position) {
  const kpar_c_node *specifiers = declaration->children;
  bool is_plain = !kpar_gpu_is_annotated(declaration->first, declaration->last);
  for (const kpar_c_node *each = specifiers->next; each; each = each->next) is_plain &= kpar_gpu_can_spell(each->type);
  if (!is_plain && specifiers->next) {
    kpar_c_print_plain(&printer->c, declaration);
    *position += kpar_c_count(specifiers->next);
    return;
  }
  for (const kpar_c_node *each = specifiers->next; each; each = each->next) {
    const kpar_c_member *member = &record->members[(*position)++];
    const char *name = member->name ? spelling_in(printer, each, member->name) : "";
    kpar_c_place(&printer->c, each->first);
    if (member->type->is_incomplete && flexible_alignment(printer, record)) {
      kpar_c_put(&printer->c, "auto %s() const { return kp_after<%s>(&%s + 1); }", name,
                 kpar_gpu_spell(printer, member->type->base, ""), kpar_gpu_member_name(printer, record, *position - 2));
      continue;
    }
    kpar_c_put(&printer->c, "%s", kpar_gpu_spell_mutable(printer, member->type, name));
    kpar_c_put(&printer->c, member->bits < 0 ? ";" : " : %d;", member->bits);
  }
}

static void print_body(kpar_printer *printer, const kpar_c_node *tagged, const char *tag) {
  kpar_c_printer *c = &printer->c;
  const kpar_c_record *record = tagged->type->record;
  const kpar_c_token *open = tagged->first, *close;
  while (open->mark != '{') open = (kpar_c_opens(open) ? kpar_c_partner(open) : open) + 1;
  close = kpar_c_partner(open);
  kpar_c_print_part(c, tagged, tagged->first, open - (record->tag != NULL));
  int64_t alignment = flexible_alignment(printer, record);
  if (alignment) kpar_c_put(c, " alignas(%" PRId64 ")", alignment);
  kpar_c_put(c, " %s", tag);
  if (tagged->type->kind != KPAR_C_RECORD) {
    kpar_c_put(c, " : int");
    kpar_c_print_part(c, tagged, open, tagged->last + 1);
    return;
  }
  kpar_c_print_token(c, open);
  int position = 0;
  for (const kpar_c_node *each = tagged->children; each; each = each->next) {
    const kpar_c_node *anonymous = anonymous_member_in(each);
    const char *name = anonymous ? kpar_gpu_member_name(printer, record, position++) : NULL;
    if (name) kpar_c_put(c, " %s", kpar_gpu_spell(printer, anonymous->type, name));
    if (anonymous && !name) print_body(printer, anonymous, "");
    if (anonymous)
      kpar_c_put(c, ";");
    else if (each->kind == KPAR_C_DECLARATION)
      print_members(printer, each, record, &position);
    else
      kpar_c_print_plain(c, each);
  }
  kpar_c_print_part(c, tagged, close, tagged->last + 1);
}

static void define_inner_types(kpar_printer *printer, const kpar_c_node *tagged) {
  for (const kpar_c_node *each = tagged->children; each; each = each->next) {
    const kpar_c_node *anonymous = keeps_names(printer) ? anonymous_member_in(each) : NULL;
    if (anonymous)
      define_inner_types(printer, anonymous);
    else
      kpar_gpu_hoist_definitions(printer, each);
  }
}

void kpar_gpu_define_tagged(kpar_printer *printer, const kpar_c_node *tagged) {
  define_inner_types(printer, tagged);
  print_body(printer, tagged, tag_of(printer, tagged->type->record));
  kpar_c_put(&printer->c, "; ");
}

bool kpar_gpu_print_tagged(kpar_printer *printer, const kpar_c_node *tagged) {
  if (tagged->type->kind == KPAR_C_UNKNOWN) return false;
  kpar_c_place(&printer->c, tagged->first);
  kpar_c_put(&printer->c, "%s", kpar_gpu_spell(printer, tagged->type, ""));
  return true;
}

bool kpar_gpu_print_member(kpar_printer *printer, const kpar_c_node *member) {
  const kpar_c_type *whole = member->operation == '.' ? member->left->type : member->left->type->base;
  if (!whole || whole->kind != KPAR_C_RECORD || keeps_names(printer)) return false;
  kpar_c_print_part(&printer->c, member, member->first, member->last);
  const kpar_c_record *record = whole->record;
  for (;;) {
    int position = kpar_c_find_member(record, member->last->name);
    if (position < 0 || record->members[position].name) break;
    kpar_c_put(&printer->c, "%s.", kpar_gpu_member_name(printer, record, position));
    record = record->members[position].type->record;
  }
  kpar_c_print_token(&printer->c, member->last);
  if (member->type->is_incomplete && flexible_alignment(printer, record)) kpar_c_put(&printer->c, "()");
  return true;
}
