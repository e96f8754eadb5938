// Types and constants, the same on every space. No system header is read, since each costs compile time.

// The generator defines KP_TYPES(X) as X(name, definition) for each type of core/base/types.h that C lacks.
#define KP_TYPEDEF(name, definition) typedef definition name;
KP_TYPES(KP_TYPEDEF)
typedef i8 int8_t;
typedef u8 uint8_t;
typedef i16 int16_t;
typedef u16 uint16_t;
typedef i32 int32_t;
typedef u32 uint32_t;
typedef i64 int64_t, ptrdiff_t, intptr_t;
typedef u64 uint64_t, size_t, uintptr_t;
#ifndef __cplusplus
#define bool _Bool
#define true 1
#define false 0
#define NULL ((void *)0)
#endif

// What a launch passes to a kernel.
#define KP_SLOT_MEMBER(name, definition) name kp_##name;
typedef union {
  KP_TYPES(KP_SLOT_MEMBER)
  bool kp_bool;
  void *kp_pointer;
} kp_slot;

#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-2147483647 - 1)
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807L
#define INT64_MIN (-9223372036854775807L - 1)
#define UINT64_MAX 18446744073709551615UL
#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
#define UINT32_C(value) value##U
#define CHAR_BIT 8
#define INT_MAX INT32_MAX
#define INT_MIN INT32_MIN
#define UINT_MAX UINT32_MAX
#define LONG_MAX INT64_MAX
#define LONG_MIN INT64_MIN
#define ULONG_MAX UINT64_MAX
#define LLONG_MAX INT64_MAX
#define LLONG_MIN INT64_MIN
#define ULLONG_MAX UINT64_MAX
#define SIZE_MAX UINT64_MAX

#define DBL_MAX 1.7976931348623157e308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_TRUE_MIN 4.9406564584124654e-324
#define DBL_EPSILON 2.220446049250313e-16
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define FLT_MAX 3.40282347e38f
#define FLT_MIN 1.17549435e-38f
#define FLT_TRUE_MIN 1.40129846e-45f
#define FLT_EPSILON 1.19209290e-7f
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 3 // these have no __builtin_bit_cast
#define KP_INFINITY (1.f / 0.f)
#define KP_NAN (0.f / 0.f)
#elif defined __cplusplus
#define KP_INFINITY __builtin_bit_cast(f32, 0x7f800000)
#define KP_NAN __builtin_bit_cast(f32, 0x7fc00000)
#else
#define KP_INFINITY __builtin_huge_valf()
#define KP_NAN __builtin_nanf("")
#endif
#define INFINITY KP_INFINITY
#define NAN KP_NAN
#define HUGE_VAL ((f64)KP_INFINITY)
#define HUGE_VALF KP_INFINITY

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
