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

#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
#define UINT32_C(value) value##U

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
