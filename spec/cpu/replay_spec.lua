local kp = require "kpar"
local support = require "spec.support"

local function run(script, env)
  env.KPAR_SPACE = "openmp"
  return support.succeeded(support.kparlua({ "-e", script }, { env = env }))
end

describe("a replay on a CPU", function()
  if kp.space() ~= "openmp" then return pending "needs threads" end

  it("gives the bits of the calls where launches wrap, clamp and set boundaries", function()
    run('for seed = 1, 400 do require "spec.support.edge_graph" (seed) end', { KPAR_TEST_REPLAY = "blocks" })
  end)

  it("fuses across a wrap of the outermost index, but not one of half its range", function()
    local function explain(k)
      local args = { u = kp.view("f64", 4000), v = kp.view("f64", 4000), n = 4000, k = k }
      return kp.graph(function()
        kp.parallel_for(4000, args, "v(i) = u((i + k) % n);")
        kp.parallel_for(4000, args, "u(i) += v(i);")
      end):explain()
    end
    support.contains(explain(1), "a pass of 2 launches")
    support.contains(explain(2000), "a pass of 1 launch", "at no bounded distance")
  end)

  it("moves a launch to the next pass if it shares views with that alone", function()
    local x, p, r = kp.view("f64", 4000), kp.view("f64", 4000):fill(1), kp.view("f64", 4000):fill(2)
    local graph = kp.graph(function()
      x:assign(x + p)
      p:assign(p + (r * r):sum())
    end)
    assert.matches("a pass of 1 launch:.*a pass of 2 launches.*\n.*\n.*needs the result", graph:explain())
    graph:run(2)
    assert.same({ 16002, 32001 }, { x:min(), p:max() })
  end)

  it("names the launch that began a pass, though it has moved on", function()
    local x, p, r = kp.view("f64", 4000), kp.view("f64", 4000), kp.view("f64", 4000)
    local line = debug.getinfo(1, "l").currentline
    local graph = kp.graph(function()
      p:assign(p + (x * x):sum())
      p:assign(p + (r * r):sum())
    end)
    assert.matches(("iterations\n  %%([^\n]*:%d, which has moved[^\n]*needs the result"):format(line + 2),
      graph:explain())
  end)

  it("shares passes with the replays that follow it, and counts its own launches", function()
    support.contains(run([[
      local x = kp.view("f64", 1 << 19)
      local graph = kp.graph(function() kp.parallel_for(#x, { x = x }, "x(i) += 1;") end)
      kp.set_threads(2)
      graph:run()
      local before = kp.stats()
      graph:run(2)
      print(kp.stats().launches - before.launches, kp.stats().passes - before.passes, x:min(), x:max())
      print(graph:explain())]], { KPAR_TUNE = 0 }), "2\t1\t3.0\t3.0", "up to 2 replays")
  end)
end)
