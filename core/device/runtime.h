// All that one Lua state knows: its settings, spaces and counters. Runtimes share nothing, so they need no locks.
// core/launch/lifetime.h opens and closes one.
#pragma once

#include "core/device/backend.h"

#include <stdatomic.h>

// Settings that are text. Each starts from the environment variable named beside it; unset and empty are NULL.
typedef enum {
  KPAR_SETTING_SPACE,        // KPAR_SPACE
  KPAR_SETTING_CACHE_DIR,    // KPAR_CACHE_DIR
  KPAR_SETTING_CACHE_SIZE,   // KPAR_CACHE_SIZE
  KPAR_SETTING_CC,           // KPAR_CC
  KPAR_SETTING_CXX,          // KPAR_CXX
  KPAR_SETTING_CPU,          // KPAR_CPU_LEVEL: the -march to compile for, in place of this machine's
  KPAR_SETTING_GPU_ARCHS,    // KPAR_GPU_ARCHS: architectures such as "sm_75,sm_90" to compile for without their GPU
  KPAR_SETTING_GPU_POOL,     // KPAR_GPU_POOL: how much released memory a GPU's space keeps for reuse
  KPAR_SETTING_PACK,         // KPAR_PACK: a folder of kernels to load from
  KPAR_SETTING_PACK_INTO,    // no variable: a folder that receives every kernel used
  KPAR_SETTING_DEBUG_INFO,   // KPAR_DEBUG_INFO: unless it is 0, kernels carry the script's lines for debuggers
  KPAR_SETTING_TUNE,         // KPAR_TUNE: 0 keeps each kernel to its first version
  KPAR_SETTING_TEST_VERSION, // KPAR_TEST_VERSION: for the specs, the version of its kernel that each launch must take
  KPAR_SETTING_TEST_RECORDS, // KPAR_TEST_RECORDS: for the specs, how to falsify a checked launch's access records
  KPAR_SETTING_TEST_REPLAY,  // KPAR_TEST_REPLAY: for the specs, words that force a way to replay graphs
  KPAR_SETTING_COUNT
} kpar_setting;

typedef enum { KPAR_CHECK_NONE, KPAR_CHECK_BOUNDS, KPAR_CHECK_ALL } kpar_check;

enum { KPAR_VERSION_NAME_BYTES = 128 };

typedef struct {
  int64_t launches, passes, compiles, tuned, disk_hits, bytes_moved, device_allocations;
  char version[KPAR_VERSION_NAME_BYTES]; // that the last launch on a CPU took; empty without KPAR_TEST_VERSION
} kpar_stats;

// The bytes of a runtime's views, each counted once wherever it has copies.
typedef struct {
  size_t used, cap;
  bool is_capped;
} kpar_quota;

struct kpar_runtime {
  const kpar_backend *const *backends; // ends with NULL; the first that works is the default
  const kpar_backend *checker;         // compiles and runs the launches that are checked
  kpar_space *spaces;                  // those opened so far
  kpar_space *current;                 // NULL until first needed
  int threads;                         // 0 follows OpenMP's own settings
  kpar_check check;
  bool is_locked; // scripts may change none of those three, nor use another space
  kpar_quota quota;
  const struct kpar_nest *volatile running; // for the handler of a crash to name; NULL between launches
  volatile bool is_running_fused;           // with other launches, any of which may be the one that crashes
  kpar_stats stats;
  uint64_t graphs; // that have been made
  char *settings[KPAR_SETTING_COUNT];
  bool defers_pack_upgrade; // the owner calls kpar_pack_upgrade itself, once its run has succeeded
  bool pack_awaits_upgrade;
  bool must_pack_for_gpu, has_packed_for_gpu; // the owner compares them, once its run has succeeded
  // Set from a signal handler or another thread, it makes a launch or a compile in progress fail with "interrupted".
  // Whoever reports that failure clears it.
  atomic_bool interrupted;
  void (*log)(void *context, const char *line); // the host's, or NULL
  void *log_context;
  struct kpar_profile *profile;        // NULL unless the launches are profiled
  struct kpar_definition *definitions; // the host's, for strings
  struct kpar_jit *jit;                // core/jit's own state, NULL until it needs any
};

enum { KPAR_MAX_THREADS = 4096 };

bool kpar_runtime_set(kpar_runtime *runtime, kpar_setting setting, const char *value, kpar_error *error);

static inline bool kpar_runtime_check_switch(const char *name, const char *value, kpar_error *error) {
  return ((*value == '0' || *value == '1') && !value[1]) ||
         kpar_fail(error, "%s must be 0 or 1, not '%s'", name, value);
}

static inline bool kpar_wants_debug_info(const kpar_runtime *runtime) {
  const char *setting = runtime->settings[KPAR_SETTING_DEBUG_INFO];
  return setting && *setting != '0';
}

// Tells the host of something that is no error, if it listens. Only on the thread that owns the runtime.
KPAR_PRINTF(2, 3) void kpar_runtime_log(const kpar_runtime *runtime, const char *format, ...);

// Opens a space by name or alias, which may be missing. NULL names the current one.
kpar_space *kpar_runtime_find_space(kpar_runtime *runtime, const char *name, kpar_error *error);
// The same for a space that must be able to run.
kpar_space *kpar_runtime_space(kpar_runtime *runtime, const char *name, kpar_error *error);
bool kpar_space_usable(const kpar_space *space, kpar_error *error);

#define KPAR_LOCKED_MESSAGE "the host has locked the setting '%s'"
// Whether scripts may work on the space.
bool kpar_space_allowed(const kpar_space *space, kpar_error *error);

bool kpar_runtime_fence(kpar_runtime *runtime, kpar_error *error);

// Seconds on a monotonic clock.
double kpar_now(void);
