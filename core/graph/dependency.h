// Which of a segment's nodes must end before each other one starts. It takes time linear in the footprints, but for one
// sort, and may find more than are needed.
#pragma once

#include "core/graph/node.h"

typedef struct {
  int *first;   // node n's are earlier[first[n]] up to earlier[first[n + 1]], each once
  int *earlier; // places in the segment
} kpar_dependencies;

// The caller frees them, after a failure too.
bool kpar_dependencies_find(kpar_dependencies *found, kpar_graph_segment segment, kpar_error *error);
void kpar_dependencies_free(kpar_dependencies *found);

// Moves each host step that waits, and all that depends on it, behind the nodes that do not.
bool kpar_graph_delay_waits(const kpar_graph_node **nodes, int count, kpar_error *error);
