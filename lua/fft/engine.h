// An engine is the module that calls one library's transforms, unscaled and between distinct row-major arrays without
// gaps. fft.lua describes it, and brings every other case to that.
#pragma once

#include "core/device/backend.h"
#include "core/memory/view.h"
#include "lua/extension/extension.h"

typedef enum { KPAR_FFT_FORWARD, KPAR_FFT_INVERSE, KPAR_FFT_FROM_REAL, KPAR_FFT_TO_REAL } kpar_fft_kind;

// The first member of an engine's plan.
typedef struct {
  kpar_space *space;
  kpar_fft_kind kind;
  bool is_single;
  int rank, axis_count;
  int64_t extent[KPAR_MAX_RANK]; // of the real array, where one is
  int axes[KPAR_MAX_RANK];       // the last is the one that a real transform halves
} kpar_fft_plan;

typedef struct {
  const char *name; // of the plans' metatable
  size_t plan_size;
  bool takes_any_axes; // otherwise only the last one, two or three, and a transform to real values spoils its input
  void (*prepare)(lua_State *L, kpar_fft_plan *plan);
  void (*submit)(lua_State *L, kpar_fft_plan *plan, void *input, void *output);
  lua_CFunction release;
} kpar_fft_engine;

// Pushes the engine's module.
int kpar_fft_open(lua_State *L, const kpar_fft_engine *engine);
