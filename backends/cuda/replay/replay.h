// A GPU's replayer. A segment becomes kernels, each of fused launches or of arithmetic on cells, and those the nodes of
// a CUDA graph. All of it but the driver's objects lives in the replay's arena.
#pragma once

#include "backends/cuda/backend.h"
#include "backends/cuda/context.h"
#include "core/graph/dependency.h"
#include "core/graph/graph.h"

enum { KPAR_GPU_MAX_STEPS = 16, KPAR_GPU_STEP_SLOTS = 7 }; // as in cuda_cells.h

// The start of a replay's signals. kp_fail writes the first three words.
typedef struct {
  const kpar_graph_node *failed;
  int64_t assertion, launch;
  uint64_t is_stopped;
  int64_t rounds_left;
} kpar_gpu_record;

// Large workspaces belong to launches that fill the GPU, so those take turns in one.
enum { KPAR_GPU_SIGNALS, KPAR_GPU_OWN, KPAR_GPU_SHARED, KPAR_GPU_REGIONS };

// A recorded launch or calculation.
typedef struct {
  const kpar_graph_node *node;
  const kpar_gpu_program *program; // NULL for a calculation
  kpar_gpu_grid grid;
  int region;
  size_t workspace_at, signals_at;
  int slot_count;
  kpar_value slots[];
} kpar_gpu_member;

typedef struct kpar_gpu_kernel {
  struct kpar_gpu_kernel *next;
  kpar_gpu_member *members[KPAR_GPU_MAX_STEPS];
  int count, slot_count;
  int leader; // of launches, as in kpar_gpu_recorded
  bool calculates;
  const char *barrier;          // why no other kernel may run beside it, or NULL
  const char *cause, *argument; // why its first launch is not fused with the kernel before, and the name concerned
  kpar_gpu_function *function;
  kpar_gpu_launch shape;
} kpar_gpu_kernel;

struct kpar_replay {
  kpar_gpu *gpu;
  kpar_graph_segment segment;
  kpar_arena arena;
  kpar_gpu_kernel *kernels; // in an order in which they may run
  int kernel_count;
  kpar_dependencies edges; // among the kernels
  struct kpar_gpu_code *codes;
  int64_t launches, passes;
  bool may_fail;
  char *obstacle; // why the nodes run one by one after all, or NULL

  struct {
    char *memory;
    size_t bytes;
  } regions[KPAR_GPU_REGIONS];
  bool is_clear;   // the signals are known to be zero, unless the context has had a fault since
  uint64_t faults; // the context's, when they were last cleared
  bool has_moved;  // some slots have changed since the executables were made
  int64_t batch;   // the replays between two looks for an interruption

  kpar_cu_executable once, loop;
  // The loop also has the kernels of a condition, if that has any. Each of the two is then the other's partner.
  kpar_replay *partner;
  const void *flag;
  bool cannot_loop;
};

#define KPAR_FOR_EACH_KERNEL(kernel, replay)                                                                           \
  for (kpar_gpu_kernel * (kernel) = (replay)->kernels; kernel; (kernel) = (kernel)->next)

// fusion.c: makes the kernels. False if memory runs out.
bool kpar_gpu_form_kernels(kpar_replay *replay);

// cells.c
const char *kpar_gpu_refuses_calculation(const kpar_graph_node *node);
// Writes a step's slots, all but the addresses of its cells, whose slots the second gives: 2 is the target.
void kpar_gpu_write_step(const kpar_graph_node *node, kpar_value *slots);
int kpar_gpu_slot_of_cell(int operand);

// prepare.c
kpar_replay *kpar_gpu_replay_prepare(kpar_space *space, kpar_graph_segment segment, kpar_error *error);
void kpar_gpu_replay_explain(const kpar_replay *replay, kpar_text *text);
void kpar_gpu_replay_release(kpar_replay *replay);
kpar_gpu_function *kpar_gpu_loop_function(kpar_replay *replay, kpar_error *error);
// After a failure that a slower way would avoid: whether to take that way. The second runs the nodes one by one.
bool kpar_gpu_replay_gives_way(const kpar_replay *replay, const kpar_error *error);
bool kpar_gpu_replay_fall_back(kpar_replay *replay, const kpar_error *error);

// graph.c. These make `once` and `loop` from the slots as they are. `tests` may be NULL.
bool kpar_gpu_instantiate(kpar_replay *replay, kpar_error *error);
bool kpar_gpu_instantiate_loop(kpar_replay *replay, kpar_replay *tests, const void *flag, kpar_error *error);
void kpar_gpu_forget_executables(kpar_replay *replay); // all that have its kernels
