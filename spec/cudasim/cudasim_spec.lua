local support = require "spec.support"
local gpu = require "spec.support.gpu"
local contains = support.contains

local kernels = gpu.source {
  good = "out[t] = t + 1;",
  places = [[
    int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    atomicAdd(&out[0], block * blockDim.x + t);
    atomicMax(&out[1], block);]],
  order = "out[1 + atomicAdd(out, 1)] = blockIdx.x * blockDim.x + t;",
  collectives = [[
    unsigned group = 0xffU << t % 32 / 8 * 8, sum = t;
    for (int trip = 0; trip <= t / 8; trip++) __syncwarp(group);
    for (int d = 4; d; d /= 2) sum += __shfl_xor_sync(group, sum, d, 8);
    shared[t] = sum;
    int any = __syncthreads_or(t == 17), none = __syncthreads_or(0);
    if (t < 5) out[t] = shared[8 * t] + 1000 * any + 10000 * none;]],
  shuffles = [[
    out[t] = __shfl_up_sync(0xff, t, 1, 4);
    out[8 + t] = __shfl_down_sync(0xff, t, 2, 4);
    out[16 + t] = __shfl_sync(0xff, t, 5, 4);]],
  math = [[
    static const double table[] = {16, 2.5};
    int exponent, copy[40];
    memset(copy, 0, sizeof copy);
    copy[0] = sqrt(table[t]) + fmaxf(1, 2) + pow(2.f, 3.f) + frexp(8., &exponent) * 2 + exponent + sizeof sqrt(1.f);
    copy[1] = isnan(__int_as_float(-1)) + __umulhi(1U << 31, 8);
    memcpy(out, copy, sizeof copy);
    printf("printed %d\n", t);]],
  poison = "out[0] = shared[t]; shared[t] = 5;",
  flag = "*mapped = 7;",
  last_shared = "shared[227 * 256 - 1] = 9; out[0] = shared[227 * 256 - 1];",

  divergent = "if (t < 3) __syncthreads();\nelse __syncthreads();",
  leaves = "if (t == 5) return;\n__syncthreads();",
  without_self = "__syncwarp(1);",
  absent_lane = "if (t < 4) __syncwarp(0xff);",
  other_mask = "__syncwarp(t == 1 ? 3 : 7);",
  bad_source = "if (t < 4) out[t] = __shfl_down_sync(0xf, t, 1);",
  bad_width = "out[t] = __shfl_sync(~0U, t, 0, 3);",
  host_pointer = "host[t] = 1;",
  overrun = "out[4096 + t] = 1;",
  big_copy = "struct big { int a[100]; }; *(big *)(out + 4000) = *(big *)out;",
  shared_overrun = "shared[4] = 1;",
  misaligned = "*(double *)(out + 1) = 1;",
  divide = "out[0] = out[1] / t;",
  recurse = "struct f { static int g(volatile int *n) { volatile int m = *n; return g(&m) + m; } }; f::g(out);",

  shared_race = "shared[t] = t; out[t] = shared[t ^ 32];",
  warp_race = "shared[t] = t; __syncwarp(3U << t / 2 * 2); out[t] = shared[t ^ 2];",
  overwrite = "shared[t] = t; __syncthreads(); out[t] = shared[0]; if (!t) shared[0] = 1;",
  relayed = [[
    shared[t] = t;
    __syncwarp(3U << t / 2 * 2);
    __syncwarp(5U << t % 2);
    out[t] = shared[3 - t];
    atomicAdd(&shared[4], ((volatile int *)shared)[4]);]],
  global_race = "out[t] = 1; if (out[t ^ 1] != 1) out[100] = 0;",

  staged = [[
    kp_async_copy<4>(shared + t, out + t); kp_async_commit();
    kp_async_copy<16>(shared + 4 + 4 * t, out + 4 * t); kp_async_commit();
    kp_async_wait<1>();
    int first = shared[t];
    kp_async_wait<0>();
    __syncthreads();
    out[t] = 10 * first + shared[4 + 7 - t];]],
  early = "kp_async_copy<4>(shared, out); kp_async_commit(); kp_async_wait<1>(); out[1] = *shared;",
  uncommitted = "kp_async_copy<4>(shared, out); kp_async_wait<0>(); out[1] = *shared;",
  unaligned_copy = "kp_async_copy<16>(shared, out + 2);",
}

local function suite(compiler)
  local function run(steps, seed)
    return gpu.probe("cudasim", kernels, steps, { KPAR_CXX = compiler, KPAR_SIM_SEED = seed or false })
  end

  it("runs every thread of a three-dimensional grid once", function()
    assert.equal(989 * 990 // 2 .. " 29\n", run "fill i32 0 2  launch places 2 3 5 33 0  print 2")
  end)

  it("runs barriers, and shuffles in groups with their own trip counts", function()
    for seed = 1, 5 do
      assert.equal("1028 1092 1156 1220 1284\n", run("launch collectives 3 1 1 40 160  print 5", seed))
    end
    assert.equal("0 0 1 2 4 4 5 6 2 3 2 3 6 7 6 7 1 1 1 1 5 5 5 5\n", run "launch shuffles 1 1 1 8 0  print 24")
  end)

  it("has mathematics, memcpy and printf", function()
    assert.equal("printed 0\n23 5 0\n", run "launch math 1 1 1 1 0  print 3")
  end)

  it("lands asynchronous copies group by group", function()
    assert.equal("18 27\n", run "launch good 1 1 1 8 0  launch staged 1 1 1 2 64  print 2")
  end)

  it("sees no race where warp barriers relay the order, or in atomics", function()
    assert.equal("3 2 1 0\n", run "launch relayed 1 1 1 4 20  print 4")
  end)

  for _, case in ipairs {
    { "divergent", 8, "thread 0 waits at __syncthreads (divergent:1) for thread 3, which waits at another call, "
      .. "__syncthreads (divergent:2)" },
    { "leaves", 64, "waits at __syncthreads (leaves:2) for thread 5, which has exited" },
    { "without_self", 2, "thread 1 calls __syncwarp (without_self:1) with the mask 0x00000001, without its lane 1" },
    { "absent_lane", 8, "for thread 4, which has exited" },
    { "other_mask", 3, "for thread 1, which gave the mask 0x00000003, not 0x00000007" },
    { "bad_source", 8, "thread 3 calls __shfl_down_sync (bad_source:1) for lane 4, which is not among the lanes" },
    { "bad_width", 32, "the width 3" },
    { "host_pointer", 1, "writes 4 bytes at 0x", "not device memory: a host pointer" },
    { "overrun", 1, "writes 4 bytes at offset 16384 of an allocation of 16384 bytes" },
    { "big_copy", 1, "writes 400 bytes at offset 16000 of an allocation" },
    { "shared_overrun", 1, "at offset 16 of 16 bytes of shared memory", shared = 16 },
    { "misaligned", 1, "writes 8 bytes at an address that is not a multiple of 8" },
    { "divide", 1, "thread 0 divides an integer by zero" },
    { "recurse", 1, "needs more than 512 KiB of stack" },
    { "shared_race", 64, "of shared memory, which thread", "with no barrier between them" },
    { "warp_race", 4, "with no barrier between them" },
    { "overwrite", 64, "byte 0 of shared memory", "with no barrier between them" },
    { "early", 1, "reads byte 0 of shared memory before the wait for an asynchronous copy" },
    { "uncommitted", 1, "before the wait for an asynchronous copy" },
    { "unaligned_copy", 1, "reads 16 bytes at an address that is not a multiple of 16" },
  } do
    it("reports " .. case[1] .. ", and goes on working", function()
      local output = run(("launch %s 1 1 1 %d %d  sync  launch collectives 1 1 1 40 160  print 1"):format(case[1],
        case[2], case.shared or 256))
      assert.matches("^error: cudasim: in block %(0, 0, 0%), [^\n]*\n1028\n$", output)
      contains(output, table.unpack(case, 3))
    end)
  end
end

describe("cudasim", function()
  local function run(steps, env) return gpu.probe("cudasim", kernels, steps, env) end

  for _, compiler in ipairs { "g++", "clang++" } do
    describe("with " .. compiler, function()
      if select(2, support.run { compiler, "--version" }) == 0 then suite(compiler) else pending "not installed" end
    end)
  end

  it("orders threads and blocks by its seed", function()
    local function order(seed) return run("fill i32 0 1  launch order 7 1 1 4 0 print 29", { KPAR_SIM_SEED = seed }) end
    assert.equal(order(1), order(1))
    assert.not_equal(order(1), order(2))
    contains(gpu.probe("cudasim", nil, "describe", { KPAR_SIM_SEED = "x" }), "KPAR_SIM_SEED must be a whole number")
  end)

  it("does not run lanes in step", function()
    for seed = 1, 3 do
      assert.matches(" 0\n$", run("launch global_race 1 1 1 32 0  print 101", { KPAR_SIM_SEED = seed }))
    end
  end)

  it("poisons device memory, and shared memory for each block", function()
    assert.equal("-1 -1\n-1 0\n", run "print 2  fill i32 0 2  launch poison 2 1 1 1 4  print 2")
  end)

  it("defers launches until it must", function()
    assert.equal("0\n7\n", run "launch flag 1 1 1 1 0  mapped  sync  mapped")
  end)

  it("keeps a failure that it meets while freeing memory", function()
    assert.matches("^0\nerror: .*divides",
      run("launch divide 1 1 1 1 0  alloc 8  mapped  sync", { KPAR_GPU_POOL = "0" }))
  end)

  it("fills elements of every size", function()
    assert.equal("2 1 2 1 2 1 -1\n", run "fill i64 0x100000002 3  print 7")
    assert.equal("65537 -1\n-65279\n", run "fill i16 1 2  print 2  fill i32 -1 1  fill u8 1 2  print 1")
  end)

  it("has an H100's limits", function()
    assert.equal("9\n", run "launch last_shared 1 1 1 1 232448  print 1")
    contains(run "describe", "scratch: 230400")
    contains(run "launch good 1 1 1 1 232449", "needs 232449 bytes of shared memory, and 'cudasim' allows 232448")
    contains(run "launch good 1 1 1 513 0", "a block of 513 threads is too large: this kernel allows 512")
    contains(run "launch good 1 65536 1 1 0", "cannot launch 1 x 65536 x 1 blocks of 1 threads")
    assert.matches("out of memory on 'cudasim': 1099511627776 bytes are needed, and %d+ of %d+ are free",
      run "alloc 0x10000000000")
    contains(gpu.probe("cudasim:1", nil, "describe"), "missing: there is no GPU number 1")
  end)

  it("can be interrupted", function()
    assert.equal("error: interrupted\n1\n",
      run "launch good 2000000000 1 1 1 0  interrupt 1  sync  interrupt 0  launch good 1 1 1 1 0  print 1")
  end)

  it("follows its caller to another thread, but not into a child", function()
    assert.equal("1028\n1028\n", run(("launch collectives 1 1 1 40 160  thread print 1 "):rep(2)))
    assert.equal("error: the space 'cudasim' cannot be used in a process forked after it was opened\n", run "fork sync")
  end)

  it("gives the compiler's log, and refuses what NVRTC finds ambiguous", function()
    contains(gpu.probe("cudasim", gpu.source { script = "\nout[0] = sqrt(t);" }, ""), "log: ", "script:2:", "ambiguous")
  end)

  it("is missing without a C++ compiler", function()
    assert.matches("missing: [^\n]*no%-such%-compiler",
      gpu.probe("cudasim", nil, "describe", { KPAR_CXX = "no-such-compiler" }))
  end)
end)
