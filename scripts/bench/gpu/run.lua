-- Checks and times each GPU benchmark beside its baseline, and prints a row for it. Exits with 1 if a result is wrong.
--   build/gpu_bench scripts/bench/gpu/run.lua [CUB_LIBRARY]
-- KPAR_SPACE chooses the GPU. The library is built as the head of cub.cu says.
local folder = arg[0]:gsub("[^/]*$", "", 1)
local kp, cases = require "kpar", dofile(folder .. "cases.lua")
local cuda = rawget(_G, "cuda")

-- `min` is the share of the baseline's speed to reach, and `extra` the seconds that a run may take beyond it.
-- With neither there is no target, and with no baseline the case is only checked.
local BENCHMARKS = {
  { name = "triad", baseline = "device copy", unit = "GB/s", times = 20, min = 0.95 },
  { name = "triad32", baseline = "device copy", unit = "GB/s", times = 20, min = 0.95 },
  { name = "reduce", baseline = "CUB", unit = "GB/s", times = 20, min = 0.95 },
  { name = "scan", baseline = "CUB", unit = "GB/s", times = 20, min = 0.9 },
  { name = "histogram", baseline = "CUB", unit = "GB/s", times = 20, min = 0.8 },
  { name = "sort", baseline = "CUB", unit = "Gkeys/s", times = 3, min = 0.4 },
  { name = "stencil", baseline = "device copy", unit = "GB/s", times = 20, min = 0.8 },
  { name = "transpose", baseline = "device copy", unit = "GB/s", times = 20, min = 0.85 },
  { name = "gemm", baseline = "plain CUDA", unit = "GFLOP/s", times = 5, min = 0.95 },
  { name = "spmv", baseline = "plain CUDA", unit = "GB/s", times = 20, min = 0.95 },
  { name = "launch", baseline = "cuLaunchKernel", times = 10000, extra = 1e-6 },
  { name = "cg", baseline = "the same launches", times = 200, min = 1.5 },
  { name = "upload", baseline = "pinned copy", unit = "GB/s", times = 3 },
  { name = "stream" },
}
local ROUNDS = 7

---@param name string
---@return userdata
local function plain(name)
  local file <close> = assert(io.open(folder .. "plain.cu"))
  return cuda.compile(file:read "a", name)
end

assert(kp.space():find "^cuda", "there is no GPU in use: set KPAR_SPACE to cuda or cudasim")
---@type GpuSetting
local setting = { small = kp.space() == "cudasim", plain = plain, cub = arg[1] }

-- The least seconds for one run of each side. They take turns, so that both see the same clocks and heat.
---@param sides GpuSide[]
---@param times integer
---@return number[]
local function measure(sides, times)
  local min = {}
  for _ = 1, setting.small and 1 or ROUNDS do
    for s, side in ipairs(sides) do
      local start = kp.time()
      side.run(times)
      min[s] = math.min(min[s] or math.huge, (kp.time() - start) / times)
    end
  end
  return min
end

---@param benchmark table
---@return string verdict
---@return string figures
local function judge(benchmark)
  local sides = { cases[benchmark.name](setting) }
  for s, side in ipairs(sides) do
    if not side.is_right() then
      return "FAILED", "a wrong result from " .. (s == 1 and "kparlua" or benchmark.baseline)
    end
  end
  if not benchmark.baseline then return "passed", "right; it is not timed" end
  local seconds, rates, figures = measure(sides, setting.small and 1 or benchmark.times), {}, {}
  for s, side in ipairs(sides) do
    rates[s] = side.work / seconds[s]
    figures[s] = benchmark.unit and ("%.5g %s"):format(rates[s] / 1e9, benchmark.unit)
      or ("%.2f us"):format(seconds[s] * 1e6)
  end
  if not sides[2] then return "alone", ("%s; right, but %s was not built"):format(figures[1], benchmark.baseline) end
  local both = ("%s; %s %s"):format(figures[1], benchmark.baseline, figures[2])
  if setting.small then return "passed", both .. "; simulated, so no target applies" end
  local share, extra = rates[1] / rates[2], seconds[1] - seconds[2]
  if not benchmark.min and not benchmark.extra then return "passed", ("%s; %.1f%%"):format(both, 100 * share) end
  if benchmark.min then
    return share >= benchmark.min and "passed" or "slow",
      ("%s; %.1f%%, target %.0f%%"):format(both, 100 * share, 100 * benchmark.min)
  end
  return extra <= benchmark.extra and "passed" or "slow",
    ("%s; %+.2f us, target %+.0f"):format(both, extra * 1e6, benchmark.extra * 1e6)
end

local failed = false
for _, benchmark in ipairs(BENCHMARKS) do
  local ran, verdict, figures = pcall(judge, benchmark)
  if not ran then verdict, figures = "FAILED", tostring(verdict):gsub("%s*\n%s*", " ") end
  print(("%-28s %-7s %s"):format("benchmark " .. benchmark.name, verdict, figures))
  io.stdout:flush()
  failed = failed or verdict == "FAILED"
  collectgarbage()
end
os.exit(not failed, true)
