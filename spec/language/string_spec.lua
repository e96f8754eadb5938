local kp = require "kpar"
local nests = require "spec.support.nests"
local support = require "spec.support"

local same, list, refused_here = assert.are.same, nests.list, nests.refused_here

-- Checks a list of { C expression, value } in one kernel. `setup` is C that comes before them.
local function evaluates(cases, args, setup, header)
  args.results = kp.view("f64", #cases)
  local lines = { setup or "" }
  for c, case in ipairs(cases) do lines[c + 1] = ("results(%d) = %s;"):format(c - 1, case[1]) end
  kp.parallel_for(1, args, { table.concat(lines, "\n"), header = header })
  for c, case in ipairs(cases) do
    local got, want = args.results[c - 1], case[2]
    assert(got == want or math.abs(got - want) <= 1e-14 * math.abs(want),
      ("%s is %.17g, not %.17g"):format(case[1], got, want))
  end
end

describe("ordinary C", function()
  it("hides a view or a constant by any kind of declaration", function()
    local x = kp.from("f64", { 10, 20 })
    for _, declaration in ipairs { "REAL *x = t[0];", "POINTER x = t[0];", "f64 (*x) = t[0];" } do
      evaluates({ { "x[1]", 2 }, { "twice(N)", 6 }, { "y[1][0]", 3 } }, { x = x, y = x, N = kp.const(9) },
        "REAL t[2][2] = { { 1, 2 }, { 3, 4 } }, N = 3; REAL (*y)[2] = t; " .. declaration .. " x[0] = 5;",
        "#define REAL double\n#define POINTER REAL *\nstatic REAL twice(REAL N) { return 2 * N; }")
    end
    same({ 10, 20 }, x:totable())
  end)

  it("may take a view's indices from a macro, and CUDA's names for its own", function()
    evaluates({ { "AT(1, 0)", 3 }, { "blockDim + threadIdx", 5 }, { "s * s + c * c", 1 } },
      { a = kp.from("f64", { { 1, 2 }, { 3, 4 } }), blockDim = 2 }, "int threadIdx = 3; f64 s, c; sincos(2, &s, &c);",
      "#define AT(...) a(__VA_ARGS__)")
  end)

  it("gives the sizeof a private, and of no other array of the nest", function()
    same(24 + 3, kp.parallel_reduce(kp.team { 1, team_size = 1 }, {},
      { kp.private("p", "f64", 3), kp.per_thread "acc += sizeof(p) + sizeof p / sizeof p[0];" }))
    refused_here(1, {}, { reduce = kp.sum("h", "i64", 4), "memset(h, 0, sizeof h);" }, "'h' is no C array") -- here
  end)

  it("compares a loop's index with an end that has a fraction", function()
    local function count(loop) return kp.parallel_reduce(kp.team { 1 }, { h = 2.5 }, { loop }) end
    same(3, count(kp.team_thread_range("k", "h") "acc += 1;"))
    same(3, count(kp.seq("k", -5, "-h") "acc += 1;"))
    same(3, count(kp.seq("k", 0, "-h") { step = -1, "acc += 1;" }))
    refused_here(kp.team { 1 }, { h = 8 / 2 }, { kp.scratch("s", "f64", "h") }, "'h' is a float") -- here
  end)

  it("is told that a helper sees no arguments", function()
    refused_here(1, { n = 2 }, { header = "static i64 f(void) { return n; }", "f();" }, "only the constants") -- here
  end)

  it("has the usual types and constants", function()
    evaluates({
      { "sizeof(int8_t) + sizeof(uint16_t) + sizeof(int32_t) + sizeof(uint64_t) + sizeof(size_t)", 23 },
      { "(bool)2 + true", 2 }, { "table[k]", 5 }, { "*p", 1 }, { "pair.b", 4 }, { "GREEN", 1 },
      { "M_PI", math.pi }, { "M_E", math.exp(1) }, { "M_SQRT2", 2 ^ 0.5 }, { "-INFINITY", -math.huge },
      { "DBL_MAX", 0x1.fffffffffffffp1023 }, { "DBL_MIN", 0x1p-1022 }, { "DBL_EPSILON", 0x1p-52 },
      { "FLT_MAX", 0x1.fffffep127 }, { "FLT_EPSILON", 0x1p-23 }, { "INT_MAX", 0x7fffffff }, { "INT64_MIN", -2 ^ 63 },
      { "UINT32_MAX", 0xffffffff }, { "p != NULL", 1 }, { "-7 / 2 + -7 % 2", -4 },
    }, {}, "int64_t k = i + 1; const int64_t *restrict p = &k; couple pair = { 3, 4 };",
      "static const int table[] = { 3, 5 }; typedef struct { int a, b; } couple; enum { RED, GREEN };")
  end)

  it("has mathematics for any type", function()
    evaluates({
      { "sqrt(n)", 4 }, { "sqrt(2)", 2 ^ 0.5 }, { "pow(n, 2)", 256 }, { "pow(2, x)", 2 ^ 0.5 },
      { "abs(-1.5)", 1.5 }, { "abs(-n) / 3", 5 }, { "abs(-((i64)1 << 40))", 2 ^ 40 }, { "fabs(-n) / 32", 0.5 },
      { "sizeof sqrt(2.0f) + 10 * sizeof sqrt(2) + 100 * sizeof pow(2.0f, 2.0)", 884 }, { "sqrtf(6.25f)", 2.5 },
      { "exp(x)", math.exp(0.5) }, { "log(n)", math.log(16) }, { "log2(n)", 4 }, { "log10(1000 * 2 * x)", 3 },
      { "sin(x)", math.sin(0.5) }, { "cos(x)", math.cos(0.5) }, { "tan(x)", math.tan(0.5) },
      { "asin(x)", math.asin(0.5) }, { "acos(x)", math.acos(0.5) }, { "atan2(n, x)", math.atan(16, 0.5) },
      { "tanh(x)", (math.exp(1) - 1) / (math.exp(1) + 1) }, { "erf(x) + erfc(x)", 1 }, { "tgamma(10 * x)", 24 },
      { "cbrt(4 * n)", 4 }, { "hypot(3, n / 4)", 5 }, { "fmod(n, 5)", 1 }, { "fma(n, x, 1)", 9 }, { "ldexp(x, 3)", 4 },
      { "floor(-x) + 10 * ceil(x) + 100 * round(x) + 1000 * trunc(x) + 10000 * rint(x)", 109 },
      { "copysign(n, -x)", -16 }, { "fmax(x, 0.25f)", 0.5 },
      { "!!isnan(NAN) + !!isinf(n / (x - x)) + !!isfinite(x) + !!signbit(-x)", 4 },
    }, { n = 16, x = 0.5 })
  end)

  it("has a min and a max that evaluate once, in the common type, and let a NaN win", function()
    evaluates({
      { "min(k++, 9)", 3 }, { "max(-9, k++)", 4 }, { "k", 5 }, { "min(1, 0.5)", 0.5 }, { "max(2.5f, (i64)2)", 2.5 },
      { "max((i8)-1, (u8)200)", 200 }, { "max(((i64)1 << 60) + 1, 0) & 1", 1 }, { "sizeof min(1.0f, 2)", 4 },
      { "min(max(k, 7), min(8, 9))", 7 },
      { "!!isnan(min(nan_, 1)) + !!isnan(min(1, nan_)) + !!isnan(max(nan_, 1)) + !!isnan(max(1.0f, (f32)nan_))", 4 },
    }, { nan_ = 0 / 0 }, "int k = 3;")
  end)

  it("keeps NaN, infinities and signed zeros unless fast_math is asked for", function()
    evaluates({ { "bad != bad", 1 }, { "!!isnan(huge - huge)", 1 }, { "1 / (minus * 0)", -math.huge },
      { "1 / (minus * 0 + 0)", math.huge }, { "(1e20 + minus) - 1e20", 0 }, { "tiny / 2 > 0", 1 } },
      { bad = 0 / 0, huge = math.huge, minus = -1.0, tiny = 0x1p-1030 })
    assert.near(2 * 4950, kp.parallel_reduce(100, {}, { fast_math = true, "acc += sqrt(4.0 * i * i);" }), 1e-6)
    local tiny = tonumber "0x1p-1030"
    assert(tiny / 2 > 0, "the kernel left the host flushing denormals to 0")
  end)

  it("lets a script's names hide the built-ins", function()
    evaluates({ { "y0 + j1 + gamma + index", 10 }, { "min + exp(0)", 12 }, { "stride + M_PI", 10 }, { "erf(2)", 200 },
      { "time + signal + div", 6 } },
      { y0 = 1, j1 = 2, gamma = 3, index = 4, min = 5, exp = kp.from("f64", { 7 }), M_PI = 3, time = 1 },
      "int stride = 7, signal = 2, div = 3;", "static f64 erf(f64 v) { return 100 * v; }")
  end)

  it("may have labels and macros of its own, wherever a string is repeated", function()
    local code = "int k = 0;\nagain: if (++k < 3) goto again;\n#define TWICE(v) (2 * (v))\nacc += TWICE(k);"
    same(600, kp.parallel_reduce(100, {}, code))
    same(1200, kp.parallel_scan(100, {}, { code, code }))
  end)

  it("may hold comments, strings and CRLF that look like something else", function()
    same(3 + 9, kp.parallel_reduce(1, {}, {
      "// return; {\r\nacc += 1; /* break; ( */\r\n", "acc += '}' == 125; // no newline follows",
      [[acc += "x(1, 2) \" {"[0] == 'x'; acc += sizeof "kp_words";]],
    }))
  end)
end)

describe("a view in a string", function()
  it("gives its extents and strides, up to rank 8", function()
    local left = kp.view("f64", { 4, 5, 6 }, { layout = "left" })
    left:set(3, 2, 5, 9)
    local eight = nests.iota(256):reshape(list(8, 2))
    evaluates({
      { "100 * extent(a, 0) + 10 * extent(a, 1) + extent(a, n)", 456 }, { "100 * stride(a, 2) + stride(a, 0)", 2001 },
      { "a(3, 2, 5)", 9 }, { "part(1, 5) + stride(part, 1)", 29 }, { "eight(1, 0, 0, 0, 0, 0, 1, 1)", 131 },
      { "x[x[2] + 1] + x(min(1, 2))", 4 },
    }, { a = left, part = left:sub({ 2, 4 }, 2, kp.all), eight = eight, x = nests.iota(5), n = 2 })
  end)

  it("goes to a helper by its bare name, in any layout", function()
    local body = { "acc += row_sum(a, i) * (i + 1);", header = [[
      static f64 row_sum(view2_f64 m, i64 r) {
        f64 s = 0;
        for (i64 c = 0; c < extent(m, 1); c++) s += element(m, r, c);
        return s;
      }
    ]] }
    local rows = { { 1, 2, 3 }, { 4, 5, 6 } }
    same(36, kp.parallel_reduce(2, { a = kp.from("f64", rows) }, body))
    same(36, kp.parallel_reduce(2, { a = kp.from("f64", rows, { layout = "left" }) }, body))
  end)
end)

describe("a header", function()
  it("may be a list, sees constants and types, and its macros name what is in scope", function()
    same(3 * (2 + 10) + 3, kp.parallel_reduce(3, { N = kp.const(2), T = kp.type "i16", x = nests.iota(3) }, {
      header = { "#if N > 1\nstatic const T sizes[N] = { 1, sizeof(T) };\n#endif", "#define HERE (x(i) + ten)" },
      kp.let("ten", 10),
      "acc += sizes[1] + HERE;",
    }))
  end)

  it("includes files beside the script and in its include folders", function()
    local far = support.temp_file("far.h", "#pragma once\r\nstatic int far(void) { return 20; }\r\n"):match "(.*)/"
    local script = support.temp_file("script.lua", [[
      print(require("kpar").parallel_reduce(1, {}, { include = { arg[1] }, "acc += near() + far();",
        header = '#include "near.h"\n#include "far.h"' }))
    ]])
    local near = script:gsub("script.lua$", "near.h")
    support.write(near, '#include "far.h"\nstatic int near(void) { return 1; }')
    same("21.0\n", (support.kparlua { script, far }))
    support.write(near, "static int near(void) {\n  return missing;\n}")
    support.contains(support.kparlua { script, far }, "near.h:2:", "missing")
  end)

  it("that names a missing file says where it looked", function()
    refused_here(1, {}, { header = '#include "absent.h"', ";" }, "absent.h", "beside the script") -- here
  end)
end)

describe("atomics", function()
  local types = { "i32", "u32", "i64", "u64", "f32", "f64" }

  -- One kernel holds the string for each type, with T for the type and v for a view of it.
  local function for_each_type(count, initial, code)
    local args, body = {}, {}
    for t, type in ipairs(types) do
      args["v_" .. type] = kp.from(type, initial)
      body[t] = code(type):gsub("%f[%w]T%f[%W]", type):gsub("%f[%w]v%(", "v_" .. type .. "(")
    end
    kp.parallel_for(count, args, body)
    return args
  end

  it("return the old value", function()
    local views = for_each_type(1, list(10, 6), function()
      return [[
        v(1) = atomic_add(&v(0), 3); v(2) = atomic_min(&v(0), 4); v(3) = atomic_max(&v(0), 11);
        v(4) = atomic_exchange(&v(0), 12); v(5) = atomic_cas(&v(0), 5, 99); v(6) = atomic_cas(&v(0), 12, 13);
        v(7) = atomic_load(&v(0)); atomic_store(&v(0), 14); v(8) = atomic_min(&v(0), 50); v(9) = atomic_max(&v(0), 1);
      ]]
    end)
    for _, view in pairs(views) do same({ 14, 6, 9, 4, 11, 12, 12, 13, 14, 14 }, view:totable()) end
  end)

  it("lose no update among many iterations", function()
    local views = for_each_type(20000, { 0, 500, 0, 0, 255, 0 }, function(type)
      return [[
        atomic_add(&v(0), 2); atomic_min(&v(1), (T)(7 + i % 400)); atomic_max(&v(2), (T)i);
        for (T seen = 0, old; (old = atomic_cas(&v(3), seen, seen + 1)) != seen;) seen = old;
      ]] .. (type:find "f" and "" or "atomic_and(&v(4), ~(T)(1 << i % 7)); atomic_or(&v(5), 1 << i % 7);")
    end)
    for name, view in pairs(views) do
      local is_float = name:find "f"
      same({ 40000, 7, 19999, 20000, is_float and 255 or 128, is_float and 0 or 127 }, view:totable())
    end
  end)

  it("order negative numbers, and the largest unsigned ones", function()
    local args = { f = kp.from("f64", { -1, -9 }), s = kp.from("i64", { 1, -9 }),
      u = kp.from("u32", { 0xfffffff0, 1 }) }
    kp.parallel_for(1, args, [[
      atomic_min(&f(0), -2.5); atomic_max(&f(1), -2.5); atomic_min(&s(0), -3); atomic_max(&s(1), -3);
      atomic_min(&u(0), 5); atomic_max(&u(1), 0xfffffff0);
    ]])
    same({ { -2.5, -2.5 }, { -3, -3 }, { 5, 0xfffffff0 } }, { args.f:totable(), args.s:totable(), args.u:totable() })
  end)

  it("refuse narrower elements", function()
    refused_here(1, { v = kp.view("i16", 1) }, "atomic_add(&v(0), 1);") -- here
  end)
end)

describe("an assertion", function()
  it("that fails is an error with its condition and line, and later launches work", function()
    local x, body = kp.view("f64", 4000), nil
    nests.fails_here(function()
      body = kp.kernel { name = "guarded", [[
        x(i) = 1;
        assert(i < limit && "in range"); // here
        x(i) = 2;
      ]] }
      kp.parallel_for(#x, { x = x, limit = 3999 }, body)
      kp.fence()
    end, 'i < limit && "in range"', "guarded")
    kp.parallel_for(#x, { x = x, limit = 4000 }, body)
    same(list(4000, 2), x:totable())
  end)

  it("ends its string, hangs no team, and may stand in a helper", function()
    local team = kp.team { 3, team_size = 40, vector_length = 2 }
    refused_here(team, { x = kp.view("i64", 1), far = 1 << 50 }, {
      kp.var("left", "i64", 5),
      kp.repeat_while "left > 0" {
        kp.team_thread_range("i", 50) { reduce = kp.sum "s", "s += 1;" },
        "assert(far < extent(x, 0)); x(far) = s; left -= 1;", -- here
      },
    }, "far < extent(x, 0)")
    refused_here(4, { x = kp.view("f64", 4) }, { "x(i) = root(i - 1);",
      header = "static f64 root(f64 v) { assert(v >= 0); return sqrt(v); }", -- here
    }, "v >= 0")
  end)
end)

describe("printf", function()
  it("prints once for each time that its string is reached, in the order of the statements", function()
    local output = support.kparlua { "-e", [[
      kp.parallel_for(kp.team { 1, team_size = 8, vector_length = 4 }, {}, {
        'printf("team %d %.1f %s\\n", (int)league_rank, 2.5, "100%");',
        kp.team_thread_range("i", 2) 'printf("thread\\n");',
        'printf("end\\n");',
      })
    ]] }
    same("team 0 2.5 100%\nthread\nthread\nend\n", output)
  end)
end)

describe("random numbers", function()
  it("are Philox's, as Random123 publishes them", function()
    local function words(counter, key)
      local out = kp.view("u32", 4)
      kp.parallel_for(1, { out = out, c = kp.from("u32", counter), k = kp.from("u32", key) }, [[
        u32 words[4], counter[4] = { c(0), c(1), c(2), c(3) }, key[2] = { k(0), k(1) };
        philox4x32(words, counter, key);
        for (int w = 0; w < 4; w++) out(w) = words[w];
      ]])
      return out:totable()
    end
    same({ 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 }, words({ 0, 0, 0, 0 }, { 0, 0 }))
    same({ 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 },
      words({ 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 }, { 0xa4093822, 0x299f31d0 }))

    local function uniform(seed, counter)
      return kp.parallel_reduce(1, { seed = seed, counter = counter }, "acc += random_uniform(seed, counter);")
    end
    same((0xe169c58d6627e8d5 >> 11) / 2 ^ 53, uniform(0, 0))
    local out = words({ 4, 3, 0, 0 }, { 2, 1 })
    same(((out[2] << 32 | out[1]) >> 11) / 2 ^ 53, uniform(1 << 32 | 2, 3 << 32 | 4))
  end)

  it("have the moments of their distributions", function()
    local n = 40000
    local lo, hi, mean, first, second, fourth = kp.parallel_reduce(n, {}, {
      reduce = { kp.min "lo", kp.max "hi", kp.sum "mean", kp.sum "first", kp.sum "second", kp.sum "fourth" }, [[
      f64 u = random_uniform(7, i), z = random_normal(8, i);
      lo = min(lo, u); hi = max(hi, u); mean += u; first += z; second += z * z; fourth += z * z * z * z;
    ]] })
    assert(lo >= 0 and lo < 1e-3 and hi < 1 and hi > 0.999)
    assert.near(0.5, mean / n, 0.006)
    assert.near(0, first / n, 0.02)
    assert.near(1, second / n, 0.03)
    assert.near(3, fourth / n, 0.2)
  end)
end)
