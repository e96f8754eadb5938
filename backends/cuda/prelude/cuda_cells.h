// The kernel that does a graph's arithmetic on cells, to the bit as core/graph/calculation.c does. Its one work item
// goes through the steps that backends/cuda/replay/cells.c writes.

// The kind is the first letter of the type's name.
struct kp_cell_type {
  char kind;
  u8 bytes;
};
union kp_operand {
  u64 words[2];
  const void *cell;
};
struct kp_step {
  char operation; // 0 after the last
  u8 flags;       // whether each operand is a cell, and then whether the arithmetic is Lua's
  kp_cell_type type, given[2];
  void *target;
  u64 node;
  kp_operand operands[2];
};
struct kp_params {
  u64 *record; // of a failure, or NULL if there can be none
  kp_step steps[16];
};

struct kp_number {
  bool is_real, is_complex; // it is an integer if neither
  i64 whole;
  f64 re, im;
};

KP_INLINE i64 kp_wrap(kp_cell_type type, u64 bits) {
  const int spare = 64 - 8 * type.bytes;
  return type.kind == 'i' ? (i64)(bits << spare) >> spare : bits << spare >> spare;
}

KP_INLINE kp_number kp_read(kp_cell_type type, kp_operand operand, bool is_cell) {
  u64 low = operand.words[0], high = operand.words[1];
  if (is_cell) {
    const void *at = operand.cell;
    low = type.bytes == 1   ? *(const u8 *)at
          : type.bytes == 2 ? *(const u16 *)at
          : type.bytes == 4 ? *(const u32 *)at
                            : *(const u64 *)at;
    if (type.bytes == 16) high = ((const u64 *)at)[1];
  }
  if (type.kind == 'c' && type.bytes == 16) return {false, true, 0, kp_f64_of_bits(low), kp_f64_of_bits(high)};
  if (type.kind == 'c') return {false, true, 0, kp_f32_of_bits((u32)low), kp_f32_of_bits((u32)(low >> 32))};
  if (type.kind == 'f') return {true, false, 0, type.bytes == 4 ? kp_f32_of_bits((u32)low) : kp_f64_of_bits(low), 0};
  const i64 whole = kp_wrap(type, low);
  return {false, false, whole, type.kind == 'u' ? (f64)(u64)whole : (f64)whole, 0};
}

// What an integer has lost as a double.
KP_INLINE i64 kp_excess(kp_number x) {
  return x.is_real ? 0 : (i64)((u64)x.whole - (x.re < 0x1p63 ? (u64)(i64)x.re : 1UL << 63));
}

KP_INLINE bool kp_test(char operation, kp_number a, kp_number b) {
  const bool ties = a.re == b.re;
  const f64 x = ties ? kp_excess(a) : a.re, y = ties ? kp_excess(b) : b.re;
  switch (operation) {
  case 'l': return x < y;
  case 'L': return x <= y;
  case 'g': return x > y;
  case 'G': return x >= y;
  case 'e': return x == y;
  case 'E': return x != y;
  case 'n': return kp_isnan(a.re);
  default: return kp_isfinite(a.re);
  }
}

KP_INLINE f64 kp_of_reals(char operation, f64 a, f64 b) {
  switch (operation) {
  case '_': return -a;
  case '+': return a + b;
  case '-': return a - b;
  case '*': return a * b;
  case '/': return a / b;
  case 'q': return ::floor(a / b);
  case '%': a = ::fmod(a, b); return (a > 0 && b < 0) || (a < 0 && b > 0) ? a + b : a;
  case 'p': return a * a;
  case 'a': return ::fabs(a);
  case 's': return ::sqrt(a);
  default: return a;
  }
}

KP_INLINE kp_c128 kp_of_complex(char operation, kp_number z, kp_number w) {
  if (operation == '-') w.re = -w.re, w.im = -w.im;
  switch (operation) {
  case '_': return KP_XY(-z.re, -z.im);
  case '+':
  case '-': return KP_XY(z.re + w.re, !z.is_complex ? w.im : !w.is_complex ? z.im : z.im + w.im);
  case '*':
    if (!z.is_complex) return KP_XY(w.re * z.re, w.im * z.re);
    return w.is_complex ? KP_XY(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re) : KP_XY(z.re * w.re, z.im * w.re);
  case '/': return w.is_complex ? kp_quotient(KP_XY(z.re, z.im), KP_XY(w.re, w.im)) : KP_XY(z.re / w.re, z.im / w.re);
  default: return KP_XY(z.re, z.im);
  }
}

KP_INLINE u64 kp_of_integers(char operation, i64 a, i64 b) {
  const u64 x = a, y = b;
  const bool divides = b != 0 && b != -1,
             rounds = (operation == 'q' || operation == '%') && divides && a % b && (a < 0) != (b < 0);
  switch (operation) {
  case '_': return -x;
  case '~': return ~x;
  case '+': return x + y;
  case '-': return x - y;
  case '*': return x * y;
  case 'q': return divides ? a / b - rounds : x * y;
  case '%': return divides ? a % b + (rounds ? b : 0) : 0;
  case '&': return x & y;
  case '|': return x | y;
  case '^': return x ^ y;
  case '>': b = -y; // fall through
  case '<': return b <= -64 || b >= 64 ? 0 : b < 0 ? x >> -b : x << b;
  case 'a': return a < 0 ? -x : x;
  default: return x;
  }
}

KP_INLINE bool kp_fits(kp_cell_type type, kp_number &x) {
  if (x.is_real && !(x.re >= -0x1p63 && x.re < 0x1p63 && x.re == ::floor(x.re))) return false;
  if (x.is_real) x.whole = (i64)x.re;
  return type.kind == 'b' || kp_wrap(type, x.whole) == x.whole;
}

KP_INLINE bool kp_calculate(const kp_step step) {
  const char operation = step.operation;
  kp_cell_type type = step.type;
  kp_number a = kp_read(step.given[0], step.operands[0], step.flags & 1);
  kp_number b = kp_read(step.given[1], step.operands[1], step.flags & 2);
  if (type.kind == 'f' && type.bytes == 4) a.re = (f32)a.re, b.re = (f32)b.re, a.is_real = b.is_real = true;
  u64 bits;
  if (operation == 'l' || operation == 'L' || operation == 'g' || operation == 'G' || operation == 'e' ||
      operation == 'E' || operation == 'n' || operation == 'f') {
    bits = kp_test(operation, a, b), type.bytes = 1;
  } else if (type.kind == 'f') {
    const f64 x = kp_of_reals(operation, a.re, b.re);
    bits = type.bytes == 4 ? kp_bits_of_f32((f32)x) : kp_bits_of_f64(x);
  } else if (type.kind == 'c') {
    const kp_c128 z = kp_of_complex(operation, a, b);
    bits = type.bytes == 16 ? kp_bits_of_f64(z.kp_re)
                            : kp_bits_of_f32((f32)z.kp_re) | (u64)kp_bits_of_f32((f32)z.kp_im) << 32;
    if (type.bytes == 16) ((f64 *)step.target)[1] = z.kp_im;
  } else {
    if (!kp_fits(type, a) || !kp_fits(type, b) ||
        (step.flags & 4 && (operation == 'q' || operation == '%') && !b.whole))
      return false;
    bits = kp_of_integers(operation, a.whole, b.whole) & (type.kind == 'b' ? 1 : ~0UL);
  }
  if (type.bytes == 1) *(u8 *)step.target = (u8)bits;
  if (type.bytes == 2) *(u16 *)step.target = (u16)bits;
  if (type.bytes == 4) *(u32 *)step.target = (u32)bits;
  if (type.bytes >= 8) *(u64 *)step.target = bits;
  return true;
}

// It also turns an earlier launch's failure into the word that stops the later ones, which no launch may see change.
extern "C" __global__ void __launch_bounds__(1) kp_main(const kp_params kp_in) {
  u64 *const record = kp_in.record;
  u64 failed = record ? record[0] : 0;
#pragma unroll 1
  for (int s = 0; s < 16 && kp_in.steps[s].operation && !failed; s++)
    if (!kp_calculate(kp_in.steps[s])) failed = kp_in.steps[s].node;
  if (failed) record[0] = record[3] = failed;
}
