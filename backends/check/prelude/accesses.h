// Reports every load and store of a kernel. The compiler's thread sanitizer makes the calls, and they are answered
// here, without its library. It follows bounds.h.

#define KP_EVENT(name, parameters, arguments)                                                                          \
  KP_UNSEEN static void kp_##name parameters { kp_the_checker->kp_##name arguments; }
KP_EVENTS(KP_EVENT)

extern const char __ehdr_start[] __attribute__((__visibility__("hidden")));
extern const char _end[] __attribute__((__visibility__("hidden")));
KP_EXPORT const char *const kp_module[] = {__ehdr_start, _end};

// clang-format off
#define KP_HOOK(name, bytes, use) \
  KP_UNSEEN void __tsan_##name(void *address) { kp_the_checker->kp_touch(address, bytes, use); }
#define KP_HOOKS(prefix, bytes) KP_HOOK(prefix##read##bytes, bytes, KP_READ) KP_HOOK(prefix##write##bytes, bytes, KP_WRITE)
KP_HOOKS(, 1) KP_HOOKS(, 2) KP_HOOKS(, 4) KP_HOOKS(, 8) KP_HOOKS(, 16)
KP_UNSEEN void __tsan_init(void) {}

#ifdef __clang__
KP_HOOKS(unaligned_, 2) KP_HOOKS(unaligned_, 4) KP_HOOKS(unaligned_, 8) KP_HOOKS(unaligned_, 16)
// It copies a struct by calling these, with or without the prefix.
#define KP_BLOCK_HOOKS(prefix) \
  KP_UNSEEN void *prefix##memcpy(void *to, const void *from, size_t n) { return kp_move(to, from, n), to; } \
  KP_UNSEEN void *prefix##memmove(void *to, const void *from, size_t n) { return kp_move(to, from, n), to; } \
  KP_UNSEEN void *prefix##memset(void *to, int byte, size_t n) { return kp_clear(to, byte, n), to; }
KP_BLOCK_HOOKS() KP_BLOCK_HOOKS(__tsan_)
#else
KP_UNSEEN void __tsan_read_range(void *address, long bytes) { kp_touch(address, bytes, KP_READ); }
KP_UNSEEN void __tsan_write_range(void *address, long bytes) { kp_touch(address, bytes, KP_WRITE); }
#endif

// One thread runs the launch, so atomics are plain operations.
#if KP_HAS_ATOMICS
#define KP_CHANGE(name, bits, next) \
  KP_UNSEEN u##bits __tsan_atomic##bits##_##name(volatile void *address, u##bits value, int order) { \
    const u##bits old = __tsan_atomic##bits##_load(address, order); \
    __tsan_atomic##bits##_store(address, next, order); \
    return old; \
  }
#define KP_COMPARE(name, bits) \
  KP_UNSEEN bool __tsan_atomic##bits##_##name(volatile void *address, void *expected, u##bits value, int a, int b) { \
    const u##bits wanted = *(u##bits *)expected; \
    return (*(u##bits *)expected = __tsan_atomic##bits##_compare_exchange_val(address, wanted, value, a, b)) == wanted; \
  }
#define KP_ATOMIC_HOOKS(bits) \
  KP_UNSEEN u##bits __tsan_atomic##bits##_load(const volatile void *address, int order) { \
    return kp_touch(address, bits / 8, KP_ATOMIC_READ), *(const volatile u##bits *)address; \
  } \
  KP_UNSEEN void __tsan_atomic##bits##_store(volatile void *address, u##bits value, int order) { \
    kp_touch(address, bits / 8, KP_ATOMIC_WRITE), *(volatile u##bits *)address = value; \
  } \
  KP_UNSEEN u##bits __tsan_atomic##bits##_compare_exchange_val(volatile void *address, u##bits wanted, u##bits value, \
                                                               int order, int otherwise) { \
    const u##bits old = __tsan_atomic##bits##_load(address, order); \
    __tsan_atomic##bits##_store(address, old == wanted ? value : old, order); \
    return old; \
  } \
  KP_UNSEEN u##bits __tsan_atomic##bits##_exchange(volatile void *address, u##bits value, int order) { \
    kp_touch(address, bits / 8, KP_ATOMIC_WRITE); \
    const u##bits old = *(volatile u##bits *)address; \
    return *(volatile u##bits *)address = value, old; \
  } \
  KP_COMPARE(compare_exchange_strong, bits) KP_COMPARE(compare_exchange_weak, bits) \
  KP_CHANGE(fetch_add, bits, old + value) KP_CHANGE(fetch_sub, bits, old - value) \
  KP_CHANGE(fetch_and, bits, old & value) KP_CHANGE(fetch_or, bits, old | value) KP_CHANGE(fetch_xor, bits, old ^ value)
KP_ATOMIC_HOOKS(32) KP_ATOMIC_HOOKS(64)
KP_UNSEEN void __tsan_atomic_thread_fence(int order) {}
#endif

// Loads that need no report.
#undef KP_UNNOTED
#ifdef __x86_64__
#define KP_UNNOTED __typeof__(((void)0, *kp_found)) kp_value; __asm__("mov %1, %0" : "=r"(kp_value) : "m"(*kp_found)); kp_value
#else
#define KP_PEEK(T, definition) KP_UNSEEN __attribute__((__pure__)) static T kp_peek_##T(const T *address) { return *address; }
KP_TYPES(KP_PEEK)
#define KP_PEEK_CASE(T, definition) , T: kp_peek_##T
#define KP_UNNOTED _Generic(*kp_found KP_TYPES(KP_PEEK_CASE))(kp_found)
#endif
#undef KP_NOTED
#define KP_NOTED kp_note(kp_found, &kp_this_site); kp_found
#undef kp_flat
#define kp_flat(view, e) (*({ KP_SITE(NULL); const kp_auto kp_found = (view).kp_data + (e); KP_NOTED; }))

#define KP_MARK(file, line, ...) ({ static const kp_site kp_this_site = {file, NULL, line}; __VA_ARGS__; })
#define KP_HERE_IN(file, line) if (KP_HAS_POINTERS) KP_MARK(file, line, kp_here(&kp_this_site))
#define KP_HERE(line) KP_HERE_IN(__FILE__, line)

// A subscript that has an affine form. One that is out of bounds, as after an overflow, is reported as that.
#define KP_RECORDED(location, extent, recorded, ...) ({ const kp_auto kp_real = +(__VA_ARGS__); \
  if ((i64)kp_real != recorded && (u64)kp_real < (u64)extent) \
    KP_MARK(__FILE__, __LINE__, kp_misrecorded(&kp_this_site, location, kp_real, recorded)); \
  kp_real; })
#define KP_UNRECORDED(location, ...) (KP_MARK(__FILE__, __LINE__, kp_unrecorded(&kp_this_site, location)), __VA_ARGS__)

// kp_term is about to go into an integer sum, unless a macro uses the name for another too.
#define KP_WHOLE(sum) \
  if (_Generic(sum, f32: 0, f64: 0, f32 *: 0, f64 *: 0, default: 1) && __builtin_fabs((f64)kp_term) < 0x1p52 && \
      (f64)kp_term != (f64)(i64)kp_term) KP_MARK(__FILE__, __LINE__, kp_bad_term(&kp_this_site, #sum, kp_term))

// The C library's own loads and stores are not seen.
#undef kp_memcpy
#undef kp_memset
#undef kp_printf
KP_INLINE void *kp_memcpy(void *to, const void *from, size_t bytes) { return kp_move(to, from, bytes), to; }
KP_INLINE void *kp_memset(void *to, int byte, size_t bytes) { return kp_clear(to, byte, bytes), to; }
#define kp_printf(...) KP_MARK(__FILE__, __LINE__, int kp_is_wanted; kp_printing(&kp_this_site, &kp_is_wanted); \
  kp_is_wanted ? __builtin_printf(__VA_ARGS__) : 0)
#define KP_RESULT(address) KP_WITH1(address, kp_touch(kp_x, sizeof *kp_x, KP_WRITE); kp_x)
#undef kp_frexp
#undef kp_modf
#undef kp_modff
#undef kp_remquo
#define kp_frexp(x, exponent) KP_OF_REAL(x, frexp, KP_RESULT(exponent))
#define kp_modf(x, whole) __builtin_modf(x, KP_RESULT(whole))
#define kp_modff(x, whole) __builtin_modff(x, KP_RESULT(whole))
#define kp_remquo(x, y, quotient) __builtin_remquo(x, y, KP_RESULT(quotient))

#undef kp_copy
#undef kp_commit
#undef kp_wait
#define kp_copy(to, from, level) KP_WITH2(&to, &from, *kp_x = *kp_y; \
  kp_touch(kp_x, sizeof *kp_x, KP_COPY_TO); kp_touch(kp_y, sizeof *kp_y, KP_COPY_FROM))
#define kp_commit() kp_close_phase()
#define kp_wait(later) kp_await(later)
// clang-format on

// Whether two results of one sum differ by more than rounding explains. With a NaN or an infinity they do not.
KP_INLINE bool kp_are_apart(f64 a, f64 b, f64 scale, bool is_single) {
  return __builtin_fabs(a - b) > (is_single ? 1e-3 * scale + 1e-5 : 1e-7 * scale + 1e-14);
}
