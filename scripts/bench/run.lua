-- What `./dev bench` runs: kparlua beside plain C and Kokkos, as Markdown tables.
--   kparlua run.lua BUILD [--rounds N] [--settle SECONDS] [--chart FILE] [NAME...]
-- The name "ordinary" stands for all of the first table.
local here = arg[0]:match "(.*)/" or "."
package.path = here .. "/?.lua;" .. package.path
local measure = require "measure"
local command, kernel = measure.command, measure.kernel

local build, options, wanted = table.remove(arg, 1), { rounds = "3", settle = "3" }, {}
while #arg > 0 do
  local word = table.remove(arg, 1)
  if word == "--rounds" or word == "--settle" or word == "--chart" then
    options[word:sub(3)] = table.remove(arg, 1)
  else
    wanted[word] = true
  end
end
local rounds = assert(math.tointeger(options.rounds), "--rounds takes a whole number")
assert(tonumber(options.settle), "--settle takes a number of seconds")
local everything = not next(wanted)

local kparlua = command(build .. "/kparlua", "--space", "openmp")
local BOUND = "OMP_PROC_BIND=spread OMP_PLACES=threads " -- what Kokkos asks for, given to all
local ours = BOUND .. kparlua .. " " .. command(here .. "/kernels.lua")
local plain = BOUND .. command(build .. "/bench/baseline")
local has_kokkos = os.execute(command("test", "-x", build .. "/bench/kokkos"))
assert(has_kokkos or not options.chart, "the chart needs Kokkos")

-- The twelve, with the bytes that a memory-bound one must read and write.
local TWELVE = {
  { "triad", 24 << 25 }, { "tiny_launch" }, { "dot" }, { "scan", 16 << 23 }, { "stencil", 16 * 200 ^ 3 },
  { "transpose", 16 * 4000 ^ 2 }, { "spmv", (12 * 27 + 20) << 18 }, { "yax", 8 * 2000 ^ 2 }, { "batched_gemm" },
  { "nbody" }, { "pointwise_math" }, { "histogram", 8 << 23 },
}

---@param seconds number?
---@return string
local function duration(seconds)
  if not seconds then return "" end
  for _, unit in ipairs { { "s", 1 }, { "ms", 1e3 }, { "us", 1e6 } } do
    if seconds * unit[2] >= 1 then return ("%.3g %s"):format(seconds * unit[2], unit[1]) end
  end
  return ("%.0f ns"):format(seconds * 1e9)
end

---@param ratio number?
---@return string
local function times(ratio) return ratio and ("%.2f"):format(ratio) or "" end

---@param cells string[]
local function row(cells)
  for c = 1, 8 do cells[c] = ("%" .. (c == 1 and "-38" or "9") .. "s"):format(cells[c] or "") end
  print("| " .. table.concat(cells, " | ") .. " |")
  io.stdout:flush()
end

---@param titles string[]
local function heading(titles)
  row(titles)
  row { "---", "---:", "---:", "---:", "---:", "---:", "---:", "---:" }
end

---@type bench.Case[]
local ORDINARY = dofile(here .. "/ordinary/cases.lua")

-- These have a cache of their own, so that the winners outlast the timing of a cold start.
---@param cases bench.Case[]
local function run_ordinary(cases)
  local program = ("KPAR_CACHE_DIR=%s %s%s %s"):format(command(build .. "/bench/scratch/ordinary"), BOUND, kparlua,
    command(here .. "/ordinary/kernels.lua"))
  local names, means = {}, { 1, 1, 1, 1 }
  for c, case in ipairs(cases) do names[c] = case.name end
  measure.output(program .. " " .. command("--settle", options.settle, table.unpack(names)))
  heading { "ordinary kernel", "kparlua", "C", "speed-up", "untuned", "Kokkos", "speed-up", "untuned" }
  for _, case in ipairs(cases) do
    local trials = {
      tuned = kernel(program, case.name),
      untuned = kernel("KPAR_TUNE=0 " .. program, case.name),
      c = kernel(BOUND .. command(build .. "/bench/ordinary_c"), case.name),
    }
    if has_kokkos then trials.kokkos = kernel(BOUND .. command(build .. "/bench/ordinary_kokkos"), case.name) end
    local t = measure.in_turn(case.name, rounds, trials, case.tolerance)
    local ratios = { t.c / t.tuned, t.c / t.untuned, t.kokkos and t.kokkos / t.tuned,
      t.kokkos and t.kokkos / t.untuned }
    row { case.name, duration(t.tuned), duration(t.c), times(ratios[1]), times(ratios[2]), duration(t.kokkos),
      times(ratios[3]), times(ratios[4]) }
    for m = 1, 4 do means[m] = ratios[m] and means[m] * ratios[m] ^ (1 / #cases) end
  end
  if #cases < #ORDINARY then return end
  row { "geometric mean", "", "", times(means[1]), times(means[2]), "", times(means[3]), times(means[4]) }
end

-- The best of three C loops over arrays far larger than the cache, in bytes a second.
---@return number
local function bandwidth()
  local best = 0
  for name, bytes in pairs { triad = 24 << 25, negate = 16 << 26, long_dot = 16 << 25 } do
    best = math.max(best, bytes / measure.in_turn(name, rounds, { kernel(plain, name) })[1])
  end
  return best
end

---@param name string
---@return table<string, number>
local function race(name)
  local trials = { ours = kernel(ours, name), c = kernel(plain, name) }
  if has_kokkos then
    trials.kokkos = kernel(BOUND .. command(build .. "/bench/kokkos"), name)
    trials.fast = kernel(BOUND .. command(build .. "/bench/kokkos_fast"), name)
  end
  return measure.in_turn(name, rounds, trials)
end

local function run_twelve()
  local bars, means, peak = {}, { 1, 1, 1 }, nil
  for _, case in ipairs(TWELVE) do
    local name, bytes = case[1], case[2]
    if everything or wanted[name] then
      local t = race(name)
      local ratios = { t.kokkos and t.kokkos / t.ours, t.fast and t.fast / t.ours, t.c / t.ours, name = name }
      peak = peak or bytes and bandwidth()
      row { name, duration(t.ours), duration(t.c), times(ratios[3]), duration(t.kokkos), times(ratios[1]),
        times(ratios[2]), bytes and ("%.0f%%"):format(100 * bytes / t.ours / peak) }
      bars[#bars + 1] = ratios
      for m = 1, 3 do means[m] = ratios[m] and means[m] * ratios[m] ^ (1 / #TWELVE) end
    end
  end
  if #bars < #TWELVE then return end
  row { "geometric mean", "", "", times(means[3]), "", times(means[1]), times(means[2]),
    ("%.1f GB/s"):format(peak / 1e9) }
  bars[#bars + 1] = { means[1], means[2], name = "geometric mean" }
  if not options.chart then return end
  local file <close> = assert(io.open(options.chart, "w"))
  assert(file:write(require "chart" (bars)))
end

---@param label string
---@param mine bench.Trial
---@param other bench.Trial
---@param tolerance number?
---@return number speed_up
local function pair(label, mine, other, tolerance)
  local t = measure.in_turn(label, rounds, { mine, other }, tolerance)
  row { label, duration(t[1]), duration(t[2]), times(t[2] / t[1]) }
  return t[2] / t[1]
end

---@param program string
---@return bench.Trial
local function solver(program)
  return function()
    local iterations, seconds = measure.output(program):match "(%d+) iterations,.-(%S+) s"
    return assert(tonumber(seconds)), tonumber(iterations)
  end
end

local scratch = build .. "/bench/scratch"

local function first_result()
  local source = assert(io.open(scratch .. "/small.c", "w"))
  source:write "void add(long n, double *a, double *b, double *c) { for (long i = 0; i < n; i++) a[i] = b[i] + c[i]; }"
  source:close()
  local script = kparlua .. " " .. command("-e", 'local a, b = kp.view("f64", 99), kp.view("f64", 99):fill(1) '
    .. 'kp.parallel_for(99, { a = a, b = b }, "a(i) = b(i) + 2 * b(i);") assert(a[98] == 3)')
  pair("first result, cold : cc -O3 -shared", measure.process(script, command("rm", "-rf", scratch .. "/cache")),
    measure.process(command("cc", "-O3", "-shared", "-fPIC", "-o", scratch .. "/small.so", scratch .. "/small.c")))
  pair("first result, warm : lua5.4 -e ''", measure.process(script), measure.process "lua5.4 -e ''")
end

local function ten_times()
  for _, name in ipairs { "triad", "scan", "stencil", "spmv", "histogram" } do
    local large, small = kernel(ours, name .. "*10"), kernel(ours, name)
    pair(name .. " x 10, over 10 : x 1", function() return large() / 10 end, function() return (small()) end)
  end
end

local function read_matrix()
  local path = scratch .. "/large.mtx"
  if not os.execute "python3 -c 'import scipy' 2>/dev/null" then return row { "load_mtx : needs SciPy" } end
  measure.output(command("python3", "-c", "import sys, scipy.io, scipy.sparse as s; "
    .. "scipy.io.mmwrite(sys.argv[1], s.random_array((10**6, 10**6), density=1e-5, rng=1))", path))
  local lua = ("local t = kp.time() local A = kp.load_mtx(%q) t = kp.time() - t "):format(path)
    .. 'print("mtx " .. t .. " " .. kp.parallel_reduce(#A.val, { v = A.val }, "acc += v(i);")) os.exit()'
  local python = "import sys, time, scipy.io; t = time.time(); A = scipy.io.mmread(sys.argv[1]); "
    .. "print('mtx', time.time() - t, A.sum())"
  pair("load_mtx of 10^7 entries : SciPy", kernel(kparlua .. " " .. command("-e", lua), path),
    kernel(command("python3", "-c", python), path))
  os.remove(path)
end

local function graphs()
  local product, count = 1, 0
  local lines = measure.output(BOUND .. kparlua .. " " .. command(here .. "/graphs.lua"))
  for name, size, replayed, called in lines:gmatch "(%S+) (%d+) (%S+) (%S+)\n" do
    row { ("%s %s, replayed : called"):format(name, size), duration(tonumber(replayed)), duration(tonumber(called)),
      times(called / replayed) }
    product, count = product * called / replayed, count + 1
  end
  row { "geometric mean", "", "", times(product ^ (1 / count)) }
end

local function against_numba()
  if not os.execute "python3 -c 'import numba' 2>/dev/null" then return row { "python : needs Numba" } end
  local cases = dofile(here .. "/python/trials.lua")(here .. "/python", build .. "/bench", BOUND, options.settle)
  for _, stage in ipairs { "cold", "warm", "steady" } do
    local product = 1
    for _, case in ipairs(cases) do
      product = product * pair(("Python %s, %s : Numba"):format(case.name, stage), case.ours[stage], case.numba[stage])
    end
    row { "geometric mean", "", "", times(product ^ (1 / #cases)) }
  end
end

local PAIRS = {
  { "tiled_gemm", function() pair("tiled_gemm : C", kernel(ours, "tiled_gemm"), kernel(plain, "tiled_gemm")) end },
  { "cg", function()
    pair("cg.lua, 2 million rows : C",
      solver(BOUND .. kparlua .. " " .. command(here .. "/../cg.lua", "--size", "128")),
      solver(BOUND .. command(build .. "/bench/cg", "128")), 0.01)
  end },
  { "one_line", function()
    pair("one-line launch : prepared", kernel(ours, "one_line"), kernel(ours, "tiny_launch"))
  end },
  { "team_size", function() pair("yax, team_size 256 : auto", kernel(ours, "yax_256"), kernel(ours, "yax")) end },
  { "schedule", function()
    pair("triangle, dynamic : static", kernel(ours, "triangle_dynamic"), kernel(ours, "triangle_static"))
  end },
  { "first_result", first_result },
  { "ten_times", ten_times },
  { "mtx", read_matrix },
  { "graphs", graphs },
  { "python", against_numba },
}

local ordinary = {}
for _, case in ipairs(ORDINARY) do
  if everything or wanted.ordinary or wanted[case.name] then ordinary[#ordinary + 1] = case end
  wanted[case.name] = nil
end
wanted.ordinary = nil

local known = {}
for _, case in ipairs(table.move(PAIRS, 1, #PAIRS, #TWELVE + 1, { table.unpack(TWELVE) })) do known[case[1]] = true end
for name in pairs(wanted) do assert(known[name], "there is no benchmark " .. name) end

if #ordinary > 0 then
  run_ordinary(ordinary)
  if not everything and not next(wanted) then return end
  print()
end
heading { "benchmark : what it is set against", "kparlua", "C, other", "speed-up", "Kokkos", "speed-up", "fast-math",
  "bandwidth" }
run_twelve()
for _, case in ipairs(PAIRS) do
  if everything or wanted[case[1]] then case[2]() end
end
