-- kpar_interrupt from another thread and from a signal's handler. See spec/support/embed/interrupter.c.
local jit = require "spec.support.jit"
local support = require "spec.support"

local function host(mode, code, env)
  return support.succeeded(support.run({ support.build .. "/interrupt_host", mode, code }, { env = env, timeout = 60 }))
end

-- Prints how a launch that never ends did so, and then the result of one that does.
local ENDLESS = [[
  local x, body = kp.view("i32", 1), "while (*(volatile i32 *)&x(0) == 0) {} acc += 1;"
  local function count(n) return kp.parallel_reduce(n, { x = x }, body) end
  count(0)
  soon()
  print(select(2, pcall(count, 1000)))
  x[0] = 1
  return count(1000)]]

describe("kpar_interrupt", function()
  for _, mode in ipairs { "thread", "signal" } do
    it("from a " .. mode .. " ends a launch, and the next one runs", function()
      for _, space in ipairs { "serial", "openmp", "cudasim" } do
        assert.matches(":2: interrupted\n1000.0\n$", host(mode, ENDLESS, { KPAR_SPACE = space }))
      end
    end)

    it("from a " .. mode .. " ends a compile", function()
      local env = jit.environment { KPAR_CC = jit.program "exec sleep 600", KPAR_SPACE = "serial" }
      assert.matches(":1: interrupted\n$", host(mode, "soon() kp.parallel_reduce(1, {}, 'acc += 1;')", env))
    end)
  end

  it("ends a loop of brief launches", function()
    assert.matches("interrupted\n$", host("thread", "soon() while true do kp.parallel_reduce(1, {}, 'acc += 1;') end"))
  end)

  it("is raised once, though it has also ended a launch in a GPU's queue, and spoils no later reduction", function()
    assert.equal("went on\n", host("thread", [[
      local x, sum = kp.view("f64", 1 << 16), kp.cell(0)
      local function add() kp.parallel_reduce(#x, { x = x }, "acc += x(i);", { into = sum }) end
      local graph = kp.graph(add)
      for k, step in ipairs { add, function() graph:run() end } do
        step()
        for round = 1, 4 do
          soon()
          pcall(function() while true do step() end end)
          x:fill(10 * k + round)
          step()
          assert(sum:get() == #x * (10 * k + round), sum:get() / #x)
        end
      end
      return "went on"]], { KPAR_SPACE = "cudasim" }))
  end)

  it("ends a replay, however it repeats, and the next one runs", function()
    local code = [[
      local x, t = kp.view("f64", 1 << 14), kp.cell(0)
      local function tick() t:set(t + 1) end
      local graph = kp.graph(function() kp.parallel_for(#x, { x = x }, "x(i) += 1;") tick() end)
      local sums, empty = kp.graph(tick), kp.graph(function() end)
      local outer = kp.graph(function() graph:repeat_while(t:ge(0), 1e15) end)
      graph:run()
      for _, replay in ipairs {
        function() graph:run(1e15) end, function() graph:repeat_while(t:ge(0), 1e15) end, function() outer:run() end,
        function() sums:run(1e15) end, function() sums:repeat_while(t:ge(0), 1e15) end, function() empty:run(1e15) end,
      } do
        soon()
        local _, problem = pcall(replay)
        assert(problem:find ":%d+: interrupted", problem)
        t:set(0)
        local before = x[9]
        assert(graph:repeat_while(t:lt(3), 10) == 3 and x[9] == before + 3)
      end
      return "went on"]]
    for _, space in ipairs { "openmp", "cudasim" } do
      assert.equal("went on\n", host(space == "openmp" and "thread" or "signal", code, { KPAR_SPACE = space }))
    end
  end)

  it("leaves no more than one replay unfinished, though several share a pass", function()
    assert.equal("true\n", host("thread", [[
      local x = kp.view("f64", 1 << 19)
      local graph = kp.graph(function() kp.parallel_for(#x, { x = x }, "x(i) += 1;") end)
      graph:run(9)
      soon()
      assert(not pcall(graph.run, graph, 1e15))
      return tostring(x:max() - x:min() <= 1)]], { KPAR_SPACE = "openmp", KPAR_TEST_REPLAY = "blocks" }))
  end)

  it("ends a replay inside an iteration", function()
    local code = ENDLESS:gsub("pcall%(count, 1000%)", "pcall(graph.run, graph)")
      :gsub("soon%(%)", "local graph = kp.graph(function() count(1000) count(1000) end) soon()")
    assert.matches("interrupted\n  in a replay of .*\n1000.0\n$", host("thread", code, { KPAR_SPACE = "openmp" }))
  end)

  it("ends Lua's own loop only through the host's hook", function()
    local wait = "soon() local began = kp.time() while kp.time() < began + %s do end return 'went on'"
    assert.equal("went on\n", host("signal", wait:format(0.1)))
    assert.matches("interrupted\n$", host("signal", "watch() " .. wait:format(50)))
  end)

  it("may race with launches, with idleness, and with opening and closing states", function()
    assert.equal("", host("storm", [[
      for _ = 1, 20 do
        local ran, result = pcall(kp.parallel_reduce, 1 << 16, {}, "acc += 1;")
        assert(ran and result == 1 << 16 or result:find "interrupted$", result)
      end]], { KPAR_SPACE = "openmp" }))
  end)
end)
