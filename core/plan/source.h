// A plan's C texts, and the names in them that the C does not declare. Everything here lives in the plan's arena.
#pragma once

#include "core/nest/argument.h"
#include "core/nest/site.h"
#include "core/plan/builtin.h"

#include <string.h>

typedef struct kpar_planner kpar_planner;
typedef struct kpar_symbol kpar_symbol;

// One for each distinct name that the nest declares, or that its C looks up.
typedef struct kpar_name {
  const char *text;     // as the script has it: x, or A.val
  const char *spelling; // as generated code has it
  uint32_t key;
  struct kpar_name *next_in_bucket, *next; // `next` is in order of first appearance
  kpar_c_entity *entity;                   // what the language itself means by it, if some text relies on that
  const kpar_builtin *builtin;             // likewise, if that is a function
  const kpar_constant *constant;           // or a constant
  bool in_header;                          // the header declares it
  bool is_macro;                           // the C defines it so
  bool is_local_anywhere;                  // some string declares it for itself
  bool may_be_hosts;                       // the plan depends on the host's definition of it, or on the absence of one
  bool is_declared_hosts;                  // some text took a bare declaration of it for that definition
  const kpar_constant *hosts_number;       // that definition, if it is a number
  const kpar_c_type *hosts_type;           // or else of a function or a pointer
  void *hosts_address;
  kpar_symbol *symbol; // the innermost statement's declaration, while planning
  kpar_symbol *argument;
  bool is_free;             // the plan depends on what a launch gives under this name, or on its absence
  kpar_signature signature; // of a free name
  int binding;              // where a launch's kpar_bindings have it, unless it is absent
  kpar_field_path *path;    // of a field, once it has been looked for. It has a signature too
  struct kpar_name *next_field;
} kpar_name;

// Whether some text means a function or a pointer of the host's by it.
static inline bool kpar_name_leads_to_host(const kpar_name *name) { return name->hosts_type && name->entity; }

typedef struct kpar_source {
  kpar_c_source c;
  struct kpar_source *next;
  int id; // generated code calls it "string ID"
  kpar_site site;
  bool is_file;       // an included file, whose tokens are in the text that includes it
  bool is_internal;   // written by the planner, so it may use kp_ names
  kpar_c_text parsed; // unless it is a file or a size
} kpar_source;

// plan.c
void kpar_source_blame(const kpar_source *source, int line, kpar_error *error);

// Generated code puts this before the name of a header's function.
#define KPAR_HELPER_PREFIX "kp_helper_"

// reserved.c
bool kpar_is_cxx_keyword(const char *name);
bool kpar_name_is_reserved(const char *name);
bool kpar_may_be_prelude_macro(const char *name);
bool kpar_view_type_parse(const char *name, kpar_type *type, int *rank); // such as view2_f64

static inline const kpar_source *kpar_source_of(const kpar_c_source *source) { return (const kpar_source *)source; }

static inline int kpar_first_line(const kpar_source *source) {
  return source->c.tokens.count ? source->c.tokens.items->line : 1;
}

// The argument or declaration of the nest that an entity is, or NULL.
static inline kpar_symbol *kpar_symbol_of(const kpar_c_entity *entity) {
  return entity && entity->is_hosts && entity->kind != KPAR_C_ENTITY_BUILTIN ? entity->note : NULL;
}
