-- Every allocation, file operation, compiler start and driver call of a job fails in turn. See support/faults/host.c.
local jit = require "spec.support.jit"
local support = require "spec.support"

describe("a failure", function()
  local warm = support.temp_dir()
  -- The sanitizers see more of each run, so it is they that try every call.
  local step = os.getenv "KPAR_TEST_FAULT_STEP" or support.sanitized and 1 or 7
  for _, case in ipairs {
    { "lua", "openmp", "warm" }, { "memory", "openmp", "warm" }, { "file", "openmp", "warm" },
    { "memory", "cudasim", "warm" }, { "driver", "cudasim", "warm" },
    { "memory", "serial", "cold" }, { "file", "serial", "cold" }, { "process", "serial", "cold" },
  } do
    local kind, space, cache = table.unpack(case)
    it(("of any %s call on %s with a #%s cache is an error or harmless"):format(kind, space, cache), function()
      local env = jit.environment { KPAR_SPACE = space, KPAR_CACHE_DIR = cache == "warm" and warm or nil }
      env.KPAR_TEST_FAULT_STEP = kind == "process" and 1 or step -- those calls are few
      -- Nothing can be freed in a context that cannot be entered. The host knows those runs, and counts in the others.
      env.LSAN_OPTIONS = kind == "driver" and "detect_leaks=0" or nil
      local folder = support.run { "mktemp", "-d", "-p", "/dev/shm" }:match "^(/.*)\n" -- saving waits for a disk
      finally(function() support.run { "rm", "-r", folder } end)
      local output, status = support.run(
        { support.build .. "/fault_host", kind, "spec/support/faults/job.lua", space, assert(folder), cache },
        { env = env, timeout = 600 })
      assert.equal(0, status, output)
      assert.matches("^[1-9]%d* calls, [1-9]%d* errors\n$", output)
    end)
  end

  for _, case in ipairs { { "lua", "serial" }, { "memory", "serial" }, { "driver", "cudasim" } } do
    local kind, space = table.unpack(case)
    it(("of any %s call on %s while the host takes control is an error or harmless"):format(kind, space), function()
      local env = jit.environment { KPAR_CACHE_DIR = warm, KPAR_TEST_FAULT_STEP = step }
      env.LSAN_OPTIONS = kind == "driver" and "detect_leaks=0" or nil
      local output, status = support.run(
        { support.build .. "/fault_host", kind, "spec/support/faults/control.lua", space, support.build },
        { env = env, timeout = 600 })
      assert.equal(0, status, output)
      assert.matches("^[1-9]%d* calls, [1-9]%d* errors\n$", output)
    end)
  end
end)
