// How a block reaches its scratch: where the elements of a skewed array lie, and asynchronous copies.

// Scratch whose 128-byte lines are rotated, by Step more elements for every Period before them. A last part of a line
// stays as it is. A Period of 0 is a power of two that is known only at launch, and so is the step.
template <class T, int Period, int Step> struct kp_skewed {
  T *kp_start;
  i64 kp_first;
  u32 kp_whole, kp_shift, kp_step; // the first is 1 + the elements of whole lines, or 0 if there are no others
  // An index comes in three terms: whole periods, whole groups of 16 bytes, and the rest. Kept apart, they leave the
  // compiler constants, and neighbours that it can see.
  KP_INLINE T &operator()(i64 periods, i64 groups, i64 rest) const {
    constexpr u32 last = 128 / sizeof(T) - 1, run = !Period ? 1 : Step * sizeof(T) < 16 ? Step : 16 / sizeof(T);
    struct alignas(run * sizeof(T)) unparted {
      T kp_elements[run];
    };
    const u32 e = kp_first + rest, first = groups + (e & -run);
    if (kp_whole && (u32)periods + first + 1 >= kp_whole) return kp_start[periods + (int)(groups + e)];
    u32 turn = (first >> kp_shift) * kp_step;
    if constexpr (Period) turn = ((u32)periods / Period + first / Period) * Step;
    const int place = (first & ~last) | ((first + turn) & last);
    return ((unparted *)(kp_start + periods))[place / (int)run].kp_elements[e % run];
  }
  KP_INLINE T &operator[](i64 index) const { return (*this)(0, 0, index); }
  KP_INLINE kp_skewed operator+(i64 count) const { return {kp_start, kp_first + count, kp_whole, kp_shift, kp_step}; }
};
template <int Period, int Step, class T> KP_INLINE auto kp_skew(T *start, i64 count, i64 row) {
  const u32 line = 128 / sizeof(T), whole = count % line ? count - count % line + 1 : 0;
  if constexpr (Period) return kp_skewed<T, Period, Step>{start, 0, whole, 0, Step};
  const u32 length = row, step = !length || length & (length - 1) ? 0 : kp_max(line / length, (u32)Step);
  return kp_skewed<T, Period, Step>{start, 0, whole, (u32)__popc((length - 1) | (line - 1)) % 32, step};
}
template <class Data, int Rank> struct kp_skewed_view {
  Data kp_data;
  i64 kp_extents[Rank], kp_strides[Rank];
};

// The compiler merges a thread's reads of one aligned group into a load of 16 bytes, so that is what is counted.
#ifdef KP_SIMULATED
template <class T> KP_SIM_UNCHECKED T kp_read_wide(const T &element) {
  kp_sim_check(&element, sizeof(T), sizeof(T), KP_SIM_READ);
  KP_SIM_LOG((const void *)((size_t)&element & -16), 16, false);
  return element;
}
#else
template <class T> KP_INLINE T kp_read_wide(const T &element) { return element; }
#endif

// Whether elements that share 16 aligned bytes stay together.
template <class T> constexpr bool kp_keeps_groups = true;
template <class T, int Period, int Step>
constexpr bool kp_keeps_groups<kp_skewed<T, Period, Step>> = Period > 0 && Step * sizeof(T) % 16 == 0;

// Asynchronous copies. cp.async needs sm_80, shared memory and 4 aligned bytes or more; other copies are plain.

#if __CUDA_ARCH__ < 800
template <int Bytes> KP_INLINE void kp_async_copy(void *, const void *) {}
KP_INLINE void kp_async_commit() {}
template <int Pending> KP_INLINE void kp_async_wait() {}
#elif !defined KP_SIMULATED
template <int Bytes> KP_INLINE void kp_async_copy(void *to, const void *from) {
  const unsigned shared = (unsigned)__cvta_generic_to_shared(to);
  const size_t global = __cvta_generic_to_global(from);
  if constexpr (Bytes == 16) // only this size may go round the L1 cache
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global) : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(global), "n"(Bytes) : "memory");
}
KP_INLINE void kp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int Pending> KP_INLINE void kp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}
#endif

// One work item's share of a copy. What is aligned goes 16 bytes at a time, and the rest by elements.
template <int Level, class To, class T> KP_INLINE void kp_start_copy(To to, const T *from, i64 count, int item) {
  constexpr bool is_async = __CUDA_ARCH__ >= 800 && Level == 0;
  constexpr int wide = 16 / sizeof(T);
  const int bulk =
      is_async && kp_keeps_groups<To> && ((size_t)&to[0] | (size_t)from) % 16 == 0 ? (int)count & -wide : 0;
  for (int e = item * wide; e < bulk; e += KP_THREADS * wide) kp_async_copy<16>(&to[e], from + e);
  for (int e = bulk + item; e < (int)count; e += KP_THREADS) {
    if constexpr (is_async && sizeof(T) >= 4)
      kp_async_copy<sizeof(T)>(&to[e], from + e);
    else
      to[e] = from[e];
  }
}
// The plan lowers a copy to a loop of kp_e over kp_count elements, of which a work item runs only its first iteration.
// `to` is a call of kp_flat, whose array may be skewed and so have no plain pointer.
#define kp_copy(to, from, level)                                                                                       \
  kp_start_copy<level>(KP_START_##to, &(from)-kp_e, kp_count, (int)kp_e) // KP_START_kp_flat
#define KP_START_kp_flat(view, e) (view).kp_data + ((e)-kp_e)
#define kp_commit kp_async_commit

// The instruction takes a literal. Waiting for more phases than asked is safe.
template <int Max = 7> KP_INLINE void kp_wait(i64 later) {
  if constexpr (Max > 0)
    if (later < Max) return kp_wait<Max - 1>(later);
  kp_async_wait<Max>();
}
