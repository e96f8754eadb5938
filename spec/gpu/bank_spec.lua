-- What the generator makes of team scratch, by cudasim's counters. KPAR_TEST_COUNTERS=all tries more shapes.
local gpu = require "spec.support.gpu"
local support = require "spec.support"
local kp = require "kpar"

local launches, is_thorough = 0, os.getenv "KPAR_TEST_COUNTERS" == "all"

local function row_of(policy, args, body)
  launches = launches + 1
  body.name = "launch " .. launches
  kp.parallel_for(policy, args, body)
  for _, row in ipairs(kp.profile()) do
    if row.name == body.name and row.barriers then return row end
  end
end

local function matrix(type, rows, columns)
  local view = kp.view(type, { rows, columns })
  for i = 0, rows - 1 do
    for j = 0, columns - 1 do view:set(i, j, (7 * i + 3 * j + i * j // 5) % 127) end
  end
  return view
end

-- Runs the body on cudasim and as its sequential reading, which must leave the same in `out`.
local function count(policy, args, body)
  kp.parallel_for(policy:with { space = "serial" }, args, body)
  local want = args.out:totable()
  args.out:fill(0)
  local row = row_of(policy, args, body)
  assert.same(want, args.out:totable())
  return row
end

local function teams(league, size) return kp.team { league, team_size = size, vector_length = 1 } end

describe("on a GPU", function()
  local space = kp.space()
  setup(function()
    kp.set_space "cudasim"
    kp.profile()
  end)
  teardown(function() kp.set_space(space) end)

  it("the transpose and the GEMM of scripts/ meet their targets", function()
    -- Only the kernel that has scratch is run, once.
    local function counted(script, options)
      local output = support.kparlua({ "-e", ([[
        arg = { [0] = %q, %s }
        local launch = kp.parallel_for
        function kp.parallel_for(policy, args, body)
          if not kp.source(policy, args, body):find "kp_scratch0 %%+" then return end
          kp.profile()
          launch(policy, args, body)
          local r = kp.profile()[1]
          print(r.name, r.bank_conflicts, r.spilled_bytes or 0, r.barriers, r.bytes_used, r.bytes_fetched)
          os.exit(true, true)
        end
        dofile(arg[0])]]):format(support.root .. "/scripts/" .. script .. ".lua", options) },
        { env = { KPAR_SPACE = "cudasim" } })
      local barriers, used, fetched = output:match("^" .. script .. "\t0\t0" .. ("\t(%d+)"):rep(3))
      assert(barriers, output)
      return tonumber(barriers), used / fetched
    end
    local barriers, share = counted("transpose", '"--rows", "128", "--columns", "100"')
    assert.equal(2 * 16, barriers)
    assert.is_true(share >= 0.9)
    assert.equal(2 * 3, (counted("gemm", '"--size", "48"')))
  end)

  describe("a transpose through an unpadded tile has no bank conflicts and two barriers", function()
    local function transpose(type, size, body)
      local args = { a = matrix(type, 2 * size, size), out = kp.view(type, { size, 2 * size }),
        T = kp.const(size), n = size }
      local row = count(body.policy or teams(2, 128), args, { table.unpack(body) })
      assert.same({ 0, 4 }, { row.bank_conflicts, row.barriers })
    end
    local function each_cell(code) return kp.team_vector_mdrange({ "y", "x" }, { "n", "n" })(code) end
    local LOAD, STORE = "tile(y, x) = a(league_rank * T + y, x);", "out(y, league_rank * T + x) = tile(x, y);"

    local shapes = { { "f32", 16 }, { "u8", 32 }, { "c128", 24 }, { "f32", 8 }, { "f32", 64 }, { "f64", 16 },
      { "f64", 64 }, { "i16", 32 }, { "c64", 32 } }
    for s = 1, is_thorough and #shapes or 1 do
      local type, size = table.unpack(shapes[s])
      it(("of %d x %d %s, filled by kp.scratch_load"):format(size, size, type), function()
        transpose(type, size, { kp.scratch("tile", type, { "T", "T" }),
          kp.scratch_load("tile", "a", { offset = "league_rank * T * T" }),
          kp.team_vector_mdrange({ "y", "x" }, { "T", "T" })(STORE) })
      end)
    end

    it("whose size is known only at launch", function()
      for _, size in ipairs { 16, 32, 64 } do
        local load, store = LOAD:gsub("T", "n"), STORE:gsub("T", "n")
        local args = { a = matrix("f32", 2 * size, size), n = size,
          out = kp.view("f32", { size, 2 * size }) }
        local row = count(teams(2, 128), args,
          { kp.scratch("tile", "f32", { "n", "n" }), each_cell(load), each_cell(store) })
        assert.same({ 0, 4 }, { row.bank_conflicts, row.barriers })
      end
    end)

    it("in mapped loops with barriers of their own, indexed by hand", function()
      local function over_tile(code)
        return kp.loop("y", "T") { map = "local.y", size = 4,
          kp.loop("x", "T") { map = "local.x", direct = true, code } }
      end
      transpose("f64", 32, { policy = kp.grid {}, kp.loop("g", 2) { map = "group.x",
        kp.scratch("tile", "f64", "T * T"),
        over_tile "int at = y * T + x; tile[at] = a(g * T + y, x);", kp.barrier(),
        over_tile "out(y, g * T + x) = tile[x * T + y];", kp.barrier(),
      } })
    end)
  end)

  describe("a GEMM has no bank conflicts, two barriers a tile, and the wide loads that were counted", function()
    local function gemm(type, side, depth, threads, body)
      local args = { A = matrix(type, side, 3 * depth), B = matrix(type, 3 * depth, side), S = kp.const(side),
        D = kp.const(depth), out = kp.view(type, { side, side }) }
      local row = count(teams(1, threads), args, body)
      assert.same({ 0, 2 * 3, 0 }, { row.bank_conflicts, row.barriers, row.spilled_bytes or 0 })
      local source = kp.source(teams(1, threads), args, body)
      local ptx = select(2, source:gsub("kp_read_wide%([ab]%(", "")) > 0 and gpu.ptx(source, "sm_90")
      if ptx then assert.is_nil(ptx:find "ld%.shared%.%a%d%d") end
    end

    local shapes = { { "f32", 64, 16, 4 }, { "f64", 64, 16, 4 }, { "f32", 128, 8, 8 }, { "f64", 32, 8, 2 } }
    for s = 1, is_thorough and #shapes or 1 do
      local type, side, depth, own = table.unpack(shapes[s])
      local function with_own(code) return (code:gsub("R", own)) end
      it(("with %d x %d sums of %s for each thread"):format(own, own, type), function()
        gemm(type, side, depth, (side // own) ^ 2, {
          kp.scratch("a", type, { "S", "D" }), kp.scratch("b", type, { "D", "S" }), kp.private("sum", type, own * own),
          kp.per_thread(with_own "for (int e = 0; e < R * R; e++) sum[e] = 0;"),
          kp.seq("from", 0, "3 * D") { step = "D",
            kp.team_thread_range("e", "S * D")
              "a(e / D, e % D) = A(e / D, from + e % D); b(e / S, e % S) = B(from + e / S, e % S);",
            kp.per_thread(with_own [[
              i64 down = team_rank / (S / R) * R, across = team_rank % (S / R) * R;
              for (int k = 0; k < D; k++)
                for (int e = 0; e < R * R; e++) sum[e] += a(down + e / R, k) * b(k, across + e % R);
            ]]),
          },
          kp.per_thread(with_own [[
            for (int e = 0; e < R * R; e++)
              out(team_rank / (S / R) * R + e / R, team_rank % (S / R) * R + e % R) = sum[e];
          ]]),
        })
      end)
    end

    shapes = { { "f32", 16 }, { "f32", 32 }, { "f64", 8 }, { "f64", 16 }, { "f64", 32 } }
    for s = 1, is_thorough and #shapes or 0 do
      local type, side = table.unpack(shapes[s])
      local each_cell = kp.team_vector_mdrange({ "i", "j" }, { "S", "S" })
      it(("with a transposed tile of %d x %d %s"):format(side, side, type), function()
        gemm(type, side, side, 256, { kp.scratch("a", type, { "S", "S" }), kp.scratch("b", type, { "S", "S" }),
          kp.seq("from", 0, "3 * S") { step = "S",
            each_cell "a(i, j) = A(i, from + j); b(j, i) = B(from + i, j);",
            each_cell "for (int k = 0; k < S; k++) out(i, j) += a(i, k) * b(j, k);",
          } })
      end)
    end
  end)

  it("the rounds of a loop whose body begins with a barrier have none between them", function()
    local each = kp.team_vector_range("i", 64)
    local row = count(teams(1, 64), { out = kp.view("i32", 64) }, { kp.scratch("two", "i32", { 2, 64 }),
      each "two(0, i) = i;",
      kp.seq("k", 5) { each "out(i) += two(k % 2, 63 - i);", each "two(1 - k % 2, i) = i * k;" },
      each "out(i) += two(1, 63 - i);" })
    assert.equal(2 * 5 + 2, row.barriers)
  end)

  it("a thread's reads of neighbours count as one load only if they are sure to be aligned", function()
    local function is_wide(use)
      local body = { kp.scratch("s", "f32", 512), kp.per_thread("i64 t = 4 * team_rank; " .. use) }
      return kp.source(teams(1, 32), { out = kp.view("f32", 32), n = 1 }, body):find "kp_read_wide%(s%(" ~= nil
    end
    for _, use in ipairs { "for (int k = 0; k < 4; k++) out(team_rank) += s(AT + k);",
      "out(team_rank) = s(AT) + s(AT + 3) + s(AT + 1) + s(AT + 2);" } do
      for at, wanted in pairs { t = true, ["t + 8 * n"] = true, ["t + n"] = false, ["t + league_rank"] = false } do
        assert.equal(wanted, is_wide((use:gsub("AT", at))), at .. " in " .. use)
      end
    end
  end)

  -- Lanes that walk down a column force a skew. Every way to reach an element must agree on where it lies.
  it("random skewed arrays hold what a CPU's do", function()
    local seeds, skewed = is_thorough and 150 or 1, 0
    for seed = 1, seeds do
      math.randomseed(seed)
      local function pick(...) return (select(math.random(select("#", ...)), ...)) end
      local type = pick("i32", "f64", "u8", "i16", "i64")
      local rows, columns = math.random(9, 70), pick(8, 12, 16, 24, 32, 64)
      local args = { x = matrix(type, rows + 1, columns), out = kp.view(type, { 4, rows * columns }),
        R = pick(rows, kp.const(rows)), C = pick(columns, kp.const(columns), kp.const(columns)),
        at = pick(0, 16, math.random(20)), from = pick(0, math.random(7)) }
      local body = {
        kp.scratch("s", type, { "R", "C" }), kp.scratch("own", type, "C", { per = "thread" }), kp.private("v", type, 4),
        kp.scratch_load("s", "x"),
        kp.copy_async("s", "x", { offset = "from", at = "at", count = "R * C - at - 3" }), kp.commit(), kp.wait(0),
        kp.team_thread_range("r", "R") "for (int c = 0; c < C; c++) out(0, c * R + r) = s(r, c);",
        kp.team_thread_range("r", "R") [[
          for (int c = 0; c < C; c++) own(c) = s(r, c);
          for (int c = 0; c < C; c++) out(1, r * C + c) = s(r, c) = own(C - 1 - c);
        ]],
        type:find "[36]%d" and kp.team_thread_range("r", "R") "atomic_add(&s(r, 1), 1);" or false,
        kp.tile_load("v", "s", { offset = "from", valid = "R * C - from" }),
        kp.tile_store("out", "v", { offset = "2 * R * C", valid = "R * C - from" }),
        kp.team_thread_range("e", "R * C") "out(3, e) = s(e / C, e % C);",
      }
      local policy = teams(1, pick(32, 61, 128))
      local agrees, why = pcall(count, policy, args, body)
      assert(agrees, ("seed %d: %s"):format(seed, why))
      if kp.source(policy, args, body):find "_s = kp_skew<" then skewed = skewed + 1 end
    end
    assert.is_true(skewed >= seeds / 2, skewed .. " were skewed")
  end)

  it("scratch stays in order wherever C can tell", function()
    local args = { out = kp.view("i64", 32) }
    local function source(use, header)
      return kp.source(teams(1, 32), args, {
        header = header or "static i64 at(view2_i64 v) { return element(v, 1, 1); }",
        kp.scratch("s", "i64", { 32, 16 }), kp.per_thread "s(team_rank, 1) = team_rank;",
        kp.per_thread("out(team_rank) = " .. use .. ";") })
    end
    for _, use in ipairs { "(&s(0, 1))[16]", "&s(1, 0) - &s(0, 1)", "&(s(1, 0)) < &s(1, 1)", "at(s)",
      "atomic_load(&s(0, 1) + 16)", "(size_t)&s(1, 0) % 16", "(&_Generic(0, int: s(0, 1)))[16]",
      "({ i64 *p = &s(0, 1); p[16]; })", "((i64 *[]){ &s(0, 1) })[0][16]",
      "({ i64 v[2]; memcpy(v, &s(0, 1), 16); v[1]; })",
      "({ struct { i64 *p; } h = { .p = &s(0, 1) }; h.p[16]; })", "atomic_load(&(&s(0, 1))[16])" } do
      assert.is_nil(source(use):find "= kp_skew<", use)
    end
    assert.is_nil(source("P(s(0, 1))[16]", "#if !__has_builtin(x)\n#define P(x) (&x)\n#endif"):find "= kp_skew<")
    assert.matches("= kp_skew<", source "s(1, 1) + extent(s, 0)")
  end)

  it("skewed scratch may fill the shared memory", function()
    local rows = 225 * 1024 // 128
    local row = count(teams(1, 32), { out = kp.view("f32", 32), R = kp.const(rows) }, {
      kp.scratch("s", "f32", { "R", 32 }),
      kp.per_thread "s(R - 1 - team_rank, 31) = team_rank;",
      kp.per_thread "out(team_rank) = s(R - 32 + team_rank, 31);" })
    assert.equal(0, row.bank_conflicts)
  end)
end)
