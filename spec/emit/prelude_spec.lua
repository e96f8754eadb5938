-- A generated file has only the parts of the preludes that it needs, and all of those.
local kp = require "kpar"
local gpu = require "spec.support.gpu"
local support = require "spec.support"

local args = { a = 2.0, x = kp.view("f64", 8), y = kp.view("f64", 8) }
local function source(space, body) return kp.source(kp.range { 8, space = space }, args, body) end
local function lines(text) return select(2, text:gsub("\n", "")) end

describe("the source of an axpy", function()
  it("is under 80 lines of C, which compile by themselves", function()
    local text = source("openmp", "y(i) += a * x(i);")
    assert.is_true(lines(text) < 80, text)
    local output, status = support.run { "cc", "-fsyntax-only", support.temp_file("axpy.c", text) }
    assert.same({ "", 0 }, { output, status })
  end)

  it("is under 175 lines of CUDA, which compile by themselves", function()
    local text = source("cudasim", "y(i) += a * x(i);")
    assert.is_true(lines(text) < 175, text)
    local ptx = gpu.ptx(text, "sm_75")
    if not ptx then return pending "needs NVRTC" end
    support.contains(ptx, "st.global")
  end)
end)

for _, space in ipairs { "serial", "cudasim" } do
  describe("on " .. space .. " a kernel", function()
    it("gets what its built-ins need in turn, and no other built-in", function()
      local text = source(space, "y(i) = random_uniform(1, i);")
      support.contains(text, "kp_fraction(u64", "kp_philox(u64", "} kp_random_bits;")
      for _, name in ipairs { "kp_random_normal", "kp_atomic_add", "kp_assert" } do assert.is_nil(text:find(name)) end
    end)

    it("gets the names that its macros paste together", function()
      local body = { header = "#define OF(T) T##_t", "acc += sizeof(OF(uint16));" }
      assert.equal(2, kp.parallel_reduce(kp.range { 1, space = space }, {}, body))
    end)
  end)
end

it("a system's header sees the macros of the prelude", function()
  local header = support.temp_file("seen.h", "static __device__ int seen(void) { return KPAR_CPU; }\n")
  local body = { header = ("#include <%s>"):format(header), "acc += seen();" }
  assert.equal(1, kp.parallel_reduce(kp.range { 1, space = "serial" }, {}, body))
end)
