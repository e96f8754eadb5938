-- The trials of program.py, with kparlua's kernels and with Numba's. It first builds the package from this checkout.
local kp = require "kpar"
local measure = require "measure"
local command = measure.command

---@alias bench.Stages { cold: bench.Trial, warm: bench.Trial, steady: bench.Trial }

---@param here string this folder
---@param build string where the package and the caches go
---@param prefix string settings of the environment
---@param settle string seconds of running before the steady state is timed
---@return { name: string, ours: bench.Stages, numba: bench.Stages }[]
return function(here, build, prefix, settle)
  local package, scratch = build .. "/python/site", build .. "/python/scratch"
  measure.output(command("python3", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--upgrade",
    "--no-deps", "--target", package, "--config-settings=build-dir=" .. build .. "/python/build",
    here .. "/../../../lua/python"))

  ---@param library string
  ---@param name string
  ---@return bench.Stages
  local function stages(library, name)
    local cache = ("%s/%s-%s"):format(scratch, library, name)
    local program = prefix .. command("env", "PYTHONPATH=" .. package, "KPAR_CACHE_DIR=" .. cache,
      "NUMBA_CACHE_DIR=" .. cache, "python3", "-B", here .. "/program.py", library)
    local function first_result()
      local start = kp.time()
      local _, checksum = measure.kernel(program .. " first", name)()
      return kp.time() - start, checksum
    end
    local function from_nothing()
      measure.output(command("rm", "-rf", cache))
      return first_result()
    end
    local steady = measure.kernel(program .. " " .. command(settle), name)
    return { cold = from_nothing, warm = first_result, steady = steady }
  end

  local cases = {}
  for c, name in ipairs { "heat", "black_scholes", "mandelbrot", "gravity", "spmv" } do
    cases[c] = { name = name, ours = stages("kparlua", name), numba = stages("numba", name) }
  end
  return cases
end
