-- No kernel in scripts/ spills registers on an H100. NVRTC takes over a minute for them, so set KPAR_TEST_COUNTERS=all.
local gpu = require "spec.support.gpu"
local scripts = require "spec.support.scripts"
local support = require "spec.support"

describe("no register is spilled", function()
  if os.getenv "KPAR_TEST_COUNTERS" ~= "all" then return pending "needs KPAR_TEST_COUNTERS=all" end
  for path in scripts.each() do
    it("in " .. path, function()
      local folder = support.temp_dir()
      scripts.run(path, { KPAR_SPACE = "cudasim", KPAR_TEST_SOURCES = folder })
      local files, status = support.run { "grep", "-rl", "__global__", folder }
      if status == 1 then return pending "it launches on the CPU alone" end
      for file in files:gmatch "[^\n]+" do
        local source = support.read(file)
        local report = gpu.ptx(source, "sm_90", source:find "#define KP_FMA")
        if not report then return pending "needs NVRTC" end
        assert(report:find " 0 bytes spill stores" and not report:find "[1-9]%d* bytes spill",
          source:match "kp_main.*")
      end
    end)
  end
end)
