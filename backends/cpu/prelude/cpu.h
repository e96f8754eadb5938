// The built-ins of the CPU spaces. Each macro names an operand once, so that nested calls stay small.

#define KPAR_CPU 1
#define __device__
#define __host__
#define KP_SLOT(number) kp_in[number]
#define KP_INLINE static inline __attribute__((__always_inline__))
#define KP_EXPORT __attribute__((__visibility__("default")))
#define KP_UNROLL_ALL _Pragma("GCC unroll 16")
#define KP_LIBM(name) __builtin_##name
#define kp_auto __auto_type
#define kp_unroll
#if __GNUC__ >= 10 && !defined __clang__ // earlier ones refuse a SIMD loop inside another
#define kp_row _Pragma("omp simd")
#else
#define kp_row
#endif

// The runtime sets this to a function that abandons the launch.
KP_EXPORT __attribute__((__noreturn__)) void (*kp_on_failure)(int assertion);
#define kp_require(id, ...) (__builtin_expect(!(__VA_ARGS__), 0) ? (kp_on_failure(id), false) : true)
#define kp_assert(id, ...) ((void)kp_require(id, __VA_ARGS__))
#define kp_has_failed() false

// An interruption stops a thread only in the kernel's own code, where a loop of slow calls is seldom found. So those
// ask.
KP_EXPORT const volatile bool *kp_interrupted;
KP_EXPORT void (*kp_on_interruption)(void);
__attribute__((__no_sanitize__("thread"))) static inline void kp_poll(void) {
  if (__builtin_expect(*kp_interrupted, 0)) kp_on_interruption();
}
KP_INLINE __SIZE_TYPE__ kp_polled_size(__SIZE_TYPE__ bytes) {
  if (bytes > 4096) kp_poll();
  return bytes;
}

#define kp_copy(to, from, level) ((to) = (from))
#define kp_commit()
#define kp_wait(later)

#define kp_printf __builtin_printf
KP_INLINE void *kp_polled_memcpy(void *to, const void *from, __SIZE_TYPE__ bytes) {
  return __builtin_memcpy(to, from, kp_polled_size(bytes));
}
KP_INLINE void *kp_polled_memset(void *to, int byte, __SIZE_TYPE__ bytes) {
  return __builtin_memset(to, byte, kp_polled_size(bytes));
}
#define kp_memcpy kp_polled_memcpy
#define kp_memset kp_polled_memset

// A product that is rounded before it is used. gcc 12 fuses those of an interleaved complex product, whatever its
// flags.
#if __GNUC__ >= 12 && !defined __clang__ && !defined KP_FMA
#define KP_ROUNDED(...) __builtin_assoc_barrier(__VA_ARGS__)
#else
#define KP_ROUNDED(...) (__VA_ARGS__)
#endif

// An integer that was made from a float. gcc 12 turns `(f64)(i32)x` into trunc(x), which is -0 where C gives 0.
#if __GNUC__ == 12 && !defined __clang__
#define KP_TRUNCATED(T, ...) __builtin_assoc_barrier((T)(__VA_ARGS__))
#else
#define KP_TRUNCATED(T, ...) ((T)(__VA_ARGS__))
#endif

// clang-format off
#define KP_WITH1(x, ...) ({ const kp_auto kp_x = (x); __VA_ARGS__; })
#define KP_WITH2(x, y, ...) ({ const kp_auto kp_x = (x); const kp_auto kp_y = (y); __VA_ARGS__; })
#define KP_REAL(x) _Generic(x, f32: 0.f, default: 0.)

#define KP_CHOOSE(x, y, common, first_wins) KP_WITH2(x, y, const __typeof__(common) kp_p = kp_x, kp_q = kp_y; \
  (first_wins) ? kp_p : kp_q)
#define kp_min(x, y) KP_CHOOSE(x, y, kp_x + kp_y, (kp_p < kp_q) | (kp_p != kp_p))
#define kp_max(x, y) KP_CHOOSE(x, y, kp_x + kp_y, (kp_p > kp_q) | (kp_p != kp_p))
#define kp_fmin(x, y) KP_CHOOSE(x, y, KP_REAL(kp_x) + KP_REAL(kp_y), (kp_p < kp_q) | (kp_q != kp_q))
#define kp_fmax(x, y) KP_CHOOSE(x, y, KP_REAL(kp_x) + KP_REAL(kp_y), (kp_p > kp_q) | (kp_q != kp_q))
#define kp_abs(x) KP_WITH1(x, _Generic(kp_x, f32: __builtin_fabsf(kp_x), f64: __builtin_fabs(kp_x), \
  default: kp_x < 0 ? -kp_x : kp_x))
#define KP_OF_REAL(x, name, ...) KP_WITH1(x, _Generic(kp_x, f32: __builtin_##name##f(kp_x, ##__VA_ARGS__), \
  default: __builtin_##name(kp_x, ##__VA_ARGS__)))
#define kp_rsqrt(x) (1 / KP_OF_REAL(x, sqrt))
#define kp_frexp(x, exponent) KP_OF_REAL(x, frexp, exponent)
#define kp_ldexp(x, exponent) KP_OF_REAL(x, ldexp, exponent)
#define KP_TEST(x, name) KP_WITH1(x, __builtin_##name((__typeof__(KP_REAL(kp_x)))kp_x) != 0)
#define kp_isnan(x) KP_TEST(x, isnan)
#define kp_isinf(x) KP_TEST(x, isinf)
#define kp_isfinite(x) KP_TEST(x, isfinite)
#define kp_isnormal(x) KP_TEST(x, isnormal)
#define kp_signbit(x) KP_TEST(x, signbit)

// Atomics. In each, kp_x is the address, kp_v the operand and kp_old the result.
#define KP_ATOMIC(address, value, ...) KP_WITH2(address, value, \
  _Static_assert(sizeof *kp_x >= 4, "atomics take 32- and 64-bit elements"); \
  __typeof__(*kp_x + 0) kp_old, kp_v = kp_y; __VA_ARGS__; kp_old)
#define KP_SWAP(desired) __atomic_compare_exchange(kp_x, &kp_old, &desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
#define KP_UPDATE(needed, next) __atomic_load(kp_x, &kp_old, __ATOMIC_RELAXED); \
  for (__typeof__(kp_v) kp_next; (needed) && (kp_next = (next), !KP_SWAP(kp_next));) continue
#define KP_IS_REAL _Generic(kp_v, f32: true, f64: true, default: false)
#define kp_atomic_add(address, value) KP_ATOMIC(address, value, if (KP_IS_REAL) { KP_UPDATE(true, kp_old + kp_v); } \
  else kp_old = __atomic_fetch_add(__builtin_choose_expr(KP_IS_REAL, (i64 *)kp_x, kp_x), kp_v, __ATOMIC_RELAXED))
#define kp_atomic_min(address, value) KP_ATOMIC(address, value, KP_UPDATE(!(kp_old <= kp_v) && kp_old == kp_old, kp_v))
#define kp_atomic_max(address, value) KP_ATOMIC(address, value, KP_UPDATE(!(kp_old >= kp_v) && kp_old == kp_old, kp_v))
#define kp_atomic_and(address, value) KP_ATOMIC(address, value, kp_old = __atomic_fetch_and(kp_x, kp_v, __ATOMIC_RELAXED))
#define kp_atomic_or(address, value) KP_ATOMIC(address, value, kp_old = __atomic_fetch_or(kp_x, kp_v, __ATOMIC_RELAXED))
#define kp_atomic_exchange(address, value) KP_ATOMIC(address, value, __atomic_exchange(kp_x, &kp_v, &kp_old, __ATOMIC_RELAXED))
#define kp_atomic_cas(address, expected, desired) KP_ATOMIC(address, desired, kp_old = (expected); KP_SWAP(kp_v))
#define kp_atomic_load(address) KP_ATOMIC(address, 0, __atomic_load(kp_x, &kp_old, __ATOMIC_RELAXED))
#define kp_atomic_store(address, value) ((void)KP_ATOMIC(address, value, __atomic_store(kp_x, &kp_v, __ATOMIC_RELAXED); kp_old = kp_v))
// clang-format on
