-- A pack that was made at one size must give, with no compiler, the bits that a compiler gives at any other.
-- KPAR_TEST_PACKS=all adds the cases that take long to compile.
local support = require "spec.support"
local jit = require "spec.support.jit"

local PROGRAM = [[
  local kp = require "kpar"
  local function filled(type, ...)
    local view = kp.view(type, { ... })
    local flat = view:reshape(#view)
    for e = 0, #flat - 1 do flat[e] = (e * 7919 %% 1009) / 13 end
    return view
  end
  local function digest(result)
    if type(result) == "number" then return ("%%a"):format(result) end
    local flat, sum = result:eval():clone():reshape(#result), 0
    for e = 0, #flat - 1 do sum = sum * 31 + string.unpack("i8", string.pack("d", flat[e])) end
    return sum
  end
  for _, size in ipairs(arg) do
    local n, m, k = load("return " .. size)()
    local A, B, F, row = filled("f64", n, m), filled("f64", m, n), filled("f32", n, m), filled("f64", m)
    print(size, digest((function() %s end)()))
  end]]

local is_thorough = os.getenv "KPAR_TEST_PACKS" == "all"

describe("a pack made at one size", function()
  local warm = jit.environment { KPAR_SPACE = "openmp", KPAR_TUNE = "0" }

  local function run(env, ...)
    return support.succeeded(support.kparlua({ ... }, { env = env }))
  end

  -- Returns the script, and an environment with only the pack.
  local function make(code, size, ...)
    local script, pack = support.temp_file("program.lua", PROGRAM:format(code)), support.temp_dir()
    local words = { "--pack", pack, ... }
    table.move({ script, size }, 1, 2, #words + 1, words)
    run(warm, table.unpack(words))
    return script, jit.environment { KPAR_SPACE = "openmp", KPAR_PACK = pack, KPAR_CC = "none", KPAR_CXX = "false" }
  end

  local function serves(code, size, ...)
    local script, bare = make(code, size)
    assert.equal(run(warm, script, ...), run(bare, script, ...))
  end

  it("serves extents of 1, which change the strides and the order of a reduction", function()
    local code = "return kp.parallel_reduce(kp.mdrange { n, m }, { p = { A = A } }, 'acc += p.A(i, j) / 7;')"
    serves(code, "3, 4", "700, 1", "1, 700", "0, 5", "90, 70")
    serves(code, "5, 1", "90, 70")
  end)

  it("serves bounds past 32 bits, and the reverse", function()
    local code = "return kp.parallel_reduce(kp.range { k, k + 999 }, {}, 'acc += i / 7.0;')"
    serves(code, "1, 1, 0", "1, 1, 1 << 40", "1, 1, -(1 << 31) - 1")
    serves(code, "1, 1, 1 << 40", "1, 1, 0")
  end)

  it("serves views that overlap at some sizes only", function()
    serves([[local x = filled("f64", 20)
      kp.parallel_for(1, { to = x:sub { 0, m }, from = x:sub { 4, 4 + m } }, "to(0) = from(0) + 1;") return x]],
      "1, 2", "1, 9")
  end)

  it("takes 2 for 2.0 and the reverse where the C cannot tell, if it keeps its value", function()
    local code = [[kp.parallel_for(m, { x = row, k = k, p = { k = k } },
      "f64 own = k; x(i) = (k) * x(i) + (f32)p.k - own / 3;") return row]]
    serves(code, "1, 9, 2.0", "1, 9, 2", "1, 9, -3", "1, 9, 0.5", "1, 9, 4")
    local script, bare = make(code, "1, 9, 2")
    assert.equal(run(warm, script, "1, 9, 2.5"), run(bare, script, "1, 9, 2.5"))
    script, bare = make(code, "1, 9, 2.0")
    support.contains(support.kparlua({ script, "1, 9, 2", "1, 9, (1 << 53) + 1" }, { env = bare }),
      "the argument 'k' is i64, and was packed as f64")
  end)

  it("does not take 2 for 2.0 where the C can tell", function()
    local uses = { "k / 4", "-k", "k * (f32)0.1", "sizeof(k + 1.0f)", "_Generic(k, i64: 1, default: 2)", "(i32)k" }
    for u = 1, is_thorough and #uses or 3 do
      local script, bare = make(("return kp.parallel_reduce(1, { k = k }, 'acc += %s;')"):format(uses[u]), "1, 1, 2.0")
      support.contains(support.kparlua({ script, "1, 1, 2" }, { env = bare }), "'k' is i64, and was packed as f64")
    end
  end)

  it("has the version that streams", function()
    if not jit.on_x86 then return pending "needs x86-64" end
    local script, bare = make("kp.parallel_for(m, { x = row }, 'x(i) = i;') return row", "1, 3")
    bare.KPAR_TEST_VERSION = "streamed"
    assert.equal(run(warm, script, "1, 999"), run(bare, script, "1, 999"))
  end)

  it("has each team size that a GPU may choose for its scratch", function()
    local script, bare = make([[return kp.parallel_reduce(kp.team { 2, vector_length = 32 }, { k = k }, {
      kp.scratch("s", "f64", { "team_size", "k" }), kp.team_thread_range("t", 2) "s(team_rank, 0) = t;",
      "acc += team_size;" })]], "1, 1, 1", "--space=cudasim")
    local expected = run(warm, "--space=cudasim", script, "1, 1, 1", "1, 1, 20000")
    assert.matches("\t0x1p%+2\n.*\t0x1p%+1\n", expected)
    assert.equal(expected, run(bare, "--space=cudasim", script, "1, 1, 1", "1, 1, 20000"))
  end)

  local formulas = { "k * A + row", "A:sum { axis = 1 }",
    "A:transpose() + B", "(A * row):sum()", "F:sum { axis = 1 }", "F:mean { axis = 0 }", "A:argmax { axis = 1 }",
    "A:argmin()", "row:argmin()", "A:cumsum { axis = 0 }", "A:cumsum { axis = 1 }", "A:roll(1, { axis = 1 })",
    "A:take({ 0, 0 }, { axis = 0 })", "kp.argsort(row)", "kp.nonzero(row:gt(k))", "row / filled('f64', 2):sub { 1, 2 }",
    "row:sub { 1, m }:assign(row:sub { 0, m - 1 } + 1)" }
  for f = 1, is_thorough and #formulas or 2 do
    it("serves " .. formulas[f], function()
      serves("return " .. formulas[f], "3, 4, 2", "1, 1, 2", "1, 5, 2.5", "5, 1, 2", "40, 50, 3.0", "2, 20000, 2",
        table.unpack(is_thorough and { "70000, 2, 2", "1, 300000, 2" } or {}))
    end)
  end
end)
