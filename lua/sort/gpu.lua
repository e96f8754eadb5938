-- kp.sort on a GPU: a radix sort from the lowest digit up. Each team owns a stretch of whole tiles. A pass counts each
-- stretch's digits and scans the counts into places. Then it sorts each tile in scratch, so that the keys of one digit
-- leave together. The launches depend on no key, and nothing comes back to Lua, so a pack or a graph can hold them all.
-- It uses none of Lua's standard libraries, since a host need not open them.
---@type kpar
local kp = ...

-- With more digits a tile would hold too few keys of each to fill the sectors that they are written to.
local BITS, THREADS, WARP, SECTOR = 6, 128, 32, 32
local DIGITS = 1 << BITS
local TILE_BYTES, MAX_ITEMS = 26 << 10, 30 -- so that an H100's multiprocessor holds five teams
local COLUMNS, CHUNKS = 4, 64 -- of the table of places, for a team that scans it

-- For each type, C that maps a key to an unsigned integer in the same order. Both zeros map alike, and NaN comes last.
local FLOAT = [[
  static BITS ordered(KEY key) {
    union { KEY real; BITS bits; } both;
    both.real = key;
    BITS sign = (BITS)1 << (8 * sizeof key - 1);
    return key != key ? ~(BITS)0 : key == 0 ? sign : key < 0 ? ~both.bits : both.bits | sign;
  }]]
local SIGNED = "static BITS ordered(KEY key) { return (BITS)key ^ (BITS)1 << (8 * sizeof key - 1); }"
local UNSIGNED = "static BITS ordered(KEY key) { return key; }"
local ORDERED = { f16 = FLOAT, bf16 = FLOAT, f32 = FLOAT, f64 = FLOAT,
  i8 = SIGNED, i16 = SIGNED, i32 = SIGNED, i64 = SIGNED }

-- Bits that all keys share need no pass. So a pass starts at the lowest varying bit that is left, and the launches of
-- the passes after the last such bit do nothing.
local HELPERS = [[
  enum { DIGITS = 1 << DIGIT_BITS, ROWS = DIGITS / 2, TILE = THREADS * ITEMS };
  static int digit_of(KEY key, int shift) { return ordered(key) >> shift & (DIGITS - 1); }
  static u64 after_pass(u64 varying) { return varying & -((varying & -varying) << DIGIT_BITS); }
  static int shift_of(u64 varying, int pass) {
    for (; pass > 0; pass--) varying = after_pass(varying);
    return varying ? __builtin_ctzll(varying) : -1;
  }
  static bool has_odd_passes(u64 varying) {
    bool is_odd = false;
    for (; varying; varying = after_pass(varying)) is_odd = !is_odd;
    return is_odd;
  }]]

-- For each of a thread's items `k` that is in the tile, at the place `e`, with neighbouring threads side by side.
---@param code string
---@return string
local function striped(code)
  return "for (int k = 0; k < ITEMS; k++) { int e = k * THREADS + team_rank; if (e < valid) { " .. code .. " } }"
end

---@param block table
---@return table
local function each_tile(block)
  return kp.seq("start", "league_rank * stretch", "min((league_rank + 1) * stretch, n)") { step = "THREADS * ITEMS",
    kp.let("valid", "(int)min(n - start, TILE)"), block }
end

---@param key string its type
---@param block table
---@return table
local function unless_done(key, block)
  return { kp.let("shift", "shift_of(some(0) ^ all(0), pass)"),
    kp.when "shift >= 0" { kp.private("key", key, "ITEMS"), block } }
end

local LOAD = kp.per_thread(striped "key[k] = keys(start + e);")

-- Each lane of a warp has its own bins, and so its own bank.
local COUNT = {
  kp.scratch("bins", "u32", DIGITS * WARP),
  kp.team_thread_range("b", "DIGITS * WARP") "bins(b) = 0;",
  each_tile { LOAD, kp.per_thread(striped "atomic_add(&bins(digit_of(key[k], shift) * WARP + team_rank % WARP), 1);") },
  kp.team_thread_range("d", "DIGITS") [[
    u64 count = 0;
    for (int lane = 0; lane < WARP; lane++) count += bins(d * WARP + (d + lane) % WARP);
    places(league_rank, d) = count;]],
}

-- Scans each digit's counts down the teams, and leaves its total in the last row.
local PLACE = {
  kp.scratch("sums", "u64", COLUMNS * CHUNKS),
  kp.let("teams", "extent(places, 0) - 1"),
  kp.let("rows", "(teams - 1) / (team_size / COLUMNS) + 1"),
  kp.private("d", "i64"), kp.private("first", "i64"),
  kp.per_thread [[
    d = league_rank * COLUMNS + team_rank % COLUMNS, first = team_rank / COLUMNS * rows;
    u64 sum = 0;
    for (i64 r = first; r < min(first + rows, teams); r++) sum += places(r, d);
    sums(team_rank) = sum;]],
  kp.per_thread [[
    if (first < teams) {
      u64 before = 0;
      for (int t = team_rank % COLUMNS; t < team_rank; t += COLUMNS) before += sums(t);
      for (i64 r = first; r < min(first + rows, teams); r++) {
        u64 count = places(r, d);
        places(r, d) = before, before += count;
      }
      if (first + rows >= teams) places(teams, d) = before;
    }]],
}

-- Turns the digits in `slots` into places in the sorted tile. A thread counts a run of them, in a column of counters
-- that hold two digits each. A scan of the rows in turn then puts a run after lower digits and after earlier runs,
-- which keeps the sort stable. An extra row gives each thread an odd share of that scan, so that no two meet in a bank.
local function each_counter(code)
  return "for (int k = 0; k < ITEMS; k++) { u16 *slot = &slots(team_rank * ITEMS + k);" ..
    "int c = *slot % ROWS * THREADS + team_rank, half = *slot / ROWS * 16; " .. code .. " }"
end
local RANK = {
  kp.per_thread { "for (int r = 0; r <= ROWS; r++) counters(r * THREADS + team_rank) = 0;",
    each_counter "counters(c) += 1U << half;" },
  kp.per_thread "sum = 0; for (int r = 0; r <= ROWS; r++) sum += counters(team_rank * (ROWS + 1) + r);",
  kp.team_scan(kp.sum("before", "u32"), "sum", { total = "total" }),
  kp.per_thread [[
    before += total << 16;
    for (int c = team_rank * (ROWS + 1), r = 0; r <= ROWS; r++) {
      u32 count = counters(c + r);
      counters(c + r) = before, before += count;
    }]],
  kp.team_thread_range("d", "DIGITS") "starts(d) = counters(d % ROWS * THREADS) >> d / ROWS * 16;",
  kp.per_thread(each_counter "u32 old = counters(c); counters(c) = old + (1U << half); *slot = old >> half;"),
}

-- A warp writes the keys of one digit, in pieces that start where the sectors do.
local WRITE = {
  kp.per_thread [[
    for (int d = team_rank / WARP; d < DIGITS; d += THREADS / WARP) {
      int from = starts(d), to = d + 1 < DIGITS ? starts(d + 1) : valid;
      i64 offset = next(d) - from;
      for (int e = from - (next(d) & (ALIGNMENT - 1)) + team_rank % WARP; e < to; e += WARP) {
        if (e < from) continue;
        keys_out(offset + e) = tile_keys(e);
        WITH_VALUES(values_out(offset + e) = tile_values(e);)
      }
    }]],
  kp.team_thread_range("d", "DIGITS") "next(d) += (d + 1 < DIGITS ? starts(d + 1) : valid) - starts(d);",
}

-- What the last tile lacks counts as the highest digit, and so stays at its end.
---@param key string its type
---@param value string? likewise
---@return table
local function move(key, value)
  return {
    kp.scratch("counters", "u32", (DIGITS // 2 + 1) * THREADS),
    kp.scratch("slots", "u16", "THREADS * ITEMS"),
    kp.scratch("starts", "u16", DIGITS),
    kp.scratch("next", "i64", DIGITS),
    kp.scratch("tile_keys", key, "THREADS * ITEMS"),
    value and kp.scratch("tile_values", value, "THREADS * ITEMS") or false,
    kp.private("sum", "u32"),
    value and kp.private("value", value, "ITEMS") or false,
    kp.team_thread_range("d", "DIGITS") { scan = kp.sum("lower", "u64"),
      "if (final) next(d) = lower + places(league_rank, d); lower += places(league_size, d);" },
    each_tile {
      LOAD,
      kp.per_thread [[
        for (int k = 0, e = team_rank; k < ITEMS; k++, e += THREADS)
          slots(e) = e < valid ? digit_of(key[k], shift) : DIGITS - 1;]],
      value and kp.per_thread(striped "value[k] = values(start + e);") or false,
      RANK,
      kp.per_thread(striped "int at = slots(e); tile_keys(at) = key[k]; WITH_VALUES(tile_values(at) = value[k];)"),
      WRITE,
    },
  }
end

---@type table<string, table<string, kpar.Kernel>>
local kernels_by_types = {}
local place = kp.kernel { name = "sort.place", PLACE }

---@param key string its type
---@param key_bytes integer
---@param value string?
---@return table<string, kpar.Kernel>
local function make_kernels(key, key_bytes, value)
  local header = "typedef u" .. 8 * key_bytes .. " BITS;\n" .. (ORDERED[key] or UNSIGNED) .. "\n" .. HELPERS
  local either = header .. "\n#define WITH_VALUES(...) " .. (value and "__VA_ARGS__" or "")
  local copy = each_tile { kp.per_thread(striped [[
    keys_out(start + e) = keys(start + e); WITH_VALUES(values_out(start + e) = values(start + e);)]]) }
  return {
    varying_bits = kp.kernel { name = "sort.varying_bits", header = header, reduce = { kp.bor "some", kp.band "all" },
      "u64 bits = ordered(keys(i)); some |= bits; all &= bits;" },
    count = kp.kernel { name = "sort.count", header = header, unless_done(key, COUNT) },
    move = kp.kernel { name = "sort.move", header = either, unless_done(key, move(key, value)) },
    copy = kp.kernel { name = "sort.copy", header = either, kp.when "has_odd_passes(some(0) ^ all(0))" { copy } },
  }
end

-- Twice an odd number of items keeps the threads' runs of `slots` in different banks.
---@param key_bytes integer
---@param value_bytes integer
---@return integer
local function choose_items(key_bytes, value_bytes)
  local items = TILE_BYTES // (THREADS * (2 + key_bytes + value_bytes))
  return items >= MAX_ITEMS and MAX_ITEMS or (items - 2) // 4 * 4 + 2
end

---@param keys kpar.View without gaps
---@param values kpar.View? likewise
---@param key_bytes integer
---@param value_bytes integer 0 without values
local function sort(keys, values, key_bytes, value_bytes)
  local n, key, value = #keys, keys.type, values and values.type
  local name = value and key .. value or key
  local kernels = kernels_by_types[name] or make_kernels(key, key_bytes, value)
  kernels_by_types[name] = kernels

  local items = choose_items(key_bytes, value_bytes)
  local stretch = ((n - 1) // (items * kp.concurrency()) + 1) * items * THREADS
  local league = (n - 1) // stretch + 1
  local teams = kp.team { league, team_size = THREADS, vector_length = 1 }
  local columns = kp.team { DIGITS // COLUMNS, team_size = COLUMNS * CHUNKS, vector_length = 1 }
  local some <close> = kp.view("u64", 1)
  local all <close> = kp.view("u64", 1)
  local places <close> = kp.view("u64", { league + 1, DIGITS })
  local spare_keys <close> = kp.view(key, n)
  local spare_values <close> = value and kp.view(value, n)
  local narrowest = values and value_bytes < key_bytes and value_bytes or key_bytes
  local args = { keys = keys, KEY = kp.type(key), DIGIT_BITS = kp.const(BITS), THREADS = kp.const(THREADS),
    ITEMS = kp.const(items) }
  kp.parallel_reduce(n, args, kernels.varying_bits, { into = { some, all } })

  args.some, args.all, args.places, args.n, args.stretch = some, all, places, n, stretch
  args.keys_out, args.values, args.values_out = spare_keys, values, spare_values
  args.WARP, args.ALIGNMENT = kp.const(WARP), kp.const(SECTOR // narrowest)
  for pass = 0, (8 * key_bytes - 1) // BITS do
    args.pass = pass
    kp.parallel_for(teams, args, kernels.count)
    kp.parallel_for(columns, { places = places, COLUMNS = kp.const(COLUMNS) }, place)
    kp.parallel_for(teams, args, kernels.move)
    args.keys, args.keys_out, args.values, args.values_out = args.keys_out, args.keys, args.values_out, args.values
  end
  args.keys, args.keys_out, args.values, args.values_out = spare_keys, keys, spare_values, values
  kp.parallel_for(teams, args, kernels.copy)
end

-- A clone of a view with gaps would go by way of the host.
local assign = kp.kernel { name = "sort.pack", "to(i) = from(i);" }

---@param keys kpar.View
---@param values kpar.View?
---@param keys_have_gaps boolean
---@param values_have_gaps boolean
---@param key_bytes integer
---@param value_bytes integer
return function(keys, values, keys_have_gaps, values_have_gaps, key_bytes, value_bytes)
  local n = #keys
  local packed_keys <close> = keys_have_gaps and kp.view(keys.type, n) or nil
  local packed_values <close> = values_have_gaps and values and kp.view(values.type, n) or nil
  if packed_keys then kp.parallel_for(n, { to = packed_keys, from = keys }, assign) end
  if values and packed_values then kp.parallel_for(n, { to = packed_values, from = values }, assign) end
  sort(packed_keys or keys, packed_values or values, key_bytes, value_bytes)
  if packed_keys then kp.parallel_for(n, { to = keys, from = packed_keys }, assign) end
  if values and packed_values then kp.parallel_for(n, { to = values, from = packed_values }, assign) end
end
