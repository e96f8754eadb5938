// How the work items of a block act together. A block is KP_THREADS work items: a team's threads, each KP_LANES
// neighbours in one warp. Every function here must be called by all of its lanes, or by all of the block.

#ifndef KP_SIMULATED
extern __shared__ __align__(16) unsigned char kp_shared[];
#endif

// The remainder changes nothing, but tells the compiler the index's range.
template <unsigned Threads> KP_INLINE int kp_thread_index() { return threadIdx.x % Threads; }
KP_INLINE i64 kp_block_index() { return blockIdx.x; }
KP_INLINE i64 kp_block_count() { return gridDim.x; }

// Takes the fastest index out of a flat one. A GPU divides 64-bit numbers slowly.
KP_INLINE i64 kp_split(i64 &rest, i64 extent) {
  const i64 whole = rest;
  rest = (whole | extent) >> 32 ? whole / extent : (u32)whole / (u32)extent;
  return whole - rest * extent;
}

// The iterations of a range. No loop lives to see the limit, which leaves its counter room to step past the end.
KP_INLINE i64 kp_length(i64 lo, i64 hi) { return lo < hi ? (i64)kp_min((u64)hi - (u64)lo, (u64)1 << 62) : 0; }

KP_INLINE unsigned kp_mask_of(int first_lanes) { return ~0U >> (32 - first_lanes); }

// A shuffle moves four bytes, so `move` is applied to each four of the value.
template <class T, class F> KP_INLINE T kp_in_parts(T value, F move) {
  union {
    unsigned parts[(sizeof(T) + 3) / 4];
    T whole;
  } bits = {};
  bits.whole = value;
  KP_UNROLL_ALL for (int p = 0; p < (int)(sizeof(T) + 3) / 4; p++) bits.parts[p] = move(bits.parts[p]);
  return bits.whole;
}
template <class T> KP_INLINE T kp_shuffle(unsigned mask, T value, int source) {
  return kp_in_parts(value, [=](unsigned part) { return __shfl_sync(mask, part, source); });
}
template <int Width, class T> KP_INLINE T kp_shuffle_up(unsigned mask, T value, int distance) {
  return kp_in_parts(value, [=](unsigned part) { return __shfl_up_sync(mask, part, distance, Width); });
}

// The scan, in order, of at most `Max` lanes from a multiple of `Width` on. Leaves the inclusive one in `value`, and
// returns the exclusive.
template <auto Join, int Width, int Max, class T> KP_INLINE T kp_warp_scan(unsigned mask, T &value, T identity) {
  const int lane = threadIdx.x % Width;
  KP_UNROLL_ALL for (int distance = 1; distance < Max; distance *= 2) {
    const T before = kp_shuffle_up<Width>(mask, value, distance);
    if (lane >= distance) value = Join(before, value);
  }
  const T before = kp_shuffle_up<Width>(mask, value, 1);
  return lane > 0 ? before : identity;
}

// The lanes of one thread.

KP_INLINE int kp_first_lane() { return threadIdx.x % 32 / KP_LANES * KP_LANES; }
KP_INLINE unsigned kp_lanes_mask() { return kp_mask_of(KP_LANES) << kp_first_lane(); }
template <class T> KP_INLINE T kp_lanes_share(T value) { return kp_shuffle(kp_lanes_mask(), value, kp_first_lane()); }

// A loop may write what its bounds read, and a shuffle does not order memory.
template <class F> KP_INLINE auto kp_lanes_evaluate(F expression) {
  decltype(expression()) value{};
  if (threadIdx.x % KP_LANES == 0) value = expression();
  __syncwarp(kp_lanes_mask());
  return kp_lanes_share(value);
}

// Both partners join in the same order, so all lanes end with the same bits.
template <auto Join, class T> KP_INLINE T kp_lanes_join(T value) {
  KP_UNROLL_ALL for (int distance = 1; distance < KP_LANES; distance *= 2) {
    const T other = kp_shuffle(kp_lanes_mask(), value, threadIdx.x % 32 ^ distance);
    const bool is_later = threadIdx.x & distance;
    value = Join(is_later ? other : value, is_later ? value : other);
  }
  return value;
}

// A scan returns what comes before this work item, starting from `carry`, and joins the total to `carry`.
template <auto Join, class T> KP_INLINE T kp_lanes_scan(T value, T identity, T &carry) {
  const T before = Join(carry, kp_warp_scan<Join, KP_LANES, KP_LANES>(kp_lanes_mask(), value, identity));
  carry = Join(carry, kp_shuffle(kp_lanes_mask(), value, kp_first_lane() + KP_LANES - 1));
  return before;
}

// A whole block. Values pass through the first KP_EXCHANGE_BYTES of shared memory, in turns if they do not fit.

template <int Threads> KP_INLINE int kp_warp_width() {
  return Threads % 32 == 0 || threadIdx.x < Threads / 32 * 32 ? 32 : Threads % 32;
}

// Each work item gets the value of its leader, one of the first `Leaders`.
template <int Leaders, class T> KP_INLINE T kp_share_from(int leader, T value) {
  constexpr int room = KP_EXCHANGE_BYTES / sizeof(T);
  T *const exchange = (T *)kp_shared;
  for (int first = 0; first < Leaders; first += room) {
    const bool has_turn = leader >= first && leader < first + room;
    if (has_turn && (int)threadIdx.x == leader) exchange[leader - first] = value;
    __syncthreads();
    if (has_turn) value = exchange[leader - first];
    __syncthreads();
  }
  return value;
}

template <class T> KP_INLINE T kp_team_share(T value) {
  if constexpr (KP_THREADS <= 32)
    return kp_shuffle(kp_mask_of(KP_THREADS), value, 0);
  else
    return kp_share_from<1>(0, value);
}

template <class F> KP_INLINE auto kp_if(bool wanted, F expression) {
  decltype(expression()) value{};
  if (wanted) value = expression();
  return value;
}
template <class F> KP_INLINE auto kp_team_evaluate(F expression) {
  const auto value = kp_if(threadIdx.x == 0, expression);
  if constexpr (KP_THREADS <= 32) __syncwarp(kp_mask_of(KP_THREADS));
  return kp_team_share(value);
}
template <class F> KP_INLINE auto kp_items_evaluate(bool active, int leader, F expression) {
  return kp_share_from<KP_THREADS>(leader, kp_if(active && (int)threadIdx.x == leader, expression));
}

// Joins the warps' values to `total`, in order, and returns the join of those before this warp.
template <auto Join, int Threads, class T> KP_INLINE T kp_across_warps(bool gives, T value, T &total) {
  constexpr int warps = (Threads + 31) / 32, room = KP_EXCHANGE_BYTES / sizeof(T);
  T *const exchange = (T *)kp_shared;
  const int warp = threadIdx.x / 32;
  T before = total;
  for (int first = 0; first < warps; first += room) {
    if (gives && warp >= first && warp < first + room) exchange[warp - first] = value;
    __syncthreads();
    for (int each = first; each < kp_min(first + room, warps); each++) {
      if (each == warp) before = total;
      total = Join(total, exchange[each - first]);
    }
    __syncthreads();
  }
  return before;
}

template <auto Join, int Threads = KP_THREADS, class T> KP_INLINE T kp_team_scan(T value, T identity, T &carry) {
  const int width = kp_warp_width<Threads>();
  const T in_warp = kp_warp_scan < Join, 32, Threads < 32 ? Threads : 32 > (kp_mask_of(width), value, identity);
  return Join(kp_across_warps<Join, Threads>((int)threadIdx.x % 32 == width - 1, value, carry), in_warp);
}

template <auto Join, int Threads = KP_THREADS, class T> KP_INLINE T kp_team_join(T value, T identity) {
  const int width = kp_warp_width<Threads>(), lane = threadIdx.x % 32;
  const unsigned mask = kp_mask_of(width);
  KP_UNROLL_ALL for (int distance = 1; distance < kp_min(Threads, 32); distance *= 2) {
    const T later = kp_shuffle(mask, value, kp_min(lane + distance, width - 1));
    if (lane + distance < width) value = Join(value, later);
  }
  if constexpr (Threads <= 32) {
    return kp_shuffle(mask, value, 0);
  } else {
    kp_across_warps<Join, Threads>(lane == 0, value, identity);
    return identity;
  }
}

// A scan over a team's threads, for each of which its first lane speaks.
template <auto Join, class T> KP_INLINE T kp_threads_scan(T value, T identity, T &carry) {
  return kp_lanes_share(kp_team_scan<Join>(threadIdx.x % KP_LANES == 0 ? value : identity, identity, carry));
}
