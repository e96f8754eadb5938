-- A prepared launch can be kept, and acquired and submitted later, whatever has been launched in between.
local support = require "spec.support"

for _, setup in ipairs { { "openmp" }, { "cudasim" }, { "serial", check = true } } do
  local function passes(chunk)
    local words = { support.build .. "/kept_host", (setup.check and "check() " or "") .. chunk }
    assert.same({ "", 0 }, { support.run(words, { env = { KPAR_SPACE = setup[1] } }) })
  end

  describe("kept launches on " .. setup[1] .. (setup.check and ", checked," or ""), function()
    it("share a kernel, and run in either order and again", function()
      passes [[
        local step = kp.kernel "x(i) = x(i) * a + b;"
        local x = kp.view("i64", 8)
        local double = keep(kp.range { 8 }, { x = x, a = 2, b = 0 }, step)
        local raise = keep(kp.range { 3 }, { x = x:sub { 2, 6 }, a = 1, b = 5 }, step)
        assert(kp.stats().launches == 0 and x[2] == 0)
        for _, case in ipairs { { double, raise, 7 }, { raise, double, 12 } } do
          x:fill(1)
          replay(case[1])
          replay(case[2])
          assert(x[1] == 2 and x[2] == case[3] and x[4] == case[3] and x[5] == 2)
        end
        drop(double)
        drop(raise)]]
    end)

    it("keep their own scratch, tiles and results", function()
      passes [[
        local team = kp.kernel { reduce = kp.sum("s", "i64"), kp.scratch("t", "i64", "n"),
          "for (int k = 0; k < n; k++) t(k) = k; for (int k = 0; k < extent(t, 0); k++) s += t(k);" }
        local box = kp.kernel { reduce = kp.sum("s", "i64"), "s += i * j;" }
        local total = kp.view("i64", 1)
        local short, long = keep(kp.team { 2 }, { n = 4 }, team), keep(kp.team { 3 }, { n = 100 }, team)
        local tiled = keep(kp.mdrange { 40, 40, tile = { 8, 4 } }, {}, box, total)
        for _ = 1, 3 do
          assert(replay(short) == 12 and replay(long) == 14850)
          total[0] = 0
          replay(tiled)
          assert(total[0] == 780 * 780)
        end
        for _, kept in ipairs { short, long, tiled } do drop(kept) end]]
    end)

    it("outlive their views and their kernel's variants", function()
      passes [[
        local count = kp.kernel { reduce = kp.sum("s", "i64"), "s += ++x(i);" }
        local x = kp.view("i64", 1 << 10)
        local kept = keep(kp.range { #x }, { x = x }, count)
        x:free()
        clear(count)
        kp.view("i64", 1 << 10):fill(7)
        collectgarbage()
        assert(replay(kept) == 1 << 10 and replay(kept) == 2 << 10)
        drop(kept)]]
    end)
  end)
end
