-- kp.sort on a CPU. Keys that are nearly in order are merged, and others are spread into buckets by their highest
-- digit, which soon leaves pieces that fit the cache. It is one kernel, so that a pack gets all of it whatever the keys
-- and threads. It uses none of Lua's standard libraries, since a host need not open them.
---@type kpar
local kp = ...

local MAX_BITS, MIN_SHARED, RUNS_A_THREAD = 11, 1 << 17, 4
local KEPT = 1 << 12 -- items of spare memory that stay for the next short sort
local SORT, SURVEY, JUDGE, MERGE_RUN, MERGE_PAIR = 0, 1, 2, 3, 4
local COUNT, PLACE, MOVE, BUCKET = 5, 6, 7, 8

-- For each type, C that maps a key to a signed integer in the same order. Both zeros map alike, and NaN comes last.
local function float(rank, largest, infinity)
  return "typedef " .. rank .. [[ RANK;
    static inline RANK rank_of(KEY key) {
      union { KEY real; RANK bits; } both;
      both.real = key;
      RANK size = both.bits & ]] .. largest .. ", infinity = " .. infinity .. [[;
      RANK sign = both.bits >> (8 * sizeof key - 1);
      return size > infinity ? infinity + 1 : (size ^ sign) - sign;
    }]]
end
local function integer(rank, value)
  return "typedef " .. rank .. " RANK; static inline RANK rank_of(KEY key) { return " .. value .. "; }"
end
local RANKS = { f32 = float("i32", "INT32_MAX", "0x7f800000"), f64 = float("i64", "INT64_MAX", "0x7ff0000000000000"),
  f16 = float("i16", "INT16_MAX", "0x7c00"), bf16 = float("i16", "INT16_MAX", "0x7f80"),
  i64 = integer("i64", "key"), u64 = integer("i64", "key ^ 1UL << 63"), u32 = integer("i32", "key ^ 1U << 31") }
local NARROW = integer("i32", "key")

local KEYS = [[
  typedef struct { KEY key; } item;
  #define ITEMS KEY *k, KEY *sk
  #define AT(at) k + (at), sk + (at)
  #define SWAPPED sk, k
  #define IS_COUNTABLE ((KEY)0.5 != 0.5) // equal keys cannot be told apart
  #define WITH_VALUES(...)]]
local PAIRS = [[
  typedef struct { KEY key; VALUE value; } item;
  #define ITEMS KEY *k, KEY *sk, VALUE *v, VALUE *sv
  #define AT(at) k + (at), sk + (at), v + (at), sv + (at)
  #define SWAPPED sk, k, sv, v
  #define IS_COUNTABLE false
  #define WITH_VALUES(...) __VA_ARGS__]]

-- ITEMS are the keys `k` and the values `v`, each with a spare array of the same length.
local HELPERS = [[
  enum { SORT, SURVEY, JUDGE, MERGE_RUN, MERGE_PAIR, COUNT, PLACE, MOVE, BUCKET };
  #define APART static __attribute__((noinline)) // copies would only lengthen the compile
  enum { FEW = 24, STREAK = 16, SAMPLES = 64 };
  #define COPY(to, from) (k[to] = k[from] WITH_VALUES(, v[to] = v[from]))
  typedef struct { i64 least, most, descents; } facts;

  // The key before `from` counts too, if there is one.
  APART facts survey(const KEY *k, i64 from, i64 to) {
    RANK least = rank_of(k[from]), most = least;
    i64 descents = 0;
    for (i64 e = max(from, 1); e < to; e++) {
      RANK rank = rank_of(k[e]);
      least = rank < least ? rank : least;
      most = rank > most ? rank : most;
      descents += rank < rank_of(k[e - 1]);
    }
    facts found = { least, most, descents };
    return found;
  }

  APART void insert(ITEMS, i64 n) {
    RANK last = rank_of(k[0]);
    for (i64 e = 1; e < n; e++) {
      RANK rank = rank_of(k[e]);
      if (rank >= last) { last = rank; continue; }
      item held = { k[e] WITH_VALUES(, v[e]) };
      i64 at = e;
      do { COPY(at, at - 1); at--; } while (at > 0 && rank_of(k[at - 1]) > rank);
      k[at] = held.key;
      WITH_VALUES(v[at] = held.value;)
    }
  }

  APART void reverse(ITEMS, i64 n) {
    for (i64 a = 0, b = n - 1; a < b; a++, b--) {
      item held = { k[a] WITH_VALUES(, v[a]) };
      COPY(a, b);
      k[b] = held.key;
      WITH_VALUES(v[b] = held.value;)
    }
  }

  static void take_back(ITEMS, i64 to, i64 from, i64 n) {
    memcpy(k + to, sk + from, n * sizeof *k);
    WITH_VALUES(memcpy(v + to, sv + from, n * sizeof *v);)
  }

  static inline bool precedes(KEY key, RANK bound, bool ties) {
    return ties ? rank_of(key) <= bound : rank_of(key) < bound;
  }

  // How many keys precede the bound, given that those come first, in steps that double and then halve.
  APART i64 gallop(const KEY *k, i64 n, RANK bound, bool ties) {
    i64 count = 0, step = 1;
    for (; count + step <= n && precedes(k[count + step - 1], bound, ties); step *= 2) count += step;
    while (step /= 2) count += count + step <= n && precedes(k[count + step - 1], bound, ties) ? step : 0;
    return count;
  }

  // Only the part of the first run that has to move is set aside.
  APART void merge(ITEMS, i64 middle, i64 n) {
    if (rank_of(k[middle - 1]) <= rank_of(k[middle])) return;
    i64 a = gallop(k, middle, rank_of(k[middle]), true), b = middle, to = a;
    memcpy(sk + a, k + a, (middle - a) * sizeof *k);
    WITH_VALUES(memcpy(sv + a, v + a, (middle - a) * sizeof *v);)
    while (a < middle && b < n) {
      i64 steps = min(STREAK, min(middle - a, n - b)), before = a;
      for (i64 end = to + steps; to < end; to++) {
        bool is_second = rank_of(k[b]) < rank_of(sk[a]);
        k[to] = *(is_second ? k + b : sk + a);
        WITH_VALUES(v[to] = *(is_second ? v + b : sv + a);)
        b += is_second, a += !is_second;
      }
      if (a - before == steps) {
        i64 count = gallop(sk + a, middle - a, rank_of(k[b]), true);
        take_back(AT(0), to, a, count);
        to += count, a += count;
      } else if (a == before) {
        i64 count = gallop(k + b, n - b, rank_of(sk[a]), false);
        KEY *keys = k + to;
        for (i64 e = 0; e < count; e++) keys[e] = keys[e + b - to];
        WITH_VALUES(for (i64 e = 0; e < count; e++) v[to + e] = v[b + e];)
        to += count, b += count;
      }
    }
    take_back(AT(0), to, a, middle - a);
  }

  APART i64 sorted_length(const KEY *k, i64 n) {
    i64 e = 1;
    for (int descents = 0; e + STREAK <= n; e += STREAK) {
      for (int d = 0; d < STREAK; d++) descents += rank_of(k[e + d]) < rank_of(k[e + d - 1]);
      if (descents) break;
    }
    while (e < n && rank_of(k[e - 1]) <= rank_of(k[e])) e++;
    return e;
  }

  // The runs that wait to be merged get shorter by half or more, so there are fewer than 64.
  APART void merge_runs(ITEMS, i64 n) {
    i64 starts[66];
    int waiting = 0;
    for (i64 end = 0; end < n;) {
      starts[waiting++] = end;
      end += sorted_length(k + end, n - end);
      for (; waiting > 1; waiting--) {
        i64 first = starts[waiting - 2], second = starts[waiting - 1];
        if (end < n && second - first > 2 * (end - second)) break;
        merge(AT(first), second - first, end - first);
      }
    }
  }

  // Whether there are few runs, or short ones that mostly follow each other.
  APART bool merges(const KEY *k, i64 n, i64 descents) {
    if (descents < 4) return true;
    if (descents > n / 32) return false;
    int astray = 0;
    for (i64 s = 1; s < SAMPLES; s++) astray += rank_of(k[s * n / SAMPLES]) < rank_of(k[(s - 1) * n / SAMPLES]);
    return astray < SAMPLES / 8;
  }

  APART int width_of(u64 number) {
    int width = 0;
    for (int step = 32; step; step /= 2) if (number >> step) width += step, number >>= step;
    return width + number;
  }

  #define DIGIT(key) (((u64)rank_of(key) - least) >> shift)
  APART void count_digits(const KEY *k, i64 n, i64 least, int shift, i64 *bins, int digits) {
    memset(bins, 0, digits * sizeof *bins);
    for (i64 e = 0; e < n; e++) bins[DIGIT(k[e]) & (digits - 1)]++;
  }

  // Turns counts into the places where their buckets start, and returns the largest.
  APART i64 place_buckets(i64 *bins, int digits) {
    i64 largest = 0;
    for (i64 d = 0, before = 0; d < digits; d++) {
      i64 count = bins[d];
      bins[d] = before, before += count;
      largest = max(largest, count);
    }
    return largest;
  }

  APART void spread(ITEMS, i64 from, i64 to, i64 least, int shift, i64 *restrict bins, int digits) {
    for (i64 e = from; e < to; e++) {
      i64 at = bins[DIGIT(k[e]) & (digits - 1)]++;
      sk[at] = k[e];
      WITH_VALUES(sv[at] = v[e];)
    }
  }

  // Keys that differ in so few bits take one or two passes, from the lowest digit up.
  APART void sort_narrow(ITEMS, i64 n, i64 least, int width, int passes, i64 *bins) {
    int bits = (width + passes - 1) / passes, digits = 1 << bits;
    count_digits(k, n, least, 0, bins, digits);
    if (passes == 1 && IS_COUNTABLE) {
      u64 key = (u64)k[0] - ((u64)rank_of(k[0]) - least);
      for (int d = 0; d < digits; k += bins[d++])
        for (i64 e = 0, count = bins[d]; e < count; e++) k[e] = (KEY)(key + d);
      return;
    }
    place_buckets(bins, digits);
    spread(AT(0), 0, n, least, 0, bins, digits);
    if (passes == 1) { take_back(AT(0), 0, 0, n); return; }
    count_digits(sk, n, least, bits, bins, digits);
    place_buckets(bins, digits);
    spread(SWAPPED, 0, n, least, bits, bins, digits);
  }

  APART void sort(ITEMS, i64 n, i64 *bins);

  // Small buckets are left to one insertion sort of them all.
  APART void sort_by_digit(ITEMS, i64 n, i64 least, u64 range, i64 *bins) {
    int width = width_of(range), bits = min(width_of(n), MAX_BITS + 1);
    if (width <= 2 * bits) { sort_narrow(AT(0), n, least, width, width <= bits ? 1 : 2, bins); return; }
    if (n >> MAX_BITS > 8) bits = min(width_of(n) - MAX_BITS + 3, MAX_BITS); // the next level does the rest
    int shift = width - bits;
    count_digits(k, n, least, shift, bins, 1 << bits);
    i64 largest = place_buckets(bins, 1 << bits);
    spread(AT(0), 0, n, least, shift, bins, 1 << bits);
    take_back(AT(0), 0, 0, n);
    i64 done = 0;
    for (i64 e = 0; largest > FEW && e + FEW < n;) {
      u64 digit = DIGIT(k[e + FEW]);
      if (DIGIT(k[e]) != digit) {
        for (e += FEW; DIGIT(k[e - 1]) == digit;) e--;
        continue;
      }
      i64 count = gallop(k + e, n - e, least + min(range, ((digit + 1) << shift) - 1), true);
      if (e > done) insert(AT(done), e - done);
      sort(AT(e), count, bins);
      done = e += count;
    }
    if (n > done) insert(AT(done), n - done);
  }

  APART void sort(ITEMS, i64 n, i64 *bins) {
    if (n <= FEW) { insert(AT(0), n); return; }
    if (sorted_length(k, n) == n) return;
    facts found = survey(k, 0, n);
    if (found.descents == n - 1) reverse(AT(0), n);
    else if (merges(k, n, found.descents)) merge_runs(AT(0), n);
    else sort_by_digit(AT(0), n, found.least, (u64)found.most - found.least, bins);
  }

  APART void sort_bucket(ITEMS, i64 n) {
    i64 bins[2 << MAX_BITS];
    sort(AT(0), n, bins);
  }]]

-- The threads share the n items from `first` on, as runs of `run`. A row of `places` has a run's bins, and the last
-- has where the buckets start. The operand is the number of descents, or the largest bucket for one thread.
local BODY = [[
  KEY *k = &keys(first), *sk = &spare_keys(first);
  WITH_VALUES(VALUE *v = &values(first), *sv = &spare_values(first);)
  i64 from = i * run, to = min(from + run, n), runs = (n - 1) / run + 1;
  int digits = 1 << MAX_BITS, shift = max(width_of((u64)highest - lowest) - MAX_BITS, 0);
  if (step == SORT) {
    sort(AT(0), n, &places(0, 0));
  } else if (step == SURVEY) {
    facts found = survey(k, from, to);
    least = min(least, found.least), most = max(most, found.most), tally += found.descents;
  } else if (step == JUDGE) {
    tally += merges(k, n, operand);
  } else if (step == MERGE_RUN) {
    merge_runs(AT(from), to - from);
  } else if (step == MERGE_PAIR) {
    if (to - from > run / 2) merge(AT(from), run / 2, to - from);
  } else if (step == COUNT) {
    count_digits(k + from, to - from, lowest, shift, &places(i, 0), digits);
  } else if (step == PLACE) {
    for (i64 d = 0, before = 0; d < digits; d++) {
      places(runs, d) = before;
      for (i64 r = 0; r < runs; r++) { i64 count = places(r, d); places(r, d) = before; before += count; }
    }
  } else if (step == MOVE) {
    spread(AT(0), from, to, lowest, shift, &places(i, 0), digits);
  } else {
    i64 start = places(runs, i), count = places(runs - 1, i) - start;
    if (count) take_back(AT(0), start, start, count);
    if (shift && count > operand) tally += 1;
    else if (shift && count > FEW) sort_bucket(AT(start), count);
    else if (shift && count) insert(AT(start), count);
  }]]

---@class kpar.Sorter
---@field kernel kpar.Kernel
---@field args table
---@field spare_keys kpar.View
---@field spare_values kpar.View?

---@type table<string, kpar.Sorter>
local sorters = {}

---@param key string its type
---@param value string? likewise
---@return kpar.Sorter
local function make_sorter(key, value)
  local header = "enum { MAX_BITS = " .. MAX_BITS .. " };\n" .. (RANKS[key] or NARROW) .. "\n" ..
    (value and PAIRS or KEYS) .. "\n" .. HELPERS
  return {
    kernel = kp.kernel { name = "sort", header = header, BODY,
      reduce = { kp.min("least", "i64"), kp.max("most", "i64"), kp.sum("tally", "i64") } },
    args = { KEY = kp.type(key), VALUE = value and kp.type(value), places = kp.view("i64", { 1, 2 << MAX_BITS }),
      first = 0, n = 0, run = 1, step = SORT, lowest = 0, highest = 0, operand = 0 },
    spare_keys = kp.view(key, KEPT),
    spare_values = value and kp.view(value, KEPT),
  }
end

---@param kernel kpar.Kernel
---@param args table
---@param step integer
---@param tasks integer
---@return any least
---@return any most
---@return any tally
local function take(kernel, args, step, tasks)
  args.step = step
  return kp.parallel_reduce(tasks == 1 and 1 or kp.range { tasks, schedule = "dynamic" }, args, kernel)
end

---@param kernel kpar.Kernel
---@param args table
---@param runs integer
local function merge_together(kernel, args, runs)
  take(kernel, args, MERGE_RUN, runs)
  while runs > 1 do
    runs, args.run = (runs + 1) // 2, 2 * args.run
    take(kernel, args, MERGE_PAIR, runs)
  end
end

-- A bucket that is too large for one thread is sorted by all of them in the same way.
---@param kernel kpar.Kernel
---@param args table
---@param first integer
---@param n integer
---@param threads integer
local function sort_together(kernel, args, first, n, threads)
  local run = (n - 1) // (RUNS_A_THREAD * threads) + 1
  if run < MIN_SHARED // 8 then run = MIN_SHARED // 8 end
  local runs, digits = (n - 1) // run + 1, 1 << MAX_BITS
  args.first, args.n, args.run = first, n, run
  args.lowest, args.highest, args.operand = take(kernel, args, SURVEY, runs)
  if args.operand == 0 then return end
  if args.operand == n - 1 then return take(kernel, args, SORT, 1) end
  local _, _, merges = take(kernel, args, JUDGE, 1)
  if merges > 0 then return merge_together(kernel, args, runs) end

  local places <close> = kp.view("i64", { runs + 1, digits })
  local bins, largest = args.places, n // threads // 2 + MIN_SHARED
  args.places, args.operand = places, largest
  take(kernel, args, COUNT, runs)
  take(kernel, args, PLACE, 1)
  take(kernel, args, MOVE, runs)
  local _, _, left = take(kernel, args, BUCKET, digits)
  args.places = bins
  for d = 0, left > 0 and digits - 1 or -1 do
    local start, stop = places:get(runs, d), places:get(runs - 1, d)
    if stop - start > largest then sort_together(kernel, args, first + start, stop - start, threads) end
  end
end

---@param keys kpar.View contiguous
---@param values kpar.View? contiguous
local function sort(keys, values)
  local n, key, value = #keys, keys.type, values and values.type
  local name = value and key .. value or key
  local sorter = sorters[name] or make_sorter(key, value)
  sorters[name] = nil -- until it is done, since a finaliser may sort too, and an error would leave it holding the views
  local spare_keys <close> = n > KEPT and kp.view(key, n) or nil
  local spare_values <close> = n > KEPT and value and kp.view(value, n) or nil
  local args, threads = sorter.args, n < MIN_SHARED and 1 or kp.concurrency()
  args.keys, args.spare_keys = keys, spare_keys or sorter.spare_keys
  args.values, args.spare_values = values, spare_values or sorter.spare_values
  args.first, args.n = 0, n
  if threads == 1 then take(sorter.kernel, args, SORT, 1) else sort_together(sorter.kernel, args, 0, n, threads) end
  args.keys, args.values, sorters[name] = nil, nil, sorter
end

---@param keys kpar.View
---@param values kpar.View?
---@param keys_have_gaps boolean
---@param values_have_gaps boolean
return function(keys, values, keys_have_gaps, values_have_gaps)
  local packed_keys <close> = keys_have_gaps and keys:clone() or nil
  local packed_values <close> = values_have_gaps and values and values:clone() or nil
  sort(packed_keys or keys, packed_values or values)
  if packed_keys then kp.deep_copy(keys, packed_keys) end
  if values and packed_values then kp.deep_copy(values, packed_values) end
end
