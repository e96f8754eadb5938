-- Planted bugs, each of which a checked launch must report at its line, and their correct neighbours.
local kp = require "kpar"
local support = require "spec.support"
local nests = require "spec.support.nests"
local found = nests.refused_here

local function team(league, size) return kp.team { league, team_size = size or "auto" } end
local function zeros(shape) return kp.view("f64", shape) end
local function ramp(count) return nests.iota(count, "f64") end

describe("a checked launch", function()
  setup(function() kp.set_check(true) end)
  teardown(function() kp.set_check(false) end)

  it("finds a reduction that is used as a scan", function()
    local x = zeros(100)
    found(100, { x = x }, { reduce = kp.sum "s", "s += 1; x(i) = s;" }, "partial result", "needs a scan") -- here
    found(100, { x = x }, { reduce = kp.sum("n", "i64"), "if (i % 2) x(n++) = i;" }, "partial result") -- here
    assert.equal(99, kp.parallel_reduce(100, { x = x }, { reduce = kp.max "m", "x(i) = i; m = max(m, x(i));" }))
  end)

  describe("finds an index out of bounds", function()
    it("in one dimension, though the element is in the view's memory", function()
      found(3, { a = zeros { 4, 5 } }, { name = "edge", [[
        a(i, 4) = 1;
        a(i, 3 + i) = 2; // here
      ]] }, "kernel 'edge'", "a(2, 5) is out of bounds", "extents {4, 5}", "iteration i = 2")
    end)

    it("below 0, in a subview and inside another subscript", function()
      local args = { x = ramp(9):sub { 2, 6 }, at = kp.from("i32", { 0, -1 }) }
      found(2, args, { reduce = kp.sum "s", "s += x(at(i));" }, "x(-1)", "extent 4") -- here
      found(3, args, { reduce = kp.sum "s", "s += x(abs(at(i)));" }, "at(2)", "extent 2") -- here
    end)

    it("in a helper and in a macro", function()
      found(4, { a = zeros { 4, 4 } }, { "clear(a, i);", header = [[
        static void clear(view2_f64 m, i64 r) {
          for (i64 c = 0; c <= extent(m, 1); c++) element(m, r, c) = 0; // here
        }
      ]] }, "a(0, 4)", "{4, 4}")
      found(4, { u = zeros(4) }, { header = "#define RIGHT u[i + 1]", reduce = kp.sum "s",
        "s += RIGHT;", -- here
      }, "u(4)")
    end)

    it("in scratch, a private and an array reducer", function()
      found(team(2), {}, { kp.scratch("tile", "f32", { 3, 8 }),
        kp.team_thread_range("i", 4) "tile(i, league_rank) = 0;", -- here
      }, "tile(3, 0)", "{3, 8}", "league_rank = 0, i = 3")
      found(team(1, 4), {}, { kp.private("v", "i32", 3), kp.per_thread "v[team_rank] = 0;" }, "v(3)") -- here
      found(99, {}, { reduce = kp.sum("bins", "i64", 8), "bins[i / 10]++;" }, "bins(8)", "i = 80") -- here
    end)

    it("in an array that the C declares", function()
      found(4, { x = zeros(4) }, { "f64 t[3] = {0}; t[i] = 1; x(i) = t[0];" }, "index 3", "[3]'", "i = 3") -- here
      found(4, { x = zeros(4) }, { "f32 t[2][3] = {0}; x(i) = t[1][(int)-i];" }, "index -1") -- here
    end)

    it("in a bound, an atomic and a pointer", function()
      local args = { ptr = kp.view("i64", 3) }
      found(team(3), args, { kp.team_thread_range("k", "ptr(league_rank + 1)") ";" }, "ptr(3)") -- here
      found(4, args, "atomic_add(&ptr(i), 1);", "ptr(3)") -- here
      found(1, args, { [[
        i64 *p = &ptr(1);
        p[1] = 0;
        p[2] = 0; // here
      ]] }, "pointer is out of bounds", "offset 24 of 'ptr'")
      found(kp.team { 1, team_size = 2, scratch = { [0] = { thread = 16 } } }, {}, {
        kp.per_thread "((f64 *)thread_scratch(0))[2] = 0;", -- here
      }, "offset 16 of thread_scratch(0), which has 16 bytes")
    end)

    it("and a division by zero", function()
      found(3, { y = zeros(3) }, "y(i) = 6 / (2 - i);", "division by zero", "i = 2") -- here
    end)
  end)

  describe("finds a race", function()
    it("between neighbours, and names both", function()
      found(kp.range { 1, 1000 }, { u = zeros(1000) }, "u(i) = u(i - 1) + 1;", -- here
        "race on u(1)", "iteration i = 1 writes u(1)", "iteration i = 2 reads u(1)")
    end)

    it("between one pair of distant iterations", function()
      found(kp.mdrange { 300, 300 }, { a = kp.view("i8", { 300, 300 }, { layout = "left" }) },
        "if (i == 290 && j == 7) a(3, 200) = 0; else a(i, j) = 1;", -- here
        "a(3, 200)", "i = 3, j = 200 writes", "i = 290, j = 7 writes")
    end)

    it("with a read that the writer's own read follows", function()
      found(5, { x = zeros(1) }, "if (x(0) == 0 && i == 4) x(0) = 1;", "i = 0 reads", "i = 4 writes") -- here
    end)

    it("through overlapping views", function()
      local v = zeros(9)
      found(8, { to = v:sub { 0, 8 }, from = v:sub { 1, 9 } }, "to(i) = from(i);", -- here
        "i = 0 reads from(0)", "i = 1 writes to(1)")
    end)

    it("between an atomic and a plain access", function()
      local args = { n = kp.view("i64", 1), y = zeros(4) }
      found(4, args, "y(i) = n(0); atomic_add(&n(0), 1);", "i = 0 atomically updates", "i = 1 reads") -- here
      found(4, args, "if (i == 0) n(0) = 0; atomic_add(&n(0), 1);", "i = 0 writes", "i = 1 atomically") -- here
    end)

    it("across teams, threads and lanes", function()
      found(team(3), { y = zeros(40) }, {
        kp.team_thread_range("i", 11) "y(10 * league_rank + i) = 1;", -- here
      }, "y(10)", "league_rank = 0 writes", "league_rank = 1, i = 0 writes")
      found(team(1, 4), {}, { kp.scratch("s", "f64", 4), kp.team_thread_range("i", 4) "s(i) = 0;",
        kp.team_thread_range("i", 8) "s(i % 4) += 1;", -- here
      }, "s(0)", "i = 0 writes", "i = 4 reads")
      found(team(1, 2), {}, { kp.scratch("own", "f64", 2, { per = "thread" }),
        kp.team_thread_range("i", 6) { kp.thread_vector_range("j", 3) "own(j / 2) = i;" }, -- here
      }, "own(0)", "i = 0, j = 0", "i = 0, j = 1")
    end)

    it("in a loop that names team_rank, at an automatic team size", function()
      found(team(1), { y = zeros(4) }, { kp.team_thread_range("i", 8) "y(i / 2) = team_rank;" }, "y(0)") -- here
    end)

    it("after nowait", function()
      found(team(1), { y = zeros(8) }, { kp.scratch("s", "f64", 8),
        kp.team_thread_range("i", 8) { nowait = true, "s(i) = i;" },
        kp.team_thread_range("i", 8) "y(i) = s(7 - i);", -- here
      }, "s(7)", "nowait", "i = 7 writes", "i = 0 reads")
      found(kp.grid {}, { y = zeros(8) }, {
        kp.loop("i", 8) { map = "global.x", nowait = true, "y(i) = 1;" },
        kp.loop("j", 8) { map = "global.x", nowait = true, "y(7 - j) += 1;" }, -- here
      }, "y(7)", "i = 7 writes", "j = 0 reads")
    end)

    it("among a group's work items", function()
      found(kp.grid {}, { a = zeros { 4, 4 } }, { kp.loop("g", 1) { map = "group.x",
        kp.loop("r", 4) { map = "local.y", kp.loop("c", 4) { map = "local.x", "a(r, c) = a(c, r);" } }, -- here
      } }, "g = 0, r = 0", "g = 0, r = 1, c = 0")
    end)

    it("through pointers, memset and raw scratch", function()
      found(2, { a = zeros { 2, 3 } }, { [[
        f64 *row = &a(i, 0);
        for (int c = 0; c < 4 - i; c++) {
          row[c] = c; // here
        }
      ]] }, "race on a(1, 0)")
      found(2, { a = zeros(5) }, "memset(&a(2 * i), 0, 24);", "race on a(2)") -- here
      found(kp.team { 1, team_size = 3, scratch = { [1] = { team = 64 } } }, {}, {
        kp.per_thread "((i32 *)team_scratch(1))[1 + team_rank / 2] = 0;", -- here
      }, "byte 4 of team_scratch(1)", "team_rank = 0", "team_rank = 1")
    end)
  end)

  describe("finds a read of uninitialised", function()
    it("scratch, though another team has set it", function()
      found(team(2), { y = zeros(2) }, { kp.scratch("s", "f64", { 2, 2 }),
        "s(0, league_rank) = 1;",
        "y(league_rank) = s(0, 0);", -- here
      }, "s(0, 0)", "uninitialised", "league_rank = 1")
      found(team(1), {}, { kp.scratch("n", "i32", 1), "atomic_add(&n(0), 1);" }, "n(0)", "uninitialised") -- here
      found(kp.team { 1, scratch = { [0] = { team = 16 } } }, { y = zeros(1) }, {
        "y(0) = ((f64 *)team_scratch(0))[1];", -- here
      }, "byte 8 of team_scratch(0)", "uninitialised")
    end)

    it("privates", function()
      found(team(1, 4), { y = zeros(4) }, { kp.private("p", "f64"), kp.team_thread_range("i", 3) "p = i;",
        kp.per_thread "y(team_rank) = p;", -- here
      }, "reads p,", "uninitialised", "team_rank = 3")
      found(team(1, 2), {}, { kp.private("v", "f64", 2), kp.per_thread "v[0] = 0; v[1] += 1;" }, "v(1)") -- here
    end)
  end)

  describe("finds an asynchronous copy touched before its wait:", function()
    it("its destination", function()
      found(team(1), { x = ramp(8), y = zeros(1) }, { kp.scratch("s", "f64", 8),
        kp.copy_async("s", "x", { count = 4 }), kp.commit(),
        kp.copy_async("s", "x", { count = 4, at = 4 }), kp.commit(),
        kp.wait(0),
        "y(0) = s(3) + s(4);", -- here
      }, "reads s(4) before the kp.wait")
    end)

    it("its source", function()
      found(team(1), { x = ramp(8) }, { kp.scratch("s", "f64", 8), kp.copy_async("s", "x", {}), kp.commit(),
        "x(5) = x(6);", -- here
        kp.wait(0),
      }, "writes x(5) before the kp.wait")
    end)
  end)

  describe("finds a body that disagrees with its join:", function()
    local args = { x = ramp(10) }

    it("max, a product or an assignment under a sum", function()
      found(10, args, { reduce = kp.sum "top", "top = max(top, x(i));" }, "reducer 'top'", "kp.sum") -- here
      found(10, args, { reduce = kp.sum "p", "p *= 1 + x(i);" }, "reducer 'p'") -- here
      found(team(2), args, { kp.team_thread_range("i", 10) { reduce = kp.sum "s", "s = x(i);" } }, "'s'") -- here
    end)

    it("a sum under max, and the wrong comparison under minloc", function()
      found(10, args, { reduce = kp.max "m", "m += x(i);" }, "reducer 'm'", "kp.max") -- here
      found(10, args, { reduce = kp.minloc("lo", "at"), "if (x(i) > lo) lo = x(i), at = i;" }, "'lo'") -- here
    end)

    it("through a temporary, which hides it from the planner", function()
      found(10, args, { reduce = kp.sum "s", "f64 t = s; s = max(t, x(i));" }, "disagrees", "kp.sum") -- here
      found(10, args, { reduce = kp.max "s", "f64 t = s; s = max(t, 0) + x(i);" }, "disagrees", "kp.max") -- here
      nests.fails_here(function() kp.parallel_scan(10, args, "f64 t = acc; acc = max(t, i);") end, "disagrees") -- here
    end)

    it("in an array, a custom reducer and a scan", function()
      found(10, args, { reduce = kp.sum("h", "i64", 3), "h[i % 3] = 1;" }, "reducer 'h'") -- here
      local moments = kp.reducer { { "n", "i64", "0" }, { "sum", "f64", "0" }, join = "n += other.n; sum = other.sum;" }
      found(10, args, { reduce = moments, "n++; sum += x(i);" }, "reducer 'n'", "'join'") -- here
      nests.fails_here(function() kp.parallel_scan(10, args, "acc = max(acc, x(i));") end, "reducer 'acc'") -- here
    end)
  end)

  it("finds a scan's unguarded store, and its guarded update", function()
    local args = { y = zeros(6) }
    nests.fails_here(function() kp.parallel_scan(6, args, "y(i) = acc; acc += i;") end, "store to y(0)") -- here
    nests.fails_here(function() kp.parallel_scan(6, args, "if (final) acc += i;") end, "'acc'", "final") -- here
    found(team(1), args, {
      kp.team_thread_range("i", 6) { scan = kp.sum "s", "s += 1; atomic_add(&y(2), s);" }, -- here
    }, "unguarded store to y(2)", "if (final)")
  end)

  describe("accepts", function()
    it("the address past a row's end, and bytes of one element in different iterations", function()
      local y = kp.view("u64", 1)
      kp.parallel_for(8, { y = y, x = ramp(7) }, "const f64 *end = &x(7); ((u8 *)&y(0))[i] = end - &x(i);")
      assert.are.equal(0x0001020304050607, y[0])
    end)

    it("what is each thread's own, and what a barrier or the same thread orders", function()
      assert.are.equal(2 * 4950 + 3 * 28, kp.parallel_reduce(team(1, 4), {}, {
        kp.scratch("mine", "i64", "team_size"), kp.scratch("s", "i64", 8),
        kp.per_thread "mine(team_rank) = 0;",
        kp.team_thread_range("i", 100) { nowait = true, "mine(team_rank) += 2 * i;" },
        kp.per_thread "acc += mine(team_rank);",
        kp.team_thread_range("i", 8) { nowait = true, "s(i) = i;" },
        kp.team_thread_range("i", 8) { nowait = true, "s(i) *= 3;" },
        kp.barrier(),
        kp.team_thread_range("i", 8) "acc += s(7 - i);",
      }))
    end)

    it("a reduction with side effects, which happen once", function()
      local x, count = ramp(2000), kp.view("i64", 1)
      assert.are.same({ 2000, 0, 0 }, { kp.parallel_reduce(2000, { x = x, count = count }, {
        reduce = { kp.max "hi", kp.minloc("lo", "at") },
        "x(i) += 1; hi = max(hi, x(i)); if (x(i) - 1 < lo) lo = x(i) - 1, at = i; atomic_add(&count(0), 1);",
      }) })
      assert.are.same({ 2000, 2000 }, { x[1999], count[0] })
    end)

    it("a compensated sum, and a long one in single precision", function()
      local kahan = kp.reducer { { "sum", "f64", "0" }, { "lost", "f64", "0" },
        join = "sum += other.sum; lost += other.lost;" }
      assert.is_near(100, kp.parallel_reduce(1000, {}, { reduce = kahan,
        "f64 y = 0.1 - lost, t = sum + y; lost = (t - sum) - y; sum = t;" }), 1e-10)
      assert.is_near(1e5, kp.parallel_reduce(1000000, {}, { reduce = kp.sum("s", "f32"), "s += 0.1f;" }), 10)
    end)

    it("a scan that indexes by its count, or asserts on it", function()
      local args = { x = ramp(5), y = zeros(4) }
      assert.are.equal(4, kp.parallel_scan(4, args, { scan = kp.sum("n", "i64"),
        "f64 v = x(n); if (final) y(i) = v; n = 1 + n;" }))
      assert.are.equal(6, kp.parallel_scan(4, args, "assert(acc >= 0); acc += x(i);"))
    end)

    it("statements of any layout, among which it marks lines", function()
      assert.are.equal(14, kp.parallel_reduce(1, { x = ramp(4) }, [[
        const f64 *p = &x(1), table[2][1] = { {
          1 }, {
          2 } };
        struct {
          int a;
          int b;
        }
        pair = { 3, 4 };
        int k = 0;
        do k++;
        while (k < 2);
        if (k == 0) acc -= 99;
        else {
          switch (k) {
          case 2: acc += pair.a;
          default: acc += pair.b;
          }
        }
        #pragma GCC unroll 2
        for (int j = 0;
             j < 2; j++)
          acc += table[j][0] + p[j] + 0.5;
      ]]))
    end)

    it("random nests", function()
      for seed = 1001, 1012 do require "spec.support.random_nest".check(seed, kp.space()) end
    end)
  end)

  it("takes the shape of team that a GPU space would", function()
    local policy = kp.team { 1, space = "cudasim" }
    local body = kp.kernel { kp.per_thread "acc += 1;", reduce = kp.sum "acc" }
    assert.are.equal(kp.team_size_recommended(policy, {}, body), kp.parallel_reduce(policy, {}, body))
    found(policy, { y = zeros(1) }, { kp.per_thread "y(0) = 1;" }, "team_rank = 1 writes") -- here
  end)

  it("is turned on by a boolean alone", function()
    support.refused(function() kp.set_check "yes" end, "true or false")
  end)
end)

describe("the runner", function()
  local script = support.temp_file("wild.lua", [[
    local kp = require "kpar"
    print "before"
    kp.parallel_for(100000, { x = kp.view("f64", 8) }, { name = "wild", "x(i << 40) = 1;" })
  ]])

  it("names a kernel that crashes, and with --check finds why", function()
    local output, status = support.kparlua({ "--space", "openmp", script }, { cwd = support.temp_dir() })
    assert.are_not.equal(0, status)
    support.contains(output, "before\nkparlua: " .. script .. ":3: the kernel 'wild' crashed", "--check")
    output, status = support.kparlua { "--check", script }
    assert.are.equal(1, status)
    support.contains(output, "wild.lua:3: in kernel 'wild': x(1099511627776) is out of bounds")
  end)

  it("checks bounds alone in the REPL, on every thread, and goes on", function()
    local output = support.kparlua({ "--threads", 3, "-i" }, { stdin = [[
      x = kp.view("f64", 99999)
      kp.parallel_for(100000, { x = x }, "x(i) = 1;")
      kp.parallel_scan(100000, { x = x }, "acc += x(i);")
      kp.parallel_for(1 << 23, { x = kp.view("f64", (1 << 23) - 1) }, "x(i) = 1;")
      small = kp.reducer { { "n", "i64", "0" }, join = "assert(other.n < 5); n += other.n;" }
      kp.parallel_reduce(100000, {}, { reduce = small, kp.seq("k", 1) "n++;" })
      kp.parallel_reduce(9, { x = x }, "x(0) = 1; acc += 2;")
    ]] })
    assert.are.equal(2, select(2, output:gsub("x%(99999%) is out of bounds: 'x' has the extent 99999", "")))
    support.contains(output, "x(8388607) is out of bounds", "assertion failed: other.n < 5", "18.0")
  end)
end)
