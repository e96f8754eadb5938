-- kp.sort against std::sort, which runs on one thread, for random 32-bit keys. Each time is the least of five.
--   kparlua scripts/bench/sort.lua [keys]
local kp = require "kpar"

local n = assert(math.tointeger(tonumber(arg[1] or 1e7)), "the number of keys must be an integer")
local unsorted = kp.view("u32", n)
kp.parallel_for(n, { keys = unsorted }, "keys(i) = (u32)(random_uniform(1, i) * 4294967296.0);")

---@param sort fun(keys: kpar.View)
---@return number seconds
---@return kpar.View sorted
local function measure(sort)
  local keys, min = unsorted:clone(), math.huge
  for _ = 1, 5 do
    kp.deep_copy(keys, unsorted)
    local start = kp.time()
    sort(keys)
    min = math.min(min, kp.time() - start)
  end
  return min, keys
end

local library = os.tmpname()
local compiler = assert(io.popen(("c++ -O3 -march=native -shared -fPIC -x c++ - -o '%s'"):format(library), "w"))
compiler:write '#include <algorithm>\nextern "C" void std_sort(unsigned *keys, long n) { std::sort(keys, keys + n); }'
assert(compiler:close(), "c++ failed")
local theirs, expected = measure(function(keys)
  kp.parallel_for(kp.range { 1, space = "serial" }, { keys = keys },
    { link = library, header = "void std_sort(unsigned *keys, long n);", "std_sort(&keys(0), extent(keys, 0));" })
end)
os.remove(library)
print(("%-22s %8.1f ms"):format("std::sort", theirs * 1e3))

for _, space in ipairs { "serial", kp.space() } do
  kp.set_space(space)
  local ours, sorted = measure(function(keys) kp.sort(keys) end)
  assert(kp.parallel_reduce(n, { a = sorted, b = expected }, "acc += a(i) != b(i);") == 0, "the two sorts differ")
  print(("%-22s %8.1f ms  %5.1f times as fast"):format("kp.sort on " .. space, ours * 1e3, theirs / ours))
end
