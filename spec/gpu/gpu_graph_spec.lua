-- A GPU's replayer: fused kernels, edges, arithmetic on cells, loops and failures. These run on cudasim unless
-- KPAR_SPACE names a real GPU. KPAR_TEST_CELLS is the number of random calculations.
local kp = require "kpar"
local jit = require "spec.support.jit"
local support = require "spec.support"
local contains, refused = support.contains, support.refused

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"

local function line() return "gpu_graph_spec.lua:" .. debug.getinfo(2, "l").currentline end

local function noise(type, count, seed)
  local items = {}
  for i = 1, count do items[i] = (i * 7919 + seed) % 1009 / 1009 + 0.5 end
  return kp.from(type, items)
end

local function values(list)
  local all = {}
  for k, each in ipairs(list) do all[k] = each.totable and each:totable() end
  return all
end

-- `program` returns its step and its views. Returns the passes of a replay, and what the graph says of itself.
local function replay(program, ...)
  local step, expected = program(...)
  local recorded, views = program(...)
  local graph, before = kp.graph(recorded), kp.stats().passes
  graph:run(2)
  local passes = (kp.stats().passes - before) // 2
  step()
  step()
  assert.same(values(expected), values(views))
  return passes, graph:explain()
end

local SCALE = kp.kernel { "y(i) = y(i) * 0.75 + s * x(i);" }
local DOT = kp.kernel { reduce = kp.sum "s", "s += x(i) * y(i);" }

describe("on a GPU", function()
  local earlier
  setup(function() earlier = kp.space(); kp.set_space(device) end)
  teardown(function() kp.set_space(earlier) end)

  describe("a replay", function()
    it("fuses launches of other widths and alignments, and keeps the bits of each reduction", function()
      local function program(lo, hi, shift)
        local x, y, z = noise("f64", hi + shift, 1):sub { shift, hi + shift }, noise("f64", hi, 2), noise("f32", hi, 3)
        local range, sums = kp.range { lo, hi }, kp.view("f64", 2)
        return function()
          kp.parallel_for(range, { y = z, x = x }, "y(i) += i > 0 ? x(i - 1) : 0;")
          kp.parallel_for(range, { y = y, z = z }, "y(i) -= z(i);")
          kp.parallel_reduce(range, { x = x, y = y }, DOT, { into = sums:sub { 0, 1 } })
          kp.parallel_reduce(range, { x = y, y = y }, DOT, { into = sums:sub { 1, 2 } })
        end, { y, z, sums }
      end
      for _, cut in ipairs { { 0, 4200, 0 }, { 3, 4500, 1 }, { 1, 3, 0 } } do
        assert.equal(1, (replay(program, table.unpack(cut))))
      end
    end)

    it("fuses the launches of a box", function()
      assert.equal(1, (replay(function()
        local u, v, sum = noise("f64", 3000, 1):reshape { 60, 50 }, kp.view("f64", { 60, 50 }), kp.view("f64", 1)
        return function()
          kp.parallel_for(kp.mdrange { { 1, 59 }, 50, tile = { 2, 8 } }, { u = u, v = v },
            "v(i, j) += u(i - 1, j) + u(i + 1, j);")
          kp.parallel_reduce(kp.mdrange { { 1, 59 }, 50 }, { v = v }, "acc += v(i, j) *= 0.3;", { into = sum })
        end, { v, sum }
      end)))
    end)

    it("says why it does not fuse", function()
      local passes, text = replay(function()
        local x, y, z, s = noise("f64", 601, 1), noise("f64", 600, 2), noise("f64", 601, 3), kp.cell(0)
        return function()
          kp.parallel_for(600, { y = x, x = y, s = 1.0 }, SCALE)
          kp.parallel_for(600, { y = y, x = x:sub { 1, 601 }, s = 1.0 }, SCALE)
          kp.parallel_reduce(601, { x = x, y = z }, DOT, { into = s })
          kp.parallel_for(601, { y = z, x = x, s = s }, SCALE)
        end, { x, y, z }
      end)
      assert.equal(4, passes)
      contains(text, "at other indices ('x')", "it has other indices", "needs the result of a reduction ('s')",
        "kernel 2 (after 1)", "kernel 3 (after 1)")
    end)

    it("moves nothing between the host and the GPU, and repeat_while a few words for each batch", function()
      local x, s, rounds = noise("f64", 9, 1), kp.cell(1), kp.cell(0, "i64")
      local y = x:clone()
      local graph = kp.graph(function()
        kp.parallel_reduce(9, { x = x, y = y }, DOT, { into = s })
        kp.parallel_for(9, { y = y, x = x, s = 1 / kp.sqrt(s) }, SCALE)
        rounds:set(rounds + 1)
      end)
      graph:repeat_while(rounds:lt(2), 9)
      local before = kp.stats()
      graph:run(20)
      assert.equal(before.bytes_moved, kp.stats().bytes_moved)
      local goes_on = rounds:lt(72):live()
      assert.same({ 7, 43, 72 }, { graph:repeat_while(goes_on, 7), graph:repeat_while(goes_on, 99), rounds:get() })
      assert.equal(2 * 70, kp.stats().launches - before.launches)
      assert.is_true(kp.stats().bytes_moved - before.bytes_moved < (device == "cudasim" and 30 or 80))
    end)

    it("runs nothing after a failure, and names the call", function()
      local x, y, count, byte = kp.from("f64", { 1 }), kp.from("f64", { 0 }), kp.cell(0), kp.cell(0, "u8")
      local stored, checked
      local graph = kp.graph(function()
        count:set(count + 100)
        byte:set(count); stored = line()
        kp.parallel_for(1, { y = y }, { name = "small", "assert(y(i) < 500);" }); checked = line()
        kp.parallel_for(1, { y = y, x = x, s = 4 * count }, SCALE)
      end)
      refused(function() graph:run(9) end, "300, which does not fit u8",
        "the arithmetic on cells at spec/gpu/" .. stored)
      assert.same({ 1100, 200 }, { y[0], byte:get() })
      count:set(0)
      refused(function() graph:repeat_while(count:ge(0), 9) end, "y(i) < 500", "'small' at spec/gpu/" .. checked)
      assert.same({ 1100, 100 }, { y[0], count:get() })
      y[0] = 0
      graph:run()
      assert.equal(800, y[0])
    end)
  end)

  it("arithmetic on cells gives the host's bits and errors", function()
    local integers = { 0, 1, -1, 2, -7, 63, 64, 200, (1 << 53) + 1, math.maxinteger, math.mininteger }
    local reals = { 0.0, -0.0, 0.1, -2.5, 3.0, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 1e300, 1e-310, 1 / 0, 0 / 0 }
    local tests = "kp.lt(a,b) kp.le(a,b) kp.gt(a,b) kp.ge(a,b) kp.eq(a,b) kp.ne(a,b) kp.isnan(a) kp.isfinite(a) "
    -- The operands' types, with "any" for a cell without one and "whole" for such an integer; and what takes no launch.
    local families = {
      { "any whole", tests .. "-a ~a a+b a-b a*b a/b a//b a%b a^2 a&b a|b a~b a<<b a>>b kp.abs(a) kp.sqrt(a)" },
      { "f64 f32 i64 i32 u8", tests .. "-a a+b a-b a*b a/b a%b kp.abs(a) kp.sqrt(a)" },
      { "i64 i32 u8 i16 u32", "~a a*b a//b a%b a&b a|b a~b" },
      { "c128 f64", "-a a+b a-b a*b a/b" }, { "u64 u8", "-a a+b a*b" }, { "bool", "~a a&b a|b a~b" },
      { "f64 f32 i64 i32 u8 i16 u32 u64", "a:set(b)" }, { "c64 c128", "a:set(b)" },
    }
    local function pick(list) return list[math.random(#list)] end
    local function pick_word(text)
      local words = {}
      for word in text:gmatch "%S+" do words[#words + 1] = word end
      return pick(words)
    end
    -- Returns what makes the operand, and its description.
    local function draw(types, may_be_number)
      local type, value = pick_word(types), pick(pick { integers, reals })
      if type == "bool" then value = math.random(2) == 1 end
      if type:find "^c" then value = kp.complex(pick(reals), pick(reals)) end
      local is_luas = type == "any" or type == "whole"
      if is_luas and may_be_number then return function() return value end, value end
      local function make() return is_luas and kp.cell(value) or kp.cell(value, type) end
      local is_valid = pcall(make) and (type ~= "whole" or math.tointeger(value + 0.0))
      if not is_valid then return draw(types, may_be_number) end
      return type == "whole" and function() return make() | 0 end or make, ("%s %s"):format(type, value)
    end
    local function spell(ran, value)
      if not ran then return (value:match "[^\n]*":gsub("^.-:%d+: ", "")) end
      if type(value) == "userdata" then return (("%a %a"):format(value.re, value.im):gsub("%-nan", "nan")) end
      return ("%q"):format(value)
    end
    local x, y = kp.view("f64", 1), kp.view("f64", 1)
    math.randomseed(1)
    for _ = 1, tonumber(os.getenv "KPAR_TEST_CELLS" or 400) do
      local family = families[math.max(1, math.random(-1, #families))]
      local text, result = pick_word(family[2]), nil
      local call = load("local kp, a, b = ...; return " .. text)
      local a, first = draw(family[1])
      local b, second = draw(family[1], math.random(2) == 1)
      -- Arithmetic alone would stay on the host, so it is replayed beside a launch.
      local graph = kp.graph(function()
        result = call(kp, a(), b()):eval()
        kp.parallel_for(1, { y = y, x = x, s = 1.0 }, SCALE)
      end)
      local what = ("%s of %s and %s"):format(text, first, second)
      assert.matches("^a graph of 1 launch on [^\n]*\nkernel 1 calculates", graph:explain(), 1, false, what)
      assert.equal(spell(pcall(function() return call(kp, a(), b()):get() end)),
        spell(pcall(function() return graph:run() or result:get() end)), what)
    end
  end)
end)

describe("a graph's branches #cpu", function()
  -- Two chains that no edge joins. Each reduction has several blocks.
  local SCRIPT = [[
    local function program()
      local chains = {}
      for c = 1, 2 do chains[c] = { kp.view("f64", 600 + c):fill(c), kp.view("f64", 600 + c):fill(1), kp.cell(0) } end
      local rounds = kp.cell(0)
      return function()
        for _, chain in ipairs(chains) do
          local x, y, s = table.unpack(chain)
          kp.parallel_reduce(#x, { x = x, y = y }, { reduce = kp.sum "s", "s += x(i) * y(i);" }, { into = s })
          kp.parallel_for(#x, { y = y, x = x, s = s }, "y(i) = y(i) * 0.75 + s * x(i);")
          kp.parallel_for(1, { y = x, x = y, s = 1e-9 }, "y(i) = y(i) * 0.75 + s * x(i);")
        end
        rounds:set(rounds + 1)
      end, function() return chains[1][2][9] + chains[2][2][9] end, rounds
    end
    local step, expected = program()
    local recorded, found, rounds = program()
    local graph = kp.graph(recorded)
    for _ = 1, 4 do step() end
    print(graph:repeat_while(rounds:lt(4), 9), found() == expected(), graph:explain())]]

  local function run(env)
    env.KPAR_SPACE = "cudasim"
    return support.succeeded(support.kparlua({ "-e", SCRIPT }, { env = env }))
  end

  it("run in any order, and their blocks mingle, with or without a conditional node", function()
    for seed = 1, 4 do
      local output = run { KPAR_SIM_SEED = seed, KPAR_TEST_REPLAY = seed % 2 == 0 and "flag" or false }
      contains(output, "4\ttrue", "\nkernel 4 has")
    end
  end)

  it("give a wrong answer on the simulator if an edge is missing, or if they share a workspace", function()
    for seed = 1, 3 do
      for _, mutant in ipairs { "edge", "crowded" } do
        contains(run { KPAR_SIM_SEED = seed, KPAR_TEST_REPLAY = mutant }, "\tfalse")
      end
    end
  end)

end)

describe("a graph's kernel #cpu", function()
  local SCRIPT = [[
    local x, kernel = kp.view("f64", 3), kp.kernel { "x(i) += 1;" }
    local graph = kp.graph(function() for _ = 1, 2 do kp.parallel_for(3, { x = x }, kernel) end end)
  ]]

  it("goes into a pack, and where one lacks it the launches run one by one", function()
    local pack = support.temp_dir()
    local bare = jit.environment { KPAR_SPACE = "cudasim", KPAR_PACK = pack, KPAR_CXX = "false" }
    local replays = SCRIPT .. "graph:run(); print(x[2], kp.stats().passes, graph:explain())"
    assert.same({ "", 0 }, { support.kparlua { "--space=cudasim", "--pack", pack, "-e", SCRIPT } })
    contains(support.kparlua({ "-e", replays }, { env = bare }), "2.0\t2\t", "these run one by one instead: ")
    contains(support.kparlua { "--space=cudasim", "--pack", pack, "-e", replays }, "2.0\t1\t")
    contains(support.kparlua({ "-e", replays }, { env = bare }), "2.0\t1\t")
  end)

  it("is launched in the host's stream", function()
    if not require("spec.support.gpu").ptx("", "sm_80") then return pending "needs NVRTC" end
    local prologue = ("package.cpath = %q .. package.cpath; require('embed_api').set_stream(nil, 64) "):format(
      support.build .. "/?.so;")
    assert.same({ ("launched a graph\n"):rep(3) .. "released with 0 contexts pushed\n", 0 },
      { support.kparlua({ "--space=cuda", "-e", prologue .. SCRIPT .. "graph:run(3)" },
        { env = { LD_LIBRARY_PATH = support.build .. "/mock_cuda", MOCK_STREAM = 64 } }) })
  end)
end)
