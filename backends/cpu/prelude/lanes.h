// What the vectoriser's loops over lanes use. It follows cpu.h.

// Under `omp simd` clang would let the lanes share whatever an iteration keeps on the stack. With its own pragma it
// looks for dependences first.
#ifdef __clang__
#define KP_INDEPENDENT _Pragma("clang loop vectorize(enable)")
#define KP_INDEPENDENT_BUT_ANY KP_INDEPENDENT
#else
#define KP_INDEPENDENT _Pragma("omp simd")
#define KP_INDEPENDENT_BUT_ANY _Pragma("omp simd reduction(|: kp_any)")
#endif
#define KP_ONE_BY_ONE __asm__(""); // in a loop that is not worth the time that vectorising takes
#define KP_UNROLL_IN_LANES _Pragma("GCC unroll 32")

// Each of these takes the operands of a split in the first of `length` lanes, and shortens that run to the lanes for
// which its answer holds. Those that return true give the result in the first lane, which then rises by 1 a lane.
KP_INLINE void kp_shorten(int *length, u64 most) { *length = most < (u64)*length ? (int)most : *length; }

KP_INLINE bool kp_wraps(i64 a, i64 period, int *first, int *length) {
  *first = 0;
  if (period < 8 || period > __INT_MAX__) return false;
  if (a < 0) return kp_shorten(length, -(u64)a), false;
  *first = a < period ? a : a < 2 * period ? a - period : a % period;
  return kp_shorten(length, period - *first), true;
}

KP_INLINE bool kp_masks(i64 a, i64 mask, int *first, int *length) {
  *first = 0;
  if (mask < 7 || mask > __INT_MAX__ || mask & (mask + 1)) return false;
  *first = a & mask;
  return kp_shorten(length, mask + 1 - *first), true;
}

// The quotient stays as it is.
KP_INLINE bool kp_divides(i64 a, i64 divisor, i64 *first, int *length) {
  *first = 0;
  if (divisor < 8) return false;
  if (a < 0) return kp_shorten(length, -(u64)a), false;
  *first = a / divisor;
  return kp_shorten(length, divisor - a % divisor), true;
}

KP_INLINE bool kp_is_inside(i64 index, i64 extent, bool moves, int *length) {
  if (moves && index < extent) kp_shorten(length, index < 0 ? -(u64)index : (u64)(extent - index));
  return (u64)index < (u64)extent;
}

KP_INLINE bool kp_narrows(i64 a, int *first, int *length) {
  *first = (int)a;
  return *first == a && (kp_shorten(length, __INT_MAX__ - a + 1), true);
}

// a - b changes by `slope` a lane, and must keep its sign.
KP_INLINE void kp_keep_side(i64 a, i64 b, int slope, int *length) {
  if (slope && a == b) *length = 1;
  if (slope > 0 && a < b) kp_shorten(length, (u64)b - (u64)a);
  if (slope < 0 && a > b) kp_shorten(length, (u64)a - (u64)b);
}

// A split is computed ahead of the guards round it, so it may not trust an index.
KP_INLINE i64 kp_within(i64 index, i64 length) { return (u64)index < (u64)length ? index : 0; }
