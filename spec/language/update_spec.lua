local kp = require "kpar"
local nests = require "spec.support.nests"

local same, refused_here = assert.are.same, nests.refused_here

local args = { x = kp.from("f64", { 1.5, 3.5, 2.5 }), k = kp.from("i64", { 1, 0, 1 }), off = false }

describe("a reducer updated by another operation than its own", function()
  it("is refused with its line and the remedy", function()
    refused_here(3, args, { reduce = kp.sum "s", "f64 v = x(i);",
      "s = max(s, x(i));" }, "'s' is a kp.sum", 'reduce = kp.max "s"', "s += x") -- here
  end)

  for _, case in ipairs {
    { "kp.max", "if (x(i) > acc) acc = x(i);" }, { "kp.min", "f64 v = x(i); if (v > 0 && acc > v) { acc = v; }" },
    { "kp.max", "acc = acc < x(i) ? x(i) : acc;" }, { "kp.min", "if (i % 2 == 0) acc = fmin(x(i), acc);" },
    { "kp.prod", "acc = acc * 2 + x(i);" }, { "kp.prod", "acc = fma(acc, x(i), 1);" },
    { "overwrites", "acc = x(i);" }, { "overwrites", "acc = 0; acc += x(i);" },
    { "kp.sum", "m += x(i);", reduce = kp.max "m" }, { "kp.sum", "m++;", reduce = kp.prod "m" },
    { "kp.max", "m = max(m, x(i));", reduce = kp.min "m" }, { "overwrites", "m = x(i);", reduce = kp.min "m" },
    { "kp.lor", "m = m || k(i);", reduce = kp.land "m" }, { "kp.land", "m = m && k(i);", reduce = kp.lor "m" },
    { "kp.bor", "m |= k(i);", reduce = kp.band "m" }, { "kp.reducer", "m ^= k(i);", reduce = kp.bor "m" },
    { "kp.maxloc", "if (x(i) > m) { m = x(i); at = i; }", reduce = kp.minloc("m", "at") },
    { "kp.max", "h[k(i)] = max(h[k(i)], x(i));", reduce = kp.sum("h", "f64", 2) },
    { "scan = kp.max", "f64 v = x(i); if (final) k(i) = m; m = max(m, v);", scan = kp.sum "m" },
  } do
    it("is refused in " .. case[2], function()
      local launch = case.scan and kp.parallel_scan or kp.parallel_reduce
      assert.error_matches(function() launch(3, args, { case[2], reduce = case.reduce, scan = case.scan }) end,
        case[1], 1, true)
    end)
  end

  it("is refused on an inner loop", function()
    refused_here(kp.team { 1 }, args, { kp.team_thread_range("t", 3) { reduce = kp.max "m",
      "m += x(t);" } }, "kp.sum") -- here
    refused_here(kp.team { 1 }, args, { reduce = kp.sum "s", kp.team_thread_range("t", 3) {
      "s *= x(t);" } }, "kp.prod") -- here
  end)

  it("is accepted in a launch of one iteration, and only there", function()
    local kernel = kp.kernel "acc = x(i);"
    same(1.5, kp.parallel_reduce(1, args, kernel))
    assert.error_matches(function() kp.parallel_reduce(2, args, kernel) end, "overwrites")
  end)

  it("is accepted wherever the result is right", function()
    local reducers, strings, want = {}, {}, {}
    for c, case in ipairs {
      { 7.5, kp.sum, "@ = @ + x(i);" }, { 15, kp.sum, "@ = fma(x(i), 2, @);" }, { -4.5, kp.sum, "@ -= x(i); @++;" },
      { 7.5, kp.sum, "f64 t = @; t += x(i); @ = t;" }, { 7.5, kp.sum, "f64 *p = &@; @ = *p + x(i);" },
      { 7.5, kp.sum, "@ = add(@, x(i));" }, { 3.5, kp.sum, "if (x(i) == 3.5) @ = x(i);" },
      { 7.5, kp.sum, "if (off) @ = max(@, x(i)); else @ += x(i);" }, { 2.5, kp.sum, "if (i == 2) @ = max(@, x(i));" },
      { 3.5, kp.max, "if (x(i) > @) @ = x(i);" }, { 3, kp.max, "@ = min(max(@, x(i)), 3);" }, { 2, kp.max, "@ = i;" },
      { -3.5, kp.min, "@ = -max(-@, x(i));" }, { true, kp.lor, "@ |= x(i) > 3;" }, { true, kp.lor, "@ += k(i);" },
      { false, kp.land, "if (!k(i)) @ = 0;" }, { false, kp.land, "@ &= k(i);" }, { 7, kp.bor, "@ += 1 << i;" },
      { 1 / 8, kp.prod, "@ /= 2;" }, { 7.5, kp.sum, "@ = 1.0 * @ + x(i);" },
      { 15, kp.sum, "f64 old = @; @ = x(i); @ *= 2; @ += old;" }, { 7.5, kp.sum, "@ *= 2; @ += 2 * x(i); @ /= 2;" },
      { 3.5, kp.max, "f64 old; old = @; @ = x(i); if (old > @) @ = old;" }, { 7, kp.bor, "@ += bit(i);" },
    } do
      want[c], reducers[c], strings[c] = case[1], case[2]("r" .. c), case[3]:gsub("@", "r" .. c)
    end
    strings.reduce, strings.header = reducers, [[
      static f64 add(f64 a, f64 b) { return a + b; }
      static i64 bit(i64 b) { return 1 << b; }]]
    same(want, { kp.parallel_reduce(3, args, strings) })
    local each, total = kp.parallel_reduce(3, args, { reduce = { kp.sum("h", "f64", 3), kp.sum "s" },
      kp.seq("j", 3) { reduce = kp.sum "m", "m = max(m, x(j));" }, "h[i] = max(h[i], x(i));",
      kp.when "i == 1" { "s = m;" } })
    same({ { 1.5, 3.5, 2.5 }, 3.5 }, { each:totable(), total })
  end)
end)
