-- kparlua's side of the benchmarks. Prints "name seconds checksum" for each name given: the median of seven timings.
--   kparlua scripts/bench/kernels.lua NAME...
local kp = require "kpar"
local seconds = dofile((arg[0]:match "(.*)/" or ".") .. "/measure.lua").seconds

---@param shape integer|integer[]
---@return kpar.View
local function filled(shape)
  local v = kp.view("f64", shape)
  kp.parallel_for(#v, { p = v:reshape { #v } }, "p(i) = 0.5 + (i * 7919 % 1009) / 1009.0;")
  return v
end

---@param v kpar.View
---@return number
local function total(v) return (kp.parallel_reduce(#v, { p = v:reshape { #v } }, "acc += p(i) * (1 + i % 3);")) end

-- The checksum is of `args.out`, or else the launch's result.
---@param launch function
---@param calls integer
---@param policy any
---@param args table
---@param body table
---@return number seconds
---@return number checksum
local function measure(launch, calls, policy, args, body)
  local kernel, result = kp.kernel(body), 0
  local time = seconds(calls, function() result = launch(policy, args, kernel) end)
  local out = args.out or result
  return time, type(out) == "number" and out or total(out --[[@as kpar.View]])
end

local each, reduce, scan = kp.parallel_for, kp.parallel_reduce, kp.parallel_scan

-- Each takes a factor for its size, which only some heed.
---@type table<string, fun(scale: integer): number, number>
local cases = {}

---@param n integer
---@param calls integer
---@return number, number
local function triad(n, calls)
  return measure(each, calls, n, { out = kp.view("f64", n), b = filled(n), c = filled(n) },
    { "out(i) = b(i) + 0.4 * c(i);" })
end

function cases.triad(scale) return triad(scale << 25, 1) end

function cases.tiny_launch() return triad(256, 5000) end

function cases.one_line()
  local a, b, c = kp.view("f64", 256), filled(256), filled(256)
  return seconds(5000, function() kp.parallel_for(256, { a = a, b = b, c = c }, "a(i) = b(i) + 0.4 * c(i);") end),
    total(a)
end

function cases.dot()
  local n = 1 << 15
  return measure(reduce, 500, n, { x = filled(n), y = filled(n) }, { "acc += x(i) * y(i);" })
end

function cases.scan(scale)
  local n = scale << 23
  return measure(scan, 2, n, { x = filled(n), out = kp.view("f64", n) }, { "if (final) out(i) = acc; acc += x(i);" })
end

function cases.stencil(scale)
  local shape, inner = { 200 * scale, 200, 200 }, { 1, 199 }
  return measure(each, 2, kp.mdrange { { 1, shape[1] - 1 }, inner, inner },
    { u = filled(shape), out = kp.view("f64", shape) }, { [[
    out(i, j, k) = u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k)
                 + u(i, j, k - 1) + u(i, j, k + 1) - 5 * u(i, j, k);
  ]] })
end

function cases.transpose()
  local n = 4000
  return measure(each, 1, kp.mdrange { n, n, tile = { 32, 32 } },
    { a = filled { n, n }, out = kp.view("f64", { n, n }) }, { "out(i, j) = a(j, i);" })
end

function cases.spmv(scale)
  local n, m, rows = scale << 18, 27, 64
  local args = { ptr = kp.view("i32", n + 1), col = kp.view("i32", n * m), val = filled(n * m), x = filled(n),
    out = kp.view("f64", n), n = n, m = m, ROWS = kp.const(rows) }
  each(n + 1, args, "ptr(i) = i * m;")
  each(n * m, args, "col(i) = (i / m + (i % m) * (i % m) * 5) % n;")
  return measure(each, 3, kp.team { n // rows }, args, {
    kp.team_thread_range("r", "ROWS") {
      kp.let("row", "league_rank * ROWS + r"),
      kp.thread_vector_range("k", "ptr(row)", "ptr(row + 1)") { reduce = kp.sum "s", "s += val(k) * x(col(k));" },
      "out(row) = s;",
    },
  })
end

---@param team_size integer|"auto"
---@return number, number
local function yax(team_size)
  local n = 2000
  return measure(reduce, 3, kp.team { n, team_size = team_size },
    { a = filled { n, n }, x = filled(n), y = filled(n), n = n }, {
      kp.team_thread_range("j", "n") { reduce = kp.sum "s", "s += a(league_rank, j) * x(j);" },
      "acc += y(league_rank) * s;",
    })
end

function cases.yax() return yax "auto" end

function cases.yax_256() return yax(256) end

function cases.batched_gemm()
  local shape = { 10000, 8, 8 }
  return measure(each, 5, kp.team { shape[1] },
    { a = filled(shape), b = filled(shape), out = kp.view("f64", shape), M = kp.const(8) }, { fma = true,
      kp.team_thread_range("i", "M") {
        kp.thread_vector_range("j", "M") [[
          f64 sum = 0;
          for (int k = 0; k < M; k++) sum += a(league_rank, i, k) * b(league_rank, k, j);
          out(league_rank, i, j) = sum;
        ]],
      },
    })
end

function cases.nbody()
  local n = 4096
  return measure(each, 1, kp.team { n }, { p = filled { 3, n }, out = kp.view("f64", n), n = n }, { fma = true,
    kp.let("i", "league_rank"),
    kp.team_vector_range("j", "n") { reduce = kp.sum "s", [[
      f64 dx = p(0, i) - p(0, j), dy = p(1, i) - p(1, j), dz = p(2, i) - p(2, j);
      s += 1 / sqrt(dx * dx + dy * dy + dz * dz + 0.01);
    ]] },
    "out(i) = s;",
  })
end

function cases.pointwise_math()
  local n = 1 << 21
  return measure(each, 1, n, { x = filled(n), out = kp.view("f64", n) },
    { "out(i) = exp(-x(i)) * sin(x(i)) + log(x(i));" })
end

function cases.histogram(scale)
  local n = scale << 23
  return measure(reduce, 2, n, { x = filled(n) },
    { reduce = kp.sum("h", "i64", 64), "h[(int)((x(i) - 0.5) * 64)] += 1;" })
end

-- A team keeps B x B tiles in scratch, and each thread TM x TN sums in a private.
function cases.tiled_gemm()
  local n, B, TM, TN = 1024, 64, 4, 8
  local args = { a = filled { n, n }, b = filled { n, n }, out = kp.view("f64", { n, n }), tiles = n // B,
    B = kp.const(B), TM = kp.const(TM), TN = kp.const(TN) }
  local corner = { kp.let("i", "team_rank / (B / TN) * TM"), kp.let("j", "team_rank % (B / TN) * TN") }
  return measure(each, 1, kp.team { (n // B) ^ 2, team_size = B // TM * (B // TN) }, args, { fma = true,
    kp.scratch("sa", "f64", { "B", "B" }),
    kp.scratch("sb", "f64", { "B", "B" }),
    kp.private("sum", "f64", "TM * TN"),
    kp.let("top", "league_rank / tiles * B"),
    kp.let("left", "league_rank % tiles * B"),
    kp.per_thread "for (int e = 0; e < TM * TN; e++) sum[e] = 0;",
    kp.seq("from", "tiles * B") { step = "B",
      kp.team_vector_mdrange({ "r", "c" }, { "B", "B" }) [[
        sa(r, c) = a(top + r, from + c);
        sb(r, c) = b(from + r, left + c);
      ]],
      kp.per_thread { corner, [[
        for (int k = 0; k < B; k++)
          for (int r = 0; r < TM; r++)
            for (int c = 0; c < TN; c++) sum[r * TN + c] += sa(i + r, k) * sb(k, j + c);
      ]] },
    },
    kp.per_thread { corner, [[
      for (int r = 0; r < TM; r++)
        for (int c = 0; c < TN; c++) out(top + i + r, left + j + c) = sum[r * TN + c];
    ]] },
  })
end

---@param schedule "static"|"dynamic"
---@return number, number
local function triangle(schedule)
  local n = 6000
  return measure(reduce, 1, kp.team { n, schedule = schedule }, { x = filled(n) },
    { kp.team_vector_range("j", "league_rank") "acc += sqrt(x(j) + league_rank);" })
end

function cases.triangle_static() return triangle "static" end

function cases.triangle_dynamic() return triangle "dynamic" end

-- A name such as "triad*10" asks for ten times the size.
for _, word in ipairs(arg) do
  local name, scale = word:match "^([^*]*)%*?(%d*)$"
  local run = cases[name] or error("there is no benchmark " .. word, 0)
  print(("%s %.6e %.10e"):format(word, run(math.tointeger(scale) or 1)))
  collectgarbage()
end
