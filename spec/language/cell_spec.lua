local kp = require "kpar"
local refused = require("spec.support").refused

describe("a cell", function()
  it("holds a value of its type", function()
    local c = kp.cell(1)
    assert.same({ "f64", "float" }, { c.type, math.type(c:get()) })
    assert.equal(0.5, c:set(0.5):get())
    assert.equal(kp.complex(1, 2), kp.cell(kp.complex(1, 2)):get())
    assert.same({ true, 255, 0.25 }, { kp.cell(true):get(), kp.cell(255.0, "u8"):get(), kp.cell(c * c, "f32"):get() })
    assert.equal("cell f64 0.5", tostring(c))
    refused(function() kp.cell(256, "u8") end, "does not fit u8")
    refused(function() kp.cell(0, "i64"):set(c) end, "must be an integer", "0.5")
    refused(function() c:set(kp.complex(0, 1)) end, "cannot store c128 in f64")
    refused(function() c:set(kp.view("f64", 1)) end, "a cell takes a number")
  end)

  it("is a scalar to a launch, and takes a reduction's result", function()
    local x, a, total = kp.view("f64", 4), kp.cell(2), kp.cell(0)
    local args = { x = x, p = { a = a }, b = a + 1 }
    kp.parallel_reduce(4, args, "x(i) = p.a * i + b; acc += x(i);", { into = total })
    assert.equal(24, total:get())
    assert.equal(6, x:mean { into = total }:get())
    assert.is_true(x:gt(8):any { into = kp.cell(false) }:get())
    assert.same({ 6, 6, 6, 6 }, x:fill(total):totable())
  end)

  it("is refused where Lua or the launch's shape would need its value", function()
    local c = kp.cell(2, "i64")
    refused(function() return c < 3 end, "cell", ":get()")
    refused(function() kp.parallel_for(c, {}, ";") end, "kpar.cell")
    refused(function() kp.const(c) end, "kpar.cell")
    for _, n in ipairs { c, c + 1, kp.cell(2) } do
      refused(function() kp.parallel_for(kp.team { 1 }, { n = n }, { kp.scratch("s", "f64", "n"), "s(0) = 1;" }) end,
        "names the cell 'n'")
    end
  end)

  it("makes formulas that go stale, unless they are live", function()
    local c, x = kp.cell(1), kp.from("f32", { 1, 2 })
    local twice, scaled = 2 * c, c * x
    local kept, live, nested = twice:eval(), twice:live() + 1, (x * (twice + 1)):live()
    assert.equal("f32", scaled.type)
    c:set(5)
    refused(function() return twice:get() end, "cell_spec.lua:", "is stale")
    refused(function() return twice + 1 end, "is stale")
    refused(function() return scaled:sum() end, "is stale")
    refused(function() return (x * twice):sum() end, "is stale")
    refused(function() kp.parallel_for(1, { a = twice }, "(void)a;") end, "is stale")
    assert.same({ 2, 11, 33 }, { kept:get(), live:get(), nested:sum() })
    refused(function() for _ = 1, 300 do c = c + 1 end end, "at most 256 distinct operations")
  end)

  it("with a type calculates as an element does, and without a launch", function()
    local before = kp.stats().launches
    local third, byte = kp.cell(1, "f32") / 3, kp.cell(200, "u8")
    assert.same({ "f32", string.unpack("f", string.pack("f", 1 / 3)) + 0 }, { third.type, third:get() })
    assert.same({ 144, 0, 100.0 }, { (byte + byte):get(), (byte // 0):get(), (byte / 2):get() })
    assert.is_true((third:eq(1 / 3) & byte:lt(1000) & ~byte:gt(200)):get())
    assert.equal(before, kp.stats().launches)
    refused(function() return byte + 256 end, "does not fit u8")
    assert.equal(kp.exp(kp.f32(1)), kp.exp(kp.cell(1, "f32")):get())
    assert.equal(-3, kp.cell(-3.9):astype "i8":get())
  end)
end)

describe("arithmetic on a recording's results", function()
  local OPERATIONS = { "a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a ^ b", "-a", "kp.abs(a)", "kp.sqrt(a)",
    "kp.where(kp.lt(a, b), 1, 0)", "kp.where(kp.eq(a, b), 1, 0)" }
  local BITWISE = { "a & b", "a | b", "a ~ b", "~a", "a << b", "a >> b" }
  local NUMBERS = { 7, -7, 2, -1, 64, math.mininteger, (1 << 53) + 1, 2.0 ^ 53, 0.5, -2.5, -0.0, math.huge }

  local function text(number) return number ~= number and "nan" or ("%q"):format(number) end

  it("is Lua's", function()
    local inputs = { integer = kp.view("i64", 2), float = kp.view("f64", 2) }
    local function result(number, at) return inputs[math.type(number)]:sub { at, at + 1 }:max() end
    math.randomseed(16)
    for _ = 1, 12 do
      local a, b = NUMBERS[math.random(#NUMBERS)], NUMBERS[math.random(#NUMBERS)]
      inputs[math.type(a)][0], inputs[math.type(b)][1] = a, b
      local list = table.concat(OPERATIONS, ", ")
      if math.tointeger(a) and math.tointeger(b) then list = list .. ", " .. table.concat(BITWISE, ", ") end
      local calculate = assert(load("local kp, a, b = ... return { " .. list .. " }"))
      local cells
      kp.graph(function() cells = calculate(kp, result(a, 0), result(b, 1)) end):run()
      for o, expected in ipairs(calculate(kp, a, b)) do
        assert.equal(text(expected), text(cells[o]:get()), ("operation %d on %q and %q"):format(o, a, b))
      end
    end
  end)

  it("fails where Lua's would, at its line", function()
    local zeros, bytes = kp.view("i64", 2), kp.view("u8", 2)
    local graph = kp.graph(function() return 1 // zeros:sum() end)
    refused(function() graph:run(); kp.fence() end, "n//0", "cell_spec.lua:" .. debug.getinfo(1, "l").currentline - 1)
    refused(function() kp.graph(function() bytes:assign(bytes + (zeros:sum() - 1)) end):run(); kp.fence() end, "fit")
  end)
end)
