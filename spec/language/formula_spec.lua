local kp = require "kpar"
local support = require "spec.support"
local refused = support.refused

local SIMULATED = kp.space() == "cudasim"

local function is(expected, array) assert.are.same(expected, array:totable()) end
local function vector(type, ...) return kp.from(type, { ... }) end

local function count(name, action)
  local before = kp.stats()[name]
  action()
  return kp.stats()[name] - before
end

local function here(lines_before) return "formula_spec.lua:" .. debug.getinfo(2, "l").currentline - lines_before end

describe("a formula", function()
  it("computes nothing until it is used, and is then one launch", function()
    local x, y, formula = vector("f64", 1, 2, 3), kp.view("f64", 3), nil
    assert.equal(0, count("launches", function() formula = kp.sqrt(x * x) + 2 * x - 1 end))
    assert.are.same({ { 3 }, 1, "f64", 3, 3 },
      { formula.shape, formula.rank, formula.type, #formula, formula:extent(0) })
    assert.equal(1, count("launches", function() assert.equal(y, y:assign(formula)) end))
    is({ 2, 5, 8 }, y)
    assert.equal(y, y:eval())
  end)

  it("costs no compile for new numbers or extents", function()
    local function use(n, a)
      local x, m = kp.view("u8", n):fill(3), kp.view("f64", { n, n + 1 })
      return x:lt(a):sum() + (m * a):roll(a, { axis = 1 }):sum()
    end
    assert.equal(5, use(5, 4))
    assert.equal(0, count("compiles", function() assert.are.same({ 7, 0 }, { use(7, 1000), use(9, -70000) }) end))
  end)

  it("stands where a view is read, and nowhere else", function()
    local x, y = vector("f64", 1, 2, 3), kp.view("f64", 3)
    local formula = x + 1
    assert.are.same({ 3, 4, tostring(formula:eval()) }, { formula[1], formula:get(2), tostring(formula) })
    local args = { f = formula, g = x * x }
    assert.equal(23, kp.parallel_reduce(3, args, "acc += f(i) + g(i);"))
    assert.equal(formula, args.f)
    kp.deep_copy(y, formula)
    is({ 2, 3, 4 }, y)
    local path = support.temp_file "f.npy"
    formula:save(path)
    is({ 2, 3, 4 }, kp.load(path))
    refused(function() kp.parallel_for(3, args, "f(i) = 0;") end, "read-only")
    refused(function() kp.deep_copy(formula, y) end, "read-only")
    refused(function() formula[0] = 1 end, "eval")
    refused(function() formula:fill(1) end, "eval")
    refused(function() return formula[3] end, "out of bounds")
    refused(function() for _ in ipairs(formula) do error "ran" end end, "ipairs")
  end)

  it("is refused once stale, with both lines, whatever wrote its memory", function()
    for _, write in ipairs {
      function(x) x[3] = 1 end,
      function(x) x:sub { 2, 4 }:fill(1) end,
      function(x) x:assign(x + 1) end,
      function(x) kp.deep_copy(x, vector("f64", 1, 1, 1, 1)) end,
      function(x) kp.parallel_reduce(1, {}, "acc += 1;", { into = x:sub { 3, 4 } }) end,
    } do
      local x = kp.view("f64", 4)
      local formula = x:sub { 0, 2 } + 1
      write(x)
      refused(function() return (formula * 2):sum() end, here(2), here(0), "eval", "live")
      refused(function() return (formula:live() + formula):roll(1):eval() end, "stale")
      is({ x[0] + 1, x[1] + 1 }, formula:live())
    end
  end)

  it("is fresh after its views were only read or moved, and refuses a freed one", function()
    local x = vector("f64", 1, 2, 3)
    local formula = x + 1
    assert.equal(7, x:to "serial":sum() + x[0])
    is({ 2, 3, 4 }, formula)
    x:free()
    refused(function() return formula:live():eval() end, "freed")
    refused(function() return x + 1 end, "freed")
  end)

  it("may have 256 distinct operations, however often each is used", function()
    local formula = kp.view("f64", 2):fill(1)
    for _ = 1, 256 do formula = formula + formula end
    assert.equal(2 ^ 256, formula[0])
    refused(function() return formula + 1 end, "256", "assign", "eval")
  end)

  it("may read more views than one launch takes", function()
    local formula = kp.view("i64", 2)
    for v = 1, 200 do formula = formula + vector("i64", v, 1) end
    is({ 20100, 200 }, formula)
  end)

  it("names both shapes or types at the operator's line", function()
    local x, m = kp.view("f64", 3), kp.view("i8", { 2, 4 })
    refused(function() return x + m end, here(0), "{3}", "{2, 4}")
    refused(function() return m & x:sub { 0, 1 } end, here(0), "'&'", "i8 and f64")
    refused(function() return m + 128 end, here(0), "128", "i8")
    refused(function() return m ^ -1 end, "negative")
    refused(function() return x + "1" end, '"1"')
    refused(function() return kp.sin(x, x) end, "1 operand")
    refused(function() return x < 1 end, "lt")
    refused(function() m:assign(x) end, here(0), "f64", "i8", "astype")
    refused(function() x:assign(m) end, "{2, 4}", "{3}")
    refused(function() kp.readonly(x):assign(x) end, "read-only")
    refused(function() return m:sum { axis = 2 } end, "axis 2", "rank 2")
    refused(function() return m:sum { axes = 0 } end, "axes")
    refused(function() return m:transpose { 1, -1 } end, "twice")
    refused(function() return m:cumsum() end, "axis")
  end)

  it("saturates in astype, and rounds to f16 on the way", function()
    local odd = vector("f64", 1.9, -1.9, 0 / 0, 1 / 0, -1e300, 2 ^ 63)
    is({ 1, -1, 0, math.maxinteger, math.mininteger, math.maxinteger }, odd:astype "i64")
    is({ 1, 0, 0, 255, 0, 255 }, odd:astype "f32":astype "u8")
    is({ 2049 }, vector("f64", 2049):astype "f16" + 1)
  end)

  it("leaves zeros to new views, though its results reuse memory", function()
    if SIMULATED then return end
    local x = kp.view("u8", 3 << 20):fill(1)
    for add = 1, 3 do
      local result <close> = (x + add):eval()
      local zeros <close> = kp.view("u8", #x)
      assert.are.same({ 1 + add, 1 + add, 0 }, { result:min(), result:max(), zeros:max() })
    end
  end)

  it("has C's functions, and Lua values for scalars", function()
    assert.are.same({ "f32", "f32", "f64" }, { kp.sin(kp.view("u8", 1)).type, kp.floor(kp.view("i16", 1)).type,
      kp.atan2(kp.view("f32", 1), kp.view("i32", 1)).type })
    is({ 3, -1 }, kp.round(vector("f64", 2.5, -0.5)))
    is({ 1, -27, 0 }, vector("i8", 0, -3, 2) ^ vector("i8", 0, 3, 8))
    assert.are.same({ true, 3, 12, 2 }, { kp.lt(1, 2), kp.sqrt(9), kp.ldexp(3, 2), kp.where(false, 1, 2) })
    assert.equal("f64", (kp.view("f32", 1) * kp.f64(2)).type)
  end)

  it("takes an expression of C, whose names are its own", function()
    local m = kp.map("i32", { v1 = kp.arange(3) + 1, i0 = kp.arange(2):expand(1), a = 10, unused = "text" },
      "v1 + a * i0 // $1")
    is({ { 2, 4, 6 }, { 22, 24, 26 } }, m * 2)
    refused(function() return kp.map("f64", { x = m }, "x + missing"):eval() end, here(0), "missing")
  end)
end)

describe("assign", function()
  it("reads first, however the two overlap", function()
    for _, n in ipairs { 9, SIMULATED and 3000 or 100000 } do
      local x = kp.arange(n)
      x:sub { 1, n }:assign(x:sub { 1, n } + x:sub { 0, n - 1 })
      assert.equal(n - 1, x:eq(2 * kp.arange(n) - 1):sum())
    end
    local m = kp.arange(4):reshape { 2, 2 }
    is({ { 0, 2 }, { 1, 3 } }, m:assign(m:transpose()))
    is({ { 0, 0 }, { 1, 1 } }, m:assign(m - m:sub(0, kp.all)))
    is({ { 1, 1 }, { 0, 0 } }, m:assign(m:roll(1, { axis = 0 })))
  end)

  it("needs no temporary for the same elements, or for others between them", function()
    local m = kp.arange(12):reshape { 3, 4 }
    assert.equal(3, count("launches", function()
      m:assign(m:transpose():transpose() + 1)
      m:sub(kp.all, 0):assign(m:sub(kp.all, 3))
      m:sub(kp.all, { 2, 4 }):assign(m:sub(kp.all, { 0, 2 }))
    end))
    is({ 8, 6, 8, 6 }, m:sub(1, kp.all))
  end)

  it("agrees with a copy for random windows on one view", function()
    math.randomseed(3)
    for _ = 1, 60 do
      local m = kp.arange(144):reshape { 12, 12 }
      local function slice()
        local step = ({ 1, 2, 3, -1, -2 })[math.random(5)]
        local lo = math.random(0, 11 - 2 * math.abs(step)) - math.min(2 * step, 0)
        return { lo, lo + 2 * step + (step > 0 and 1 or -1), step }
      end
      local to, from = m:sub(slice(), slice()), m:sub(slice(), slice())
      is(from:totable(), to:assign(from))
    end
  end)

  it("works at rank 8, and on nothing", function()
    local cube = kp.arange(256):reshape { 2, 2, 2, 2, 2, 2, 2, 2 }
    assert.equal(128 + 2, (cube:transpose() + 0):eval():get(0, 1, 0, 0, 0, 0, 0, 1))
    is({ {}, {} }, kp.view("f64", { 2, 0 }):roll(1) + 1)
  end)
end)

describe("slices and transposes of views", function()
  it("share memory", function()
    local x = kp.arange(7)
    is({ 6, 3, 0 }, x:sub { 6, -1, -3 })
    is({ 1, 3, 5 }, x:sub { 1, 6, 2 })
    is({ 2 }, x:sub { 2, 0, math.mininteger })
    x:sub { 6, -1, -3 }:expand(0):transpose():set(1, 0, 30)
    assert.equal(30, x[3])
    assert.equal("left", kp.view("f64", { 2, 3 }):transpose().layout)
    refused(function() x:sub { 7, 0, -1 } end, "{7, 0, -1}", "out of bounds")
    refused(function() x:sub { 0, 3, -1 } end, "reversed")
    refused(function() x:sub { 0, 3, 0 } end, "step")
    refused(function() kp.readonly(x):expand(0):fill(0) end, "read-only")
  end)
end)

describe("reductions of arrays", function()
  it("give identities or errors for nothing", function()
    local none, flat = kp.view("f64", 0), kp.view("f64", { 0, 2 })
    assert.are.same({ 0, 1, false, true }, { none:sum(), none:prod(), none:any(), none:all() })
    is({ 0, 0 }, flat:sum { axis = 0 })
    is({}, flat:max { axis = 1 })
    for _, name in ipairs { "min", "max", "argmin", "argmax" } do
      refused(function() none[name](none) end, name .. " of nothing")
      refused(function() flat[name](flat, { axis = 0 }) end, "{0, 2}")
    end
  end)

  it("find the first of the best, though it is the identity or a NaN, across runs", function()
    for _, layout in ipairs { "left", "right" } do
      local m = kp.view("f64", { 17000, 2 }, { layout = layout }):fill(-1 / 0)
      assert.equal(0, m:argmax())
      for _, row in ipairs { 16900, 16500 } do m:set(row, 1, 0 / 0) end
      is({ 0, 16500 }, m:argmax { axis = 0 })
      assert.equal(33001, m:argmax())
    end
  end)

  it("find it in a long vector too", function()
    local x = kp.view("u8", 270000)
    assert.equal(0, x:argmax())
    for _, at in ipairs { 269999, 100001, 100000 } do
      x[at] = 7
      assert.equal(at, x:argmax())
    end
  end)

  it("sum columns of f32 without stalling", function()
    local rows = SIMULATED and 20000 or 20000000
    local sums = kp.view("f32", { rows, 2 }):fill(1):sum { axis = 0 }
    assert.equal("f32", sums.type)
    is({ rows, rows }, sums)
  end)

  it("go into a view", function()
    local x, out = vector("i32", 4, 9, 2), kp.view("f64", 2)
    x:mean { into = out:sub { 0, 1 } }
    x:argmax { into = out:sub { 1, 2 } }
    is({ 5, 1 }, out)
    is({ true }, x:gt(8):any { into = kp.view("bool", 1) })
  end)
end)

describe("new views", function()
  it("hold sequences", function()
    is({ 5, 3, 1 }, kp.arange(5, 0, -2))
    is({}, kp.arange(3, 1))
    is({ math.mininteger, -1, math.maxinteger - 1 }, kp.arange(math.mininteger, math.maxinteger, math.maxinteger))
    is({ 0, 0.25, 0.5 }, kp.arange(0, 0.6, 0.25))
    is({ 1, 1.5, 2 }, kp.linspace(1, 2, 3))
    is({ 1 }, kp.linspace(1, 2, 1))
    refused(function() kp.arange(0, 1, 0) end, "step")
    refused(function() kp.arange(1e300) end, "elements")
  end)

  it("hold the strings' random numbers", function()
    local args = { u = kp.uniform(7, { 2, 3 }), n = kp.normal(7, 6) }
    assert.equal(6, kp.parallel_reduce(6, args,
      "acc += u(i / 3, i % 3) == random_uniform(7, i) && n(i) == random_normal(7, i);"))
  end)

  it("order, select and gather", function()
    local x = vector("f64", 3, 0 / 0, 0, 3, -1)
    is({ 4, 2, 0, 3, 1 }, kp.argsort(x))
    is({ 0, 1, 3, 4 }, kp.nonzero(x))
    local m = kp.arange(6):reshape { 2, 3 }
    is({ { { 3, 1 } }, { { 6, 4 } } }, (m + 1):take({ { 2, 0 } }, { axis = 1 }))
    for _, index in ipairs { 5, -1 } do
      refused(function() return x:take { index }:totable() end, here(0), "take", "index < length")
    end
  end)

  it("make sparse rows from triplets", function()
    local i, j = vector("i32", 2, 0, 2, 2, 0), vector("u8", 1, 3, 0, 1, 2)
    local A = kp.csr(4, 4, i, j, vector("f32", 1, 2, 3, 4, 0))
    assert.are.same({ 4, 4, "i64", "i32", "f64" }, { A.rows, A.cols, A.ptr.type, A.col.type, A.val.type })
    assert.are.same({ { 0, 2, 2, 4, 4 }, { 2, 3, 0, 1 }, { 0, 2, 3, 5 } },
      { A.ptr:totable(), A.col:totable(), A.val:totable() })
    refused(function() kp.csr(4, 3, i, j, i) end, "entry 1", "column index 3")
  end)
end)
