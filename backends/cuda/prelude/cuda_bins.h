// Sums that a block keeps in shared memory.

// Shared memory adds 64 bits atomically only in a loop, so whoever overflows a lower half adds the carry. The upper
// halves lie after all the lower, which thus use every bank.
template <class Bin> KP_INLINE void kp_add_to_bin(Bin *bins, int count, int bin, Bin term) {
  const u32 low = (u32)term, before = atomicAdd((u32 *)bins + bin, low);
  if constexpr (sizeof(Bin) == 8)
    if (const u32 high = (u32)(term >> 32) + (before > ~low)) atomicAdd((u32 *)bins + count + bin, high);
}

template <class Bin> KP_INLINE Bin kp_read_bin(const Bin *bins, int count, int bin) {
  if constexpr (sizeof(Bin) == 8 && !kp_is_real<Bin>)
    return ((const u32 *)bins)[bin] | (Bin)((const u32 *)bins)[count + bin] << 32;
  else
    return bins[bin];
}

// Leaves with the first of the lanes that have one key the sum of their terms, and returns whether this lane is one.
// Each lane adds the next one's sum and takes over its successor, so the order follows from the keys alone.
KP_INLINE bool kp_sum_by_key(int key, f64 &term) {
  const int lane = threadIdx.x % 32;
  const unsigned peers = __match_any_sync(~0U, key), later = key < 0 ? 0 : peers & ~kp_mask_of(lane + 1);
  for (int next = later ? __builtin_ctz(later) : -1; __any_sync(~0U, next >= 0);) {
    const f64 its_term = kp_shuffle(~0U, term, next < 0 ? lane : next);
    const int its_next = kp_shuffle(~0U, next, next < 0 ? lane : next);
    if (next >= 0) term += its_term;
    next = its_next;
  }
  return key >= 0 && __builtin_ctz(peers) == lane;
}

// For a whole block, in which a work item with nothing to add gives the bin -1. Warps that share a copy take turns.
template <int Length, int Copies> KP_INLINE void kp_add_in_order(f64 *copies, int bin, f64 term) {
  constexpr int turns = KP_THREADS / 32 / Copies;
  const int warp = threadIdx.x / 32;
  const bool adds = kp_sum_by_key(bin, term);
  for (int turn = 0; turn < turns; turn++) {
    if (adds && warp / Copies == turn) copies[warp % Copies * Length + bin] += term;
    if constexpr (turns > 1)
      __syncthreads();
    else
      __syncwarp();
  }
}

// In the type that they are then used in, which the compiler may rely on.
template <class Bin> KP_INLINE void kp_clear_bins(Bin *bins, int count) {
  if constexpr (kp_is_real<Bin>)
    for (int b = threadIdx.x; b < count; b += KP_THREADS) bins[b] = 0;
  else
    for (int b = threadIdx.x; b < count * (int)sizeof(Bin) / 4; b += KP_THREADS) ((u32 *)bins)[b] = 0;
}

template <int Length, int Copies, class T, class Bin> KP_INLINE void kp_sum_bins(T *sums, const Bin *copies) {
  for (int b = threadIdx.x; b < Length; b += KP_THREADS) {
    Bin sum = kp_read_bin(copies, Length, b);
    for (int copy = 1; copy < Copies; copy++) sum += copies[copy * Length + b];
    sums[b] = (T)sum;
  }
}

// A view of integers that is only added to atomically. It has bins unless their count is 0.
template <class T> struct kp_target {
  T *kp_view;
  kp_bits<T> *kp_bins;
  int kp_count;
};

template <class T> KP_INLINE kp_target<T> kp_open_target(T *view, int count, u8 *&free) {
  const kp_target<T> target = {view, (kp_bits<T> *)free, count};
  free += (count * sizeof(T) + 7) / 8 * 8;
  kp_clear_bins(target.kp_bins, count);
  return target;
}

template <class T, class V> KP_INLINE void kp_add_to_target(kp_target<T> target, T *element, V term) {
  const size_t bin = element - target.kp_view;
  if (bin < (size_t)target.kp_count)
    kp_add_to_bin(target.kp_bins, target.kp_count, (int)bin, (kp_bits<T>)(T)term);
  else
    kp_atomic_add(element, term);
}

template <class T> KP_INLINE void kp_close_target(kp_target<T> target) {
  for (int b = threadIdx.x; b < target.kp_count; b += KP_THREADS)
    if (const auto sum = kp_read_bin(target.kp_bins, target.kp_count, b)) kp_atomic_add(target.kp_view + b, sum);
}
