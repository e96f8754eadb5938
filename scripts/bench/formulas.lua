-- Formulas beside NumPy and numexpr, on the same threads. Each time is the least of three.
--   kparlua scripts/bench/formulas.lua [PYTHON [elements]]
local kp = require "kpar"

local python, n = arg[1] or "python3", math.floor(tonumber(arg[2]) or 1e7)
local side = math.floor(math.sqrt(n))

-- Each has its Lua, and its Python where that differs.
local FUSED = { { "x + 2.5 * y - z" }, { "x * x + y * y + z * z" }, { "(x - y) / (1 + z * z)" },
  { "((2 * x + 3) * x - 4) * x + y * z - 1" }, { "kp.sqrt(x * x + y * y)", "sqrt(x * x + y * y)" },
  { "kp.exp(-x * x) * kp.sin(y)", "exp(-x * x) * sin(y)" },
  { "kp.where(x:gt(y), x - y, 0.1 * z)", "where(x > y, x - y, 0.1 * z)" } }
local SINGLE = { { "x + y" }, { "x / y" }, { "s * s" }, { "b + b" }, { "k // 7" }, { "k % 7" }, { "w // 7" },
  { "x % y" }, { "x // y" }, { "x ^ y", "x ** y" }, { "x:lt(y)", "x < y" }, { "b:lt(9)", "b < 9" },
  { "kp.maximum(x, y)", "maximum(x, y)" }, { "x:astype 'i32'", "x.astype('i4')" }, { "x:roll(1)", "roll(x, 1)" },
  { "m:transpose() + m", "m.T + m" }, { "x:take(w)", "x.take(w)" }, { "kp.nonzero(b)", "nonzero(b)" } }
for name in ("sqrt exp log sin tanh floor"):gmatch "%S+" do
  for _, operand in ipairs { "x", "s" } do
    SINGLE[#SINGLE + 1] = { ("kp.%s(%s)"):format(name, operand), ("%s(%s)"):format(name, operand) }
  end
end
for call in ("x:sum s:sum b:sum x:max b:max x:argmax s:argmax b:argmax x:cumsum"):gmatch "%S+" do
  SINGLE[#SINGLE + 1] = { call .. "()", call:gsub(":", ".") .. "()" }
end
for call in ("m:sum m:max m:argmax m:cumsum tall:sum wide:sum"):gmatch "%S+" do
  for axis = 0, 1 do
    SINGLE[#SINGLE + 1] = { ("%s { axis = %d }"):format(call, axis), ("%s(%d)"):format(call:gsub(":", "."), axis) }
  end
end

local x = kp.uniform(1, n)
local names = { kp = kp, x = x, y = kp.uniform(2, n), z = kp.uniform(3, n), s = x:astype "f32":eval(),
  b = (x * 256):astype "u8":eval(), k = (x * 1e6):astype "i32":eval(), w = (x * n):astype "i64":eval(),
  m = kp.uniform(4, { side, side }), tall = kp.uniform(5, { n // 4, 4 }), wide = kp.uniform(6, { 4, n // 4 }),
  u = kp.uniform(7, 100), v = kp.uniform(8, 100) }

---@param code string
---@return number seconds
local function time_lua(code)
  local run, least = assert(load(code, code, "t", names)), math.huge
  for _ = 0, 3 do -- the first may compile
    local start = kp.time()
    local result = run()
    if type(result) == "userdata" then (result --[[@as kpar.Array]]):eval():free() end
    least = math.min(least, kp.time() - start)
  end
  return least
end

local program = { ([[
from numpy import *
import numexpr, timeit, builtins
numexpr.set_num_threads(%d)
n, side, uniform = %d, %d, random.default_rng(1).random
x, y, z, u, v = (uniform(count) for count in (n, n, n, 100, 100))
s, b, k, w = x.astype("f4"), (x * 256).astype("u1"), (x * 1e6).astype("i4"), (x * n).astype("i8")
m, tall, wide = uniform((side, side)), uniform((n // 4, 4)), uniform((4, n // 4))
def time(code, number=1):
    print(builtins.min(timeit.repeat(code, "v = globals()['v']", number=number, repeat=3, globals=globals())))
time("v += 0.5 * u", 10000)]]):format(kp.concurrency(), n, side) }
for _, case in ipairs(FUSED) do
  program[#program + 1] = ("time(%q); time(\"numexpr.evaluate('%s')\")"):format(case[#case], case[#case])
end
for _, case in ipairs(SINGLE) do program[#program + 1] = ("time(%q)"):format(case[#case]) end

local results = os.tmpname()
local child = assert(io.popen(("'%s' - >'%s'"):format(python:gsub("'", "'\\''"), results), "w"))
child:write(table.concat(program, "\n"))
assert(child:close(), "Python failed: it needs NumPy 2 and numexpr")
local theirs <close> = assert(io.open(results))
os.remove(results)

print(("%-44s %10s %8s %8s"):format("times as fast as", "", "NumPy", "numexpr"))
local small = time_lua "local u, v = u, v; for _ = 1, 10000 do v:assign(v + 0.5 * u) end"
print(("%-44s %7.2f us %8.2f"):format("v:assign(v + 0.5 * u), 100 elements", small * 100, theirs:read "n" / small))
local numpy_mean, numexpr_mean = 1, 1
for _, case in ipairs(FUSED) do
  local ours = time_lua("return " .. case[1])
  local numpy, numexpr = theirs:read "n" / ours, theirs:read "n" / ours
  numpy_mean, numexpr_mean = numpy_mean * numpy ^ (1 / #FUSED), numexpr_mean * numexpr ^ (1 / #FUSED)
  print(("%-44s %7.2f ms %8.2f %8.2f"):format(case[1], ours * 1e3, numpy, numexpr))
end
print(("%-55s %8.2f %8.2f"):format("geometric mean", numpy_mean, numexpr_mean))
for _, case in ipairs(SINGLE) do
  local ours = time_lua("return " .. case[1])
  print(("%-44s %7.2f ms %8.2f"):format(case[1], ours * 1e3, theirs:read "n" / ours))
end
