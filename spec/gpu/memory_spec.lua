-- A GPU's memory as scripts use it: temporaries come from the pool, and transfers pass through the stages.
local kp = require "kpar"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"
local usable = table.concat(kp.spaces(), " "):find(device:match "%a+")

describe("on a GPU", function()
  if not usable then return pending("memory, given the space " .. device, function() end) end
  local before = kp.space()
  setup(function() kp.set_space(device) end)
  teardown(function() kp.set_space(before) end)

  local function allocations(rounds, round)
    local start = kp.stats().device_allocations
    for r = 1, rounds do round(r) end
    return kp.stats().device_allocations - start
  end

  if os.getenv "KPAR_GPU_POOL" ~= "0" then
    it("a loop that frees its temporaries asks the driver in its first round alone", function()
      local x, twice = kp.view("f64", 300):fill(1), kp.kernel { "y(i) = 2 * x(i);" }
      local function round(r)
        local y <close> = kp.view("f64", 300000 - r % 7)
        kp.parallel_for(#x, { x = x, y = y }, twice)
        local z <close> = y:clone()
        assert.equal(2, z[#x - 1])
      end
      round(1)
      assert.equal(0, allocations(20, round))
    end)

    it("a loop that leaves them to the collector stops asking too", function()
      local function round(r) assert.equal(r, kp.view("i32", 1 << 20):to(device):fill(r):sub { 5, 6 }:clone()[0]) end
      collectgarbage()
      assert.is_true(allocations(24, round) > 2)
      assert.equal(0, allocations(40, round))
    end)

    it("small ones, of which the collector lets hundreds pile up, ask only in the first round", function()
      for _, n in ipairs { 10, 1000, 50000 } do
        local function round(r) kp.view("f64", n):to(device):fill(r) end
        round(1)
        assert.equal(0, allocations(n < 50000 and 2000 or 200, round))
      end
    end)
  end

  it("a new view is zero, whatever its memory held", function()
    kp.view("i64", 77):to(device):fill(-1):free()
    local v = kp.view("i64", 77):to(device)
    v:sub { 0, 1 }:fill(3)
    assert.same({ 3, 0, 0 }, { v[0], v[1], v[76] })
  end)

  it("transfers of any length arrive whole, and later writes on the host do not reach them", function()
    math.randomseed(17)
    local stage, sent = (1 << 20) // 4, {}
    local lengths = { 1, 63, 16384, 16385, stage - 1, stage, stage + 1, 2 * stage, 3 * stage + 5 }
    for _ = 1, 12 do table.insert(lengths, math.random(#lengths), math.random(1 << math.random(19))) end
    kp.set_space "serial"
    for s, n in ipairs(lengths) do
      local v = kp.view("i32", n)
      kp.parallel_for(n, { v = v, s = s }, "v(i) = 7 * i + s;")
      sent[s] = kp.view("i32", n):to(device):fill(0)
      kp.deep_copy(sent[s], v:to(device))
      v:fill(-1)
    end
    for s, v in ipairs(sent) do
      assert.equal(#v, kp.parallel_reduce(#v, { v = v, s = s }, "acc += v(i) == 7 * i + s;"))
    end
    kp.set_space(device)
  end)
end)
