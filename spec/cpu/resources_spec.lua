-- Living within what the system allows: control groups, threads that cannot be made, and forks.
local support = require "spec.support"

local same = assert.are.same

if support.sanitized then return pending "needs a build without sanitizers" end

local V2 = { ["proc/self/cgroup"] = "0::/job/step\n",
  ["proc/self/mountinfo"] = "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n" }

-- A container's view: its own group is the root of the mount.
local V1 = { ["proc/self/cgroup"] = "3:cpuset:/other\n2:cpuacct,cpu:/my box/job\n1:memory:/my box\n0::/\n",
  ["proc/self/mountinfo"] = "31 1 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" ..
    "32 1 0:28 /my\\040box /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpuacct,cpu\n" ..
    "33 1 0:29 /my\\040box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n" }

-- Runs a script that sees this layout of groups, with these files under /sys/fs/cgroup.
local function within(layout, limits, script, threads)
  local root = support.temp_dir()
  for prefix, files in pairs { ["/"] = layout, ["/sys/fs/cgroup/"] = limits } do
    for name, text in pairs(files) do
      support.run { "mkdir", "-p", (root .. prefix .. name):match "(.*)/" }
      support.write(root .. prefix .. name, text)
    end
  end
  return (support.kparlua({ "--space", "openmp", "-e", script }, { env = {
    LD_PRELOAD = support.build .. "/spec_cgroup.so", SPEC_ROOT = root, OMP_NUM_THREADS = threads or false } }))
end

describe("the default number of threads", function()
  local COUNT = "print(kp.concurrency())"
  local cores = tonumber(within(V2, {}, COUNT))
  local function threads(...) return tonumber(within(...)) end

  it("is the least CPU quota of the group and its ancestors, rounded up", function()
    if cores < 2 then return pending "needs two cores" end
    same(1, threads(V2, { ["job/step/cpu.max"] = "20000 100000\n" }, COUNT))
    same(1, threads(V2, { ["job/step/cpu.max"] = "max 100000\n", ["job/cpu.max"] = "50000 50000\n" }, COUNT))
    same(2, threads(V2, { ["cpu.max"] = "150000 100000\n" }, COUNT))
    for _, group in ipairs { "cpu,cpuacct/", "cpu,cpuacct/job/" } do
      same(1, threads(V1, { [group .. "cpu.cfs_quota_us"] = "100000\n", [group .. "cpu.cfs_period_us"] = "100000\n" },
        COUNT))
    end
  end)

  it("is the number of cores under a larger quota, or none, or nonsense", function()
    for _, text in ipairs { "900000000 1000\n", "max 100000\n", "", "1 0\n", "1\n" } do
      same(cores, threads(V2, { ["job/cpu.max"] = text }, COUNT))
    end
    same(cores, threads(V1, { ["cpu,cpuacct/cpu.cfs_quota_us"] = "-1\n", ["cpu,cpuacct/cpu.cfs_period_us"] = "9\n" },
      COUNT))
  end)

  it("yields to OMP_NUM_THREADS and the script", function()
    local quota = { ["job/cpu.max"] = "1000 100000\n" }
    same(cores, threads(V2, quota, COUNT, tostring(cores)))
    same(5, threads(V2, quota, "kp.set_threads(5) " .. COUNT))
  end)
end)

describe("the host's memory", function()
  local LIMIT = { ["job/memory.max"] = (130 << 20) .. "\n" }
  if not support.read "/proc/meminfo":find "SwapTotal: +0 " then return pending "needs a machine without swap" end

  it("is limited by either version of control groups", function()
    local script = "kp.view('u8', 140 << 20)"
    support.contains(within(V2, LIMIT, script), "no room for a view")
    support.contains(within(V1, { ["memory/memory.limit_in_bytes"] = LIMIT["job/memory.max"] }, script), "no room")
  end)

  it("does not hold views that have only been on a GPU", function()
    same("3.0\n", within(V2, LIMIT, [[
      local a = kp.view("u8", 100 << 20)
      kp.parallel_for(kp.range { 1, space = "cudasim" }, { a = a }, "a(i) = 1;")
      local b = kp.view("u8", 100 << 20):fill(2)
      assert(select(2, pcall(function() return a[0] end)):find "no room for a view")
      local sum = b[0]
      b:free()
      print(sum + a[0] + 0.0)]]))
  end)

  it("may be smaller than a view on the default GPU", function()
    support.contains(within(V2, LIMIT, [[
      kp.set_space "cudasim"
      local a = kp.view("u8", 140 << 20)
      kp.parallel_for(1, { a = a }, "a(i) = 7;")
      print(pcall(function() return a[0] end))
      print(kp.parallel_reduce(2, { a = a }, "acc += a(i);"))]]), "no room for a view", "\n7.0\n")
  end)
end)

describe("a launch", function()
  local LAUNCHES = [[
    assert(kp.parallel_reduce(1 << 22, {}, "acc += 1;") == 1 << 22)
    assert(kp.parallel_scan(1 << 22, {}, "acc += 1;") == 1 << 22)
    print "right"]]

  it("makes do with the threads that the system can make", function()
    for _, stack in ipairs { "300M", " 1 g ", "9000000", false } do
      same({ "right\n", 0 }, { support.run({ "sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh",
        support.kparlua_path, "--space", "openmp", "--threads", 1000, "-e", LAUNCHES },
        { env = { OMP_STACKSIZE = stack } }) })
    end
  end)

  local function in_host(script)
    local start = ("host = package.loadlib(%q, 'luaopen_spec_host')() "):format(support.build .. "/spec_host.so")
    return { support.run({ "lua5.4", "-e", start .. script }, { timeout = 20,
      env = { LUA_CPATH_5_4 = support.build .. "/?.so", KPAR_SPACE = "openmp", OMP_NUM_THREADS = "2" } }) }
  end

  it("works in the child of a host that used OpenMP, whenever the library was loaded", function()
    local fork = "host.in_parallel_region(os.time) host.in_forked_child(function() kp = require 'kpar' %s end)"
    same({ "right\n", 0 }, in_host("require 'kpar' " .. fork:format(LAUNCHES)))
    same({ "right\n", 0 }, in_host(fork:format(LAUNCHES)))
  end)

  it("keeps its threads in the child of a host that had none", function()
    same({ "right\n2\n", 0 },
      in_host("kp = require 'kpar' host.in_forked_child(function() " .. LAUNCHES .. " print(kp.concurrency()) end)"))
  end)
end)
