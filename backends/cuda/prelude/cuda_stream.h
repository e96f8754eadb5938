// A work item's run of neighbouring elements, which moves between memory and registers as a pack of whole words.

template <class T, int Length> struct kp_run { T kp_at[Length]; };
template <int Bytes> struct alignas(Bytes) kp_words { unsigned kp_at[Bytes / 4]; };
template <> struct kp_words<2> { u16 kp_at; };
template <> struct kp_words<1> { u8 kp_at; };
template <class T, int Length> using kp_pack = kp_words<sizeof(T) * Length>;

template <int Length, class T> KP_INLINE bool kp_is_aligned(const T *at) {
  return (size_t)at % (sizeof(T) * Length) == 0;
}

template <class T> KP_INLINE int kp_place_in_sector(const T *at) { return (size_t)at % 32 / sizeof(T); }

template <int Length, class T> KP_INLINE auto kp_load_wide(const T *at) { return *(const kp_pack<T, Length> *)at; }
// NVRTC splits a plain store whose address the narrow branch has too. __stwb is the usual store, as one instruction.
template <int Length, class T> KP_INLINE void kp_store_wide(T *at, kp_pack<T, Length> pack) {
#ifndef KP_SIMULATED
  if constexpr (sizeof pack == 16) return __stwb((uint4 *)at, kp_bit_cast<uint4>(pack));
  if constexpr (sizeof pack == 8) return __stwb((uint2 *)at, kp_bit_cast<uint2>(pack));
#endif
  *(kp_pack<T, Length> *)at = pack;
}

// Here the run's elements lie `step` apart, and only those from at[first] up to at[end] are touched.
template <int Length, class T>
KP_INLINE auto kp_load_narrow(const T *at, int step, int first, int end, kp_run<T, Length> run = {}) {
  KP_UNROLL_ALL for (int e = 0; e < Length; e++) {
    if (e * step >= first && e * step < end) run.kp_at[e] = at[e * step];
  }
  return kp_bit_cast<kp_pack<T, Length>>(run);
}
template <int Length, class T>
KP_INLINE void kp_store_narrow(T *at, kp_pack<T, Length> pack, int step, int first, int end) {
  const auto run = kp_bit_cast<kp_run<T, Length>>(pack);
  KP_UNROLL_ALL for (int e = 0; e < Length; e++) {
    if (e * step >= first && e * step < end) at[e * step] = run.kp_at[e];
  }
}

// The pack that starts `bytes` into one and runs on into the next.
template <int Bytes> KP_INLINE kp_words<Bytes> kp_straddle(kp_words<Bytes> low, kp_words<Bytes> high, int bytes) {
  if constexpr (Bytes == 2) {
    return {(u16)(low.kp_at >> 8 | high.kp_at << 8)};
  } else {
    constexpr int count = Bytes / 4;
    unsigned words[2 * count];
    KP_UNROLL_ALL for (int w = 0; w < count; w++) words[w] = low.kp_at[w], words[count + w] = high.kp_at[w];
    KP_UNROLL_ALL for (int step = count / 2; step > 0; step--) {
      KP_UNROLL_ALL for (int w = 0; w < count + step; w++) words[w] = bytes & 4 * step ? words[w + step] : words[w];
    }
    KP_UNROLL_ALL for (int w = 0; w < count; w++) low.kp_at[w] = ((u64)words[w + 1] << 32 | words[w]) >> bytes % 4 * 8;
    return low;
  }
}

// For a whole warp, whose runs are neighbours but may not be aligned. Each lane but the last moves the aligned pack
// that starts `lead` elements into its run, and shares it with the next lane. The warp's two ends move by elements, as
// do complex numbers that are aligned only as their parts are.
template <int Length, class T> KP_INLINE int kp_find_lead(const T *at, int &first, int &end) {
  const int lane = threadIdx.x % 32, lead = -(size_t)at % (sizeof(T) * Length) / sizeof(T);
  first = lane == 31 ? lead : 0, end = lane == 31 ? Length : lane == 0 ? lead : 0;
  if (alignof(T) == sizeof(T) || kp_is_aligned<1>(at)) return lead;
  first = 0, end = Length;
  return 0;
}

template <int Length, class T> KP_INLINE auto kp_load_askew(const T *at) {
  if (kp_is_aligned<Length>(at)) return kp_load_wide<Length>(at);
  int first, end;
  const int lane = threadIdx.x % 32, lead = kp_find_lead<Length>(at, first, end);
  kp_pack<T, Length> own = {};
  if (lead && lane < 31) own = kp_load_wide<Length>(at + lead);
  own = kp_straddle(kp_shuffle(~0U, own, (lane + 31) % 32), own, (Length - lead) * sizeof(T));
  return kp_load_narrow<Length>(at, 1, first, end, kp_bit_cast<kp_run<T, Length>>(own));
}

template <int Length, class T> KP_INLINE void kp_store_askew(T *at, kp_pack<T, Length> pack) {
  if (kp_is_aligned<Length>(at)) return kp_store_wide<Length>(at, pack);
  int first, end;
  const int lane = threadIdx.x % 32, lead = kp_find_lead<Length>(at, first, end);
  const auto aligned = kp_straddle(pack, kp_shuffle(~0U, pack, (lane + 1) % 32), lead * sizeof(T));
  if (lead && lane < 31) kp_store_wide<Length>(at + lead, aligned);
  kp_store_narrow<Length>(at, pack, 1, first, end);
}
