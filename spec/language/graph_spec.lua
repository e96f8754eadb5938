local kp = require "kpar"
local support = require "spec.support"
local refused = support.refused

local function line() return "graph_spec.lua:" .. debug.getinfo(2, "l").currentline end

-- `program` returns its step and its views.
local function replays_as_called(program)
  local step, expected = program()
  local launches = kp.stats().launches
  for _ = 1, 3 do step() end
  launches = kp.stats().launches - launches
  local recorded, views = program()
  local graph = kp.graph(recorded)
  local before = kp.stats().launches
  graph:run()
  graph:run(2)
  assert.equal(launches, kp.stats().launches - before)
  for v, view in ipairs(views) do assert.same(expected[v]:totable(), view:totable()) end
  return graph
end

describe("a replay", function()
  it("of conjugate gradients gives the bits of the calls", function()
    replays_as_called(function()
      local n = 3001
      local x, r, q = kp.view("f64", n), kp.uniform(1, n), kp.view("f64", n)
      local p, rr = r:clone(), kp.cell((r * r):sum())
      return function()
        kp.parallel_for(n, { p = p, q = q }, "q(i) = 3 * p(i) - (i > 0 ? p(i - 1) : 0);")
        local alpha = rr / (p * q):sum()
        x:assign(x + alpha * p)
        r:assign(r - alpha * q)
        local new = (r * r):sum()
        p:assign(r + new / rr * p)
        rr:set(new)
      end, { x, r }
    end)
  end)

  it("keeps the rounding of each store, and gives independent reductions their own workspace", function()
    local x, t, y = kp.view("f64", 3000):fill(1 + 2 ^ -30), kp.view("f64", 3000), kp.view("f64", 3000)
    local sums
    kp.graph(function()
      kp.parallel_for(#x, { x = x, t = t }, "t(i) = x(i) * x(i);")
      kp.parallel_for(#x, { y = y, t = t }, "y(i) = t(i) - (1 + 0x1p-29);")
      sums = { x:sum(), y:sum() }
    end):run()
    assert.same({ x:sum(), 0 }, { sums[1]:get(), sums[2]:get() })
  end)

  it("starts the views and cells that it made as they started, and covers the calls on arrays", function()
    replays_as_called(function()
      local x, seed = kp.uniform(1, 40), kp.cell(0, "i64")
      return function()
        local sums <close>, count = kp.view("f64", 40), kp.cell(1)
        local weights, copy = kp.from("f64", { 1, 2 }), x:clone()
        count:set(count + 1)
        weights:assign(weights * count)
        sums:assign(sums + kp.uniform(seed, 40))
        kp.sort(copy)
        kp.deep_copy(x:sub { 1, 40 }, x:sub { 0, 39 })
        x:sub { 0, 1 }:fill(weights:sum())
        x:assign(x + sums + copy:cumsum())
        seed:set(seed + 1)
      end, { x }
    end)
  end)

  it("takes cells for the numbers in lists, complex numbers and shifts", function()
    replays_as_called(function()
      local x, z, c = kp.from("f64", { 1, 5, 2, 3 }), kp.view("c128", 1), kp.cell(0.5)
      return function()
        x:assign(x:roll(-x:argmax() - 3) + kp.from("f64", { { 1, x:sum() }, { c, c + 1 } }):reshape(4))
        z:assign(z + kp.complex(x:sum(), c))
        c:set(z:sum().im - z:sum().re / 64)
      end, { x, z }
    end)
    local x = kp.view("i32", 1)
    x[0] = kp.cell(3) + 1
    assert.equal(4, x[0])
  end)

  it("has results of any type, as Lua would hold them", function()
    local x, results = kp.from("f32", { 0.1, 3 }), nil
    local function reduce()
      return kp.parallel_reduce(2, { x = x }, {
        reduce = { kp.sum("a", "f32"), kp.max("b", "u8"), kp.sum("c", "i64", 2) },
        "a += x(i); b = max(b, (u8)(i + 200)); c[i] += 5;" })
    end
    kp.graph(function() results = { reduce() } end):run(2)
    local a, b, c = reduce()
    assert.same({ "f64", a, "i64", b, c:totable() },
      { results[1].type, results[1]:get(), results[2].type, results[2]:get(), results[3]:totable() })
  end)

  it("may replay other graphs", function()
    local level, rounds = kp.cell(0), kp.cell(0, "i64")
    local rise = kp.graph(function() level:set(level + 1) end)
    local outer = kp.graph(function()
      level:set(0)
      rise:run(2)
      rise:run(1000)
      rounds:set(rounds + rise:repeat_while(level:lt(1010), 100))
    end)
    rise = nil
    collectgarbage()
    assert.equal(3, outer:repeat_while(rounds:lt(20), 5))
    assert.same({ 24, 1010 }, { rounds:get(), level:get() })
    assert.equal(1, outer:repeat_while(rounds:lt(30), 5))
    refused(function() outer:repeat_while(rounds, 5) end, "bool", "c:gt(0)")
    refused(function() outer:repeat_while(true, 5) end, "not true")
  end)

  it("that fails names the launch, and leaves the earlier replays whole", function()
    local x, count = kp.view("f64", 3), kp.cell(0)
    local at
    local graph = kp.graph(function()
      kp.parallel_for(3, { x = x }, { name = "rise", "assert(x(i) < 2); x(i) += 1;" }); at = line()
      count:set(count + 1)
    end)
    refused(function() graph:run(5); kp.fence() end, "x(i) < 2", "the launch 'rise' at spec/language/" .. at)
    assert.equal(2, count:get())
    x:fill(0)
    graph:run()
    assert.equal(3, count:get())
  end)

  it("keeps its views alive, sees them moved, and refuses one that was freed", function()
    local x, y = kp.from("f64", { 1, 2 }), kp.view("f64", 2)
    local graph = kp.graph(function() y:assign(y + x:roll(1)) end)
    local outer = kp.graph(function() graph:run() end)
    graph:run()
    x[0] = 10
    y:to "serial"
    outer:run()
    assert.same({ 4, 11 }, y:totable())
    x:free()
    refused(function() graph:run() end, "freed")
    refused(function() outer:run() end, "freed")
    x = kp.from("f64", { 1, 1 })
    graph = kp.graph(function() y:assign(y + x) end)
    x = nil
    collectgarbage()
    graph:run()
    assert.same({ 5, 12 }, y:totable())
  end)

  it("refuses a formula from outside once that is stale", function()
    local x, y, c = kp.view("f64", 2), kp.view("f64", 2), kp.cell(1)
    local twice, next_one = 2 * x, c + 1
    local graph, live = kp.graph(function() y:assign(twice + next_one) end), next_one:live()
    graph:run()
    refused(function() kp.graph(function() c:set(next_one) end) end, "outside the graph, is stale")
    refused(function() graph:run() end, "outside the graph, is stale")
    kp.graph(function() c:set(live) end):run(3)
    assert.equal(4, c:get())
  end)
end)

describe("recording", function()
  local x, c = kp.view("f64", 3), kp.cell(0)

  it("refuses what a replay could not do, even if the error is caught, and then nothing has run", function()
    for what, action in pairs {
      ["reading a view's element"] = function() return x[0] end,
      ["writing a view's element"] = function() x[0] = 1 end,
      totable = function() return x:totable() end,
      ["get, which reads a cell"] = function() return c:get() end,
      ["kp.nonzero"] = function() return kp.nonzero(x) end,
      ["kp.time"] = function() return kp.time() end,
      ["kp.set_space"] = function() kp.set_space "serial" end,
      ["kp.graph"] = function() kp.graph(print) end,
      save = function() x:save "never.npy" end,
      free = function() x:free() end,
      ["=="] = function() return x:sum() == x:sum() end,
      ["any without"] = function() return x:any() end,
    } do
      refused(function() kp.graph(function() x:fill(1); pcall(action) end) end, "graph_spec.lua:",
        "cannot record " .. what)
      assert.equal(0, x[0])
    end
    refused(function() kp.graph(function() if kp.gt(x:sum(), 0) then x:fill(1) end end) end, line(), "`if`")
  end)

  it("refuses a function that changes Lua's values", function()
    local t, state, y = 0, { now = x }, kp.view("f64", 3)
    local function swap() state.now = y end
    refused(function() kp.graph(function() t = t + 1 end) end, "'t'", "cell")
    refused(function() kp.graph(function() swap() end) end, "'state.now'", "two steps")
    refused(function() kp.graph(function() state.now = nil end) end, "'state.now'")
    kp.graph(function() state.first, state.nan = t, 0 / 0 end)
    kp.graph(function() return state end)
  end)

  it("is not disturbed by finalisers", function()
    local other = kp.view("f64", 3)
    collectgarbage "stop"
    kp.graph(function() x:fill(7) end)
    setmetatable({}, { __gc = function() other:fill(2) end })
    local graph = kp.graph(function() collectgarbage() end)
    collectgarbage "restart"
    assert.same({ 2, 0 }, { other[0], x[0] })
    other:fill(0)
    graph:run()
    assert.equal(0, other[0])
  end)

  it("has a limit", function()
    refused(function() kp.graph(function() for _ = 0, 100000 do c:set(1) end end) end, "at most 100000")
  end)
end)
