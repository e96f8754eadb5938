local jit = require "spec.support.jit"
local support = require "spec.support"

-- The body stands from line 3 of the script on.
local function explained(body, space)
  local script = support.temp_file("script.lua", ([[
    local kp = require "kpar"
    local x, y, z = kp.view("f64", 99), kp.view("f64", 99), kp.view("f64", 99)
    io.write(kp.explain(9, { x = x, y = y, z = z, again = x, n = 4 }, %s))
    assert(kp.stats().compiles == 0)]]):format(body))
  return support.succeeded(support.kparlua({ script }, { env = jit.environment { KPAR_SPACE = space } }))
end

describe("kp.explain", function()
  it("lists what is read and written, and the schedule", function()
    support.contains(explained '"y(i) = x(i);"', "reads: x\n", "writes: y\n", "schedule: ")
    support.contains(explained '"atomic_add(&y(0), 1);"', "writes: y (atomically)\n")
    support.contains(explained '"x(i) = again(i);"', "writes: x (which overlaps another view)\n")
    support.contains(explained('"y(i) = 1;"', "cudasim"), "reads: no view\n", "writes: y\n")
  end)

  it("says where C is opaque, and why", function()
    support.contains(explained "[[\ny(i) = 1;\nz(i) = __builtin_LINE();]]", "script.lua:5: ",
      "what '__builtin_LINE' is", "tuning: none")
    support.contains(explained "'__asm__(\"\");'", "opaque: ", "script.lua:3: ", "'__asm__'")
    assert.is_nil(explained('"y(i) = sin(x(i));"'):find "opaque")
  end)

  it("says that a static variable keeps a kernel from being tuned", function()
    support.contains(explained '"static int calls; calls++;"', "tuning: none, since a static")
  end)

  it("suggests fma only where products meet sums often", function()
    local loop = '"for (int k = 0; k < n; k++) y(i) += x(k) * z(k);"'
    support.contains(explained(loop), "script.lua:3: fma = true may help")
    for _, body in ipairs { "{ fma = true, " .. loop .. " }", '"y(i) = 2 * x(i) + z(i);"',
      '"for (int k = 0; k < n; k++) y(i) += x(k * n + 1);"' } do
      assert.is_nil(explained(body):find "fma")
    end
  end)

  it("gives the line of a loop without lanes", function()
    assert.matches("script%.lua:%d+: [^\n]*lanes", explained [['printf("%d", (int)i);']])
  end)
end)
