local kp = require "kpar"
local support = require "spec.support"

-- Every finite value from 0 up, in order, and the power of 2 that would come next.
local function ladder(fraction_bits, least_exponent)
  local values, steps = {}, 1 << fraction_bits
  for code = 0, 0x8000 - steps do
    local exponent = code // steps
    values[code + 1] = (code % steps + (exponent > 0 and steps or 0)) *
      2.0 ^ (math.max(exponent, 1) - 1 + least_exponent - fraction_bits)
  end
  return values
end

for type, values in pairs { f16 = ladder(10, -14), bf16 = ladder(7, -126) } do
  describe(type, function()
    it("holds each of its values, and rounds once to the nearest, with ties to even", function()
      for source, nudge in pairs { f64 = 2 ^ -50, f32 = 2 ^ -23 } do
        local given, want = { 1 / 0, -1e300, 1e-300 }, { 1 / 0, -1 / 0, 0 }
        for k = 1, #values - 1 do
          if k % 7 == 0 or k < 20 or k > #values - 20 then
            local low, high, sign = values[k], k + 1 < #values and values[k + 1] or 1 / 0, k % 3 == 0 and -1 or 1
            local tie = (low + values[k + 1]) / 2
            local step = math.max(tie * nudge, source == "f32" and 2 ^ -149 or 0)
            local even = k % 2 == 1 and low or high
            for x, y in pairs { [low] = low, [tie - step] = low, [tie] = even, [tie + step] = high } do
              given[#given + 1], want[#want + 1] = sign * x, sign * y
            end
          end
        end
        local stored, loaded = kp.view(type, #given), kp.view("f64", #given)
        kp.parallel_for(#given, { x = kp.from(source, given), stored = stored, loaded = loaded },
          "stored(i) = x(i); loaded(i) = stored(i);")
        assert.same(want, stored:totable())
        assert.same(want, loaded:totable())
        assert.same(want, kp.from(type, given):totable())
      end
    end)

    it("keeps NaN and the sign of zero, and is sorted and printed", function()
      local h = kp.view(type, 4)
      kp.parallel_for(4, { h = h, x = kp.from("f64", { 0 / 0, -0.0, 2.5, -1 }) }, "h(i) = x(i); h(i) *= 1;")
      assert.equal("view " .. type .. " {4}\n[ -1  -0 2.5 nan]", tostring(kp.sort(h)))
    end)

    it("reads as f32 in any expression, and is understood", function()
      local cases = {
        { "h(0) / 3", string.unpack("f", string.pack("f", 1 / 3)) }, { "(T)1.0001", 1 }, { "h(1)++", 2 },
        { "--h(1)", 2 }, { "h(n++) += 0x1p-13", 1 }, { "n", 1 }, { "twice(h(1))", 4 },
        { "sizeof h(0) + sizeof -h(0)", 6 },
        { "h(0) ? h(1) : 0", 2 }, { "(n, h(1))", 2 }, { "table[1][0] + one", 4 }, { "*&h(1) = 1.0001", 1 },
        { "sqrt(h(1)) + max(h(0), 0)", 2 }, { "a", 1 }, { "element(h, 0)", 1 },
      }
      local text = { "int n = 0;" }
      for k, case in ipairs(cases) do text[k + 1] = ("out(%d) = %s;"):format(k - 1, case[1]) end
      local args = { out = kp.view("f64", #cases), h = kp.from(type, { 1, 2 }), T = kp.type(type),
        a = kp[type](1.0001) }
      local body = kp.kernel { table.concat(text, "\n"), header = [[
        static const T table[2][2] = {1, 2, 3, 4}, one = 1.0001;
        static T twice(T x) { return x + x; }]] }
      kp.parallel_for(1, args, body)
      for k, case in ipairs(cases) do assert.equal(case[2], args.out[k - 1], case[1]) end
      assert.is_nil(kp.source(1, args, body):find "is opaque")
    end)

    it("serves in scratch, privates and variables, but not in reducers", function()
      local h = kp.from(type, { 1, 2, 3, 4 })
      kp.parallel_for(kp.team { 1, team_size = 4 }, { h = h }, {
        kp.scratch("s", type, 4), kp.private("mine", type), kp.var("v", type, "2.0001"), kp.let("w", "v"),
        kp.copy_async("s", "h"), kp.commit "phase", kp.wait "phase",
        kp.per_thread "mine = s(3 - team_rank);",
        kp.per_thread "h(team_rank) = mine * w;",
      })
      assert.same({ 8, 6, 4, 2 }, h:totable())
      support.refused(function() kp.parallel_reduce(1, {}, { reduce = kp.sum("s", type), "s += 1;" }) end,
        type .. " is only for storage")
    end)
  end)
end
