-- No kernel in scripts/ spills registers on an H100. NVRTC takes a while over them, so set KPAR_TEST_COUNTERS=all.
local gpu = require "spec.support.gpu"
local scripts = require "spec.support.scripts"
local support = require "spec.support"

describe("no register is spilled", function()
  for path in scripts.each() do
    it("in " .. path, function()
      if os.getenv "KPAR_TEST_COUNTERS" ~= "all" then return pending "needs KPAR_TEST_COUNTERS=all" end
      local folder = support.temp_dir()
      scripts.run(path, { KPAR_SPACE = "cudasim", KPAR_TEST_SOURCES = folder })
      for file in support.run { "find", folder, "-type", "f" }:gmatch "[^\n]+" do
        local source = support.read(file)
        local report = gpu.ptx(source, "sm_90", source:find "#define KP_FMA")
        if not report then return pending "needs NVRTC" end
        assert(report:find " 0 bytes spill stores" and not report:find "[1-9]%d* bytes spill", source)
      end
    end)
  end
end)
