-- Reducers whose result would depend on the space, which a checked launch must report, and their correct neighbours.
local kp = require "kpar"
local nests = require "spec.support.nests"
local found = nests.refused_here

describe("a checked launch", function()
  local args = { x = kp.from("f64", { 2.5, 1, 1, 3, 3, 2 }) }
  setup(function() kp.set_check(true) end)
  teardown(function() kp.set_check(false) end)

  it("finds a join that does not commute, but lets a scan have one", function()
    local latest = kp.reducer { { "last", "f64", "0" }, join = "if (other.last != 0) last = other.last;" }
    found(6, args, { reduce = latest, "last = x(i);" }, "'last' does not commute") -- here
    found(kp.team { 1 }, args, { kp.team_thread_range("i", 6) { reduce = latest, "last = x(i);" } }, "commute") -- here
    assert.equal(2, kp.parallel_scan(6, args, { scan = latest, "last = x(i);" }))
  end)

  it("finds a fraction that is added to an integer sum", function()
    found(6, args, { reduce = kp.sum("s", "i64"), "s += x(i);" }, "integer sum 's'", "2.5", "i = 0") -- here
    found(999, args, { reduce = kp.sum("s", "u32"), "s = s + (i == 900 ? 0.25f : 1);" }, "0.25", "i = 900") -- here
    found(6, args, { reduce = kp.sum("h", "i32", 2), "h[i % 2] -= x(i), h[0]++;" }, "integer sum 'h'") -- here
    found(6, args, { header = "#define ADD(v) s += v / 2", reduce = kp.sum("s", "i64"), "ADD(x(i));" }, "'s'") -- here
  end)

  it("accepts whole numbers of any type in an integer sum", function()
    assert.equal(12 + 12 + 3, kp.parallel_reduce(6, args, { reduce = kp.sum("s", "i64"), [[
      s += floor(x(i)), s += (i64)x(i);
      i % 2 ? s += 1 : 0;
      for (int k = 0; k < 1; s += k++) {}
      s = s + 0;
    ]] }))
    assert.equal(1 << 60 | 1, kp.parallel_reduce(1, {}, { reduce = kp.sum("s", "i64"), "s += 1L << 60 | 1;" }))
  end)

  it("finds a location that moves on a tie", function()
    local least, most = kp.minloc("lo", "at"), kp.maxloc("hi", "at")
    found(6, args, { reduce = least, "if (x(i) <= lo) lo = x(i), at = i;" }, "'lo' strictly", "i = 2") -- here
    found(6, args, { reduce = most, "hi = max(hi, x(i)); if (hi == x(i)) at = i;" }, "kp.maxloc", "i = 4") -- here
    found(9000, {}, { reduce = least, "f64 v = i % 8000; if (v <= lo && v < 1) lo = v, at = i;" }, "i = 8000") -- here
    local scan = { scan = least, "if (x(i) <= lo) lo = x(i), at = i;" } -- here
    assert.matches("strictly", select(2, pcall(kp.parallel_scan, 6, args, scan)))
  end)

  it("accepts a strict comparison, and a tie that goes to the lower location", function()
    local least = kp.minloc("lo", "at")
    for body, at in pairs {
      ["if (x(i) < lo) lo = x(i), at = i;"] = 1, ["if (x(i) < lo) lo = x(i), at = 9 - i;"] = 7,
      ["if (x(i) < lo || (x(i) == lo && i < at)) lo = x(i), at = i;"] = 1,
      ["if (at < 0 || x(i) < x(at)) lo = x(i), at = i;"] = 1,
    } do
      assert.same({ 1, at }, { kp.parallel_reduce(6, args, { reduce = least, body }) })
    end
  end)
end)
