// Where the time goes: totals for each kernel, and each span of work as it ends. The runtime owns its profile, and has
// none until something asks for one.
#pragma once

#include "core/device/counters.h"
#include "core/device/runtime.h"

typedef enum { KPAR_SPAN_LAUNCH, KPAR_SPAN_COMPILE, KPAR_SPAN_MOVE, KPAR_SPAN_KINDS } kpar_span_kind;

// The totals of the kernels with one name on one space.
typedef struct {
  const char *name;
  const kpar_space *space;
  int64_t calls, bytes_moved;
  double seconds[KPAR_SPAN_KINDS]; // a launch's do not include those of its moves
  kpar_counters *counters;         // NULL unless a simulator has counted a launch
} kpar_profile_row;

// It lives on the stack of whoever does the work.
typedef struct kpar_span {
  kpar_span_kind kind;
  const char *name;
  kpar_profile_row *row;
  struct kpar_span *outer;
  double start, seconds;
  int64_t bytes;
} kpar_span;

// A tool's stack of named ranges, as NVTX has.
typedef struct {
  int (*push)(const char *name);
  int (*pop)(void);
} kpar_ranges;

typedef struct kpar_profile {
  bool is_timing;     // then each launch is waited for
  kpar_ranges ranges; // or zeros
  void (*listener)(const kpar_span *span);
  kpar_span *open;
  void *tree;     // of <search.h>
  kpar_text rows; // pointers
} kpar_profile;

// The runtime's profile, made if need be.
kpar_profile *kpar_profile_open(kpar_runtime *runtime, kpar_error *error);
void kpar_profile_close(kpar_profile *profile);

// These need the space's runtime to have a profile. A span that has begun must be ended.
bool kpar_span_begin(kpar_span *span, kpar_span_kind kind, const kpar_space *space, const char *kernel,
                     kpar_error *error);
bool kpar_span_begin_move(kpar_span *span, const kpar_space *device, kpar_direction direction, kpar_error *error);
void kpar_span_end(kpar_span *span);

// The rows with the longest first. The list is good until the next span.
kpar_profile_row *const *kpar_profile_rows(kpar_profile *profile, size_t *count);
