-- Each operation rounds once, unless the body allows fused multiply-adds.
local kp = require "kpar"
local gpu = require "spec.support.gpu"
local jit = require "spec.support.jit"
local support = require "spec.support"

local axpy = "y(i) += a * x(i);"
local bodies = {
  axpy, "f(i) = f(i) * f(i) - (f32)a;", "for (int k = 0; k < 9; k++) y(i) = y(i) * x(k) - a;",
  "y(i) = random_uniform(1, i) + 1;", "y(i) = pow(x(i), 2) + a;",
}

for _, compiler in ipairs { "gcc", "clang" } do
  describe("the machine code from " .. compiler, function()
    local function has_fma(body, option)
      local listing = support.temp_file "listing"
      local wrapper = jit.dumping_compiler(compiler, "-d", listing)
      -- A pack can be made for a level that this CPU lacks.
      local output, status = support.kparlua({ "--pack", support.temp_dir(), "--cpu-level", "x86-64-v3", "-e", ([[
        kp.compile(99, { a = 2.0, x = kp.view("f64", 99), y = kp.view("f64", 99), f = kp.view("f32", 99) }, { %q, %s })
      ]]):format(body, option or "") }, { env = jit.environment { KPAR_CC = wrapper } })
      assert.equal(0, status, output)
      return support.contains(support.read(listing), "<kp_run>"):find "%svfn?m[as]" ~= nil
    end

    local function can_run()
      if not jit.on_x86 then return pending "needs x86-64" end
      return jit.works(pending, compiler, "--version")
    end

    it("has no FMA instruction", function()
      if not can_run() then return end
      assert.is_false(has_fma("{" .. table.concat(bodies, "} {") .. "}"))
      assert.is_false(has_fma(axpy))
      assert.is_false(has_fma "y(i) = random_normal(1, i) + sinh(x(i)) + asinh(x(i)) + log1p(x(i));")
      assert.is_false(has_fma [[
        f64 p = x(2 * i), q = x(2 * i + 1), r = x(2 * i + 2), s = x(2 * i + 3);
        y(2 * i) = KP_ROUNDED(p * r) - KP_ROUNDED(q * s), y(2 * i + 1) = KP_ROUNDED(p * s) + KP_ROUNDED(q * r);]])
    end)

    it("has one for fma(), and under the options fma and fast_math", function()
      if not can_run() then return end
      assert.same({ true, true, true },
        { has_fma "y(i) = fma(a, x(i), y(i));", has_fma(axpy, "fma = true"), has_fma(axpy, "fast_math = true") })
    end)
  end)
end

describe("for a GPU", function()
  local args = { a = 2.0, x = kp.view("f64", 99), y = kp.view("f64", 99), f = kp.view("f32", 99) }
  local policy = kp.range { 99, space = "cudasim" }

  it("the PTX has fma only if it is allowed, and otherwise no product that ptxas may fuse", function()
    for _, body in ipairs(bodies) do
      local ptx = gpu.ptx(kp.source(policy, args, body), "sm_75")
      if not ptx then return pending "needs NVRTC" end
      assert.same({ false, false }, { ptx:find "%sfma%." ~= nil, ptx:find "%smul%.f%d" ~= nil }, body)
    end
    support.contains(gpu.ptx(kp.source(policy, args, { axpy, fma = true }), "sm_75", true), "fma.rn.f64")
  end)
end)

it("bodies that differ only in fma are different kernels", function()
  local args = { a = 2.0, x = kp.view("f64", 1), y = kp.view("f64", 1) }
  assert.are_not.equal(kp.source(1, args, { axpy }), kp.source(1, args, { axpy, fma = true }))
  support.refused(function() kp.source(1, args, { axpy, fma = 1 }) end, "fma")
end)
