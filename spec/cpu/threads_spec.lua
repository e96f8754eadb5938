-- What the CPU spaces promise about threads.
local kp = require "kpar"
local nests = require "spec.support.nests"
local support = require "spec.support"

local same = assert.are.same

describe("serial and openmp", function()
  local before = kp.concurrency "openmp"
  after_each(function() kp.set_threads(before) end)

  -- `launch` takes a policy's options, and returns numbers.
  local function agree(launch)
    local function bits(options) return ("%a "):rep(2):format(launch(options)) end
    local want = bits { space = "serial" }
    for _, threads in ipairs { 1, 2, 3, 8 } do
      kp.set_threads(threads)
      same(want, bits { space = "openmp" })
      same(want, bits { space = "openmp", chunk = 7 })
      same(want, bits { space = "openmp", schedule = "dynamic", chunk = 100 })
    end
  end

  local reducers = { kp.sum "s", kp.sum("t", "f32") }

  it("give a reduction the same bits at any thread count, schedule and chunk", function()
    for _, n in ipairs { 1000003, 777 } do
      agree(function(options)
        return kp.parallel_reduce(kp.range { n }:with(options), {},
          { reduce = reducers, "s += (i % 2 ? -1e9 : 1.0) / (i + 1); t += sin(i * 0.37);" })
      end)
    end
    agree(function(options)
      return kp.parallel_reduce(kp.mdrange { 701, 903 }:with(options), {},
        { reduce = reducers, "s += exp(-1e-3 * i) / (j + 1); t += 1.0f / (i + j + 1);" })
    end)
  end)

  it("do so for a league, a scan and the values that a loop stores", function()
    agree(function(options)
      return kp.parallel_reduce(kp.team { 1003 }:with(options), {}, { reduce = reducers,
        kp.team_vector_range("i", "league_rank") { reduce = kp.sum "row", "row += log(i + 1.5); t += 0.1f;" },
        "s += row / 3;",
      })
    end)
    local y = kp.view("f64", 500009)
    local function checksum()
      return kp.parallel_reduce(#y, { y = y }, { reduce = kp.sum("h", "u32"), "u64 b; memcpy(&b, &y(i), 8); h += b;" })
    end
    agree(function(options)
      return kp.parallel_scan(kp.range { #y }:with(options), { y = y }, "if (final) y(i) = acc; acc += 1.0 / (i + 3);"),
        checksum()
    end)
    agree(function(options)
      kp.parallel_for(kp.range { #y }:with(options), { y = y }, "y(i) = sin(0.1 * i) * exp(-1e-5 * i) + 0.3;")
      return y[#y - 1], checksum()
    end)
  end)

  it("choose a team size that does not depend on the thread count", function()
    local sizes = nests.list(3, function(t)
      kp.set_threads(1 + 3 * t)
      return kp.parallel_reduce(kp.team { 1, space = "openmp" }, {}, "acc += team_size + 0.01 * vector_length;")
    end)
    same(nests.list(3, sizes[1]), sizes)
  end)
end)

describe("an openmp launch", function()
  -- Defines `launches`, which checks the answer of each kind of launch at a size that threads share.
  local prologue = ([[
    local host = package.loadlib(%q, "luaopen_spec_host")()
    kp.set_space "openmp"
    kp.set_threads(4)
    local n = 1 << 21
    local y = kp.view("f64", n)
    local function launches()
      for _, schedule in ipairs { "static", "dynamic" } do
        local range = kp.range { n, schedule = schedule }
        assert(kp.parallel_scan(range, { y = y:fill(0) }, "acc += 1; if (final) y(i) = acc;") == n)
        assert(kp.parallel_reduce(range, { y = y }, "acc += y(i);") == n * (n + 1) / 2)
        assert(kp.parallel_reduce(kp.team { 4096, schedule = schedule }, {}, { kp.scratch("s", "f64", 512),
          kp.team_thread_range("i", 512) "s(i) = league_rank;", kp.team_thread_range("i", 512) "acc += s(i);",
        }) == 512 * 2048 * 4095)
      end
      print "right"
    end
  ]]):format(support.build .. "/spec_host.so")

  local function run(script, env)
    return { support.kparlua({ "-e", prologue .. script }, { env = env, timeout = 60 }) }
  end

  it("is right when OpenMP grants fewer threads than were asked for", function()
    same({ "right\n", 0 }, run("launches()", { OMP_THREAD_LIMIT = "3" }))
    same({ "right\n", 0 }, run("launches()", { OMP_THREAD_LIMIT = "1", OMP_DYNAMIC = "true" }))
  end)

  it("is right inside the host's own parallel region", function()
    same({ "right\nright\n", 0 }, run "host.in_parallel_region(launches); launches()")
  end)

  it("is right in a child that was forked after one", function()
    same({ "right\nright\nright\n", 0 }, run "launches(); assert(host.in_forked_child(launches) == 0); launches()")
  end)
end)
