local support = require "spec.support"
local gpu = require "spec.support.gpu"
local contains = support.contains

local kernels = gpu.source { good = "out[t] = __shfl_xor_sync(~0U, t, 1);" }

-- Runs steps on `cuda` with the mock as its driver.
local function mocked(file, steps, env, space)
  env.LD_LIBRARY_PATH = support.build .. "/mock_cuda:" .. (os.getenv "LD_LIBRARY_PATH" or "")
  return gpu.probe(space or "cuda", file, steps, env)
end

describe("a driver that cannot be used", function()
  for _, case in ipairs {
    { { MOCK_INIT = 100 }, "the NVIDIA driver finds no GPU" },
    { { MOCK_INIT = 34 }, "libcuda.so.1 is the toolkit's stub" },
    { { MOCK_INIT = 803 }, "the NVIDIA driver does not start: unknown error (CUDA error 803)" },
    { { MOCK_VERSION = 11080 }, "the NVIDIA driver is for CUDA 11.8, and CUDA 12" },
    { { MOCK_CAPABILITY = 61 }, "Mock 0 is sm_61, and sm_70 or later is needed" },
    { { MOCK_RETAIN = 46, KPAR_PACK = "." }, "cannot use the GPU: unknown error (CUDA error 46)" },
    { {}, "there is no GPU number 2 (found 2", "cuda:2" },
  } do
    it("says: " .. case[2], function()
      contains(mocked(nil, "describe stats", case[1], case[3]), "missing: " .. case[2], "NVRTC not loaded")
    end)
  end

  it("leaves the limits of the least architecture compiled for", function()
    contains(mocked(nil, "describe", { MOCK_INIT = 100 }), "scratch: " .. 62 * 1024)
    contains(mocked(nil, "describe", { MOCK_INIT = 100, KPAR_GPU_ARCHS = "sm_90, sm_80" }), "scratch: " .. 161 * 1024)
  end)
end)

describe("NVRTC", function()
  local ptx = gpu.ptx(support.read(kernels), "sm_90")
  if not ptx then return pending "is not installed" end

  it("shows its PTX and ptxas's report", function() contains(ptx, ".target sm_90", "shfl.sync.bfly", " registers") end)

  it("compiles without a GPU, and is not loaded for a warm cache", function()
    local env = { MOCK_INIT = 100, KPAR_CACHE_DIR = support.temp_dir() }
    assert.equal("1 compiles, NVRTC loaded\n", mocked(kernels, "stats", env))
    assert.equal("0 compiles, NVRTC not loaded\n", mocked(kernels, "stats", env))
    env.KPAR_GPU_ARCHS = "sm_75,sm_80,sm_90"
    assert.equal("2 compiles, NVRTC loaded\n", mocked(kernels, "stats", env))
  end)

  it("leaves the flags of the host's signal handlers alone", function()
    assert.equal("0\n", mocked(kernels, "signal", { MOCK_INIT = 100, KPAR_CACHE_DIR = support.temp_dir() }))
  end)

  it("gives the log of source that it rejects", function()
    contains(mocked(gpu.source { script = "\nnothing = 1;" }, "", { MOCK_INIT = 100 }), "log: script(2): error")
  end)

  it("checks the simulator's kernels too when asked", function()
    local only_simulated = gpu.source { script = "out[0] = KP_SIMULATED;" }
    assert.equal("", gpu.probe("cudasim", only_simulated, ""))
    contains(gpu.probe("cudasim", only_simulated, "", { KPAR_GPU_ARCHS = "sm_75" }), "cannot compile for sm_75")
  end)

  it("refuses architectures that do not exist", function()
    contains(mocked(kernels, "", { MOCK_INIT = 100, KPAR_GPU_ARCHS = "compute_75" }), "sm_75,sm_90, not 'compute_75'")
    assert.matches("^error: NVRTC %S+ cannot compile for sm_11",
      mocked(kernels, "", { MOCK_INIT = 100, KPAR_GPU_ARCHS = "sm_11" }))
  end)

  describe("with a working driver", function()
    local released = "released with 0 contexts pushed\n"

    it("describes the GPU", function()
      contains(mocked(nil, "describe", {}, "cuda:1"), "Mock 1 (sm_80, 108 multiprocessors)", "driver: CUDA 13.0",
        "libnvrtc.so", "missing: \n")
    end)

    it("launches in its own context from any thread, and leaves the host's", function()
      assert.equal(("launched 2 x 3 x 4 of 32 x 1 x 1\n"):rep(2) .. released,
        mocked(kernels, "launch good 2 3 4 32 0  thread launch good 2 3 4 32 0  fill i64 5 9  sync", {}))
    end)

    it("makes one launch for a reduction or a scan, small or large", function()
      local output = support.kparlua({ "--space", "cuda", "-e", [[
        for _, n in ipairs { 100, 1 << 24 } do
          kp.parallel_reduce(n, {}, "acc += i;")
          kp.parallel_scan(n, {}, "acc += i;")
        end]] }, { env = { LD_LIBRARY_PATH = support.build .. "/mock_cuda:" .. (os.getenv "LD_LIBRARY_PATH" or "") } })
      assert.equal(("launched\n"):rep(4) .. released, (output:gsub("launched[^\n]*", "launched")))
    end)

    it("opts in to more shared memory only when a launch needs it", function()
      local output = mocked(kernels, ("launch good 1 1 1 1 %d "):rep(3):format(49152, 60000, 50000), {})
      assert.equal("opted in to 60000\n" .. released, (output:gsub("launched[^\n]*\n", "")))
    end)

    it("reports registers, faults and forks", function()
      contains(mocked(kernels, "launch good 1 1 1 1024 0  launch good 1 1 1 1 0  sync  fork sync",
        { MOCK_FAULT = 700 }),
        "1024 threads is too large: this kernel allows 512, with 128 registers each",
        "a kernel failed on the GPU: unknown error (CUDA error 700)", "forked after it was opened")
    end)

    it("blames a fault on an earlier launch, whichever call meets it", function()
      for _, code in ipairs { 700, 716 } do
        local output = mocked(kernels, ("launch good 1 1 1 1 0 "):rep(2) .. "fill i32 1 1  alloc 8  sync",
          { MOCK_FAULT = code, KPAR_GPU_POOL = "0" })
        assert.equal(4, select(2, output:gsub("error: a kernel failed on the GPU[^\n]*an earlier launch", "")), output)
      end
    end)

    it("gives PTX to a GPU that NVRTC does not know, from the cache too", function()
      for _, capability in ipairs { 85, 990 } do
        local env = { MOCK_CAPABILITY = capability, KPAR_CACHE_DIR = support.temp_dir() }
        for _, stats in ipairs { "1 compiles, NVRTC loaded", "0 compiles, NVRTC not loaded" } do
          assert.equal("compiled PTX\nlaunched 1 x 1 x 1 of 1 x 1 x 1\n" .. stats .. "\n" .. released,
            mocked(kernels, "launch good 1 1 1 1 0  stats", env))
        end
      end
    end)

    it("does not pair a driver for CUDA 12 with NVRTC 13", function()
      assert.not_matches("libnvrtc%.so%.13", mocked(nil, "describe", { MOCK_VERSION = 12040 }))
    end)
  end)
end)
