// Scatters: views that a launch touches only with one kind of atomic, whose results it never uses. Each thread may
// then update a copy of its own, and the copies be joined at the end.
#pragma once

#include "core/plan/plan.h"

typedef enum {
  KPAR_NO_SCATTER,
  KPAR_SCATTER_ADD,
  KPAR_SCATTER_MIN,
  KPAR_SCATTER_MAX,
  KPAR_SCATTER_AND,
  KPAR_SCATTER_OR
} kpar_scatter_kind;

// Memory that a thread has to itself is a set of bits. The first stands for whatever no other does. Each of the rest is
// a group of scatters that some atomic cannot tell apart, as when they are passed to one helper.
enum { KPAR_UNGROUPED = 1, KPAR_MAX_SCATTERS = 30 };

typedef struct {
  const kpar_symbol *view;
  kpar_scatter_kind kind;
  unsigned group; // its bit
} kpar_scatter;

typedef struct {
  bool is_closed; // the launch has atomics, and they reach nothing but its views, scratch and locals
  int count;
  kpar_scatter items[KPAR_MAX_SCATTERS];
  struct kpar_pointer_class *classes;
} kpar_scatters;

// Returns NULL if the arena is out of memory.
const kpar_scatters *kpar_find_scatters(const kpar_plan *plan, kpar_arena *arena);

// For a node of a closed launch.
kpar_scatter_kind kpar_scatter_kind_of(const kpar_c_node *node);
// The bit for the memory that such a call updates, or 0 for a team's scratch.
unsigned kpar_scatter_group(const kpar_scatters *scatters, const kpar_plan *plan, const kpar_c_node *call);
