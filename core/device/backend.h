// What an execution space is, and the table that a back end fills to provide one. The runtime owns the spaces.
#pragma once

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/types.h"

typedef struct kpar_runtime kpar_runtime;
typedef struct kpar_backend kpar_backend;
typedef struct kpar_plan kpar_plan;
typedef struct kpar_bindings kpar_bindings;
typedef struct kpar_policy kpar_policy;
typedef struct kpar_shape kpar_shape;
typedef struct kpar_job kpar_job;
typedef struct kpar_replayer kpar_replayer;
typedef struct kpar_program kpar_program; // a compiled plan; each back end has its own layout behind this pointer

// The first member of a back end's own state.
typedef struct kpar_space {
  const kpar_backend *backend;
  kpar_runtime *runtime;
  struct kpar_space *next;
  int device;
  char name[24];          // "openmp", "cuda:1"
  char missing[512];      // why it cannot run, or empty. A missing space may still emit and compile
  int64_t max_scratch[2]; // bytes for one team at each level
  void *stream;           // the host's, in which all of a GPU's work is ordered; NULL is the default stream
} kpar_space;

typedef enum { KPAR_TO_DEVICE, KPAR_TO_HOST, KPAR_ON_DEVICE } kpar_direction;

// The memory of a space that does not use the host's. Calls take effect in order with the space's launches.
typedef struct {
  void *(*alloc)(kpar_space *space, size_t bytes, kpar_error *error);
  void (*release)(kpar_space *space, void *memory);
  // Code outside the runtime gets the allocation around this address, if there is one, and may use it in any stream.
  void (*lend)(kpar_space *space, const void *address);
  bool (*trim)(kpar_space *space); // gives up what `release` has kept for reuse, and says whether there was any
  // On return the host's side has been read or written. A copy to the host waits, and fails as `fence` does.
  bool (*copy)(kpar_space *space, void *to, const void *from, size_t bytes, kpar_direction direction,
               kpar_error *error);
  bool (*fill)(kpar_space *space, void *to, kpar_type type, kpar_value value, size_t count, kpar_error *error);
} kpar_memory;

// The checker provides no space. It fills in only `emit`, `compile`, `unload` and `launch`, which get a CPU's space.
struct kpar_backend {
  const char *name, *alias;
  const kpar_memory *memory; // NULL on the CPU spaces, and only there

  // Allocates the state, zeroed but for `missing` and `max_scratch`; the runtime sets the other shared fields.
  kpar_space *(*open)(kpar_runtime *runtime, int device, kpar_error *error);
  void (*close)(kpar_space *space);
  void (*describe)(kpar_space *space, kpar_text *text); // what was found, one "key: value" a line
  int (*concurrency)(kpar_space *space);

  // Fills in a team size or a vector length that is 0. NULL where 1 is best for both.
  void (*choose_shape)(const kpar_space *space, const kpar_plan *plan, const kpar_bindings *bindings,
                       const kpar_policy *policy, kpar_shape *shape);
  void (*emit)(const kpar_plan *plan, kpar_text *source);
  // Adds lines for people on how it would run `count` iterations. It may be NULL, and so may the plan's `program`.
  void (*explain)(const kpar_space *space, const kpar_plan *plan, const kpar_program *program, int64_t count,
                  kpar_text *text);
  // When the compiler rejects the source its output is left in `log`, which the caller puts in the script's terms.
  kpar_program *(*compile)(kpar_space *space, const kpar_plan *plan, const char *source, kpar_text *log,
                           kpar_error *error);
  void (*unload)(kpar_space *space, kpar_program *program); // before its plan is freed
  bool (*launch)(kpar_space *space, kpar_program *program, kpar_job *job, kpar_error *error);
  const kpar_replayer *replayer; // NULL where a graph's nodes run one by one
  // Waits for every launch, and reports a failure that one of them has left. NULL where launches do not return early.
  bool (*fence)(kpar_space *space, kpar_error *error);
  // Between these, another library may use the space's memory, and no other operation is called. NULL on the CPU
  // spaces.
  bool (*enter)(kpar_space *space, kpar_error *error);
  void (*leave)(kpar_space *space);
  // Waits for the work so far, and changes `stream`. Going back to NULL never fails. NULL on the CPU spaces.
  bool (*set_stream)(kpar_space *space, void *stream, kpar_error *error);
};
