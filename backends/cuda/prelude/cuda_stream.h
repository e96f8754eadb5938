// A work item's run of neighbouring elements, which moves between memory and registers as a pack of whole words.

template <class T, int Length> struct kp_run { T kp_at[Length]; };
template <int Bytes> struct alignas(Bytes) kp_words { unsigned kp_at[Bytes / 4]; };
template <> struct kp_words<2> { u16 kp_at; };
template <> struct kp_words<1> { u8 kp_at; };
template <class T, int Length> using kp_pack = kp_words<sizeof(T) * Length>;

template <int Length, class T> KP_INLINE bool kp_is_aligned(const T *at) {
  return (size_t)at % (sizeof(T) * Length) == 0;
}

template <int Length, class T> KP_INLINE auto kp_load_wide(const T *at) { return *(const kp_pack<T, Length> *)at; }
// NVRTC splits a plain store whose address the narrow branch has too. __stwb is the usual store, as one instruction.
template <int Length, class T> KP_INLINE void kp_store_wide(T *at, kp_pack<T, Length> pack) {
#ifndef KP_SIMULATED
  if constexpr (sizeof pack == 16) return __stwb((uint4 *)at, kp_bit_cast<uint4>(pack));
  if constexpr (sizeof pack == 8) return __stwb((uint2 *)at, kp_bit_cast<uint2>(pack));
#endif
  *(kp_pack<T, Length> *)at = pack;
}

// These touch only the run's elements from `first` up to `end`, which lie `step` apart.
template <int Length, class T> KP_INLINE auto kp_load_narrow(const T *at, int step, int first, int end) {
  kp_run<T, Length> run = {};
  KP_UNROLL_ALL for (int e = 0; e < Length; e++) {
    if (e >= first && e < end) run.kp_at[e] = at[e * step];
  }
  return kp_bit_cast<kp_pack<T, Length>>(run);
}
template <int Length, class T>
KP_INLINE void kp_store_narrow(T *at, kp_pack<T, Length> pack, int step, int first, int end) {
  const auto run = kp_bit_cast<kp_run<T, Length>>(pack);
  KP_UNROLL_ALL for (int e = 0; e < Length; e++) {
    if (e >= first && e < end) at[e * step] = run.kp_at[e];
  }
}
