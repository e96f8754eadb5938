// An atomic on memory that the thread has to itself is a plain operation. For each launch the runtime says which that
// is, in the bits of core/plan/scatter.h. A group of 0 is always the thread's own.
KP_EXPORT unsigned kp_owned;

// clang-format off
#define KP_UNLESS_OWNED(atomic, next, group, address, value) ({ \
  const kp_auto kp_place = (address); \
  typedef __typeof__(*kp_place + 0) __attribute__((__may_alias__)) kp_element_type; \
  const __typeof__(*kp_place + 0) kp_new = (value); \
  __typeof__(*kp_place + 0) kp_was; \
  if (__builtin_expect(!(group) || kp_owned & (group), 1)) \
    kp_was = *(kp_element_type *)kp_place, *(kp_element_type *)kp_place = (next); \
  else \
    kp_was = atomic(kp_place, kp_new); \
  kp_was; })
#define KP_WRAPPING(x) _Generic(x, int: (unsigned)x, long: (unsigned long)x, long long: (unsigned long long)x, default: x)
#define kp_owned_atomic_add(...) KP_UNLESS_OWNED(kp_atomic_add, KP_WRAPPING(kp_was) + kp_new, __VA_ARGS__)
#define kp_owned_atomic_min(...) KP_UNLESS_OWNED(kp_atomic_min, kp_was <= kp_new || kp_was != kp_was ? kp_was : kp_new, __VA_ARGS__)
#define kp_owned_atomic_max(...) KP_UNLESS_OWNED(kp_atomic_max, kp_was >= kp_new || kp_was != kp_was ? kp_was : kp_new, __VA_ARGS__)
#define kp_owned_atomic_and(...) KP_UNLESS_OWNED(kp_atomic_and, kp_was & kp_new, __VA_ARGS__)
#define kp_owned_atomic_or(...) KP_UNLESS_OWNED(kp_atomic_or, kp_was | kp_new, __VA_ARGS__)
// clang-format on
