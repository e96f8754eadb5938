// Complex numbers and floats of 16 bits. Their names in a script are declared only if it uses them, and the generator
// writes the conversions and operations that C would not make, or not alike on every space.

// clang-format off
#define KP_BIT_CAST(name, From, To) KP_INLINE To name(From x) { union { From from; To to; } both = {x}; return both.to; }
KP_BIT_CAST(kp_bits_of_f32, f32, u32)
KP_BIT_CAST(kp_bits_of_f64, f64, u64)
KP_BIT_CAST(kp_f32_of_bits, u32, f32)
KP_BIT_CAST(kp_f64_of_bits, u64, f64)

// A compound assignment, in which the object is *kp_at, its value kp_was, and the operand kp_by.
#ifdef __cplusplus
#define KP_MODIFY(object, operand, ...) \
  [](auto *kp_at, auto kp_by) { const auto kp_was = *kp_at; return __VA_ARGS__; }(&object, operand)
#else
#define KP_MODIFY(object, operand, ...) ({ const kp_auto kp_at = &object; const kp_auto kp_by = operand; \
  const kp_auto kp_was = *kp_at; __VA_ARGS__; })
#endif

// As structs, they cannot pass for integers.
typedef struct { u16 kp_code; } kp_f16;
typedef struct { u16 kp_code; } kp_bf16;

// Cuts to 14 digits, of which the last is odd if any were lost. Rounding that to fewer is rounding x once.
KP_INLINE f32 kp_to_odd(f64 x) {
  const u64 bits = kp_bits_of_f64(x), rest = ((u64)1 << 39) - 1;
  return (f32)kp_f64_of_bits((bits | ((bits & rest) + rest)) & ~rest);
}
KP_INLINE f32 kp_from_f16(kp_f16 x) {
  const u32 code = x.kp_code, size = code & 0x7fff, normal = (size << 13) + (size < 0x7c00 ? 112 << 23 : 224 << 23);
  return kp_f32_of_bits((size < 0x400 ? kp_bits_of_f32((i32)size * 0x1p-24f) : normal) | (code ^ size) << 16);
}
// Adding a half leaves a subnormal's digits, rounded, in the lowest bits.
KP_INLINE kp_f16 kp_to_f16(f32 x) {
  const u32 bits = kp_bits_of_f32(x), size = bits & 0x7fffffff;
  const u32 normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13, special = size > 0x7f800000 ? 0x7e00 : 0x7c00;
  const u32 small = kp_bits_of_f32(kp_f32_of_bits(size) + 0.5f) - (126 << 23);
  const kp_f16 result = {(u16)((size < 113 << 23 ? small : size < 143 << 23 ? normal : special) | (bits ^ size) >> 16)};
  return result;
}
KP_INLINE f32 kp_from_bf16(kp_bf16 x) { return kp_f32_of_bits((u32)x.kp_code << 16); }
KP_INLINE kp_bf16 kp_to_bf16(f32 x) {
  const u32 bits = kp_bits_of_f32(x);
  const kp_bf16 result = {(u16)((x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  return result;
}

// KP_GENERIC is `of_complex` if an operand is complex or `always`, and otherwise `of_real`, both over kp_z and kp_w.
// The first gets the operands' precision, and the domain of `kind`.
#ifdef __cplusplus
template <class T> struct kp_complex {
  T kp_re, kp_im;
  kp_complex() = default;
  KP_INLINE constexpr kp_complex(T x) : kp_re(x), kp_im(0) {}
  KP_INLINE constexpr kp_complex(T x, T y, int) : kp_re(x), kp_im(y) {} // in C, {x, y} is no complex number
  template <class U> KP_INLINE constexpr kp_complex(kp_complex<U> z) : kp_re(z.kp_re), kp_im(z.kp_im) {}
  template <class U> KP_INLINE explicit operator U() const { return (U)kp_re; }
  KP_INLINE explicit operator bool() const { return kp_re != 0 || kp_im != 0; }
  KP_INLINE kp_complex operator+() const { return *this; }
  KP_INLINE kp_complex operator-() const { return {-kp_re, -kp_im, 0}; }
};
typedef kp_complex<f32> kp_c64;
typedef kp_complex<f64> kp_c128;
template <class T> KP_INLINE T KP_RE(T x) { return x; }
template <class T> KP_INLINE T KP_RE(kp_complex<T> z) { return z.kp_re; }
#define KP_IM(z) (z).kp_im
#define KP_COMPLEX(T, x, y) kp_complex<T>((T)(x), (T)(y), 0)
#define KP_TIMES(z, w) (z * w)
#define KP_OVER(z, w) (z / w)
#define KP_GENERIC(z, w, always, kind, of_complex, of_real) [](auto kp_z, auto kp_w) { \
  if constexpr (always || sizeof(kp_z + kp_w) > sizeof(KP_RE(kp_z + kp_w))) \
    return (decltype(kp_real(KP_RE(kp_z)) + kp_real(KP_RE(kp_w)) + kind))of_complex; \
  else return of_real; }(z, w)
#else // which needs kp_operators
typedef _Complex float kp_c64;
typedef _Complex double kp_c128;
#define KP_RE(z) __real__(z)
#define KP_IM(z) __imag__(z)
#define KP_COMPLEX(T, x, y) __builtin_complex((T)(x), (T)(y))
#define KP_IS_REAL_NUMBER(z) (sizeof(z) == sizeof(KP_RE(z)))
#define KP_OPERATE(name, operator, z, w) KP_WITH2(z, w, __builtin_choose_expr(KP_IS_REAL_NUMBER(kp_x + kp_y), \
  kp_x operator kp_y, _Generic(kp_x + kp_y, kp_c64: name##_c64, default: name##_c128)( \
    kp_x, kp_y, KP_IS_REAL_NUMBER(kp_x), KP_IS_REAL_NUMBER(kp_y))))
#define KP_TIMES(z, w) KP_OPERATE(kp_times, *, z, w)
#define KP_OVER(z, w) KP_OPERATE(kp_over, /, z, w)
#define KP_GENERIC(z, w, always, kind, of_complex, of_real) ({ const kp_auto kp_z = +(z); const kp_auto kp_w = +(w); \
  __builtin_choose_expr(always || !KP_IS_REAL_NUMBER(kp_z + kp_w), \
    (__typeof__(KP_REAL(KP_RE(kp_z)) + KP_REAL(KP_RE(kp_w)) + kind))of_complex, of_real); })
#endif

// A kp_ name before a function's would count as one that it provides.
#define KP_Z kp_c128
#define KP_XY(x, y) KP_COMPLEX(f64, x, y)
#define KP_PARTS(z) const f64 x = KP_RE(z), y = KP_IM(z)

// A power of 4 that takes a number away from overflow and underflow.
KP_INLINE f64 kp_safe_scale(f64 x, f64 y) {
  const f64 size = kp_max(kp_abs(x), kp_abs(y));
  return size > 0x1p1000 ? 0.25 : size < 0x1p-900 ? 0x1p200 : 1;
}

// Smith's method, on scaled operands and without a branch.
KP_INLINE KP_Z kp_quotient(KP_Z z, KP_Z w) {
  const f64 above = kp_safe_scale(KP_RE(z), KP_IM(z)), below = kp_safe_scale(KP_RE(w), KP_IM(w));
  const f64 back = below * (above < 1 ? 4 : above > 1 ? 0x1p-200 : 1);
  const bool turns = kp_abs(KP_RE(w)) < kp_abs(KP_IM(w));
  const f64 a = KP_ROUNDED(above * (turns ? KP_IM(z) : KP_RE(z))), b = KP_ROUNDED(above * (turns ? -KP_RE(z) : KP_IM(z)));
  const f64 c = KP_ROUNDED(below * (turns ? KP_IM(w) : KP_RE(w))), d = KP_ROUNDED(below * (turns ? -KP_RE(w) : KP_IM(w)));
  const f64 ratio = d / (c == 0 ? 1 : c), size = c + KP_ROUNDED(d * ratio);
  return KP_XY(KP_ROUNDED((a + KP_ROUNDED(b * ratio)) / size * back), KP_ROUNDED((b - KP_ROUNDED(a * ratio)) / size * back));
}

// As in C, a real operand is not made complex first.
#define KP_ARITHMETIC(Z, T) \
  KP_INLINE kp_##Z kp_times_##Z(kp_##Z z, kp_##Z w, bool z_is_real, bool w_is_real) { \
    const T ac = KP_ROUNDED(KP_RE(z) * KP_RE(w)), bd = KP_ROUNDED(KP_IM(z) * KP_IM(w)); \
    const T ad = KP_ROUNDED(KP_RE(z) * KP_IM(w)), bc = KP_ROUNDED(KP_IM(z) * KP_RE(w)); \
    return KP_COMPLEX(T, z_is_real || w_is_real ? ac : ac - bd, z_is_real ? ad : w_is_real ? bc : ad + bc); \
  } \
  KP_INLINE kp_##Z kp_over_##Z(kp_##Z z, kp_##Z w, bool z_is_real, bool w_is_real) { \
    return w_is_real ? KP_COMPLEX(T, KP_RE(z) / KP_RE(w), KP_IM(z) / KP_RE(w)) : (kp_##Z)kp_quotient(z, w); \
  }
#define KP_OPERATOR(sign, Result, value) \
  template <class A, class B, class T = decltype(A() + B())> KP_INLINE Result operator sign(kp_complex<A> a, kp_complex<B> b) { \
    const kp_complex<T> z = a, w = b; const bool x = false, y = false; return value; } \
  template <class A, class B, class T = decltype(A() + B())> KP_INLINE Result operator sign(kp_complex<A> a, B b) { \
    const kp_complex<T> z = a, w = (T)b; const bool x = false, y = true; return value; } \
  template <class A, class B, class T = decltype(A() + B())> KP_INLINE Result operator sign(A a, kp_complex<B> b) { \
    const kp_complex<T> z = (T)a, w = b; const bool x = true, y = false; return value; }
#define KP_WITH_UPDATE(sign, value) KP_OPERATOR(sign, kp_complex<T>, value) \
  template <class A, class B> KP_INLINE kp_complex<A> &operator sign##=(kp_complex<A> &z, B w) { return z = z sign w; }
#define KP_SUM(sign) KP_COMPLEX(T, z.kp_re sign w.kp_re, x ? sign w.kp_im : y ? z.kp_im : z.kp_im sign w.kp_im)
#define KP_BY_PRECISION(name) (sizeof(T) == sizeof(f32) ? (kp_complex<T>)name##_c64(z, w, x, y) : (kp_complex<T>)name##_c128(z, w, x, y))
#if 1 // one section
#define kp_operators
KP_ARITHMETIC(c64, f32) KP_ARITHMETIC(c128, f64)
#ifdef __cplusplus
KP_WITH_UPDATE(+, KP_SUM(+)) KP_WITH_UPDATE(-, KP_SUM(-))
KP_WITH_UPDATE(*, KP_BY_PRECISION(kp_times)) KP_WITH_UPDATE(/, KP_BY_PRECISION(kp_over))
KP_OPERATOR(==, bool, ((void)x, (void)y, z.kp_re == w.kp_re && z.kp_im == w.kp_im))
KP_OPERATOR(!=, bool, ((void)x, (void)y, z.kp_re != w.kp_re || z.kp_im != w.kp_im))
#endif
#endif

#define KP_SLOT_c64(n) KP_COMPLEX(f32, KP_SLOT(n).kp_f32, kp_f32_of_bits(KP_SLOT(n).kp_u64 >> 32))
#define KP_SLOT_c128(n) KP_XY(KP_SLOT(n).kp_f64, KP_SLOT(n + 1).kp_f64)

// Each part is added atomically, which is enough for a sum.
#define KP_ADD_PARTS(name, Z, T) KP_INLINE Z name(Z *at, Z value) { \
    const T x = kp_atomic_add((T *)at, KP_RE(value)); \
    return KP_COMPLEX(T, x, kp_atomic_add((T *)at + 1, KP_IM(value))); \
  }
#define KP_SINGLE kp_c64
KP_ADD_PARTS(kp_atomic_add_c64, KP_SINGLE, f32)
KP_ADD_PARTS(kp_atomic_add_c128, KP_Z, f64)

// The functions of complex.h, for c128. The inverse ones follow Kahan, "Branch cuts for complex elementary functions".
#define KP_F(own, x) KP_CALL1(own, (f64)(x))
#define KP_F2(own, x, y) KP_CALL2(own, (f64)(x), (f64)(y))
#define KP_SWAPPED(name, other) KP_INLINE KP_Z name(KP_Z z) { \
    const KP_Z w = other(KP_XY(KP_IM(z), KP_RE(z))); return KP_XY(KP_IM(w), KP_RE(w)); }
KP_INLINE f64 kp_creal(KP_Z z) { return KP_RE(z); }
KP_INLINE f64 kp_cimag(KP_Z z) { return KP_IM(z); }
KP_INLINE f64 kp_cabs(KP_Z z) {
  KP_PARTS(z), scale = kp_safe_scale(x, y);
  return KP_F2(kp_hypot, x * scale, y * scale) / scale;
}
KP_INLINE f64 kp_carg(KP_Z z) { return KP_F2(kp_atan2, KP_IM(z), KP_RE(z)); }
KP_INLINE KP_Z kp_conj(KP_Z z) { return KP_XY(KP_RE(z), -KP_IM(z)); }
KP_INLINE KP_Z kp_cproj(KP_Z z) {
  return kp_isinf(KP_RE(z)) || kp_isinf(KP_IM(z)) ? KP_XY(KP_INFINITY, KP_F2(kp_copysign, 0, KP_IM(z))) : z;
}
KP_INLINE KP_Z kp_cexp(KP_Z z) {
  KP_PARTS(z), size = KP_F(kp_exp, x > 709 ? x / 2 : x), rest = x > 709 ? size : 1, sine = KP_F(kp_sin, y);
  return KP_XY(KP_ROUNDED(KP_F(kp_cos, y) * size * rest), y == 0 ? y : KP_ROUNDED(sine * size * rest));
}
KP_INLINE KP_Z kp_clog(KP_Z z) {
  KP_PARTS(z), scale = kp_safe_scale(x, y), size = KP_F2(kp_hypot, x * scale, y * scale);
  const f64 a = kp_max(kp_abs(x), kp_abs(y)), b = kp_min(kp_abs(x), kp_abs(y));
  const f64 near = KP_F(kp_log1p, (a - 1) * (a + 1) + b * b) / 2;
  const f64 far = KP_F(kp_log, size) - 0.6931471805599453 * (scale < 1 ? -2 : scale > 1 ? 200 : 0);
  return KP_XY(size > 0.7 && size < 1.5 ? near : far, kp_carg(z));
}
KP_INLINE KP_Z kp_csqrt(KP_Z z) {
  KP_PARTS(z), scale = kp_safe_scale(x, y), sum = kp_abs(x) * scale + KP_F2(kp_hypot, x * scale, y * scale);
  const f64 large = KP_F(kp_sqrt, sum / 2) * (scale < 1 ? 2 : scale > 1 ? 0x1p-100 : 1);
  const f64 small = kp_isinf(y) ? kp_abs(y) : large == 0 ? 0 : kp_abs(y) / (2 * large);
  return KP_XY(x < 0 || kp_isinf(y) ? small : large, KP_F2(kp_copysign, x < 0 ? large : small, y));
}
// A small whole power is made of products, and so is exact where they are.
KP_INLINE KP_Z kp_cpow(KP_Z z, KP_Z w) {
  KP_PARTS(w);
  if (y != 0 || !(kp_abs(x) < 100) || x != (int)x) return z == 0 && x > 0 ? KP_XY(0, 0) : kp_cexp(KP_TIMES(w, kp_clog(z)));
  KP_Z power = 1;
  for (int n = (int)kp_abs(x); n; n /= 2, z = KP_TIMES(z, z))
    if (n % 2) power = power == 1 ? z : KP_TIMES(power, z);
  return x < 0 ? kp_quotient(1, power) : power;
}
// In these a zero stays one, even beside an infinity.
KP_INLINE f64 kp_zero_or_product(f64 x, f64 y) { return x == 0 && kp_isinf(y) ? (y < 0 ? -x : x) : KP_ROUNDED(x * y); }
KP_INLINE KP_Z kp_csinh(KP_Z z) {
  KP_PARTS(z);
  return KP_XY(KP_ROUNDED(KP_F(kp_cos, y) * KP_F(kp_sinh, x)), kp_zero_or_product(KP_F(kp_sin, y), KP_F(kp_cosh, x)));
}
KP_INLINE KP_Z kp_ccosh(KP_Z z) {
  KP_PARTS(z);
  return KP_XY(KP_ROUNDED(KP_F(kp_cos, y) * KP_F(kp_cosh, x)), kp_zero_or_product(KP_F(kp_sin, y), KP_F(kp_sinh, x)));
}
KP_INLINE KP_Z kp_ctanh(KP_Z z) {
  KP_PARTS(z), t = KP_F(kp_tan, y), s = KP_F(kp_sinh, x), b = 1 + t * t, d = 1 + b * s * s;
  return KP_XY(kp_abs(x) > 22 ? KP_F2(kp_copysign, 1, x) : b * KP_F(kp_sqrt, 1 + s * s) * s / d, t / d);
}
KP_INLINE KP_Z kp_casin(KP_Z z) {
  KP_PARTS(z);
  const KP_Z a = kp_csqrt(KP_XY(1 - x, -y)), b = kp_csqrt(KP_XY(1 + x, y));
  return KP_XY(KP_F2(kp_atan2, x, KP_RE(a) * KP_RE(b) - KP_IM(a) * KP_IM(b)), KP_F(kp_asinh, KP_RE(a) * KP_IM(b) - KP_IM(a) * KP_RE(b)));
}
KP_INLINE KP_Z kp_cacos(KP_Z z) {
  KP_PARTS(z);
  return KP_XY(2 * KP_F2(kp_atan2, KP_RE(kp_csqrt(KP_XY(1 - x, -y))), KP_RE(kp_csqrt(KP_XY(1 + x, y)))), -KP_IM(kp_casin(z)));
}
KP_INLINE KP_Z kp_cacosh(KP_Z z) {
  const KP_Z w = kp_cacos(z);
  return KP_XY(kp_abs(KP_IM(w)), KP_F2(kp_copysign, KP_RE(w), KP_IM(z)));
}
KP_INLINE KP_Z kp_catanh(KP_Z z) {
  KP_PARTS(z), a = kp_abs(x), b = kp_abs(y);
  if (kp_max(a, b) > 0x1p500) return KP_XY(KP_RE(kp_quotient(1, z)), KP_F2(kp_copysign, 1.5707963267948966, y));
  const f64 re = a == 1 && b < 0x1p-500 ? (0.6931471805599453 - KP_F(kp_log, b)) / 2 : KP_F(kp_log1p, 4 * a / ((1 - a) * (1 - a) + b * b)) / 4;
  return KP_XY(KP_F2(kp_copysign, re, x), KP_F2(kp_atan2, 2 * y, (1 - a) * (1 + a) - b * b) / 2);
}
KP_INLINE KP_Z kp_ccos(KP_Z z) { return kp_ccosh(KP_XY(-KP_IM(z), KP_RE(z))); }
KP_SWAPPED(kp_csin, kp_csinh)
KP_SWAPPED(kp_ctan, kp_ctanh)
KP_SWAPPED(kp_casinh, kp_casin)
KP_SWAPPED(kp_catan, kp_catanh)
// clang-format on
