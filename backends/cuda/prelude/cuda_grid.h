// How the blocks of a launch act together, through the signals: words of device memory that are zero before and after
// every launch. Blocks start in any order, and a running one may only wait for another that is known to be running.

// How many blocks have finished, how many tickets have been drawn, how many tiles have left the trees, and then a
// scan's nodes or each squad's count.
#define KP_FINISHED 0
#define KP_TICKETS 1
#define KP_LEFT_TREES 2
#define KP_NODES 3
typedef unsigned long long kp_signal;

// Whether all the others of `count` blocks have made this call. If so, what they wrote before it can be read. The
// barriers extend the first work item's fences to the rest.
KP_INLINE bool kp_is_last_block(kp_signal *finished, i64 count) {
  bool is_last = count == 1;
  __syncthreads();
  if (threadIdx.x == 0 && !is_last) {
    __threadfence();
    is_last = atomicAdd(finished, 1ULL) == (kp_signal)count - 1;
    if (is_last) {
      __threadfence();
      atomicExch(finished, 0ULL);
    }
  }
  return __syncthreads_or(is_last);
}

// Tiles are handed out in order, so every tile before this one belongs to a block that has started. A scan with more
// tiles than its trees have leaves goes in laps, each of which waits until the one before has left the trees.
KP_INLINE i64 kp_draw_ticket(kp_signal *signals, i64 leaves) {
  const i64 tile = threadIdx.x == 0 ? (i64)atomicAdd(signals + KP_TICKETS, 1ULL) : 0;
  if (tile >= leaves) {
    while ((i64) * (volatile kp_signal *)(signals + KP_LEFT_TREES) < tile - tile % leaves) __nanosleep(200);
    __threadfence();
  }
  return kp_team_share(tile);
}

KP_INLINE void kp_leave_trees(kp_signal *signals) {
  if (threadIdx.x != 0) return;
  __threadfence();
  atomicAdd(signals + KP_LEFT_TREES, 1ULL);
}

// A node has a word for each four bytes of its value, with a mark in the upper half. A word is written and read whole,
// so a reader that sees the mark has the bytes too, and needs no fence. Laps use two marks in turn.
KP_INLINE kp_signal kp_lap_mark(i64 lap) { return 1ULL << (32 + lap % 2); }
template <class T> constexpr int kp_node_words = (sizeof(T) + 3) / 4;

template <class T> KP_INLINE void kp_publish(volatile kp_signal *node, kp_signal mark, T value) {
  kp_in_parts(value, [&](unsigned part) { return *node++ = mark | part, part; });
}

template <class T> KP_INLINE T kp_await(const volatile kp_signal *node, kp_signal mark) {
  for (;; __nanosleep(40)) {
    const volatile kp_signal *next = node;
    kp_signal marks = mark;
    const T value = kp_in_parts(T{}, [&](unsigned) {
      const kp_signal word = *next++;
      return marks &= word, (unsigned)word;
    });
    if (marks) return value;
  }
}

// The join of the totals of all earlier tiles, for a whole warp. The totals are the leaves of a tree in which a node
// joins 32 of the level below, and is published by its last tile. A tile joins the nodes to its left at each level. So
// the order depends on the tile's number alone, and a node waits only for those below it, never along a chain.
template <auto Join, class T>
KP_INLINE T kp_look_back(kp_signal *nodes, kp_signal mark, i64 tile, i64 tiles, T total, T identity) {
  const int lane = threadIdx.x % 32;
  T before = identity;
  for (bool publishes = true; publishes || tile; nodes += tiles * kp_node_words<T>, tile /= 32, tiles /= 32) {
    const int place = tile % 32;
    if (publishes && lane == 0) kp_publish(nodes + tile * kp_node_words<T>, mark, total);
    publishes &= place == 31;
    if (place == 0) continue;
    T left = identity;
    if (lane < place) left = kp_await<T>(nodes + (tile - place + lane) * kp_node_words<T>, mark);
    left = kp_lanes_join<Join>(left);
    before = Join(left, before);
    total = Join(left, total);
  }
  return before;
}

// Its first node passes the total from lap to lap.
template <class T> KP_INLINE i64 kp_tree_words(i64 leaves) { return (1 + leaves + leaves / 31) * kp_node_words<T>; }

// Turns a warp's terms into their prefixes, and joins their total to `carry`. Unless a lane's terms are neighbours,
// they lie a warp apart.
template <auto Join, class T, int Rounds, int Run>
KP_INLINE void kp_scan_runs(T (&terms)[Rounds][Run], T identity, T &carry, bool are_neighbours) {
  KP_UNROLL_ALL for (int round = 0; round < Rounds; round++) {
    T(&run)[Run] = terms[round];
    if (Run > 1 && !are_neighbours) {
      KP_UNROLL_ALL for (int e = 0; e < Run; e++) run[e] = kp_lanes_scan<Join>(run[e], identity, carry);
      continue;
    }
    KP_UNROLL_ALL for (int e = 1; e < Run; e++) run[e] = Join(run[e - 1], run[e]);
    const T before = kp_lanes_scan<Join>(run[Run - 1], identity, carry);
    KP_UNROLL_ALL for (int e = Run - 1; e > 0; e--) run[e] = Join(before, run[e - 1]);
    run[0] = before;
  }
}

// For a whole block, each of whose warps gives its total. Returns the join of all that comes before the warp. The last
// tile leaves the launch's total.
template <auto Join, class T, class Total>
KP_INLINE T kp_scan_tiles(kp_signal *nodes, i64 tile, i64 tiles, i64 leaves, T of_warp, T identity, Total *of_launch) {
  T of_tile = identity, before = identity;
  const T in_tile = kp_across_warps<Join, KP_THREADS>(threadIdx.x % 32 == 0, of_warp, of_tile);
  if (threadIdx.x < 32) {
    i64 lap = tile;
    const i64 leaf = kp_split(lap, leaves);
    if (threadIdx.x == 0 && lap && !leaf) before = kp_await<T>(nodes, kp_lap_mark(lap));
    before = Join(before, kp_look_back<Join>(nodes + kp_node_words<T>, kp_lap_mark(lap), leaf, leaves,
                                             Join(before, of_tile), identity));
    if (threadIdx.x == 0 && leaf == leaves - 1) kp_publish(nodes, kp_lap_mark(lap + 1), Join(before, of_tile));
  }
  if (threadIdx.x == 0 && tile == tiles - 1) *of_launch = (Total)Join(before, of_tile);
  return Join(kp_team_share(before), in_tile);
}

template <class T> KP_INLINE T kp_add(T a, T b) { return a + b; }

// By the last block.
KP_INLINE void kp_clear_signals(kp_signal *signals, const kp_signal *end) {
  for (kp_signal *word = signals + KP_TICKETS + threadIdx.x; word < end; word += KP_THREADS) *word = 0;
}
