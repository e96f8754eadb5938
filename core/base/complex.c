#include "core/base/complex.h"

#include <complex.h>
#include <math.h>

static kpar_complex product(kpar_complex z, kpar_complex w) {
  volatile double ac = z.re * w.re, bd = z.im * w.im, ad = z.re * w.im, bc = z.im * w.re; // never fused
  return (kpar_complex){ac - bd, ad + bc};
}

static kpar_complex scaled(kpar_complex z, double factor) { return (kpar_complex){z.re * factor, z.im * factor}; }

static double safe_scale(kpar_complex z) {
  double size = fmax(fabs(z.re), fabs(z.im));
  return size > 0x1p1000 ? 0.25 : size < 0x1p-900 ? 0x1p200 : 1;
}

static kpar_complex quotient(kpar_complex z, kpar_complex w) {
  double above = safe_scale(z), below = safe_scale(w);
  bool turns = fabs(w.re) < fabs(w.im);
  z = scaled(turns ? (kpar_complex){z.im, -z.re} : z, above);
  w = scaled(turns ? (kpar_complex){w.im, -w.re} : w, below);
  kpar_complex turn = {1, -(w.im / (w.re == 0 ? 1 : w.re))};
  double size = product(w, turn).re;
  z = product(z, turn);
  return scaled((kpar_complex){z.re / size, z.im / size}, below / above);
}

static kpar_complex power(kpar_complex z, kpar_complex w) {
  kpar_complex result = {1, 0};
  if (w.im != 0 || !(fabs(w.re) < 100) || w.re != (int)w.re) {
    double complex general = cpow(__builtin_complex(z.re, z.im), __builtin_complex(w.re, w.im));
    return (kpar_complex){creal(general), cimag(general)};
  }
  for (int n = (int)fabs(w.re); n; n /= 2, z = product(z, z))
    if (n % 2) result = result.re == 1 && result.im == 0 ? z : product(result, z);
  return w.re < 0 ? quotient((kpar_complex){1, 0}, result) : result;
}

kpar_complex kpar_complex_operate(int operation, kpar_complex z, kpar_complex w, bool z_is_real, bool w_is_real) {
  switch (operation) {
  case '-': w = (kpar_complex){-w.re, -w.im}; // fall through
  case '+': return (kpar_complex){z.re + w.re, z_is_real ? w.im : w_is_real ? z.im : z.im + w.im};
  case '*': return z_is_real ? scaled(w, z.re) : w_is_real ? scaled(z, w.re) : product(z, w);
  case '/': return w_is_real ? (kpar_complex){z.re / w.re, z.im / w.re} : quotient(z, w);
  default: return power(z, w);
  }
}
