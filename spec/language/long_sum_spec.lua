-- Sums of f32 go in blocks at every level, so a long one neither stalls at 2^24 nor drifts.
local kp = require "kpar"
local nests = require "spec.support.nests"

local tenth = string.unpack("f", string.pack("f", 0.1))
local sum, pair = kp.sum("s", "f32"), kp.sum("s", "f32", 2)

-- Added one by one, 100000 tenths are off by 1e-4.
local function tenths(count, got)
  assert.near(count * tenth, got, 5e-6 * count * tenth)
end

local function team(size, lanes) return kp.team { 1, team_size = size, vector_length = lanes } end

for _, is_checked in ipairs(kp.space() == "serial" and { false, true } or { false }) do
  describe(is_checked and "a checked sum of f32" or "a sum of f32", function()
    local n = 100003
    setup(function() kp.set_check(is_checked) end)
    teardown(function() kp.set_check(false) end)

    it("holds on inner loops, with lanes and without", function()
      for _, policy in ipairs { team(1, 1), team(3, 2) } do
        local out = kp.view("f64", 7)
        kp.parallel_for(policy, { out = out, n = n }, {
          kp.team_thread_range("k", "n") { reduce = sum, "s += 0.1f;" }, "out(0) = s;",
          kp.team_thread_range("k", "n") { reduce = pair, "s[k & 1] += 0.1f; s[~k & 1] += 0.1f;" }, "out(1) = s[1];",
          kp.team_vector_range("k", "n") { reduce = sum, "assert(k >= 0); s += 0.1f;" }, "out(2) = s;",
          kp.seq("k", "n") { reduce = sum, "s += 0.1f;" }, "out(3) = s;",
          kp.team_thread_range("j", 1) { kp.thread_vector_range("k", "n") { reduce = pair, "s[1] += 0.1f;" },
            "out(4) = s[1];" },
          kp.team_thread_range("j", 331) { reduce = sum, kp.seq("k", 331) "s += 0.1f;" }, "out(5) = s;",
          kp.team_thread_range("j", 10000) { reduce = sum, "for (int k = 0; k < 10; k++) s += 0.1f;" }, "out(6) = s;",
        })
        for at, count in ipairs { n, n, n, n, n, 331 * 331, 100000 } do tenths(count, out[at - 1]) end
      end
    end)

    it("holds for a launch whose one iteration has all the terms", function()
      local total, both = kp.parallel_reduce(1, { n = n }, { reduce = { kp.sum("t", "f32"), pair },
        kp.seq("k", "n") "t += 0.1f; s[1] += 0.1f;" })
      tenths(n, total)
      tenths(n, both[1])
      assert.equal(0, both[0])
    end)

    it("gives each prefix of a launch's scan, though a term is too small to change it", function()
      local count, y = 20001, kp.view("f32", 20001) -- the terms in the block of the large one are lost
      assert.near(2 ^ 24 + count - 1, kp.parallel_scan(count, { y = y },
        { scan = sum, "if (final) y(i) = s; s += i ? 1 : 0x1p24f;" }), 300)
      for i = 1, count - 1, 97 do assert.near(2 ^ 24 + i - 1, y[i], 300) end
    end)

    it("gives each prefix of a launch's scan of any length, however it is cut into blocks", function()
      for _, update in ipairs { "s += 3;", "for (int k = 0; k < 3; k++) s += 1;", kp.seq("k", 3) "s += 1;" } do
        for _, count in ipairs { 1, 5, 50, 255, 256, 257, 1500 } do
          local y, wanted = kp.view("f32", count), {}
          for i = 1, count do wanted[i] = 3 * (i - 1) end
          assert.equal(3 * count, kp.parallel_scan(count, { y = y }, { scan = sum, "if (final) y(i) = s;", update }))
          assert.same(wanted, y:totable())
        end
      end
    end)

    it("gives each prefix of an inner scan, and counts a reduction beside it once", function()
      for _, policy in ipairs { team(1, 1), team(1, 2), team(3, 1) } do
        local count, y = 20001, kp.view("f32", 20002)
        assert.equal(count, kp.parallel_reduce(policy, { y = y, n = count }, { reduce = kp.sum("t", "f32"),
          kp.team_thread_range("k", "n") { scan = sum, "if (final) y(k) = s; s += 0.1f; t += 1;" }, "y(n) = s;" }))
        for i = 0, count, 177 do tenths(i, y[i]) end
      end
    end)

    if is_checked or nests.on_gpu then return end

    it("holds in huge launches", function()
      tenths(2e7, kp.parallel_scan(2e7, {}, { scan = sum, "s += 0.1f;" }))
      tenths(2e7, kp.parallel_reduce(2e7, {}, { reduce = pair, "s[1] += 0.1f;" })[1])
      tenths(2e7, kp.parallel_reduce(2e7, {}, { reduce = sum, "assert(i >= 0); s += 0.1f;" }))
      tenths(1e9, kp.parallel_reduce(1e9, {}, { reduce = sum, "s += 0.1f;" }))
      tenths(1e7, kp.parallel_reduce(kp.mdrange { 1e6, 10 }, {}, { reduce = sum, "s += 0.1f;" }))
    end)
  end)
end
