-- Every allocation, file operation, compiler start and driver call of a job fails in turn. See support/faults/host.c.
local jit = require "spec.support.jit"
local support = require "spec.support"

describe("a failure", function()
  local warm = support.temp_dir()
  -- The sanitizers see more of each run, so it is they that try every call.
  local chosen, usual = os.getenv "KPAR_TEST_FAULT_STEP", support.sanitized and 1 or 7
  for _, case in ipairs {
    { "lua", "openmp", "warm" }, { "memory", "openmp", "warm" }, { "file", "openmp", "warm" },
    { "memory", "cudasim", "warm" }, { "driver", "cudasim", "warm" },
    { "memory", "serial", "cold" }, { "file", "serial", "cold" }, { "process", "serial", "cold" },
    { "lua", "serial", "warm", "control" }, { "memory", "serial", "warm", "control" },
    { "driver", "cudasim", "warm", "control" },
    { "lua", "openmp", "warm", "graph", step = 71 }, -- most of its 5000 load the Lua behind formulas
    { "memory", "openmp", "warm", "graph" }, { "driver", "cudasim", "warm", "graph" },
    { "memory", "cudasim", "warm", "graph", step = 29 },
  } do
    local kind, space, cache, job = case[1], case[2], case[3], case[4] or "typical"
    it(("of any %s call of the #%s job on %s, #%s, is an error or harmless"):format(kind, job, space, cache), function()
      local env = jit.environment { KPAR_SPACE = space, KPAR_CACHE_DIR = cache == "warm" and warm or nil }
      env.KPAR_TEST_FAULT_STEP = kind == "process" and 1 or chosen or case.step or usual -- those calls are few
      -- Nothing can be freed in a context that cannot be entered. The host knows those runs, and counts in the others.
      env.LSAN_OPTIONS = kind == "driver" and "detect_leaks=0" or nil
      local folder = support.run { "mktemp", "-d", "-p", "/dev/shm" }:match "^(/.*)\n" -- saving waits for a disk
      finally(function() support.run { "rm", "-r", folder } end)
      local script = ("spec/support/faults/%s.lua"):format(job)
      local output, status = support.run(
        { support.build .. "/fault_host", kind, script, space, assert(folder), cache, support.build },
        { env = env, timeout = 600 })
      assert.equal(0, status, output)
      assert.matches("^[1-9]%d* calls, [1-9]%d* errors\n$", output)
    end)
  end
end)
