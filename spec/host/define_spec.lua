-- kpar_define. See spec/support/embed/define.c.
local kp = require "kpar"
local jit = require "spec.support.jit"
local support = require "spec.support"
local refused = support.refused

package.cpath = support.build .. "/?.so;" .. package.cpath
local host, memory = require "embed_define", require "embed_api"
local define, pack = host.define, string.pack

local function value(body, arguments, space)
  return kp.parallel_reduce(kp.range { 1, space = space or "openmp" }, arguments or {}, body)
end

describe("a host's function", function()
  before_each(function() define("double scale(double x);", host.twice) end)

  it("is called from strings, lets, macros and helpers, also under the checker", function()
    local body = { header = "#define SCALED(v) scale(v)\nf64 helper(f64 v) { return scale(v); }",
      kp.let("a", "scale(i)"), "acc += a + SCALED(i) + helper(i);" }
    finally(function() kp.set_check(false) end)
    for _, case in ipairs { { "serial", false }, { "openmp", false }, { "openmp", true } } do
      kp.set_check(case[2])
      assert.equal(3 * 5000 * 4999, kp.parallel_reduce(kp.range { 5000, space = case[1] }, {}, body))
    end
  end)

  it("takes and gives what C's functions do", function()
    define("extern float halve(f32)", host.halve)
    define("double ratio(const struct gas *restrict gas)", host.ratio)
    define("struct gas *const air", pack("j", host.air))
    define("void put(double place[], const double I)", host.put)
    define("double apply(double f(double), const double rows[][2])", host.apply)
    define("c128 turn(c128 z)", host.turn)
    define("double total(int32_t count, ...)", host.total)
    local y = kp.view("f64", 7)
    value({ header = "struct gas { int id; double ratio; };", [[
      const double rows[2][2] = {{1, 2}, {3, 4}};
      y(0) = halve(5); y(1) = ratio(air); put(&y(2), 9); y(3) = apply(scale, rows);
      y(4) = cimag(turn(3)); y(5) = total(2, 0.5, 0.25); y(6) = air->id;]] }, { y = y })
    assert.same({ 2.5, 1.5, 9, 8, 3, 0.75, 7 }, y:totable())
  end)

  it("keeps its calls in order, once each, and what it is given counts as written", function()
    define("long tick(void)", host.tick)
    define("void put(double *, double)", host.put)
    local y = kp.view("f64", 3000)
    local policy, body = kp.range { #y, space = "serial" }, "put(&y(i), tick());"
    for _ = 1, 2 do
      local stale = y + 1
      kp.parallel_for(policy, { y = y }, body)
      for i = 1, #y - 1 do assert.equal(y[0] + i, y[i]) end
      refused(function() stale:eval() end, "stale")
    end
    support.contains(kp.explain(policy, { y = y }, body), "a function that the nest does not define")
  end)

  it("is hidden by any name of the script's", function()
    assert.equal(5, value("acc += scale;", { scale = 5 }))
    assert.equal(7, value { header = "f64 scale(f64 v) { return v + 6; }", "acc += scale(1);" })
    assert.equal(2 + 30 + 400 + 5000, value { "acc += scale(1);",
      "struct { f64 scale; } s = { .scale = 30 }; f64 scale = 400; acc += s.scale + scale;",
      kp.let("scale", 5000), "acc += scale;" })
  end)

  it("is what a header means by a prototype, as a constant is by an extern declaration", function()
    define("const double gamma", pack("d", 1.5)) -- the C library has a function of this name
    local declared = "double scale(double), unused(void); extern const double gamma;\n"
    assert.equal(3 + 6, value { header = declared .. "f64 helper(void) { return scale(2 * gamma); }",
      "acc += scale(gamma) + helper();" })
    assert.equal(1.5, value({ header = declared, "acc += gamma;" }, {}, "cudasim"))
    local own = "double scale(double v) { return -v; } const double gamma = 7;\n"
    assert.equal(-7, value { header = declared .. own .. declared, "acc += scale(gamma);" })
    local early = declared .. "f64 helper(void) { return scale(2); }" .. own
    refused(function() value { header = early, "acc += helper();" } end, "define_spec.lua:",
      "'scale' is used as the host's before the header defines it")
    assert.equal(-2, value { header = "static " .. early, "acc += helper();" })
  end)

  it("is also what a declaration within a string or a helper means", function()
    define("double significand(double)", host.thrice) -- the C library's would be linked in silence
    define("const int signgam", pack("i", 4))
    local declared = "double significand(double); extern int signgam;"
    assert.equal(12 + 3, value { header = "f64 helper(void) { " .. declared .. " return significand(1); }",
      declared .. "acc += significand(signgam) + helper();" })
    assert.equal(7, value { header = "int signgam = 7;", "extern int signgam; acc += signgam;" })
  end)

  it("is replaced or removed at once, and a new address needs no compiler", function()
    local kernel = kp.kernel "acc += scale(10);"
    assert.equal(20, value(kernel))
    local compiles = kp.stats().compiles
    define("double scale(double)", host.thrice)
    assert.same({ 30, compiles }, { value(kernel), kp.stats().compiles })
    define("float scale(float)", host.halve)
    assert.equal(5, value(kernel))
    define("float scale(float)", nil)
    refused(function() value(kernel) end, "scale", "neither an argument nor declared")
  end)

  it("belongs to one Lua state", function()
    local code = "return require('kpar').parallel_reduce(require('kpar').range { 1, space = 'openmp' }, {}, %q)"
    local kernel = "acc += scale(10);"
    assert.equal(20, value(kernel))
    assert.equal(30, host.elsewhere("host.define('double scale(double)', host.thrice) " .. code:format(kernel)))
    assert.equal(20, value(kernel))
    support.contains(host.elsewhere(code:format(kernel)), "neither an argument nor declared")
  end)

  it("is refused on a GPU, at its line, unless the preprocessor has left it out", function()
    refused(function() value("acc += scale(1);", {}, "cudasim") end, "define_spec.lua:",
      "a GPU cannot use the host's function 'scale'", "cudasim")
    local body = "#ifdef KPAR_CPU\nacc += scale(1);\n#endif\nacc += 1;"
    assert.same({ 3, 1 }, { value(body), value(body, {}, "cudasim") })
  end)

  it("is named as the host named it in a compiler's message", function()
    refused(function() value "acc += scale(1, 2);" end, "too many arguments")
    assert.is_nil(select(2, pcall(value, "acc += scale(1, 2);")):find "kp_")
  end)

  it("is found anew by a kernel from a pack, which serves no other declaration", function()
    local folder = support.temp_dir()
    local function run(env, declaration, name)
      local code = ("package.cpath = %q local host = require 'embed_define' host.define(%q, host.%s) "):format(
        package.cpath, declaration, name) .. "print(kp.parallel_reduce(1, {}, 'acc += f(4);'))"
      env.KPAR_SPACE = "serial"
      local words = env.KPAR_PACK and { "-e", code } or { "--pack", folder, "-e", code }
      return (support.kparlua(words, { env = jit.environment(env) }))
    end
    support.contains(run({}, "double f(double)", "twice"), "8.0")
    assert.equal("12.0\n", run({ KPAR_PACK = folder, KPAR_CC = "absent" }, "f64 f(f64 x)", "thrice"))
    support.contains(run({ KPAR_PACK = folder, KPAR_CC = "absent" }, "float f(float)", "halve"), "absent")
  end)
end)

describe("a host's constant", function()
  it("has its type's value, on a GPU too", function()
    local cases = { { "const double", "d", -0.1 }, { "float", "f", 0.5 }, { "signed char", "b", -3 },
      { "u16", "H", 65535 }, { "int", "i", -1 << 31 }, { "unsigned", "I", 4000000000 }, { "size_t", "J", 1 << 40 },
      { "bool", "B", 1 }, { "f64", "d", -math.huge } }
    local y, body, expected = kp.view("f64", #cases), {}, {}
    for n, case in ipairs(cases) do
      define(("%s k%d"):format(case[1], n), pack(case[2], case[3]))
      body[n], expected[n] = ("y(%d) = k%d;"):format(n - 1, n), case[3]
    end
    for _, space in ipairs { "openmp", "cudasim" } do
      value(table.concat(body), { y = y:fill(0) }, space)
      assert.same(expected, y:totable())
    end
  end)

  it("is known to the compiler and the preprocessor, and never stale", function()
    local kernel = kp.kernel "#if !defined SPECIES\nacc -= 1;\n#else\nf64 t[SPECIES]; acc += sizeof t;\n#endif"
    assert.equal(-1, value(kernel))
    for _, count in ipairs { 2, 3, 2 } do
      define("const int SPECIES", pack("i", count))
      assert.equal(8 * count, value(kernel))
    end
    local before = kp.stats()
    define("const int SPECIES", pack("i", 2))
    define("const int unrelated", pack("i", 5))
    assert.equal(16, value(kernel))
    assert.same({ before.compiles, before.disk_hits }, { kp.stats().compiles, kp.stats().disk_hits })
  end)

  it("is a size, if it is an integer that the script does not hide", function()
    local function length(header)
      return kp.parallel_reduce(kp.team { 1, space = "openmp" }, {},
        { header = header, kp.scratch("s", "f64", "2 * BINS"), "acc += extent(s, 0);" })
    end
    for _, count in ipairs { 3, 4 } do
      define("const int BINS", pack("i", count))
      assert.equal(2 * count, length())
    end
    refused(function() length "enum { BINS = 9 };" end, "must be a size")
    define("const double BINS", pack("d", 3))
    refused(length, "must be a size")
  end)

  it("may point into memory that the launch has as a view", function()
    local address, keeper = memory.allocate(1000)
    local x <close> = memory.wrap { data = address, type = "f64", extent = { 1000 } }
    define("double *cells", pack("j", address))
    define("void *context", pack("j", address))
    kp.parallel_for(kp.range { 1, #x, space = "serial" }, { x = x },
      "x(i) = 5; cells[i] += 1 + cells[i - 1]; x(i) -= 5 * (context == (i ? context : NULL));")
    assert.same({ 999, keeper }, { x[999], keeper })
    refused(function() value "cells = NULL;" end, "define_spec.lua:")
    refused(function() value("acc += *cells;", {}, "cudasim") end, "a GPU cannot use the host's pointer 'cells'")
  end)
end)

describe("a graph", function()
  it("keeps a launch that uses the host's function or pointer in its place", function()
    local count = 20000
    local address, keeper = memory.allocate(count)
    local x <close>, y = memory.wrap { data = address, type = "f64", extent = { count } }, kp.view("f64", count)
    local range = kp.range { count, space = "openmp" }
    define("void put(double *, double)", host.put)
    define("double *cells", pack("j", address))
    for _, reverse in ipairs { "cells[last - i] = i;", "put(cells + last - i, i);" } do
      local graph = kp.graph(function()
        kp.parallel_for(range, { x = x, y = y }, "y(i) += x(i); x(i) = -1;")
        kp.parallel_for(range, { last = count - 1 }, reverse)
        kp.parallel_for(range, { x = x, y = y }, "y(i) += x(i); x(i) = -1;")
      end)
      x:fill(-1)
      y:fill(0)
      graph:run(3)
      for i = 0, count - 1 do assert(y[i] == 3 * (count - 2 - i) and keeper) end
      support.contains(graph:explain(), "is not fused: it uses a function or a pointer of the host's")
    end
  end)

  it("runs nothing once a definition that it uses has changed, and ignores the others", function()
    local before = kp.space()
    finally(function() kp.set_space(before) end)
    for _, space in ipairs { "openmp", "cudasim" } do
      kp.set_space(space)
      define("const int STEP", pack("i", 2))
      local replays, total = kp.cell(0), kp.cell(0)
      local function step()
        replays:set(replays + 1)
        total:set(total + value("acc += STEP;", {}, space))
      end
      local graph = kp.graph(step)
      local outer = kp.graph(function() graph:run(100) end)
      define("const int unrelated", pack("i", #space))
      define("const int STEP", pack("i", 2))
      outer:run()
      define("const int STEP", pack("i", 3))
      for _, old in ipairs { graph, outer } do
        refused(function() old:run() end, "the host has changed its definition of 'STEP'", "define_spec.lua:")
      end
      kp.graph(step):run()
      assert.same({ 101, 203 }, { replays:get(), total:get() })
    end
  end)
end)

describe("a declaration", function()
  it("is refused with the cause, and the earlier one stays", function()
    define("double f(double)", host.twice)
    for cause, texts in pairs {
      ["must declare one name"] = { "", "f", "double", "real f(real)", "int f, g", "int f; int g",
        "typedef int f", "int f(void) __attribute__((const))", "long double f(void)", "enum e f(void)", "struct s" },
      ["no value, body, comment or directive"] = { "int f = 3", "int f(void) { return 1; }", "int f /* */",
        "#include <x>\nint f", 'int f(void) asm("g")', "int f\\\n", "int \xff" },
      ["a constant must be"] = { "double f[3]", "void f", "struct s f", "c128 f", "view1_f64 f" },
      ["parameters and results must be"] = { "void f(struct s)", "struct s f(void)", "void f(view1_f64)", "f16 f(void)",
        "void f(int n, double a[n][n])" },
      ["unbalanced"] = { "double f(double" },
      ["is built in"] = { "double sqrt(double)", "double M_PI", "int I", "int min(int, int)" },
      ["is reserved"] = { "int kp_x", "int team_rank", "int class", "int __linux__" },
      ["at most"] = { "int " .. ("f"):rep(300), "int f" .. (" "):rep(5000) },
    } do
      for _, text in ipairs(texts) do
        refused(function() define(text, ("\0"):rep(16)) end, "cannot define", cause)
      end
    end
    refused(function() define(nil, host.twice) end, "NULL")
    assert.equal(2, value "acc += f(1);")
  end)

  it("of random words is taken or refused", function()
    local words = { "int", "f64", "void", "const", "struct", "s", "g", "*", "(", ")", "[", "]", "2", ",", "...", ";",
      "sizeof", "typeof", "sqrt", "static", "_Alignas", "_Static_assert", "_Generic", "__auto_type", "_Pragma", "." }
    local taken = 0
    math.randomseed(18)
    for _ = 1, 5000 do
      local text = { "int" }
      for n = 2, math.random(2, 8) do text[n] = words[math.random(#words)] end
      local is_taken, problem = pcall(define, table.concat(text, " "), nil)
      if is_taken then taken = taken + 1 else support.contains(problem, "cannot define") end
    end
    assert.is_true(taken > 0)
  end)
end)
