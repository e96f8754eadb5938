-- The generated C is vectorised, and runs on threads.
local kp = require "kpar"
local jit = require "spec.support.jit"
local nests = require "spec.support.nests"
local support = require "spec.support"

describe("gcc's report", function()
  -- Whether gcc, with the flags of a launch, vectorises the first loop of the source that holds the body.
  local function vectorises(launch, policy, body)
    local folder = support.temp_dir()
    local gcc = jit.program(([[cd %s; sed '/^#line/d' | tee source | gcc -fopt-info-vec-optimized=report "$@"]])
      :format(support.quote(folder)))
    local output, status = support.kparlua({ "-e", ([[
      local function views(shape) return kp.view("f64", shape), kp.view("f64", shape), kp.view("f64", shape) end
      local a, b, c = views(1000)
      local u, v = views { 10, 10, 10 }
      kp.%s(%s, { a = a, b = b, c = c, u = u, v = v }, %q)
    ]]):format(launch, policy, body) }, { env = jit.environment { KPAR_CC = gcc } })
    assert.equal(0, status, output)

    local source = support.read(folder .. "/source")
    local function line_at(position) return select(2, source:sub(1, position):gsub("\n", "")) + 1 end
    local start, finish = source:find(body, 1, true)
    local first, last = line_at(source:sub(1, start):match ".*()for %("), line_at(finish)
    local report = support.exists(folder .. "/report") and support.read(folder .. "/report") or ""
    for line in report:gmatch ":(%d+):%d+: optimized: loop vectorized" do
      if tonumber(line) >= first and tonumber(line) <= last then return true end
    end
    return false
  end

  it("shows a triad, a dot product and a stencil vectorised", function()
    assert.is_true(vectorises("parallel_for", "1000", "a(i) = b(i) + 0.4 * c(i);"))
    assert.is_true(vectorises("parallel_reduce", "1000", "acc += a(i) * b(i);"))
    assert.is_true(vectorises("parallel_for", "kp.mdrange { { 1, 9 }, { 1, 9 }, { 1, 9 } }", [[
      v(i, j, k) = u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k)
                 + u(i, j, k - 1) + u(i, j, k + 1) - 5 * u(i, j, k);]]))
  end)

  it("does not show that of a loop with atomics", function()
    assert.is_false(vectorises("parallel_for", "1000", "atomic_add(&a(i / 2), b(i));"))
  end)
end)

describe("a row of a register tile", function()
  local function nest(update)
    return ([[
      f64 r[17] = { 1 }, s[17] = { 2, 3 }, *p = r;
      for (int k = 0; k < 5; k++)
        for (int m = 0; m < 2; m++)
          for (int j = 0; j < N; j++) %s
      for (int e = 0; e < 17; e++) out(e) = r[e] + 0 * p[e] * s[e];
    ]]):format(update)
  end
  local args = { out = kp.view("f64", 17), x = kp.view("f64", 9):fill(3), N = kp.const(8), n = 8 }

  for update, is_marked in pairs {
    ["r[m * N + j] += x(j) * (k + 1);"] = true, ["{ r[j] -= s[j + m] * x[k]; }"] = true,
    ["r[j + 1] += r[j];"] = false, ["r[1 + j] += p[j];"] = false, ["r[1 + j] += *(p + j);"] = false,
    ["r[1 + j] += (p)[j];"] = false, ["r[1 + j] += j[p];"] = false, ["r[8 - j + j] += k;"] = false,
    ["r[0 * +j] += k;"] = false, ["r[j] += s[0]++;"] = false, ["p[1 + j] += r[j];"] = false,
  } do
    it(("such as %s is %s"):format(update, is_marked and "marked as independent" or "left alone"), function()
      local policy = kp.range { 1, space = "serial" }
      assert.equal(is_marked, kp.source(policy, args, nest(update)):find "kp_row for" ~= nil)
      kp.parallel_for(policy, args, nest(update))
      local got = args.out:totable()
      kp.parallel_for(policy, args, (nest(update):gsub("j < N", "j < n")))
      assert.same(args.out:totable(), got)
    end)
  end
end)

it("a row whose bound is a float compiles", function()
  assert.equal(80, kp.parallel_reduce(kp.range { 1, space = "serial" }, {}, [[
    f64 r[8] = { 0 };
    for (int k = 0; k < 40; k++) for (int m = 0; m < 2; m++) for (int j = 0; j < 8.0; j++) r[j] += 1;
    acc += r[7];
  ]]))
end)

describe("two threads", function()
  local before = kp.concurrency "openmp"
  setup(function() kp.set_threads(2) end)
  teardown(function() kp.set_threads(before) end)

  it("share each kind of launch on openmp, and none on serial", function()
    local record = "who(n) = (u64)pthread_self();"
    local function threads_used(launch, policy, statements)
      local who, seen, count = kp.view("u64", 1 << 18), {}, 0
      launch(policy, { who = who }, { header = "#include <pthread.h>", statements })
      for _, thread in ipairs(who:totable()) do
        count, seen[thread] = count + (seen[thread] and 0 or 1), true
      end
      return count
    end
    for space, threads in pairs { openmp = 2, serial = 1 } do
      local range, flat = kp.range { 1 << 18, space = space }, kp.let("n", "i")
      assert.same(nests.list(6, threads), {
        threads_used(kp.parallel_for, range, { flat, record }),
        threads_used(kp.parallel_reduce, range, { flat, record, "acc += 1;" }),
        threads_used(kp.parallel_scan, range, { flat, kp.when "final" (record), "acc += 1;" }),
        threads_used(kp.parallel_for, kp.mdrange { 64, 64, 64, space = space },
          { kp.let("n", "4096 * i + 64 * j + k"), record }),
        threads_used(kp.parallel_for, kp.team { 256, space = space },
          kp.team_thread_range("n", "1024 * league_rank", "1024 * (league_rank + 1)") (record)),
        threads_used(kp.parallel_for, kp.grid { space = space }, kp.loop("n", 1 << 18) { map = "global.x", record }),
      })
    end
  end)

  it("on a dynamic schedule let one take all that the other is too slow for", function()
    local policy = kp.team { 64, schedule = "dynamic", chunk = 1, space = "openmp" }
    assert.equal(63, kp.parallel_reduce(policy, { done = kp.view("i64", 1) }, { header = "#include <unistd.h>", [[
      if (league_rank > 0) { atomic_add(&done(0), 1); return; }
      for (int wait = 0; wait < 10000 && atomic_load(&done(0)) < 63; wait++) usleep(1000);
      acc += atomic_load(&done(0));
    ]] }))
  end)
end)
