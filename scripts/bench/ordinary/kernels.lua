-- kparlua's side of the ordinary kernels. Prints "name seconds checksum" for each name given, or for all.
--   kparlua scripts/bench/ordinary/kernels.lua [--settle SECONDS] [NAME...]
-- With --settle each first runs until the tuner has compiled nothing for that long.
local kp = require "kpar"
local here = arg[0]:match "(.*)/" or "."
local seconds = dofile(here .. "/../measure.lua").seconds

local patience = arg[1] == "--settle" and table.remove(arg, 1) and assert(tonumber(table.remove(arg, 1))) or 0

---@param case bench.Case
---@return table
local function arguments(case)
  local args = {}
  for name, value in pairs(case.scalars) do args[name] = value end
  for name, view in pairs(case.views) do
    local v = kp.view(view[1], { table.unpack(view, 2) })
    kp.parallel_for(#v, { p = v:reshape { #v } }, ("p(i) = %s;"):format(case.values[name]))
    args[name] = v
  end
  return args
end

---@param run function
local function settle(run)
  local tuned, since = kp.stats().tuned, kp.time()
  while kp.time() < since + patience do
    run()
    if kp.stats().tuned ~= tuned then tuned, since = kp.stats().tuned, kp.time() end
  end
end

---@param case bench.Case
---@return number seconds
---@return number checksum
local function measure(case)
  local args, policy = arguments(case), #case.box == 1 and kp.range(case.box[1]) or kp.mdrange(case.box)
  local kernel = kp.kernel { case.body, reduce = not case.out and kp.minloc("least", "where") or nil }
  local launch, least, where = case.out and kp.parallel_for or kp.parallel_reduce, nil, nil
  local function run() least, where = launch(policy, args, kernel) end
  settle(run)
  local time, out = seconds(case.calls, run, 10), args[case.out]
  if not out then return time, least + (where or 0) end
  return time, (kp.parallel_reduce(#out, { p = out:reshape { #out } }, "acc += (f64)p(i) * (1 + i % 3);"))
end

local wanted = {}
for _, name in ipairs(arg) do wanted[name] = true end
for _, case in ipairs(dofile(here .. "/cases.lua")) do
  if #arg == 0 or wanted[case.name] then print(("%s %.6e %.12e"):format(case.name, measure(case))) end
  collectgarbage()
end
