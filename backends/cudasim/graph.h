// The driver's graphs, simulated: nodes run in any order that their edges allow, and their blocks mingle.
#pragma once

#include "backends/cudasim/stream.h"

#define KPAR_SIM_DECLARE(field, symbol, ...) kpar_cu_result kpar_sim_##field(__VA_ARGS__);
KPAR_GRAPH_FUNCTIONS(KPAR_SIM_DECLARE)
KPAR_CONDITIONAL_FUNCTIONS(KPAR_SIM_DECLARE)

kpar_cu_graph kpar_sim_graph_retain(kpar_cu_executable executable); // until kpar_sim_graph_destroy
void kpar_sim_graph_run(kpar_sim_stream *stream, kpar_cu_graph graph);

// driver.c: checks a launch against the limits, and gives a copy from malloc.
kpar_cu_result kpar_sim_launch_create(kpar_sim_launch **launch, const kpar_cu_kernel_node *wanted);
