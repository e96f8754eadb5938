-- The pool, the stages and the stream, below the emitter. spec/gpu/memory_spec.lua has what a script sees of them.
local support = require "spec.support"
local gpu = require "spec.support.gpu"
local contains = support.contains

local kernels = gpu.source { good = "out[t] = t + 1;", flag = "*mapped = 7;" }
local released = "released with 0 contexts pushed\n"

local function simulated(steps, env) return gpu.probe("cudasim", kernels, steps, env) end

-- With a pack, the space opens where there is no NVRTC. The probe's own allocation is of 16384 bytes. A limit under
-- 256 MiB leaves out the arena.
local function mocked(steps, env, file)
  env.LD_LIBRARY_PATH = support.build .. "/mock_cuda:" .. (os.getenv "LD_LIBRARY_PATH" or "")
  env.KPAR_PACK = not file and "." or nil
  local output, count = gpu.probe("cuda", file, steps, env):gsub(released .. "$", "")
  assert.equal(1, count, output)
  return output
end

describe("the pool", function()
  it("serves sizes within an eighth of each other with one block, and gives it back on close", function()
    assert.equal("2 allocations, 73728 bytes idle\n3 allocations, 155648 bytes idle\n",
      mocked("alloc 65537  alloc 73728  alloc 70000  pool  alloc 73729  pool", { KPAR_GPU_POOL = "255M" }))
  end)

  it("cuts small blocks from one allocation while that lasts, and keeps it until they are all idle", function()
    local each_size = ""
    for eighths = 9, 16 do each_size = ("%s alloc %d "):format(each_size, eighths << 17) end
    assert.equal("1 allocations, 0 bytes idle\n2 allocations, 2359296 bytes idle\n",
      mocked(each_size .. "pool  alloc 2097153  pool", {}))
    local all = " alloc " .. (1 << 30)
    contains(mocked(all, {}), "and " .. (960 << 20) .. " of")
    assert.equal("2 allocations, 0 bytes idle\n", mocked("renew 0" .. all .. " pool", {}))
  end)

  it("keeps no more than its limit, by default a quarter of the memory", function()
    local steps = "alloc 65536  alloc 131072  pool  alloc 98304  pool  alloc 300000  pool"
    local want = "3 allocations, 196608 bytes idle\n4 allocations, 98304 bytes idle\n5 allocations, 98304 bytes idle\n"
    assert.equal(want, mocked(steps, { MOCK_MEMORY = 1 << 20 }))
    assert.equal(want, mocked(steps, { KPAR_GPU_POOL = "256k" }))
    assert.equal("3 allocations, 0 bytes idle\n", mocked("alloc 8  alloc 8  pool", { KPAR_GPU_POOL = "0" }))
    contains(mocked("alloc 8", { KPAR_GPU_POOL = "half" }),
      "KPAR_GPU_POOL must be a size such as 500M or 0, not 'half'")
  end)

  it("makes room for the last byte of the GPU's memory", function()
    local env, room = { MOCK_MEMORY = 1000000, KPAR_GPU_POOL = "1G" }, 1000000 - 16384
    assert.equal("3 allocations, 0 bytes idle\n", mocked("alloc 4096  alloc " .. room .. " pool", env))
    contains(mocked("alloc 4096  alloc " .. room + 1, env), room + 1 .. " bytes are needed, and " .. room .. " of")
  end)

  it("makes room for a kernel's local memory", function()
    if not gpu.ptx(support.read(kernels), "sm_80") then return pending "needs NVRTC" end
    assert.equal(("launched 1 x 1 x 1 of 1 x 1 x 1\n"):rep(2) .. "2 allocations, 0 bytes idle\n", mocked(
      "alloc 200000  launch good 1 1 1 1 0  pool", { MOCK_MEMORY = 1000000, MOCK_LOCAL_MEMORY = 900000 }, kernels))
  end)

  it("waits for every stream before it reuses memory that was lent, and only then", function()
    assert.equal("waited for the context\n1 allocations, 0 bytes idle\n",
      mocked("renew 16384  lend 16383  renew 16384  lend 16384  renew 16384  pool", {}))
  end)

  it("does not wait for the launches that use what it takes back", function()
    assert.equal("0\n7\n", simulated "launch good 1 1 1 8 0  launch flag 1 1 1 1 0  renew 16380  mapped  sync  mapped")
  end)

  it("hides from the simulator no overrun, use after release, or read of what nothing has written", function()
    contains(simulated "alloc 512  renew 28  launch good 1 1 1 8 0  sync", "at offset 28 of an allocation of 28 bytes")
    contains(simulated "renew 0  launch good 1 1 1 1 0  sync", "writes 4 bytes of memory that has been freed")
    contains(simulated "renew 28  fill i32 0 8  sync", "a copy or a fill reaches outside every allocation")
    assert.equal("-1 -1\n1 allocations, 0 bytes idle\n", simulated "launch good 1 1 1 8 0  renew 16384  print 2  pool")
  end)
end)

describe("a copy to the device", function()
  it("has read the host's memory on return, and waits for no launch until both stages are full", function()
    assert.equal("0\n7\n90 91\n",
      simulated("launch flag 1 1 1 1 0 " .. ("upload 5 "):rep(8) .. "mapped  upload 90  mapped  print 2"))
  end)

  it("needs no stage for much memory that is pinned already", function()
    assert.equal("7, staged 0\n7, staged 1048576\n", simulated "pinned 1048577  pinned 1048576")
  end)
end)

describe("a host's stream", function()
  local work = "renew 16384  upload 1  fill u8 1 1  fill i16 1 1  fill i64 0x100000002 9  pinned 2000000 "

  it("gets all the work", function()
    assert.equal("0, staged 65536\n", mocked("stream 64 " .. work, { MOCK_STREAM = 64 }))
    contains(mocked(work, { MOCK_STREAM = 64 }), "cannot copy GPU memory", "cannot fill GPU memory")
    assert.equal("7, staged 65536\n1 1\n", simulated("stream 64 " .. work .. "launch good 1 1 1 1 0  print 2"))
  end)

  it("starts once the last one's work is done, which the simulator would miss", function()
    assert.equal("7\n1\n",
      simulated "launch flag 1 1 1 1 0  stream 64  mapped  launch good 1 1 1 1 0  stream 0  print 1")
    contains(simulated "launch flag 1 1 1 1 0  stray 64  fill i32 0 1  sync", "two streams have work")
  end)

  it("must be in the GPU's primary context, and the same on every thread", function()
    contains(mocked("stream 128", { MOCK_STREAM = 64 }), "the stream is not in the primary context of 'cuda'")
    contains(mocked("stream 2", { MOCK_STREAM = 2 }), "the per-thread default stream cannot be used")
  end)
end)
