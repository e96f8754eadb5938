-- A radix sort from the lowest digit up. Each thread owns a run of neighbouring keys. A pass counts each run's digits,
-- scans the counts into places, and moves the keys there in order, which keeps it stable. It uses none of Lua's
-- standard libraries, since a host need not open them.
---@type kpar
local kp = ...

-- A CPU wants few passes over long runs. A GPU wants many threads, whose counters must fit its shared memory.
local CPU = { bits = 8, threads = 1, run = 1 << 16 }
local GPU = { bits = 4, threads = 128, run = 64 }

-- For each type, C that maps a key to an unsigned integer in the same order. Both zeros map alike, and NaN comes last.
local function float(unsigned)
  return "typedef " .. unsigned .. [[ BITS;
    static BITS ordered(KEY key) {
      union { KEY real; BITS bits; } both;
      both.real = key;
      BITS sign = (BITS)1 << (8 * sizeof key - 1);
      return key != key ? ~(BITS)0 : key == 0 ? sign : key < 0 ? ~both.bits : both.bits | sign;
    }]]
end
local SIGNED = "static u64 ordered(KEY key) { return (u64)key + ((u64)1 << (8 * sizeof key - 1)); }"
local UNSIGNED = "static u64 ordered(KEY key) { return key; }"
local ORDERED = { f16 = float "u16", bf16 = float "u16",
  f32 = float "u32", f64 = float "u64", i8 = SIGNED, i16 = SIGNED, i32 = SIGNED, i64 = SIGNED }

---@param before string C for each digit `d` of a run
---@param each string C for each key `i` of the run, whose digit is `d`
---@param after string? as `before`
---@return table
local function over_runs(before, each, after)
  return {
    kp.scratch("bins", "i64", { "DIGITS", "team_size" }),
    kp.team_thread_range("t", "team_size") {
      kp.let("run", "league_rank * team_size + t"),
      "for (int d = 0; d < DIGITS; d++) " .. before,
      "for (i64 i = run * RUN, end = min(i + RUN, extent(keys, 0)); i < end; i++) {" ..
        "KEY key = keys(i); int d = (ordered(key) >> shift) & (DIGITS - 1); " .. each .. " }",
      after and "for (int d = 0; d < DIGITS; d++) " .. after or false,
    },
  }
end

---@param header string
---@return table<string, kpar.Kernel>
local function make_kernels(header)
  local start, move = "bins(d, t) = places(d, run);", "i64 at = bins(d, t)++; keys_out(at) = key;"
  return {
    varying_bits = kp.kernel { name = "sort.varying_bits", header = header, reduce = { kp.bor "some", kp.band "all" },
      "u64 bits = ordered(keys(i)); some |= bits; all &= bits;" },
    count = kp.kernel { name = "sort.count", header = header,
      over_runs("bins(d, t) = 0;", "bins(d, t)++;", "places(d, run) = bins(d, t);") },
    place = kp.kernel { name = "sort.place", scan = kp.sum("before", "i64"),
      "i64 count = counts(i); if (final) counts(i) = before; before += count;" },
    move_keys = kp.kernel { name = "sort.move", header = header, over_runs(start, move) },
    move_pairs = kp.kernel { name = "sort.move", header = header,
      over_runs(start, move .. "values_out(at) = values(i);") },
    copy = kp.kernel { name = "sort.copy", "to(i) = from(i);" },
  }
end

local kernels_by_header = {}

---@param keys kpar.View
---@param values kpar.View?
---@param on_gpu boolean
return function(keys, values, on_gpu)
  if #keys < 2 then return end
  local header, shape, n = ORDERED[keys.type] or UNSIGNED, on_gpu and GPU or CPU, #keys
  local kernels = kernels_by_header[header] or make_kernels(header)
  kernels_by_header[header] = kernels

  local digits, league = 1 << shape.bits, (n - 1) // (shape.threads * shape.run) + 1
  local teams = kp.team { league, team_size = shape.threads, vector_length = 1 }
  local places <close> = kp.view("i64", { digits, league * shape.threads })
  local counts <close> = places:reshape { #places }
  local spare_keys <close> = kp.view(keys.type, n)
  local spare_values <close> = values and kp.view(values.type, n)
  local args = { keys = keys, keys_out = spare_keys, values = values, values_out = spare_values, places = places,
    KEY = kp.type(keys.type), DIGITS = kp.const(digits), RUN = kp.const(shape.run) }

  -- Bits that all keys share need no pass. Every kernel is launched whatever the keys, so that a pack gets them all.
  local some, all = kp.parallel_reduce(n, args, kernels.varying_bits)
  local differing, shift = some == all and 1 or some ~ all, 0
  while differing >> shift ~= 0 do
    while (differing >> shift) & 1 == 0 do shift = shift + 1 end
    args.shift = shift
    kp.parallel_for(teams, args, kernels.count)
    kp.parallel_scan(#counts, { counts = counts }, kernels.place)
    kp.parallel_for(teams, args, values and kernels.move_pairs or kernels.move_keys)
    args.keys, args.keys_out, args.values, args.values_out = args.keys_out, args.keys, args.values_out, args.values
    shift = shift + shape.bits
  end
  local astray = args.keys == keys and 0 or n
  kp.parallel_for(astray, { to = keys, from = spare_keys }, kernels.copy)
  if values and spare_values then kp.parallel_for(astray, { to = values, from = spare_values }, kernels.copy) end
end
