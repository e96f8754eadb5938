-- The tuner, on pretended times: a launch lasts 10 ms times the factors of its version, and a compile 100 ms.
local jit = require "spec.support.jit"
local support = require "spec.support"

-- `blur(launches, r, n)` checks each launch's result, and returns how often each version ran, and the last.
local prelude = [[
  local x, y = kp.view("i32", 9000), kp.view("i32", 9000)
  for e = 0, #x - 1 do x[e] = e end
  body = kp.kernel { "i32 s = 0; for (i64 k = 0; k <= r; k++) s += x(i + k); y(i) = s;" }
  args = { x = x, y = y }
  function blur(launches, r, n)
    local ran, before = {}, kp.stats().launches
    for launch = 1, launches do
      args.r = type(r) == "function" and r(launch) or r or 2
      local count = type(n) == "function" and n(launch) or n or 500
      y[count - 1] = -1
      kp.parallel_for(count, args, body)
      assert(y[count - 1] == (args.r + 1) * (count - 1) + args.r * (args.r + 1) // 2, "a wrong result")
      local version = kp.stats().version or "unnamed"
      ran[version] = (ran[version] or 0) + 1
    end
    assert(kp.stats().launches == before + launches)
    return ran, kp.stats().version
  end
  function last(...) return select(2, blur(...)) end]]

local function pretending(factors, env)
  local copy = {}
  for name, value in pairs(env or jit.environment()) do copy[name] = value end
  copy.KPAR_TEST_VERSION, copy.KPAR_TUNE = "pretend " .. factors, copy.KPAR_TUNE or false
  return copy
end

local function prints(expected, env, script, ...)
  local arguments = { ... }
  table.move({ "-e", prelude, "-e", script }, 1, 4, #arguments + 1, arguments)
  assert.same({ expected .. "\n", 0 }, { support.kparlua(arguments, { env = env }) })
end

-- A compiler that runs a line of shell in place of compiling values in.
local function failing(line)
  return jit.program(([[s=$(cat); case $s in *"undef KP_SLOT"*) %s ;; esac; printf '%%s\n' "$s" | cc "$@"]])
    :format(line))
end

describe("the tuner", function()
  it("compiles nothing before a tenth of the time would pay for it, and does not count in compiles", function()
    prints("0\tplain\nvalues\t1\t1", pretending "values=0.1", [[
      local version = last(100)
      print(kp.stats().tuned, version)
      print(last(40), kp.stats().tuned, kp.stats().compiles)]])
  end)

  it("builds on a winner, drops a loser after two turns, and leaves a tie to the earlier", function()
    prints("narrow+values\t2", pretending "values=0.5 narrow=0.8 wide=3 simd=0.99 scalar=1.01", [[
      local ran, version = blur(4000)
      print(version, ran["narrow+wide+values"])]])
  end)

  it("stays within a tenth of the time, with what losers cost", function()
    prints("true", pretending "values=30 lanes=30 narrow=30 wide=30 simd=30 scalar=30", [[
      local ran = blur(1500)
      local lost = 0.1 * kp.stats().tuned + 0.29 * (1500 - ran.plain)
      print(kp.stats().tuned >= 2 and lost <= 0.1 * (15 + lost) or lost)]])
  end)

  it("checks the compiled-in values at each launch, and tunes again for new ones", function()
    prints("values\nplain\nvalues\ntrue", pretending "values=0.1", [[
      print(last(140, 2))
      print(last(1, 3))
      print(last(1, 2))
      print(last(400, 5):match "values" ~= nil)]])
  end)

  it("checks strides too", function()
    prints("values\nplain", pretending "values=0.1", [[
      local function sums(width, launches)
        local m = kp.view("i32", { 40, width })
        for row = 0, 39 do m:set(row, 1, row) end
        for _ = 1, launches do
          assert(kp.parallel_reduce(40, { m = m, n = 2 }, "for (int k = 0; k < n; k++) acc += m(i, k);") == 780)
        end
        print(kp.stats().version)
      end
      sums(3, 140)
      sums(4, 1)]])
  end)

  it("does not compile in a value that keeps changing", function()
    prints("nil\ttrue", pretending "values=0.1", [[
      print(blur(300, function(launch) return 1 + launch % 7 end).values, kp.stats().tuned > 0)]])
  end)

  it("keeps launches of other sizes apart", function()
    prints("values\tplain", pretending "values=0.1", "print(last(140, 2, 500), last(1, 2, 5000))")
  end)

  it("gives a kernel with a static variable, or with opaque C, one version", function()
    prints("0\t300", pretending "values=0.1", [[
      local count
      for _ = 1, 300 do
        count = kp.parallel_reduce(1, { r = 1 }, "static int calls; acc += calls += r;")
        kp.parallel_for(1, { r = 1 }, '__asm__("" : : "r"(r));')
      end
      print(kp.stats().tuned, math.tointeger(count))]])
  end)

  it("is turned off by KPAR_TUNE=0, which takes no other word", function()
    local env = pretending "values=0.1"
    prints("values", env, "print(last(140))")
    env.KPAR_TUNE = "0"
    prints("300\t0", env, "print(blur(300).plain, kp.stats().tuned)")
    env.KPAR_TUNE = "off"
    support.contains(support.kparlua({ "-e", prelude, "-e", "blur(1)" }, { env = env }), "KPAR_TUNE must be 0 or 1")
  end)

  it("goes on without a version that does not compile", function()
    prints("narrow", pretending("values=0.1 narrow=0.5", jit.environment { KPAR_CC = failing "exit 1" }),
      "print(last(3000):match 'narrow')")
  end)

  it("shows its winner in kp.explain", function()
    prints("r = 2", pretending "values=0.1", "blur(140) print(kp.explain(500, args, body):match 'has won.-(r = 2)')")
  end)
end)

describe("what the tuner has found", function()
  it("serves the next run from its first launch, for the same values", function()
    local env = pretending "values=0.1"
    prints("values", env, "print(last(140)) os.exit(0)")
    prints("values\t0\t0\t1", env, "print(last(1), kp.stats().tuned, kp.stats().compiles, kp.stats().disk_hits)")
    prints("plain", env, "print(last(1, 4))")
  end)

  it("adds up over runs that are each too short", function()
    local env = pretending "values=0.1"
    for _ = 1, 3 do prints("plain\t0", env, "print(last(30), kp.stats().tuned)") end
    prints("plain", env, "print(last(30))")
    prints("values\t1", env, "print(last(30), kp.stats().tuned)")
  end)

  it("is found again after any one file of the cache is lost", function()
    local env = pretending "values=0.1"
    prints("values", env, "print(last(140))")
    local names = support.list(env.KPAR_CACHE_DIR)
    assert.equal(3, #names)
    for _, name in ipairs(names) do
      support.write(env.KPAR_CACHE_DIR .. "/" .. name, "damaged")
      prints("values", env, "print(last(140))")
    end
  end)

  it("needs no cache", function()
    prints("values", pretending("values=0.1", jit.environment { KPAR_CACHE_SIZE = "0" }), "print(last(140))")
  end)

  it("goes into a pack, without the losers, and serves there with no compiler", function()
    local env, fresh, remembered = pretending "values=0.5 narrow=2", support.temp_dir(), support.temp_dir()
    prints("true", env, "blur(900) print(kp.stats().tuned > 1)", "--pack", fresh)
    prints("values", env, "print(last(1):match 'values')", "--pack", remembered)
    local untuned = support.temp_dir()
    prints("plain", pretending "", "print(last(1))", "--pack", untuned)
    local function count_files(pack) return tonumber(support.kparlua { "--pack-list", pack }:match ": (%d+) files") end
    for _, pack in ipairs { fresh, remembered } do
      assert.equal(count_files(untuned) + 2, count_files(pack)) -- the winner and its note
      prints("300\t0", pretending("", jit.environment { KPAR_PACK = pack, KPAR_CC = "/missing" }),
        "print(blur(300).values, kp.stats().tuned)")
    end
  end)

  it("is not sought in a run from a pack", function()
    local pack = support.temp_dir()
    prints("plain", pretending "", "print(last(1))", "--pack", pack)
    prints("300", pretending("values=0.1", jit.environment { KPAR_PACK = pack }), "print(blur(300).plain)")
  end)
end)

describe("a compiler in the background", function()
  it("does not hold up the launches, and its version comes in later", function()
    local gate = support.temp_file "gate"
    local cc = failing(("until [ -e %s ]; do sleep 0.02; done"):format(gate))
    prints("300\nvalues", pretending("background values=0.1", jit.environment { KPAR_CC = cc }), ([[
      print(blur(300).plain)
      io.open(%q, "w"):close()
      repeat until last(1) == "values"
      print(last(20))]]):format(gate))
  end)

  for name, ending in pairs { ["the script's end"] = "", ["an error"] = "error 'x'", ["os.exit"] = "os.exit(0)",
    ["Ctrl-C"] = "io.popen('kill -INT $PPID'):close() while true do blur(1) end" } do
    it("leaves no process or file after " .. name, function()
      local noted = support.temp_file "pid"
      local cc = failing(([[touch "$TMPDIR/half"; echo $$ > %s.new; mv %s.new %s; exec sleep 100]])
        :format(noted, noted, noted))
      local env = pretending("background", jit.environment { KPAR_CC = cc })
      local script = ("blur(140) repeat until io.open(%q) %s"):format(noted, ending)
      local _, status = support.kparlua({ "-e", prelude, "-e", script }, { env = env, timeout = 30 })
      assert.not_equal(124, status)
      assert.is_false(support.exists("/proc/" .. support.read(noted):match "%d+"))
      for _, file in ipairs(support.list(env.KPAR_CACHE_DIR)) do assert.matches("%.kpar$", file) end
    end)
  end
end)

describe("a duel", function()
  it("finds the faster version through noise, stalls, drift and launches of two costs", function()
    local program = support.temp_file "duel"
    assert.same({ "", 0 }, { support.run { "cc", "-I.", "spec/support/duel.c",
      "backends/cpu/tuner/duel.c", "-lm", "-o", program } })
    local function share_won(ratio) return tonumber((support.run { program, ratio })) end
    assert.is_true(share_won(0.2) > 0.99)
    assert.is_true(share_won(0.85) > 0.95)
    assert.is_true(share_won(1) < 0.15)
    assert.is_true(share_won(1.15) < 0.01)
  end)
end)
