// Complex arithmetic on the host, rounded as in kernels (core/emit/prelude/numbers.h).
#pragma once

#include <stdbool.h>

typedef struct {
  double re, im;
} kpar_complex;

// The operation is one of + - * / and ^. Where a flag says that an operand is real, it has no imaginary part, as in C.
kpar_complex kpar_complex_operate(int operation, kpar_complex z, kpar_complex w, bool z_is_real, bool w_is_real);
