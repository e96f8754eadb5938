// The functions, numbers and pointers that a host gives to strings. Generated code holds a number's value, but reaches
// the others through variables that are set when it is loaded, so it holds no address.
#pragma once

#include "core/plan/plan.h"

// Generated code puts this before the names of those variables.
#define KPAR_DEFINED_PREFIX "kp_defined_"

// The runtime owns these, one for each name, and lists the most recently changed first.
typedef struct kpar_definition {
  struct kpar_definition *next;
  uint64_t serial;  // rises with each change to any of them
  kpar_value value; // a function's address, or the bytes of a constant
  bool is_removed;
  char name[KPAR_MAX_NAME + 1];
  char declaration[];
} kpar_definition;

// `address` is the function's, or that of the constant's value, which is copied. NULL removes the definition.
bool kpar_definitions_set(kpar_runtime *runtime, const char *declaration, const void *address, kpar_error *error);
void kpar_definitions_close(kpar_runtime *runtime);

static inline uint64_t kpar_definitions_serial(const kpar_runtime *runtime) {
  return runtime->definitions ? runtime->definitions->serial : 0;
}

// The name of a definition that has changed since that serial and may matter to the plan, or NULL.
const char *kpar_definitions_changed(const kpar_runtime *runtime, uint64_t serial, const kpar_plan *plan);

// Whether the plan names a function or a pointer of the host's, which may lead to the memory of a wrapped view.
bool kpar_plan_reaches_host(const kpar_plan *plan);
