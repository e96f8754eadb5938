-- What --check costs: for each kind of kernel, its CPU time checked over its CPU time unchecked on `serial`.
-- Usage: kparlua scripts/bench/check.lua
local kp = require "kpar"
kp.set_space "serial"

local function ones(shape) return kp.view("f64", shape):fill(1) end

-- The least CPU time of one launch, over five rounds of at least 20 ms each. The first launch compiles.
---@param launch function
---@return number
local function cpu_seconds(launch, ...)
  local min = math.huge
  launch(...)
  for _ = 1, 5 do
    local start, calls = os.clock(), 0
    repeat
      local batch = 1 + calls // 8 -- reading the clock takes longer than a small launch
      for _ = 1, batch do launch(...) end
      calls = calls + batch
    until os.clock() - start > 0.02
    min = math.min(min, (os.clock() - start) / calls)
  end
  return min
end

local function compare(name, launch, policy, args, body)
  local kernel = kp.kernel(body)
  kp.set_check(false)
  local plain = cpu_seconds(launch, policy, args, kernel)
  kp.set_check(true)
  print(("%-24s %5.1f"):format(name, cpu_seconds(launch, policy, args, kernel) / plain))
  kp.set_check(false)
  collectgarbage()
end

local n, side, rows = 1 << 22, 160, 1 << 16
local flat = { a = ones(n), b = ones(n), c = ones(n) }
compare("triad", kp.parallel_for, n, flat, { "a(i) = b(i) + 0.4 * c(i);" })
compare("triad of 256", kp.parallel_for, 256, flat, { "a(i) = b(i) + 0.4 * c(i);" })
compare("dot product in cache", kp.parallel_reduce, 1 << 15, flat, { "acc += b(i) * c(i);" })
compare("scan", kp.parallel_scan, n, flat, { "if (final) a(i) = acc; acc += b(i);" })
compare("exp, sin and log", kp.parallel_for, n // 4, flat, { "a(i) = exp(-b(i)) * sin(b(i)) + log(b(i));" })
compare("histogram", kp.parallel_reduce, n, flat, { reduce = kp.sum("h", "i64", 64), "h[(i + (i64)b(i)) % 64] += 1;" })

local inner, cube = { 1, side - 1 }, { side, side, side }
compare("stencil", kp.parallel_for, kp.mdrange { inner, inner, inner }, { u = ones(cube), v = ones(cube) }, { [[
  v(i, j, k) = u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1);
]] })

local square = { m = flat.b:reshape { 2048, 2048 }, t = flat.a:reshape { 2048, 2048 }, x = flat.c }
compare("transpose", kp.parallel_for, kp.mdrange { 2048, 2048, tile = { 32, 32 } }, square, { "t(i, j) = m(j, i);" })
compare("dense y'Ax", kp.parallel_reduce, kp.team { 2048 }, square, {
  kp.team_thread_range("j", 2048) { reduce = kp.sum "s", "s += m(league_rank, j) * x(j);" },
  "acc += x(league_rank) * s;",
})
compare("n bodies", kp.parallel_for, kp.team { 2048 }, square, {
  kp.team_vector_range("j", 2048) { reduce = kp.sum "s", [[
    f64 dx = m(0, league_rank) - m(0, j), dy = m(1, league_rank) - m(1, j), dz = m(2, league_rank) - m(2, j);
    s += 1 / sqrt(dx * dx + dy * dy + dz * dz + 0.01);
  ]] },
  "t(0, league_rank) = s;",
})

local sparse = { col = kp.view("i32", 27 * rows), val = flat.b, x = flat.c, y = flat.a, rows = rows }
kp.parallel_for(27 * rows, sparse, "col(i) = (i / 27 + i % 27 * (i % 27) * 5) % rows;")
compare("sparse product", kp.parallel_for, kp.team { rows // 64 }, sparse, {
  kp.team_thread_range("r", "64 * league_rank", "64 * league_rank + 64") {
    kp.thread_vector_range("k", "27 * r", "27 * r + 27") { reduce = kp.sum "s", "s += val(k) * x(col(k));" },
    "y(r) = s;",
  },
})

local batch = { 10000, 8, 8 }
compare("batched 8 x 8 products", kp.parallel_for, kp.team { batch[1] },
  { a = ones(batch), b = ones(batch), c = ones(batch) }, {
    kp.team_thread_range("i", 8) { kp.thread_vector_range("j", 8) [[
      f64 sum = 0;
      for (int k = 0; k < 8; k++) sum += a(league_rank, i, k) * b(league_rank, k, j);
      c(league_rank, i, j) = sum;
    ]] },
  })
