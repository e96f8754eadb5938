// The built-ins of the GPU spaces.

#define KPAR_GPU 1
#define restrict __restrict__
#define register
#define _Bool bool
#define _Static_assert static_assert
#define _Alignas alignas
#define _Alignof alignof
#define KP_SLOT(number) kp_in.kp_slots[number]
#define KP_INLINE __device__ __forceinline__
#define KP_UNROLL_ALL _Pragma("unroll")
#define KP_LIBM(name) ::name
#define KP_ROUNDED(...) (__VA_ARGS__)
#define kp_auto auto
#define kp_unroll KP_UNROLL_ALL
#define kp_row
#define kp_printf ::printf
#define kp_memcpy ::memcpy
#define kp_memset ::memset

// NVRTC lacks the bit counts of gcc and clang.
#ifndef KP_SIMULATED
#define __builtin_popcount(x) __popc(x)
#define __builtin_popcountl(x) __popcll(x)
#define __builtin_popcountll(x) __popcll(x)
#define __builtin_clz(x) __clz(x)
#define __builtin_clzl(x) __clzll(x)
#define __builtin_clzll(x) __clzll(x)
#define __builtin_ctz(x) (__ffs(x) - 1)
#define __builtin_ctzl(x) (__ffsll(x) - 1)
#define __builtin_ctzll(x) (__ffsll(x) - 1)
#endif

// A failure is written down, since a trap would end the process's use of CUDA. The record holds the first kernel that
// failed, its assertion, and the last launch that failed.
struct kp_reporter {
  unsigned long long *kp_record, kp_kernel, kp_launch;
};
__device__ kp_reporter kp_report; // for helper functions; a kernel has its own

KP_INLINE bool kp_fail(kp_reporter to, int assertion) {
  if (atomicCAS(to.kp_record, 0ULL, to.kp_kernel) == 0) to.kp_record[1] = assertion;
  atomicExch(to.kp_record + 2, to.kp_launch);
  return false;
}
#define kp_has_failed() (((volatile unsigned long long *)kp_report.kp_record)[2] == kp_report.kp_launch)
#define kp_require(id, ...) ((__VA_ARGS__) ? true : kp_fail(kp_report, id))
#define KP_LEAVE
// clang-format off
#define kp_assert(id, ...) do { if (!kp_require(id, __VA_ARGS__)) { KP_LEAVE; } } while (0)
// clang-format on

// Mathematics, with C's rules: floats stay floats, and all else is double.
template <class T> KP_INLINE constexpr f64 kp_real(T x) { return (f64)x; }
KP_INLINE constexpr f32 kp_real(f32 x) { return x; }
#define KP_COMMON_REAL(...) decltype((kp_real(__VA_ARGS__) + ...))
#define KP_MATH(own, name, ...)                                                                                        \
  template <class... T> KP_INLINE auto own##_of(T... x) {                                                              \
    if constexpr (sizeof(KP_COMMON_REAL(x)) == sizeof(f32))                                                            \
      return ::name##f(x...);                                                                                          \
    else                                                                                                               \
      return ::name((f64)x...);                                                                                        \
  }
KP_INLINE f64 kp_power(f64 x, f64 y) { return ::pow(x, y); }
KP_INLINE f32 kp_power(f32 x, f32 y) {
#ifdef KP_FAST_MATH // CUDA's powf is then exp2(y * log2(x)), which is NaN for a negative x and for 0 times infinity
  const f32 size = y == 0 || ::fabsf(x) == 1 ? 1 : ::powf(::fabsf(x), y);
  if (y != ::truncf(y)) return x < 0 ? __int_as_float(0x7fffffff) : size;
  return y / 2 == ::truncf(y / 2) ? size : ::copysignf(size, x);
#else
  return ::powf(x, y);
#endif
}
#define KP_POW(own)                                                                                                    \
  template <class A, class B> KP_INLINE auto own##_of(A x, B y) {                                                      \
    const decltype(kp_real(x) + kp_real(y)) base = x, exponent = y;                                                    \
    return y == 2 ? base * base : kp_power(base, exponent);                                                            \
  }
#define KP_UNKNOWN(x) x
#define kp_own_log ::log
#define kp_own_cos ::cos
#define kp_own_sin ::sin
#define kp_own_cosf ::cosf
#define kp_own_sinf ::sinf
#define KP_CALL1(own, ...) own##_of(__VA_ARGS__)
#define KP_CALL2 KP_CALL1
#define KP_CALL3 KP_CALL1
KP_MATH(kp_fmin, fmin, )
KP_MATH(kp_fmax, fmax, )
KP_MATH(kp_rsqrt, rsqrt, )
#define kp_fmin kp_fmin_of
#define kp_fmax kp_fmax_of
#define kp_rsqrt kp_rsqrt_of
#define kp_frexp(x, exponent) ::frexp(kp_real(x), exponent)
#define kp_ldexp(x, exponent) ::ldexp(kp_real(x), (int)(exponent))
#define kp_isnan(x) ((int)::isnan(kp_real(x)))
#define kp_isinf(x) ((int)::isinf(kp_real(x)))
#define kp_isfinite(x) ((int)::isfinite(kp_real(x)))
#define kp_signbit(x) ((int)(::signbit(kp_real(x)) != 0))

template <class A, class B> KP_INLINE constexpr auto kp_min(A x, B y) {
  const decltype(x + y) p = x, q = y;
  return p < q || p != p ? p : q;
}
template <class A, class B> KP_INLINE constexpr auto kp_max(A x, B y) {
  const decltype(x + y) p = x, q = y;
  return p > q || p != p ? p : q;
}
template <class T> KP_INLINE auto kp_abs(T x) { return x < 0 ? -x : x; }
KP_INLINE f32 kp_abs(f32 x) { return ::fabsf(x); }
KP_INLINE f64 kp_abs(f64 x) { return ::fabs(x); }
template <class T> KP_INLINE int kp_isnormal(T x) {
  return kp_isfinite(x) && kp_abs(kp_real(x)) >= (sizeof(kp_real(x)) == sizeof(f32) ? 0x1p-126 : 0x1p-1022);
}

// Atomics. CUDA has them for only some spellings of each type, and lacks min and max for floats.
template <int Bytes> struct kp_atomic_types {
  static_assert(Bytes >= 4, "atomics take 32- and 64-bit elements");
  typedef unsigned kp_bits;
  typedef int kp_signed;
};
template <> struct kp_atomic_types<8> {
  typedef unsigned long long kp_bits;
  typedef long long kp_signed;
};
template <class T> using kp_bits = typename kp_atomic_types<sizeof(T)>::kp_bits;
template <class T> using kp_signed = typename kp_atomic_types<sizeof(T)>::kp_signed;
template <class T> constexpr bool kp_is_real = (T)0.5 != 0;

template <class To, class From> KP_INLINE To kp_bit_cast(From value) {
  union {
    From from;
    To to;
  } both = {value};
  return both.to;
}

template <class T> KP_INLINE T kp_atomic_load(const T *at) { return kp_bit_cast<T>(*(const volatile kp_bits<T> *)at); }
template <class T, class V> KP_INLINE void kp_atomic_store(T *at, V value) {
  *(volatile kp_bits<T> *)at = kp_bit_cast<kp_bits<T>>((T)value);
}
template <class T, class V> KP_INLINE T kp_atomic_exchange(T *at, V value) {
  return kp_bit_cast<T>(atomicExch((kp_bits<T> *)at, kp_bit_cast<kp_bits<T>>((T)value)));
}
template <class T, class E, class V> KP_INLINE T kp_atomic_cas(T *at, E expected, V desired) {
  typedef kp_bits<T> B;
  return kp_bit_cast<T>(atomicCAS((B *)at, kp_bit_cast<B>((T)expected), kp_bit_cast<B>((T)desired)));
}
template <class T, class V> KP_INLINE T kp_atomic_add(T *at, V value) {
  if constexpr (kp_is_real<T>)
    return atomicAdd(at, (T)value);
  else
    return (T)atomicAdd((kp_bits<T> *)at, (kp_bits<T>)(T)value);
}

#define KP_BITWISE_ATOMIC(name, text, native)                                                                          \
  template <class T, class V> KP_INLINE T name(T *at, V value) {                                                       \
    static_assert(!kp_is_real<T>, text " takes integers");                                                             \
    return (T)native((kp_bits<T> *)at, (kp_bits<T>)(T)value);                                                          \
  }
KP_BITWISE_ATOMIC(kp_atomic_and, "atomic_and", atomicAnd)
KP_BITWISE_ATOMIC(kp_atomic_or, "atomic_or", atomicOr)

#define KP_ORDERED_ATOMIC(name, native, stays)                                                                         \
  template <class T, class V> KP_INLINE T name(T *at, V given) {                                                       \
    const T value = (T)given;                                                                                          \
    if constexpr (kp_is_real<T>) {                                                                                     \
      for (T old = kp_atomic_load(at), found;; old = found) {                                                          \
        if (old stays value || old != old) return old;                                                                 \
        found = kp_atomic_cas(at, old, value);                                                                         \
        if (kp_bit_cast<kp_bits<T>>(found) == kp_bit_cast<kp_bits<T>>(old)) return old;                                \
      }                                                                                                                \
    } else if constexpr ((T)-1 < (T)1) {                                                                               \
      return (T)native((kp_signed<T> *)at, (kp_signed<T>)value);                                                       \
    } else {                                                                                                           \
      return (T)native((kp_bits<T> *)at, (kp_bits<T>)value);                                                           \
    }                                                                                                                  \
  }
KP_ORDERED_ATOMIC(kp_atomic_min, atomicMin, <=)
KP_ORDERED_ATOMIC(kp_atomic_max, atomicMax, >=)
