// What the host's C++ compiler needs to compile CUDA source for the simulator. The first part is their contract,
// which the simulator includes as C.

// A thread's stack is aligned to its size, and its last word points to the kp_sim_block.
enum { KP_SIM_STACK_BYTES = 1 << 20 };

typedef enum { KP_SIM_READ, KP_SIM_WRITE, KP_SIM_ATOMIC, KP_SIM_USES } kp_sim_use;
typedef enum { KP_SIM_INDEXED, KP_SIM_UP, KP_SIM_DOWN, KP_SIM_XOR, KP_SIM_MATCH } kp_sim_shuffle;
typedef __SIZE_TYPE__ kp_sim_size;

typedef struct {
  unsigned x, y, z;
} kp_sim_index;

// The block that is running. A `site` names one call in the source, and is compared by address.
typedef struct kp_sim_block kp_sim_block;
struct kp_sim_block {
  kp_sim_index thread, index, size, grid;
  unsigned char *shared;
  void (*access)(kp_sim_block *, const void *address, kp_sim_size bytes, kp_sim_size alignment, kp_sim_use);
  // Only a twin calls it: for each access, and with no bytes for each basic block.
  void (*log)(kp_sim_block *, const void *instruction, const void *frame, const void *address, kp_sim_size bytes,
              int is_atomic);
  int (*barrier)(kp_sim_block *, const char *site, int predicate);
  void (*warp_barrier)(kp_sim_block *, const char *site, unsigned mask);
  unsigned (*shuffle)(kp_sim_block *, const char *site, kp_sim_shuffle, unsigned mask, unsigned value, int operand,
                      int width);
  void (*copy)(kp_sim_block *, void *shared, const void *global, int bytes);
  void (*commit)(kp_sim_block *);
  void (*wait)(kp_sim_block *, int pending);
  void (*fail)(kp_sim_block *, const char *format, ...) __attribute__((format(printf, 2, 3)));
  void *(*move)(void *, const void *, kp_sim_size);
  void *(*set)(void *, int, kp_sim_size);
};

typedef struct {
  int rounding;
  const char *text;
} kp_sim_source;

// Exported for each kernel, as kp_sim_NAME.
typedef struct {
  void (*run)(const void *parameters);
  int parameter_bytes, max_threads;
  const char *module_start, *module_end; // its constants and variables lie between these
  const char *name;
  const kp_sim_source *source;
} kp_sim_kernel;

#ifdef __cplusplus

#define KP_SIMULATED 1
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __host__
#define __constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL 0

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
const int warpSize = 32;

#ifdef __clang__
#define KP_SIM_UNCHECKED __attribute__((no_sanitize("thread", "coverage"), disable_sanitizer_instrumentation))
#elif !defined KP_SIM_TWIN
#define KP_SIM_UNCHECKED __attribute__((no_sanitize("thread")))
#elif __has_attribute(no_sanitize_coverage)
#define KP_SIM_UNCHECKED __attribute__((no_sanitize("thread"), no_sanitize_coverage))
#else
#error "counting needs g++ 12"
#endif
#define KP_SIM_STACK ((size_t)__builtin_frame_address(0))
#define KP_SIM_BLOCK (((kp_sim_block **)((KP_SIM_STACK | (KP_SIM_STACK_BYTES - 1)) + 1))[-1])
#define KP_SIM_CALL(function, ...) KP_SIM_BLOCK->function(KP_SIM_BLOCK, ##__VA_ARGS__)

// Initialisers run when the module is loaded, on the host's stack, where there is no block.
static bool kp_sim_started;

extern "C" const char __ehdr_start[] __attribute__((visibility("hidden")));
extern "C" const char _end[] __attribute__((visibility("hidden")));
#define KP_SIM_FIRST(first, ...) first
#define KP_SIM_KERNEL(name, ...)                                                                                       \
  namespace kp_user {                                                                                                  \
  KP_SIM_UNCHECKED static void kp_sim_run_##name(const void *kp_parameters) {                                          \
    kp_sim_started = true;                                                                                             \
    name(*(const kp_params *)kp_parameters);                                                                           \
  }                                                                                                                    \
  extern "C" __attribute__((visibility("default"))) const kp_sim_kernel kp_sim_##name = {                              \
      kp_sim_run_##name, sizeof(kp_params), KP_SIM_FIRST(__VA_ARGS__, 0), __ehdr_start, _end, #name,                   \
      &kp_sim_own_source};                                                                                             \
  }

// Where a thread is.

#define KP_SIM_GETTER(field)                                                                                           \
  KP_SIM_UNCHECKED __attribute__((const)) inline auto kp_sim_get_##field() { return KP_SIM_BLOCK->field; }
KP_SIM_GETTER(thread)
KP_SIM_GETTER(index)
KP_SIM_GETTER(size)
KP_SIM_GETTER(grid)
KP_SIM_GETTER(shared)
#define threadIdx kp_sim_get_thread()
#define blockIdx kp_sim_get_index()
#define blockDim kp_sim_get_size()
#define gridDim kp_sim_get_grid()
#define kp_shared kp_sim_get_shared()

// The calls that -fsanitize=thread puts before each load and store, and -fsanitize=integer-divide-by-zero.

KP_SIM_UNCHECKED __attribute__((noinline)) static bool kp_sim_check(const void *address, size_t bytes, size_t alignment,
                                                                    kp_sim_use use) {
  bool own_stack = (((size_t)address ^ KP_SIM_STACK) | (((size_t)address + bytes) ^ KP_SIM_STACK)) < KP_SIM_STACK_BYTES;
  if (!own_stack && kp_sim_started) KP_SIM_CALL(access, address, bytes, alignment, use);
  return !own_stack && kp_sim_started && bytes;
}

#define KP_SIM_HOOK extern "C" KP_SIM_UNCHECKED

// These are for functions that a kernel calls directly, since they log their caller.
#ifdef KP_SIM_TWIN
#define KP_SIM_LOG(...) KP_SIM_CALL(log, __builtin_return_address(0), __builtin_dwarf_cfa(), __VA_ARGS__)
KP_SIM_HOOK void __sanitizer_cov_trace_pc() {
  if (kp_sim_started) KP_SIM_LOG(NULL, 0, false);
}
#else
#define KP_SIM_LOG(...) (void)0
#endif
#define KP_SIM_USE(address, bytes, alignment, use, is_atomic)                                                          \
  (kp_sim_check(address, bytes, alignment, use) ? KP_SIM_LOG(address, bytes, is_atomic) : (void)0)
#define kp_sim_access(...) KP_SIM_USE(__VA_ARGS__, false)

#define KP_SIM_ACCESS(name, bytes, alignment, use)                                                                     \
  KP_SIM_HOOK void __tsan_##name##bytes(void *address) { kp_sim_access(address, bytes, alignment, use); }
#define KP_SIM_ACCESSES(prefix, bytes, alignment)                                                                      \
  KP_SIM_ACCESS(prefix##read, bytes, alignment, KP_SIM_READ)                                                           \
  KP_SIM_ACCESS(prefix##write, bytes, alignment, KP_SIM_WRITE)                                                         \
  KP_SIM_ACCESS(prefix##volatile_read, bytes, alignment, KP_SIM_ATOMIC)                                                \
  KP_SIM_HOOK void __tsan_##prefix##volatile_write##bytes(void *)                                                      \
      __attribute__((alias("__tsan_" #prefix "volatile_read" #bytes)));
KP_SIM_ACCESSES(, 1, 1)
KP_SIM_ACCESSES(, 2, 2)
KP_SIM_ACCESSES(, 4, 4)
KP_SIM_ACCESSES(, 8, 8)
KP_SIM_ACCESSES(, 16, 8)

KP_SIM_HOOK void *memcpy(void *to, const void *from, size_t bytes) noexcept {
  kp_sim_access(from, bytes, 1, KP_SIM_READ);
  kp_sim_access(to, bytes, 1, KP_SIM_WRITE);
  return KP_SIM_BLOCK->move(to, from, bytes);
}

KP_SIM_HOOK void *memset(void *to, int value, size_t bytes) noexcept {
  kp_sim_access(to, bytes, 1, KP_SIM_WRITE);
  return KP_SIM_BLOCK->set(to, value, bytes);
}

#ifdef __clang__
KP_SIM_ACCESSES(unaligned_, 2, 1)
KP_SIM_ACCESSES(unaligned_, 4, 1)
KP_SIM_ACCESSES(unaligned_, 8, 1)
KP_SIM_ACCESSES(unaligned_, 16, 1)
KP_SIM_HOOK void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("memcpy")));
KP_SIM_HOOK void *__tsan_memmove(void *, const void *, size_t) __attribute__((alias("memcpy")));
KP_SIM_HOOK void *__tsan_memset(void *, int, size_t) __attribute__((alias("memset")));
#else
KP_SIM_HOOK void __tsan_read_range(void *address, ptrdiff_t bytes) { kp_sim_access(address, bytes, 1, KP_SIM_READ); }
KP_SIM_HOOK void __tsan_write_range(void *address, ptrdiff_t bytes) { kp_sim_access(address, bytes, 1, KP_SIM_WRITE); }
#endif

// The compiler refuses a frame of over 448 KiB, so the one that crosses the middle of the stack still fits.
KP_SIM_HOOK void __tsan_func_entry(void *) {
  if (KP_SIM_STACK % KP_SIM_STACK_BYTES < KP_SIM_STACK_BYTES / 2 && kp_sim_started)
    KP_SIM_CALL(fail, "needs more than 512 KiB of stack");
}
KP_SIM_HOOK void __tsan_func_exit(void *) {}
KP_SIM_HOOK void __tsan_init() {}
KP_SIM_HOOK void __ubsan_handle_divrem_overflow(void *, void *, void *) {
  if (kp_sim_started) KP_SIM_CALL(fail, "divides an integer by zero");
}

// Barriers, shuffles and asynchronous copies.

#define KP_SIM_QUOTE(text) #text
#define KP_SIM_TEXT(text) KP_SIM_QUOTE(text)
#define KP_SIM_SITE(name) name " (" __FILE__ ":" KP_SIM_TEXT(__LINE__) ")\0" KP_SIM_TEXT(__COUNTER__)

KP_SIM_UNCHECKED inline int kp_sim_barrier(const char *site, int any) { return KP_SIM_CALL(barrier, site, any); }
KP_SIM_UNCHECKED inline void kp_sim_warp_barrier(const char *site, unsigned mask = ~0U) {
  KP_SIM_CALL(warp_barrier, site, mask);
}
template <class T>
KP_SIM_UNCHECKED T kp_sim_exchange(const char *site, kp_sim_shuffle kind, unsigned mask, T value, int operand,
                                   int width = 32) {
  union {
    T whole;
    unsigned parts[(sizeof(T) + 3) / 4];
  } bits = {value};
  for (unsigned &part : bits.parts) part = KP_SIM_CALL(shuffle, site, kind, mask, part, operand, width);
  return bits.whole;
}
#define __syncthreads() kp_sim_barrier(KP_SIM_SITE("__syncthreads"), 0)
#define __syncthreads_or(...) kp_sim_barrier(KP_SIM_SITE("__syncthreads_or"), __VA_ARGS__)
#define __syncwarp(...) kp_sim_warp_barrier(KP_SIM_SITE("__syncwarp"), ##__VA_ARGS__)
#define __shfl_sync(...) kp_sim_exchange(KP_SIM_SITE("__shfl_sync"), KP_SIM_INDEXED, __VA_ARGS__)
#define __shfl_up_sync(...) kp_sim_exchange(KP_SIM_SITE("__shfl_up_sync"), KP_SIM_UP, __VA_ARGS__)
#define __shfl_down_sync(...) kp_sim_exchange(KP_SIM_SITE("__shfl_down_sync"), KP_SIM_DOWN, __VA_ARGS__)
#define __shfl_xor_sync(...) kp_sim_exchange(KP_SIM_SITE("__shfl_xor_sync"), KP_SIM_XOR, __VA_ARGS__)
#define __match_any_sync(mask, value)                                                                                  \
  kp_sim_exchange<unsigned>(KP_SIM_SITE("__match_any_sync"), KP_SIM_MATCH, mask, value, 0)
KP_SIM_UNCHECKED inline bool kp_sim_any(const char *site, unsigned mask, bool holds) {
  return kp_sim_exchange<unsigned>(site, KP_SIM_MATCH, mask, holds, 0) != mask || holds;
}
#define __any_sync(...) kp_sim_any(KP_SIM_SITE("__any_sync"), __VA_ARGS__)

template <int Bytes> KP_SIM_UNCHECKED void kp_async_copy(void *shared, const void *global) {
  static_assert(Bytes == 4 || Bytes == 8 || Bytes == 16, "cp.async copies 4, 8 or 16 bytes");
  KP_SIM_CALL(copy, shared, global, Bytes);
  KP_SIM_LOG(global, Bytes, false);
  KP_SIM_LOG(shared, Bytes, false);
}
KP_SIM_UNCHECKED inline void kp_async_commit() { KP_SIM_CALL(commit); }
template <int Pending> KP_SIM_UNCHECKED void kp_async_wait() { KP_SIM_CALL(wait, Pending); }

// Atomics. Only one thread runs at a time.

#define KP_SIM_ATOMIC(T, name, result, ...)                                                                            \
  KP_SIM_UNCHECKED inline T name(T *address, ##__VA_ARGS__, T value) {                                                 \
    KP_SIM_USE(address, sizeof(T), sizeof(T), KP_SIM_ATOMIC, true);                                                    \
    T old = *address;                                                                                                  \
    *address = result;                                                                                                 \
    return old;                                                                                                        \
  }
#define KP_SIM_ORDERED_ATOMICS(T)                                                                                      \
  KP_SIM_ATOMIC(T, atomicMin, value < old ? value : old)                                                               \
  KP_SIM_ATOMIC(T, atomicMax, value > old ? value : old)
#define KP_SIM_INTEGER_ATOMICS(T)                                                                                      \
  KP_SIM_ORDERED_ATOMICS(T)                                                                                            \
  KP_SIM_ATOMIC(T, atomicAdd, (T)((unsigned long long)old + value))                                                    \
  KP_SIM_ATOMIC(T, atomicAnd, (old & value))                                                                           \
  KP_SIM_ATOMIC(T, atomicOr, old | value)                                                                              \
  KP_SIM_ATOMIC(T, atomicExch, value)                                                                                  \
  KP_SIM_ATOMIC(T, atomicCAS, old == expected ? value : old, T expected)
KP_SIM_INTEGER_ATOMICS(int)
KP_SIM_INTEGER_ATOMICS(unsigned)
KP_SIM_INTEGER_ATOMICS(unsigned long long)
KP_SIM_ORDERED_ATOMICS(long long)
KP_SIM_ATOMIC(float, atomicAdd, old + value)
KP_SIM_ATOMIC(double, atomicAdd, old + value)
inline void __threadfence() {}
// Every block that has started has finished, so a thread that waits for another block would wait for ever.
KP_SIM_UNCHECKED inline void __nanosleep(unsigned) { KP_SIM_CALL(fail, "waits for a block that has not started"); }

KP_SIM_UNCHECKED inline void cudaGraphSetConditional(unsigned long long handle, unsigned value) {
  *(unsigned *)handle = value;
}

// Mathematics: as with NVRTC, each function takes doubles or floats, and an integer or a mixture is ambiguous.

#define KP_SIM_MATH(name, result, parameters)                                                                          \
  extern "C" result(double) name parameters(double) noexcept;                                                          \
  extern "C" result(float) name##f parameters(float) noexcept;                                                         \
  result(float) name parameters(float) noexcept __asm__(#name "f");
#define KP_SIM_SAME(T) T
#define KP_SIM_INT(T) int
#define KP_SIM_LONG(T) long
#define KP_SIM_LONG_LONG(T) long long
#define KP_SIM_ONE(T) (T)
#define KP_SIM_TWO(T) (T, T)
#define KP_SIM_THREE(T) (T, T, T)
#define KP_SIM_AND_INT(T) (T, int)
#define KP_SIM_AND_LONG(T) (T, long)
#define KP_SIM_AND_EXPONENT(T) (T, int *)
#define KP_SIM_AND_PART(T) (T, T *)
#define KP_SIM_AND_QUOTIENT(T) (T, T, int *)
#define KP_SIM_1(name) KP_SIM_MATH(name, KP_SIM_SAME, KP_SIM_ONE)
#define KP_SIM_2(name) KP_SIM_MATH(name, KP_SIM_SAME, KP_SIM_TWO)
// clang-format off
KP_SIM_1(acos) KP_SIM_1(acosh) KP_SIM_1(asin) KP_SIM_1(asinh) KP_SIM_1(atan) KP_SIM_1(atanh) KP_SIM_1(cbrt)
KP_SIM_1(ceil) KP_SIM_1(cos) KP_SIM_1(cosh) KP_SIM_1(erf) KP_SIM_1(erfc) KP_SIM_1(exp) KP_SIM_1(exp10) KP_SIM_1(exp2)
KP_SIM_1(expm1) KP_SIM_1(fabs) KP_SIM_1(floor) KP_SIM_1(j0) KP_SIM_1(j1) KP_SIM_1(lgamma) KP_SIM_1(log) KP_SIM_1(log10)
KP_SIM_1(log1p) KP_SIM_1(log2) KP_SIM_1(logb) KP_SIM_1(nearbyint) KP_SIM_1(rint) KP_SIM_1(round) KP_SIM_1(sin)
KP_SIM_1(sinh) KP_SIM_1(sqrt) KP_SIM_1(tan) KP_SIM_1(tanh) KP_SIM_1(tgamma) KP_SIM_1(trunc) KP_SIM_1(y0) KP_SIM_1(y1)
KP_SIM_2(atan2) KP_SIM_2(copysign) KP_SIM_2(fdim) KP_SIM_2(fmax) KP_SIM_2(fmin) KP_SIM_2(fmod) KP_SIM_2(hypot)
KP_SIM_2(nextafter) KP_SIM_2(remainder)
#ifdef KP_SIM_FAST_MATH // NVRTC's powf is then __powf, which knows nothing of signs or of special cases
extern "C" double pow(double, double) noexcept;
inline float powf(float x, float y) { return exp2f(y * log2f(x)); }
inline float pow(float x, float y) { return powf(x, y); }
#else
KP_SIM_2(pow)
#endif
KP_SIM_MATH(fma, KP_SIM_SAME, KP_SIM_THREE)
KP_SIM_MATH(frexp, KP_SIM_SAME, KP_SIM_AND_EXPONENT)
KP_SIM_MATH(ilogb, KP_SIM_INT, KP_SIM_ONE)
KP_SIM_MATH(ldexp, KP_SIM_SAME, KP_SIM_AND_INT)
KP_SIM_MATH(llrint, KP_SIM_LONG_LONG, KP_SIM_ONE)
KP_SIM_MATH(llround, KP_SIM_LONG_LONG, KP_SIM_ONE)
KP_SIM_MATH(lrint, KP_SIM_LONG, KP_SIM_ONE)
KP_SIM_MATH(lround, KP_SIM_LONG, KP_SIM_ONE)
KP_SIM_MATH(modf, KP_SIM_SAME, KP_SIM_AND_PART)
KP_SIM_MATH(remquo, KP_SIM_SAME, KP_SIM_AND_QUOTIENT)
KP_SIM_MATH(scalbln, KP_SIM_SAME, KP_SIM_AND_LONG)
KP_SIM_MATH(scalbn, KP_SIM_SAME, KP_SIM_AND_INT)

extern "C" {
int printf(const char *, ...);
int abs(int) noexcept;
long labs(long) noexcept;
long long llabs(long long) noexcept;
double nan(const char *) noexcept;
float nanf(const char *) noexcept;
double jn(int, double) noexcept;
float jnf(int, float) noexcept;
double yn(int, double) noexcept;
float ynf(int, float) noexcept;
void sincos(double, double *, double *) noexcept;
void sincosf(float, float *, float *) noexcept;
}
// clang-format on

#define KP_SIM_FLOATING(T)                                                                                             \
  inline bool isnan(T x) { return __builtin_isnan(x); }                                                                \
  inline bool isinf(T x) { return __builtin_isinf(x); }                                                                \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }                                                          \
  inline bool signbit(T x) { return __builtin_signbit(x); }                                                            \
  inline T abs(T x) { return fabs(x); }                                                                                \
  inline T pow(T x, int y) { return pow(x, (T)y); }                                                                    \
  inline T rsqrt(T x) { return 1 / sqrt(x); }
KP_SIM_FLOATING(float)
KP_SIM_FLOATING(double)
inline float rsqrtf(float x) { return rsqrt(x); }
inline long abs(long x) { return labs(x); }
inline long long abs(long long x) { return llabs(x); }

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }

#endif
