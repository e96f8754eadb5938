// Mathematics on a CPU, for the table in common.h. A function gives the same bits for the same input in any SIMD lane
// or in none, and whether or not the compiler knows the input. It follows cpu.h.

// Each `how` of the table is a macro that defines the function `own`, of the type T, which C calls `name`. `plain` is
// the name for f64, and `operands` lists the parameters.
#define KP_MATH(own, name, operands, how)                                                                              \
  how(own##_f64, name, name, operands, f64) how(own##_f32, name##f, name, operands, f32)
#define KP_UNARY(each, with) each(with, x)
#define KP_BINARY(each, with) each(with, x), each(with, y)
#define KP_TERNARY(each, with) each(with, x), each(with, y), each(with, z)
#define KP_PARAMETER(T, x) T x
#define KP_OPERAND(unused, x) x
#define KP_SUBTRACT(zero, x) x - zero

// IEEE 754 leaves these only one result.
#define KP_EXACT(own, name, plain, operands, T)                                                                        \
  T name(operands(KP_PARAMETER, T));                                                                                   \
  KP_INLINE T own(operands(KP_PARAMETER, T)) { return __builtin_##name(operands(KP_OPERAND, )); }

// A compiler would work out a call of constants itself, with other rounding, and merge sin with cos. So each function
// subtracts from its operands a zero of its own, which only the assembler knows. The callee remains the
// compiler's built-in, since only then does a call under a condition still get SIMD lanes.
#define KP_ZERO(name, T)                                                                                               \
  __asm__(".local " #name "\n.comm " #name ", 8, 8");                                                                  \
  extern const T name __attribute__((__visibility__("hidden")));
#define KP_UNFOLDED(own, callee, operands, T)                                                                          \
  KP_ZERO(own##_zero, T)                                                                                               \
  KP_INLINE T own(operands(KP_PARAMETER, T)) { return callee(operands(KP_SUBTRACT, own##_zero)); }

KP_ZERO(kp_zero, f64)
#define KP_UNKNOWN(x) (x - kp_zero)

// The C library's, which is never given vectors.
#define KP_SCALAR(own, name, plain, operands, T)                                                                       \
  T name(operands(KP_PARAMETER, T));                                                                                   \
  KP_UNFOLDED(own, name, operands, T)

// clang-format off
// The symbol that a function is called by, and the attribute with which gcc calls it on vectors too. clang does that
// only for a few names of the C library.
#if defined __clang__ || !defined __x86_64__
#define KP_LABEL(name, plain, T) #plain KP_SUFFIX_##T
#define KP_SUFFIX_f64
#define KP_SUFFIX_f32 "f"
#define KP_HAS_LANES __attribute__((__const__, __nothrow__))
#else
#define KP_LABEL(name, plain, T) "kp_" #name
#define KP_HAS_LANES __attribute__((__const__, __nothrow__, __simd__("notinbranch")))
#endif

// SLEEF has two families that agree at every width: "finz", which needs FMA, and "cinz". The compiler calls the names
// of the x86-64 vector ABI, and the assembler makes them mean SLEEF's. Other processors call the C library, on scalars.
#ifdef __x86_64__
#if defined __AVX2__ && defined __FMA__
#define KP_FAMILY(with, ...) with(__VA_ARGS__, "finz", "purecfma", "avx2128", "avx2", "avx512f")
#elif defined __SSE4_1__
#define KP_FAMILY(with, ...) with(__VA_ARGS__, "cinz", "purec", "sse4", "avx", "avx512fnofma")
#else
#define KP_FAMILY(with, ...) with(__VA_ARGS__, "cinz", "purec", "sse2", "avx", "avx512fnofma")
#endif
#define KP_LANES_f64 "d", "2", "4", "8"
#define KP_LANES_f32 "f", "4", "8", "16"
#define KP_ALIASES(label, v, name, ulp, type, n128, n256, n512, family, scalar, isa128, isa256, isa512) __asm__( \
  ".set " label ", Sleef_" family "_" name type "1_" ulp scalar \
  "\n.set _ZGVbN" n128 v label ", Sleef_" family "_" name type n128 "_" ulp isa128 \
  "\n.set _ZGVcN" n256 v label ", Sleef_" family "_" name type n256 "_" ulp isa256 \
  "\n.set _ZGVdN" n256 v label ", Sleef_" family "_" name type n256 "_" ulp isa256 \
  "\n.set _ZGVeN" n512 v label ", Sleef_" family "_" name type n512 "_" ulp isa512);
#define KP_BIND(label, plain, v, T, ulp) KP_FAMILY(KP_ALIASES, label, v, plain, ulp, KP_LANES_##T)
#else
#define KP_BIND(...)
#endif
#define KP_THIRD(first, second, third, ...) third
#define KP_VECTORS(...) KP_THIRD(__VA_ARGS__, )
#define KP_SLEEF(own, name, plain, operands, T, ulp) \
  KP_SLEEF_AS(KP_LABEL(name, plain, T), own, name, plain, operands, T, ulp)
#define KP_SLEEF_AS(label, own, name, plain, operands, T, ulp) \
  KP_BIND(label, #plain, KP_VECTORS(operands(KP_OPERAND, ), "vv_", "v_"), T, ulp) \
  T name(operands(KP_PARAMETER, T)) __asm__(label) KP_HAS_LANES; \
  KP_UNFOLDED(own, name, operands, T)
#define KP_ULP_05(...) KP_SLEEF(__VA_ARGS__, "u05")
#define KP_ULP_1(...) KP_SLEEF(__VA_ARGS__, "u10")
#define KP_ULP_15(...) KP_SLEEF(__VA_ARGS__, "u15")
#define KP_ULP_35(...) KP_SLEEF(__VA_ARGS__, "u35")

// The square is a product whether or not the compiler knows the exponent, and so costs no call when it does.
#define KP_POW(own) KP_MATH(own, pow, KP_BINARY, KP_POWER)
#define KP_POWER(own, name, plain, operands, T) KP_ULP_1(own##_general, name, plain, operands, T) \
  KP_INLINE T own(T x, T y) { return y == 2 ? KP_ROUNDED(x * x) : KP_OTHER_POWER(own##_general, name, x, y); }
#ifdef KP_FAST_MATH // the compiler may then replace other powers too
#define KP_OTHER_POWER(general, name, x, y) name(x - general##_zero, y)
#else
#define KP_OTHER_POWER(general, name, x, y) general(x, y)
#endif

// These of SLEEF's overflow before their results do, so a large operand is first made smaller.
#define KP_BY_TYPE(T, for_f32, for_f64) (T)(sizeof(T) == sizeof(f32) ? for_f32 : for_f64)
#define KP_SIGNED_AS(T, size, x) (x < 0 ? -(T)(size) : (T)(size))
#define KP_HYPERBOLIC(own, name, plain, operands, T) KP_ULP_35(own##_small, name, plain, operands, T) \
  KP_INLINE T own(T x) { \
    const T shift = kp_abs(x) > KP_BY_TYPE(T, 87, 708) ? KP_SIGNED_AS(T, 2, x) : 0; \
    return own##_small(x - shift) * (shift != 0 ? (T)7.38905609893065022723 : 1); \
  }
#define KP_AREA(own, name, plain, operands, T) KP_ULP_1(own##_small, name, plain, operands, T) \
  KP_INLINE T own(T x) { \
    const bool is_large = kp_abs(x) > KP_BY_TYPE(T, 0x1p60, 0x1p500); \
    const T root = KP_OF_REAL(kp_abs(x) / 2, sqrt); \
    return own##_small(is_large ? KP_SIGNED_AS(T, root, x) : x) * (is_large ? 2 : 1); \
  }
#define KP_LOG1P(own, name, plain, operands, T) KP_ULP_1(own##_small, name, plain, operands, T) \
  KP_INLINE T own(T x) { \
    const bool is_large = x > (T)0x1p100; \
    return own##_small(x * (is_large ? (T)0x1p-32 : 1)) - (is_large ? (T)-22.1807097779182499 : 0); \
  }

// Some of SLEEF's functions take two to five times as long as glibc's SIMD ones. Those differ from one width to the
// next, so where they serve, scalars and vectors of every width are passed to the one for 256 bits.
#if KP_HAS_LIBMVEC && defined __AVX2__ && defined __FMA__
#define KP_THUNKS(label, callee, type, n128, n256, n512) __asm__( \
  ".pushsection .text\n.set _ZGVcN" n256 "v_" label ", _ZGVdN" n256 "v_" callee \
  "\n.set _ZGVdN" n256 "v_" label ", _ZGVdN" n256 "v_" callee \
  "\n" label ": vbroadcasts" KP_BROADCAST_##type " %xmm0, %ymm0" \
  "\n_ZGVbN" n128 "v_" label ": vinsertf128 $1, %xmm0, %ymm0, %ymm0" \
  "\npush %rax; call *_ZGVdN" n256 "v_" callee "@GOTPCREL(%rip); pop %rax; vzeroupper; ret" \
  "\n_ZGVeN" n512 "v_" label ": sub $72, %rsp; vextractf64x4 $1, %zmm0, (%rsp)" \
  "\ncall *_ZGVdN" n256 "v_" callee "@GOTPCREL(%rip); vmovups %ymm0, 32(%rsp); vmovups (%rsp), %ymm0" \
  "\ncall *_ZGVdN" n256 "v_" callee "@GOTPCREL(%rip); vmovups 32(%rsp), %ymm1" \
  "\nvinsertf64x4 $1, %ymm0, %zmm1, %zmm0; add $72, %rsp; ret\n.popsection");
#define KP_BROADCAST_f64 "d"
#define KP_BROADCAST_f32 "s"
#define KP_THUNKS_f64(name) KP_THUNKS("kp_" name, name, f64, "2", "4", "8")
#define KP_THUNKS_f32(name) KP_THUNKS("kp_" name, name, f32, "4", "8", "16")
#define KP_ONE_WIDTH(own, name, plain, operands, T) KP_THUNKS_##T(#name) \
  T name(T) __asm__("kp_" #name) KP_HAS_LANES; \
  KP_UNFOLDED(own, name, operands, T)
#define KP_GLIBC_OR(how) KP_ONE_WIDTH
#else
#define KP_GLIBC_OR(how) how
#endif

// For the preludes' own use. A script's header may have taken C's names, as symbols too.
#if defined KP_HAS_HEADER && defined __x86_64__
#define KP_OWN(own, plain, T, ulp) KP_SLEEF_AS(#own "_callee", own, own##_callee, plain, KP_UNARY, T, ulp)
#else
#define KP_OWN(own, plain, T, ulp) KP_SLEEF(own, own##_callee, plain, KP_UNARY, T, ulp)
#endif
KP_OWN(kp_own_log, log, f64, "u10")
KP_OWN(kp_own_cos, cos, f64, "u35")
KP_OWN(kp_own_sin, sin, f64, "u35")
KP_OWN(kp_own_cosf, cos, f32, "u35")
KP_OWN(kp_own_sinf, sin, f32, "u35")

#define KP_PICK(own, real) _Generic(real, f32: own##_f32, default: own##_f64)
#define KP_CALL1(own, x) KP_WITH1(x, KP_PICK(own, kp_x)(kp_x))
#define KP_CALL2(own, x, y) KP_WITH2(x, y, KP_PICK(own, KP_REAL(kp_x) + KP_REAL(kp_y))(kp_x, kp_y))
#define KP_CALL3(own, x, y, z) KP_WITH2(x, y, const kp_auto kp_z = (z); \
  KP_PICK(own, KP_REAL(kp_x) + KP_REAL(kp_y) + KP_REAL(kp_z))(kp_x, kp_y, kp_z))
// clang-format on
