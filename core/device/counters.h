// What a simulated GPU counts for a row of the profile.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  KPAR_BYTES_USED,
  KPAR_BYTES_FETCHED,
  KPAR_BANK_CONFLICTS,
  KPAR_BARRIERS,
  KPAR_REQUESTS,
  KPAR_IDLE_LANES,
  KPAR_ATOMIC_CONFLICTS,
  KPAR_COUNTERS
} kpar_counter;

typedef enum { KPAR_WASTED_BYTES, KPAR_WASTED_WAVEFRONTS, KPAR_WASTED_ATOMICS, KPAR_WASTES } kpar_waste;

// The access that wasted most in one launch.
typedef struct {
  int64_t amount;
  char file[256]; // as generated code names it, until it `is_placed` in the script. Empty outside the script's own C
  int line;
  bool is_placed;
} kpar_worst;

typedef struct {
  int64_t counts[KPAR_COUNTERS];
  kpar_worst worst[KPAR_WASTES];
  int registers, spilled_bytes; // the most for a thread of any of its kernels. No registers where they are not known
} kpar_counters;
