-- Work for fault_host: cells, and recording and replaying graphs. A graph that has been recorded outlives a failure.
local space = ...
local x, steps, inner, outer

-- Lua makes the metatable of its long buffers on first use, and never mends it if that runs out of memory.
assert(("x"):rep(1 << 16))

local function nothing() end

local function record(kp)
  local step = debug.getregistry()["kpar.recorder"].step
  local y, before = kp.view("f64", 4), kp.cell(2, "i64") * 2
  inner = kp.graph(function()
    local weights = kp.from("f64", { 1, 2, 3, 4 })
    kp.parallel_for(4, { x = x, y = y, w = weights, s = steps }, "y(i) = w(i) * x(i) + s;")
    local total = kp.parallel_reduce(4, { y = y }, "acc += y(i);")
    kp.parallel_for(4, { x = x, y = y, w = y, s = total / before }, "x(i) = y(i) + s;")
    steps:set(steps + 1)
  end)
  outer = kp.graph(function()
    kp.deep_copy(x, y:fill(1))
    inner:run()
    inner:repeat_while(steps:lt(2), 5)
    step("nothing", "waits", 1, nothing, steps)
  end)
end

local function job()
  local kp = require "kpar"
  kp.set_space(space)
  if x then pcall(kp.fence) end -- a GPU may not yet have reported the last try's failure
  if not outer then
    x, steps = kp.view("f64", 4), kp.cell(0)
    record(kp)
  end
  steps:set(0)
  outer:run()
  assert(x[0] == 19.25 and x[3] == 41.75 and inner:repeat_while(steps:lt(4), 5) == 2, "wrong answer")
  assert(inner:explain():find "^a graph of", "wrong answer")
end

return job, require "spec.support.faults.judge" (job), true
