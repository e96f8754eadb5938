// Builds CUDA's graphs of a replay's kernels.
#include "backends/cuda/replay/replay.h"

#include <stdlib.h>

typedef struct {
  kpar_gpu *gpu;
  kpar_cu_graph graph; // that takes the nodes
  kpar_cu_result result;
  // Each has room for all the nodes. The ends are those that nothing follows yet.
  kpar_cu_node *nodes, *needs, *ends;
  size_t end_count;
} builder;

static kpar_cu_node add_node(builder *b, const kpar_gpu_function *function, const kpar_gpu_launch *shape, void *slots,
                             const kpar_cu_node *needs, size_t count) {
  const kpar_cu_kernel_node wanted = {
      function->handle, {shape->blocks[0], 1, 1}, {shape->threads, 1, 1}, shape->shared_bytes, .parameters = &slots};
  kpar_cu_node node = NULL;
  if (!b->result)
    b->result = b->gpu->driver.graph_add_kernel(&node, b->graph, count ? needs : NULL, count, (const void *)&wanted);
  return node;
}

static kpar_cu_node add_kernel(builder *b, const kpar_replay *replay, const kpar_gpu_kernel *kernel,
                               const kpar_cu_node *needs, size_t count) {
  kpar_runtime *runtime = b->gpu->device.space.runtime;
  kpar_value slots[KPAR_MAX_SLOTS] = {0}, *end = slots;
  if (kernel->calculates) end++->pointer = replay->may_fail ? replay->regions[KPAR_GPU_SIGNALS].memory : NULL;
  for (int m = 0; m < kernel->count; end += kernel->members[m++]->slot_count)
    memcpy(end, kernel->members[m]->slots, (size_t)kernel->members[m]->slot_count * sizeof *slots);
  runtime->running = kernel->calculates ? NULL : kernel->members[0]->program->plan->nest; // a simulator names it
  kpar_cu_node node = add_node(b, kernel->function, &kernel->shape, slots, needs, count);
  runtime->running = NULL;
  return node;
}

// They all follow the ends so far. The specs' mutant drops each kernel's last edge.
static void add_kernels(builder *b, const kpar_replay *replay) {
  const kpar_dependencies *edges = &replay->edges;
  bool drops = kpar_replay_is_forced(b->gpu->device.space.runtime, "edge");
  int k = 0;
  KPAR_FOR_EACH_KERNEL(kernel, replay) {
    size_t count = 0;
    for (int e = edges->first[k]; e < edges->first[k + 1] - drops; e++) b->needs[count++] = b->nodes[edges->earlier[e]];
    b->nodes[k++] = add_kernel(b, replay, kernel, count ? b->needs : b->ends, count ? count : b->end_count);
  }
  for (int e = 0; e < edges->first[k]; e++) b->nodes[edges->earlier[e]] = NULL;
  if (k) b->end_count = 0;
  while (k-- > 0)
    if (b->nodes[k]) b->ends[b->end_count++] = b->nodes[k];
}

// Core has tested the condition, so the first round is sure.
static void add_loop(builder *b, const kpar_replay *replay, const kpar_gpu_function *decides) {
  const kpar_driver *driver = &b->gpu->driver;
  kpar_cu_node node;
  kpar_cu_conditional_node loop = {KPAR_CU_GRAPH_NODE_TYPE_CONDITIONAL, .kind = KPAR_CU_GRAPH_COND_TYPE_WHILE,
                                   .body_count = 1, .context = b->gpu->context};
  b->result = driver->condition_create(&loop.condition, b->graph, loop.context, 1, KPAR_CU_GRAPH_COND_ASSIGN_DEFAULT);
  const void *slots[] = {replay->regions[KPAR_GPU_SIGNALS].memory, replay->flag, kpar_cu_pointer(loop.condition)};
  if (!b->result) b->result = driver->graph_add_node(&node, b->graph, NULL, NULL, 0, (void *)&loop);
  if (b->result) return;
  b->graph = loop.bodies[0];
  add_kernels(b, replay);
  if (replay->partner) add_kernels(b, replay->partner);
  add_node(b, decides, &(kpar_gpu_launch){{1}, .threads = 1}, (void *)slots, b->ends, b->end_count);
}

static kpar_cu_result build(builder b, kpar_replay *replay, const kpar_gpu_function *decides) {
  const kpar_driver *driver = &b.gpu->driver;
  kpar_cu_executable executable = NULL;
  if ((b.result = driver->graph_create(&b.graph, 0))) return b.result;
  kpar_cu_graph whole = b.graph;
  if (decides)
    add_loop(&b, replay, decides);
  else
    add_kernels(&b, replay);
  if (!b.result) b.result = driver->graph_instantiate(&executable, whole, 0);
  if (!b.result) *(decides ? &replay->loop : &replay->once) = executable;
  driver->graph_destroy(whole);
  return b.result;
}

static bool instantiate(kpar_replay *replay, const kpar_gpu_function *decides, kpar_error *error) {
  kpar_gpu *gpu = replay->gpu;
  size_t room = (size_t)replay->kernel_count + (replay->partner ? (size_t)replay->partner->kernel_count : 0) + 1;
  kpar_cu_node *lists = (kpar_cu_node *)calloc(3 * room, sizeof(void *));
  bool built = lists ? kpar_context_enter(gpu, error) : kpar_fail_memory(error);
  if (built) {
    const builder b = {gpu, .nodes = lists, .needs = lists + room, .ends = lists + 2 * room};
    kpar_cu_result result = build(b, replay, decides);
    if (kpar_context_makes_room(gpu, result)) result = build(b, replay, decides);
    built = kpar_context_check(gpu, result, "build a CUDA graph", error);
    kpar_context_leave(gpu);
  }
  free((void *)lists);
  return built;
}

bool kpar_gpu_instantiate(kpar_replay *replay, kpar_error *error) {
  return replay->once || instantiate(replay, NULL, error);
}

// One that is in flight is left to finish.
static void destroy(kpar_gpu *gpu, kpar_cu_executable *executable) {
  kpar_error ignored;
  if (*executable && kpar_context_enter(gpu, &ignored)) {
    gpu->driver.executable_destroy(*executable);
    kpar_context_leave(gpu);
  }
  *executable = NULL;
}

static void forget_loop(kpar_replay *replay) {
  kpar_replay *partner = replay->partner;
  destroy(replay->gpu, &replay->loop);
  if (!partner) return;
  partner->partner = replay->partner = NULL;
  forget_loop(partner);
}

bool kpar_gpu_instantiate_loop(kpar_replay *replay, kpar_replay *tests, const void *flag, kpar_error *error) {
  if (replay->loop && replay->partner == tests && replay->flag == flag) return true;
  forget_loop(replay);
  if (tests) forget_loop(tests), tests->partner = replay;
  replay->partner = tests;
  replay->flag = flag;
  const kpar_gpu_function *decides = kpar_gpu_loop_function(replay, error);
  return decides && instantiate(replay, decides, error);
}

void kpar_gpu_forget_executables(kpar_replay *replay) {
  destroy(replay->gpu, &replay->once);
  forget_loop(replay);
}
