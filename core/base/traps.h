// A host may trap floating-point exceptions, as Fortran codes often do. Compilers evaluate both sides of a guard such
// as `x > 0 ? sqrt(x) : 0`, so each thread masks the traps while it works on a launch. It also rounds to
// nearest meanwhile, as a GPU does and as SLEEF requires.
#pragma once

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  bool were_on; // or the rounding was directed
  fenv_t host;  // set only then
} kpar_traps;

// Saving the whole environment would double the time of a small launch, so it is done only where it may be needed.
static inline bool kpar_traps_may_be_on(void) {
#if defined __x86_64__
  enum { SSE_MASKS = 0x1f80, SSE_ROUNDING = 0x6000, X87_MASKS = 0x3f, X87_ROUNDING = 0xc00 };
  uint16_t x87;
  __asm__ volatile("fnstcw %0" : "=m"(x87));
  return (__builtin_ia32_stmxcsr() & (SSE_MASKS | SSE_ROUNDING)) != SSE_MASKS ||
         (x87 & (X87_MASKS | X87_ROUNDING)) != X87_MASKS;
#elif defined __aarch64__
  enum { ENABLES = 0x9f00, ROUNDING = 0xc00000 };
  uint64_t control;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  return control & (ENABLES | ROUNDING);
#else
  return true;
#endif
}

static inline void kpar_traps_mask(kpar_traps *traps) {
  traps->were_on = kpar_traps_may_be_on();
  if (!traps->were_on) return;
  feholdexcept(&traps->host);
  fesetround(FE_TONEAREST);
}

// The exceptions that were raised meanwhile are forgotten.
static inline void kpar_traps_restore(const kpar_traps *traps) {
  if (traps->were_on) fesetenv(&traps->host);
}
