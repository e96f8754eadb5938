// Declarations, their initialisers, and the definitions of functions.
#include "backends/gpu/text.h"

static bool has_keyword(const kpar_c_node *specifiers, kpar_c_keyword keyword) {
  for (const kpar_c_token *token = specifiers->first; token <= specifiers->last; token++) {
    if (kpar_c_keyword_at(token) == keyword) return true;
    if (kpar_c_opens(token)) token = kpar_c_partner(token);
  }
  return false;
}

static const char *name_of(kpar_printer *printer, const kpar_c_node *declarator) {
  for (const kpar_c_token *token = declarator->first; token <= declarator->last; token++)
    if (token->name && token->entity == declarator->entity)
      return kpar_format(printer->out, "%.*s", token->length, token->text);
  return "";
}

// C lets a string fill an array and lose its terminator.
static bool overfills(const kpar_c_initial *initial) {
  return initial->value && initial->type->kind == KPAR_C_ARRAY &&
         initial->value->type->length == initial->type->length + 1;
}

static void print_value(kpar_printer *printer, const kpar_c_initial *initial) {
  const kpar_c_type *type = initial->type;
  const kpar_c_node *value = initial->value;
  if (overfills(initial)) {
    for (int k = 0; k < type->length; k++) {
      kpar_c_put(&printer->c, "%s(%s)", k ? ", " : "{", kpar_c_basic_name(type->base));
      kpar_gpu_print_between(printer, "", value, kpar_format(printer->out, "[%d]", k));
    }
    kpar_c_put(&printer->c, "}");
  } else if (kpar_c_is_arithmetic(type) && (type->kind != value->type->kind || value->kind != KPAR_C_NUMBER)) {
    kpar_gpu_print_between(printer, kpar_format(printer->out, "(%s)(", kpar_c_basic_name(type)), value, ")");
  } else {
    kpar_c_print(&printer->c, type->kind == KPAR_C_ARRAY ? kpar_c_bare(value) : value);
  }
}

// With every part in order, in braces of its own and converted, since C++ does not narrow there.
void kpar_gpu_print_initial(kpar_printer *printer, const kpar_c_initial *initial) {
  if (initial && initial->value) {
    print_value(printer, initial);
    return;
  }
  const kpar_c_record *record = initial && initial->type->kind == KPAR_C_RECORD ? initial->type->record : NULL;
  kpar_c_put(&printer->c, "{");
  for (int p = 0, printed = 0; initial && p < initial->count; p++) {
    bool is_padding = record && !record->members[p].name && record->members[p].bits >= 0;
    if (is_padding || (record && record->is_union && !initial->parts[p])) continue;
    if (printed++) kpar_c_put(&printer->c, ", ");
    if (record && record->is_union && p > 0) {
      const char *name = kpar_gpu_member_name(printer, record, p);
      kpar_c_put(&printer->c, ".%s = ", name ? name : "kp_anonymous_member_beside_opaque_text");
    }
    kpar_gpu_print_initial(printer, initial->parts[p]);
  }
  kpar_c_put(&printer->c, "}");
}

void kpar_gpu_print_filling(kpar_printer *printer, const char *object, const kpar_c_initial *initial) {
  kpar_c_put(&printer->c, "kp_fill(%s, {", object);
  printer->c.brackets++;
  kpar_gpu_print_initial(printer, initial);
  printer->c.brackets--;
  kpar_c_put(&printer->c, "})");
}

static int count_bounds(const kpar_c_node *declarator) {
  int count = 0;
  for (const kpar_c_node *child = declarator->children; child; child = child->next)
    count += child->kind == KPAR_C_BOUND;
  return count;
}

// The position among the declarator's bounds of the first that is a row's, or -1 if a typedef or the like hides some.
static int first_row_bound(const kpar_c_node *declarator) {
  if (!kpar_gpu_points_to_rows(declarator->type)) return -1;
  int position = count_bounds(declarator);
  const kpar_c_type *row = declarator->type->base;
  for (; row->kind == KPAR_C_ARRAY; row = row->base) position--;
  bool is_parameter = declarator->entity && declarator->entity->is_parameter;
  return kpar_gpu_can_spell(row) && !row->base && position <= is_parameter ? position : -1;
}

bool kpar_gpu_print_rows(kpar_printer *printer, const kpar_c_node *declarator, const kpar_c_node *value,
                         const char *name) {
  int position = first_row_bound(declarator), count = 0;
  if (position < 0) return false;
  const kpar_c_type *row = declarator->type->base;
  for (; kpar_gpu_is_variable_array(row); row = row->base) count++;
  const kpar_c_type pointer = {KPAR_C_POINTER, .base = row};
  kpar_c_put(&printer->c, "kp_rows_of((%s)", kpar_gpu_spell(printer, &pointer, ""));
  if (value)
    kpar_gpu_print_between(printer, "(", value, ")");
  else
    kpar_c_put(&printer->c, "%s", name);
  for (const kpar_c_node *bound = declarator->children; bound; bound = bound->next)
    if (bound->kind == KPAR_C_BOUND && position-- <= 0 && count-- > 0 && bound->left)
      kpar_gpu_print_between(printer, ", (", bound->left, ")");
  kpar_c_put(&printer->c, ")");
  return true;
}

typedef enum {
  AS_WRITTEN,
  ZEROED,   // a const without an initialiser
  DEFERRED, // declared and then given its value, so that a jump may pass it
  ROWS,
  REPEATED // at file scope
} treatment;

static treatment treatment_of(kpar_printer *printer, const kpar_c_node *specifiers, const kpar_c_node *declarator) {
  const kpar_c_entity *entity = declarator->entity;
  if (!entity || entity->kind != KPAR_C_ENTITY_VARIABLE || entity->is_uncertain) return AS_WRITTEN;
  if (!entity->is_static && first_row_bound(declarator) >= 0) return ROWS;
  if (!kpar_gpu_can_spell(entity->type) || (declarator->right && !entity->initial)) return AS_WRITTEN;
  if (entity->is_global && (entity->definition != declarator || kpar_gpu_mark(printer, entity, 0) & KPAR_GPU_DECLARED))
    return REPEATED;
  if (has_keyword(specifiers, KPAR_C_KEY_EXTERN)) return AS_WRITTEN;
  const kpar_c_token *label = kpar_gpu_text_of(printer)->last_label;
  bool lacks_value = !declarator->right && kpar_c_is_const(entity->type);
  if (!entity->is_static && label && label > declarator->last && (declarator->right || lacks_value)) return DEFERRED;
  return lacks_value ? ZEROED : AS_WRITTEN;
}

static const kpar_c_node *specifiers_of(const kpar_c_node *declaration) {
  return declaration->children && declaration->children->first == declaration->first ? declaration->children : NULL;
}

bool kpar_gpu_must_split(kpar_printer *printer, const kpar_c_node *declaration) {
  const kpar_c_node *specifiers = specifiers_of(declaration);
  if (!specifiers) return kpar_gpu_has_definitions(declaration);
  for (const kpar_c_node *each = specifiers->next; each; each = each->next)
    if (treatment_of(printer, specifiers, each) != AS_WRITTEN) return true;
  return kpar_gpu_has_definitions(declaration) || kpar_gpu_has_steps(printer, declaration) ||
         (!specifiers->next && kpar_c_is_integer(specifiers->type));
}

// Prints the _Alignas among the specifiers, or else all but those.
static void print_alignments(kpar_printer *printer, const kpar_c_node *specifiers, bool wanted) {
  const kpar_c_token *from = specifiers->first;
  for (const kpar_c_token *token = from; token <= specifiers->last; token++) {
    if (kpar_c_opens(token)) token = kpar_c_partner(token);
    if (kpar_c_keyword_at(token) != KPAR_C_KEY_ALIGNAS) continue;
    const kpar_c_token *end = kpar_c_partner(token + 1) + 1;
    kpar_c_print_part(&printer->c, specifiers, wanted ? token : from, wanted ? end : token);
    from = end;
  }
  if (!wanted) kpar_c_print_part(&printer->c, specifiers, from, specifiers->last + 1);
}

bool kpar_gpu_print_specifiers(kpar_printer *printer, const kpar_c_node *specifiers) {
  print_alignments(printer, specifiers, true); // C++ wants them first
  print_alignments(printer, specifiers, false);
  return true;
}

// C++ has one definition, and the declarations before it are extern.
static void print_repeated(kpar_printer *printer, const kpar_c_node *specifiers, const kpar_c_node *declarator) {
  const kpar_c_entity *entity = declarator->entity;
  unsigned marks = kpar_gpu_mark(printer, entity, KPAR_GPU_DECLARED);
  bool defines = declarator->right || (!has_keyword(specifiers, KPAR_C_KEY_EXTERN) && !entity->definition->right);
  if (marks & KPAR_GPU_DEFINED) return;
  if (defines) print_alignments(printer, specifiers, true);
  kpar_c_put(&printer->c, "%s%s", defines ? "" : "extern ",
             kpar_gpu_spell(printer, entity->type, name_of(printer, declarator)));
  if (!defines) return;
  kpar_gpu_mark(printer, entity, KPAR_GPU_DEFINED);
  kpar_c_put(&printer->c, " = ");
  kpar_gpu_print_initial(printer, entity->initial);
}

static void print_declarator(kpar_printer *printer, const kpar_c_node *specifiers, const kpar_c_node *declarator) {
  kpar_c_printer *c = &printer->c;
  treatment how = treatment_of(printer, specifiers, declarator);
  const char *name = name_of(printer, declarator);
  kpar_c_place(c, declarator->first);
  if (how == REPEATED) {
    print_repeated(printer, specifiers, declarator);
  } else if (how == ROWS) {
    kpar_c_put(c, "auto %s = ", name);
    kpar_gpu_print_rows(printer, declarator, declarator->right, "0");
  } else if (how == DEFERRED) {
    print_alignments(printer, specifiers, true);
    kpar_c_put(c, "%s; ", kpar_gpu_spell_mutable(printer, declarator->entity->type, name));
    if (declarator->right) kpar_gpu_print_filling(printer, name, declarator->entity->initial);
  } else {
    kpar_c_print(c, specifiers);
    kpar_c_put(c, " ");
    kpar_c_print(c, declarator);
    if (how == ZEROED) kpar_c_put(c, " = {}");
  }
  kpar_c_put(c, "; ");
}

// One declaration for each declarator, so that statements can stand between them.
static void print_split(kpar_printer *printer, const kpar_c_node *declaration) {
  const kpar_c_node *specifiers = declaration->children;
  kpar_gpu_hoist_definitions(printer, specifiers);
  for (const kpar_c_node *each = specifiers->next; each; each = each->next) {
    kpar_gpu_hoist_definitions(printer, each);
    kpar_gpu_hoist_steps(printer, each);
    const kpar_ancestor here = {each, printer->ancestors}; // tells that a static's value must be a constant
    printer->ancestors = &here;
    print_declarator(printer, specifiers, each);
    printer->ancestors = here.outer;
  }
}

void kpar_gpu_print_declaration(kpar_printer *printer, const kpar_c_node *declaration) {
  const kpar_c_node *specifiers = specifiers_of(declaration);
  if (kpar_gpu_must_split(printer, declaration))
    print_split(printer, declaration);
  else
    kpar_c_print_plain(&printer->c, declaration);
  for (const kpar_c_node *each = specifiers ? specifiers->next : NULL; each; each = each->next)
    if (each->entity->is_global && each->entity->definition == each &&
        (each->right || !has_keyword(specifiers, KPAR_C_KEY_EXTERN)))
      kpar_gpu_mark(printer, each->entity, KPAR_GPU_DEFINED);
}

// An array's brackets may hold `static`, qualifiers and other parameters, so the pointer that it means is spelt out.
bool kpar_gpu_print_parameter(kpar_printer *printer, const kpar_c_node *declaration) {
  const kpar_c_node *declarator = declaration->children->next;
  if (!declarator || !count_bounds(declarator)) return false;
  bool has_rows = first_row_bound(declarator) >= 0;
  if (!has_rows && !kpar_gpu_can_spell(declarator->type)) return false;
  const char *name =
      has_rows ? kpar_format(printer->out, "kp_given%d", declarator->entity->id) : name_of(printer, declarator);
  kpar_c_place(&printer->c, declaration->first);
  kpar_c_put(&printer->c, "%s", kpar_gpu_spell(printer, declarator->type, name));
  return true;
}

static void define_leave(kpar_printer *printer, const char *statement) {
  kpar_c_end_line(&printer->c);
  kpar_emit_line(printer->out, "#undef KP_LEAVE\n#define KP_LEAVE %s", statement);
  printer->c.source = NULL;
}

void kpar_gpu_print_function(kpar_printer *printer, const kpar_c_node *definition) {
  kpar_c_printer *c = &printer->c;
  const kpar_c_entity *function = definition->entity;
  const kpar_c_type *result = function->type->base;
  bool may_fail =
      printer->out->plan->helpers_assert && (definition->is_opaque || kpar_gpu_may_fail(printer, definition));
  if (!may_fail) kpar_gpu_mark(printer, function, KPAR_GPU_NEVER_FAILS);
  // What only the compiler knows may be void.
  if (may_fail)
    define_leave(printer, result->kind == KPAR_C_VOID ? "return" : result->kind == KPAR_C_UNKNOWN ? "" : "return {}");
  kpar_gpu_hoist_definitions(printer, definition);
  kpar_c_print_part(c, definition, definition->first, definition->body->first);
  bool has_rows = false;
  for (kpar_c_entity **each = function->parameters; *each; each++) {
    const kpar_c_node *declarator = (*each)->definition;
    if (!declarator || !(*each)->name || first_row_bound(declarator) < 0) continue;
    kpar_c_put(c, "%s auto %s = ", has_rows ? "" : " {", name_of(printer, declarator));
    kpar_gpu_print_rows(printer, declarator, NULL, kpar_format(printer->out, "kp_given%d", (*each)->id));
    kpar_c_put(c, ";");
    has_rows = true;
  }
  kpar_c_print(c, definition->body);
  if (has_rows) kpar_c_put(c, " }");
  if (may_fail) define_leave(printer, "");
}
