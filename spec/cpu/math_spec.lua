-- A maths function gives the same bits for the same input: at any position, checked or not, and known or not.
local jit = require "spec.support.jit"
local support = require "spec.support"

local function passes(env, ...)
  local output, status = support.kparlua({ "spec/support/math.lua", ... }, { env = env, timeout = 300 })
  assert.same({ "", 0 }, { output, status })
end

-- A C compiler that is `compiler` with more options.
local function with_options(compiler, options) return jit.program(("exec %s \"$@\" %s"):format(compiler, options)) end

local function has_level(level)
  return select(2, support.kparlua { "--cpu-level", level, "--space", "serial", "-e", jit.script(1) }) == 0
end

describe("every maths function", function()
  it("is accurate, and the same in lanes, alone, on constants and under --check", function()
    passes({}, "all", "check")
  end)
end)

describe("a maths function of each kind", function()
  it("is so on the lowest level of CPU", function()
    passes({ KPAR_CPU_LEVEL = jit.lowest_level }, "some")
  end)

  for level, width in pairs { ["x86-64-v2"] = 128, ["x86-64-v3"] = 128, ["x86-64-v4"] = 512 } do
    it(("is so on %s, in #gcc vectors of %d bits"):format(level, width), function()
      if not has_level(level) then return pending("needs " .. level) end
      passes({ KPAR_CPU_LEVEL = level, KPAR_CC = with_options("gcc", "-mprefer-vector-width=" .. width) }, "some")
    end)
  end
end)

describe("the #gcc module", function()
  -- What it needs from libraries, as gcc compiles it. A pack can be made for a level that this CPU lacks.
  local function imports(body, level)
    local listing = support.temp_file "listing"
    local gcc = jit.dumping_compiler("gcc" .. (level and " -mprefer-vector-width=512" or ""), "-pR", listing)
    local output, status = support.kparlua({ "--pack", support.temp_dir(), "-e", ([[
      kp.compile(99, { x = kp.view("f64", 99), y = kp.view("f64", 99) }, %q)]]):format(body) },
      { env = jit.environment { KPAR_CC = gcc, KPAR_CPU_LEVEL = level or jit.lowest_level } })
    assert.equal(0, status, output)
    return support.read(listing)
  end

  it("for AVX-512 calls functions of 512 bits", function()
    if not jit.on_x86 then return pending "needs x86-64" end
    support.contains(imports("y(i) = exp(x(i)) + powf(x(i), y(i));", "x86-64-v4"),
      "finz_expd8_u10avx512f", "finz_powf16_u10avx512f")
  end)

  it("of a kernel without maths does not load SLEEF", function()
    local found = imports "y(i) = sqrt(x(i)) + 1;"
    support.contains(found, "Dynamic Section")
    assert.is_nil(found:lower():find "sleef")
  end)

  it("calls SLEEF on vectors, under a condition too, and not for a square", function()
    if not jit.on_x86 then return pending "needs x86-64" end
    local found = imports "y(i) = (x(i) > 0 ? exp(x(i)) : sin(x(i)) * cos(x(i))) + pow(x(i), 2) + random_normal(1, i);"
    support.contains(found, "libsleef.so.3", "_expd2_", "_sind2_", "_cosd2_", "_logd2_")
    assert.is_nil(found:find "pow")
  end)
end)
