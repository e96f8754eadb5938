// Arithmetic on counts and sizes.
#pragma once

#include <stdint.h>

static inline int64_t kpar_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t kpar_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t kpar_divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t kpar_divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t kpar_round_up(int64_t a, int64_t unit) { return kpar_divide_up(a, unit) * unit; }
