-- Runs the programs of scripts/ under understood.lua, which watches their launches.
local mpi = require "spec.support.mpi"
local support = require "spec.support"

local scripts = {}

local WATCHER = support.root .. "/spec/support/understood.lua"

local function benchmarks()
  local names = {}
  for name in support.read "scripts/bench/kernels.lua":gmatch "function cases%.([%w_]+)" do names[#names + 1] = name end
  return table.concat(names, " ")
end

-- How to run each script that launches kernels.
local RUNS = {
  ["stream.lua"] = "--size 1001 --rounds 1",
  ["heat.lua"] = "--size 21 --steps 30",
  ["gemm.lua"] = "--size=131 --rounds 1",
  ["transpose.lua"] = "--rows 70 --columns 33 --rounds 1",
  ["least_squares.lua"] = "--clouds 5 --samples 37",
  ["nbody.lua"] = "--bodies 70 --steps 2",
  ["compact.lua"] = "--size 2500",
  ["plasma.lua"] = "--cells 32 --particles 8 --steps 60",
  ["cg.lua"] = "--size 4",
  ["heat_mpi.lua"] = "--size 21 --steps 2",
  ["bench/kernels.lua"] = { benchmarks(), dry = true },
  ["bench/ordinary/kernels.lua"] = { "", dry = true },
  ["bench/check.lua"] = { "", dry = true },
  ["bench/sort.lua"] = "1000",
  ["bench/halo.lua"] = { "", dry = true },
  ["bench/gpu/cases.lua"] = { "", through = "scripts/bench/gpu/run.lua", program = "gpu_bench", space = "cudasim" },
  ["bench/graphs.lua"] = { "", dry = true },
  ["fortran/relax.lua"] = { "",
    code = 'u = require "kpar".view("f64", { 5, 4 }, { layout = "left" }) dofile %q relax(1)' },
  ["embed/physics.lua"] = { "", code = 'dofile(%q)(require "kpar".view("f64", 3), require "kpar".view("f64", 3))' },
}

-- Runs a script under the watcher, with `env` added to its environment.
function scripts.watch(path, how, env)
  local script = how.code and support.temp_file("main.lua", how.code:format(path))
    or how.through and support.root .. "/" .. how.through or path
  local words = { support.build .. "/" .. (how.program or "kparlua"), WATCHER, how.dry and "--dry" or nil }
  words[#words + 1] = script
  for word in how[1]:gmatch "%S+" do words[#words + 1] = word end
  env = env or {}
  env.KPAR_SPACE = env.KPAR_SPACE or how.space or "openmp"
  return support.run(words, { cwd = support.temp_dir(), env = mpi.env(env), timeout = 600 })
end

-- The paths of those that launch kernels.
function scripts.each()
  return support.run { "grep", "-rlE", "--include=*.lua", [[^[^"']*\<kp\.parallel_]], "scripts" }:gmatch "%S+"
end

-- Runs one of them, which must launch something and succeed.
function scripts.run(path, env)
  local how = assert(RUNS[path:match "/(.*)"], "the specs do not know how to run it")
  local output, status = scripts.watch(support.root .. "/" .. path, type(how) == "string" and { how } or how, env)
  assert(status == 0 and output:find "a body is understood", output)
end

return scripts
