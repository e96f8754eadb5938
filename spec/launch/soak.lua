-- usage: ./dev run [--space NAME] spec/launch/soak.lua [LAUNCHES [KERNELS]]
-- Fails unless memory, mappings and open files stay flat through a million launches and 2,000 distinct kernels.
local kp = require "kpar"

local launches, kernels = tonumber(arg[1] or 1000000), tonumber(arg[2] or 2000)

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

local function measure()
  local process = read("/proc/self/stat"):match "%d+"
  local listing <close> = assert(io.popen("ls /proc/" .. process .. "/fdinfo"))
  return {
    kib = tonumber(read("/proc/self/status"):match "VmRSS:%s*(%d+)"),
    mappings = select(2, read("/proc/self/maps"):gsub("\n", "")),
    files = select(2, listing:read("a"):gsub("\n", "")),
  }
end

-- The collector makes a sawtooth, so the peaks of the first half are compared with those of the second.
local function soak(what, rounds, work)
  local peaks = { {}, {} }
  for round = 1, rounds do
    work(round)
    if round % math.max(rounds // 100, 1) == 0 then
      local peak = peaks[2 * round <= rounds and 1 or 2]
      for key, value in pairs(measure()) do peak[key] = math.max(peak[key] or 0, value) end
    end
  end
  local early, late = table.unpack(peaks)
  print(("%s: peaks of %d then %d KiB, %d then %d mappings, %d then %d files"):format(what, early.kib, late.kib,
    early.mappings, late.mappings, early.files, late.files))
  assert(late.kib <= 1.1 * early.kib + 2048 and late.mappings <= 1.2 * early.mappings and late.files <= early.files + 1,
    "something grows")
end

local x = kp.view("f64", 64)
soak(launches .. " launches", launches // 4, function(round)
  local y <const> = kp.view("f64", 64)
  kp.parallel_for(64, { x = x, a = round }, "x(i) = a;")
  assert(kp.parallel_scan(64, { x = x, y = y }, "if (final) y(i) = acc; acc += x(i);") == 64 * round)
  assert(kp.parallel_reduce(kp.team { 2, team_size = 2 }, { y = y }, {
    kp.scratch("s", "f64", 2), kp.team_thread_range("i", 2) "s(i) = y(i);", "acc += s(1);",
  }) == 2 * round)
  local counted, counts = pcall(kp.parallel_reduce, 4, { n = round },
    { reduce = kp.sum("c", "i64", 2), "assert(n % 1000); c(i % 2) += 1;" })
  assert(counted == (round % 1000 ~= 0) and (not counted or counts[1] == 2))
end)

soak(kernels .. " kernels", kernels, function(k)
  assert(kp.parallel_reduce(10, {}, "acc += i * " .. k .. ";") == 45 * k)
end)
