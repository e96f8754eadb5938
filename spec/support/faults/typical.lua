-- Typical work for fault_host. Its arguments are a space, a folder, and "warm", or "cold" to compile at every try.
local lfs = require "lfs"
local space, folder, cache = ...

local function write(name, content)
  local file <close> = assert(io.open(folder .. "/" .. name, "wb"))
  assert(file:write(content))
end

local function files_in(path)
  local names = {}
  for name in lfs.dir(path) do
    if name ~= "." and name ~= ".." then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

local function one_kernel()
  assert(require("kpar").parallel_reduce(10, {}, "acc += i;") == 45, "wrong answer")
end

local function typical()
  local kp = require "kpar"
  kp.set_space(space)
  kp.profile()
  local a, x, y = kp.load_mtx(folder .. "/a.mtx"), kp.from("f64", { 1, 2, 3 }), kp.view("f64", 3)
  kp.view("f64", 1 << 18):free() -- a large one is mapped
  kp.parallel_for(kp.team { 3, team_size = 2 }, { ptr = a.ptr, col = a.col, val = a.val, x = x, y = y }, {
    header = '#include "twice.h"', include = { folder },
    kp.scratch("s", "f64", 1, { level = 1 }),
    kp.team_vector_range("k", "ptr(league_rank)", "ptr(league_rank + 1)") { reduce = kp.sum "t",
      "t += val(k) * x(col(k));",
    },
    "assert(t > 0); s(0) = t; y(league_rank) = TWICE(s(0));",
  })
  if space == "cudasim" then rawget(_G, "set_stream")(space, 64) end -- with work in the last one
  local total = kp.parallel_scan(3, { x = x, y = y }, "acc += y(i); if (final) x(i) = acc;")
  local counts = kp.parallel_reduce(5, {}, { reduce = kp.sum("c", "i64", 2), "c(i % 2) += 1;" })
  x:clone():save(folder .. "/x.npy")
  counts:reshape { 1, 2 }:save(folder .. "/x.png")
  local back = kp.load(folder .. "/x.npy")
  assert(total == 56 and back[0] == 16 and back[1] == 18 and back[2] == 56 and counts[0] == 3, "wrong answer")
  assert(#kp.profile() >= 3, "wrong answer")
end

local job = cache == "cold" and one_kernel or typical
local cache_folder = os.getenv "KPAR_CACHE_DIR"

if cache == "cold" then
  for _, name in ipairs(files_in(cache_folder)) do assert(os.remove(cache_folder .. "/" .. name)) end
elseif not lfs.attributes(folder .. "/a.mtx") then
  write("a.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n1 1 6\n2 1 1\n3 3 6.333333333333333\n")
  write("twice.h", "#define TWICE(v) (2 * (v))\n")
end

local function judge(message, raised)
  require "spec.support.faults.judge" (job)(message, raised)
  for _, name in ipairs(files_in(folder)) do assert(not name:find "^%.", name .. " is left") end
  if cache == "cold" then assert(#files_in(cache_folder) <= 1, "the cache holds more than the kernel") end
end

return job, judge, cache == "warm"
