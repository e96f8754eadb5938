-- A host that traps floating-point exceptions meets none from a launch, and keeps its traps.
local support = require "spec.support"

local script = [[
  package.cpath = build .. "/?.so"
  local nan = 0 / 0
  kp.set_threads(2)
  local n, guarded = size, "(x(i) > 0 ? sqrt(x(i)) + log(x(i)) + 1 / x(i) : 0)"
  local args = { x = kp.view("f64", n), y = kp.view("f64", n) }
  print(require("spec_host").with_traps(function()
    kp.parallel_for(n, args, "x(i) = i % 4 - 2;")
    for _, count in ipairs { 0, 200, n } do
      kp.parallel_for(count, args, "y(i) = " .. guarded .. ";")
      assert(kp.parallel_reduce(count, args, "acc += " .. guarded .. ";") == count / 2)
      assert(kp.parallel_scan(count, args, "acc += " .. guarded .. ";") == count / 2)
      assert(kp.parallel_reduce(count, args, { reduce = kp.min "m", "m = min(m, y(i));" }) >= 0)
    end
    assert(not pcall(function() kp.parallel_reduce(n, args, "assert(i < 9); acc += sqrt(x(i));") end))
    kp.parallel_for(n, args, "y(i) = sqrt(x(i));") -- cudasim runs it only when it is waited for
    assert(tostring(args.y[0]):find "nan")
    assert(not pcall(kp.from, "i32", { nan }))
  end, on_all))
]]

describe("guarded sqrt, log and division raise no SIGFPE", function()
  for what, setting in pairs {
    ["on the calling thread"] = { "serial", "size = 4000" },
    ["on threads that the host has started"] = { "openmp", "size, on_all = 400000, true" },
    ["on threads that a launch starts, which inherit the traps"] = { "openmp", "size = 400000" },
    ["on cudasim"] = { "cudasim", "size = 4000" },
    ["in a checked launch"] = { "serial", "size = 400 kp.set_check(true)" },
  } do
    it(what, function()
      local settings = ("build = %q %s"):format(support.build, setting[2])
      assert.same({ "2\n", 0 }, { support.kparlua { "--space", setting[1], "-e", settings, "-e", script } })
    end)
  end
end)

it("kernels round to nearest on every thread, and the host keeps its mode", function()
  assert.same({ "0.0\ttrue\n", 0 }, { support.kparlua { "--space", "openmp", "--threads", 2, "-e", ([[
    local host = package.loadlib(%q, "luaopen_spec_host")()
    host.round_upward()
    print(kp.parallel_reduce(1 << 22, { tiny = 0x1p-80 }, "acc += (1 + tiny != 1) + (cos(i * tiny) != 1);"),
      host.rounds_upward())]]):format(support.build .. "/spec_host.so") } })
end)
