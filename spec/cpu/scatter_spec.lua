-- Atomics that become plain operations, on one thread or on each thread's copy, give what real ones do.
local support = require "spec.support"

-- Under "plain" every launch forks and takes its copies, however small. Under "naive" all atomics are real.
local function run(version, script, threads)
  return support.succeeded(support.kparlua({ "-e", script }, { timeout = 100,
    env = { KPAR_TEST_VERSION = version, KPAR_SPACE = "openmp", OMP_NUM_THREADS = tostring(threads or 3) } }))
end

local function agrees(script)
  script = [[
    math.randomseed(5)
    function show(v)
      v = v:reshape { #v }
      for e = 0, #v - 1 do io.write((math.type(v[e]) == "float" and "%a " or "%d "):format(v[e])) end
      print()
    end
  ]] .. script
  local want = run("naive", script)
  assert.is_true(#want > 100)
  assert.equal(want, run("plain", script))
  assert.equal(want, run("auto", script, 1))
end

-- An f32 of 2^24 does not grow by 1, so it grows only if some thread adds up its ones apart.
local PROBE = [[
  function copied(body, header)
    local both = kp.view("f32", { 2, 4 }):fill(1 << 24)
    local args = { h = both:sub(0, kp.all), g = both:sub(1, kp.all), y = kp.view("f32", 6000) }
    if body:find "alias" then args.alias = both end
    kp.parallel_for(6000, args, { header = header, body })
    return both:get(0, 1) > 1 << 24
  end
]]

describe("a scatter", function()
  it("gives the atomics' results for each type and operation", function()
    agrees [[
      for type in ("i32 u32 i64 u64 f32 f64"):gmatch "%S+" do
        local args, body = { T = kp.type(type) }, "T v = (T)(i * 7919 % 1009) - 500; int c = i * 31 % 37;"
        local kinds = type:find "f" and { "add", "min", "max" } or { "add", "min", "max", "and", "or" }
        for _, kind in ipairs(kinds) do
          args[kind .. "s"] = kp.view(type, 40):fill(kind == "and" and 1023 or 3)
          body = body .. ("if (i %% 500 < 2 || %d) atomic_%s(&%ss(c), v);"):format(kind == "add" and 1 or 0, kind, kind)
        end
        for _, n in ipairs { 0, 5, 5000 } do kp.parallel_for(n, args, body) end
        for _, kind in ipairs(kinds) do show(args[kind .. "s"]) end
      end]]
  end)

  it("keeps signed zeros, NaN and the gaps of any layout, through helpers and in teams", function()
    agrees [[
      local kernel = kp.kernel { header = "static void put(view2_f64 v, i64 r, i64 c, f64 x) {" ..
          "f64 *at = &element(v, r % extent(v, 0), c % extent(v, 1)); atomic_add(at, x); }",
        kp.scratch("count", "i32", 1), "count(0) = 0;",
        kp.team_thread_range("t", 9) { "put(a, league_rank, t * 2, t % 3 ? t : -0.0); put(b, t, t, 1);" ..
          "atomic_add(&count(0), 1); atomic_min(&low(t), t == 4 && league_rank == 7 ? NAN : league_rank);" },
        "atomic_add(&total(0), count(0));" }
      for round = 1, 40 do
        local whole = kp.view("f64", { 12, 14 }, { layout = round % 2 == 0 and "left" or "right" }):fill(-0.0)
        local args = { a = whole:sub({ math.random(0, 5), 11 }, { math.random(0, 6), 13 }), total = kp.view("i64", 1),
          b = kp.view("f64", { 3, 5 }), low = kp.view("f64", { 9, 2 }):fill(5):sub(kp.all, 1) }
        local schedule = round % 3 == 0 and "dynamic" or "static"
        kp.parallel_for(kp.team { math.random(8, 40), schedule = schedule }, args, kernel)
        for r = 0, 11 do show(whole:sub(r, kp.all):clone()) end
        show(args.b) show(args.total) show(args.low:clone())
      end]]
  end)

  it("is copied wherever only its atomics reach it", function()
    run("plain", PROBE .. [[
      assert(copied "atomic_add(&h(1), 1);")
      assert(copied "f32 *p = &h[0]; for (int k = 0; k < 1; k++, (void)atomic_add(p + 1, 1)) y(i) = extent(h, 0);")
      assert(copied("add(&g(1)); add(&h(1));", "static void add(f32 *p) { atomic_add(p, 1); }"))
      assert(copied "atomic_add(&h(1), 1); y(i) = atomic_add(&g(1), 1);")]])
    run("auto", PROBE .. [[assert(copied "atomic_add(&h(1), 1);")]])
  end)

  it("is not copied if anything else may touch it, nor on one thread", function()
    run("plain", PROBE .. [[
      for _, body in ipairs {
        "y(i) = atomic_add(&h(1), 1);", "y(i) = ({ atomic_add(&h(1), 1); });", "y(i) = (0, atomic_add(&h(1), 1));",
        "atomic_add(&h(1), 1); y(i) = h(2);", "atomic_add(&h(1), 1); atomic_max(&h(2), 1);",
        "atomic_add(&h(1), 1); y(i) = alias(0, 2);", "atomic_add(i ? &h(1) : &g(1), 1);",
        "f32 *p = &g(1); p = &h(1); atomic_add(p, 1);", "atomic_add(&h(1), 1); __asm__(\"\");",
      } do assert(not copied(body), body) end
      local add = "static void add(f32 *p) { atomic_add(p, 1); }"
      assert(not copied("add(&h(1)); add(&g(1)); y(i) = g(2);", add))
      assert(not copied("add(&h(1)); add(i ? &g(1) : &g(2));", add))
      assert(not copied("atomic_add(&h(1), 1); y(i) = getpid();", "int getpid(void);"))]])
    run("plain", PROBE .. [[assert(not copied "atomic_add(&h(1), 1);")]], 1)
    run("naive", PROBE .. [[assert(not copied "atomic_add(&h(1), 1);")]])
  end)

  it("leaves other atomics real when the launch forks", function()
    run("plain", [[
      local args = { h = kp.view("i64", 1), next = kp.view("i64", 1), seen = kp.view("u8", 400000) }
      for _, launch in ipairs { kp.parallel_for, kp.parallel_scan } do
        args.next:fill(0) args.seen:fill(0) args.h:fill(0)
        launch(#args.seen, args, (launch == kp.parallel_scan and "acc += 1; if (final)" or "") ..
          "{ atomic_add(&h(0), 1); seen(atomic_add(&next(0), 1)) = 1; }")
        assert(kp.parallel_reduce(#args.seen, args, "acc += seen(i);") == 400000 and args.h[0] == 400000)
      end]])
  end)

  it("reaches the host's memory at any stride, and the fields of a table", function()
    run("plain", ("package.cpath = %q"):format(support.build .. "/?.so") .. [[
      local host = require "embed_api"
      local address, keeper = host.allocate(9)
      local backwards = host.wrap { data = address + 64, type = "f64", extent = { 5 }, stride = { -2 } }
      local grid = { h = kp.view("f32", 1):fill(1 << 24) }
      kp.parallel_for(5000, { b = backwards, grid = grid }, "atomic_add(&b(i % 5), i % 5); atomic_add(&grid.h(0), 1);")
      for e = 0, 8 do assert(host.peek(address, e) == e + (e % 2 == 0 and (8 - e) * 500 or 0)) end
      assert(grid.h[0] == (1 << 24) + 5000 and keeper)
      kp.parallel_for(5000, { grid = grid }, "atomic_add(&grid.h(0), 1); if (grid.h(0) < 0) return;")
      assert(grid.h[0] == (1 << 24) + 5000)]])
  end)

  it("holds what the iterations did before an assertion failed", function()
    run("plain", [[
      local args = { h = kp.view("i64", 1), ran = kp.view("u8", 9000) }
      assert(not pcall(kp.parallel_for, 9000, args, "assert(i != 8000); atomic_add(&h(0), 1); ran(i) = 1;"))
      assert(args.h[0] > 0 and args.h[0] == kp.parallel_reduce(9000, args, "acc += ran(i);"))]])
  end)

  it("stays right while a large target is tried both ways", function()
    run("auto", [[
      for _, bins in ipairs { 1 << 12, 1 << 17, 1 << 20, 1 << 22 } do
        local args = { h = kp.view("i64", bins), step = bins // 4096 }
        for _ = 1, 8 do kp.parallel_for(1 << 18, args, "atomic_add(&h(i % 4096 * step), 1);") end
        assert(kp.parallel_reduce(4096, args, "acc += h(i * step) == 512;") == 4096)
      end]])
  end)
end)
