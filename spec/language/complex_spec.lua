local kp = require "kpar"
local support = require "spec.support"
local complex, refused = kp.complex, support.refused

local function bits(z) return ("%a %a"):format(z.re, z.im) end

local function noise(count, decades)
  local function part() return (math.random() - 0.5) * 10.0 ^ math.random(-decades, decades) end
  local list = {}
  for k = 1, count do list[k] = complex(part(), part()) end
  return list
end

local function is_near(want, got, slack)
  local size = math.max(math.abs(want.re), math.abs(want.im))
  assert(math.abs(want.re - got.re) <= slack * size and math.abs(want.im - got.im) <= slack * size,
    ("%s is not %s"):format(got, want))
end

describe("kp.complex", function()
  it("has parts, arithmetic and equality", function()
    local z = complex(1, 2)
    assert.same({ 1, 2, 0 }, { z.re, z.im, complex(3).im })
    assert.equal(complex(-2, 6), z * z + z)
    assert.equal(complex(0, -2), 1 - z)
    assert.equal(complex(0.2, -0.4), 1 / z)
    assert.equal(complex(11, 2), -z ^ 3)
    is_near(complex(-1, 0), math.exp(1) ^ complex(0, math.pi), 1e-15)
    assert.not_equal(z, complex(1, 3))
    assert.equal("1-2.5i", tostring(complex(1, -2.5)))
    refused(function() return z + "1" end, "complex_spec.lua", "arithmetic on a complex number and \"1\"")
    refused(function() return z.real end, "re, im")
    refused(function() return complex(z) end, "the real part must be a number")
  end)

  it("leaves an operation to a right operand that knows it", function()
    assert.equal(2, complex(1, 2) * setmetatable({}, { __mul = function(z) return z.im end }))
  end)
end)

for _, type in ipairs { "c64", "c128" } do
  describe("a view of " .. type, function()
    it("is filled, copied and printed, wherever it lives", function()
      local z, left = kp.view(type, { 3, 3 }), kp.view(type, { 3, 3 }, { layout = "left" })
      kp.parallel_for(1, { z = z }, "z(0, 0) = 9;")
      z:sub({ 0, 3 }, kp.all):fill(complex(1, -2))
      z:sub(kp.all, 1):fill(complex(0, 4))
      z:set(2, 2, 0.5)
      kp.deep_copy(left, z:clone())
      assert.same({ complex(1, -2), complex(0, 4), complex(0.5, 0) }, left:totable()[3])
      assert.equal("view " .. type .. " {3}\n[  1-2i   0+4i 0.5+0i]", tostring(left:sub(2, kp.all)))
      refused(function() kp.from(type, { 1, true }) end, "list[2] must be a number or a kp.complex")
      refused(function() kp.view("f64", 1):fill(complex(1, 0)) end, "must be a number")
      refused(function() kp.sort(kp.view(type, 2)) end, type .. " have no order")
    end)

    it("is reduced, scanned and added to atomically", function()
      local n, out, bins = 3000, kp.view(type, 3000), kp.view(type, 2)
      local sum, product, halves = kp.parallel_reduce(n, { bins = bins }, {
        reduce = { kp.sum("s", type), kp.prod("p", type), kp.sum("h", type, 2) },
        "s += i + I; p *= i < 6 ? 1 + I : 1; h[i % 2] += I; atomic_add(&bins(i % 2), 2 - I);",
      })
      assert.same({ complex(n * (n - 1) / 2, n), complex(0, -8) }, { sum, product })
      assert.same({ complex(0, 1500), complex(3000, -1500) }, { halves[1], bins[0] })
      assert.equal(complex(n, 2 * n), kp.parallel_scan(n, { out = out },
        { scan = kp.sum("s", type), "if (final) out(i) = s; s += 1 + 2 * I;" }))
      assert.equal(complex(n - 1, 2 * n - 2), out[n - 1])
    end)

    it("serves in a team's scratch, privates, variables and reducers", function()
      local z = kp.from(type, { complex(1, 1), complex(2, 0), complex(0, 3), 4 })
      kp.parallel_for(kp.team { 1, team_size = 4 }, { z = z, T = kp.type(type), a = kp[type](complex(0, 2)) }, {
        header = "static T at(view1_" .. type .. " v, i64 k) { return element(v, k); }",
        kp.scratch("s", "T", 4), kp.private("mine", type), kp.var("v", type, "a + 1"), kp.let("w", "v * a"),
        kp.scratch_load("s", "z"),
        kp.per_thread "mine = at(s, 3 - team_rank);",
        kp.team_thread_range("k", 4) { reduce = kp.sum("all", type), "all += s(k);" },
        kp.per_thread "z(team_rank) = mine * w + all;",
      })
      assert.same({ complex(-9, 12), complex(1, -8), complex(-1, 8), complex(1, 2) }, z:totable())
    end)
  end)
end

describe("complex numbers in C", function()
  it("round as Lua's do, at any size", function()
    math.randomseed(1)
    local n = 500
    local a, b = noise(n, 150), noise(n, 150)
    a[1], b[1] = complex(1.7e308, 1.7e308), complex(1.7e308, -1.7e308)
    a[2], b[2] = complex(3 * 2 ^ -1074, 4 * 2 ^ -1074), complex(0, 2 ^ -1074)
    a[3], b[3] = complex(1, -1), complex(0, 0)
    for k = 4, 200 do a[k], b[k] = table.unpack(noise(2, 0)) end
    local out = kp.view("c128", { 4, n })
    kp.parallel_for(n, { a = kp.from("c128", a), b = kp.from("c128", b), out = out }, [[
      c128 z = a(i), w = b(i);
      out(0, i) = z / w; out(1, i) = z * w + z; out(2, i) = 0.3 * z - I * w / 7; out(3, i) = z; out(3, i) /= w * w;]])
    assert.same({ complex(0, 1), complex(4, -3), complex(1 / 0, -1 / 0) }, out:sub(0, { 0, 3 }):totable())
    for k = 4, n do
      local z, w = a[k], b[k]
      for row, want in ipairs { z / w, z * w + z, 0.3 * z - complex(0, 1) * w / 7, z / (w * w) } do
        assert.equal(bits(want), bits(out:get(row - 1, k - 1)))
      end
    end
  end)

  it("round each product of c64 to f32", function()
    math.randomseed(2)
    local function single(x) return (string.unpack("f", string.pack("f", x))) end
    local z, out = kp.from("c64", noise(201, 0)), kp.view("c64", 200)
    kp.parallel_for(#out, { z = z, out = out }, "out(i) = z(i) * z(i + 1);")
    for k = 0, #out - 1 do
      local a, b, c, d = z[k].re, z[k].im, z[k + 1].re, z[k + 1].im
      assert.equal(complex(single(single(a * c) - single(b * d)), single(single(a * d) + single(b * c))), out[k])
    end
  end)

  it("convert, compare and choose as C says, and are understood", function()
    local cases = {
      { "i ? z : 2.5", 2.5 }, { "i ? z : I", complex(0, 1) }, { "(f64)z", 1 }, { "!z + (z && 1) + (z != 1)", 2 },
      { "real(z)", 1 }, { "sizeof(I * 1.0) + sizeof(c64)", 24 }, { "-z + +k", complex(2, 2) },
      { "(x = z, x *= k, x)", 3 }, { "(w[n++] *= z, w[0] + n)", complex(-1, 1) }, { "w[1] -= 2", 0 },
      { "CMPLX(1, INFINITY)", complex(1, 1 / 0) }, { "creal(z) + 10 * cimagf(z)", 21 }, { "abs(k) + fabs(k)", 10 },
      { "abs(-3) / 2 + sqrt(4.0)", 3 }, { "pow(z, 2)", complex(-3, 4) }, { "turn", complex(0, 10) }, { "five", 5 },
      { "_Generic(sqrt(I), c64: 1, default: 0)", 1 }, { "cproj(CMPLX(1, -INFINITY))", 1 / 0 }, { "c", complex(0, 0.5) },
    }
    local text = { "f64 x; int n = 0; c64 w[2] = {I, 2};" }
    for k, case in ipairs(cases) do text[k + 1] = ("out(%d) = %s;"):format(k - 1, case[1]) end
    local args = { out = kp.view("c128", #cases), z = complex(1, 2), k = kp.const(complex(3, 4)),
      c = kp.c64(complex(0, 0.5)) }
    local body = kp.kernel { table.concat(text, "\n"), header = [[
      static const c128 root = csqrt(-4 + 0 * I), turn = root * cabs(k);
      static const f64 five = cabs(turn) / 2;
      static f64 real(c128 z) { return z; }]] }
    kp.parallel_for(1, args, body)
    for k, case in ipairs(cases) do assert.equal(complex(0) + case[2], args.out[k - 1], case[1]) end
    assert.is_nil(kp.source(1, args, body):find "is opaque")
    args.k = kp.const(complex(3, 0))
    kp.parallel_for(1, args, body)
    assert.equal(complex(3), args.out[16])
  end)

  it("have the functions of complex.h, which agree with the C library's", function()
    local names = { "cexp", "clog", "csqrt", "csin", "ccos", "ctan", "csinh", "ccosh", "ctanh", "casin", "cacos",
      "catan", "casinh", "cacosh", "catanh", "cabs", "carg" }
    math.randomseed(3)
    local list = noise(200, 2)
    for _, x in ipairs { -3, -0.5, 0.5, 3 } do -- on both sides of each cut
      for _, y in ipairs { 0.0, -0.0 } do list[#list + 1], list[#list + 2] = complex(x, y), complex(y, x) end
    end
    local function run(pattern, space, header)
      local out, text = kp.view("c128", { #names + 1, #list }), { pattern:format(#names, "cpow", "z(i), 0.3 - I") }
      for k, name in ipairs(names) do text[k + 1] = pattern:format(k - 1, name, "z(i)") end
      kp.parallel_for(kp.range { #list, space = space }, { z = kp.from("c128", list), out = out },
        { table.concat(text), header = header })
      return out:totable()
    end
    local want = run("out(%d, i) = %sl(%s);", "serial", "#include <complex.h>")
    for row, got in ipairs(run "out(%d, i) = %s(%s);") do
      for k, z in ipairs(got) do is_near(want[row][k], z, 4e-15) end
    end
  end)

  it("may be spelt as in complex.h", function()
    local z = kp.view("c128", 1)
    kp.parallel_for(1, { z = z }, { "float complex w = _Complex_I; z(0) = twice(w) * conj(w);",
      header = "#include <complex.h>\nstatic const double complex twice(double complex z) { return 2 * z; }" })
    assert.equal(complex(2), z[0])
  end)

  it("sum c64 without stalling", function()
    local sum = kp.parallel_reduce(5000, {}, { reduce = kp.sum("s", "c64"), "s += i ? I : 0x1p24f * I;" })
    assert.is_true(math.abs(sum.im - 2 ^ 24 - 4999) <= 256)
  end)

  it("are refused where only a real number will do", function()
    local args = { z = kp.view("c128", 1) }
    for _, call in ipairs { "floor(z(0))", "isnan(z(0))", "max(z(0), 1)", "atomic_max(&z(0), 1)" } do
      refused(function() kp.parallel_for(1, args, call .. ";") end, "complex_spec.lua", "does not take complex numbers")
    end
    refused(function() kp.parallel_reduce(1, args, { reduce = kp.max("m", "c64"), "m = 1;" }) end, "needs a real type")
  end)
end)

describe("a script's own name", function()
  it("hides a type or a function of complex numbers", function()
    local out, z = kp.view("f64", 4), kp.from("c128", { complex(1, 2) })
    kp.parallel_for(1, { out = out, z = z, h = kp.from("f16", { 3 }), c128 = 5, I = kp.from("i32", { 7 }) }, {
      header = [[
        typedef struct { f64 x, y; } c64;
        #define bf16 11
        static c64 conj(c64 z) { z.y = -z.y; return z; }]],
      kp.let("creal", "13"),
      "f64 f16 = h(0); c64 w = {1, 2}; out(0) = f16 * c128 * I(0); out(1) = conj(w).y * bf16; out(2) = creal;",
      "f16 half = 0.5; out(3) = cimag(z(0) * z(0)) + half;",
    })
    assert.same({ 105, -22, 13, 4.5 }, out:totable())
  end)

  it("does so in its own scope alone, and as a type argument", function()
    local z = kp.view("c128", 2)
    kp.parallel_for(1, { z = z, f16 = kp.type "f64" },
      { kp.var("v", "f16", "0.1"), "{ int I = 3; z(0) = I * v; } z(1) = I;" })
    assert.same({ complex(3 * 0.1), complex(0, 1) }, z:totable())
  end)
end)
