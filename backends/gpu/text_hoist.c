// Moves out of an expression, to just before its statement, what C++ has no room for within one.
#include "backends/gpu/text.h"

static bool defines_type(const kpar_c_node *node) {
  return node->kind == KPAR_C_TAGGED && node->type->kind != KPAR_C_UNKNOWN && node->type->record->definition == node;
}

// A temporary of C++ would not last to the end of the block.
bool kpar_gpu_needs_storage(const kpar_c_node *literal) {
  const kpar_c_entity *object = literal->entity;
  return literal->kind == KPAR_C_COMPOUND_LITERAL && object->initial && kpar_gpu_can_spell(object->type) &&
         (object->is_addressed || object->is_assigned || object->type->kind == KPAR_C_ARRAY);
}

bool kpar_gpu_has_definitions(const kpar_c_node *node) {
  if (!node || node->kind == KPAR_C_BLOCK) return false;
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (kpar_gpu_has_definitions(child)) return true;
  return defines_type(node) || kpar_gpu_needs_storage(node);
}

void kpar_gpu_hoist_definitions(kpar_printer *printer, const kpar_c_node *node) {
  if (!node || node->kind == KPAR_C_BLOCK) return;
  if (defines_type(node)) {
    kpar_gpu_define_tagged(printer, node);
    return;
  }
  for (const kpar_c_node *child = node->children; child; child = child->next)
    kpar_gpu_hoist_definitions(printer, child);
  if (!kpar_gpu_needs_storage(node)) return;
  const kpar_c_entity *object = node->entity;
  const char *name = kpar_format(printer->out, "kp_literal%d", object->id);
  kpar_c_place(&printer->c, node->first);
  if (object->is_static) {
    kpar_c_put(&printer->c, "static %s = ", kpar_gpu_spell(printer, object->type, name));
    kpar_gpu_print_initial(printer, object->initial);
  } else {
    kpar_c_put(&printer->c, "%s", kpar_gpu_spell_mutable(printer, object->type, name));
  }
  kpar_c_put(&printer->c, "; ");
}

// A function is taken to fail until its definition has shown otherwise.
static bool is_failing_call(kpar_printer *printer, const kpar_c_node *node) {
  if (node->kind != KPAR_C_CALL) return false;
  const kpar_c_entity *callee = kpar_c_callee(node);
  if (kpar_builtin_of(callee)) return kpar_calls_builtin(node, "assert") && node->left->kind == KPAR_C_NAME;
  return printer->out->plan->helpers_assert && !(callee && kpar_gpu_mark(printer, callee, 0) & KPAR_GPU_NEVER_FAILS);
}

bool kpar_gpu_may_fail(kpar_printer *printer, const kpar_c_node *node) {
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (kpar_gpu_may_fail(printer, child)) return true;
  return is_failing_call(printer, node);
}

// An unknown function may be a macro that does not evaluate its arguments, and an unknown value has no variable.
static bool is_sealed(const kpar_c_node *node) {
  if (node->kind == KPAR_C_SIZEOF || node->kind == KPAR_C_TYPEOF) return true;
  if (node->kind == KPAR_C_GENERIC) return !node->left;
  if (node->kind == KPAR_C_CALL && node->left->kind == KPAR_C_NAME && node->left->first->is_macro) return true;
  return (node->kind == KPAR_C_CHOICE || node->kind == KPAR_C_BLOCK_VALUE) && !kpar_gpu_can_spell(node->type);
}

static bool is_step(kpar_printer *printer, const kpar_c_node *node) {
  return node->kind == KPAR_C_BLOCK_VALUE || (is_failing_call(printer, node) && kpar_gpu_can_spell(node->type));
}

bool kpar_gpu_has_steps(kpar_printer *printer, const kpar_c_node *node) {
  if (!node || is_sealed(node)) return false;
  if (node->kind == KPAR_C_GENERIC) return kpar_gpu_has_steps(printer, node->left);
  if (is_step(printer, node)) return true;
  for (const kpar_c_node *child = node->children; child; child = child->next)
    if (kpar_gpu_has_steps(printer, child)) return true;
  return false;
}

const char *kpar_gpu_leave(const kpar_printer *printer) {
  return kpar_gpu_text_of(printer)->in_lambda ? "{ return {}; }" : "{ KP_LEAVE; }";
}

static void replace(kpar_printer *printer, const kpar_c_node *node, const char *value) {
  kpar_gpu_text *text = kpar_gpu_text_of(printer);
  kpar_gpu_hoisted *hoisted = kpar_emitter_alloc(printer->out, sizeof *hoisted);
  if (!hoisted) return;
  *hoisted = (kpar_gpu_hoisted){node, value ? value : "((void)0)", text->hoisted};
  text->hoisted = hoisted;
}

// NULL for void. It has no initialiser, so that a jump may pass it.
static const char *declare_result(kpar_printer *printer, const kpar_c_node *node) {
  kpar_c_place(&printer->c, node->first);
  if (node->type->kind == KPAR_C_VOID) return NULL;
  const char *name = kpar_format(printer->out, "kp_result%d", ++printer->out->labels);
  kpar_c_put(&printer->c, "%s; ", kpar_gpu_spell_mutable(printer, node->type, name));
  return name;
}

static void evaluate(kpar_printer *printer, const char *result, const char *conversion, const kpar_c_node *node) {
  kpar_gpu_hoist_steps(printer, node);
  kpar_gpu_print_between(printer, result ? kpar_format(printer->out, "%s = %s(", result, conversion) : "(void)(", node,
                         "); ");
}

static const char *hoist_call(kpar_printer *printer, const kpar_c_node *call) {
  kpar_c_printer *c = &printer->c;
  const char *result = declare_result(printer, call);
  if (kpar_calls_builtin(call, "assert")) {
    kpar_c_put(c, "if (!kp_require");
    kpar_c_print_part(c, call, call->left->last + 1, call->last + 1);
    kpar_c_put(c, ") %s ", kpar_gpu_leave(printer));
    return NULL;
  }
  if (result) kpar_c_put(c, "%s = ", result);
  kpar_c_print_plain(c, call);
  kpar_c_put(c, "; if (kp_has_failed()) %s ", kpar_gpu_leave(printer));
  return result;
}

static const char *hoist_logic(kpar_printer *printer, const kpar_c_node *node) {
  const char *result = declare_result(printer, node);
  evaluate(printer, result, "!!", node->left);
  kpar_c_put(&printer->c, "if (%s%s) { ", node->operation == KPAR_C_AND ? "" : "!", result);
  evaluate(printer, result, "!!", node->right);
  kpar_c_put(&printer->c, "} ");
  return result;
}

static const char *hoist_choice(kpar_printer *printer, const kpar_c_node *node) {
  const char *result = declare_result(printer, node);
  const char *cast = node->type->kind == KPAR_C_POINTER
                         ? kpar_format(printer->out, "(%s)", kpar_gpu_spell(printer, node->type, ""))
                         : "";
  kpar_gpu_hoist_steps(printer, node->condition);
  kpar_gpu_print_between(printer, "if (", node->condition, ") { ");
  evaluate(printer, result, cast, node->left);
  kpar_c_put(&printer->c, "} else { ");
  evaluate(printer, result, cast, node->right);
  kpar_c_put(&printer->c, "} ");
  return result;
}

void kpar_gpu_hoist_steps(kpar_printer *printer, const kpar_c_node *node) {
  if (!kpar_gpu_has_steps(printer, node)) return;
  int operation = node->kind == KPAR_C_BINARY ? node->operation : 0;
  if (node->kind == KPAR_C_BLOCK_VALUE) {
    replace(printer, node, declare_result(printer, node)); // where its last statement finds it
    kpar_c_print(&printer->c, node->body);
  } else if (node->kind == KPAR_C_CHOICE) {
    replace(printer, node, hoist_choice(printer, node));
  } else if (operation == KPAR_C_AND || operation == KPAR_C_OR) {
    replace(printer, node, hoist_logic(printer, node));
  } else if (operation == ',') {
    evaluate(printer, NULL, "", node->left);
    replace(printer, node->left, NULL);
    kpar_gpu_hoist_steps(printer, node->right);
  } else if (node->kind == KPAR_C_GENERIC) {
    kpar_gpu_hoist_steps(printer, node->left);
  } else {
    for (const kpar_c_node *child = node->children; child; child = child->next) kpar_gpu_hoist_steps(printer, child);
    if (is_step(printer, node)) replace(printer, node, hoist_call(printer, node));
  }
}
