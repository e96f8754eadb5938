-- The GPU's kernels for ranges, scans, boxes and histograms, at the sizes and alignments where their paths part. Each
-- is compared with `serial`. These run on cudasim unless KPAR_SPACE names a real GPU.
local kp = require "kpar"
local support = require "spec.support"

local device = (os.getenv "KPAR_SPACE" or ""):match "^cuda.*" or "cudasim"

local function numbers(type, count, modulus)
  local items = {}
  for i = 1, count do items[i] = i * i // 7 % (modulus or 23) end
  return kp.from(type, items)
end

-- `make` gives a launch's arguments, and then the views that they are cut from, if they are.
local function agree(launch, policy, make, body)
  local function run(space)
    local args, wholes = make()
    local found = { launch(policy:with { space = space }, args, body) }
    for name, view in pairs(wholes or args) do found[name] = view end
    for key, value in pairs(found) do found[key] = type(value) == "userdata" and value:totable() or value end
    return found
  end
  assert.same(run "serial", run(device))
end

-- Views x and y that start `dx` and `dy` elements into their memory, and end where the range does.
local function shifted(type, other, hi, dx, dy)
  return function()
    local x, y = numbers(type, hi + dx), numbers(other, hi + dy + 3, 5)
    return { x = x:sub { dx, dx + hi }, y = y:sub { dy, dy + hi } }, { x = x, y = y }
  end
end

-- lo, hi, and the shifts of x and y
local cuts = { { 0, 8192, 0, 0 }, { 3, 8500, 0, 0 }, { 0, 8200, 1, 0 }, { 1, 8300, 3, 3 }, { 1, 3, 0, 2 },
  { 2, 2, 0, 0 } }

local function each_cut(launch, type, other, body)
  for _, cut in ipairs(cuts) do
    agree(launch, kp.range { cut[1], cut[2] }, shifted(type, other, table.unpack(cut, 2)), body)
  end
end

describe("on a GPU", function()
  if not pcall(kp.set_space, device) then return pending("needs the space " .. device, function() end) end

  it("a flat loop takes any alignment and tail", function()
    each_cut(kp.parallel_for, "f32", "f32", "y(i) += 2 * x(i);")
    each_cut(kp.parallel_for, "u8", "f16", "y(i) = x(i) + i % 3;")
    agree(kp.parallel_for, kp.range { -2, 8300 }, shifted("i32", "i32", 8305, 1, 0),
      "y(i + 2) += x(i + 5) * x(5 + i) + i;")
    each_cut(kp.parallel_reduce, "i16", "f64", "y(i) = x(i); acc += y(i) * i;")
  end)

  it("a flat loop leaves alone what its iterations skip", function()
    local function make() return { x = numbers("i32", 9000), y = numbers("i32", 9000, 5), z = numbers("i32", 10) } end
    agree(kp.parallel_for, kp.range { 9000 }, make, "if (x(i) > 9) y(i) = i < 10 ? z(i) : -1;")
    agree(kp.parallel_for, kp.range { 9000 }, make, { kp.let("v", "x(i)"), "if (v > 9) return; y(i) = -1;" })
  end)

  it("a flat loop sees its own stores through an alias or a stride", function()
    agree(kp.parallel_for, kp.range { 9000 }, function()
      local x, grid = numbers("f32", 9000), kp.view("f32", { 9000, 2 })
      return { x = x, y = x, z = grid:sub(kp.all, 1) }, { x = x, grid = grid }
    end, "x(i) += 1; z(i) = y(i);")
  end)

  it("a scan takes any alignment and tail, and may work in place", function()
    each_cut(kp.parallel_scan, "u8", "i32", { scan = kp.sum("s", "i32"), "s += x(i); if (final) y(i) = s;" })
    each_cut(kp.parallel_scan, "f32", "f64", { scan = { kp.sum("s", "f32"), kp.max("m", "i64") },
      "const f32 v = x(i); if (final) x(i) = s, y(i) = max(m, 0); s += v; m = max(m, (i64)v * i);" })
  end)

  it("a sum's bits do not depend on where its views start", function()
    local n, sum = 9000, kp.kernel { "acc += x(i) / 3.0; if (final) y(i) = acc;" }
    local function results(shift)
      local args = shifted("u8", "f32", n, shift, shift)()
      args.x:assign(numbers("u8", n, 251))
      return { kp.parallel_scan(n, args, sum), args.y:totable(),
        kp.parallel_reduce(n, args, "acc += y(i) / (x(i) + 3);") }
    end
    local aligned = results(0)
    for _, shift in ipairs { 1, 2, 3, 7 } do assert.same(aligned, results(shift)) end
  end)

  it("a scan keeps its order through three levels of its tree, and three laps", function()
    local n = 256 * 2130 -- a body with a loop has tiles of 256, and cudasim's trees have 1060 leaves
    local before = kp.view("i32", n)
    local last = kp.reducer { { "seen", "i32", "-1" }, join = "if (other.seen >= 0) seen = other.seen;" }
    assert.equal(n - 1, kp.parallel_scan(n, { before = before },
      { scan = last, "if (final) before(i) = seen; while (seen != i) seen = i;" }))
    assert.equal(n, kp.parallel_reduce(n, { before = before }, "acc += before(i) == i - 1;"))
  end)

  it("a box visits each cell once, whatever its tiles", function()
    local body = kp.kernel { "x(i, j, k) += 1 + i + 3 * j + 7 * k;" }
    for _, case in ipairs { { 5, 70, 130 }, { 4700, 3, 3 }, { 1, 2, 21000 }, { 2, 9, 62 },
      { 9, 20, 70, tile = { 4, 16, 64 } }, { 20, 20, 20, tile = { 16, 16, 16 } },
      { 3, 3, 2000, tile = { 1, 1, 1024 } }, { 2, 1, 3 } } do
      agree(kp.parallel_for, kp.mdrange { case[1], case[2], { 1, case[3] + 1 }, tile = case.tile },
        function() return { x = kp.view("i32", { case[1], case[2], case[3] + 2 }) } end, body)
    end
  end)

  it("a box that transposes does too", function()
    local body = kp.kernel { "y(i, j, k) += x(k, j, i) + 1;" }
    for _, box in ipairs { { 70, 3, 45 }, { 3, 2, 500 }, { 600, 2, 3 }, { 1, 9, 40 }, { 150, 1, 150 } } do
      agree(kp.parallel_for, kp.mdrange { box[1], box[2], { 1, box[3] } }, function()
        local x = numbers("i32", box[1] * box[2] * box[3], 1009):reshape { box[3], box[2], box[1] }
        return { x = x, y = kp.view("i32", box) }
      end, body)
    end
  end)

  it("a histogram of integers carries, wraps and subtracts", function()
    agree(kp.parallel_reduce, kp.range { 9001 }, function() return { x = numbers("i32", 9001, 97) } end,
      { reduce = { kp.sum("h", "i64", 97), kp.sum("g", "u8", 600), kp.sum "n" },
        "h[x(i)] += 3000000000 - 700000 * i; if (i % 3) g[x(i)]--; else g(599) -= -2; n += 1;" })
  end)

  it("a histogram of reals takes terms from some iterations, in a range or a box, of any length", function()
    agree(kp.parallel_reduce, kp.range { 2100 }, function() return { x = numbers("i32", 2100, 97) } end,
      { reduce = kp.sum("h", "f32", 98), "if (i % 5 == 0) return; h[x(i)] += 0.5; if (i % 2) h[97] -= x(i);" })
    agree(kp.parallel_reduce, kp.mdrange { 40, 300, tile = { 2, 256 } }, function() return {} end,
      { reduce = kp.sum("h", "f64", 2000), "h[i * j % 2000] += j;" })
  end)

  it("a histogram of integers takes terms from every level of a team", function()
    agree(kp.parallel_reduce, kp.team { 70, team_size = 3, vector_length = 4 }, function() return {} end,
      { reduce = { kp.sum("h", "i64", 200), kp.sum("w", "f64", 70) }, "h[league_rank] -= 5; w[league_rank] += 0.5;",
        kp.team_thread_range("r", 5) { "h[199]++;",
          kp.thread_vector_range("c", 9) { reduce = kp.sum("s", "i32"),
            "h[league_rank + r * c] += 3000000000; s += c;" },
          "h[s] += r;" } })
  end)

  it("an array that is used in another way has no bins", function()
    agree(kp.parallel_reduce, kp.range { 300 }, function() return {} end,
      { reduce = kp.sum("h", "i32", 200), "h[i % 100]++; i32 *p = &h[i % 7]; p[100] += 2;" })
  end)

  it("atomic additions reach a view of any size, beside what it held", function()
    local body = kp.kernel { "atomic_add(&h(i * i % extent(h, 0)), i - 50); atomic_add(&g(i % 3), 1);" }
    for _, size in ipairs { 1, 2048, 2049 } do
      agree(kp.parallel_for, kp.range { 5000 },
        function() return { h = numbers("i64", size), g = numbers("u32", 3) } end, body)
    end
  end)
end)

describe("on cudasim", function()
  it("reductions, scans and histograms give the same bits under every seed", function()
    local script = [[
      local n = 40000
      local args = { x = kp.view("f32", n), y = kp.view("f32", n) }
      local policy, rounded = kp.range { n }, { "x(i) = random_uniform(1, i) * (1 + i % 1000);" }
      kp.parallel_for(policy, args, rounded)
      local sum, bins = kp.parallel_reduce(policy, args, { reduce = { kp.sum "s", kp.sum("h", "f64", 20) },
        "s += x(i) / 3.0; h[(int)x(i) % 20] += x(i) / 3.0;" })
      local total = kp.parallel_scan(policy, args, { scan = kp.sum("s", "f32"), "if (final) y(i) = s; s += x(i);" })
      for _, list in ipairs { { sum, total }, bins:totable(), args.y:totable() } do
        for k = 1, #list, #list // 100 + 1 do print(("%a"):format(list[k])) end
      end
    ]]
    local outputs = {}
    for seed = 1, 3 do
      local output, status = support.kparlua({ "-e", script },
        { env = { KPAR_SPACE = "cudasim", KPAR_SIM_SEED = seed } })
      assert.equal(0, status, output)
      outputs[seed] = output
    end
    assert.same({ outputs[1], outputs[1], outputs[1] }, outputs)
  end)

  it("a launch that a fault stops half way does not upset the next", function()
    local policy = kp.range { 30000, space = "cudasim" }
    for _, launch in ipairs { kp.parallel_reduce, kp.parallel_scan } do
      support.refused(function() launch(policy, { bad = 15000 }, "acc += 1 / (i - bad);") end, "divides")
      assert.equal(1, launch(policy, { bad = -1 }, "acc += 1 / (i - bad);"))
    end
  end)
end)
