local kp = require "kpar"
local support = require "spec.support"

describe("a view of bool", function()
  it("holds Lua's booleans, and nothing else", function()
    local mask = kp.from("bool", { { true, false }, { false, false } })
    mask:sub(kp.all, 1):fill(true)
    mask:set(0, 0, false)
    assert.same({ { false, true }, { false, true } }, mask:clone():totable())
    assert.equal("view bool {2, 2}\n[[false  true]\n [false  true]]", tostring(mask))
    support.refused(function() mask:fill(1) end, "true or false")
    support.refused(function() kp.from("bool", { true, 0 }) end, "list[2]", "true or false")
  end)

  it("stores whether a value is not zero, in scratch too", function()
    local x, mask = kp.from("f64", { 0, 0.25, 256, 0 }), kp.view("bool", 4)
    kp.parallel_for(kp.team { 1 }, { x = x, mask = mask, flip = kp.bool(false) }, {
      header = "static bool at(view1_bool v, i64 k) { return element(v, k); }",
      kp.scratch("s", "bool", 4),
      kp.team_thread_range("k", 4) "s(k) = x(k);",
      kp.team_thread_range("k", 4) "mask(k) = at(s, k) != flip;",
    })
    assert.same({ false, true, true, false }, mask:totable())
    assert.same({ false, false, true, true }, kp.sort(mask):totable())
  end)

  it("takes a logical reducer's result, as u8 does", function()
    for type, yes in pairs { bool = true, u8 = 1 } do
      local any = kp.view(type, 1)
      kp.parallel_reduce(5, {}, { reduce = kp.lor "any", "any = any || i == 3;" }, { into = any })
      assert.equal(yes, any[0])
    end
  end)
end)
