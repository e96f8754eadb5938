// Gives a segment's kernels their code and their edges, and describes them.
#include "backends/cuda/replay/replay.h"

#include "core/base/hash.h"

#include <stdlib.h>

extern const char kpar_prelude_cuda_cells[], kpar_prelude_cuda_loop[];

typedef struct kpar_gpu_code {
  struct kpar_gpu_code *next;
  kpar_hash key;
  kpar_gpu_module *module;
  kpar_gpu_function *function;
} code;

static bool load(kpar_device *device, code *own, const char *text, const kpar_gpu_recorded *recorded,
                 kpar_error *error) {
  kpar_text source = {0}, log = {0};
  kpar_rounding rounding = KPAR_ROUNDING_AS_WRITTEN;
  kpar_traps traps; // a GPU's compiler runs in this process
  kpar_traps_mask(&traps);
  if (text) {
    kpar_gpu_emit_text(&kpar_cuda_target, text, &source);
  } else {
    kpar_gpu_emit_recorded(&kpar_cuda_target, recorded, &source);
    rounding = kpar_cuda_rounding(kpar_kept_variant(recorded->launches[0])->plan);
  }
  if (!source.failed || kpar_fail_memory(error))
    own->module = kpar_device_compile(device, source.data, rounding, &log, error);
  kpar_traps_restore(&traps);
  if (!own->module && log.length) kpar_error_set(error, "the compiler rejects a graph's kernel:\n%.1000s", log.data);
  kpar_text_free(&source);
  kpar_text_free(&log);
  if (own->module)
    own->function =
        kpar_device_function(device, own->module, !text && recorded->count > 1 ? "kp_fused" : "kp_main", error);
  return own->function;
}

// Of a kernel that is written by hand, or else of recorded launches, which the key must tell from all others.
static kpar_gpu_function *find_function(kpar_replay *replay, const char *text, const kpar_gpu_recorded *recorded,
                                        kpar_hash key, kpar_error *error) {
  kpar_hash_add(&key, (const void *)&text, sizeof text);
  for (const code *known = replay->codes; known; known = known->next)
    if (known->function && kpar_hash_equal(known->key, key)) return known->function;
  code *own = kpar_arena_alloc(&replay->arena, sizeof *own);
  if (!own) return kpar_error_set(error, "out of memory"), NULL;
  *own = (code){replay->codes, .key = key};
  replay->codes = own;
  return load(&replay->gpu->device, own, text, recorded, error) ? own->function : NULL;
}

kpar_gpu_function *kpar_gpu_loop_function(kpar_replay *replay, kpar_error *error) {
  return find_function(replay, kpar_prelude_cuda_loop, NULL, (kpar_hash){0}, error);
}

// A launch that stands alone, has no cells and follows no failure keeps its own kernel.
static kpar_gpu_function *function_of_launches(kpar_replay *replay, const kpar_gpu_kernel *kernel, kpar_error *error) {
  kpar_gpu_recorded recorded = {.count = kernel->count, .leader = kernel->leader, .is_guarded = replay->may_fail};
  kpar_hash key = {0};
  bool is_plain = kernel->count == 1 && !replay->may_fail;
  for (int m = 0; m < kernel->count; m++) {
    const kpar_gpu_member *member = kernel->members[m];
    recorded.launches[m] = member->node->launch;
    kpar_hash_add(&key, (const void *)&member->program, sizeof(void *));
    for (int f = 0; f < member->node->footprint_count; f++) {
      if (member->node->footprints[f].when != KPAR_TOUCHED_BEFORE) continue;
      kpar_hash_add_string(&key, member->node->footprints[f].name);
      is_plain = false;
    }
  }
  return is_plain ? kernel->members[0]->program->main : find_function(replay, NULL, &recorded, key, error);
}

// The tiles of an mdrange are the leader's.
static void follow_leader(kpar_gpu_kernel *kernel) {
  const kpar_gpu_member *leader = kernel->members[kernel->leader];
  const kpar_plan *plan = leader->program->plan;
  kernel->shape = (kpar_gpu_launch){{(unsigned)leader->grid.blocks, 1, 1},
                                    (unsigned)leader->grid.threads,
                                    .shared_bytes = (unsigned)leader->grid.shared_bytes};
  for (int m = 0; m < kernel->count; m++)
    memmove(kernel->members[m]->slots, leader->slots, (size_t)plan->rank * KPAR_DIMENSION_SLOTS * sizeof(kpar_value));
}

static bool give_functions(kpar_replay *replay, kpar_error *error) {
  KPAR_FOR_EACH_KERNEL(kernel, replay) {
    if (kernel->calculates) {
      kernel->shape = (kpar_gpu_launch){{1, 1, 1}, .threads = 1};
      kernel->function = find_function(replay, kpar_prelude_cuda_cells, NULL, (kpar_hash){0}, error);
    } else {
      follow_leader(kernel);
      kernel->function = function_of_launches(replay, kernel, error);
    }
    if (!kernel->function || !kpar_device_admit(&replay->gpu->device, kernel->function, &kernel->shape, error))
      return false;
  }
  return true;
}

// To the search, a kernel is one node with all its members' footprints.
static const kpar_graph_node *node_for(const kpar_gpu_kernel *kernel, kpar_arena *arena) {
  size_t count = 0;
  for (int m = 0; m < kernel->count; m++) count += (size_t)kernel->members[m]->node->footprint_count;
  kpar_graph_node *node = kpar_arena_alloc(arena, sizeof *node + count * sizeof(kpar_footprint));
  if (!node) return NULL;
  kpar_footprint *prints = (kpar_footprint *)(node + 1);
  *node = (kpar_graph_node){.barrier = kernel->barrier, .footprints = prints};
  for (int m = 0; m < kernel->count; m++)
    for (int f = 0; f < kernel->members[m]->node->footprint_count; f++)
      prints[node->footprint_count++] = kernel->members[m]->node->footprints[f];
  return node;
}

static bool find_edges(kpar_replay *replay, kpar_error *error) {
  kpar_arena arena = {0};
  const kpar_graph_node **nodes = (void *)kpar_arena_alloc(&arena, (size_t)(replay->kernel_count + 1) * sizeof(void *));
  int count = 0;
  KPAR_FOR_EACH_KERNEL(kernel, replay) {
    if (nodes && !(nodes[count++] = node_for(kernel, &arena))) nodes = NULL;
  }
  bool found = nodes ? kpar_dependencies_find(&replay->edges, (kpar_graph_segment){nodes, count}, error)
                     : kpar_fail_memory(error);
  kpar_arena_free(&arena);
  return found;
}

bool kpar_gpu_replay_gives_way(const kpar_replay *replay, const kpar_error *error) {
  const kpar_runtime *runtime = replay->gpu->device.space.runtime;
  if (runtime->interrupted || runtime->settings[KPAR_SETTING_TEST_REPLAY]) return false;
  kpar_runtime_log(runtime, "a graph is replayed in a slower way: %s", error->message);
  return true;
}

// Whoever makes a pack, or checks the kernels, must hear of it.
bool kpar_gpu_replay_fall_back(kpar_replay *replay, const kpar_error *error) {
  char *const *settings = replay->gpu->device.space.runtime->settings;
  if (settings[KPAR_SETTING_PACK_INTO] || settings[KPAR_SETTING_GPU_ARCHS]) return false;
  size_t length = strcspn(error->message, "\n");
  if (kpar_gpu_replay_gives_way(replay, error)) replay->obstacle = kpar_arena_alloc(&replay->arena, length + 1);
  return replay->obstacle && memcpy(replay->obstacle, error->message, length);
}

void kpar_gpu_replay_release(kpar_replay *replay) {
  kpar_device *device = &replay->gpu->device;
  kpar_gpu_forget_executables(replay);
  for (const code *each = replay->codes; each; each = each->next) kpar_device_unload(device, each->module);
  for (int r = 0; r < KPAR_GPU_REGIONS; r++) kpar_device_memory.release(&device->space, replay->regions[r].memory);
  kpar_dependencies_free(&replay->edges);
  kpar_arena_free(&replay->arena);
  free(replay);
}

kpar_replay *kpar_gpu_replay_prepare(kpar_space *space, kpar_graph_segment segment, kpar_error *error) {
  kpar_replay *replay = malloc(sizeof *replay);
  if (!replay) return kpar_error_set(error, "out of memory"), NULL;
  *replay = (kpar_replay){kpar_gpu_of(space), segment, .batch = 1};
  if ((kpar_gpu_form_kernels(replay) || kpar_fail_memory(error)) && find_edges(replay, error) &&
      (give_functions(replay, error) || kpar_gpu_replay_fall_back(replay, error)))
    return replay;
  kpar_gpu_replay_release(replay);
  return NULL;
}

static void explain_kernel(const kpar_gpu_kernel *kernel, kpar_text *text) {
  if (kernel->calculates)
    kpar_text_printf(text, " calculates %d cell%s\n", kernel->count, kernel->count == 1 ? "" : "s");
  if (kernel->calculates) return;
  kpar_text_printf(text, kernel->count == 1 ? " has %d launch:\n" : " has %d launches, fused:\n", kernel->count);
  for (int m = 0; m < kernel->count; m++) {
    kpar_graph_list_launch(kernel->members[m]->node, text);
    if (m == 0 && kernel->cause) kpar_text_printf(text, ", is not fused with the launch before: %s", kernel->cause);
    if (m == 0) kpar_graph_node_name_argument(kernel->members[m]->node, kernel->argument, text);
    kpar_text_puts(text, "\n");
  }
}

void kpar_gpu_replay_explain(const kpar_replay *replay, kpar_text *text) {
  const kpar_dependencies *edges = &replay->edges;
  int k = 0;
  KPAR_FOR_EACH_KERNEL(kernel, replay) {
    kpar_text_printf(text, "kernel %d", k + 1);
    for (int e = edges->first[k]; e < edges->first[k + 1]; e++)
      kpar_text_printf(text, "%s%d%s", e == edges->first[k] ? " (after " : ", ", edges->earlier[e] + 1,
                       e + 1 == edges->first[k + 1] ? ")" : "");
    explain_kernel(kernel, text);
    k++;
  }
  if (replay->obstacle) kpar_text_printf(text, "these run one by one instead: %s\n", replay->obstacle);
}
