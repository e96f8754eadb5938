// The built-ins that are the same text in C and in CUDA.

#define KP_EACH(count) for (int kp_each = 0; kp_each < (count); kp_each++)

// A view, as helpers take it. The last member lets `element` check the number of indices.
#define KP_VIEW(rank, T)                                                                                               \
  typedef struct {                                                                                                     \
    T *kp_data;                                                                                                        \
    i64 kp_extents[rank], kp_strides[rank];                                                                            \
    char kp_rank_##rank;                                                                                               \
  } view##rank##_##T;
#define kp_extent(view, d) ((i64)(view).kp_extents[d])
#define kp_stride(view, d) ((i64)(view).kp_strides[d])
#define kp_flat(view, e) (view).kp_data[e]
#define KP_AT1(v, a) (a) * (v).kp_strides[0]
#define KP_AT2(v, a, b) KP_AT1(v, a) + (b) * (v).kp_strides[1]
#define KP_AT3(v, a, b, c) KP_AT2(v, a, b) + (c) * (v).kp_strides[2]
#define KP_AT4(v, a, b, c, d) KP_AT3(v, a, b, c) + (d) * (v).kp_strides[3]
#define KP_AT5(v, a, b, c, d, e) KP_AT4(v, a, b, c, d) + (e) * (v).kp_strides[4]
#define KP_AT6(v, a, b, c, d, e, f) KP_AT5(v, a, b, c, d, e) + (f) * (v).kp_strides[5]
#define KP_AT7(v, a, b, c, d, e, f, g) KP_AT6(v, a, b, c, d, e, f) + (g) * (v).kp_strides[6]
#define KP_AT8(v, a, b, c, d, e, f, g, h) KP_AT7(v, a, b, c, d, e, f, g) + (h) * (v).kp_strides[7]
#define KP_NINTH(a, b, c, d, e, f, g, h, rank, ...) rank
#define KP_ELEMENT_OF(rank, v, ...) (v).kp_data[KP_AT##rank(v, __VA_ARGS__) * (i64)sizeof((v).kp_rank_##rank)]
#define KP_ELEMENT(...) KP_ELEMENT_OF(__VA_ARGS__) // which pastes KP_AT1 to KP_AT8
#define kp_element(view, ...) KP_ELEMENT(KP_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0), view, __VA_ARGS__)

// Each region of raw scratch has three slots: its level, its offset and the bytes from one thread's to the next.
#define KP_RAW(region, rank)                                                                                           \
  ((void *)((KP_SLOT(KP_RAW_SLOT + 3 * (region)).kp_i64 ? kp_scratch1 : kp_scratch0) +                                 \
            KP_SLOT(KP_RAW_SLOT + 3 * (region) + 1).kp_i64 + KP_SLOT(KP_RAW_SLOT + 3 * (region) + 2).kp_i64 * (rank)))
#define kp_team_scratch(level) KP_RAW(0 + !!(level), 0)
#define kp_thread_scratch(level) KP_RAW(2 + !!(level), team_rank)
#define kp_team_slot(slot) KP_RAW(4 + !!(slot), 0)
#define kp_thread_slot(slot) KP_RAW(6 + !!(slot), team_rank)

#define KP_END(end, step) ((i64)(end) + ((step) > 0 ? (end) > (i64)(end) : -((end) < (i64)(end))))

// The functions that take and give f64 or f32. The last two columns are for a CPU. There SLEEF's functions of 3.5 ulp
// serve unless they miss a result that scripts expect, such as log(M_E) or cbrt(27).
KP_MATH(kp_sqrt, sqrt, KP_UNARY, KP_EXACT)
KP_MATH(kp_fabs, fabs, KP_UNARY, KP_EXACT)
KP_MATH(kp_floor, floor, KP_UNARY, KP_EXACT)
KP_MATH(kp_ceil, ceil, KP_UNARY, KP_EXACT)
KP_MATH(kp_trunc, trunc, KP_UNARY, KP_EXACT)
KP_MATH(kp_rint, rint, KP_UNARY, KP_EXACT)
KP_MATH(kp_nearbyint, nearbyint, KP_UNARY, KP_EXACT)
KP_MATH(kp_round, round, KP_UNARY, KP_EXACT)
KP_MATH(kp_logb, logb, KP_UNARY, KP_EXACT)
KP_MATH(kp_copysign, copysign, KP_BINARY, KP_EXACT)
KP_MATH(kp_fmod, fmod, KP_BINARY, KP_EXACT)
KP_MATH(kp_remainder, remainder, KP_BINARY, KP_EXACT)
KP_MATH(kp_fdim, fdim, KP_BINARY, KP_EXACT)
KP_MATH(kp_nextafter, nextafter, KP_BINARY, KP_EXACT)
KP_MATH(kp_fma, fma, KP_TERNARY, KP_EXACT)
KP_MATH(kp_lgamma, lgamma, KP_UNARY, KP_SCALAR)
KP_MATH(kp_tgamma, tgamma, KP_UNARY, KP_SCALAR)
KP_MATH(kp_j0, j0, KP_UNARY, KP_SCALAR)
KP_MATH(kp_j1, j1, KP_UNARY, KP_SCALAR)
KP_MATH(kp_y0, y0, KP_UNARY, KP_SCALAR)
KP_MATH(kp_y1, y1, KP_UNARY, KP_SCALAR)
KP_MATH(kp_hypot, hypot, KP_BINARY, KP_ULP_05)
KP_MATH(kp_exp, exp, KP_UNARY, KP_ULP_1)
KP_MATH(kp_exp2, exp2, KP_UNARY, KP_ULP_1)
KP_MATH(kp_exp10, exp10, KP_UNARY, KP_ULP_1)
KP_MATH(kp_log, log, KP_UNARY, KP_ULP_1)
KP_MATH(kp_log2, log2, KP_UNARY, KP_ULP_1)
KP_MATH(kp_log10, log10, KP_UNARY, KP_ULP_1)
KP_MATH(kp_cbrt, cbrt, KP_UNARY, KP_ULP_1)
KP_MATH(kp_atanh, atanh, KP_UNARY, KP_ULP_1)
KP_MATH(kp_sin, sin, KP_UNARY, KP_ULP_35)
KP_MATH(kp_cos, cos, KP_UNARY, KP_ULP_35)
KP_MATH(kp_tan, tan, KP_UNARY, KP_ULP_35)
KP_MATH(kp_asin, asin, KP_UNARY, KP_ULP_35)
KP_MATH(kp_acos, acos, KP_UNARY, KP_ULP_35)
KP_MATH(kp_atan2, atan2, KP_BINARY, KP_ULP_35)
KP_MATH(kp_tanh, tanh, KP_UNARY, KP_ULP_35)
KP_MATH(kp_atan, atan, KP_UNARY, KP_GLIBC_OR(KP_ULP_35))
KP_MATH(kp_expm1, expm1, KP_UNARY, KP_GLIBC_OR(KP_ULP_1))
KP_MATH(kp_sinh, sinh, KP_UNARY, KP_GLIBC_OR(KP_HYPERBOLIC))
KP_MATH(kp_cosh, cosh, KP_UNARY, KP_GLIBC_OR(KP_HYPERBOLIC))
KP_MATH(kp_asinh, asinh, KP_UNARY, KP_GLIBC_OR(KP_AREA))
KP_MATH(kp_acosh, acosh, KP_UNARY, KP_GLIBC_OR(KP_AREA))
KP_MATH(kp_log1p, log1p, KP_UNARY, KP_GLIBC_OR(KP_LOG1P))
KP_MATH(kp_erf, erf, KP_UNARY, KP_GLIBC_OR(KP_ULP_1))
KP_MATH(kp_erfc, erfc, KP_UNARY, KP_GLIBC_OR(KP_ULP_15))
KP_POW(kp_pow)

#define kp_labs(x) kp_abs((i64)(x))
#define kp_llabs(x) kp_abs((i64)(x))
#define kp_fminf(x, y) kp_fmin((f32)(x), (f32)(y))
#define kp_fmaxf(x, y) kp_fmax((f32)(x), (f32)(y))
#define kp_rsqrtf(x) kp_rsqrt((f32)(x))
#define kp_frexpf(x, e) kp_frexp((f32)(x), e)
#define kp_ldexpf(x, e) kp_ldexp((f32)(x), e)
#define kp_scalbn kp_ldexp
#define kp_scalbnf kp_ldexpf
#define kp_lrint(x) ((i64)KP_LIBM(llrint)((f64)(x)))
#define kp_lround(x) ((i64)KP_LIBM(llround)((f64)(x)))
#define kp_llrint kp_lrint
#define kp_lrintf kp_lrint
#define kp_llround kp_lround
#define kp_lroundf kp_lround
#define kp_llrintf kp_lrint
#define kp_llroundf kp_lround
#define kp_ilogbf kp_ilogb
#define kp_modf(x, whole) KP_LIBM(modf)((f64)(x), whole)
#define kp_modff(x, whole) KP_LIBM(modff)(x, whole)
#define kp_remquo(x, y, quotient) KP_LIBM(remquo)((f64)(x), (f64)(y), quotient)
#define kp_ilogb(x) KP_LIBM(ilogb)((f64)(x))
#define kp_jn(n, x) KP_LIBM(jn)(n, KP_UNKNOWN((f64)(x)))
#define kp_yn(n, x) KP_LIBM(yn)(n, KP_UNKNOWN((f64)(x)))
KP_INLINE void kp_sincos(f64 x, f64 *sine, f64 *cosine) { *sine = kp_own_sin(x), *cosine = kp_own_cos(x); }
KP_INLINE void kp_sincosf(f32 x, f32 *sine, f32 *cosine) { *sine = kp_own_sinf(x), *cosine = kp_own_cosf(x); }

// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011). Its words are kept in
// two 64-bit values, since arrays would keep a loop from SIMD lanes.
typedef struct {
  u64 kp_low, kp_high;
} kp_random_bits;

KP_INLINE kp_random_bits kp_philox(u64 low, u64 high, u64 key) {
  u32 a = (u32)low, b = (u32)(low >> 32), c = (u32)high, d = (u32)(high >> 32), k0 = (u32)key, k1 = (u32)(key >> 32);
  KP_UNROLL_ALL for (int round = 0; round < 10; round++) {
    const u64 p = (u64)0xD2511F53U * a, q = (u64)0xCD9E8D57U * c;
    a = (u32)(q >> 32) ^ b ^ k0;
    b = (u32)q;
    c = (u32)(p >> 32) ^ d ^ k1;
    d = (u32)p;
    k0 += 0x9E3779B9U;
    k1 += 0xBB67AE85U;
  }
  const kp_random_bits bits = {(u64)b << 32 | a, (u64)d << 32 | c};
  return bits;
}

KP_INLINE void kp_philox4x32(u32 out[4], const u32 counter[4], const u32 key[2]) {
  const kp_random_bits bits =
      kp_philox((u64)counter[1] << 32 | counter[0], (u64)counter[3] << 32 | counter[2], (u64)key[1] << 32 | key[0]);
  for (int w = 0; w < 4; w++) out[w] = (u32)((w < 2 ? bits.kp_low : bits.kp_high) >> w % 2 * 32);
}

#ifndef KP_PHILOX_LOW
#define KP_PHILOX_LOW(counter, key) kp_philox(counter, 0, key).kp_low
#endif

// In two halves, which AVX2 can convert.
KP_INLINE f64 kp_fraction(u64 bits) { return (i32)(bits >> 38) * 0x1p-26 + (i32)(bits >> 11 & 0x7ffffff) * 0x1p-53; }
KP_INLINE f64 kp_random_uniform(u64 seed, u64 counter) { return kp_fraction(KP_PHILOX_LOW(counter, seed)); }

KP_INLINE f32 kp_random_uniform_f32(u64 seed, u64 counter) {
  return (i32)(KP_PHILOX_LOW(counter, seed) >> 40) * 0x1p-24f;
}

// The 1 keeps its bits apart from those of every uniform number.
KP_INLINE f64 kp_random_normal(u64 seed, u64 counter) {
  const kp_random_bits bits = kp_philox(counter, 1, seed);
  return KP_LIBM(sqrt)(-2 * kp_own_log(1 - kp_fraction(bits.kp_low))) *
         kp_own_cos(6.283185307179586 * kp_fraction(bits.kp_high));
}
