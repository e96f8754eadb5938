-- Kernels that would run for ever, or out of stack.
local support = require "spec.support"

local same = assert.are.same

-- Each takes `n`, and is endless when that is huge. When n is 1 it gives 1.
local PROLOGUE = [==[
  local host = package.loadlib(%q, "luaopen_spec_host")()
  local function reduce(count, body, policy)
    return function(n) return kp.parallel_reduce((policy or kp.range) { count }, { n = n }, body) end
  end
  local COUNT_UP = { kp.var("s", "f64", 0), kp.repeat_while "s < 1" "s += n == 1;", "if (i == 0) acc += s;" }
  local launches = {
    repeat_while = reduce(1, COUNT_UP),
    every_thread = reduce(64, COUNT_UP),
    seq = reduce(1, { kp.seq("k", "n") "acc += cos(k * 1.0);" }),
    inner_range = reduce(1, { kp.team_thread_range("k", "n") "acc += 1.0 / (k + 1);" }, kp.team),
    c_loop = reduce(1, "f64 s = 0; while (s < n) s += 1; assert(s > 0); acc += s;"),
    recursion = reduce(1, { "acc += f(n == 1 ? 1 : 90);",
      header = "static f64 f(int k) { return k < 2 ? k : f(k - 1) + f(k - 2); }" }),
    scan = function(n) return kp.parallel_scan(n, {}, "acc += 1;") end,
    scan_of_loops = function(n)
      return kp.parallel_scan(64, { n = n }, { kp.seq("k", "n") "acc += (1.0 / 64) / (k + 1);" })
    end,
  }
  if kp.space() ~= "cudasim" then
    local bytes = kp.view("u8", 16 << 20)
    launches.slow_calls = reduce(1, { header = "int usleep(unsigned);", kp.seq("k", "n") "usleep(1000); acc += 1;" })
    launches.large_fills = function(n)
      return kp.parallel_reduce(1, { n = n, b = bytes, size = #bytes },
        "for (i64 k = 0; k < n; k++) { memset(&b(0), k + 1, size); acc += b(k & 7); }")
    end
  end
]==]

local function run(options, script)
  table.move({ "-e", PROLOGUE:format(support.build .. "/spec_host.so") .. script }, 1, 2, #options + 1, options)
  return { support.kparlua(options, { timeout = 60 }) }
end

describe("Ctrl-C", function()
  local SCRIPT = [[
    host.round_upward()
    for name, launch in pairs(launches) do
      assert(launch(1) == 1, name)
      local start = kp.time()
      local ran, message = host.with_ctrl_c(0.03, function() launch(1 << 60) end)
      assert(not ran and message:find "interrupted$", message)
      assert(kp.time() - start < 5, name)
      assert(launch(1) == 1 and host.rounds_upward(), name)
    end]]

  for name, options in pairs {
    serial = { "--space", "serial" },
    openmp = { "--space", "openmp", "--threads", 3 },
    cudasim = { "--space", "cudasim" },
    ["--check"] = { "--space", "openmp", "--check" },
  } do
    it("stops any long iteration on " .. name .. ", and leaves the state usable", function()
      same({ "", 0 }, run(options, SCRIPT))
    end)
  end

  it("stops the replays of a graph on many threads, and leaves the earlier ones whole", function()
    same({ "", 0 }, run({ "--space", "openmp", "--threads", 3 }, [[
      local x, y, count = kp.view("f64", 1 << 16), kp.view("f64", 1 << 16), kp.cell(0)
      local function step(to, from) kp.parallel_for(#x, { x = from, y = to }, "y(i) = x(i > 0 ? i - 1 : 0) + 1;") end
      local graph = kp.graph(function() step(y, x) step(x, y) count:set(count + 2) end)
      graph:run()
      local ran, message = host.with_ctrl_c(0.03, function() graph:run(1 << 60) end)
      assert(not ran and message:find "interrupted", message)
      for _, element in ipairs(x:totable()) do assert(math.abs(element - count:get()) <= 2) end
      x:fill(0)
      graph:run(3)
      assert(x[#x - 1] == 6)]]))
  end)

  it("stops them where the REPL checks bounds", function()
    local script = support.temp_file("stop.lua", PROLOGUE:format(support.build .. "/spec_host.so") ..
      "print(host.with_ctrl_c(0.5, function() launches.every_thread(2) end)) print(launches.every_thread(1))")
    local output = support.kparlua({ "--space", "openmp", "--threads", 3, "-i" },
      { stdin = ("dofile %q\nprint(6 * 7)\n"):format(script), timeout = 60 })
    support.contains(output, "interrupted", "42")
  end)
end)

describe("a kernel that overflows its stack", function()
  local RECURSION = [["acc += f(%s ? 1L << 40 : 0);",
    header = "static i64 f(i64 k) { volatile i64 kept = k; i64 rest = k ? f(k - 1) : 0; return rest ^ kept; }"]]
  local ARRAY = [["if (%s) acc += f(0);", header =
    "__attribute__((noinline)) static int f(volatile int k) { volatile char t[1 << 30]; t[k] = 1; return t[k]; }"]]

  local function overflow(space, body)
    local script = support.temp_file("deep.lua", "local kp = require 'kpar'\n" ..
      ("kp.parallel_reduce(kp.team { 64 }, {}, { kp.let('i', 'league_rank'), %s })"):format(body))
    local output, status = support.kparlua({ "--space", space, "--threads", 2, script }, { cwd = support.temp_dir() })
    assert.are_not.equal(0, status)
    return output
  end

  local CAUGHT = [[
    local function launch(count, last)
      return pcall(kp.parallel_reduce, count, { last = last }, { name = "deep", %s })
    end
    for _, case in ipairs { { 1, 0 }, { 64, 0 }, { 64, 63 }, { 64, 63 } } do
      local ran, message = launch(case[1], case[2])
      assert(not ran and message:find "'deep': a stack overflow", message)
      assert(launch(64, -1))
    end
    print "lived"]]

  it("is an error, on the main thread or another, after which launches work", function()
    for _, body in ipairs { RECURSION, ARRAY } do
      same({ "lived\n", 0 },
        { support.kparlua { "--space", "openmp", "--threads", 2, "-e", CAUGHT:format(body:format "i == last") } })
    end
    support.contains(overflow("openmp", RECURSION:format "i == 63"), "deep.lua:2: a stack overflow")
  end)

  it("is named under --check, and does not end the REPL", function()
    local launch = ("kp.parallel_reduce(64, {}, { %s })"):format(RECURSION:format "i == 63")
    support.contains(support.kparlua({ "--check", "-e", launch }, { cwd = support.temp_dir() }), "(command line):1: ",
      "a stack overflow")
    support.contains(support.kparlua({ "--space", "openmp", "--threads", 2, "-i" },
      { stdin = ("kept = 6\n%s\nkept * 7\n"):format(launch) }), "a stack overflow", "42")
  end)

  it("is named where the kernel cannot be left, as inside a library's function", function()
    local body = [["acc += f(0);", header = "int snprintf(char *, size_t, const char *, ...);\n" ..
      "static int f(int k) { char t[9]; volatile int n = snprintf(t, 9, \"%d\", k); int r = f(n); return r ^ n; }"]]
    support.contains(overflow("serial", body), "deep.lua:2: this kernel crashed: a stack overflow")
  end)

  it("is named on cudasim", function()
    support.contains(overflow("cudasim", RECURSION:format "i == 9"), "in the kernel at ", "deep.lua:2: cudasim",
      "needs more than 512 KiB of stack")
  end)
end)
