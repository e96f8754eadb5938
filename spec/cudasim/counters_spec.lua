-- The counts of NVIDIA's guides: "Coalesced Access to Global Memory" and "Shared Memory and Memory Banks" in the CUDA
-- C++ Best Practices Guide.
local support = require "spec.support"
local kp = require "kpar"

local launches = 0

-- The row of one launch, which may share its code with others.
local function count(policy, args, body)
  launches = launches + 1
  body.name = "launch " .. launches
  kp.parallel_for(policy, args, body)
  for _, row in ipairs(kp.profile()) do
    if row.name == body.name then return row end
  end
end

local function teams(league, size) return kp.team { league, team_size = size or 32, vector_length = 1 } end

-- One kernel for each type serves every pattern: `case` picks the statement.
local function run(type, case, stride, offset, size)
  local args = { x = kp.view(type, 1 << 15), out = kp.view(type, 32), T = kp.type(type), which = case,
    stride = stride or 1, offset = offset or 0 }
  return count(teams(1, size), args, {
    kp.scratch("s", type, 1100),
    kp.per_thread [[
      i64 t = team_rank, at = t * stride + offset;
      if (which == 1) x(at) = 1;
      if (which == 2) (&s(0))[at] = 1; // a pointer keeps the scratch in order
      if (which == 3 && t < offset) x(t) = 1;
      if (which == 4) x((t * 7 + 3) % 32) = 1;
      if (which == 5) { if (t % 2) x(t) = 1; else x(t) = 2; }
      if (which == 6) {
        for (i64 k = 0; k < stride; k++)
          if (k % 32 == t) x(k) = 1;
      }
      if (which == 7) {
        for (i64 k = 0; k <= t * stride; k++) x(k % 512 * 32 + t) = 1;
        out(t) = 1;
      }
      if (which == 8) s(t / 2 * stride) = 1;
    ]],
  })
end

local function traffic(row) return { row.bytes_used, row.bytes_fetched } end

describe("cudasim's counters", function()
  local space
  setup(function()
    space = kp.space()
    kp.set_space "cudasim"
    kp.profile()
  end)
  teardown(function() kp.set_space(space) end)

  it("give four sectors for a warp's floats in any order, and five if they are misaligned", function()
    assert.same({ 128, 128 }, traffic(run("f32", 1)))
    assert.same({ 128, 128 }, traffic(run("f32", 4)))
    assert.same({ 128, 160 }, traffic(run("f32", 1, 1, 1)))
    assert.same({ 128, 128 }, traffic(run("f32", 1, 1, 8)))
  end)

  it("use half of the bytes at a stride of 2, and count a broadcast once", function()
    assert.same({ 128, 256 }, traffic(run("f32", 1, 2)))
    assert.same({ 128, 1024 }, traffic(run("f32", 1, 32)))
    assert.same({ 4, 32 }, traffic(run("f32", 1, 0)))
    assert.same({ 256, 256 }, traffic(run("f64", 1)))
    assert.same({ 256, 512 }, traffic(run("f64", 1, 2)))
  end)

  it("count the idle lanes of a tail, and each side of a branch by itself", function()
    local tail, branch = run("f32", 3, 1, 9), run("f32", 5)
    assert.same({ 36, 64, 1, 23 }, { tail.bytes_used, tail.bytes_fetched, tail.requests, tail.idle_lanes })
    assert.same({ 128, 256, 2, 32 }, { branch.bytes_used, branch.bytes_fetched, branch.requests, branch.idle_lanes })
  end)

  it("keep the rounds of a loop apart, however long it is", function()
    for _, rounds in ipairs { 64, 20000 } do
      local row = run("f32", 6, rounds)
      assert.same({ rounds, 32 * rounds }, { row.requests, row.bytes_fetched })
    end
  end)

  it("bring lanes together again after a loop of their own lengths", function()
    for _, stride in ipairs { 1, 300 } do
      local row = run("f32", 7, stride)
      assert.equal(31 * stride + 1 + 1, row.requests)
      assert.equal(4 * (31 * 16 * stride + 32 + 32), row.bytes_used)
    end
  end)

  it("find as many ways of conflict as a stride has in common with 32 banks", function()
    for stride, ways in pairs { [0] = 1, 1, 2, 1, 4, [8] = 8, [32] = 32, [33] = 1 } do
      local row = run("f32", 2, stride)
      assert.same({ ways - 1, 0 }, { row.bank_conflicts, row.bytes_fetched })
    end
    assert.equal(0, run("f32", 8, 1).bank_conflicts)
    assert.equal(15, run("f32", 8, 32).bank_conflicts)
  end)

  it("serve doubles by half-warps", function()
    for stride, conflicts in pairs { [0] = 0, 0, 2, 0, [32] = 30, [33] = 0 } do
      assert.equal(conflicts, run("f64", 2, stride).bank_conflicts)
    end
  end)

  it("see 16-byte accesses and asynchronous copies, and sum barriers over blocks", function()
    local args = { x = kp.view("f32", 4096), y = kp.view("f32", 4096), stride = 1 }
    local function copy()
      return count(teams(3, 64), args, {
        header = "typedef struct { _Alignas(16) f32 v[4]; } four;",
        kp.scratch("s", "f32", 512),
        kp.copy_async("s", "x", { count = 512 }), kp.commit(), kp.wait(0),
        kp.per_thread "((four *)&y(0))[league_rank * 64 + team_rank] = ((four *)&s(0))[team_rank * stride];",
      })
    end
    local row = copy()
    assert.same({ 3 * 3072, 3 * 3072 }, traffic(row))
    assert.same({ 3 * 12, 0, 0 }, { row.requests, row.idle_lanes, row.bank_conflicts })
    assert.is_true(row.barriers == 3 or row.barriers == 6)
    args.stride = 2
    assert.equal(3 * 2 * 4, copy().bank_conflicts)
  end)

  it("count the atomics of a warp that meet, and outlast a lock", function()
    local args = { bins = kp.view("i32", 64), ways = 4, hold = 0 }
    local function add()
      return count(teams(1, 64), args, { kp.per_thread [[
        if (!hold) atomic_add(&bins(team_rank % ways), 1);
        if (hold && team_rank < 2) {
          while (atomic_cas(&bins(63), 0, 1)) {}
          for (i64 k = 0; k < hold; k++) atomic_add(&bins(62), 1);
          atomic_store(&bins(63), 0);
        }
      ]] })
    end
    assert.equal(2 * 28, add().atomic_conflicts)
    args.ways = 32
    assert.equal(0, add().atomic_conflicts)
    args.hold = 10000
    add()
    assert.equal(20000, args.bins:get(62))
  end)
end)

describe("--profile on cudasim", function()
  local script = support.temp_file("columns.lua", [=[
local kp = require "kpar"
local args = { a = kp.view("f64", { 64, 64 }), y = kp.view("f64", 64), next = kp.view("i32", 1) }
local sums = kp.kernel { name = "sums", [[
  f64 sum = 0;
  for (int j = 0; j < 64; j++)
    sum += a(i, j);
  y(atomic_add(&next(0), 1) % 64) = sum;
]] }
kp.parallel_for(64, args, sums)
kp.profile()
kp.parallel_for(64, args, sums)
local row = kp.profile()[1]
print(row.bytes_used, row.bytes_fetched, row.worst_fetch, row.worst_atomic, row.worst_bank_conflict)
]=])
  local function profile(env, ...)
    local output, status = support.run({ support.build .. "/kparlua", "--space", "cudasim", ... }, { env = env })
    assert(status == 0, output)
    return output
  end

  it("counts a kernel that was compiled earlier, the same under any seed and compiler, and names the lines", function()
    for _, env in ipairs { { KPAR_SIM_SEED = "1" }, { KPAR_SIM_SEED = "2" }, { KPAR_CXX = "clang++" } } do
      assert.equal(("33280\t131584\t%s:6\t%s:7\tnil\n"):format(script, script), profile(env, script))
    end
  end)

  it("prints the counts, with NVRTC's registers if it is there", function()
    local output = profile({}, "--profile", script)
    local has_nvrtc = not profile({}, "--info"):find "NVRTC %(.-%) was not found"
    assert.matches("263168 +25%% +0%% +0 +124 +0 +" .. (has_nvrtc and "%d%d +0" or "%- +%-") .. "  sums\n", output)
    assert.matches("columns.lua:6: 98304 bytes fetched and not used in one launch of sums\n", output, 1, true)
  end)
end)
